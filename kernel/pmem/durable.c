// SPDX-License-Identifier: GPL-2.0
/* What a morsel on persistent memory does besides: its inode's words, and flushing data. */
#include <linux/sched/signal.h>

#include "morsel/revoke.h"
#include "pmem/pmem.h"

static struct morsel_pmem *morsel_pmem(struct morsel *morsel)
{
	return morsel_store_pmem(morsel->owner.store);
}

static struct morsel_inode *morsel_saved(struct morsel *morsel)
{
	return container_of(morsel->tree.media_root, struct morsel_inode, root);
}

/* Have a new morsel use the inode @saved. If that has a tree, morsel_load() comes next. */
void morsel_bind(struct morsel *morsel, struct morsel_inode *saved)
{
	morsel->tree.media_root = &saved->root;
	morsel->tree.must_flush = morsel_pmem(morsel)->media.must_flush;
	morsel->reserved_end = saved->reserved_end;
	morsel->address = saved->address;
	i_size_write(morsel_host(morsel), saved->size);
}

/* The morsel is about to evict all that it has. */
void morsel_unbind(struct morsel *morsel)
{
	if (!morsel_pmem(morsel)->is_live)
		morsel_tree_forget(&morsel->tree);
	/* Otherwise it has no name, durably, so mounting would not look at its tree. */
	morsel->tree.must_flush = false;
}

int morsel_load(struct morsel *morsel, struct morsel_report *report)
{
	struct morsel_inode *saved = morsel_saved(morsel);
	struct morsel_lock lock;
	s64 covered = 0;

	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE);
	morsel->sharing.promises = saved->promises & MORSEL_PROMISES;
	if (morsel_media_load(report, &morsel->tree)) {
		morsel_begin_sharing(morsel);
		if (morsel->sharing.promises & MORSEL_COVERED)
			covered = morsel_uncovered(morsel);
		morsel_store_add_sharing(morsel->owner.store, 0, covered);
	}
	morsel_change_promises(morsel, 0, morsel_may_share(morsel) ? 0 : ~MORSEL_RESERVED, covered);
	morsel_unlock(&lock);
	return MORSEL_HAS_HUGE ? morsel_huge_init(morsel, min_t(u64, saved->huge, U32_MAX)) : 0;
}

void morsel_save_word(struct morsel *morsel, enum morsel_saved_word word, u64 value)
{
	struct morsel_media *media = &morsel_pmem(morsel)->media;
	struct morsel_inode *saved = morsel_saved(morsel);
	u64 *words[] = {
		[MORSEL_SAVED_RESERVED_END] = &saved->reserved_end,
		[MORSEL_SAVED_ADDRESS] = &saved->address,
		[MORSEL_SAVED_HUGE] = &saved->huge,
		[MORSEL_SAVED_PROMISES] = &saved->promises,
	};

	if (word == MORSEL_SAVED_SIZE)
		morsel_media_set_size(media, saved, value);
	else
		morsel_media_store(media, words[word], value);
}

/* Also finds errors that nobody knew of, at the price of reading the frame. */
bool morsel_frame_is_bad(struct morsel *morsel, struct page *page)
{
	struct morsel_pmem *pmem = morsel_pmem(morsel);

	return !morsel_media_is_readable(&pmem->media, page_to_pfn(page) - pmem->first_pfn);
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
	loff_t size = morsel_saved(morsel)->size;
	pgoff_t index = size >> PAGE_SHIFT, first = index, last = MORSEL_LAST_INDEX;
	int err = morsel_media_trim(&morsel->tree, morsel_saved(morsel));

	while (!err && crashed && index <= last &&
	       (index = morsel_tree_seek(&morsel->tree, index, last, true)) <= last) {
		recover_frame(morsel, index, index == first ? offset_in_page(size) : 0);
		index++;
	}
	return err;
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

static int flush_range(struct morsel *morsel, pgoff_t index, pgoff_t last, bool killable)
{
	struct morsel_lock lock;
	int err = 0;

	while (index <= last) {
		if (killable && fatal_signal_pending(current))
			return -EINTR;
		index = morsel_seek(morsel, index, last, true);
		morsel_lock(&lock, morsel, index, index, MORSEL_SHARED);
		err = flush_frames(morsel, index, morsel_node_last(1, index, last)) ?: err;
		morsel_unlock(&lock);
		index = ALIGN(index + 1, MORSEL_SLOTS);
		cond_resched();
	}
	return err;
}

/*
 * Make [@first, @last] durable. Nothing says which pages a writable mapping has written, so if
 * one has been used since the last flush of the whole morsel, this flushes every frame there.
 */
int morsel_flush_frames(struct morsel *morsel, pgoff_t first, pgoff_t last, bool killable)
{
	struct morsel_lock lock;
	int err;

	if (!morsel->tree.must_flush || !morsel_needs_flush(morsel))
		return 0;
	if (first || last + 1 < morsel_end(morsel))
		return flush_range(morsel, first, last, killable);

	/* Whoever writes from here on faults, and marks the morsel again. */
	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE);
	morsel_revoke_all(&lock);
	atomic_add(MORSEL_FLUSHER, &morsel->written);
	atomic_andnot(MORSEL_FLUSH_DUE, &morsel->written);
	morsel_unlock(&lock);

	err = flush_range(morsel, 0, MORSEL_LAST_INDEX, killable);
	if (err)
		morsel_mark_written(morsel, MORSEL_FLUSH_DUE);
	/* A full barrier: whoever finds no flusher, and nothing due, finds the data durable. */
	atomic_sub_return(MORSEL_FLUSHER, &morsel->written);
	return err;
}

/* The same, through to the device. */
int morsel_sync(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	int err = morsel_flush_frames(morsel, first, last, true);

	return morsel_pmem_flush(morsel_pmem(morsel)) ?: err;
}
