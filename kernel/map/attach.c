// SPDX-License-Identifier: GPL-2.0
/* Which subtree a fault attaches, and in which slot. link.c does the linking. */
#include <linux/iommu.h>
#include <linux/pkeys.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"
#include "map/slot.h"

/* One fault prepares the leaf tables of up to this many frames. */
#define PREPARE_SPAN	(64 * MORSEL_SLOTS)

/* Whether the subtree of @order at @first has something that only a fault can refuse. */
enum morsel_reason morsel_subtree_obstacle(struct morsel *morsel, pgoff_t first,
					   unsigned int order)
{
	pgoff_t end = morsel_end(morsel);

	/* Through a shared table, a bad frame would be a machine check at each access. */
	if (morsel_is_persistent(morsel) && atomic_read(&morsel->owner.store->bad_blocks))
		return MORSEL_WHY_BAD_BLOCK;
	if (order > 1 && morsel_shows_holes(morsel))
		return MORSEL_WHY_HOLE;
	if (READ_ONCE(morsel->reserved_end) > end && first + morsel_order_frames(order) > end)
		return MORSEL_WHY_PAST_END;
	return MORSEL_NO_REASON;
}

static bool leaf_is_full(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	return leaf.entry && morsel_leaf_is_full(leaf);
}

/* While mappings may have the zero page, only a leaf table without holes is attached. */
bool morsel_leaf_may_be_shown(struct morsel *morsel, pgoff_t index)
{
	return !morsel_shows_holes(morsel) || leaf_is_full(morsel, index);
}

static bool uses_leaf_mirror(struct vm_area_struct *vma)
{
	return morsel_vma_is_private(vma) || vma->vm_flags & VM_EXEC;
}

/*
 * Where Linux has MADV_GUARD_INSTALL, a leaf mirror holds only full leaf tables. That call fills
 * an empty entry of a private mapping unannounced. At any other entry it zaps, which detaches.
 */
static bool has_harmful_hole(struct morsel_fault *fault)
{
	if (MORSEL_LINUX_HAS_GUARDS && uses_leaf_mirror(fault->vmf->vma))
		return !leaf_is_full(fault->mapped, fault->vmf->pgoff);
	return !morsel_leaf_may_be_shown(fault->mapped, fault->vmf->pgoff);
}

/*
 * Slots of orders 3 and 4 have two costs for others. mprotect() on them detaches
 * every process, so they are for those who could do that by punching a hole. And
 * walkers such as smaps go through all their sentinels, 134 million entries for
 * order 4, so a process gets only so many.
 */
static bool may_attach_wide(struct vm_area_struct *vma, unsigned long addr, unsigned int order)
{
	if (!(vma->vm_flags & VM_MIXEDMAP) || !morsel_vma_may_be_wide(vma))
		return false;
	if (order == 3)
		return addr < MORSEL_LOW_ADDRESSES;
	return morsel_slot_top_has_room(vma->vm_mm);
}

/* What keeps the slot of @order around @addr from being attached, if anything does. */
static enum morsel_reason slot_obstacle(struct vm_area_struct *vma, unsigned long addr,
					unsigned int order)
{
	unsigned long size = morsel_slot_size(order), start = ALIGN_DOWN(addr, size);
	pgoff_t frames = morsel_order_frames(order), first;

	if (!IS_ALIGNED(vma->vm_pgoff - PFN_DOWN(vma->vm_start), frames))
		return MORSEL_WHY_MISALIGNED;
	if (start < vma->vm_start || start + size > vma->vm_end)
		return MORSEL_WHY_EDGE;
	first = linear_page_index(vma, start);
	if (morsel_grant_check(morsel_grant_of(vma->vm_file), MORSEL_READ, first,
			       first + frames - 1) ||
	    (order > 2 && !may_attach_wide(vma, addr, order)))
		return MORSEL_WHY_EDGE;
	return morsel_subtree_obstacle(morsel_of_vma(vma), first, order);
}

