// SPDX-License-Identifier: GPL-2.0
/*
 * The read-only trees that are derived from a morsel's own.
 *
 * Shared mappings attach the mirror. Private mappings and executable ones attach leaf tables
 * only, which they find in one of two leaf mirrors. The first has links to leaf tables of the
 * mirror. The second has its own, without NX. Both link to huge leaves where there are any.
 *
 * MADV_GUARD_INSTALL would fill an empty entry that a private mapping has attached. So a leaf
 * mirror shows no table before it is filled, and what it covers is never revoked in place.
 */
#include "morsel/morsel.h"

/* Have the mirror catch up with the leaf table at @index, which exists. */
int morsel_update_mirror(struct morsel *morsel, pgoff_t index)
{
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS);

	morsel_claim_frames(morsel, first, first + MORSEL_SLOTS);
	return morsel_tree_mirror(&morsel->mirror, &morsel->tree, index);
}

/* Copy the leaf table at @index to the executable leaf mirror, unless that has a 2 MiB entry. */
static int copy_executable(struct morsel *morsel, pgoff_t index, unsigned int height)
{
	u64 *from = morsel_table_slots(morsel_tree_find(&morsel->tree, index, 1));
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS);
	struct morsel_tree *tree = &morsel->leaf_mirrors[1];
	struct morsel_node leaf = morsel_tree_find(tree, index, 1), own = { .order = 1 };
	int err;

	morsel_claim_frames(morsel, first, first + MORSEL_SLOTS);
	if (!leaf.entry) {
		err = morsel_node_alloc(tree, index, &own);
		if (err)
			return err;
		*morsel_node_state(own) = MORSEL_LEAF_DERIVED;
		morsel_derived_copy(own, 0, from, MORSEL_SLOTS, MORSEL_COPY_EXECUTABLE);
		leaf = own;
		err = morsel_derived_fill(tree, index, height, &leaf);
		if (err <= 0)
			morsel_node_free(tree, own);
		if (err)
			return min(err, 0);
	}
	if (!morsel_entry_is_huge(leaf.entry))
		morsel_derived_copy(leaf, 0, from, MORSEL_SLOTS, MORSEL_COPY_EXECUTABLE);
	return 0;
}

/* Have a leaf mirror catch up with the leaf table at @index, which exists. */
int morsel_update_leaf_mirror(struct morsel *morsel, pgoff_t index, bool executable)
{
	unsigned int height = morsel_tree_root(&morsel->tree).order;
	struct morsel_node leaf = { .order = 1 };
	int err = 0;

	if (morsel_has_huge(morsel)) {
		err = morsel_huge_derive(morsel, index, false);
		leaf = morsel_tree_find(morsel_huge_tree(morsel, false), index, 1);
	} else if (!executable) {
		err = morsel_update_mirror(morsel, index);
		leaf = morsel_tree_find(&morsel->mirror, index, 1);
	}
	if (err)
		return err;
	if (executable && !morsel_entry_is_huge(leaf.entry))
		return copy_executable(morsel, index, height);
	if (executable)
		leaf.entry &= ~MORSEL_ENTRY_NX;
	return min(morsel_derived_fill(&morsel->leaf_mirrors[executable], index, height, &leaf), 0);
}

static bool covers(struct morsel_tree *tree, pgoff_t first, pgoff_t last)
{
	return READ_ONCE(tree->root) && morsel_tree_seek_leaf(tree, first, last) <= last;
}

/* Whether a leaf mirror has an entry for any of [@first, @last], which is locked exclusively. */
bool morsel_leaf_mirrors_cover(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	return covers(&morsel->leaf_mirrors[0], first, last) ||
	       covers(&morsel->leaf_mirrors[1], first, last);
}

/* Empty the leaf mirrors of each 2 MiB that overlaps [@first, @last]. Nobody has one attached. */
void morsel_leaf_mirrors_clear(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	first = ALIGN_DOWN(first, MORSEL_SLOTS);
	last |= MORSEL_SLOTS - 1;
	if (!morsel_leaf_mirrors_cover(morsel, first, last))
		return;
	morsel_derived_clear(&morsel->leaf_mirrors[0], first, last);
	morsel_derived_clear(&morsel->leaf_mirrors[1], first, last);
	morsel_tree_evict(&morsel->leaf_mirrors[1], first, last, true);
}

/* Evict from all three a range that has been revoked. */
void morsel_mirrors_evict(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper)
{
	if (!keep_upper) {
		morsel_tree_evict(&morsel->leaf_mirrors[0], first, last, false);
		morsel_tree_evict(&morsel->leaf_mirrors[1], first, last, false);
	}
	morsel_tree_evict(&morsel->mirror, first, last, keep_upper);
}
