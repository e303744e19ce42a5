// SPDX-License-Identifier: GPL-2.0
/*
 * A heap's entries in the tables of its process. A slot has the heap's leaf table attached, or
 * else a table of the process with copies of the heap's PTEs. Neither holds a reference, so Linux
 * must change neither: the notifier removes them, and none is made until Linux has finished.
 *
 * Meanwhile a fault has Linux insert an ordinary PTE, as it does for the zero page. Only a zap
 * removes those.
 */
#include "heap/heap.h"
#include "map/slot.h"
#include "morsel/revoke.h"

/*
 * Whether Linux has finished what it has announced; see morsel_view_is_stable(). The caller has
 * an index locked, so the notifier for any later change there waits, and then detaches.
 */
bool morsel_heap_is_stable(struct morsel_heap *heap)
{
	/* Pairs with morsel_heap_invalidate(), whose caller has made its flush pending before. */
	long announced = atomic_long_read_acquire(&heap->announced);

	if (announced == READ_ONCE(heap->finished))
		return true;
	if (mm_tlb_flush_pending(heap->mm))
		return false;
	/* Pairs with the atomic in dec_tlb_flush_pending(), a full barrier on x86. */
	smp_rmb();
	WRITE_ONCE(heap->finished, announced);
	return true;
}

/* Lock the process's own leaf table in @slot, if there is one. The caller holds RCU. */
static struct morsel_node lock_own_table(u64 *slot)
{
	struct morsel_node own = { READ_ONCE(*slot), 1 };

	if (!(own.entry & MORSEL_ENTRY_PRESENT) || morsel_entry_is_ours(own.entry))
		return (struct morsel_node){ 0 };
	morsel_table_lock(own);
	/* MADV_DONTNEED may have freed it. */
	if (morsel_slot_holds(slot, own))
		return own;
	morsel_table_unlock(own);
	return (struct morsel_node){ 0 };
}

/* The entry for the fault's address in a table of the process, or 0. */
u64 morsel_heap_own_entry(struct vm_fault *vmf)
{
	struct morsel_node own = { .order = 1 };

	guard(rcu)();
	own.entry = pmd_val(pmdp_get(vmf->pmd));
	if (!own.entry || morsel_entry_is_ours(own.entry))
		return 0;
	return morsel_table_child(own, PFN_DOWN(vmf->address)).entry;
}

/* Copy [@first, @last] of @leaf into the process's table, if it has one. The heap is stable. */
bool morsel_heap_copy_entries(struct vm_fault *vmf, struct morsel_node leaf, pgoff_t first,
			      pgoff_t last)
{
	u64 bits = morsel_copied_bits(vmf->vma->vm_page_prot), kept = MORSEL_PHYS_MASK;
	u64 *from = morsel_table_slot(leaf, first), *to;
	struct morsel_node own;

	if (vmf->vma->vm_flags & VM_WRITE)
		kept |= MORSEL_ENTRY_WRITE | MORSEL_ENTRY_DIRTY;
	guard(rcu)();
	own = lock_own_table((u64 *)vmf->pmd);
	if (!own.entry)
		return false;
	for (to = morsel_table_slot(own, first); first <= last; first++, from++, to++) {
		/* Pairs with morsel_node_fill(). */
		u64 entry = smp_load_acquire(from);

		/* One that is there has the same frame, and at most gains rights. */
		if (entry && (!*to || morsel_pte_is_copied(*to)))
			WRITE_ONCE(*to, (entry & kept) | bits);
	}
	morsel_table_unlock(own);
	return true;
}

/* Clear the copied entries for [@first, @last] under @slot. Returns whether there were any. */
static bool clear_copies(u64 *slot, pgoff_t first, pgoff_t last)
{
	struct morsel_node own;
	bool found = false;
	u64 *entry, *end;

	guard(rcu)();
	own = lock_own_table(slot);
	if (!own.entry)
		return false;
	end = morsel_table_slot(own, last);
	for (entry = morsel_table_slot(own, first); entry <= end; entry++) {
		if (morsel_pte_is_copied(*entry)) {
			WRITE_ONCE(*entry, 0);
			found = true;
		}
	}
	morsel_table_unlock(own);
	return found;
}

static void flush(struct mm_struct *mm, pgoff_t first, pgoff_t last)
{
	morsel_flush_tlb(mm, PFN_PHYS(first), PFN_PHYS(last + 1));
	morsel_count(MORSEL_FLUSHES, 1);
}

