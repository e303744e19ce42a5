// SPDX-License-Identifier: GPL-2.0
/* Extended attributes and POSIX ACLs. The helpers that tmpfs uses are not exported. */
#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/rbtree.h>
#include <linux/security.h>

#include "fs/fs.h"

/* One allocation: the value, then the full name. */
struct morselfs_xattr {
	struct rb_node link;
	const char *name;
	size_t size;
	u32 record;	/* in a persistent store */
	char value[];
};

static struct morselfs_xattr *xattr_of(const struct rb_node *node)
{
	return node ? rb_entry(node, struct morselfs_xattr, link) : NULL;
}

static int xattr_compare(const void *name, const struct rb_node *node)
{
	return strcmp(name, xattr_of(node)->name);
}

static bool xattr_less(struct rb_node *a, const struct rb_node *b)
{
	return xattr_compare(xattr_of(a)->name, b) < 0;
}

static size_t xattr_cost(size_t name_len, size_t size)
{
	return sizeof(struct morselfs_xattr) + size + name_len + 1;
}

static struct morselfs_xattr *xattr_new(struct inode *inode, const char *prefix,
					const char *suffix, const void *value, size_t size)
{
	size_t name_len = strlen(prefix) + strlen(suffix), cost = xattr_cost(name_len, size);
	struct morselfs_xattr *xattr;

	if (morselfs_meta_charge(inode->i_sb, cost))
		return ERR_PTR(-ENOSPC);
	xattr = kvmalloc(cost, GFP_KERNEL_ACCOUNT);
	if (!xattr) {
		morselfs_meta_uncharge(inode->i_sb, cost);
		return ERR_PTR(-ENOMEM);
	}
	xattr->size = size;
	xattr->record = 0;
	memcpy(xattr->value, value, size);
	xattr->name = xattr->value + size;
	snprintf(xattr->value + size, name_len + 1, "%s%s", prefix, suffix);
	return xattr;
}

static void xattr_free(struct inode *inode, struct morselfs_xattr *xattr)
{
	morselfs_meta_uncharge(inode->i_sb, xattr_cost(strlen(xattr->name), xattr->size));
	kvfree(xattr);
}

/* Put @new in the place of @old, either of which may be NULL. Failing, this frees @new. */
static int xattr_replace(struct inode *inode, struct morselfs_xattr *old,
			 struct morselfs_xattr *new)
{
	struct rb_root *xattrs = &morselfs_inode(inode)->xattrs;
	struct morselfs_xattr *either = new ?: old;
	int err = 0;

	if (morselfs_is_persistent(inode->i_sb))
		err = morselfs_save_xattr(inode, old ? old->record : 0, either->name, either->value,
					  either->size, new ? &new->record : NULL);
	if (err) {
		xattr_free(inode, new);
		return err;
	}
	if (new)
		rb_add(&new->link, xattrs, xattr_less);
	if (old) {
		rb_erase(&old->link, xattrs);
		xattr_free(inode, old);
	}
	return 0;
}

static struct morselfs_xattr *xattr_find(struct morselfs_inode *info, const char *name)
{
	lockdep_assert_held(&info->xattr_lock);
	return xattr_of(rb_find(name, &info->xattrs, xattr_compare));
}

static int xattr_get(const struct xattr_handler *handler, struct dentry *dentry,
		     struct inode *inode, const char *suffix, void *buffer, size_t size)
{
	struct morselfs_inode *info = morselfs_inode(inode);
	struct morselfs_xattr *xattr;

	guard(rwsem_read)(&info->xattr_lock);
	xattr = xattr_find(info, xattr_full_name(handler, suffix));
	if (!xattr)
		return -ENODATA;
	if (buffer && size < xattr->size)
		return -ERANGE;
	if (buffer)
		memcpy(buffer, xattr->value, xattr->size);
	return xattr->size;
}

/* A NULL @value removes the attribute. */
static int xattr_set(const struct xattr_handler *handler, struct mnt_idmap *idmap,
		     struct dentry *dentry, struct inode *inode, const char *suffix,
		     const void *value, size_t size, int flags)
{
	struct morselfs_inode *info = morselfs_inode(inode);
	struct morselfs_xattr *old, *new = NULL;
	int err;

	guard(rwsem_write)(&info->xattr_lock);
	old = xattr_find(info, xattr_full_name(handler, suffix));
	if (old && (flags & XATTR_CREATE))
		return -EEXIST;
	if (!old && (flags & XATTR_REPLACE))
		return -ENODATA;

	if (value)
		new = xattr_new(inode, handler->prefix, suffix, value, size);
	err = PTR_ERR_OR_ZERO(new);
	if (!err && (old || new))
		err = xattr_replace(inode, old, new);
	if (err)
		return err;
	inode_set_ctime_current(inode);
	morselfs_times_changed(inode);
	return 0;
}

