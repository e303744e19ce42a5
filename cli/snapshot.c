// SPDX-License-Identifier: MIT
/* morsel snapshot */
#include <fcntl.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

/* A scan, or a grant of snapshots, takes the right to write the source or the root of its store. */
int open_source(const char *path, bool try_write)
{
	int fd = try_write ? morsel_open_at(AT_FDCWD, path, MORSEL_READ | MORSEL_WRITE, 0) : -1;

	return fd < 0 ? morsel_open_at(AT_FDCWD, path, MORSEL_READ, 0) : fd;
}

static int fail_copy(const char *name, const char *path)
{
	fail_library_on(name);
	return fail("%s is in another store, so the copy is made from a snapshot in the source's",
		    path);
}

/* Stores share no frames. So make the cut in that of @source, and copy it to @path at leisure. */
static int copy_across(int source, const char *name, const char *path,
		       const struct morsel_snapshot_options *snapshot)
{
	bool is_instant = !morsel_on_tmpfs(source) &&
			  (morsel_peek_stat(source).rights & MORSEL_SNAPSHOT);
	struct morsel_load_options load = {
		.size = sizeof(load),
		.flags = MORSEL_VERBATIM,
		.mode = snapshot->mode,
		.report = watch_transfer,
	};
	struct morsel_snapshot_options unnamed = { sizeof(unnamed), .flags = snapshot->flags };
	int cut = morsel_snapshot(source, &unnamed), fd;
	char file[32];

	if (cut < 0)
		return fail_copy(name, path);
	snprintf(file, sizeof(file), "/proc/self/fd/%d", cut);
	fd = morsel_load((const char *[]){ file }, 1, path, &load);
	if (fd < 0)
		return fail_library();
	end_progress();
	note("note: %s is in another store than %s, so it is a copy, %s", path, name,
	     is_instant ? "of one instant, and shares no frames" :
			  "which is of one instant only if no writer ran");
	return report_morsel(path, fd);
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
	if (fd < 0 && errno == EXDEV) {
		close(source);
		source = open_source(argv[optind], true);
		if (source < 0)
			return fail_path();
		return copy_across(source, argv[optind], path, &snapshot);
	}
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
	"In one store the two share each frame until either writes to it. In another, NAME\n"
	"is a copy of one instant. It appears complete or not at all, and replaces nothing:\n"
	"to overwrite a morsel, use 'morsel rollback'. It is a copy, and writers must pause,\n"
	"on tmpfs and if you neither own SOURCE nor may write it. For a morsel without a\n"
	"name, 'morsel ls --pid' gives the SOURCE.\n\n"
	"  -m, --mode MODE        its permissions, in octal (600)\n"
	"  -s, --scan             visit every frame, to leave out what a direct read from NFS,\n"
	"                         9p or Ceph that is under way writes later\n",
	.example = "morsel snapshot /mnt/morsel/data /mnt/morsel/data.monday",
	.run = run_snapshot,
};
