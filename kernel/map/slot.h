/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Slots in the page tables of a process. A slot of order n is the entry for a
 * table of that order, and the range of addresses under it.
 *
 * All of this needs a VMA at the address to stay in place, which keeps the
 * process's tables above it from being freed.
 */
#ifndef MORSEL_MAP_SLOT_H
#define MORSEL_MAP_SLOT_H

#include "tree/entry.h"

struct morsel_slot {
	u64 *entry;
	unsigned int order;
};

static inline unsigned long morsel_slot_size(unsigned int order)
{
	return PAGE_SIZE << (MORSEL_TABLE_SHIFT * order);
}

u64 morsel_slot_walk(struct mm_struct *mm, unsigned long addr, struct morsel_slot *slot);
bool morsel_slot_is_attached(struct mm_struct *mm, unsigned long addr, struct morsel_slot *slot);
bool morsel_slot_top_has_room(struct mm_struct *mm);
bool morsel_slot_set(struct mm_struct *mm, struct morsel_slot slot, u64 old, u64 entry);
void morsel_slot_give_table(struct mm_struct *mm, struct morsel_slot slot, pgtable_t *table);
unsigned long morsel_slot_used_ptes(struct morsel_slot slot, unsigned long addr,
				    unsigned int count);
bool morsel_slot_take_marker(struct mm_struct *mm, unsigned long addr);
bool morsel_slot_allow_write(struct mm_struct *mm, unsigned long addr, struct page *page);

#endif /* MORSEL_MAP_SLOT_H */
