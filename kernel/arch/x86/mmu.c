// SPDX-License-Identifier: GPL-2.0
/* Flushing TLBs and writing the top table, for which Linux exports no call. */
#include <linux/iommu.h>
#include <linux/mem_encrypt.h>
#include <linux/mmu_context.h>
#include <linux/moduleparam.h>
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

static bool linux_flushes __read_mostly;
module_param(linux_flushes, bool, 0644);
MODULE_PARM_DESC(linux_flushes, "flush every process as one with a global ASID, to test that");

struct flush {
	struct mm_struct *mm;
	unsigned long start;
	unsigned long end;
};

static void flush_this_cpu(void *data)
{
	struct flush flush = *(struct flush *)data;

	/* As in flush_tlb_func(): a CPU that is elsewhere or idle gets no more interrupts. */
	if (read_cr3_pa() != __pa(flush.mm->pgd)) {
		cpumask_clear_cpu(smp_processor_id(), mm_cpumask(flush.mm));
		return;
	}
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
#endif
}

static void do_nothing(void *unused)
{
}

/*
 * Whether only Linux can flush @mm, which may sleep. A CPU that has left a process with a global
 * ASID keeps its translations, whatever the generation. A device that was bound to the process
 * after we attached walks its tables too. And without paravirt hooks, no flush is exported.
 */
bool morsel_flush_needs_linux(struct mm_struct *mm)
{
	return morsel_has_global_asid(mm) || mm_valid_pasid(mm) || !IS_ENABLED(CONFIG_PARAVIRT) ||
	       READ_ONCE(linux_flushes);
}

/*
 * flush_tlb_mm_range(). Lazy CPUs are interrupted too, as they may cache pointers to tables that
 * are about to be freed. It also waits for fast GUP, which runs with interrupts off.
 */
void morsel_flush_tlb(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct flush flush = { mm, start, end };

	/*
	 * inc_mm_tlb_gen(). Pairs with switch_mm_irqs_off(), which joins the mask and then reads
	 * the generation: a CPU gets our interrupt, or flushes when it next runs @mm. An ASID or
	 * a PASID that is assigned after this barrier sees only the new entries.
	 */
	atomic64_inc_return(&mm->context.tlb_gen);
	if (!morsel_flush_needs_linux(mm)) {
		if (!cpumask_empty(mm_cpumask(mm)))
			on_each_cpu_mask(mm_cpumask(mm), flush_this_cpu, &flush, true);
		return;
	}
	morsel_flush_by_linux(mm, GUARD_HOLE_BASE_ADDR);
	/* A broadcast or a hypercall has interrupted nobody. */
	on_each_cpu_mask(mm_cpumask(mm), do_nothing, NULL, true);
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
	if (morsel_page_table_check_is_on()) {
		pr_err("morselfs: page_table_check cannot account for shared tables; boot with page_table_check=off\n");
		return -EOPNOTSUPP;
	}
	/*
	 * Accessed and dirty are preset, so that the MMU has nothing to write back.
	 * Soft-dirty is too: nobody can track writes through a shared entry.
	 */
	morsel_frame_bits = (pgprot_val(prot) | _PAGE_DIRTY | _PAGE_SOFT_DIRTY) &
			    __supported_pte_mask;
	return 0;
}
