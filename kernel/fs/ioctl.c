// SPDX-License-Identifier: GPL-2.0
/* The ioctls of <linux/morselfs.h>: finding one in the tables, and copying its argument. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "fs/fs.h"

static const struct morselfs_request * const file_tables[] = {
	morselfs_file_requests,
	MORSEL_HAS_BATCH ? morselfs_batch_requests : NULL,
	MORSEL_HAS_GRANT ? morselfs_grant_requests : NULL,
	MORSEL_HAS_HUGE ? morselfs_huge_requests : NULL,
	MORSEL_HAS_WINDOW ? morselfs_window_requests : NULL,
};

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

static const struct morselfs_request *find_request(const struct morselfs_request *table,
						   unsigned int command)
{
	for (; table && table->run; table++)
		if (table->command == command)
			return table;
	return NULL;
}

static int run_request(const struct morselfs_request *request, struct file *file,
		       void __user *user)
{
	/* The largest argument. */
	struct morsel_stat arg, before;
	int result;

	if (WARN_ON_ONCE(request->size > sizeof(arg)))
		return -E2BIG;
	result = morselfs_arg_get(&arg, request->size, request->flags, user);
	if (result)
		return result;
	if (request->mode & ~file->f_mode)
		return -EBADF;
	memcpy(&before, &arg, request->size);
	result = request->run(file, &arg);
	if (request->replies && (!result || memcmp(&before, &arg, request->size)) &&
	    copy_to_user(user, &arg, request->size))
		return -EFAULT;
	return result;
}

long morselfs_device_ioctl(struct file *file, unsigned int command, unsigned long user)
{
	const struct morselfs_request *request = find_request(morselfs_device_requests, command);

	return request ? run_request(request, file, (void __user *)user) : -ENOTTY;
}

long morselfs_file_ioctl(struct file *file, unsigned int command, unsigned long user)
{
	struct morsel_grant *grant = morsel_grant_of(file);
	const struct morselfs_request *request = NULL;
	unsigned int i;

	if (grant && !READ_ONCE(grant->rights))
		return -EKEYREVOKED;
	for (i = 0; !request && i < ARRAY_SIZE(file_tables); i++)
		request = find_request(file_tables[i], command);
	if (!request)
		return -ENOTTY;
	if (!(request->kinds & BIT(morselfs_kind(file))))
		return -EOPNOTSUPP;
	return run_request(request, file, (void __user *)user);
}