#define XATTR_HANDLER(name_prefix) \
	(&(const struct xattr_handler){ .prefix = name_prefix, .get = xattr_get, .set = xattr_set })

const struct xattr_handler * const morselfs_xattr_handlers[] = {
	XATTR_HANDLER(XATTR_SECURITY_PREFIX),
	XATTR_HANDLER(XATTR_TRUSTED_PREFIX),
	XATTR_HANDLER(XATTR_USER_PREFIX),
	NULL
};

/* Returns the length of the list with @name added, even if that no longer fits. */
static size_t list_name(char *buffer, size_t size, size_t used, const char *name)
{
	size_t len = strlen(name) + 1;

	if (buffer && used + len <= size)
		memcpy(buffer + used, name, len);
	return used + len;
}

ssize_t morselfs_listxattr(struct dentry *dentry, char *buffer, size_t size)
{
	bool trusted = ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
	struct morselfs_inode *info = morselfs_inode(d_inode(dentry));
	struct rb_node *node;
	size_t used = 0;

	if (READ_ONCE(info->vnode.vfs.i_acl))
		used = list_name(buffer, size, used, XATTR_NAME_POSIX_ACL_ACCESS);
	if (READ_ONCE(info->vnode.vfs.i_default_acl))
		used = list_name(buffer, size, used, XATTR_NAME_POSIX_ACL_DEFAULT);

	guard(rwsem_read)(&info->xattr_lock);
	for (node = rb_first(&info->xattrs); node; node = rb_next(node)) {
		if (trusted || !strstarts(xattr_of(node)->name, XATTR_TRUSTED_PREFIX))
			used = list_name(buffer, size, used, xattr_of(node)->name);
		cond_resched();
	}
	return buffer && used > size ? -ERANGE : used;
}

/* In memory, the VFS's cache of ACLs is their only home. */
int morselfs_set_acl(struct mnt_idmap *idmap, struct dentry *dentry, struct posix_acl *acl,
		     int type)
{
	struct inode *inode = d_inode(dentry);
	umode_t mode = inode->i_mode;
	int err = 0;

	if (type == ACL_TYPE_ACCESS)
		err = posix_acl_update_mode(idmap, inode, &inode->i_mode, &acl);
	if (!err && morselfs_is_persistent(inode->i_sb))
		err = morselfs_save_acl(inode, type, acl);
	if (err) {
		inode->i_mode = mode;
		return err;
	}
	set_cached_acl(inode, type, acl);
	inode_set_ctime_current(inode);
	morselfs_times_changed(inode);
	return 0;
}

static int store_labels(struct inode *inode, const struct xattr *labels, void *unused)
{
	for (; labels->name; labels++) {
		struct morselfs_xattr *xattr = xattr_new(inode, XATTR_SECURITY_PREFIX, labels->name,
							 labels->value, labels->value_len);
		int err = PTR_ERR_OR_ZERO(xattr) ?: xattr_replace(inode, NULL, xattr);

		if (err)
			return err;
	}
	return 0;
}

/* Give a new inode, which nobody sees yet, its ACLs and security labels. */
int morselfs_xattrs_inherit(struct inode *inode, struct inode *dir, const struct qstr *name)
{
	struct posix_acl *access, *inherited;
	int err = posix_acl_create(dir, &inode->i_mode, &inherited, &access);

	if (err)
		return err;
	set_cached_acl(inode, ACL_TYPE_ACCESS, access);
	set_cached_acl(inode, ACL_TYPE_DEFAULT, inherited);
	if (morselfs_is_persistent(inode->i_sb))
		err = morselfs_save_acl(inode, ACL_TYPE_ACCESS, access) ?:
		      morselfs_save_acl(inode, ACL_TYPE_DEFAULT, inherited);
	posix_acl_release(access);
	posix_acl_release(inherited);
	return err ?: security_inode_init_security(inode, dir, name, store_labels, NULL);
}

int morselfs_xattr_load(struct inode *inode, const char *name, const void *value, size_t size,
			u32 record)
{
	struct morselfs_xattr *xattr = xattr_new(inode, "", name, value, size);

	if (IS_ERR(xattr))
		return PTR_ERR(xattr);
	xattr->record = record;
	rb_add(&xattr->link, &morselfs_inode(inode)->xattrs, xattr_less);
	return 0;
}

void morselfs_xattrs_free(struct inode *inode)
{
	struct rb_root *xattrs = &morselfs_inode(inode)->xattrs;

	while (xattrs->rb_node) {
		xattr_replace(inode, xattr_of(xattrs->rb_node), NULL);
		cond_resched();
	}
}
