/* SPDX-License-Identifier: GPL-2.0 */
/* Where the series differ in what they do to a process's tables. docs/kernels.md has the audit. */
#ifndef MORSEL_COMPAT_MM_H
#define MORSEL_COMPAT_MM_H

#include <linux/mm.h>
#include <linux/mm_inline.h>
#include <linux/mman.h>
#include <linux/page_table_check.h>
#include <linux/sched/mm.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/userfaultfd_k.h>
#include <linux/version.h>

#ifndef MORSEL_HAVE_MM_FLAGS_TEST
#define mm_flags_test(flag, mm)		test_bit(flag, &(mm)->flags)
#endif

#ifdef MORSEL_HAVE_AREA_OF_MM
#define mm_get_unmapped_area(...)	mm_get_unmapped_area(current->mm, __VA_ARGS__)
#endif

#ifdef MORSEL_HAVE_ALLOC_HUGEPAGE
#define morsel_vma_alloc_folio(gfp, vma, addr)	vma_alloc_folio(gfp, 0, vma, addr, false)
#else
#define morsel_vma_alloc_folio(gfp, vma, addr)	vma_alloc_folio(gfp, 0, vma, addr)
#endif

#ifndef MORSEL_HAVE_ZAP_SPECIAL
#define zap_special_vma_range		zap_vma_ptes
#endif

#ifdef MORSEL_HAVE_PTE_IS_MARKER
#include <linux/leafops.h>
#else
#define pte_is_uffd_wp_marker		pte_marker_uffd_wp
#endif

/*
 * MADV_GUARD_INSTALL fills empty entries and allocates tables, with no notifier. Only VM_SPECIAL
 * keeps it away. Where it exists, only a VMA with VM_MIXEDMAP may attach an empty entry.
 */
#ifdef MADV_GUARD_INSTALL
#define MORSEL_LINUX_HAS_GUARDS		true
#else
#define MORSEL_LINUX_HAS_GUARDS		false
#endif

/* Of a shared mapping. Before there was a flag, installing a guard gave it an anon_vma. */
static inline bool morsel_vma_may_have_guards(struct vm_area_struct *vma)
{
#ifdef VM_MAYBE_GUARD
	if (vma->vm_flags & VM_MAYBE_GUARD)
		return true;
#endif
	return vma->anon_vma;
}

/*
 * Whether fork() goes by the child's flags, and not the parent's, to see if it copies entries.
 * No header shows that: 6.18.y got VM_COPY_ON_FORK without it. False is safe on any kernel.
 */
#define MORSEL_FORK_ASKS_CHILD		(LINUX_VERSION_CODE >= KERNEL_VERSION(7, 0, 0))

/* That came as a stable fix. Where the test is out of sight, VM_UFFD_RWP shows a later kernel. */
static inline bool morsel_userfaultfd_refuses_mixedmap(void)
{
#if !defined(CONFIG_USERFAULTFD) || defined(VM_UFFD_RWP)
	return true;
#elif defined(MORSEL_HAVE_CAN_USERFAULT)
	struct vm_area_struct stand_in = {};

	vm_flags_init(&stand_in, VM_MIXEDMAP);
	return !vma_can_userfault(&stand_in, VM_UFFD_WP, true);
#else
	return false;
#endif
}

/* Without this bit GUP takes a 2 MiB entry for one folio, which the pages of a device are not. */
#ifdef _PAGE_DEVMAP
#define MORSEL_PAGE_DEVMAP		_PAGE_DEVMAP
#else
#define MORSEL_PAGE_DEVMAP		0
#endif

#ifdef _PAGE_UFFD_WP
#define MORSEL_PAGE_UFFD_WP		_PAGE_UFFD_WP
#else
#define MORSEL_PAGE_UFFD_WP		_PAGE_UFFD
#endif

