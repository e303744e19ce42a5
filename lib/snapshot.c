// SPDX-License-Identifier: MIT
/* Taking snapshots, rolling back to them, and comparing them. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

#define SNAPSHOT_FLAGS	(MORSEL_INHERIT | MORSEL_SNAPSHOT_SCAN)

struct request {
	int source;
	struct morsel_snapshot_options options;
};

static int check_writable(const char *object, int fd)
{
	int how = fcntl(fd, F_GETFL);

	if ((how & O_ACCMODE) != O_WRONLY && (how & O_ACCMODE) != O_RDWR)
		return morsel_fail_read_only(object);
	if (how & O_APPEND)
		return morsel_fail(EBADF, object, "open for appending; open it without O_APPEND");
	return 0;
}

/* @who is what the morsel is to @object. */
static int fail_explicit(const char *object, const char *who)
{
	return morsel_fail(EOPNOTSUPP, object,
			   "%s is explicit, and the frames of a pool cannot be shared; copy the "
			   "bytes instead", who);
}

/* The module refuses only what it has to clone: not an empty range, nor a change of length. */
static int check_no_pool(const char *object, int fd, const char *who)
{
	return morsel_peek_stat(fd).pool ? fail_explicit(object, who) : 0;
}

/* @role is what @other is to @fd, and @way_out what to do if they are apart. */
static int check_same_store(const char *object, int fd, int other, const char *role,
			    const char *way_out)
{
	struct stat ours, theirs;

	if (fstat(fd, &ours) || fstat(other, &theirs))
		return morsel_fail_errno(object, "examine it");
	/* Between two tmpfs mounts bytes are copied as they are within one. */
	if (ours.st_dev != theirs.st_dev && !(morsel_on_tmpfs(fd) && morsel_on_tmpfs(other)))
		return morsel_fail(EXDEV, object,
				   "%s is in another store, and stores share no frames; %s",
				   role, way_out);
	return 0;
}

/* Leaves a length of zero for "to the end", which the module finds at the instant of the cut. */
static int get_options(int fd, struct morsel_snapshot_options *options,
		       const struct morsel_snapshot_options *given)
{
	const char *object = morsel_fd_name(fd);
	struct morsel_stat stat;
	uint64_t length;

	if (morsel_copy_arg(object, options, sizeof(*options), SNAPSHOT_FLAGS, given) ||
	    morsel_check_reserved(object, options->reserved) ||
	    morsel_check_mode(object, options->mode) ||
	    morsel_check_offset(object, options->offset))
		return -1;
	length = options->length ?: MORSEL_TO_END;
	if (morsel_check_frames(object, fd, "take a snapshot", &stat) ||
	    morsel_fit_range(object, &stat, &options->offset, &length) ||
	    morsel_check_readable(object, fd))
		return -1;
	if (stat.kind == MORSEL_KIND_GRANT && !(stat.rights & MORSEL_SNAPSHOT))
		return morsel_fail_lacking(object, &stat, MORSEL_SNAPSHOT);
	if (options->length % MORSEL_FRAME_SIZE == 0)
		return 0;

	if (options->length != MORSEL_TO_END && options->offset + length != stat.length)
		return morsel_fail(EINVAL, object,
				   "length %" PRIu64 " is misaligned; give a multiple of %d, or "
				   "end the range with the morsel", length, MORSEL_FRAME_SIZE);
	options->length = 0;
	return 0;
}

/* Explain a failure of either ioctl. A mapping gives no descriptor to ask what ran out. */
static int fail_snapshot(const char *object)
{
	switch (errno) {
	case EACCES:
		return morsel_fail(EACCES, object,
				   "a snapshot takes room in the store, which reading gives no "
				   "right to; open the morsel with MORSEL_WRITE, or get a grant "
				   "with MORSEL_SNAPSHOT");
	case EROFS:
		return morsel_fail(EROFS, object,
				   "a snapshot takes room in the store, which a read-only ID or "
				   "mount gives no right to; open the morsel with MORSEL_WRITE");
	case EOPNOTSUPP:
		return fail_explicit(object, "the morsel");
	case ENOSPC:
		return morsel_fail(ENOSPC, object,
				   "the store is too full for a snapshot, its tables, and copies "
				   "of what is reserved; remove morsels, or if it is volatile "
				   "raise its size= or nr_inodes= (for unnamed morsels, "
				   "unnamed_mib=)");
	case EFAULT:
		return morsel_fail(EFAULT, object,
				   "not one run of one morsel of morselfs, mapped shared; give a "
				   "range within what morsel_attach() returned");
	default:
		return morsel_fail_errno(object, "take a snapshot");
	}
}

