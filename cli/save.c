// SPDX-License-Identifier: MIT
/* morsel save */
#include <signal.h>

#include "../lib/transfer.h"
#include "cli.h"

static int fail_source(const char *path, bool takes_snapshot)
{
	int error = errno;

	if (takes_snapshot && (error == EACCES || error == EROFS))
		fail("%s: a snapshot takes the right to write it, or the root of its store", path);
	else
		fail_library_on(path);
	if (takes_snapshot && error != EBUSY && error != EIO)
		fail("if nothing writes to it meanwhile, --no-snapshot saves it without one");
	return EXIT_FAILURE;
}

static int run_save(int argc, char **argv)
{
	static const struct option options[] = {
		{ "no-snapshot", no_argument, NULL, 'n' },
		{ "since", required_argument, NULL, 's' },
		OPTION_JSON, OPTION_HELP, {}
	};
	const char *path, *file, *since = NULL, *snapshot = "shared";
	struct morsel_progress progress = {};
	struct morsel_save_options save = {
		.size = sizeof(save),
		.flags = MORSEL_SWEEP,
		.report = watch_transfer,
		.context = &progress,
	};
	struct morsel_input base;
	int option, fd;

	while ((option = next_option(argc, argv, "ns:" COMMON_SHORT_OPTIONS, options)) != -1) {
		if (option == 's') {
			since = parse_file(optarg);
		} else {
			snapshot = NULL;
			save.flags |= MORSEL_NO_SNAPSHOT;
		}
	}
	expect_operands(argc, argv, 2);
	path = argv[optind];
	file = parse_file(argv[optind + 1]);

	fd = open_source(path, snapshot);
	if (fd < 0)
		return fail_path();
	if (since) {
		if (morsel_input_open(&base, since))
			return fail_library();
		save.flags |= MORSEL_SINCE;
		save.since = base.fd;
	}
	if (snapshot && morsel_get_backend(fd) == MORSEL_BACKEND_TMPFS) {
		snapshot = "copy";
		note_tmpfs(path, "the snapshot is a copy, for which writers must pause");
	}

	signal(SIGXFSZ, SIG_IGN);
	if (morsel_save(fd, file, &save)) {
		if (error_is_about(fd))
			return fail_source(path, snapshot);
		return since && error_is_about(base.fd) ? fail_library_on(since) : fail_library();
	}
	end_progress();

	if (want_json) {
		json_open(NULL, '{');
		json_transfer(&progress, path, file);
		json_string("snapshot", snapshot);
		if (since) {
			json_string("since", since);
			json_number("compared", progress.done);
		}
		json_close('}');
	}
	return EXIT_SUCCESS;
}

const struct command save_command = {
	.name = "save",
	.operands = "MORSEL FILE",
	.summary = "Write a snapshot of a morsel, or what has changed, to a file",
	.details =
	"FILE gets the bytes and the holes that MORSEL has at one instant, while others go on\n"
	"writing. It is replaced only once all is on the disk, so a save that fails or is\n"
	"killed leaves it whole. On tmpfs the snapshot is a copy, for which writers must pause.\n\n"
	"To save in steps, take a named snapshot each time and save that. Keep it unchanged\n"
	"until the next has been saved since it. 'morsel load' takes the chain of files.\n\n"
	"  -s, --since PATH       write an increment: only the pages that differ from this\n"
	"                         earlier snapshot, or from this file of a full save\n"
	"  -n, --no-snapshot      read the morsel itself, to which nothing may write meanwhile\n",
	.example = "morsel save --since /mnt/morsel/monday /mnt/morsel/tuesday tuesday.inc",
	.run = run_save,
};
