// SPDX-License-Identifier: GPL-2.0
/*
 * Attaching and detaching the slots of a view.
 *
 * Linux must never clear, move, protect or free a shared table. Before it does
 * any of that to a range it calls the notifier, which detaches the slots there,
 * and nothing is attached again until Linux is done. A slot gets back the table
 * that it held before, so Linux finds its own tables as it accounted for them.
 */
#include "map/slot.h"
#include "trace.h"

/* The key in view->displaced of the slot of @order that holds @addr. */
static unsigned long slot_key(struct morsel_view *view, unsigned long addr, unsigned int order)
{
	addr = ALIGN_DOWN(addr, morsel_slot_size(order)) - view->base;
	return (addr >> PMD_SHIFT) * MORSEL_MAX_ORDER + order - 1;
}

static void view_count(struct morsel_view *view, long delta)
{
	WRITE_ONCE(view->attached, view->attached + delta);
	atomic_long_add(delta, &view->morsel->attachments);
	morsel_count(MORSEL_ATTACHMENTS, delta);
}

/*
 * Flush [@start, @end) for a view of @morsel, and wait for walkers that take no lock.
 * If the file is open for writing, they may have pinned a frame that a snapshot must then find.
 */
void morsel_flush_mapping(struct mm_struct *mm, struct morsel *morsel, bool may_write,
			  unsigned long start, unsigned long end)
{
	morsel_flush_tlb(mm, start, end);
	morsel_count(MORSEL_FLUSHES, 1);
	/* GUP sets this flag before it walks, so a pin through what was flushed shows by now. */
	if (may_write && mm_flags_test(MMF_HAS_PINNED, mm))
		WRITE_ONCE(morsel->owner.may_be_pinned, true);
}

/* The physical address of the process's own table that the slot held, or 0. */
static u64 take_displaced(struct morsel_view *view, unsigned long addr, unsigned int order)
{
	void *own;

	if (xa_empty(&view->displaced))
		return 0;
	own = xa_erase(&view->displaced, slot_key(view, addr, order));
	return own ? __pa(own) : 0;
}

/*
 * Detach the slots of order 1 from @slot on, in one table, up to @end. Returns how many. For a
 * private view it sets their bits in @gone.
 */
static unsigned int unlink_leaves(struct morsel_view *view, u64 *slot, unsigned long addr,
				  unsigned long end, unsigned long *gone)
{
	spinlock_t *lock = pmd_lockptr(view->mm, (pmd_t *)slot);
	unsigned int detached = 0;

	spin_lock(lock);
	for (; addr < end; addr += PMD_SIZE, slot++) {
		struct morsel_node leaf = { READ_ONCE(*slot), 1 };
		u64 own;

		if (!morsel_entry_is_ours(leaf.entry))
			continue;
		own = take_displaced(view, addr, 1);
		WRITE_ONCE(*slot, own ? morsel_table_entry(own) : 0);
		if (view->is_private)
			__set_bit(pmd_index(addr), gone);
		detached++;
		/* Waits for slow GUP, which looks at the slot again under one of the two locks. */
		if (!morsel_entry_is_huge(leaf.entry)) {
			morsel_table_lock(leaf);
			morsel_table_unlock(leaf);
		}
	}
	spin_unlock(lock);
	return detached;
}

/*
 * Tell KVM and devices of the slots of a private view that are @gone from the gigabyte at @base.
 * Linux tells nobody when it puts a copy where there was no entry, so they would go on reading
 * the frame. No copy comes before this has ended: barring a slot takes the lock of the process.
 */
static void announce(struct morsel_process *process, unsigned long base, unsigned long *gone)
{
	const struct mmu_notifier_range *known = process->announced;
	unsigned int first, end;

	WRITE_ONCE(process->announcer, current);
	for_each_set_bitrange(first, end, gone, MORSEL_SLOTS) {
		unsigned long start = base + first * PMD_SIZE, size = (end - first) * PMD_SIZE;

		if (!known || start < known->start || start + size > known->end)
			morsel_zap_by_linux(process->notifier.mm, start, size);
	}
	WRITE_ONCE(process->announcer, NULL);
}

