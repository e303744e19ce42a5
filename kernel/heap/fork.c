// SPDX-License-Identifier: GPL-2.0
/*
 * fork(): the child's heap is a snapshot of the parent's, cut inside dup_mmap().
 *
 * Linux locks each VMA as it comes to it, and keeps it locked to the end. A write to a page that
 * it has protected waits for that, so the child gets just the writes that finish before the end.
 * The cut locks and detaches all of the heap at once, which keeps to the same rule.
 */
#include "heap/heap.h"

/* With @is_forking, nobody else uses the tree, so that allocating for it may reclaim. */
static void set_forking(struct morsel_lock *lock, bool is_forking)
{
	morsel_heap_of(lock)->is_forking = is_forking;
	WRITE_ONCE(lock->morsel->owner.gfp, is_forking ? MORSEL_NODE_GFP : MORSEL_HEAP_GFP);
}

/* Leave no entry for Linux to copy, and none through which anyone can write. */
static void freeze(struct morsel_heap *heap)
{
	VMA_ITERATOR(vmi, heap->mm, 0);
	struct vm_area_struct *vma;
	struct morsel_lock lock;

	while ((vma = morsel_heap_next_vma(heap, &vmi)))
		vma_start_write(vma);

	morsel_lock_all(&lock, heap->morsel, MORSEL_HEAP_LOCK);
	morsel_heap_detach_all(&lock);
	vma_iter_set(&vmi, 0);
	while ((vma = morsel_heap_next_vma(heap, &vmi)))
		morsel_heap_zap(&lock, PFN_DOWN(vma->vm_start), PFN_DOWN(vma->vm_end) - 1);
	/* GUP sets this flag before it walks, and the flush has waited for it. */
	heap->morsel->owner.may_be_pinned = mm_flags_test(MMF_HAS_PINNED, heap->mm);
	set_forking(&lock, true);
	morsel_unlock(&lock);
}

static void thaw(struct morsel_heap *heap)
{
	struct morsel_lock lock;

	morsel_lock_all(&lock, heap->morsel, MORSEL_HEAP_LOCK);
	set_forking(&lock, false);
	morsel_unlock(&lock);
}

/* Give @child the frames of @parent from @first up to @end. */
static int share(struct morsel *child, struct morsel *parent, pgoff_t first, pgoff_t end)
{
	struct morsel_clone clone = {
		.to = &child->tree,
		.from = &parent->tree,
		.to_first = first,
		.from_first = first,
		.count = end - first,
		.height = MORSEL_MAX_ORDER,
	};

	if (first >= end)
		return 0;
	if (clone.count > MORSEL_LAST_INDEX) {
		clone.frames = morsel_frames(parent);
		clone.tables = atomic_long_read(&parent->owner.tables);
	}
	return morsel_clone_prepare(&clone) ?: morsel_clone_commit(&clone);
}

/* The same for all but what MADV_DONTFORK keeps from the child. */
static int share_all(struct morsel_heap *child, struct morsel_heap *parent)
{
	VMA_ITERATOR(vmi, parent->mm, 0);
	struct vm_area_struct *vma;
	pgoff_t first = 0;
	int err = 0;

	while (!err && (vma = morsel_heap_next_vma(parent, &vmi))) {
		if (!(vma->vm_flags & VM_DONTCOPY))
			continue;
		err = share(child->morsel, parent->morsel, first, PFN_DOWN(vma->vm_start));
		first = PFN_DOWN(vma->vm_end);
	}
	return err ?: share(child->morsel, parent->morsel, first, MORSEL_LAST_INDEX + 1);
}

/*
 * The child's first act may be MADV_DONTNEED, so its notifier cannot wait for a fault. Registering
 * locks every VMA in the child's tree, where those that Linux has yet to copy are the parent's.
 * That is sound, as this task holds both mmap_locks for writing.
 */
static struct morsel_heap *cut(struct morsel_heap *parent, struct mm_struct *mm)
{
	struct morsel_heap *child = morsel_heap_create(mm);
	int err;

	freeze(parent);
	err = child ? share_all(child, parent) : -ENOMEM;
	thaw(parent);
	if (!err)
		err = morsel_heap_publish(child);
	if (!err)
		return child;

	if (child)
		morsel_heap_destroy(child);
	parent->failed_child = morsel_mm_id(mm);
	if (!fatal_signal_pending(current))
		pr_warn_ratelimited("morselfs: %s[%d] forked, but its heap could not be copied (%pe); the child gets SIGBUS there\n",
				    current->comm, task_pid_nr(current), ERR_PTR(err));
	return NULL;
}

/* ->open(), for the copy of a VMA that fork, a split or mremap has made. It cannot fail. */
void morsel_heap_open(struct vm_area_struct *vma)
{
	struct morsel_heap *parent = vma->vm_private_data;
	struct morsel_process *process;

	if (!parent || parent->mm == vma->vm_mm)
		return;
	process = morsel_process_find(vma->vm_mm);
	vma->vm_private_data = process ? process->heap : NULL;
	if (!vma->vm_private_data && parent->failed_child != morsel_mm_id(vma->vm_mm))
		vma->vm_private_data = cut(parent, vma->vm_mm);
	/* It must not merge with a VMA that has a heap. */
	if (!vma->vm_private_data)
		vm_flags_set(vma, VM_DONTEXPAND);
}
