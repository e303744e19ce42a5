/* SPDX-License-Identifier: MIT */
/*
 * Counting what the instruction clock charges too little for. These do nothing unless the trial
 * counts events, which takes two CPUs and an otherwise idle machine.
 */
#ifndef BENCH_EVENTS_H
#define BENCH_EVENTS_H

#include "bench.h"

struct events {
	long faults;		/* of this process */
	long flushes;		/* of another CPU's TLB, by Linux or by the module */
	long interrupts;	/* from one CPU to another, for any reason */
};

void events_start(const struct trial *trial, struct events *events);
void events_stop(const struct trial *trial, struct events *events);

/* @events happened in so many @repeats of the row's work. */
void report_events(const struct trial *trial, const char *name, const char *who,
		   const struct events *events, unsigned int repeats);

#endif
