// SPDX-License-Identifier: GPL-2.0
/* The calls that make snapshots: FICLONE, FICLONERANGE and our own three. */
#include <linux/file.h>
#include <linux/mount.h>

#include "fs/fs.h"

/* A flag of our own for ->remap_file_range(), from MORSEL_IOC_CLONE. */
#define REMAP_SNAPSHOT	BIT(31)

static bool is_template(struct inode *inode)
{
	return !(inode->i_mode & 0222) && !inode_is_open_for_write(inode);
}

/*
 * Sharing costs the source: its writes fault, and it takes no long-term pins. So only someone
 * who could write it anyway may bring that about, unless nobody can.
 */
bool morselfs_may_share(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (morsel_grant_of(file) || file->f_mode & FMODE_WRITE || is_template(inode))
		return true;
	return (!__mnt_is_readonly(file->f_path.mnt) && !file_permission(file, MAY_WRITE)) ||
	       inode_owner_or_capable(file_mnt_idmap(file), inode);
}

/* Whether cp had better copy, at the cost of its own cgroup. A @len of 0 means to the end. */
static bool would_burden_cgroup(struct file *from, loff_t pos, loff_t len)
{
	struct morsel *morsel = morsel_of(from->f_mapping);
	u64 last = len ? (pos + len - 1) >> PAGE_SHIFT : MORSEL_LAST_INDEX;

	return !morsel_is_persistent(morsel) && !is_template(file_inode(from)) &&
	       morsel_has_foreign_limit(morsel, pos >> PAGE_SHIFT,
					min_t(u64, last, MORSEL_LAST_INDEX));
}

loff_t morselfs_remap_file_range(struct file *from, loff_t from_pos, struct file *to,
				 loff_t to_pos, loff_t len, unsigned int flags)
{
	struct inode *inode = file_inode(to);
	struct timespec64 mtime;
	int err;

	/* Sharing has a price for the source, so copy_file_range() is left to copy. */
	if (flags & ~REMAP_SNAPSHOT)
		return -EOPNOTSUPP;
	/* Grants and windows share the store of unnamed morsels. */
	if (to->f_op != from->f_op)
		return -EOPNOTSUPP;
	if (!morselfs_may_share(from) || (!flags && would_burden_cgroup(from, from_pos, len)))
		return -EPERM;

	lock_two_nondirectories(file_inode(from), inode);
	mtime = inode_get_mtime(inode);
	err = generic_remap_file_range_prep(from, from_pos, to, to_pos, &len, 0);
	if (!err && len)
		err = morsel_clone(morsel_of(to->f_mapping), to_pos, morsel_of(from->f_mapping),
				   from_pos, len, NULL, flags ? 0 : MORSEL_CLONE_AS_COPY);
	if (err == -ENOSPC) {
		inode_set_mtime_to_ts(inode, mtime);
		morselfs_times_changed(inode);
	}
	unlock_two_nondirectories(file_inode(from), inode);
	return err ?: len;
}

/* FICLONERANGE for a caller that knows the two to share, and wants no room kept for copies. */
int morselfs_clone(struct file *to, u64 to_pos, struct file *from, u64 from_pos, u64 length)
{
	loff_t done = vfs_clone_file_range(from, from_pos, to, to_pos, length, REMAP_SNAPSHOT);

	if (done < 0)
		return done;
	return length && done != length ? -EINVAL : 0;
}

/* A snapshot takes room in the store, which reading a file gives no right to. */
int morselfs_may_snapshot(struct file *file)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct morsel_grant *grant = morsel_grant_of(file);
	int err;

	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	if (morsel_is_explicit(morsel) || morsel_is_window(morsel))
		return -EOPNOTSUPP;
	if (grant) {
		err = morsel_grant_check(grant, MORSEL_SNAPSHOT, grant->first, grant->last);
		if (err)
			return err;
		file = grant->source;
	}
	if (file->f_mode & FMODE_WRITE)
		return 0;
	if (__mnt_is_readonly(file->f_path.mnt))
		return -EROFS;
	if (grant)
		return 0;
	return inode_permission(file_mnt_idmap(file), d_inode(file_inode(file)->i_sb->s_root),
				MAY_WRITE | MAY_EXEC);
}

static int copy_into(struct inode *to, struct inode *from, u64 offset, u64 length)
{
	loff_t size = i_size_read(from);
	int err;

	if (offset >= size)
		return 0;
	length = min_not_zero(length, size - offset);
	inode_lock(to);
	err = inode_newsize_ok(to, length) ?:
	      morsel_copy(morselfs_morsel(to), morselfs_morsel(from), offset, length);
	inode_unlock(to);
	return err;
}

static int snapshot_into(struct inode *to, struct file *source, u64 offset, u64 length, bool scan)
{
	struct morsel_grant *grant = morsel_grant_of(source);
	struct morsel *morsel = morsel_of(source->f_mapping);
	struct inode *from = morsel_host(morsel);
	pgoff_t first = offset >> PAGE_SHIFT;
	loff_t size;
	int err;

	if (!morselfs_may_share(source))
		return copy_into(to, from, offset, length);

	lock_two_nondirectories(from, to);
	size = grant ? morsel_grant_length(grant) : from->i_size;
	err = morsel_grant_check(grant, MORSEL_SNAPSHOT, first, first);
	if (!err && offset < size) {
		length = min_not_zero(length, size - offset);
		err = inode_newsize_ok(to, length) ?:
		      morsel_clone(morselfs_morsel(to), 0, morsel, offset, length, grant,
				   scan ? MORSEL_CLONE_SCAN : 0);
	}
	unlock_two_nondirectories(from, to);
	return err;
}

/*
 * A new morsel without a name, open on the mount of @source, which is writable and says whether
 * it may be executed. An idmapped mount may have no ID for the caller, so there it gets its own.
 */
static struct file *open_beside(struct file *source)
{
	struct vfsmount *mnt = source->f_path.mnt;
	struct inode *inode;
	struct file *file;

	mnt = is_idmapped_mnt(mnt) ? morselfs_mount_apart(mnt->mnt_sb, MORSEL_WRITE,
							  READ_ONCE(mnt->mnt_flags) & MNT_NOEXEC) :
				     mntget(mnt);
	if (IS_ERR(mnt))
		return ERR_CAST(mnt);
	inode = morselfs_new_nameless(mnt->mnt_sb);
	file = IS_ERR(inode) ? ERR_CAST(inode) :
			       morselfs_open_new(mnt, inode, MORSEL_READ | MORSEL_WRITE);
	mntput(mnt);
	return file;
}

struct file *morselfs_snapshot(struct file *source, u64 offset, u64 length, bool scan)
{
	struct morsel_grant *grant = morsel_grant_of(source);
	struct file *file;
	int err;

	if (!PAGE_ALIGNED(offset | length))
		return ERR_PTR(-EINVAL);
	err = morselfs_may_snapshot(source);
	if (err)
		return ERR_PTR(err);

	file = open_beside(grant ? grant->source : source);
	if (IS_ERR(file))
		return file;

	err = snapshot_into(file_inode(file), source, offset, length, scan);
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	return file;
}

struct file *morselfs_snapshot_mapped(u64 address, u64 length, bool scan)
{
	struct file *source, *file;
	pgoff_t first;

	if (!length || !PAGE_ALIGNED(address | length))
		return ERR_PTR(-EINVAL);
	source = morsel_file_at(address, length, &first);
	if (IS_ERR(source))
		return source;
	file = morselfs_snapshot(source, first << PAGE_SHIFT, length, scan);
	fput(source);
	return file;
}
