// SPDX-License-Identifier: MIT
/*
 * The model in model/, over real layouts. A workload runs once, and each store then takes
 * its faults in the same order. A second store stands for a host, with a file for the
 * guest's memory that is faulted wherever the first store took a frame.
 */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/placed.h"
#include "model/overhead.h"
#include "model/workload.h"

enum origin { PLACED, FRAGMENTED, KERNEL, HUGE_LEAVES, SHMEM, SHMEM_HUGE, NR_ORIGINS };

static const char *const names[NR_ORIGINS] = {
	"morselfs", "fragmented", "allocator", "huge=always", "tmpfs", "tmpfs huge=always"
};

/* A store, one file in it, and where that lies. */
struct machine {
	struct store store;
	struct dataset set;
	struct layout layout;
};

static struct store mount_origin(enum origin origin, size_t size, uint64_t seed)
{
	struct layout holes;
	struct store store;

	if (origin == HUGE_LEAVES)
		return store_mount_huge();
	if (origin == SHMEM || origin == SHMEM_HUGE)
		return store_mount(origin == SHMEM ? TMPFS : TMPFS_HUGE, size);
	store = placed_mount(origin == KERNEL ? ALLOCATOR : REGION, size, "contiguous");
	if (origin == FRAGMENTED) {
		holes = placed_fragment(&store, seed);
		layout_free(&holes);
	}
	return store;
}

static int ascending(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Fault these @pages, and sort them. The file begins at the lowest, rounded down to 2 MiB. */
static void machine_start(struct machine *machine, enum origin origin, uint64_t seed,
			  uint64_t *pages, size_t count)
{
	uint64_t first = UINT64_MAX, last = 0;
	struct dataset touched;
	char *data;

	for (size_t i = 0; i < count; i++) {
		first = pages[i] < first ? pages[i] : first;
		last = pages[i] > last ? pages[i] : last;
	}
	first -= first % PAGES_PER_HUGE;
	machine->store = mount_origin(origin, count * SMALL_PAGE, seed);
	machine->set = dataset_create(&machine->store, (last + 1 - first) * SMALL_PAGE);
	machine->layout = (struct layout){ .huge = origin == HUGE_LEAVES || origin == SHMEM_HUGE };

	data = dataset_map(&machine->set, READ_WRITE, MAP_SHARED);
	for (size_t i = 0; i < count; i++)
		data[(pages[i] - first) * SMALL_PAGE] = 1;
	touched = machine->set;
	touched.size = count * SMALL_PAGE;
	dataset_check_huge(&touched);

	qsort(pages, count, sizeof(*pages), ascending);
	for (size_t start = 0, end = 1; start < count; start = end++) {
		while (end < count && pages[end] == pages[end - 1] + 1)
			end++;
		layout_read(&machine->layout, pages[start],
			    data + (pages[start] - first) * SMALL_PAGE, (end - start) * SMALL_PAGE);
	}
	dataset_unmap(&machine->set, data);
}

/* Leaves the layout in $MORSELFS_LAYOUTS, if that is set, for build/bench/translation-model. */
static void machine_stop(struct machine *machine, const char *workload, enum origin origin,
			 const char *role)
{
	const char *directory = getenv("MORSELFS_LAYOUTS");
	char path[PATH_MAX];

	if (directory) {
		snprintf(path, sizeof(path), "%s/%s.%s.%s", directory, workload, names[origin],
			 role);
		layout_save(&machine->layout, path);
	}
	layout_free(&machine->layout);
	dataset_destroy(&machine->set);
	store_unmount(&machine->store);
}

static void report_share(const struct trial *trial, const char *name, const char *who, double share)
{
	report_amount(trial, name, who, 100 * share, "percent");
}

static void replay(const struct trial *trial, const struct trace *trace, const char *who,
		   const struct layout *layout, bool nested)
{
	struct mmu mmu = { .layout = layout };
	const struct counts *counts = &mmu.counts;
	double predicted, range_hits;
	struct overhead overhead;

	for (size_t i = 0; i < trace->count; i++)
		mmu_access(&mmu, trace->accesses[i].site, trace->accesses[i].address);
	predicted = share_of_misses(counts, counts->predicted);
	range_hits = share_of_misses(counts, counts->range_hits);
	overhead = overhead_of(counts, cycles_assumed(nested));
	progress("      %-17s %s: %6zu extents, %6" PRIu64 " misses, %6.2f%% range hits, "
		 "%6.2f%% predicted, %5.2f%% wrongly\n", who, nested ? "nested" : "native",
		 layout->count, counts->misses, 100 * range_hits, 100 * predicted,
		 100 * share_of_misses(counts, counts->mispredicted));

	if (!nested) {
		report_share(trial, "translation-native", who, predicted);
		report_share(trial, "translation-native-ranges", who, range_hits);
		return;
	}
	report_share(trial, "translation", who, predicted);
	report_share(trial, "translation-ranges", who, range_hits);
	report_share(trial, "translation-overhead", who, overhead.predictor);
	report_share(trial, "translation-overhead-ranges", who, overhead.ranges);
	report_share(trial, "translation-overhead-paging", who, overhead.paging);
}

static void take_turn(const struct trial *trial, const char *workload, const struct trace *trace,
		      enum origin origin)
{
	uint64_t *pages = calloc(trace->pages, sizeof(*pages));
	struct machine guest, host;
	struct layout both;

	if (!pages)
		die("out of memory");
	for (size_t i = 0; i < trace->pages; i++)
		pages[i] = trace->faults[i];
	machine_start(&guest, origin, 1, pages, trace->pages);
	for (size_t i = 0; i < trace->pages; i++) {
		const struct extent *extent = layout_find(&guest.layout, trace->faults[i]);

		pages[i] = extent->frame + trace->faults[i] - extent->page;
	}
	machine_start(&host, origin, 2, pages, trace->pages);
	free(pages);

	both = layout_compose(&guest.layout, &host.layout);
	replay(trial, trace, names[origin], &guest.layout, false);
	replay(trial, trace, names[origin], &both, true);
	layout_free(&both);
	machine_stop(&host, workload, origin, "host");
	machine_stop(&guest, workload, origin, "guest");
}

/* Each workload gives one sample, so a row's median is the mean of the two. */
static void translation(struct trial *trial)
{
	for (const char *const *workload = workloads; *workload; workload++) {
		struct trace trace = trace_record(*workload, trial->size);

		progress("    %s, simulated\n", *workload);
		for (enum origin origin = 0; origin < NR_ORIGINS; origin++)
			take_turn(trial, *workload, &trace, origin);
		trace_free(&trace);
	}
}

BENCHMARK("translation", translation);
