// SPDX-License-Identifier: GPL-2.0
/* The life and the attributes of an inode. */
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/posix_acl.h>

#include "fs/fs.h"

#define LONG_TARGET	128

static struct kmem_cache *inode_cache;

static int file_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat,
			u32 mask, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);

	generic_fillattr(idmap, mask, inode, stat);
	/* Frames only, as on tmpfs: programs compare this with the length to detect holes. */
	stat->blocks = morsel_frames(morselfs_morsel(inode)) * (PAGE_SIZE / 512);
	return 0;
}

/* Unnamed morsels are no way around vm.memfd_noexec, and snapshots no way to a set-ID program. */
static int file_permission_check(struct mnt_idmap *idmap, struct inode *inode, int mask)
{
	if ((mask & MAY_EXEC) && inode->i_sb->s_type == &morselfs_unnamed_type)
		return -EACCES;
	if ((mask & MAY_EXEC) && morselfs_inode(inode)->is_nameless && is_sxid(inode->i_mode))
		return -EACCES;
	return generic_permission(idmap, inode, mask);
}

int morselfs_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	int err = setattr_prepare(idmap, dentry, attr);
	umode_t mode = inode->i_mode;
	kuid_t uid = inode->i_uid;
	kgid_t gid = inode->i_gid;

	if (err)
		return err;
	if (S_ISREG(inode->i_mode) && (attr->ia_valid & ATTR_SIZE)) {
		bool changes = attr->ia_size != inode->i_size;

		if (morsel_is_window(morselfs_morsel(inode)))
			return -EPERM;
		err = morselfs_resize(inode, attr->ia_size);
		if (err)
			return err;
		if (changes)
			inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
	}
	if (S_ISREG(inode->i_mode) && (attr->ia_valid & ATTR_MTIME_SET))
		morsel_end_mapped_writes(morselfs_morsel(inode));
	setattr_copy(idmap, inode, attr);
	if (attr->ia_valid & ATTR_MODE)
		err = posix_acl_chmod(idmap, dentry, inode->i_mode);
	if (!err && morselfs_is_persistent(inode->i_sb))
		err = morselfs_save_access(inode);
	if (err) {
		inode->i_mode = mode;
		inode->i_uid = uid;
		inode->i_gid = gid;
	}
	morselfs_times_changed(inode);
	return err;
}

static const struct inode_operations file_inode_operations = {
	.permission	= file_permission_check,
	.getattr	= file_getattr,
	.fiemap		= MORSEL_HAS_PLACEMENT ? morsel_fiemap : NULL,
	.setattr	= morselfs_setattr,
	.listxattr	= morselfs_listxattr,
	.set_acl	= morselfs_set_acl,
};

static const struct inode_operations symlink_operations = {
	.get_link	= simple_get_link,
	.setattr	= morselfs_setattr,
	.listxattr	= morselfs_listxattr,
};

static const struct inode_operations special_operations = {
	.setattr	= morselfs_setattr,
	.listxattr	= morselfs_listxattr,
	.set_acl	= morselfs_set_acl,
};

/* The store of unnamed morsels is always mounted, so it is its files that keep the module. */
static bool holds_module(struct inode *inode)
{
	return inode->i_sb->s_type == &morselfs_unnamed_type && S_ISREG(inode->i_mode);
}

/* The inode pays for its first name, whether or not it has one. */
static struct inode *charge_inode(struct super_block *sb, umode_t mode)
{
	int err = morselfs_meta_charge(sb, MORSELFS_NAME_COST);
	struct inode *inode;

	if (err)
		return ERR_PTR(err);
	inode = new_inode(sb);
	if (!inode) {
		morselfs_meta_uncharge(sb, MORSELFS_NAME_COST);
		return ERR_PTR(-ENOMEM);
	}
	inode->i_mode = mode;
	cache_no_acl(inode);
	if (holds_module(inode))
		__module_get(THIS_MODULE);
	return inode;
}

/*
 * If Linux cannot tell us of a machine check, and the frame names an inode with S_DAX, it looks in
 * that inode's page cache, leaves a locked entry there, and hangs at the next check. So the frames
 * name an alias without the flag. Linux then gives up, and the task gets SIGBUS.
 */
static int add_alias(struct inode *inode)
{
	struct inode *alias = charge_inode(inode->i_sb, S_IFREG);

	if (IS_ERR(alias))
		return PTR_ERR(alias);
	morselfs_inode(inode)->alias = alias;
	morsel_set_name(morselfs_morsel(inode), alias->i_mapping);
	return 0;
}

static int add_morsel(struct inode *inode)
{
	struct morselfs_super *super = morselfs_super(inode->i_sb);

	/*
	 * The flag has GUP refuse long-term pins. VFIO would never drop its pin of a device's page,
	 * and from 6.18 on GUP would try for ever to migrate that.
	 */
	if (morselfs_is_persistent(inode->i_sb))
		inode->i_flags |= S_DAX;
	morselfs_inode(inode)->morsel = morsel_create(&super->store, inode->i_mapping);
	if (!morselfs_morsel(inode))
		return -ENOMEM;
	return super->needs_aliases ? add_alias(inode) : 0;
}

struct inode *morselfs_make_inode(struct super_block *sb, umode_t mode, dev_t dev)
{
	struct inode *inode = charge_inode(sb, mode);
	int err = 0;

	if (IS_ERR(inode))
		return inode;

