/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The ioctls of morselfs. Everything else is an ordinary file operation.
 *
 * Every argument starts with @size, the size of the structure as the caller
 * knows it, and @flags. Structures only ever grow at the end, and the request
 * numbers do not depend on their size. The module refuses, changing nothing:
 *
 *	EINVAL	a @size below the first published one, an unknown flag, or a
 *		reserved field that is not zero
 *	E2BIG	a @size above 4096, or a non-zero byte in a field it lacks
 *
 * Where the module fills a structure in, it sets @size to the number of bytes
 * that it knows and wrote.
 */
#ifndef _LINUX_MORSELFS_H
#define _LINUX_MORSELFS_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define MORSELFS_MAGIC		0x4d52534c	/* statfs(2)'s f_type */
#define MORSEL_DEVICE		"/dev/morsel"

/* The largest morsel, 256 TiB, which is one of order 4. */
#define MORSEL_MAX_LENGTH	(1ULL << 48)

/* A fixed address is a multiple of this, so that tables can be shared. */
#define MORSEL_ADDRESS_ALIGN	(1ULL << 21)

/* Rights. IDs and windows know the first two only. */
#define MORSEL_READ		(1U << 0)
#define MORSEL_WRITE		(1U << 1)
#define MORSEL_GRANT		(1U << 2)	/* derive grants */
#define MORSEL_SNAPSHOT		(1U << 3)

/* A flag of the requests that return a descriptor: keep it open over exec. */
#define MORSEL_INHERIT		(1U << 0)

struct morsel_arg {
	__u32 size;
	__u32 flags;
};

/*
 * An ID is opaque and holds 128 random bits. Whoever knows it can open the
 * morsel with the rights of the ID, whatever the permissions of the file. It
 * does not keep the morsel alive.
 */
struct morsel_id {
	__u8 bytes[20];
};

/*
 * MORSEL_IOC_CREATE, on /dev/morsel: create an unnamed morsel of @length bytes
 * and return a descriptor for reading and writing. The morsel lives until its
 * last descriptor and mapping go. @address is as in MORSEL_IOC_SET_ADDRESS.
 * With MORSEL_CREATE_WINDOW it is an empty window; see MORSEL_IOC_PLACE.
 *
 *	EFBIG	@length exceeds MORSEL_MAX_LENGTH
 *	EINVAL	the @length of a window is zero, or no multiple of 4096
 *	ENOSPC	there are too many unnamed morsels
 */
#define MORSEL_CREATE_WINDOW	(1U << 1)

struct morsel_create_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_INHERIT, MORSEL_CREATE_WINDOW */
	__u64 length;
	__u64 address;
};

/*
 * MORSEL_IOC_GET_ID, on a morsel: store in @id the ID that carries @rights,
 * MORSEL_READ with or without MORSEL_WRITE. Asking again gives the same ID. That of a
 * grant opens the grant, with its range and its other rights, and ends with it.
 *
 *	EACCES	the descriptor lacks one of @rights
 */
struct morsel_get_id_arg {
	__u32 size;
	__u32 flags;
	__u32 rights;
	struct morsel_id id;
};

/*
 * MORSEL_IOC_OPEN_ID, on /dev/morsel: return a descriptor for the morsel that
 * @id names. @rights is zero for all the rights of the ID, or asks for fewer.
 *
 *	ENOENT	no morsel has this ID
 *	EACCES	the ID lacks one of @rights, or its grant has lost it
 *	EKEYREVOKED it is that of a dead grant, which someone still holds
 */
struct morsel_open_id_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_INHERIT */
	__u32 rights;
	struct morsel_id id;
};

/*
 * MORSEL_IOC_SET_ADDRESS, on a morsel open for writing: from now on byte 0 maps
 * at @address in every process, or anywhere if it is zero. mmap(2) and
 * mremap(2) fail with EEXIST if that place is taken, and with EINVAL if they
 * are told to use another. Set it before sharing the morsel: an mmap(2) that is
 * already under way may go by the old address.
 *
 *	EINVAL	@address is misaligned, or outside user space
 *	EBUSY	the morsel is mapped, or has live grants
 */
