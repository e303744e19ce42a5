/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The page tables of x86-64. They are stored on devices as they are, so no value may change. */
#ifndef MORSEL_ARCH_X86_ENTRY_H
#define MORSEL_ARCH_X86_ENTRY_H

#define MORSEL_TABLE_SHIFT	9
#define MORSEL_MAX_ORDER	4

#define MORSEL_ENTRY_PRESENT	(1ULL << 0)
#define MORSEL_ENTRY_WRITE	(1ULL << 1)
#define MORSEL_ENTRY_DIRTY	(1ULL << 6)
#define MORSEL_ENTRY_HUGE	(1ULL << 7)
#define MORSEL_ENTRY_NX		(1ULL << 63)
#define MORSEL_ENTRY_ADDRESS	0x000ffffffffff000ULL

/* Ignored by the MMU and by Linux: three bits for the order of a root, and one more. */
#define MORSEL_ROOT_SHIFT	52
#define MORSEL_ENTRY_UNFLUSHED	(1ULL << 55)	/* see morsel_tree_flush() */

/* Present, writable, for user mode, accessed and dirty. */
#define MORSEL_TABLE_BITS	0x67ULL
/* Present, for user mode and not executable. */
#define MORSEL_FRAME_BITS	0x8000000000000005ULL
/* Accessed, soft-dirty, and the bits that mounting derives anew. */
#define MORSEL_FRAME_FREE_BITS	\
	(0x820 | MORSEL_ENTRY_WRITE | MORSEL_ENTRY_DIRTY | MORSEL_ENTRY_UNFLUSHED)

/* Dirty goes with write: dirty but not writable encodes a shadow stack. */
static inline u64 morsel_entry_read_only(u64 entry)
{
	return entry & ~(MORSEL_ENTRY_WRITE | MORSEL_ENTRY_DIRTY | MORSEL_ENTRY_UNFLUSHED);
}

static inline u64 morsel_entry_writable(u64 entry)
{
	return (entry & ~MORSEL_ENTRY_UNFLUSHED) | MORSEL_ENTRY_WRITE | MORSEL_ENTRY_DIRTY;
}

/* Of an entry in an upper table: whether it maps 2 MiB itself. */
static inline bool morsel_entry_is_huge(u64 entry)
{
	return entry & MORSEL_ENTRY_HUGE;
}

#endif /* MORSEL_ARCH_X86_ENTRY_H */
