// SPDX-License-Identifier: GPL-2.0
/*
 * Contiguous frames from the kernel's allocator. No exported call gives a chosen page at a
 * price that a fault could pay. But fallocate() is about to use many, so it can take them
 * in large pieces without reserving anything.
 */
#include "placement/placement.h"

/* Only what is free already: contiguity is worth no reclaim and no compaction. */
#define BULK_GFP	((MORSEL_NODE_GFP & ~__GFP_RECLAIM) | __GFP_HARDWALL | __GFP_NOMEMALLOC | \
			 __GFP_NOWARN)

/* The caller is about to fill @missing holes. */
void morsel_bulk_begin(struct morsel_owner *owner, u64 missing)
{
	struct morsel_placement_state *state;

	if (owner->source != &morsel_ram || missing < 2)
		return;
	state = morsel_placement_get(owner);
	if (!state)
		return;
	state->bulk.missing = missing;
	state->bulk.max_order = MAX_PAGE_ORDER;
	WRITE_ONCE(state->bulk.task, current);
}

static bool bulk_refill(struct morsel_bulk *bulk)
{
	while (bulk->max_order && bulk->missing > 1) {
		unsigned int order = min_t(unsigned int, ilog2(bulk->missing), bulk->max_order);
		struct page *page = alloc_pages(BULK_GFP, order);

		if (page) {
			split_page(page, order);
			bulk->pfn = page_to_pfn(page);
			bulk->at_hand = 1U << order;
			bulk->missing -= bulk->at_hand;
			return true;
		}
		bulk->max_order = order - 1;
	}
	return false;
}

/* Like morsel_page_alloc(), but NULL also if the caller has begun no bulk. */
struct page *morsel_bulk_alloc(struct morsel_owner *owner)
{
	struct morsel_bulk *bulk = &READ_ONCE(owner->placement)->bulk;
	struct page *page;

	if (READ_ONCE(bulk->task) != current || (!bulk->at_hand && !bulk_refill(bulk)))
		return NULL;
	page = pfn_to_page(bulk->pfn++);
	bulk->at_hand--;
	morsel_folio_enter(page_folio(page));
	return page;
}

/* Pages are left over after an error, or if faults have filled some of the holes. */
void morsel_bulk_end(struct morsel_owner *owner)
{
	struct morsel_bulk *bulk;

	if (!READ_ONCE(owner->placement))
		return;
	bulk = &owner->placement->bulk;
	WRITE_ONCE(bulk->task, NULL);
	for (; bulk->at_hand; bulk->at_hand--)
		put_page(pfn_to_page(bulk->pfn++));
}
