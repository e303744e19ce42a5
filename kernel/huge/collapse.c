// SPDX-License-Identifier: GPL-2.0
/* Collapsing: copying the frames of a leaf table into a huge leaf. */
#include <linux/sched/signal.h>

#include "huge/huge.h"

/*
 * Write-protect @leaf, unless something may still write to one of its frames. Under its
 * lock, so that no walker from before the detach pins one for writing afterwards.
 */
static bool leaf_freeze(struct morsel_node leaf)
{
	u64 *slots = morsel_table_slots(leaf);
	bool idle = true;
	unsigned int i;

	morsel_leaf_protect(leaf);
	morsel_table_lock(leaf);
	for (i = 0; idle && i < MORSEL_SLOTS; i++)
		idle = !(slots[i] & MORSEL_ENTRY_WRITE) ||
		       !morsel_frame_is_pinned(morsel_table_child(leaf, i));
	for (i = 0; idle && i < MORSEL_SLOTS; i++)
		if (slots[i] & MORSEL_ENTRY_WRITE)
			WRITE_ONCE(slots[i], morsel_entry_read_only(slots[i]));
	morsel_table_unlock(leaf);
	return idle;
}

/* Copy the frames of @from, which is frozen, to those of @to, durably. */
static int leaf_copy(struct morsel *morsel, struct morsel_node to, struct morsel_node from)
{
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < MORSEL_SLOTS; i++) {
		struct morsel_node old = morsel_table_child(from, i);
		struct morsel_node new = morsel_table_child(to, i);

		if (!old.entry)
			continue;
		err = morsel_frame_copy(new, old) ? -EIO : 0;
		morsel_tree_persist(&morsel->tree, morsel_table_slots(new), MORSEL_NODE_SIZE);
		cond_resched();
	}
	morsel_tree_persist(&morsel->tree, morsel_table_slots(to), MORSEL_NODE_SIZE);
	return err;
}

/*
 * One store replaces @old, so a crash finds that or @new. It is refused if a fault from before
 * the detach, which needs an upper table to linger in, has made an entry writable again.
 */
static int leaf_swap(struct morsel_tree *tree, pgoff_t first, struct morsel_node old,
		     struct morsel_node new)
{
	struct morsel_node parent = morsel_tree_find(tree, first, 2);
	unsigned int i;
	int err = 0;

	if (!parent.entry) {
		morsel_tree_set(tree, first, new);
		return 0;
	}
	morsel_table_lock(parent);
	morsel_table_lock(old);
	for (i = 0; !err && i < MORSEL_SLOTS; i++)
		err = morsel_table_child(old, i).entry & MORSEL_ENTRY_WRITE ? -EBUSY : 0;
	if (!err)	/* Pairs with morsel_table_child(). */
		smp_store_release(morsel_table_slot(parent, first), new.entry);
	morsel_table_unlock(old);
	morsel_table_unlock(parent);
	morsel_tree_persist(tree, morsel_table_slot(parent, first), sizeof(u64));
	return err;
}

static int collapse_leaf(struct morsel_lock *lock, pgoff_t first)
{
	struct morsel *morsel = lock->morsel;
	pgoff_t last = first + MORSEL_SLOTS - 1;
	struct morsel_tree *tree = &morsel->tree;
	struct morsel_node old, new;
	int err = morsel_tree_grow(tree, 1);

	if (err)
		return err;
	morsel_revoke(lock, first, last, MORSEL_LEAVES);
	old = morsel_tree_find(tree, first, 1);
	if (morsel_leaf_as_huge(morsel, first, true) & MORSEL_ENTRY_WRITE)
		return 0;
	err = morsel_huge_alloc(tree, first, &new);
	if (err)
		return err;

	err = -EBUSY;
	if (leaf_freeze(old)) {
		morsel_tree_evict(&morsel->mirror, first, last, true);
		err = leaf_copy(morsel, new, old) ?: leaf_swap(tree, first, old, new);
		/* The frames become writable again as after a snapshot that has gone. */
		if (err) {
			morsel_begin_sharing(morsel);
			morsel_store_wake_sharers(morsel->owner.store);
		}
	}
	morsel_leaf_release(tree, err ? new : old, first);
	return err;
}

static int enable_trees(struct morsel *morsel)
{
	struct morsel_lock lock;
	int err;

	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE);
	err = morsel_huge_enable(morsel);
	if (!err)
		morsel_revoke_all(&lock);
	morsel_unlock(&lock);
	return err;
}

/* Make huge leaves of what lies wholly between @first and @end, and count them in *@leaves. */
int morsel_collapse(struct morsel *morsel, pgoff_t first, pgoff_t end, u64 *leaves)
{
	struct morsel_lock lock;
	int err = 0, busy = 0;

	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	*leaves = 0;
	if (!morsel_may_have_huge(morsel))
		return -EOPNOTSUPP;
	end = ALIGN_DOWN(min(end, morsel_end(morsel)), MORSEL_SLOTS);

	for (first = ALIGN(first, MORSEL_SLOTS); !err && first < end; first += MORSEL_SLOTS) {
		if (fatal_signal_pending(current))
			return -EINTR;
		first = ALIGN_DOWN(morsel_seek(morsel, first, end - 1, true), MORSEL_SLOTS);
		if (first >= end)
			break;
		morsel_lock(&lock, morsel, first, first, MORSEL_EXCLUSIVE);
		err = collapse_leaf(&lock, first);
		morsel_unlock(&lock);
		*leaves += !err;
		if (!err && !morsel->huge)
			err = enable_trees(morsel);
		if (err == -EBUSY) {
			busy = err;
			err = 0;
		}
	}
	return err ?: busy;
}
