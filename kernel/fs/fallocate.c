// SPDX-License-Identifier: GPL-2.0
/* Truncating, reserving and punching holes: from ranges of bytes to ranges of frames. */
#include <linux/fs.h>
#include <linux/falloc.h>

#include "fs/fs.h"

/* The frame to zero [@from, @to) in, which lies within one; or NULL, or an error. */
static struct page *get_partial(struct morsel *morsel, loff_t from, loff_t to)
{
	pgoff_t index = from >> PAGE_SHIFT;
	struct page *page;

	if (from >= to || morsel_seek(morsel, index, index, true) != index)
		return NULL;
	page = morsel_get_frame(morsel, index, true);
	/* A poisoned frame cannot be read either way. */
	return page == ERR_PTR(-EIO) ? NULL : page;
}

static void zero_partial(struct morsel *morsel, struct page *page, loff_t from, loff_t to)
{
	if (page)
		morsel_zero(morsel, page, offset_in_page(from), offset_in_page(from) + to - from);
}

static void put_partial(struct page *page)
{
	if (!IS_ERR_OR_NULL(page))
		put_page(page);
}

/*
 * Clear [@start, @end), and with @truncate end the file at @start. What can fail, the
 * copying of what a snapshot shares at the two edges, comes before any change.
 */
static int clear_range(struct inode *inode, loff_t start, loff_t end, bool truncate)
{
	loff_t head_end = min(round_up(start, PAGE_SIZE), end);
	loff_t tail_start = max(round_down(end, PAGE_SIZE), head_end);
	pgoff_t first = head_end >> PAGE_SHIFT, after = tail_start >> PAGE_SHIFT;
	struct morsel *morsel = morselfs_morsel(inode);
	struct page *head = get_partial(morsel, start, head_end);
	struct page *tail = get_partial(morsel, tail_start, end);
	int err = PTR_ERR_OR_ZERO(head) ?: PTR_ERR_OR_ZERO(tail);

	if (!err && first < after)
		err = morsel_unshare_edges(morsel, first, after);
	if (err)
		goto out;

	if (truncate)
		morsel_set_size(morsel, start);
	zero_partial(morsel, head, start, head_end);
	zero_partial(morsel, tail, tail_start, end);
out:
	/* Before evicting, as a reference keeps a folio from being split. */
	put_partial(head);
	put_partial(tail);
	if (!err && truncate)
		morsel_truncate(morsel);
	else if (!err && first < after)
		morsel_evict(morsel, first, after - 1);
	return err;
}

/* Growing allocates nothing. Otherwise all past @size goes, reserved frames too. */
int morselfs_resize(struct inode *inode, loff_t size)
{
	if (size <= inode->i_size)
		return clear_range(inode, size, MORSEL_MAX_LENGTH, true);
	morsel_set_size(morselfs_morsel(inode), size);
	return 0;
}

static int reserve(struct inode *inode, loff_t start, loff_t end, int mode)
{
	bool keep_size = mode & FALLOC_FL_KEEP_SIZE, unshare = mode & FALLOC_FL_UNSHARE_RANGE;
	struct morsel *morsel = morselfs_morsel(inode);
	int err = inode_newsize_ok(inode, end);

	if (err)
		return err;
	err = morsel_reserve(morsel, start >> PAGE_SHIFT, (end - 1) >> PAGE_SHIFT, keep_size,
			     unshare);
	if (err)
		return err;
	if (!keep_size && end > inode->i_size)
		morsel_set_size(morsel, end);
	return unshare ? morsel_end_sharing(morsel) : 0;
}

/* The caller holds i_rwsem. */
int morselfs_punch(struct file *file, loff_t start, loff_t end)
{
	return clear_range(file_inode(file), start, end, false) ?: file_modified(file);
}

long morselfs_fallocate(struct file *file, int mode, loff_t offset, loff_t len)
{
	struct inode *inode = file_inode(file);
	int err;

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_UNSHARE_RANGE))
		return -EOPNOTSUPP;

	inode_lock(inode);
	if (mode & FALLOC_FL_PUNCH_HOLE)
		err = morselfs_punch(file, offset, offset + len);
	else
		err = reserve(inode, offset, offset + len, mode) ?: file_modified(file);
	inode_unlock(inode);
	return err;
}
