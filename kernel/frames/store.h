/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A store: the budget of 4 KiB blocks that the morsels of one mount share.
 *
 * In memory size= limits frames, as on tmpfs, and tables have a limit of their own that follows
 * from it. On a device both are blocks.
 *
 * A frame that several morsels hold is one block. A morsel that is covered has been promised the
 * blocks to copy its shared frames, and the store keeps a reserve for that: one block for each
 * frame of a covered morsel, but no more than all the copies that anyone could make.
 */
#ifndef MORSEL_FRAMES_STORE_H
#define MORSEL_FRAMES_STORE_H

#include <linux/percpu_counter.h>
#include <linux/workqueue.h>

#include "hooks.h"

#define MORSEL_UNLIMITED	S64_MAX

struct morsel_source;

/**
 * struct morsel_source_ops - where frames come from: RAM, a pool, a region or a device
 * @alloc: a cleared frame for an index, or an error pointer. The store has been charged.
 * @alloc_uncleared: optional; the same for a frame that the caller overwrites
 * @free: the reverse. Something may still refer to the page.
 * @alloc_huge: optional; the first of 512 aligned frames that are freed one by one, or NULL
 * @alloc_table: optional; a constructed table of zeroes, or an error pointer. Such tables count
 *	against the same limit as frames.
 * @free_table: the reverse, after an RCU grace period
 * @destroy: optional; every node has been freed
 * @owns_pages: a page never goes back to Linux, and stays charged while anything refers to it
 */
struct morsel_source_ops {
	struct page *(*alloc)(struct morsel_owner *owner, u64 index);
	struct page *(*alloc_uncleared)(struct morsel_owner *owner, u64 index);
	void (*free)(struct morsel_owner *owner, struct page *page);
	struct page *(*alloc_huge)(struct morsel_owner *owner, u64 index);
	struct page *(*alloc_table)(struct morsel_source *source, unsigned int order);
	void (*free_table)(struct morsel_source *source, struct page *page);
	void (*destroy)(struct morsel_source *source);
	bool owns_pages;
};

struct morsel_source {
	const struct morsel_source_ops *ops;
	u64 prepaid;	/* of a pool: its frames, for all of which the store has been charged */
};

/**
 * struct morsel_store - blocks in use, and how many may be
 * @used: per CPU, so that population shares no cache line until the store is
 *	nearly full. It includes the reserve.
 * @tables: in memory, those in use. Each pays in advance for its twin in the mirror, so
 *	reading works in a full store.
 * @limit: changed on remount only
 * @source: of frames, for all morsels but those with a pool
 * @is_contiguous: placement=contiguous; changed on remount only
 * @huge: the MORSEL_HUGE_* mode that new morsels start with
 * @bad_blocks: those of its device that are bad, and in use
 * @reserve_lock: a leaf lock, for the next two
 * @reserve: the smaller of @covered and @copies, as charged to @used
 * @covered: the frames that covered morsels may yet have to copy
 * @copies: for each frame, the number of its holders less one
 * @sharers_lock: guards @sharers; nests in a range lock
 * @sharers: the morsels in which a write may have to copy
 * @sharers_work: looks at those after a holder has let go of a shared frame
 */
struct morsel_store {
	struct percpu_counter used;
	struct percpu_counter tables;
	s64 limit;
	struct morsel_source *source;
	bool is_contiguous;
	u32 huge;
	atomic_t bad_blocks;
	spinlock_t reserve_lock;	/* see above */
	s64 reserve;
	s64 covered;
	atomic64_t copies ____cacheline_aligned;
	struct mutex sharers_lock ____cacheline_aligned;	/* see above */
	struct list_head sharers;
	struct delayed_work sharers_work;
};

static inline bool morsel_store_is_persistent(struct morsel_store *store)
{
	return MORSEL_HAS_PMEM && store->source->ops->alloc_table;
}

int morsel_store_init(struct morsel_store *store, s64 limit, work_func_t check_sharers);
void morsel_store_destroy(struct morsel_store *store);
int morsel_store_resize(struct morsel_store *store, s64 limit);
bool morsel_store_fits(struct morsel_store *store, s64 blocks);
bool morsel_store_has_room(struct morsel_store *store, s64 frames, s64 tables);
bool morsel_store_is_roomy(struct morsel_store *store);
s64 morsel_store_free(struct morsel_store *store);
s64 morsel_store_available(struct morsel_store *store);
int morsel_store_charge(struct morsel_store *store, s64 blocks);
void morsel_store_add(struct morsel_store *store, s64 blocks);
int morsel_store_charge_tables(struct morsel_store *store, s64 tables);
void morsel_store_add_tables(struct morsel_store *store, s64 tables);
int morsel_store_charge_sharing(struct morsel_store *store, s64 copies, s64 covered);
void morsel_store_add_sharing(struct morsel_store *store, s64 copies, s64 covered);
void morsel_store_wake_sharers(struct morsel_store *store);

#endif /* MORSEL_FRAMES_STORE_H */
