// SPDX-License-Identifier: GPL-2.0
/* The tables of a window: linking leaf tables of members, copying entries, and clearing both. */
#include <linux/pagemap.h>

#include "window/window.h"

/* Linking one leaf table links up to this many neighbours that are ready. */
#define AROUND_TABLES	64

static struct folio *leaf_folio(struct morsel_node leaf)
{
	return page_folio(morsel_entry_page(leaf.entry));
}

/* Tells a window's own leaf table from a member's, by a flag that is free on tables. */
static bool leaf_is_own(struct morsel_node leaf)
{
	return folio_test_mappedtodisk(leaf_folio(leaf));
}

static int add_own_leaf(struct morsel_tree *tree, struct morsel_node parent, pgoff_t index)
{
	struct morsel_node leaf = { 0 };
	int err = morsel_spare_renew(tree, index, 1, &leaf);

	if (err)
		return err;
	folio_set_mappedtodisk(leaf_folio(leaf));
	if (!morsel_node_fill(tree, parent, index, leaf))
		morsel_spare_drop(tree, &leaf);
	return 0;
}

/* Whether one leaf table of the member fills the slot at @index exactly, and may be shared. */
static bool may_link(const struct morsel_route *route, pgoff_t index)
{
	index = ALIGN_DOWN(index, MORSEL_SLOTS);
	return index >= route->first && index + MORSEL_SLOTS - 1 <= route->last &&
	       IS_ALIGNED(route->shift, MORSEL_SLOTS) &&
	       morsel_may_attach(route->morsel, index + route->shift, 1) &&
	       morsel_leaf_may_be_shown(route->morsel, index + route->shift);
}

/* Link the member's leaf table at @index, which exists. One that is linked catches up. */
static int link_leaf(struct morsel_tree *tree, struct morsel_node parent,
		     const struct morsel_route *route, pgoff_t index, bool writable)
{
	struct morsel_tree *source = writable ? &route->morsel->tree : &route->morsel->mirror;
	pgoff_t start = ALIGN_DOWN(index, AROUND_TABLES * MORSEL_SLOTS), at;
	bool is_new = !morsel_table_child(parent, index).entry;
	int err = 0;

	if (!writable)
		err = morsel_update_mirror(route->morsel, index + route->shift);
	if (err || !is_new)
		return err;

	WRITE_ONCE(route->member->has_linked, true);
	morsel_node_fill(tree, parent, index, morsel_tree_find(source, index + route->shift, 1));
	for (at = start; at < start + AROUND_TABLES * MORSEL_SLOTS; at += MORSEL_SLOTS) {
		struct morsel_node leaf = morsel_tree_find(source, at + route->shift, 1);

		if (leaf.entry && may_link(route, at) && !morsel_leaf_is_exposed(leaf))
			morsel_node_fill(tree, parent, at, leaf);
	}
	return 0;
}

/* Copy the entries for [@index, @last] of @morsel, which lie in one leaf table, to @to. */
static void copy_run(u64 *to, struct morsel *morsel, pgoff_t index, pgoff_t last, bool writable)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	/* Protecting it has failed, and is left to a fault there. */
	if (leaf.entry && morsel->may_share && morsel_leaf_is_exposed(leaf))
		return;

	for (; index <= last; index++, to++) {
		u64 entry = leaf.entry ? morsel_table_child(leaf, index).entry :
					 morsel_tree_find(&morsel->tree, index, 0).entry;

		if (!entry || PageHWPoison(morsel_entry_page(entry)))
			continue;
		/* An entry that is there has the same frame, and gains rights at most. */
		if (writable && entry & MORSEL_ENTRY_WRITE)
			WRITE_ONCE(*to, entry);
		else if (!READ_ONCE(*to))
			WRITE_ONCE(*to, morsel_entry_read_only(entry));
	}
}

