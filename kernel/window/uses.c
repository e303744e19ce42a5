// SPDX-License-Identifier: GPL-2.0
/*
 * From a morsel up to the windows that show it: hiding it there, and the rules of nesting.
 *
 * Hiding goes upwards, against the order of the windows' own locks. It takes their
 * uses_lock instead, under which nothing allocates.
 */
#include <linux/list_sort.h>
#include <linux/pagemap.h>

#include "window/window.h"

/* Held besides uses_lock to change which window is in which, so that no cycle closes. */
static DEFINE_MUTEX(nesting_lock);

/* The longest chain of windows from @window outwards, or too long if that meets @inner. */
static unsigned int depth_above(struct morsel *window, struct morsel *inner)
{
	struct morsel_member *member;
	unsigned int depth = 0;

	if (window == inner)
		return MORSEL_MAX_WINDOW_DEPTH;
	list_for_each_entry(member, &window->uses, use)
		depth = max(depth, depth_above(member->window, inner));
	return depth + 1;
}

/* The longest chain of windows from @window inwards. */
static unsigned int depth_below(struct morsel *window)
{
	struct morsel_member *member;
	unsigned int depth = 0;

	list_for_each_entry(member, &window->nested, nested)
		depth = max(depth, depth_below(morsel_member_morsel(member)));
	return depth + 1;
}

/* Record that @member holds a window. The limits bound how often hiding zaps one mapping. */
int morsel_member_nest(struct morsel_member *member)
{
	struct morsel *inner = morsel_member_morsel(member), *outer = member->window;
	int err = 0;

	down_write(&inner->uses_lock);
	mutex_lock(&nesting_lock);
	if (depth_above(outer, inner) + depth_below(inner) > MORSEL_MAX_WINDOW_DEPTH) {
		err = -ELOOP;
	} else if (list_count_nodes(&inner->uses) == MORSEL_MAX_WINDOW_USES ||
		   list_count_nodes(&outer->nested) == MORSEL_MAX_WINDOW_USES) {
		err = -EMLINK;
	} else {
		list_add(&member->use, &inner->uses);
		list_add(&member->nested, &outer->nested);
	}
	mutex_unlock(&nesting_lock);
	up_write(&inner->uses_lock);
	return err;
}

/* After a flush of @window, which is when that learns of processes that pin pages. */
static void pass_on_pins(struct morsel *window, struct morsel *morsel)
{
	if (READ_ONCE(window->owner.may_be_pinned))
		WRITE_ONCE(morsel->owner.may_be_pinned, true);
}

/* @member has been removed, and its window flushed. */
void morsel_member_leave(struct morsel_member *member)
{
	struct morsel *morsel = morsel_member_morsel(member);

	if (member->writable) {
		pass_on_pins(member->window, morsel);
		morsel_stamp_mapped_writes(morsel);
	}
	if (morsel->is_window) {
		down_write(&morsel->uses_lock);
		mutex_lock(&nesting_lock);
		list_del(&member->use);
		list_del(&member->nested);
		mutex_unlock(&nesting_lock);
		up_write(&morsel->uses_lock);
	} else {
		filemap_invalidate_lock(morsel->owner.mapping);
		list_del(&member->use);
		filemap_invalidate_unlock(morsel->owner.mapping);
	}
}

/* Turn a range of the morsel in @member into one of its window. Returns false if it is empty. */
static bool member_translate(struct morsel_member *member, pgoff_t *first, pgoff_t *last)
{
	pgoff_t end = member->from + member->last - member->first;

	if (*first > end || *last < member->from)
		return false;
	*first = max(*first, member->from) - member->from + member->first;
	*last = min(*last, end) - member->from + member->first;
	return true;
}

/*
 * The two steps of hiding. A fault on another member may attach a window's tables at any
 * time, so the zap comes second. It also holds off a view that is made while it runs.
 */
enum { CLEAR = 1, ZAP = 2 };

static void hide_around(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int steps,
			unsigned int depth);

/* Do @steps for [@first, @last] of @window, which is @depth above where hiding began. */
static void hide_in(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int steps,
		    unsigned int depth)
{
	if (steps & CLEAR)
		morsel_window_clear(window, first, last);
	if (steps & ZAP) {
		unmap_mapping_pages(window->owner.mapping, first, last - first + 1, false);
		morsel_await_devices(window);
	}
	hide_around(window, first, last, steps, depth);
	cond_resched();
}

/* One that comes to hold @window meanwhile cannot show the range yet. */
static void hide_around(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int steps,
			unsigned int depth)
{
	struct morsel_member *member;

	down_read_nested(&window->uses_lock, depth);
	list_for_each_entry(member, &window->uses, use) {
		pgoff_t from = first, to = last;

		if (!member_translate(member, &from, &to))
			continue;
		hide_in(member->window, from, to, steps, depth + 1);
		if (member->writable)
			pass_on_pins(member->window, window);
	}
	up_read(&window->uses_lock);
}

static int compare_windows(void *unused, const struct list_head *a, const struct list_head *b)
{
	cond_resched();
	return list_entry(a, struct morsel_member, use)->window >
	       list_entry(b, struct morsel_member, use)->window;
}

static bool member_is_through(struct morsel_member *member, struct morsel_grant *grant)
{
	struct morsel_grant *held = morsel_grant_of(member->file);

	return !grant || (held && (held == grant || morsel_grant_is_below(held, grant)));
}

/**
 * morsel_windows_hide() - take a range, and each leaf table that overlaps it, out of windows
 * @morsel: whose lock the caller holds for writing
 * @grant: only out of slots that hold this grant or one below it, unless it is NULL
 * @first: the first index
 * @last: the last one
 *
 * Each window gets one zap, however many slots it has for the morsel: a holder could
 * otherwise make this cost the product of its slots and its mappings.
 */
void morsel_windows_hide(struct morsel *morsel, struct morsel_grant *grant, pgoff_t first,
			 pgoff_t last)
{
	pgoff_t low = ULONG_MAX, high = 0;
	struct morsel_member *member, *next;
	bool writable = false;

	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	if (morsel->is_window) {
		hide_around(morsel, first, last, CLEAR | ZAP, 0);
		return;
	}

	list_sort(NULL, &morsel->uses, compare_windows);
	list_for_each_entry_safe(member, next, &morsel->uses, use) {
		struct morsel *window = member->window;
		pgoff_t from = first, to = last;

		if (member_is_through(member, grant) && member_translate(member, &from, &to)) {
			hide_in(window, from, to, CLEAR, 0);
			low = min(low, from);
			high = max(high, to);
			writable |= member->writable;
			/* It will never be shown again, and must cost the morsel nothing more. */
			if (grant && !grant->rights)
				list_del_init(&member->use);
		}
		if (low <= high &&
		    (list_entry_is_head(next, &morsel->uses, use) || next->window != window)) {
			hide_in(window, low, high, ZAP, 0);
			if (writable)
				pass_on_pins(window, morsel);
			low = ULONG_MAX;
			high = 0;
			writable = false;
		}
		cond_resched();
	}
}
