// SPDX-License-Identifier: MIT
/* Populating, unsharing and evicting. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "internal.h"

/* Explain an ENOSPC: the store is too full to do @action. */
int morsel_fail_full(const char *object, int fd, const char *action)
{
	char left[MORSEL_SIZE_TEXT_SIZE];
	struct statfs store;

	if (fstatfs(fd, &store))
		return morsel_fail_errno(object, "examine its store");
	return morsel_fail(ENOSPC, object,
			   "the store is too full to %s: %s is free; remove morsels%s",
			   action, morsel_format_size(store.f_bavail * store.f_bsize, left),
			   morsel_is_persistent(fd) ? "" :
			   morsel_on_tmpfs(fd) ? ", or raise its size=" :
			   ", or raise its size= (for unnamed morsels, unnamed_mib=)");
}

static int fail_allocate(const char *object, int fd, int mode, const char *verb, uint64_t offset,
			 uint64_t length)
{
	char size[MORSEL_SIZE_TEXT_SIZE], action[64];
	int error = errno;

	if ((error == EBADF || error == EACCES) && morsel_peek_stat(fd).kind == MORSEL_KIND_GRANT)
		return morsel_fail(error, object,
				   "the grant is read-only; ask its lender for MORSEL_WRITE");
	if (error == EBADF)
		return morsel_fail_read_only(object);
	if (error == ENOSPC && (mode & FALLOC_FL_PUNCH_HOLE))
		return morsel_fail_full(object, fd, "copy the shared frames at the range's ends");
	if (error == ENOSPC && morsel_check_pool(object, fd, offset, length))
		return -1;

	snprintf(action, sizeof(action), "%s %s%s", verb, morsel_format_size(length, size),
		 error == ENOSPC && morsel_is_persistent(fd) ? " and its tables" : "");
	errno = error;
	return error == ENOSPC ? morsel_fail_full(object, fd, action) :
				 morsel_fail_errno(object, action);
}

static int allocate(const char *object, int fd, int mode, const char *verb, uint64_t offset,
		    uint64_t length)
{
	bool fills_tmpfs = !(mode & FALLOC_FL_PUNCH_HOLE) && morsel_on_tmpfs(fd);

	if (!length)
		return 0;
	if (fills_tmpfs && morsel_tmpfs_check_room(object, length))
		return -1;
	/* tmpfs shares no frames, so there to unshare is to populate. */
	if (fallocate(fd, (fills_tmpfs ? 0 : mode) | FALLOC_FL_KEEP_SIZE, offset, length))
		return fail_allocate(object, fd, mode, verb, offset, length);
	if (fills_tmpfs)
		morsel_tmpfs_settle(fd, offset, length);
	return 0;
}

int morsel_reserve(const char *object, int fd, uint64_t offset, uint64_t length)
{
	return allocate(object, fd, 0, "populate", offset, length);
}

static int change_range(int fd, int mode, const char *verb, uint64_t offset, uint64_t length)
{
	const char *object = morsel_fd_name(fd);
	struct morsel_stat stat;

	return morsel_check_frames(object, fd, verb, &stat) ?:
	       morsel_fit_range(object, &stat, &offset, &length) ?:
	       allocate(object, fd, mode, verb, offset, length);
}

int morsel_populate(int fd, uint64_t offset, uint64_t length)
{
	return change_range(fd, 0, "populate", offset, length);
}

int morsel_unshare(int fd, uint64_t offset, uint64_t length)
{
	return morsel_check_plain(morsel_fd_name(fd), fd, "unshare", NULL) ?:
	       change_range(fd, FALLOC_FL_UNSHARE_RANGE, "unshare", offset, length);
}

int morsel_evict(int fd, uint64_t offset, uint64_t length)
{
	return change_range(fd, FALLOC_FL_PUNCH_HOLE, "evict", offset, length);
}
