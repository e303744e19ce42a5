/* SPDX-License-Identifier: MIT */
/*
 * libmorsel: create, share, attach, snapshot, lend and compose morsels.
 *
 * A morsel is a file descriptor, so close(2), ftruncate(2), mmap(2) and
 * SCM_RIGHTS work on it. The library keeps no state but mappers and the last
 * error of each thread, and any thread may make any call.
 *
 * Without the module a morsel is a memfd or a file on tmpfs; see
 * morsel_get_backend() for what works there.
 *
 * A call that fails returns -1 or NULL, sets errno, and leaves a message for
 * morsel_last_error(). Beside the errors of the system calls, there are:
 *
 *	EMEDIUMTYPE	a descriptor or path is not a morsel, or not in a store
 *	EINVAL		an unknown flag or right, a reserved field that is not
 *			zero, or a structure whose @size is too small
 *	E2BIG		a structure sets a field that this library lacks
 *	EKEYREVOKED	a descriptor is a grant that has been revoked
 *	EOPNOTSUPP	the call takes the module, which is missing; or a grant or
 *			a window does not take it: see morsel_grant() and
 *			morsel_place()
 *
 * Pass every structure zeroed, with @size set to its sizeof. Structures only
 * ever grow at the end. Options may be NULL, which is the same as all zero.
 *
 * Rights are MORSEL_READ, with or without MORSEL_WRITE; grants have two more.
 * Descriptors close on exec unless MORSEL_INHERIT is given.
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

/*
 * As the length of a range: from its offset to the end of the morsel. With an
 * offset of zero it is all of a grant, wherever that starts.
 */
#define MORSEL_TO_END		UINT64_MAX

/* The sizes of buffers for text, with the final NUL. */
#define MORSEL_ID_TEXT_SIZE	41
#define MORSEL_SIZE_TEXT_SIZE	16

/* The version of the library in use, such as "1.2.3". */
const char *morsel_version(void);

/*
 * What this thread's last failed call was about, why it failed and what to do.
 * It is empty before the first failure. It quotes paths as they were given, so
 * escape it before it goes to a terminal.
 */
const char *morsel_last_error(void);

enum morsel_backend {
	MORSEL_BACKEND_MORSELFS = 1,
	MORSEL_BACKEND_TMPFS,
};

/*
 * Return the back end of a morsel or a directory. On MORSEL_BACKEND_TMPFS, which is a
 * memfd or any tmpfs, each process has its own page tables. A morsel there can be
 * created, opened, attached, populated, unshared and evicted, and has a status and
 * present pages. A snapshot or a roll back is a copy, for which writers must pause, and
 * a diff compares bytes; these and morsel_present() move the file offset for a moment.
 * All else fails with EOPNOTSUPP.
 */
int morsel_get_backend(int fd);

/*
 * Return the back end that morsel_create() uses: morselfs if this process can open
 * /dev/morsel, and else tmpfs. With MORSEL_BACKEND=tmpfs in the environment the device
 * counts as missing. With MORSEL_BACKEND=morselfs every call has MORSEL_NO_FALLBACK.
 *
 *	EINVAL	MORSEL_BACKEND names neither
 *	EOPNOTSUPP it names morselfs, which is missing
 */
int morsel_default_backend(void);

/* "morselfs" or "tmpfs", or NULL for any other number. */
const char *morsel_backend_name(int backend);

struct morsel_create_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, _POPULATE, _CREATE_WINDOW, _NO_FALLBACK */
	uint64_t address;	/* as in morsel_set_address() */
	uint32_t mode;		/* permissions, whatever the umask; zero is 0600 */
	uint32_t huge;		/* as in morsel_set_huge(); it holds for MORSEL_POPULATE too */
	uint64_t pool;		/* in bytes, as in morsel_set_pool(); zero is none */
};

