/* SPDX-License-Identifier: GPL-2.0 */
/* The kernels we run on, and stand-ins for what they do not export. */
#ifndef MORSEL_COMPAT_COMPAT_H
#define MORSEL_COMPAT_COMPAT_H

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/pagevec.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/workqueue.h>

/*
 * Safety rests on which paths of mm/ meet a shared table, and on how x86 flushes
 * (docs/safety.md). Each new series needs that audit, even if this compiles. Ours
 * is of 6.12.122, and relies on stable fixes that earlier releases may lack, such
 * as userfaultfd refusing VM_MIXEDMAP.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 122) || \
	LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#error "morselfs supports Linux 6.12 only, from 6.12.122 on"
#endif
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
#ifdef CONFIG_PAGE_TABLE_CHECK
#error "CONFIG_PAGE_TABLE_CHECK cannot account for shared tables; turn it off"
#endif

/*
 * Without the first, Linux's walkers know no 2 MiB entries. With the second, a driver can have
 * one cleared before any notifier fires, in make_device_exclusive_range().
 */
#define MORSEL_CAN_HUGE \
	(IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && !IS_ENABLED(CONFIG_DEVICE_PRIVATE))

static inline bool morsel_mmap_is_write_locked(struct mm_struct *mm)
{
	return atomic_long_read(&mm->mmap_lock.count) & RWSEM_WRITER_LOCKED;
}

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
	return !alloc_contig_range(first_pfn, end_pfn, MIGRATE_MOVABLE, GFP_KERNEL | __GFP_NOWARN);
#else
	return false;
#endif
}

/*
 * insert_page(). The exported call demands VM_MIXEDMAP, which it does not need for a page that
 * has a refcount, so it gets a stand-in for the VMA. That has no VM_MAYWRITE either, which
 * admits the zero page.
 */
static inline int morsel_insert_page(struct vm_area_struct *vma, unsigned long addr,
				     struct page *page, pgprot_t prot)
{
	struct vm_area_struct stand_in = {
		.vm_mm = vma->vm_mm, .vm_start = addr, .vm_end = addr + PAGE_SIZE,
		.vm_page_prot = prot,
	};

	vm_flags_init(&stand_in, VM_MIXEDMAP);
	return vm_insert_page(&stand_in, addr, page);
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
