/* SPDX-License-Identifier: MIT */
/* The memory of the whole machine, for rows in which many processes share some of it. */
#ifndef BENCH_FOOTPRINT_H
#define BENCH_FOOTPRINT_H

#include "bench.h"

struct footprint {
	int64_t frames;		/* anonymous, shared, and in use of the pool of huge pages */
	int64_t tables;		/* of processes, of morsels and of KVM */
};

struct footprint footprint_now(void);

/* What has been added to @before: all of it as "@name-memory", and the tables as "@name-tables". */
void report_footprint(const struct trial *trial, const char *name, const char *who,
		      struct footprint before);

#endif
