// SPDX-License-Identifier: GPL-2.0
/* Copy on write in a heap: giving it its own leaf table, and then its own frame. */
#include "heap/heap.h"

/* Give the heap a leaf table of its own at @index, if it has one there. */
int morsel_heap_own_leaf(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel_tree *tree = &lock->morsel->tree;
	struct morsel_node leaf = morsel_tree_find(tree, index, 1);

	morsel_tree_separate(tree, index, index);
	if (!leaf.entry || morsel_leaf_take_back(tree, leaf, ALIGN_DOWN(index, MORSEL_SLOTS)))
		return 0;
	/* Copied entries and KVM may keep what they have: the new table has the same frames. */
	morsel_heap_detach(lock, index, index);
	return morsel_tree_unshare_leaf(tree, index);
}

/* Make the read-only frame at @index writable, if nothing else has it but @held references. */
static bool adopt(struct morsel *morsel, struct morsel_node leaf, pgoff_t index, unsigned int held)
{
	struct morsel_node frame = morsel_table_child(leaf, index);
	struct page *page = morsel_entry_page(frame.entry);

	if (morsel_node_is_shared(frame) || !morsel_frame_is_idle(page, held))
		return false;
	morsel_frame_claim(&morsel->owner, index, page);
	/* More rights need no flush: a stale entry faults, and the fault drops it. */
	frame.entry = morsel_entry_writable(frame.entry);
	morsel_node_replace(&morsel->tree, leaf, index, frame);
	return true;
}

/* Whether a frame in @leaf has another holder. The search starts at @index. */
static bool has_shared_frame(struct morsel_node leaf, pgoff_t index)
{
	pgoff_t end = index + MORSEL_SLOTS;

	for (; index < end; index++) {
		u64 entry = READ_ONCE(*morsel_table_slot(leaf, index));

		if (entry && !(entry & MORSEL_ENTRY_WRITE) && morsel_frame_is_shared(entry))
			return true;
	}
	return false;
}

/*
 * Once the other holders have left all of @leaf, spare its frames a fault each. A child that
 * discards page by page, as Redis's does, must not cause a pass for each. Returns whether it did.
 */
static bool adopt_around(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	pgoff_t index = ALIGN_DOWN(fault->index, MORSEL_SLOTS), end = index + MORSEL_SLOTS;

	if (has_shared_frame(leaf, fault->index))
		return false;
	if (morsel_adopt_named_frames(fault->heap->morsel, leaf, index))
		return true;
	for (; index < end; index++) {
		u64 entry = morsel_table_child(leaf, index).entry;

		if (entry && !(entry & MORSEL_ENTRY_WRITE))
			adopt(fault->heap->morsel, leaf, index, 0);
	}
	return true;
}

/*
 * The index after those that a write fault makes writable. A program that has written two runs'
 * worth of pages in a row gets the rest of an aligned run for one fault, and one flush.
 */
pgoff_t morsel_heap_run_end(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	u64 *slot = morsel_table_slot(leaf, fault->index);
	unsigned int i;

	if (fault->index % MORSEL_SLOTS < 2 * MORSEL_COPY_RUN)
		return fault->index + 1;
	for (i = 1; i <= 2 * MORSEL_COPY_RUN; i++)
		if (!(READ_ONCE(*(slot - i)) & MORSEL_ENTRY_WRITE))
			return fault->index + 1;
	return min(ALIGN(fault->index + 1, MORSEL_COPY_RUN), PFN_DOWN(fault->vmf->vma->vm_end));
}

/* A new frame for @index that is counted, and has the data of @old or else zeroes. */
static int new_frame(struct morsel_heap_fault *fault, pgoff_t index, struct morsel_node old,
		     struct morsel_node *frame)
{
	struct morsel_owner *owner = &fault->heap->morsel->owner;
	struct page *page = morsel_heap_alloc(fault, index,
					      MORSEL_HEAP_GFP & ~(old.entry ? __GFP_ZERO : 0));

	if (!page)
		return -ENOMEM;
	*frame = morsel_page_frame(page);
	if (old.entry && morsel_frame_copy(*frame, old)) {
		morsel_frame_free(owner, page);
		return -EHWPOISON;
	}
	atomic_long_inc(&owner->frames);
	morsel_heap_account(owner->mm, 0, 1);
	return 0;
}

/* Copy the fault's frame, and the shared ones after it in its run. Returns how many, or -errno. */
static int copy_frames(struct morsel_heap_fault *fault, struct morsel_node leaf)
{
	pgoff_t first = fault->index, end = morsel_heap_run_end(fault, leaf);
	struct morsel_tree *tree = &fault->heap->morsel->tree;
	u64 copies[MORSEL_COPY_RUN] __uninitialized, old[MORSEL_COPY_RUN] __uninitialized;
	int count, i, err = 0;

	for (count = 0; first + count < end; count++) {
		struct morsel_node frame = morsel_table_child(leaf, first + count);

		if (count && !(frame.entry && morsel_node_is_shared(frame)))
			break;
		old[count] = frame.entry;
		err = new_frame(fault, first + count, frame, &frame);
		if (err)
			break;
		copies[count] = frame.entry;
	}
	if (!count)
		return err;

	/*
	 * Break before make. One page leaves its table attached. A guard that is installed in the
	 * empty entry meanwhile is overwritten, which will do only for the page that is written.
	 */
	if (count == 1) {
		morsel_node_replace(tree, leaf, first, (struct morsel_node){ 0 });
		morsel_heap_unmap_page(&fault->lock, fault->vmf);
	} else {
		morsel_heap_revoke(&fault->lock, first, first + count - 1);
	}
	for (i = 0; i < count; i++) {
		struct morsel_node frame = { old[i] };

		morsel_node_replace(tree, leaf, first + i, (struct morsel_node){ copies[i] });
		/* So that smaps counts what a parent leaves to its child as Private_Dirty. */
		if (morsel_frame_is_home(tree, first + i, frame))
			folio_set_dirty(page_folio(morsel_entry_page(frame.entry)));
		morsel_frame_release(tree, first + i, frame);
	}
	return count;
}

/* Have a writable frame at the fault's index. Sets *@around if its neighbours have changed. */
int morsel_heap_own_frame(struct morsel_heap_fault *fault, bool *around)
{
	struct morsel *morsel = fault->heap->morsel;
	struct morsel_node leaf = { .order = 1 }, frame;
	u64 own = morsel_heap_own_entry(fault->vmf);
	int count, err = morsel_heap_own_leaf(&fault->lock, fault->index);

	if (err)
		return err;
	/* The zero page, or a PTE that has a reference. */
	if (own && !morsel_pte_is_copied(own))
		morsel_heap_zap(&fault->lock, fault->index, fault->index);
	err = morsel_tree_populate(&morsel->tree, fault->index, MORSEL_MAX_ORDER, &leaf);
	if (err)
		return err;
	frame = morsel_table_child(leaf, fault->index);
	if (frame.entry & MORSEL_ENTRY_WRITE)
		return 0;
	if (!frame.entry) {
		err = new_frame(fault, fault->index, frame, &frame);
		if (!err)
			morsel_node_replace(&morsel->tree, leaf, fault->index, frame);
		return err;
	}

	/* Linux holds a reference to the frame that it has found read-only. */
	if (adopt(morsel, leaf, fault->index, fault->vmf->page == morsel_entry_page(frame.entry))) {
		*around |= adopt_around(fault, leaf);
		return 0;
	}
	count = copy_frames(fault, leaf);
	*around |= count > 1;
	return min(count, 0);
}
