// SPDX-License-Identifier: GPL-2.0
/* Opening a DAX device, flushing it, and closing it. */
#include <linux/blkdev.h>
#include <linux/dax.h>
#include <linux/memremap.h>

#include "pmem/pmem.h"

#define FSDAX_ADVICE	"try 'ndctl create-namespace -f -e NAMESPACE -m fsdax', which erases it"

static const struct dax_holder_operations holder_operations = {
	.notify_failure = morsel_poison_notify,
};

bool morsel_media_is_readable(struct morsel_media *media, u64 block)
{
	struct morsel_pmem *pmem = container_of(media, struct morsel_pmem, media);

	return !morsel_poison_test(pmem, morsel_pmem_page(pmem, block)) &&
	       !copy_mc_to_kernel(pmem->scratch, morsel_media_block(media, block), PAGE_SIZE);
}

/* Whether all blocks lie in one run. Marks those that the driver knows to be bad. */
static bool pmem_scan(struct morsel_pmem *pmem)
{
	u64 block = 0, count = MORSEL_QUERY_BLOCKS;
	unsigned long pfn;
	long found;

	while (block < pmem->media.size) {
		count = min(count, pmem->media.size - block);
		found = morsel_dax_access(pmem->dax, pmem->start + block, count, NULL, &pfn);
		if (found == -EHWPOISON && count > 1) {
			count /= 2;
			continue;
		}
		if (found == -EHWPOISON)
			SetPageHWPoison(morsel_pmem_page(pmem, block));
		else if (found < 0 || pfn != pmem->first_pfn + block)
			return false;
		block += max(found, 1L);
		count = min_t(u64, 2 * count, MORSEL_QUERY_BLOCKS);
		cond_resched();
	}
	return true;
}

/* GUP and mappings need a page to have a reference. Later kernels give an idle one none. */
static bool pmem_hold(struct morsel_pmem *pmem)
{
	for (; !MORSEL_IDLE_DAX_REFERENCES && pmem->held < pmem->media.size; pmem->held++) {
		struct page *page = morsel_pmem_page(pmem, pmem->held);

		if (page_ref_count(page))
			return false;
		init_page_count(page);
		if (pmem->held % MORSEL_QUERY_BLOCKS == 0)
			cond_resched();
	}
	return true;
}

/* Find the device's memory. Returns NULL, or why it will not do. */
static const char *pmem_map(struct morsel_pmem *pmem)
{
	struct dev_pagemap *last;
	void *address;

	if (!pmem->media.size ||
	    morsel_dax_access(pmem->dax, pmem->start, 1, &address, &pmem->first_pfn) != 1)
		return "its first block cannot be reached";
	pmem->pgmap = get_dev_pagemap(pmem->first_pfn);
	if (!pmem->pgmap || pmem->pgmap->type != MEMORY_DEVICE_FS_DAX ||
	    pmem->pgmap->vmemmap_shift || address != __va(PFN_PHYS(pmem->first_pfn)))
		return "it is not in fsdax mode; " FSDAX_ADVICE;
	pmem->media.super = address;

	last = get_dev_pagemap(pmem->first_pfn + pmem->media.size - 1);
	put_dev_pagemap(last);
	if (last != pmem->pgmap || !pmem_scan(pmem))
		return "it is not one run of memory; use a namespace or a partition of one";
	return pmem_hold(pmem) ? NULL : "some of its pages are still pinned";
}

