// SPDX-License-Identifier: GPL-2.0
/*
 * How a morsel comes to share frames, and ceases to.
 *
 * Nodes count their holders and do not know them. So whenever a holder lets go, work looks at
 * each morsel of the store that may share, at the one index where it last found a shared node.
 * If that is the morsel's own by now, it searches on from there. Once it finds none, a second pass
 * makes the frames writable. Then the mappings stop watching for writes, and take long-term pins.
 * Neither pass looks into what is intact: a leaf table or a joint table that nobody has used.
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
	if (morsel_tree_joint_state(&morsel->tree, index) == MORSEL_JOINT_SHARED)
		return true;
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
	u64 *slots;

	if (!leaf.entry)
		return 0;
	slots = morsel_table_slots(leaf);
	WRITE_ONCE(morsel->sharing.cursor, first);
	if (morsel_node_is_shared(leaf))
		return -EBUSY;
	for (index = first; index <= last; index++) {
		struct morsel_node frame = { READ_ONCE(slots[index - first]), 0 };

		if (!frame.entry || frame.entry & MORSEL_ENTRY_WRITE)
			continue;
		if (morsel_frame_is_shared(frame.entry)) {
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
	/* Linux would make old private PTEs writable, with no morsel_tree_note_pte(). */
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

	morsel_lock(&lock, morsel, first, first, MORSEL_SHARED | MORSEL_KEEP_JOINT);
	is_there = morsel_tree_find(&morsel->tree, first, 1).entry;
	morsel_unlock(&lock);
	if (is_there)
		return first;
	morsel_lock(&lock, morsel, first, ULONG_MAX, MORSEL_SHARED | MORSEL_KEEP_JOINT);
	first = morsel_tree_seek_leaf(&morsel->tree, first, MORSEL_LAST_INDEX);
	morsel_unlock(&lock);
	return first;
}

/*
 * Either pass for the intact leaf tables from @first on, in one PMD table. Returns the index after
 * them. It waits for nobody: others copy in that range, and each holds up only its own 2 MiB.
 */
static pgoff_t release_intact(struct morsel *morsel, pgoff_t first)
{
	pgoff_t last = morsel_node_last(2, first, MORSEL_LAST_INDEX);
	struct morsel_node table;
	struct morsel_lock lock;

	if (!morsel_trylock_around(&lock, morsel, first, last, first))
		return first;
	table = morsel_tree_find(&morsel->tree, first, 2);
	for (; table.entry && first <= lock.range.last && first <= last; first += MORSEL_SLOTS) {
		struct morsel_node leaf = morsel_table_child(table, first);

		if (leaf.entry &&
		    (!morsel_leaf_is_intact(leaf) || morsel_node_is_shared(leaf) ||
		     (morsel->sharing.is_alone &&
		      !morsel_leaf_take_intact(&morsel->tree, leaf, first))))
			break;
	}
	morsel_unlock(&lock);
	return first;
}

/* One step of either pass, from the leaf table at @first on. It leaves the cursor past the step. */
static int release_from(struct morsel *morsel, pgoff_t first)
{
	struct morsel_sharing *sharing = &morsel->sharing;
	enum morsel_joint_state joint;
	struct morsel_lock lock;
	pgoff_t end;
	int err;

	WRITE_ONCE(sharing->cursor, first);
	morsel_lock(&lock, morsel, first, first, MORSEL_SHARED | MORSEL_KEEP_JOINT);
	joint = morsel_tree_joint_state(&morsel->tree, first);
	morsel_unlock(&lock);
	if (joint == MORSEL_JOINT_SHARED)
		return -EBUSY;

	end = joint == MORSEL_JOINT_INTACT ? ALIGN(first + 1, morsel_order_frames(2)) :
					     release_intact(morsel, first);
	if (end == first) {
		morsel_lock(&lock, morsel, first, first,
			    sharing->is_alone ? MORSEL_EXCLUSIVE : MORSEL_SHARED);
		err = release_leaf(&lock, first);
		morsel_unlock(&lock);
		if (err)
			return err;
		end += MORSEL_SLOTS;
	}
	WRITE_ONCE(sharing->cursor, end);
	return 0;
}

/* Returns 0 once the morsel shares nothing, -EAGAIN after a step towards that, or an error. */
static int release_next(struct morsel *morsel)
{
	struct morsel_sharing *sharing = &morsel->sharing;
	pgoff_t first = ALIGN_DOWN(sharing->cursor, MORSEL_SLOTS);

	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	if (!sharing->is_active)
		return 0;
	first = next_leaf(morsel, first);
	if (first <= MORSEL_LAST_INDEX)
		return release_from(morsel, first) ?: -EAGAIN;
	if (sharing->is_alone) {
		stop_sharing(morsel);
		return 0;
	}
	sharing->is_alone = true;
	WRITE_ONCE(sharing->cursor, 0);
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

		if (morsel_trylock(&lock, morsel, index, index,
				   MORSEL_SHARED | MORSEL_KEEP_JOINT)) {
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
