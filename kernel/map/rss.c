// SPDX-License-Identifier: GPL-2.0
/*
 * Resident size, by which the OOM killer chooses.
 *
 * Linux counts private PTEs itself. Nothing shows which pages a process touches through a
 * shared table, so there a view counts the frames and tables that its own faults have added,
 * until they or the view go. A process that only uses what another has populated counts none.
 *
 * Frames that a process has added by a call, or has unmapped, are owed: they count for it again
 * as it attaches the morsel. Only the last such process is remembered.
 */
#include "map/view.h"

static void view_count(struct morsel_view *view, long pages)
{
	lockdep_assert_held(&view->morsel->rss.lock);
	WRITE_ONCE(view->resident, view->resident + pages);
	WRITE_ONCE(view->morsel->rss.resident, view->morsel->rss.resident + pages);
	percpu_counter_add(&view->mm->rss_stat[MM_SHMEMPAGES], pages);
	if (!view->resident)
		list_del_init(&view->rss_link);
	else if (list_empty(&view->rss_link))
		list_add(&view->rss_link, &view->morsel->rss.views);
}

static void view_add(struct morsel_view *view, unsigned long pages)
{
	unsigned long length = (view->end - view->start) >> PAGE_SHIFT;

	/* Killing the process would free no RAM. */
	if (morsel_is_persistent(view->morsel))
		return;
	spin_lock(&view->morsel->rss.lock);
	view_count(view, min(pages, length - min(length, view->resident)));
	spin_unlock(&view->morsel->rss.lock);
}

/* The frames and tables that the morsel holds. */
static long held(struct morsel *morsel)
{
	return (READ_ONCE(morsel->owner.source)->prepaid ?: morsel_frames(morsel)) +
	       atomic_long_read(&morsel->owner.tables);
}

/* Returns what @mm owes now. */
static unsigned long owe(struct morsel *morsel, struct mm_struct *mm, unsigned long pages)
{
	lockdep_assert_held(&morsel->rss.lock);
	if (morsel->rss.debtor == morsel_mm_id(mm))
		pages += morsel->rss.owed;
	WRITE_ONCE(morsel->rss.debtor, morsel_mm_id(mm));
	WRITE_ONCE(morsel->rss.owed, pages);
	return pages;
}

/* @view has attached slots for @pages. */
void morsel_rss_attached(struct morsel_view *view, unsigned long pages)
{
	struct morsel *morsel = view->morsel;

	if (!READ_ONCE(morsel->rss.owed) ||
	    READ_ONCE(morsel->rss.debtor) != morsel_mm_id(view->mm))
		return;
	spin_lock(&morsel->rss.lock);
	pages = morsel->rss.debtor == morsel_mm_id(view->mm) ? min(pages, morsel->rss.owed) : 0;
	WRITE_ONCE(morsel->rss.owed, morsel->rss.owed - pages);
	pages = min_t(unsigned long, pages, max(held(morsel) - (long)morsel->rss.resident, 0L));
	spin_unlock(&morsel->rss.lock);
	view_add(view, pages);
}

/* A call of the current process has populated up to @pages. */
void morsel_rss_filled(struct morsel *morsel, unsigned long pages)
{
	struct morsel_process *process;
	struct morsel_view *view;
	unsigned long owed;

	if (!pages || !current->mm || morsel_is_persistent(morsel))
		return;
	spin_lock(&morsel->rss.lock);
	owed = owe(morsel, current->mm, pages);
	spin_unlock(&morsel->rss.lock);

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
	spin_lock(&window->rss.lock);
	list_for_each_entry(view, &window->rss.views, rss_link) {
		payer = view;
		if (view->mm == current->mm)
			break;
	}
	if (payer)
		view_count(payer, tables);
	spin_unlock(&window->rss.lock);
}

/* Have @view count at most @pages. Returns how many it has dropped. */
unsigned long morsel_rss_limit(struct morsel_view *view, unsigned long pages)
{
	/* Always under the lock, which morsel_rss_trim() holds until it is done with the view. */
	spin_lock(&view->morsel->rss.lock);
	pages = view->resident - min(view->resident, pages);
	if (pages)
		view_count(view, -pages);
	if (pages && !morsel_is_window(view->morsel) && atomic_read(&view->mm->mm_users))
		owe(view->morsel, view->mm, pages);
	spin_unlock(&view->morsel->rss.lock);
	return pages;
}

/* Take up to @excess pages off the views that overlap [@first, @last]. Returns the rest. */
static long trim_views(struct morsel *morsel, pgoff_t first, pgoff_t last, long excess)
{
	struct morsel_view *view, *next;

	list_for_each_entry_safe(view, next, &morsel->rss.views, rss_link) {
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

	if (!READ_ONCE(morsel->rss.resident) || morsel_is_window(morsel))
		return;
	excess = -held(morsel);
	spin_lock(&morsel->rss.lock);
	excess = trim_views(morsel, first, last, excess + morsel->rss.resident);
	trim_views(morsel, 0, ULONG_MAX, excess);
	spin_unlock(&morsel->rss.lock);
}
