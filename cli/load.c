// SPDX-License-Identifier: MIT
/* morsel load */
#include <errno.h>
#include <signal.h>

#include "cli.h"

static void json_load(const struct morsel_progress *progress, const char *path, char **files,
		      int count)
{
	int i;

	json_open(NULL, '{');
	json_transfer(progress, path, files[0]);
	if (count > 1) {
		json_open("increments", '[');
		for (i = 1; i < count; i++)
			json_string(NULL, files[i]);
		json_close(']');
	}
	json_close('}');
}

static int run_load(int argc, char **argv)
{
	static const struct option options[] = {
		{ "huge", required_argument, NULL, 'H' },
		{ "mode", required_argument, NULL, 'm' },
		{ "replace", no_argument, NULL, 'r' },
		{ "verbatim", no_argument, NULL, 'v' },
		OPTION_JSON, OPTION_HELP, {}
	};
	struct morsel_progress progress = {};
	struct morsel_load_options load = {
		.size = sizeof(load),
		.flags = MORSEL_SWEEP,
		.report = watch_transfer,
		.context = &progress,
	};
	int option, count, i;
	const char *path;
	char **files;

	while ((option = next_option(argc, argv, "H:m:rv" COMMON_SHORT_OPTIONS, options)) != -1) {
		if (option == 'H')
			load.huge = parse_huge(optarg);
		else if (option == 'm')
			load.mode = parse_mode(optarg);
		else
			load.flags |= option == 'r' ? MORSEL_REPLACE : MORSEL_VERBATIM;
	}
	files = argv + optind;
	count = argc - optind - 1;
	if (count < 1)
		usage_error("load needs FILE MORSEL");
	path = files[count];
	for (i = 0; i < count; i++)
		parse_file(files[i]);

	signal(SIGXFSZ, SIG_IGN);
	if (morsel_load((const char *const *)files, count, path, &load) < 0) {
		if (errno == EEXIST)
			return fail("%s: already exists; give --replace, or choose another name",
				    path);
		return errno == EMEDIUMTYPE ? fail_path() : fail_library();
	}
	end_progress();

	note_tmpfs(path, "each process that maps it has its own page tables");
	if (want_json)
		json_load(&progress, path, files, count);
	return EXIT_SUCCESS;
}

const struct command load_command = {
	.name = "load",
	.operands = "FILE [INCREMENT...] MORSEL",
	.summary = "Create a morsel from an ordinary file and its increments",
	.details =
	"MORSEL gets the bytes and the holes of FILE, and then the changes in each INCREMENT\n"
	"that 'morsel save --since' has written, oldest first. It appears complete or not at\n"
	"all: a wrong base, a wrong order, and a missing, cut or damaged link are refused.\n\n"
	"  -r, --replace          take the name from a morsel that has it. Whoever has that one\n"
	"                         open keeps it; to change it for them, use 'morsel rollback'\n"
	"  -m, --mode MODE        its permissions, in octal (600, or those that it replaces)\n"
	"  -H, --huge MODE        when it gets 2 MiB leaves: never, within_size or always\n"
	"                         (as its store is mounted)\n"
	"  -v, --verbatim         take the bytes of FILE even if they are an increment\n",
	.example = "morsel load monday.img tuesday.inc /mnt/morsel/data",
	.run = run_load,
};
