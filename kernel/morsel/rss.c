// SPDX-License-Identifier: GPL-2.0
/*
 * Resident size, by which the OOM killer chooses.
 *
 * Linux counts private entries itself. Nothing shows which pages a process touches through a
 * shared table, so there a view counts the frames and tables that its own faults have added,
 * until they or the view go. A process that only uses what another has populated counts none.
 *
 * Frames that a process has added by a call, or has unmapped, are owed: they count for it again
 * as it attaches the morsel. Only the last such process is remembered.
 */
#include "map/view.h"

static void view_count(struct morsel_view *view, long pages)
{
	lockdep_assert_held(&view->morsel->rss_lock);
	WRITE_ONCE(view->resident, view->resident + pages);
	WRITE_ONCE(view->morsel->resident, view->morsel->resident + pages);
	percpu_counter_add(&view->mm->rss_stat[MM_SHMEMPAGES], pages);
	if (!view->resident)
		list_del_init(&view->rss_link);
	else if (list_empty(&view->rss_link))
		list_add(&view->rss_link, &view->morsel->rss_views);
}

static void view_add(struct morsel_view *view, unsigned long pages)
{
	unsigned long length = (view->end - view->start) >> PAGE_SHIFT;

	/* Killing the process would free no RAM. */
	if (view->morsel->saved)
		return;
	spin_lock(&view->morsel->rss_lock);
	view_count(view, min(pages, length - min(length, view->resident)));
	spin_unlock(&view->morsel->rss_lock);
}

/* The frames and tables that the morsel holds. */
static long held(struct morsel *morsel)
{
	/* Pairs with morsel_set_pool(). */
	struct morsel_pool *pool = smp_load_acquire(&morsel->owner.pool);

	return (pool ? pool->frames : percpu_counter_sum_positive(&morsel->owner.frames)) +
	       atomic_long_read(&morsel->owner.tables);
}

/* Returns what @mm owes now. */
static unsigned long owe(struct morsel *morsel, struct mm_struct *mm, unsigned long pages)
{
	lockdep_assert_held(&morsel->rss_lock);
	if (morsel->debtor == morsel_mm_id(mm))
		pages += morsel->owed;
	WRITE_ONCE(morsel->debtor, morsel_mm_id(mm));
	WRITE_ONCE(morsel->owed, pages);
	return pages;
}

/* @view has attached slots for @pages. */
void morsel_rss_attached(struct morsel_view *view, unsigned long pages)
{
	struct morsel *morsel = view->morsel;

	if (!READ_ONCE(morsel->owed) || READ_ONCE(morsel->debtor) != morsel_mm_id(view->mm))
		return;
	spin_lock(&morsel->rss_lock);
	pages = morsel->debtor == morsel_mm_id(view->mm) ? min(pages, morsel->owed) : 0;
	WRITE_ONCE(morsel->owed, morsel->owed - pages);
	pages = min_t(unsigned long, pages, max(held(morsel) - (long)morsel->resident, 0L));
	spin_unlock(&morsel->rss_lock);
	view_add(view, pages);
}

/* A call of the current process has populated up to @pages. */
void morsel_rss_filled(struct morsel *morsel, unsigned long pages)
{
	struct morsel_process *process;
	struct morsel_view *view;
	unsigned long owed;

	if (!pages || !current->mm || morsel->saved)
		return;
	spin_lock(&morsel->rss_lock);
	owed = owe(morsel, current->mm, pages);
	spin_unlock(&morsel->rss_lock);

	/* A slot that is attached already takes no fault. Look for one after each 2 MiB. */
	if (owed % MORSEL_SLOTS >= pages || !atomic_long_read(&morsel->attachments))
		return;
	process = morsel_process_find(current->mm);
	if (!process)
		return;
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, 0, ULONG_MAX);
	while (view && (view->morsel != morsel || !READ_ONCE(view->attached)))
		view = morsel_view_find(process, view->end, ULONG_MAX);
	if (view)
		morsel_rss_attached(view, (view->end - view->start) >> PAGE_SHIFT);
	spin_unlock(&process->views_lock);
}

/* Count @pages for the view that @mm has at @addr, if there is one. */
void morsel_rss_add(struct mm_struct *mm, unsigned long addr, unsigned long pages)
{
	struct morsel_process *process = pages ? morsel_process_find(mm) : NULL;
	struct morsel_view *view;

	if (!process)
		return;
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, addr, addr + 1);
	if (view)
		view_add(view, pages);
	spin_unlock(&process->views_lock);
}

/* Placing has added @tables to @window. They count for the caller, or else for another mapper. */
void morsel_rss_add_placed(struct morsel *window, long tables)
{
	struct morsel_view *view, *payer = NULL;

	if (tables <= 0)
		return;
	spin_lock(&window->rss_lock);
	list_for_each_entry(view, &window->rss_views, rss_link) {
		payer = view;
		if (view->mm == current->mm)
			break;
	}
	if (payer)
		view_count(payer, tables);
	spin_unlock(&window->rss_lock);
}

/* Have @view count at most @pages. Returns how many it has dropped. */
unsigned long morsel_rss_limit(struct morsel_view *view, unsigned long pages)
{
	/* Always under the lock, which morsel_rss_trim() holds until it is done with the view. */
	spin_lock(&view->morsel->rss_lock);
	pages = view->resident - min(view->resident, pages);
	if (pages)
		view_count(view, -pages);
	if (pages && !view->morsel->is_window && atomic_read(&view->mm->mm_users))
		owe(view->morsel, view->mm, pages);
	spin_unlock(&view->morsel->rss_lock);
	return pages;
}

/* Take up to @excess pages off the views that overlap [@first, @last]. Returns the rest. */
static long trim_views(struct morsel *morsel, pgoff_t first, pgoff_t last, long excess)
{
	struct morsel_view *view, *next;

	list_for_each_entry_safe(view, next, &morsel->rss_views, rss_link) {
		pgoff_t end = view->pgoff + ((READ_ONCE(view->end) - view->base) >> PAGE_SHIFT);
		long pages = min_t(long, excess, view->resident);

		if (excess <= 0)
			break;
		if (first < end && last >= view->pgoff) {
			view_count(view, -pages);
			excess -= pages;
		}
	}
	return excess;
}

/* Frames in [@first, @last] have gone. The views together count no more than there is. */
void morsel_rss_trim(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	long excess;

	if (!READ_ONCE(morsel->resident) || morsel->is_window)
		return;
	excess = -held(morsel);
	spin_lock(&morsel->rss_lock);
	excess = trim_views(morsel, first, last, excess + morsel->resident);
	trim_views(morsel, 0, ULONG_MAX, excess);
	spin_unlock(&morsel->rss_lock);
}
