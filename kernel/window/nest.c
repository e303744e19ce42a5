// SPDX-License-Identifier: GPL-2.0
/* Windows in windows. Their limits bound how often a revocation zaps one mapping. */
#include "window/window.h"

/* Held to change which window is in which, so that no cycle closes. */
static DEFINE_MUTEX(nesting_lock);

/* The longest chain of windows from @window outwards, or too long if that meets @inner. */
static unsigned int depth_above(struct morsel *window, struct morsel *inner)
{
	struct morsel_member *member;
	unsigned int depth = 0;

	if (window == inner)
		return MORSEL_MAX_WINDOW_DEPTH;
	list_for_each_entry(member, &window->window->outer, as_outer)
		depth = max(depth, depth_above(member->window, inner));
	return depth + 1;
}

/* The longest chain of windows from @window inwards. */
static unsigned int depth_below(struct morsel *window)
{
	struct morsel_member *member;
	unsigned int depth = 0;

	list_for_each_entry(member, &window->window->inner, as_inner)
		depth = max(depth, depth_below(morsel_member_morsel(member)));
	return depth + 1;
}

static bool has_dax_flag(struct morsel *morsel)
{
	return IS_DAX(morsel_host(morsel));
}

/* It stays. A fault would be too late: GUP tests the flag once, before any. See add_morsel(). */
static void spread_dax_flag(struct morsel *window)
{
	struct morsel_member *member;

	lockdep_assert_held(&nesting_lock);
	list_for_each_entry(member, &window->window->outer, as_outer)
		spread_dax_flag(member->window);
	/* Last, as whoever finds it set does not take the lock. */
	inode_set_flags(morsel_host(window), S_DAX, S_DAX);
}

static int link_windows(struct morsel_member *member, struct morsel *inner, struct morsel *outer)
{
	if (depth_above(outer, inner) + depth_below(inner) > MORSEL_MAX_WINDOW_DEPTH)
		return -ELOOP;
	if (list_count_nodes(&inner->window->outer) == MORSEL_MAX_WINDOW_USES ||
	    list_count_nodes(&outer->window->inner) == MORSEL_MAX_WINDOW_USES)
		return -EMLINK;
	list_add(&member->as_outer, &inner->window->outer);
	list_add(&member->as_inner, &outer->window->inner);
	return 0;
}

/* If @member holds a window, record that. If its file has S_DAX, the windows around get it too. */
int morsel_member_nest(struct morsel_member *member)
{
	struct morsel *inner = morsel_member_morsel(member), *outer = member->window;
	int err;

	if (!morsel_is_window(inner) && (!has_dax_flag(inner) || has_dax_flag(outer)))
		return 0;
	guard(mutex)(&nesting_lock);
	err = morsel_is_window(inner) ? link_windows(member, inner, outer) : 0;
	if (!err && has_dax_flag(inner))
		spread_dax_flag(outer);
	return err;
}

void morsel_member_unnest(struct morsel_member *member)
{
	if (!morsel_is_window(morsel_member_morsel(member)))
		return;
	guard(mutex)(&nesting_lock);
	list_del(&member->as_outer);
	list_del(&member->as_inner);
}
