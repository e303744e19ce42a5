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
	if (mm_tlb_flush_pending(heap->mm) || morsel_heap_is_migrating(heap))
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

/* The table of the process in the fault's slot, if there is one. The caller holds RCU. */
static struct morsel_node own_table(struct vm_fault *vmf)
{
	u64 entry = pmd_val(pmdp_get(vmf->pmd));

	return (struct morsel_node){ morsel_entry_is_ours(entry) ? 0 : entry, 1 };
}

/* The entry for the fault's address in a table of the process, or 0. */
u64 morsel_heap_own_entry(struct vm_fault *vmf)
{
	struct morsel_node own;

	guard(rcu)();
	own = own_table(vmf);
	return own.entry ? morsel_table_child(own, PFN_DOWN(vmf->address)).entry : 0;
}

/* Whether that table has an entry that no zap removes, such as a guard. */
bool morsel_heap_has_marker(struct vm_fault *vmf)
{
	struct morsel_node own;
	unsigned int i;

	guard(rcu)();
	own = own_table(vmf);
	for (i = 0; own.entry && i < MORSEL_SLOTS; i++) {
		pte_t pte = ptep_get((pte_t *)morsel_table_slot(own, i));

		if (!pte_none(pte) && !pte_present(pte))
			return true;
	}
	return false;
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

/* pte_free_defer(), which is not exported. Our own tables are constructed as Linux's are. */
static void free_own_table(struct mm_struct *mm, struct page *page)
{
	struct morsel_node table = { morsel_table_entry(page_to_phys(page)), 1 };

	mm_dec_nr_ptes(mm);
	morsel_table_free(&morsel_ram, table);
}

/*
 * Attach @leaf in the fault's slot, which lies within its VMA. The heap is stable. Fails if the
 * process has a table with an entry there. An empty one is freed.
 */
bool morsel_heap_attach(struct morsel_lock *lock, struct vm_fault *vmf, struct morsel_node leaf)
{
	struct mm_struct *mm = vmf->vma->vm_mm;
	spinlock_t *slot_lock = pmd_lockptr(mm, vmf->pmd);
	struct morsel_node own = { .order = 1 };
	u64 *slot = (u64 *)vmf->pmd;
	bool is_empty = true;

	morsel_assert_locked(lock->morsel);
	spin_lock(slot_lock);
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
	spin_unlock(slot_lock);
	if (!is_empty)
		return false;

	if (own.entry) {
		/* CPUs may cache the way to that table. */
		flush(mm, 0, MORSEL_LAST_INDEX);
		free_own_table(mm, morsel_entry_page(own.entry));
	}
	morsel_count(MORSEL_ATTACHMENTS, 1);
	return true;
}

static void unlink_table(struct mm_struct *mm, u64 *slot, struct morsel_node leaf)
{
	spinlock_t *lock = pmd_lockptr(mm, (pmd_t *)slot);

	spin_lock(lock);
	WRITE_ONCE(*slot, 0);
	spin_unlock(lock);
	/* Waits for walkers, which look at the slot again under this lock. */
	morsel_table_lock(leaf);
	morsel_table_unlock(leaf);
}

/**
 * struct sweep - detaches ranges, for one flush
 * @mm: the process
 * @may_drop: each range is a VMA that is locked for writing, so nobody is inside its tables
 * @dropped: the tables of the process that have been unlinked
 * @has_copies: entries have been cleared
 * @has_tables: slots have been cleared
 */
struct sweep {
	struct mm_struct *mm;
	bool may_drop;
	struct list_head dropped;
	bool has_copies;
	bool has_tables;
};

/* Unlink the process's table in @slot, if that has only copied entries. */
static bool drop_table(struct sweep *sweep, u64 *slot)
{
	struct morsel_node own = { READ_ONCE(*slot), 1 };
	u64 *entry = morsel_table_slots(own), *end = entry + MORSEL_SLOTS;

	for (; entry < end; entry++)
		if (!morsel_pte_is_copied(*entry) && *entry)
			return false;
	unlink_table(sweep->mm, slot, own);
	list_add(morsel_page_chain(morsel_entry_page(own.entry)), &sweep->dropped);
	return true;
}

/* Sweep [@index, @last], which lies under the heap's @table of order 2. */
static void sweep_table(struct sweep *sweep, struct morsel_node table, pgoff_t index, pgoff_t last)
{
	struct morsel_slot slot = { .order = 1 };
	pgoff_t end;

	scoped_guard(rcu)
		morsel_slot_walk(sweep->mm, PFN_PHYS(index), &slot);
	for (; slot.order == 1 && index <= last; index = end + 1, slot.entry++) {
		struct morsel_node leaf = morsel_table_child(table, index);

		end = morsel_node_last(1, index, last);
		if (!leaf.entry || !READ_ONCE(*slot.entry))
			continue;
		if (morsel_slot_holds(slot.entry, leaf)) {
			unlink_table(sweep->mm, slot.entry, leaf);
			morsel_count(MORSEL_ATTACHMENTS, -1);
			sweep->has_tables = true;
			continue;
		}
		if (sweep->may_drop && end - index == MORSEL_SLOTS - 1 &&
		    drop_table(sweep, slot.entry))
			sweep->has_tables = true;
		else
			sweep->has_copies |= clear_copies(slot.entry, index, end);
		cond_resched();
	}
}

static void sweep_range(struct sweep *sweep, struct morsel_tree *tree, pgoff_t index, pgoff_t last)
{
	while (index <= last && (index = morsel_tree_seek_leaf(tree, index, last)) <= last) {
		pgoff_t end = morsel_node_last(2, index, last);

		if (!morsel_tree_is_joint(tree, index))
			sweep_table(sweep, morsel_tree_find(tree, index, 2), index, end);
		index = end + 1;
	}
}

/*
 * Detach each slot that overlaps [@first, @last], clear the copied entries there, and flush. Any
 * VMAs may lie in the range, if the caller keeps the tables above them from being freed.
 */
void morsel_heap_detach(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct sweep sweep = { morsel_heap_of(lock)->mm };

	sweep_range(&sweep, &lock->morsel->tree, first, last);
	if (sweep.has_tables)
		flush(sweep.mm, 0, MORSEL_LAST_INDEX);
	else if (sweep.has_copies)
		flush(sweep.mm, first, last);
}

/*
 * The same for all the heap's VMAs, which the caller has locked for writing. It frees the tables
 * that it would empty, or fork() would walk each and give the child one.
 */
void morsel_heap_detach_all(struct morsel_lock *lock)
{
	struct morsel_heap *heap = morsel_heap_of(lock);
	struct sweep sweep = { heap->mm, true, LIST_HEAD_INIT(sweep.dropped) };
	struct list_head *chain, *next;
	struct vm_area_struct *vma;
	struct vma_iterator vmi;

	vma_iter_init(&vmi, heap->mm, 0);
	while ((vma = morsel_heap_next_vma(heap, &vmi)))
		sweep_range(&sweep, &lock->morsel->tree, PFN_DOWN(vma->vm_start),
			    min_t(pgoff_t, PFN_DOWN(vma->vm_end) - 1, MORSEL_LAST_INDEX));
	if (sweep.has_tables || sweep.has_copies)
		flush(heap->mm, 0, MORSEL_LAST_INDEX);
	list_for_each_safe(chain, next, &sweep.dropped)
		free_own_table(heap->mm, morsel_chain_page(chain));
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
