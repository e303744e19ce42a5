// SPDX-License-Identifier: GPL-2.0
/* Private PTEs, for the pages that no attached slot covers. */
#include <linux/pagemap.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"
#include "map/slot.h"

/* One fault maps up to this many neighbouring frames. */
#define AROUND_FRAMES	16

void morsel_count_private_fault(struct morsel_fault *fault)
{
	atomic_long_inc(&fault->mapped->private_faults[fault->reason]);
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

/*
 * Map @count @pages from @addr on, except where there is an entry. That Linux finds no table is no
 * error either: MADV_DONTNEED has freed it meanwhile, and the access faults again.
 */
static int insert_run(struct vm_area_struct *vma, unsigned long addr, struct page **pages,
		      unsigned long count, pgprot_t prot)
{
	while (count) {
		unsigned long left = count, done;
		int err = morsel_insert_pages(vma->vm_mm, addr, pages, &left, prot);

		if (err != -EBUSY)
			return err == -EFAULT ? 0 : err;
		done = count - left + 1;
		addr += done * PAGE_SIZE;
		pages += done;
		count -= done;
	}
	return 0;
}

static int insert_entry(struct vm_area_struct *vma, unsigned long addr, struct page *page)
{
	pgprot_t prot = entry_prot(vma, page);

	/* Asynchronous userfaultfd marks an absent page as not written. The entry takes that on. */
	if (userfaultfd_wp(vma) && morsel_slot_take_marker(vma->vm_mm, addr))
		prot = morsel_prot_uffd_wp(prot);
	return insert_run(vma, addr, &page, 1, prot);
}

/*
 * The indices from *@first up to the result are those that Linux's fault-around would map. They
 * keep to the fault's slot, which is not attached, and to its leaf table, which is locked.
 */
static pgoff_t find_neighbours(struct morsel_fault *fault, pgoff_t *first)
{
	pgoff_t index = fault->index, in_slot = PFN_DOWN(fault->vmf->address) % MORSEL_SLOTS, end;
	struct morsel_grant *grant = fault->route.grant;
	struct vm_area_struct *vma = fault->vmf->vma;

	*first = max3(index - min(in_slot % AROUND_FRAMES, index % MORSEL_SLOTS), vma->vm_pgoff,
		      grant ? grant->first : 0);
	end = index + MORSEL_SLOTS - max(in_slot, index % MORSEL_SLOTS);
	end = min(end, *first + AROUND_FRAMES);
	end = min3(end, vma->vm_pgoff + vma_pages(vma), grant ? grant->last + 1 : ULONG_MAX);
	/* The file may have shrunk, by a call that waits for our lock. */
	return max(min(end, morsel_end(fault->mapped)), index + 1);
}

/* Map the fault's frame, and its neighbours in @leaf. */
static int insert_around(struct morsel_fault *fault, struct morsel_slot slot,
			 struct morsel_node leaf)
{
	pgoff_t index, end = find_neighbours(fault, &index);
	unsigned long addr = fault->vmf->address - (fault->index - index) * PAGE_SIZE, count = 0;
	unsigned long used = 0;
	struct vm_area_struct *vma = fault->vmf->vma;
	pgprot_t prot = entry_prot(vma, fault->page);
	const u64 *from = morsel_table_slot(leaf, index);
	struct page *pages[AROUND_FRAMES] __uninitialized;
	int err = 0;

	/* Without this flag, Linux has found no table. */
	if (fault->vmf->flags & FAULT_FLAG_ORIG_PTE_VALID)
		used = morsel_slot_used_ptes(slot, addr, end - index);
	morsel_claim_frames(fault->mapped, index, end);
	for (; !err && index < end; index++, used >>= 1) {
		/* Pairs with morsel_node_fill(). */
		u64 entry = smp_load_acquire(from++);

		if (!(used & 1) && morsel_entry_is_readable(entry)) {
			pages[count++] = morsel_entry_page(entry);
			continue;
		}
		err = insert_run(vma, addr, pages, count, prot);
		addr += (count + 1) * PAGE_SIZE;
		count = 0;
	}
	return err ?: insert_run(vma, addr, pages, count, prot);
}

static int insert_frames(struct morsel_fault *fault, struct morsel_slot slot,
			 struct morsel_node leaf, bool around)
{
	struct morsel *morsel = fault->route.morsel;
	struct vm_fault *vmf = fault->vmf;

	if (!fault->page)
		return insert_entry(vmf->vma, vmf->address, ZERO_PAGE(0));
	if (around && leaf.entry && morsel == fault->mapped && !userfaultfd_wp(vmf->vma))
		return insert_around(fault, slot, leaf);
	if (morsel_may_share(morsel))
		morsel_frame_claim(&morsel->owner, fault->index, fault->page);
	return insert_entry(vmf->vma, vmf->address, fault->page);
}

/* The fault's @slot is not attached, and cannot become so meanwhile. */
static int set_entries(struct morsel_fault *fault, struct morsel_slot slot, bool around)
{
	struct morsel_node leaf = morsel_tree_find(&fault->route.morsel->tree, fault->index, 1);
	struct vm_fault *vmf = fault->vmf;
	struct vm_area_struct *vma = vmf->vma;
	/* A write fault whose entry a copy on write has removed leaves it to the next fault. */
	bool inserts = !(vmf->flags & FAULT_FLAG_MKWRITE), is_mapped = inserts;
	int err = 0;

	/* The slot was attached when the fault began. The next fault attaches it again. */
	if (inserts && !fault->reason)
		return 0;
	if (inserts) {
		morsel_count_private_fault(fault);
		/* Linux has allocated that table, and would free it and allocate another. */
		if (vmf->prealloc_pte && slot.order == 1)
			morsel_slot_give_table(vma->vm_mm, slot, &vmf->prealloc_pte);
		err = insert_frames(fault, slot, leaf, around);
	}
	if (!fault->page || !(vma->vm_flags & VM_SHARED))
		return err;
	if (vmf->flags & FAULT_FLAG_WRITE)
		is_mapped |= morsel_slot_allow_write(vma->vm_mm, vmf->address, fault->page);
	if (is_mapped && leaf.entry)
		morsel_tree_note_pte(&fault->route.morsel->tree, fault->index, leaf);
	return err;
}

/* Reach the frame without attaching anything more. With @around, map its neighbours too. */
int morsel_fault_map_private(struct morsel_fault *fault, bool around)
{
	struct vm_area_struct *vma = fault->vmf->vma;
	struct morsel_slot slot = { (u64 *)fault->vmf->pmd, 1 };

	if (!fault->process)
		return set_entries(fault, slot, around);

	guard(rwsem_read)(&fault->process->entry_lock);
	if (!morsel_slot_is_attached(vma->vm_mm, fault->vmf->address, &slot))
		return set_entries(fault, slot, around);
	fault->reason = MORSEL_NO_REASON;
	/* No leaf table with a hole is attached while holes are shown. */
	return WARN_ON_ONCE(!fault->page) ? 0 : morsel_fault_derive(fault);
}
