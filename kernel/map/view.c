// SPDX-License-Identifier: GPL-2.0
/*
 * Attaching and detaching, and the life of a view.
 *
 * Linux must never clear, move, protect or free a shared table. Before it does
 * any of that to a range it calls the notifier, which detaches the slots there,
 * and nothing is attached again until Linux is done. A slot gets back the table
 * that it held before, so Linux finds its own tables as it accounted for them.
 */
#include <linux/delay.h>
#include <linux/iommu.h>
#include <linux/mm_inline.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/wait_bit.h>

#include "frames/counters.h"
#include "map/slot.h"
#include "map/view.h"

static struct morsel_view *to_view(struct rb_node *node)
{
	return rb_entry_safe(node, struct morsel_view, node);
}

/* The first view that overlaps [@start, @end), or NULL. Either lock of the process will do. */
struct morsel_view *morsel_view_find(struct morsel_process *process, unsigned long start,
				     unsigned long end)
{
	struct morsel_view *view = to_view(process->views.rb_node), *found = NULL;

	while (view) {
		if (view->end > start)
			found = view;
		view = to_view(view->end > start ? view->node.rb_left : view->node.rb_right);
	}
	return found && found->start < end ? found : NULL;
}

/* The key in view->displaced of the slot of @order that holds @addr. */
static unsigned long slot_key(struct morsel_view *view, unsigned long addr, unsigned int order)
{
	addr = ALIGN_DOWN(addr, morsel_slot_size(order)) - view->base;
	return (addr >> PMD_SHIFT) * MORSEL_MAX_ORDER + order - 1;
}

static void view_count(struct morsel_view *view, long delta)
{
	view->attached += delta;
	atomic_long_add(delta, &view->morsel->attachments);
	morsel_count(MORSEL_ATTACHMENTS, delta);
}

