// SPDX-License-Identifier: GPL-2.0
/* The life of a view: making it, and what Linux's notifier does to it. */
#include "map/slot.h"
#include "map/view.h"
#include "morsel/revoke.h"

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

/* Returns the resident pages that it had. */
unsigned long morsel_view_end(struct morsel_process *process, struct morsel_view *view,
			      bool may_sleep)
{
	unsigned long resident;

	morsel_view_unlink(process, view, 0, ULONG_MAX, MORSEL_MAX_ORDER, may_sleep);
	WARN_ON_ONCE(view->attached || !xa_empty(&view->displaced));
	scoped_guard(spinlock, &process->views_lock)
		rb_erase(&view->node, &process->views);
	resident = morsel_rss_limit(view, 0);
	xa_destroy(&view->barred);
	kfree(view);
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
	xa_init_flags(&view->barred, XA_FLAGS_ACCOUNT);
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

	/* A private view is made only while its VMA is locked, and so has no write under way. */
	if (!resident || length < PMD_SIZE || view->is_private)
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
	rest->had_huge = view->had_huge;
	/* A zap or a split may have passed the notifier since @view lost the range. */
	rest->is_invalid = true;
	if (rest->had_huge)
		morsel_view_await_writer(process, rest);
	rest->splits = max(view->splits, 1U);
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
	morsel_view_unlink(process, view, view->start, start, MORSEL_MAX_ORDER, may_sleep);
	morsel_view_unlink(process, view, start + length, view->end, MORSEL_MAX_ORDER, may_sleep);

	if (length < PMD_SIZE) {
		process->moved += morsel_view_end(process, view, may_sleep);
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
	unsigned long tables = morsel_is_window(view->morsel) ?
			       atomic_long_read(&view->morsel->owner.tables) : 0;

	morsel_rss_limit(view, max(resident - min(resident, pages), tables));
}

/* Linux calls the notifier to split a 2 MiB entry, and then clears it if there is one again. */
static bool may_be_huge_split(struct morsel_view *view, const struct mmu_notifier_range *range)
{
	return view->had_huge && range->end - range->start == PMD_SIZE &&
	       IS_ALIGNED(range->start, PMD_SIZE);
}

/* Whether @range may announce a write to a private mapping; see copy.c. */
static bool may_be_copy(struct morsel_view *view, const struct mmu_notifier_range *range)
{
	return view->is_private && range->event == MMU_NOTIFY_CLEAR &&
	       (range->end - range->start == PAGE_SIZE || may_be_huge_split(view, range));
}

/* Whether the notifier has nothing to do for @range. Either lock of the process will do. */
bool morsel_view_ignores(struct morsel_view *view, const struct mmu_notifier_range *range)
{
	return may_be_copy(view, range) && morsel_view_is_barred(view, range->start);
}

static void view_invalidate(struct morsel_process *process, struct morsel_view *view,
			    const struct mmu_notifier_range *range)
{
	struct morsel *morsel = view->morsel;
	bool is_ours = morsel_current_zap(morsel);
	bool may_sleep = mmu_notifier_range_blockable(range);
	/* Only fork() announces this for a private mapping, which it holds locked. */
	bool is_fork = view->is_private && range->event == MMU_NOTIFY_PROTECTION_PAGE;

	/* Linux calls KVM's notifier after ours. In these cases no copy is made in between. */
	process->announced = is_ours || is_fork || range->event == MMU_NOTIFY_UNMAP ||
			     range->event == MMU_NOTIFY_RELEASE ? range : NULL;
	if (!is_ours && may_be_copy(view, range)) {
		morsel_view_bar(process, view, range->start, may_sleep);
		return;
	}
	if (is_fork) {
		morsel_view_unlink(process, view, range->start, range->end, 1, may_sleep);
		return;
	}

	switch (range->event) {
	case MMU_NOTIFY_CLEAR:
		/* With mmap_lock held for writing this is a split, which zaps nothing. */
		if (is_ours ? morsel_is_window(morsel) : !morsel_mmap_is_write_locked(view->mm))
			view_drop_resident(view, range);
		/* make_device_exclusive() splits with no flush pending, but holds mmap_lock. */
		if (!is_ours && may_be_huge_split(view, range) &&
		    !morsel_mmap_is_write_locked(view->mm))
			morsel_view_await_writer(process, view);
		fallthrough;
	case MMU_NOTIFY_PROTECTION_VMA:
	case MMU_NOTIFY_SOFT_DIRTY:
		/* We revoke with the range locked, which keeps faults from attaching there. */
		view->is_invalid |= !is_ours;
		morsel_view_unlink(process, view, range->start, range->end, MORSEL_MAX_ORDER,
				   may_sleep);
		if (is_ours && range->start <= view->start && range->end >= view->end)
			WRITE_ONCE(view->is_idle, true);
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
	process->announced = NULL;
	if (range->start <= process->wide_start && range->end >= process->wide_end)
		process->wide_end = 0;
}

/*
 * The notifier's work for a revocation in place, whose @range is within one VMA. It takes the
 * lock of the process only to detach, so that threads which revoke do not take turns.
 */
void morsel_view_flush_in_place(struct morsel_process *process, struct morsel_revocation *zap,
				const struct mmu_notifier_range *range)
{
	bool all = zap->flags & (MORSEL_BATCHED | MORSEL_LEAVES);
	bool must_flush = false, may_write = false;
	struct morsel_view *view;
	unsigned long addr;

	if (zap->flags & MORSEL_LEAVES) {
		guard(mutex)(&process->lock);
		for (addr = range->start; (view = morsel_view_find(process, addr, range->end));
		     addr = view->end)
			morsel_view_unlink(process, view, addr, range->end, 1, true);
	}

	spin_lock(&process->views_lock);
	for (addr = range->start; addr < range->end &&
	     (view = morsel_view_find(process, addr, range->end)); addr = view->end) {
		if (zap->flags & MORSEL_BATCHED) {
			if (view->flushed_batch == zap->lock->number)
				continue;
			view->flushed_batch = zap->lock->number;
		}
		must_flush |= READ_ONCE(view->attached);
		may_write |= view->may_write;
	}
	spin_unlock(&process->views_lock);
	if (must_flush)
		morsel_flush_mapping(range->mm, zap->lock->morsel, may_write,
				     all ? 0 : range->start, all ? ULONG_MAX : range->end);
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
	is_current = view && view->end >= vma->vm_end && !READ_ONCE(view->awaits_writer) &&
		     !morsel_vma_wants_mixedmap(vma, view, false);
	spin_unlock(&process->views_lock);
	return is_current;
}

/*
 * Have one view span @vma: the first that overlaps it if that can grow, or else *@spare. A private
 * view is always new and spans no more, as a write may be under way in the VMAs around.
 */
static struct morsel_view *view_span(struct morsel_process *process, struct vm_area_struct *vma,
				     struct morsel_view **spare, unsigned long *resident)
{
	struct morsel_view *view = morsel_view_find(process, vma->vm_start, vma->vm_end), *other;
	unsigned long end = vma->vm_end;

	if (view && (view->base > vma->vm_start || view->is_private))
		view = NULL;
	while ((other = morsel_view_find(process, view ? view->end : vma->vm_start, vma->vm_end))) {
		(view ?: *spare)->has_writer |= other->has_writer;
		(view ?: *spare)->splits = max((view ?: *spare)->splits, other->splits);
		if (!other->is_private)
			end = max(end, other->end);
		*resident += morsel_view_end(process, other, true);
	}

	spin_lock(&process->views_lock);
	if (view) {
		WRITE_ONCE(view->is_idle, false);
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

/*
 * Give @vma a view; it @is_new in mmap(). Failing, for lack of memory or with a signal pending,
 * postpones attaching.
 */
void morsel_view_renew(struct vm_area_struct *vma, bool is_new)
{
	struct morsel *morsel = morsel_of_vma(vma);
	struct morsel_view *spare __free(kfree) = view_alloc(vma->vm_mm, morsel, GFP_KERNEL);
	struct morsel_process *process = morsel_process_get(vma->vm_mm);
	unsigned long resident = 0;
	bool wants_mixedmap;

	if (!spare || !process)
		return;
	spare->pgoff = vma->vm_pgoff;
	spare->is_private = morsel_vma_is_private(vma);
	spare->may_write = vma->vm_flags & VM_MAYWRITE && !spare->is_private;

	scoped_guard(mutex, &process->lock) {
		struct morsel_view *view = view_span(process, vma, &spare, &resident);

		/* A zap may have passed the notifier while no view was there. */
		view->is_invalid = true;
		WRITE_ONCE(view->awaits_writer, false);
		morsel_view_is_stable(view);
		wants_mixedmap = morsel_vma_wants_mixedmap(vma, view, is_new);
	}
	if (wants_mixedmap)
		vm_flags_set(vma, VM_MIXEDMAP);
	morsel_rss_add(vma->vm_mm, vma->vm_start, resident);
}