/* Why a fault cannot attach, as far as that shows without a lock. */
enum morsel_reason morsel_fault_obstacle(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;

	if (vma->vm_end - vma->vm_start < PMD_SIZE || morsel_end(morsel_of_vma(vma)) <= 1)
		return MORSEL_WHY_EDGE;
	/* Shared leaves allow reading, perhaps writing or else executing, and have no key. */
	if (!(vma->vm_flags & (VM_READ | VM_WRITE)) || vma_pkey(vma) ||
	    (vma->vm_flags & VM_EXEC &&
	     (!(~vma->vm_flags & (VM_SHARED | VM_WRITE)) || morsel_is_window(morsel_of_vma(vma)))))
		return MORSEL_WHY_PROTECTION;
	if (userfaultfd_armed(vma))
		return MORSEL_WHY_USERFAULTFD;
	if (mm_valid_pasid(vma->vm_mm))
		return MORSEL_WHY_DEVICE;
	return slot_obstacle(vma, vmf->address, 1);
}

/* Readers get the mirror: fast GUP and KVM ignore the write bit of upper entries. */
struct morsel_tree *morsel_vma_tree(struct vm_area_struct *vma)
{
	struct morsel *morsel = morsel_of_vma(vma);
	bool writes = morsel_vma_writes(vma);

	if (uses_leaf_mirror(vma))
		return &morsel->leaf_mirrors[!!(vma->vm_flags & VM_EXEC)];
	/* A write through a lowered grant must not meet a read-only 2 MiB entry. */
	if (morsel_has_huge(morsel) && writes == !!(vma->vm_flags & VM_WRITE))
		return morsel_huge_tree(morsel, writes);
	return writes ? &morsel->tree : &morsel->mirror;
}

/* If @vma attaches a derived tree, have that lead to the leaf table at @index, which exists. */
static int derive_leaf(struct vm_area_struct *vma, pgoff_t index)
{
	struct morsel_tree *tree = morsel_vma_tree(vma);
	struct morsel *morsel = morsel_of_vma(vma);

	if (tree == &morsel->tree)
		return 0;
	if (uses_leaf_mirror(vma))
		return morsel_update_leaf_mirror(morsel, index, vma->vm_flags & VM_EXEC);
	if (MORSEL_HAS_HUGE && tree != &morsel->mirror)
		return morsel_huge_derive(morsel, index, morsel_vma_writes(vma));
	return morsel_update_mirror(morsel, index);
}

/* The same for the fault's frame. */
int morsel_fault_derive(struct morsel_fault *fault)
{
	if (morsel_is_window(fault->mapped))
		return morsel_window_derive(fault);
	if (!morsel_tree_find(&fault->mapped->tree, fault->index, 1).entry)
		return 0;
	return derive_leaf(fault->vmf->vma, fault->index);
}

/* Attach the node of @order that @tree has for @addr, if it has one. Its range is locked. */
static int attach_node(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_tree *tree, unsigned int order)
{
	pgoff_t index = linear_page_index(vma, addr);
	struct morsel_node node = morsel_tree_find(tree, index, order);

	if (!node.entry || !morsel_leaf_may_be_shown(morsel_of_vma(vma), index))
		return 0;
	/* A derived tree has no exposed leaf table. */
	if (order == 1 && !tree->is_mirror && !tree->has_links && !morsel_leaf_protect(node))
		return 0;
	return morsel_view_attach(process, vma, addr, node);
}

/*
 * Whether the subtree of @order at @index may have an exposed leaf table. Those are protected
 * one by one as they are attached, which keeps each fault after a snapshot short. The fault's
 * own lock has separated the PMD table at @index, but no other.
 */
static bool may_be_exposed(struct morsel *morsel, struct morsel_tree *tree, pgoff_t index,
			   unsigned int order)
{
	struct morsel_node table = morsel_tree_find(tree, index, 2);

	if (tree->is_mirror || !morsel_may_share(morsel))
		return false;
	for (index = 0; order == 2 && index < morsel_order_frames(2); index += MORSEL_SLOTS) {
		struct morsel_node leaf = morsel_table_child(table, index);

		if (leaf.entry && morsel_leaf_is_exposed(leaf))
			return true;
	}
	return order > 2;
}

