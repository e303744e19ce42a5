// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a hole through a mapping. In memory that takes a frame, as on tmpfs. On a device it
 * must not take a block, so it gets a private entry for the zero page, as on ext4-DAX.
 *
 * From the first such entry until the morsel is next mapped anew, filling a hole takes the
 * morsel's lock for writing and zaps that page, and only full leaf tables are attached.
 */
#include <linux/pagemap.h>

#include "morsel/morsel.h"

/* Whether a mapping may have the zero page at @index. The caller holds the morsel's lock. */
bool morsel_hole_is_shown(struct morsel *morsel, pgoff_t index)
{
	return READ_ONCE(morsel->shows_holes) && !morsel_tree_find(&morsel->tree, index, 0).entry;
}

/* Whether the leaf table at @index may be attached, as far as holes go. */
bool morsel_leaf_may_be_shown(struct morsel *morsel, pgoff_t index)
{
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS), last = first + MORSEL_SLOTS - 1;

	return !READ_ONCE(morsel->shows_holes) ||
	       morsel_tree_seek(&morsel->tree, first, last, false) > last;
}

static bool is_hole(struct morsel *morsel, pgoff_t index)
{
	return morsel->saved && index < morsel_end(morsel) && !morsel_find(morsel, index);
}

/* Whether a read fault gets the zero page. The morsel's lock, held for reading, may be dropped. */
bool morsel_show_hole(struct morsel *morsel, pgoff_t index)
{
	struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;

	if (is_hole(morsel, index) && !morsel->shows_holes) {
		up_read(lock);
		down_write(lock);
		WRITE_ONCE(morsel->shows_holes, true);
		morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
		downgrade_write(lock);
	}
	return morsel->shows_holes && is_hole(morsel, index);
}
