/* SPDX-License-Identifier: GPL-2.0 */
/* Where the series differ in the VFS, in io_uring and in DAX. */
#ifndef MORSEL_COMPAT_VFS_H
#define MORSEL_COMPAT_VFS_H

#include <linux/cred.h>
#include <linux/dax.h>
#include <linux/filelock.h>
#include <linux/fs.h>
#include <linux/io_uring/cmd.h>
#include <linux/memremap.h>
#include <linux/posix_acl_xattr.h>

/* The last parameters of ->create(), and what ->mkdir() returns for an error number. */
#ifdef MORSEL_HAVE_CREATE_EXCL
#define MORSEL_CREATE_MODE(mode)	umode_t mode, bool excl
#else
#define MORSEL_CREATE_MODE(mode)	umode_t mode
#endif

#ifdef MORSEL_HAVE_MKDIR_DENTRY
#define MORSEL_MKDIR_RESULT		struct dentry *
#define morsel_mkdir_result(err)	ERR_PTR(err)
#else
#define MORSEL_MKDIR_RESULT		int
#define morsel_mkdir_result(err)	(err)
#endif

#ifndef MORSEL_HAVE_INODE_JUST_DROP
#define inode_just_drop			generic_delete_inode
#endif

#ifdef MORSEL_HAVE_PERSISTENT_DENTRIES
#define morsel_kill_super		kill_anon_super
#else
#define morsel_kill_super		kill_litter_super
#endif

/*
 * Give @dentry its @inode, hash it, and add the reference that simple_unlink() or
 * morsel_kill_super() drops.
 */
static inline void morsel_dentry_keep(struct dentry *dentry, struct inode *inode)
{
#ifdef MORSEL_HAVE_PERSISTENT_DENTRIES
	d_make_persistent(dentry, inode);
#else
	d_instantiate(dget(dentry), inode);
	if (d_unhashed(dentry))
		d_rehash(dentry);
#endif
}

/* As after simple_lookup(): once it has been unlinked, @dentry is not kept in the cache. */
static inline void morsel_dentry_dont_cache(struct dentry *dentry)
{
	spin_lock(&dentry->d_lock);
	dentry->d_flags |= DCACHE_DONTCACHE;
	spin_unlock(&dentry->d_lock);
}

/*
 * @acl as an attribute, for kvfree(); or NULL. Beware that a call of the older
 * posix_acl_to_xattr() compiles against the newer too, and then fills nothing.
 */
static inline void *morsel_acl_to_xattr(const struct posix_acl *acl, size_t *size)
{
#ifdef MORSEL_HAVE_ACL_ALLOCATES
	return posix_acl_to_xattr(&init_user_ns, acl, size, GFP_KERNEL);
#else
	void *value;

	static_assert(__same_type(posix_acl_to_xattr(NULL, NULL, NULL, 0), int));
	*size = posix_acl_xattr_size(acl->a_count);
	value = kvmalloc(*size, GFP_KERNEL);
	if (value)
		posix_acl_to_xattr(&init_user_ns, acl, value, *size);
	return value;
#endif
}

/* has_capability_noaudit(): by the task's own credentials, even if they are overridden. */
static inline bool morsel_really_capable(int capability)
{
	const struct cred *overriding = override_creds(current_real_cred());
	bool capable = ns_capable_noaudit(&init_user_ns, capability);

	revert_creds(overriding);
	return capable;
}

/* io_uring sets this in a command that it hands to a worker. */
#ifndef IORING_URING_CMD_REISSUE
#define IORING_URING_CMD_REISSUE	0
#endif

#ifdef MORSEL_HAVE_URING_RES2
#define io_uring_cmd_done(cmd, result, flags)	io_uring_cmd_done(cmd, result, 0, flags)
#endif

/* Define @name for io_uring_cmd_complete_in_task(). @finish(cmd, is_cancelled) gives the result. */
#ifdef IO_URING_CMD_TASK_WORK_ISSUE_FLAGS
#define MORSEL_DEFINE_URING_WORK(name, finish)						\
static void name(struct io_tw_req request, io_tw_token_t state)				\
{											\
	struct io_uring_cmd *cmd = io_uring_cmd_from_tw(request);			\
											\
	io_uring_cmd_done(cmd, finish(cmd, state.cancel), IO_URING_CMD_TASK_WORK_ISSUE_FLAGS); \
}
#else
#define MORSEL_DEFINE_URING_WORK(name, finish)						\
static void name(struct io_uring_cmd *cmd, unsigned int flags)				\
{											\
	io_uring_cmd_done(cmd, finish(cmd, flags & IO_URING_F_TASK_DEAD), flags);	\
}
#endif

#ifdef MORSEL_HAVE_PAGEMAP_HINT
#define get_dev_pagemap(pfn)		get_dev_pagemap(pfn, NULL)
#endif

#ifdef MORSEL_HAVE_PFN_T
#include <linux/pfn_t.h>
#endif

/* dax_direct_access() */
static inline long morsel_dax_access(struct dax_device *dax, pgoff_t index, long count,
				     void **address, unsigned long *pfn)
{
#ifdef MORSEL_HAVE_PFN_T
	pfn_t typed = {};
	long found = dax_direct_access(dax, index, count, DAX_ACCESS, address, &typed);

	*pfn = pfn_t_to_pfn(typed);
	return found;
#else
	return dax_direct_access(dax, index, count, DAX_ACCESS, address, pfn);
#endif
}

#endif /* MORSEL_COMPAT_VFS_H */
