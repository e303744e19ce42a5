/* SPDX-License-Identifier: GPL-2.0 */
/* What is known while one call populates a whole range. */
#ifndef MORSEL_PLACEMENT_BULK_H
#define MORSEL_PLACEMENT_BULK_H

#include <linux/sched.h>

/**
 * struct morsel_bulk - written under the morsel's i_rwsem, by @task
 * @task: makes the call, or NULL. Others read only this and @end.
 * @end: of the range, or 0
 * @missing: frames that the call may yet allocate, besides those at hand
 * @pfn: of the next page at hand
 * @at_hand: pages from the kernel's allocator that follow one another from there
 * @max_order: a higher one has failed
 */
struct morsel_bulk {
	struct task_struct *task;
	u64 end;
	u64 missing;
	unsigned long pfn;
	unsigned int at_hand;
	unsigned int max_order;
};

static inline bool morsel_bulk_is_mine(struct morsel_bulk *bulk)
{
	return READ_ONCE(bulk->task) == current;
}

void morsel_bulk_begin(struct morsel_bulk *bulk, u64 end, u64 missing);
struct page *morsel_bulk_alloc(struct morsel_bulk *bulk);
void morsel_bulk_end(struct morsel_bulk *bulk);

#endif /* MORSEL_PLACEMENT_BULK_H */
