// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lookup and lock-free population, after section 3.4 of Halbuer's thesis. */
#include "tree/tree.h"

u64 morsel_absent[MORSEL_MAX_ORDER];

/* Turn a zeroed table that nobody sees yet into one whose nodes are all absent. */
void morsel_table_clear(struct morsel_node table)
{
	u64 absent = morsel_absent[table.order - 1];
	u64 *slots = morsel_table_slots(table);
	unsigned int i;

	for (i = 0; absent && i < MORSEL_SLOTS; i++)
		slots[i] = absent;
}

/* The entry by which a new @node goes into a tree. */
static u64 new_entry(struct morsel_tree *tree, struct morsel_node node)
{
	if (node.order || !tree->must_flush)
		return node.entry;
	return morsel_entry_read_only(node.entry) | MORSEL_ENTRY_UNFLUSHED;
}

/**
 * morsel_tree_flush() - make a new frame's path durable, and the frame writable
 * @tree: the tree
 * @index: where the frame is
 *
 * The MMU finds an entry before it is flushed. Another thread could write the frame,
 * flush that and count on it, and a power cut still lose the entry. So a frame goes in
 * read-only, and marked as unflushed. The thread that put it there calls this, as may any other.
 *
 * Return: the frame.
 */
struct morsel_node morsel_tree_flush(struct morsel_tree *tree, u64 index)
{
	for (;;) {
		struct morsel_node node = morsel_tree_root(tree);
		u64 *word = morsel_root_word(tree);

		/* A flush is not ordered after the loads by which the path was found. */
		smp_mb();
		morsel_flush(word, sizeof(*word));
		for (; node.order; node = morsel_table_child(node, index)) {
			word = morsel_table_slot(node, index);
			morsel_flush(word, sizeof(*word));
		}
		morsel_fence();
		if (!(node.entry & MORSEL_ENTRY_UNFLUSHED))
			return node;
		/* Never flushed: mounting derives these bits. */
		cmpxchg(word, node.entry, morsel_entry_writable(node.entry));
	}
}

/* Put the new @node into @table, if the slot for @index is absent; else return false. */
bool morsel_node_fill(struct morsel_tree *tree, struct morsel_node table, u64 index,
		      struct morsel_node node)
{
	u64 *slot = morsel_table_slot(table, index), absent = morsel_absent[node.order];

	if (cmpxchg(slot, absent, new_entry(tree, node)) != absent)
		return false;
	if (node.order)
		morsel_tree_persist(tree, slot, sizeof(*slot));
	else if (tree->must_flush)
		morsel_tree_flush(tree, index);
	return true;
}

/* The same for a new @leaf table that has new frames in it, and starts at @index. */
bool morsel_node_fill_leaf(struct morsel_tree *tree, struct morsel_node parent, u64 index,
			   struct morsel_node leaf)
{
	u64 *slots = morsel_table_slots(leaf);
	unsigned int i;

	for (i = 0; tree->must_flush && i < MORSEL_SLOTS; i++)
		if (slots[i])
			slots[i] = new_entry(tree, (struct morsel_node){ slots[i], 0 });
	morsel_tree_persist(tree, slots, MORSEL_NODE_SIZE);
	if (!morsel_node_fill(tree, parent, index, leaf))
		return false;
	if (!tree->must_flush)
		return true;

	/* The others have the same path, and their entries were durable before it was. */
	morsel_tree_flush(tree, index);
	for (i = 1; i < MORSEL_SLOTS; i++) {
		u64 old = READ_ONCE(slots[i]);

		if (old & MORSEL_ENTRY_UNFLUSHED)
			cmpxchg(&slots[i], old, morsel_entry_writable(old));
	}
	return true;
}

/**
 * morsel_node_extend() - follow a path down, mending one gap on the way
 * @tree: the tree
 * @at: the node to start from; set to the last node reached
 * @index: where the path leads
 * @order: the order to stop at
 * @spare: a node to put into the gap if its order fits; its entry is 0 once used
 *
 * Return: true if it reached @order, false if the child of @at is absent.
 */
bool morsel_node_extend(struct morsel_tree *tree, struct morsel_node *at, u64 index,
			unsigned int order, struct morsel_node *spare)
{
	while (at->order > order) {
		struct morsel_node child = morsel_table_child(*at, index);

		if (child.entry) {
			*at = child;
			continue;
		}
		if (!spare->entry || spare->order != child.order)
			return false;
		/* The loser of a race finds the winner's node on its next turn. */
		if (morsel_node_fill(tree, *at, index, *spare))
			spare->entry = 0;
	}
	if (at->entry & MORSEL_ENTRY_UNFLUSHED)
		*at = morsel_tree_flush(tree, index);
	return true;
}

