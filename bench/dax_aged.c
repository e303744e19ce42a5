// SPDX-License-Identifier: MIT
/*
 * Reserving a small file on a full device, which has one long free extent and a hole at every
 * other block of the trial's size. The baseline is the same device before the holes are made.
 */
#include <fcntl.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/placed.h"
#include "harness/pmem.h"

#define FILE_SIZE	(16 * KIB)
#define LONG_EXTENT	MIB
/* Enough to come to the end of the long extent, and so to search on from there. */
#define FILES		(2 * LONG_EXTENT / FILE_SIZE)
/* For the last file's tables to become free, which is then not done on the clock. */
#define RETIRE_MICROSECONDS	60000

static void punch(const struct dataset *hog, size_t start, size_t length)
{
	if (fallocate(hog->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, length))
		die("cannot make a hole: %m");
}

static int64_t time_reserve(const struct store *store, size_t length)
{
	struct dataset set = dataset_create(store, length);
	int64_t time;

	usleep(RETIRE_MICROSECONDS);
	time = now();
	if (fallocate(set.fd, 0, 0, FILE_SIZE))
		die("cannot reserve a file: %m");
	time = now() - time;
	dataset_destroy(&set);
	return time;
}

/* A sparse file looks for room for its whole length, and in vain. */
static void take_turn(const struct trial *trial, const struct store *store, const char *who)
{
	int64_t worst = 0, worst_sparse = 0, total = 0, time;

	for (size_t i = 0; i < FILES; i++) {
		time = time_reserve(store, FILE_SIZE);
		total += time;
		worst = time > worst ? time : worst;
	}
	for (size_t i = 0; i < FILES; i++) {
		time = time_reserve(store, GIB);
		worst_sparse = time > worst_sparse ? time : worst_sparse;
	}
	report_time(trial, "dax-aged", who, total / FILES);
	report_time(trial, "dax-aged-worst", who, worst);
	report_time(trial, "dax-aged-worst-sparse", who, worst_sparse);
}

static void dax_aged(struct trial *trial)
{
	struct store store = pmem_format(PMEM_MORSELFS, trial->size);
	struct dataset hog = placed_take_all(&store);

	punch(&hog, trial->size, LONG_EXTENT);
	take_turn(trial, &store, "no holes");
	for (size_t start = 0; start < trial->size; start += 2 * SMALL_PAGE)
		punch(&hog, start, SMALL_PAGE);
	take_turn(trial, &store, "morselfs");
	close(hog.fd);
	store_unmount(&store);
}

BENCHMARK("dax-aged", dax_aged);
