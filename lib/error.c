// SPDX-License-Identifier: MIT
/* The last error of each thread. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

/* A longer name is cut short, so that the cause always fits. */
#define OBJECT_MAX	512

static _Thread_local char message[2 * OBJECT_MAX];

const char *morsel_last_error(void)
{
	return message;
}

/* Set errno and the message, "@object: @format". Returns -1. */
int morsel_fail(int error, const char *object, const char *format, ...)
{
	va_list args;
	int used;

	used = snprintf(message, sizeof(message), "%.*s%s: ", OBJECT_MAX, *object ? object : "''",
			strlen(object) > OBJECT_MAX ? "..." : "");
	va_start(args, format);
	vsnprintf(message + used, sizeof(message) - used, format, args);
	va_end(args);
	errno = error;
	return -1;
}

/* For a system call whose errno needs no explaining. */
int morsel_fail_errno(const char *object, const char *action)
{
	int error = errno;
	char cause[128];

	if (error == EKEYREVOKED)
		return morsel_fail(error, object,
				   "the grant has been revoked; close it, and ask its lender for "
				   "another");
	if (error == ENOTTY)
		return morsel_fail(error, object,
				   "cannot %s: the module lacks that call; see "
				   "'modinfo -F features morselfs'", action);
	return morsel_fail(error, object, "cannot %s: %s", action,
			   strerror_r(error, cause, sizeof(cause)));
}

int morsel_fail_read_only(const char *object)
{
	return morsel_fail(EBADF, object, "not open for writing; open it with MORSEL_WRITE");
}

char *morsel_format_fd(int fd, char name[MORSEL_FD_NAME_SIZE])
{
	snprintf(name, MORSEL_FD_NAME_SIZE, "descriptor %d", fd);
	return name;
}

/* Close @fd without losing the errno of an earlier failure. */
void morsel_close(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
}
