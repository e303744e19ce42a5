// SPDX-License-Identifier: GPL-2.0
/* /dev/morsel, and the descriptors without a name that it gives out. */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/mount.h>

#include "fs/fs.h"

/*
 * The mounts of the store of unnamed morsels, by whether they are read-only and noexec. The mount
 * is what holds a descriptor to its rights: if it is read-only, the VFS refuses to reopen,
 * truncate or chmod through /proc/PID/fd.
 */
static struct vfsmount *mounts[4];

struct vfsmount *morselfs_unnamed_mount(u32 rights, int mnt_flags)
{
	return mounts[2 * !(rights & MORSEL_WRITE) + !!(mnt_flags & MNT_NOEXEC)];
}

/*
 * A mount of @sb that holds a descriptor to @rights. For a named store it is a new one, in no
 * namespace, so that the descriptor cannot be the source of a link either.
 */
struct vfsmount *morselfs_mount_apart(struct super_block *sb, u32 rights, int mnt_flags)
{
	struct fs_context *fc;
	struct vfsmount *mnt;

	if (sb->s_type == &morselfs_unnamed_type)
		return mntget(morselfs_unnamed_mount(rights, mnt_flags));
	fc = fs_context_for_mount(sb->s_type, SB_KERNMOUNT);
	if (IS_ERR(fc))
		return ERR_CAST(fc);
	/* put_fs_context() drops both references. */
	atomic_inc(&sb->s_active);
	fc->root = dget(sb->s_root);
	mnt = vfs_create_mount(fc);
	put_fs_context(fc);
	if (!IS_ERR(mnt))
		mnt->mnt_flags |= mnt_flags | MNT_NOSUID |
				  (rights & MORSEL_WRITE ? 0 : MNT_READONLY);
	return mnt;
}

/* What do_dentry_open() does for a writer. fput() undoes it. */
static int count_writer(struct file *file)
{
	int err = mnt_get_write_access(file->f_path.mnt);

	if (err)
		return err;
	atomic_inc(&file_inode(file)->i_writecount);
	file->f_mode |= FMODE_WRITER;
	return 0;
}

/* Open a new @inode that has no name, as memfd_create() does. Takes over the reference. */
struct file *morselfs_open_new(struct vfsmount *mnt, struct inode *inode, u32 rights)
{
	int flags = O_LARGEFILE | (rights & MORSEL_WRITE ? O_RDWR : O_RDONLY), err;
	struct file *file = alloc_file_pseudo(inode, mnt, "morsel", flags, inode->i_fop);

	if (IS_ERR(file)) {
		iput(inode);
		return file;
	}
	/* Such a dentry is freed without a grace period, which a mount point needs. */
	dont_mount(file->f_path.dentry);
	file->f_mode |= FMODE_PREAD | FMODE_PWRITE | FMODE_ATOMIC_POS;
	if (inode->i_fop->read_iter)
		file->f_mode |= FMODE_CAN_ODIRECT;
	err = rights & MORSEL_WRITE ? count_writer(file) : 0;
	if (err) {
		fput(file);
		return ERR_PTR(err);
	}
	return file;
}

/* An empty morsel in @sb that can never be given a name. */
struct inode *morselfs_new_nameless(struct super_block *sb)
{
	struct inode *inode;

	if (!fsuidgid_has_mapping(sb, &nop_mnt_idmap))
		return ERR_PTR(-EOVERFLOW);
	inode = morselfs_new_inode(&nop_mnt_idmap, sb, NULL, S_IFREG | 0600, 0);
	if (IS_ERR(inode))
		return inode;
	clear_nlink(inode);
	morselfs_inode(inode)->is_nameless = true;
	return inode;
}

struct file *morselfs_create_unnamed(u64 length, u64 address, bool window)
{
	/* The members of a window may come from mounts that forbid execution. */
	struct vfsmount *mnt = morselfs_unnamed_mount(MORSEL_WRITE, window ? MNT_NOEXEC : 0);
	struct inode *inode;
	int err;

	if (length > MORSEL_MAX_LENGTH)
		return ERR_PTR(-EFBIG);
	if (window && (!length || !PAGE_ALIGNED(length)))
		return ERR_PTR(-EINVAL);
	inode = morselfs_new_nameless(mnt->mnt_sb);
	if (IS_ERR(inode))
		return ERR_CAST(inode);
	err = inode_newsize_ok(inode, length) ?:
	      morsel_set_address(morselfs_morsel(inode), address);
	if (!err && window)
		err = MORSEL_HAS_WINDOW ? morsel_window_init(inode) : -EOPNOTSUPP;
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	morsel_set_size(morselfs_morsel(inode), length);
	return morselfs_open_new(mnt, inode, MORSEL_READ | MORSEL_WRITE);
}

int __init morselfs_unnamed_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(mounts); i++) {
		struct vfsmount *mnt = kern_mount(&morselfs_unnamed_type);

		if (IS_ERR(mnt)) {
			kern_unmount_array(mounts, i);
			return PTR_ERR(mnt);
		}
		mnt->mnt_flags |= MNT_NOSUID | (i & 1 ? MNT_NOEXEC : 0) |
				  (i & 2 ? MNT_READONLY : 0);
		mounts[i] = mnt;
	}
	return 0;
}

/* Whoever closed the last file may still hold its mount, and would call ->kill_sb() too late. */
void morselfs_unnamed_exit(void)
{
	struct super_block *sb = mounts[0]->mnt_sb;

	atomic_inc(&sb->s_active);
	kern_unmount_array(mounts, ARRAY_SIZE(mounts));
	while (atomic_read(&sb->s_active) > 1)
		fsleep(USEC_PER_MSEC);
	deactivate_super(sb);
}

static const struct file_operations device_operations = {
	.owner		= THIS_MODULE,
	.unlocked_ioctl	= morselfs_device_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.mmap		= MORSEL_HAS_HEAP ? morsel_heap_mmap : NULL,
	.get_unmapped_area = MORSEL_HAS_HEAP ? morsel_heap_get_unmapped_area : NULL,
};

/* Open to all, like /dev/shm: the store's size and cgroups are the limits. */
struct miscdevice morselfs_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "morsel",
	.fops	= &device_operations,
	.mode	= 0666,
};
