// SPDX-License-Identifier: GPL-2.0
/*
 * Reading, writing and seeking. Copies hold a reference to the frame and not the
 * range lock, as the user's buffer may be a mapping of the same morsel.
 */
#include <linux/fs.h>
#include <linux/pipe_fs_i.h>
#include <linux/sched/signal.h>
#include <linux/splice.h>
#include <linux/uio.h>

#include "fs/fs.h"

/* A device has bad blocks that nobody knows of yet, and reading one must not be fatal. */
size_t morselfs_copy_frame_to_iter(struct morsel *morsel, struct page *page, size_t offset,
				   size_t len, struct iov_iter *to)
{
	if (morsel_is_persistent(morsel))
		return _copy_mc_to_iter(page_address(page) + offset, len, to);
	return copy_page_to_iter(page, offset, len, to);
}

/* Move up to @len bytes, within one frame, at @pos. Returns how many, or an error. */
static ssize_t read_frame(struct file *file, loff_t pos, size_t len, struct iov_iter *to)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct page *page = morsel_get_frame(morsel, pos >> PAGE_SHIFT, false);
	loff_t size = i_size_read(morsel_host(morsel));
	ssize_t fault = -EFAULT;
	size_t done;

	if (IS_ERR(page))
		return PTR_ERR(page);
	/* The size is read second, so that a truncated frame does not pass for a hole. */
	len = clamp_t(loff_t, size - pos, 0, len);
	if (page) {
		done = morselfs_copy_frame_to_iter(morsel, page, offset_in_page(pos), len, to);
		if (len && !done && morsel_is_persistent(morsel) &&
		    morsel_frame_is_bad(morsel, page))
			fault = -EIO;
		put_page(page);
	} else {
		done = iov_iter_zero(len, to);
	}
	return done || !len ? done : fault;
}

static ssize_t write_frame(struct file *file, loff_t pos, size_t len, struct iov_iter *from)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct inode *inode = morsel_host(morsel);
	struct page *page = morsel_get_frame(morsel, pos >> PAGE_SHIFT, true);
	size_t done;

	if (IS_ERR(page))
		return PTR_ERR(page);
	done = copy_page_from_iter(page, offset_in_page(pos), len, from);
	morsel_persist(morsel, page, offset_in_page(pos), offset_in_page(pos) + done);
	put_page(page);
	if (!done)
		return -EFAULT;
	if (pos + done > inode->i_size)
		morsel_set_size(morsel, pos + done);
	return done;
}

/* Read or write frame by frame, with a @move that is like read_frame(). */
ssize_t morselfs_transfer(struct kiocb *iocb, struct iov_iter *iter,
			  ssize_t (*move)(struct file *, loff_t, size_t, struct iov_iter *))
{
	ssize_t total = 0, done = 0;

	while (iov_iter_count(iter)) {
		size_t len = min(iov_iter_count(iter), PAGE_SIZE - offset_in_page(iocb->ki_pos));

		if (fatal_signal_pending(current))
			done = -EINTR;
		else
			done = move(iocb->ki_filp, iocb->ki_pos, len, iter);
		if (done <= 0)
			break;
		iocb->ki_pos += done;
		total += done;
		cond_resched();
	}
	return total ?: done;
}

static ssize_t morselfs_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	file_accessed(iocb->ki_filp);
	return morselfs_transfer(iocb, to, read_frame);
}

static ssize_t morselfs_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	struct morsel *morsel = morselfs_morsel(inode);
	pgoff_t end, reserved_end;
	ssize_t ret;

	inode_lock(inode);
	ret = generic_write_checks(iocb, from);
	if (ret <= 0)
		goto out;
	end = DIV_ROUND_UP(iocb->ki_pos + ret, PAGE_SIZE);
	ret = file_modified(iocb->ki_filp);
	if (ret)
		goto out;
	reserved_end = morsel->reserved_end;
	morsel_set_growth(morsel, end);
	ret = morselfs_transfer(iocb, from, write_frame);
	morsel_set_growth(morsel, 0);
	if (ret > 0)
		morsel_rss_filled(morsel, PFN_UP(iocb->ki_pos) - PFN_UP(iocb->ki_pos - ret));
	if (iov_iter_count(from) && end > morsel_end(morsel))
		morsel_trim(morsel, reserved_end);
