// SPDX-License-Identifier: GPL-2.0
/* The trees of a window: linking leaf tables of members, and copying entries. */
#include "window/window.h"

/* Linking one leaf table links up to this many neighbours that are ready. */
#define AROUND_TABLES	64

/* Whether one leaf table of the member fills the slot at @index exactly, and may be shared. */
static bool may_link(const struct morsel_route *route, pgoff_t index)
{
	index = ALIGN_DOWN(index, MORSEL_SLOTS);
	return index >= route->first && index + MORSEL_SLOTS - 1 <= route->last &&
	       IS_ALIGNED(route->shift, MORSEL_SLOTS) &&
	       !morsel_subtree_obstacle(route->morsel, index + route->shift, 1) &&
	       morsel_leaf_may_be_shown(route->morsel, index + route->shift);
}

static void link_around(struct morsel_tree *tree, struct morsel_tree *source,
			const struct morsel_route *route, pgoff_t index)
{
	pgoff_t start = ALIGN_DOWN(index, AROUND_TABLES * MORSEL_SLOTS);
	pgoff_t last = min(start + AROUND_TABLES * MORSEL_SLOTS - 1, route->last);
	struct morsel_node parent = morsel_tree_find(tree, index, 2);
	struct morsel_lock lock;

	index = max(start, ALIGN(route->first, MORSEL_SLOTS));
	if (!morsel_trylock(&lock, route->morsel, index + route->shift, last + route->shift,
			    MORSEL_SHARED))
		return;
	for (; index <= last; index += MORSEL_SLOTS) {
		struct morsel_node leaf = morsel_tree_find(source, index + route->shift, 1);

		if (leaf.entry && may_link(route, index) && !morsel_leaf_is_exposed(leaf))
			morsel_node_fill(tree, parent, index, leaf);
	}
	morsel_unlock(&lock);
}

/* morsel_derived_copy() for the frames that are not poisoned. */
static void copy_sound(struct morsel_node leaf, pgoff_t index, const u64 *from, unsigned int count,
		       bool writable)
{
	unsigned int start = 0, i;

	for (i = 0; i <= count; i++) {
		u64 entry = i < count ? READ_ONCE(from[i]) : 0;

		if (i < count && !(entry && PageHWPoison(morsel_entry_page(entry))))
			continue;
		if (i > start)
			morsel_derived_copy(leaf, index + start, from + start, i - start,
					    writable ? MORSEL_COPY_WRITABLE :
						       MORSEL_COPY_READ_ONLY);
		start = i + 1;
	}
}

/* Copy the entries for [@first, @last] of the window to @leaf, which is the window's own. */
static void copy_entries(struct morsel_node leaf, const struct morsel_route *route, pgoff_t first,
			 pgoff_t last, bool writable)
{
	pgoff_t index = first + route->shift, end = morsel_end(route->morsel), count;
	struct morsel *morsel = route->morsel;

	end = min(end, last + route->shift + 1);
	morsel_claim_frames(morsel, index, end);
	for (; index < end; index += count) {
		struct morsel_node from = morsel_tree_find(&morsel->tree, index, 1);
		u64 root = from.entry ? 0 : morsel_tree_find(&morsel->tree, index, 0).entry;

		count = from.entry ? morsel_node_last(1, index, end - 1) - index + 1 : 1;
		/* If the leaf table is still exposed, that is left to a fault there. */
		if (from.entry && morsel_may_share(morsel) && morsel_leaf_is_exposed(from))
			continue;
		copy_sound(leaf, index - route->shift,
			   from.entry ? morsel_table_slot(from, index) : &root, count, writable);
	}
}

/**
 * morsel_window_show() - have a tree of a window lead to the frames that are present in a range
 * @window: the window
 * @tree: either of its trees
 * @route: where the range leads; the caller has the range locked all along it
 * @first: the first index
 * @last: the last one, in the same slot of order 1
 *
 * Return: 0, -ENOSPC or -ENOMEM.
 */
int morsel_window_show(struct morsel *window, struct morsel_tree *tree,
		       const struct morsel_route *route, pgoff_t first, pgoff_t last)
{
	bool writable = tree == &window->tree && route->writable &&
			morsel_grant_may_write(route->grant);
	struct morsel *morsel = route->morsel;
	struct morsel_tree *source = writable ? &morsel->tree : &morsel->mirror;
	struct morsel_node leaf = morsel_tree_find(tree, first, 1);
	pgoff_t from = first + route->shift, to = last + route->shift;
	bool links;
	int err = 0;

	/* The range lies in two leaf tables of the member at most, and in one if that is linked. */
	morsel_protect_leaf(morsel, to);
	if (!morsel_protect_leaf(morsel, from) && may_link(route, first))
		return 0;
	if (writable)
		morsel_mark_written(morsel, MORSEL_TIMES_DUE | MORSEL_FLUSH_DUE);
	else
		WRITE_ONCE(morsel->has_readers, true);

	links = leaf.entry ? morsel_derived_is_link(tree, leaf) :
		may_link(route, first) && morsel_tree_find(&morsel->tree, from, 1).entry;
	if (links && !writable)
		err = morsel_update_mirror(morsel, from);
	if (!err && !leaf.entry &&
	    (links || morsel_tree_seek(&morsel->tree, from, to, true) <= to)) {
		/* A racer on the same route may fill the slot, but nobody empties it. */
		leaf.entry = links ? morsel_tree_find(source, from, 1).entry : 0;
		err = morsel_derived_fill(tree, first, morsel_height(window, 0), &leaf);
		if (err > 0)
			link_around(tree, source, route, first);
	}
	if (err < 0)
		return err;
	if (leaf.entry && !morsel_derived_is_link(tree, leaf))
		copy_entries(leaf, route, first, last, writable);
	return 0;
}

/* Empty [@first, @last], and unlink the leaf tables that overlap it. The caller flushes. */
void morsel_window_clear(struct morsel *window, pgoff_t first, pgoff_t last)
{
	morsel_derived_clear(&window->tree, first, last);
	morsel_derived_clear(&window->mirror, first, last);
}
