// SPDX-License-Identifier: MIT
/* morsel ls. It opens no morsel, so it also lists those that the user cannot read. */
#include <errno.h>
#include <fts.h>
#include <pwd.h>
#include <string.h>

#include "cli.h"

static void print_row(const char *mode, const char *owner, const char *length,
		      const char *populated, const char *path)
{
	printf("%4s  %-8s  %10s  %10s  ", mode, owner, length, populated);
	print_safely(stdout, path);
	putchar('\n');
}

static const char *format_mode(const struct stat *file, char text[8])
{
	snprintf(text, 8, "%04o", file->st_mode & ALLPERMS);
	return text;
}

/* Here and in print_text(), @file is NULL for a morsel that cannot be examined. */
static void json_keys(const char *path, const struct stat *file, int backend)
{
	char mode[8];

	json_string("path", path);
	json_string("backend", morsel_backend_name(backend));
	if (!file)
		return;
	json_number("length", file->st_size);
	json_number("frames", file->st_blocks * S_BLKSIZE / FRAME_SIZE);
	json_string("mode", format_mode(file, mode));
	json_number("uid", file->st_uid);
}

static void print_text(const char *path, const struct stat *file)
{
	static bool has_heading;
	char mode[8], uid[16];
	struct passwd *owner;

	if (!has_heading)
		print_row("MODE", "OWNER", "LENGTH", "POPULATED", "PATH");
	has_heading = true;
	if (!file) {
		print_row("?", "?", "?", "?", path);
		return;
	}
	owner = getpwuid(file->st_uid);
	snprintf(uid, sizeof(uid), "%u", file->st_uid);
	print_row(format_mode(file, mode), owner ? owner->pw_name : uid, size_text(file->st_size),
		  size_text(file->st_blocks * S_BLKSIZE), path);
}

static void print_morsel(const char *path, const struct stat *file, int backend)
{
	if (!want_json) {
		print_text(path, file);
		return;
	}
	json_open(NULL, '{');
	json_keys(path, file, backend);
	json_close('}');
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int list_entry(const FTSENT *entry, int backend)
{
	switch (entry->fts_info) {
	case FTS_F:
		/* Another filesystem's file may be mounted over a morsel. */
		if (backend_of(entry->fts_path) == backend)
			print_morsel(entry->fts_path, entry->fts_statp, backend);
		return EXIT_SUCCESS;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		if (entry->fts_errno == ENOENT)
			return EXIT_SUCCESS;
		return fail("%s: cannot list it: %s", entry->fts_path, strerror(entry->fts_errno));
	default:
		return EXIT_SUCCESS;
	}
}

static int list_tree(const char *path)
{
	char *roots[2] = { (char *)path, NULL };
	int status = EXIT_SUCCESS, backend = backend_of(path);
	struct stat root;
	FTSENT *entry;
	FTS *tree;

	if (stat(path, &root))
		return fail("%s: cannot list it: %s", path, strerror(errno));
	if (backend < 0)
		return fail("%s: not on morselfs or tmpfs; 'morsel ls' alone lists every store",
			    path);
	note_tmpfs(path, "its files share no page tables");

	tree = fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV,
			compare_names);
	if (!tree)
		return fail("%s: cannot list it: %s", path, strerror(errno));
	while ((entry = fts_read(tree)))
		status |= list_entry(entry, backend);
	if (errno)
		status = fail("%s: cannot list all of it: %s", path, strerror(errno));
	fts_close(tree);
	return status;
}

static void print_held(const struct held *held)
{
	const struct stat *file = held->is_out_of_reach ? NULL : &held->file;
	const char *path = held->name ?: held->path;

	if (want_json) {
		json_open(NULL, '{');
		json_keys(path, file, held->backend);
		if (file)
			json_bool("named", file->st_nlink);
		json_address("address", held->address);
		json_number("mapped_bytes", held->mapped);
		json_close('}');
		return;
	}
	print_text(path, file);
	if (held->backend == MORSEL_BACKEND_TMPFS)
		note("note: %s is on tmpfs, so it shares no page tables", path);
	if (!file)
		note("note: %s is a mapping of %s, which only root can examine or open", path,
		     size_text(held->mapped));
}

static int run_ls(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pid", required_argument, NULL, 'p' },
		OPTION_JSON, OPTION_HELP, {}
	};
	struct holdings holdings = {};
	int status = EXIT_SUCCESS;
	size_t i;

	while (next_option(argc, argv, "p:" COMMON_SHORT_OPTIONS, options) == 'p') {
		if (holdings.pid)
			usage_error("--pid: give it once; it lists one process");
		holdings.pid = parse_count("--pid", optarg, INT_MAX);
	}
	if (holdings.pid && optind < argc)
		usage_error("give paths or --pid, not both");
	if (holdings.pid && read_holdings(&holdings))
		return EXIT_FAILURE;

	if (want_json)
		json_open(NULL, '[');
	for (i = 0; i < holdings.count; i++)
		print_held(&holdings.all[i]);
	if (holdings.heap)
		note("process %d maps %s of a heap, which has no path", holdings.pid,
		     size_text(holdings.heap));
	if (!holdings.pid && optind == argc)
		status = module_is_missing() ? list_tree("/dev/shm") : visit_stores(list_tree);
	while (optind < argc)
		status |= list_tree(argv[optind++]);
	if (want_json)
		json_close(']');
	return status;
}

const struct command ls_command = {
	.name = "ls",
	.operands = "[PATH...]",
	.summary = "List morsels",
	.details =
	"It lists those at or below each PATH, or else those of every store. Without the\n"
	"module that is /dev/shm.\n\n"
	"  -p, --pid PID          list those that this process maps or has open. One without a\n"
	"                         name gets a path in /proc, which the other commands take\n",
	.example = "morsel ls /mnt/morsel",
	.run = run_ls,
};
