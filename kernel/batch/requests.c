// SPDX-License-Identifier: GPL-2.0
/* The ioctls for explicit memory. */
#include <linux/uaccess.h>

#include "batch/vector.h"

static int ioctl_set_pool(struct file *file, void *data)
{
	struct morsel_pool_arg *arg = data;

	if (!arg->frames)
		return -EINVAL;
	guard(rwsem_write)(&file_inode(file)->i_rwsem);
	return morsel_set_pool(morsel_of(file->f_mapping), arg->frames);
}

static int ioctl_open_interface(struct file *file, void *data)
{
	struct morsel_interface_arg *arg = data;
	struct file *interface;

	if (arg->reserved)
		return -EINVAL;
	interface = morselfs_interface_open(file, arg->backing, arg->backing_offset);
	return morselfs_install_file(interface, arg->flags);
}

/* Set a bit in @bitmap for each of @count pages that has a frame, and clear the others. */
static void find_present(struct morsel *morsel, pgoff_t first, unsigned int count,
			 unsigned long *bitmap)
{
	pgoff_t index = first, end = min(first + count, morsel_end(morsel)), last;
	struct morsel_lock lock;

	bitmap_zero(bitmap, count);
	morsel_lock(&lock, morsel, first, first + count - 1, MORSEL_SHARED);
	while (index < end) {
		index = morsel_tree_seek(&morsel->tree, index, end - 1, true);
		last = index < end ? morsel_tree_seek(&morsel->tree, index, end - 1, false) : end;
		bitmap_set(bitmap, index - first, last - index);
		index = last;
	}
	morsel_unlock(&lock);
}

static int ioctl_present(struct file *file, void *data)
{
	unsigned long *bitmap __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	struct morsel_present_arg *arg = data;
	u8 __user *user = u64_to_user_ptr(arg->bitmap);
	u64 first = arg->first, end = first + arg->count;
	int err = bitmap ? 0 : -ENOMEM;

	if (first > MORSEL_LAST_INDEX || arg->count > MORSEL_LAST_INDEX + 1 - first)
		return -EINVAL;
	for (; !err && first < end; first += PAGE_SIZE * BITS_PER_BYTE, user += PAGE_SIZE) {
		unsigned int pages = min_t(u64, end - first, PAGE_SIZE * BITS_PER_BYTE);

		find_present(morsel_of(file->f_mapping), first, pages, bitmap);
		/* Each time and afterwards, as the caller can stall the copy past a revocation. */
		err = morsel_grant_check(morsel_grant_of(file), 0, first, end - 1);
		if (!err && fatal_signal_pending(current))
			err = -EINTR;
		if (!err && copy_to_user(user, bitmap, BITS_TO_BYTES(pages)))
			err = -EFAULT;
		cond_resched();
	}
	return err;
}

static int ioctl_open_tables(struct file *file, void *data)
{
	struct morsel_arg *arg = data;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return morselfs_install_file(morsel_export_open(file), arg->flags);
}

const struct morselfs_request morselfs_batch_requests[] = {
	{ ioctl_set_pool, MORSEL_IOC_SET_POOL, sizeof(struct morsel_pool_arg), MORSELFS_ON_PLAIN,
	  FMODE_WRITE },
	{ ioctl_open_interface, MORSEL_IOC_OPEN_INTERFACE, sizeof(struct morsel_interface_arg),
	  MORSELFS_ON_PLAIN, FMODE_READ | FMODE_WRITE, MORSEL_INHERIT },
	{ ioctl_present, MORSEL_IOC_PRESENT, sizeof(struct morsel_present_arg),
	  MORSELFS_ON_PLAIN | MORSELFS_ON_GRANT, FMODE_READ },
	{ ioctl_open_tables, MORSEL_IOC_OPEN_TABLES, sizeof(struct morsel_arg), MORSELFS_ON_PLAIN,
	  FMODE_READ, MORSEL_INHERIT },
	{}
};
