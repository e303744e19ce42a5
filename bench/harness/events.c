// SPDX-License-Identifier: MIT
/*
 * While events are counted, a bystander thread spins on the second CPU, as in a program that has
 * other work. Every flush of the process's TLB entries then has to interrupt it, and is counted.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpus.h"
#include "events.h"

static pthread_t bystander;
static atomic_bool is_spinning;

static void *stand_by(void *unused)
{
	is_spinning = true;
	while (is_spinning)
		;
	return NULL;
}

static long sum_of_cpus(char *counts)
{
	long sum = 0;

	for (char *before = NULL; counts != before;) {
		before = counts;
		sum += strtol(before, &counts, 10);
	}
	return sum;
}

static struct events events_so_far(void)
{
	struct events events = { .flushes = module_counters().flushes };
	FILE *file = fopen("/proc/interrupts", "re");
	char *line = NULL;
	size_t size;

	if (!file)
		die("cannot open /proc/interrupts: %m");
	while (getline(&line, &size, file) > 0) {
		char *name = line + strspn(line, " ");

		/* A shootdown is a function call, and so is in CAL too. */
		if (!strncmp(name, "TLB:", 4))
			events.flushes += sum_of_cpus(name + 4);
		if (!strncmp(name, "CAL:", 4) || !strncmp(name, "RES:", 4))
			events.interrupts += sum_of_cpus(name + 4);
	}
	free(line);
	fclose(file);
	return events;
}

void events_start(const struct trial *trial, struct events *events)
{
	if (!trial->counts_events)
		return;
	cpu_pin(0);
	bystander = cpu_start_thread(1, stand_by, NULL);
	while (!is_spinning)
		;
	/* The first reading takes faults of its own, and those may flush. */
	events_so_far();
	*events = events_so_far();
	events->faults = faults_so_far();
}

void events_stop(const struct trial *trial, struct events *events)
{
	struct events end;

	if (!trial->counts_events)
		return;
	events->faults = faults_so_far() - events->faults;
	end = events_so_far();
	events->flushes = end.flushes - events->flushes;
	events->interrupts = end.interrupts - events->interrupts;
	is_spinning = false;
	pthread_join(bystander, NULL);
	cpu_unpin();
}

void report_events(const struct trial *trial, const char *name, const char *who,
		   const struct events *events, unsigned int repeats)
{
	if (!trial->counts_events)
		return;
	report_amount(trial, name, who, (double)events->faults / repeats, "faults");
	report_amount(trial, name, who, (double)events->flushes / repeats, "flushes");
	report_amount(trial, name, who, (double)events->interrupts / repeats, "interrupts");
}
