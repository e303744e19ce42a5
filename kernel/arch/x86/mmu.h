/* SPDX-License-Identifier: GPL-2.0 */
/* What the module needs from x86-64 besides the format of an entry. */
#ifndef MORSEL_ARCH_X86_MMU_H
#define MORSEL_ARCH_X86_MMU_H

#include "compat/mm.h"

#define MORSEL_PHYS_MASK	((u64)PTE_PFN_MASK)
/* mmap() stays below this address unless it is given a higher hint. */
#define MORSEL_LOW_ADDRESSES	DEFAULT_MAP_WINDOW
/* The entries of the top table that are for user space. */
#define MORSEL_USER_TOP_SLOTS	KERNEL_PGD_BOUNDARY

/* Marks a PTE that heap/ has copied into a table of the process. Linux ignores this bit. */
#define MORSEL_PTE_COPIED	(1ULL << 56)

extern u64 morsel_frame_bits;

/* The order of the tables that the top table of a process points to. */
static inline unsigned int morsel_max_slot_order(void)
{
	return pgtable_l5_enabled() ? 4 : 3;
}

/* Linux erases an upper entry that has any other bit set. */
static inline u64 morsel_table_entry(phys_addr_t table)
{
	return table | _PAGE_TABLE;
}

/* Under an entry for a device, GUP takes its references page by page. */
static inline u64 morsel_huge_entry(phys_addr_t start, bool on_device)
{
	return start | morsel_frame_bits | _PAGE_PSE | (on_device ? MORSEL_PAGE_DEVMAP : 0);
}

/* What a copied PTE has besides its address and the right to write. */
static inline u64 morsel_copied_bits(pgprot_t prot)
{
	return pte_val(pfn_pte(0, prot)) | _PAGE_ACCESSED | _PAGE_SOFT_DIRTY | MORSEL_PTE_COPIED;
}

/* A swap entry may have any bit but the first set. */
static inline bool morsel_pte_is_copied(u64 pte)
{
	return pte & _PAGE_PRESENT && pte & MORSEL_PTE_COPIED;
}

/* A private PTE after a write fault. */
static inline u64 morsel_pte_written(u64 pte)
{
	return (pte & ~MORSEL_PAGE_UFFD_WP) | _PAGE_RW | _PAGE_DIRTY | _PAGE_ACCESSED |
	       _PAGE_SOFT_DIRTY;
}

static inline pgprot_t morsel_prot_uffd_wp(pgprot_t prot)
{
	return __pgprot(pgprot_val(prot) | MORSEL_PAGE_UFFD_WP);
}

/* Never 0, and unlike the address of @mm never used again. */
static inline u64 morsel_mm_id(struct mm_struct *mm)
{
	return mm->context.ctx_id;
}

bool morsel_flush_needs_linux(struct mm_struct *mm);
void morsel_flush_tlb(struct mm_struct *mm, unsigned long start, unsigned long end);
void morsel_set_top_entry(u64 *slot, u64 entry);
bool morsel_entries_fit_format(void);
int morsel_mmu_init(void);

#endif /* MORSEL_ARCH_X86_MMU_H */