static int copy_range(const char *object, int fd, const struct morsel_snapshot_options *options)
{
	int copy = morsel_tmpfs_create(object, 0, options->flags);

	if (copy < 0 || !morsel_tmpfs_copy(object, copy, fd, options->offset, options->length))
		return copy;
	morsel_close(copy);
	return -1;
}

static int snapshot_range(const char *object, int fd, const struct morsel_snapshot_options *options)
{
	struct morsel_snapshot_arg arg = {
		.size = sizeof(arg),
		.flags = options->flags,
		.start = options->offset,
		.length = options->length,
	};
	int snapshot = ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg);

	return snapshot < 0 ? fail_snapshot(object) : snapshot;
}

int morsel_snapshot(int fd, const struct morsel_snapshot_options *given)
{
	const char *object = morsel_fd_name(fd);
	struct morsel_snapshot_options options;
	bool is_copy = morsel_on_tmpfs(fd);
	int snapshot;

	if (get_options(fd, &options, given) || check_no_pool(object, fd, "the morsel"))
		return -1;
	snapshot = (is_copy ? copy_range : snapshot_range)(object, fd, &options);
	if (snapshot < 0)
		return -1;
	if ((options.mode || is_copy) && morsel_set_mode(object, snapshot, options.mode)) {
		morsel_close(snapshot);
		return -1;
	}
	return snapshot;
}

/* Make @fd start with a range of @source. The caller has checked all that cannot change. */
static int clone_range(const char *object, int fd, int source, uint64_t offset, uint64_t length)
{
	struct morsel_clone_arg arg = {
		.size = sizeof(arg),
		.source = source,
		.source_offset = offset,
		.length = length,
	};

	if (morsel_on_tmpfs(fd))
		return morsel_tmpfs_copy(object, fd, source, offset, length);
	if (!ioctl(fd, MORSEL_IOC_CLONE, &arg))
		return 0;

	switch (errno) {
	case EPERM:
		/* To read a morsel gives no right to make it share. */
		return morsel_tmpfs_copy(object, fd, source, offset, length);
	case ENOSPC:
		return morsel_fail_full(object, fd,
					"hold the snapshot's tables, and copies of what is reserved");
	case EINVAL:
		return morsel_fail(EINVAL, object, "a morsel was resized meanwhile; try again");
	default:
		return morsel_fail_errno(object, "share frames with it");
	}
}

static int clone_new(const char *object, int fd, int source, uint64_t offset, uint64_t length)
{
	return check_same_store(object, fd, source, "the source",
				"choose a name in that store, or copy the bytes") ?:
	       clone_range(object, fd, source, offset, length);
}

/* MORSEL_IOC_CLONE takes no flag and no grant, so those go by way of a snapshot without a name. */
static int clone_source(const char *object, int fd, const struct request *request)
{
	struct morsel_snapshot_options options = request->options;
	int unnamed, result;

	if (morsel_on_tmpfs(request->source) ||
	    (!(options.flags & MORSEL_SNAPSHOT_SCAN) &&
	     morsel_peek_stat(request->source).kind != MORSEL_KIND_GRANT))
		return clone_new(object, fd, request->source, options.offset, options.length);
	options.flags &= ~MORSEL_INHERIT;
	unnamed = snapshot_range(object, request->source, &options);
	if (unnamed < 0)
		return -1;
	result = clone_new(object, fd, unnamed, 0, 0);
	morsel_close(unnamed);
	return result;
}

static int fill_snapshot(const char *object, int fd, const void *arg)
{
	const struct request *request = arg;

	return check_no_pool(object, request->source, "the source") ?:
	       clone_source(object, fd, request) ?:
	       morsel_set_mode(object, fd, request->options.mode);
}

int morsel_snapshot_at(int fd, int dirfd, const char *path,
		       const struct morsel_snapshot_options *given)
{
	struct request request = { .source = fd };

	if (get_options(fd, &request.options, given))
		return -1;
	return morsel_create_named(dirfd, path, request.options.flags, fill_snapshot, &request);
}

static int snapshot_addresses(const char *object, uintptr_t start, size_t length, uint32_t flags)
{
	struct morsel_snapshot_arg arg = {
		.size = sizeof(arg),
		.flags = flags,
		.start = start,
		.length = morsel_pages(length) * MORSEL_FRAME_SIZE,
	};
	int device, snapshot;

	if (start % MORSEL_FRAME_SIZE)
		return morsel_fail(EINVAL, object,
				   "the address is misaligned; give a multiple of %d",
				   MORSEL_FRAME_SIZE);
	if (!length || length > MORSEL_MAX_LENGTH)
		return morsel_fail(EINVAL, object,
				   "cannot snapshot %zu bytes; give 1 byte to 256 TiB", length);
	device = morsel_open_device();
	if (device < 0)
		return -1;
	snapshot = ioctl(device, MORSEL_IOC_SNAPSHOT_MAPPED, &arg);
	morsel_close(device);
	if (snapshot < 0 && errno == EOPNOTSUPP)
		return morsel_fail(EOPNOTSUPP, object,
				   "the morsel is explicit, or a window, and cannot share its "
				   "frames; copy the bytes instead");
	return snapshot < 0 ? fail_snapshot(object) : snapshot;
}