static const char *pmem_claim(struct morsel_pmem *pmem)
{
	struct block_device *bdev = file_bdev(pmem->file);
	const char *why;
	u64 start;
	int id;

	if (!morsel_entries_fit_format())
		return "the format needs a CPU with NX, and memory that is not encrypted";
	if (!blk_queue_dax(bdev_get_queue(bdev)))
		return "it is not persistent memory in fsdax mode; " FSDAX_ADVICE;
	pmem->dax = fs_dax_get_by_bdev(bdev, &start, pmem, &holder_operations);
	if (!pmem->dax)
		return "it is not aligned to 4 KiB, or another partition of its device is mounted";
	if (!dax_synchronous(pmem->dax))
		return "it needs its host to make stores durable, as virtio-pmem does";

	pmem->start = start >> PAGE_SHIFT;
	pmem->list = bdev->bd_disk->bb;
	/* No reader of a seqlock gets an odd count, so the first poll reads the list. */
	pmem->list_seen = 1;
	pmem->media.size = bdev_nr_bytes(bdev) >> PAGE_SHIFT;
	pmem->media.must_flush = dax_write_cache_enabled(pmem->dax);
	/* What was written through the page cache must be on the device, and not come later. */
	if (sync_blockdev(bdev))
		return "it cannot be written";
	id = dax_read_lock();
	why = pmem_map(pmem);
	dax_read_unlock(id);
	return why;
}

/* Returns the device or an error pointer, and then perhaps sets @why. */
struct morsel_pmem *morsel_pmem_open(const char *path, const char **why)
{
	blk_mode_t mode = BLK_OPEN_READ | BLK_OPEN_WRITE | BLK_OPEN_RESTRICT_WRITES;
	struct morsel_pmem *pmem;
	struct file *file;
	int err = -ENOMEM;

	if (!morsel_hibernation_block()) {
		*why = "the machine is about to hibernate; try again afterwards";
		return ERR_PTR(-EBUSY);
	}
	pmem = kzalloc(sizeof(*pmem), GFP_KERNEL);
	if (!pmem) {
		morsel_hibernation_unblock();
		return ERR_PTR(-ENOMEM);
	}
	mutex_init(&pmem->change_lock);
	init_rwsem(&pmem->live_lock);
	pmem->scratch = kmalloc(PAGE_SIZE, GFP_KERNEL);
	if (!pmem->scratch)
		goto out_release;

	file = bdev_file_open_by_path(path, mode, pmem, NULL);
	err = PTR_ERR_OR_ZERO(file);
	if (err == -ENOTBLK)
		*why = "it is no block device; if it is in devdax mode, " FSDAX_ADVICE;
	if (err == -EACCES)
		*why = "it may not be opened for writing, and even a read-only mount writes";
	if (err == -EBUSY)
		*why = "it is in use, or frames of its last mount are still pinned";
	if (err)
		goto out_release;
	pmem->file = file;

	*why = bdev_read_only(file_bdev(file)) ? "it is read-only, and mounting writes" :
						 pmem_claim(pmem);
	if (!*why)
		return pmem;
	err = -EINVAL;
out_release:
	morsel_pmem_release(pmem);
	return ERR_PTR(err);
}

/*
 * Drain the memory controller's queues, where what has left the CPU's caches waits. Only
 * ADR would do that at a power cut, and the driver does not tell a module if there is ADR.
 */
int morsel_pmem_flush(struct morsel_pmem *pmem)
{
	int err = pmem->media.must_flush ? blkdev_issue_flush(file_bdev(pmem->file)) : 0;

	return READ_ONCE(pmem->is_damaged) ? -EIO : err;
}

/* Undo morsel_pmem_open(). After morsel_blocks_init(), morsel_blocks_close() does this. */
void morsel_pmem_release(struct morsel_pmem *pmem)
{
	while (pmem->held) {
		page_ref_dec(morsel_pmem_page(pmem, --pmem->held));
		if (pmem->held % MORSEL_QUERY_BLOCKS == 0)
			cond_resched();
	}
	put_dev_pagemap(pmem->pgmap);
	scoped_guard(mutex, &morsel_holder_lock)
		fs_put_dax(pmem->dax, pmem);
	if (pmem->file) {
		/* Whoever read it while it was mounted has left old contents there. */
		invalidate_bdev(file_bdev(pmem->file));
		bdev_fput(pmem->file);
	}
	morsel_media_close(&pmem->media);
	kfree(pmem->scratch);
	kfree(pmem);
	morsel_hibernation_unblock();
}
