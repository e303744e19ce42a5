/* SPDX-License-Identifier: GPL-2.0 */
/* A region: memory that a store sets aside when it is mounted, as a source of frames. */
#ifndef MORSEL_PLACEMENT_REGION_H
#define MORSEL_PLACEMENT_REGION_H

#include <linux/workqueue.h>

#include "placement/extents.h"
#include "frames/store.h"

struct morsel_owner;

/**
 * struct morsel_region - has one reference to each of its pages that is in no tree
 * @space: the free ones, not cleared. Who takes one out of it has it. It spans from the
 *	first page to the last, and what lies between and is not ours is never free.
 * @pinned: freed, but something still refers to them
 * @store: is charged for the pages in use
 * @withheld: those that it is charged for besides, being pinned or bad
 * @work: frees the pinned ones once they are not
 */
struct morsel_region {
	struct morsel_space space;
	struct morsel_set pinned;
	struct morsel_store *store;
	atomic_long_t withheld;
	struct delayed_work work;
};

/* region.c */
int morsel_region_create(struct morsel_store *store, u64 blocks);
void morsel_region_destroy(struct morsel_region *region);
struct page *morsel_region_alloc(struct morsel_owner *owner, u64 index);
void morsel_region_free(struct morsel_region *region, struct page *page);

/* carve.c */
int morsel_carve(struct list_head *pages, unsigned long count);
void morsel_carve_undo(struct list_head *pages);

#endif /* MORSEL_PLACEMENT_REGION_H */
