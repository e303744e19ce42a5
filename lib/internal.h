/* SPDX-License-Identifier: MIT */
/* What the files of the library share. libmorsel.map keeps it from being exported. */
#ifndef MORSEL_LIB_INTERNAL_H
#define MORSEL_LIB_INTERNAL_H

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>

#include <morsel.h>

/* Of Linux 5.14, which the C library's headers may predate. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ	22
#define MADV_POPULATE_WRITE	23
#endif

/* Likewise of Linux 4.17. */
#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE	0x100000
#endif

#define MORSEL_FRAME_SIZE	4096

static inline uint64_t morsel_pages(uint64_t bytes)
{
	return bytes / MORSEL_FRAME_SIZE + (bytes % MORSEL_FRAME_SIZE != 0);
}

/* What a message calls a descriptor. Valid until the end of the enclosing block. */
#define MORSEL_FD_NAME_SIZE	24
#define morsel_fd_name(fd)	morsel_format_fd(fd, (char [MORSEL_FD_NAME_SIZE]) { 0 })

/* The options of morsel_create() for callers that tmpfs is of no use to. */
#define MORSEL_ONLY_MORSELFS \
	(&(struct morsel_create_options){ .size = sizeof(struct morsel_create_options), \
					  .flags = MORSEL_NO_FALLBACK })

/* The flags of mmap() that a heap takes. */
#define MORSEL_HEAP_FLAGS \
	(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | \
	 MAP_POPULATE)

/* Whether the @flags of mmap() insist on an @address that no heap mapping can have. */
static inline bool morsel_is_misplaced(void *address, int flags)
{
	return (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) &&
	       (!address || (uintptr_t)address % MORSEL_FRAME_SIZE);
}

/* Every function here that can fail does as the public ones do, naming @object. */

/* error.c */
__attribute__((format(printf, 3, 4)))
int morsel_fail(int error, const char *object, const char *format, ...);
int morsel_fail_errno(const char *object, const char *action);
int morsel_fail_read_only(const char *object);
char *morsel_format_fd(int fd, char name[MORSEL_FD_NAME_SIZE]);
void morsel_close(int fd);

/* check.c */
int morsel_check_flags(const char *object, uint32_t flags, uint32_t known);
int morsel_check_rights(const char *object, uint32_t rights);
int morsel_check_reserved(const char *object, uint32_t reserved);
int morsel_check_mode(const char *object, uint32_t mode);
int morsel_check_offset(const char *object, uint64_t offset);
int morsel_check_file(const char *object, int fd, uint64_t *length);
int morsel_check_readable(const char *object, int fd);
int morsel_copy_arg(const char *object, void *arg, size_t size, uint32_t flags, const void *given);

/* file.c */
int morsel_fail_open(const char *path, const char *action);

/* reach.c */
struct morsel_stat morsel_peek_stat(int fd);
int morsel_examine(const char *object, int fd, struct morsel_stat *stat);
int morsel_check_plain(const char *object, int fd, const char *action, uint64_t *length);
int morsel_check_native(const char *object, int fd, const char *action, uint64_t *length);
int morsel_check_frames(const char *object, int fd, const char *action, struct morsel_stat *stat);
int morsel_fit_range(const char *object, const struct morsel_stat *stat, uint64_t *offset,
		     uint64_t *length);
int morsel_fail_outside(const char *object, const struct morsel_stat *grant, uint64_t offset);
int morsel_fail_lacking(const char *object, const struct morsel_stat *stat, uint32_t rights);

/* madvise.c */
void morsel_note_heap(void);

/* module.c */
int morsel_check_loaded(void);
int morsel_read_counter(const char *name, uint64_t *value);

/* backend.c */
int morsel_open_device(void);
bool morsel_falls_back(uint32_t flags);
int morsel_find_backend(const char *object, int fd);
bool morsel_on_tmpfs(int fd);
int morsel_check_store(const char *object, int fd, uint32_t flags);
int morsel_need_module(const char *object, int fd, const char *action);

/* tmpfs.c */
int morsel_tmpfs_create(const char *object, uint64_t length, uint32_t flags);
int morsel_tmpfs_stat(const char *object, int fd, struct morsel_stat *stat);
int morsel_tmpfs_check_room(const char *object, uint64_t length);
void morsel_tmpfs_settle(int fd, uint64_t offset, uint64_t length);
void morsel_tmpfs_present(int fd, uint64_t first, uint64_t count, uint8_t *bitmap);
int morsel_tmpfs_copy(const char *object, int fd, int source, uint64_t offset, uint64_t length);
int morsel_tmpfs_diff(const char *object, int fd, struct morsel_diff_arg *arg);

/* create.c */
typedef int morsel_filler(const char *object, int fd, const void *arg);

int morsel_link(int fd, int parent, const char *name);
int morsel_set_mode(const char *object, int fd, uint32_t mode);
int morsel_create_named(int dirfd, const char *path, uint32_t flags, morsel_filler *fill,
			const void *arg);

/* attach.c */
void *morsel_map(const char *object, int fd, uint32_t rights,
		 const struct morsel_attach_options *range);
int morsel_fix_address(const char *object, int fd, uint64_t address);

/* grant.c */
int morsel_take_back(int fd, int grant, uint32_t keep, uint32_t flags, uint64_t *busy);

/* window.c */
int morsel_fail_member(const char *object, const struct morsel_placement *placement);

/* huge.c */
int morsel_check_huge(const char *object, uint32_t mode);
int morsel_fail_huge_pool(const char *object);
int morsel_apply_huge(const char *object, int fd, uint32_t mode);

/* pool.c */
int morsel_make_explicit(const char *object, int fd, uint64_t bytes);
int morsel_check_pool(const char *object, int fd, uint64_t offset, uint64_t length);

/* space.c */
int morsel_fail_full(const char *object, int fd, const char *action);
int morsel_reserve(const char *object, int fd, uint64_t offset, uint64_t length);

/* store.c */
bool morsel_is_persistent(int fd);

/* text.c */
const char *morsel_skip_blanks(const char *text);

#endif /* MORSEL_LIB_INTERNAL_H */