struct morsel_address_arg {
	__u32 size;
	__u32 flags;
	__u64 address;
};

/* What a descriptor is for. */
#define MORSEL_KIND_PLAIN	0
#define MORSEL_KIND_GRANT	1
#define MORSEL_KIND_WINDOW	2

/*
 * MORSEL_IOC_STAT, on a morsel. Pass it zeroed but for @size. For a grant, @length ends
 * with its range, and unless that is the whole morsel the counters are zero.
 */
struct morsel_stat {
	__u32 size;
	__u32 flags;
	__u64 length;		/* in bytes */
	__u64 address;		/* the fixed address, or zero */
	__u64 frames;		/* 4 KiB pages of data, shared ones too */
	__u64 tables;		/* page tables of the morsel itself */
	__u64 mirror_tables;	/* page tables shared by read-only mappings */
	__u64 attachments;	/* entries in processes that link to a table */
	__u64 private_faults;	/* faults that fell back to private entries */
	__u32 order;		/* 0 to 4: it spans 4 KiB << (9 * order) */
	__u32 reserved;
	__u64 pool;		/* frames in the pool, used or free; zero unless explicit */
	__u32 bundle;		/* the most free frames that one interface keeps */
	__u32 interfaces;	/* that are open */
	__u32 kind;		/* MORSEL_KIND_* */
	__u32 rights;		/* that this descriptor has now */
	__u64 start;		/* the first byte that it reaches */
	__u64 members;		/* the occupied slots of a window */
	__u64 huge_leaves;	/* 2 MiB entries that faults have made, for writers plus readers */
	__u32 huge;		/* MORSEL_HUGE_*, as in effect: never the default */
	__u32 reserved2;
};

/* Why a fault takes a private entry. docs/architecture.md explains each. */
enum morsel_reason {
	MORSEL_NO_REASON,
	MORSEL_WHY_MAP_PRIVATE,
	MORSEL_WHY_PROTECTION,
	MORSEL_WHY_USERFAULTFD,
	MORSEL_WHY_DEVICE,
	MORSEL_WHY_EDGE,
	MORSEL_WHY_MISALIGNED,
	MORSEL_WHY_PAST_END,
	MORSEL_WHY_BAD_BLOCK,
	MORSEL_WHY_HOLE,
	MORSEL_WHY_NO_VIEW,
	MORSEL_WHY_GUARDS,
	MORSEL_WHY_BUSY,
	MORSEL_NR_REASONS
};

/*
 * MORSEL_IOC_REASONS, on a morsel or a window, fills in morsel_stat.private_faults
 * by enum morsel_reason. Later versions may count in the elements after the last.
 */
struct morsel_reasons_arg {
	__u32 size;
	__u32 flags;
	__u64 faults[15];
};

/*
 * MORSEL_IOC_SNAPSHOT, on a morsel: return a descriptor, for reading and writing,
 * of a new morsel without a name in the same store. It holds what the @length bytes
 * at offset @start held at one instant, as after MORSEL_IOC_CLONE, and has no fixed
 * address. A @length of zero, or one that reaches further, ends with the morsel.
 *
 * MORSEL_IOC_SNAPSHOT_MAPPED, on /dev/morsel: the same for the @length bytes at the
 * address @start, which the caller has mapped shared, in one run, from one morsel.
 *
 * Frames that are pinned for I/O stay with the source. Those of pin_user_pages() are found at
 * the cut. I/O that holds plain references (direct reads from NFS, 9p or Ceph, and reads of
 * /dev/fuse) is found before anyone reads the frame, so the snapshot may have what it wrote
 * until then. With MORSEL_SNAPSHOT_SCAN the cut visits every frame, and finds that too.
 *
 * A descriptor without MORSEL_SNAPSHOT in struct morsel_stat gets a copy, which shares no frame
 * and is of no one instant. That is so unless the caller owns the morsel, may write it or has
 * such a grant, or the morsel has no write permission and no writer.
 *
 * The store keeps no room for the copies that writes make, unless fallocate(2) or FICLONE has
 * promised that to the source.
 *
 *	EINVAL	@start or @length is no multiple of 4096
 *	EFAULT	the addresses are not mapped that way
 *	EBADF	the descriptor is not open for reading
 *	EACCES	the caller can write neither the morsel nor the store's root
 *	EROFS	the descriptor is read-only, and so is its mount or its ID
 *	ENOSPC	the store has no room for the new morsel, its tables or those copies
 *	EOPNOTSUPP the morsel is explicit, or a window
 */
