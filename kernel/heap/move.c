// SPDX-License-Identifier: GPL-2.0
/*
 * mremap() that moves a piece of a heap. Its frames move to their new index, pinned ones too.
 * Linux announces the old range to the notifier, and then calls ->mremap() with the new VMA.
 */
#include "heap/heap.h"

/*
 * For MMU_NOTIFY_UNMAP, under mmap_lock: whether @range is being moved. If it is being removed,
 * its VMAs have been detached. A move may announce some unmapped pages before its own. A failed
 * fork looks like a move in the child, which exits next.
 */
bool morsel_heap_note_move(struct morsel_heap *heap, const struct mmu_notifier_range *range)
{
	struct vm_area_struct *vma = NULL;
	struct morsel_move *move = &heap->move;

	if (atomic_read(&heap->mm->mm_users))
		vma = find_vma_intersection(heap->mm, range->start, range->end);
	if (!morsel_vma_heap(vma) || morsel_vma_is_detached(vma)) {
		move->pages = 0;
		return false;
	}
	move->start = max(range->start, vma->vm_start);
	move->pages = PFN_DOWN(min(range->end, vma->vm_end) - move->start);
	move->pgoff = vma->vm_pgoff + PFN_DOWN(move->start - vma->vm_start);
	return true;
}

typedef int visitor(struct morsel_lock *lock, pgoff_t from, pgoff_t to, pgoff_t pages);

/* Call @visit for each piece that has a frame, and lies within one leaf table on either side. */
static int walk_pieces(struct morsel_lock *lock, pgoff_t from, pgoff_t to, pgoff_t pages,
		       visitor *visit)
{
	pgoff_t last = from + pages - 1, shift = to - from;
	int err = 0;

	while (!err && from <= last) {
		from = morsel_tree_seek(&lock->morsel->tree, from, last, true);
		if (from > last)
			break;
		to = from + shift;
		pages = min(morsel_node_last(1, from, last) - from,
			    morsel_node_last(1, to, ULONG_MAX) - to) + 1;
		err = visit(lock, from, to, pages);
		from += pages;
	}
	return err;
}

static int prepare_piece(struct morsel_lock *lock, pgoff_t from, pgoff_t to, pgoff_t pages)
{
	struct morsel_node leaf = { .order = 1 };

	return morsel_heap_own_leaf(lock, from) ?: morsel_heap_own_leaf(lock, to) ?:
	       morsel_tree_populate(&lock->morsel->tree, to, MORSEL_MAX_ORDER, &leaf);
}

static int move_piece(struct morsel_lock *lock, pgoff_t from, pgoff_t to, pgoff_t pages)
{
	struct morsel_tree *tree = &lock->morsel->tree;
	struct morsel_node from_leaf = morsel_tree_find(tree, from, 1);
	struct morsel_node to_leaf = morsel_tree_find(tree, to, 1);

	for (; pages--; from++, to++) {
		struct morsel_node frame = morsel_table_child(from_leaf, from);

		if (!frame.entry)
			continue;
		morsel_node_replace(tree, from_leaf, from, (struct morsel_node){ 0 });
		morsel_frame_disown(tree, from, frame);
		morsel_frame_claim(tree->owner, to, morsel_entry_page(frame.entry));
		WARN_ON_ONCE(!morsel_node_fill(tree, to_leaf, to, frame));
	}
	return 0;
}

/* All or nothing. */
static int move_frames(struct morsel *morsel, pgoff_t from, pgoff_t to, pgoff_t pages)
{
	struct morsel_lock lock;
	int err;

	morsel_lock(&lock, morsel, min(from, to), max(from, to) + pages - 1, MORSEL_HEAP_LOCK);
	morsel_heap_detach(&lock, from, from + pages - 1);
	err = walk_pieces(&lock, from, to, pages, prepare_piece) ?:
	      walk_pieces(&lock, from, to, pages, move_piece);
	morsel_unlock(&lock);
	return err;
}

/* ->mremap(). Linux may have merged @vma with its neighbours, and undoes the move on an error. */
int morsel_heap_mremap(struct vm_area_struct *vma)
{
	struct morsel_heap *heap = vma->vm_private_data;
	unsigned int tries = 0;
	struct morsel_move move;
	pgoff_t offset, to;
	int err;

	if (!heap)
		return 0;
	move = heap->move;
	heap->move.pages = 0;
	offset = move.pgoff - vma->vm_pgoff;
	/* With an old length of 0 nothing moves. Linux refuses that for anonymous memory too. */
	if (!move.pages || offset >= vma_pages(vma) || move.pages > vma_pages(vma) - offset)
		return -EINVAL;
	to = PFN_DOWN(vma->vm_start) + offset;
	/* Growing in place may have taken the old VMA past the last index. */
	if (max(PFN_DOWN(move.start), to) + move.pages - 1 > MORSEL_LAST_INDEX)
		return -ENOMEM;
	do {
		err = move_frames(heap->morsel, PFN_DOWN(move.start), to, move.pages);
	} while (err == -ENOMEM && !morsel_heap_make_room(&tries, NULL));
	return err;
}
