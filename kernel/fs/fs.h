/* SPDX-License-Identifier: GPL-2.0 */
/* The filesystem around the morsels. As in tmpfs, the dentry cache is its directories. */
#ifndef MORSEL_FS_FS_H
#define MORSEL_FS_FS_H

#include <linux/fs_context.h>
#include <linux/fs_parser.h>
#include <linux/miscdevice.h>
#include <linux/xattr.h>

#include "grant/grant.h"

/* nr_inodes= is a budget of bytes: each name costs this, an attribute its size. */
#define MORSELFS_NAME_COST	1024

/* What each entry adds to the size of a directory, as on tmpfs. */
#define MORSELFS_DIRENT_SIZE	20

/* The mount options. The limits are MORSEL_UNLIMITED where the user wrote 0. */
struct morselfs_options {
	s64 blocks;
	s64 inodes;
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	u32 huge;			/* MORSEL_HUGE_* */
	s64 clear_rate;			/* in blocks a second */
	s64 region;			/* blocks to set aside, or 0 */
	bool steers;			/* placement=contiguous */
	bool has_size;			/* size= or nr_blocks= was given */
	const char *volatile_only;	/* an option that was given, and is for no device */
};

/**
 * struct morselfs_super - one store
 * @store: pays for frames and tables
 * @options: changed on remount, under s_umount and @meta_lock
 * @meta_lock: a leaf lock
 * @meta_used: bytes of the nr_inodes= budget in use
 * @last_ino: inode numbers are never reused
 */
struct morselfs_super {
	struct morsel_store store;
	struct morselfs_options options;
	spinlock_t meta_lock;	/* guards meta_used and the limits */
	s64 meta_used;
	atomic64_t last_ino;
};

/**
 * struct morselfs_inode - a file of any type
 * @morsel: the data, in a regular file that is no grant
 * @ids: the IDs given out, guarded by i_rwsem
 * @xattrs: the extended attributes but for ACLs, by name
 * @xattr_lock: guards @xattrs
 * @positions: of a directory's names, guarded by i_rwsem
 * @next_position: counts through those that new names get, likewise
 * @records: in a persistent store, those of the items that it has one of, by kind
 * @is_complete: set once it has been made or loaded
 * @vfs: the VFS's part
 */
struct morselfs_inode {
	struct morsel morsel;
	struct hlist_head ids;
	struct rb_root xattrs;
	struct rw_semaphore xattr_lock;
	struct rb_root positions;
	u32 next_position;
	u32 records[MORSEL_ITEM_ATTRIBUTE];
	bool is_complete;
	struct inode vfs;
};

static inline struct morselfs_super *morselfs_super(struct super_block *sb)
{
	return sb->s_fs_info;
}

/* NULL if the store is volatile. Otherwise d_time of a name is the record of its item. */
static inline struct morsel_pmem *morselfs_pmem(struct super_block *sb)
{
	return morselfs_super(sb)->store.pmem;
}

static inline struct morselfs_inode *morselfs_inode(struct inode *inode)
{
	return container_of(inode, struct morselfs_inode, vfs);
}

static inline struct morsel *morselfs_morsel(struct inode *inode)
{
	return &morselfs_inode(inode)->morsel;
}

/* What @file is open for, as rights. */
static inline u32 morselfs_access(struct file *file)
{
	return (file->f_mode & FMODE_READ ? MORSEL_READ : 0) |
	       (file->f_mode & FMODE_WRITE ? MORSEL_WRITE : 0);
}

static inline bool morselfs_is_access(u32 rights)
{
	return (rights & ~MORSEL_WRITE) == MORSEL_READ;
}

/* super.c */
extern struct file_system_type morselfs_type;
extern struct file_system_type morselfs_unnamed_type;
int morselfs_meta_charge(struct super_block *sb, s64 bytes);
void morselfs_meta_uncharge(struct super_block *sb, s64 bytes);

/* source.c */
int morselfs_source_is_device(struct fs_context *fc);

/* persistent.c */
int morselfs_open_device(struct super_block *sb, struct fs_context *fc);
void morselfs_stop_device(struct super_block *sb);
int morselfs_sync_fs(struct super_block *sb, int wait);
int morselfs_fsync(struct file *file, loff_t start, loff_t end, int data_only);

/* load.c */
int morselfs_load(struct super_block *sb, struct morsel_survey *survey, bool crashed);

/* save.c */
int morselfs_save_inode(struct inode *inode);
void morselfs_drop_inode(struct inode *inode);
void morselfs_save_times(struct inode *inode);
int morselfs_save_access(struct inode *inode);
int morselfs_save_acl(struct inode *inode, int type, const struct posix_acl *acl);
int morselfs_save_target(struct inode *inode);
int morselfs_save_xattr(struct inode *inode, u32 old, const char *name, const void *value,
			size_t size, u32 *new);
int morselfs_save_name(struct dentry *dentry, struct inode *inode);
int morselfs_save_rename(struct dentry *old, struct dentry *new, struct dentry *heir);

/* options.c */
extern const struct fs_parameter_spec morselfs_parameters[];
void morselfs_default_options(struct morselfs_options *options, struct fs_context *fc);
int morselfs_parse_option(struct fs_context *fc, struct fs_parameter *param);
int morselfs_show_options(struct seq_file *seq, struct dentry *root);

