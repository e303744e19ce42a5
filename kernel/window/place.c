// SPDX-License-Identifier: GPL-2.0
/* A window as a file, and reading a batch of placements. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fs/fs.h"
#include "window/window.h"

static int window_fsync(struct file *file, loff_t start, loff_t end, int data_only)
{
	return morsel_window_sync(morsel_of(file->f_mapping), start >> PAGE_SHIFT,
				  end >> PAGE_SHIFT, 0);
}

const struct file_operations morselfs_window_operations = {
	.fsync		= window_fsync,
	.setlease	= generic_setlease,
	.mmap		= morsel_mmap,
	.get_unmapped_area = morsel_get_unmapped_area,
	.unlocked_ioctl	= morselfs_file_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static int check_placement(const struct morsel_placement *placement, u64 window_length)
{
	if (!PAGE_ALIGNED(placement->offset | placement->length | placement->member_offset) ||
	    !placement->length)
		return -EINVAL;
	if (placement->member == -1 ? placement->rights || placement->member_offset :
				      !morselfs_is_access(placement->rights))
		return -EINVAL;
	if (placement->length > window_length ||
	    placement->offset > window_length - placement->length ||
	    placement->member_offset > MORSEL_MAX_LENGTH - placement->length)
		return -ERANGE;
	return 0;
}

static int check_member(struct morsel_member *member, u32 rights)
{
	struct file *file = member->file;

	if (!morselfs_is_morsel(file))
		return -EINVAL;
	return morsel_grant_check(morsel_grant_of(file), rights, member->from,
				  member->from + member->last - member->first) ?:
	       rights & ~morselfs_access(file) ? -EACCES : 0;
}

static struct morsel_member *read_member(struct file *window,
					 const struct morsel_placement __user *user)
{
	struct morsel_placement placement;
	struct morsel_member *member;
	int err;

	if (copy_from_user(&placement, user, sizeof(placement)))
		return ERR_PTR(-EFAULT);
	err = check_placement(&placement, file_inode(window)->i_size);
	if (err)
		return ERR_PTR(err);
	member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return ERR_PTR(-ENOMEM);
	*member = (struct morsel_member){
		.first = placement.offset >> PAGE_SHIFT,
		.last = (placement.offset + placement.length - 1) >> PAGE_SHIFT,
		.from = placement.member_offset >> PAGE_SHIFT,
		.writable = placement.rights & MORSEL_WRITE,
	};
	if (placement.member == -1)
		return member;

	member->file = fget(placement.member);
	err = member->file ? check_member(member, placement.rights) : -EBADF;
	if (err) {
		morsel_member_free(member);
		return ERR_PTR(err);
	}
	return member;
}

static int ioctl_place(struct file *window, void *data)
{
	struct morsel_place_arg *arg = data;
	const struct morsel_placement __user *user = u64_to_user_ptr(arg->placements);
	struct morsel_member *batch = NULL, **end = &batch;
	int err = 0;
	u32 i;

	if (arg->reserved || arg->count > MORSEL_MAX_PLACEMENTS)
		return -EINVAL;
	for (i = 0; i < arg->count; i++) {
		struct morsel_member *member = read_member(window, user + i);

		err = PTR_ERR_OR_ZERO(member);
		if (err)
			break;
		*end = member;
		end = &member->next_in_batch;
	}
	return morsel_window_place(morsel_of(window->f_mapping), batch, &arg->count) ?: err;
}

const struct morselfs_request morselfs_window_requests[] = {
	{ ioctl_place, MORSEL_IOC_PLACE, sizeof(struct morsel_place_arg), MORSELFS_ON_WINDOW,
	  FMODE_WRITE, .replies = true },
	{}
};
