// SPDX-License-Identifier: MIT
/* The options that both programs have, and their messages. */
#include "sbin.h"

static void print_line(FILE *stream, const char *format, va_list args)
{
	char *message;

	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	if (stream == stderr) {
		fflush(stdout);
		fprintf(stderr, "%s: ", program.name);
	}
	print_safely(stream, message ?: "out of memory");
	fputc('\n', stream);
	free(message);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stdout, format, args);
	va_end(args);
}

void complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, format, args);
	va_end(args);
	exit(program.failure_status);
}

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, format, args);
	va_end(args);
	fprintf(stderr, "Try '%s --help'.\n", program.name);
	exit(program.usage_status);
}

/* Output that was lost is a failure too. */
void finish(int status)
{
	if (fflush(stdout) || ferror(stdout)) {
		complain("cannot write the output: %s", strerror(errno));
		status |= program.failure_status;
	}
	exit(status);
}

/* As getopt_long(), but returns only the caller's own options. */
int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int option;

	opterr = 0;
	option = getopt_long(argc, argv, letters, options, NULL);
	switch (option) {
	case 'h':
		printf("Usage: %s [OPTION...] DEVICE\n\n%s"
		       "  -h, --help             print this\n"
		       "  -V, --version          print the version\n\n"
		       "Examples:\n  %s\n", program.name, program.help, program.example);
		finish(EXIT_SUCCESS);
	case 'V':
		say("%s %s, for format %d", program.name, morsel_version(), MORSEL_VERSION);
		finish(EXIT_SUCCESS);
	case '?':
		reject_option(argv, options);
	default:
		return option;
	}
}

const char *device_operand(int argc, char **argv)
{
	if (optind == argc)
		usage_error("no device; name one, such as /dev/pmem0, or an image file");
	if (optind + 1 < argc)
		usage_error("unexpected operand '%s'; name one device", argv[optind + 1]);
	return argv[optind];
}