/*
 * Create a morsel of @length zero bytes, and return a descriptor for reading
 * and writing. It has no name, and lives until its last descriptor and mapping
 * go. With MORSEL_CREATE_WINDOW it is an empty window, for morsel_place().
 * With MORSEL_NO_FALLBACK it is on morselfs, or the call fails with EOPNOTSUPP.
 *
 *	EINVAL	a window is given frames, a huge mode, or a @length of zero or no multiple
 *		of 4096
 *	EFBIG	@length exceeds MORSEL_MAX_LENGTH
 *	ENOSPC	the store is full, or the pool too small for MORSEL_POPULATE
 *	ENOMEM	the machine or the cgroup has no room for the pool
 *	EOPNOTSUPP huge leaves are asked for with a pool, or a huge mode in a region
 */
int morsel_create(uint64_t length, const struct morsel_create_options *options);

/*
 * The same with a name: @path, which is resolved as by openat(2). The name
 * appears only once the morsel is complete, so a failure leaves nothing behind.
 * A window cannot have one.
 *
 *	EEXIST	@path exists
 */
int morsel_create_at(int dirfd, const char *path, uint64_t length,
		     const struct morsel_create_options *options);

/*
 * Open the morsel at @path, and nothing but a morsel.
 * @flags: MORSEL_INHERIT, MORSEL_NO_FALLBACK.
 */
int morsel_open_at(int dirfd, const char *path, uint32_t rights, uint32_t flags);

/*
 * Get the ID that opens the morsel with @rights. Keep it as secret as the data.
 *
 *	EACCES	@fd lacks one of @rights
 */
int morsel_get_id(int fd, uint32_t rights, struct morsel_id *id);

/*
 * Open with @rights, or with all those of the ID if that is zero.
 * @flags: MORSEL_INHERIT.
 *
 *	ENOENT	no morsel has this ID
 *	EACCES	the ID lacks one of @rights
 *	EKEYREVOKED it is that of a revoked grant, which someone still has open
 */
int morsel_open_id(const struct morsel_id *id, uint32_t rights, uint32_t flags);

/* Write @id as 40 hexadecimal digits. Returns @text. */
char *morsel_format_id(const struct morsel_id *id, char text[MORSEL_ID_TEXT_SIZE]);

/* The reverse. Case and surrounding blanks do not matter. */
int morsel_parse_id(const char *text, struct morsel_id *id);

struct morsel_attach_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_SYNC */
	uint64_t offset;	/* a multiple of 4096 */
	uint64_t length;	/* zero is MORSEL_TO_END */
};

/*
 * Map the morsel, shared, and store in @length, unless that is NULL, how many
 * bytes were mapped. The mapping outlives @fd. Without a range in @options, a
 * grant is mapped from its first byte, the @start of morsel_get_stat().
 *
 * With MORSEL_SYNC, which is mmap(2)'s MAP_SYNC, morsel_persist() alone makes
 * what is written to a persistent morsel durable.
 *
 *	EACCES	@fd lacks one of @rights, or is a grant that lacks part of the range
 *	EEXIST	the morsel has a fixed address, which is taken in this process
 *	EINVAL	the range is empty, misaligned, or not within the morsel
 *	EOPNOTSUPP MORSEL_SYNC is given, and the store is volatile
 */
void *morsel_attach(int fd, uint32_t rights, const struct morsel_attach_options *options,
		    size_t *length);

int morsel_detach(void *address, size_t length);

/*
 * Make what this thread has written to a range durable, before anything that it
 * writes later. The range must be attached with MORSEL_SYNC; other readable memory
 * is flushed to no effect. It need not be aligned. This makes no system call, and
 * cannot fail.
 */
void morsel_persist(const void *address, size_t length);

/*
 * Give every hole in a range a frame, so that no access to it can fail for
 * want of one; or free its frames, after which it reads as zero in every
 * process. Neither call changes the length of the morsel.
 *
 *	EACCES	@fd is a grant that lacks part of the range, or has been lowered
 *	EBADF	@fd is not open for writing
 *	EINVAL	the range is not within the morsel
 *	ENOSPC	the store, or the pool of an explicit morsel, has no room for the range
 */
int morsel_populate(int fd, uint64_t offset, uint64_t length);
int morsel_evict(int fd, uint64_t offset, uint64_t length);

