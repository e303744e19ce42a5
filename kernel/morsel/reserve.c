// SPDX-License-Identifier: GPL-2.0
/*
 * Promises that a write will find a block.
 *
 * On tmpfs a write to a page that is there never fails. Here it may have to copy a shared frame.
 * Where the program cannot know of that, having called fallocate() or cp, the morsel is covered:
 * the store keeps a reserve for the copies. Only an explicit snapshot of a morsel that nothing
 * was promised to goes without. frames/store.h says how large the reserve is.
 */
#include "morsel/morsel.h"

void morsel_set_promises(struct morsel *morsel, u32 promises)
{
	if (morsel->saved && promises != morsel->promises)
		morsel_media_store(&morsel->owner.store->pmem->media, &morsel->saved->promises,
				   promises);
	WRITE_ONCE(morsel->promises, promises);
}

/* The frames that the store does not count as covered. */
s64 morsel_uncovered(struct morsel *morsel)
{
	return max(percpu_counter_sum(&morsel->owner.frames) - morsel->owner.covered, 0LL);
}

/* It will copy no more than @frames. */
void morsel_cover_trim(struct morsel *morsel, s64 frames)
{
	s64 excess = max(morsel->owner.covered - frames, 0LL);

	morsel->owner.covered -= excess;
	morsel_store_add_sharing(morsel->owner.store, 0, -excess);
}

/*
 * fallocate() is about to populate [@first, @last], and later snapshots must cover the morsel.
 * Returns false if the frames that are shared now are not covered, and must be copied. That is
 * right for a part of the morsel, which should not reserve blocks for the whole.
 */
bool morsel_promise_blocks(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	u32 promises = morsel->promises | MORSEL_RESERVED;
	s64 frames;

	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	if (morsel->may_share && !(promises & MORSEL_COVERED) && !first &&
	    last + 1 >= morsel_end(morsel)) {
		frames = morsel_uncovered(morsel);
		if (!morsel_store_charge_sharing(morsel->owner.store, 0, frames)) {
			morsel->owner.covered += frames;
			promises |= MORSEL_COVERED;
		}
	}
	morsel_set_promises(morsel, promises);
	return !morsel->may_share || promises & MORSEL_COVERED;
}

/*
 * Whether frames in [@first, @last] count against the limit of a cgroup other than the caller's.
 * If they were shared, that one would pay twice for each that it writes, and no reserve can be
 * kept there. One frame stands for its leaf table. The caller holds no lock.
 */
bool morsel_has_foreign_limit(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	guard(rwsem_read)(&morsel->owner.mapping->invalidate_lock);
	for (; first <= last; first = ALIGN(first + 1, MORSEL_SLOTS)) {
		struct page *page;

		first = morsel_tree_seek(&morsel->tree, first, last, true);
		page = first <= last ? morsel_find(morsel, first) : NULL;
		if (page && morsel_folio_has_foreign_limit(page_folio(page)))
			return true;
		cond_resched();
	}
	return false;
}
