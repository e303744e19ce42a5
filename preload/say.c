// SPDX-License-Identifier: MIT
/* Messages from inside another program. */
#include <stdarg.h>
#include <unistd.h>

#include "internal.h"

/* Bypasses the program's streams, which may be locked or closed. */
void say(const char *format, ...)
{
	char message[2048], line[4096] = "";
	FILE *stream = fmemopen(line, sizeof(line) - 1, "w");
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (stream) {
		print_safely(stream, program_invocation_short_name);
		fprintf(stream, "[%d]: ", getpid());
		print_safely(stream, message);
		fclose(stream);
	}
	dprintf(STDERR_FILENO, "morsel: %s\n", stream ? line : "out of memory");
}
