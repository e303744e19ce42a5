/* SPDX-License-Identifier: MIT */
/* Counting work that waits for a device, or runs in the background. For `tools/vm --count`. */
#ifndef BENCH_IDLER_H
#define BENCH_IDLER_H

#include "measure.h"

void idler_start(void);
void idler_stop(void);

/* now(), less the instructions that the idler has executed. */
int64_t busy_now(void);

/*
 * Sleep until the machine is idle, and return the instructions that it took to get there, less
 * the timer's ticks. Without an idler this sleeps once, and returns 0.
 */
int64_t background_work(void);

#endif
