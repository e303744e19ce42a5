// SPDX-License-Identifier: GPL-2.0
/* The life of a persistent store: opening its device, syncing, and closing it. */
#include <linux/blkdev.h>
#include <linux/statfs.h>

#include "morsel/revoke.h"
#include "pmem/pmem.h"

/* Its inode, its mode, and a short name. */
#define RECORDS_PER_FILE	3

/* Call @visit for each inode, with no lock held. */
static void visit_inodes(struct super_block *sb, void (*visit)(struct inode *))
{
	struct inode *inode, *held = NULL;
	struct morselfs_saved *saved;

	spin_lock(&sb->s_inode_list_lock);
	list_for_each_entry(inode, &sb->s_inodes, i_sb_list) {
		if (!igrab(inode))
			continue;
		spin_unlock(&sb->s_inode_list_lock);
		/* The reference keeps our place in the list. */
		iput(held);
		held = inode;
		/* Pairs with whoever makes it. Until then it has no data, and no mapping. */
		saved = smp_load_acquire(&morselfs_inode(inode)->saved);
		if (saved && smp_load_acquire(&saved->is_complete))	/* See above. */
			visit(inode);
		cond_resched();
		spin_lock(&sb->s_inode_list_lock);
	}
	spin_unlock(&sb->s_inode_list_lock);
	iput(held);
}

/* A block has gone bad. Only a fault can say so, and none attaches from now on. */
static void detach_inode(struct inode *inode)
{
	struct morsel_lock lock;

	if (!S_ISREG(inode->i_mode))
		return;
	morsel_lock_all(&lock, morselfs_morsel(inode), MORSEL_EXCLUSIVE);
	morsel_revoke_all(&lock);
	morsel_unlock(&lock);
}

/* A frame may be in any number of morsels, and names only one. */
static void on_poison(void *sb)
{
	visit_inodes(sb, detach_inode);
}

static void sync_inode(struct inode *inode)
{
	morselfs_save_times(inode);
	if (S_ISREG(inode->i_mode) && inode->i_nlink)
		morsel_flush_frames(morselfs_morsel(inode), 0, MORSEL_LAST_INDEX, false);
}

int morselfs_device_sync(struct super_block *sb)
{
	struct morsel_pmem *pmem = morselfs_pmem(sb);

	morsel_poison_poll(pmem);
	visit_inodes(sb, sync_inode);
	return morsel_pmem_flush(pmem);
}

/* For a file of any type. */
int morselfs_device_fsync(struct inode *inode, loff_t start, loff_t end, bool data_only)
{
	struct morsel_pmem *pmem = morselfs_pmem(inode->i_sb);

	/* Without the list at hand, this would take time in proportion to the device. */
	if (pmem->list)
		morsel_poison_poll(pmem);
	if (!data_only)
		morselfs_save_times(inode);
	if (!S_ISREG(inode->i_mode))
		return morsel_pmem_flush(pmem);
	return morsel_sync(morselfs_morsel(inode), start >> PAGE_SHIFT,
			   min_t(u64, end >> PAGE_SHIFT, MORSEL_LAST_INDEX));
}

void morselfs_device_statfs(struct super_block *sb, struct kstatfs *stat)
{
	struct morsel_pmem *pmem = morselfs_pmem(sb);

	stat->f_bfree = morsel_store_free(pmem->store);
	stat->f_files = pmem->media.super->records / RECORDS_PER_FILE;
	stat->f_ffree = READ_ONCE(pmem->media.free_records) / RECORDS_PER_FILE;
}

int morselfs_device_remount(struct super_block *sb)
{
	morsel_blocks_start(morselfs_pmem(sb), morselfs_super(sb)->options.clear_rate);
	return morselfs_device_sync(sb);
}

/* A store from before there were UUIDs takes the random one that @sb was made with. */
static void identify_store(struct super_block *sb, struct morsel_pmem *pmem)
{
	struct morsel_super *saved = pmem->media.super;

	if (!saved->is_signed) {
		morsel_media_sign(&pmem->media, sb->s_uuid.b);
		/* Or blkid could go on reading the old superblock from the page cache. */
		invalidate_bdev(file_bdev(pmem->file));
	}
	super_set_uuid(sb, saved->uuid, sizeof(saved->uuid));
}

/* Takes over @pmem. On failure morselfs_kill_super() undoes what was done. */
static int start_store(struct super_block *sb, struct morsel_pmem *pmem,
		       struct morsel_report *report)
{
	struct morselfs_super *super = morselfs_super(sb);
	struct morsel_super *saved = pmem->media.super;
	bool crashed = saved->in_use;
	int err = morsel_blocks_init(pmem, report);

	if (err) {
		morsel_pmem_release(pmem);
		return err;
	}
	super->options.blocks = saved->blocks - morsel_media_first_block(&pmem->media);
	super->options.inodes = MORSEL_UNLIMITED;
	super->store.limit = super->options.blocks;
	super->store.source = &pmem->source;
	pmem->source.ops = &morsel_pmem_ops;
	pmem->store = &super->store;
	/* The device mapper passes on neither a list of bad blocks nor machine checks. */
	super->needs_aliases = !pmem->list;
	/* A time is 64 bits of nanoseconds. */
	sb->s_time_max = KTIME_SEC_MAX - 1;
	sb->s_time_min = -sb->s_time_max;

	morsel_poison_watch(pmem, on_poison, sb);
	morsel_media_recover(report, PFN_PHYS(pmem->first_pfn));
	err = morselfs_load(sb, report, crashed);
	if (err)
		return err;
	identify_store(sb, pmem);
	morsel_media_store(&pmem->media, &saved->in_use, true);
	morsel_poison_poll(pmem);
	morsel_blocks_start(pmem, super->options.clear_rate);
	return morsel_pmem_flush(pmem);
}

int morselfs_device_mount(struct super_block *sb, struct fs_context *fc)
{
	struct morsel_report report = { 0 };
	const char *why = NULL;
	struct morsel_pmem *pmem = morsel_pmem_open(fc->source, &why);
	int err;

	if (why)
		errorfc(fc, "%s: %s", fc->source, why);
	if (IS_ERR(pmem))
		return PTR_ERR(pmem);

	err = morsel_media_check(&pmem->media, &report);
	if (report.fault[0])
		errorfc(fc, "%s: %s%s", fc->source, report.fault,
			err == -EUCLEAN ? "; run fsck.morselfs" :
			err == -EMEDIUMTYPE ? "; mkfs.morselfs makes one" : "");
	if (err)
		morsel_pmem_release(pmem);
	else
		err = start_store(sb, pmem, &report);
	morsel_report_free(&report);
	return err == -EMEDIUMTYPE ? -EINVAL : err;
}

/* Before the inodes go. They then leave what is on the device as it is. */
void morselfs_device_unmount(struct super_block *sb)
{
	struct morsel_pmem *pmem = morselfs_pmem(sb);

	morsel_poison_unwatch(pmem);
	/* If that fails, the next mount is to recover as from a crash. */
	if (pmem->is_live && !morselfs_device_sync(sb)) {
		morsel_media_store(&pmem->media, &pmem->media.super->in_use, false);
		morsel_pmem_flush(pmem);
	}
	morsel_blocks_stop(pmem);
}
