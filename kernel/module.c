// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. docs/architecture.md is the map of the rest. */
#include <linux/module.h>

#include "fs/fs.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int __init publish(void)
{
	int err = register_filesystem(&morselfs_type);

	if (!err) {
		err = misc_register(&morselfs_device);
		if (err)
			unregister_filesystem(&morselfs_type);
	}
	return err;
}

static int __init morselfs_init(void)
{
	int err = morsel_mmu_init() ?: morsel_sentinels_init();

	if (err)
		return err;
	morsel_cpus_init();
	err = MORSEL_HAS_PMEM ? morsel_pmem_init() : 0;
	if (err)
		goto out_sentinels;
	err = morsel_counters_init();
	if (err)
		goto out_pmem;
	err = morselfs_inodes_init();
	if (err)
		goto out_counters;
	err = MORSEL_HAS_HEAP ? morsel_heaps_init() : 0;
	if (err)
		goto out_inodes;
	err = morsel_processes_init();
	if (err)
		goto out_heaps;
	err = morsel_blanks_init();
	if (err)
		goto out_processes;
	err = morselfs_unnamed_init();
	if (err)
		goto out_blanks;
	err = publish();
	if (!err)
		return 0;

	morselfs_unnamed_exit();
out_blanks:
	morsel_blanks_exit();
out_processes:
	morsel_processes_exit();
out_heaps:
	if (MORSEL_HAS_HEAP)
		morsel_heaps_exit();
out_inodes:
	morselfs_inodes_exit();
out_counters:
	morsel_counters_exit();
out_pmem:
	if (MORSEL_HAS_PMEM)
		morsel_pmem_exit();
out_sentinels:
	morsel_sentinels_exit();
	return err;
}

static void __exit morselfs_exit(void)
{
	misc_deregister(&morselfs_device);
	unregister_filesystem(&morselfs_type);
	morselfs_unnamed_exit();
	morsel_blanks_exit();
	morsel_processes_exit();
	if (MORSEL_HAS_HEAP)
		morsel_heaps_exit();
	morselfs_inodes_exit();
	morsel_counters_exit();
	if (MORSEL_HAS_PMEM)
		morsel_pmem_exit();
	morsel_sentinels_exit();
}

module_init(morselfs_init);
module_exit(morselfs_exit);

MODULE_ALIAS_FS("morselfs");
MODULE_DESCRIPTION("A filesystem whose files are page-table subtrees");
MODULE_INFO(features, MORSELFS_FEATURES);
MODULE_LICENSE("GPL");
