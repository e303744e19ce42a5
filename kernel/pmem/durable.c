// SPDX-License-Identifier: GPL-2.0
/* What a morsel on persistent memory does besides: its inode's words, and flushing data. */
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "huge/huge.h"

static struct morsel_media *morsel_media(struct morsel *morsel)
{
	return &morsel->owner.store->pmem->media;
}

/* Have a new morsel use the inode @saved. If that has a tree, morsel_load() comes next. */
void morsel_bind(struct morsel *morsel, struct morsel_inode *saved)
{
	morsel->saved = saved;
	morsel->tree.media_root = &saved->root;
	morsel->tree.must_flush = morsel_media(morsel)->must_flush;
	morsel->reserved_end = saved->reserved_end;
	morsel->address = saved->address;
	morsel_adopt_huge_mode(morsel, min_t(u64, saved->huge, U32_MAX));
	i_size_write(morsel->owner.mapping->host, saved->size);
}

void morsel_load(struct morsel *morsel, struct morsel_survey *survey)
{
	guard(rwsem_write)(&morsel->owner.mapping->invalidate_lock);
	morsel->promises = morsel->saved->promises & MORSEL_PROMISES;
	if (!morsel_media_load(survey, &morsel->tree)) {
		morsel_set_promises(morsel, morsel->promises & MORSEL_RESERVED);
		return;
	}
	morsel_begin_sharing(morsel);
	if (morsel->promises & MORSEL_COVERED) {
		morsel->owner.covered = morsel_uncovered(morsel);
		morsel_store_add_sharing(morsel->owner.store, 0, morsel->owner.covered);
	}
}

/* Also finds errors that nobody knew of, at the price of reading the frame. */
bool morsel_frame_is_bad(struct morsel *morsel, struct page *page)
{
	struct morsel_pmem *pmem = morsel->owner.store->pmem;

	return pmem && !morsel_media_is_readable(&pmem->media, page_to_pfn(page) - pmem->first_pfn);
}

/* Zero the frame at @index from @start on. If that takes a copy that does not fit, it stays. */
static void recover_frame(struct morsel *morsel, pgoff_t index, unsigned int start)
{
	struct page *page = morsel_entry_page(morsel_tree_find(&morsel->tree, index, 0).entry);

	if (morsel_frame_is_bad(morsel, page) ||
	    !memchr_inv(page_address(page) + start, 0, PAGE_SIZE - start))
		return;
	page = morsel_get_frame(morsel, index, true);
	if (IS_ERR(page))
		return;
	morsel_zero(morsel, page, start, PAGE_SIZE);
	put_page(page);
}

/* Once all are loaded: remove what a write, clone or truncation has left past the end. */
int morsel_recover(struct morsel *morsel, bool crashed)
{
	loff_t size = morsel->saved->size;
	pgoff_t index = size >> PAGE_SHIFT, first = index, last = MORSEL_LAST_INDEX;
	int err = morsel_media_trim(&morsel->tree, morsel->saved);

	while (!err && crashed && index <= last &&
	       (index = morsel_tree_seek(&morsel->tree, index, last, true)) <= last) {
		recover_frame(morsel, index, index == first ? offset_in_page(size) : 0);
		index++;
	}
	return err;
}

/* On the device first, so that nobody can count on bytes that a crash would cut off. */
void morsel_set_size(struct morsel *morsel, loff_t size)
{
	if (morsel->saved)
		morsel_media_set_size(morsel_media(morsel), morsel->saved, size);
	i_size_write(morsel->owner.mapping->host, size);
}

void morsel_set_reserved_end(struct morsel *morsel, pgoff_t end)
{
	if (morsel->saved)
		morsel_media_store(morsel_media(morsel), &morsel->saved->reserved_end, end);
	WRITE_ONCE(morsel->reserved_end, end);
}

void morsel_save_address(struct morsel *morsel)
{
	if (morsel->saved)
		morsel_media_store(morsel_media(morsel), &morsel->saved->address, morsel->address);
}