/* AMD's INVLPGB. Once a process has such an ASID it keeps it. */
static inline bool morsel_has_global_asid(struct mm_struct *mm)
{
#ifdef CONFIG_BROADCAST_TLB_FLUSH
	return cpu_feature_enabled(X86_FEATURE_INVLPGB) && READ_ONCE(mm->context.global_asid);
#else
	return false;
#endif
}

static inline bool morsel_page_table_check_is_on(void)
{
#ifdef CONFIG_PAGE_TABLE_CHECK
	return !static_key_enabled(&page_table_check_disabled);
#else
	return false;
#endif
}

static inline bool morsel_mmap_is_write_locked(struct mm_struct *mm)
{
#ifdef CONFIG_PREEMPT_RT
	return rw_base_is_write_locked(&mm->mmap_lock.rwbase);
#else
	return atomic_long_read(&mm->mmap_lock.count) & RWSEM_WRITER_LOCKED;
#endif
}

/* Whether it is the current task that holds mmap_lock for writing. */
static inline bool morsel_is_mmap_writer(struct mm_struct *mm)
{
#ifdef CONFIG_PREEMPT_RT
	unsigned long owner = (unsigned long)READ_ONCE(mm->mmap_lock.rwbase.rtmutex.owner);
#else
	unsigned long owner = atomic_long_read(&mm->mmap_lock.owner);
#endif

	/* The low bits are flags. A reader may be the owner too. */
	return morsel_mmap_is_write_locked(mm) && (owner & ~3UL) == (unsigned long)current;
}

/* Whether munmap() or MAP_FIXED is removing @vma, which may still be in the tree. */
static inline bool morsel_vma_is_detached(struct vm_area_struct *vma)
{
#if !defined(CONFIG_PER_VMA_LOCK)
	return false;
#elif defined(MORSEL_HAVE_VMA_REFCNT)
	return !refcount_read(&vma->vm_refcnt);
#else
	return vma->detached;
#endif
}

/*
 * Zap a range of @mm that has no copied page, through a stand-in for a VMA. May sleep.
 *
 * The zap calls the notifiers, perhaps from within ours. That cannot deadlock if ours takes no
 * lock for this range, as Linux holds none while it calls one. But lockdep cannot know.
 */
static inline void morsel_zap_by_linux(struct mm_struct *mm, unsigned long start,
				       unsigned long size)
{
	struct vm_area_struct stand_in = { .vm_mm = mm, .vm_start = start, .vm_end = start + size };

	vm_flags_init(&stand_in, VM_PFNMAP);
	lockdep_off();
	zap_special_vma_range(&stand_in, start, size);
	lockdep_on();
}

/*
 * flush_tlb_mm(), which also tells an IOMMU. A zap ends with that if another flush seems to be
 * pending, even if it has found nothing. So this zaps a page at @unused, whose top entry is
 * always empty, and which our notifier does not cover. May sleep.
 */
static inline void morsel_flush_by_linux(struct mm_struct *mm, unsigned long unused)
{
	inc_tlb_flush_pending(mm);
	morsel_zap_by_linux(mm, unused, PAGE_SIZE);
	dec_tlb_flush_pending(mm);
}

/*
 * insert_pages(), which leaves in *@count how many it has not inserted. The exported call demands
 * VM_MIXEDMAP, which it does not need for pages that have a refcount, so it gets a stand-in for
 * the VMA. That has no VM_MAYWRITE either, which admits the zero page.
 */
static inline int morsel_insert_pages(struct mm_struct *mm, unsigned long addr, struct page **pages,
				      unsigned long *count, pgprot_t prot)
{
	struct vm_area_struct stand_in = {
		.vm_mm = mm, .vm_start = addr, .vm_end = addr + *count * PAGE_SIZE,
		.vm_page_prot = prot,
	};

	vm_flags_init(&stand_in, VM_MIXEDMAP);
	return vm_insert_pages(&stand_in, addr, pages, count);
}

#endif /* MORSEL_COMPAT_MM_H */
