// SPDX-License-Identifier: GPL-2.0
/*
 * Blocks that go bad while a device is mounted. Linux tells us of a machine check. What a scrub
 * finds only goes into the driver's list, of which no holder is told, so we look at that list:
 * before a block is used, at each fsync, and once a second.
 *
 * The page of a bad block is marked HWPoison.
 */
#include <linux/blkdev.h>
#include <linux/dax.h>

#include "pmem/pmem.h"

/* Keeps the holder of a dax_device from going while it is told of an error. */
DEFINE_MUTEX(morsel_holder_lock);

/* Whether the driver's list has any of the @count blocks from @block on. */
static bool is_listed(struct morsel_pmem *pmem, u64 block, u64 count)
{
	int id = dax_read_lock();
	long found = 0;

	/* A mapped device answers for one of its targets at a time. */
	for (; count && found >= 0; block += found, count -= found)
		found = dax_direct_access(pmem->dax, pmem->start + block, count, DAX_ACCESS, NULL,
					  NULL);
	dax_read_unlock(id);
	return found == -EHWPOISON;
}

/* Whether the list may have a block whose page is not marked. */
static bool list_has_news(struct morsel_pmem *pmem)
{
	/* Pairs with morsel_poison_poll(). */
	return !pmem->list || read_seqretry(&pmem->list->lock, smp_load_acquire(&pmem->list_seen));
}

/* Whether @page is known to be bad, if only to the driver so far. Takes no lock. */
bool morsel_poison_test(struct morsel_pmem *pmem, struct page *page)
{
	u64 block = page_to_pfn(page) - pmem->first_pfn;

	return (unlikely(list_has_news(pmem)) && is_listed(pmem, block, 1)) || PageHWPoison(page);
}

/* The first block from @block on that the driver has listed, or MORSEL_NO_BLOCK. */
static u64 next_listed(struct morsel_pmem *pmem, u64 block)
{
	u64 count = 1;

	while (block < pmem->media.size) {
		count = min(count, pmem->media.size - block);
		if (!is_listed(pmem, block, count)) {
			block += count;
			count = min_t(u64, 2 * count, MORSEL_QUERY_BLOCKS);
		} else if (count > 1) {
			count /= 2;
		} else {
			return block;
		}
		cond_resched();
	}
	return MORSEL_NO_BLOCK;
}

/* @block is bad and in use. Nothing is attached until every such block has been freed. */
void morsel_poison_count(struct morsel_pmem *pmem, u64 block)
{
	if (morsel_set_has(&pmem->sets[MORSEL_BAD], block))
		return;
	atomic_inc(&pmem->store->bad_blocks);
	morsel_set_put(&pmem->sets[MORSEL_BAD], block, 1);
}

/* Mark @block. Returns whether that is news to whoever may have it mapped. */
static bool poison_block(struct morsel_pmem *pmem, u64 block)
{
	struct morsel_super *super = pmem->media.super;
	struct page *page = morsel_pmem_page(pmem, block);
	bool was_marked = TestSetPageHWPoison(page);

	lockdep_assert_held(&morsel_holder_lock);
	if (morsel_block_condemn(pmem, block) || was_marked)
		return false;
	if (!pmem->is_damaged && (!block || morsel_page_is_table(page) ||
				  block <= READ_ONCE(super->records_used) / MORSEL_BLOCK_RECORDS)) {
		pr_crit("morselfs: %pg: a table or a record has gone bad; unmount and run fsck\n",
			file_bdev(pmem->file));
		WRITE_ONCE(pmem->is_damaged, true);
	}
	morsel_poison_count(pmem, block);
	return true;
}

/* Act on what the driver has listed. The caller holds no lock of a morsel. */
void morsel_poison_poll(struct morsel_pmem *pmem)
{
	bool in_use = false;
	unsigned int seen;
	u64 block;

	if (!list_has_news(pmem))
		return;
	guard(mutex)(&morsel_holder_lock);
	if (!pmem->on_poison)
		return;
	seen = pmem->list ? read_seqbegin(&pmem->list->lock) : 0;
	for (block = 0; (block = next_listed(pmem, block)) != MORSEL_NO_BLOCK; block++)
		in_use |= poison_block(pmem, block);
	if (in_use)
		pmem->on_poison(pmem->context);
	/* Pairs with list_has_news(): whoever sees this also sees the marks. */
	smp_store_release(&pmem->list_seen, seen);
}

static void poll_later(struct morsel_pmem *pmem)
{
	queue_delayed_work(system_freezable_power_efficient_wq, &pmem->poll,
			   round_jiffies_relative(HZ));
}

static void poll_work(struct work_struct *work)
{
	struct morsel_pmem *pmem = container_of(work, struct morsel_pmem, poll.work);

	morsel_poison_poll(pmem);
	poll_later(pmem);
}

/*
 * An error from here gives SIGBUS to a task whose own access has met the fault. Success
 * lets Linux take the page out of its own tables, so it is for frames only. -EOPNOTSUPP would
 * have it look in the page cache; see add_alias().
 */
int morsel_poison_notify(struct dax_device *dax, u64 offset, u64 len, int flags)
{
	struct morsel_pmem *pmem;
	bool is_vital = false;
	u64 pfn, block;

	/* Removal waits for our reference to the memory, which stays usable until then. */
	if (flags & MF_MEM_PRE_REMOVE)
		return 0;

	guard(mutex)(&morsel_holder_lock);
	pmem = dax_holder(dax);
	if (!pmem || !pmem->on_poison)
		return -EIO;
	for (pfn = PHYS_PFN(offset); pfn < PFN_UP(offset + len); pfn++) {
		block = pfn - pmem->start;
		if (block >= pmem->media.size)
			continue;
		poison_block(pmem, block);
		is_vital |= block < morsel_media_first_block(&pmem->media) ||
			    morsel_page_is_table(morsel_pmem_page(pmem, block));
	}
	pmem->on_poison(pmem->context);
	return is_vital || (flags & MF_ACTION_REQUIRED && !(flags & MF_SW_SIMULATED)) ? -EIO : 0;
}

/* From now on, call @on_poison with @context when a block that is in use goes bad. */
void morsel_poison_watch(struct morsel_pmem *pmem, void (*on_poison)(void *), void *context)
{
	guard(mutex)(&morsel_holder_lock);
	pmem->on_poison = on_poison;
	pmem->context = context;
	INIT_DELAYED_WORK(&pmem->poll, poll_work);
	poll_later(pmem);
}

/* Returns once that function is not running. */
void morsel_poison_unwatch(struct morsel_pmem *pmem)
{
	cancel_delayed_work_sync(&pmem->poll);
	guard(mutex)(&morsel_holder_lock);
	pmem->on_poison = NULL;
}