/*
 * From now on attach byte 0 at @address in every process, or anywhere if it is
 * zero.
 *
 *	EBADF	@fd is not open for writing
 *	EBUSY	the morsel is mapped, or has grants
 *	EINVAL	@address is no multiple of MORSEL_ADDRESS_ALIGN in user space
 */
int morsel_set_address(int fd, uint64_t address);

/*
 * Say when an aligned 2 MiB that is all a hole gets a huge leaf. @mode is one of
 * MORSEL_HUGE_*, which <linux/morselfs.h> describes. Frames that are there stay as they
 * are, and with no huge frame free a small one is used.
 *
 *	EBADF	@fd is not open for writing
 *	EINVAL	@mode is unknown
 *	EOPNOTSUPP the morsel is explicit, its store is in a region, or the kernel cannot map
 *		huge leaves
 */
int morsel_set_huge(int fd, uint32_t mode);

/*
 * Whatever the morsel's mode, make a huge leaf of each aligned 2 MiB that lies within a
 * range and has a frame. The contents stay, but its holes get frames, and snapshots no
 * longer share it. *@leaves, unless that is NULL, gets how many of them are huge
 * afterwards, also on failure. It fails as morsel_set_huge() does, and:
 *
 *	EBUSY	some have a frame that is pinned for I/O or lies in a pipe; the rest is done
 *	EINVAL	the range is not within the morsel
 *	ENOMEM	the machine has no huge frame free, or the cgroup no room
 *	ENOSPC	the store has no room, or its device no aligned 2 MiB free
 */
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

/*
 * Store in @extents up to @count of the morsel's extents, in order, and return how many.
 * *@offset says where to start, and is advanced: begin at zero, and call until the
 * result is zero. An extent that begins before it is cut there. Every caller gets the
 * same offsets and lengths. They include frames that are reserved past the end.
 *
 *	EBADF	@fd is not open for reading
 *	EINVAL	*@offset is no multiple of 4096, or @count is zero
 */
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

/*
 * Create a morsel that holds what @fd, or a range of it, held at one instant,
 * and return a descriptor for reading and writing. The two share each frame
 * until either writes to it. The snapshot is in the same store, and has no name
 * and no fixed address. <linux/morselfs.h> says when to give MORSEL_SNAPSHOT_SCAN,
 * and who gets a copy in place of a snapshot.
 *
 *	EACCES	the caller can write neither @fd nor the root of its store, or @fd is
 *		a grant that lacks MORSEL_SNAPSHOT or part of the range
 *	EROFS	@fd is read-only, and came from an ID or a read-only mount
 *	EBADF	@fd is not open for reading
 *	EINVAL	the range is misaligned, or not within the morsel
 *	ENOSPC	the store has no room for another morsel, for its tables, or for
 *		copies of what has been reserved
 *	EOPNOTSUPP the morsel is explicit
 */
int morsel_snapshot(int fd, const struct morsel_snapshot_options *options);

/*
 * The same with a name, as in morsel_create_at(). The right that this takes is
 * the one to create @path. With MORSEL_SNAPSHOT_SCAN, or of a grant, it also takes
 * that of morsel_snapshot(), and for a moment room for a second snapshot.
 *
 *	EEXIST	@path exists
 *	EXDEV	@path is not in the store of @fd
 */
int morsel_snapshot_at(int fd, int dirfd, const char *path,
		       const struct morsel_snapshot_options *options);

/*
 * Snapshot the pages that hold the @length bytes at @address, and attach the
 * snapshot with @rights. morsel_detach() with the same @length frees it, unless
 * @fd is not NULL: that gets a descriptor for reading and writing, to share and
 * to close. @flags: MORSEL_INHERIT, MORSEL_SNAPSHOT_SCAN. It fails as
 * morsel_snapshot() does, and:
 *
 *	EFAULT	the range is not one run of one morsel, mapped shared
 *	EINVAL	@address is no multiple of 4096, or @length is zero
 */
void *morsel_snapshot_mapped(const void *address, size_t length, uint32_t rights, uint32_t flags,
			     int *fd);

