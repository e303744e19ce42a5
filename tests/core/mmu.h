/* SPDX-License-Identifier: MIT */
/* Reads raw tables as the processor would. */
#ifndef TEST_MMU_H
#define TEST_MMU_H

#include "tree/tree.h"

#define MMU_PRESENT	0x01ULL
#define MMU_WRITE	0x02ULL
#define MMU_USER	0x04ULL
#define MMU_ACCESSED	0x20ULL
#define MMU_DIRTY	0x40ULL
#define MMU_NO_EXECUTE	(1ULL << 63)

typedef void mmu_visitor(void *arg, u64 index, struct morsel_node node);

void mmu_walk(struct morsel_tree *tree, mmu_visitor *visit, void *arg);
void mmu_check_sentinel(struct morsel_node sentinel);

#endif /* TEST_MMU_H */