static void copy_entries(struct morsel_node leaf, const struct morsel_route *route, pgoff_t first,
			 pgoff_t last, bool writable)
{
	pgoff_t index = first + route->shift, end = morsel_end(route->morsel), stop;

	end = min(end, last + route->shift + 1);
	morsel_claim_frames(route->morsel, index, end);
	morsel_table_lock(leaf);
	for (; index < end; index = stop + 1) {
		stop = morsel_node_last(1, index, end - 1);
		copy_run(morsel_table_slot(leaf, index - route->shift), route->morsel, index, stop,
			 writable);
	}
	morsel_table_unlock(leaf);
}

/**
 * morsel_window_show() - have a window's tree lead to the frames that are present in a range
 * @tree: either tree of the window
 * @route: where the range leads; the caller holds every lock on it
 * @first: the first index
 * @last: the last one, in the same slot of order 1
 *
 * Return: 0, -ENOSPC or -ENOMEM.
 */
int morsel_window_show(struct morsel_tree *tree, const struct morsel_route *route, pgoff_t first,
		       pgoff_t last)
{
	struct morsel *window = route->member->window, *morsel = route->morsel;
	bool writable = tree == &window->tree && route->writable &&
			morsel_grant_may_write(route->grant);
	struct morsel_node parent = morsel_tree_find(tree, first, 2), leaf;
	int err = 0;

	lockdep_assert_held(&morsel->owner.mapping->invalidate_lock);
	/* The range lies in two leaf tables of the member at most, and in one if that is linked. */
	morsel_protect_leaf(morsel, last + route->shift);
	if (!morsel_protect_leaf(morsel, first + route->shift) && may_link(route, first))
		return 0;
	if (writable)
		morsel_mark_written(morsel, MORSEL_TIMES_DUE | MORSEL_FLUSH_DUE);
	else
		WRITE_ONCE(morsel->has_readers, true);
	if (!parent.entry)
		err = morsel_tree_populate(tree, first, max(morsel_height(window, 0), 2U), &parent);

	/* A racer on the same route may fill the slot, but nobody empties it. */
	while (!err && !(leaf = morsel_table_child(parent, first)).entry) {
		if (may_link(route, first) &&
		    morsel_tree_find(&morsel->tree, first + route->shift, 1).entry)
			err = link_leaf(tree, parent, route, first, writable);
		else if (morsel_tree_seek(&morsel->tree, first + route->shift, last + route->shift,
					  true) <= last + route->shift)
			err = add_own_leaf(tree, parent, first);
		else
			return 0;
	}
	if (err)
		return err;
	if (!leaf_is_own(leaf))
		return link_leaf(tree, parent, route, first, writable);
	copy_entries(leaf, route, first, last, writable);
	return 0;
}

/*
 * The parent's lock keeps a member from freeing its leaf table under us. The leaf's waits for
 * a walker that is about to take a reference; later ones look at the parent's slot again.
 */
static void clear_leaf(struct morsel_node parent, pgoff_t index, pgoff_t last)
{
	struct morsel_node leaf;

	morsel_table_lock(parent);
	leaf = morsel_table_child(parent, index);
	if (leaf.entry) {
		morsel_table_lock(leaf);
		if (!leaf_is_own(leaf))
			WRITE_ONCE(*morsel_table_slot(parent, index), 0);
		else
			for (; index <= last; index++)
				WRITE_ONCE(*morsel_table_slot(leaf, index), 0);
		morsel_table_unlock(leaf);
	}
	morsel_table_unlock(parent);
}

static void clear_tree(struct morsel_tree *tree, pgoff_t index, pgoff_t last)
{
	while ((index = morsel_tree_seek_leaf(tree, index, last)) <= last) {
		pgoff_t end = morsel_node_last(1, index, last);

		clear_leaf(morsel_tree_find(tree, index, 2), index, end);
		index = end + 1;
	}
}

/* Empty [@first, @last], and unlink the leaf tables that overlap it. The caller flushes. */
void morsel_window_clear(struct morsel *window, pgoff_t first, pgoff_t last)
{
	clear_tree(&window->tree, first, last);
	clear_tree(&window->mirror, first, last);
}
