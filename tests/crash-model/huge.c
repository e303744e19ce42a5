// SPDX-License-Identifier: MIT
/*
 * Making huge leaves, after kernel/huge/huge.c. To tree/ one is a leaf table that has its frames
 * before it goes into the tree. The device is too small for 512, so three stand for all.
 */
#include "calls.h"

static const u64 run[] = { 0, 1, 20 };

static struct morsel_node run_alloc(struct morsel_tree *tree, u64 first)
{
	struct morsel_node leaf = { .order = 1 }, frame = { .order = 0 };
	unsigned int i;

	check_equal(morsel_node_alloc(tree, first, &leaf), 0);
	for (i = 0; i < ARRAY_SIZE(run); i++) {
		check_equal(morsel_node_alloc(tree, first + run[i], &frame), 0);
		*morsel_table_slot(leaf, run[i]) = frame.entry;
	}
	return leaf;
}

static void model_fill(enum ino file, u64 first)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(run); i++)
		model_write(file, (first + run[i]) * PAGE, view_zeroes, 0);
}

/* The 2 MiB at @first are a hole. If a racer fills part of it, small frames do for the rest. */
void call_populate_huge(enum ino file, u64 first)
{
	struct inode *inode = &store.inodes[file];
	unsigned int height = inode_height(inode, first | MORSEL_SLOTS), i;
	struct morsel_node parent = { .order = 2 }, leaf;

	model_fill(file, first);
	call_begin(0);
	if (first + MORSEL_SLOTS > pages_for(inode->saved->size))
		inode_set_reserved_end(inode, first + MORSEL_SLOTS);
	leaf = run_alloc(&inode->tree, first);
	check_equal(morsel_tree_populate(&inode->tree, first, height, &parent), 0);
	if (!morsel_node_fill_leaf(&inode->tree, parent, first, leaf)) {
		morsel_leaf_release(&inode->tree, leaf, first);
		for (i = 0; i < ARRAY_SIZE(run); i++)
			inode_get_frame(inode, first + run[i]);
	}
	for (i = 0; i < ARRAY_SIZE(run); i++)
		check(morsel_tree_find(&inode->tree, first + run[i], 0).entry & MORSEL_ENTRY_WRITE,
		      "frame %#llx stays read-only", first + run[i]);
	call_end();
}

/* The leaf table at @first has no frames but those of the run. */
void call_collapse(enum ino file, u64 first)
{
	struct morsel_tree *tree = &store.inodes[file].tree;
	struct morsel_node old, new;
	unsigned int i;

	model_fill(file, first);
	call_begin(0);
	check_equal(morsel_tree_grow(tree, 1), 0);
	old = morsel_tree_find(tree, first, 1);
	new = run_alloc(tree, first);
	for (i = 0; i < ARRAY_SIZE(run); i++) {
		struct morsel_node from = morsel_table_child(old, run[i]);
		struct morsel_node to = morsel_table_child(new, run[i]);

		if (!from.entry)
			continue;
		morsel_frame_copy(to, from);
		morsel_tree_persist(tree, morsel_table_slots(to), PAGE);
	}
	morsel_tree_persist(tree, morsel_table_slots(new), PAGE);
	morsel_tree_set(tree, first, new);
	morsel_leaf_release(tree, old, first);
	call_end();
}
