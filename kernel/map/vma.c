// SPDX-License-Identifier: GPL-2.0
/* The operations of a mapping: mmap, fork, split, mprotect, mremap, and watching writes. */
#include <linux/file.h>
#include <linux/iommu.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"

/*
 * Detach [@start, @end) of @vma. With @notify, KVM and the like hear of it as well, at the
 * price of detaching the range in every process.
 */
static void vma_detach(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		       bool notify)
{
	struct morsel *morsel = morsel_of_vma(vma);

	if (notify || mm_valid_pasid(vma->vm_mm)) {
		filemap_invalidate_lock(morsel->owner.mapping);
		morsel_zap(morsel, vma->vm_file->f_mapping, linear_page_index(vma, start),
			   linear_page_index(vma, end - 1), false);
		filemap_invalidate_unlock(morsel->owner.mapping);
	}
	morsel_views_detach(vma->vm_mm, start, end);
}

/*
 * Called on the copy that fork, a split or mremap has made. As on tmpfs, fork copies no
 * entries, except in these two cases. It must not find the parent's shared ones then.
 * A split through another process's userfaultfd looks the same, and only costs the caller faults.
 */
static void shared_open(struct vm_area_struct *vma)
{
	if (vma->vm_mm != current->mm && (vma->vm_flags & VM_MIXEDMAP || userfaultfd_wp(vma)))
		morsel_views_detach(current->mm, vma->vm_start, vma->vm_end);
}

/* Only a slot of order 3 or 4 must not lie across VMAs. The notifier does not hear of a split. */
static int shared_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	if (vma->vm_flags & VM_MIXEDMAP)
		morsel_view_split(vma);
	return 0;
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
	bool notify;

	if (flags == vma->vm_flags)
		return 0;
	if (flags & VM_WRITE && !morsel_grant_may_write(grant))
		return -EACCES;
	/* Waits for faults that are inside the tables. */
	vma_start_write(vma);
	notify = vma->vm_flags & VM_MAYWRITE && !grant && READ_ONCE(morsel->was_wide);
	/* Private entries that stay may be for frames that name another; see morsel/futex.c. */
	if (vma->vm_flags & ~flags & VM_WRITE) {
		WRITE_ONCE(morsel->has_readers, true);
		notify |= READ_ONCE(morsel->may_share);
	}
	vma_detach(vma, start, end, notify);
	/* Linux may make private entries writable, with no fault. */
	if (flags & VM_WRITE)
		morsel_mark_written(morsel, MORSEL_TIMES_DUE);
	return 0;
}

/* Called on the new mapping, when the notifier has ended the view of the old one. */
static int shared_mremap(struct vm_area_struct *vma)
{
	struct morsel_process *process = morsel_process_find(vma->vm_mm);

	if (process && vma->vm_end - vma->vm_start >= PMD_SIZE) {
		morsel_view_renew(vma);
		morsel_rss_add(vma->vm_mm, vma->vm_start, xchg(&process->moved, 0));
	}
	return 0;
}

/* Maps nothing, but lets Linux call ->fault() under the lock of the VMA alone. */
static vm_fault_t no_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}

#define SHARED_OPS					\
	.open		= shared_open,			\
	.may_split	= shared_may_split,		\
	.mprotect	= shared_mprotect,		\
	.mremap		= shared_mremap,		\
	.fault		= morsel_fault_shared,		\
	.map_pages	= no_map_pages

#define WATCHING_OPS					\
	SHARED_OPS,					\
	.page_mkwrite	= morsel_fault_write,		\
	.pfn_mkwrite	= morsel_fault_write

static const struct vm_operations_struct shared_ops = { SHARED_OPS };

/*
 * Without ->page_mkwrite() Linux makes a read-only entry writable by itself, and with
 * it Linux refuses long-term pins. So a VMA has it only while it is guarded, or if its morsel
 * is a window, or persistent: fresh frames are read-only, and the device may be removed.
 *
 * Linux merges VMAs whatever their operations. A VMA therefore gets read-only entries only
 * once all that map the file in its process are watching, which the second table stands for.
 */
static const struct vm_operations_struct watching_ops = { WATCHING_OPS };
static const struct vm_operations_struct all_watching_ops = { WATCHING_OPS };

static const struct vm_operations_struct private_ops = {
	.fault		= morsel_fault_private,
	.map_pages	= no_map_pages,
};

static const struct vm_operations_struct private_grant_ops = {
	.fault		= morsel_fault_private_grant,
	.map_pages	= no_map_pages,
};

