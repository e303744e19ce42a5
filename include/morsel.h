/* SPDX-License-Identifier: MIT */
/*
 * libmorsel: create, share, attach, snapshot, lend and compose morsels.
 *
 * libmorsel(3) has the rules and the errors that hold for all calls. The manual
 * page under each call's name specifies that call, and quotes the structures and
 * constants from here, with their comments.
 */
#ifndef MORSEL_H
#define MORSEL_H

#include <stddef.h>
#include <stdint.h>

#include <linux/morselfs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The flags below bit 16 are the module's, in <linux/morselfs.h>. */
#define MORSEL_POPULATE		(1U << 16)
#define MORSEL_BACKED		(1U << 17)
#define MORSEL_SYNC		(1U << 18)
#define MORSEL_LAZY		(1U << 19)
#define MORSEL_NO_FALLBACK	(1U << 20)
#define MORSEL_NO_SNAPSHOT	(1U << 21)
#define MORSEL_SINCE		(1U << 22)
#define MORSEL_REPLACE		(1U << 23)
#define MORSEL_VERBATIM		(1U << 24)
#define MORSEL_SWEEP		(1U << 25)

/*
 * As the length of a range: from its offset to the end of the morsel. With an
 * offset of zero it is all of a grant, wherever that starts.
 */
#define MORSEL_TO_END		UINT64_MAX

/* The sizes of buffers for text, with the final NUL. */
#define MORSEL_ID_TEXT_SIZE	41
#define MORSEL_SIZE_TEXT_SIZE	16

/* Get the version of libmorsel. */
const char *morsel_version(void);

/* Explain why a call of libmorsel failed. */
const char *morsel_last_error(void);

enum morsel_backend {
	MORSEL_BACKEND_MORSELFS = 1,
	MORSEL_BACKEND_TMPFS,
};

/* Tell morselfs from the fallback on tmpfs. */
int morsel_get_backend(int fd);
int morsel_default_backend(void);
const char *morsel_backend_name(int backend);

struct morsel_create_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, _POPULATE, _CREATE_WINDOW, _NO_FALLBACK */
	uint64_t address;	/* as in morsel_set_address() */
	uint32_t mode;		/* permissions, whatever the umask; zero is 0600 */
	uint32_t huge;		/* as in morsel_set_huge(); it holds for MORSEL_POPULATE too */
	uint64_t pool;		/* in bytes, as in morsel_set_pool(); zero is none */
};

/* Create a morsel. */
int morsel_create(uint64_t length, const struct morsel_create_options *options);
int morsel_create_at(int dirfd, const char *path, uint64_t length,
		     const struct morsel_create_options *options);

/* Open a morsel by its name. */
int morsel_open_at(int dirfd, const char *path, uint32_t rights, uint32_t flags);

/* Pass a morsel to another process by an ID. */
int morsel_get_id(int fd, uint32_t rights, struct morsel_id *id);
int morsel_open_id(const struct morsel_id *id, uint32_t rights, uint32_t flags);

/* Convert an ID to and from text. */
char *morsel_format_id(const struct morsel_id *id, char text[MORSEL_ID_TEXT_SIZE]);
int morsel_parse_id(const char *text, struct morsel_id *id);

struct morsel_attach_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_SYNC */
	uint64_t offset;	/* a multiple of 4096 */
	uint64_t length;	/* zero is MORSEL_TO_END */
};

/* Map and unmap a morsel. */
void *morsel_attach(int fd, uint32_t rights, const struct morsel_attach_options *options,
		    size_t *length);
int morsel_detach(void *address, size_t length);

/* Map private memory that is cheap to fork. @prot and @flags are those of mmap(). */
void *morsel_map_heap(void *address, size_t length, int prot, int flags);

/* Make writes to a persistent morsel durable. */
void morsel_persist(const void *address, size_t length);

/* Give a range of a morsel its frames, or free them. */
int morsel_populate(int fd, uint64_t offset, uint64_t length);
int morsel_evict(int fd, uint64_t offset, uint64_t length);

/* Attach a morsel at one address in every process. */
int morsel_set_address(int fd, uint64_t address);

/* Give a morsel huge leaves. */
int morsel_set_huge(int fd, uint32_t mode);
int morsel_collapse(int fd, uint64_t offset, uint64_t length, uint64_t *leaves);

/* The caller may not see physical addresses, so @physical is zero. */
#define MORSEL_EXTENT_UNKNOWN	(1U << 0)

/* Pages in a row whose frames are in a row too. All three are multiples of 4096. */
struct morsel_extent {
	uint64_t offset;
	uint64_t length;
	uint64_t physical;	/* as FIEMAP gives it */
	uint32_t flags;		/* MORSEL_EXTENT_UNKNOWN */
	uint32_t reserved;
};

/* List the runs of adjacent frames in a morsel. */
int morsel_list_extents(int fd, uint64_t *offset, struct morsel_extent *extents,
			unsigned int count);

struct morsel_snapshot_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, MORSEL_SNAPSHOT_SCAN */
	uint64_t offset;	/* a multiple of 4096 */
	uint64_t length;	/* so too, or up to the end; zero is MORSEL_TO_END */
	uint32_t mode;		/* permissions, whatever the umask; zero is 0600 */
	uint32_t reserved;
};

/* Take a copy-on-write snapshot of a morsel. */
int morsel_snapshot(int fd, const struct morsel_snapshot_options *options);
int morsel_snapshot_at(int fd, int dirfd, const char *path,
		       const struct morsel_snapshot_options *options);
void *morsel_snapshot_mapped(const void *address, size_t length, uint32_t rights, uint32_t flags,
			     int *fd);

/* Give a morsel the contents of a snapshot. */
int morsel_roll_back(int fd, int snapshot);

