// SPDX-License-Identifier: MIT
/* Attaching and detaching a populated file, each time in a fresh process. */
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/events.h"

struct turn {
	const char *name;
	const struct dataset *set;
	int flags;
	bool first;
};

static void as_writer(const struct trial *trial, const struct turn *turn)
{
	struct attach_cost cost;
	struct events events;
	int64_t start, detach;
	char *data;

	events_start(trial, &events);
	data = dataset_attach(turn->set, READ_WRITE, turn->flags, &cost);
	start = now();
	dataset_unmap(turn->set, data);
	detach = now() - start;
	events_stop(trial, &events);

	report_difference(trial, "attach", turn->name, cost.net, cost.noise);
	report_time(trial, "attach-with-reads", turn->name, cost.total);
	report_time(trial, "detach", turn->name, detach);
	report_difference(trial, "attach-detach", turn->name, cost.net + detach, cost.noise);
	report_events(trial, "attach-detach", turn->name, &events, 1);
}

/* The first reader of a morsel builds the tables that all later ones attach. */
static void as_reader(const struct trial *trial, const struct turn *turn)
{
	struct attach_cost cost;

	dataset_attach(turn->set, PROT_READ, turn->flags, &cost);
	if (turn->first)
		report_difference(trial, "attach-first-reader", turn->name, cost.net, cost.noise);
	if (!turn->first || turn->set->store->kind != MORSELFS)
		report_difference(trial, "attach-read-only", turn->name, cost.net, cost.noise);
}

/* For tmpfs, the rows of as_writer() have this as a contestant. */
static void populating(const struct trial *trial, const struct turn *turn)
{
	struct attach_cost cost;

	if (turn->flags & MAP_POPULATE)
		return;
	dataset_attach(turn->set, READ_WRITE, MAP_SHARED | MAP_POPULATE, &cost);
	report_difference(trial, "attach-populated", turn->name, cost.net, cost.noise);
}

/* Where address and offset differ modulo 2 MiB, a morsel can share no table. */
static void off_the_grid(const struct trial *trial, const struct turn *turn)
{
	const struct dataset *set = turn->set;
	char *area = mmap(NULL, set->length + 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	int64_t start = now();

	if (turn->flags & MAP_POPULATE || set->store->kind == HUGETLBFS)
		return;
	area += -(uintptr_t)area % HUGE_PAGE + SMALL_PAGE;
	if (mmap(area, set->length, READ_WRITE, MAP_SHARED | MAP_FIXED, set->fd, 0) != area)
		die("cannot map %s at an address of our choice: %m", turn->name);
	dataset_read(set, area);
	dataset_unmap(set, area);
	report_time(trial, "attach-misaligned", turn->name, now() - start);
}

static void take_turn(const struct trial *trial, const struct turn *turn)
{
	static typeof(as_writer) * const roles[] = {
		as_writer, as_reader, populating, off_the_grid
	};

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		pid_t pid = process_start();

		if (!pid) {
			roles[i](trial, turn);
			exit(EXIT_SUCCESS);
		}
		process_wait(pid);
	}
}

static void attach(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		bool first = trial->turns <= trial->nr_contestants;
		struct turn turn = { who->store.name, filled_file(who), MAP_SHARED, first };

		take_turn(trial, &turn);
		if (who->store.kind == TMPFS) {
			turn.name = "tmpfs MAP_POPULATE";
			turn.flags |= MAP_POPULATE;
			take_turn(trial, &turn);
		}
	}
}

BENCHMARK("attach", attach);
