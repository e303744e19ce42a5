// SPDX-License-Identifier: GPL-2.0
/*
 * How a morsel comes to share frames, and ceases to.
 *
 * Nodes count their holders and do not know them. So whenever a holder lets go, work looks at
 * each morsel of the store that may share, at the one index where it last found a shared node.
 * If that is the morsel's own by now, it searches on from there. Once it finds none, a second pass
 * makes the frames writable. Then the mappings stop watching for writes, and take long-term pins.
 */
#include <linux/sched/signal.h>

#include "morsel/revoke.h"

/* Before entries are write-protected. Their range is locked exclusively, and has been revoked. */
void morsel_begin_sharing(struct morsel *morsel)
{
	struct morsel_store *store = morsel->owner.store;
	struct morsel_target *target;

	morsel_assert_locked(morsel);
	WRITE_ONCE(morsel->sharing.cursor, 0);
	morsel->sharing.is_alone = false;
	WRITE_ONCE(morsel->sharing.is_active, true);
	/* Each time: the last may have missed a VMA that was being split, outside its range. */
	morsel_watch_writes(morsel->owner.mapping);
	scoped_guard(rwsem_read, &morsel->targets_lock)
		list_for_each_entry(target, &morsel->targets, link)
			if (target->mapping)
				morsel_watch_writes(target->mapping);
	guard(mutex)(&store->sharers_lock);
	list_move_tail(&morsel->sharing.link, &store->sharers);
}

static void leave_sharers(struct morsel *morsel)
{
	guard(mutex)(&morsel->owner.store->sharers_lock);
	list_del_init(&morsel->sharing.link);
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
static int release_leaf(struct morsel_lock *lock, pgoff_t first)
{
	struct morsel *morsel = lock->morsel;
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	pgoff_t index, last = first + MORSEL_SLOTS - 1;
	bool is_protected = false, is_mapped = false;

	if (!leaf.entry)
		return 0;
	WRITE_ONCE(morsel->sharing.cursor, first);
	if (morsel_node_is_shared(leaf))
		return -EBUSY;
	for (index = first; index <= last; index++) {
		struct morsel_node frame = morsel_table_child(leaf, index);

		if (!frame.entry || frame.entry & MORSEL_ENTRY_WRITE)
			continue;
		if (morsel_node_is_shared(frame)) {
			WRITE_ONCE(morsel->sharing.cursor, index);
			return -EBUSY;
		}
		is_protected = true;
		is_mapped |= morsel_frame_is_mapped(morsel_entry_page(frame.entry));
	}
	if (!morsel->sharing.is_alone ||
	    (morsel_leaf_take_back(&morsel->tree, leaf, first) && !is_protected))
		return 0;

	/* Private PTEs hold references. One zap drops them all. */
	if (is_mapped)
		morsel_revoke(lock, first, last, 0);
	return morsel_own_frames(lock, first);
}

static void stop_sharing(struct morsel *morsel)
{
	struct morsel_lock lock;

	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE);
	/* Linux would make old private PTEs writable, with no morsel_leaf_note_pte(). */
	morsel_revoke_all(&lock);
	WRITE_ONCE(morsel->sharing.is_active, false);
	WRITE_ONCE(morsel->sharing.is_snapshot, false);
	morsel_change_promises(morsel, 0, ~MORSEL_RESERVED, 0);
	morsel_uncover(morsel, S64_MAX);
	leave_sharers(morsel);
	morsel_unlock(&lock);
}

/* Only a gap is searched under a lock on all the rest, which would wait for every copy there. */
static pgoff_t next_leaf(struct morsel *morsel, pgoff_t first)
{
	struct morsel_lock lock;
	bool is_there;

	morsel_lock(&lock, morsel, first, first, MORSEL_SHARED);
	is_there = morsel_tree_find(&morsel->tree, first, 1).entry;
	morsel_unlock(&lock);
	if (is_there)
		return first;
	morsel_lock(&lock, morsel, first, ULONG_MAX, MORSEL_SHARED);
	first = morsel_tree_seek_leaf(&morsel->tree, first, MORSEL_LAST_INDEX);
	morsel_unlock(&lock);
	return first;
}

/* Returns 0 once the morsel shares nothing, -EAGAIN after a step towards that, or an error. */
static int release_next(struct morsel *morsel)
{
	struct morsel_sharing *sharing = &morsel->sharing;
	pgoff_t first = ALIGN_DOWN(sharing->cursor, MORSEL_SLOTS);
	struct morsel_lock lock;
	int err;

	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	if (!sharing->is_active)
		return 0;
	first = next_leaf(morsel, first);
	if (first <= MORSEL_LAST_INDEX) {
		morsel_lock(&lock, morsel, first, first,
			    sharing->is_alone ? MORSEL_EXCLUSIVE : MORSEL_SHARED);
		err = release_leaf(&lock, first);
		morsel_unlock(&lock);
		if (err)
			return err;
		WRITE_ONCE(sharing->cursor, first + MORSEL_SLOTS);
	} else if (!sharing->is_alone) {
		sharing->is_alone = true;
		WRITE_ONCE(sharing->cursor, 0);
	} else {
		stop_sharing(morsel);
		return 0;
	}
	return -EAGAIN;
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
	struct morsel *morsel = container_of(work, struct morsel, sharing.work);
	struct inode *inode = morsel_host(morsel);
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
	} while (err == -EAGAIN && !list_empty(&morsel->sharing.link));
	if (!err)
		morsel_unwatch_writes(morsel);
}

void morsel_check_sharers(struct work_struct *work)
{
	struct morsel_store *store = container_of(work, struct morsel_store, sharers_work.work);
	struct morsel *morsel;

	guard(mutex)(&store->sharers_lock);
	list_for_each_entry(morsel, &store->sharers, sharing.link) {
		pgoff_t index = READ_ONCE(morsel->sharing.cursor);
		struct morsel_lock lock;
		bool is_shared = false;

		if (morsel_trylock(&lock, morsel, index, index, MORSEL_SHARED)) {
			is_shared = is_shared_at(morsel, index);
			morsel_unlock(&lock);
		}
		if (!is_shared)
			queue_work(system_dfl_wq, &morsel->sharing.work);
		cond_resched();
	}
}

void morsel_sharing_init(struct morsel *morsel)
{
	spin_lock_init(&morsel->sharing.lock);
	INIT_LIST_HEAD(&morsel->sharing.link);
	INIT_WORK(&morsel->sharing.work, end_sharing_work);
}

void morsel_sharing_destroy(struct morsel *morsel)
{
	/* Only the work itself can take it off the list by now. */
	if (!list_empty_careful(&morsel->sharing.link))
		leave_sharers(morsel);
	cancel_work_sync(&morsel->sharing.work);
	morsel_uncover(morsel, S64_MAX);
}
