// SPDX-License-Identifier: GPL-2.0
/* Cutting a snapshot, and comparing two morsels. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "morsel/morsel.h"

/* How many frames lie in [@first, @last]. For a whole morsel that takes no walk. */
static u64 count_frames(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	if (first || last + 1 < max(morsel_end(morsel), morsel->reserved_end))
		return last - first + 1 - morsel_tree_missing(&morsel->tree, first, last, 0).frames;
	return percpu_counter_sum(&morsel->owner.frames);
}

/**
 * struct cover - what a clone adds to the reserve of the store, before it changes anything
 * @promises: that both sides gain
 * @to: frames of the destination that become covered
 * @from: those of the source
 */
struct cover {
	u32 promises;
	s64 to;
	s64 from;
};

static int cover_charge(struct cover *cover, struct morsel *to, struct morsel *from, s64 frames)
{
	if (cover->promises | to->promises)
		cover->to = morsel_uncovered(to) + frames;
	if (cover->promises | from->promises && from != to)
		cover->from = morsel_uncovered(from);
	if (morsel_store_charge_sharing(to->owner.store, frames, cover->to + cover->from))
		return -ENOSPC;
	to->owner.arriving = frames;
	return 0;
}

static void cover_side(struct morsel *morsel, u32 promises, s64 frames)
{
	morsel->owner.covered += frames;
	if (promises | morsel->promises)
		morsel_set_promises(morsel, morsel->promises | promises | MORSEL_COVERED);
}

/* Returns an error with *@cover not handed over, unless copying a pinned frame has failed. */
static int commit(struct morsel *to, struct morsel *from, struct morsel_clone *clone,
		  struct cover *cover, loff_t end)
{
	struct morsel_store *store = to->owner.store;
	struct morsel_census needs = clone->needs;
	int err = -ENOSPC;

	/* Committing takes its nodes unchecked. These deposits keep others off them. */
	if (needs.tables && morsel_store_charge_tables(store, needs.tables))
		return -ENOSPC;
	if (!needs.frames || !morsel_store_charge(store, needs.frames)) {
		to->is_snapshot |= !to->owner.mapping->host->i_size && !cover->promises;
		cover_side(to, cover->promises, cover->to);
		cover_side(from, cover->promises, cover->from);
		*cover = (struct cover){ 0 };
		morsel_tree_evict(&to->mirror, clone->to_first, clone->to_first + clone->count - 1,
				  true);
		err = morsel_clone_commit(clone);
		/* Even if that has failed, so that no frame lies past the end. */
		morsel_set_size(to, max(to->owner.mapping->host->i_size, end));
		morsel_store_add(store, -needs.frames);
	}
	morsel_store_add_tables(store, -needs.tables);
	return err;
}

/* Free the leaf tables that a failed clone has left empty. */
static void prune(struct morsel *to, pgoff_t index, pgoff_t last, bool keep_upper)
{
	while ((index = morsel_tree_seek_leaf(&to->tree, index, last)) <= last) {
		struct morsel_node leaf = morsel_tree_find(&to->tree, index, 1);
		pgoff_t end = morsel_node_last(1, index, last);

		if (leaf.entry && morsel_table_is_empty(leaf)) {
			morsel_tree_evict(&to->mirror, index, end, keep_upper);
			morsel_tree_evict(&to->tree, index, end, keep_upper);
		}
		index = end + 1;
	}
}

/**
 * morsel_clone() - make a range of one morsel hold what a range of another holds now
 * @to: the destination, whose i_rwsem the caller holds
 * @to_pos: where in it, at the start of a page
 * @from: the source, whose i_rwsem the caller holds too
 * @from_pos: where in that, at the start of a page
 * @len: how many bytes, not zero; the last page is cloned whole
 * @flags: of enum morsel_clone_flags
 *
 * The cut is the moment when the last process has been detached: whoever writes
 * after being detached faults, and waits for the morsel's lock.
 *
 * Return: 0 or an error.
 */
int morsel_clone(struct morsel *to, loff_t to_pos, struct morsel *from, loff_t from_pos,
		 loff_t len, unsigned int flags)
{
	struct morsel_clone clone = {
		.to = &to->tree,
		.from = &from->tree,
		.to_first = to_pos >> PAGE_SHIFT,
		.from_first = from_pos >> PAGE_SHIFT,
		.count = DIV_ROUND_UP(len, PAGE_SIZE),
		.scan = flags & MORSEL_CLONE_SCAN,
	};
	struct cover cover = { .promises = flags & MORSEL_CLONE_AS_COPY ? MORSEL_COPIED : 0 };
	pgoff_t to_last = clone.to_first + clone.count - 1;
	pgoff_t from_last = clone.from_first + clone.count - 1;
	int err;

	if (morsel_is_explicit(to) || morsel_is_explicit(from))
		return -EOPNOTSUPP;

	filemap_invalidate_lock_two(to->owner.mapping, from->owner.mapping);
	morsel_revoke(to, clone.to_first, to_last);
	morsel_revoke(from, clone.from_first, from_last);
	clone.frames = count_frames(from, clone.from_first, from_last);
	err = cover_charge(&cover, to, from, clone.frames);
	if (err)
		goto out_unlock;

	morsel_begin_sharing(to);
	morsel_begin_sharing(from);
	if (atomic_read(&from->written) & MORSEL_FLUSH_DUE || from->flushers)
		morsel_mark_written(to, MORSEL_FLUSH_DUE);
	clone.height = morsel_height(to, to_last);
	clone.protect = morsel_is_mapped(to);
	err = morsel_clone_prepare(&clone) ?: commit(to, from, &clone, &cover, to_pos + len);
	if (err)
		prune(to, clone.to_first, to_last, clone.protect);

	/* Frames that were copied have not arrived. */
	morsel_store_add_sharing(to->owner.store, -to->owner.arriving, -cover.to - cover.from);
	/* If all were, nobody will let go of a shared one. */
	if (to->owner.arriving || !clone.frames)
		morsel_store_wake_sharers(to->owner.store);
	to->owner.arriving = 0;
	morsel_evicted(to, clone.to_first, to_last);
out_unlock:
	filemap_invalidate_unlock_two(to->owner.mapping, from->owner.mapping);

	if (err) {
		morsel_trim(to, to->reserved_end);
		morsel_end_sharing(to);
		morsel_end_sharing(from);
	}
	return err == -EHWPOISON ? -EIO : err;
}

static int copy_frame(struct morsel *to, pgoff_t to_index, struct morsel *from, pgoff_t index)
{
	loff_t bytes = to->owner.mapping->host->i_size - ((loff_t)to_index << PAGE_SHIFT);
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
		morsel_written(to, copy, 0, PAGE_SIZE);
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
	unsigned int found = 0;
	pgoff_t end;

	if (a == b)
		return 0;
	/* In the order of filemap_invalidate_lock_two(). */
	if (a->owner.mapping > b->owner.mapping)
		swap(a, b);
	down_read(&a->owner.mapping->invalidate_lock);
	down_read_nested(&b->owner.mapping->invalidate_lock, SINGLE_DEPTH_NESTING);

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

	up_read(&b->owner.mapping->invalidate_lock);
	up_read(&a->owner.mapping->invalidate_lock);
	return found;
}
