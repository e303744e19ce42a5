/* SPDX-License-Identifier: GPL-2.0 */
/* The module's totals, shown in /sys/fs/morselfs. */
#ifndef MORSEL_FRAMES_COUNTERS_H
#define MORSEL_FRAMES_COUNTERS_H

#include <linux/percpu.h>

enum morsel_counter {
	/* What exists now: all zero when the module is idle. */
	MORSEL_MORSELS,
	MORSEL_HEAPS,
	MORSEL_FRAMES,
	MORSEL_TABLES,
	MORSEL_MIRROR_TABLES,
	MORSEL_ATTACHMENTS,
	MORSEL_CLEARED_FRAMES,
	MORSEL_NR_GAUGES,
	/* What has happened since the module was loaded. */
	MORSEL_FAULTS = MORSEL_NR_GAUGES,
	MORSEL_PRIVATE_FAULTS,
	MORSEL_FLUSHES,
	MORSEL_LATE_CLEARS,
	MORSEL_NR_COUNTERS
};

DECLARE_PER_CPU(long, morsel_counters[MORSEL_NR_COUNTERS]);

static inline void morsel_count(enum morsel_counter counter, long delta)
{
	this_cpu_add(morsel_counters[counter], delta);
}

int morsel_counters_init(void);
void morsel_counters_exit(void);

#endif /* MORSEL_FRAMES_COUNTERS_H */