/* Detach every slot up to @max_order that overlaps [@start, @end), and flush. */
void morsel_view_unlink(struct morsel_process *process, struct morsel_view *view,
			unsigned long start, unsigned long end, unsigned int max_order,
			bool may_sleep)
{
	unsigned long detached = 0, size = PMD_SIZE, addr;

	lockdep_assert_held(&process->lock);
	start = max(start, view->start);
	end = min(end, view->end);

	for (addr = start; detached < view->attached && addr < end;) {
		struct morsel_slot slot = { .order = 1 };
		u64 entry = morsel_slot_walk(view->mm, addr, &slot);
		unsigned long next = ALIGN(addr + 1, morsel_slot_size(max(slot.order, 2U)));

		next = min(next, end);
		if (slot.order == 1) {
			DECLARE_BITMAP(gone, MORSEL_SLOTS) = { 0 };

			detached += unlink_leaves(view, slot.entry, addr & PMD_MASK, next, gone);
			/* Only the OOM reaper may not sleep, and after it Linux makes no copy. */
			if (view->is_private && may_sleep)
				announce(process, addr & PUD_MASK, gone);
		} else if (slot.order <= max_order && morsel_entry_is_ours(entry)) {
			morsel_slot_set(view->mm, slot, entry,
					take_displaced(view, addr, slot.order));
			size = max(size, morsel_slot_size(slot.order));
			detached++;
		}
		addr = next;
		if (may_sleep)
			cond_resched();
	}
	if (!detached)
		return;
	trace_morsel_detach(view->morsel, ALIGN_DOWN(start, size), ALIGN(end, size), detached);
	/* Flush first: a revoker that finds the lock free, or no slot counted, frees frames. */
	morsel_flush_mapping(view->mm, view->morsel, view->may_write, 0, ULONG_MAX);
	view_count(view, -detached);
}

/*
 * Whether Linux has finished with the range. A zap or a change of protection counts as a
 * pending TLB flush from before it calls the notifier until after it has walked the tables.
 * If other threads keep one pending, faults make do with private PTEs, and never wait.
 */
bool morsel_view_is_stable(struct morsel_view *view)
{
	if (view->is_invalid && !mm_tlb_flush_pending(view->mm)) {
		/* Pairs with the atomic in dec_tlb_flush_pending(), a full barrier on x86. */
		smp_rmb();
		view->is_invalid = false;
	}
	return !view->is_invalid && !view->awaits_writer;
}

/* Put @node into @slot, the one for @addr, in the place of the process's table @own. */
static int view_link(struct morsel_process *process, struct morsel_view *view, unsigned long addr,
		     struct morsel_slot slot, struct morsel_node node, u64 own)
{
	void *table = own ? page_address(morsel_entry_page(own)) : NULL;
	bool was_used = table && memchr_inv(table, 0, PAGE_SIZE);
	unsigned long size = morsel_slot_size(node.order), key = slot_key(view, addr, node.order);
	unsigned long start = ALIGN_DOWN(addr, size);

	/* A node of the xarray is far smaller than the table, which the cgroup has paid for. */
	if (table && xa_insert(&view->displaced, key, table, GFP_NOWAIT | __GFP_NOWARN))
		return -EAGAIN;
	/* Smaller slots from when the morsel was smaller must not hide under this one. */
	if (node.order > 1 && was_used)
		morsel_view_unlink(process, view, start, start + size, MORSEL_MAX_ORDER, true);
	if (node.order > 2) {
		process->wide_start = process->wide_end ? min(process->wide_start, start) : start;
		process->wide_end = max(process->wide_end, start + size);
	}
	if (!morsel_slot_set(view->mm, slot, own, node.entry)) {
		xa_erase(&view->displaced, key);
		return -EAGAIN;
	}
	view_count(view, 1);
	trace_morsel_attach(view->morsel, start, start + size, 1);
	morsel_rss_attached(view, size >> PAGE_SHIFT);
	/* Some CPUs do not cope with translations of two sizes for one address. */
	if (was_used && morsel_has_huge(view->morsel))
		morsel_flush_mapping(view->mm, view->morsel, false, 0, ULONG_MAX);
	return 0;
}

/* The view that may attach all of [@start, @end) for @vma now, or NULL. */
static struct morsel_view *view_to_attach(struct morsel_process *process,
					  struct vm_area_struct *vma, unsigned long start,
					  unsigned long end)
{
	struct morsel_view *view = morsel_view_find(process, start, start + 1);

	morsel_assert_locked(morsel_of_vma(vma));
	lockdep_assert_held_write(&process->entry_lock);
	mmap_assert_locked(vma->vm_mm);

	if (!view || view->end < end || !morsel_vma_may_attach(vma) || !morsel_view_is_stable(view))
		return NULL;
	WRITE_ONCE(view->is_idle, false);
	view->has_writer |= morsel_vma_writes(vma);
	view->had_huge |= morsel_has_huge(view->morsel);
	return view;
}

