// SPDX-License-Identifier: GPL-2.0
/* The ioctls of the base. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fs/fs.h"

#define MAX_RANGES	256U
#define ON_ANY		(MORSELFS_ON_PLAIN | MORSELFS_ON_GRANT | MORSELFS_ON_WINDOW)

u32 morselfs_kind(struct file *file)
{
	if (morsel_grant_of(file))
		return MORSEL_KIND_GRANT;
	if (morsel_is_window(morsel_of(file->f_mapping)))
		return MORSEL_KIND_WINDOW;
	return MORSEL_KIND_PLAIN;
}

u32 morselfs_rights(struct file *file)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	u32 access = morselfs_access(file);

	if (morsel_is_window(morsel_of(file->f_mapping)) || !(access & MORSEL_READ))
		return grant ? access & READ_ONCE(grant->rights) : access;
	if (grant)
		return (access | MORSEL_GRANT | MORSEL_SNAPSHOT) & READ_ONCE(grant->rights);
	if (!morselfs_may_snapshot(file) && morselfs_may_share(file))
		access |= MORSEL_SNAPSHOT;
	return access | MORSEL_GRANT;
}

static int ioctl_create(struct file *device, void *data)
{
	struct morsel_create_arg *arg = data;
	bool window = arg->flags & MORSEL_CREATE_WINDOW;

	return morselfs_install_file(morselfs_create_unnamed(arg->length, arg->address, window),
				     arg->flags);
}

static int ioctl_open_id(struct file *device, void *data)
{
	struct morsel_open_id_arg *arg = data;

	if (arg->rights && !morselfs_is_access(arg->rights))
		return -EINVAL;
	return morselfs_install_file(morselfs_id_open(&arg->id, arg->rights), arg->flags);
}

static int ioctl_snapshot_mapped(struct file *device, void *data)
{
	struct morsel_snapshot_arg *arg = data;
	bool scan = arg->flags & MORSEL_SNAPSHOT_SCAN;

	return morselfs_install_file(morselfs_snapshot_mapped(arg->start, arg->length, scan),
				     arg->flags);
}

const struct morselfs_request morselfs_device_requests[] = {
	{ ioctl_create, MORSEL_IOC_CREATE, sizeof(struct morsel_create_arg),
	  .flags = MORSEL_INHERIT | MORSEL_CREATE_WINDOW },
	{ ioctl_open_id, MORSEL_IOC_OPEN_ID, sizeof(struct morsel_open_id_arg),
	  .flags = MORSEL_INHERIT },
	{ ioctl_snapshot_mapped, MORSEL_IOC_SNAPSHOT_MAPPED, sizeof(struct morsel_snapshot_arg),
	  .flags = MORSEL_INHERIT | MORSEL_SNAPSHOT_SCAN },
	{}
};

/* The counters would tell of what goes on outside the range. */
static void narrow_stat(struct morsel_stat *stat, struct morsel_grant *grant)
{
	if (grant->first || grant->last != MORSEL_LAST_INDEX)
		*stat = (struct morsel_stat){
			.size = stat->size, .address = stat->address, .huge = stat->huge,
		};
	stat->length = morsel_grant_length(grant);
	stat->start = (u64)grant->first << PAGE_SHIFT;
}

static int ioctl_stat(struct file *file, void *data)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	struct morsel_stat *arg = data, stat = { .size = arg->size };

	if (arg->reserved || arg->reserved2)
		return -EINVAL;
	morsel_get_stat(morsel_of(file->f_mapping), &stat);
	if (grant)
		narrow_stat(&stat, grant);
	stat.kind = morselfs_kind(file);
	stat.rights = morselfs_rights(file);
	if (grant && !READ_ONCE(grant->rights))
		return -EKEYREVOKED;
	*arg = stat;
	return 0;
}

