// SPDX-License-Identifier: MIT
/*
 * Taking a snapshot of mapped, fully written memory, and then reading or rewriting the origin, as
 * in Mintel's thesis. The rows that go on until the snapshot has gone include the work in the
 * background, which wall time cannot see.
 */
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/events.h"
#include "harness/idler.h"
#include "harness/subject.h"

typedef void measurer(const struct trial *trial, const struct method *method,
		      struct subject *subject);

static int64_t time_step(void (*step)(struct subject *), struct subject *subject)
{
	int64_t start = busy_now();

	step(subject);
	return busy_now() - start;
}

static void read_origin(struct subject *subject)
{
	dataset_read(&(struct dataset){ .size = subject->size }, subject->origin);
}

static void write_origin(struct subject *subject)
{
	subject_write(subject, 0, subject->size, 2);
}

static int64_t time_drop(const struct method *method, struct subject *subject)
{
	int64_t time = time_step(method->drop, subject);

	return time + background_work();
}

static void measure_reading(const struct trial *trial, const struct method *method,
			    struct subject *subject)
{
	int64_t call, read, drop;
	struct events events;

	events_start(trial, &events);
	call = time_step(method->cut, subject);
	read = time_step(read_origin, subject);
	drop = time_drop(method, subject);
	events_stop(trial, &events);

	report_time(trial, "snapshot-call", method->name, call);
	report_time(trial, "snapshot-read", method->name, call + read);
	report_events(trial, "snapshot", method->name, &events, 1);
	if (!trial->counted)
		return;
	report_time(trial, "snapshot", method->name, call + read + drop);
	/* Whatever is still write-protected shows here. */
	report_time(trial, "snapshot-then-write", method->name,
		    call + read + drop + time_step(write_origin, subject));

	background_work();
	call = time_step(method->cut, subject);
	report_time(trial, "snapshot-untouched", method->name, call + time_drop(method, subject));
}

static void measure_rewriting(const struct trial *trial, const struct method *method,
			      struct subject *subject)
{
	int64_t time, drop;
	struct events events;

	events_start(trial, &events);
	time = time_step(method->cut, subject);
	time += time_step(write_origin, subject);
	events_stop(trial, &events);
	subject_check(subject, 1);
	drop = time_drop(method, subject);

	report_time(trial, "snapshot-rewrite", method->name, time);
	report_events(trial, "snapshot-rewrite", method->name, &events, 1);
	if (trial->counted)
		report_time(trial, "snapshot-rewrite-drop", method->name, time + drop);
}

static void take_turn(const struct trial *trial, const struct store *store,
		      const struct method *method, measurer *measure)
{
	pid_t pid = process_start();

	if (!pid) {
		struct subject subject = subject_create(method, store, trial->size);

		if (trial->counted)
			background_work();
		measure(trial, method, &subject);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static void take_turns(struct trial *trial, measurer *measure)
{
	struct contestant *who;

	if (trial->counted)
		idler_start();
	while ((who = next_turn(trial)))
		for (int i = 0; who->store.kind == MORSELFS && i < NR_METHODS; i++)
			if (i != BY_HUGE_SCOOT || !who->store.is_borrowed)
				take_turn(trial, &who->store, &methods[i], measure);
	if (trial->counted)
		idler_stop();
}

static void snapshot(struct trial *trial)
{
	take_turns(trial, measure_reading);
}

static void snapshot_rewrite(struct trial *trial)
{
	take_turns(trial, measure_rewriting);
}

BENCHMARK("snapshot", snapshot);
BENCHMARK("snapshot-rewrite", snapshot_rewrite);
