// SPDX-License-Identifier: GPL-2.0
/* The files in /sys/fs/morselfs, one per counter. */
#include <linux/fs.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "frames/counters.h"

DEFINE_PER_CPU(long, morsel_counters[MORSEL_NR_COUNTERS]);

static struct kobject *counters_dir;
static struct kobj_attribute counter_files[MORSEL_NR_COUNTERS];

static const char * const counter_names[MORSEL_NR_COUNTERS] = {
	[MORSEL_MORSELS]	= "morsels",
	[MORSEL_HEAPS]		= "heaps",
	[MORSEL_FRAMES]		= "frames",
	[MORSEL_TABLES]		= "tables",
	[MORSEL_MIRROR_TABLES]	= "mirror_tables",
	[MORSEL_ATTACHMENTS]	= "attachments",
	[MORSEL_CLEARED_FRAMES]	= "cleared_frames",
	[MORSEL_FAULTS]		= "faults",
	[MORSEL_PRIVATE_FAULTS]	= "private_faults",
	[MORSEL_FLUSHES]	= "flushes",
	[MORSEL_LATE_CLEARS]	= "late_clears",
};

static long counter_sum(enum morsel_counter counter)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(morsel_counters[counter], cpu));
	return sum;
}

static ssize_t counter_show(struct kobject *dir, struct kobj_attribute *file, char *buf)
{
	/* The sum is no snapshot, and can dip below zero while it changes. */
	return sysfs_emit(buf, "%ld\n", max(counter_sum(file - counter_files), 0L));
}

int __init morsel_counters_init(void)
{
	int i, err = 0;

	counters_dir = kobject_create_and_add("morselfs", fs_kobj);
	if (!counters_dir)
		return -ENOMEM;

	for (i = 0; !err && i < MORSEL_NR_COUNTERS; i++) {
		struct kobj_attribute *file = &counter_files[i];

		sysfs_attr_init(&file->attr);
		file->attr.name = counter_names[i];
		file->attr.mode = 0444;
		file->show = counter_show;
		err = sysfs_create_file(counters_dir, &file->attr);
	}
	if (err)
		kobject_put(counters_dir);
	return err;
}

void morsel_counters_exit(void)
{
	int i;

	kobject_put(counters_dir);
	for (i = 0; i < MORSEL_NR_GAUGES; i++)
		WARN(counter_sum(i), "morselfs: leaked %ld %s\n", counter_sum(i), counter_names[i]);
}
