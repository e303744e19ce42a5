// SPDX-License-Identifier: MIT
/* What a process that has a file mapped notices when another one punches a page out of it. */
#include <fcntl.h>

#include "harness/bench.h"
#include "harness/holder.h"

/* The start of the file. Its first page is punched, and the read is under the same leaf table. */
#define RESIDENT	(4 * MIB)
#define READ_AT		MIB

/* A holder's task has no argument for it. */
static const struct trial *this_trial;

static size_t pages_missing(const struct dataset *set, char *data)
{
	unsigned char present[RESIDENT / SMALL_PAGE];
	size_t missing = 0;

	if (mincore(data, RESIDENT, present))
		die("mincore() has failed on %s: %m", set->store->name);
	for (size_t page = 1; page < sizeof(present); page++)
		missing += !(present[page] & 1);
	return missing;
}

static struct outcome read_on(const struct dataset *set, char *data)
{
	size_t missing = pages_missing(set, data);
	long faults = faults_so_far();
	int64_t start = now(), time;

	(void)*(volatile char *)(data + READ_AT);
	time = now() - start;
	faults = faults_so_far() - faults;

	report_time(this_trial, "after-punch", set->store->name, time);
	report_amount(this_trial, "after-punch", set->store->name, faults, "faults");
	report_amount(this_trial, "after-punch", set->store->name, missing, "pages missing");
	return (struct outcome){};
}

static void after_punch(struct trial *trial)
{
	struct contestant *who;

	if (trial->size < RESIDENT)
		die("after-punch needs a size of at least %luM", RESIDENT / MIB);
	this_trial = trial;
	while ((who = next_turn(trial))) {
		struct dataset set = *empty_file(who);
		struct holder holder;

		set.size = RESIDENT;
		dataset_fill(&set);
		holder = holder_start(&set);
		if (fallocate(set.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SMALL_PAGE))
			die("cannot punch a hole in %s: %m", who->store.name);
		holder_run(&holder, read_on);
		holder_stop(&holder);
	}
}

BENCHMARK("after-punch", after_punch);
