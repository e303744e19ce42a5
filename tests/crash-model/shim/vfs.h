/* SPDX-License-Identifier: MIT */
/* The VFS's part of linux.h. Nothing is counted or checked, and the clock stands still. */
#ifndef CRASH_SHIM_VFS_H
#define CRASH_SHIM_VFS_H

struct fiemap_extent_info;
struct fs_context;
struct fs_parameter;
struct iattr;
struct kstatfs;
struct mnt_idmap;
struct pipe_inode_info;
struct seq_file;

struct timespec64 { s64 ns; };
struct address_space_operations { };
struct fs_parameter_spec { };
struct posix_acl { int a_count; };

struct super_block {
	void *s_fs_info;
	struct dentry *s_root;
	struct rw_semaphore s_umount;
};

struct address_space {
	struct inode *host;
	const struct address_space_operations *a_ops;
	struct rw_semaphore i_mmap_rwsem;
	bool is_mapped;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	umode_t i_mode;
	u32 i_uid, i_gid, i_rdev;
	loff_t i_size;
	struct timespec64 atime, mtime, ctime;
	struct rw_semaphore i_rwsem;
	char *i_link;
	void *i_private;
	struct address_space i_data;
};

struct qstr {
	const char *name;
	u32 len;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	unsigned long d_time;
};

struct file {
	struct address_space *f_mapping;
	const struct file_operations *f_op;
	fmode_t f_mode;
};

struct kiocb {
	struct file *ki_filp;
	loff_t ki_pos;
};

struct iov_iter {
	const char *data;
	size_t count;
};

/* The model calls the first two. */
struct file_operations {
	ssize_t (*write_iter)(struct kiocb *iocb, struct iov_iter *from);
	long (*fallocate)(struct file *file, int mode, loff_t offset, loff_t len);
	void *open, *read_iter, *llseek, *splice_read, *splice_write, *remap_file_range, *fsync;
	void *mmap, *get_unmapped_area, *unlocked_ioctl, *compat_ioctl, *setlease;
	u32 fop_flags;
};

#define FMODE_READ			1
#define FMODE_WRITE			2
#define FMODE_CAN_ODIRECT		4
#define FOP_MMAP_SYNC			1
#define ACL_TYPE_ACCESS			1
#define ACL_TYPE_DEFAULT		2

#define file_inode(file)		((file)->f_mapping->host)
#define mapping_mapped(mapping)		((mapping)->is_mapped)
#define i_size_read(inode)		((inode)->i_size)
#define i_size_write(inode, size)	((inode)->i_size = (size))
#define i_uid_read(inode)		((inode)->i_uid)
#define i_gid_read(inode)		((inode)->i_gid)
#define i_gid_write(inode, gid)		((inode)->i_gid = (gid))
#define new_encode_dev(dev)		(dev)
#define new_decode_dev(dev)		(dev)
#define inode_get_atime(inode)		((inode)->atime)
#define inode_get_mtime(inode)		((inode)->mtime)
#define inode_get_ctime(inode)		((inode)->ctime)
#define inode_set_atime_to_ts(inode, t)	((inode)->atime = (t))
#define inode_set_mtime_to_ts(inode, t)	((inode)->mtime = (t))
#define inode_set_ctime_to_ts(inode, t)	((inode)->ctime = (t))
#define timespec64_to_ns(time)		((time)->ns)
#define ns_to_timespec64(ns)		((struct timespec64){ ns })
#define inode_lock(inode)		((void)(inode))
#define inode_unlock(inode)		((void)(inode))
#define ihold(inode)			((void)(inode))
#define iput(inode)			((void)(inode))
#define inc_nlink(inode)		((void)(inode))
#define set_nlink(...)			((void)0)
#define inode_newsize_ok(...)		0
#define file_accessed(file)		((void)(file))
#define file_modified(...)		0
#define generic_write_checks(iocb, from) ((void)(iocb), iov_iter_count(from))
#define iov_iter_count(iter)		((iter)->count)
#define d_inode(dentry)			((dentry)->d_inode)
#define d_really_is_positive		d_inode
#define morsel_dentry_keep(dentry, inode) ((dentry)->d_inode = (inode))
#define d_make_root			d_find_any_alias
#define dput(dentry)			((void)(dentry))

/* inodes.c */
void i_uid_write(struct inode *inode, u32 uid);
struct dentry *d_find_any_alias(struct inode *inode);
struct dentry *d_alloc_name(struct dentry *dir, const char *name);
size_t copy_page_from_iter(struct page *page, size_t offset, size_t bytes, struct iov_iter *from);

/* Reading, splicing, seeking and ACLs are compiled, but never run. */
struct pipe_buffer {
	struct page *page;
	unsigned int offset, len;
	const void *ops;
};

long not_modelled(void);

extern const int nosteal_pipe_buf_ops;

#define ZERO_PAGE(...)			((struct page *)not_modelled())
#define _copy_mc_to_iter(...)		not_modelled()
#define copy_page_to_iter(...)		not_modelled()
#define iov_iter_zero(...)		not_modelled()
#define add_to_pipe(...)		not_modelled()
#define pipe_buf_release(...)		not_modelled()
#define generic_file_llseek_size(...)	not_modelled()
#define generic_file_open(...)		not_modelled()
#define vfs_setpos(...)			not_modelled()
#define posix_acl_from_xattr(...)	((struct posix_acl *)not_modelled())
#define morsel_acl_to_xattr(...)	((void *)not_modelled())
#define posix_acl_release(...)		not_modelled()
#define set_cached_acl(...)		not_modelled()
#define generic_setlease		not_modelled
#define iter_file_splice_write		not_modelled
#define copy_splice_read		not_modelled
#define compat_ptr_ioctl		not_modelled

#endif /* CRASH_SHIM_VFS_H */
