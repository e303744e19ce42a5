// SPDX-License-Identifier: GPL-2.0
/*
 * Which shared VMAs have VM_MIXEDMAP. It keeps away walkers that do not call the notifier in time:
 *
 * - MADV_GUARD_INSTALL calls none. Where Linux has that, every slot needs the flag.
 * - userfaultfd and NUMA balancing call it when they are inside a slot of order 3 or 4 already.
 *
 * But Linux neither merges nor locks such a VMA. So only one that could hold such a slot gets the
 * flag, and a mapping that is split too often loses it, lest the process run out of VMAs.
 *
 * A private mapping never has it, as mlock() would then leave its copied pages to be swapped. It
 * attaches only leaf tables, and where Linux has guard regions only those without an empty entry.
 */
#include "map/slot.h"
#include "map/view.h"

/* Where the flag is only for slots of orders 3 and 4, losing it costs little. */
#define MAX_SPLITS	(MORSEL_LINUX_HAS_GUARDS ? 1024 : 0)

static bool holds_slot(struct vm_area_struct *vma, unsigned int order)
{
	return ALIGN(vma->vm_start, morsel_slot_size(order)) + morsel_slot_size(order) <=
	       vma->vm_end;
}

/* Whether @vma, given the flag, is fit for slots of orders 3 and 4. */
bool morsel_vma_may_be_wide(struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_MAYWRITE && morsel_userfaultfd_refuses_mixedmap();
}

/* The caller holds either lock of the process. mmap() takes VM_LOCKED from a VMA that @is_new. */
bool morsel_vma_wants_mixedmap(struct vm_area_struct *vma, struct morsel_view *view, bool is_new)
{
	if (vma->vm_flags & VM_MIXEDMAP || view->is_private || userfaultfd_armed(vma) ||
	    view->splits > MAX_SPLITS)
		return false;
	if (MORSEL_LINUX_HAS_GUARDS)
		return holds_slot(vma, 1) && (is_new || !(vma->vm_flags & VM_LOCKED)) &&
		       IS_ALIGNED(vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT), PMD_SIZE) &&
		       !morsel_vma_may_have_guards(vma);
	return holds_slot(vma, 3) && morsel_vma_may_be_wide(vma) && !(vma->vm_flags & VM_LOCKED) &&
	       morsel_height(view->morsel, 0) > 2 && !morsel_has_huge(view->morsel);
}

/* ->may_split(). The notifier does not hear of a split, and a slot may lie across the pieces. */
int morsel_vma_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	struct morsel_process *process;
	bool keeps_flag = false;

	if (!(vma->vm_flags & VM_MIXEDMAP))
		return 0;
	process = morsel_process_find(vma->vm_mm);
	if (process) {
		struct morsel_view *view;

		guard(mutex)(&process->lock);
		spin_lock(&process->views_lock);
		view = morsel_view_find(process, vma->vm_start, vma->vm_end);
		if (view && view->splits <= MAX_SPLITS)
			keeps_flag = ++view->splits <= MAX_SPLITS;
		spin_unlock(&process->views_lock);
	}
	if (!keeps_flag) {
		/* This locks the VMA, so nobody walks it until the slots are gone too. */
		vm_flags_clear(vma, VM_MIXEDMAP);
		morsel_views_detach(vma->vm_mm, vma->vm_start, vma->vm_end);
	}
	return 0;
}
