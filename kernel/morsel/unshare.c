// SPDX-License-Identifier: GPL-2.0
/* Copy on write: giving a morsel its own leaf table, and then its own frame. */
#include <linux/delay.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "morsel/revoke.h"
#include "trace.h"

/* Milliseconds that a write in a full store waits for a frame to become its own. */
#define PATIENCE_MS	500

/* Returns false if nothing may be read through the leaf table at @index until it is unshared. */
bool morsel_protect_leaf(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node leaf;

	if (!morsel_may_share(morsel))
		return true;
	leaf = morsel_tree_find(&morsel->tree, index, 1);
	return !leaf.entry || morsel_leaf_protect(leaf);
}

/* Whether a mapping may have the zero page at @index. */
static bool hole_is_shown(struct morsel *morsel, pgoff_t index)
{
	return morsel_shows_holes(morsel) && !morsel_tree_find(&morsel->tree, index, 0).entry;
}

/* Whether morsel_unshare() must come before the frame or the hole at @index is used. */
bool morsel_must_unshare(struct morsel *morsel, pgoff_t index, bool write)
{
	morsel_assert_locked(morsel);
	return (morsel_may_share(morsel) && morsel_tree_must_unshare(&morsel->tree, index, write)) ||
	       hole_is_shown(morsel, index);
}

/* Give the morsel a leaf table of its own at @index. @lock is exclusive. */
int morsel_unshare_leaf(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel_node leaf = morsel_tree_find(&lock->morsel->tree, index, 1);

	if (!leaf.entry || (morsel_leaf_protect(leaf) && !morsel_node_is_shared(leaf)))
		return 0;
	trace_morsel_copy(lock->morsel, ALIGN_DOWN(index, MORSEL_SLOTS), index | (MORSEL_SLOTS - 1),
			  false);
	morsel_revoke(lock, index, index, MORSEL_LEAVES);
	return morsel_tree_unshare_leaf(&lock->morsel->tree, index);
}

/*
 * Break before make; in place if possible, as a detach costs each process more than the copy.
 * On a device the entry must never be empty, or a crash would leave a hole.
 */
static void replace_frame(struct morsel_lock *lock, pgoff_t index, struct morsel_node old,
			  struct morsel_node new)
{
	struct morsel *morsel = lock->morsel;
	bool in_place = !morsel_is_persistent(morsel) &&
			!morsel_frame_is_mapped(morsel_entry_page(old.entry)) &&
			!(morsel_has_huge(morsel) && morsel_huge_is_mapped(morsel, index));

	trace_morsel_copy(morsel, index, index, in_place);
	if (in_place) {
		morsel_take_frame(morsel, index);
		morsel_revoke(lock, index, index, MORSEL_IN_PLACE);
	} else {
		morsel_revoke(lock, index, index, 0);
		morsel_tree_take(&morsel->mirror, index);
	}
	morsel_tree_set(&morsel->tree, index, new);
	morsel_frame_release(&morsel->tree, index, old);
}

/* A reference may have been taken through a snapshot, and must not see our writes. */
static bool may_adopt(struct morsel *morsel, pgoff_t index, struct page *page, struct page *held)
{
	return morsel_frame_is_idle(page, held == compound_head(page)) &&
	       morsel_frame_claim(&morsel->owner, index, page);
}

/* More rights need no flush: a stale entry faults, and the fault drops it. */
static bool adopt_frame(struct morsel_lock *lock, pgoff_t index, struct morsel_node frame,
			struct page *held)
{
	struct page *page = morsel_entry_page(frame.entry);
	struct morsel *morsel = lock->morsel;

	/* The reference is on the head page, and stays there if the folio is split. */
	held = held ? compound_head(held) : NULL;
	if (morsel_frame_is_large(page) &&
	    (morsel_folio_has_waste(page_folio(page)) || !may_adopt(morsel, index, page, held)))
		morsel_folio_split(lock, index, index, held);
	/* Private PTEs hold references. Zapping them is cheaper than a copy, which would too. */
	if (morsel_frame_is_mapped(page))
		morsel_revoke(lock, index, index, 0);
	if (!may_adopt(morsel, index, page, held))
		return false;
	frame.entry = morsel_entry_writable(frame.entry);
	morsel_tree_set(&morsel->tree, index, frame);
	return true;
}

