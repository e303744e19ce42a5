// SPDX-License-Identifier: GPL-2.0
/*
 * Exported tables, the PtMap of Loeck and Dietrich: a file whose page n is leaf table n
 * of a morsel. Its entries hold no reference, so they go before any table does.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>

#include "batch/vector.h"
#include "morsel/revoke.h"

/**
 * struct morsel_export - one such file
 * @target: of the revocations that free tables
 * @source: the morsel, held
 * @mapping: of the file's own inode
 */
struct morsel_export {
	struct morsel_target target;
	struct file *source;
	struct address_space *mapping;
};

static void revoke_target(struct morsel_target *target, struct morsel_revocation *revocation)
{
	struct morsel_export *export = container_of(target, struct morsel_export, target);
	pgoff_t first = revocation->first / MORSEL_SLOTS, last = revocation->last / MORSEL_SLOTS;

	if (revocation->flags & MORSEL_LEAVES)
		unmap_mapping_pages(export->mapping, first, last - first + 1, false);
}

/* A missing table is allocated, so that populating never has to tell us. */
static vm_fault_t export_fault(struct vm_fault *vmf)
{
	struct morsel_export *export = vmf->vma->vm_file->private_data;
	struct morsel *morsel = morsel_of(export->source->f_mapping);
	pgoff_t index = vmf->pgoff * MORSEL_SLOTS;
	struct morsel_node leaf;
	struct morsel_lock lock;
	vm_fault_t ret;
	int err = -EFAULT;

	morsel_lock(&lock, morsel, index, index, MORSEL_SHARED);
	if (vmf->pgoff < DIV_ROUND_UP(morsel_end(morsel), MORSEL_SLOTS))
		err = morsel_populate_leaf(&lock, index, &leaf);
	ret = err ? vmf_error(err) :
	      vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(morsel_entry_page(leaf.entry)));
	morsel_unlock(&lock);
	return ret;
}

static const struct vm_operations_struct export_vm_operations = {
	.fault		= export_fault,
};

/* As the file is read-only, a shared mapping of it can never become writable. */
static int export_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_MAYSHARE) || (vma->vm_flags & (VM_MAYWRITE | VM_EXEC)))
		return -EINVAL;
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP, VM_MAYEXEC);
	vma->vm_ops = &export_vm_operations;
	return 0;
}

static int export_release(struct inode *inode, struct file *file)
{
	struct morsel_export *export = file->private_data;

	morsel_target_remove(morsel_of(export->source->f_mapping), &export->target);
	fput(export->source);
	kfree(export);
	return 0;
}

static const struct file_operations export_operations = {
	.owner		= THIS_MODULE,
	.mmap		= export_mmap,
	.release	= export_release,
};

struct file *morsel_export_open(struct file *source)
{
	struct morsel_export *export = kzalloc(sizeof(*export), GFP_KERNEL_ACCOUNT);
	struct file *file;

	if (!export)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_create_getfile("[morsel-tables]", &export_operations, export, O_RDONLY,
					 NULL);
	if (IS_ERR(file)) {
		kfree(export);
		return file;
	}
	export->source = get_file(source);
	export->mapping = file->f_mapping;
	export->target.revoke = revoke_target;
	morsel_target_add(morsel_of(source->f_mapping), &export->target);
	return file;
}
