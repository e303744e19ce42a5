// SPDX-License-Identifier: GPL-2.0
/*
 * Busy frames: those that something refers to besides page tables.
 *
 * Whoever has a frame mapped can keep it past the mapping, by pinning it for I/O or with
 * vmsplice(). The second leaves no trace but in the frame's own count, so after a
 * revocation we read every count.
 */
#include <linux/delay.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "grant/grant.h"

/* Others' read() and futex calls hold a frame for a moment. This waits for those. */
#define GRACE_TRIES	3
#define GRACE_USECS	500

/*
 * Whether a frame under @leaf may be busy. This loop is nearly all that revoking costs, so
 * it has no branch: an absent entry reads the count of page 0, which is reserved.
 */
static bool leaf_is_suspect(struct morsel_node leaf)
{
	const u64 *slots = morsel_table_slots(leaf), mask = MORSEL_PHYS_MASK;
	const char *pages = (const char *)pfn_to_page(0);
	unsigned int i;
	int counts = 0;

	BUILD_BUG_ON(PAGE_SIZE % sizeof(struct page));
#pragma GCC unroll 128
	for (i = 0; i < MORSEL_SLOTS; i++) {
		/* Racers only fill slots with new frames. */
		u64 offset = (data_race(slots[i]) & mask) / (PAGE_SIZE / sizeof(struct page));
		const struct page *page = (const struct page *)(pages + offset);

		/* Not atomic_read(), which costs one more instruction. Racers are not holders. */
		counts |= data_race(page->_refcount.counter);
	}
	return counts & ~1;
}

/* The same where a frame may be a tail page, which has no count of its own. */
static bool folios_are_suspect(struct morsel_node leaf)
{
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++) {
		struct morsel_node frame = morsel_table_child(leaf, i);

		if (frame.entry && morsel_frame_is_pinned(frame))
			return true;
	}
	return false;
}

/**
 * struct sweep - one pass over the range of a grant
 * @morsel: its morsel
 * @writers: references may have been taken for writing
 * @copy: replace the busy frames
 * @busy: those that are left
 * @err: the first error
 */
struct sweep {
	struct morsel *morsel;
	bool writers;
	bool copy;
	u64 busy;
	int err;
};

/* The first index from @index on that is worth a closer look; else more than @last. */
static pgoff_t next_suspect(struct morsel_tree *tree, pgoff_t index, pgoff_t last)
{
	bool has_folios = READ_ONCE(tree->owner->store->has_folios);

	if (!morsel_tree_root(tree).order)
		return index ? last + 1 : 0;

	while (index <= last) {
		struct morsel_node leaf = morsel_tree_find(tree, index, 1);

		if (leaf.entry && (has_folios ? folios_are_suspect(leaf) : leaf_is_suspect(leaf)))
			break;
		index = leaf.entry ? ALIGN(index + 1, MORSEL_SLOTS) :
				     morsel_tree_seek_leaf(tree, index, last);
	}
	return index;
}

/* The frame at @index if it is busy, or has private entries that make it look so; else NULL. */
static struct page *busy_frame(struct sweep *sweep, pgoff_t index)
{
	struct page *page = morsel_find(sweep->morsel, index);

	if (!page || morsel_frame_is_idle(page, 0))
		return NULL;
	/* If it is protected for a snapshot, a reader sees nothing new there: a write copies. */
	return sweep->writers || !morsel_must_unshare(sweep->morsel, index, true) ? page : NULL;
}

/* The range has been revoked. */
static int copy_busy_frame(struct morsel *morsel, pgoff_t index)
{
	int err = morsel_unshare_leaf(morsel, index);
	struct morsel_node frame = morsel_tree_find(&morsel->tree, index, 0), copy = frame;

	if (!err)
		err = morsel_frame_duplicate(&morsel->tree, index, &copy,
					     morsel_frame_frees_block(&morsel->owner, frame));
	if (err)
		return err == -EHWPOISON ? -EIO : err;
	morsel_tree_take(&morsel->mirror, index);
	morsel_tree_set(&morsel->tree, index, copy);
	morsel_frame_release(&morsel->tree, index, frame);
	return 0;
}

static void sweep_leaf(struct sweep *sweep, pgoff_t index, pgoff_t last)
{
	bool revoked = false;

	for (; index <= last; index++) {
		struct page *page = busy_frame(sweep, index);
		int err;

		/* Private entries of other holders are references too, but we can drop those. */
		if (page && !revoked && (sweep->copy || morsel_folio_entries(page_folio(page)))) {
			/* All of the leaf, as the frames of a folio have one count. */
			morsel_revoke_frames(sweep->morsel, ALIGN_DOWN(index, MORSEL_SLOTS),
					     index | (MORSEL_SLOTS - 1));
			revoked = true;
			page = busy_frame(sweep, index);
		}
		if (!page)
			continue;
		err = sweep->copy ? copy_busy_frame(sweep->morsel, index) : -EBUSY;
		sweep->busy += !!err;
		sweep->err = sweep->err ?: err;
	}
}

/* Holds the morsel's lock for one gigabyte or one zap at most. */
static int sweep_range(struct sweep *sweep, pgoff_t index, pgoff_t last)
{
	struct morsel *morsel = sweep->morsel;

	sweep->busy = 0;
	sweep->err = 0;
	while (index <= last) {
		pgoff_t end = morsel_node_last(2, index, last);

		if (fatal_signal_pending(current))
			return -EINTR;
		filemap_invalidate_lock(morsel->owner.mapping);
		index = next_suspect(&morsel->tree, index, end);
		if (index <= end) {
			end = morsel_node_last(1, index, end);
			sweep_leaf(sweep, index, end);
		}
		index = end < last ? morsel_tree_seek_leaf(&morsel->tree, end + 1, last) : last + 1;
		filemap_invalidate_unlock(morsel->owner.mapping);
		cond_resched();
	}
	return sweep->err;
}

/**
 * morsel_grant_sweep() - look for busy frames in the range of a grant
 * @grant: the grant, which has lost its right to write or all its rights
 * @copy: give the morsel copies of them
 * @busy: set to how many are left
 *
 * Return: 0 if none is, else -EBUSY or the reason why one was not copied; or -EINTR.
 */
int morsel_grant_sweep(struct morsel_grant *grant, bool copy, u64 *busy)
{
	struct inode *inode = file_inode(grant->source);
	struct sweep sweep = { morsel_of(inode->i_mapping), grant->was_writable };
	unsigned int tries = 0;
	int err;

	while ((err = sweep_range(&sweep, grant->first, grant->last)) == -EBUSY &&
	       ++tries < GRACE_TRIES)
		fsleep(GRACE_USECS);

	if (err == -EBUSY && copy) {
		/* A write() that is under way would go to the old frame. */
		if (down_write_killable(&inode->i_rwsem))
			return -EINTR;
		sweep.copy = true;
		err = sweep_range(&sweep, grant->first, grant->last);
		inode_unlock(inode);
	}
	*busy = sweep.busy;
	return err;
}
