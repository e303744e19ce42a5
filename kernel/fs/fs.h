/* SPDX-License-Identifier: GPL-2.0 */
/* The filesystem around the morsels. As in tmpfs, the dentry cache is its directories. */
#ifndef MORSEL_FS_FS_H
#define MORSEL_FS_FS_H

#include <linux/fs_context.h>
#include <linux/fs_parser.h>
#include <linux/miscdevice.h>
#include <linux/xattr.h>

#include "compat/vfs.h"
#include "map/view.h"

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
	bool is_contiguous;		/* placement=contiguous */
	bool has_size;			/* size= or nr_blocks= was given */
	const char *volatile_only;	/* an option that was given, and is for no device */
};

/**
 * struct morselfs_super - one store
 * @store: pays for frames and tables
 * @options: changed on remount, under s_umount and @options_lock
 * @options_lock: a leaf lock
 * @meta_used: bytes of the nr_inodes= budget in use
 * @last_ino: inode numbers are never reused
 * @needs_aliases: Linux does not tell us of machine checks on the device; see add_alias()
 */
struct morselfs_super {
	struct morsel_store store;
	struct morselfs_options options;
	spinlock_t options_lock;	/* see above */
	struct percpu_counter meta_used;
	atomic64_t last_ino;
	bool needs_aliases;
};

/**
 * struct morselfs_inode - a file of any type
 * @morsel: the data, in a regular file that is no grant; else NULL
 * @alias: the inode that its frames name in its place, or NULL
 * @ids: the IDs given out, guarded by i_rwsem
 * @xattrs: the extended attributes but for ACLs, by name
 * @xattr_lock: guards @xattrs
 * @positions: of a directory's names, guarded by i_rwsem
 * @next_position: counts through those that new names get, likewise
 * @is_nameless: made by an ioctl, perhaps for one who may write no directory
 * @saved: the state of pmem/, in a persistent store
 * @vnode: has the VFS's part
 */
struct morselfs_inode {
	struct morsel *morsel;
	struct inode *alias;
	struct hlist_head ids;
	struct rb_root xattrs;
	struct rw_semaphore xattr_lock;
	struct rb_root positions;
	u32 next_position;
	bool is_nameless;
	struct morselfs_saved *saved;
	struct morsel_vnode vnode;
};

static inline struct morselfs_super *morselfs_super(struct super_block *sb)
{
	return sb->s_fs_info;
}

static inline bool morselfs_is_persistent(struct super_block *sb)
{
	return morsel_store_is_persistent(&morselfs_super(sb)->store);
}

/* After a change to the times of @inode that the VFS does not know of. */
static inline void morselfs_times_changed(struct inode *inode)
{
	if (morselfs_is_persistent(inode->i_sb))
		morselfs_save_times(inode);
}

static inline struct morselfs_inode *morselfs_inode(struct inode *inode)
{
	return container_of(inode, struct morselfs_inode, vnode.vfs);
}

static inline struct morsel *morselfs_morsel(struct inode *inode)
{
	return morselfs_inode(inode)->morsel;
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

/**
 * struct morselfs_request - one ioctl; a table of them ends with one that has no @run
 * @run: gets the argument, copied in
 * @command: MORSEL_IOC_*
 * @size: of the argument
 * @kinds: a bit for each MORSEL_KIND_* of descriptor that takes it
 * @mode: what that must be open for
 * @flags: those that the argument may have
 * @replies: the argument is copied out, after an error only if @run has changed it
 */
struct morselfs_request {
	int (*run)(struct file *file, void *arg);
	unsigned int command;
	unsigned int size;
	unsigned int kinds;
	fmode_t mode;
	u32 flags;
	bool replies;
};

#define MORSELFS_ON_PLAIN	BIT(MORSEL_KIND_PLAIN)
#define MORSELFS_ON_GRANT	BIT(MORSEL_KIND_GRANT)
#define MORSELFS_ON_WINDOW	BIT(MORSEL_KIND_WINDOW)

/* super.c */
extern struct file_system_type morselfs_type;
extern struct file_system_type morselfs_unnamed_type;
int morselfs_meta_charge(struct super_block *sb, s64 bytes);
void morselfs_meta_uncharge(struct super_block *sb, s64 bytes);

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
int morselfs_fsync(struct file *file, loff_t start, loff_t end, int data_only);

/* fallocate.c */
int morselfs_resize(struct inode *inode, loff_t size);
int morselfs_punch(struct file *file, loff_t start, loff_t end);
long morselfs_fallocate(struct file *file, int mode, loff_t offset, loff_t len);

/* reflink.c */
loff_t morselfs_remap_file_range(struct file *from, loff_t from_pos, struct file *to,
				 loff_t to_pos, loff_t len, unsigned int flags);
int morselfs_clone(struct file *to, u64 to_pos, struct file *from, u64 from_pos, u64 length);
bool morselfs_may_share(struct file *file);
int morselfs_may_snapshot(struct file *file);
struct file *morselfs_snapshot(struct file *source, u64 offset, u64 length, bool scan);
struct file *morselfs_snapshot_mapped(u64 address, u64 length, bool scan);

/* ioctl.c */
int morselfs_arg_get(void *arg, size_t size, u32 flags, const void __user *user);
int morselfs_install_file(struct file *file, u32 flags);
long morselfs_file_ioctl(struct file *file, unsigned int command, unsigned long user);
long morselfs_device_ioctl(struct file *file, unsigned int command, unsigned long user);

/* requests.c, and the features */
extern const struct morselfs_request morselfs_device_requests[], morselfs_file_requests[];
extern const struct morselfs_request morselfs_batch_requests[], morselfs_grant_requests[];
extern const struct morselfs_request morselfs_huge_requests[], morselfs_window_requests[];
u32 morselfs_kind(struct file *file);
u32 morselfs_rights(struct file *file);

static inline bool morselfs_is_morsel(struct file *file)
{
	return file->f_op->unlocked_ioctl == morselfs_file_ioctl;
}

/* id.c */
int morselfs_id_get(struct file *file, u32 rights, struct morsel_id *id);
struct file *morselfs_id_open(const struct morsel_id *id, u32 rights);
void morselfs_ids_free(struct inode *inode);

/* unnamed.c */
extern struct miscdevice morselfs_device;
struct vfsmount *morselfs_unnamed_mount(u32 rights, int mnt_flags);
struct vfsmount *morselfs_mount_apart(struct super_block *sb, u32 rights, int mnt_flags);
struct file *morselfs_open_new(struct vfsmount *mnt, struct inode *inode, u32 rights);
struct inode *morselfs_new_nameless(struct super_block *sb);
struct file *morselfs_create_unnamed(u64 length, u64 address, bool window);
int morselfs_unnamed_init(void);
void morselfs_unnamed_exit(void);

#endif /* MORSEL_FS_FS_H */
