// SPDX-License-Identifier: GPL-2.0
/*
 * Sparing idle processes the zap for each copy on write.
 *
 * A snapshot zaps every mapping, which tells KVM too. Until a mapping attaches again, it can reach
 * a frame only by a private PTE. If the frame has none, a zap there has nothing to do.
 */
#include <linux/interval_tree_generic.h>

#include "map/view.h"

static pgoff_t vma_first_index(struct vm_area_struct *vma)
{
	return vma->vm_pgoff;
}

static pgoff_t vma_last_index(struct vm_area_struct *vma)
{
	return vma->vm_pgoff + vma_pages(vma) - 1;
}

/* Linux does not export vma_interval_tree_foreach(). */
INTERVAL_TREE_DEFINE(struct vm_area_struct, shared.rb, unsigned long, shared.rb_subtree_last,
		     vma_first_index, vma_last_index, static __maybe_unused, mappers)

/* The caller has the range locked exclusively, which keeps the process from attaching it. */
static bool is_idle(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct morsel_process *process;
	struct morsel_view *view;
	bool idle;

	/* The process may be exiting. */
	guard(rcu)();
	process = morsel_process_find(mm);
	if (!process)
		return true;
	/* Where a view has ended, KVM may not have been told. */
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, start, end);
	idle = view && view->start <= start && view->end >= end && READ_ONCE(view->is_idle);
	spin_unlock(&process->views_lock);
	return idle;
}

/*
 * unmap_mapping_pages() for a revocation with MORSEL_NO_PTES. Returns false if the caller needs
 * that call after all: a zap through a stand-in would drop the markers of userfaultfd, and a
 * private PTE that another zap has cleared may still be in a TLB.
 */
bool morsel_zap_attached(struct address_space *mapping, pgoff_t first, pgoff_t last)
{
	struct vm_area_struct *vma;

	guard(rwsem_read)(&mapping->i_mmap_rwsem);
	/* Pairs with the atomic that has lowered the map count, after making the flush pending. */
	smp_rmb();
	for (vma = mappers_iter_first(&mapping->i_mmap, first, last); vma;
	     vma = mappers_iter_next(vma, first, last)) {
		pgoff_t from = max(first, vma->vm_pgoff), to = min(last, vma_last_index(vma));
		unsigned long start = vma->vm_start + ((from - vma->vm_pgoff) << PAGE_SHIFT);
		unsigned long size = (to - from + 1) << PAGE_SHIFT;

		if (mm_tlb_flush_pending(vma->vm_mm))
			return false;
		/* A private mapping attaches from a leaf mirror, and none covers the range. */
		if (morsel_vma_is_private(vma) || is_idle(vma->vm_mm, start, start + size))
			continue;
		if (userfaultfd_armed(vma))
			return false;
		morsel_zap_by_linux(vma->vm_mm, start, size);
		cond_resched();
	}
	return true;
}