static bool vma_is_shared_morsel(struct vm_area_struct *vma)
{
	return vma && vma->vm_ops && READ_ONCE(vma->vm_ops)->fault == morsel_fault_shared;
}

/* Linux does not export vma_interval_tree_foreach(). */
static struct vm_area_struct *next_mapper(struct address_space *mapping, struct vm_area_struct *vma)
{
	return rb_entry_safe(vma ? rb_next(&vma->shared.rb) : rb_first_cached(&mapping->i_mmap),
			     struct vm_area_struct, shared.rb);
}

static void vma_watch(struct vm_area_struct *vma, const struct vm_operations_struct *ops)
{
	WRITE_ONCE(vma->vm_ops, ops);
	/* vma_set_page_prot(). NUMA balancing rebuilds entries with these rights, unasked. */
	if (ops == &all_watching_ops)
		WRITE_ONCE(vma->vm_page_prot, vm_get_page_prot(vma->vm_flags & ~VM_SHARED));
}

/* Give @ops to the shared VMAs of @mapping in @mm, or in all processes if that is NULL. */
static void set_ops(struct address_space *mapping, struct mm_struct *mm,
		    const struct vm_operations_struct *ops)
{
	struct vm_area_struct *vma = NULL;

	lockdep_assert_held(&morsel_of(mapping)->owner.mapping->invalidate_lock);
	i_mmap_lock_read(mapping);
	while ((vma = next_mapper(mapping, vma))) {
		if ((!mm || vma->vm_mm == mm) && vma_is_shared_morsel(vma))
			vma_watch(vma, ops);
		cond_resched();
	}
	i_mmap_unlock_read(mapping);
}

/*
 * The mappings of a morsel or a grant have become guarded, and have been detached. A fault that
 * is inside the tables still may come upon a protected entry. Gaining operations needs no lock.
 */
void morsel_watch_writes(struct address_space *mapping)
{
	if (!morsel_of(mapping)->saved)
		set_ops(mapping, NULL, &watching_ops);
}

/*
 * Called before a fault can make a read-only entry. morsel_watch_writes() misses a VMA that
 * is being made, and none is under mmap_lock. Returns false if the fault must take that lock.
 */
bool morsel_vma_watch_writes(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;

	if (!morsel_vma_is_guarded(vma) || READ_ONCE(vma->vm_ops) == &all_watching_ops)
		return true;
	if (vmf->flags & FAULT_FLAG_VMA_LOCK)
		return false;
	set_ops(vma->vm_file->f_mapping, vma->vm_mm, &all_watching_ops);
	return true;
}

static bool watches_in_vain(struct vm_area_struct *vma)
{
	return vma_is_shared_morsel(vma) && READ_ONCE(vma->vm_ops) != &shared_ops &&
	       !morsel_vma_is_guarded(vma);
}

/* Find a live process in which @mapping has such a VMA, and take a reference to it. */
static struct mm_struct *find_watcher(struct address_space *mapping)
{
	struct vm_area_struct *vma = NULL;
	struct mm_struct *mm = NULL;

	i_mmap_lock_read(mapping);
	while ((vma = next_mapper(mapping, vma))) {
		if (watches_in_vain(vma) && !test_bit(MMF_UNSTABLE, &vma->vm_mm->flags) &&
		    mmget_not_zero(vma->vm_mm)) {
			mm = vma->vm_mm;
			break;
		}
		cond_resched();
	}
	i_mmap_unlock_read(mapping);
	return mm;
}

static void unwatch_process(struct mm_struct *mm, struct morsel *morsel)
{
	VMA_ITERATOR(vmi, mm, 0);
	struct vm_area_struct *vma;

	/* A fork that failed leaves a tree that must not be looked at. */
	if (test_bit(MMF_UNSTABLE, &mm->flags))
		return;
	for_each_vma(vmi, vma)
		if (vma_is_shared_morsel(vma) && morsel_of_vma(vma) == morsel)
			vma_start_write(vma);

	/* After the locks of the VMAs. It keeps the morsel from being guarded again meanwhile. */
	filemap_invalidate_lock_shared(morsel->owner.mapping);
	vma_iter_set(&vmi, 0);
	for_each_vma(vmi, vma)
		if (watches_in_vain(vma) && morsel_of_vma(vma) == morsel)
			WRITE_ONCE(vma->vm_ops, &shared_ops);
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
}

/*
 * Take ->page_mkwrite() from the mappings of a morsel that shares nothing any more, and of its
 * grants. Linux tests the pointer and then calls it, so this needs each VMA locked.
 */