/*
 * Give @fd the contents and the length of @snapshot, which may be any morsel of
 * its store, and which is left as it is. For all who map @fd, the part that
 * stays changes at one instant and is never out of reach. Nobody may resize
 * either morsel meanwhile.
 *
 * A length that is no multiple of 4096 has to be cut first. If the rest then
 * fails, @fd stays shortened; calling again completes the work.
 *
 *	EBADF	@fd is not open for writing in place, or @snapshot for reading
 *	ENOSPC	the store has no room for the tables, for the last frame, or for
 *		copies of what has been reserved
 *	EXDEV	the two are in different stores
 *	EOPNOTSUPP either is explicit
 */
int morsel_roll_back(int fd, int snapshot);

/*
 * Store in @ranges up to @count ranges, in whole pages and in order, where two
 * morsels have different frames, and return how many. *@offset says where to
 * start, and is advanced: begin at zero, and call until the result is zero.
 *
 * Outside the ranges the two are equal, if the shorter one is thought of as
 * ending in zeroes. Inside them they may be, as no bytes are compared.
 *
 *	EBADF	a descriptor is not open for reading
 *	EINVAL	*@offset is no multiple of 4096, or @count is zero
 *	EXDEV	the two are in different stores
 */
int morsel_diff(int fd, int other, uint64_t *offset, struct morsel_range *ranges,
		unsigned int count);

/*
 * As morsel_populate(), and also copy now the frames that the range shares with
 * snapshots, so that no write to it has to.
 */
int morsel_unshare(int fd, uint64_t offset, uint64_t length);

/*
 * Make an empty morsel that nobody maps explicit, with a pool of @bytes, rounded up to
 * whole frames. From then on touching an absent page raises SIGBUS, and a frame that
 * morsel_batch() populates may hold what any page of this morsel once held.
 *
 *	EBADF	@fd is not open for writing
 *	EBUSY	the morsel has a frame, a mapping, an interface, a pool or a grant, or is
 *		in a window
 *	EINVAL	@bytes is zero
 *	ENOSPC	the store has no room for the pool
 *	ENOMEM	the machine or the cgroup has none
 *	EOPNOTSUPP the store is persistent, or the processor lacks CMPXCHG16B
 */
int morsel_set_pool(int fd, uint64_t bytes);

struct morsel_interface_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT, MORSEL_BACKED */
	int32_t backing;	/* with MORSEL_BACKED: a regular file or a block device */
	uint32_t reserved;
	uint64_t backing_offset;	/* where page 0 of the morsel lies in it */
};

/*
 * Open an interface to a morsel, explicit or not, and return its descriptor. It takes
 * batches, and each thread should have its own. *@vector gets its
 * MORSEL_VECTOR_ENTRIES entries, which <linux/morselfs.h> describes. The interface
 * outlives @fd and the descriptor of the backing file. Closing it hands the free
 * frames that it keeps to the others.
 *
 *	EBADF	@fd is not open for reading and writing, or the backing file is not open
 *	EINVAL	the backing file is of another kind or appends, its offset is 2^62 or
 *		more, or either is given without MORSEL_BACKED
 *	EUSERS	the morsel has MORSEL_MAX_INTERFACES
 */
int morsel_open_interface(int fd, const struct morsel_interface_options *options,
			  uint64_t **vector);
int morsel_close_interface(int interface, uint64_t *vector);

enum morsel_operation {
	MORSEL_OP_POPULATE = 1,
	MORSEL_OP_EVICT,
	MORSEL_OP_READ,
	MORSEL_OP_WRITE_BACK,
};

/*
 * Apply @operation to @count entries of the vector from @first on. Each gets its own
 * result; returns how many of those are errors.
 * @flags: MORSEL_BATCH_RELEASE, MORSEL_BATCH_STRICT.
 *
 *	EIO	with MORSEL_BATCH_STRICT: the batch has run, and an entry has an error
 *	EBADF	there is no backing file that is open for the operation
 *	EINVAL	the operation is unknown, or the entries are not within the vector
 *	EMEDIUMTYPE @interface is no interface
 */
int morsel_batch(int interface, enum morsel_operation operation, uint32_t first, uint32_t count,
		 uint32_t flags);

