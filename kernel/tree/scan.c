// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Questions about a range, answered in time proportional to its tables. */
#include "tree/tree.h"

u64 morsel_leaf_count(struct morsel_node leaf)
{
	u64 *slots = morsel_table_slots(leaf), frames = 0;
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++)
		frames += READ_ONCE(slots[i]) & MORSEL_ENTRY_PRESENT;
	return frames;
}

/* Memory fills from either end, so looking at both first usually spares the loop. */
bool morsel_leaf_is_full(struct morsel_node leaf)
{
	u64 *slots = morsel_table_slots(leaf);
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS / 2; i++)
		if (!READ_ONCE(slots[i]) || !READ_ONCE(slots[MORSEL_SLOTS - 1 - i]))
			return false;
	return true;
}

static u64 node_seek(struct morsel_node node, unsigned int order, u64 first, u64 last,
		     bool present)
{
	u64 index, end, found;

	if (!node.entry)
		return present ? last + 1 : first;
	if (node.order <= order)
		return present ? first : last + 1;

	cond_resched();
	for (index = first; index <= last; index = end + 1) {
		end = morsel_node_last(node.order - 1, index, last);
		found = node_seek(morsel_table_child(node, index), order, index, end, present);
		if (found <= end)
			return found;
	}
	return last + 1;
}

static u64 tree_seek(struct morsel_tree *tree, unsigned int order, u64 first, u64 last,
		     bool present)
{
	struct morsel_node root = morsel_tree_root(tree);
	u64 end = morsel_node_last(root.order, 0, last);
	u64 found = first <= end ? node_seek(root, order, first, end, present) : first;

	return present && found > end ? last + 1 : found;
}

/* The first index in [@first, @last] whose frame is @present or not; else @last + 1. */
u64 morsel_tree_seek(struct morsel_tree *tree, u64 first, u64 last, bool present)
{
	return tree_seek(tree, 0, first, last, present);
}

/* The first index in [@first, @last] that has a leaf table; else @last + 1. */
u64 morsel_tree_seek_leaf(struct morsel_tree *tree, u64 first, u64 last)
{
	return tree_seek(tree, 1, first, last, true);
}

/* One step down to @order, as if a lower root had grown above that. */
static struct morsel_node node_towards(struct morsel_node node, unsigned int order, u64 index)
{
	if (node.entry && node.order > order)
		return morsel_table_child(node, index);
	if (index >= morsel_order_frames(order))
		node.entry = 0;
	return node;
}

static u64 node_diff(struct morsel_node a, struct morsel_node b, unsigned int order, u64 first,
		     u64 last, bool differing)
{
	u64 index, end, found;

	if (!((a.entry ^ b.entry) & MORSEL_PHYS_MASK))
		return differing ? last + 1 : first;
	if (!order--)
		return differing ? first : last + 1;

	cond_resched();
	for (index = first; index <= last; index = end + 1) {
		end = morsel_node_last(order, index, last);
		found = node_diff(node_towards(a, order, index), node_towards(b, order, index),
				  order, index, end, differing);
		if (found <= end)
			return found;
	}
	return last + 1;
}

/*
 * The first index in [@first, @last] where the two trees have @differing frames, or
 * the same; else @last + 1. It does not look into a table that they share.
 */
u64 morsel_tree_diff(struct morsel_tree *a, struct morsel_tree *b, u64 first, u64 last,
		     bool differing)
{
	return node_diff(morsel_tree_root(a), morsel_tree_root(b), MORSEL_MAX_ORDER, first, last,
			 differing);
}

static void counts_add(struct morsel_counts *counts, unsigned int order, s64 nodes)
{
	if (order)
		counts->tables += nodes;
	else
		counts->frames += nodes;
}

/* Take @node and all that it holds in [@first, @last] off the @missing. */
static void node_discount(struct morsel_node node, u64 first, u64 last,
			  struct morsel_counts *missing)
{
	u64 index, end;

	if (!node.entry)
		return;
	counts_add(missing, node.order, -1);
	if (!node.order)
		return;

	cond_resched();
	for (index = first; index <= last; index = end + 1) {
		end = morsel_node_last(node.order - 1, index, last);
		node_discount(morsel_table_child(node, index), index, end, missing);
	}
}

/* What populating [@first, @last] under a root of at least @height would allocate. */
struct morsel_counts morsel_tree_missing(struct morsel_tree *tree, u64 first, u64 last,
					 unsigned int height)
{
	struct morsel_node root = morsel_tree_root(tree);
	u64 end = morsel_node_last(root.order, 0, last);
	struct morsel_counts missing = { 0 };
	unsigned int order;

	for (order = 0; order <= height || order <= root.order; order++) {
		unsigned int shift = MORSEL_TABLE_SHIFT * order;

		counts_add(&missing, order, (last >> shift) - (first >> shift) + 1);
		/* Growing stacks tables on the old root, off the paths to the range. */
		if (root.entry && order > root.order && first >> shift)
			missing.tables++;
	}
	if (first <= end)
		node_discount(root, first, end, &missing);
	return missing;
}
