// SPDX-License-Identifier: MIT
/* mprotect() of a whole mapping from write to read and back, reading every page after each. */
#include <signal.h>
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/events.h"
#include "harness/rights.h"

/* The same cycle as is measured. The first one on a morsel builds its mirror. */
static void check_cycle(const struct dataset *set, char *data)
{
	dataset_protect(set, data, PROT_READ);
	dataset_check(set, data);
	dataset_check_rights(set, data, 0, SIGSEGV);
	dataset_protect(set, data, READ_WRITE);
	dataset_check(set, data);
	dataset_check_rights(set, data, 0, 0);
}

static int64_t time_cycle(const struct dataset *set, char *data)
{
	int64_t start = now();

	dataset_protect(set, data, PROT_READ);
	dataset_read(set, data);
	dataset_protect(set, data, READ_WRITE);
	dataset_read(set, data);
	return now() - start;
}

static int64_t time_reads(const struct dataset *set, const char *data)
{
	return dataset_time_read(set, data) + dataset_time_read(set, data);
}

static void measure(const struct trial *trial, const char *name, const struct dataset *set)
{
	char *data = dataset_map(set, READ_WRITE, MAP_SHARED);
	int64_t total, reads, noise;
	struct events events;

	dataset_read(set, data);
	check_cycle(set, data);
	process_settle();
	events_start(trial, &events);
	total = time_cycle(set, data);
	events_stop(trial, &events);
	reads = time_reads(set, data);
	noise = llabs(time_reads(set, data) - reads);
	dataset_check(set, data);
	dataset_check_huge(set);

	report_difference(trial, "protect", name, total - reads, noise);
	report_time(trial, "protect-with-reads", name, total);
	report_events(trial, "protect", name, &events, 1);
}

static void take_turn(const struct trial *trial, const struct dataset *set, bool by_grant)
{
	pid_t pid = process_start();

	if (!pid) {
		struct dataset held = by_grant ? dataset_grant(set) : *set;

		measure(trial, by_grant ? "grant" : set->store->name, &held);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static void protect(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		take_turn(trial, filled_file(who), false);
		if (who->store.kind == MORSELFS)
			take_turn(trial, filled_file(who), true);
	}
}

BENCHMARK("protect", protect);
