// SPDX-License-Identifier: GPL-2.0
/*
 * Contiguous frames from the kernel's allocator. No exported call gives a chosen page at a
 * price that a fault could pay. But fallocate() is about to use many, so it can take them
 * in large pieces without reserving anything.
 */
#include "frames/counters.h"
#include "frames/frames.h"

/* Only what is free already: contiguity is worth no reclaim and no compaction. */
#define BULK_GFP	((MORSEL_NODE_GFP & ~__GFP_RECLAIM) | __GFP_HARDWALL | __GFP_NOMEMALLOC | \
			 __GFP_NOWARN)

/* The caller is about to fill @missing holes below the index @end. */
void morsel_bulk_begin(struct morsel_bulk *bulk, u64 end, u64 missing)
{
	bulk->missing = missing;
	bulk->max_order = MAX_PAGE_ORDER;
	WRITE_ONCE(bulk->end, end);
	WRITE_ONCE(bulk->task, current);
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

/* As morsel_page_alloc(). */
struct page *morsel_bulk_alloc(struct morsel_bulk *bulk)
{
	struct page *page;

	if (!bulk->at_hand && !bulk_refill(bulk))
		return morsel_page_alloc(0);
	page = pfn_to_page(bulk->pfn++);
	bulk->at_hand--;
	morsel_folio_prepare(page_folio(page));
	morsel_count_shmem(page_folio(page), 1);
	return page;
}

/* Pages are left over after an error, or if faults have filled some of the holes. */
void morsel_bulk_end(struct morsel_bulk *bulk)
{
	WRITE_ONCE(bulk->task, NULL);
	WRITE_ONCE(bulk->end, 0);
	for (; bulk->at_hand; bulk->at_hand--)
		put_page(pfn_to_page(bulk->pfn++));
}
