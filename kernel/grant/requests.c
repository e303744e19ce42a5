// SPDX-License-Identifier: GPL-2.0
/* The rights of a descriptor, and the ioctls for grants and windows. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fs/fs.h"

#define ALL_RIGHTS	(MORSEL_READ | MORSEL_WRITE | MORSEL_GRANT | MORSEL_SNAPSHOT)

bool morselfs_is_morsel(struct file *file)
{
	return file->f_op->unlocked_ioctl == morselfs_file_ioctl;
}

u32 morselfs_rights(struct file *file)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	u32 access = morselfs_access(file);

	if (morsel_of(file->f_mapping)->is_window || !(access & MORSEL_READ))
		return grant ? access & READ_ONCE(grant->rights) : access;
	if (grant)
		return (access | MORSEL_GRANT | MORSEL_SNAPSHOT) & READ_ONCE(grant->rights);
	if (!morselfs_may_snapshot(file) && morselfs_may_share(file))
		access |= MORSEL_SNAPSHOT;
	return access | MORSEL_GRANT;
}

static bool rights_are_valid(u32 rights)
{
	return rights & MORSEL_READ && !(rights & ~ALL_RIGHTS);
}

int morselfs_ioctl_grant(struct file *file, void __user *user)
{
	struct morsel_grant *parent = morsel_grant_of(file);
	pgoff_t first, last = parent ? parent->last : MORSEL_LAST_INDEX;
	struct morsel_grant_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_INHERIT, user);

	if (err)
		return err;
	if (arg.reserved || !rights_are_valid(arg.rights) || !PAGE_ALIGNED(arg.start | arg.length))
		return -EINVAL;
	first = arg.start >> PAGE_SHIFT;
	if (arg.length)
		last = first + (arg.length >> PAGE_SHIFT) - 1;
	if (first > last || last > MORSEL_LAST_INDEX ||
	    (arg.rights | MORSEL_GRANT) & ~morselfs_rights(file))
		return -EACCES;
	return morselfs_install_file(morselfs_grant_create(file, arg.rights, first, last),
				     arg.flags);
}

static int revoke(struct file *file, struct file *target, struct morsel_revoke_arg *arg)
{
	bool copy = arg->flags & MORSEL_REVOKE_COPY;
	struct morsel_grant *grant;

	if (target->f_op != &morselfs_grant_operations)
		return -EINVAL;
	grant = morsel_grant_of(target);
	if (morsel_of(target->f_mapping) != morsel_of(file->f_mapping) ||
	    !morsel_grant_is_below(grant, morsel_grant_of(file)))
		return -EPERM;
	if ((copy || morsel_grant_may_write(grant)) && !(morselfs_rights(file) & MORSEL_WRITE))
		return -EACCES;
	return morsel_grant_revoke(grant, arg->keep, copy, &arg->busy);
}

int morselfs_ioctl_revoke(struct file *file, void __user *user)
{
	struct morsel_revoke_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), MORSEL_REVOKE_COPY, user);
	struct file *target;

	if (err)
		return err;
	if (arg.keep && !rights_are_valid(arg.keep))
		return -EINVAL;
	target = fget(arg.grant);
	if (!target)
		return -EBADF;
	arg.busy = 0;
	err = revoke(file, target, &arg);
	fput(target);
	return morselfs_arg_put(user, &arg, sizeof(arg)) ?: err;
}

int morselfs_ioctl_list_grants(struct file *file, void __user *user)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct morsel_grant_info *infos = NULL;
	struct morsel_list_grants_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);
	u64 found = 0, room;

	if (err)
		return err;
	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	/* The first turn only counts. Another follows if more have come than there is room for. */
	do {
		room = min(arg.count, found + found / 2);
		kvfree(infos);
		infos = kvmalloc_array(room, sizeof(*infos), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!infos)
			return -ENOMEM;
		found = morsel_grants_list(morsel, morsel_grant_of(file), infos, room);
	} while (room < min(arg.count, found));

	err = morselfs_arg_put(u64_to_user_ptr(arg.grants), infos,
			       min(room, found) * sizeof(*infos));
	kvfree(infos);
	arg.count = found;
	return err ?: morselfs_arg_put(user, &arg, sizeof(arg));
}

int morselfs_ioctl_place(struct file *file, void __user *user)
{
	struct morsel_place_arg arg;
	int err = morselfs_arg_get(&arg, sizeof(arg), 0, user);

	if (err)
		return err;
	if (arg.reserved || arg.count > MORSEL_MAX_PLACEMENTS)
		return -EINVAL;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	err = morselfs_window_place(file, u64_to_user_ptr(arg.placements), &arg.count);
	return morselfs_arg_put(user, &arg, sizeof(arg)) ?: err;
}
