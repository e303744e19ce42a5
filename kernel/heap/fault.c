// SPDX-License-Identifier: GPL-2.0
/*
 * Page faults in a heap. Like those of a file, each changes the entries itself and has the access
 * repeated. Nothing above a leaf table is attached, so vmf->pmd is the process's own, and the
 * lock of the VMA is enough.
 */
#include <linux/pkeys.h>
#include <linux/userfaultfd_k.h>

#include "heap/heap.h"
#include "map/slot.h"

static bool is_attached(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	return morsel_slot_holds((u64 *)fault->vmf->pmd, leaf);
}

/* Whether entries that hold no reference may be made now. */
static bool may_share_entries(struct morsel_heap_fault *fault)
{
	struct vm_area_struct *vma = fault->vmf->vma;

	return vma_is_accessible(vma) && !userfaultfd_armed(vma) &&
	       morsel_heap_is_stable(fault->heap);
}

/* Whether the VMA spans the slot, and has the rights that the heap's own entries give. */
static bool fits_leaf(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long start = vmf->address & PMD_MASK;

	return (vma->vm_flags & (VM_WRITE | VM_EXEC)) == VM_WRITE && !vma_pkey(vma) &&
	       range_in_vma(vma, start, start + PMD_SIZE);
}

/* Whether @leaf shall take the place of the copies that the process has of its entries. */
static bool is_ripe(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	return !is_attached(fault, leaf) && fits_leaf(fault->vmf) && morsel_leaf_is_full(leaf);
}

/* The part of fill_hole() under the lock of this CPU. Returns whether it has used @page. */
static bool install(struct morsel_heap_fault *fault, pgoff_t index, struct page *page,
		    bool *is_mapped)
{
	struct morsel_node leaf;

	if (morsel_install(fault->heap->morsel, index, page))
		return false;
	leaf = morsel_heap_leaf(fault);
	if (index == fault->index)
		fault->end = morsel_heap_run_end(fault, leaf);
	*is_mapped = is_attached(fault, leaf) ||
		     (may_share_entries(fault) && !is_ripe(fault, leaf) &&
		      morsel_heap_copy_entries(fault->vmf, leaf, index, index));
	return true;
}

/*
 * The short way for a write to a hole, which writes no cache line that all threads use. Returns
 * whether it has filled the hole and mapped the frame.
 */
static bool fill_hole(struct morsel_heap_fault *fault, pgoff_t index)
{
	struct morsel *morsel = fault->heap->morsel;
	bool is_used, is_mapped = false;
	struct morsel_cpu *cpu;
	struct page *page;

	if (morsel_try_install(morsel, NULL, index, NULL))
		return false;
	page = morsel_heap_alloc(fault, index, MORSEL_HEAP_GFP);
	if (!page)
		return false;

	cpu = morsel_lock_cpu(morsel);
	is_used = morsel_cpu_has(cpu, index) && install(fault, index, page, &is_mapped);
	if (is_used) {
		cpu->frames++;
		morsel_heap_account(fault->heap->mm, 0, 1);
	}
	morsel_unlock_cpu(cpu);
	if (!is_used)
		morsel_frame_free(&morsel->owner, page);
	return is_mapped;
}

/* The same for the fault's run. If a part of that is left, the long way may attach the table. */
static bool fill_holes(struct morsel_heap_fault *fault)
{
	pgoff_t index = fault->index;

	while (fill_hole(fault, index))
		if (++index == fault->end)
			return true;
	return false;
}

/* Before anything is read through the fault's leaf table. */
static int protect_leaf(struct morsel_heap_fault *fault)
{
	struct morsel_node leaf = morsel_heap_leaf(fault);

	if (!leaf.entry || (morsel_node_is_shared(leaf) && morsel_leaf_protect(leaf)))
		return 0;
	return morsel_heap_own_leaf(&fault->lock, fault->index);
}