out:
	inode_unlock(inode);
	return ret;
}

/* Lends the frames to the pipe. */
static ssize_t morselfs_splice_read(struct file *file, loff_t *pos, struct pipe_inode_info *pipe,
				    size_t len, unsigned int flags)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	ssize_t total = 0, done = 0;

	file_accessed(file);
	while (total < len && *pos < MORSEL_MAX_LENGTH) {
		struct pipe_buffer buffer = {
			.page = morsel_get_frame(morsel, *pos >> PAGE_SHIFT, false),
			.offset = offset_in_page(*pos),
			.ops = &nosteal_pipe_buf_ops,
		};

		if (IS_ERR(buffer.page))
			return total ?: PTR_ERR(buffer.page);
		if (!buffer.page) {
			buffer.page = ZERO_PAGE(0);
			if (!try_get_page(buffer.page))
				return total ?: -ENOMEM;
		}
		buffer.len = clamp_t(loff_t, i_size_read(file_inode(file)) - *pos, 0,
				     min(len - total, PAGE_SIZE - buffer.offset));
		if (!buffer.len) {
			pipe_buf_release(pipe, &buffer);
			break;
		}
		done = add_to_pipe(pipe, &buffer);
		if (done < 0)
			break;
		*pos += done;
		total += done;
	}
	return total ?: done;
}

/* lseek() in a file of @size that has only a hole before @start. */
loff_t morselfs_seek(struct file *file, loff_t offset, int whence, loff_t start, loff_t size)
{
	loff_t found = offset;

	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return generic_file_llseek_size(file, offset, whence, MAX_LFS_FILESIZE, size);
	if (offset < 0 || offset >= size)
		return -ENXIO;

	if (offset >= start || whence == SEEK_DATA)
		found = morsel_seek(morsel_of(file->f_mapping), max(offset, start) >> PAGE_SHIFT,
				    (size - 1) >> PAGE_SHIFT, whence == SEEK_DATA) << PAGE_SHIFT;
	if (found >= size && whence == SEEK_DATA)
		return -ENXIO;
	return vfs_setpos(file, clamp(found, offset, size), MAX_LFS_FILESIZE);
}

static loff_t morselfs_llseek(struct file *file, loff_t offset, int whence)
{
	return morselfs_seek(file, offset, whence, 0, i_size_read(file_inode(file)));
}

static int morselfs_open(struct inode *inode, struct file *file)
{
	/* All I/O goes straight to the frames. */
	file->f_mode |= FMODE_CAN_ODIRECT;
	return generic_file_open(inode, file);
}

/* For a directory too. */
int morselfs_fsync(struct file *file, loff_t start, loff_t end, int data_only)
{
	struct inode *inode = file_inode(file);

	if (S_ISREG(inode->i_mode))
		morsel_sync_times(morselfs_morsel(inode));
	if (!morselfs_is_persistent(inode->i_sb))
		return 0;
	return morselfs_device_fsync(inode, start, end, data_only);
}

#define FILE_OPERATIONS						\
	.open		= morselfs_open,			\
	.read_iter	= morselfs_read_iter,			\
	.write_iter	= morselfs_write_iter,			\
	.llseek		= morselfs_llseek,			\
	.splice_write	= iter_file_splice_write,		\
	.fallocate	= morselfs_fallocate,			\
	.remap_file_range = morselfs_remap_file_range,		\
	.fsync		= morselfs_fsync,			\
	.setlease	= generic_setlease,			\
	.mmap		= morsel_mmap,				\
	.get_unmapped_area = morsel_get_unmapped_area,		\
	.unlocked_ioctl	= morselfs_file_ioctl,			\
	.compat_ioctl	= compat_ptr_ioctl

const struct file_operations morselfs_file_operations = {
	FILE_OPERATIONS,
	.splice_read	= morselfs_splice_read,
};

/* Pipes get copies, as their readers are not ready for a machine check. */
const struct file_operations morselfs_persistent_file_operations = {
	FILE_OPERATIONS,
	.splice_read	= copy_splice_read,
	.fop_flags	= FOP_MMAP_SYNC,
};
