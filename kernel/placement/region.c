// SPDX-License-Identifier: GPL-2.0
/*
 * The frames of a region. Allocating and freeing take no lock. A frame is cleared when it
 * is allocated, as Linux would. Tables come from the kernel's allocator.
 *
 * The store's count decides who gets a frame: whoever has been charged will find one.
 */
#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "frames/counters.h"
#include "frames/frames.h"

#define PINNED_TICK	(HZ / 5)

static struct page *region_page(struct morsel_region *region, u64 block)
{
	return pfn_to_page(region->space.first_pfn + block);
}

static u64 region_block(struct morsel_region *region, struct page *page)
{
	return page_to_pfn(page) - region->space.first_pfn;
}

static void withhold(struct morsel_region *region, s64 delta)
{
	morsel_store_add(region->store, delta);
	atomic_long_add(delta, &region->withheld);
}

/* Keep @block, which is pinned or bad, from use until the work has looked at it. */
static void block_withhold(struct morsel_region *region, u64 block)
{
	withhold(region, 1);
	morsel_set_put(&region->pinned, block, 1);
	queue_delayed_work(system_unbound_wq, &region->work, PINNED_TICK);
}

/* The work alone takes from the pinned. A bad page goes back to Linux, and stays charged. */
static void region_work(struct work_struct *work)
{
	struct morsel_region *region = container_of(work, struct morsel_region, work.work);
	struct morsel_set *pinned = &region->pinned;
	bool remain = false;
	u64 block;

	for (block = 0; (block = morsel_set_next(pinned, block)) != MORSEL_NO_BLOCK; block++) {
		struct page *page = region_page(region, block);

		if (PageHWPoison(page)) {
			morsel_set_take_block(pinned, block);
			put_page(page);
		} else if (morsel_page_is_reusable(page)) {
			morsel_set_take_block(pinned, block);
			morsel_set_put(&region->space.free, block, 1);
			withhold(region, -1);
		} else {
			remain = true;
		}
		cond_resched();
	}
	if (remain)
		queue_delayed_work(system_unbound_wq, &region->work, PINNED_TICK);
}

/* Take @block, which may be any number, if it is free and sound. */
static bool block_take(struct morsel_region *region, u64 block)
{
	if (!morsel_set_has(&region->space.free, block) ||
	    !morsel_set_remove(&region->space.free, block))
		return false;
	if (likely(!PageHWPoison(region_page(region, block))))
		return true;
	block_withhold(region, block);
	return false;
}

/* A cleared frame for @index, for a caller that the store has been charged for; or NULL. */
struct page *morsel_region_alloc(struct morsel_owner *owner, u64 index)
{
	struct morsel_region *region = owner->store->region;
	u64 block = morsel_steer(owner, &region->space, index);
	struct page *page;

	while (!block_take(region, block)) {
		/* Runs grow upwards, so what belongs to none is packed at the end. */
		block = morsel_set_last(&region->space.free);
		/* A racer in the set can hide it for a moment, or it has gone bad. */
		if (block == MORSEL_NO_BLOCK &&
		    (!morsel_store_fits(region->store, 0) || schedule_timeout_killable(1)))
			return NULL;
	}
	page = region_page(region, block);
	/* Before the clearing, so that is_being_populated() errs only for a moment. */
	morsel_frame_name(owner, index, page);
	clear_highpage(page);
	morsel_count_shmem(page_folio(page), 1);
	return page;
}

/* The caller goes on to return the charge. */
void morsel_region_free(struct morsel_region *region, struct page *page)
{
	struct folio *folio = page_folio(page);

	folio->mapping = NULL;
	folio->private = NULL;
	morsel_folio_munlock(folio);
	morsel_count_shmem(folio, -1);
	if (morsel_page_is_reusable(page))
		morsel_set_put(&region->space.free, region_block(region, page), 1);
	else
		block_withhold(region, region_block(region, page));
}

/* Take over @pages, unless this fails. */
static int region_fill(struct morsel_region *region, struct list_head *pages)
{
	unsigned long first = ULONG_MAX, last = 0;
	struct page *page, *next;
	int err;

	list_for_each_entry(page, pages, lru) {
		first = min(first, page_to_pfn(page));
		last = max(last, page_to_pfn(page));
		cond_resched();
	}
	err = morsel_space_init(&region->space, first, last - first + 1) ?:
	      morsel_set_init(&region->pinned, last - first + 1);
	if (err)
		return err;

	list_for_each_entry_safe(page, next, pages, lru) {
		list_del(&page->lru);
		morsel_folio_prepare(page_folio(page));
		morsel_set_put(&region->space.free, region_block(region, page), 1);
		cond_resched();
	}
	return 0;
}

static void region_free(struct morsel_region *region)
{
	morsel_set_destroy(&region->pinned);
	morsel_space_destroy(&region->space);
	kfree(region);
}

/* Give @store, which is still empty, a region of @blocks, and that size. */
int morsel_region_create(struct morsel_store *store, u64 blocks)
{
	struct morsel_region *region = kzalloc(sizeof(*region), GFP_KERNEL);
	LIST_HEAD(pages);
	int err;

	if (!region)
		return -ENOMEM;
	err = morsel_carve(&pages, blocks) ?: region_fill(region, &pages);
	if (err) {
		morsel_carve_undo(&pages);
		region_free(region);
		return err;
	}
	INIT_DELAYED_WORK(&region->work, region_work);
	region->store = store;
	store->region = region;
	store->limit = blocks;
	return 0;
}

static void put_pages_of(struct morsel_region *region, struct morsel_set *set)
{
	u64 block;

	for (block = 0; (block = morsel_set_next(set, block)) != MORSEL_NO_BLOCK; block++) {
		put_page(region_page(region, block));
		cond_resched();
	}
}

/* Every tree has gone. A page that is still pinned is freed by whoever lets go of it last. */
void morsel_region_destroy(struct morsel_region *region)
{
	disable_delayed_work_sync(&region->work);
	put_pages_of(region, &region->space.free);
	put_pages_of(region, &region->pinned);
	withhold(region, -atomic_long_read(&region->withheld));
	region_free(region);
}
