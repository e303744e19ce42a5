// SPDX-License-Identifier: MIT
/* morsel snapshot */
#include <fcntl.h>

#include "cli.h"

/* A scan, or a grant of snapshots, takes the right to write the source or the root of its store. */
int open_source(const char *path, bool try_write)
{
	int fd = try_write ? morsel_open_at(AT_FDCWD, path, MORSEL_READ | MORSEL_WRITE, 0) : -1;

	return fd < 0 ? morsel_open_at(AT_FDCWD, path, MORSEL_READ, 0) : fd;
}

static int run_snapshot(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mode", required_argument, NULL, 'm' },
		{ "scan", no_argument, NULL, 's' },
		OPTION_JSON, OPTION_HELP, {}
	};
	struct morsel_snapshot_options snapshot = { .size = sizeof(snapshot) };
	const char *path;
	int option, source, fd;

	while ((option = next_option(argc, argv, "m:s" COMMON_SHORT_OPTIONS, options)) != -1) {
		if (option == 'm')
			snapshot.mode = parse_mode(optarg);
		else
			snapshot.flags |= MORSEL_SNAPSHOT_SCAN;
	}
	expect_operands(argc, argv, 2);
	path = argv[optind + 1];

	source = open_source(argv[optind], snapshot.flags & MORSEL_SNAPSHOT_SCAN);
	if (source < 0)
		return fail_path();
	fd = morsel_snapshot_at(source, AT_FDCWD, path, &snapshot);
	if (fd < 0)
		return fail_path();
	note_tmpfs(path, "it is a copy, which is of one instant only if no writer ran");
	return report_morsel(path, fd);
}

const struct command snapshot_command = {
	.name = "snapshot",
	.operands = "SOURCE NAME",
	.summary = "Create a morsel that holds what another holds now",
	.details =
	"The two share each frame until either writes to it, so NAME is a path in the same\n"
	"store. It appears complete or not at all, and replaces nothing: to overwrite a\n"
	"morsel, use 'morsel rollback'. It is a copy, and writers must pause, on tmpfs and\n"
	"if you neither own SOURCE nor may write it.\n\n"
	"  -m, --mode MODE        its permissions, in octal (600)\n"
	"  -s, --scan             visit every frame, to leave out what a direct read from NFS,\n"
	"                         9p or Ceph that is under way writes later\n",
	.example = "morsel snapshot /mnt/morsel/data /mnt/morsel/data.monday",
	.run = run_snapshot,
};
