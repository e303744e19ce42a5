// SPDX-License-Identifier: MIT
/* Growing a file on persistent memory by the trial's size, mapping that part and writing it all. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/idler.h"
#include "harness/pmem.h"

enum sync { NO_SYNC, MSYNC, FSYNC, NR_SYNCS };

static const char *const rows[NR_SYNCS] = { "dax-append", "dax-append-msync", "dax-append-fsync" };

static const struct way {
	const char *name;
	enum store_kind kind;
	enum page_size pages;
	bool by_faults;		/* ftruncate() in the place of fallocate() */
} ways[] = {
	{ "morselfs", PMEM_MORSELFS, ANY_PAGES, false },
	{ "ext4", PMEM_EXT4, SMALL_PAGES, false },
	{ "ext4 ftruncate", PMEM_EXT4, SMALL_PAGES, true },
	{ "ext4 huge", PMEM_EXT4, HUGE_PAGES, false },
};

static int64_t time_append(const struct way *way, int fd, off_t end, size_t size, enum sync sync)
{
	long faults = faults_so_far();
	int64_t start = busy_now(), time;
	char *data;

	if (way->by_faults ? ftruncate(fd, end + size) : fallocate(fd, 0, end, size))
		die("cannot grow a file of %s: %m", way->name);
	data = mmap(NULL, size, READ_WRITE, MAP_SHARED, fd, end);
	if (data == MAP_FAILED)
		die("cannot map a file of %s: %m", way->name);
	memset(data, 0xa5, size);
	if ((sync == MSYNC && msync(data, size, MS_SYNC)) || (sync == FSYNC && fsync(fd)))
		die("cannot sync a file of %s: %m", way->name);
	time = busy_now() - start;

	pages_check(way->pages, size, faults_so_far() - faults);
	munmap(data, size);
	return time;
}

/* All rounds, on one new file. */
static void append_rounds(const struct trial *trial, const struct way *way,
			  const struct store *store, enum sync sync)
{
	struct dataset set = dataset_create(store, 0);
	pid_t pid = process_start();

	if (!pid) {
		pages_choose(way->pages);
		for (size_t end = 0; end < trial->rounds * trial->size; end += trial->size)
			report_time(trial, rows[sync], way->name,
				    time_append(way, set.fd, end, trial->size, sync));
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
	/* Or the next to sync would pay for these. */
	if (fsync(set.fd) || close(set.fd))
		die("cannot sync a file of %s: %m", way->name);
}

/* With clear_rate=0 morselfs clears every frame as it is allocated, and so on the clock. */
static void take_turn(const struct trial *trial, const struct way *way)
{
	size_t total = NR_SYNCS * trial->rounds * trial->size;
	struct store store = pmem_format(way->kind, total);
	size_t late = module_counters().late_clears;

	for (enum sync sync = 0; sync < NR_SYNCS; sync++)
		append_rounds(trial, way, &store, sync);
	if (way->kind == PMEM_MORSELFS && module_counters().late_clears < late + total / SMALL_PAGE)
		die("morselfs had cleared frames at hand, with clear_rate=0");
	store_unmount(&store);
}

static void dax_append(struct trial *trial)
{
	if (trial->counted)
		idler_start();
	for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++)
		if (way->pages != HUGE_PAGES || trial->size % HUGE_PAGE == 0)
			take_turn(trial, way);
	if (trial->counted)
		idler_stop();
}

BENCHMARK("dax-append", dax_append);