/*
 * Attach the largest upper table that fits and that nobody is changing; else return -ENOENT.
 *
 * A grant gets leaf tables only. Slow GUP that has read a higher entry does not look at
 * it again, and so could pin a frame after the grant has been revoked.
 *
 * So does a morsel with huge leaves. A merge can move the end of a VMA into a 2 MiB entry, and
 * Linux finds that entry before it calls the notifier. It must be in the process's own table.
 *
 * So does a private mapping, where Linux finds the PMD entry for a copy before the notifier.
 * A shared executable one has the same leaf mirror.
 *
 * And so does a morsel with several interfaces, whose large batches would detach the others.
 */
static int attach_upper(struct morsel_process *process, struct morsel_fault *fault,
			struct morsel_tree *tree)
{
	unsigned int order = min(morsel_tree_root(tree).order, morsel_max_slot_order());
	struct vm_area_struct *vma = fault->vmf->vma;
	unsigned long addr = fault->vmf->address;
	struct morsel_lock lock;
	int err = -ENOENT;

	if (morsel_grant_of(vma->vm_file) || morsel_has_huge(fault->mapped) ||
	    uses_leaf_mirror(vma) || atomic_read(&fault->mapped->interfaces) > 1)
		return err;
	for (; order > 1 && err == -ENOENT; order--) {
		pgoff_t frames = morsel_order_frames(order);
		pgoff_t first = ALIGN_DOWN(fault->vmf->pgoff, frames);

		if (slot_obstacle(vma, addr, order) ||
		    !morsel_trylock(&lock, fault->mapped, first, first + frames - 1,
				    MORSEL_SHARED | MORSEL_KEEP_JOINT))
			continue;
		/* A snapshot may have been cut there since the fault asked. */
		morsel_vma_watch_writes(fault->vmf);
		if (!slot_obstacle(vma, addr, order) &&
		    !may_be_exposed(fault->mapped, tree, fault->vmf->pgoff, order))
			err = attach_node(process, vma, addr, tree, order);
		morsel_unlock(&lock);
	}
	return err;
}

static bool leaf_is_exposed(struct morsel_node table, pgoff_t index)
{
	struct morsel_node leaf = morsel_table_child(table, index);

	return leaf.entry && morsel_leaf_is_exposed(leaf);
}

/*
 * Protect exposed leaf tables after the fault's, up to @end: as with readahead, as many as are
 * protected right before it, from @first on. Returns the index after them.
 */
static pgoff_t protect_ahead(struct morsel_fault *fault, struct morsel_node table, pgoff_t first,
			     pgoff_t end)
{
	pgoff_t behind = ALIGN_DOWN(fault->index, MORSEL_SLOTS), ahead = behind + MORSEL_SLOTS;

	/* A writer would have each detached again, to copy it. */
	if (fault->vmf->flags & FAULT_FLAG_WRITE)
		return ahead;
	for (end = min(end, behind + PREPARE_SPAN); ahead < end; ahead += MORSEL_SLOTS) {
		if (behind <= first || leaf_is_exposed(table, behind - MORSEL_SLOTS))
			break;
		behind -= MORSEL_SLOTS;
		morsel_protect_leaf(fault->mapped, ahead);
	}
	return ahead;
}

/* Have the derived @table link the huge leaves from @first up to @end. */
static void link_huge_leaves(struct vm_area_struct *vma, struct morsel_node table, pgoff_t first,
			     pgoff_t end)
{
	for (; first < end; first += MORSEL_SLOTS)
		if (!morsel_table_child(table, first).entry &&
		    morsel_has_folio(morsel_of_vma(vma), first))
			derive_leaf(vma, first);
}

