// SPDX-License-Identifier: GPL-2.0
/* Stores: mounting, remounting, and the limits that they enforce. */
#include <linux/module.h>
#include <linux/statfs.h>
#include <linux/string_helpers.h>

#include "fs/fs.h"

static unsigned long unnamed_mib;
module_param(unnamed_mib, ulong, 0444);
MODULE_PARM_DESC(unnamed_mib, "MiB that all unnamed morsels may take (default: half of RAM)");

/* Bytes that a CPU takes or returns between two writes to the shared count. */
#define META_BATCH	(64 * MORSELFS_NAME_COST)

static s64 meta_limit(s64 inodes)
{
	return inodes == MORSEL_UNLIMITED ? inodes : inodes * MORSELFS_NAME_COST;
}

int morselfs_meta_charge(struct super_block *sb, s64 bytes)
{
	struct morselfs_super *super = morselfs_super(sb);
	s64 limit = meta_limit(READ_ONCE(super->options.inodes));

	percpu_counter_add_batch(&super->meta_used, bytes, META_BATCH);
	/* As in morsel_store_charge(). */
	smp_mb();
	if (limit == MORSEL_UNLIMITED ||
	    __percpu_counter_compare(&super->meta_used, limit, META_BATCH) <= 0)
		return 0;
	morselfs_meta_uncharge(sb, bytes);
	return -ENOSPC;
}

void morselfs_meta_uncharge(struct super_block *sb, s64 bytes)
{
	percpu_counter_add_batch(&morselfs_super(sb)->meta_used, -bytes, META_BATCH);
}

/* As on tmpfs, a limit that is off shows as zero. */
static int morselfs_statfs(struct dentry *dentry, struct kstatfs *stat)
{
	struct morselfs_super *super = morselfs_super(dentry->d_sb);
	s64 blocks = READ_ONCE(super->options.blocks), inodes = READ_ONCE(super->options.inodes);

	simple_statfs(dentry, stat);
	stat->f_fsid = uuid_to_fsid(dentry->d_sb->s_uuid.b);
	if (blocks != MORSEL_UNLIMITED) {
		stat->f_blocks = blocks;
		stat->f_bavail = min(morsel_store_available(&super->store), blocks);
		stat->f_bfree = stat->f_bavail;
	}
	if (inodes != MORSEL_UNLIMITED) {
		s64 used = percpu_counter_sum_positive(&super->meta_used);

		stat->f_files = inodes;
		stat->f_ffree = max(inodes - DIV_ROUND_UP(used, MORSELFS_NAME_COST), 0LL);
	}
	if (morselfs_is_persistent(dentry->d_sb))
		morselfs_device_statfs(dentry->d_sb, stat);
	return 0;
}

static void morselfs_dirty_inode(struct inode *inode, int flags)
{
	morselfs_times_changed(inode);
}

static int morselfs_sync_fs(struct super_block *sb, int wait)
{
	return wait && morselfs_is_persistent(sb) ? morselfs_device_sync(sb) : 0;
}

static const struct super_operations super_operations = {
	.alloc_inode	= morselfs_alloc_inode,
	.free_inode	= morselfs_free_inode,
	.evict_inode	= morselfs_evict_inode,
	.drop_inode	= inode_just_drop,
	.dirty_inode	= morselfs_dirty_inode,
	.sync_fs	= morselfs_sync_fs,
	.statfs		= morselfs_statfs,
	.show_options	= morselfs_show_options,
};

