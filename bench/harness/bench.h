/* SPDX-License-Identifier: MIT */
/* What a benchmark provides, and how it reports. harness/main.c does the rest. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <morsel.h>

#include "dataset.h"

/* A store, and in it one file of the trial's size that all benchmarks share. */
struct contestant {
	struct store store;
	struct dataset set;
	bool filled;
};

struct trial {
	size_t size;
	unsigned int threads;
	bool counted;		/* the clock counts instructions */
	bool counts_events;	/* and reports no times: see events.h */
	const char *prefix;	/* for the names of its rows, or NULL */
	unsigned int rounds;	/* samples to take of each contestant */
	unsigned int turns;	/* that next_turn() has given out */
	unsigned int nr_contestants;
	struct contestant contestants[NR_STORES];
};

struct benchmark {
	const char *name;
	void (*run)(struct trial *trial);
};

/* Make @function known to the command line as @label. */
#define BENCHMARK(label, function)						\
	static const struct benchmark benchmark_##function			\
	__attribute__((used, section("benchmarks"))) = { label, function }

/* The linker gathers them here. */
extern const struct benchmark __start_benchmarks[], __stop_benchmarks[];

const struct benchmark *benchmark_named(const char *name);

/*
 * Every contestant once, and so on for all the rounds; then NULL. Rounds even out the timer's
 * ticks, which do not show in a count of a large file on tmpfs, so that has only one.
 */
struct contestant *next_turn(struct trial *trial);

/* The contestant's file, as dataset_fill() leaves it, or all holes. */
const struct dataset *filled_file(struct contestant *who);
const struct dataset *empty_file(struct contestant *who);

struct morsel_counters module_counters(void);

/* One sample of contestant @who for the row @name. Less is better. */
void report_time(const struct trial *trial, const char *name, const char *who, int64_t time);
/* The same as "@name-less-clearing", if the clock counts: @time included clearing @pages. */
void report_less_clearing(const struct trial *trial, const char *name, const char *who,
			  int64_t time, size_t pages);
void report_bytes(const struct trial *trial, const char *name, const char *who, size_t bytes);
void report_amount(const struct trial *trial, const char *name, const char *who, double amount,
		   const char *unit);

/* A time found by subtraction, where chance alone accounts for @noise. */
void report_difference(const struct trial *trial, const char *name, const char *who, int64_t time,
		       int64_t noise);

#endif
