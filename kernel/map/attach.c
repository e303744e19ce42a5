// SPDX-License-Identifier: GPL-2.0
/* Which subtree a fault attaches, and in which slot. view.c does the linking. */
#include <linux/iommu.h>
#include <linux/pagemap.h>
#include <linux/pkeys.h>
#include <linux/userfaultfd_k.h>

#include "map/fault.h"
#include "huge/huge.h"
#include "map/slot.h"

/* One fault attaches up to this many neighbouring leaf tables. */
#define AROUND_TABLES	64

/* Shared leaves allow reading, perhaps writing, and nothing else. */
static bool vma_may_attach(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_READ | VM_WRITE)) && !(vma->vm_flags & VM_EXEC) &&
	       !vma_pkey(vma) && !userfaultfd_armed(vma) && !mm_valid_pasid(vma->vm_mm);
}

/*
 * Slots of orders 3 and 4 have two costs for others. mprotect() on them detaches
 * every process, so they are for those who could do that by punching a hole. And
 * walkers such as smaps go through all their sentinels, 134 million entries for
 * order 4, so a process gets only so many.
 */
static bool may_attach_wide(struct vm_area_struct *vma, unsigned long addr, unsigned int order)
{
	/* See vma_wants_mixedmap(), which asks for VM_MAYWRITE too. */
	if (!(vma->vm_flags & VM_MIXEDMAP))
		return false;
	if (order == 3)
		return addr < DEFAULT_MAP_WINDOW;
	return morsel_slot_top_has_room(vma->vm_mm);
}

/*
 * The largest slot around @addr, up to @order, that lies inside the VMA, lines up
 * with a subtree, and shows nothing that it must not; or 0.
 *
 * A grant gets leaf tables only. Slow GUP that has read a higher entry does not look at
 * it again, and so could pin a frame after the grant has been revoked.
 *
 * So does a morsel with huge leaves. A merge can move the end of a VMA into a 2 MiB entry, and
 * Linux finds that entry before it calls the notifier. It must be in the process's own table.
 */
static unsigned int slot_order(struct vm_area_struct *vma, unsigned long addr, unsigned int order)
{
	struct morsel_grant *grant = morsel_grant_of(vma->vm_file);

	if (grant || READ_ONCE(morsel_of_vma(vma)->has_fronts))
		order = min(order, 1U);
	for (order = min(order, morsel_max_slot_order()); order; order--) {
		unsigned long start = ALIGN_DOWN(addr, morsel_slot_size(order));
		pgoff_t frames = morsel_order_frames(order), first;

		if (start < vma->vm_start || start + morsel_slot_size(order) > vma->vm_end)
			continue;
		first = linear_page_index(vma, start);
		if (IS_ALIGNED(first, frames) &&
		    morsel_may_attach(morsel_of_vma(vma), first, order) &&
		    !morsel_grant_check(grant, MORSEL_READ, first, first + frames - 1) &&
		    (order <= 2 || may_attach_wide(vma, addr, order)))
			break;
	}
	return order;
}

/* Whether there is a slot to attach, as far as that shows without the morsel's lock. */
bool morsel_fault_could_attach(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;

	return vma_may_attach(vma) && morsel_end(morsel_of_vma(vma)) > 1 &&
	       slot_order(vma, vmf->address, 1) &&
	       !morsel_slot_attached(vma->vm_mm, vmf->address).entry;
}

/* Attach the node of @order that @tree has for @addr, if it has one. */
static int attach_node(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_tree *tree, unsigned int order)
{
	struct morsel *morsel = morsel_of_vma(vma);
	pgoff_t index = linear_page_index(vma, addr);
	struct morsel_node node = morsel_tree_find(tree, index, order);

	if (!node.entry || !morsel_leaf_may_be_shown(morsel, index))
		return 0;
	/* A window's leaf may be freed unless the view accepts it, and is never exposed. */
	if (order == 1 && !tree->is_mirror && !morsel->is_window && !morsel_leaf_protect(node))
		return 0;
	return morsel_view_attach(process, vma, addr, node);
}

/*
 * Lower @order so that no exposed leaf table is attached unseen. Those are protected
 * one by one as they are attached, which keeps each fault after a snapshot short.
 */