static int ioctl_reasons(struct file *file, void *data)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct morsel_reasons_arg *arg = data;
	unsigned int i;

	static_assert(ARRAY_SIZE(arg->faults) >= MORSEL_NR_REASONS);
	memset(arg->faults, 0, sizeof(arg->faults));
	for (i = 0; i < MORSEL_NR_REASONS; i++)
		arg->faults[i] = atomic_long_read(&morsel->private_faults[i]);
	return 0;
}

static int ioctl_get_id(struct file *file, void *data)
{
	struct morsel_get_id_arg *arg = data;

	return morselfs_is_access(arg->rights) ? morselfs_id_get(file, arg->rights, &arg->id) :
						 -EINVAL;
}

static int ioctl_set_address(struct file *file, void *data)
{
	struct morsel_address_arg *arg = data;

	return morsel_set_address(morsel_of(file->f_mapping), arg->address);
}

static int ioctl_snapshot(struct file *file, void *data)
{
	struct morsel_snapshot_arg *arg = data;
	bool scan = arg->flags & MORSEL_SNAPSHOT_SCAN;

	return morselfs_install_file(morselfs_snapshot(file, arg->start, arg->length, scan),
				     arg->flags);
}

static int ioctl_clone(struct file *file, void *data)
{
	struct morsel_clone_arg *arg = data;
	struct file *source __free(fput) = fget(arg->source);

	if (arg->reserved)
		return -EINVAL;
	if (!source)
		return -EBADF;
	return morselfs_clone(file, arg->offset, source, arg->source_offset, arg->length);
}

static int ioctl_diff(struct file *file, void *data)
{
	struct morsel_diff_arg *arg = data;
	struct file *other __free(fput) = fget(arg->other);
	unsigned int count = min(arg->count, MAX_RANGES);
	struct morsel_range *ranges __free(kfree) = NULL;
	pgoff_t index = arg->offset >> PAGE_SHIFT;

	if (!count || !PAGE_ALIGNED(arg->offset))
		return -EINVAL;
	if (!other || !(other->f_mode & FMODE_READ))
		return -EBADF;
	if (other->f_op != file->f_op || file_inode(other)->i_sb != file_inode(file)->i_sb)
		return -EXDEV;
	ranges = kmalloc_array(count, sizeof(*ranges), GFP_KERNEL);
	if (!ranges)
		return -ENOMEM;

	count = morsel_diff(morsel_of(file->f_mapping), morsel_of(other->f_mapping), &index, ranges,
			    count);
	if (copy_to_user(u64_to_user_ptr(arg->ranges), ranges, count * sizeof(*ranges)))
		return -EFAULT;
	arg->count = count;
	arg->offset = index << PAGE_SHIFT;
	return 0;
}

const struct morselfs_request morselfs_file_requests[] = {
	{ ioctl_stat, MORSEL_IOC_STAT, sizeof(struct morsel_stat), ON_ANY, .replies = true },
	{ ioctl_reasons, MORSEL_IOC_REASONS, sizeof(struct morsel_reasons_arg),
	  MORSELFS_ON_PLAIN | MORSELFS_ON_WINDOW, .replies = true },
	{ ioctl_get_id, MORSEL_IOC_GET_ID, sizeof(struct morsel_get_id_arg), ON_ANY,
	  .replies = true },
	{ ioctl_set_address, MORSEL_IOC_SET_ADDRESS, sizeof(struct morsel_address_arg),
	  MORSELFS_ON_PLAIN, FMODE_WRITE },
	{ ioctl_snapshot, MORSEL_IOC_SNAPSHOT, sizeof(struct morsel_snapshot_arg),
	  MORSELFS_ON_PLAIN | MORSELFS_ON_GRANT, .flags = MORSEL_INHERIT | MORSEL_SNAPSHOT_SCAN },
	{ ioctl_clone, MORSEL_IOC_CLONE, sizeof(struct morsel_clone_arg), MORSELFS_ON_PLAIN },
	{ ioctl_diff, MORSEL_IOC_DIFF, sizeof(struct morsel_diff_arg), MORSELFS_ON_PLAIN,
	  FMODE_READ, .replies = true },
	{}
};
