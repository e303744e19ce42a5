// SPDX-License-Identifier: MIT
/* Messages from inside another program. */
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

/* Returns the new end of the line, which stays before @limit. */
static char *append_safely(char *end, const char *limit, const char *text)
{
	while (*text && limit - end >= ESCAPED_SIZE) {
		text = escape_character(text, end);
		end += strlen(end);
	}
	return end;
}

/*
 * Bypasses the program's streams, which may be locked or closed. The caller may be the program's
 * allocator, so this allocates nothing. Unlike write(), it is no cancellation point.
 */
void say(const char *format, ...)
{
	char message[2048], line[4096], pid[16], *end = stpcpy(line, "morsel: ");
	const char *limit = line + sizeof(line);
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	snprintf(pid, sizeof(pid), "[%d]: ", getpid());

	end = append_safely(end, limit, program_invocation_short_name);
	end = append_safely(end, limit, pid);
	end = append_safely(end, limit, message);
	*end++ = '\n';
	syscall(SYS_write, (long)STDERR_FILENO, line, end - line);
}
