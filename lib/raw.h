/* SPDX-License-Identifier: MIT */
/* System calls that are no cancellation points, and that no other library interposes. */
#ifndef MORSEL_LIB_RAW_H
#define MORSEL_LIB_RAW_H

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* /proc/self has none once the first thread has ended. */
#define OWN_MAPS	"/proc/thread-self/maps"

static inline int raw_open(const char *path, int flags)
{
	return syscall(SYS_openat, (long)AT_FDCWD, path, (long)(flags | O_CLOEXEC));
}

static inline long raw_read(int fd, void *buffer, size_t size)
{
	return syscall(SYS_read, (long)fd, buffer, size);
}

/* Keeps the errno of an earlier failure. */
static inline void raw_close(int fd)
{
	int error = errno;

	syscall(SYS_close, (long)fd);
	errno = error;
}

#endif /* MORSEL_LIB_RAW_H */