#define MORSEL_SNAPSHOT_SCAN	(1U << 1)

struct morsel_snapshot_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_INHERIT, MORSEL_SNAPSHOT_SCAN */
	__u64 start;
	__u64 length;
};

/*
 * MORSEL_IOC_CLONE, on a morsel open for writing: make the @length bytes at @offset a snapshot
 * of those at @source_offset in the morsel @source. This is FICLONERANGE, with its errors, except
 * that FICLONERANGE charges the store as for a copy, and this as MORSEL_IOC_SNAPSHOT does.
 *
 *	EPERM	the caller would get a copy of @source from MORSEL_IOC_SNAPSHOT
 */
struct morsel_clone_arg {
	__u32 size;
	__u32 flags;
	__s32 source;
	__u32 reserved;
	__u64 source_offset;
	__u64 length;		/* zero ends with @source */
	__u64 offset;
};

struct morsel_range {
	__u64 offset;
	__u64 length;
};

/*
 * MORSEL_IOC_DIFF, on a morsel: list the ranges, in whole pages and from @offset on,
 * where it and the morsel @other do not have the same frames. Elsewhere the two
 * are equal. The list ends with the page that holds the end of the longer one.
 *
 * @ranges points to @count ranges; the module sets @count to how many it filled, at
 * most 256, and @offset to where to go on. The list is complete when @count is zero.
 *
 *	EBADF	a descriptor is not open for reading
 *	EXDEV	@other is no morsel of the same store
 *	EINVAL	@offset is no multiple of 4096, or @count is zero
 */
struct morsel_diff_arg {
	__u32 size;
	__u32 flags;
	__s32 other;
	__u32 count;
	__u64 offset;
	__u64 ranges;
};

/*
 * MORSEL_IOC_SET_POOL, on a morsel open for writing: make it explicit for the rest of
 * its life, and set @frames aside for it, charged to its store and the caller's cgroup.
 *
 * Touching an absent page of an explicit morsel raises SIGBUS. All its frames come
 * from the pool and go back there. One that MORSEL_IOC_POPULATE takes is not cleared:
 * it holds zeroes, or what any page of this morsel once held, unless the morsel has a
 * grant or is in a window. Tables are not part of the pool. An explicit morsel can be
 * neither side of a snapshot.
 *
 *	EINVAL	@frames is zero
 *	EBUSY	the morsel has a frame, a mapping, an interface, a pool or a grant, or is
 *		in a window
 *	ENOSPC	the store has no room
 *	ENOMEM	the machine or the cgroup has none
 *	EOPNOTSUPP the morsel is persistent, or the CPU lacks CMPXCHG16B
 */
struct morsel_pool_arg {
	__u32 size;
	__u32 flags;
	__u64 frames;
};

