// SPDX-License-Identifier: GPL-2.0
/* fallocate(): populating a range ahead of its use, perhaps past the end of the file. */
#include <linux/sched/signal.h>

#include "morsel/revoke.h"

/* The caller is about to populate up to @end; or has done so, if that is 0. */
void morsel_set_growth(struct morsel *morsel, pgoff_t end)
{
	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	WRITE_ONCE(morsel->owner.growing_to, end);
	if (end && morsel_has_huge(morsel))
		morsel_huge_grow(morsel, end);
}

/*
 * Prepare for frames that stay between the end of the file and @end. Touching them must raise
 * SIGBUS, so from now on no slot that reaches past the end of the file is attached.
 */
void morsel_hide_past_end(struct morsel *morsel, pgoff_t end)
{
	pgoff_t first = morsel_end(morsel);
	struct morsel_lock lock;

	morsel_lock(&lock, morsel, first, end - 1, MORSEL_EXCLUSIVE);
	morsel_set_reserved_end(morsel, end);
	morsel_revoke(&lock, first, end - 1, 0);
	morsel_unlock(&lock);
}

static bool has_room(struct morsel *morsel, u64 frames, u64 tables)
{
	if (!morsel_is_explicit(morsel))
		return morsel_store_has_room(morsel->owner.store, frames, tables);
	return frames + morsel_frames(morsel) <= morsel->owner.source->prepaid &&
	       morsel_store_has_room(morsel->owner.store, 0, tables);
}

/* Find what [@first, @last] is @missing, and refuse it if that cannot fit. */
static int plan_range(struct morsel *morsel, pgoff_t first, pgoff_t last,
		      struct morsel_counts *missing)
{
	unsigned int height = morsel_height(morsel, last);
	struct morsel_lock lock;
	int err = 0;

	morsel_lock(&lock, morsel, first, last, MORSEL_SHARED);
	*missing = morsel_tree_missing(&morsel->tree, first, last, height);
	if (missing->frames && !has_room(morsel, missing->frames, missing->tables))
		err = -ENOSPC;
	/* A root of order 1 would be an empty leaf table in the place of a huge leaf. */
	else if (missing->frames && (height > 1 || !morsel_has_huge(morsel)))
		err = morsel_tree_grow(&morsel->tree, height);
	morsel_unlock(&lock);
	return err;
}

static int populate_leaf(struct morsel *morsel, pgoff_t index, pgoff_t last, unsigned int use)
{
	struct morsel_lock lock;
	int err = 0;

	if (fatal_signal_pending(current))
		return -EINTR;
	morsel_lock(&lock, morsel, index, last, MORSEL_SHARED);
	for (; !err && index <= last; index++) {
		err = PTR_ERR_OR_ZERO(morsel_populate(&lock, NULL, index, use, NULL));
		cond_resched();
	}
	morsel_unlock(&lock);
	return err == -EHWPOISON ? -EIO : err;
}

/* Fill every hole in [@first, @last], and with @unshare copy every shared frame. */
static int populate_range(struct morsel *morsel, pgoff_t first, pgoff_t last, bool unshare)
{
	unsigned int use = MORSEL_BY_CALL | (unshare ? MORSEL_TO_WRITE : 0), edge_use = use;
	struct morsel_counts missing;
	int err = plan_range(morsel, first, last, &missing);
	pgoff_t end;

	if (err || (!missing.frames && !unshare))
		return err;
	/* Huge leaves at the two edges reach beyond the range. */
	if (morsel_has_huge(morsel) &&
	    !has_room(morsel, missing.frames + 2 * MORSEL_SLOTS, missing.tables + 1))
		edge_use |= MORSEL_SMALL;

	if (MORSEL_HAS_PLACEMENT && !morsel_has_huge(morsel))
		morsel_bulk_begin(&morsel->owner, missing.frames);
	for (; !err && first <= last; first = end + 1) {
		end = morsel_node_last(1, first, last);
		err = populate_leaf(morsel, first, end,
				    end - first + 1 == MORSEL_SLOTS ? use : edge_use);
	}
	if (MORSEL_HAS_PLACEMENT)
		morsel_bulk_end(&morsel->owner);
	if (!err)
		morsel_rss_filled(morsel, missing.frames);
	return err;
}

/* Populate [@first, @last]. Unless @keep_size, the caller extends the file over it. */
int morsel_reserve(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_size,
		   bool unshare)
{
	bool was_reserved = READ_ONCE(morsel->sharing.promises) & MORSEL_RESERVED;
	pgoff_t kept = max(morsel_end(morsel), morsel->reserved_end);
	int err;

	unshare |= !morsel_promise_blocks(morsel, first, last);
	if (keep_size && last >= kept)
		morsel_hide_past_end(morsel, last + 1);
	morsel_set_growth(morsel, last + 1);
	err = populate_range(morsel, first, last, unshare);
	morsel_set_growth(morsel, 0);
	if (err && last >= kept)
		morsel_trim(morsel, kept);
	if (err && !was_reserved)
		morsel_change_promises(morsel, 0, MORSEL_RESERVED, 0);
	return err;
}
