/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A window: a morsel with no frames of its own, whose tables lead to those of others.
 * After the shared page tables in chapter 3 of Gerber's thesis.
 *
 * Its members say what it holds, and its two trees are a cache of that: one for writable
 * mappings, one for the others. Where a member fills a slot of order 1, they link that
 * member's leaf table. Elsewhere, and wherever they once did, they have leaf tables of their
 * own, with copied entries. A window inside a window is looked through, and never linked.
 *
 * Showing a member needs its lock and those of the windows on the way, for reading. Hiding
 * needs only one of them, for writing, as a window frees no table before its end.
 */
#ifndef MORSEL_WINDOW_WINDOW_H
#define MORSEL_WINDOW_WINDOW_H

#include "grant/grant.h"

/**
 * struct morsel_member - what an occupied slot holds
 * @window: the window
 * @file: the morsel, grant or window in it, held; NULL in a request to empty the range
 * @first: the first index of the slot
 * @last: the last one
 * @from: the index in @file that shows at @first
 * @writable: it may be written through the slot
 * @next_in_batch: the next request, while its batch is being applied
 * @has_linked: the window has linked a leaf table for it; never cleared
 * @next: among those that a batch has removed, or has no use for
 * @node: in window->members, guarded by the window's lock
 * @use: in the uses of the morsel in it, unless by a dead grant. Guarded by that
 *	morsel's lock, or by its uses_lock if it is a window.
 * @nested: in window->nested if it holds a window, guarded by the nesting lock
 */
struct morsel_member {
	struct morsel *window;
	struct file *file;
	pgoff_t first;
	pgoff_t last;
	pgoff_t from;
	bool writable;
	struct morsel_member *next_in_batch;
	bool has_linked;
	struct morsel_member *next;
	struct rb_node node;
	struct list_head use;
	struct list_head nested;
};

static inline struct morsel *morsel_member_morsel(struct morsel_member *member)
{
	return morsel_of(member->file->f_mapping);
}

/**
 * struct morsel_route - where a range of a window leads
 * @member: the window's own member there
 * @morsel: the one at the end, which is no window
 * @grant: by way of this, or NULL
 * @first: the first index in the window for which the route holds
 * @last: the last one
 * @shift: added to an index in the window, gives that in @morsel
 * @writable: every slot on the way is
 */
struct morsel_route {
	struct morsel_member *member;
	struct morsel *morsel;
	struct morsel_grant *grant;
	pgoff_t first;
	pgoff_t last;
	pgoff_t shift;
	bool writable;
};

/* window.c */
void morsel_window_init(struct morsel *window);
void morsel_window_destroy(struct morsel *window);
struct morsel_member *morsel_window_find(struct morsel *window, pgoff_t index);
void morsel_member_free(struct morsel_member *member);
int morsel_window_place(struct morsel *window, struct morsel_member *batch, u32 *done);
int morsel_window_sync(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int depth);

/* uses.c */
int morsel_member_nest(struct morsel_member *member);
void morsel_member_leave(struct morsel_member *member);
void morsel_windows_hide(struct morsel *morsel, struct morsel_grant *grant, pgoff_t first,
			 pgoff_t last);

/* compose.c */
int morsel_window_show(struct morsel_tree *tree, const struct morsel_route *route, pgoff_t first,
		       pgoff_t last);
void morsel_window_clear(struct morsel *window, pgoff_t first, pgoff_t last);

#endif /* MORSEL_WINDOW_WINDOW_H */
