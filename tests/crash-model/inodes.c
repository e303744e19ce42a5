// SPDX-License-Identifier: MIT
/* Inodes and dentries for the module's sources, in the place of the VFS and kernel/fs/inode.c. */
#include "store.h"

static struct host *host_of(struct inode *inode)
{
	return container_of(inode, struct host, info.vnode.vfs);
}

struct inode *morselfs_make_inode(struct super_block *sb, umode_t mode, dev_t dev)
{
	struct host *host = calloc(1, sizeof(*host));
	struct inode *inode = &host->info.vnode.vfs;
	enum name name;

	*inode = (struct inode){ .i_sb = sb, .i_mode = mode };
	inode->i_data.host = inode;
	host->file = (struct file){ &inode->i_data, &morselfs_persistent_file_operations };
	host->self.d_inode = inode;
	for (name = 0; name < NR_NAMES; name++)
		host->names[name] = (struct dentry){
			&host->self, { view_name(name), strlen(view_name(name)) }
		};
	if (S_ISREG(mode))
		host->info.morsel = morsel_create(&store.super.store, &inode->i_data);
	return inode;
}

/* The uid says which file it is. */
void i_uid_write(struct inode *inode, u32 uid)
{
	check(uid >= ROOT && uid < NR_FILES && !store.files[uid], "file %u is foreign or twice",
	      uid);
	inode->i_uid = uid;
	store.files[uid] = host_of(inode);
}

/* As morselfs_evict_inode(). Unless the store is live, the device stays as it is. */
void inode_evict(enum ino file)
{
	struct host *host = store.files[file];
	struct morsel *morsel = host->info.morsel;

	morselfs_drop_begin(&host->info.vnode.vfs);
	if (morsel) {
		morsel_destroy(morsel);
		check_equal(morsel->owner.frames, 0);
		check_equal(morsel->owner.tables, 0);
		morsel_free_memory(morsel);
	}
	if (host->attribute)
		check_equal(morselfs_save_xattr(&host->info.vnode.vfs, host->attribute,
						ATTRIBUTE_NAME, NULL, 0, NULL), 0);
	morselfs_drop_end(&host->info.vnode.vfs);
	free(host);
	store.files[file] = NULL;
}

struct dentry *d_find_any_alias(struct inode *inode)
{
	return &host_of(inode)->self;
}

struct dentry *d_alloc_name(struct dentry *dir, const char *name)
{
	return &host_of(d_inode(dir))->names[view_name_of(name)];
}

int morselfs_xattr_load(struct inode *inode, const char *name, const void *value, size_t size,
			u32 record)
{
	host_of(inode)->attribute = record;
	return 0;
}

int morselfs_position_add(struct dentry *dentry)
{
	return 0;
}

int morselfs_meta_charge(struct super_block *sb, s64 bytes)
{
	return 0;
}

size_t copy_page_from_iter(struct page *page, size_t offset, size_t bytes, struct iov_iter *from)
{
	memcpy(page_address(page) + offset, from->data, bytes);
	from->data += bytes;
	from->count -= bytes;
	return bytes;
}
