// SPDX-License-Identifier: GPL-2.0
/*
 * IDs: tokens that open a morsel. One holds no reference to its inode, which
 * withdraws it on eviction, so IDs keep neither memory nor mounts alive.
 */
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/random.h>
#include <linux/xarray.h>

#include "fs/fs.h"

/* The lookup is by @number, so that only a constant-time compare sees @secret. */
struct id_token {
	u32 number;
	u32 secret[4];
};

static_assert(sizeof(struct id_token) == sizeof(struct morsel_id));

/* Constant once it is in the table. A morsel has one per @rights and @mnt_flags. */
struct id_entry {
	struct hlist_node link;
	struct inode *inode;
	struct id_token token;
	u32 rights;
	int mnt_flags;
};

/* Its lock keeps an entry, its inode and their superblock from being freed. */
static DEFINE_XARRAY_ALLOC(id_table);

static struct id_entry *id_find_or_add(struct inode *inode, u32 rights, int mnt_flags)
{
	struct hlist_head *ids = &morselfs_inode(inode)->ids;
	struct id_entry *entry;
	int err;

	lockdep_assert_held_write(&inode->i_rwsem);
	hlist_for_each_entry(entry, ids, link)
		if (entry->rights == rights && entry->mnt_flags == mnt_flags)
			return entry;

	entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->inode = inode;
	entry->rights = rights;
	entry->mnt_flags = mnt_flags;
	err = get_random_bytes_wait(entry->token.secret, sizeof(entry->token.secret)) ?:
	      xa_alloc(&id_table, &entry->token.number, entry, xa_limit_32b, GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(entry);
		return ERR_PTR(err);
	}
	hlist_add_head(&entry->link, ids);
	return entry;
}

int morselfs_id_get(struct file *file, u32 rights, struct morsel_id *id)
{
	struct inode *inode = file_inode(file);
	struct id_entry *entry;

	if (rights & ~morselfs_rights(file))
		return -EACCES;

	/* An ID must be no way around noexec. */
	inode_lock(inode);
	entry = id_find_or_add(inode, rights, READ_ONCE(file->f_path.mnt->mnt_flags) & MNT_NOEXEC);
	inode_unlock(inode);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	memcpy(id, &entry->token, sizeof(*id));
	return 0;
}

/* crypto_memneq() is not in every kernel. */
static bool secrets_match(const struct id_token *a, const struct id_token *b)
{
	u32 differ = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(a->secret); i++) {
		differ |= a->secret[i] ^ b->secret[i];
		OPTIMIZER_HIDE_VAR(differ);
	}
	return !differ;
}

/* Copy the entry of @id, and take references to its inode and to that one's store. */
static bool id_lookup(const struct morsel_id *id, struct id_entry *found)
{
	struct super_block *sb = NULL;
	struct inode *inode = NULL;
	struct id_entry *entry;
	struct id_token token;

	memcpy(&token, id, sizeof(token));
	xa_lock(&id_table);
	entry = xa_load(&id_table, token.number);
	if (entry && secrets_match(&entry->token, &token) &&
	    atomic_inc_not_zero(&entry->inode->i_sb->s_active)) {
		sb = entry->inode->i_sb;
		inode = igrab(entry->inode);
		found->inode = inode;
		found->rights = entry->rights;
		found->mnt_flags = entry->mnt_flags;
	}
	xa_unlock(&id_table);

	if (sb && !inode)
		deactivate_super(sb);
	return inode;
}

/* Open @inode with no path and no check of its mode. */
static struct file *id_open(struct inode *inode, u32 rights, int mnt_flags)
{
	int flags = O_LARGEFILE | (rights & MORSEL_WRITE ? O_RDWR : O_RDONLY);
	struct vfsmount *mnt = morselfs_mount_apart(inode->i_sb, rights, mnt_flags);
	struct file *path, *file;

	if (IS_ERR(mnt))
		return ERR_CAST(mnt);
	/* The exported way to a nameless dentry. A real open then honours leases and writers. */
	ihold(inode);
	path = alloc_file_pseudo(inode, mnt, "morsel", O_RDONLY, &morselfs_file_operations);
	mntput(mnt);
	if (IS_ERR(path)) {
		iput(inode);
		return path;
	}
	file = dentry_open(&path->f_path, flags, current_cred());
	fput(path);
	return file;
}

/* Open with @rights, or with all those of the ID if that is 0. */
struct file *morselfs_id_open(const struct morsel_id *id, u32 rights)
{
	struct id_entry entry;
	struct super_block *sb;
	struct file *file;

	if (!id_lookup(id, &entry))
		return ERR_PTR(-ENOENT);
	sb = entry.inode->i_sb;
	if (!morsel_grant_may_write(morsel_inode_grant(entry.inode)))
		entry.rights = MORSEL_READ;

	if (rights & ~entry.rights)
		file = ERR_PTR(-EACCES);
	else
		file = id_open(entry.inode, rights ?: entry.rights, entry.mnt_flags);
	iput(entry.inode);
	deactivate_super(sb);
	return file;
}

void morselfs_ids_free(struct inode *inode)
{
	struct hlist_node *next;
	struct id_entry *entry;

	hlist_for_each_entry_safe(entry, next, &morselfs_inode(inode)->ids, link) {
		xa_erase(&id_table, entry->token.number);
		kfree(entry);
	}
}