/*
 * Fill in @sqe so that io_uring does the same, with that result in the completion.
 * Leave its entries alone until then. This keeps user_data
 * and overwrites the rest, so set IOSQE_ flags afterwards. It makes no system call, and
 * fails only with EINVAL.
 */
struct io_uring_sqe;
int morsel_prepare_batch(struct io_uring_sqe *sqe, int interface, enum morsel_operation operation,
			 uint32_t first, uint32_t count, uint32_t flags);

/*
 * Say which of the @count pages from @first on have a frame: page @first + i is bit
 * i % 8 of @bitmap[i / 8]. Pages past the end of the morsel have none.
 *
 *	EACCES	@fd is a grant that lacks some of the pages
 *	EBADF	@fd is not open for reading
 *	EINVAL	the pages reach beyond MORSEL_MAX_LENGTH
 */
int morsel_present(int fd, uint64_t first, uint64_t count, uint8_t *bitmap);

/*
 * Map the morsel's leaf tables read-only: one entry for each page, which has
 * MORSEL_TABLE_PRESENT set while the page has a frame. Stores in @length, unless
 * that is NULL, the bytes to pass to morsel_detach(): eight for each page. Reading an
 * entry allocates its table, and raises SIGBUS if the store has no room for that.
 *
 *	EBADF	@fd is not open for reading
 *	EINVAL	the morsel is empty
 *	EPERM	entries show physical addresses, and the caller lacks CAP_SYS_ADMIN
 */
#define MORSEL_TABLE_PRESENT	UINT64_C(1)

const volatile uint64_t *morsel_attach_tables(int fd, size_t *length);

struct morsel_grant_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_INHERIT */
	uint64_t offset;	/* a multiple of 4096 */
	uint64_t length;	/* so too; zero is MORSEL_TO_END, however the morsel grows */
};

/*
 * Return the descriptor of a new grant: access to a morsel or a grant, or to a range
 * of it, that can be taken back. @rights are MORSEL_READ with any of MORSEL_WRITE,
 * MORSEL_GRANT and MORSEL_SNAPSHOT. Pass it on by SCM_RIGHTS or as an ID, and keep
 * both it and @fd open: revoking takes the two, and closing revokes nothing.
 *
 * A grant keeps the morsel's offsets. Within its rights and its range it can be
 * attached, populated, evicted, snapshotted, placed and granted on, and has IDs, a
 * status and present pages.
 *
 *	EACCES	@fd lacks MORSEL_GRANT, one of @rights, or part of the range
 *	EINVAL	the range is misaligned, or reaches beyond MORSEL_MAX_LENGTH
 *	ELOOP	the grant would be below MORSEL_MAX_GRANT_DEPTH others
 *	EUSERS	the topmost grant above it has MORSEL_MAX_SUBGRANTS below it
 *	ENOSPC	there are too many unnamed morsels, as which grants count
 */
int morsel_grant(int fd, uint32_t rights, const struct morsel_grant_options *options);

/*
 * End @grant and all below it, in every process: an access raises SIGBUS, and a call
 * fails with EKEYREVOKED. @fd is the morsel, or a grant above @grant. morsel_lower()
 * takes only the rights that are not in @keep, and leaves mappings in place.
 *
 * Frames that are pinned for I/O or lie in a pipe stay within their holder's reach.
 * The flag MORSEL_REVOKE_COPY replaces them by copies, which cuts off all such I/O,
 * whoever started it.
 *
 *	EBUSY	the rights are gone, but there are such frames; call again to look again
 *	ENOMEM, ENOSPC, EIO	the same, and one of them could not be copied
 *	EACCES	@fd lacks MORSEL_WRITE, and @grant has it or copies are asked for
 *	EINVAL	@grant is no grant, or @keep has rights but not MORSEL_READ
 *	EPERM	@grant is not below @fd
 */
int morsel_revoke(int fd, int grant, uint32_t flags);
int morsel_lower(int fd, int grant, uint32_t keep, uint32_t flags);

/*
 * Describe up to @count of the live grants below @fd, each before those below it.
 * Returns how many there are, which may be more.
 *
 *	EBADF	@fd is not open for reading
 */
