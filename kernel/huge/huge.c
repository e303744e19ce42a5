// SPDX-License-Identifier: GPL-2.0
/* When a morsel gets a huge leaf, and splitting and collapsing one. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "huge/huge.h"

static bool may_have_huge(struct morsel *morsel)
{
	return MORSEL_CAN_HUGE && !morsel_is_explicit(morsel) && !morsel->owner.store->region;
}

/* For a morsel that nobody has mapped yet. An unknown @mode is taken for the default. */
void morsel_adopt_huge_mode(struct morsel *morsel, u32 mode)
{
	if (mode == MORSEL_HUGE_DEFAULT || mode > MORSEL_HUGE_ALWAYS)
		mode = READ_ONCE(morsel->owner.store->huge);
	WRITE_ONCE(morsel->huge, may_have_huge(morsel) ? mode : MORSEL_HUGE_NEVER);
	if (morsel->huge != MORSEL_HUGE_NEVER)
		WRITE_ONCE(morsel->has_fronts, true);
}

int morsel_set_huge(struct morsel *morsel, u32 mode)
{
	bool had_fronts = morsel->has_fronts;

	lockdep_assert_held_write(&morsel->owner.mapping->host->i_rwsem);
	if (!may_have_huge(morsel))
		return -EOPNOTSUPP;
	filemap_invalidate_lock(morsel->owner.mapping);
	morsel_adopt_huge_mode(morsel, mode);
	morsel_save_huge_mode(morsel, mode);
	if (morsel->has_fronts != had_fronts)
		morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
	filemap_invalidate_unlock(morsel->owner.mapping);
	return 0;
}

/* Whether the 2 MiB around @index has neither a leaf table nor a frame. */
static bool is_bare(struct morsel *morsel, pgoff_t index)
{
	index = ALIGN_DOWN(index, MORSEL_SLOTS);
	return !morsel_tree_find(&morsel->tree, index, 1).entry &&
	       !morsel_tree_find(&morsel->tree, index, 0).entry;
}

/* A call is about to populate up to @end, which may lie past the end of the file. */
void morsel_growth_begin(struct morsel *morsel, pgoff_t end)
{
	pgoff_t whole = ALIGN(end, MORSEL_SLOTS);
	bool bare;

	lockdep_assert_held_write(&morsel->owner.mapping->host->i_rwsem);
	morsel->growing_to = end;
	if (morsel->huge != MORSEL_HUGE_ALWAYS || end <= morsel_end(morsel) || whole == end ||
	    whole <= morsel->reserved_end)
		return;
	filemap_invalidate_lock_shared(morsel->owner.mapping);
	bare = is_bare(morsel, end);
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	if (bare)
		morsel_hide_past_end(morsel, whole);
}

void morsel_growth_end(struct morsel *morsel)
{
	morsel->growing_to = 0;
}

/* Whether a range that lacks @missing may get huge leaves at its edges, which reach beyond it. */
bool morsel_huge_edges_fit(struct morsel *morsel, struct morsel_census missing)
{
	missing.frames += 2 * MORSEL_SLOTS;
	missing.tables++;
	return morsel->huge == MORSEL_HUGE_NEVER || morsel_owner_fits(&morsel->owner, missing);
}

/* Try to fill the 2 MiB around @index at once. All racers allocate, and one succeeds. */
void morsel_populate_huge(struct morsel *morsel, pgoff_t index, unsigned int use)
{
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS), end = morsel_end(morsel);
	unsigned int height = max(morsel_height(morsel, index), 2U);
	struct morsel_node parent = { .order = 2 }, leaf;

	if (use & MORSEL_PAST_END)
		end = max3(end, morsel->reserved_end, morsel->growing_to);
	if (first + MORSEL_SLOTS > end || !is_bare(morsel, first) ||
	    morsel_huge_alloc(&morsel->tree, first, &leaf))
		return;
	if (morsel_tree_populate(&morsel->tree, first, height, &parent) ||
	    !morsel_node_fill_leaf(&morsel->tree, parent, first, leaf))
		morsel_leaf_release(&morsel->tree, leaf, first);
}

/**
 * morsel_split() - let frames that are part of a folio be freed one by one, if they can be
 * @morsel: the morsel, whose lock the caller holds for writing
 * @first: the first index of those frames
 * @last: the last one, in the same leaf table
 * @held: a frame to which the caller has a reference, or NULL
 */
void morsel_split(struct morsel *morsel, pgoff_t first, pgoff_t last, struct page *held)
{
	pgoff_t start = ALIGN_DOWN(first, MORSEL_SLOTS), end = start + MORSEL_SLOTS - 1;
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	struct folio *folio = NULL;

	if (!leaf.entry || !READ_ONCE(morsel->owner.store->has_folios))
		return;
	for (; first <= last; first++) {
		struct page *page = morsel_find(morsel, first);
		unsigned int refs;

		if (!page || !PageCompound(page) || page_folio(page) == folio)
			continue;
		folio = page_folio(page);
		refs = held && page_folio(held) == folio;
		if (!morsel_huge_may_split(folio, leaf, refs))
			continue;
		/* A MAP_PRIVATE fault looks the folio up again to unlock it. No other can begin. */
		folio_lock(folio);
		folio_unlock(folio);
		morsel_revoke_frames(morsel, start, end);
		morsel_tree_evict(&morsel->mirror, start, end, true);
		morsel_huge_split(&morsel->owner, folio, leaf, start, refs);
	}
}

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

static int collapse_leaf(struct morsel *morsel, pgoff_t first)
{
	pgoff_t last = first + MORSEL_SLOTS - 1;
	struct morsel_tree *tree = &morsel->tree;
	struct morsel_node old, new;
	int err = morsel_tree_grow(tree, 1);

	if (err)
		return err;
	morsel_revoke(morsel, first, last);
	old = morsel_tree_find(tree, first, 1);
	if (morsel_huge_entry(&morsel->owner, old, true))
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

/* Make huge leaves of what lies wholly between @first and @end, and count them in *@leaves. */
int morsel_collapse(struct morsel *morsel, pgoff_t first, pgoff_t end, u64 *leaves)
{
	struct address_space *mapping = morsel->owner.mapping;
	int err = 0, busy = 0;

	lockdep_assert_held_write(&mapping->host->i_rwsem);
	*leaves = 0;
	if (!may_have_huge(morsel))
		return -EOPNOTSUPP;
	end = ALIGN_DOWN(min(end, morsel_end(morsel)), MORSEL_SLOTS);

	for (first = ALIGN(first, MORSEL_SLOTS); !err && first < end; first += MORSEL_SLOTS) {
		if (fatal_signal_pending(current))
			return -EINTR;
		filemap_invalidate_lock(mapping);
		first = ALIGN_DOWN(morsel_tree_seek(&morsel->tree, first, end - 1, true),
				   MORSEL_SLOTS);
		if (first < end) {
			err = collapse_leaf(morsel, first);
			*leaves += !err;
		}
		if (*leaves && !morsel->has_fronts) {
			WRITE_ONCE(morsel->has_fronts, true);
			morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
		}
		filemap_invalidate_unlock(mapping);
		if (err == -EBUSY) {
			busy = err;
			err = 0;
		}
	}
	return err ?: busy;
}
