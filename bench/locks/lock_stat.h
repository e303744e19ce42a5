/* SPDX-License-Identifier: MIT */
/* The kernel's counts of contended locks. They take root and CONFIG_LOCK_STAT. */
#ifndef BENCH_LOCK_STAT_H
#define BENCH_LOCK_STAT_H

void lock_stat_start(void);
void lock_stat_stop(void);

/* The classes that were contended most often in between, @limit at most. */
void lock_stat_print(unsigned int limit);

#endif
