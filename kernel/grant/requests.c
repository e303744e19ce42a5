// SPDX-License-Identifier: GPL-2.0
/* The ioctls for grants. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fs/fs.h"
#include "grant/grant.h"

#define ALL_RIGHTS	(MORSEL_READ | MORSEL_WRITE | MORSEL_GRANT | MORSEL_SNAPSHOT)
#define KINDS		(MORSELFS_ON_PLAIN | MORSELFS_ON_GRANT)

static bool rights_are_valid(u32 rights)
{
	return rights & MORSEL_READ && !(rights & ~ALL_RIGHTS);
}

static int ioctl_grant(struct file *file, void *data)
{
	struct morsel_grant *parent = morsel_grant_of(file);
	pgoff_t first, last = parent ? parent->last : MORSEL_LAST_INDEX;
	struct morsel_grant_arg *arg = data;

	if (arg->reserved || !rights_are_valid(arg->rights) ||
	    !PAGE_ALIGNED(arg->start | arg->length))
		return -EINVAL;
	first = arg->start >> PAGE_SHIFT;
	if (arg->length)
		last = first + (arg->length >> PAGE_SHIFT) - 1;
	if (first > last || last > MORSEL_LAST_INDEX ||
	    (arg->rights | MORSEL_GRANT) & ~morselfs_rights(file))
		return -EACCES;
	return morselfs_install_file(morselfs_grant_create(file, arg->rights, first, last),
				     arg->flags);
}

static int ioctl_revoke(struct file *file, void *data)
{
	struct morsel_revoke_arg *arg = data;
	struct file *target __free(fput) = fget(arg->grant);
	bool copy = arg->flags & MORSEL_REVOKE_COPY;
	struct morsel_grant *grant;

	if (arg->keep && !rights_are_valid(arg->keep))
		return -EINVAL;
	if (!target)
		return -EBADF;
	arg->busy = 0;
	grant = morselfs_is_morsel(target) ? morsel_grant_of(target) : NULL;
	if (!grant)
		return -EINVAL;
	if (morsel_of(target->f_mapping) != morsel_of(file->f_mapping) ||
	    !morsel_grant_is_below(grant, morsel_grant_of(file)))
		return -EPERM;
	if ((copy || morsel_grant_may_write(grant)) && !(morselfs_rights(file) & MORSEL_WRITE))
		return -EACCES;
	return morsel_grant_revoke(grant, arg->keep, copy, &arg->busy);
}

static int ioctl_list_grants(struct file *file, void *data)
{
	struct morsel_grant_info *infos __free(kvfree) = NULL;
	struct morsel_list_grants_arg *arg = data;
	u64 found = 0, room;

	/* The first turn only counts. Another follows if more have come than there is room for. */
	do {
		room = min(arg->count, found + found / 2);
		kvfree(infos);
		infos = kvmalloc_array(room, sizeof(*infos), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!infos)
			return -ENOMEM;
		found = morsel_grants_list(morsel_of(file->f_mapping), morsel_grant_of(file), infos,
					   room);
	} while (room < min(arg->count, found));

	if (copy_to_user(u64_to_user_ptr(arg->grants), infos, min(room, found) * sizeof(*infos)))
		return -EFAULT;
	arg->count = found;
	return 0;
}

const struct morselfs_request morselfs_grant_requests[] = {
	{ ioctl_grant, MORSEL_IOC_GRANT, sizeof(struct morsel_grant_arg), KINDS,
	  .flags = MORSEL_INHERIT },
	{ ioctl_revoke, MORSEL_IOC_REVOKE, sizeof(struct morsel_revoke_arg), KINDS,
	  .flags = MORSEL_REVOKE_COPY, .replies = true },
	{ ioctl_list_grants, MORSEL_IOC_LIST_GRANTS, sizeof(struct morsel_list_grants_arg), KINDS,
	  FMODE_READ, .replies = true },
	{}
};
