// SPDX-License-Identifier: GPL-2.0
/* Cutting a snapshot, and comparing two morsels. */
#include <linux/sched/signal.h>

#include "morsel/revoke.h"

/**
 * struct side - the source or the destination of a clone
 * @morsel: the morsel
 * @first: the first index of its range
 * @last: the last one
 * @lock: on that; shared by both sides if they are one morsel
 * @promises: that it gains, if it is to be covered
 * @covered: its frames that become so, for which the store has been charged
 */
struct side {
	struct morsel *morsel;
	pgoff_t first;
	pgoff_t last;
	struct morsel_lock *lock;
	u32 promises;
	s64 covered;
};

/* Two morsels are locked in the order of their addresses, and with @to_end past their ranges. */
static void lock_sides(struct side *a, struct side *b, unsigned int mode, bool to_end)
{
	mode |= MORSEL_KEEP_JOINT;
	if (a->morsel == b->morsel) {
		b->lock = a->lock;
		morsel_lock(a->lock, a->morsel, min(a->first, b->first), max(a->last, b->last),
			    mode);
		return;
	}
	if (a->morsel > b->morsel)
		swap(a, b);
	morsel_lock(a->lock, a->morsel, a->first, to_end ? ULONG_MAX : a->last, mode);
	morsel_lock(b->lock, b->morsel, b->first, to_end ? ULONG_MAX : b->last,
		    mode | MORSEL_NESTED(1));
}

static void unlock_sides(struct side *a, struct side *b)
{
	morsel_unlock(a->lock);
	if (b->lock != a->lock)
		morsel_unlock(b->lock);
}

static bool side_is_whole(struct side *side)
{
	return !side->first &&
	       side->last + 1 >= max(morsel_end(side->morsel), side->morsel->reserved_end);
}

/* Whether all of a morsel in RAM goes into an empty one, which can then get joint tables. */
static bool may_join(struct side *to, struct side *from)
{
	return side_is_whole(from) && !to->first && !morsel_host(to->morsel)->i_size &&
	       !to->morsel->reserved_end && !morsel_is_persistent(from->morsel);
}

/* How many frames lie in the range. For a whole morsel that takes no walk. */
static u64 side_frames(struct side *side)
{
	if (side_is_whole(side))
		return morsel_frames(side->morsel);
	return side->last - side->first + 1 -
	       morsel_tree_missing(&side->morsel->tree, side->first, side->last, 0).frames;
}

/* Add to the store's reserve for @frames that become shared, before anything changes. */
static int charge_cover(struct side *to, struct side *from, u32 promises, s64 frames)
{
	if (promises || READ_ONCE(to->morsel->sharing.promises)) {
		to->promises = promises | MORSEL_COVERED;
		to->covered = morsel_uncovered(to->morsel) + frames;
	}
	if (from->morsel != to->morsel && (promises || READ_ONCE(from->morsel->sharing.promises))) {
		from->promises = promises | MORSEL_COVERED;
		from->covered = morsel_uncovered(from->morsel);
	}
	return morsel_store_charge_sharing(to->morsel->owner.store, frames,
					   to->covered + from->covered);
}

static void cover_side(struct side *side)
{
	morsel_change_promises(side->morsel, side->promises, 0, side->covered);
	side->covered = 0;
}

static int commit(struct side *to, struct side *from, struct morsel_clone *clone, loff_t end)
{
	struct morsel_store *store = to->morsel->owner.store;
	loff_t size = morsel_host(to->morsel)->i_size;
	struct morsel_counts needs = clone->needs;
	int err = -ENOSPC;

	/* Committing takes its nodes unchecked. These deposits keep others off them. */
	if (needs.tables && morsel_store_charge_tables(store, needs.tables))
		return -ENOSPC;
	if (!needs.frames || !morsel_store_charge(store, needs.frames)) {
		if (!size && !(to->promises & MORSEL_COPIED))
			WRITE_ONCE(to->morsel->sharing.is_snapshot, true);
		cover_side(to);
		cover_side(from);
		morsel_tree_evict(&to->morsel->mirror, to->first, to->last, true);
		err = morsel_clone_commit(clone);
		/* Even if that has failed, so that no frame lies past the end. */
		if (!err || !clone->joins)
			morsel_set_size(to->morsel, max(size, end));
		morsel_store_add(store, -needs.frames);
	}
	morsel_store_add_tables(store, -needs.tables);
	return err;
}

