// SPDX-License-Identifier: GPL-2.0
/* Directories. A name is a dentry that holds one extra reference until it is removed. */
#include <linux/rbtree.h>

#include "fs/fs.h"

/* "." and ".." are at 0 and 1. The rest fits the off_t of a 32-bit program. */
#define FIRST_OFFSET	2
#define END_OFFSET	S32_MAX
#define NR_OFFSETS	(END_OFFSET - FIRST_OFFSET)

/*
 * Where readdir finds a name, for as long as that exists; d_fsdata points here. libfs does not
 * export the offset map that tmpfs uses.
 */
struct position {
	struct rb_node link;
	struct dentry *dentry;
	u32 offset;
};

static struct position *position_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct position, link);
}

static int position_compare(struct rb_node *a, const struct rb_node *b)
{
	return (int)position_of(a)->offset - (int)position_of(b)->offset;
}

/* The first at or after @offset, or NULL. */
static struct position *position_find(struct inode *dir, loff_t offset)
{
	struct rb_node *node = morselfs_inode(dir)->positions.rb_node, *found = NULL;

	while (node) {
		if (position_of(node)->offset < offset) {
			node = node->rb_right;
		} else {
			found = node;
			node = node->rb_left;
		}
	}
	return position_of(found);
}

static void position_set(struct dentry *dentry, struct position *position)
{
	dentry->d_fsdata = position;
	position->dentry = dentry;
}

/*
 * Offsets are given out downwards, so a readdir that is under way does not meet new names, and
 * ends even if it renames each entry. They are reused only when all have had their turn.
 */
int morselfs_position_add(struct dentry *dentry)
{
	struct inode *dir = d_inode(dentry->d_parent);
	struct morselfs_inode *info = morselfs_inode(dir);
	struct position *position;

	if (dir->i_size / MORSELFS_DIRENT_SIZE >= NR_OFFSETS)
		return -ENOSPC;
	position = kmalloc(sizeof(*position), GFP_KERNEL_ACCOUNT);
	if (!position)
		return -ENOMEM;
	position_set(dentry, position);
	for (;;) {
		position->offset = END_OFFSET - 1 - info->next_position;
		info->next_position = (info->next_position + 1) % NR_OFFSETS;
		if (!rb_find_add(&position->link, &info->positions, position_compare))
			break;
		cond_resched();
	}
	i_size_write(dir, dir->i_size + MORSELFS_DIRENT_SIZE);
	return 0;
}

static void position_remove(struct inode *dir, struct dentry *dentry)
{
	struct position *position = dentry->d_fsdata;

	rb_erase(&position->link, &morselfs_inode(dir)->positions);
	kfree(position);
	dentry->d_fsdata = NULL;
	i_size_write(dir, dir->i_size - MORSELFS_DIRENT_SIZE);
}

/* Unmounting drops the dentries without removing their names. */
void morselfs_positions_free(struct inode *dir)
{
	struct position *position, *next;

	rbtree_postorder_for_each_entry_safe(position, next, &morselfs_inode(dir)->positions,
					     link) {
		kfree(position);
		cond_resched();
	}
}

/* i_rwsem keeps each dentry, its name and its inode as they are. */
static int morselfs_readdir(struct file *file, struct dir_context *ctx)
{
	struct position *at;

	if (!dir_emit_dots(file, ctx))
		return 0;
	for (at = position_find(file_inode(file), ctx->pos); at;
	     at = position_of(rb_next(&at->link))) {
		struct inode *inode = d_inode(at->dentry);

		ctx->pos = at->offset;
		if (!dir_emit(ctx, at->dentry->d_name.name, at->dentry->d_name.len, inode->i_ino,
			      fs_umode_to_dtype(inode->i_mode)))
			return 0;
		cond_resched();
	}
	ctx->pos = END_OFFSET;
	return 0;
}

static loff_t morselfs_seekdir(struct file *file, loff_t offset, int whence)
{
	if (whence != SEEK_SET && whence != SEEK_CUR)
		return -EINVAL;
	return generic_file_llseek_size(file, offset, whence, MAX_LFS_FILESIZE, 0);
}

