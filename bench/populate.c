// SPDX-License-Identifier: MIT
/* Populating an empty file by write faults. Each thread has its own part of one mapping. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "harness/bench.h"
#include "harness/events.h"

struct part {
	char *start, *end;
	pthread_barrier_t *ready;
	pthread_t thread;
};

static void write_pages(const struct part *part)
{
	for (volatile char *page = part->start; page < part->end; page += SMALL_PAGE)
		*page = 1;
}

static void *write_pages_when_ready(void *argument)
{
	struct part *part = argument;

	pthread_barrier_wait(part->ready);
	write_pages(part);
	return NULL;
}

/* The calling thread takes the first part. */
static int64_t time_faults(const struct dataset *set, unsigned int threads)
{
	char *data = dataset_map(set, READ_WRITE, MAP_SHARED);
	size_t pages = set->size / SMALL_PAGE;
	struct part parts[threads];
	pthread_barrier_t ready;
	int64_t start;
	int err;

	pthread_barrier_init(&ready, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		parts[i].start = data + pages * i / threads * SMALL_PAGE;
		parts[i].end = data + pages * (i + 1) / threads * SMALL_PAGE;
		parts[i].ready = &ready;
	}
	for (unsigned int i = 1; i < threads; i++) {
		err = pthread_create(&parts[i].thread, NULL, write_pages_when_ready, &parts[i]);
		if (err)
			die("cannot start a thread: %s", strerror(err));
	}

	pthread_barrier_wait(&ready);
	start = now();
	write_pages(&parts[0]);
	for (unsigned int i = 1; i < threads; i++)
		pthread_join(parts[i].thread, NULL);
	return now() - start;
}

static void take_turn(const struct trial *trial, const struct dataset *set)
{
	pid_t pid = process_start();

	if (!pid) {
		struct events events;
		int64_t time;

		events_start(trial, &events);
		time = time_faults(set, trial->threads);
		events_stop(trial, &events);
		dataset_check_huge(set);
		report_time(trial, "populate", set->store->name, time);
		report_less_clearing(trial, "populate", set->store->name, time,
				     set->length / SMALL_PAGE);
		report_events(trial, "populate", set->store->name, &events, 1);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static void populate(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial)))
		take_turn(trial, empty_file(who));
}

BENCHMARK("populate", populate);
