// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. docs/architecture.md is the map of the rest. */
#include <linux/module.h>
#include <xen/xen.h>

#include "frames/counters.h"
#include "fs/fs.h"

static int __init morselfs_init(void)
{
	int err;

	if (xen_pv_domain()) {
		pr_err("morselfs: Xen PV owns the page tables; use a PVH or HVM guest\n");
		return -ENODEV;
	}

	morsel_frames_init();
	err = morsel_tables_init();
	if (err)
		return err;
	err = morsel_blocks_module_init();
	if (err)
		goto out_tables;
	err = morsel_counters_init();
	if (err)
		goto out_blocks;
	err = morselfs_inodes_init();
	if (err)
		goto out_counters;
	err = morsel_hibernation_init();
	if (err)
		goto out_inodes;
	err = register_filesystem(&morselfs_type);
	if (err)
		goto out_hibernation;
	err = misc_register(&morselfs_device);
	if (err)
		goto out_filesystem;
	return 0;

out_filesystem:
	unregister_filesystem(&morselfs_type);
out_hibernation:
	morsel_hibernation_exit();
out_inodes:
	morselfs_inodes_exit();
out_counters:
	morsel_counters_exit();
out_blocks:
	morsel_blocks_module_exit();
out_tables:
	morsel_tables_exit();
	return err;
}

static void __exit morselfs_exit(void)
{
	misc_deregister(&morselfs_device);
	unregister_filesystem(&morselfs_type);
	morsel_processes_exit();
	morsel_hibernation_exit();
	morselfs_inodes_exit();
	morsel_counters_exit();
	morsel_blocks_module_exit();
	morsel_tables_exit();
}

module_init(morselfs_init);
module_exit(morselfs_exit);

MODULE_ALIAS_FS("morselfs");
MODULE_DESCRIPTION("A filesystem whose files are page-table subtrees");
MODULE_LICENSE("GPL");