static void view_flush(struct morsel_process *process, struct morsel_view *view,
		       unsigned long addr)
{
	morsel_flush_tlb(view->mm, addr);
	/*
	 * A device that was bound to the process after we attached walks its tables
	 * too, and only Linux can tell it to flush. While a flush seems to be
	 * pending, Linux ends every zap with a full one, even if it found nothing.
	 */
	if (mm_valid_pasid(view->mm) && !process->flushes_device) {
		process->flushes_device = true;
		inc_tlb_flush_pending(view->mm);
	}
	/* GUP sets this flag before it walks, so a pin through what was flushed shows by now. */
	if (test_bit(MMF_HAS_PINNED, &view->mm->flags) && view->may_write)
		WRITE_ONCE(view->morsel->owner.may_be_pinned, true);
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

/* Detach the slots of order 1 from @slot on, in one table, up to @end. Returns how many. */
static unsigned int unlink_leaves(struct morsel_view *view, u64 *slot, unsigned long addr,
				  unsigned long end)
{
	spinlock_t *lock = pmd_lockptr(view->mm, (pmd_t *)slot);
	unsigned int detached = 0;

	spin_lock(lock);
	for (; addr < end; addr += PMD_SIZE, slot++) {
		struct morsel_node leaf = { READ_ONCE(*slot), 1 };
		u64 own;

		if (!morsel_entry_is_shared(leaf.entry))
			continue;
		own = take_displaced(view, addr, 1);
		WRITE_ONCE(*slot, own ? own | _PAGE_TABLE : 0);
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

/* Detach every slot that overlaps [@addr, @end), and flush. */
static void view_unlink(struct morsel_process *process, struct morsel_view *view,
			unsigned long addr, unsigned long end, bool may_sleep)
{
	unsigned long detached = 0;

	lockdep_assert_held(&process->lock);
	addr = max(addr, view->start);
	end = min(end, view->end);

	while (detached < view->attached && addr < end) {
		struct morsel_slot slot = { .order = 1 };
		u64 entry = morsel_slot_walk(view->mm, addr, &slot);
		unsigned long next = ALIGN(addr + 1, morsel_slot_size(max(slot.order, 2U)));

		next = min(next, end);
		if (slot.order == 1) {
			detached += unlink_leaves(view, slot.entry, addr & PMD_MASK, next);
		} else if (morsel_entry_is_shared(entry)) {
			morsel_slot_set(view->mm, slot, take_displaced(view, addr, slot.order));
			detached++;
		}
		addr = next;
		if (may_sleep)
			cond_resched();
	}
	if (!detached)
		return;
	view_count(view, -detached);
	/* Under the lock: a second invalidator must not free frames before this is done. */
	view_flush(process, view, MORSEL_FLUSH_ALL);
}

/* Whether one of Linux's own flushes is under way, besides the one that view_flush() feigns. */
static bool device_flush_is_due(struct mm_struct *mm)
{
	return mm_tlb_flush_nested(mm);
}

/* munmap() flushes for a device after it has taken the VMA out of reach of our zaps. */
static void view_await_device(struct work_struct *work)
{
	struct morsel_view *view = container_of(work, struct morsel_view, work);

	while (device_flush_is_due(view->mm))
		fsleep(USEC_PER_MSEC);
	mmdrop(view->mm);
	if (atomic_dec_and_test(&view->morsel->unflushed))
		wake_up_var(&view->morsel->unflushed);
	kfree(view);
}

/* Returns the resident pages that it had. */
static unsigned long view_end(struct morsel_process *process, struct morsel_view *view,
			      bool may_sleep)
{
	unsigned long resident;

	view_unlink(process, view, 0, ULONG_MAX, may_sleep);
	WARN_ON_ONCE(view->attached || !xa_empty(&view->displaced));
	scoped_guard(spinlock, &process->views_lock)
		rb_erase(&view->node, &process->views);
	resident = morsel_rss_limit(view, 0);

	if (process->flushes_device) {
		mmgrab(view->mm);
		atomic_inc(&view->morsel->unflushed);
		INIT_WORK(&view->work, view_await_device);
		queue_work(system_unbound_wq, &view->work);
	} else {
		kfree(view);
	}
	return resident;
}

static struct morsel_view *view_alloc(struct mm_struct *mm, struct morsel *morsel, gfp_t gfp)
{
	struct morsel_view *view = kzalloc(sizeof(*view), gfp | __GFP_ACCOUNT);

	if (!view)
		return NULL;
	view->mm = mm;
	view->morsel = morsel;
	xa_init(&view->displaced);
	INIT_LIST_HEAD(&view->rss_link);
	return view;
}

static bool view_precedes(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct morsel_view, node)->start <
	       rb_entry(b, struct morsel_view, node)->start;
}

/*
 * Give the @length bytes at @start, which @view has lost but which stay mapped, a view that keeps
 * up to @resident pages in the RSS. Returns how many. If this fails, a fault makes the view.
 */
static unsigned long view_fork(struct morsel_process *process, struct morsel_view *view,
			       unsigned long start, unsigned long length, unsigned long resident)
{
	struct morsel_view *rest;

	if (!resident || length < PMD_SIZE)
		return 0;
	rest = view_alloc(view->mm, view->morsel, GFP_NOWAIT);
	if (!rest)
		return 0;
	rest->start = start;
	rest->end = start + length;
	rest->base = view->base;
	rest->pgoff = view->pgoff;
	rest->may_write = view->may_write;
	rest->has_writer = view->has_writer;
	rest->is_invalid = view->is_invalid;
	rest->is_split = true;
	spin_lock(&process->views_lock);
	rb_add(&rest->node, &process->views, view_precedes);
	spin_unlock(&process->views_lock);

	resident = min(resident, length >> PAGE_SHIFT);
	morsel_rss_add(view->mm, start, resident);
	return resident;
}

/* Take @range out of @view. Only the longer end stays attached. */
static void view_cut(struct morsel_process *process, struct morsel_view *view,
		     const struct mmu_notifier_range *range)
{
	unsigned long before = max(range->start, view->start) - view->start;
	unsigned long after = view->end - min(range->end, view->end);
	unsigned long start = before < after ? range->end : view->start;
	unsigned long other = before < after ? view->start : range->end;
	unsigned long length = max(before, after), dropped;
	bool may_sleep = mmu_notifier_range_blockable(range);

	if (view->has_writer)
		morsel_stamp_mapped_writes(view->morsel);
	view_unlink(process, view, view->start, start, may_sleep);
	view_unlink(process, view, start + length, view->end, may_sleep);

	/* mremap() has yet to flush for the device, and goes on to unmap the range. */
	if (process->flushes_device && !device_flush_is_due(view->mm) &&
	    range->event == MMU_NOTIFY_UNMAP)
		return;
	if (length < PMD_SIZE || process->flushes_device) {
		process->moved += view_end(process, view, may_sleep);
		return;
	}
	scoped_guard(spinlock, &process->views_lock) {
		view->start = start;
		view->end = start + length;
	}
	dropped = morsel_rss_limit(view, length >> PAGE_SHIFT);
	process->moved += dropped - view_fork(process, view, other, min(before, after), dropped);
}

/* As on tmpfs, what MADV_DONTNEED has zapped leaves the RSS. A window's own tables stay. */
static void view_drop_resident(struct morsel_view *view, const struct mmu_notifier_range *range)
{
	unsigned long pages = (min(range->end, view->end) - max(range->start, view->start)) >>
			      PAGE_SHIFT;
	unsigned long resident = READ_ONCE(view->resident);
	unsigned long tables = view->morsel->is_window ?
			       atomic_long_read(&view->morsel->owner.tables) : 0;

	morsel_rss_limit(view, max(resident - min(resident, pages), tables));
}

static void view_invalidate(struct morsel_process *process, struct morsel_view *view,
			    const struct mmu_notifier_range *range)
{
	struct morsel *morsel = view->morsel;
	bool is_ours = READ_ONCE(morsel->revoker) == current;

	/* Our own zaps, of slots that are all empty by now. */
	if (READ_ONCE(morsel->emptier) == current) {
		if (view->attached && view->round != morsel->round)
			view_flush(process, view,
				   morsel->empties_many ? MORSEL_FLUSH_ALL : range->start);
		view->round = morsel->round;
		return;
	}

	switch (range->event) {
	case MMU_NOTIFY_CLEAR:
		/* With mmap_lock held for writing this is a split, which zaps nothing. */
		if (is_ours ? morsel->is_window : !morsel_mmap_is_write_locked(view->mm))
			view_drop_resident(view, range);
		fallthrough;
	case MMU_NOTIFY_PROTECTION_VMA:
	case MMU_NOTIFY_SOFT_DIRTY:
		/* We revoke under the morsel's lock, which keeps faults from attaching. */
		view->is_invalid |= !is_ours;
		view_unlink(process, view, range->start, range->end,
			    mmu_notifier_range_blockable(range));
		break;
	default:
		/* Whatever this is, it has ended when mmap_lock can be had to make a new view. */
		view_cut(process, view, range);
	}
}

/* The notifier's work. The caller holds the lock of the process. */
void morsel_views_invalidate(struct morsel_process *process,
			     const struct mmu_notifier_range *range)
{
	struct morsel_view *view;
	unsigned long addr = range->start;

	if (range->event == MMU_NOTIFY_UNMAP)
		process->moved = 0;
	while ((view = morsel_view_find(process, addr, range->end))) {
		addr = view->end;
		view_invalidate(process, view, range);
	}
}

/*
 * Whether Linux has finished with the range. A zap or a change of protection counts as a
 * pending TLB flush from before it calls the notifier until after it has walked the tables.
 * If other threads keep one pending, faults make do with private entries, and never wait.
 */
static bool view_is_stable(struct morsel_view *view)
{
	if (view->is_invalid && !mm_tlb_flush_pending(view->mm)) {
		/* Pairs with the atomic in dec_tlb_flush_pending(), a full barrier on x86. */
		smp_rmb();
		view->is_invalid = false;
	}
	return !view->is_invalid;
}

/* Put @node into @slot, the one for @addr, in the place of the process's table @own. */
static int view_link(struct morsel_process *process, struct morsel_view *view, unsigned long addr,
		     struct morsel_slot slot, struct morsel_node node, u64 own)
{
	void *table = own ? page_address(morsel_entry_page(own)) : NULL;
	bool was_used = table && memchr_inv(table, 0, PAGE_SIZE);
	unsigned long size = morsel_slot_size(node.order), key = slot_key(view, addr, node.order);

	/* A node of the xarray is far smaller than the table, which the cgroup has paid for. */
	if (table && xa_insert(&view->displaced, key, table, GFP_NOWAIT | __GFP_NOWARN))
		return -EAGAIN;
	/* Smaller slots from when the morsel was smaller must not hide under this one. */
	if (node.order > 1 && was_used)
		view_unlink(process, view, ALIGN_DOWN(addr, size), ALIGN(addr + 1, size), true);
	if (node.order > 2)
		WRITE_ONCE(view->morsel->was_wide, true);
	if (!morsel_slot_set(view->mm, slot, node.entry)) {
		xa_erase(&view->displaced, key);
		return -EAGAIN;
	}
	view_count(view, 1);
	morsel_rss_attached(view, size >> PAGE_SHIFT);
	/* Some CPUs do not cope with translations of two sizes for one address. */
	if (was_used && view->morsel->has_fronts)
		morsel_flush_tlb(view->mm, MORSEL_FLUSH_ALL);
	return 0;
}

/* The view that may attach all of [@start, @end) for @vma now, or NULL. */
static struct morsel_view *view_to_attach(struct morsel_process *process,
					  struct vm_area_struct *vma, unsigned long start,
					  unsigned long end)
{
	struct morsel_view *view = morsel_view_find(process, start, start + 1);

	lockdep_assert_held(&morsel_of_vma(vma)->owner.mapping->invalidate_lock);
	lockdep_assert_held_write(&process->entry_lock);
	mmap_assert_locked(vma->vm_mm);

	if (!view || view->end < end || !view_is_stable(view))
		return NULL;
	view->has_writer |= morsel_vma_writes(vma);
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
 * Return: 0 if @addr is attached now, or -EAGAIN if Linux is changing the range, has yet to
 * allocate the table that holds the slot, or memory is short.
 */
int morsel_view_attach(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_node node)
{
	unsigned long size = morsel_slot_size(node.order), start = ALIGN_DOWN(addr, size);
	struct morsel_slot slot = { .order = node.order };
	struct morsel_view *view;
	u64 own;

	guard(mutex)(&process->lock);
	own = morsel_slot_walk(vma->vm_mm, addr, &slot);
	if (morsel_entry_is_shared(own))
		return 0;
	view = view_to_attach(process, vma, start, start + size);
	if (!view || slot.order != node.order || (!own && node.order > 1))
		return -EAGAIN;
	return view_link(process, view, addr, slot, node, own);
}

/* Likewise, copy the 2 MiB entries among @count at @from to empty slots of one table, at @addr. */
void morsel_view_attach_huge(struct morsel_process *process, struct vm_area_struct *vma,
			     unsigned long addr, const u64 *from, unsigned int count)
{
	struct morsel_slot slot = { .order = 1 };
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
		u64 entry = READ_ONCE(from[i]);

		if (morsel_entry_is_huge(entry) && !slot.entry[i]) {
			WRITE_ONCE(slot.entry[i], entry);
			attached++;
		}
	}
	spin_unlock(lock);
	view_count(view, attached);
	morsel_rss_attached(view, attached * MORSEL_SLOTS);
}

/*
 * Detach [@start, @end), for a change that Linux does not announce in time. Nothing
 * attaches again while the caller holds mmap_lock for writing.
 */
void morsel_views_detach(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct morsel_process *process = morsel_process_find(mm);
	struct morsel_view *view;

	if (!process)
		return;
	guard(mutex)(&process->lock);
	for (; (view = morsel_view_find(process, start, end)); start = view->end)
		view_unlink(process, view, start, end, true);
}

/*
 * Slots of orders 3 and 4 need VM_MIXEDMAP, which keeps userfaultfd and NUMA balancing away:
 * those call the notifier when they are inside such a slot already. But with that flag Linux
 * neither merges nor locks a VMA, so only one that could hold such a slot gets it.
 */
static bool vma_wants_mixedmap(struct vm_area_struct *vma, struct morsel_view *view)
{
	unsigned long size = morsel_slot_size(3);

	return ALIGN(vma->vm_start, size) + size <= vma->vm_end && !view->is_split &&
	       (vma->vm_flags & (VM_MAYWRITE | VM_MIXEDMAP | VM_LOCKED | __VM_UFFD_FLAGS)) ==
	       VM_MAYWRITE && morsel_height(view->morsel, 0) > 2 &&
	       !READ_ONCE(view->morsel->has_fronts);
}

/* @vma has VM_MIXEDMAP, and is about to be split. Its pieces shall merge again. */
void morsel_view_split(struct vm_area_struct *vma)
{
	struct morsel_process *process = morsel_process_find(vma->vm_mm);
	struct morsel_view *view;

	vm_flags_clear(vma, VM_MIXEDMAP);
	if (!process)
		return;
	morsel_views_detach(vma->vm_mm, vma->vm_start, vma->vm_end);
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, vma->vm_start, vma->vm_end);
	if (view)
		view->is_split = true;
	spin_unlock(&process->views_lock);
}

/* Whether morsel_view_renew() has nothing to do. Linux extends a VMA unannounced. */
bool morsel_view_is_current(struct vm_area_struct *vma)
{
	struct morsel_process *process = morsel_process_find(vma->vm_mm);
	struct morsel_view *view;
	bool is_current;

	if (!process)
		return false;
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, vma->vm_start, vma->vm_start + 1);
	is_current = view && view->end >= vma->vm_end && !vma_wants_mixedmap(vma, view);
	spin_unlock(&process->views_lock);
	return is_current;
}