/*
 * An empty slot gets the leaf table at once, except that MADV_GUARD_INSTALL would fill its holes
 * unannounced. Copies give way only to a full table, which needs no zero page again.
 *
 * Making or reading a hole detaches the table, so it then stays away until it is full. Otherwise
 * each MADV_DONTNEED would cost a fault, and an instruction that reads both a frame and a hole
 * would fault for ever.
 */
static bool try_attach(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	pgoff_t first = ALIGN_DOWN(fault->index, MORSEL_SLOTS), last = first + MORSEL_SLOTS - 1;
	bool is_full;

	if (!fits_leaf(fault->vmf) || !may_share_entries(fault))
		return false;
	is_full = morsel_leaf_is_full(leaf);
	if (!is_full && (MORSEL_LINUX_HAS_GUARDS || morsel_leaf_has_used_hole(leaf)))
		return false;
	if (morsel_heap_attach(&fault->lock, fault->vmf, leaf))
		return true;
	if (!is_full || morsel_heap_has_marker(fault->vmf))
		return false;
	morsel_heap_revoke(&fault->lock, first, last);
	return morsel_heap_attach(&fault->lock, fault->vmf, leaf);
}

/* Have Linux map @frame, or the zero page. */
static int insert_entry(struct morsel_heap_fault *fault, struct morsel_node frame)
{
	struct page *page = frame.entry ? morsel_entry_page(frame.entry) : ZERO_PAGE(0);
	struct vm_area_struct *vma = fault->vmf->vma;
	bool writable = frame.entry & MORSEL_ENTRY_WRITE && vma->vm_flags & VM_WRITE;
	u64 own = morsel_heap_own_entry(fault->vmf);
	unsigned long left = 1;
	unsigned int flags;
	int err;

	/* A copy that is read-only, or the marker of userfaultfd, would be in the way. */
	if (own & MORSEL_ENTRY_PRESENT && !fault->write)
		return 0;
	if (own)
		morsel_heap_unmap_page(&fault->lock, fault->vmf);
	/* This allocates only if MADV_DONTNEED has just freed the table. */
	flags = memalloc_noreclaim_save();
	err = morsel_insert_pages(vma->vm_mm, fault->vmf->address, &page, &left,
				  vm_get_page_prot(vma->vm_flags | (writable ? VM_SHARED : 0)));
	memalloc_noreclaim_restore(flags);
	return err == -ENOMEM ? err : 0;
}

/* Map the fault's page in a table of the process, and its neighbours if they are @around. */
static int map_in_own_table(struct morsel_heap_fault *fault, struct morsel_node leaf,
			    struct morsel_node frame, bool around)
{
	pgoff_t first = fault->index, last = fault->index;
	struct vm_fault *vmf = fault->vmf;

	if (pmd_none(pmdp_get(vmf->pmd))) {
		/* Linux brings a table only if the slot was empty. The next fault will have one. */
		if (!vmf->prealloc_pte)
			return 0;
		morsel_slot_give_table(fault->heap->mm, (struct morsel_slot){ (u64 *)vmf->pmd, 1 },
				       &vmf->prealloc_pte);
		around = true;
	}
	if (around) {
		first = max(ALIGN_DOWN(first, MORSEL_SLOTS), PFN_DOWN(vmf->vma->vm_start));
		last = morsel_node_last(1, last, PFN_DOWN(vmf->vma->vm_end) - 1);
	}
	if (leaf.entry && may_share_entries(fault)) {
		morsel_heap_copy_entries(vmf, leaf, first, last);
		if (morsel_pte_is_copied(morsel_heap_own_entry(vmf)))
			return 0;
	}
	return insert_entry(fault, frame);
}

