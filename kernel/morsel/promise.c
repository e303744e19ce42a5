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

static void set_promises(struct morsel *morsel, u32 promises)
{
	lockdep_assert_held(&morsel->sharing.lock);
	if (morsel_is_persistent(morsel) && promises != morsel->sharing.promises)
		morsel_save_word(morsel, MORSEL_SAVED_PROMISES, promises);
	WRITE_ONCE(morsel->sharing.promises, promises);
}

/* The store has been charged for the frames that become @covered. */
void morsel_change_promises(struct morsel *morsel, u32 add, u32 drop, s64 covered)
{
	spin_lock(&morsel->sharing.lock);
	WRITE_ONCE(morsel->owner.covered, morsel->owner.covered + covered);
	set_promises(morsel, (morsel->sharing.promises | add) & ~drop);
	spin_unlock(&morsel->sharing.lock);
}

/* The frames that the store does not count as covered. */
s64 morsel_uncovered(struct morsel *morsel)
{
	return max_t(s64, morsel_frames(morsel) - READ_ONCE(morsel->owner.covered), 0);
}

static void uncover(struct morsel *morsel, s64 frames)
{
	frames = clamp(frames, 0LL, morsel->owner.covered);
	WRITE_ONCE(morsel->owner.covered, morsel->owner.covered - frames);
	morsel_store_add_sharing(morsel->owner.store, 0, -frames);
}

/* It has up to @frames fewer to copy. */
void morsel_uncover(struct morsel *morsel, s64 frames)
{
	if (!READ_ONCE(morsel->owner.covered))
		return;
	spin_lock(&morsel->sharing.lock);
	uncover(morsel, frames);
	spin_unlock(&morsel->sharing.lock);
}

/* Frames have gone. It will copy no more than are left, and promises end with the last. */
void morsel_trim_promises(struct morsel *morsel)
{
	s64 frames;

	spin_lock(&morsel->sharing.lock);
	/* A clone into another range may be under way. Pairs with morsel_node_account(). */
	frames = smp_load_acquire(&morsel->owner.arriving);
	frames += morsel_frames(morsel);
	uncover(morsel, morsel->owner.covered - frames);
	if (!frames)
		set_promises(morsel, 0);
	spin_unlock(&morsel->sharing.lock);
}

/*
 * fallocate() is about to populate [@first, @last], and later snapshots must cover the morsel.
 * Returns false if the frames that are shared now are not covered, and must be copied. That is
 * right for a part of the morsel, which should not reserve blocks for the whole. The caller keeps
 * clones out of the range.
 */
bool morsel_promise_blocks(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	bool is_whole = !first && last + 1 >= morsel_end(morsel);
	u32 promises;
	s64 frames;

	spin_lock(&morsel->sharing.lock);
	promises = morsel->sharing.promises | MORSEL_RESERVED;
	if (morsel_may_share(morsel) && !(promises & MORSEL_COVERED) && is_whole) {
		frames = morsel_uncovered(morsel);
		if (!morsel_store_charge_sharing(morsel->owner.store, 0, frames)) {
			WRITE_ONCE(morsel->owner.covered, morsel->owner.covered + frames);
			promises |= MORSEL_COVERED;
		}
	}
	set_promises(morsel, promises);
	spin_unlock(&morsel->sharing.lock);
	return !morsel_may_share(morsel) || promises & MORSEL_COVERED;
}

/*
 * Whether frames in [@first, @last] count against the limit of a cgroup other than the caller's.
 * If they were shared, that one would pay twice for each that it writes, and no reserve can be
 * kept there. One frame stands for its leaf table. The caller holds no lock.
 */
bool morsel_has_foreign_limit(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	struct morsel_lock lock;
	bool found = false;

	morsel_lock(&lock, morsel, first, max(first, last), MORSEL_SHARED | MORSEL_KEEP_JOINT);
	for (; !found && first <= last; first = ALIGN(first + 1, MORSEL_SLOTS)) {
		struct page *page;

		first = morsel_tree_seek(&morsel->tree, first, last, true);
		page = first <= last ? morsel_find(morsel, first) : NULL;
		found = page && morsel_folio_has_foreign_limit(page_folio(page));
		cond_resched();
	}
	morsel_unlock(&lock);
	return found;
}