/* Put @leaf into @slot, unless that has a table with an entry. An empty one is freed. */
static bool link_leaf(struct mm_struct *mm, u64 *slot, struct morsel_node leaf)
{
	spinlock_t *lock = pmd_lockptr(mm, (pmd_t *)slot);
	struct morsel_node own = { .order = 1 };
	bool is_empty = true;

	spin_lock(lock);
	own.entry = *slot;
	if (own.entry) {
		spinlock_t *own_lock = ptlock_ptr(page_ptdesc(morsel_entry_page(own.entry)));

		spin_lock_nested(own_lock, SINGLE_DEPTH_NESTING);
		is_empty = morsel_table_is_empty(own);
		if (is_empty)
			WRITE_ONCE(*slot, leaf.entry);
		spin_unlock(own_lock);
	} else {
		WRITE_ONCE(*slot, leaf.entry);
	}
	spin_unlock(lock);

	if (own.entry && is_empty) {
		/* As in retract_page_tables(): CPUs may cache the table, and walkers hold RCU. */
		flush(mm, 0, MORSEL_LAST_INDEX);
		mm_dec_nr_ptes(mm);
		/* pte_free() is not for modules. It would undo just what this does. */
		morsel_table_free(&morsel_ram, own);
	}
	return is_empty;
}

/*
 * Attach @leaf in the fault's slot, which lies within its VMA. The heap is stable. Fails if the
 * process has an entry of its own there.
 */
bool morsel_heap_attach(struct morsel_lock *lock, struct vm_fault *vmf, struct morsel_node leaf)
{
	morsel_assert_locked(lock->morsel);
	if (!link_leaf(vmf->vma->vm_mm, (u64 *)vmf->pmd, leaf))
		return false;
	morsel_count(MORSEL_ATTACHMENTS, 1);
	return true;
}

static void unlink_leaf(struct mm_struct *mm, u64 *slot, struct morsel_node leaf)
{
	spinlock_t *lock = pmd_lockptr(mm, (pmd_t *)slot);

	spin_lock(lock);
	WRITE_ONCE(*slot, 0);
	spin_unlock(lock);
	/* Waits for walkers, which look at the slot again under this lock. */
	morsel_table_lock(leaf);
	morsel_table_unlock(leaf);
	morsel_count(MORSEL_ATTACHMENTS, -1);
}

enum { FOUND_COPIES = 1, FOUND_LEAVES = 2 };

/* morsel_heap_detach() within one table of order 2, without the flush. */
static unsigned int detach_under(struct mm_struct *mm, struct morsel_node table, pgoff_t index,
				 pgoff_t last)
{
	struct morsel_slot slot = { .order = 1 };
	unsigned int found = 0;
	pgoff_t end;

	scoped_guard(rcu)
		morsel_slot_walk(mm, PFN_PHYS(index), &slot);
	for (; slot.order == 1 && index <= last; index = end + 1, slot.entry++) {
		struct morsel_node leaf = morsel_table_child(table, index);

		end = morsel_node_last(1, index, last);
		if (!leaf.entry || !READ_ONCE(*slot.entry))
			continue;
		if (morsel_slot_holds(slot.entry, leaf)) {
			unlink_leaf(mm, slot.entry, leaf);
			found |= FOUND_LEAVES;
		} else if (clear_copies(slot.entry, index, end)) {
			found |= FOUND_COPIES;
			cond_resched();
		}
	}
	return found;
}

/*
 * Detach each slot that overlaps [@first, @last], clear the copied entries there, and flush. Any
 * VMAs may lie in the range, if the caller keeps the tables above them from being freed.
 */
void morsel_heap_detach(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel_tree *tree = &lock->morsel->tree;
	struct mm_struct *mm = morsel_heap_of(lock)->mm;
	unsigned int found = 0;
	pgoff_t index, end;

	for (index = first; index <= last; index = end + 1) {
		index = morsel_tree_seek_leaf(tree, index, last);
		if (index > last)
			break;
		end = morsel_node_last(2, index, last);
		found |= detach_under(mm, morsel_tree_find(tree, index, 2), index, end);
	}
	if (found & FOUND_LEAVES)
		flush(mm, 0, MORSEL_LAST_INDEX);
	else if (found)
		flush(mm, first, last);
}

/*
 * Have Linux tell KVM and devices of [@first, @last], and clear its own PTEs there. The range has
 * been detached, or is empty in an attached table. No other mapping may have an entry in it.
 */
void morsel_heap_zap(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel_revocation zap = { lock, first, last };

	morsel_zap_begin(&zap);
	morsel_zap_by_linux(morsel_heap_of(lock)->mm, PFN_PHYS(first), PFN_PHYS(last - first + 1));
	morsel_zap_end(&zap);
}

/* Both, for a range that lies in VMAs of the heap. */
void morsel_heap_revoke(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	morsel_heap_detach(lock, first, last);
	morsel_heap_zap(lock, first, last);
}

/* Take away the fault's page, which has left the tree. Its slot stays attached. */
void morsel_heap_unmap_page(struct morsel_lock *lock, struct vm_fault *vmf)
{
	pgoff_t index = PFN_DOWN(vmf->address);

	clear_copies((u64 *)vmf->pmd, index, index);
	flush(vmf->vma->vm_mm, index, index);
	morsel_heap_zap(lock, index, index);
}