static unsigned int protected_order(struct morsel *morsel, pgoff_t index, unsigned int order)
{
	struct morsel_node table;

	if (!morsel->may_share || order < 2)
		return order;
	table = morsel_tree_find(&morsel->tree, index, 2);
	for (index = 0; index < morsel_order_frames(2); index += MORSEL_SLOTS) {
		struct morsel_node leaf = morsel_table_child(table, index);

		if (leaf.entry && morsel_leaf_is_exposed(leaf))
			return 1;
	}
	return 2;
}

/* Where a whole upper table does not fit, spare the process a fault per leaf table. */
static void attach_around(struct morsel_process *process, struct vm_fault *vmf,
			  struct morsel_tree *tree)
{
	unsigned long start = ALIGN_DOWN(vmf->address, AROUND_TABLES * PMD_SIZE), addr;
	struct vm_area_struct *vma = vmf->vma;

	for (addr = start; addr < start + AROUND_TABLES * PMD_SIZE; addr += PMD_SIZE) {
		if (!slot_order(vma, addr, 1))
			continue;
		if (linear_page_index(vma, addr) >= morsel_end(morsel_of_vma(vma)) ||
		    attach_node(process, vma, addr, tree, 1))
			break;
	}
}

/*
 * The same if the fault has found a 2 MiB entry. Those need no preparing, so it takes all that
 * one table of @front has for one table of the process. Returns false if it does not apply.
 */
static bool attach_huge_around(struct morsel_process *process, struct vm_fault *vmf,
			       struct morsel_tree *front)
{
	struct morsel_node table = morsel_tree_find(front, vmf->pgoff, 2);
	unsigned long addr = vmf->address & PMD_MASK, before, after;
	unsigned long here = pmd_index(addr), there = vmf->pgoff / MORSEL_SLOTS % MORSEL_SLOTS;
	struct vm_area_struct *vma = vmf->vma;

	if (!table.entry || !morsel_entry_is_huge(morsel_table_child(table, vmf->pgoff).entry))
		return false;
	before = min3(here, there, (addr - vma->vm_start) / PMD_SIZE);
	after = min(MORSEL_SLOTS - max(here, there), (vma->vm_end - addr) / PMD_SIZE) - 1;
	/* What slot_order() admits is one range. */
	if (!slot_order(vma, addr - before * PMD_SIZE, 1) ||
	    !slot_order(vma, addr + after * PMD_SIZE, 1))
		return false;
	morsel_view_attach_huge(process, vma, addr - before * PMD_SIZE,
				morsel_table_slot(table, vmf->pgoff) - before, before + 1 + after);
	return true;
}

/* If the mapping attaches a front or the mirror, have that catch up at the fault. */
int morsel_fault_catch_up(struct vm_fault *vmf, struct morsel *morsel)
{
	struct morsel_tree *tree = morsel_vma_tree(vmf->vma);

	if (morsel_tree_is_front(morsel, tree))
		return morsel_front_show(morsel, tree, vmf->pgoff);
	return tree->is_mirror ? morsel_update_mirror(morsel, vmf->pgoff) : 0;
}

/* Returns -EAGAIN if this fault had better take a private entry. */
int morsel_fault_attach(struct vm_fault *vmf, struct morsel *morsel)
{
	struct morsel_process *process = morsel_process_find(vmf->vma->vm_mm);
	struct morsel_tree *tree = morsel_vma_tree(vmf->vma);
	unsigned int order;
	int err;

	/* A mirror is about to grow as high as its source. */
	order = morsel_tree_root(tree->is_mirror ? &morsel->tree : tree).order;
	order = slot_order(vmf->vma, vmf->address, order);
	if (!order || !morsel_leaf_may_be_shown(morsel, vmf->pgoff))
		return -EAGAIN;
	if (!tree->is_mirror)
		order = protected_order(morsel, vmf->pgoff, order);
	err = morsel_fault_catch_up(vmf, morsel);
	if (err)
		return err;

	down_write(&process->entry_lock);
	err = attach_node(process, vmf->vma, vmf->address, tree, order);
	if (!err && order == 1 &&
	    !(morsel_tree_is_front(morsel, tree) && attach_huge_around(process, vmf, tree)))
		attach_around(process, vmf, tree);
	up_write(&process->entry_lock);
	return err;
}