/*
 * MORSEL_IOC_OPEN_INTERFACE, on a morsel open for reading and writing, explicit or
 * not: return a descriptor that takes batches. Give each thread its own.
 *
 * Mapping 4096 bytes of it, shared, gives its vector of MORSEL_VECTOR_ENTRIES entries.
 * @backing is -1, or a regular file or block device in which page 0 of the morsel
 * lies at the byte @backing_offset.
 *
 *	EBADF	the morsel is not open for both, or @backing is not open
 *	EINVAL	@backing is of another kind or appends, or @backing_offset is 2^62 or more
 *	EUSERS	the morsel has MORSEL_MAX_INTERFACES
 *	ENOSPC	nr_inodes= has no room for it; it counts as eight files
 */
#define MORSEL_MAX_INTERFACES	4096

struct morsel_interface_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_INHERIT */
	__s32 backing;
	__u32 reserved;
	__u64 backing_offset;
};

/*
 * An entry of a vector is a __u64 that names up to MORSEL_ENTRY_MAX_PAGES pages in a
 * row. The module reads it once, and ignores the error in it. It goes through the
 * pages in order until one cannot be done, and then stores the entry back with the
 * number of pages that it did, and with 0 or the reason why it stopped:
 *
 *	EEXIST	the page is present already
 *	ENOENT	the page is absent
 *	ERANGE	the page lies past the end of the morsel
 *	ENOBUFS	the pool is empty, but for what other interfaces or a write() have in hand
 *	ENOSPC	the store has no room for a table, or for a frame if there is no pool
 *	ENODATA	the page lies past the end of the backing file
 *
 * or another error of allocating, reading or writing.
 */
#define MORSEL_VECTOR_ENTRIES	512
#define MORSEL_ENTRY_MAX_PAGES	0xfff

#define MORSEL_ENTRY(page, pages)	((__u64)(page) << 24 | (__u64)(pages) << 12)
#define MORSEL_ENTRY_PAGE(entry)	((__u64)(entry) >> 24)
#define MORSEL_ENTRY_PAGES(entry)	((__u32)((entry) >> 12 & 0xfff))
#define MORSEL_ENTRY_ERROR(entry)	((int)((entry) & 0xfff))

/*
 * A batch, on an interface: apply one operation to @count entries from @first on,
 * and return how many of them stopped with an error.
 *
 * MORSEL_IOC_POPULATE	Give absent pages a frame. Of those who race for a page, by any
 *			call, exactly one does it.
 * MORSEL_IOC_EVICT	Take their frames from present pages, in every process, with one
 *			TLB flush for each mapping. Private entries may take more.
 * MORSEL_IOC_READ	Populate absent pages from the backing file, with all the reads
 *			in flight together if it is open for direct I/O. A page appears
 *			only when it is whole, with zeroes past the end of the file. It
 *			has what the file held then, whatever others did with it since.
 * MORSEL_IOC_WRITE_BACK Write present pages to the backing file, likewise. They stay.
 *
 * Each is also a command for io_uring: IORING_OP_URING_CMD on the interface, with
 * MORSEL_COMMAND() as cmd_op. Its entries are the module's until it completes.
 *
 * With MORSEL_BATCH_RELEASE the interface ends by handing its free frames to the others.
 * With MORSEL_BATCH_STRICT an error in any entry fails the call, and so breaks a chain
 * of linked commands.
 *
 *	EINVAL	the entries are not within the vector
 *	EBADF	there is no backing file that is open for the operation
 *	EIO	with MORSEL_BATCH_STRICT: the batch has run, and an entry has an error
 */
#define MORSEL_BATCH_RELEASE	(1U << 0)
#define MORSEL_BATCH_STRICT	(1U << 1)

/* @first and @count are at most 512, and @flags at most 15. */
#define MORSEL_COMMAND(request, first, count, flags) \
	(_IOC_NR(request) | (__u32)(first) << 8 | (__u32)(count) << 18 | (__u32)(flags) << 28)

struct morsel_batch_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_BATCH_RELEASE, MORSEL_BATCH_STRICT */
	__u32 first;
	__u32 count;
};

