// SPDX-License-Identifier: GPL-2.0
/*
 * The free blocks of a device. Allocating and freeing write nothing that must survive, and
 * take no lock but to wait for the last block or for one of a huge leaf. Work in the
 * background keeps cleared blocks at hand.
 *
 * The store's count decides who gets a block: whoever has been charged will find one.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "pmem/pmem.h"

#define TICK		(HZ / 50)
#define PINNED_TICK	(HZ / 5)
/* Clearing all that is free at each mount would only wear the device. */
#define AT_HAND		(SZ_1G / PAGE_SIZE)
/* What is cleared in any case: where the next run will start, and where tables go. */
#define FOR_RUNS	(SZ_64M / PAGE_SIZE)
#define FOR_TABLES	64ULL
/* Ample for clearing one block. */
#define CLEARING_US	50
/* A racer can take a block out of the 2 MiB that was found free. */
#define RUN_TRIES	4
/* So that CPUs start out in different words of a set. */
#define CURSOR_SPACING	(SZ_32M / PAGE_SIZE)

static struct workqueue_struct *queue;

static u64 block_of(struct morsel_pmem *pmem, struct page *page)
{
	return page_to_pfn(page) - pmem->first_pfn;
}

static void blocks_wake(struct morsel_pmem *pmem)
{
	if (READ_ONCE(pmem->is_live) && !delayed_work_pending(&pmem->work))
		queue_delayed_work(queue, &pmem->work, TICK);
}

static void count_cleared(struct morsel_pmem *pmem, s64 delta)
{
	percpu_counter_add_batch(&pmem->cleared, delta, MORSEL_SLOTS);
	morsel_count(MORSEL_CLEARED_FRAMES, delta);
}

static void withhold(struct morsel_pmem *pmem, s64 delta)
{
	morsel_store_add(pmem->store, delta);
	atomic_long_add(delta, &pmem->withheld);
}

/* If @block is pinned or bad, keep it from use and say so. A bad one is lost to this mount. */
static bool block_withhold(struct morsel_pmem *pmem, u64 block)
{
	struct page *page = morsel_pmem_page(pmem, block);

	if (morsel_page_is_reusable(page))
		return false;
	if (morsel_set_remove(&pmem->sets[MORSEL_BAD], block))
		atomic_dec(&pmem->store->bad_blocks);
	withhold(pmem, 1);
	/* The reference may have gone just now. */
	if (!PageHWPoison(page) || page_ref_count(page) != 1)
		morsel_set_put(&pmem->sets[MORSEL_PINNED], block, 1);
	return true;
}

static void block_put(struct morsel_pmem *pmem, enum morsel_free_set set, u64 first, u64 count)
{
	morsel_set_put(&pmem->space.free, first, count);
	if (set == MORSEL_CLEARED)
		count_cleared(pmem, count);
	morsel_set_put(&pmem->sets[set], first, count);
}

/* Whether @block, which has just been taken out of @set, is usable. If so it is in the map. */
static bool block_check(struct morsel_pmem *pmem, enum morsel_free_set set, u64 block)
{
	struct page *page = morsel_pmem_page(pmem, block);

	if (set == MORSEL_CLEARED)
		count_cleared(pmem, -1);
	if (unlikely(morsel_poison_test(pmem, page)))
		SetPageHWPoison(page);
	else if (likely(morsel_page_is_reusable(page)))
		return true;
	morsel_set_remove(&pmem->space.free, block);
	if (!block_withhold(pmem, block))
		block_put(pmem, set, block, 1);
	return false;
}

static bool block_take(struct morsel_pmem *pmem, enum morsel_free_set set, u64 block)
{
	return morsel_set_remove(&pmem->sets[set], block) && block_check(pmem, set, block);
}

/* If @block, whose page is marked as bad, is free, have it count as used and say so. */
bool morsel_block_condemn(struct morsel_pmem *pmem, u64 block)
{
	unsigned int set;

	if (!morsel_set_has(&pmem->space.free, block))
		return false;
	for (set = MORSEL_CLEARED; set <= MORSEL_UNTOUCHED; set++)
		if (morsel_set_remove(&pmem->sets[set], block))
			return !block_check(pmem, set, block);
	return false;
}

/* Take any usable block out of @set, or return MORSEL_NO_BLOCK. */
static u64 block_take_near(struct morsel_pmem *pmem, enum morsel_free_set set, u64 near)
{
	u64 block;

	do
		block = morsel_set_take(&pmem->sets[set], near);
	while (block != MORSEL_NO_BLOCK && !block_check(pmem, set, block));
	return block;
}

