// SPDX-License-Identifier: GPL-2.0
/*
 * Writes to a MAP_PRIVATE mapping. Linux copies the page, and puts the copy into whichever table
 * the slot holds by then. That must be the process's own, so the slot is first barred: detached,
 * and never attached again in that view.
 *
 * If the write finds an entry, Linux calls the notifier before it replaces that, and the
 * notifier bars the slot. If it finds none, Linux calls ->fault(), which does.
 */
#include <linux/pagemap.h>

#include "map/fault.h"

/*
 * Pages of zeroes, which Linux copies in the place of a hole. It holds the page locked meanwhile,
 * so CPUs have different ones. page->private is the morsel for which one was last locked.
 */
static struct page *blanks[64];
static unsigned int nr_blanks;

/* Either lock of the process will do. */
bool morsel_view_is_barred(struct morsel_view *view, unsigned long addr)
{
	return xa_load(&view->barred, addr >> PMD_SHIFT);
}

/* Bar the slot at @addr, in a private @view. Without memory for that, this ends the view. */
void morsel_view_bar(struct morsel_process *process, struct morsel_view *view, unsigned long addr,
		     bool may_sleep)
{
	/* In this order, as whoever finds the slot barred takes no lock. */
	morsel_view_unlink(process, view, addr, addr + 1, 1, may_sleep);
	if (xa_is_err(xa_store(&view->barred, addr >> PMD_SHIFT, xa_mk_value(0),
			       GFP_NOWAIT | __GFP_NOWARN)))
		morsel_view_end(process, view, may_sleep);
}

/* Without a view nothing is attached, and making one waits for the fault. */
static void bar_slot(struct morsel_process *process, unsigned long addr)
{
	struct morsel_view *view;

	scoped_guard(spinlock, &process->views_lock) {
		view = morsel_view_find(process, addr, addr + 1);
		if (!view || morsel_view_is_barred(view, addr))
			return;
	}
	guard(mutex)(&process->lock);
	view = morsel_view_find(process, addr, addr + 1);
	if (view)
		morsel_view_bar(process, view, addr, true);
}

/* Linux drops the reference and the lock when it has mapped its copy. Truncating waits for that. */
static void hand_over(struct morsel_fault *fault, struct page *page)
{
	get_page(page);
	fault->vmf->page = page;
	fault->result = VM_FAULT_LOCKED;
	morsel_count_private_fault(fault);
}

/*
 * Bar the slot, and try the short way, which takes no lock that the morsel's other mappers use.
 * Returns whether that has handed the frame over.
 */
bool morsel_fault_begin_copy(struct morsel_fault *fault)
{
	pgoff_t index = fault->vmf->pgoff;
	struct morsel_cpu *cpu;
	struct page *page;
	bool is_locked;

	fault->reason = MORSEL_WHY_MAP_PRIVATE;
	if (fault->process)
		bar_slot(fault->process, fault->vmf->address);
	if (fault->route.grant)
		return false;

	cpu = morsel_lock_cpu(fault->mapped);
	page = morsel_cpu_find(cpu, index);
	is_locked = page && index < morsel_end(fault->mapped) && trylock_page(page);
	if (is_locked)
		hand_over(fault, page);
	morsel_unlock_cpu(cpu);
	return is_locked;
}

/*
 * Have Linux copy the frame that the fault has found, or zeroes for a hole. If this returns false,
 * the caller maps either read-only, and the write faults again.
 */
bool morsel_fault_hand_over(struct morsel_fault *fault)
{
	struct page *page = fault->page ?: blanks[raw_smp_processor_id() % nr_blanks];

	/* Revoking does not wait for a copy. */
	if (fault->route.grant)
		return false;
	if (fault->page)
		lock_page(page);
	/* Its holder may be another user, and asleep. */
	else if (trylock_page(page))
		WRITE_ONCE(page->private, (unsigned long)fault->mapped);
	else
		return false;
	hand_over(fault, page);
	return true;
}

/* Wait until the holes of @morsel that have been handed over so far have their copies mapped. */
void morsel_wait_for_blanks(struct morsel *morsel)
{
	unsigned int i;

	for (i = 0; i < nr_blanks; i++)
		if (READ_ONCE(blanks[i]->private) == (unsigned long)morsel)
			folio_wait_locked(page_folio(blanks[i]));
}

void morsel_blanks_exit(void)
{
	while (nr_blanks) {
		set_page_private(blanks[--nr_blanks], 0);
		put_page(blanks[nr_blanks]);
	}
}

int __init morsel_blanks_init(void)
{
	for (; nr_blanks < min_t(unsigned int, nr_cpu_ids, ARRAY_SIZE(blanks)); nr_blanks++) {
		blanks[nr_blanks] = alloc_page(GFP_KERNEL | __GFP_ZERO);
		if (!blanks[nr_blanks]) {
			morsel_blanks_exit();
			return -ENOMEM;
		}
	}
	return 0;
}