/* inode.c */
struct inode *morselfs_alloc_inode(struct super_block *sb);
void morselfs_free_inode(struct inode *inode);
void morselfs_evict_inode(struct inode *inode);
struct inode *morselfs_make_inode(struct super_block *sb, umode_t mode, dev_t dev);
int morselfs_set_target(struct inode *inode, const char *target);
struct inode *morselfs_new_inode(struct mnt_idmap *idmap, struct super_block *sb,
				 struct inode *dir, umode_t mode, dev_t dev);
struct inode *morselfs_new_bare_inode(struct super_block *sb);
int morselfs_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr);
int morselfs_inodes_init(void);
void morselfs_inodes_exit(void);

/* dir.c */
extern const struct inode_operations morselfs_dir_operations;
extern const struct file_operations morselfs_dir_file_operations;
int morselfs_position_add(struct dentry *dentry);
void morselfs_positions_free(struct inode *dir);

/* xattr.c */
extern const struct xattr_handler * const morselfs_xattr_handlers[];
ssize_t morselfs_listxattr(struct dentry *dentry, char *buffer, size_t size);
int morselfs_set_acl(struct mnt_idmap *idmap, struct dentry *dentry, struct posix_acl *acl,
		     int type);
int morselfs_xattrs_inherit(struct inode *inode, struct inode *dir, const struct qstr *name);
int morselfs_xattr_load(struct inode *inode, const char *name, const void *value, size_t size,
			u32 record);
void morselfs_xattrs_free(struct inode *inode);

/* file.c */
extern const struct file_operations morselfs_file_operations;
extern const struct file_operations morselfs_persistent_file_operations;
size_t morselfs_copy_frame_to_iter(struct morsel *morsel, struct page *page, size_t offset,
				   size_t len, struct iov_iter *to);
ssize_t morselfs_transfer(struct kiocb *iocb, struct iov_iter *iter,
			  ssize_t (*move)(struct file *, loff_t, size_t, struct iov_iter *));
loff_t morselfs_seek(struct file *file, loff_t offset, int whence, loff_t start, loff_t size);

/* fiemap.c */
int morselfs_fiemap(struct inode *inode, struct fiemap_extent_info *info, u64 start, u64 len);

/* grant.c */
extern const struct file_operations morselfs_grant_operations;
loff_t morselfs_grant_length(struct morsel_grant *grant);
struct file *morselfs_grant_create(struct file *from, u32 rights, pgoff_t first, pgoff_t last);
void morselfs_grant_evict(struct inode *inode);

/* window.c */
extern const struct file_operations morselfs_window_operations;
int morselfs_window_place(struct file *window, const struct morsel_placement __user *user,
			  u32 *count);

/* sharing.c */
bool morselfs_is_morsel(struct file *file);
u32 morselfs_rights(struct file *file);
int morselfs_ioctl_grant(struct file *file, void __user *user);
int morselfs_ioctl_revoke(struct file *file, void __user *user);
int morselfs_ioctl_list_grants(struct file *file, void __user *user);
int morselfs_ioctl_place(struct file *file, void __user *user);

/* space.c */
int morselfs_resize(struct inode *inode, loff_t size);
int morselfs_punch(struct file *file, loff_t start, loff_t end);
long morselfs_fallocate(struct file *file, int mode, loff_t offset, loff_t len);

/* clone.c */
loff_t morselfs_remap_file_range(struct file *from, loff_t from_pos, struct file *to,
				 loff_t to_pos, loff_t len, unsigned int flags);
int morselfs_clone(struct file *to, u64 to_pos, struct file *from, u64 from_pos, u64 length);
bool morselfs_may_share(struct file *file);
int morselfs_may_snapshot(struct file *file);
struct file *morselfs_snapshot(struct file *source, u64 offset, u64 length, bool scan);
struct file *morselfs_snapshot_mapped(u64 address, u64 length, bool scan);

/* ioctl.c */
int morselfs_arg_get(void *arg, size_t size, u32 flags, const void __user *user);
int morselfs_arg_put(void __user *user, const void *arg, size_t size);
int morselfs_install_file(struct file *file, u32 flags);
long morselfs_file_ioctl(struct file *file, unsigned int request, unsigned long arg);
long morselfs_device_ioctl(struct file *file, unsigned int request, unsigned long arg);

/* id.c */
int morselfs_id_get(struct file *file, u32 rights, struct morsel_id *id);
struct file *morselfs_id_open(const struct morsel_id *id, u32 rights);
void morselfs_ids_free(struct inode *inode);

/* device.c */
extern struct miscdevice morselfs_device;
struct vfsmount *morselfs_mount_apart(struct super_block *sb);
struct vfsmount *morselfs_mount_unnamed(void);
struct file *morselfs_open_nameless(struct vfsmount *mnt, struct inode *inode, u32 rights);
struct file *morselfs_create_nameless(struct vfsmount *mnt, u64 length, u64 address, bool window);
struct file *morselfs_create_unnamed(u64 length, u64 address, bool window);

#endif /* MORSEL_FS_FS_H */
