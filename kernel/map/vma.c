// SPDX-License-Identifier: GPL-2.0
/* The operations of a mapping: mmap, fork, split, mprotect and mremap. */
#include <linux/file.h>
#include <linux/pagemap.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"
#include "morsel/revoke.h"

/* Have Linux tell KVM and devices of [@start, @end) of @vma. That detaches it in every process. */
static void vma_zap(struct vm_area_struct *vma, unsigned long start, unsigned long end)
{
	struct morsel_lock lock;
	struct morsel_revocation zap = {
		&lock, linear_page_index(vma, start), linear_page_index(vma, end - 1)
	};

	morsel_lock(&lock, morsel_of_vma(vma), zap.first, zap.last,
		    MORSEL_EXCLUSIVE | MORSEL_KEEP_JOINT);
	morsel_zap(&zap, vma->vm_file->f_mapping);
	morsel_unlock(&lock);
}

/*
 * Called on the copy that fork, a split or mremap has made. As on tmpfs, fork copies no
 * entries, except in these two cases. It must not find the parent's shared ones then.
 * A split through another process's userfaultfd looks the same, and only costs the caller faults.
 */
static void shared_open(struct vm_area_struct *vma)
{
	if (vma->vm_mm == current->mm)
		return;
	/* Nothing is attached in that process, whose first fault sets the flag again. */
	if (MORSEL_FORK_ASKS_CHILD && !morsel_process_find(vma->vm_mm))
		vm_flags_clear(vma, VM_MIXEDMAP);
	if (vma->vm_flags & VM_MIXEDMAP || userfaultfd_wp(vma))
		morsel_views_detach(current->mm, vma->vm_start, vma->vm_end);
}

/*
 * mprotect() reads the upper entries before it calls any notifier, and calls none
 * for gigabytes where the process has no table. A slot of order 3 or 4 leaves
 * such gaps behind, in which a KVM guest would keep its old rights.
 */
static int shared_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
			   unsigned long flags)
{
	struct morsel_grant *grant = morsel_grant_of(vma->vm_file);
	struct morsel *morsel = morsel_of_vma(vma);
	bool must_zap;

	if (flags == vma->vm_flags)
		return 0;
	if (flags & VM_WRITE && !morsel_grant_may_write(grant))
		return -EACCES;
	/* Waits for faults that are inside the tables. */
	vma_start_write(vma);
	must_zap = morsel_views_detach(vma->vm_mm, start, end) && vma->vm_flags & VM_MAYWRITE;
	/* Private PTEs that stay may be for frames that name another file; see morsel/futex.c. */
	if (vma->vm_flags & ~flags & VM_WRITE) {
		WRITE_ONCE(morsel->has_readers, true);
		must_zap |= morsel_may_share(morsel);
	}
	if (must_zap)
		vma_zap(vma, start, end);
	/* Linux may make private PTEs writable, with no fault. */
	if (flags & VM_WRITE)
		morsel_mark_written(morsel, MORSEL_TIMES_DUE);
	return 0;
}

/* Called on the new mapping, when the notifier has ended the view of the old one. */
static int renew_moved_view(struct vm_area_struct *vma)
{
	struct morsel_process *process = morsel_process_find(vma->vm_mm);

	if (process && vma->vm_end - vma->vm_start >= PMD_SIZE) {
		morsel_view_renew(vma, false);
		morsel_rss_add(vma->vm_mm, vma->vm_start, xchg(&process->moved, 0));
	}
	return 0;
}

/* Maps nothing, but lets Linux call ->fault() under the lock of the VMA alone. */
vm_fault_t morsel_no_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}

#define SHARED_OPS					\
	.open		= shared_open,			\
	.may_split	= morsel_vma_may_split,		\
	.mprotect	= shared_mprotect,		\
	.mremap		= renew_moved_view,		\
	.name		= morsel_vma_name_if_dumped,	\
	.fault		= morsel_fault,			\
	.map_pages	= morsel_no_map_pages

#define WATCHING_OPS					\
	SHARED_OPS,					\
	.huge_fault	= morsel_huge_fault,		\
	.page_mkwrite	= morsel_fault,			\
	.pfn_mkwrite	= morsel_fault

const struct vm_operations_struct morsel_shared_ops = { SHARED_OPS };

/* Two tables that are equal, as watch.c tells VMAs apart by them. */
const struct vm_operations_struct morsel_watching_ops = { WATCHING_OPS };
const struct vm_operations_struct morsel_all_watching_ops = { WATCHING_OPS };

