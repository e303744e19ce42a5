/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a kernel must be built with, and stand-ins for what it does not export. The other headers
 * here have what differs between series, as probes.mk finds it.
 */
#ifndef MORSEL_COMPAT_COMPAT_H
#define MORSEL_COMPAT_COMPAT_H

#include <linux/memcontrol.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#ifdef MORSEL_HAVE_FOLIO_BATCH_H
#include <linux/folio_batch.h>
#else
#include <linux/pagevec.h>
#endif

#include "compat/mm.h"

#ifndef CONFIG_X86_64
#error "morselfs supports x86-64 only"
#endif
#if !defined(CONFIG_SPLIT_PTE_PTLOCKS) || !defined(CONFIG_SPLIT_PMD_PTLOCKS)
#error "morselfs needs a lock in each page table: set CONFIG_SMP, and CONFIG_NR_CPUS to 4 or more"
#endif
#ifndef CONFIG_MMU_NOTIFIER
#error "morselfs needs CONFIG_MMU_NOTIFIER, which CONFIG_KVM selects"
#endif
#ifndef CONFIG_FS_DAX
#error "morselfs needs CONFIG_FS_DAX"
#endif

/*
 * Without the first, Linux's walkers know no 2 MiB entries. With the second, nothing tells which
 * frames of a folio have private PTEs.
 */
#define MORSEL_CAN_HUGE \
	(IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && !IS_ENABLED(CONFIG_NO_PAGE_MAPCOUNT))

#ifndef MORSEL_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq	system_unbound_wq
#endif

/* The same argument was once the type of the pages. */
#ifndef ACR_FLAGS_NONE
#define ACR_FLAGS_NONE	MIGRATE_MOVABLE
#endif

/* Whether @folio counts against the limit of a memory cgroup that the caller is not in. */
static inline bool morsel_folio_has_foreign_limit(struct folio *folio)
{
#ifdef CONFIG_MEMCG
	struct mem_cgroup *memcg;

	guard(rcu)();
	for (memcg = folio_memcg_check(folio); memcg; memcg = parent_mem_cgroup(memcg))
		if (min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high)) <
		    PAGE_COUNTER_MAX)
			return !mem_cgroup_is_descendant(mem_cgroup_from_task(current), memcg);
#endif
	return false;
}

/* Take these very pages, moving what is in them. Each has one reference on success. */
static inline bool morsel_take_pages(unsigned long first_pfn, unsigned long end_pfn)
{
#ifdef CONFIG_CONTIG_ALLOC
	return !alloc_contig_range(first_pfn, end_pfn, ACR_FLAGS_NONE, GFP_KERNEL | __GFP_NOWARN);
#else
	return false;
#endif
}

static inline long morsel_drain_this_cpu(void *unused)
{
	struct folio_batch none;

	folio_batch_init(&none);
	__folio_batch_release(&none);
	return 0;
}

/* lru_add_drain_all(). Locking or unlocking a page leaves a reference in a batch of that CPU. */
static inline void morsel_drain_all_cpus(void)
{
	int cpu;

	for_each_online_cpu(cpu)
		work_on_cpu(cpu, morsel_drain_this_cpu, NULL);
}

#endif /* MORSEL_COMPAT_COMPAT_H */
