// SPDX-License-Identifier: GPL-2.0
/* Flushing TLBs and writing the top table, for which Linux exports no call. */
#include <linux/mem_encrypt.h>
#include <linux/mmu_context.h>
#include <linux/smp.h>
#include <asm/tlbflush.h>
#include <xen/xen.h>

#include "tree/entry.h"

static_assert(_PAGE_TABLE_NOENC == MORSEL_TABLE_BITS && _PAGE_PSE == MORSEL_ENTRY_HUGE);

u64 morsel_frame_bits __ro_after_init;

/* The variable is exported, but <asm/tlbflush.h> hides its declaration from modules. */
struct tlb_state_shared {
	bool is_lazy;
};

DECLARE_PER_CPU_SHARED_ALIGNED(struct tlb_state_shared, cpu_tlbstate_shared);

/* Linux's tlb_single_page_flush_ceiling: above it, refilling the TLB is cheaper. */
#define MAX_SINGLE_FLUSHES	33

struct flush {
	unsigned long start;
	unsigned long end;
};

static void flush_this_cpu(void *data)
{
	struct flush flush __maybe_unused = *(struct flush *)data;

	/* As in flush_tlb_func(): an idle CPU leaves the process, and gets no more interrupts. */
	if (this_cpu_read(cpu_tlbstate_shared.is_lazy)) {
		leave_mm();
		return;
	}
#ifdef CONFIG_PARAVIRT
	/* These hooks spare global entries and other PCIDs. */
	if (flush.end - flush.start > MAX_SINGLE_FLUSHES * PAGE_SIZE)
		__flush_tlb_local();
	else
		for (; flush.start < flush.end; flush.start += PAGE_SIZE)
			__flush_tlb_one_user(flush.start);
#else
	__flush_tlb_all();
#endif
}

/*
 * flush_tlb_mm_range(). Lazy CPUs are interrupted too, as they may cache pointers to tables that
 * are about to be freed.
 */
void morsel_flush_tlb(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct flush flush = { start, end };

	/*
	 * inc_mm_tlb_gen(). Pairs with switch_mm_irqs_off(), which joins the mask and then reads
	 * the generation: a CPU gets our interrupt, or flushes when it next runs @mm.
	 */
	atomic64_inc_return(&mm->context.tlb_gen);
	on_each_cpu_mask(mm_cpumask(mm), flush_this_cpu, &flush, true);
}

/*
 * set_pgd() for a user address. With PTI the entry exists twice, and the kernel's
 * copy forbids execution, as in __pti_set_user_pgtbl().
 */
void morsel_set_top_entry(u64 *slot, u64 entry)
{
#ifdef CONFIG_MITIGATION_PAGE_TABLE_ISOLATION
	if (cpu_feature_enabled(X86_FEATURE_PTI)) {
		WRITE_ONCE(kernel_to_user_pgdp((pgd_t *)slot)->pgd, entry);
		entry |= _PAGE_NX & __supported_pte_mask;
	}
#endif
	WRITE_ONCE(*slot, entry);
}

/* A device needs a CPU with NX, and memory that is not encrypted. */
bool morsel_entries_fit_format(void)
{
	return !sme_get_me_mask() &&
	       (morsel_frame_bits & ~MORSEL_FRAME_FREE_BITS) == MORSEL_FRAME_BITS;
}

int __init morsel_mmu_init(void)
{
	/* Unlike PAGE_SHARED, this has the bit that encrypts memory on AMD. */
	pgprot_t prot = vm_get_page_prot(VM_READ | VM_WRITE | VM_SHARED);

	if (xen_pv_domain()) {
		pr_err("morselfs: Xen PV owns the page tables; use a PVH or HVM guest\n");
		return -ENODEV;
	}
	/*
	 * Accessed and dirty are preset, so that the MMU has nothing to write back.
	 * Soft-dirty is too: nobody can track writes through a shared entry.
	 */
	morsel_frame_bits = (pgprot_val(prot) | _PAGE_DIRTY | _PAGE_SOFT_DIRTY) &
			    __supported_pte_mask;
	return 0;
}
