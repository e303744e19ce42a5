// SPDX-License-Identifier: GPL-2.0
/* Private entries in a shared mapping, for the pages that no attached slot covers. */
#include <linux/pagemap.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/userfaultfd_k.h>

#include "frames/counters.h"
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
	bool must_fault = morsel_vma_is_guarded(vma) || morsel_of_vma(vma)->is_window ||
			  is_zero_page(page) || userfaultfd_wp(vma) ||
			  (VM_SOFTDIRTY & ~vma->vm_flags);

	return vm_get_page_prot(vma->vm_flags & ~(must_fault ? VM_SHARED : 0));
}

static int take_marker(pte_t *pte, unsigned long addr, void *found)
{
	if (pte_marker_uffd_wp(ptep_get(pte))) {
		native_pte_clear(NULL, addr, pte);
		*(bool *)found = true;
	}
	return 0;
}

/* An entry that is there already is no error. */
static int insert_entry(struct vm_area_struct *vma, unsigned long addr, struct page *page)
{
	pgprot_t prot = entry_prot(vma, page);
	bool is_protected = false;
	int err;

	/* Asynchronous userfaultfd marks an absent page as not written. The entry takes that on. */
	if (userfaultfd_wp(vma))
		apply_to_existing_page_range(vma->vm_mm, addr & PAGE_MASK, PAGE_SIZE, take_marker,
					     &is_protected);
	if (is_protected)
		pgprot_val(prot) |= _PAGE_UFFD_WP;
	err = morsel_insert_page(vma, addr, page, prot);
	return err == -EBUSY ? 0 : err;
}

static int insert_frame(struct vm_area_struct *vma, unsigned long addr, struct page *page)
{
	morsel_frame_claim(&morsel_of_vma(vma)->owner, linear_page_index(vma, addr), page);
	return insert_entry(vma, addr, page);
}

/*
 * The window lies in one slot, so none of it is attached if the fault is not. It keeps
 * to the fault's leaf table too, which is the one that has been marked.
 */
static void insert_around(struct vm_fault *vmf, struct morsel *morsel)
{
	unsigned long start = ALIGN_DOWN(vmf->address, AROUND_FRAMES * PAGE_SIZE), addr;
	struct vm_area_struct *vma = vmf->vma;
	unsigned long end = min(start + AROUND_FRAMES * PAGE_SIZE, vma->vm_end);

	for (addr = max(start, vma->vm_start); addr < end; addr += PAGE_SIZE) {
		pgoff_t index = linear_page_index(vma, addr);
		struct page *page = morsel_find(morsel, index);

		/* An entry that is there already, or cannot be had, is no loss. */
		if (page && index != vmf->pgoff && index < morsel_end(morsel) &&
		    (index ^ vmf->pgoff) < MORSEL_SLOTS && !PageHWPoison(page) &&
		    !morsel_grant_check(morsel_grant_of(vma->vm_file), MORSEL_READ, index, index))
			insert_frame(vma, addr, page);
	}
}

static int insert_entries(struct vm_fault *vmf, struct morsel *morsel, struct page *page,
			  bool around)
{
	int err = insert_frame(vmf->vma, vmf->address, page);

	morsel_count_private_fault(morsel);
	if (!err && around)
		insert_around(vmf, morsel);
	return err;
}

/*
 * Keep slots from being attached, and say whether the fault's is. Without a process there is
 * no view, and making one waits for the fault.
 */
static bool lock_entries(struct vm_fault *vmf, struct morsel_process **process)
{
	struct vm_area_struct *vma = vmf->vma;

	*process = vma->vm_flags & VM_MAYSHARE ? morsel_process_find(vma->vm_mm) : NULL;
	if (!*process)
		return false;
	down_read(&(*process)->entry_lock);
	return morsel_slot_attached(vma->vm_mm, vmf->address).entry;
}

static void unlock_entries(struct morsel_process *process)
{
	if (process)
		up_read(&process->entry_lock);
}

/* No leaf table with a hole is attached by now; see pmem/holes.c. */
int morsel_fault_map_hole(struct vm_fault *vmf)
{
	struct morsel_process *process;
	int err = 0;

	morsel_count_private_fault(morsel_of_vma(vmf->vma));
	if (!WARN_ON_ONCE(lock_entries(vmf, &process)))
		err = insert_entry(vmf->vma, vmf->address, ZERO_PAGE(0));
	unlock_entries(process);
	return err;
}

/*
 * Reach @page, which @morsel has at @index, from a mapping that makes every new entry
 * read-only: one of a window, or a MAP_PRIVATE one. A window's tree has the frame by now.
 */
int morsel_fault_map_member(struct vm_fault *vmf, struct morsel *morsel, pgoff_t index,
			    struct page *page)
{
	struct vm_area_struct *vma = vmf->vma;
	struct morsel_process *process;
	int err = 0;

	if (!lock_entries(vmf, &process)) {
		/* If copying has detached the slot, the next fault had better attach it again. */
		if (!(vmf->flags & FAULT_FLAG_MKWRITE)) {
			morsel_count_private_fault(morsel_of_vma(vma));
			morsel_frame_claim(&morsel->owner, index, page);
			err = insert_entry(vma, vmf->address, page);
		}
		if (vmf->flags & FAULT_FLAG_WRITE && vma->vm_flags & VM_SHARED &&
		    morsel_slot_allow_write(vma->vm_mm, vmf->address, page))
			morsel_leaf_mark_private(morsel_tree_find(&morsel->tree, index, 1));
	}
	unlock_entries(process);
	return err;
}

/* Reach @page without attaching. With @insert false, only mend an entry that is there. */
int morsel_fault_map_private(struct vm_fault *vmf, struct morsel *morsel, struct page *page,
			     bool insert, bool around)
{
	struct vm_area_struct *vma = vmf->vma;
	struct morsel_process *process;
	bool mapped = insert;
	int err = 0;

	if (lock_entries(vmf, &process)) {
		err = morsel_fault_catch_up(vmf, morsel);
	} else {
		if (insert)
			err = insert_entries(vmf, morsel, page, around);
		if (vmf->flags & FAULT_FLAG_WRITE)
			mapped |= morsel_slot_allow_write(vma->vm_mm, vmf->address, page);
		if (mapped && (vma->vm_flags & VM_MAYWRITE))
			morsel_leaf_mark_private(morsel_tree_find(&morsel->tree, vmf->pgoff, 1));
	}
	unlock_entries(process);
	return err;
}
