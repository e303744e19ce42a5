/* SPDX-License-Identifier: GPL-2.0 */
/* An interface: one thread's way to populate and evict by call. */
#ifndef MORSEL_BATCH_INTERFACE_H
#define MORSEL_BATCH_INTERFACE_H

#include <linux/sched/signal.h>

#include "batch/pool.h"

/**
 * struct morsel_interface - what a thread keeps to itself
 * @morsel: which the owner of the interface keeps alive
 * @pool: of @morsel, or NULL
 * @lock: guards @bundle; contended only if threads share the interface
 * @bundle: free frames of @pool
 * @entries_lock: guards @entries
 * @entries: the batch that is being evicted
 */
struct morsel_interface {
	struct morsel *morsel;
	struct morsel_pool *pool;
	spinlock_t lock;		/* see above */
	struct morsel_bundle bundle;
	struct mutex entries_lock;	/* see above */
	u64 *entries;
};

/* Store the result in an entry that user space can see. Returns 1 if it is an error. */
static inline unsigned int morsel_entry_report(u64 *entry, pgoff_t first, unsigned int done,
					       int err)
{
	/* For a thread that polls: what was done shows before the result does. */
	smp_store_release(entry, MORSEL_ENTRY(first, done) | -err);
	return !!err;
}

/* A batch calls this after so many pages at most. Returns -EINTR if its entry must stop. */
#define MORSEL_PAGES_PER_TURN	128

static inline int morsel_batch_yield(void)
{
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/* interface.c */
int morsel_interface_init(struct morsel_interface *interface, struct morsel *morsel);
void morsel_interface_destroy(struct morsel_interface *interface);
struct page *morsel_interface_take(struct morsel_interface *interface, pgoff_t index);
void morsel_interface_give(struct morsel_interface *interface, struct page *page);
struct morsel_link *morsel_interface_give_some(struct morsel_interface *interface,
					       struct morsel_link *chain);
void morsel_interface_release(struct morsel_interface *interface);
int morsel_interface_install(struct morsel_interface *interface, pgoff_t index, struct page *page);
unsigned int morsel_batch_populate(struct morsel_interface *interface, u64 *vector,
				   unsigned int count);

/* evict.c */
unsigned int morsel_batch_evict(struct morsel_interface *interface, u64 *vector,
				unsigned int count);

#endif /* MORSEL_BATCH_INTERFACE_H */