/* Linux calls the notifier in time for all that it does to slots of order 1, in fork() too. */
static const struct vm_operations_struct private_ops = {
	.mremap		= renew_moved_view,
	.name		= morsel_vma_name_if_dumped,
	.fault		= morsel_fault,
	.map_pages	= morsel_no_map_pages,
};

bool morsel_vma_is_shared(struct vm_area_struct *vma)
{
	return vma && vma->vm_ops && READ_ONCE(vma->vm_ops)->open == shared_open;
}

/* The morsel that the caller has mapped shared, in one run, at [@addr, @addr + @len). */
struct file *morsel_file_at(unsigned long addr, unsigned long len, pgoff_t *first)
{
	struct file *file = ERR_PTR(-EFAULT);
	struct vm_area_struct *head, *vma;
	struct inode *inode;

	if (mmap_read_lock_killable(current->mm))
		return ERR_PTR(-EINTR);
	head = vma_lookup(current->mm, addr);
	if (!morsel_vma_is_shared(head))
		goto out;
	inode = file_inode(head->vm_file);
	*first = linear_page_index(head, addr);

	for (vma = head; vma->vm_end - addr < len;) {
		vma = vma_lookup(current->mm, vma->vm_end);
		if (!morsel_vma_is_shared(vma) || file_inode(vma->vm_file) != inode ||
		    vma->vm_pgoff != linear_page_index(head, vma->vm_start))
			goto out;
	}
	if (*first <= MORSEL_LAST_INDEX)
		file = get_file(head->vm_file);
out:
	mmap_read_unlock(current->mm);
	return file;
}

/* Give the mapping at @addr, if there still is one, a view of all of it. */
void morsel_vma_renew_view(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma;

	if (mmap_write_lock_killable(mm))
		return;
	vma = vma_lookup(mm, addr);
	if (vma && vma->vm_ops && READ_ONCE(vma->vm_ops)->fault == morsel_fault &&
	    !morsel_view_is_current(vma)) {
		/* Waits for faults that know of no entry_lock yet. */
		vma_start_write(vma);
		morsel_view_renew(vma, false);
	}
	mmap_write_unlock(mm);
}

/* What mappings have left behind ends with the last of them. */
static void forget_old_mappings(struct morsel *morsel)
{
	struct address_space *mapping = morsel->owner.mapping;

	if (mapping_mapped(mapping) ||
	    !(atomic_read(&morsel->written) & MORSEL_TIMES_DUE || morsel_shows_holes(morsel) ||
	      READ_ONCE(morsel->has_readers)))
		return;
	/* The two locks keep a grant or another mapping from coming into use meanwhile. */
	guard(rwsem_read)(&morsel->targets_lock);
	guard(rwsem_read)(&mapping->i_mmap_rwsem);
	if (!mapping_mapped(mapping) && !morsel_is_lent(morsel)) {
		atomic_andnot(MORSEL_TIMES_DUE, &morsel->written);
		WRITE_ONCE(morsel->shows_holes, false);
		WRITE_ONCE(morsel->has_readers, false);
	}
}

int morsel_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct morsel_grant *grant = morsel_grant_of(file);
	bool shared = !morsel_vma_is_private(vma), writes = shared && vma->vm_flags & VM_WRITE;
	int err;

	/* Faults test again, as the grant may change and the mapping may grow. */
	err = morsel_grant_check(grant, writes ? MORSEL_WRITE : MORSEL_READ, vma->vm_pgoff,
				 min_t(u64, vma->vm_pgoff + vma_pages(vma) - 1, MORSEL_LAST_INDEX));
	if (err)
		return err;
	if (!shared && morsel_is_window(morsel))
		return -EINVAL;
	if (grant && vma->vm_flags & VM_SYNC && !morsel_is_persistent(morsel))
		return -EOPNOTSUPP;
	if (grant)
		morsel_grant_mark_mapped(grant);
	file_accessed(file);

	if (!shared)
		vma->vm_ops = &private_ops;
	else if (morsel_is_persistent(morsel) || morsel_is_window(morsel))
		vma->vm_ops = &morsel_all_watching_ops;
	else if (morsel_vma_needs_mkwrite(vma))
		vma->vm_ops = &morsel_watching_ops;
	else
		vma->vm_ops = &morsel_shared_ops;
	if (shared)
		forget_old_mappings(morsel);
	if (vma->vm_end - vma->vm_start >= PMD_SIZE)
		morsel_view_renew(vma, true);
	return 0;
}
