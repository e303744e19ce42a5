// SPDX-License-Identifier: MIT
/* Mounting, in the place of kernel/pmem/mount.c, which needs a block device. */
#include "store.h"

struct store store;

struct morsel_media store_media(void)
{
	return (struct morsel_media){ (void *)device.words, DEVICE_BLOCKS, device.must_flush };
}

/* Returns false if the device holds no store. Sets a bit in @blocks_read for each in use. */
bool store_mount(enum place place, u64 *blocks_read)
{
	struct morsel_report report = { 0 };
	struct morsel_super *super;
	u64 block;
	int err;

	device_place(place);
	store = (struct store){ .sb.s_fs_info = &store.super, .pmem.media = store_media() };
	super = store.pmem.media.super;
	*blocks_read = 1;
	err = morsel_media_check(&store.pmem.media, &report);
	if (err == -EMEDIUMTYPE)
		return false;
	check(!err, "the check fails: %s", report.fault);
	for (block = 1; block < DEVICE_BLOCKS; block++)
		if (report.blocks[block] || block <= super->records_used / MORSEL_BLOCK_RECORDS)
			*blocks_read |= 1ULL << block;

	check_equal(morsel_cache_init(), 0);
	check_equal(morsel_store_init(&store.super.store, MORSEL_UNLIMITED, NULL), 0);
	store.super.store.huge = MORSEL_HUGE_NEVER;
	store.super.store.source = &store.pmem.source;
	store.pmem.first_pfn = PHYS_PFN(device.base);
	store.pmem.is_live = true;
	blocks_init(&report);

	morsel_media_recover(&report, device.base);
	check_equal(morselfs_load(&store.sb, &report, super->in_use), 0);
	morsel_media_store(&store.pmem.media, &super->in_use, true);
	morsel_report_free(&report);
	return true;
}

/* The part of unmounting that leaves the device alone. */
void store_forget(void)
{
	enum ino file;

	store.pmem.is_live = false;
	for (file = ROOT; file < NR_FILES; file++)
		if (store.files[file])
			inode_evict(file);
	morsel_store_destroy(&store.super.store);
	morsel_media_close(&store.pmem.media);
}
