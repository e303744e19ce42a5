// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping a persistent store's items in step with the inodes and dentries, which are all
 * in memory as in a volatile one. Each call is durable when it returns, and is one
 * change, which a crash leaves done or not.
 */
#include <linux/fs.h>
#include <linux/posix_acl_xattr.h>

#include "pmem/pmem.h"

static u32 *records_of(struct inode *inode)
{
	return morselfs_inode(inode)->saved->records;
}

int morselfs_saved_init(struct inode *inode)
{
	struct morselfs_saved *saved = kzalloc(sizeof(*saved), GFP_KERNEL_ACCOUNT);

	/* Pairs with visit_inodes(). */
	smp_store_release(&morselfs_inode(inode)->saved, saved);
	return saved ? 0 : -ENOMEM;
}

static int change(struct inode *inode, struct morsel_item *add, unsigned int nr_add,
		  const u32 *drop, unsigned int nr_drop)
{
	struct morsel_pmem *pmem = morselfs_pmem(inode->i_sb);

	guard(mutex)(&pmem->change_lock);
	return morsel_media_change(&pmem->media, add, nr_add, drop, nr_drop);
}

static struct morsel_item item_of(struct inode *owner, u32 kind, const void *data, size_t length)
{
	return (struct morsel_item){
		.kind = kind, .owner = records_of(owner)[MORSEL_ITEM_INODE],
		.head = data, .head_length = length,
	};
}

static struct morsel_access access_of(struct inode *inode)
{
	return (struct morsel_access){
		inode->i_mode, i_uid_read(inode), i_gid_read(inode), new_encode_dev(inode->i_rdev)
	};
}

/* Replace up to two of the items that an inode has one of. One without data only goes. */
static int replace_items(struct inode *inode, struct morsel_item *items, unsigned int count)
{
	u32 *records = records_of(inode), drop[2];
	unsigned int i;
	int err;

	for (i = 0; i < count; i++)
		drop[i] = records[items[i].kind];
	err = change(inode, items, count - !items[count - 1].head, drop, count);
	for (i = 0; !err && i < count; i++)
		records[items[i].kind] = items[i].record;
	return err;
}

/* Until it gets a name it is an orphan, which mounting removes. */
int morselfs_save_inode(struct inode *inode)
{
	struct morsel_pmem *pmem = morselfs_pmem(inode->i_sb);
	struct morsel_access access = access_of(inode);
	struct morsel_inode saved = { 0 };
	int err = morselfs_saved_init(inode);
	struct morsel_item items[2];

	if (err)
		return err;
	items[0] = item_of(inode, MORSEL_ITEM_INODE, &saved, sizeof(saved));
	items[1] = item_of(inode, MORSEL_ITEM_ACCESS, &access, sizeof(access));
	err = replace_items(inode, items, 2);
	if (err)
		return err;
	inode->i_ino = items[0].record;
	if (S_ISREG(inode->i_mode))
		morsel_bind(morselfs_morsel(inode), morsel_media_inode(&pmem->media, inode->i_ino));
	morselfs_save_times(inode);
	/* Pairs with visit_inodes(). */
	smp_store_release(&morselfs_inode(inode)->saved->is_complete, true);
	return 0;
}

/* @inode is being evicted. Whether the store is live does not change until that has ended. */
void morselfs_drop_begin(struct inode *inode)
{
	down_read(&morselfs_pmem(inode->i_sb)->live_lock);
}

/* Its tree, its names and its extended attributes have gone. */
void morselfs_drop_end(struct inode *inode)
{
	struct morselfs_saved *saved = morselfs_inode(inode)->saved;
	struct morsel_pmem *pmem = morselfs_pmem(inode->i_sb);

	if (saved && saved->records[MORSEL_ITEM_INODE] && pmem->is_live)
		change(inode, NULL, 0, saved->records, ARRAY_SIZE(saved->records));
	up_read(&pmem->live_lock);
	morselfs_inode(inode)->saved = NULL;
	kfree(saved);
}

/* Each is a store of its own, and racers may leave the older of two values. */
void morselfs_save_times(struct inode *inode)
{
	u32 record = morselfs_inode(inode)->saved ? records_of(inode)[MORSEL_ITEM_INODE] : 0;
	struct timespec64 times[] = {
		inode_get_atime(inode), inode_get_mtime(inode), inode_get_ctime(inode)
	};
	struct morsel_media *media;
	int i;

	if (!record)
		return;
	media = &morselfs_pmem(inode->i_sb)->media;
	for (i = 0; i < ARRAY_SIZE(times); i++)
		morsel_media_store(media, &morsel_media_inode(media, record)->times[i],
				   timespec64_to_ns(&times[i]));
}

