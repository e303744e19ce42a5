/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A tree of page tables. tree/ knows nothing of processes or files, and also
 * compiles in user space.
 *
 * Looking up and populating take no lock and may race freely: a slot only ever
 * goes from absent to present, by compare-and-swap. Evicting undoes that, so
 * the caller keeps everyone else out of the tables that overlap its range.
 *
 * A tree is valid after every store, so it can be on persistent memory. A node is
 * durable before an entry points to it, and is freed only when none durably does.
 */
#ifndef MORSEL_TREE_TREE_H
#define MORSEL_TREE_TREE_H

#include "tree/entry.h"

struct morsel_owner;

/**
 * struct morsel_tree - the root of a morsel, or of a derived tree
 * @root: the root's entry and order in one word, or 0 while there is no node
 * @media_root: the word to use in its place, if the tree is on persistent memory
 * @owner: who pays for the nodes; opaque to tree/
 * @joints: how many of its PMD tables are joint; see joint.c
 * @is_mirror: it is derived, lies in RAM, and has been paid for by its source
 * @has_links: it is derived, and may point to leaf tables of other trees
 * @must_flush: it is on persistent memory, and CPU caches do not survive a power cut
 */
struct morsel_tree {
	u64 root;
	u64 *media_root;
	struct morsel_owner *owner;
	u64 joints;
	bool is_mirror;
	bool has_links;
	bool must_flush;
};

/* Make bytes of a node or of the root durable before any later store. */
static inline void morsel_tree_persist(const struct morsel_tree *tree, const void *start, u64 bytes)
{
	if (tree->must_flush) {
		morsel_flush(start, bytes);
		morsel_fence();
	}
}

static inline u64 *morsel_root_word(struct morsel_tree *tree)
{
	return tree->media_root ?: &tree->root;
}

static inline struct morsel_node morsel_tree_root(struct morsel_tree *tree)
{
	/* Pairs with the exchange in morsel_tree_grow(). */
	return morsel_root_unpack(smp_load_acquire(morsel_root_word(tree)));
}

/* The node of @order that holds @index; its entry is 0 if there is none. */
static inline struct morsel_node morsel_tree_find(struct morsel_tree *tree, u64 index,
						  unsigned int order)
{
	struct morsel_node node = morsel_tree_root(tree);

	if (node.order < order || index >= morsel_order_frames(node.order))
		node.entry = 0;
	while (node.entry && node.order > order)
		node = morsel_table_child(node, index);
	return (struct morsel_node){ node.entry, order };
}

/* Remembers the last table of order 2, while nobody can free that. Starts out zeroed. */
struct morsel_cursor {
	u64 parent;
	u64 index;
};

/* The same for a leaf table, in one step if the last lookup through @cursor was near. */
static inline struct morsel_node morsel_tree_find_leaf(struct morsel_tree *tree,
						       struct morsel_cursor *cursor, u64 index)
{
	if (!cursor->parent || (cursor->index ^ index) >= morsel_order_frames(2))
		*cursor = (struct morsel_cursor){ morsel_tree_find(tree, index, 2).entry, index };
	if (!cursor->parent)
		return morsel_tree_find(tree, index, 1);
	return morsel_table_child((struct morsel_node){ cursor->parent, 2 }, index);
}

/* What tree/ needs from a source of frames. A new node is all zeroes, durably. */
int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node);
void morsel_node_free(struct morsel_tree *tree, struct morsel_node node);
/* Held to change a slot of @table that is not absent, as other walkers of page tables expect. */
void morsel_table_lock(struct morsel_node table);
void morsel_table_unlock(struct morsel_node table);

/* tree.c */
void morsel_table_clear(struct morsel_node table);
struct morsel_node morsel_tree_flush(struct morsel_tree *tree, u64 index);
bool morsel_node_fill(struct morsel_tree *tree, struct morsel_node table, u64 index,
		      struct morsel_node node);
bool morsel_node_fill_leaf(struct morsel_tree *tree, struct morsel_node parent, u64 index,
			   struct morsel_node leaf);
bool morsel_node_extend(struct morsel_tree *tree, struct morsel_node *at, u64 index,
			unsigned int order, struct morsel_node *spare);
int morsel_spare_renew(struct morsel_tree *tree, u64 index, unsigned int order,
		       struct morsel_node *spare);
void morsel_spare_drop(struct morsel_tree *tree, struct morsel_node *spare);
int morsel_tree_populate(struct morsel_tree *tree, u64 index, unsigned int height,
			 struct morsel_node *node);
int morsel_tree_grow(struct morsel_tree *tree, unsigned int height);
void morsel_node_replace(struct morsel_tree *tree, struct morsel_node parent, u64 index,
			 struct morsel_node node);
void morsel_tree_set(struct morsel_tree *tree, u64 index, struct morsel_node node);
struct morsel_node morsel_tree_take(struct morsel_tree *tree, u64 index);

/* derive.c */
enum morsel_copy_rights { MORSEL_COPY_READ_ONLY, MORSEL_COPY_WRITABLE, MORSEL_COPY_EXECUTABLE };

bool morsel_derived_is_link(struct morsel_tree *tree, struct morsel_node leaf);
int morsel_derived_fill(struct morsel_tree *tree, u64 index, unsigned int height,
			struct morsel_node *leaf);
void morsel_derived_copy(struct morsel_node leaf, u64 index, const u64 *from, unsigned int count,
			 enum morsel_copy_rights rights);
int morsel_tree_mirror(struct morsel_tree *mirror, struct morsel_tree *source, u64 index);
u64 morsel_derived_clear(struct morsel_tree *tree, u64 first, u64 last);

/* evict.c */

/* A frame or a leaf table that has left its tree, and the first index that it had there. */
struct morsel_taken {
	struct morsel_node node;
	u64 index;
};

bool morsel_table_is_empty(struct morsel_node table);
bool morsel_leaf_leave(struct morsel_tree *tree, struct morsel_node leaf, u64 first);
void morsel_leaf_release(struct morsel_tree *tree, struct morsel_node leaf, u64 first);
void morsel_tree_evict(struct morsel_tree *tree, u64 first, u64 last, bool keep_upper);
u64 morsel_tree_take_range(struct morsel_tree *tree, u64 first, u64 last,
			   struct morsel_taken *taken);
void morsel_node_release(struct morsel_tree *tree, struct morsel_node node, u64 index);

/* scan.c */
struct morsel_counts {
	u64 frames;
	u64 tables;
};

u64 morsel_leaf_count(struct morsel_node leaf);
bool morsel_leaf_is_full(struct morsel_node leaf);
u64 morsel_tree_seek(struct morsel_tree *tree, u64 first, u64 last, bool present);
u64 morsel_tree_seek_leaf(struct morsel_tree *tree, u64 first, u64 last);
u64 morsel_tree_diff(struct morsel_tree *a, struct morsel_tree *b, u64 first, u64 last,
		     bool differing);
struct morsel_counts morsel_tree_missing(struct morsel_tree *tree, u64 first, u64 last,
					 unsigned int height);

#endif /* MORSEL_TREE_TREE_H */
