// SPDX-License-Identifier: GPL-2.0
/* Mounting a persistent store: an inode and a dentry for everything that checking has found. */
#include <linux/fs.h>
#include <linux/posix_acl_xattr.h>

#include "pmem/pmem.h"

/**
 * struct loader - one mount
 * @sb: the store
 * @report: of its device
 * @inodes: by record, each with a reference
 */
struct loader {
	struct super_block *sb;
	struct morsel_report *report;
	struct inode **inodes;
};

/* Read item @i of the inode at @record into the report's buffer, and return its record. */
static u32 read_item(struct morsel_report *report, u32 record, u32 i, u32 *kind, u32 *length)
{
	u32 item = report->items[report->by_inode[record].first_item + i];

	*kind = morsel_media_record(report->media, item)->kind;
	*length = morsel_media_record(report->media, item)->length;
	morsel_media_read(report->media, item, report->buffer, *length);
	report->buffer[*length] = 0;
	cond_resched();
	return item;
}

static int load_acl(struct inode *inode, int type, const void *value, size_t size)
{
	struct posix_acl *acl = posix_acl_from_xattr(&init_user_ns, value, size);

	if (IS_ERR(acl))
		return PTR_ERR(acl);
	set_cached_acl(inode, type, acl);
	posix_acl_release(acl);
	return 0;
}

static int load_item(struct inode *inode, u32 item, u32 kind, const char *data, u32 length)
{
	size_t name_size = strlen(data) + 1;

	if (kind < ARRAY_SIZE(morselfs_inode(inode)->saved->records))
		morselfs_inode(inode)->saved->records[kind] = item;
	switch (kind) {
	case MORSEL_ITEM_TARGET:
		return morselfs_set_target(inode, data);
	case MORSEL_ITEM_ACL:
		return load_acl(inode, ACL_TYPE_ACCESS, data, length);
	case MORSEL_ITEM_DEFAULT_ACL:
		return load_acl(inode, ACL_TYPE_DEFAULT, data, length);
	case MORSEL_ITEM_ATTRIBUTE:
		return morselfs_xattr_load(inode, data, data + name_size, length - name_size, item);
	default:
		return 0;
	}
}

static int load_inode(struct loader *loader, u32 record)
{
	struct morsel_report *report = loader->report;
	struct morsel_inode *saved = morsel_media_inode(report->media, record);
	struct morsel_access *access = (void *)report->buffer;
	u32 i, item, kind, length;
	struct inode *inode;
	int err = 0;

	read_item(report, record, 0, &kind, &length);
	inode = morselfs_make_inode(loader->sb, access->mode, new_decode_dev(access->device));
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	loader->inodes[record] = inode;
	if (morselfs_saved_init(inode))
		return -ENOMEM;
	morselfs_inode(inode)->saved->records[MORSEL_ITEM_INODE] = record;
	inode->i_ino = record;
	i_uid_write(inode, access->uid);
	i_gid_write(inode, access->gid);
	inode_set_atime_to_ts(inode, ns_to_timespec64(saved->times[0]));
	inode_set_mtime_to_ts(inode, ns_to_timespec64(saved->times[1]));
	inode_set_ctime_to_ts(inode, ns_to_timespec64(saved->times[2]));
	if (S_ISREG(inode->i_mode)) {
		morsel_bind(morselfs_morsel(inode), saved);
		err = morsel_load(morselfs_morsel(inode), report);
	}

	for (i = 0; !err && i < report->by_inode[record].nr_items; i++) {
		item = read_item(report, record, i, &kind, &length);
		err = load_item(inode, item, kind, report->buffer, length);
	}
	if (!S_ISDIR(inode->i_mode))
		set_nlink(inode, report->by_inode[record].links);
	/* Pairs with visit_inodes(). */
	smp_store_release(&morselfs_inode(inode)->saved->is_complete, true);
	return err ?: morselfs_meta_charge(loader->sb, (report->by_inode[record].links - 1LL) *
						       MORSELFS_NAME_COST);
}

/* Its own name has been loaded. */
static int load_names(struct loader *loader, u32 record)
{
	struct morsel_report *report = loader->report;
	struct dentry *dir = d_find_any_alias(loader->inodes[record]), *dentry;
	u32 i, item, kind, length;
	struct inode *inode;
	int err = 0;

	for (i = 0; i < report->by_inode[record].nr_items; i++) {
		item = read_item(report, record, i, &kind, &length);
		if (kind != MORSEL_ITEM_NAME)
			continue;
		dentry = d_alloc_name(dir, report->buffer + sizeof(u32));
		err = dentry ? morselfs_position_add(dentry) : -ENOMEM;
		if (err) {
			dput(dentry);
			break;
		}
		inode = loader->inodes[*(u32 *)report->buffer];
		if (S_ISDIR(inode->i_mode))
			inc_nlink(d_inode(dir));
		ihold(inode);
		dentry->d_time = item;
		morsel_dentry_keep(dentry, inode);
		dput(dentry);
	}
	dput(dir);
	return err;
}

static int load_all(struct loader *loader, bool crashed)
{
	struct morsel_report *report = loader->report;
	struct inode *inode;
	int err = 0;
	u32 i;

	for (i = 0; !err && i < report->nr_inodes; i++)
		err = load_inode(loader, report->inodes[i]);
	if (err)
		return err;
	ihold(loader->inodes[MORSEL_ROOT_RECORD]);
	loader->sb->s_root = d_make_root(loader->inodes[MORSEL_ROOT_RECORD]);
	if (!loader->sb->s_root)
		return -ENOMEM;

	for (i = 0; !err && i < report->nr_inodes; i++) {
		inode = loader->inodes[report->inodes[i]];
		if (S_ISDIR(inode->i_mode))
			err = load_names(loader, report->inodes[i]);
		else if (S_ISREG(inode->i_mode))
			err = morsel_recover(morselfs_morsel(inode), crashed);
	}
	return err;
}

/* Fill @sb from a device that has been checked and recovered. */
int morselfs_load(struct super_block *sb, struct morsel_report *report, bool crashed)
{
	struct loader loader = { sb, report };
	int err;
	u32 i;

	loader.inodes = vcalloc(report->media->super->records_used, sizeof(*loader.inodes));
	if (!loader.inodes)
		return -ENOMEM;
	err = load_all(&loader, crashed);
	for (i = 0; i < report->nr_inodes; i++) {
		iput(loader.inodes[report->inodes[i]]);
		cond_resched();
	}
	vfree(loader.inodes);
	return err;
}