/* List the ranges in which two morsels differ. */
int morsel_diff(int fd, int other, uint64_t *offset, struct morsel_range *ranges,
		unsigned int count);

/* As morsel_populate(), and also copy the frames that snapshots share. */
int morsel_unshare(int fd, uint64_t offset, uint64_t length);

/* How far a save or a load has got. All amounts are in bytes. */
struct morsel_progress {
	uint64_t done;		/* of @total */
	uint64_t total;		/* that have to be read */
	uint64_t bytes;		/* of data that have been written */
	uint64_t length;	/* of the morsel */
	void *context;		/* from the options */
};

struct morsel_save_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_NO_SNAPSHOT, MORSEL_SINCE, MORSEL_SWEEP */
	int32_t since;		/* with MORSEL_SINCE: the base of the increment */
	uint32_t reserved;
	int (*report)(const struct morsel_progress *progress);
	void *context;
};

/* Write a morsel, or what has changed in it, to a file. */
int morsel_save(int fd, const char *file, const struct morsel_save_options *options);

struct morsel_load_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, _NO_FALLBACK, _REPLACE, _VERBATIM, _SWEEP */
	uint32_t mode;		/* permissions; zero is 0600, or those that it replaces */
	uint32_t huge;		/* as in morsel_set_huge() */
	int (*report)(const struct morsel_progress *progress);
	void *context;
};

/* Create a morsel from a file and its increments. */
int morsel_load(const char *const *files, size_t count, const char *path,
		const struct morsel_load_options *options);

/* Make a morsel explicit, with a pool of frames. */
int morsel_set_pool(int fd, uint64_t bytes);

struct morsel_interface_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, MORSEL_BACKED */
	int32_t backing;	/* with MORSEL_BACKED: a regular file or a block device */
	uint32_t reserved;
	uint64_t backing_offset;	/* where page 0 of the morsel lies in it */
};

/* Open and close an interface that takes batches. */
int morsel_open_interface(int fd, const struct morsel_interface_options *options,
			  uint64_t **vector);
int morsel_close_interface(int interface, uint64_t *vector);

struct io_uring_sqe;

enum morsel_operation {
	MORSEL_OP_POPULATE = 1,
	MORSEL_OP_EVICT,
	MORSEL_OP_READ,
	MORSEL_OP_WRITE_BACK,
};

/* Populate, evict, read or write back many pages at once. */
int morsel_batch(int interface, enum morsel_operation operation, uint32_t first, uint32_t count,
		 uint32_t flags);
int morsel_prepare_batch(struct io_uring_sqe *sqe, int interface, enum morsel_operation operation,
			 uint32_t first, uint32_t count, uint32_t flags);

/* Find the pages of a morsel that have a frame. */
int morsel_present(int fd, uint64_t first, uint64_t count, uint8_t *bitmap);

#define MORSEL_TABLE_PRESENT	UINT64_C(1)

/* Map a morsel's leaf tables read-only. */
const volatile uint64_t *morsel_attach_tables(int fd, size_t *length);

struct morsel_grant_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT */
	uint64_t offset;	/* a multiple of 4096 */
	uint64_t length;	/* so too; zero is MORSEL_TO_END, however the morsel grows */
};

/* Lend a morsel so that it can be taken back. */
int morsel_grant(int fd, uint32_t rights, const struct morsel_grant_options *options);

/* Take back a grant, or some of its rights. */
int morsel_revoke(int fd, int grant, uint32_t flags);
int morsel_lower(int fd, int grant, uint32_t keep, uint32_t flags);

/* List the grants of a morsel. */
int64_t morsel_list_grants(int fd, struct morsel_grant_info *grants, size_t count);

/* Compose morsels in a window. */
int morsel_place(int window, const struct morsel_placement *placements, size_t count, size_t *done);

struct morsel_mapper;

struct morsel_mapper_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_LAZY */
	uint64_t length;	/* of its addresses, up to 1 TiB; zero is 1 GiB */
};

/* Make short-lived mappings cheaply. */
struct morsel_mapper *morsel_mapper_open(const struct morsel_mapper_options *options);
void *morsel_mapper_map(struct morsel_mapper *mapper, int fd, uint32_t rights, uint64_t offset,
			size_t length);

#define MORSEL_MAX_RETIRED		512
#define MORSEL_MAX_RETIRED_BYTES	(64 << 20)

/* End a mapping of a mapper, those that are retired, or the mapper. */
int morsel_mapper_unmap(struct morsel_mapper *mapper, void *address, size_t length);
int morsel_mapper_flush(struct morsel_mapper *mapper);
void morsel_mapper_close(struct morsel_mapper *mapper);

/* The totals of the module. They are read one by one, and are no snapshot. */
struct morsel_counters {
	uint32_t size;
	uint32_t flags;
	/* What exists now. */
	uint64_t morsels;
	uint64_t frames;
	uint64_t tables;
	uint64_t mirror_tables;
	uint64_t attachments;
	/* What has happened since the module was loaded. */
	uint64_t private_faults;
	uint64_t flushes;
	/* Of persistent stores. */
	uint64_t cleared_frames;	/* free frames that are clear now */
	uint64_t late_clears;		/* frames that were cleared on demand */
	/* Since the module was loaded: all faults that it has served. */
	uint64_t faults;
};

/* Get the status of a morsel, or the totals of the module. */
int morsel_get_stat(int fd, struct morsel_stat *stat);
int morsel_get_counters(struct morsel_counters *counters);

/* Convert a size to and from text. */
int morsel_parse_size(const char *text, uint64_t *bytes);
char *morsel_format_size(uint64_t bytes, char text[MORSEL_SIZE_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif /* MORSEL_H */