static void block_clear(struct morsel_pmem *pmem, u64 block)
{
	void *start = morsel_media_block(&pmem->media, block);

	clear_page(start);
	morsel_media_flush(&pmem->media, start, PAGE_SIZE);
	morsel_media_fence(&pmem->media);
}

/* Put a block to use that was taken out of @set, as the frame at @index if it has an @owner. */
static void block_use(struct morsel_pmem *pmem, enum morsel_free_set set, u64 block,
		      struct morsel_owner *owner, u64 index)
{
	/* Before it leaves the map; see is_being_populated(). */
	if (owner)
		morsel_frame_name(owner, index, morsel_pmem_page(pmem, block));
	morsel_set_remove(&pmem->space.free, block);
	if (set != MORSEL_CLEARED) {
		block_clear(pmem, block);
		morsel_count(MORSEL_LATE_CLEARS, 1);
	}
}

/* Take and use this very @block, which may be any number. */
static bool block_claim(struct morsel_pmem *pmem, u64 block, struct morsel_owner *owner, u64 index)
{
	unsigned int set, waited = 0;

	while (morsel_set_has(&pmem->space.free, block)) {
		for (set = MORSEL_CLEARED; set <= MORSEL_UNTOUCHED; set++) {
			if (block_take(pmem, set, block)) {
				block_use(pmem, set, block, owner, index);
				return true;
			}
		}
		/* It is being cleared, which is worth a moment but not a wait on another task. */
		if (waited++ == CLEARING_US)
			break;
		udelay(1);
	}
	return false;
}

/* Free a table, which walkers may be inside until a grace period has passed. */
void morsel_block_retire(struct morsel_pmem *pmem, struct page *table)
{
	llist_add(morsel_retired_link(table), &pmem->retired);
	blocks_wake(pmem);
}

static void free_retired(struct morsel_pmem *pmem)
{
	struct llist_node *link = llist_del_all(&pmem->retired), *next;

	if (link)
		synchronize_rcu();
	llist_for_each_safe(link, next, link) {
		struct page *table = morsel_retired_table(link);

		link->next = NULL;
		morsel_table_destruct(table);
		morsel_block_free(pmem, table);
		cond_resched();
	}
}

/* Returns whether any block is still pinned. */
static bool free_unpinned(struct morsel_pmem *pmem)
{
	struct morsel_set *pinned = &pmem->sets[MORSEL_PINNED];
	bool remain = false;
	u64 block;

	for (block = 0; (block = morsel_set_next(pinned, block)) != MORSEL_NO_BLOCK; block++) {
		if (page_ref_count(morsel_pmem_page(pmem, block)) != 1) {
			remain = true;
		} else if (morsel_set_take_block(pinned, block) && pmem->store) {
			block_put(pmem, MORSEL_FREED, block, 1);
			withhold(pmem, -1);
		}
		cond_resched();
	}
	return remain;
}

static u64 block_find(struct morsel_pmem *pmem)
{
	unsigned int set;
	u64 block;

	/* Runs grow upwards, so what belongs to none is packed at the end of the device. */
	if (READ_ONCE(pmem->store->is_contiguous)) {
		block = morsel_set_last(&pmem->space.free);
		while (block != MORSEL_NO_BLOCK) {
			u64 tried = block;

			if (block_claim(pmem, block, NULL, 0))
				return block;
			block = morsel_set_last(&pmem->space.free);
			if (block == tried)
				break;
		}
	}
	for (set = MORSEL_CLEARED; set <= MORSEL_UNTOUCHED; set++) {
		block = block_take_near(pmem, set, raw_cpu_read(*pmem->cursor));
		if (block != MORSEL_NO_BLOCK) {
			block_use(pmem, set, block, NULL, 0);
			raw_cpu_write(*pmem->cursor, block + 1);
			break;
		}
	}
	return block;
}

/* A cleared block, for a caller that the store has been charged for; or NULL. May sleep. */
struct page *morsel_block_alloc(struct morsel_pmem *pmem)
{
	u64 block = block_find(pmem);

	/* It is waiting for a grace period, or in someone's hand. */
	while (block == MORSEL_NO_BLOCK) {
		scoped_guard(mutex, &pmem->work_lock) {
			free_retired(pmem);
			block = block_find(pmem);
		}
		if (block == MORSEL_NO_BLOCK &&
		    (!morsel_store_fits(pmem->store, 0) || schedule_timeout_killable(1)))
			return NULL;
	}
	blocks_wake(pmem);
	return morsel_pmem_page(pmem, block);
}

/* The same for the frame at @index, if possible the block that continues its run. */
struct page *morsel_block_alloc_frame(struct morsel_owner *owner, u64 index)
{
	struct morsel_pmem *pmem = morsel_store_pmem(owner->store);
	u64 block = morsel_choose_block(owner, &pmem->space, index);