/* No cgroup pays for a region, and setting it aside moves the pages of others. */
static int set_region_aside(struct morselfs_super *super, struct fs_context *fc)
{
	struct morselfs_options *options = &super->options;
	int err;

	if (!MORSEL_HAS_PLACEMENT)
		return invalfc(fc, "region=: the module was built without placement");
	if (fc->user_ns != &init_user_ns || !capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (options->region == MORSEL_UNLIMITED)
		return invalfc(fc, "region=0: expected a size, such as 512m");
	if (options->has_size && options->blocks != options->region)
		return invalfc(fc, "a region is the size of its store; leave out size=");
	if (options->huge != MORSEL_HUGE_NEVER)
		return invalfc(fc, "a region has no huge leaves; leave out huge=");
	options->blocks = options->region;
	err = morsel_region_create(&super->store, options->region);
	if (err == -ENOMEM)
		errorfc(fc, "region=: that much memory is not available; ask for less");
	return err;
}

/* If this or the two below fail, morselfs_kill_super() undoes what was done. */
static int fill_super(struct super_block *sb, struct fs_context *fc)
{
	struct morselfs_options *options = fc->fs_private;
	struct morselfs_super *super;
	uuid_t uuid;

	super = kzalloc(sizeof(*super), GFP_KERNEL_ACCOUNT);
	if (!super)
		return -ENOMEM;
	if (percpu_counter_init(&super->meta_used, 0, GFP_KERNEL_ACCOUNT) ||
	    morsel_store_init(&super->store, options->blocks, morsel_check_sharers)) {
		percpu_counter_destroy(&super->meta_used);
		kfree(super);
		return -ENOMEM;
	}
	super->options = *options;
	super->store.is_contiguous = options->is_contiguous;
	super->store.huge = options->huge;
	spin_lock_init(&super->options_lock);

	sb->s_fs_info = super;
	sb->s_op = &super_operations;
	sb->s_xattr = morselfs_xattr_handlers;
	sb->s_flags |= SB_NOSEC | SB_POSIXACL;
	sb->s_magic = MORSELFS_MAGIC;
	sb->s_maxbytes = MORSEL_MAX_LENGTH;
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_time_gran = 1;
	uuid_gen(&uuid);
	super_set_uuid(sb, uuid.b, sizeof(uuid));
	return 0;
}

static int fill_from_device(struct super_block *sb, struct fs_context *fc)
{
	return fill_super(sb, fc) ?: morselfs_device_mount(sb, fc);
}

static int fill_in_memory(struct super_block *sb, struct fs_context *fc)
{
	struct morselfs_options *options = fc->fs_private;
	int err = fill_super(sb, fc);
	struct inode *root;

	if (!err && options->region)
		err = set_region_aside(morselfs_super(sb), fc);
	if (err)
		return err;

	root = morselfs_new_inode(&nop_mnt_idmap, sb, NULL, S_IFDIR | options->mode, 0);
	if (IS_ERR(root))
		return PTR_ERR(root);
	root->i_uid = options->uid;
	root->i_gid = options->gid;
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static void morselfs_kill_super(struct super_block *sb)
{
	struct morselfs_super *super = morselfs_super(sb);

	if (super && morselfs_is_persistent(sb))
		morselfs_device_unmount(sb);
	morsel_kill_super(sb);
	if (!super)
		return;
	morsel_store_destroy(&super->store);
	percpu_counter_destroy(&super->meta_used);
	kfree(super);
}

static int check_device_options(struct fs_context *fc)
{
	struct morselfs_options *options = fc->fs_private;

	if (options->volatile_only)
		return invalfc(fc, "%s= is for stores in memory; mkfs.morselfs sets up a device",
			       options->volatile_only);
	/* No error, or a line of fstab would fail the first boot after an upgrade. */
	if (!MORSEL_PAGE_DEVMAP && options->huge != MORSEL_HUGE_NEVER) {
		warnfc(fc, "huge=: this kernel cannot map a device by 2 MiB; it has no effect");
		options->huge = MORSEL_HUGE_NEVER;
	}
	return 0;
}

/* These mean memory, whatever file of that name there is. */
static const char * const memory_names[] = { "", "none", "shm", "tmpfs", "morselfs" };

/* Returns 1 for a device, 0 for memory, or an error. */
static int source_is_device(struct fs_context *fc)
{
	if (!fc->source || match_string(memory_names, ARRAY_SIZE(memory_names), fc->source) >= 0)
		return 0;
	if (MORSEL_HAS_PMEM)
		return morselfs_source_is_device(fc);
	return invalfc(fc, "the module was built without persistence; give none as source");
}

static int morselfs_get_tree(struct fs_context *fc)
{
	int is_device;

	if (fc->fs_type == &morselfs_unnamed_type)
		return get_tree_single(fc, fill_in_memory);
	is_device = source_is_device(fc);
	if (is_device < 0)
		return is_device;
	if (!MORSEL_HAS_PMEM || !is_device)
		return get_tree_nodev(fc, fill_in_memory);
	/* What is on a device decides on owners and modes, and gets close to the MMU. */
	if (fc->user_ns != &init_user_ns || !capable(CAP_SYS_ADMIN))
		return -EPERM;
	return check_device_options(fc) ?: get_tree_nodev(fc, fill_from_device);
}

static void reconfigure_placement(struct morselfs_super *super, struct morselfs_options *options)
{
	WRITE_ONCE(super->options.is_contiguous, options->is_contiguous);
	WRITE_ONCE(super->store.is_contiguous, options->is_contiguous);
	WRITE_ONCE(super->options.huge, options->huge);
	WRITE_ONCE(super->store.huge, options->huge);
}

static int reconfigure_device(struct fs_context *fc, struct morselfs_super *super)
{
	struct morselfs_options *options = fc->fs_private;
	int err = check_device_options(fc);

	if (err)
		return err;
	WRITE_ONCE(super->options.clear_rate, options->clear_rate);
	reconfigure_placement(super, options);
	return morselfs_device_remount(fc->root->d_sb);
}

/* mode=, uid= and gid= do not change: they are the root directory's at mount. */
static int morselfs_reconfigure(struct fs_context *fc)
{
	struct morselfs_super *super = morselfs_super(fc->root->d_sb);
	struct morselfs_options *options = fc->fs_private;
	const char *too_low = NULL;

	if (morselfs_is_persistent(fc->root->d_sb))
		return reconfigure_device(fc, super);
	if (options->region != super->options.region ||
	    (options->region && options->blocks != options->region))
		return invalfc(fc, "a region and its size are fixed at mounting; unmount first");
	if (options->region && options->huge != MORSEL_HUGE_NEVER)
		return invalfc(fc, "a region has no huge leaves; leave out huge=");
	spin_lock(&super->options_lock);
	if (percpu_counter_sum(&super->meta_used) > meta_limit(options->inodes)) {
		too_low = "nr_inodes";
	} else if (morsel_store_resize(&super->store, options->blocks)) {
		too_low = "size";
	} else {
		WRITE_ONCE(super->options.blocks, options->blocks);
		WRITE_ONCE(super->options.inodes, options->inodes);
		reconfigure_placement(super, options);
	}
	spin_unlock(&super->options_lock);
	return too_low ? invalfc(fc, "%s is below what is in use; remove files first", too_low) : 0;
}

static void morselfs_free_context(struct fs_context *fc)
{
	kfree(fc->fs_private);
}

static const struct fs_context_operations context_operations = {
	.parse_param	= morselfs_parse_option,
	.get_tree	= morselfs_get_tree,
	.reconfigure	= morselfs_reconfigure,
	.free		= morselfs_free_context,
};

static int morselfs_init_context(struct fs_context *fc)
{
	struct morselfs_options *options = kmalloc(sizeof(*options), GFP_KERNEL_ACCOUNT);

	if (!options)
		return -ENOMEM;
	fc->fs_private = options;
	fc->ops = &context_operations;

	if (fc->purpose == FS_CONTEXT_FOR_RECONFIGURE) {
		struct morselfs_super *super = morselfs_super(fc->root->d_sb);

		spin_lock(&super->options_lock);
		*options = super->options;
		spin_unlock(&super->options_lock);
		return 0;
	}
	morselfs_default_options(options, fc);
	if (fc->fs_type == &morselfs_unnamed_type) {
		fc->global = true;
		if (unnamed_mib)
			options->blocks = min(unnamed_mib, 1UL << 40) * (SZ_1M / PAGE_SIZE);
	}
	return 0;
}

struct file_system_type morselfs_type = {
	.owner		= THIS_MODULE,
	.name		= "morselfs",
	.init_fs_context = morselfs_init_context,
	.parameters	= morselfs_parameters,
	.kill_sb	= morselfs_kill_super,
	.fs_flags	= FS_USERNS_MOUNT | FS_ALLOW_IDMAP,
};

/* It has no owner, so that the module can go while it is mounted; see holds_module(). */
struct file_system_type morselfs_unnamed_type = {
	.name		= "morselfs",
	.init_fs_context = morselfs_init_context,
	.kill_sb	= morselfs_kill_super,
};
