// SPDX-License-Identifier: MIT
/* Four files that grow at once, a page each in turn: their extents, and the cost of a fault. */
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/placed.h"

#define FILES	4

struct setting {
	const char *row;
	enum frames frames;
	bool fragmented;
};

struct growth {
	size_t extents;		/* that hold 99% of the pages of all files */
	int64_t fault;
};

static uint64_t most_pages(const struct trial *trial)
{
	return (FILES * trial->size / SMALL_PAGE * 99 + 99) / 100;
}

static struct growth grow_files(const struct trial *trial, const struct store *store)
{
	size_t pages = trial->size / SMALL_PAGE;
	struct dataset sets[FILES];
	struct layout layout = { 0 };
	struct growth growth;
	char *data[FILES];
	int64_t start;

	for (int i = 0; i < FILES; i++) {
		sets[i] = dataset_create(store, trial->size);
		data[i] = dataset_map(&sets[i], READ_WRITE, MAP_SHARED);
	}
	process_settle();
	start = now();
	for (size_t offset = 0; offset < trial->size; offset += SMALL_PAGE)
		for (int i = 0; i < FILES; i++)
			*(volatile char *)(data[i] + offset) = 1;
	growth.fault = (now() - start) / (FILES * pages);

	dataset_check_huge(sets);

	/* A page between the files, as no extent goes on from one into the next. */
	for (int i = 0; i < FILES; i++) {
		layout_read(&layout, i * (pages + 1), data[i], trial->size);
		dataset_unmap(&sets[i], data[i]);
		dataset_destroy(&sets[i]);
	}
	growth.extents = layout_cover(&layout, most_pages(trial));
	layout_free(&layout);
	return growth;
}

static void report_growth(const struct trial *trial, const struct setting *setting, const char *who,
			  struct growth growth)
{
	char row[64];

	snprintf(row, sizeof(row), "%s-fault", setting->row);
	report_amount(trial, setting->row, who, growth.extents, "extents");
	report_time(trial, row, who, growth.fault);
}

/* Once for all rows, and first, while the kernel's free memory is at its least scattered. */
static void tmpfs_turn(const struct trial *trial, const struct setting *setting,
		       enum store_kind kind)
{
	static struct growth growths[NR_STORES];

	if (!growths[kind].extents) {
		struct store store = store_mount(kind, FILES * trial->size);

		growths[kind] = grow_files(trial, &store);
		store_unmount(&store);
	}
	report_growth(trial, setting, store_name(kind), growths[kind]);
}

static void morselfs_turn(const struct trial *trial, const struct setting *setting, bool placed)
{
	struct store store = placed_mount(setting->frames, FILES * trial->size,
					  placed ? "contiguous" : "none");
	const char *who = placed ? "morselfs" : "placement=none";
	struct growth growth;

	if (setting->fragmented) {
		struct layout holes = placed_fragment(&store, 1);

		if (placed)
			report_amount(trial, setting->row, "largest holes",
				      layout_cover(&holes, most_pages(trial)), "extents");
		layout_free(&holes);
	}
	growth = grow_files(trial, &store);
	report_growth(trial, setting, who, growth);
	store_unmount(&store);
}

static void compare(const struct trial *trial, const struct setting *setting)
{
	tmpfs_turn(trial, setting, TMPFS);
	tmpfs_turn(trial, setting, TMPFS_HUGE);
	for (unsigned int round = 0; round < trial->rounds; round++) {
		morselfs_turn(trial, setting, true);
		morselfs_turn(trial, setting, false);
	}
}

static void in_region(struct trial *trial)
{
	compare(trial, &(struct setting){ "contiguity", REGION, false });
}

static void in_fragmented_region(struct trial *trial)
{
	compare(trial, &(struct setting){ "contiguity-fragmented", REGION, true });
}

static void on_device(struct trial *trial)
{
	compare(trial, &(struct setting){ "contiguity-dax", DEVICE, false });
}

static void from_allocator(struct trial *trial)
{
	compare(trial, &(struct setting){ "contiguity-allocator", ALLOCATOR, false });
}

BENCHMARK("contiguity", in_region);
BENCHMARK("contiguity-fragmented", in_fragmented_region);
BENCHMARK("contiguity-dax", on_device);
BENCHMARK("contiguity-allocator", from_allocator);
