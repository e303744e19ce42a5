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

#define MORSEL_UNLIMITED	S64_MAX

struct morsel_pmem;
struct morsel_region;

/**
 * struct morsel_store - blocks in use, and how many may be
 * @used: per CPU, so that population shares no cache line until the store is
 *	nearly full. It includes the reserve.
 * @tables: in memory, those in use. Each pays in advance for its twin in the mirror, so
 *	reading works in a full store.
 * @limit: changed on remount only
 * @reserve_lock: a leaf lock, for the next two. The reserve is the smaller of them.
 * @copies: for each frame, the number of its holders less one
 * @covered: the frames that covered morsels may yet have to copy
 * @sharers_lock: guards @sharers; nests in the morsel's lock
 * @sharers: the morsels in which a write may have to copy
 * @sharers_work: looks at those after a holder has let go of a shared frame
 * @pmem: where the blocks are, or NULL in memory
 * @region: where the frames are in memory, or NULL for the kernel's allocator
 * @steers: frames are placed as contiguously as their source allows; changed on remount only
 * @huge: the MORSEL_HUGE_* mode that new morsels start with
 * @has_folios: some frame has been part of a compound page; never cleared
 */
struct morsel_store {
	struct percpu_counter used;
	struct percpu_counter tables;
	s64 limit;
	spinlock_t reserve_lock;	/* see above */
	s64 copies;
	s64 covered;
	struct mutex sharers_lock;	/* see above */
	struct list_head sharers;
	struct delayed_work sharers_work;
	struct morsel_pmem *pmem;
	struct morsel_region *region;
	bool steers;
	u32 huge;
	bool has_folios;
};

int morsel_store_init(struct morsel_store *store, s64 limit);
void morsel_store_use_pmem(struct morsel_store *store, struct morsel_pmem *pmem, s64 limit);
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

/* What a store needs from mm/. */
void morsel_check_sharers(struct work_struct *work);

#endif /* MORSEL_FRAMES_STORE_H */