/* A mapping can reach past the end of its morsel, where the snapshot would raise SIGBUS. */
static int check_covers(const char *object, int snapshot, size_t length)
{
	uint64_t held = 0;

	if (morsel_check_file(object, snapshot, &held))
		return -1;
	if (morsel_pages(held) < morsel_pages(length))
		return morsel_fail(EINVAL, object,
				   "the range goes past the end of the morsel, after %" PRIu64
				   " bytes; shorten it, or grow the morsel with ftruncate()", held);
	return 0;
}

void *morsel_snapshot_mapped(const void *address, size_t length, uint32_t rights, uint32_t flags,
			     int *fd)
{
	struct morsel_attach_options range = { .length = length };
	void *mapping = NULL;
	char object[32];
	int snapshot;

	snprintf(object, sizeof(object), "mapping at %#" PRIxPTR, (uintptr_t)address);
	if (morsel_check_rights(object, rights) ||
	    morsel_check_flags(object, flags, SNAPSHOT_FLAGS))
		return NULL;
	snapshot = snapshot_addresses(object, (uintptr_t)address, length,
				      fd ? flags : flags & ~MORSEL_INHERIT);
	if (snapshot < 0)
		return NULL;

	if (!check_covers(object, snapshot, length))
		mapping = morsel_map(object, snapshot, rights, &range);
	if (mapping && fd)
		*fd = snapshot;
	else
		morsel_close(snapshot);
	return mapping;
}

static int shorten(const char *object, int fd, uint64_t length)
{
	if (!ftruncate(fd, length))
		return 0;
	if (errno == ENOSPC)
		return morsel_fail_full(object, fd, "copy the shared frame at the new end");
	return morsel_fail_errno(object, "set its length");
}

static bool is_same_file(int fd, int other)
{
	struct stat ours, theirs;

	return !fstat(fd, &ours) && !fstat(other, &theirs) && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino;
}

int morsel_roll_back(int fd, int snapshot)
{
	const char *object = morsel_fd_name(fd), *source = morsel_fd_name(snapshot);
	uint64_t length = 0, wanted = 0;

	if (morsel_check_plain(object, fd, "roll it back", &length) ||
	    check_writable(object, fd) ||
	    morsel_check_plain(source, snapshot, "roll back to it", &wanted) ||
	    morsel_check_readable(source, snapshot) ||
	    check_no_pool(object, fd, "the morsel") ||
	    check_no_pool(object, snapshot, "the snapshot") ||
	    check_same_store(object, fd, snapshot, "the snapshot", "copy the bytes instead"))
		return -1;
	if (is_same_file(fd, snapshot))
		return 0;

	/*
	 * Cloning grows a morsel and never shrinks it. It is what a full store refuses, so
	 * it goes first where it can; but Linux clones part of a page only to a file's end.
	 */
	if (wanted >= length || morsel_on_tmpfs(fd))
		return clone_range(object, fd, snapshot, 0, 0);
	if (wanted % MORSEL_FRAME_SIZE)
		return shorten(object, fd, wanted) ?: clone_range(object, fd, snapshot, 0, 0);
	return clone_range(object, fd, snapshot, 0, 0) ?: shorten(object, fd, wanted);
}

int morsel_diff(int fd, int other, uint64_t *offset, struct morsel_range *ranges,
		unsigned int count)
{
	const char *object = morsel_fd_name(fd), *second = morsel_fd_name(other);
	struct morsel_diff_arg arg = {
		.size = sizeof(arg),
		.other = other,
		.count = count,
		.offset = *offset,
		.ranges = (uintptr_t)ranges,
	};

	if (!count)
		return morsel_fail(EINVAL, object, "no room for ranges; give a count above zero");
	if (morsel_check_offset(object, *offset) ||
	    morsel_check_plain(object, fd, "compare it", NULL) ||
	    morsel_check_readable(object, fd) ||
	    morsel_check_plain(second, other, "compare it", NULL) ||
	    morsel_check_readable(second, other) ||
	    check_same_store(object, fd, other, "the other morsel", "compare the bytes instead"))
		return -1;
	if (morsel_on_tmpfs(fd)) {
		if (morsel_tmpfs_diff(object, fd, &arg))
			return -1;
	} else if (ioctl(fd, MORSEL_IOC_DIFF, &arg)) {
		return morsel_fail_errno(object, "compare it");
	}
	*offset = arg.offset;
	return arg.count;
}
