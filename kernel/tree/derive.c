// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Derived trees: caches of what another tree holds, which processes attach in its place. The
 * mirrors, the trees of a window and those for huge leaves are all of this kind.
 *
 * A derived tree owns no frame. It may lack frames, but never has one that its source lacks.
 * Under each entry of order 1 it has a leaf table of its own with copied entries, or else a
 * link: a leaf table of another tree, or a 2 MiB entry.
 */
#include "tree/share.h"

/* Whether @leaf, which is in the derived @tree, belongs to another. */
bool morsel_derived_is_link(struct morsel_tree *tree, struct morsel_node leaf)
{
	return tree->has_links && (morsel_entry_is_huge(leaf.entry) ||
				   !(READ_ONCE(*morsel_node_state(leaf)) & MORSEL_LEAF_DERIVED));
}

/*
 * Give @tree, whose root shall be of at least @height, an entry of order 1 at @index if it has
 * none: *@leaf as a link, or a new leaf table if that is 0. Sets *@leaf to what is there then.
 * Returns 1 if it has put in the link, else 0 or an error.
 */
int morsel_derived_fill(struct morsel_tree *tree, u64 index, unsigned int height,
			struct morsel_node *leaf)
{
	struct morsel_node parent = { .order = 2 }, own = { 0 };
	bool linked;
	int err;

	if (!tree->has_links)
		return morsel_tree_populate(tree, index, height, leaf);
	err = morsel_tree_populate(tree, index, height < 2 ? 2 : height, &parent);
	if (!err && !leaf->entry && !morsel_table_child(parent, index).entry)
		err = morsel_spare_renew(tree, index, 1, &own);
	if (err)
		return err;
	if (own.entry)
		*morsel_node_state(own) = MORSEL_LEAF_DERIVED;
	if (own.entry && !morsel_node_fill(tree, parent, index, own))
		morsel_spare_drop(tree, &own);
	linked = leaf->entry && morsel_node_fill(tree, parent, index, *leaf);
	*leaf = morsel_table_child(parent, index);
	return linked;
}

/*
 * Copy @count entries from @from to those at @index of @leaf, a derived tree's own. An entry that
 * is there already has the same frame, and can only become writable.
 */
void morsel_derived_copy(struct morsel_node leaf, u64 index, const u64 *from, unsigned int count,
			 enum morsel_copy_rights rights)
{
	u64 nx = rights == MORSEL_COPY_EXECUTABLE ? MORSEL_ENTRY_NX : 0;
	u64 kept = morsel_entry_read_only(~nx);
	u64 *to = morsel_table_slot(leaf, index), *end = to + count;

	morsel_table_lock(leaf);
	for (; to < end; to++, from++) {
		/* Pairs with morsel_node_fill(). The stores hand that ordering on to readers. */
		u64 entry = smp_load_acquire(from);

		if (rights == MORSEL_COPY_WRITABLE && entry & MORSEL_ENTRY_WRITE)
			smp_store_release(to, entry);	/* See above. */
		else if (entry && !READ_ONCE(*to))
			smp_store_release(to, entry & kept);	/* Likewise. */
	}
	morsel_table_unlock(leaf);
}

/* Bring the leaf table of @mirror at @index up to date with that of @source, which must exist. */
int morsel_tree_mirror(struct morsel_tree *mirror, struct morsel_tree *source, u64 index)
{
	u64 *from = morsel_table_slots(morsel_tree_find(source, index, 1));
	struct morsel_node leaf = { .order = 1 };
	int err = morsel_derived_fill(mirror, index, morsel_tree_root(source).order, &leaf);

	if (!err)
		morsel_derived_copy(leaf, 0, from, MORSEL_SLOTS, MORSEL_COPY_READ_ONLY);
	return err;
}

/*
 * The parent's lock keeps the owner of a linked table from freeing it under us. The leaf's waits
 * for slow GUP that is about to take a reference; later walkers look at the parent again.
 */
static u64 clear_leaves(struct morsel_tree *tree, struct morsel_node parent, u64 index, u64 last)
{
	u64 huge = 0, end;

	morsel_table_lock(parent);
	for (; index <= last; index = end + 1) {
		struct morsel_node leaf = morsel_table_child(parent, index);
		bool is_table = leaf.entry && !morsel_entry_is_huge(leaf.entry);

		end = morsel_node_last(1, index, last);
		huge += morsel_entry_is_huge(leaf.entry);
		if (is_table)
			morsel_table_lock(leaf);
		if (is_table && !morsel_derived_is_link(tree, leaf))
			for (; index <= end; index++)
				WRITE_ONCE(*morsel_table_slot(leaf, index), 0);
		else if (leaf.entry)
			WRITE_ONCE(*morsel_table_slot(parent, index), 0);
		if (is_table)
			morsel_table_unlock(leaf);
	}
	morsel_table_unlock(parent);
	return huge;
}

/*
 * In a tree that has links, remove the copied entries in [@first, @last] and the links that
 * overlap it. The caller flushes. Returns how many of the links were 2 MiB entries.
 */
u64 morsel_derived_clear(struct morsel_tree *tree, u64 first, u64 last)
{
	u64 huge = 0;

	while (first <= last && (first = morsel_tree_seek_leaf(tree, first, last)) <= last) {
		u64 end = morsel_node_last(2, first, last);

		huge += clear_leaves(tree, morsel_tree_find(tree, first, 2), first, end);
		first = end + 1;
	}
	return huge;
}