int64_t morsel_list_grants(int fd, struct morsel_grant_info *grants, size_t count);

/*
 * Fill, replace or empty slots of a window, in order; <linux/morselfs.h> describes a
 * placement. All who map the window see each MORSEL_MAX_PLACEMENTS of them at once.
 * If one fails, those before it stay. *@done, unless that is NULL, gets their number.
 *
 * A window can be attached and placed, and has IDs and a status.
 *
 *	EACCES	a member lacks one of the rights of its slot
 *	EBADF	@window is not open for writing, or a member is not open
 *	EBUSY	a range has part of a slot in it
 *	EINVAL	a placement is misaligned or empty, or has invalid rights
 *	ELOOP	a window would hold itself, or more than MORSEL_MAX_WINDOW_DEPTH would nest
 *	EMLINK	a window would be in more than MORSEL_MAX_WINDOW_USES slots, or hold more windows
 *	ERANGE	a range leaves the window, or reaches beyond MORSEL_MAX_LENGTH in its member
 *	EOPNOTSUPP @window is no window
 */
int morsel_place(int window, const struct morsel_placement *placements, size_t count, size_t *done);

/*
 * A mapper makes short-lived mappings without mmap(2) or munmap(2), as slots of a
 * private window that it maps once. Threads may share one.
 *
 * A forked child inherits none of its mappings. There morsel_mapper_close() frees the
 * child's copy, and the other calls fail with ECHILD.
 */
struct morsel_mapper;

struct morsel_mapper_options {
	uint32_t size;
	uint32_t flags;		/* MORSEL_LAZY */
	uint64_t length;	/* of its addresses, up to 1 TiB; zero is 1 GiB */
};

struct morsel_mapper *morsel_mapper_open(const struct morsel_mapper_options *options);

/*
 * Map the pages that hold the @length bytes at @offset of a morsel, a grant or a window.
 * The mapping outlives @fd. An access beyond @rights, or past the end of the morsel,
 * raises SIGBUS. It fails as morsel_place() does, and:
 *
 *	EINVAL	@offset is no multiple of 4096, or @length is zero
 *	ENOMEM	the live mappings leave no run of addresses that long
 */
void *morsel_mapper_map(struct morsel_mapper *mapper, int fd, uint32_t rights, uint64_t offset,
			size_t length);

/*
 * End one whole mapping. With MORSEL_LAZY it is only retired: it stays accessible and holds
 * its file open until morsel_mapper_flush(), or until the mapper needs its addresses or would
 * exceed one of these bounds. No address is given out again before that.
 *
 *	EINVAL	@address and @length are not those of a live mapping of @mapper
 */
#define MORSEL_MAX_RETIRED		512
#define MORSEL_MAX_RETIRED_BYTES	(64 << 20)

int morsel_mapper_unmap(struct morsel_mapper *mapper, void *address, size_t length);
int morsel_mapper_flush(struct morsel_mapper *mapper);

/* End all its mappings too. No other call on it may be under way. @mapper may be NULL. */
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
	/* Of persistent stores: free frames that are clear now, and those cleared on demand. */
	uint64_t cleared_frames;
	uint64_t late_clears;
	/* Since the module was loaded: all faults that it has served. */
	uint64_t faults;
};

/* Both set @size to the number of bytes that they filled in. */
int morsel_get_stat(int fd, struct morsel_stat *stat);
int morsel_get_counters(struct morsel_counters *counters);

/*
 * Read a size as people type it: "4096", "1G", "1.5g", "1 GiB". K and KiB are
 * 1024 and KB is 1000, and so on, in either case and in every locale. A part of
 * a byte is rounded up.
 *
 *	EINVAL	@text is not a size
 *	ERANGE	it is negative, or exceeds MORSEL_MAX_LENGTH
 */
int morsel_parse_size(const char *text, uint64_t *bytes);

/* Write @bytes for people, to one decimal: "512 B", "1.5 GiB". Returns @text. */
char *morsel_format_size(uint64_t bytes, char text[MORSEL_SIZE_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif /* MORSEL_H */