/* Free the leaf tables that a failed clone has left empty. */
static void prune(struct morsel *to, pgoff_t index, pgoff_t last)
{
	while ((index = morsel_tree_seek_leaf(&to->tree, index, last)) <= last) {
		struct morsel_node leaf = morsel_tree_find(&to->tree, index, 1);
		pgoff_t end = morsel_node_last(1, index, last);

		if (leaf.entry && morsel_table_is_empty(leaf))
			morsel_evict_revoked(to, index, end, true);
		index = end + 1;
	}
}

/* Both sides have been revoked, and the cover has been charged. */
static int share(struct side *to, struct side *from, struct morsel_clone *clone, loff_t end)
{
	struct morsel_owner *owner = &to->morsel->owner;
	int err;

	WRITE_ONCE(owner->arriving, clone->frames);
	WRITE_ONCE(owner->cloner, current);
	clone->is_unshared = !morsel_may_share(from->morsel);
	morsel_begin_sharing(to->morsel);
	morsel_begin_sharing(from->morsel);
	if (morsel_needs_flush(from->morsel))
		morsel_mark_written(to->morsel, MORSEL_FLUSH_DUE);
	clone->height = morsel_height(to->morsel, to->last);
	clone->protect = morsel_is_mapped(to->morsel);
	err = morsel_clone_prepare(clone) ?: commit(to, from, clone, end);
	if (err)
		prune(to->morsel, to->first, to->last);
	else if (side_is_whole(from) && !clone->needs.frames)
		WRITE_ONCE(from->morsel->owner.may_be_pinned, false);

	/* Frames that were copied have not arrived. */
	morsel_store_add_sharing(owner->store, -owner->arriving, -to->covered - from->covered);
	/* If all were, nobody will let go of a shared one, which would end the sharing. */
	if (owner->arriving || !clone->frames)
		morsel_store_wake_sharers(owner->store);
	WRITE_ONCE(owner->cloner, NULL);
	WRITE_ONCE(owner->arriving, 0);
	morsel_evicted(to->morsel, to->first, to->last);
	return err;
}

/**
 * morsel_clone() - make a range of one morsel hold what a range of another holds now
 * @to: the destination, whose i_rwsem the caller holds
 * @to_pos: where in it, at the start of a page
 * @from: the source, whose i_rwsem the caller holds too
 * @from_pos: where in that, at the start of a page
 * @len: how many bytes, not zero; the last page is cloned whole
 * @grant: by way of which the source is reached, or NULL
 * @flags: of enum morsel_clone_flags
 *
 * The cut is the moment when the last process has been detached: whoever writes
 * after being detached faults, and waits for the lock.
 *
 * Return: 0 or an error.
 */
