// SPDX-License-Identifier: GPL-2.0
/*
 * A region: memory that a store sets aside when it is mounted, as its source of frames.
 * Allocating and freeing take no lock. A frame is cleared when it
 * is allocated, as Linux would. Tables come from the kernel's allocator.
 *
 * The store's count decides who gets a frame: whoever has been charged will find one.
 */
#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "placement/placement.h"

#define PINNED_TICK	(HZ / 5)

/**
 * struct morsel_region - has one reference to each of its pages that is in no tree
 * @source: of its store
 * @space: the free ones, not cleared. Who takes one out of it has it. It spans from the
 *	first page to the last, and what lies between and is not ours is never free.
 * @pinned: freed, but something still refers to them
 * @store: is charged for the pages in use
 * @withheld: those that it is charged for besides, being pinned or bad
 * @work: frees the pinned ones once they are not
 */
struct morsel_region {
	struct morsel_source source;
	struct morsel_space space;
	struct morsel_set pinned;
	struct morsel_store *store;
	atomic_long_t withheld;
	struct delayed_work work;
};

static struct morsel_region *region_of(struct morsel_source *source)
{
	return container_of(source, struct morsel_region, source);
}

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
	queue_delayed_work(system_dfl_wq, &region->work, PINNED_TICK);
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
		queue_delayed_work(system_dfl_wq, &region->work, PINNED_TICK);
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

static struct page *region_alloc(struct morsel_owner *owner, u64 index)
{
	struct morsel_region *region = region_of(owner->source);
	u64 block = morsel_choose_block(owner, &region->space, index);
	struct page *page;

	while (!block_take(region, block)) {
		/* Runs grow upwards, so what belongs to none is packed at the end. */
		block = morsel_set_last(&region->space.free);
		/* A racer in the set can hide it for a moment, or it has gone bad. */
		if (block == MORSEL_NO_BLOCK &&
		    (!morsel_store_fits(region->store, 0) || schedule_timeout_killable(1)))
			return ERR_PTR(-ENOSPC);
	}
	page = region_page(region, block);
	/* Before the clearing, so that is_being_populated() errs only for a moment. */
	morsel_frame_name(owner, index, page);
	clear_highpage(page);
	morsel_folio_enter(page_folio(page));
	return page;
}

static void region_put(struct morsel_owner *owner, struct page *page)
{
	struct morsel_region *region = region_of(owner->source);
	struct folio *folio = page_folio(page);

	morsel_folio_munlock(folio);
	morsel_folio_leave(folio);
	if (morsel_page_is_reusable(page))
		morsel_set_put(&region->space.free, region_block(region, page), 1);
	else
		block_withhold(region, region_block(region, page));
}

/* Take over @pages, unless this fails. */
static int region_fill(struct morsel_region *region, struct list_head *pages)
{
	unsigned long first = ULONG_MAX, last = 0;
	struct list_head *link, *next;
	int err;

	list_for_each(link, pages) {
		first = min(first, page_to_pfn(morsel_chain_page(link)));
		last = max(last, page_to_pfn(morsel_chain_page(link)));
		cond_resched();
	}
	err = morsel_space_init(&region->space, first, last - first + 1) ?:
	      morsel_set_init(&region->pinned, last - first + 1);
	if (err)
		return err;

	list_for_each_safe(link, next, pages) {
		u64 block = region_block(region, morsel_chain_page(link));

		list_del(link);
		morsel_set_put(&region->space.free, block, 1);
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

static void put_pages_of(struct morsel_region *region, struct morsel_set *set)
{
	u64 block;

	for (block = 0; (block = morsel_set_next(set, block)) != MORSEL_NO_BLOCK; block++) {
		put_page(region_page(region, block));
		cond_resched();
	}
}

/* Every tree has gone. A page that is still pinned is freed by whoever lets go of it last. */
static void region_destroy(struct morsel_source *source)
{
	struct morsel_region *region = region_of(source);

	disable_delayed_work_sync(&region->work);
	put_pages_of(region, &region->space.free);
	put_pages_of(region, &region->pinned);
	withhold(region, -atomic_long_read(&region->withheld));
	region_free(region);
}

static const struct morsel_source_ops region_ops = {
	.alloc = region_alloc, .free = region_put, .destroy = region_destroy, .owns_pages = true,
};

/* Give @store, which is still empty, a region of @blocks, and that size. */
int morsel_region_create(struct morsel_store *store, u64 blocks)
{
	struct morsel_region *region = kzalloc(sizeof(*region), GFP_KERNEL);
	LIST_HEAD(pages);
	int err;

	if (!region)
		return -ENOMEM;
	err = morsel_take_memory(&pages, blocks) ?: region_fill(region, &pages);
	if (err) {
		morsel_return_memory(&pages);
		region_free(region);
		return err;
	}
	INIT_DELAYED_WORK(&region->work, region_work);
	region->store = store;
	region->source.ops = &region_ops;
	store->source = &region->source;
	store->limit = blocks;
	return 0;
}
