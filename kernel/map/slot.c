// SPDX-License-Identifier: GPL-2.0
/* Reading and writing the upper entries of a process. */
#include "frames/frames.h"
#include "map/slot.h"

/* Slots of order 4 that one process may have attached. */
#define MAX_TOP_SLOTS	4

/**
 * morsel_slot_walk() - go down the process's own tables towards an address
 * @mm: the process
 * @addr: an address in a mapping of a morsel, where any 2 MiB entry is ours
 * @slot: in, the order to stop at; out, the slot where the walk stopped, which
 *	is a higher one if that is empty or attached
 *
 * Return: the entry that the slot held. If that is for a leaf table of the process, only RCU
 * keeps the table, as MADV_DONTNEED frees one that it has emptied.
 */
u64 morsel_slot_walk(struct mm_struct *mm, unsigned long addr, struct morsel_slot *slot)
{
	struct morsel_node table = { __pa(mm->pgd), morsel_max_slot_order() + 1 };
	unsigned int order = slot->order;

	do {
		slot->entry = morsel_table_slot(table, addr >> PAGE_SHIFT);
		slot->order = --table.order;
		table.entry = READ_ONCE(*slot->entry);
	} while (table.order > order && table.entry && !morsel_entry_is_ours(table.entry));
	return table.entry;
}

/* Whether a subtree is attached at @addr. Sets @slot as morsel_slot_walk() does for order 1. */
bool morsel_slot_is_attached(struct mm_struct *mm, unsigned long addr, struct morsel_slot *slot)
{
	slot->order = 1;
	guard(rcu)();
	return morsel_entry_is_ours(morsel_slot_walk(mm, addr, slot));
}

/* Whether the process may attach another slot of order 4. */
bool morsel_slot_top_has_room(struct mm_struct *mm)
{
	unsigned int i, count = 0;

	for (i = 0; i < MORSEL_USER_TOP_SLOTS; i++)
		count += morsel_entry_is_ours(pgd_val(pgdp_get(mm->pgd + i)));
	return count < MAX_TOP_SLOTS;
}

/*
 * Point @slot at the table or the 2 MiB that @entry names. One above order 1
 * must never be made empty: Linux's walkers read those again after they have tested them.
 * Returns false if a racer has taken the last slot of order 4, or the slot has ceased to hold
 * @old: GUP that splits a 2 MiB entry goes on to allocate a table there.
 */
bool morsel_slot_set(struct mm_struct *mm, struct morsel_slot slot, u64 old, u64 entry)
{
	spinlock_t *lock;	/* the one that Linux takes to change this entry */
	bool allowed;

	if (WARN_ON_ONCE(!entry))
		return false;
	/* Rebuilt, as an entry read from the top table may carry PTI's NX. */
	if (!morsel_entry_is_huge(entry))
		entry = morsel_table_entry(entry & MORSEL_PHYS_MASK);

	lock = slot.order == 1 ? pmd_lockptr(mm, (pmd_t *)slot.entry) : &mm->page_table_lock;
	spin_lock(lock);
	allowed = !((READ_ONCE(*slot.entry) ^ old) & MORSEL_PHYS_MASK);
	if (allowed && slot.order == MORSEL_MAX_ORDER && morsel_entry_is_ours(entry))
		allowed = morsel_slot_top_has_room(mm);
	if (allowed && slot.order < morsel_max_slot_order())
		WRITE_ONCE(*slot.entry, entry);
	else if (allowed)
		morsel_set_top_entry(slot.entry, entry);
	spin_unlock(lock);
	return allowed;
}

/* pmd_install(): if @slot, which is of order 1, is empty, it takes over *@table. */
void morsel_slot_give_table(struct mm_struct *mm, struct morsel_slot slot, pgtable_t *table)
{
	spinlock_t *lock = pmd_lockptr(mm, (pmd_t *)slot.entry);

	spin_lock(lock);
	if (!*slot.entry) {
		WRITE_ONCE(*slot.entry, morsel_table_entry(page_to_phys(*table)));
		mm_inc_nr_ptes(mm);
		*table = NULL;
	}
	spin_unlock(lock);
}

/* A bit for each of @count PTEs from @addr on that seems not to be empty. @slot is not attached. */
unsigned long morsel_slot_used_ptes(struct morsel_slot slot, unsigned long addr,
				    unsigned int count)
{
	struct morsel_node leaf = { .order = 1 };
	unsigned long used = 0;
	u64 *entries;

	guard(rcu)();
	leaf.entry = READ_ONCE(*slot.entry);
	if (slot.order != 1 || !leaf.entry)
		return 0;
	entries = morsel_table_slot(leaf, addr >> PAGE_SHIFT);
	while (count--)
		used = 2 * used + !!READ_ONCE(entries[count]);
	return used;
}

/*
 * The entry for @addr in a leaf table of the process, with that table locked; or NULL. The caller
 * holds the RCU read lock. A table that has been freed meanwhile is empty, and stays so.
 */
static u64 *lock_own_pte(struct mm_struct *mm, unsigned long addr, struct morsel_node *leaf)
{
	struct morsel_slot slot = { .order = 1 };

	*leaf = (struct morsel_node){ morsel_slot_walk(mm, addr, &slot), 1 };
	if (!leaf->entry || morsel_entry_is_ours(leaf->entry))
		return NULL;
	morsel_table_lock(*leaf);
	return morsel_table_slot(*leaf, addr >> PAGE_SHIFT);
}

/* Remove the marker by which asynchronous userfaultfd protects an absent page, and say so. */
bool morsel_slot_take_marker(struct mm_struct *mm, unsigned long addr)
{
	struct morsel_node leaf;
	u64 *entry;
	bool found;

	guard(rcu)();
	entry = lock_own_pte(mm, addr, &leaf);
	if (!entry)
		return false;
	found = pte_is_uffd_wp_marker(__pte(READ_ONCE(*entry)));
	if (found)
		WRITE_ONCE(*entry, 0);
	morsel_table_unlock(leaf);
	return found;
}

/* If the process has a private PTE for @page at @addr, make that writable and say so. */
bool morsel_slot_allow_write(struct mm_struct *mm, unsigned long addr, struct page *page)
{
	struct morsel_node leaf;
	u64 *entry, old;
	bool found;

	guard(rcu)();
	entry = lock_own_pte(mm, addr, &leaf);
	if (!entry)
		return false;
	old = READ_ONCE(*entry);
	found = (old & MORSEL_ENTRY_PRESENT) && morsel_entry_page(old) == page;
	if (found)
		WRITE_ONCE(*entry, morsel_pte_written(old));
	morsel_table_unlock(leaf);
	return found;
}