	if (!block_claim(pmem, block, owner, index))
		return morsel_block_alloc(pmem);
	blocks_wake(pmem);
	return morsel_pmem_page(pmem, block);
}

/* Take a leaf table's worth of blocks from @first on, or none. */
static bool run_claim(struct morsel_pmem *pmem, u64 first)
{
	u64 count;

	for (count = 0; count < MORSEL_SLOTS; count++) {
		if (block_claim(pmem, first + count, NULL, 0))
			continue;
		if (!morsel_set_has(&pmem->space.free, first + count))
			break;
		/* A huge leaf is worth waiting for the work, which has the block in hand. */
		guard(mutex)(&pmem->work_lock);
		if (!block_claim(pmem, first + count, NULL, 0))
			break;
	}
	if (count < MORSEL_SLOTS)
		block_put(pmem, MORSEL_CLEARED, first, count);
	return count == MORSEL_SLOTS;
}

/**
 * morsel_block_alloc_run() - allocate the frames of a huge leaf
 * @owner: its store has been charged for them all, so no other charge goes without a block
 * @index: of the first
 *
 * They are cleared, and each is freed by itself. May sleep.
 *
 * Return: the first of MORSEL_SLOTS pages that are aligned in memory, or NULL.
 */
struct page *morsel_block_alloc_run(struct morsel_owner *owner, u64 index)
{
	struct morsel_pmem *pmem = morsel_store_pmem(owner->store);
	u64 block = morsel_choose_huge(owner, &pmem->space, index);
	unsigned int tries = 0;

	while (block == MORSEL_NO_BLOCK || !run_claim(pmem, block)) {
		if (tries++ == RUN_TRIES)
			return NULL;
		cond_resched();
		block = morsel_space_find_huge(&pmem->space);
		if (block == MORSEL_NO_BLOCK)
			return NULL;
	}
	blocks_wake(pmem);
	return morsel_pmem_page(pmem, block);
}

/* The caller goes on to return the charge. */
void morsel_block_free(struct morsel_pmem *pmem, struct page *page)
{
	struct folio *folio = page_folio(page);

	morsel_folio_rename(folio, NULL, 0);
	*morsel_frame_state(page) = 0;
	if (folio_test_referenced(folio) || folio_test_dirty(folio)) {
		folio_clear_referenced(folio);
		folio_clear_dirty(folio);
	}
	morsel_folio_munlock(folio);
	if (!block_withhold(pmem, block_of(pmem, page)))
		block_put(pmem, MORSEL_FREED, block_of(pmem, page), 1);
	blocks_wake(pmem);
}

/* Take an untouched block among the @count from @first on, or return MORSEL_NO_BLOCK. */
static u64 block_take_untouched(struct morsel_pmem *pmem, u64 first, u64 count)
{
	u64 block;

	do {
		block = morsel_set_next(&pmem->sets[MORSEL_UNTOUCHED], first);
		if (block == MORSEL_NO_BLOCK || block - first >= count)
			return MORSEL_NO_BLOCK;
	} while (!block_take(pmem, MORSEL_UNTOUCHED, block));
	return block;
}

/* Take the block to clear next, or return MORSEL_NO_BLOCK. */
static u64 block_take_to_clear(struct morsel_pmem *pmem, u64 near)
{
	u64 block = block_take_near(pmem, MORSEL_FREED, near);
	u64 last = morsel_set_last(&pmem->space.free);

	if (block == MORSEL_NO_BLOCK)
		block = block_take_untouched(pmem, last - min(last, FOR_TABLES), FOR_TABLES + 1);
	/* Next fit moves on, however many cleared blocks it leaves behind. */
	if (block == MORSEL_NO_BLOCK)
		block = block_take_untouched(pmem, READ_ONCE(pmem->space.rover), FOR_RUNS);
	if (block == MORSEL_NO_BLOCK && percpu_counter_read(&pmem->cleared) < AT_HAND)
		block = block_take_near(pmem, MORSEL_UNTOUCHED, 0);
	return block;
}

/* Clear one tick's worth. Returns whether there may be more to do. */
static bool clear_some(struct morsel_pmem *pmem)
{
	u64 budget = DIV_ROUND_UP(READ_ONCE(pmem->clear_rate) * TICK, HZ), block = 0;
	bool more = budget;

	for (; budget; budget--) {
		block = block_take_to_clear(pmem, block);
		if (block == MORSEL_NO_BLOCK)
			return false;
		block_clear(pmem, block);
		count_cleared(pmem, 1);
		morsel_set_put(&pmem->sets[MORSEL_CLEARED], block, 1);
		cond_resched();
	}
	return more;
}