/* Have one view span @vma: the first that overlaps it if that can grow, or else *@spare. */
static struct morsel_view *view_span(struct morsel_process *process, struct vm_area_struct *vma,
				     struct morsel_view **spare, unsigned long *resident)
{
	struct morsel_view *view = morsel_view_find(process, vma->vm_start, vma->vm_end), *other;
	unsigned long end = vma->vm_end;

	if (view && view->base > vma->vm_start)
		view = NULL;
	while ((other = morsel_view_find(process, view ? view->end : vma->vm_start, vma->vm_end))) {
		(view ?: *spare)->has_writer |= other->has_writer;
		end = max(end, other->end);
		*resident += view_end(process, other, true);
	}

	spin_lock(&process->views_lock);
	if (view) {
		view->start = min(view->start, vma->vm_start);
		view->end = max(view->end, end);
	} else {
		view = no_free_ptr(*spare);
		view->base = vma->vm_start;
		view->start = vma->vm_start;
		view->end = end;
		rb_add(&view->node, &process->views, view_precedes);
	}
	spin_unlock(&process->views_lock);
	return view;
}

/* Give @vma a view. Failing, for lack of memory or with a signal pending, postpones attaching. */
void morsel_view_renew(struct vm_area_struct *vma)
{
	struct morsel *morsel = morsel_of_vma(vma);
	struct morsel_view *spare __free(kfree) = view_alloc(vma->vm_mm, morsel, GFP_KERNEL);
	struct morsel_process *process = morsel_process_get(vma->vm_mm);
	unsigned long resident = 0;
	bool wants_mixedmap;

	if (!spare || !process)
		return;
	spare->pgoff = vma->vm_pgoff;
	spare->may_write = vma->vm_flags & VM_MAYWRITE;

	scoped_guard(mutex, &process->lock) {
		struct morsel_view *view = view_span(process, vma, &spare, &resident);

		/* A zap may have passed the notifier while no view was there. */
		view->is_invalid = true;
		view_is_stable(view);
		wants_mixedmap = vma_wants_mixedmap(vma, view);
	}
	if (wants_mixedmap)
		vm_flags_set(vma, VM_MIXEDMAP);
	morsel_rss_add(vma->vm_mm, vma->vm_start, resident);
}
