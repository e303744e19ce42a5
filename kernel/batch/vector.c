// SPDX-License-Identifier: GPL-2.0
/* The descriptor of an interface: its vector, and batches by ioctl or through io_uring. */
#include <linux/anon_inodes.h>
#include <linux/bitfield.h>
#include <linux/file.h>
#include <linux/io_uring/cmd.h>
#include <linux/module.h>

#include "batch/vector.h"

/* Leaves room for the largest morsel behind it. */
#define MAX_BACKING_OFFSET	(1ULL << 62)

/* Of the budget of nr_inodes=: the vector, and the copy of a batch. */
#define INTERFACE_COST		(2 * PAGE_SIZE)

/* The fields of MORSEL_COMMAND(). */
#define COMMAND_REQUEST	GENMASK(7, 0)
#define COMMAND_FIRST	GENMASK(17, 8)
#define COMMAND_COUNT	GENMASK(27, 18)
#define COMMAND_FLAGS	GENMASK(31, 28)

static bool request_is_io(unsigned int request)
{
	return request == MORSEL_IOC_READ || request == MORSEL_IOC_WRITE_BACK;
}

static bool request_is_known(unsigned int request)
{
	return request == MORSEL_IOC_POPULATE || request == MORSEL_IOC_EVICT ||
	       request_is_io(request);
}

/* What a batch with @flags returns, now that @failed of its entries have. */
int morselfs_batch_end(struct morselfs_interface *interface, u32 flags, unsigned int failed)
{
	if (flags & MORSEL_BATCH_RELEASE)
		morsel_interface_release(&interface->mm);
	return failed && flags & MORSEL_BATCH_STRICT ? -EIO : failed;
}

/* With @cmd this may return -EIOCBQUEUED. */
static int run_batch(struct morselfs_interface *interface, unsigned int request,
		     const struct morsel_batch_arg *arg, struct io_uring_cmd *cmd)
{
	unsigned int failed;

	if (arg->first > MORSEL_VECTOR_ENTRIES || arg->count > MORSEL_VECTOR_ENTRIES - arg->first)
		return -EINVAL;
	if (request_is_io(request))
		return morselfs_backing_io(interface, arg, request == MORSEL_IOC_WRITE_BACK, cmd);

	if (request == MORSEL_IOC_POPULATE)
		failed = morsel_batch_populate(&interface->mm, interface->vector + arg->first,
					       arg->count);
	else
		failed = morsel_batch_evict(&interface->mm, interface->vector + arg->first,
					    arg->count);
	return morselfs_batch_end(interface, arg->flags, failed);
}

static long interface_ioctl(struct file *file, unsigned int request, unsigned long user)
{
	struct morsel_batch_arg arg;

	if (!request_is_known(request))
		return -ENOTTY;
	return morselfs_arg_get(&arg, sizeof(arg), MORSELFS_BATCH_FLAGS, (void __user *)user) ?:
	       run_batch(file->private_data, request, &arg, NULL);
}

/* Whether it neither clears frames nor waits for I/O, a thaw or a server. */
static bool request_is_quick(struct morselfs_interface *interface, unsigned int request)
{
	struct file *backing = interface->backing;

	if (!morsel_is_explicit(interface->mm.morsel))
		return false;
	if (!request_is_io(request) || !backing)
		return true;
	return READ_ONCE(backing->f_flags) & O_DIRECT && backing->f_mode & FMODE_NOWAIT &&
	       (request == MORSEL_IOC_READ || S_ISBLK(file_inode(backing)->i_mode));
}

/* All is in cmd_op: by the time a command is issued, its SQE may be another's. */
static int interface_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct morselfs_interface *interface = cmd->file->private_data;
	unsigned int request = MORSEL_IOC(FIELD_GET(COMMAND_REQUEST, cmd->cmd_op));
	struct morsel_batch_arg arg = {
		.flags = FIELD_GET(COMMAND_FLAGS, cmd->cmd_op),
		.first = FIELD_GET(COMMAND_FIRST, cmd->cmd_op),
		.count = FIELD_GET(COMMAND_COUNT, cmd->cmd_op),
	};

	if (!request_is_known(request))
		return -ENOTTY;
	if (arg.flags & ~MORSELFS_BATCH_FLAGS || cmd->flags & ~IORING_URING_CMD_REISSUE)
		return -EINVAL;
	/* io_uring then hands it to a worker. */
	if (issue_flags & IO_URING_F_NONBLOCK && !request_is_quick(interface, request))
		return -EAGAIN;
	return run_batch(interface, request, &arg, cmd);
}

static vm_fault_t vector_fault(struct vm_fault *vmf)
{
	struct morselfs_interface *interface = vmf->vma->vm_file->private_data;

	vmf->page = virt_to_page(interface->vector);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct vector_operations = {
	.fault		= vector_fault,
};

static int interface_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	vm_flags_set(vma, VM_DONTEXPAND);
	vma->vm_ops = &vector_operations;
	return 0;
}

static void interface_free(struct morselfs_interface *interface)
{
	if (interface->backing)
		fput(interface->backing);
	morselfs_meta_uncharge(file_inode(interface->file)->i_sb, INTERFACE_COST);
	fput(interface->file);
	free_page((unsigned long)interface->vector);
	kfree(interface);
}

/* Commands in flight hold the file, so there are none. */
static int interface_release(struct inode *inode, struct file *file)
{
	struct morselfs_interface *interface = file->private_data;

	morsel_interface_destroy(&interface->mm);
	interface_free(interface);
	return 0;
}

static const struct file_operations interface_operations = {
	.owner		= THIS_MODULE,
	.unlocked_ioctl	= interface_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.uring_cmd	= interface_uring_cmd,
	.mmap		= interface_mmap,
	.release	= interface_release,
};

/* A file of these kinds holds no descriptors, so it cannot come to hold ours. */
static int set_backing(struct morselfs_interface *interface, int fd, u64 offset)
{
	struct file *file;
	umode_t mode;

	if (fd == -1)
		return offset ? -EINVAL : 0;
	file = fget(fd);
	if (!file)
		return -EBADF;
	interface->backing = file;
	interface->backing_offset = offset;

	mode = file_inode(file)->i_mode;
	if (!(S_ISREG(mode) || S_ISBLK(mode)) || !(file->f_mode & FMODE_PREAD) ||
	    file->f_flags & O_APPEND || offset >= MAX_BACKING_OFFSET)
		return -EINVAL;
	return 0;
}

struct file *morselfs_interface_open(struct file *file, int backing, u64 backing_offset)
{
	struct morselfs_interface *interface;
	struct file *result;
	int err;

	interface = kzalloc(sizeof(*interface), GFP_KERNEL_ACCOUNT);
	err = interface ? morselfs_meta_charge(file_inode(file)->i_sb, INTERFACE_COST) : -ENOMEM;
	if (err) {
		kfree(interface);
		return ERR_PTR(err);
	}
	interface->file = get_file(file);
	interface->vector = (u64 *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	err = interface->vector ? set_backing(interface, backing, backing_offset) : -ENOMEM;
	if (!err)
		err = morsel_interface_init(&interface->mm, morsel_of(file->f_mapping));
	if (err)
		goto out_free;

	result = anon_inode_getfile("[morsel-interface]", &interface_operations, interface, O_RDWR);
	if (!IS_ERR(result))
		return result;
	err = PTR_ERR(result);
	morsel_interface_destroy(&interface->mm);
out_free:
	interface_free(interface);
	return ERR_PTR(err);
}
