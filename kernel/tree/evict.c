// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Eviction and destruction, in post-order: a node leaves its parent after all
 * its children have left it, and is freed only then. The tree is valid after
 * every step. A leaf table that other trees hold too is let go as a whole.
 */
#include "tree/share.h"

/* Frames that leave a leaf table in RAM under one hold of its lock. */
#define EVICT_BATCH	32

static const struct morsel_node nothing;

bool morsel_table_is_empty(struct morsel_node table)
{
	u64 absent = morsel_absent[table.order - 1];
	u64 *slots = morsel_table_slots(table);
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++)
		if (READ_ONCE(slots[i]) != absent)
			return false;
	return true;
}

/* Evict [@first, @last] from @leaf, which is the tree's own and need not be flushed. */
static void leaf_evict(struct morsel_tree *tree, struct morsel_node leaf, u64 first, u64 last)
{
	u64 *slot = morsel_table_slot(leaf, first), *end = slot + (last - first + 1);
	u64 entries[EVICT_BATCH];

	while (slot < end) {
		unsigned int count;

		if (!READ_ONCE(*slot)) {
			slot++;
			first++;
			continue;
		}
		morsel_table_lock(leaf);
		for (count = 0; count < EVICT_BATCH && slot < end; count++, slot++) {
			entries[count] = READ_ONCE(*slot);
			WRITE_ONCE(*slot, 0);
		}
		morsel_table_unlock(leaf);
		if (!tree->is_mirror)
			morsel_frames_release(tree, first, entries, count);
		first += count;
	}
}

/* Evict [@first, @last], which lies under @node. Returns true if @node can go too. */
static bool node_evict(struct morsel_tree *tree, struct morsel_node node, u64 first, u64 last,
		       bool keep_upper)
{
	u64 index, end;

	if (!node.order)
		return true;
	if (node.order == 1 && morsel_node_is_shared(node))
		return last - first == MORSEL_SLOTS - 1;
	if (node.order == 1 && !tree->media_root) {
		leaf_evict(tree, node, first, last);
		cond_resched();
		return morsel_table_is_empty(node);
	}

	for (index = first; index <= last; index = end + 1) {
		struct morsel_node child = morsel_table_child(node, index);

		end = morsel_node_last(child.order, index, last);
		if (!child.entry || !node_evict(tree, child, index, end, keep_upper))
			continue;

		morsel_node_replace(tree, node, index, nothing);
		morsel_node_release(tree, child, index);
	}
	cond_resched();
	return (node.order == 1 || !keep_upper) && morsel_table_is_empty(node);
}

/* Let go of @leaf and the frames in it, unless nobody else holds it: then return true. */
bool morsel_leaf_leave(struct morsel_tree *tree, struct morsel_node leaf, u64 first)
{
	u64 *slots = morsel_table_slots(leaf), frames = 0;
	unsigned int i;

	/* First, as the frames may be freed once we no longer hold their table. */
	for (i = 0; i < MORSEL_SLOTS; i++) {
		/* Pairs with morsel_node_fill(). */
		struct morsel_node frame = { smp_load_acquire(&slots[i]), 0 };

		if (frame.entry) {
			morsel_frame_disown(tree, first + i, frame);
			frames++;
		}
	}
	cond_resched();
	if (morsel_leaf_put(leaf))
		return true;
	morsel_node_account(tree, 1, -1);
	morsel_node_account(tree, 0, -(s64)frames);
	return false;
}

/* Let go of @leaf, which has left the tree with its frames in it. */
void morsel_leaf_release(struct morsel_tree *tree, struct morsel_node leaf, u64 first)
{
	if (morsel_node_is_shared(leaf) && !morsel_leaf_leave(tree, leaf, first))
		return;
	node_evict(tree, leaf, first, first + MORSEL_SLOTS - 1, false);
	morsel_node_free(tree, leaf);
}

/* Let go of @node, which has left the tree at @index. */
void morsel_node_release(struct morsel_tree *tree, struct morsel_node node, u64 index)
{
	if (!node.order) {
		if (!tree->is_mirror)
			morsel_frame_release(tree, index, node);
	} else if (node.order == 1 &&
		   (morsel_node_is_shared(node) || !morsel_table_is_empty(node))) {
		morsel_leaf_release(tree, node, index);
	} else {
		morsel_node_free(tree, node);
	}
}

/**
 * morsel_tree_evict() - free the frames in a range, and the tables that empties
 * @tree: the tree; evict a mirror before its source
 * @first: the first index
 * @last: the last index
 * @keep_upper: free no table above the leaves, as someone may be walking it
 *
 * A shared leaf table that the range covers in part is left as it is. If it has
 * frames in the range, call morsel_tree_unshare_leaf() first.
 */
void morsel_tree_evict(struct morsel_tree *tree, u64 first, u64 last, bool keep_upper)
{
	struct morsel_node root = morsel_tree_root(tree);

	morsel_tree_separate(tree, first, last);
	last = morsel_node_last(root.order, 0, last);
	if (!root.entry || first > last || !node_evict(tree, root, first, last, keep_upper))
		return;
	morsel_node_replace(tree, nothing, 0, nothing);
	morsel_node_release(tree, root, first);
}

/* Whether all the frames under @leaf lie in [@first, @last], a part of its span. */
static bool leaf_is_within(struct morsel_node leaf, u64 first, u64 last)
{
	u64 index;

	/* The lookup wraps around, so this visits the slots after @last and before @first. */
	for (index = last + 1; index < first + MORSEL_SLOTS; index++)
		if (morsel_table_child(leaf, index).entry)
			return false;
	return true;
}

/**
 * morsel_tree_take_range() - the first half of evicting, for a caller that flushes before it frees
 * @tree: the tree
 * @first: the first index
 * @last: the last index
 * @taken: gets the leaf tables that would be left empty, and the frames of the others
 *
 * Shared leaf tables are treated as by morsel_tree_evict(). Upper tables stay.
 *
 * Return: the number of nodes in @taken, each of which needs morsel_node_release().
 */
u64 morsel_tree_take_range(struct morsel_tree *tree, u64 first, u64 last,
			   struct morsel_taken *taken)
{
	u64 count = 0, index, end;

	morsel_tree_separate(tree, first, last);
	for (; first <= last; first = end + 1) {
		struct morsel_node node = morsel_tree_find(tree, first, 1);

		end = morsel_node_last(1, first, last);
		if (node.entry && leaf_is_within(node, first, end)) {
			morsel_tree_set(tree, first, (struct morsel_node){ .order = 1 });
			index = first - first % MORSEL_SLOTS;
			taken[count++] = (struct morsel_taken){ node, index };
			continue;
		}
		if (node.entry && morsel_node_is_shared(node))
			continue;
		/* Without a leaf table, only the root can be a frame, at index 0. */
		if (!node.entry && first)
			continue;
		for (index = first; index <= end; index++) {
			node = morsel_tree_take(tree, index);
			if (node.entry)
				taken[count++] = (struct morsel_taken){ node, index };
		}
	}
	return count;
}
