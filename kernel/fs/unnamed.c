// SPDX-License-Identifier: GPL-2.0
/* /dev/morsel, and the descriptors without a name that it gives out. */
#include <linux/file.h>
#include <linux/mount.h>

#include "fs/fs.h"
#include "window/window.h"

/* A new mount of @sb that is in no namespace. */
struct vfsmount *morselfs_mount_apart(struct super_block *sb)
{
	struct fs_context *fc = fs_context_for_mount(sb->s_type, SB_KERNMOUNT);
	struct vfsmount *mnt;

	if (IS_ERR(fc))
		return ERR_CAST(fc);
	/* put_fs_context() drops both references. */
	atomic_inc(&sb->s_active);
	fc->root = dget(sb->s_root);
	mnt = vfs_create_mount(fc);
	put_fs_context(fc);
	return mnt;
}

/* The same for the store of unnamed morsels. */
struct vfsmount *morselfs_mount_unnamed(void)
{
	return vfs_kern_mount(&morselfs_unnamed_type, SB_KERNMOUNT, "morsel", NULL);
}

/**
 * morselfs_open_nameless() - open an inode with no path and no check of its mode
 * @mnt: a new mount of its store, which serves this descriptor alone
 * @inode: the inode
 * @rights: what the descriptor may do
 *
 * The mount is what holds the descriptor to @rights. If it is read-only, the VFS
 * refuses to reopen, truncate or chmod through /proc/PID/fd; and being apart from
 * every other mount, it cannot be the source of a link.
 *
 * Return: the file or an error pointer.
 */
struct file *morselfs_open_nameless(struct vfsmount *mnt, struct inode *inode, u32 rights)
{
	struct file *path, *file;

	mnt->mnt_flags |= MNT_NOSUID | (rights & MORSEL_WRITE ? 0 : MNT_READONLY);

	/* The exported way to a nameless dentry. A real open then counts the writer. */
	ihold(inode);
	path = alloc_file_pseudo(inode, mnt, "morsel", O_RDONLY, &morselfs_file_operations);
	if (IS_ERR(path)) {
		iput(inode);
		return path;
	}
	file = dentry_open(&path->f_path, (rights & MORSEL_WRITE ? O_RDWR : O_RDONLY) | O_LARGEFILE,
			   current_cred());
	fput(path);
	return file;
}

/* Create a morsel without a name in the store of @mnt, a mount as above. */
struct file *morselfs_create_nameless(struct vfsmount *mnt, u64 length, u64 address, bool window)
{
	struct inode *inode;
	struct file *file;
	int err;

	if (!fsuidgid_has_mapping(mnt->mnt_sb, &nop_mnt_idmap))
		return ERR_PTR(-EOVERFLOW);
	inode = morselfs_new_inode(&nop_mnt_idmap, mnt->mnt_sb, NULL, S_IFREG | 0600, 0);
	if (IS_ERR(inode))
		return ERR_CAST(inode);
	clear_nlink(inode);
	if (window) {
		/* Its members may come from mounts that forbid it. */
		mnt->mnt_flags |= MNT_NOEXEC;
		inode->i_fop = &morselfs_window_operations;
		morsel_window_init(morselfs_morsel(inode));
	}
	err = inode_newsize_ok(inode, length) ?:
	      morsel_set_address(morselfs_morsel(inode), address);
	if (!err)
		morsel_set_size(morselfs_morsel(inode), length);
	file = err ? ERR_PTR(err) : morselfs_open_nameless(mnt, inode, MORSEL_READ | MORSEL_WRITE);
	iput(inode);
	return file;
}

struct file *morselfs_create_unnamed(u64 length, u64 address, bool window)
{
	struct vfsmount *mnt;
	struct file *file;

	if (length > MORSEL_MAX_LENGTH)
		return ERR_PTR(-EFBIG);
	if (window && (!length || !PAGE_ALIGNED(length)))
		return ERR_PTR(-EINVAL);
	mnt = morselfs_mount_unnamed();
	if (IS_ERR(mnt))
		return ERR_CAST(mnt);
	file = morselfs_create_nameless(mnt, length, address, window);
	mntput(mnt);
	return file;
}

static const struct file_operations device_operations = {
	.owner		= THIS_MODULE,
	.unlocked_ioctl	= morselfs_device_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

/* Open to all, like /dev/shm: the store's size and cgroups are the limits. */
struct miscdevice morselfs_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "morsel",
	.fops	= &device_operations,
	.mode	= 0666,
};
