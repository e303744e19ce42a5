// SPDX-License-Identifier: MIT
/* morsel stat */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "cli.h"

static const char *kind_name(const struct morsel_stat *stat)
{
	return stat->kind == MORSEL_KIND_GRANT ? "grant" :
	       stat->kind == MORSEL_KIND_WINDOW ? "window" : "morsel";
}

/* With those that interfaces keep. The two counts are not read at one instant. */
static uint64_t pool_free(const struct morsel_stat *stat)
{
	return less(stat->pool, stat->frames);
}

static void json_stat(const char *path, int backend, const struct morsel_stat *stat)
{
	json_string("path", path);
	json_string("backend", morsel_backend_name(backend));
	json_string("kind", kind_name(stat));
	if (stat->kind != MORSEL_KIND_PLAIN)
		json_rights(stat->rights);
	if (stat->kind == MORSEL_KIND_GRANT)
		json_number("offset", stat->start);
	if (stat->kind == MORSEL_KIND_WINDOW)
		json_number("members", stat->members);
	json_number("length", stat->length);
	json_number("frames", stat->frames);
	if (backend == MORSEL_BACKEND_TMPFS)
		return;
	json_number("order", stat->order);
	json_number("tables", stat->tables);
	json_number("mirror_tables", stat->mirror_tables);
	json_number("attachments", stat->attachments);
	json_number("private_faults", stat->private_faults);
	json_string("huge", huge_name(stat->huge));
	json_number("huge_leaves", stat->huge_leaves);
	json_number("pool", stat->pool);
	json_number("pool_free", pool_free(stat));
	json_number("interfaces", stat->interfaces);
	json_address("address", stat->address);
}

/* What a command prints once it has made or changed a morsel. Returns the exit status. */
int report_morsel(const char *path, int fd)
{
	struct morsel_stat stat = { .size = sizeof(stat) };

	if (!want_json)
		return EXIT_SUCCESS;
	if (morsel_get_stat(fd, &stat))
		return fail_library_on(path);
	json_open(NULL, '{');
	json_stat(path, morsel_get_backend(fd), &stat);
	json_close('}');
	return EXIT_SUCCESS;
}

/* The visitors of mappings take no argument. */
static bool is_mapped, on_tmpfs;

static void json_mapping(const struct mapping *mapping)
{
	json_open(NULL, '{');
	json_number("pid", mapping->pid);
	json_string("command", mapping->command);
	json_address("address", mapping->address);
	json_number("length", mapping->length);
	json_number("offset", mapping->offset);
	json_string("permissions", mapping->permissions);
	if (!on_tmpfs)
		json_obstacle(mapping_obstacle(mapping));
	json_close('}');
}

/* All that is known of a morsel. */
struct report {
	const char *path;	/* NULL if it was given by ID */
	int backend;
	struct morsel_stat stat;
	struct morsel_reasons_arg reasons;
	struct stat file;
	struct tree tree;
	struct layout *layout;	/* NULL unless it was asked for */
};

/* This and print_text() return as visit_mappings() does. */
static int print_json(const struct report *report)
{
	int uninspected;

	json_open(NULL, '{');
	json_stat(report->path, report->backend, &report->stat);
	if (!on_tmpfs)
		json_reasons(&report->reasons);
	json_tree(&report->tree);
	json_open("mappings", '[');
	uninspected = visit_mappings(&report->file, json_mapping);
	json_close(']');
	if (uninspected >= 0)
		json_number("uninspected_processes", uninspected);
	if (report->layout)
		json_layout(report->layout);
	json_close('}');
	return uninspected;
}

static void print_mapping(const struct mapping *mapping)
{
	printf("%-16spid %d (", is_mapped ? "" : "mapped by:", mapping->pid);
	print_safely(stdout, mapping->command);
	printf("): %s at %#" PRIx64 ", %s\n", size_text(mapping->length), mapping->address,
	       mapping->permissions);
	if (!on_tmpfs)
		print_obstacle(mapping_obstacle(mapping));
	is_mapped = true;
}

static void print_pages(const char *label, uint64_t pages)
{
	printf("%-16s%" PRIu64 " (%s)\n", label, pages, size_text(pages * FRAME_SIZE));
}

static void print_kind(const struct morsel_stat *stat)
{
	printf("kind:           %s\n", kind_name(stat));
	if (stat->kind != MORSEL_KIND_PLAIN) {
		fputs("rights:         ", stdout);
		print_rights(stat->rights);
		putchar('\n');
	}
	if (stat->kind == MORSEL_KIND_WINDOW)
		printf("members:        %llu\n", stat->members);
}

static void print_length(const struct morsel_stat *stat)
{
	printf("length:         %llu (%s)\n", stat->length, size_text(stat->length));
}

