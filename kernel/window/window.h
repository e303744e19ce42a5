/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A window: a morsel with no frames of its own, whose tables lead to those of others.
 * After the shared page tables in chapter 3 of Gerber's thesis.
 *
 * Its members say what it holds, and its two trees are derived from those: one for writable
 * mappings, one for the others. Where a member fills a slot of order 1, they link that
 * member's leaf table. Elsewhere, and wherever they once did, they have leaf tables of their
 * own, with copied entries. A window inside a window is looked through, and never linked.
 *
 * Showing a frame needs shared locks on it and on the windows on the way. Hiding it needs an
 * exclusive lock on the frame or on one of those windows. The others need not be locked, as a
 * window frees no table until it is destroyed.
 */
#ifndef MORSEL_WINDOW_WINDOW_H
#define MORSEL_WINDOW_WINDOW_H

#include "map/fault.h"
#include "morsel/revoke.h"

/**
 * struct morsel_window - guarded by the range lock, which is held on all of it for any change
 * @members: by index
 * @loans: by the address of the morsel
 * @nr_members: how many there are
 * @tables: what the store has been charged for them
 * @inner: its members that hold windows; guarded by the nesting lock of nest.c
 * @outer: the members that hold it; likewise
 */
struct morsel_window {
	struct rb_root members;
	struct rb_root loans;
	unsigned long nr_members;
	long tables;
	struct list_head inner;
	struct list_head outer;
};

/**
 * struct morsel_loan - all that one window holds of one morsel
 * @target: in morsel->targets while @members has any
 * @morsel: the morsel, perhaps a window itself
 * @window: the window
 * @members: those that can show anything; guarded by morsel->targets_lock
 * @users: how many members point here, those of dead grants too; guarded by the window's lock
 * @node: in the window's loans
 */
struct morsel_loan {
	struct morsel_target target;
	struct morsel *morsel;
	struct morsel *window;
	struct list_head members;
	unsigned long users;
	struct rb_node node;
};

/**
 * struct morsel_member - what an occupied slot holds
 * @window: the window
 * @loan: of the morsel in it
 * @file: the morsel, grant or window in it, held; NULL in a request to empty the range
 * @first: the first index of the slot
 * @last: the last one
 * @from: the index in @file that shows at @first
 * @writable: it may be written through the slot
 * @next_in_batch: the next request, while its batch is being applied
 * @has_ptes: a fault in it has made a private PTE
 * @next: among those that a batch has removed, or has no use for
 * @node: in window->members, guarded by the window's lock
 * @link: in @loan, unless its grant is dead
 * @as_inner: if it holds a window, in the list of the window that it is in
 * @as_outer: and in the list of the window that it holds
 */
struct morsel_member {
	struct morsel *window;
	struct morsel_loan *loan;
	struct file *file;
	pgoff_t first;
	pgoff_t last;
	pgoff_t from;
	bool writable;
	struct morsel_member *next_in_batch;
	bool has_ptes;
	struct morsel_member *next;
	struct rb_node node;
	struct list_head link;
	struct list_head as_inner;
	struct list_head as_outer;
};

static inline struct morsel *morsel_member_morsel(struct morsel_member *member)
{
	return morsel_of(member->file->f_mapping);
}

/* window.c */
struct morsel_member *morsel_window_find(struct morsel *window, pgoff_t index);
void morsel_member_free(struct morsel_member *member);
int morsel_window_place(struct morsel *window, struct morsel_member *batch, u32 *done);
int morsel_window_sync(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int depth);

/* loan.c */
int morsel_loan_join(struct morsel_member *member);
void morsel_loan_leave(struct morsel_member *member);

/* nest.c */
int morsel_member_nest(struct morsel_member *member);
void morsel_member_unnest(struct morsel_member *member);

/* compose.c */
int morsel_window_show(struct morsel *window, struct morsel_tree *tree,
		       const struct morsel_route *route, pgoff_t first, pgoff_t last);
void morsel_window_clear(struct morsel *window, pgoff_t first, pgoff_t last);

/* place.c */
extern const struct file_operations morselfs_window_operations;

#endif /* MORSEL_WINDOW_WINDOW_H */
