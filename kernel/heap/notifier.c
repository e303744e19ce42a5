// SPDX-License-Identifier: GPL-2.0
/*
 * What Linux announces for a heap. Everything detaches. munmap(), MAP_FIXED, MADV_DONTNEED, exit
 * and exec also free the frames, as no VMA operation tells of all of those.
 */
#include <linux/delay.h>

#include "heap/heap.h"
#include "map/slot.h"
#include "morsel/revoke.h"

static bool slot_is_empty(struct mm_struct *mm, pgoff_t index)
{
	struct morsel_slot slot = { .order = 1 };

	guard(rcu)();
	return !morsel_slot_walk(mm, PFN_PHYS(index), &slot);
}

/* How far a zap may go from the frame at @index, without meeting an entry of another mapping. */
static pgoff_t zap_end(struct morsel_heap *heap, pgoff_t index, pgoff_t last)
{
	struct morsel_tree *tree = &heap->morsel->tree;

	if (!slot_is_empty(heap->mm, index))
		return morsel_tree_seek(tree, index, morsel_node_last(1, index, last), false);
	do {
		index = morsel_node_last(1, index, last) + 1;
	} while (index <= last && morsel_tree_find(tree, index, 1).entry &&
		 slot_is_empty(heap->mm, index));
	return index;
}

/*
 * Linux calls KVM's notifier after ours, too late for frames that we free or move. Other mappings
 * may lie between the frames, but are being removed, and so gain no entry.
 */
static void zap_frames(struct morsel_lock *lock, pgoff_t index, pgoff_t last)
{
	pgoff_t end;

	while (index <= last) {
		end = zap_end(morsel_heap_of(lock), index, last);
		morsel_heap_zap(lock, index, end - 1);
		index = end > last ? end : morsel_tree_seek(&lock->morsel->tree, end, last, true);
	}
}

/* A shared leaf table cannot be cut. The notifier can neither reclaim nor fail, so it waits. */
static void own_edge(struct morsel_lock *lock, pgoff_t index)
{
	unsigned int flags;

	if (!morsel_heap_own_leaf(lock, index))
		return;
	flags = memalloc_noreclaim_save();
	while (morsel_heap_own_leaf(lock, index))
		fsleep(USEC_PER_MSEC);
	memalloc_noreclaim_restore(flags);
}

static void discard(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	if (first % MORSEL_SLOTS)
		own_edge(lock, first);
	if ((last + 1) % MORSEL_SLOTS)
		own_edge(lock, last);
	morsel_tree_evict(&lock->morsel->tree, first, last, true);
}

/* Nothing walks an upper table of a heap without a lock, so they go if that holds nobody up. */
static void free_tables(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel_lock all;
	bool has_all = morsel_trylock(&all, lock->morsel, 0, ULONG_MAX, MORSEL_EXCLUSIVE);

	morsel_tree_evict(&lock->morsel->tree, first, last, !has_all);
	if (has_all)
		morsel_unlock(&all);
}

/*
 * Where the heap has frames, two things announce MMU_NOTIFY_CLEAR. One is a zap, which counts as a
 * pending flush. The other splits a huge entry that might lie at the new end of a VMA; that is the
 * one which holds mmap_lock for writing.
 */
static bool is_zap(const struct mmu_notifier_range *range)
{
	return range->event == MMU_NOTIFY_CLEAR && mm_tlb_flush_pending(range->mm) &&
	       !morsel_is_mmap_writer(range->mm);
}

static void invalidate(struct morsel_lock *lock, const struct mmu_notifier_range *range,
		       pgoff_t first, pgoff_t last, bool is_move)
{
	bool unmaps = !is_move && (range->event == MMU_NOTIFY_UNMAP ||
				   range->event == MMU_NOTIFY_RELEASE);
	struct morsel_tree *tree = &lock->morsel->tree;
	pgoff_t index;

	morsel_heap_detach(lock, first, last);
	if (!unmaps && !is_move && !is_zap(range))
		return;
	index = morsel_tree_seek(tree, first, last, true);
	zap_frames(lock, index, last);
	if (index <= last && !is_move)
		discard(lock, first, last);
	if (unmaps)
		free_tables(lock, first, last);
}

/* The notifier's work, for any range of the process. Returns false if it would have to sleep. */
bool morsel_heap_invalidate(struct morsel_heap *heap, const struct mmu_notifier_range *range)
{
	pgoff_t first = PFN_DOWN(range->start), last = PFN_DOWN(range->end - 1);
	struct morsel_lock lock;
	bool is_move;

	/* Only the OOM reaper may not sleep. It holds mmap_lock, and goes by VMAs. */
	if (!mmu_notifier_range_blockable(range))
		return !morsel_vma_heap(vma_lookup(range->mm, range->start));
	/* fork() announces the first when the cut has detached everything. */
	if (range->event == MMU_NOTIFY_PROTECTION_PAGE || morsel_current_zap(heap->morsel))
		return true;
	is_move = range->event == MMU_NOTIFY_UNMAP && morsel_heap_note_move(heap, range);
	last = min_t(pgoff_t, last, MORSEL_LAST_INDEX);
	if (first > last)
		return true;

	/* What is unmapped takes no fault any more. Pairs with morsel_heap_is_stable(). */
	if (range->event != MMU_NOTIFY_UNMAP)
		atomic_long_inc_return(&heap->announced);
	morsel_lock(&lock, heap->morsel, first, last, MORSEL_EXCLUSIVE);
	/* Then this is reclaim or the like, in another mapping. */
	if (!heap->is_forking && morsel_tree_seek_leaf(&heap->morsel->tree, first, last) <= last)
		invalidate(&lock, range, first, last, is_move);
	morsel_unlock(&lock);
	return true;
}