const struct file_operations morselfs_dir_file_operations = {
	.llseek		= morselfs_seekdir,
	.read		= generic_read_dir,
	.iterate_shared	= morselfs_readdir,
	.fsync		= morselfs_fsync,
	.setlease	= generic_setlease,
};

/* Give @dentry, which is negative, a position, and on a device an item that names @inode. */
static int enter_name(struct inode *dir, struct dentry *dentry, struct inode *inode)
{
	int err = morselfs_position_add(dentry);

	if (err || !morselfs_is_persistent(dir->i_sb))
		return err;
	err = morselfs_save_name(dentry, inode);
	if (err)
		position_remove(dir, dentry);
	return err;
}

/* Dropping an item cannot fail. */
static void drop_name(struct inode *dir, struct dentry *dentry)
{
	if (morselfs_is_persistent(dir->i_sb))
		morselfs_save_name(dentry, NULL);
	position_remove(dir, dentry);
}

static struct inode *new_child(struct mnt_idmap *idmap, struct inode *dir,
			       const struct qstr *name, umode_t mode, dev_t dev)
{
	struct inode *inode = morselfs_new_inode(idmap, dir->i_sb, dir, mode, dev);
	int err;

	if (IS_ERR(inode))
		return inode;
	err = morselfs_xattrs_inherit(inode, dir, name);
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	return inode;
}

/* Takes over the reference to @inode, which is new. */
static int add_name(struct inode *dir, struct dentry *dentry, struct inode *inode)
{
	int err = enter_name(dir, dentry, inode);

	if (err) {
		iput(inode);
		return err;
	}
	if (S_ISDIR(inode->i_mode))
		inc_nlink(dir);
	morsel_dentry_keep(dentry, inode);
	inode_set_mtime_to_ts(dir, inode_set_ctime_current(dir));
	morselfs_times_changed(dir);
	return 0;
}

static int morselfs_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			  umode_t mode, dev_t dev)
{
	struct inode *inode = new_child(idmap, dir, &dentry->d_name, mode, dev);

	return IS_ERR(inode) ? PTR_ERR(inode) : add_name(dir, dentry, inode);
}

static int morselfs_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			   MORSEL_CREATE_MODE(mode))
{
	return morselfs_mknod(idmap, dir, dentry, mode | S_IFREG, 0);
}

static MORSEL_MKDIR_RESULT morselfs_mkdir(struct mnt_idmap *idmap, struct inode *dir,
					  struct dentry *dentry, umode_t mode)
{
	return morsel_mkdir_result(morselfs_mknod(idmap, dir, dentry, mode | S_IFDIR, 0));
}

static int morselfs_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			    const char *target)
{
	struct inode *inode = new_child(idmap, dir, &dentry->d_name, S_IFLNK | 0777, 0);
	int err;

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	err = morselfs_set_target(inode, target);
	if (!err && morselfs_is_persistent(dir->i_sb))
		err = morselfs_save_target(inode);
	if (err) {
		iput(inode);
		return err;
	}
	return add_name(dir, dentry, inode);
}

static int morselfs_tmpfile(struct mnt_idmap *idmap, struct inode *dir, struct file *file,
			    umode_t mode)
{
	struct inode *inode = new_child(idmap, dir, NULL, mode, 0);

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	d_tmpfile(file, inode);
	return finish_open_simple(file, 0);
}

/* Each further name pins a dentry, so it costs as much as an inode. */
static void refund_name(struct inode *inode)
{
	if (!S_ISDIR(inode->i_mode) && inode->i_nlink)
		morselfs_meta_uncharge(inode->i_sb, MORSELFS_NAME_COST);
}

static void save_times(struct inode *dir, struct inode *inode)
{
	morselfs_times_changed(dir);
	if (inode)
		morselfs_times_changed(inode);
}

