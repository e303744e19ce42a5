/* SPDX-License-Identifier: GPL-2.0 */
/* What tree/ takes from its surroundings, in the kernel. */
#ifndef MORSEL_PLATFORM_H
#define MORSEL_PLATFORM_H

#include <linux/atomic.h>
#include <linux/libnvdimm.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sort.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "arch/x86/mmu.h"

/* Nodes are pages, from frames/. */
#define MORSEL_PLATFORM_HAS_PAGES

static inline void *morsel_phys_to_virt(u64 phys)
{
	return __va(phys);
}

/* Start writing back the cache lines that hold some bytes. */
static inline void morsel_flush(const void *start, u64 bytes)
{
	arch_wb_cache_pmem((void *)start, bytes);
}

/* No later store is seen before this CPU's flushes have ended. */
static inline void morsel_fence(void)
{
	pmem_wmb();
}

static inline void *morsel_zalloc(u64 bytes)
{
	return vzalloc(bytes);
}

static inline void morsel_free(void *memory)
{
	vfree(memory);
}

static inline void morsel_sort(void *base, u64 count, u64 size, cmp_r_func_t compare,
			       const void *context)
{
	sort_r(base, count, size, compare, NULL, context);
}

#endif /* MORSEL_PLATFORM_H */
