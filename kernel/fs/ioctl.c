// SPDX-License-Identifier: GPL-2.0
/* The ioctls of <linux/morselfs.h>: copying and checking their arguments. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "batch/vector.h"
#include "huge/huge.h"

#define MAX_RANGES	256U

/*
 * Copy in a structure of @size bytes whose flags may include @flags. Each still has its
 * first published size; one that grows must go on accepting that.
 */
int morselfs_arg_get(void *arg, size_t size, u32 flags, const void __user *user)
{
	struct morsel_arg *head = arg;
	u32 user_size;
	int err;

	if (get_user(user_size, (const u32 __user *)user))
		return -EFAULT;
	if (user_size < size)
		return -EINVAL;
	if (user_size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(arg, size, user, user_size);
	if (err)
		return err;
	head->size = size;
	return head->flags & ~flags ? -EINVAL : 0;
}

int morselfs_arg_put(void __user *user, const void *arg, size_t size)
{
	return copy_to_user(user, arg, size) ? -EFAULT : 0;
}

int morselfs_install_file(struct file *file, u32 flags)
{
	int fd;

	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(flags & MORSEL_INHERIT ? 0 : O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static int ioctl_create(void __user *user)
{
	struct morsel_create_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT | MORSEL_CREATE_WINDOW, user);
	struct file *file;

	if (err)
		return err;
	file = morselfs_create_unnamed(arg.length, arg.address, arg.flags & MORSEL_CREATE_WINDOW);
	return morselfs_install_file(file, arg.flags);
}

static int ioctl_open_id(void __user *user)
{
	struct morsel_open_id_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT, user);

	if (err)
		return err;
	if (arg.rights && !morselfs_is_access(arg.rights))
		return -EINVAL;
	return morselfs_install_file(morselfs_id_open(&arg.id, arg.rights), arg.flags);
}

static bool is_revoked(struct file *file)
{
	return morsel_grant_of(file) && !READ_ONCE(morsel_grant_of(file)->rights);
}

static u32 file_kind(struct file *file)
{
	if (morsel_grant_of(file))
		return MORSEL_KIND_GRANT;
	return morsel_of(file->f_mapping)->is_window ? MORSEL_KIND_WINDOW : MORSEL_KIND_PLAIN;
}

/* The counters would tell of what goes on outside the range. */
static void narrow_stat(struct morsel_stat *stat, struct morsel_grant *grant)
{
	if (grant->first || grant->last != MORSEL_LAST_INDEX)
		*stat = (struct morsel_stat){
			.size = stat->size, .address = stat->address, .huge = stat->huge,
		};
	stat->length = morselfs_grant_length(grant);
	stat->start = (u64)grant->first << PAGE_SHIFT;
}

static int ioctl_stat(struct file *file, void __user *user)
{
	struct morsel_stat stat;
	int err = morselfs_arg_get(&stat, sizeof(stat), 0, user);

	if (err)
		return err;
	if (stat.reserved || stat.reserved2)
		return -EINVAL;
	morsel_get_stat(morsel_of(file->f_mapping), &stat);
	stat.start = 0;
	if (morsel_grant_of(file))
		narrow_stat(&stat, morsel_grant_of(file));
	stat.kind = file_kind(file);
	stat.rights = morselfs_rights(file);
	if (is_revoked(file))
		return -EKEYREVOKED;
	return morselfs_arg_put(user, &stat, sizeof(stat));
}

static int ioctl_get_id(struct file *file, void __user *user)
{
	struct morsel_get_id_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (!morselfs_is_access(arg.rights))
		return -EINVAL;
	return morselfs_id_get(file, arg.rights, &arg.id) ?:
	       morselfs_arg_put(user, &arg, sizeof(arg));
}

static int ioctl_set_address(struct file *file, void __user *user)
{
	struct morsel_address_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	return morsel_set_address(morsel_of(file->f_mapping), arg.address);
}

/* Of @file, or of a mapping if that is NULL. */
static int ioctl_snapshot(struct file *file, void __user *user)
{
	struct morsel_snapshot_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT | MORSEL_SNAPSHOT_SCAN, user);
	bool scan;

	if (err)
		return err;
	scan = arg.flags & MORSEL_SNAPSHOT_SCAN;
	return morselfs_install_file(file ? morselfs_snapshot(file, arg.start, arg.length, scan) :
					    morselfs_snapshot_mapped(arg.start, arg.length, scan),
				     arg.flags);
}

