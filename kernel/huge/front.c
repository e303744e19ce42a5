// SPDX-License-Identifier: GPL-2.0
/* Filling and emptying the slots of a morsel's fronts. */
#include <linux/pagemap.h>

#include "huge/huge.h"

/* Have @front lead to what the leaf table at @index holds, which is not exposed. */
int morsel_front_show(struct morsel *morsel, struct morsel_tree *front, pgoff_t index)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1), huge = { .order = 1 };
	unsigned int height = max(morsel_tree_root(&morsel->tree).order, 2U);
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS);
	bool writable = front == &morsel->fronts[1];
	struct morsel_node parent = { .order = 2 };
	u64 shown;
	int err;

	if (!leaf.entry)
		return 0;
	err = morsel_tree_populate(front, index, height, &parent);
	if (err)
		return err;
	shown = morsel_table_child(parent, index).entry;
	if (morsel_entry_is_huge(shown))
		return 0;

	if (!shown)
		huge.entry = morsel_huge_entry(&morsel->owner, leaf, writable);
	if (huge.entry) {
		if (!writable)
			morsel_claim_frames(morsel, first, first + MORSEL_SLOTS);
		if (morsel_node_fill(front, parent, index, huge))
			atomic_long_inc(&morsel->huge_leaves);
		return 0;
	}

	if (!writable) {
		err = morsel_update_mirror(morsel, index);
		leaf = morsel_tree_find(&morsel->mirror, index, 1);
	}
	if (!err && !shown)
		morsel_node_fill(front, parent, index, leaf);
	return err;
}

/* Whether anyone may map @index by a 2 MiB entry. */
bool morsel_fronts_are_huge(struct morsel *morsel, pgoff_t index)
{
	return morsel_entry_is_huge(morsel_tree_find(&morsel->fronts[0], index, 1).entry) ||
	       morsel_entry_is_huge(morsel_tree_find(&morsel->fronts[1], index, 1).entry);
}

/* Returns how many of the slots had a 2 MiB entry. */
static long front_clear(struct morsel_tree *front, pgoff_t index, pgoff_t last)
{
	long huge = 0;

	while ((index = morsel_tree_seek_leaf(front, index, last)) <= last) {
		struct morsel_node parent = morsel_tree_find(front, index, 2);
		pgoff_t end = morsel_node_last(2, index, last);
		u64 *slot = morsel_table_slot(parent, index);

		morsel_table_lock(parent);
		for (; slot <= morsel_table_slot(parent, end); slot++) {
			huge += morsel_entry_is_huge(READ_ONCE(*slot));
			WRITE_ONCE(*slot, 0);
		}
		morsel_table_unlock(parent);
		index = end + 1;
	}
	return huge;
}

/* Empty the slots that overlap [@first, @last]. The caller goes on to detach and flush. */
void morsel_fronts_clear(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	long huge = front_clear(&morsel->fronts[0], first, last) +
		    front_clear(&morsel->fronts[1], first, last);

	atomic_long_sub(huge, &morsel->huge_leaves);
}
