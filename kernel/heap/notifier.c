// SPDX-License-Identifier: GPL-2.0
/*
 * What Linux announces for a heap. Everything detaches. munmap(), MAP_FIXED, MADV_DONTNEED, exit
 * and exec also free the frames, as no VMA operation tells of all of those.
 */
#include "heap/heap.h"
#include "map/slot.h"
#include "morsel/revoke.h"

/* Whether the process has no entry from @index on, up to @last or the end of the slot. */
static bool has_no_entry(struct mm_struct *mm, pgoff_t index, pgoff_t last)
{
	size_t entries = morsel_node_last(1, index, last) - index + 1;
	struct morsel_slot slot = { .order = 1 };
	struct morsel_node own = { .order = 1 };

	guard(rcu)();
	own.entry = morsel_slot_walk(mm, PFN_PHYS(index), &slot);
	if (!(own.entry & MORSEL_ENTRY_PRESENT) || morsel_entry_is_ours(own.entry))
		return !own.entry;
	return !memchr_inv(morsel_table_slot(own, index), 0, entries * sizeof(u64));
}

/* How far a zap may go from the frame at @index, without meeting an entry of another mapping. */
static pgoff_t zap_end(struct morsel_heap *heap, pgoff_t index, pgoff_t last)
{
	struct morsel_tree *tree = &heap->morsel->tree;

	if (!has_no_entry(heap->mm, index, last))
		return morsel_tree_seek(tree, index, morsel_node_last(1, index, last), false);
	do {
		index = morsel_node_last(1, index, last) + 1;
	} while (index <= last && morsel_tree_find(tree, index, 1).entry &&
		 has_no_entry(heap->mm, index, last));
	return index;
}

/*
 * Zap the frames in a range that is being unmapped. Other mappings may lie between them, but are
 * being removed too, and so gain no entry.
 */
static void zap_frames(struct morsel_lock *lock, pgoff_t index, pgoff_t last)
{
	struct morsel_tree *tree = &lock->morsel->tree;

	while (index <= last && (index = morsel_tree_seek(tree, index, last, true)) <= last) {
		pgoff_t end = morsel_node_last(2, index, last) + 1;

		if (!morsel_tree_is_joint(tree, index)) {
			end = zap_end(morsel_heap_of(lock), index, end - 1);
			morsel_heap_zap(lock, index, end - 1);
		}
		index = end;
	}
}

/* A shared leaf table cannot be cut, so one at an edge is copied if it has frames in the range. */
static void own_edge(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel_tree *tree = &lock->morsel->tree;

	if (last - first == MORSEL_SLOTS - 1 || morsel_tree_seek(tree, first, last, true) > last)
		return;
	morsel_heap_force_leaf(lock, first);
	morsel_leaf_note_hole(morsel_tree_find(tree, first, 1));
}

static void discard(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	pgoff_t end = morsel_node_last(1, first, last);

	own_edge(lock, first, end);
	if (end < last)
		own_edge(lock, ALIGN_DOWN(last, MORSEL_SLOTS), last);
	morsel_tree_evict(&lock->morsel->tree, first, last, true);
}

/* Nothing walks an upper table of a heap without a lock, so they go if that holds nobody up. */
static void free_tables(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel_lock all;

	if (!morsel_trylock(&all, lock->morsel, 0, ULONG_MAX, MORSEL_HEAP_LOCK))
		return;
	morsel_tree_evict(&lock->morsel->tree, first, last, false);
	morsel_unlock(&all);
}

/* Whoever announces a range in one VMA keeps that in place. Any other VMA may come and go. */
static bool is_in_one_vma(struct morsel_heap *heap, const struct mmu_notifier_range *range)
{
	struct vm_area_struct *vma;

	guard(rcu)();
	vma = vma_lookup(heap->mm, range->start);
	return morsel_vma_heap(vma) == heap && range_in_vma(vma, range->start, range->end);
}

/*
 * A zap of the heap counts as a pending flush, and keeps to one VMA. Linux announces the same
 * event for all of a slot in which it would split a huge entry. That is either at the new end of a
 * VMA, with mmap_lock held for writing, or for a folio of another mapping in the slot.
 */
static bool is_zap(struct morsel_heap *heap, const struct mmu_notifier_range *range)
{
	return range->event == MMU_NOTIFY_CLEAR && mm_tlb_flush_pending(heap->mm) &&
	       !morsel_is_mmap_writer(heap->mm) && is_in_one_vma(heap, range);
}

/* Each zap here is for KVM, whose notifier Linux calls after ours: too late for the frames. */
static void invalidate(struct morsel_lock *lock, const struct mmu_notifier_range *range,
		       pgoff_t first, pgoff_t last, bool empties)
{
	morsel_heap_detach(lock, first, last);
	if (empties) {
		morsel_heap_zap(lock, first, last);
	} else if (range->event == MMU_NOTIFY_RELEASE) {
		zap_frames(lock, first, last);
		morsel_destroy_tree(lock->morsel);
	} else if (range->event == MMU_NOTIFY_UNMAP) {
		zap_frames(lock, first, last);
		discard(lock, first, last);
		free_tables(lock, first, last);
	} else if (is_zap(morsel_heap_of(lock), range)) {
		morsel_heap_zap(lock, first, last);
		discard(lock, first, last);
	}
}

/*
 * migrate_vma_setup() would replace an entry of any kind by one that nothing could restore, and it
 * has no flush pending. So faults wait for its end. Returns whether @range is for that.
 */
static bool note_migration(struct morsel_heap *heap, const struct mmu_notifier_range *range,
			   unsigned long seq)
{
	if (range->event != MMU_NOTIFY_MIGRATE || !is_in_one_vma(heap, range))
		return false;
	mmu_interval_set_seq(heap->notifier, seq);
	/* Pairs with await_migrations(). */
	atomic_inc_return(&heap->migrations);
	return true;
}

/* The notifier's work, for any range of the process. Returns false if it would have to sleep. */
bool morsel_heap_invalidate(struct morsel_heap *heap, const struct mmu_notifier_range *range,
			    unsigned long seq)
{
	pgoff_t first = PFN_DOWN(range->start), last = PFN_DOWN(range->end - 1);
	struct morsel_lock lock;
	/* The frames stay, but no entry may. */
	bool empties;

	/* Only the OOM reaper may not sleep. It goes by VMAs. */
	if (!mmu_notifier_range_blockable(range))
		return !is_in_one_vma(heap, range);
	/* fork() announces the first when the cut has detached everything. */
	if (range->event == MMU_NOTIFY_PROTECTION_PAGE || morsel_current_zap(heap->morsel))
		return true;
	if (range->event == MMU_NOTIFY_UNMAP) {
		empties = morsel_heap_note_move(heap, range);
		if (empties) {
			first = PFN_DOWN(heap->move.start);
			last = first + heap->move.pages - 1;
		}
	} else {
		empties = note_migration(heap, range, seq);
		/* Pairs with morsel_heap_is_stable(). What is unmapped takes no fault any more. */
		atomic_long_inc_return(&heap->announced);
	}
	last = min_t(pgoff_t, last, MORSEL_LAST_INDEX);
	if (first > last)
		return true;

	morsel_lock(&lock, heap->morsel, first, last, MORSEL_HEAP_LOCK);
	/* During a fork this is reclaim or the like, in another mapping. */
	if (!heap->is_forking && morsel_tree_seek_leaf(&heap->morsel->tree, first, last) <= last)
		invalidate(&lock, range, first, last, empties);
	morsel_unlock(&lock);
	return true;
}
