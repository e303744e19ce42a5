// SPDX-License-Identifier: GPL-2.0
/*
 * Hibernation and an open device exclude each other. The image would have the free blocks and
 * the links to the tables, but not the device. That is written on after the image is made, and
 * may have been mounted, or have moved, by the time the image is resumed.
 */
#include <linux/suspend.h>

#include "pmem/pmem.h"

/* How many devices are open, or -1 during hibernation. */
static atomic_t open_devices;

bool morsel_hibernation_block(void)
{
	return atomic_inc_unless_negative(&open_devices);
}

void morsel_hibernation_unblock(void)
{
	atomic_dec(&open_devices);
}

static int hibernation_notify(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event == PM_POST_HIBERNATION)
		atomic_cmpxchg(&open_devices, -1, 0);
	if (event != PM_HIBERNATION_PREPARE || atomic_cmpxchg(&open_devices, 0, -1) <= 0)
		return NOTIFY_DONE;
	pr_err("morselfs: cannot hibernate while a persistent store is mounted; unmount it\n");
	return notifier_from_errno(-EBUSY);
}

static struct notifier_block notifier = { .notifier_call = hibernation_notify };

int __init morsel_hibernation_init(void)
{
	/* Waits out a hibernation that has begun without asking us. */
	unsigned int flags = lock_system_sleep();
	int err = register_pm_notifier(&notifier);

	unlock_system_sleep(flags);
	return err;
}

void morsel_hibernation_exit(void)
{
	unregister_pm_notifier(&notifier);
}