void morsel_save_huge_mode(struct morsel *morsel, u32 mode)
{
	if (morsel->saved)
		morsel_media_store(morsel_media(morsel), &morsel->saved->huge, mode);
}

/* What the kernel writes to a frame it flushes at once. Only mappings leave work for fsync. */
void morsel_written(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end)
{
	morsel_tree_persist(&morsel->tree, page_address(page) + start, end - start);
}

void morsel_zero(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end)
{
	zero_user_segment(page, start, end);
	morsel_written(morsel, page, start, end);
}

static int flush_frames(struct morsel *morsel, pgoff_t index, pgoff_t last)
{
	int err = 0;

	for (; index <= last; index++) {
		struct page *page = morsel_find(morsel, index);

		if (!page)
			continue;
		/* I/O that is in flight writes later, and takes no fault. */
		if (!morsel_frame_is_idle(page, 0) &&
		    morsel_tree_find(&morsel->tree, index, 0).entry & MORSEL_ENTRY_WRITE)
			morsel_mark_written(morsel, MORSEL_FLUSH_DUE);
		if (PageHWPoison(page))
			err = -EIO;
		else
			morsel_flush(page_address(page), PAGE_SIZE);
	}
	morsel_fence();
	return err;
}

/* Take the mark of a flush that is due. Whoever writes from here on faults, and sets it again. */
static void take_flush_due(struct morsel *morsel)
{
	filemap_invalidate_lock(morsel->owner.mapping);
	morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
	morsel->flushers++;
	atomic_andnot(MORSEL_FLUSH_DUE, &morsel->written);
	filemap_invalidate_unlock(morsel->owner.mapping);
}

static void end_flush(struct morsel *morsel, int err)
{
	filemap_invalidate_lock(morsel->owner.mapping);
	if (err)
		morsel_mark_written(morsel, MORSEL_FLUSH_DUE);
	morsel->flushers--;
	filemap_invalidate_unlock(morsel->owner.mapping);
}

/* Another's flush may not have come to the caller's data yet. */
static bool flush_is_due(struct morsel *morsel)
{
	guard(rwsem_read)(&morsel->owner.mapping->invalidate_lock);
	return atomic_read(&morsel->written) & MORSEL_FLUSH_DUE || morsel->flushers;
}

static int flush_range(struct morsel *morsel, pgoff_t index, pgoff_t last, bool killable)
{
	struct address_space *mapping = morsel->owner.mapping;
	int err = 0;

	while (index <= last) {
		if (killable && fatal_signal_pending(current))
			return -EINTR;
		filemap_invalidate_lock_shared(mapping);
		index = morsel_tree_seek(&morsel->tree, index, last, true);
		err = flush_frames(morsel, index, morsel_node_last(1, index, last)) ?: err;
		filemap_invalidate_unlock_shared(mapping);
		index = ALIGN(index + 1, MORSEL_SLOTS);
		cond_resched();
	}
	return err;
}

/*
 * Make [@first, @last] durable. Nothing says which pages a writable mapping has written, so if
 * one has been used since the last flush of the whole morsel, this flushes every frame there.
 */
int morsel_sync(struct morsel *morsel, pgoff_t first, pgoff_t last, bool killable)
{
	int err;

	if (!morsel->tree.must_flush || !flush_is_due(morsel))
		return 0;
	if (first || last + 1 < morsel_end(morsel))
		return flush_range(morsel, first, last, killable);
	take_flush_due(morsel);
	err = flush_range(morsel, 0, MORSEL_LAST_INDEX, killable);
	end_flush(morsel, err);
	return err;
}

/* A block has gone bad. Only a fault can say so, and none attaches from now on. */
void morsel_detach_all(struct morsel *morsel)
{
	filemap_invalidate_lock(morsel->owner.mapping);
	morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
	filemap_invalidate_unlock(morsel->owner.mapping);
}
