// SPDX-License-Identifier: GPL-2.0
/*
 * A grant as a file. Its inode has no name, lies in the store of unnamed morsels and keeps
 * no data, so nothing that is done to it by way of /proc reaches the morsel.
 *
 * A call that reads or changes data tests the rights under a lock that revoking takes. It
 * holds that for one short step, and never while it waits for user space.
 */
#include <linux/fs.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/sched/signal.h>
#include <linux/splice.h>
#include <linux/uio.h>

#include "fs/fs.h"
#include "grant/grant.h"

/* Punching goes by pieces of this size, between which it can be revoked. */
#define PUNCH_STEP	SZ_8M

static loff_t range_start(struct morsel_grant *grant)
{
	return (loff_t)grant->first << PAGE_SHIFT;
}

static loff_t range_end(struct morsel_grant *grant)
{
	return (loff_t)(grant->last + 1) << PAGE_SHIFT;
}

static int check_rights(struct morsel_grant *grant, u32 rights)
{
	return morsel_grant_check(grant, rights, grant->first, grant->last);
}

/* The frame to move bytes at @pos to or from, or NULL; and in *@len how many there are. */
static struct page *find_frame(struct morsel_lock *lock, struct morsel_grant *grant, loff_t pos,
			       size_t *len, bool write)
{
	pgoff_t index = pos >> PAGE_SHIFT;
	int err = write ? 0 : morsel_prepare_read(lock, index);
	struct page *page = NULL;

	err = morsel_grant_check(grant, write ? MORSEL_WRITE : MORSEL_READ, index,
				 write ? index : grant->last) ?: err;
	if (err)
		return ERR_PTR(err);
	if (!write)
		page = morsel_find(lock->morsel, index);
	else if (pos < morsel_grant_length(grant))
		page = morsel_populate(lock, grant, index, MORSEL_TO_WRITE | MORSEL_FROM_POOL,
				       NULL);

	*len = clamp_t(loff_t, morsel_grant_length(grant) - pos, 0, *len);
	if (!*len)
		return write ? ERR_PTR(-EFBIG) : NULL;
	if (page == ERR_PTR(-EHWPOISON) || (!IS_ERR_OR_NULL(page) && PageHWPoison(page)))
		return ERR_PTR(-EIO);
	return page;
}

/* Returns how many bytes it has moved, or -EAGAIN if the user's buffer is not mapped. */
static ssize_t move_locked(struct morsel_lock *lock, struct morsel_grant *grant, loff_t pos,
			   size_t len, struct iov_iter *iter)
{
	bool write = iov_iter_rw(iter) == WRITE;
	struct page *page = find_frame(lock, grant, pos, &len, write);
	struct morsel *morsel = lock->morsel;
	size_t offset = offset_in_page(pos), done;

	if (IS_ERR(page) || !len)
		return PTR_ERR_OR_ZERO(page);

	pagefault_disable();
	if (write)
		done = copy_page_from_iter(page, offset, len, iter);
	else if (page)
		done = morselfs_copy_frame_to_iter(morsel, page, offset, len, iter);
	else
		done = iov_iter_zero(len, iter);
	pagefault_enable();

	if (write)
		morsel_persist(morsel, page, offset, offset + done);
	else if (!done && page && morsel_is_persistent(morsel) && morsel_frame_is_bad(morsel, page))
		return -EIO;
	return done ?: -EAGAIN;
}

/* Unlike a morsel's own descriptor, this takes no reference that could outlast the grant. */
static ssize_t move_frame(struct file *file, loff_t pos, size_t len, struct iov_iter *iter)
{
	struct morsel *morsel = morsel_of(file->f_mapping);

	while (!fatal_signal_pending(current)) {
		struct morsel_lock lock;
		ssize_t done;

		morsel_lock(&lock, morsel, pos >> PAGE_SHIFT, pos >> PAGE_SHIFT, MORSEL_SHARED);
		done = move_locked(&lock, morsel_grant_of(file), pos, len, iter);
		morsel_unlock(&lock);
		if (done != -EAGAIN)
			return done;
		if (!user_backed_iter(iter) ||
		    (iov_iter_rw(iter) == WRITE ? fault_in_iov_iter_readable(iter, 1) :
						  fault_in_iov_iter_writeable(iter, 1)))
			return -EFAULT;
		cond_resched();
	}
	return -EINTR;
}