/*
 * MORSEL_IOC_PRESENT, on a morsel open for reading: say which of the @count pages
 * from @first on have a frame. Page @first + i is bit i % 8 of byte i / 8 at @bitmap,
 * and the last byte is filled up with zeroes.
 *
 *	EINVAL	the pages reach beyond MORSEL_MAX_LENGTH
 */
struct morsel_present_arg {
	__u32 size;
	__u32 flags;
	__u64 first;
	__u64 count;
	__u64 bitmap;
};

/*
 * MORSEL_IOC_OPEN_TABLES, on a morsel open for reading, with a struct morsel_arg that
 * may have MORSEL_INHERIT: return a descriptor that maps, shared and read-only, as
 * one __u64 for each page. Those are the x86-64 entries that the MMU walks, so bit 0
 * says whether the page is present. Reading one allocates its table, and raises SIGBUS
 * if that fails or lies past the end of the morsel.
 *
 *	EPERM	entries show physical addresses, and the caller lacks CAP_SYS_ADMIN
 */

/*
 * MORSEL_IOC_GRANT, on a morsel or a grant: return the descriptor of a new grant with
 * @rights, which include MORSEL_READ, to the @length bytes at @start. A @length of zero
 * goes as far as this descriptor does, however the morsel grows. A descriptor that is no
 * grant has MORSEL_GRANT, and MORSEL_SNAPSHOT if MORSEL_IOC_SNAPSHOT would share its frames.
 *
 * A grant keeps the morsel's offsets, and its end looks like the end of the file. It takes
 * read(2), write(2), lseek(2), mmap(2), fallocate(2), fsync(2) and fstat(2), but never
 * changes the length. Of the requests it takes STAT, GET_ID, SNAPSHOT, PRESENT, GRANT,
 * REVOKE and LIST_GRANTS; the others fail with EOPNOTSUPP. A call that exceeds its rights
 * or its range fails with EACCES, and an access raises SIGBUS.
 *
 * It lasts until it is revoked, or until no descriptor, mapping, window or derived grant
 * refers to it.
 *
 *	EINVAL	@start or @length is no multiple of 4096, or @rights are not as above
 *	EACCES	the descriptor lacks MORSEL_GRANT, one of @rights, or part of the range
 *	ELOOP	the grant would be below MORSEL_MAX_GRANT_DEPTH others
 *	EUSERS	the topmost grant above it has MORSEL_MAX_SUBGRANTS below it
 *	ENOSPC	there are too many unnamed morsels, as which grants count
 *	EOPNOTSUPP the descriptor is a window
 */
#define MORSEL_MAX_GRANT_DEPTH	16
#define MORSEL_MAX_SUBGRANTS	1024

struct morsel_grant_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_INHERIT */
	__u32 rights;
	__u32 reserved;
	__u64 start;
	__u64 length;
};

/*
 * MORSEL_IOC_REVOKE, on the morsel or on a grant above @grant: take all rights but @keep
 * from the grant whose descriptor is @grant, and from all below it. With none kept they
 * are dead: every access raises SIGBUS, and every call fails with EKEYREVOKED. Without
 * MORSEL_WRITE their mappings stay, and a write to one raises SIGBUS.
 *
 * No mapping has a hold on pages that are pinned for I/O or lie in a pipe, and Linux does
 * not record whose they are. So if the grant was ever mapped, and MORSEL_WRITE is not
 * kept, the module looks for frames in its range that anything still refers to. It
 * sets @busy to their number, and if there are some fails with EBUSY, having revoked all
 * the same. Call again to look again. With MORSEL_REVOKE_COPY it replaces those frames by
 * copies instead, which cuts off all such I/O, whoever started it.
 *
 *	EINVAL	@grant is no grant, or @keep has an unknown right, or some but no MORSEL_READ
 *	EBADF	@grant is not open
 *	EPERM	@grant is not below this descriptor
 *	EACCES	the descriptor lacks MORSEL_WRITE, and @grant has it or copies are asked for
 *	EBUSY	as above
 *	ENOMEM, ENOSPC, EIO	a frame could not be copied; otherwise as for EBUSY
 *	EINTR	the caller was killed while the module looked, having revoked
 */
