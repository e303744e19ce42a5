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

static bool leaf_is_suspect(struct morsel_node leaf)
{
	u64 *slot = morsel_table_slots(leaf), *end = slot + MORSEL_SLOTS;

	for (; slot < end; slot++) {
		u64 entry = READ_ONCE(*slot);

		if (entry && !morsel_frame_is_idle(morsel_entry_page(entry), 0))
			return true;
	}
	return false;
}

/**
 * struct sweep - one pass over the range of a grant
 * @morsel: its morsel
 * @lock: on the part that it has come to
 * @writers: references may have been taken for writing
 * @copy: replace the busy frames
 * @busy: those that are left
 * @err: the first error
 */
struct sweep {
	struct morsel *morsel;
	struct morsel_lock lock;
	bool writers;
	bool copy;
	u64 busy;
	int err;
};

/* The first index from @index on that is worth a closer look; else more than @last. */
static pgoff_t next_suspect(struct morsel_tree *tree, pgoff_t index, pgoff_t last)
{
	if (!morsel_tree_root(tree).order)
		return index ? last + 1 : 0;

	while (index <= last) {
		struct morsel_node leaf = morsel_tree_find(tree, index, 1);

		if (leaf.entry && leaf_is_suspect(leaf))
			break;
		index = leaf.entry ? ALIGN(index + 1, MORSEL_SLOTS) :
				     morsel_tree_seek_leaf(tree, index, last);
	}
	return index;
}

/* The frame at @index if it is busy, or has private PTEs that make it look so; else NULL. */
static struct page *busy_frame(struct sweep *sweep, pgoff_t index)
{
	struct page *page = morsel_find(sweep->morsel, index);

	if (!page || morsel_frame_is_idle(page, 0))
		return NULL;
	/* If it is protected for a snapshot, a reader sees nothing new there: a write copies. */
	return sweep->writers || !morsel_must_unshare(sweep->morsel, index, true) ? page : NULL;
}

/* The range has been revoked. */
static int copy_busy_frame(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel *morsel = lock->morsel;
	int err = morsel_unshare_leaf(lock, index);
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

		/* Private PTEs of other holders are references too, but we can drop those. */
		if (page && !revoked && (sweep->copy || morsel_folio_ptes(page_folio(page)))) {
			/* All of the leaf, as the frames of a folio have one count. */
			morsel_revoke(&sweep->lock, ALIGN_DOWN(index, MORSEL_SLOTS),
				      index | (MORSEL_SLOTS - 1), 0);
			revoked = true;
			page = busy_frame(sweep, index);
		}
		if (!page)
			continue;
		err = sweep->copy ? copy_busy_frame(&sweep->lock, index) : -EBUSY;
		sweep->busy += !!err;
		sweep->err = sweep->err ?: err;
	}
}

/* Holds no lock for longer than one gigabyte or one zap takes. */
static int sweep_range(struct sweep *sweep, pgoff_t index, pgoff_t last)
{
	struct morsel *morsel = sweep->morsel;

	sweep->busy = 0;
	sweep->err = 0;
	while (index <= last) {
		pgoff_t end = morsel_node_last(2, index, last);

		if (fatal_signal_pending(current))
			return -EINTR;
		morsel_lock(&sweep->lock, morsel, index, end, MORSEL_SHARED);
		index = next_suspect(&morsel->tree, index, end);
		morsel_unlock(&sweep->lock);
		if (index <= end) {
			end = morsel_node_last(1, index, end);
			morsel_lock(&sweep->lock, morsel, index, end, MORSEL_EXCLUSIVE);
			sweep_leaf(sweep, index, end);
			morsel_unlock(&sweep->lock);
		}
		index = morsel_seek(morsel, end + 1, last, true);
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
	struct sweep sweep = {
		morsel_of(inode->i_mapping), .writers = morsel_grant_node(grant)->was_writable
	};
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