static int resolve(struct morsel_heap_fault *fault)
{
	struct morsel_node frame = morsel_tree_find(&fault->heap->morsel->tree, fault->index, 0);
	/* After a fork, this brings back all that the process had in the slot. */
	bool around = frame.entry && !(fault->vmf->flags & FAULT_FLAG_MKWRITE);
	struct morsel_node leaf;
	int err;

	if (morsel_heap_is_migrating(fault->heap))
		return -EAGAIN;
	/* A core dump skips a page that it cannot get. The zero page would cost it tables. */
	if (!frame.entry && !fault->write && current->flags & PF_DUMPCORE)
		return -EFAULT;
	err = fault->write ? morsel_heap_own_frame(fault, &around) : protect_leaf(fault);
	if (err)
		return err;
	leaf = morsel_heap_leaf(fault);
	frame.entry = leaf.entry ? morsel_table_child(leaf, fault->index).entry : 0;
	if (frame.entry && PageHWPoison(morsel_entry_page(frame.entry)))
		return -EHWPOISON;
	if (frame.entry && (is_attached(fault, leaf) || try_attach(fault, leaf)))
		return 0;
	/* The zero page can go only into a table of the process. */
	if (is_attached(fault, leaf)) {
		morsel_leaf_note_hole(leaf);
		morsel_heap_detach(&fault->lock, fault->index, fault->index);
	}
	return map_in_own_table(fault, leaf, frame, around);
}

/*
 * The wait lasts until no invalidation is active. clear_refs locks each VMA during one, so this
 * needs mmap_lock. A write to a read-only entry cannot ask for that, and comes back as ->fault().
 */
static vm_fault_t await_migrations(struct morsel_heap_fault *fault)
{
	struct morsel_heap *heap = fault->heap;
	/* Pairs with note_migration(). */
	int migrations = atomic_read_acquire(&heap->migrations);

	if (fault->vmf->flags & FAULT_FLAG_MKWRITE) {
		morsel_lock(&fault->lock, heap->morsel, fault->index, fault->index,
			    MORSEL_EXCLUSIVE);
		morsel_heap_revoke(&fault->lock, fault->index, fault->index);
		morsel_unlock(&fault->lock);
		return VM_FAULT_NOPAGE;
	}
	if (fault->vmf->flags & FAULT_FLAG_VMA_LOCK) {
		release_fault_lock(fault->vmf);
		return VM_FAULT_RETRY;
	}
	mmu_interval_read_begin(heap->notifier);
	WRITE_ONCE(heap->migrated, migrations);
	return VM_FAULT_NOPAGE;
}

/* ->fault(), ->page_mkwrite() and ->pfn_mkwrite(). */
vm_fault_t morsel_heap_fault(struct vm_fault *vmf)
{
	struct morsel_heap_fault fault __uninitialized;
	struct vm_area_struct *vma = vmf->vma;
	unsigned int tries = 0;
	int err = 0;

	fault.vmf = vmf;
	fault.heap = vma->vm_private_data;
	fault.index = PFN_DOWN(vmf->address);
	/* A long-term pin for reading has only the second flag. */
	fault.write = vmf->flags & (FAULT_FLAG_WRITE | FAULT_FLAG_MKWRITE);
	if (!fault.heap || fault.index > MORSEL_LAST_INDEX)
		return VM_FAULT_SIGBUS;
	/* FOLL_FORCE would not follow the read-only entry that this leaves. */
	if (fault.write && !(vma->vm_flags & VM_WRITE))
		return VM_FAULT_SIGSEGV;
	morsel_count(MORSEL_FAULTS, 1);
	if (fault.write && !(vmf->flags & FAULT_FLAG_MKWRITE) && fill_holes(&fault))
		return VM_FAULT_NOPAGE;

	do {
		morsel_lock(&fault.lock, fault.heap->morsel, fault.index, fault.index,
			    MORSEL_EXCLUSIVE);
		err = resolve(&fault);
		morsel_unlock(&fault.lock);
	} while (err == -ENOMEM && !morsel_heap_make_room(&tries, vmf));
	if (err == -EAGAIN)
		return await_migrations(&fault);
	return err ? vmf_error(err) : VM_FAULT_NOPAGE;
}