	switch (mode & S_IFMT) {
	case S_IFREG:
		inode->i_op = &file_inode_operations;
		inode->i_fop = morselfs_is_persistent(sb) ? &morselfs_persistent_file_operations :
							    &morselfs_file_operations;
		err = add_morsel(inode);
		break;
	case S_IFDIR:
		inode->i_op = &morselfs_dir_operations;
		inode->i_fop = &morselfs_dir_file_operations;
		inode->i_size = 2 * MORSELFS_DIRENT_SIZE;
		inc_nlink(inode);
		break;
	case S_IFLNK:
		inode->i_op = &symlink_operations;
		break;
	default:
		inode->i_op = &special_operations;
		init_special_inode(inode, mode, dev);
	}
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	return inode;
}

static void stamp_inode(struct mnt_idmap *idmap, struct inode *inode, struct inode *dir)
{
	inode->i_ino = atomic64_inc_return(&morselfs_super(inode->i_sb)->last_ino);
	inode_init_owner(idmap, inode, dir, inode->i_mode);
	simple_inode_init_ts(inode);
}

/* A regular file in a volatile store that has no name, no morsel and no operations. */
struct inode *morselfs_new_bare_inode(struct super_block *sb)
{
	struct inode *inode = charge_inode(sb, S_IFREG | 0600);

	if (!IS_ERR(inode)) {
		stamp_inode(&nop_mnt_idmap, inode, NULL);
		clear_nlink(inode);
	}
	return inode;
}

struct inode *morselfs_new_inode(struct mnt_idmap *idmap, struct super_block *sb,
				 struct inode *dir, umode_t mode, dev_t dev)
{
	struct inode *inode = morselfs_make_inode(sb, mode, dev);
	int err = 0;

	if (IS_ERR(inode))
		return inode;
	stamp_inode(idmap, inode, dir);
	if (MORSEL_HAS_HUGE && S_ISREG(mode))
		err = morsel_huge_init(morselfs_morsel(inode), MORSEL_HUGE_DEFAULT);
	if (!err && morselfs_is_persistent(sb))
		err = morselfs_save_inode(inode);
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	return inode;
}

/* As on tmpfs, a long target counts as a block. On a device it takes records instead. */
int morselfs_set_target(struct inode *inode, const char *target)
{
	inode->i_size = strlen(target);
	if (inode->i_size >= LONG_TARGET && !morselfs_is_persistent(inode->i_sb)) {
		if (morsel_store_charge(&morselfs_super(inode->i_sb)->store, 1))
			return -ENOSPC;
		inode_set_bytes(inode, PAGE_SIZE);
	}
	inode->i_link = kstrdup(target, GFP_KERNEL_ACCOUNT);
	return inode->i_link ? 0 : -ENOMEM;
}

void morselfs_evict_inode(struct inode *inode)
{
	bool is_persistent = morselfs_is_persistent(inode->i_sb);

	morselfs_ids_free(inode);
	morselfs_positions_free(inode);
	if (S_ISLNK(inode->i_mode) && inode->i_blocks)
		morsel_store_add(&morselfs_super(inode->i_sb)->store, -1);
	if (is_persistent)
		morselfs_drop_begin(inode);
	if (morsel_inode_grant(inode))
		morsel_grant_destroy(inode);
	else if (morselfs_morsel(inode))
		morsel_destroy(morselfs_morsel(inode));
	morselfs_xattrs_free(inode);
	if (is_persistent)
		morselfs_drop_end(inode);
	iput(morselfs_inode(inode)->alias);
	morselfs_meta_uncharge(inode->i_sb, MORSELFS_NAME_COST);
	clear_inode(inode);
	/* morselfs_unnamed_exit() waits until our caller has let go of the store. */
	if (holds_module(inode))
		module_put(THIS_MODULE);
}

struct inode *morselfs_alloc_inode(struct super_block *sb)
{
	struct morselfs_inode *info = alloc_inode_sb(sb, inode_cache, GFP_KERNEL);

	if (!info)
		return NULL;
	memset(info, 0, offsetof(struct morselfs_inode, vnode.vfs));
	init_rwsem(&info->xattr_lock);
	/* morselfs_free_inode() runs even if the VFS fails to set the inode up. */
	info->vnode.vfs.i_mode = 0;
	return &info->vnode.vfs;
}

/* Runs after a grace period, as path walks read i_link under RCU. */
void morselfs_free_inode(struct inode *inode)
{
	if (S_ISLNK(inode->i_mode))
		kfree(inode->i_link);
	if (morselfs_morsel(inode))
		morsel_free_memory(morselfs_morsel(inode));
	kmem_cache_free(inode_cache, morselfs_inode(inode));
}

static void inode_construct(void *object)
{
	struct morselfs_inode *info = object;

	inode_init_once(&info->vnode.vfs);
}

int __init morselfs_inodes_init(void)
{
	inode_cache = kmem_cache_create("morselfs_inode", sizeof(struct morselfs_inode), 0,
					SLAB_ACCOUNT, inode_construct);
	if (inode_cache && !morsel_cache_init())
		return 0;
	kmem_cache_destroy(inode_cache);
	return -ENOMEM;
}

void morselfs_inodes_exit(void)
{
	/* Waits for morselfs_free_inode(). */
	rcu_barrier();
	morsel_cache_exit();
	kmem_cache_destroy(inode_cache);
}