int morsel_unwatch_writes(struct morsel *morsel)
{
	int err = 0;

	while (!err && !morsel->saved) {
		struct morsel_grant *grant;
		struct mm_struct *mm;

		filemap_invalidate_lock_shared(morsel->owner.mapping);
		mm = find_watcher(morsel->owner.mapping);
		list_for_each_entry(grant, &morsel->grants, link)
			mm = mm ?: find_watcher(grant->mapping);
		filemap_invalidate_unlock_shared(morsel->owner.mapping);
		if (!mm)
			break;

		err = fatal_signal_pending(current) ? -EINTR : mmap_write_lock_killable(mm);
		if (!err) {
			unwatch_process(mm, morsel);
			mmap_write_unlock(mm);
		}
		mmput_async(mm);
	}
	return err;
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
	if (!vma_is_shared_morsel(head))
		goto out;
	inode = file_inode(head->vm_file);
	*first = linear_page_index(head, addr);

	for (vma = head; vma->vm_end - addr < len;) {
		vma = vma_lookup(current->mm, vma->vm_end);
		if (!vma_is_shared_morsel(vma) || file_inode(vma->vm_file) != inode ||
		    vma->vm_pgoff != linear_page_index(head, vma->vm_start))
			goto out;
	}
	if (*first <= MORSEL_LAST_INDEX)
		file = get_file(head->vm_file);
out:
	mmap_read_unlock(current->mm);
	return file;
}

/* Give the shared mapping at @addr, if there still is one, a view of all of it. */
void morsel_vma_renew_view(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma;

	if (mmap_write_lock_killable(mm))
		return;
	vma = vma_lookup(mm, addr);
	if (vma_is_shared_morsel(vma) && !morsel_view_is_current(vma)) {
		/* Waits for faults that know of no entry_lock yet. */
		vma_start_write(vma);
		morsel_view_renew(vma);
	}
	mmap_write_unlock(mm);
}

/* Update the times of the morsel that @file leads to. */
void morsel_file_written(struct file *file)
{
	struct morsel_grant *grant = morsel_grant_of(file);

	file_update_time(grant ? grant->source : file);
}

/* What mappings have left behind ends with the last of them. */
static void forget_old_mappings(struct morsel *morsel)
{
	struct address_space *mapping = morsel->owner.mapping;

	if (mapping_mapped(mapping) ||
	    !(atomic_read(&morsel->written) & MORSEL_TIMES_DUE || READ_ONCE(morsel->shows_holes)))
		return;
	/* The two locks keep a grant or another mapping from coming into use meanwhile. */
	guard(rwsem_read)(&mapping->invalidate_lock);
	guard(rwsem_read)(&mapping->i_mmap_rwsem);
	if (!mapping_mapped(mapping) && !morsel_is_lent(morsel)) {
		atomic_andnot(MORSEL_TIMES_DUE, &morsel->written);
		WRITE_ONCE(morsel->shows_holes, false);
	}
}

int morsel_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct morsel *morsel = morsel_of(file->f_mapping);
	struct morsel_grant *grant = morsel_grant_of(file);
	/* Not VM_SHARED, which a shared mapping of a read-only descriptor lacks. */
	bool shared = vma->vm_flags & VM_MAYSHARE, writes = shared && vma->vm_flags & VM_WRITE;
	int err;

	/* Faults test again, as the grant may change and the mapping may grow. */
	err = morsel_grant_check(grant, writes ? MORSEL_WRITE : MORSEL_READ, vma->vm_pgoff,
				 min_t(u64, vma->vm_pgoff + vma_pages(vma) - 1, MORSEL_LAST_INDEX));
	if (err)
		return err;
	if (!shared && morsel->is_window)
		return -EINVAL;
	if (grant && vma->vm_flags & VM_SYNC && !morsel->saved)
		return -EOPNOTSUPP;
	morsel_grant_mark_mapped(grant);
	file_accessed(file);

	if (!shared) {
		vma->vm_ops = grant ? &private_grant_ops : &private_ops;
		return 0;
	}

	if (morsel->saved || morsel->is_window)
		vma->vm_ops = &all_watching_ops;
	else
		vma->vm_ops = morsel_vma_is_guarded(vma) ? &watching_ops : &shared_ops;
	forget_old_mappings(morsel);
	if (vma->vm_end - vma->vm_start >= PMD_SIZE)
		morsel_view_renew(vma);
	return 0;
}
