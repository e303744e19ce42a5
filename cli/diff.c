// SPDX-License-Identifier: MIT
/* morsel diff */
#include <fcntl.h>
#include <inttypes.h>

#include "../lib/internal.h"
#include "cli.h"

struct side {
	const char *path;
	int fd;
	uint64_t length;
};

/* Returns the exit status. */
static int open_side(struct side *side, const char *path)
{
	struct morsel_stat stat = { .size = sizeof(stat) };

	side->path = path;
	side->fd = morsel_open_at(AT_FDCWD, path, MORSEL_READ, 0);
	if (side->fd < 0)
		return fail_path();
	if (morsel_get_stat(side->fd, &stat))
		return fail_library_on(path);
	side->length = stat.length;
	return EXIT_SUCCESS;
}

static void json_side(const char *key, const struct side *side)
{
	json_open(key, '{');
	json_string("path", side->path);
	json_number("length", side->length);
	json_close('}');
}

static void print_start(const struct side *a, const struct side *b, bool has_ranges)
{
	if (want_json) {
		json_open(NULL, '{');
		json_side("a", a);
		json_side("b", b);
		json_open("ranges", '[');
	} else if (has_ranges) {
		printf("%15s %15s\n", "OFFSET", "LENGTH");
	}
}

static void print_range(const struct morsel_range *range)
{
	if (want_json) {
		json_open(NULL, '{');
		json_number("offset", range->offset);
		json_number("length", range->length);
		json_close('}');
	} else {
		printf("%15llu %15llu\n", range->offset, range->length);
	}
}

static void print_end(const struct side *a, const struct side *b, uint64_t bytes)
{
	if (want_json) {
		json_close(']');
		json_number("bytes", bytes);
		json_close('}');
		return;
	}
	if (bytes)
		printf("total: %" PRIu64 " (%s)\n", bytes, size_text(bytes));
	if (a->length != b->length)
		printf("lengths: %" PRIu64 " and %" PRIu64 "\n", a->length, b->length);
}

/* As morsel_diff(). Stores share no frames, so between two of them it compares bytes. */
static int next_ranges(const struct side *a, const struct side *b, uint64_t *offset,
		       struct morsel_range *ranges, unsigned int room)
{
	struct morsel_diff_arg arg = {
		.other = b->fd, .count = room, .offset = *offset, .ranges = (uintptr_t)ranges,
	};
	int count = morsel_diff(a->fd, b->fd, offset, ranges, room);

	if (count >= 0 || errno != EXDEV)
		return count;
	if (!*offset)
		note("note: %s is in another store than %s, so their bytes are compared", b->path,
		     a->path);
	if (morsel_tmpfs_diff(morsel_fd_name(a->fd), a->fd, &arg))
		return -1;
	*offset = arg.offset;
	return arg.count;
}

static int run_diff(int argc, char **argv)
{
	uint64_t offset = 0, bytes = 0;
	struct morsel_range ranges[256];
	struct side a = {}, b = {};
	int i, count;

	parse_common_options(argc, argv);
	expect_operands(argc, argv, 2);
	if (open_side(&a, argv[optind]) || open_side(&b, argv[optind + 1]))
		return EXIT_FAILURE;

	do {
		count = next_ranges(&a, &b, &offset, ranges, ARRAY_SIZE(ranges));
		if (count < 0)
			return fail_library_on(a.path);
		/* Not sooner, so that a refusal prints nothing. */
		if (!bytes)
			print_start(&a, &b, count);
		for (i = 0; i < count; i++) {
			print_range(&ranges[i]);
			bytes += ranges[i].length;
		}
	} while (count);
	print_end(&a, &b, bytes);
	return EXIT_SUCCESS;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "A B",
	.summary = "List the ranges that two morsels do not share",
	.details =
	"It compares frames, not bytes: a page that was written since a snapshot is listed,\n"
	"even if it holds what it held. It prints nothing if the two share every frame and\n"
	"are of one length. The exit status is 0 whether or not they differ. On tmpfs, and\n"
	"between two stores, it does compare bytes.\n\n",
	.example = "morsel diff /mnt/morsel/data.monday /mnt/morsel/data",
	.run = run_diff,
};
