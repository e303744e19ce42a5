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
	if (morsel_may_share(morsel) && morsel_tree_must_unshare(&morsel->tree, index, write))
		return true;
	return hole_is_shown(morsel, index);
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

/* Whether the frame at @index, which is @page, can be replaced without a detach. */
static bool may_replace_in_place(struct morsel *morsel, pgoff_t index, struct page *page)
{
	/* On a device the entry must never be empty, or a crash would leave a hole. */
	return !morsel_is_persistent(morsel) && !morsel_frame_is_mapped(page) &&
	       !morsel_leaf_mirrors_cover(morsel, index, index) &&
	       !(morsel_has_huge(morsel) && morsel_huge_is_mapped(morsel, index));
}

/* Put @count @copies in the places of the frames from @first on: break before make. */
static void replace_frames(struct morsel_lock *lock, pgoff_t first, const u64 *copies,
			   unsigned int count, bool in_place)
{
	struct morsel *morsel = lock->morsel;
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	u64 old[MORSEL_COPY_RUN];
	unsigned int i;

	trace_morsel_copy(morsel, first, first + count - 1, in_place);
	for (i = 0; i < count; i++) {
		old[i] = morsel_table_child(leaf, first + i).entry;
		if (in_place)
			morsel_take_frame(morsel, first + i);
	}
	morsel_revoke(lock, first, first + count - 1,
		      in_place ? MORSEL_IN_PLACE | MORSEL_NO_PTES : 0);
	for (i = 0; i < count; i++) {
		if (!in_place)
			morsel_tree_take(&morsel->mirror, first + i);
		morsel_node_replace(&morsel->tree, leaf, first + i,
				    (struct morsel_node){ copies[i] });
		morsel_frame_release(&morsel->tree, first + i, (struct morsel_node){ old[i] });
	}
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
	replace_frames(lock, index, &copy.entry, 1,
		       may_replace_in_place(morsel, index, morsel_entry_page(frame.entry)));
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

/* Make those frames of @leaf writable that need nothing else. Returns whether that was all. */
bool morsel_adopt_named_frames(struct morsel *morsel, struct morsel_node leaf, pgoff_t first)
{
	u64 *slots = morsel_table_slots(leaf);
	bool is_done = true;
	unsigned int i;

	morsel_table_lock(leaf);
	for (i = 0; i < MORSEL_SLOTS; i++) {
		u64 entry = READ_ONCE(slots[i]);
		struct page *page = morsel_entry_page(entry);

		if (!entry || entry & MORSEL_ENTRY_WRITE)
			continue;
		if (morsel_frame_is_large(page) || morsel_frame_is_shared(entry) ||
		    page_ref_count(page) != 1 ||
		    !morsel_page_seems_named(page, morsel->owner.name, first + i))
			is_done = false;
		else
			WRITE_ONCE(slots[i], morsel_entry_writable(entry));
	}
	morsel_table_unlock(leaf);
	return is_done;
}

/* morsel_unshare() for a write to each frame of the leaf table at @first, which is not shared. */
int morsel_own_frames(struct morsel_lock *lock, pgoff_t first)
{
	struct morsel *morsel = lock->morsel;
	struct morsel_node leaf;
	int err = morsel_unshare_leaf(lock, first);
	pgoff_t index;

	leaf = morsel_tree_find(&morsel->tree, first, 1);
	if (!err && !morsel_is_persistent(morsel) && morsel_adopt_named_frames(morsel, leaf, first))
		return 0;
	for (index = first; index < first + MORSEL_SLOTS && (!err || err == -EHWPOISON); index++) {
		struct morsel_node frame = morsel_table_child(leaf, index);
		struct page *page;

		if (!frame.entry || frame.entry & MORSEL_ENTRY_WRITE)
			continue;
		page = morsel_entry_page(frame.entry);
		/* Without the lookups, for a frame that only lacks our name. */
		if (!morsel_frame_is_large(page) && !morsel_node_is_shared(frame) &&
		    !(frame.entry & MORSEL_ENTRY_UNFLUSHED) &&
		    may_adopt(morsel, index, page, NULL)) {
			frame.entry = morsel_entry_writable(frame.entry);
			morsel_node_replace(&morsel->tree, leaf, index, frame);
		} else {
			err = morsel_unshare(lock, index, true, NULL) ?: err;
		}
	}
	return err;
}

/* Whether two runs' worth of frames before @index are all writable. */
static bool continues_rewrite(struct morsel *morsel, pgoff_t index)
{
	struct morsel_cursor cursor = { 0 };
	pgoff_t at;

	if (index < 2 * MORSEL_COPY_RUN)
		return false;
	/* The leaf table before ours is not locked, but is freed by RCU. */
	guard(rcu)();
	for (at = index - 2 * MORSEL_COPY_RUN; at < index; at++) {
		struct morsel_node leaf = morsel_tree_find_leaf(&morsel->tree, &cursor, at);

		if (!leaf.entry || !(morsel_table_child(leaf, at).entry & MORSEL_ENTRY_WRITE) ||
		    morsel_leaf_is_exposed(leaf))
			return false;
	}
	return true;
}

/*
 * For a write fault at @index. Each copy interrupts every CPU that runs a mapper, so a program
 * that rewrites page after page gets the rest of an aligned run for one flush.
 * @lock is exclusive. Returns how many frames it has copied, which may be none.
 */
unsigned int morsel_copy_run(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel *morsel = lock->morsel;
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);
	u64 copies[MORSEL_COPY_RUN];
	pgoff_t end = min(ALIGN(index + 1, MORSEL_COPY_RUN), morsel_end(morsel));
	unsigned int count;

	if (!leaf.entry || !continues_rewrite(morsel, index) || morsel_node_is_shared(leaf) ||
	    morsel_leaf_is_exposed(leaf) || !morsel_store_is_roomy(morsel->owner.store))
		return 0;
	for (count = 0; index + count < end; count++) {
		struct morsel_node frame = morsel_table_child(leaf, index + count);

		if (!frame.entry || !morsel_node_is_shared(frame) ||
		    !may_replace_in_place(morsel, index, morsel_entry_page(frame.entry)) ||
		    morsel_frame_duplicate(&morsel->tree, index + count, &frame, false))
			break;
		copies[count] = frame.entry;
	}
	if (count) {
		replace_frames(lock, index, copies, count, true);
		morsel_uncover(morsel, count);
	}
	return count;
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