#define MORSEL_REVOKE_COPY	(1U << 0)

struct morsel_revoke_arg {
	__u32 size;
	__u32 flags;		/* MORSEL_REVOKE_COPY */
	__s32 grant;
	__u32 keep;
	__u64 busy;
};

struct morsel_grant_info {
	__u64 number;		/* from 1, in the order in which the morsel's grants were made */
	__u64 start;
	__u64 length;		/* zero if it has no end */
	__u32 rights;
	__u32 depth;		/* 0 if it is directly below the descriptor */
};

/*
 * MORSEL_IOC_LIST_GRANTS, on a morsel or a grant that is open for reading: describe the
 * live grants below it, oldest first, each followed by those below that one. @grants points
 * to room for @count, and the module sets @count to how many there are, even if more.
 *
 *	EBADF	the descriptor is not open for reading
 */
struct morsel_list_grants_arg {
	__u32 size;
	__u32 flags;
	__u64 count;
	__u64 grants;
};

/*
 * A slot of a window: the @length bytes at @offset show those at @member_offset in @member,
 * a morsel, a grant or another window. All three are multiples of 4096. @rights are
 * MORSEL_READ, with or without MORSEL_WRITE. To empty the range, @member is -1, and
 * @member_offset and @rights are zero.
 */
struct morsel_placement {
	__u64 offset;
	__u64 length;
	__u64 member_offset;
	__s32 member;
	__u32 rights;
};

/*
 * MORSEL_IOC_PLACE, on a window open for writing: apply the @count placements at
 * @placements in order. Each removes the slots that lie in its range. Mappers see the whole
 * batch at once, and a mapping of shared tables is flushed once at most. If one fails, those
 * before it are applied. The module sets @count to how many were.
 *
 * A window holds its members open. It can only be mapped, with MAP_SHARED and without
 * PROT_EXEC, and takes fsync(2) and the requests STAT, GET_ID and PLACE. An access raises
 * SIGBUS where there is no slot, beyond a slot's rights, or where it would in the member.
 *
 *	EINVAL	@count exceeds MORSEL_MAX_PLACEMENTS, a field is not as above, @length is
 *		zero, or @member is no morsel
 *	ERANGE	a range leaves the window, or reaches beyond MORSEL_MAX_LENGTH in @member
 *	EBUSY	a range has part of a slot in it
 *	EBADF	the window is not open for writing, or @member is not open
 *	EACCES	@member lacks one of @rights, or is a grant that lacks part of the range
 *	ELOOP	a window would hold itself, or more than MORSEL_MAX_WINDOW_DEPTH would nest
 *	EMLINK	@member is a window that is in MORSEL_MAX_WINDOW_USES slots, or this one holds
 *		that many windows. Slots count until the batch that removes them has ended.
 *	ENOSPC	the store of unnamed morsels has no room for another slot
 *	EKEYREVOKED @member is a dead grant
 *	EOPNOTSUPP the descriptor is no window
 */
#define MORSEL_MAX_PLACEMENTS	512
#define MORSEL_MAX_WINDOW_DEPTH	3
#define MORSEL_MAX_WINDOW_USES	8

struct morsel_place_arg {
	__u32 size;
	__u32 flags;
	__u32 count;
	__u32 reserved;
	__u64 placements;
};

/*
 * MORSEL_IOC_SET_HUGE, on a morsel open for writing: say when an aligned 2 MiB that is
 * all a hole gets a huge leaf, in the place of what huge= says for its store. Frames that
 * are there stay as they are. With no huge frame free, or no room for one, a small one is
 * used. A persistent morsel keeps the mode.
 *
 *	EINVAL	@mode is unknown
 *	EOPNOTSUPP the morsel is explicit, its store is in a region, or the kernel is not
 *		configured for huge leaves
 */