static int morselfs_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(old);
	int err;

	if (inode->i_nlink && morselfs_meta_charge(dir->i_sb, MORSELFS_NAME_COST))
		return -ENOSPC;
	err = enter_name(dir, dentry, inode);
	if (err) {
		refund_name(inode);
		return err;
	}
	simple_link(old, dir, dentry);
	save_times(dir, inode);
	return 0;
}

static int morselfs_unlink(struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);

	drop_name(dir, dentry);
	simple_unlink(dir, dentry);
	refund_name(inode);
	save_times(dir, inode);
	return 0;
}

static int morselfs_rmdir(struct inode *dir, struct dentry *dentry)
{
	int err = simple_rmdir(dir, dentry);

	if (!err) {
		drop_name(dir, dentry);
		morselfs_times_changed(dir);
	}
	return err;
}

/* @heir, unless it is NULL, takes the name of @old for @inode. A position stays with its name. */
static int move_name(struct inode *old_dir, struct dentry *old, struct inode *new_dir,
		     struct dentry *new, struct dentry *heir, struct inode *inode)
{
	bool is_free = d_really_is_negative(new);
	int err = is_free ? morselfs_position_add(new) : 0;
	struct position *vacated = old->d_fsdata;

	if (err)
		return err;
	if (morselfs_is_persistent(old_dir->i_sb))
		err = morselfs_save_rename(old, new, heir, inode);
	if (err) {
		if (is_free)
			position_remove(new_dir, new);
		return err;
	}
	if (!heir)
		position_remove(old_dir, old);
	position_set(old, new->d_fsdata);
	new->d_fsdata = NULL;
	if (heir)
		position_set(heir, vacated);
	return 0;
}

/* Move the name, and leave a whiteout: a second dentry with the name of @old. */
static int move_name_whiteout(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
			      struct inode *new_dir, struct dentry *new)
{
	struct dentry *whiteout = d_alloc(old->d_parent, &old->d_name);
	struct inode *inode;
	int err;

	if (!whiteout)
		return -ENOMEM;
	morsel_dentry_dont_cache(whiteout);
	inode = new_child(idmap, old_dir, &old->d_name, S_IFCHR | WHITEOUT_MODE, WHITEOUT_DEV);
	err = PTR_ERR_OR_ZERO(inode) ?: move_name(old_dir, old, new_dir, new, whiteout, inode);
	/* As on tmpfs, a lookup finds either dentry until the VFS has moved @old. */
	if (!err)
		morsel_dentry_keep(whiteout, inode);
	else if (!IS_ERR(inode))
		iput(inode);
	dput(whiteout);
	return err;
}

static int morselfs_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
			   struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	bool exchange = flags & RENAME_EXCHANGE;
	struct inode *other = d_inode(new);
	int err;

	/* What simple_rename() would refuse, when it is too late. */
	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT))
		return -EINVAL;
	if (!exchange && !simple_empty(new))
		return -ENOTEMPTY;

	if (flags & RENAME_WHITEOUT)
		err = move_name_whiteout(idmap, old_dir, old, new_dir, new);
	else
		err = move_name(old_dir, old, new_dir, new, exchange ? new : NULL, other);
	if (err)
		return err;
	simple_rename(idmap, old_dir, old, new_dir, new, flags & RENAME_EXCHANGE);
	if (other && !exchange)
		refund_name(other);
	save_times(old_dir, d_inode(old));
	save_times(new_dir, other);
	return 0;
}

const struct inode_operations morselfs_dir_operations = {
	.lookup		= simple_lookup,
	.create		= morselfs_create,
	.mknod		= morselfs_mknod,
	.mkdir		= morselfs_mkdir,
	.symlink	= morselfs_symlink,
	.tmpfile	= morselfs_tmpfile,
	.link		= morselfs_link,
	.unlink		= morselfs_unlink,
	.rmdir		= morselfs_rmdir,
	.rename		= morselfs_rename,
	.setattr	= morselfs_setattr,
	.listxattr	= morselfs_listxattr,
	.set_acl	= morselfs_set_acl,
};
