// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a hole through a mapping. In memory that takes a frame, as on tmpfs. On a device it
 * must not take a block, so it gets a private PTE for the zero page, as on ext4-DAX.
 *
 * From the first such entry until the morsel is next mapped anew, filling a hole locks it
 * exclusively and zaps that page, and only full leaf tables are attached.
 */
#include "morsel/revoke.h"

static bool is_hole(struct morsel *morsel, pgoff_t index)
{
	return index < morsel_end(morsel) && !morsel_find(morsel, index);
}

/* Whether a read fault gets the zero page. @lock may be dropped. */
bool morsel_show_hole(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel *morsel = lock->morsel;

	if (is_hole(morsel, index) && !morsel_shows_holes(morsel)) {
		morsel_relock(lock, true);
		WRITE_ONCE(morsel->shows_holes, true);
		morsel_revoke_all(lock);
	}
	return morsel_shows_holes(morsel) && is_hole(morsel, index);
}