static ssize_t grant_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	return morselfs_transfer(iocb, to, move_frame);
}

/* file_modified() for the morsel, without its i_rwsem once it has no set-ID bit to clear. */
static int grant_modify(struct morsel_grant *grant)
{
	struct inode *inode = file_inode(grant->source);
	int err = check_rights(grant, MORSEL_WRITE);

	if (!err && !IS_NOSEC(inode)) {
		inode_lock(inode);
		err = file_remove_privs(grant->source);
		inode_unlock(inode);
	}
	return err ?: file_update_time(grant->source);
}

static ssize_t grant_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	struct morsel_grant *grant = morsel_grant_of(iocb->ki_filp);
	loff_t length = morsel_grant_length(grant);
	pgoff_t index;

	if (!iov_iter_count(from))
		return check_rights(grant, MORSEL_WRITE);
	if (iocb->ki_flags & IOCB_APPEND)
		iocb->ki_pos = length;
	/* As find_frame() would, but before the morsel's times and mode change. */
	index = iocb->ki_pos >> PAGE_SHIFT;
	if (index < grant->first || iocb->ki_pos >= length)
		return morsel_grant_check(grant, MORSEL_WRITE, index, index) ?: -EFBIG;
	return grant_modify(grant) ?: morselfs_transfer(iocb, from, move_frame);
}

static loff_t grant_llseek(struct file *file, loff_t offset, int whence)
{
	struct morsel_grant *grant = morsel_grant_of(file);

	return check_rights(grant, 0) ?: morselfs_seek(file, offset, whence, range_start(grant),
						       morsel_grant_length(grant));
}

/* Both steps do the start of [*@pos, @end), and advance *@pos. */
static int populate_step(struct morsel *morsel, struct morsel_grant *grant, loff_t *pos, loff_t end)
{
	unsigned int use = MORSEL_FROM_POOL;
	pgoff_t index = *pos >> PAGE_SHIFT;
	struct morsel_lock lock;
	struct page *page;
	int err;

	morsel_lock(&lock, morsel, index, index, MORSEL_SHARED);
	err = morsel_grant_check(grant, MORSEL_WRITE, index, (end - 1) >> PAGE_SHIFT);
	if (!err && end > morsel_grant_length(grant))
		err = -EFBIG;
	if (!err && !morsel_promise_blocks(morsel, index, index))
		use |= MORSEL_TO_WRITE;
	page = err ? ERR_PTR(err) : morsel_populate(&lock, grant, index, use, NULL);
	err = IS_ERR(page) ? PTR_ERR(page) : PageHWPoison(page) ? -EHWPOISON : 0;
	/* Again, as a punch elsewhere ends the promises of a morsel that has no frame. */
	if (!err)
		morsel_change_promises(morsel, MORSEL_RESERVED, 0, 0);
	morsel_unlock(&lock);
	*pos = (loff_t)(index + 1) << PAGE_SHIFT;
	if (err == -EHWPOISON)
		return -EIO;
	/* The morsel has shrunk meanwhile. */
	return err == -EFAULT ? -EFBIG : err;
}

static int punch_step(struct morsel *morsel, struct morsel_grant *grant, loff_t *pos, loff_t end)
{
	pgoff_t first = *pos >> PAGE_SHIFT, last = (end - 1) >> PAGE_SHIFT;
	struct inode *inode = file_inode(grant->source);
	loff_t start;
	int err;

	inode_lock(inode);
	morsel_grant_lock(grant);
	err = morsel_grant_check(grant, MORSEL_WRITE, first, last);
	if (err)
		goto out;
	start = max_t(loff_t, *pos, morsel_seek(morsel, first, last, true) << PAGE_SHIFT);
	*pos = start < inode->i_size ? ALIGN(start + 1, PUNCH_STEP) : end;
	end = min3(end, *pos, inode->i_size);
	if (start < end)
		err = morselfs_punch(grant->source, start, end);
out:
	morsel_grant_unlock(grant);
	inode_unlock(inode);
	return err;
}

