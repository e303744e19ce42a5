// SPDX-License-Identifier: MIT
/* Opening a morsel by name, and asking about it. */
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/ioctl.h>

#include "internal.h"

/* Explain a failure to open @path, which may name what another process holds. */
int morsel_fail_open(const char *path, const char *action)
{
	int error = errno;
	bool is_mapping = !fnmatch("/proc/[0-9]*/map_files/*", path, FNM_PATHNAME);
	bool is_held = is_mapping || !fnmatch("/proc/[0-9]*/fd/*", path, FNM_PATHNAME);

	if (is_mapping && (error == EPERM || error == EACCES))
		return morsel_fail(error, path,
				   "cannot %s: Linux opens a process's mapping only with "
				   "CAP_CHECKPOINT_RESTORE, even for its own user; run as root",
				   action);
	if (is_held && error == EACCES)
		return morsel_fail(error, path,
				   "cannot %s: this user may not inspect the process, or use the "
				   "morsel so; run as its user, or as root", action);
	if (is_held && error == ENOENT)
		return morsel_fail(error, path,
				   "cannot %s: the process has ended, or does not hold that now; "
				   "'morsel ls --pid' lists what it holds", action);
	errno = error;
	return morsel_fail_errno(path, action);
}

static int open_checked(int dirfd, const char *path, int how, uint32_t flags)
{
	int fd = openat(dirfd, path, how);

	if (fd < 0)
		return morsel_fail_open(path, how & O_RDWR ? "open it for writing" : "open it");
	if (morsel_check_store(path, fd, flags) || morsel_check_file(path, fd, NULL)) {
		morsel_close(fd);
		return -1;
	}
	return fd;
}

int morsel_open_at(int dirfd, const char *path, uint32_t rights, uint32_t flags)
{
	int fd;

	if (morsel_check_rights(path, rights) ||
	    morsel_check_flags(path, flags, MORSEL_INHERIT | MORSEL_NO_FALLBACK))
		return -1;

	/* Look first: to open a FIFO or a device can block, or have effects. */
	fd = open_checked(dirfd, path, O_PATH | O_CLOEXEC, flags);
	if (fd < 0)
		return -1;
	morsel_close(fd);
	return open_checked(dirfd, path, O_NOCTTY | (rights & MORSEL_WRITE ? O_RDWR : O_RDONLY) |
			    (flags & MORSEL_INHERIT ? 0 : O_CLOEXEC), flags);
}

int morsel_get_stat(int fd, struct morsel_stat *stat)
{
	const char *object = morsel_fd_name(fd);
	struct morsel_stat now;

	if (morsel_copy_arg(object, &now, sizeof(now), 0, stat) ||
	    morsel_check_file(object, fd, NULL))
		return -1;
	if (ioctl(fd, MORSEL_IOC_STAT, &now))
		return morsel_on_tmpfs(fd) ? morsel_tmpfs_stat(object, fd, stat) :
					     morsel_fail_errno(object, "get its status");
	*stat = now;
	return 0;
}