static void blocks_work(struct work_struct *work)
{
	struct morsel_pmem *pmem = container_of(work, struct morsel_pmem, work.work);
	bool pinned;

	guard(mutex)(&pmem->work_lock);
	free_retired(pmem);
	pinned = free_unpinned(pmem);
	if (clear_some(pmem))
		queue_delayed_work(queue, &pmem->work, TICK);
	else if (pinned)
		queue_delayed_work(queue, &pmem->work, PINNED_TICK);
}

static void blocks_destroy(struct morsel_pmem *pmem)
{
	int set;

	for (set = 0; set < MORSEL_NR_SETS; set++)
		morsel_set_destroy(&pmem->sets[set]);
	morsel_space_destroy(&pmem->space);
	free_percpu(pmem->cursor);
	percpu_counter_destroy(&pmem->cleared);
}

/* What no tree of @report has is free. */
int morsel_blocks_init(struct morsel_pmem *pmem, struct morsel_report *report)
{
	u8 *state = report->blocks, *end = state + pmem->media.super->blocks, *at, *used;
	int set, cpu, err;

	mutex_init(&pmem->work_lock);
	INIT_DELAYED_WORK(&pmem->work, blocks_work);
	pmem->cursor = alloc_percpu(u64);
	err = pmem->cursor ? percpu_counter_init(&pmem->cleared, 0, GFP_KERNEL) : -ENOMEM;
	for (set = 0; !err && set < MORSEL_NR_SETS; set++)
		err = morsel_set_init(&pmem->sets[set], end - state);
	if (!err)
		err = morsel_space_init(&pmem->space, pmem->first_pfn, end - state);
	if (err) {
		blocks_destroy(pmem);
		return err;
	}

	for_each_possible_cpu(cpu)
		per_cpu(*pmem->cursor, cpu) = cpu * CURSOR_SPACING % AT_HAND;
	for (at = state + morsel_media_first_block(&pmem->media); at < end; at = used) {
		at = memchr(at, 0, end - at) ?: end;
		used = memchr_inv(at, 0, end - at) ?: end;
		block_put(pmem, MORSEL_UNTOUCHED, at - state, used - at);
		cond_resched();
	}
	return 0;
}

/* Once all trees are loaded, and again to change the rate. A tick at the old one ends first. */
void morsel_blocks_start(struct morsel_pmem *pmem, u64 clear_rate)
{
	scoped_guard(mutex, &pmem->work_lock)
		WRITE_ONCE(pmem->clear_rate, clear_rate);
	WRITE_ONCE(pmem->is_live, true);
	blocks_wake(pmem);
}

/*
 * Before trees are forgotten. Nobody uses the store, but Landlock may be dropping an orphan,
 * which must not take itself for the last holder of what a forgotten tree has.
 */
void morsel_blocks_stop(struct morsel_pmem *pmem)
{
	scoped_guard(rwsem_write, &pmem->live_lock)
		WRITE_ONCE(pmem->is_live, false);
	disable_delayed_work_sync(&pmem->work);
}

static bool try_release(struct morsel_pmem *pmem)
{
	if (free_unpinned(pmem)) {
		queue_delayed_work(queue, &pmem->work, PINNED_TICK);
		return false;
	}
	blocks_destroy(pmem);
	morsel_pmem_release(pmem);
	return true;
}

/* Unloading drains the queue, so this code stays until it has returned. */
static void closing_work(struct work_struct *work)
{
	if (try_release(container_of(work, struct morsel_pmem, work.work)))
		module_put(THIS_MODULE);
}

/*
 * Every tree has been forgotten. The device stays ours while a pipe or I/O has a frame of
 * it. Unmounting cannot wait for that: the task that unmounts may be the one that has it.
 */
void morsel_blocks_close(struct morsel_pmem *pmem)
{
	free_retired(pmem);
	withhold(pmem, -atomic_long_read(&pmem->withheld));
	count_cleared(pmem, -percpu_counter_sum(&pmem->cleared));
	pmem->store = NULL;

	INIT_DELAYED_WORK(&pmem->work, closing_work);
	__module_get(THIS_MODULE);
	if (try_release(pmem))
		module_put(THIS_MODULE);
}

int __init morsel_pmem_init(void)
{
	int err;

	queue = alloc_workqueue("morselfs", WQ_UNBOUND | WQ_FREEZABLE, 0);
	if (!queue)
		return -ENOMEM;
	err = morsel_hibernation_init();
	if (err)
		destroy_workqueue(queue);
	return err;
}

void morsel_pmem_exit(void)
{
	morsel_hibernation_exit();
	destroy_workqueue(queue);
}
