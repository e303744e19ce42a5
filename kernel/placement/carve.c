// SPDX-License-Identifier: GPL-2.0
/*
 * Taking much memory from Linux, in as few pieces as may be. The buddy allocator has none
 * above 4 MiB, and alloc_contig_pages() is not exported. So this looks for ranges as that
 * does, and leaves to the buddy allocator only what it cannot find.
 */
#include <linux/cpuset.h>
#include <linux/memory_hotplug.h>
#include <linux/sched/signal.h>

#include "placement/region.h"

/* Each try isolates pageblocks and drains every CPU's lists, so ranges are not small. */
#define LARGE_RANGE	(SZ_128M / PAGE_SIZE)
#define SMALL_RANGE	(SZ_16M / PAGE_SIZE)

struct carving {
	struct list_head *pages;
	unsigned long missing;
};

static void carving_add(struct carving *carving, unsigned long pfn, unsigned long count)
{
	carving->missing -= count;
	for (; count; count--, pfn++)
		list_add_tail(&pfn_to_page(pfn)->lru, carving->pages);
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
static void carve_ranges(struct carving *carving, struct zone *zone, unsigned long size,
			 unsigned long *allowed)
{
	unsigned long end = ALIGN_DOWN(zone_end_pfn(zone), SMALL_RANGE), count;

	for (; end >= zone->zone_start_pfn + size; end -= size) {
		count = min(size, carving->missing);
		if (!count || count > *allowed || fatal_signal_pending(current))
			return;
		if (range_is_in_zone(zone, pageblock_start_pfn(end - count), end) &&
		    morsel_take_pages(end - count, end)) {
			carving_add(carving, end - count, count);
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

static void carve_zone(struct carving *carving, struct zone *zone)
{
	unsigned long allowed = zone_spare(zone);

	carve_ranges(carving, zone, LARGE_RANGE, &allowed);
	carve_ranges(carving, zone, SMALL_RANGE, &allowed);
}

/* Frames never move, so ZONE_MOVABLE is not for them. */
static void carve_node(struct carving *carving, int node)
{
	int type;

	for (type = ZONE_NORMAL; type >= (int)gfp_zone(GFP_DMA32); type--)
		carve_zone(carving, &NODE_DATA(node)->node_zones[type]);
}

/* What carve_node() may take from all of @nodes. */
static unsigned long nodes_spare(const nodemask_t *nodes)
{
	unsigned long pages = 0;
	int node, type;

	for_each_node_mask(node, *nodes)
		for (type = gfp_zone(GFP_DMA32); type <= ZONE_NORMAL; type++)
			pages += zone_spare(&NODE_DATA(node)->node_zones[type]);
	return pages;
}

static void carve_buddies(struct carving *carving)
{
	/* Asking for too much is an error, and no reason to kill anyone. */
	gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	int order = MAX_PAGE_ORDER;

	while (carving->missing && order >= 0 && !fatal_signal_pending(current)) {
		struct page *page = carving->missing >> order ? alloc_pages(gfp, order) : NULL;

		if (!page) {
			order--;
			continue;
		}
		split_page(page, order);
		carving_add(carving, page_to_pfn(page), 1UL << order);
		cond_resched();
	}
}

/* Add @count single pages, not cleared, to @pages. After an error it may hold some. */
int morsel_carve(struct list_head *pages, unsigned long count)
{
	struct carving carving = { pages, count };
	int node, home = numa_mem_id();
	nodemask_t nodes;

	nodes_and(nodes, cpuset_current_mems_allowed, node_states[N_MEMORY]);
	if (count > nodes_spare(&nodes))
		return -ENOMEM;
	if (node_isset(home, nodes))
		carve_node(&carving, home);
	for_each_node_mask(node, nodes)
		if (node != home)
			carve_node(&carving, node);
	carve_buddies(&carving);
	if (fatal_signal_pending(current))
		return -EINTR;
	return carving.missing ? -ENOMEM : 0;
}

void morsel_carve_undo(struct list_head *pages)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, pages, lru) {
		list_del(&page->lru);
		put_page(page);
		cond_resched();
	}
}
