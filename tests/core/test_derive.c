// SPDX-License-Identifier: MIT
/* A derived tree with links: to a leaf table of its source, and a 2 MiB entry. */
#include "frames.h"
#include "test.h"

#define LEAF		((u64)MORSEL_SLOTS)
/* It points to no node, so following it fails the test. */
#define HUGE_ENTRY	(1ULL << 30 | MORSEL_TABLE_BITS | MORSEL_ENTRY_HUGE)

/* Returns the entry that is at @index afterwards. */
static u64 fill(struct morsel_tree *tree, u64 index, u64 link, bool is_linked)
{
	struct morsel_node leaf = { link, 1 };

	check_equal(morsel_derived_fill(tree, index, 1, &leaf), is_linked);
	check_equal(morsel_tree_find(tree, index, 1).entry, leaf.entry);
	return leaf.entry;
}

void test_derived_links(void)
{
	struct morsel_tree source = { 0 }, tree = { .is_mirror = true, .has_links = true };
	struct morsel_node leaf, own = { .order = 1 }, frames[2] = { 0 };
	unsigned int i;

	for (i = 0; i < 2; i++)
		check_equal(morsel_tree_populate(&source, i, 1, &frames[i]), 0);
	leaf = morsel_tree_root(&source);

	check_equal(fill(&tree, 0, leaf.entry, true), leaf.entry);
	check_equal(fill(&tree, LEAF, HUGE_ENTRY, true), HUGE_ENTRY);
	own.entry = fill(&tree, 2 * LEAF, 0, false);
	/* The first to come stays. */
	check_equal(fill(&tree, 0, 0, false), leaf.entry);
	check_equal(fill(&tree, 2 * LEAF, leaf.entry, false), own.entry);
	for (i = 0; i < 3; i++)
		check_equal(morsel_derived_is_link(&tree, morsel_tree_find(&tree, i * LEAF, 1)),
			    i < 2);

	/* A copied entry can gain the right to write, and does not lose it. */
	morsel_derived_copy(own, 0, morsel_table_slots(leaf), 1, MORSEL_COPY_WRITABLE);
	morsel_derived_copy(own, 0, morsel_table_slots(leaf), 2, MORSEL_COPY_READ_ONLY);
	check_equal(morsel_table_child(own, 0).entry, frames[0].entry);
	check_equal(morsel_table_child(own, 1).entry, morsel_entry_read_only(frames[1].entry));

	/* A link goes if the range touches it, and the table that it led to is left alone. */
	check_equal(morsel_derived_clear(&tree, 1, 2 * LEAF), 1);
	check_equal(morsel_tree_seek_leaf(&tree, 0, MORSEL_LAST_INDEX), 2 * LEAF);
	check_equal(morsel_leaf_count(leaf), 2);
	check_equal(morsel_table_child(own, 0).entry, 0);
	check_equal(morsel_leaf_count(own), 1);

	morsel_tree_evict(&tree, 0, MORSEL_LAST_INDEX, false);
	check_equal(frames_live(), 3);
	morsel_tree_evict(&source, 0, MORSEL_LAST_INDEX, false);
}