static int ioctl_clone(struct file *file, void __user *user)
{
	struct morsel_clone_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);
	struct file *source;

	if (err)
		return err;
	if (arg.reserved)
		return -EINVAL;
	source = fget(arg.source);
	if (!source)
		return -EBADF;
	err = morselfs_clone(file, arg.offset, source, arg.source_offset, arg.length);
	fput(source);
	return err;
}

static int list_diff(struct file *file, struct file *other, struct morsel_diff_arg *arg)
{
	unsigned int count = min(arg->count, MAX_RANGES);
	pgoff_t index = arg->offset >> PAGE_SHIFT;
	struct morsel_range *ranges;
	int err;

	if (!(file->f_mode & other->f_mode & FMODE_READ))
		return -EBADF;
	if (other->f_op != file->f_op || file_inode(other)->i_sb != file_inode(file)->i_sb)
		return -EXDEV;
	ranges = kmalloc_array(count, sizeof(*ranges), GFP_KERNEL);
	if (!ranges)
		return -ENOMEM;

	arg->count = morsel_diff(morsel_of(file->f_mapping), morsel_of(other->f_mapping), &index,
				 ranges, count);
	arg->offset = index << PAGE_SHIFT;
	err = morselfs_arg_put(u64_to_user_ptr(arg->ranges), ranges, arg->count * sizeof(*ranges));
	kfree(ranges);
	return err;
}

static int ioctl_diff(struct file *file, void __user *user)
{
	struct morsel_diff_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);
	struct file *other;

	if (err)
		return err;
	if (!arg.count || !PAGE_ALIGNED(arg.offset))
		return -EINVAL;
	other = fget(arg.other);
	if (!other)
		return -EBADF;
	err = list_diff(file, other, &arg);
	fput(other);
	return err ?: morselfs_arg_put(user, &arg, sizeof(arg));
}

static int ioctl_set_pool(struct file *file, void __user *user)
{
	struct morsel_pool_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (!arg.frames)
		return -EINVAL;
	inode_lock(file_inode(file));
	err = morsel_set_pool(morsel_of(file->f_mapping), arg.frames);
	inode_unlock(file_inode(file));
	return err;
}

static int ioctl_set_huge(struct file *file, void __user *user)
{
	struct morsel_huge_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (arg.reserved || arg.mode > MORSEL_HUGE_ALWAYS)
		return -EINVAL;
	inode_lock(file_inode(file));
	err = morsel_set_huge(morsel_of(file->f_mapping), arg.mode);
	inode_unlock(file_inode(file));
	return err;
}

static int ioctl_collapse(struct file *file, void __user *user)
{
	struct morsel_collapse_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);
	pgoff_t first, end;

	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (!PAGE_ALIGNED(arg.start | arg.length))
		return -EINVAL;
	first = arg.start >> PAGE_SHIFT;
	end = arg.length ? first + (arg.length >> PAGE_SHIFT) : MORSEL_LAST_INDEX + 1;
	inode_lock(file_inode(file));
	err = morsel_collapse(morsel_of(file->f_mapping), first, end, &arg.leaves);
	inode_unlock(file_inode(file));
	return morselfs_arg_put(user, &arg, sizeof(arg)) ?: err;
}

static int ioctl_open_interface(struct file *file, void __user *user)
{
	struct morsel_interface_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT, user);

	if (err)
		return err;
	if (arg.reserved)
		return -EINVAL;
	return morselfs_install_file(morselfs_interface_open(file, arg.backing, arg.backing_offset),
				     arg.flags);
}

static int list_present(struct file *file, u64 first, u64 count, u8 __user *user)
{
	unsigned long *bitmap = kmalloc(PAGE_SIZE, GFP_KERNEL);
	int err = bitmap ? 0 : -ENOMEM;

	while (!err && count) {
		unsigned int pages = min_t(u64, count, PAGE_SIZE * BITS_PER_BYTE);

		bitmap_zero(bitmap, pages);
		morsel_present(morsel_of(file->f_mapping), first, pages, bitmap);
		/* Each time and afterwards, as the caller can stall the copy past a revocation. */
		err = morsel_grant_check(morsel_grant_of(file), 0, first, first + count - 1);
		if (!err)
			err = fatal_signal_pending(current) ? -EINTR :
			      morselfs_arg_put(user, bitmap, BITS_TO_BYTES(pages));
		first += pages;
		count -= pages;
		user += PAGE_SIZE;
		cond_resched();
	}
	kfree(bitmap);
	return err;
}

