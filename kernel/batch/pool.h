/* SPDX-License-Identifier: GPL-2.0 */
/* A pool: frames that are set aside for one morsel, and go round in it uncleared. */
#ifndef MORSEL_BATCH_POOL_H
#define MORSEL_BATCH_POOL_H

#include "batch/bundle.h"
#include "morsel/morsel.h"

/**
 * struct morsel_pool - the frames of an explicit morsel
 * @source: of its morsel; it has all the frames prepaid, be they free, in use or lost
 * @free: the bundles that no interface keeps
 * @store: has been charged for all the frames
 * @lost: those that had to be let go, and are replaced once no other is free
 */
struct morsel_pool {
	struct morsel_source source;
	struct morsel_bundle_list free ____cacheline_aligned;
	struct morsel_store *store;
	atomic_long_t lost;
};

/* NULL unless the morsel is explicit. */
static inline struct morsel_pool *morsel_pool_of(struct morsel *morsel)
{
	/* Pairs with morsel_set_pool(). */
	struct morsel_source *source = smp_load_acquire(&morsel->owner.source);

	return source->prepaid ? container_of(source, struct morsel_pool, source) : NULL;
}

static inline struct morsel_link *morsel_page_link(struct page *page)
{
	return (struct morsel_link *)morsel_page_chain(page);
}

static inline struct page *morsel_link_page(struct morsel_link *link)
{
	return link ? morsel_chain_page(link) : NULL;
}

int morsel_set_pool(struct morsel *morsel, u64 frames);
struct page *morsel_pool_take(struct morsel_pool *pool, struct morsel_bundle *bundle);
struct page *morsel_pool_replace_lost(struct morsel_pool *pool);

#endif /* MORSEL_BATCH_POOL_H */