static long grant_fallocate(struct file *file, int mode, loff_t offset, loff_t len)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	struct morsel *morsel = morsel_of(file->f_mapping);
	loff_t end = offset + len;
	int err = 0;

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
		return -EOPNOTSUPP;
	while (!err && offset < end) {
		if (fatal_signal_pending(current))
			err = -EINTR;
		else if (mode & FALLOC_FL_PUNCH_HOLE)
			err = punch_step(morsel, grant, &offset, end);
		else
			err = populate_step(morsel, grant, &offset, end);
		cond_resched();
	}
	return err ?: grant_modify(grant);
}

static int grant_fsync(struct file *file, loff_t start, loff_t end, int data_only)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	int err = check_rights(grant, 0);

	start = max(start, range_start(grant));
	end = min(end, range_end(grant) - 1);
	return err || start > end ? err : vfs_fsync_range(grant->source, start, end, data_only);
}

static int grant_open(struct inode *inode, struct file *file)
{
	file->f_mode |= FMODE_CAN_ODIRECT;
	return check_rights(inode->i_private, file->f_mode & FMODE_WRITE ? MORSEL_WRITE : 0);
}

/* Pipes get copies, which cannot follow later writes. */
static const struct file_operations grant_operations = {
	.open		= grant_open,
	.read_iter	= grant_read_iter,
	.write_iter	= grant_write_iter,
	.llseek		= grant_llseek,
	.splice_read	= copy_splice_read,
	.splice_write	= iter_file_splice_write,
	.fallocate	= grant_fallocate,
	.fsync		= grant_fsync,
	.setlease	= generic_setlease,
	.mmap		= morsel_mmap,
	.get_unmapped_area = morsel_get_unmapped_area,
	.unlocked_ioctl	= morselfs_file_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.fop_flags	= FOP_MMAP_SYNC,
};

static int grant_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat,
			 u32 mask, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);
	struct morsel_grant *grant = inode->i_private;

	generic_fillattr(idmap, mask, inode, stat);
	stat->size = morsel_grant_length(grant);
	stat->blocks = DIV_ROUND_UP(max(stat->size - range_start(grant), 0LL), 512);
	return check_rights(grant, 0);
}

static int grant_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	return check_rights(d_inode(dentry)->i_private, 0) ?: -EPERM;
}

static const struct inode_operations grant_inode_operations = {
	.getattr	= grant_getattr,
	.setattr	= grant_setattr,
};

/* A file of its own, or the lender's locks and leases would last as long as the grant. */
static struct file *open_source(struct file *from, u32 rights)
{
	int flags = O_LARGEFILE | O_NONBLOCK | (rights & MORSEL_WRITE ? O_RDWR : O_RDONLY);

	if (morsel_grant_of(from))
		return get_file(morsel_grant_of(from)->source);
	return dentry_open(&from->f_path, flags, from->f_cred);
}

/* Derive a grant of @rights to [@first, @last] from @from, whose own rights are checked. */
struct file *morselfs_grant_create(struct file *from, u32 rights, pgoff_t first, pgoff_t last)
{
	int mnt_flags = READ_ONCE(from->f_path.mnt->mnt_flags);
	struct vfsmount *mnt = morselfs_unnamed_mount(rights, mnt_flags);
	struct morsel_grant wanted = { open_source(from, rights), first, last, rights };
	struct inode *inode;
	int err;

	if (IS_ERR(wanted.source))
		return wanted.source;
	inode = morselfs_new_bare_inode(mnt->mnt_sb);
	err = PTR_ERR_OR_ZERO(inode) ?: morsel_grant_add(inode, morsel_grant_of(from), &wanted);
	fput(wanted.source);
	if (err) {
		if (!IS_ERR(inode))
			iput(inode);
		return ERR_PTR(err);
	}
	inode->i_op = &grant_inode_operations;
	inode->i_fop = &grant_operations;
	inode->i_opflags &= ~IOP_XATTR;
	inode->i_flags |= file_inode(from)->i_flags & S_DAX;
	/* An upper bound, for copy_file_range(), which does not ask ->getattr(). */
	inode->i_size = range_end(&wanted);
	return morselfs_open_new(mnt, inode, rights);
}
