// SPDX-License-Identifier: MIT
/* Huge leaves: a morsel's mode, and collapsing a range. */
#include <stdio.h>
#include <sys/ioctl.h>

#include "internal.h"

#define LEAF_SIZE	(UINT64_C(2) << 20)

int morsel_check_huge(const char *object, uint32_t mode)
{
	if (mode > MORSEL_HUGE_ALWAYS)
		return morsel_fail(EINVAL, object,
				   "unknown huge mode %u; give MORSEL_HUGE_DEFAULT, _NEVER, "
				   "_WITHIN_SIZE or _ALWAYS", mode);
	return 0;
}

int morsel_fail_huge_pool(const char *object)
{
	return morsel_fail(EOPNOTSUPP, object,
			   "an explicit morsel has only small frames; for huge leaves, create one "
			   "without a pool");
}

/* The errors that both requests have. */
static int fail_request(const char *object, int fd, const char *action)
{
	if (errno == EBADF)
		return morsel_fail_read_only(object);
	if (errno != EOPNOTSUPP)
		return morsel_fail_errno(object, action);
	if (morsel_peek_stat(fd).pool)
		return morsel_fail_huge_pool(object);
	if (morsel_is_persistent(fd))
		return morsel_fail(EOPNOTSUPP, object,
				   "a device has huge leaves only under Linux 6.12, with "
				   "transparent huge pages; use a store in memory");
	return morsel_fail(EOPNOTSUPP, object,
			   "its store has no huge leaves; use one that is mounted without "
			   "region=, on a kernel with transparent huge pages");
}

int morsel_apply_huge(const char *object, int fd, uint32_t mode)
{
	struct morsel_huge_arg arg = { .size = sizeof(arg), .mode = mode };

	return ioctl(fd, MORSEL_IOC_SET_HUGE, &arg) ?
	       fail_request(object, fd, "set its huge mode") : 0;
}

int morsel_set_huge(int fd, uint32_t mode)
{
	const char *object = morsel_fd_name(fd);

	return morsel_check_huge(object, mode) ?:
	       morsel_check_native(object, fd, "set its huge mode", NULL) ?:
	       morsel_apply_huge(object, fd, mode);
}

static int fail_collapse(const char *object, int fd, uint64_t leaves)
{
	char action[64];

	snprintf(action, sizeof(action), "collapse more than %s",
		 morsel_format_size(leaves * LEAF_SIZE, (char [MORSEL_SIZE_TEXT_SIZE]) { 0 }));
	switch (errno) {
	case EBUSY:
		return morsel_fail(EBUSY, object,
				   "cannot %s: I/O or a pipe holds frames of the rest; try again "
				   "once that has ended", action);
	case ENOMEM:
		return morsel_fail(ENOMEM, object,
				   "cannot %s: the machine has no huge frame free, or the cgroup "
				   "no room; free or compact memory", action);
	case ENOSPC:
		if (!morsel_is_persistent(fd))
			return morsel_fail_full(object, fd, action);
		return morsel_fail(ENOSPC, object,
				   "cannot %s: the device has no aligned 2 MiB free; remove "
				   "morsels", action);
	default:
		return fail_request(object, fd, "collapse it");
	}
}

int morsel_collapse(int fd, uint64_t offset, uint64_t length, uint64_t *leaves)
{
	struct morsel_collapse_arg arg = { .size = sizeof(arg) };
	const char *object = morsel_fd_name(fd);
	struct morsel_stat stat;
	uint64_t end;
	int failed;

	if (leaves)
		*leaves = 0;
	if (morsel_check_native(object, fd, "collapse it", NULL) ||
	    morsel_examine(object, fd, &stat) || morsel_fit_range(object, &stat, &offset, &length))
		return -1;

	/*
	 * The module takes whole pages, and reads a length of zero as all the rest. One page
	 * holds no leaf either, so it stands in for none, and draws the same refusals.
	 */
	arg.start = morsel_pages(offset) * MORSEL_FRAME_SIZE;
	end = offset + length;
	if (end < arg.start + MORSEL_FRAME_SIZE) {
		arg.start = 0;
		arg.length = MORSEL_FRAME_SIZE;
	} else if (end < stat.length) {
		arg.length = end - end % MORSEL_FRAME_SIZE - arg.start;
	}

	failed = ioctl(fd, MORSEL_IOC_COLLAPSE, &arg);
	if (leaves)
		*leaves = arg.leaves;
	return failed ? fail_collapse(object, fd, arg.leaves) : 0;
}