int morsel_clone(struct morsel *to, loff_t to_pos, struct morsel *from, loff_t from_pos,
		 loff_t len, struct morsel_grant *grant, unsigned int flags)
{
	struct morsel_clone clone = {
		.to = &to->tree,
		.from = &from->tree,
		.to_first = to_pos >> PAGE_SHIFT,
		.from_first = from_pos >> PAGE_SHIFT,
		.count = DIV_ROUND_UP(len, PAGE_SIZE),
		.scan = flags & MORSEL_CLONE_SCAN,
	};
	struct morsel_lock locks[2];
	pgoff_t more = clone.count - 1;
	struct side target = { to, clone.to_first, clone.to_first + more, &locks[0] };
	struct side source = { from, clone.from_first, clone.from_first + more, &locks[1] };
	bool is_whole = may_join(&target, &source);
	int err;

	if (morsel_is_explicit(to) || morsel_is_explicit(from))
		return -EOPNOTSUPP;

	lock_sides(&target, &source, MORSEL_EXCLUSIVE, is_whole);
	err = morsel_grant_check(grant, MORSEL_SNAPSHOT, source.first, source.last);
	if (err) {
		unlock_sides(&target, &source);
		return err;
	}
	morsel_revoke(target.lock, target.first, target.last, MORSEL_LEAVES);
	morsel_revoke(source.lock, source.first, source.last, MORSEL_LEAVES);
	clone.frames = side_frames(&source);
	clone.tables = is_whole ? atomic_long_read(&from->owner.tables) : 0;
	err = charge_cover(&target, &source, flags & MORSEL_CLONE_AS_COPY ? MORSEL_COPIED : 0,
			   clone.frames) ?: share(&target, &source, &clone, to_pos + len);
	unlock_sides(&target, &source);

	if (err) {
		morsel_trim(to, to->reserved_end);
		morsel_end_sharing(to);
		morsel_end_sharing(from);
	}
	return err == -EHWPOISON ? -EIO : err;
}

static int copy_frame(struct morsel *to, pgoff_t to_index, struct morsel *from, pgoff_t index)
{
	loff_t bytes = morsel_host(to)->i_size - ((loff_t)to_index << PAGE_SHIFT);
	struct page *page = morsel_get_frame(from, index, false), *copy;
	int err;

	if (IS_ERR_OR_NULL(page))
		return PTR_ERR_OR_ZERO(page);
	copy = morsel_get_frame(to, to_index, true);
	err = PTR_ERR_OR_ZERO(copy);
	if (!err) {
		if (morsel_frame_copy(morsel_page_frame(copy), morsel_page_frame(page)))
			err = -EIO;
		/* The source may have grown within its last page. */
		if (bytes < PAGE_SIZE)
			memset(page_address(copy) + bytes, 0, PAGE_SIZE - bytes);
		morsel_persist(to, copy, 0, PAGE_SIZE);
		put_page(copy);
	}
	put_page(page);
	return err;
}

/*
 * Give the new morsel @to, whose i_rwsem the caller holds, a copy of @len bytes of @from. To that
 * one this is no more than read(): nobody is detached, and the copy is of no one instant.
 */
int morsel_copy(struct morsel *to, struct morsel *from, loff_t from_pos, loff_t len)
{
	pgoff_t first = from_pos >> PAGE_SHIFT, last = (from_pos + len - 1) >> PAGE_SHIFT;
	pgoff_t index = first;
	int err = 0;

	morsel_set_size(to, len);
	while (!err && index <= last && (index = morsel_seek(from, index, last, true)) <= last) {
		err = fatal_signal_pending(current) ? -EINTR :
		      copy_frame(to, index - first, from, index);
		index++;
		cond_resched();
	}
	return err;
}

/*
 * Fill up to @count @ranges, from *@index on, in which two morsels have different
 * frames. Returns how many, and advances *@index past them.
 */
unsigned int morsel_diff(struct morsel *a, struct morsel *b, pgoff_t *index,
			 struct morsel_range *ranges, unsigned int count)
{
	struct morsel_lock locks[2];
	struct side one = { a, *index, ULONG_MAX, &locks[0] };
	struct side other = { b, *index, ULONG_MAX, &locks[1] };
	unsigned int found = 0;
	pgoff_t end;

	if (a == b)
		return 0;
	lock_sides(&one, &other, MORSEL_SHARED, true);
	end = max(morsel_end(a), morsel_end(b));
	while (found < count && *index < end) {
		pgoff_t first = morsel_tree_diff(&a->tree, &b->tree, *index, end - 1, true);

		/* A fault may fill a hole meanwhile, so the first page is not looked at again. */
		*index = first + 1 < end ?
			 morsel_tree_diff(&a->tree, &b->tree, first + 1, end - 1, false) : end;
		if (first < end)
			ranges[found++] = (struct morsel_range){
				first << PAGE_SHIFT, (*index - first) << PAGE_SHIFT
			};
	}
	unlock_sides(&one, &other);
	return found;
}
