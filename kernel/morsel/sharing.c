// SPDX-License-Identifier: GPL-2.0
/*
 * How a morsel comes to share frames, and ceases to.
 *
 * Nodes count their holders and do not know them. So whenever a holder lets go, work looks at
 * each morsel of the store that may share, at the one index where it last found a shared node.
 * If that is the morsel's own by now, it searches on from there. Once it finds none, a second pass
 * makes the frames writable. Then the mappings stop watching for writes, and take long-term pins.
 */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "grant/grant.h"

/* Before entries are write-protected, and after their mappers have been detached. */
void morsel_begin_sharing(struct morsel *morsel)
{
	struct morsel_store *store = morsel->owner.store;
	struct morsel_grant *grant;

	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	morsel->shared_from = 0;
	morsel->is_alone = false;
	if (morsel->may_share)
		return;
	WRITE_ONCE(morsel->may_share, true);
	morsel_watch_writes(morsel->owner.mapping);
	list_for_each_entry(grant, &morsel->grants, link)
		morsel_watch_writes(grant->mapping);
	guard(mutex)(&store->sharers_lock);
	list_move_tail(&morsel->sharer_link, &store->sharers);
}

static void leave_sharers(struct morsel *morsel)
{
	morsel_cover_trim(morsel, 0);
	guard(mutex)(&morsel->owner.store->sharers_lock);
	list_del_init(&morsel->sharer_link);
}

static bool is_shared_at(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1), frame;

	if (!leaf.entry)
		return false;
	frame = morsel_table_child(leaf, index);
	return morsel_node_is_shared(leaf) || (frame.entry && morsel_node_is_shared(frame));
}

/* One step of either pass, for the leaf table at @first. Returns -EBUSY if a frame is shared. */
static int release_leaf(struct morsel *morsel, pgoff_t first)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	pgoff_t index, last = first + MORSEL_SLOTS - 1;
	bool is_protected = false, is_mapped = false;
	int err = 0;

	morsel->shared_from = first;
	if (morsel_node_is_shared(leaf))
		return -EBUSY;
	for (index = first; index <= last; index++) {
		struct morsel_node frame = morsel_table_child(leaf, index);

		if (!frame.entry || frame.entry & MORSEL_ENTRY_WRITE)
			continue;
		if (morsel_node_is_shared(frame)) {
			morsel->shared_from = index;
			return -EBUSY;
		}
		is_protected = true;
		is_mapped |= morsel_frame_is_mapped(morsel_entry_page(frame.entry));
	}
	if (!morsel->is_alone ||
	    (morsel_leaf_take_back(&morsel->tree, leaf, first) && !is_protected))
		return 0;

	/* Private entries are references. One zap drops them all. */
	if (is_mapped)
		morsel_revoke_frames(morsel, first, last);
	for (index = first; index <= last && (!err || err == -EHWPOISON); index++)
		err = morsel_unshare(morsel, index, true, NULL) ?: err;
	return err;
}

/* Returns 0 once the morsel shares nothing, -EAGAIN after a step towards that, or an error. */
static int release_next(struct morsel *morsel)
{
	pgoff_t first = ALIGN_DOWN(morsel->shared_from, MORSEL_SLOTS);
	int err;

	lockdep_assert_held_write(&morsel->owner.mapping->host->i_rwsem);
	guard(rwsem_write)(&morsel->owner.mapping->invalidate_lock);
	if (!morsel->may_share)
		return 0;
	if (first <= MORSEL_LAST_INDEX)
		first = morsel_tree_seek_leaf(&morsel->tree, first, MORSEL_LAST_INDEX);
	if (first <= MORSEL_LAST_INDEX && morsel_tree_find(&morsel->tree, first, 1).entry) {
		err = release_leaf(morsel, first);
		if (!err)
			morsel->shared_from = first + MORSEL_SLOTS;
		return err ?: -EAGAIN;
	}
	if (!morsel->is_alone) {
		morsel->is_alone = true;
		morsel->shared_from = 0;
		return -EAGAIN;
	}

	/* Linux would make old private entries writable without marking their leaves. */
	morsel_revoke(morsel, 0, MORSEL_LAST_INDEX);
	WRITE_ONCE(morsel->may_share, false);
	morsel->is_snapshot = false;
	morsel_set_promises(morsel, morsel->promises & MORSEL_RESERVED);
	leave_sharers(morsel);
	return 0;
}

/* If no other morsel holds any of its frames, end the sharing now. The caller holds i_rwsem. */
int morsel_end_sharing(struct morsel *morsel)
{
	int err;

	while ((err = release_next(morsel)) == -EAGAIN) {
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return err ? 0 : morsel_unwatch_writes(morsel);
}

/* The same in the background, holding no lock for longer than a leaf table takes. */
static void end_sharing_work(struct work_struct *work)
{
	struct morsel *morsel = container_of(work, struct morsel, sharer_work);
	struct inode *inode = morsel->owner.mapping->host;
	int err;

	do {
		inode_lock(inode);
		/* Trees on a device must not change while it is being mounted or unmounted. */
		if (down_read_trylock(&inode->i_sb->s_umount)) {
			err = release_next(morsel);
			up_read(&inode->i_sb->s_umount);
		} else {
			morsel_store_wake_sharers(morsel->owner.store);
			err = -EBUSY;
		}
		inode_unlock(inode);
		cond_resched();
	} while (err == -EAGAIN && !list_empty(&morsel->sharer_link));
	if (!err)
		morsel_unwatch_writes(morsel);
}

void morsel_check_sharers(struct work_struct *work)
{
	struct morsel_store *store = container_of(work, struct morsel_store, sharers_work.work);
	struct morsel *morsel;

	guard(mutex)(&store->sharers_lock);
	list_for_each_entry(morsel, &store->sharers, sharer_link) {
		struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;
		bool is_shared = false;

		if (down_read_trylock(lock)) {
			is_shared = is_shared_at(morsel, morsel->shared_from);
			up_read(lock);
		}
		if (!is_shared)
			queue_work(system_unbound_wq, &morsel->sharer_work);
		cond_resched();
	}
}

void morsel_sharing_init(struct morsel *morsel)
{
	INIT_LIST_HEAD(&morsel->sharer_link);
	INIT_WORK(&morsel->sharer_work, end_sharing_work);
}

void morsel_sharing_destroy(struct morsel *morsel)
{
	/* Only the work itself can take it off the list by now. */
	if (!list_empty_careful(&morsel->sharer_link)) {
		guard(mutex)(&morsel->owner.store->sharers_lock);
		list_del_init(&morsel->sharer_link);
	}
	cancel_work_sync(&morsel->sharer_work);
	morsel_cover_trim(morsel, 0);
}
