/* SPDX-License-Identifier: GPL-2.0 */
/* A pool: frames that are set aside for one morsel, and go round in it uncleared. */
#ifndef MORSEL_BATCH_POOL_H
#define MORSEL_BATCH_POOL_H

#include "batch/bundle.h"
#include "frames/store.h"

/**
 * struct morsel_pool - the frames of an explicit morsel
 * @free: the bundles that no interface keeps
 * @store: has been charged for all the frames
 * @frames: how many there are, free, in use or lost
 * @lost: those that had to be let go, and are replaced once no other is free
 */
struct morsel_pool {
	struct morsel_bundle_list free ____cacheline_aligned;
	struct morsel_store *store;
	u64 frames;
	atomic_long_t lost;
};

/* A frame is on no LRU list, so the words for that are ours. */
static inline struct morsel_link *morsel_page_link(struct page *page)
{
	return (struct morsel_link *)&page->lru;
}

static inline struct page *morsel_link_page(struct morsel_link *link)
{
	return link ? container_of((struct list_head *)link, struct page, lru) : NULL;
}

/* Of a frame that no entry reaches any more: whether nothing else can, either. */
static inline bool morsel_page_is_reusable(struct page *page)
{
	return page_ref_count(page) == 1 && !PageHWPoison(page);
}

struct morsel_pool *morsel_pool_create(struct morsel_store *store, u64 frames);
void morsel_pool_destroy(struct morsel_pool *pool);
struct page *morsel_pool_take(struct morsel_pool *pool, struct morsel_bundle *bundle);
struct page *morsel_pool_replace_lost(struct morsel_pool *pool);
struct page *morsel_pool_take_cleared(struct morsel_pool *pool);
void morsel_pool_give_one(struct morsel_pool *pool, struct page *page);

#endif /* MORSEL_BATCH_POOL_H */
