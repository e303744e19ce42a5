/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The geometry of a morsel.
 *
 * A node of order 0 is a frame. A node of order n > 0 is a table of 512 entries,
 * each for a node of order n - 1: Linux calls orders 1 to 4 PTE, PMD, PUD and
 * P4D tables. An index counts frames from the start of the morsel.
 */
#ifndef MORSEL_TREE_ENTRY_H
#define MORSEL_TREE_ENTRY_H

#include "platform.h"
#include "arch/x86/entry.h"

#define MORSEL_SLOTS		(1U << MORSEL_TABLE_SHIFT)
#define MORSEL_NODE_SIZE	(MORSEL_SLOTS * sizeof(u64))
#define MORSEL_LAST_INDEX	((1ULL << (MORSEL_TABLE_SHIFT * MORSEL_MAX_ORDER)) - 1)

/* A node, named by the entry that points to it. No node has the entry 0. */
struct morsel_node {
	u64 entry;
	unsigned int order;
};

/*
 * What a slot holds while it has no node, by the order of that node.
 *
 * On a fault Linux fills empty upper entries with tables of its own, which it
 * accounts to one process. Absent nodes of orders 2 and 3 therefore appear as
 * sentinels: shared tables under which nothing is ever mapped.
 */
extern u64 morsel_absent[MORSEL_MAX_ORDER];

/* A root is one word, which keeps its order in bits that no entry uses. */
#define MORSEL_ROOT_ORDER	(7ULL << MORSEL_ROOT_SHIFT)

static inline u64 morsel_root_pack(struct morsel_node root)
{
	return root.entry ? root.entry | (u64)root.order << MORSEL_ROOT_SHIFT : 0;
}

static inline struct morsel_node morsel_root_unpack(u64 word)
{
	return (struct morsel_node){
		word & ~MORSEL_ROOT_ORDER, (word & MORSEL_ROOT_ORDER) >> MORSEL_ROOT_SHIFT
	};
}

static inline u64 morsel_order_frames(unsigned int order)
{
	return 1ULL << (MORSEL_TABLE_SHIFT * order);
}

/* The lowest order that spans @frames. */
static inline unsigned int morsel_order_for(u64 frames)
{
	unsigned int order = 0;

	while (frames > morsel_order_frames(order))
		order++;
	return order;
}

static inline u64 *morsel_table_slots(struct morsel_node table)
{
	return morsel_phys_to_virt(table.entry & MORSEL_PHYS_MASK);
}

/* The slot of @table on the path to @index. */
static inline u64 *morsel_table_slot(struct morsel_node table, u64 index)
{
	index >>= MORSEL_TABLE_SHIFT * (table.order - 1);
	return morsel_table_slots(table) + index % MORSEL_SLOTS;
}

/* The node in @table on the path to @index; its entry is 0 if there is none. */
static inline struct morsel_node morsel_table_child(struct morsel_node table, u64 index)
{
	/* Pairs with the exchange that published the cleared node. */
	u64 entry = smp_load_acquire(morsel_table_slot(table, index));
	unsigned int order = table.order - 1;

	if (order > 1 && entry == morsel_absent[order])
		entry = 0;
	return (struct morsel_node){ entry, order };
}

/* The last index, up to @last, under the node of @order that holds @index. */
static inline u64 morsel_node_last(unsigned int order, u64 index, u64 last)
{
	index |= morsel_order_frames(order) - 1;
	return index < last ? index : last;
}

#endif /* MORSEL_TREE_ENTRY_H */