static int ioctl_present(struct file *file, void __user *user)
{
	struct morsel_present_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	if (arg.first > MORSEL_LAST_INDEX || arg.count > MORSEL_LAST_INDEX + 1 - arg.first)
		return -EINVAL;
	return list_present(file, arg.first, arg.count, u64_to_user_ptr(arg.bitmap));
}

static int ioctl_open_tables(struct file *file, void __user *user)
{
	struct morsel_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT, user);

	if (err)
		return err;
	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return morselfs_install_file(morsel_export_open(file), arg.flags);
}

long morselfs_device_ioctl(struct file *file, unsigned int request, unsigned long arg)
{
	switch (request) {
	case MORSEL_IOC_CREATE:
		return ioctl_create((void __user *)arg);
	case MORSEL_IOC_OPEN_ID:
		return ioctl_open_id((void __user *)arg);
	case MORSEL_IOC_SNAPSHOT_MAPPED:
		return ioctl_snapshot(NULL, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static bool kind_takes(u32 kind, unsigned int request)
{
	switch (request) {
	case MORSEL_IOC_SET_ADDRESS:
	case MORSEL_IOC_CLONE:
	case MORSEL_IOC_DIFF:
	case MORSEL_IOC_SET_POOL:
	case MORSEL_IOC_OPEN_INTERFACE:
	case MORSEL_IOC_OPEN_TABLES:
	case MORSEL_IOC_SET_HUGE:
	case MORSEL_IOC_COLLAPSE:
		return kind == MORSEL_KIND_PLAIN;
	case MORSEL_IOC_SNAPSHOT:
	case MORSEL_IOC_PRESENT:
	case MORSEL_IOC_GRANT:
	case MORSEL_IOC_REVOKE:
	case MORSEL_IOC_LIST_GRANTS:
		return kind != MORSEL_KIND_WINDOW;
	case MORSEL_IOC_PLACE:
		return kind == MORSEL_KIND_WINDOW;
	default:
		return true;
	}
}

long morselfs_file_ioctl(struct file *file, unsigned int request, unsigned long arg)
{
	if (is_revoked(file))
		return -EKEYREVOKED;
	if (!kind_takes(file_kind(file), request))
		return -EOPNOTSUPP;

	switch (request) {
	case MORSEL_IOC_STAT:
		return ioctl_stat(file, (void __user *)arg);
	case MORSEL_IOC_GET_ID:
		return ioctl_get_id(file, (void __user *)arg);
	case MORSEL_IOC_SET_ADDRESS:
		return ioctl_set_address(file, (void __user *)arg);
	case MORSEL_IOC_SNAPSHOT:
		return ioctl_snapshot(file, (void __user *)arg);
	case MORSEL_IOC_CLONE:
		return ioctl_clone(file, (void __user *)arg);
	case MORSEL_IOC_DIFF:
		return ioctl_diff(file, (void __user *)arg);
	case MORSEL_IOC_SET_POOL:
		return ioctl_set_pool(file, (void __user *)arg);
	case MORSEL_IOC_OPEN_INTERFACE:
		return ioctl_open_interface(file, (void __user *)arg);
	case MORSEL_IOC_PRESENT:
		return ioctl_present(file, (void __user *)arg);
	case MORSEL_IOC_OPEN_TABLES:
		return ioctl_open_tables(file, (void __user *)arg);
	case MORSEL_IOC_SET_HUGE:
		return ioctl_set_huge(file, (void __user *)arg);
	case MORSEL_IOC_COLLAPSE:
		return ioctl_collapse(file, (void __user *)arg);
	case MORSEL_IOC_GRANT:
		return morselfs_ioctl_grant(file, (void __user *)arg);
	case MORSEL_IOC_REVOKE:
		return morselfs_ioctl_revoke(file, (void __user *)arg);
	case MORSEL_IOC_LIST_GRANTS:
		return morselfs_ioctl_list_grants(file, (void __user *)arg);
	case MORSEL_IOC_PLACE:
		return morselfs_ioctl_place(file, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}