void morsel_spare_drop(struct morsel_tree *tree, struct morsel_node *spare)
{
	if (spare->entry)
		morsel_node_free(tree, *spare);
	spare->entry = 0;
}

/* Make @spare a new, empty node of @order for the path to @index. */
int morsel_spare_renew(struct morsel_tree *tree, u64 index, unsigned int order,
		       struct morsel_node *spare)
{
	int err;

	morsel_spare_drop(tree, spare);
	spare->order = order;
	err = morsel_node_alloc(tree, index, spare);
	if (!err && order && morsel_absent[order - 1]) {
		morsel_table_clear(*spare);
		morsel_tree_persist(tree, morsel_table_slots(*spare), MORSEL_NODE_SIZE);
	}
	return err;
}

/*
 * Give the tree a root of at least @height. The old root becomes the first
 * child of the new one, so whoever has a subtree attached keeps it.
 */
int morsel_tree_grow(struct morsel_tree *tree, unsigned int height)
{
	for (;;) {
		struct morsel_node old = morsel_tree_root(tree), new = { 0 };
		u64 word = morsel_root_pack(old), next;
		int err;

		if (old.entry && old.order >= height)
			return 0;
		err = morsel_spare_renew(tree, 0, old.entry ? old.order + 1 : height, &new);
		if (err) {
			if (morsel_root_pack(morsel_tree_root(tree)) == word)
				return err;
			continue;
		}
		if (old.entry) {
			*morsel_table_slots(new) = old.entry;
			morsel_tree_persist(tree, morsel_table_slots(new), sizeof(old.entry));
		}
		next = morsel_root_pack((struct morsel_node){ new_entry(tree, new), new.order });
		if (cmpxchg(morsel_root_word(tree), word, next) != word)
			morsel_spare_drop(tree, &new);
		else if (next & MORSEL_ENTRY_UNFLUSHED)
			morsel_tree_flush(tree, 0);
		else
			morsel_tree_persist(tree, morsel_root_word(tree), sizeof(word));
	}
}

/**
 * morsel_tree_populate() - find a node, creating it and its ancestors as needed
 * @tree: the tree
 * @index: an index under the node, which a root of order @height spans
 * @height: the least order that the root shall have
 * @node: in, the order that is wanted; out, the node
 *
 * Return: 0 or the error of morsel_node_alloc(), which may leave empty tables.
 */
int morsel_tree_populate(struct morsel_tree *tree, u64 index, unsigned int height,
			 struct morsel_node *node)
{
	struct morsel_node at, spare = { 0 };
	int err = morsel_tree_grow(tree, height);

	if (err)
		return err;

	at = morsel_tree_root(tree);
	while (!morsel_node_extend(tree, &at, index, node->order, &spare)) {
		err = morsel_spare_renew(tree, index, at.order - 1, &spare);
		/* The last free frame may have gone to a racer for this very slot. */
		if (err && !morsel_table_child(at, index).entry)
			return err;
	}
	morsel_spare_drop(tree, &spare);
	*node = at;
	return 0;
}

/* Put @node, or nothing if its entry is 0, under @parent, or for the root if that is none. */
void morsel_node_replace(struct morsel_tree *tree, struct morsel_node parent, u64 index,
			 struct morsel_node node)
{
	u64 *word = parent.entry ? morsel_table_slot(parent, index) : morsel_root_word(tree);

	if (parent.entry) {
		morsel_table_lock(parent);
		/* Pairs with morsel_table_child(). */
		smp_store_release(word, node.entry ?: morsel_absent[parent.order - 1]);
		morsel_table_unlock(parent);
	} else {
		/* Pairs with morsel_tree_root(). */
		smp_store_release(word, morsel_root_pack(node));
	}
	morsel_tree_persist(tree, word, sizeof(*word));
}

/*
 * Put @node, a frame or a leaf table, or nothing if its entry is 0, in the place
 * of the one at @index. That place exists, or is the root. This needs the same
 * exclusion as evicting; what becomes of the old node is up to the caller.
 */
void morsel_tree_set(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	morsel_node_replace(tree, morsel_tree_find(tree, index, node.order + 1), index, node);
}

/* Take the frame at @index, if there is one, out of a tree that keeps all its tables. */
struct morsel_node morsel_tree_take(struct morsel_tree *tree, u64 index)
{
	struct morsel_node leaf = morsel_tree_find(tree, index, 1), frame;

	frame = leaf.entry ? morsel_table_child(leaf, index) : morsel_tree_find(tree, index, 0);
	if (frame.entry)
		morsel_node_replace(tree, leaf, index, (struct morsel_node){ 0 });
	return (struct morsel_node){ frame.entry, 0 };
}
