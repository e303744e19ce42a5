// SPDX-License-Identifier: GPL-2.0
/* Copy on write: giving a morsel its own leaf table, and then its own frame. */
#include <linux/delay.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "huge/huge.h"

/* Milliseconds that a write in a full store waits for a frame to become its own. */
#define PATIENCE_MS	500

/* Returns false if nothing may be read through the leaf table at @index until it is unshared. */
bool morsel_protect_leaf(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node leaf;

	if (!morsel->may_share)
		return true;
	leaf = morsel_tree_find(&morsel->tree, index, 1);
	return !leaf.entry || morsel_leaf_protect(leaf);
}

/* The caller holds the morsel's lock for writing. */
int morsel_unshare_leaf(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	if (!leaf.entry || (morsel_leaf_protect(leaf) && !morsel_node_is_shared(leaf)))
		return 0;
	morsel_revoke(morsel, index, index);
	return morsel_tree_unshare_leaf(&morsel->tree, index);
}

/* Break before make; if it can, without the detach that costs each process more than the copy. */
static void replace_frame(struct morsel *morsel, pgoff_t index, struct morsel_node old,
			  struct morsel_node new)
{
	/* A private entry may be hidden under an attached slot, and only a detach shows it. */
	if (morsel->saved || morsel_frame_is_mapped(morsel_entry_page(old.entry)) ||
	    (morsel->has_fronts && morsel_fronts_are_huge(morsel, index))) {
		morsel_revoke_frames(morsel, index, index);
		morsel_tree_take(&morsel->mirror, index);
		morsel_tree_set(&morsel->tree, index, new);
	} else {
		morsel_empty_begin(morsel, false);
		morsel_empty_slot(morsel, index);
		morsel_revoke_frames(morsel, index, index);
		morsel_tree_set(&morsel->tree, index, new);
		morsel_empty_end(morsel);
	}
	morsel_frame_release(&morsel->tree, index, old);
}

/* A reference may have been taken through a snapshot, and must not see our writes. */
static bool may_adopt(struct morsel *morsel, pgoff_t index, struct page *page, struct page *held)
{
	return morsel_frame_is_idle(page, held == compound_head(page)) &&
	       morsel_frame_claim(&morsel->owner, index, page);
}

/* More rights need no flush: a stale entry faults, and the fault drops it. */
static bool adopt_frame(struct morsel *morsel, pgoff_t index, struct morsel_node frame,
			struct page *held)
{
	struct page *page = morsel_entry_page(frame.entry);

	/* That is where the reference is, also after a split. */
	held = held ? compound_head(held) : NULL;
	if (PageCompound(page) &&
	    (morsel_huge_has_waste(page_folio(page)) || !may_adopt(morsel, index, page, held)))
		morsel_split(morsel, index, index, held);
	/* Private entries are references too. A copy would drop them as well, and need a block. */
	if (morsel_frame_is_mapped(page))
		morsel_revoke_frames(morsel, index, index);
	if (!may_adopt(morsel, index, page, held))
		return false;
	frame.entry = morsel_entry_writable(frame.entry);
	morsel_tree_set(&morsel->tree, index, frame);
	return true;
}

/* Whether a full store permits a copy of @frame. */
static bool copy_is_paid(struct morsel *morsel, struct morsel_node frame)
{
	struct morsel_store *store = morsel->owner.store;

	if (morsel_node_is_shared(frame))
		return morsel->owner.covered;
	/* The store pays for the rest of a folio for a while yet, but RAM can be overdrawn. */
	return morsel_frame_frees_block(&morsel->owner, frame) ||
	       (morsel->promises && !store->pmem && !store->region);
}

/* Make the read-only @frame at @index writable, or else replace it by a copy. */
static int own_frame(struct morsel *morsel, pgoff_t index, struct morsel_node frame,
		     struct page *held)
{
	bool is_shared = morsel_node_is_shared(frame);
	struct morsel_node copy = frame;
	int err;

	if (!is_shared && adopt_frame(morsel, index, frame, held))
		return 0;
	err = morsel_frame_duplicate(&morsel->tree, index, &copy, copy_is_paid(morsel, frame));
	if (err)
		return err;
	replace_frame(morsel, index, frame, copy);
	if (is_shared && morsel->owner.covered)
		morsel_cover_trim(morsel, morsel->owner.covered - 1);
	return 0;
}

/**
 * morsel_unshare() - clear the way for filling a hole, or for a write
 * @morsel: the morsel, whose lock the caller holds for writing
 * @index: where
 * @write: whether a frame that is there must become writable
 * @held: a frame to which the caller has a reference, or NULL
 *
 * Return: 0 or an error.
 */
int morsel_unshare(struct morsel *morsel, pgoff_t index, bool write, struct page *held)
{
	struct morsel_node frame;
	unsigned int waited;
	int err;

	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	/* The zero page must go before the hole is filled, perhaps by a huge leaf. */
	if (morsel_hole_is_shown(morsel, index)) {
		pgoff_t around = morsel->huge == MORSEL_HUGE_NEVER ? 0 : MORSEL_SLOTS - 1;

		morsel_revoke_frames(morsel, index & ~around, index | around);
	}
	if (!morsel->may_share || !morsel_tree_must_unshare(&morsel->tree, index, write))
		return 0;
	err = morsel_unshare_leaf(morsel, index);
	frame = morsel_tree_find(&morsel->tree, index, 0);
	if (err || !write || !frame.entry)
		return err;
	/* A fault has filled the hole meanwhile. */
	if (frame.entry & MORSEL_ENTRY_FRESH)
		frame = morsel_tree_settle(&morsel->tree, index);
	if (frame.entry & MORSEL_ENTRY_WRITE)
		return 0;

	/*
	 * A device has no block to spare for a moment. The frame's other holder may be using the
	 * one that was kept for the two of us, or I/O may have yet to drop its reference.
	 */
	for (waited = 0;; waited++) {
		err = own_frame(morsel, index, frame, held);
		if (err != -ENOSPC || (morsel_node_is_shared(frame) && !morsel->owner.covered) ||
		    waited == PATIENCE_MS || fatal_signal_pending(current))
			return err;
		if (!waited)
			morsel_drain_all_cpus();
		fsleep(USEC_PER_MSEC);
	}
}

/* Get ready to evict from @first up to @end: a shared leaf table cannot be cut. */
int morsel_unshare_edges(struct morsel *morsel, pgoff_t first, pgoff_t end)
{
	int err = 0;

	lockdep_assert_held_write(&morsel->owner.mapping->host->i_rwsem);
	if (!morsel->may_share)
		return 0;
	filemap_invalidate_lock(morsel->owner.mapping);
	if (first % MORSEL_SLOTS)
		err = morsel_unshare_leaf(morsel, first);
	if (!err && end % MORSEL_SLOTS)
		err = morsel_unshare_leaf(morsel, end);
	filemap_invalidate_unlock(morsel->owner.mapping);
	return err;
}

/* Before the frame at @index is read. The morsel's lock, held for reading, may be dropped. */
int morsel_prepare_read(struct morsel *morsel, pgoff_t index)
{
	struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;
	int err;

	if (morsel_protect_leaf(morsel, index))
		return 0;
	up_read(lock);
	down_write(lock);
	err = morsel_protect_leaf(morsel, index) ? 0 : morsel_unshare_leaf(morsel, index);
	downgrade_write(lock);
	return err;
}
