// SPDX-License-Identifier: GPL-2.0
/* Private PTEs, for the pages that no attached slot covers. */
#include <linux/pagemap.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"
#include "map/slot.h"

/* One fault maps up to this many neighbouring frames. */
#define AROUND_FRAMES	16

void morsel_count_private_fault(struct morsel *morsel)
{
	atomic_long_inc(&morsel->private_faults);
	morsel_count(MORSEL_PRIVATE_FAULTS, 1);
}

/* Not vm_page_prot, which Linux makes read-only for good in a VMA that watches writes. */
static pgprot_t entry_prot(struct vm_area_struct *vma, struct page *page)
{
	bool must_fault = morsel_vma_needs_mkwrite(vma) || morsel_is_window(morsel_of_vma(vma)) ||
			  is_zero_page(page) || userfaultfd_wp(vma) ||
			  (VM_SOFTDIRTY & ~vma->vm_flags);

	return vm_get_page_prot(vma->vm_flags & ~(must_fault ? VM_SHARED : 0));
}

/* Whether a zap may have freed a leaf table of @mm since it had been flushed @count times. */
static bool may_have_lost_table(struct mm_struct *mm, u64 count)
{
	if (mm_tlb_flush_pending(mm))
		return true;
	/* Pairs with dec_tlb_flush_pending(), which comes after the zap's flush. */
	smp_rmb();
	return morsel_flush_count(mm) != count;
}

/*
 * An entry that is there already is no error. Nor is a table that MADV_DONTNEED frees meanwhile,
 * which Linux reports as a lack of memory: the access faults again.
 */
static int insert_entry(struct vm_area_struct *vma, unsigned long addr, struct page *page)
{
	u64 flushes = morsel_flush_count(vma->vm_mm);
	pgprot_t prot = entry_prot(vma, page);
	int err;

	/* Asynchronous userfaultfd marks an absent page as not written. The entry takes that on. */
	if (userfaultfd_wp(vma) && morsel_slot_take_marker(vma->vm_mm, addr))
		prot = morsel_prot_uffd_wp(prot);
	err = morsel_insert_page(vma, addr, page, prot);
	if (err == -ENOMEM && IS_ENABLED(CONFIG_PT_RECLAIM) &&
	    may_have_lost_table(vma->vm_mm, flushes))
		return 0;
	return err == -EBUSY ? 0 : err;
}

static int insert_frame(struct morsel_fault *fault, unsigned long addr, struct page *page)
{
	struct vm_area_struct *vma = fault->vmf->vma;

	morsel_frame_claim(&fault->route.morsel->owner,
			   linear_page_index(vma, addr) + fault->route.shift, page);
	return insert_entry(vma, addr, page);
}

/*
 * These neighbours lie in the fault's slot, so none is attached if the fault is not. They keep
 * to its leaf table too, which is what is locked.
 */
static void insert_around(struct morsel_fault *fault)
{
	unsigned long start = ALIGN_DOWN(fault->vmf->address, AROUND_FRAMES * PAGE_SIZE), addr;
	struct vm_area_struct *vma = fault->vmf->vma;
	unsigned long end = min(start + AROUND_FRAMES * PAGE_SIZE, vma->vm_end);

	for (addr = max(start, vma->vm_start); addr < end; addr += PAGE_SIZE) {
		pgoff_t index = linear_page_index(vma, addr);
		struct page *page;

		if (index == fault->index || (index ^ fault->index) >= MORSEL_SLOTS ||
		    index >= morsel_end(fault->mapped) ||
		    morsel_grant_check(fault->route.grant, MORSEL_READ, index, index))
			continue;
		page = morsel_find(fault->mapped, index);
		/* An entry that is there already, or cannot be had, is no loss. */
		if (page && !PageHWPoison(page))
			insert_frame(fault, addr, page);
	}
}

/* The fault's slot is not attached, and cannot become so meanwhile. */
static int set_entries(struct morsel_fault *fault, bool around)
{
	struct vm_fault *vmf = fault->vmf;
	struct vm_area_struct *vma = vmf->vma;
	/* A write fault whose entry a copy on write has removed leaves it to the next fault. */
	bool inserts = !(vmf->flags & FAULT_FLAG_MKWRITE), is_mapped = inserts;
	int err = 0;

	/* The slot was attached when the fault began. The next fault attaches it again. */
	if (inserts && !fault->reason)
		return 0;
	if (inserts) {
		morsel_count_private_fault(fault->mapped);
		if (!fault->page)
			return insert_entry(vma, vmf->address, ZERO_PAGE(0));
		err = insert_frame(fault, vmf->address, fault->page);
		if (!err && around && !morsel_is_window(fault->mapped))
			insert_around(fault);
	}
	if (!(vma->vm_flags & VM_SHARED))
		return err;
	if (vmf->flags & FAULT_FLAG_WRITE)
		is_mapped |= morsel_slot_allow_write(vma->vm_mm, vmf->address, fault->page);
	if (is_mapped)
		morsel_leaf_note_pte(morsel_tree_find(&fault->route.morsel->tree, fault->index, 1));
	return err;
}

/* Reach the frame without attaching anything more. With @around, map its neighbours too. */
int morsel_fault_map_private(struct morsel_fault *fault, bool around)
{
	struct vm_area_struct *vma = fault->vmf->vma;
	struct morsel_process *process = NULL;

	if (vma->vm_flags & VM_MAYSHARE)
		process = morsel_process_find(vma->vm_mm);
	/* Without a process there is no view, and making one waits for the fault. */
	if (!process)
		return set_entries(fault, around);

	guard(rwsem_read)(&process->entry_lock);
	if (!morsel_slot_attached(vma->vm_mm, fault->vmf->address).entry)
		return set_entries(fault, around);
	fault->reason = MORSEL_NO_REASON;
	/* No leaf table with a hole is attached while holes are shown. */
	return WARN_ON_ONCE(!fault->page) ? 0 : morsel_fault_derive(fault);
}
