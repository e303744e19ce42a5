/* SPDX-License-Identifier: GPL-2.0 */
/* An interface: one thread's way to populate and evict by call. */
#ifndef MORSEL_BATCH_INTERFACE_H
#define MORSEL_BATCH_INTERFACE_H

#include "morsel/morsel.h"

/**
 * struct morsel_interface - what a thread keeps to itself
 * @morsel: which the owner of the interface keeps alive
 * @link: in morsel->interfaces
 * @lock: contended only if threads share the interface, or while it is being barred
 * @admitted: it may populate without the morsel's lock
 * @bundle: free frames, if the morsel is explicit
 * @entries: the batch that is being evicted; guarded by the morsel's lock
 */
struct morsel_interface {
	struct morsel *morsel;
	struct list_head link;
	spinlock_t lock;	/* guards admitted and bundle */
	bool admitted;
	struct morsel_bundle bundle;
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

/* interface.c */
int morsel_interface_init(struct morsel_interface *interface, struct morsel *morsel);
void morsel_interface_destroy(struct morsel_interface *interface);
void morsel_interfaces_bar(struct morsel *morsel);
struct page *morsel_interface_take(struct morsel_interface *interface, pgoff_t index);
void morsel_interface_give(struct morsel_interface *interface, struct page *page);
struct morsel_link *morsel_interface_give_some(struct morsel_interface *interface,
					       struct morsel_link *chain);
void morsel_interface_release(struct morsel_interface *interface);
int morsel_interface_install(struct morsel_interface *interface, pgoff_t index, struct page *page);
int morsel_interface_populate(struct morsel_interface *interface, pgoff_t index);

/* batch.c; each returns how many of the entries have stopped with an error */
unsigned int morsel_batch_populate(struct morsel_interface *interface, u64 *vector,
				   unsigned int count);
unsigned int morsel_batch_evict(struct morsel_interface *interface, u64 *vector,
				unsigned int count);

#endif /* MORSEL_BATCH_INTERFACE_H */