/* Whether a full store permits a copy of @frame. */
static bool copy_is_paid(struct morsel *morsel, struct morsel_node frame)
{
	if (morsel_node_is_shared(frame))
		return morsel_tree_is_covered(&morsel->tree);
	/* The store pays for the rest of a folio for a while yet, but RAM can be overdrawn. */
	return morsel_frame_frees_block(&morsel->owner, frame) ||
	       (READ_ONCE(morsel->sharing.promises) && !morsel->owner.source->ops->owns_pages);
}

/* Make the read-only @frame at @index writable, or else replace it by a copy. */
static int own_frame(struct morsel_lock *lock, pgoff_t index, struct morsel_node frame,
		     struct page *held)
{
	bool is_shared = morsel_node_is_shared(frame);
	struct morsel *morsel = lock->morsel;
	struct morsel_node copy = frame;
	int err;

	if (!is_shared && adopt_frame(lock, index, frame, held))
		return 0;
	err = morsel_frame_duplicate(&morsel->tree, index, &copy, copy_is_paid(morsel, frame));
	if (err)
		return err;
	replace_frame(lock, index, frame, copy);
	if (is_shared)
		morsel_uncover(morsel, 1);
	return 0;
}

/**
 * morsel_unshare() - clear the way for filling a hole, or for a write
 * @lock: exclusive
 * @index: where
 * @write: whether a frame that is there must become writable
 * @held: a frame to which the caller has a reference, or NULL
 *
 * Return: 0 or an error.
 */
int morsel_unshare(struct morsel_lock *lock, pgoff_t index, bool write, struct page *held)
{
	struct morsel *morsel = lock->morsel;
	struct morsel_node frame;
	unsigned int waited;
	int err;

	/* The zero page must go before the hole is filled, perhaps by a huge leaf. */
	if (hole_is_shown(morsel, index)) {
		pgoff_t around = morsel_has_huge(morsel) ? MORSEL_SLOTS - 1 : 0;

		morsel_revoke(lock, index & ~around, index | around, 0);
	}
	if (!morsel_may_share(morsel) || !morsel_tree_must_unshare(&morsel->tree, index, write))
		return 0;
	err = morsel_unshare_leaf(lock, index);
	frame = morsel_tree_find(&morsel->tree, index, 0);
	if (err || !write || !frame.entry)
		return err;
	/* A fault has filled the hole meanwhile. */
	if (frame.entry & MORSEL_ENTRY_UNFLUSHED)
		frame = morsel_tree_flush(&morsel->tree, index);
	if (frame.entry & MORSEL_ENTRY_WRITE)
		return 0;

	/*
	 * A device has no block to spare for a moment. The frame's other holder may be using the
	 * one that was kept for the two of us, or I/O may have yet to drop its reference.
	 */
	for (waited = 0;; waited++) {
		err = own_frame(lock, index, frame, held);
		if (err != -ENOSPC || waited == PATIENCE_MS || fatal_signal_pending(current) ||
		    (morsel_node_is_shared(frame) && !morsel_tree_is_covered(&morsel->tree)))
			return err;
		if (!waited)
			morsel_drain_all_cpus();
		fsleep(USEC_PER_MSEC);
	}
}

static int unshare_edge(struct morsel *morsel, pgoff_t index)
{
	struct morsel_lock lock;
	int err;

	if (!morsel_may_share(morsel) || !(index % MORSEL_SLOTS))
		return 0;
	morsel_lock(&lock, morsel, index, index, MORSEL_EXCLUSIVE);
	err = morsel_unshare_leaf(&lock, index);
	morsel_unlock(&lock);
	return err;
}

/* Get ready to evict from @first up to @end: a shared leaf table cannot be cut. */
int morsel_unshare_edges(struct morsel *morsel, pgoff_t first, pgoff_t end)
{
	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	return unshare_edge(morsel, first) ?: unshare_edge(morsel, end);
}

/* Before the frame at @index is read. @lock may be dropped. */
int morsel_prepare_read(struct morsel_lock *lock, pgoff_t index)
{
	if (morsel_protect_leaf(lock->morsel, index))
		return 0;
	morsel_relock(lock, false);
	return morsel_protect_leaf(lock->morsel, index) ? 0 : morsel_unshare_leaf(lock, index);
}
