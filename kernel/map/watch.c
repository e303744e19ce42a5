// SPDX-License-Identifier: GPL-2.0
/*
 * Watching writes: giving VMAs ->page_mkwrite(), and taking it away again.
 *
 * Without that operation Linux makes a read-only entry writable by itself, and with it Linux
 * refuses long-term pins. So a VMA has it only while morsel_vma_needs_mkwrite(). A window always
 * has it, and so has a persistent morsel: its new frames are read-only until they are flushed.
 *
 * Linux merges VMAs whatever their operations. A VMA therefore gets read-only entries only once
 * all that map the file in its process have the operation. morsel_all_watching_ops records that.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "map/view.h"
#include "morsel/revoke.h"

/* Linux does not export vma_interval_tree_foreach(). */
static struct vm_area_struct *next_mapper(struct address_space *mapping, struct vm_area_struct *vma)
{
	return rb_entry_safe(vma ? rb_next(&vma->shared.rb) : rb_first_cached(&mapping->i_mmap),
			     struct vm_area_struct, shared.rb);
}

static void vma_watch(struct vm_area_struct *vma, const struct vm_operations_struct *ops)
{
	WRITE_ONCE(vma->vm_ops, ops);
	/* vma_set_page_prot(). NUMA balancing rebuilds entries with these rights, unasked. */
	if (ops == &morsel_all_watching_ops)
		WRITE_ONCE(vma->vm_page_prot, vm_get_page_prot(vma->vm_flags & ~VM_SHARED));
}

/* Give @ops to the shared VMAs of @mapping in @mm, or in all processes if that is NULL. */
static void set_ops(struct address_space *mapping, struct mm_struct *mm,
		    const struct vm_operations_struct *ops)
{
	struct vm_area_struct *vma = NULL;

	morsel_assert_locked(morsel_of(mapping));
	i_mmap_lock_read(mapping);
	while ((vma = next_mapper(mapping, vma))) {
		if ((!mm || vma->vm_mm == mm) && morsel_vma_is_shared(vma) &&
		    READ_ONCE(vma->vm_ops) != &morsel_all_watching_ops)
			vma_watch(vma, ops);
		cond_resched();
	}
	i_mmap_unlock_read(mapping);
}

/*
 * The mappings of a morsel or a grant have come to need the operation. A fault that entered the
 * tables before their detach may come upon a protected entry. Gaining operations needs no lock.
 */
void morsel_watch_writes(struct address_space *mapping)
{
	if (!morsel_is_persistent(morsel_of(mapping)))
		set_ops(mapping, NULL, &morsel_watching_ops);
}

/*
 * Called before a fault can make a read-only entry. morsel_watch_writes() misses a VMA that
 * is being made, and none is under mmap_lock. Returns false if the fault must take that lock.
 */
bool morsel_vma_watch_writes(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;

	if (morsel_vma_is_private(vma) || vmf->flags & FAULT_FLAG_MKWRITE ||
	    !morsel_vma_needs_mkwrite(vma) || READ_ONCE(vma->vm_ops) == &morsel_all_watching_ops)
		return true;
	if (vmf->flags & FAULT_FLAG_VMA_LOCK)
		return false;
	set_ops(vma->vm_file->f_mapping, vma->vm_mm, &morsel_all_watching_ops);
	return true;
}

static bool watches_in_vain(struct vm_area_struct *vma)
{
	return morsel_vma_is_shared(vma) && READ_ONCE(vma->vm_ops) != &morsel_shared_ops &&
	       !morsel_vma_needs_mkwrite(vma);
}

/* Find a live process in which @mapping has such a VMA, and take a reference to it. */
static struct mm_struct *find_watcher(struct address_space *mapping)
{
	struct vm_area_struct *vma = NULL;
	struct mm_struct *mm = NULL;

	i_mmap_lock_read(mapping);
	while ((vma = next_mapper(mapping, vma))) {
		if (watches_in_vain(vma) && !mm_flags_test(MMF_UNSTABLE, vma->vm_mm) &&
		    mmget_not_zero(vma->vm_mm)) {
			mm = vma->vm_mm;
			break;
		}
		cond_resched();
	}
	i_mmap_unlock_read(mapping);
	return mm;
}

static void unwatch_process(struct mm_struct *mm, struct morsel *morsel)
{
	VMA_ITERATOR(vmi, mm, 0);
	struct vm_area_struct *vma;
	struct morsel_lock lock;

	/* A fork that failed leaves a tree that must not be looked at. */
	if (mm_flags_test(MMF_UNSTABLE, mm))
		return;
	for_each_vma(vmi, vma)
		if (morsel_vma_is_shared(vma) && morsel_of_vma(vma) == morsel)
			vma_start_write(vma);

	/* After the locks of the VMAs. It keeps a new snapshot out meanwhile. */
	morsel_lock_all(&lock, morsel, MORSEL_SHARED | MORSEL_KEEP_JOINT);
	vma_iter_set(&vmi, 0);
	for_each_vma(vmi, vma)
		if (watches_in_vain(vma) && morsel_of_vma(vma) == morsel)
			WRITE_ONCE(vma->vm_ops, &morsel_shared_ops);
	morsel_unlock(&lock);
}

/*
 * Take ->page_mkwrite() from the mappings of a morsel that shares nothing any more, and of its
 * grants. Linux tests the pointer and then calls it, so this needs each VMA locked.
 */
int morsel_unwatch_writes(struct morsel *morsel)
{
	int err = 0;

	while (!err && !morsel_is_persistent(morsel)) {
		struct mm_struct *mm = find_watcher(morsel->owner.mapping);
		struct morsel_target *target;

		down_read(&morsel->targets_lock);
		list_for_each_entry(target, &morsel->targets, link)
			if (!mm && target->mapping)
				mm = find_watcher(target->mapping);
		up_read(&morsel->targets_lock);
		if (!mm)
			break;

		err = fatal_signal_pending(current) ? -EINTR : mmap_write_lock_killable(mm);
		if (!err) {
			unwatch_process(mm, morsel);
			mmap_write_unlock(mm);
		}
		mmput_async(mm);
	}
	return err;
}
