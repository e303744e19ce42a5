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
#include <asm/mmu.h>
#include <asm/tlbflush.h>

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

/*
 * Have Linux take a large @folio for one that several processes map whole, or no more. Then
 * MADV_COLD and MADV_PAGEOUT do not try to split it. That would fail, but only after using its
 * memory cgroup without the reference that one of kernel memory needs.
 */
#define MORSEL_FOLIO_BIAS	2

static inline void morsel_bias_folio(struct folio *folio, int bias)
{
	atomic_add(bias, &folio->_entire_mapcount);
	atomic_add(bias, &folio->_large_mapcount);
}

/*
 * Undo prep_compound_page() on a @folio whose count is frozen, and split it: Linux's own call
 * is for the page cache. The first page gets @refs references, the others one each. All keep
 * their private word.
 */
static inline void morsel_split_folio(struct folio *folio, int refs)
{
	unsigned int order = folio_order(folio), i;
	struct page *first = &folio->page;

	first[1].flags &= ~PAGE_FLAGS_SECOND;
	for (i = 1; i < 1U << order; i++) {
		first[i].mapping = NULL;
		clear_compound_head(first + i);
	}
	ClearPageHead(first);
	page_ref_unfreeze(first, refs);
	split_page(first, order);
}

/* ptlock_alloc() and ptlock_free(). The lock is apart from the page under lockdep. */
static inline bool morsel_ptlock_alloc(struct ptdesc *ptdesc, gfp_t gfp)
{
#if ALLOC_SPLIT_PTLOCKS
	ptdesc->ptl = kmalloc(sizeof(*ptdesc->ptl), gfp);
	return ptdesc->ptl;
#else
	return true;
#endif
}

static inline void morsel_ptlock_free(struct ptdesc *ptdesc)
{
#if ALLOC_SPLIT_PTLOCKS
	kfree(ptdesc->ptl);
#endif
}

static inline bool morsel_mmap_is_write_locked(struct mm_struct *mm)
{
	return atomic_long_read(&mm->mmap_lock.count) & RWSEM_WRITER_LOCKED;
}

/* Never 0, and unlike the address of @mm never used again. */
static inline u64 morsel_mm_id(struct mm_struct *mm)
{
	return mm->context.ctx_id;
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

/* flush_tlb_local(). The paravirt hook spares global entries and other PCIDs. */
static inline void morsel_flush_tlb_local(void)
{
#ifdef CONFIG_PARAVIRT
	__flush_tlb_local();
#else
	__flush_tlb_all();
#endif
}

/* The variable is exported, but <asm/tlbflush.h> hides its declaration from modules. */
struct tlb_state_shared {
	bool is_lazy;
};

DECLARE_PER_CPU_SHARED_ALIGNED(struct tlb_state_shared, cpu_tlbstate_shared);

static inline bool morsel_tlb_is_lazy(void)
{
	return this_cpu_read(cpu_tlbstate_shared.is_lazy);
}

/* flush_tlb_one_user(). */
static inline void morsel_flush_tlb_one(unsigned long addr)
{
#ifdef CONFIG_PARAVIRT
	__flush_tlb_one_user(addr);
#else
	__flush_tlb_all();
#endif
}

/* inc_mm_tlb_gen(), a full barrier. */
static inline void morsel_inc_tlb_gen(struct mm_struct *mm)
{
	atomic64_inc_return(&mm->context.tlb_gen);
}

/*
 * set_pgd() for a user address. With PTI the entry exists twice, and the kernel's
 * copy forbids execution, as in __pti_set_user_pgtbl().
 */
static inline void morsel_set_top_entry(u64 *slot, u64 entry)
{
#ifdef CONFIG_MITIGATION_PAGE_TABLE_ISOLATION
	if (cpu_feature_enabled(X86_FEATURE_PTI)) {
		WRITE_ONCE(kernel_to_user_pgdp((pgd_t *)slot)->pgd, entry);
		entry |= _PAGE_NX & __supported_pte_mask;
	}
#endif
	WRITE_ONCE(*slot, entry);
}

#endif /* MORSEL_COMPAT_COMPAT_H */