/* The mode and the owner, if they have changed. */
int morselfs_save_access(struct inode *inode)
{
	u32 record = records_of(inode)[MORSEL_ITEM_ACCESS];
	struct morsel_access access = access_of(inode), saved;
	struct morsel_item item = item_of(inode, MORSEL_ITEM_ACCESS, &access, sizeof(access));

	if (!record)
		return 0;
	morsel_media_read(&morselfs_pmem(inode->i_sb)->media, record, &saved, sizeof(saved));
	return memcmp(&access, &saved, sizeof(saved)) ? replace_items(inode, &item, 1) : 0;
}

/* @acl, or none if it is NULL, together with the mode and the owner. */
int morselfs_save_acl(struct inode *inode, int type, const struct posix_acl *acl)
{
	u32 kind = type == ACL_TYPE_ACCESS ? MORSEL_ITEM_ACL : MORSEL_ITEM_DEFAULT_ACL;
	struct morsel_access access = access_of(inode);
	struct morsel_item items[2];
	void *value = NULL;
	size_t size = 0;
	int err;

	if (!acl && !records_of(inode)[kind])
		return morselfs_save_access(inode);
	if (acl) {
		value = morsel_acl_to_xattr(acl, &size);
		if (!value)
			return -ENOMEM;
	}
	items[0] = item_of(inode, MORSEL_ITEM_ACCESS, &access, sizeof(access));
	items[1] = item_of(inode, kind, value, size);
	err = replace_items(inode, items, 2);
	kvfree(value);
	return err;
}

int morselfs_save_target(struct inode *inode)
{
	struct morsel_item item = item_of(inode, MORSEL_ITEM_TARGET, inode->i_link, inode->i_size);

	return replace_items(inode, &item, 1);
}

/* Replace the attribute at @old, if that is not 0, by one that has *@new, if that is not NULL. */
int morselfs_save_xattr(struct inode *inode, u32 old, const char *name, const void *value,
			size_t size, u32 *new)
{
	struct morsel_item item = item_of(inode, MORSEL_ITEM_ATTRIBUTE, name, strlen(name) + 1);
	int err;

	if (!morselfs_pmem(inode->i_sb)->is_live)
		return 0;
	item.tail = value;
	item.tail_length = size;
	err = change(inode, &item, !!new, &old, 1);
	if (new)
		*new = item.record;
	return err;
}

/* The item that gives @inode the name of @dentry. */
static struct morsel_item name_item(struct dentry *dentry, struct inode *inode)
{
	struct morsel_item item = item_of(d_inode(dentry->d_parent), MORSEL_ITEM_NAME,
					  &records_of(inode)[MORSEL_ITEM_INODE],
					  sizeof(u32));

	item.tail = dentry->d_name.name;
	item.tail_length = dentry->d_name.len;
	return item;
}

/* Have @dentry, which is negative, name @inode; or with NULL, have it name nothing. */
int morselfs_save_name(struct dentry *dentry, struct inode *inode)
{
	struct morsel_item item = { 0 };
	u32 old = dentry->d_time;
	int err;

	if (inode)
		item = name_item(dentry, inode);
	err = change(d_inode(dentry->d_parent), &item, !!inode, &old, !inode);
	if (!err)
		dentry->d_time = item.record;
	return err;
}

/* @old goes on to take the name of @new. @heir, unless it is NULL, takes that of @old. */
int morselfs_save_rename(struct dentry *old, struct dentry *new, struct dentry *heir,
			 struct inode *inode)
{
	u32 drop[] = { old->d_time, d_really_is_positive(new) ? new->d_time : 0 };
	struct morsel_item items[2] = { 0 };
	int err;

	items[0] = name_item(new, d_inode(old));
	if (heir)
		items[1] = name_item(old, inode);
	err = change(d_inode(old), items, 1 + !!heir, drop, ARRAY_SIZE(drop));
	if (err)
		return err;
	old->d_time = items[0].record;
	if (heir)
		heir->d_time = items[1].record;
	return 0;
}
