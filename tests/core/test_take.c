// SPDX-License-Identifier: MIT
/* morsel_tree_take_range(): what leaves the tree, and that nothing is freed before its release. */
#include "frames.h"
#include "test.h"

#define LEAF	((u64)MORSEL_SLOTS)

static void populate(struct morsel_tree *tree, u64 index, unsigned int height)
{
	struct morsel_node frame = { .order = 0 };

	check_equal(morsel_tree_populate(tree, index, height, &frame), 0);
}

static struct morsel_taken node_at(struct morsel_tree *tree, u64 index, unsigned int order)
{
	return (struct morsel_taken){ morsel_tree_find(tree, index, order), index };
}

/* Exactly the @count nodes in @want must come out. */
static void take(struct morsel_tree *tree, u64 first, u64 last, const struct morsel_taken *want,
		 u64 count)
{
	struct morsel_taken taken[8];
	u64 live = frames_live(), i;

	check_equal(morsel_tree_take_range(tree, first, last, taken), count);
	check_equal(frames_live(), live);
	for (i = 0; i < count; i++) {
		check_equal(taken[i].node.entry, want[i].node.entry);
		check_equal(taken[i].node.order, want[i].node.order);
		check_equal(taken[i].index, want[i].index);
		check_equal(morsel_tree_find(tree, want[i].index, want[i].node.order).entry, 0);
		morsel_node_release(tree, taken[i].node, taken[i].index);
	}
}

void test_take_range(void)
{
	static const u64 indices[] = { 4, 5, LEAF + 7, 3 * LEAF + 2, 3 * LEAF + 3 };
	struct morsel_owner owner = { 0 };
	struct morsel_tree tree = { .owner = &owner };
	struct morsel_taken want[3];
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(indices); i++)
		populate(&tree, indices[i], 2);

	/* The leaf tables at the edges keep a frame each. */
	want[0] = node_at(&tree, 5, 0);
	want[1] = node_at(&tree, LEAF, 1);
	want[2] = node_at(&tree, 3 * LEAF + 2, 0);
	take(&tree, 5, 3 * LEAF + 2, want, 3);
	check_equal(owner.held.frames, 2);
	take(&tree, 5, 3 * LEAF + 2, NULL, 0);

	/* Now they would be left empty, so they go whole. The root stays. */
	want[0] = node_at(&tree, 0, 1);
	want[1] = node_at(&tree, 3 * LEAF, 1);
	take(&tree, 4, 3 * LEAF + 3, want, 2);
	check_equal(frames_live(), 1);
	morsel_tree_evict(&tree, 0, MORSEL_LAST_INDEX, false);
}

/* A root that is a frame or a leaf table. */
void test_take_range_of_root(void)
{
	struct morsel_owner owner = { 0 };
	struct morsel_tree tree = { .owner = &owner };
	struct morsel_taken root;
	unsigned int order;

	for (order = 0; order <= 1; order++) {
		populate(&tree, 0, order);
		root = node_at(&tree, 0, order);
		take(&tree, 1, 2 * LEAF, NULL, 0);
		take(&tree, 0, 2 * LEAF, &root, 1);
		check_equal(tree.root, 0);
	}
}

/* A shared leaf table goes whole or not at all, and its other holder keeps every frame. */
void test_take_range_of_shared(void)
{
	struct morsel_owner owners[2] = { 0 };
	struct morsel_tree from = { .owner = &owners[0] }, to = { .owner = &owners[1] };
	struct morsel_clone clone = { .to = &to, .from = &from, .count = LEAF, .height = 1 };
	struct morsel_taken leaf;

	populate(&from, 1, 1);
	populate(&from, 9, 1);
	check_equal(morsel_clone_prepare(&clone) ?: morsel_clone_commit(&clone), 0);
	leaf = node_at(&to, 0, 1);
	take(&to, 0, 8, NULL, 0);
	take(&to, 1, 9, &leaf, 1);
	check_equal(owners[1].held.frames + owners[1].held.tables, 0);
	check_equal(morsel_leaf_count(morsel_tree_root(&from)), 2);
	morsel_tree_evict(&from, 0, MORSEL_LAST_INDEX, false);
}
