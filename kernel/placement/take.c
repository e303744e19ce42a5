// SPDX-License-Identifier: GPL-2.0
/*
 * Taking much memory from Linux, in as few pieces as may be. The buddy allocator has none
 * above 4 MiB, and alloc_contig_pages() is not exported. So this looks for ranges as that
 * does, and leaves to the buddy allocator only what it cannot find.
 */
#include <linux/cpuset.h>
#include <linux/memory_hotplug.h>
#include <linux/sched/signal.h>

#include "placement/placement.h"

/* Each try isolates pageblocks and drains every CPU's lists, so ranges are not small. */
#define LARGE_RANGE	(SZ_128M / PAGE_SIZE)
#define SMALL_RANGE	(SZ_16M / PAGE_SIZE)

struct harvest {
	struct list_head *pages;
	unsigned long missing;
};

static void harvest_add(struct harvest *harvest, unsigned long pfn, unsigned long count)
{
	harvest->missing -= count;
	for (; count; count--, pfn++)
		list_add_tail(morsel_page_chain(pfn_to_page(pfn)), harvest->pages);
}

/* What alloc_contig_range() takes for granted; as pfn_range_valid_contig(). */
static bool range_is_in_zone(struct zone *zone, unsigned long pfn, unsigned long end)
{
	for (; pfn < end; pfn++) {
		struct page *page = pfn_to_online_page(pfn);

		if (!page || page_zone(page) != zone || PageReserved(page) || PageHuge(page))
			return false;
	}
	return true;
}

/*
 * From the top down, which spares the memory that old devices can reach. Taking a range
 * heeds no watermark, so *@allowed says how much more the zone can spare.
 */
static void take_ranges(struct harvest *harvest, struct zone *zone, unsigned long size,
			unsigned long *allowed)
{
	unsigned long end = ALIGN_DOWN(zone_end_pfn(zone), SMALL_RANGE), count;

	for (; end >= zone->zone_start_pfn + size; end -= size) {
		count = min(size, harvest->missing);
		if (!count || count > *allowed || fatal_signal_pending(current))
			return;
		if (range_is_in_zone(zone, pageblock_start_pfn(end - count), end) &&
		    morsel_take_pages(end - count, end)) {
			harvest_add(harvest, end - count, count);
			*allowed -= count;
		}
		cond_resched();
	}
}

/* The pages that are free or mere cache, above what the zone keeps for those who must have it. */
static unsigned long zone_spare(struct zone *zone)
{
	unsigned long kept = high_wmark_pages(zone) + zone->lowmem_reserve[ZONE_NORMAL];
	unsigned long pages = zone_page_state(zone, NR_FREE_PAGES) +
			      zone_page_state(zone, NR_ZONE_INACTIVE_FILE) +
			      zone_page_state(zone, NR_ZONE_ACTIVE_FILE);

	kept += zone_page_state(zone, NR_FREE_CMA_PAGES);
	return pages - min(pages, kept);
}

static void take_zone(struct harvest *harvest, struct zone *zone)
{
	unsigned long allowed = zone_spare(zone);

	take_ranges(harvest, zone, LARGE_RANGE, &allowed);
	take_ranges(harvest, zone, SMALL_RANGE, &allowed);
}

/* Frames never move, so ZONE_MOVABLE is not for them. */
static void take_node(struct harvest *harvest, int node)
{
	int type;

	for (type = ZONE_NORMAL; type >= (int)gfp_zone(GFP_DMA32); type--)
		take_zone(harvest, &NODE_DATA(node)->node_zones[type]);
}

/* What take_node() may take from all of @nodes. */
static unsigned long nodes_spare(const nodemask_t *nodes)
{
	unsigned long pages = 0;
	int node, type;

	for_each_node_mask(node, *nodes)
		for (type = gfp_zone(GFP_DMA32); type <= ZONE_NORMAL; type++)
			pages += zone_spare(&NODE_DATA(node)->node_zones[type]);
	return pages;
}

static void take_buddies(struct harvest *harvest)
{
	/* Asking for too much is an error, and no reason to kill anyone. */
	gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	int order = MAX_PAGE_ORDER;

	while (harvest->missing && order >= 0 && !fatal_signal_pending(current)) {
		struct page *page = harvest->missing >> order ? alloc_pages(gfp, order) : NULL;

		if (!page) {
			order--;
			continue;
		}
		split_page(page, order);
		harvest_add(harvest, page_to_pfn(page), 1UL << order);
		cond_resched();
	}
}

/* Add @count single pages, not cleared, to @pages. After an error it may hold some. */
int morsel_take_memory(struct list_head *pages, unsigned long count)
{
	struct harvest harvest = { pages, count };
	int node, home = numa_mem_id();
	nodemask_t nodes;

	nodes_and(nodes, cpuset_current_mems_allowed, node_states[N_MEMORY]);
	if (count > nodes_spare(&nodes))
		return -ENOMEM;
	if (node_isset(home, nodes))
		take_node(&harvest, home);
	for_each_node_mask(node, nodes)
		if (node != home)
			take_node(&harvest, node);
	take_buddies(&harvest);
	if (fatal_signal_pending(current))
		return -EINTR;
	return harvest.missing ? -ENOMEM : 0;
}

void morsel_return_memory(struct list_head *pages)
{
	struct list_head *link, *next;

	list_for_each_safe(link, next, pages) {
		list_del(link);
		put_page(morsel_chain_page(link));
		cond_resched();
	}
}
