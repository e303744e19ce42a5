// SPDX-License-Identifier: MIT
/* Choosing a command, the options that all have, and reporting errors. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

static const struct command *const commands[] = {
	&create_command, &ls_command, &stat_command, &id_command, &rm_command, &run_command,
	&snapshot_command, &rollback_command, &diff_command, &save_command, &load_command,
	&grant_command, &collapse_command, &top_command, &bench_command, &doctor_command,
};

/* The one that is running, once it is known. */
static const struct command *command;

bool want_json;

static void complain(const char *format, va_list args)
{
	char *message;

	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	end_progress();
	fputs("morsel: ", stderr);
	print_safely(stderr, message ?: "out of memory");
	fputc('\n', stderr);
	free(message);
}

void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
}

/* Returns the exit status. */
int fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	return EXIT_FAILURE;
}

int fail_library(void)
{
	return fail("%s", morsel_last_error());
}

/* For a call on a descriptor, whose number would mean nothing to the user. */
int fail_library_on(const char *path)
{
	return fail("%s%s", path, strchrnul(morsel_last_error(), ':'));
}

/* Whether the library's last error names @fd, and not another argument of the call. */
bool error_is_about(int fd)
{
	const char *name = morsel_fd_name(fd), *error = morsel_last_error();

	return !strncmp(error, name, strlen(name)) && error[strlen(name)] == ':';
}

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	fprintf(stderr, "Try 'morsel %s%s--help'.\n", command ? command->name : "",
		command ? " " : "");
	exit(EXIT_USAGE);
}

/* Output that was lost is a failure too. */
static _Noreturn void finish(int status)
{
	if (fflush(stdout) || ferror(stdout))
		status = fail("cannot write the output: %s", strerror(errno));
	exit(status);
}

/* Make room for one more after @count elements of @size. Without memory the command ends. */
void *grow_array(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count + 1, size);
	if (!array)
		finish(fail("out of memory"));
	return array;
}

static void print_overview(void)
{
	size_t i;

	puts("Usage: morsel COMMAND [OPTION...] [OPERAND...]\n\n"
	     "Manage morsels: files in memory whose page tables all processes share.\n\n"
	     "Commands:");
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
	puts("\nOptions:\n"
	     "  -j, --json     print JSON\n"
	     "  -h, --help     print this, or after a command, its help\n"
	     "  -V, --version  print the version\n\n"
	     "Examples:\n"
	     "  morsel create /mnt/morsel/data 1G && morsel stat /mnt/morsel/data");
}

static void print_help(void)
{
	printf("Usage: morsel %s [OPTION...]%s%s\n\n%s.\n%s", command->name,
	       *command->operands ? " " : "", command->operands, command->summary,
	       command->details);
	printf("  -j, --json             print JSON\n"
	       "  -h, --help             print this\n\n"
	       "Examples:\n  %s\n", command->example);
}

/* As getopt_long(), but returns only the caller's own options. */
int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	opterr = 0;
	for (;;) {
		int option = getopt_long(argc, argv, letters, options, NULL);

		switch (option) {
		case 'j':
			want_json = true;
			break;
		case 'h':
			if (command)
				print_help();
			else
				print_overview();
			finish(EXIT_SUCCESS);
		case '?':
			reject_option(argv, options);
		default:
			return option;
		}
	}
}

/* For a command with no options of its own. */
void parse_common_options(int argc, char **argv)
{
	static const struct option options[] = { OPTION_JSON, OPTION_HELP, {} };

	next_option(argc, argv, COMMON_SHORT_OPTIONS, options);
}

void expect_operands(int argc, char **argv, int count)
{
	if (argc - optind < count)
		usage_error("%s needs %s", command->name, command->operands);
	if (argc - optind > count)
		usage_error("unexpected operand '%s'; quote a name or size that has spaces",
			    argv[optind + count]);
}

unsigned int parse_count(const char *option, const char *text, unsigned int most)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*morsel_skip_blanks(end) || count < 1 || count > most)
		usage_error("%s: '%s' is not a whole number from 1 to %u", option, text, most);
	return count;
}

static _Noreturn void print_version(void)
{
	if (want_json) {
		json_open(NULL, '{');
		json_string("version", morsel_version());
		json_close('}');
	} else {
		printf("morsel %s\n", morsel_version());
	}
	finish(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "version", no_argument, NULL, 'V' },
		OPTION_JSON, OPTION_HELP, {}
	};
	bool want_version = false;
	size_t i;

	if (!hold_closed_streams())
		return EXIT_FAILURE;
	while (next_option(argc, argv, "+V" COMMON_SHORT_OPTIONS, options) == 'V')
		want_version = true;
	if (want_version)
		print_version();
	if (optind >= argc)
		usage_error("no command");
	argc -= optind;
	argv += optind;

	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i]->name))
			command = commands[i];
	if (!command)
		usage_error("unknown command '%s'", argv[0]);

	/* Zero makes getopt_long() start afresh, and forget the '+'. */
	optind = 0;
	finish(command->run(argc, argv));
}
