/* SPDX-License-Identifier: GPL-2.0 */
/* Giving a morsel frames that are adjacent in memory. */
#ifndef MORSEL_PLACEMENT_PLACEMENT_H
#define MORSEL_PLACEMENT_PLACEMENT_H

#include "frames/frames.h"
#include "placement/runs.h"

/**
 * struct morsel_bulk - pages that one call takes in large pieces; under the morsel's i_rwsem
 * @task: makes the call, or NULL. Others read only this.
 * @missing: frames that the call may yet allocate, besides those at hand
 * @pfn: of the next page at hand
 * @at_hand: pages from the kernel's allocator that follow one another from there
 * @max_order: a higher one has failed
 */
struct morsel_bulk {
	struct task_struct *task;
	u64 missing;
	unsigned long pfn;
	unsigned int at_hand;
	unsigned int max_order;
};

/**
 * struct morsel_placement_state - of one morsel, from its first use until the morsel goes
 * @runs: where its frames should go, on a device or in a region
 * @bulk: in other stores
 */
struct morsel_placement_state {
	struct morsel_runs runs;
	struct morsel_bulk bulk;
};

/* choose.c */
struct morsel_placement_state *morsel_placement_get(struct morsel_owner *owner);
u64 morsel_choose_block(struct morsel_owner *owner, struct morsel_space *space, u64 index);
u64 morsel_choose_huge(struct morsel_owner *owner, struct morsel_space *space, u64 index);

/* take.c */
int morsel_take_memory(struct list_head *pages, unsigned long count);
void morsel_return_memory(struct list_head *pages);

#endif /* MORSEL_PLACEMENT_PLACEMENT_H */