/**
 * morsel_view_attach() - link a subtree into the process
 * @process: the process, whose mmap_lock and entry_lock the caller holds
 * @vma: the mapping, which holds the whole slot
 * @addr: an address in the slot
 * @node: the subtree
 *
 * Linking needs no flush: whatever a CPU has cached under the slot maps the same
 * frames with the same rights, and a fault makes it walk the tables anew.
 *
 * Return: 0 if @addr is attached now; -EEXIST if the slot may get a private copy; or -EAGAIN
 * if Linux is changing the range, has yet to allocate the slot's table, or memory is short.
 */
int morsel_view_attach(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_node node)
{
	unsigned long size = morsel_slot_size(node.order), start = ALIGN_DOWN(addr, size);
	struct morsel_slot slot = { .order = node.order };
	struct morsel_view *view;
	u64 own;

	guard(mutex)(&process->lock);
	/* This comes first: until the view is stable, MADV_DONTNEED may free the table @own. */
	view = view_to_attach(process, vma, start, start + size);
	if (!view)
		return morsel_slot_is_attached(vma->vm_mm, addr, &slot) ? 0 : -EAGAIN;
	own = morsel_slot_walk(vma->vm_mm, addr, &slot);
	if (morsel_entry_is_ours(own))
		return 0;
	if (slot.order != node.order || (!own && node.order > 1))
		return -EAGAIN;
	/* There the process's own table may hold copies. */
	if (view->is_private && (own || morsel_view_is_barred(view, addr)))
		return -EEXIST;
	return view_link(process, view, addr, slot, node, own);
}

/*
 * Likewise, copy @count entries of order 1 from @from to the slots at @addr, which are in one
 * table. It skips exposed leaf tables, and slots that are barred or not empty.
 */
void morsel_view_attach_leaves(struct morsel_process *process, struct vm_area_struct *vma,
			       unsigned long addr, const u64 *from, unsigned int count)
{
	struct morsel_slot slot = { .order = 1 };
	bool may_share = morsel_may_share(morsel_of_vma(vma));
	unsigned int i, attached = 0;
	struct morsel_view *view;
	spinlock_t *lock;	/* of the process's table */

	guard(mutex)(&process->lock);
	morsel_slot_walk(vma->vm_mm, addr, &slot);
	view = view_to_attach(process, vma, addr, addr + count * PMD_SIZE);
	if (!view || slot.order != 1)
		return;

	lock = pmd_lockptr(vma->vm_mm, (pmd_t *)slot.entry);
	spin_lock(lock);
	for (i = 0; i < count; i++) {
		/* Pairs with morsel_node_fill(). */
		struct morsel_node leaf = { smp_load_acquire(&from[i]), 1 };

		if (!leaf.entry || slot.entry[i])
			continue;
		if (!xa_empty(&view->barred) && morsel_view_is_barred(view, addr + i * PMD_SIZE))
			continue;
		if (may_share && !morsel_entry_is_huge(leaf.entry) && morsel_leaf_is_exposed(leaf))
			continue;
		WRITE_ONCE(slot.entry[i], leaf.entry);
		attached++;
	}
	spin_unlock(lock);
	view_count(view, attached);
	if (attached)
		trace_morsel_attach(view->morsel, addr, addr + count * PMD_SIZE, attached);
	morsel_rss_attached(view, attached * MORSEL_SLOTS);
}

/*
 * Detach [@start, @end), for a change that Linux does not announce in time. Nothing
 * attaches again while the caller holds mmap_lock for writing. Returns whether a slot of order 3
 * or 4 may have been there since Linux last told KVM about the range.
 */
bool morsel_views_detach(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct morsel_process *process = morsel_process_find(mm);
	struct morsel_view *view;
	unsigned long addr;

	if (!process)
		return false;
	guard(mutex)(&process->lock);
	for (addr = start; (view = morsel_view_find(process, addr, end)); addr = view->end)
		morsel_view_unlink(process, view, addr, end, MORSEL_MAX_ORDER, true);
	return start < process->wide_end && end > process->wide_start;
}