static void print_counters(const struct morsel_stat *stat, const struct morsel_reasons_arg *reasons)
{
	print_length(stat);
	printf("order:          %u (spans %s)\n", stat->order,
	       size_text((uint64_t)FRAME_SIZE << (9 * stat->order)));
	print_pages("frames:", stat->frames);
	print_pages("tables:", stat->tables);
	print_pages("mirror tables:", stat->mirror_tables);
	printf("attachments:    %llu\n", stat->attachments);
	printf("private faults: %llu\n", stat->private_faults);
	print_reasons(reasons);
	if (stat->kind == MORSEL_KIND_PLAIN) {
		printf("huge mode:      %s\n", huge_name(stat->huge) ?: "unknown");
		printf("huge leaves:    %llu mapped\n", stat->huge_leaves);
	}
	if (stat->pool) {
		print_pages("pool:", stat->pool);
		print_pages("free in pool:", pool_free(stat));
	} else {
		puts("pool:           none");
	}
	printf("interfaces:     %u\n", stat->interfaces);
}

/* A morsel that is shortened can end before a grant starts. */
static void print_reach(const struct morsel_stat *stat)
{
	printf("reaches:        %s at offset %llu\n",
	       size_text(less(stat->length, stat->start)), stat->start);
}

static void print_morselfs(const struct report *report)
{
	const struct morsel_stat *stat = &report->stat;

	print_kind(stat);
	if (stat->kind == MORSEL_KIND_GRANT)
		print_reach(stat);
	else
		print_counters(stat, &report->reasons);
	if (stat->address)
		printf("fixed address:  %#llx\n", stat->address);
	else
		puts("fixed address:  none");
	if (stat->kind != MORSEL_KIND_WINDOW)
		print_tree(&report->tree);
}

static void print_tmpfs(const struct morsel_stat *stat)
{
	puts("back end:       tmpfs, which shares no page tables");
	print_length(stat);
	print_pages("frames:", stat->frames);
}

static int print_text(const struct report *report)
{
	int uninspected;

	if (report->path) {
		fputs("path:           ", stdout);
		print_safely(stdout, report->path);
		putchar('\n');
	}
	if (on_tmpfs)
		print_tmpfs(&report->stat);
	else
		print_morselfs(report);

	uninspected = visit_mappings(&report->file, print_mapping);
	if (!is_mapped)
		printf("mapped by:      no process%s\n", uninspected ? " that was inspected" : "");
	if (uninspected > 0)
		printf("%-16s%d process%s could not be inspected; run as root to see all\n", "",
		       uninspected, uninspected == 1 ? "" : "es");
	if (report->layout)
		print_layout(report->layout);
	return uninspected;
}

static int open_id(const char *text)
{
	struct morsel_id id;
	char line[256];

	if (!strcmp(text, "-"))
		text = fgets(line, sizeof(line), stdin) ?: "";
	if (morsel_parse_id(text, &id))
		usage_error("%s", morsel_last_error());
	return morsel_open_id(&id, 0, 0);
}

/* Returns the exit status. */
static int read_report(struct report *report, int fd)
{
	const char *name = report->path ?: "ID";

	if (morsel_get_stat(fd, &report->stat))
		return fail_library_on(name);
	report->backend = morsel_get_backend(fd);
	on_tmpfs = report->backend == MORSEL_BACKEND_TMPFS;
	if (!on_tmpfs && read_tree(&report->tree, name, fd))
		return EXIT_FAILURE;
	if (!on_tmpfs && report->stat.kind != MORSEL_KIND_GRANT &&
	    read_reasons(&report->reasons, name, fd))
		return EXIT_FAILURE;
	if (report->layout && read_layout(report->layout, name, fd, report->stat.length))
		return EXIT_FAILURE;
	if (fstat(fd, &report->file))
		return fail("%s: cannot examine it: %s", name, strerror(errno));
	return EXIT_SUCCESS;
}

static int run_stat(int argc, char **argv)
{
	static const struct option options[] = {
		{ "id", required_argument, NULL, 'i' },
		{ "layout", no_argument, NULL, 'l' },
		OPTION_JSON, OPTION_HELP, {}
	};
	struct report report = { .stat.size = sizeof(report.stat) };
	const char *id = NULL;
	struct layout layout;
	int option, fd;

	while ((option = next_option(argc, argv, "i:l" COMMON_SHORT_OPTIONS, options)) != -1) {
		if (option == 'i')
			id = optarg;
		else
			report.layout = &layout;
	}
	if (id && optind < argc)
		usage_error("give a PATH or --id, not both");
	expect_operands(argc, argv, id ? 0 : 1);
	report.path = argv[optind];

	fd = id ? open_id(id) : morsel_open_at(AT_FDCWD, report.path, MORSEL_READ, 0);
	if (fd < 0)
		return id ? fail_library() : fail_path();
	if (read_report(&report, fd))
		return EXIT_FAILURE;
	if ((want_json ? print_json(&report) : print_text(&report)) < 0)
		return fail("/proc: it lists no processes; mount it to see who maps a morsel");
	return EXIT_SUCCESS;
}

const struct command stat_command = {
	.name = "stat",
	.operands = "PATH",
	.summary = "Show a morsel's order, frames, tables, pool and grants, and who maps it",
	.details =
	"It says why faults have taken private entries, and what would mend that. An ID may\n"
	"also be that of a grant or a window.\n\n"
	"  -i, --id ID            take this morsel in place of PATH; '-' reads the ID from\n"
	"                         standard input, where other users cannot see it\n"
	"  -l, --layout           also draw its extents, the runs of adjacent frames, and say\n"
	"                         how much the largest cover\n",
	.example = "morsel stat /mnt/morsel/data",
	.run = run_stat,
};
