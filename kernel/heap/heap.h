/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap: the morsel behind all the private mappings of /dev/morsel in one process. They behave
 * as anonymous memory, and fork() gives the child a snapshot.
 *
 * The index of a frame is its address, in pages. A frame lies only where a VMA of the heap does.
 * No file leads to the morsel, so only faults, the notifier and the VMA operations of that one
 * process change it, and revoking concerns no other.
 *
 * The notifier takes the range lock, and so nothing may reclaim under that. Whoever finds no
 * memory there unlocks, calls morsel_heap_make_room(), and tries again.
 */
#ifndef MORSEL_HEAP_HEAP_H
#define MORSEL_HEAP_HEAP_H

#include "map/view.h"

#define MORSEL_HEAP_GFP	((MORSEL_NODE_GFP & ~__GFP_DIRECT_RECLAIM) | __GFP_NOWARN)

/**
 * struct morsel_move - what mremap() is moving
 * @start: the first address that it leaves
 * @pages: how many pages, or 0 if no move is under way
 * @pgoff: the offset of @start in its VMA, which the new VMA keeps
 */
struct morsel_move {
	unsigned long start;
	unsigned long pages;
	pgoff_t pgoff;
};

/**
 * struct morsel_heap - the heap of one process; each of its VMAs has this as vm_private_data
 * @mm: the process
 * @morsel: its frames
 * @notifier: that of the process
 * @is_forking: fork() has locked its VMAs, and uses the tree without the range lock. Written
 *	with all locked exclusively.
 * @failed_child: the morsel_mm_id() of the last child that got no heap; guarded by mmap_lock
 * @move: guarded by mmap_lock
 * @announced: counts the changes of entries that Linux has announced, anywhere in the process
 * @finished: a value of @announced up to which all those are known to have ended
 * @migrations: counts those of @announced by which a driver migrates pages of the heap
 * @migrated: a value of @migrations up to which all those are known to have ended
 * @repay: see morsel_heap_force_leaf()
 * @vnode: an inode that nothing can open. It gives futexes in the frames their key.
 */
struct morsel_heap {
	struct mm_struct *mm;
	struct morsel *morsel;
	struct mmu_interval_notifier *notifier;
	bool is_forking;
	u64 failed_child;
	struct morsel_move move;
	atomic_long_t announced;
	long finished;
	atomic_t migrations;
	int migrated;
	struct work_struct repay;
	struct morsel_vnode vnode;
};

/**
 * struct morsel_heap_fault - one fault
 * @vmf: from Linux
 * @heap: of its VMA
 * @index: of its frame
 * @end: after the holes that the short way fills; see morsel_heap_run_end()
 * @write: the frame must be the heap's own
 * @lock: on the leaf table, unless the fault takes the short way
 */
struct morsel_heap_fault {
	struct vm_fault *vmf;
	struct morsel_heap *heap;
	pgoff_t index;
	pgoff_t end;
	bool write;
	struct morsel_lock lock;
};

static inline struct morsel_node morsel_heap_leaf(struct morsel_heap_fault *fault)
{
	return morsel_tree_find(&fault->heap->morsel->tree, fault->index, 1);
}

/* Whether a driver may be walking the tables, which must find no entry of any kind. */
static inline bool morsel_heap_is_migrating(struct morsel_heap *heap)
{
	return atomic_read(&heap->migrations) != READ_ONCE(heap->migrated);
}

/*
 * A function that takes a struct morsel_lock needs that exclusive, and its range to lie in it. Only
 * a fault's lock separates joint tables. Nothing under one has been mapped since the last fork.
 */
#define MORSEL_HEAP_LOCK	(MORSEL_EXCLUSIVE | MORSEL_KEEP_JOINT)

static inline struct morsel_heap *morsel_heap_of(struct morsel_lock *lock)
{
	return container_of(morsel_vnode(lock->morsel->owner.mapping), struct morsel_heap, vnode);
}

/* Whether @slot points to @table. Linux may clear the accessed bit of an upper entry. */
static inline bool morsel_slot_holds(const u64 *slot, struct morsel_node table)
{
	return table.entry && !((READ_ONCE(*slot) ^ table.entry) & MORSEL_PHYS_MASK);
}

/* entries.c */
bool morsel_heap_is_stable(struct morsel_heap *heap);
bool morsel_heap_attach(struct morsel_lock *lock, struct vm_fault *vmf, struct morsel_node leaf);
bool morsel_heap_copy_entries(struct vm_fault *vmf, struct morsel_node leaf, pgoff_t first,
			      pgoff_t last);
u64 morsel_heap_own_entry(struct vm_fault *vmf);
bool morsel_heap_has_marker(struct vm_fault *vmf);
void morsel_heap_detach(struct morsel_lock *lock, pgoff_t first, pgoff_t last);
void morsel_heap_detach_all(struct morsel_lock *lock);
void morsel_heap_zap(struct morsel_lock *lock, pgoff_t first, pgoff_t last);
void morsel_heap_revoke(struct morsel_lock *lock, pgoff_t first, pgoff_t last);
void morsel_heap_unmap_page(struct morsel_lock *lock, struct vm_fault *vmf);

/* fault.c */
vm_fault_t morsel_heap_fault(struct vm_fault *vmf);

/* fork.c */
void morsel_heap_open(struct vm_area_struct *vma);

/* heap.c */
struct morsel_heap *morsel_heap_create(struct mm_struct *mm);
int morsel_heap_publish(struct morsel_heap *heap);
struct morsel_heap *morsel_vma_heap(struct vm_area_struct *vma);
struct vm_area_struct *morsel_heap_next_vma(struct morsel_heap *heap, struct vma_iterator *vmi);

/* memory.c */
struct page *morsel_heap_alloc(struct morsel_heap_fault *fault, pgoff_t index, gfp_t gfp);
int morsel_heap_make_room(unsigned int *tries, struct vm_fault *fault);
void morsel_heap_repay(struct work_struct *work);
void morsel_heap_force_leaf(struct morsel_lock *lock, pgoff_t index);

/* move.c */
bool morsel_heap_note_move(struct morsel_heap *heap, const struct mmu_notifier_range *range);
int morsel_heap_mremap(struct vm_area_struct *vma);

/* unshare.c */
int morsel_heap_own_leaf(struct morsel_lock *lock, pgoff_t index);
pgoff_t morsel_heap_run_end(struct morsel_heap_fault *fault, struct morsel_node leaf);
int morsel_heap_own_frame(struct morsel_heap_fault *fault, bool *around);

#endif /* MORSEL_HEAP_HEAP_H */