#define MORSEL_HUGE_DEFAULT	0	/* as the store is mounted */
#define MORSEL_HUGE_NEVER	1
#define MORSEL_HUGE_WITHIN_SIZE	2	/* if within the morsel, or a call that extends it */
#define MORSEL_HUGE_ALWAYS	3	/* also if write(2) or fallocate(2) extends it into that */

struct morsel_huge_arg {
	__u32 size;
	__u32 flags;
	__u32 mode;
	__u32 reserved;
};

/*
 * MORSEL_IOC_COLLAPSE, on a morsel open for writing, whatever its mode: make a huge leaf of
 * each aligned 2 MiB that lies within both the morsel and the @length bytes at @start, and
 * has a frame. A @length of zero ends with the morsel. This copies unless it is a huge leaf
 * already, fills holes with zeroes, and ends sharing with snapshots. The module sets @leaves
 * to how many of them are huge afterwards. It goes on past EBUSY, and stops at other errors.
 *
 *	EINVAL	@start or @length is no multiple of 4096
 *	EBUSY	some had a writable frame that is pinned for I/O or lies in a pipe
 *	ENOSPC	the store has no room, or its device no aligned 2 MiB free
 *	ENOMEM	the machine has no huge frame free, or the cgroup no room
 *	EOPNOTSUPP as above
 */
struct morsel_collapse_arg {
	__u32 size;
	__u32 flags;
	__u64 start;
	__u64 length;
	__u64 leaves;
};

#define MORSEL_IOC(nr)		_IOWR(0xbf, nr, struct morsel_arg)

#define MORSEL_IOC_CREATE	MORSEL_IOC(0x00)
#define MORSEL_IOC_OPEN_ID	MORSEL_IOC(0x01)
#define MORSEL_IOC_SNAPSHOT_MAPPED MORSEL_IOC(0x02)

#define MORSEL_IOC_REASONS	MORSEL_IOC(0x0f)
#define MORSEL_IOC_STAT		MORSEL_IOC(0x10)
#define MORSEL_IOC_GET_ID	MORSEL_IOC(0x11)
#define MORSEL_IOC_SET_ADDRESS	MORSEL_IOC(0x12)
#define MORSEL_IOC_SNAPSHOT	MORSEL_IOC(0x13)
#define MORSEL_IOC_DIFF		MORSEL_IOC(0x14)
#define MORSEL_IOC_SET_POOL	MORSEL_IOC(0x15)
#define MORSEL_IOC_OPEN_INTERFACE MORSEL_IOC(0x16)
#define MORSEL_IOC_PRESENT	MORSEL_IOC(0x17)
#define MORSEL_IOC_OPEN_TABLES	MORSEL_IOC(0x18)
#define MORSEL_IOC_GRANT	MORSEL_IOC(0x19)
#define MORSEL_IOC_REVOKE	MORSEL_IOC(0x1a)
#define MORSEL_IOC_LIST_GRANTS	MORSEL_IOC(0x1b)
#define MORSEL_IOC_PLACE	MORSEL_IOC(0x1c)
#define MORSEL_IOC_SET_HUGE	MORSEL_IOC(0x1d)
#define MORSEL_IOC_COLLAPSE	MORSEL_IOC(0x1e)
#define MORSEL_IOC_CLONE	MORSEL_IOC(0x1f)

#define MORSEL_IOC_POPULATE	MORSEL_IOC(0x20)
#define MORSEL_IOC_EVICT	MORSEL_IOC(0x21)
#define MORSEL_IOC_READ		MORSEL_IOC(0x22)
#define MORSEL_IOC_WRITE_BACK	MORSEL_IOC(0x23)

#endif /* _LINUX_MORSELFS_H */