/*
 * Where a whole upper table does not fit, spare the process a fault per leaf table: copy the
 * entries around the fault's from one table of @tree to one table of the process.
 */
static void attach_around(struct morsel_process *process, struct morsel_fault *fault,
			  struct morsel_tree *tree)
{
	struct vm_area_struct *vma = fault->vmf->vma;
	struct morsel_grant *grant = morsel_grant_of(vma->vm_file);
	pgoff_t index = fault->vmf->pgoff, span = morsel_order_frames(2), first, end, next;
	pgoff_t in_process = (fault->vmf->address >> PAGE_SHIFT) % span;
	struct morsel_node table = morsel_tree_find(tree, index, 2);
	struct morsel *morsel = fault->mapped;
	struct morsel_lock lock;

	first = max3(index - min(index % span, in_process), vma->vm_pgoff,
		     grant ? grant->first : 0);
	end = min3(index + span - max(index % span, in_process), vma->vm_pgoff + vma_pages(vma),
		   grant ? grant->last + 1 : ULONG_MAX);
	if (!table.entry || morsel_shows_holes(morsel) ||
	    !morsel_trylock_around(&lock, morsel, first, end - 1, index))
		return;
	/* A snapshot may have been cut there since the fault asked. */
	morsel_vma_watch_writes(fault->vmf);
	first = max(ALIGN(first, MORSEL_SLOTS), lock.range.start);
	end = min3(end - 1, lock.range.last, (morsel_end(morsel) - 1) | (MORSEL_SLOTS - 1)) + 1;
	end = ALIGN_DOWN(end, MORSEL_SLOTS);
	if (first < end && morsel_subtree_obstacle(morsel, end - MORSEL_SLOTS, 1))
		end -= MORSEL_SLOTS;

	next = ALIGN(index + 1, MORSEL_SLOTS);
	if (tree == &morsel->tree && morsel_may_share(morsel) && next < end &&
	    leaf_is_exposed(table, next)) {
		/* Most likely the rest is exposed too, and not worth a look. */
		end = protect_ahead(fault, table, first, end);
		first = next;
	} else if (tree->has_links && morsel_has_huge(morsel)) {
		link_huge_leaves(vma, table, max(first, ALIGN_DOWN(index, PREPARE_SPAN)),
				 min(end, ALIGN(index + 1, PREPARE_SPAN)));
	}
	if (first < end)
		morsel_view_attach_leaves(process, vma,
					  vma->vm_start + ((first - vma->vm_pgoff) << PAGE_SHIFT),
					  morsel_table_slot(table, first),
					  (end - first) / MORSEL_SLOTS);
	morsel_unlock(&lock);
}

/* Returns -EAGAIN, and sets the reason, if the fault had better take a private PTE. */
int morsel_fault_attach(struct morsel_fault *fault)
{
	struct vm_area_struct *vma = fault->vmf->vma;
	struct morsel_process *process = fault->process;
	struct morsel_tree *tree = morsel_vma_tree(vma);
	int err;

	fault->reason = slot_obstacle(vma, fault->vmf->address, 1);
	if (!fault->reason && has_harmful_hole(fault))
		fault->reason = MORSEL_WHY_HOLE;
	err = fault->reason ? -EAGAIN : morsel_fault_derive(fault);
	if (err)
		return err;
	/* The root is the frame itself, as a full store had no room for a table. */
	if (!morsel_tree_find(tree, fault->vmf->pgoff, 1).entry) {
		fault->reason = MORSEL_WHY_EDGE;
		return -EAGAIN;
	}

	down_write(&process->entry_lock);
	err = attach_upper(process, fault, tree);
	if (err == -ENOENT) {
		err = attach_node(process, vma, fault->vmf->address, tree, 1);
		if (!err)
			attach_around(process, fault, tree);
	}
	up_write(&process->entry_lock);
	if (err)
		fault->reason = err == -EEXIST ? MORSEL_WHY_MAP_PRIVATE : MORSEL_WHY_BUSY;
	return err ? -EAGAIN : 0;
}
