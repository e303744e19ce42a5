// SPDX-License-Identifier: GPL-2.0
/* The members of a window: placing, replacing and removing them. */
#include <linux/file.h>
#include <linux/pagemap.h>

#include "window/window.h"

/* So many members cost the store what a table does. */
#define MEMBERS_PER_TABLE	(2 * PAGE_SIZE / sizeof(struct morsel_member))

/**
 * struct removal - what one batch takes out of a window
 * @members: chained through their @next
 * @first: the first index that any of them had
 * @last: the last one
 * @must_detach: they are more than one run, or one had a leaf table linked
 */
struct removal {
	struct morsel_member *members;
	pgoff_t first;
	pgoff_t last;
	bool must_detach;
};

/* Turn a new, empty morsel into a window. */
void morsel_window_init(struct morsel *window)
{
	static struct lock_class_key window_lock;

	lockdep_set_class(&window->owner.mapping->invalidate_lock, &window_lock);
	window->is_window = true;
	window->huge = MORSEL_HUGE_NEVER;
	window->has_fronts = false;
	INIT_LIST_HEAD(&window->nested);
	init_rwsem(&window->uses_lock);
	/* Its second tree is made from the members, not from the first. */
	window->mirror.is_mirror = false;
}

static struct morsel_member *to_member(struct rb_node *node)
{
	return rb_entry_safe(node, struct morsel_member, node);
}

/* The first member that ends at @index or after it, or NULL. */
struct morsel_member *morsel_window_find(struct morsel *window, pgoff_t index)
{
	struct rb_node *node = window->members.rb_node, *found = NULL;

	lockdep_assert_held(&window->owner.mapping->invalidate_lock);
	while (node) {
		if (to_member(node)->last < index) {
			node = node->rb_right;
		} else {
			found = node;
			node = node->rb_left;
		}
	}
	return to_member(found);
}

static bool member_precedes(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct morsel_member, node)->first <
	       rb_entry(b, struct morsel_member, node)->first;
}

void morsel_member_free(struct morsel_member *member)
{
	if (member->file)
		fput(member->file);
	kfree(member);
}

static void members_free(struct morsel_member *member)
{
	while (member) {
		struct morsel_member *next = member->next;

		morsel_member_free(member);
		member = next;
		cond_resched();
	}
}

/* Take out the members from @member on that begin up to @last, and clear their entries. */
static void remove_members(struct morsel *window, struct morsel_member *member, pgoff_t last,
			   struct removal *removal)
{
	pgoff_t first = member->first, end;

	do {
		struct morsel_member *next = to_member(rb_next(&member->node));

		rb_erase(&member->node, &window->members);
		RB_CLEAR_NODE(&member->node);
		WRITE_ONCE(window->nr_members, window->nr_members - 1);
		member->next = removal->members;
		removal->members = member;
		removal->must_detach |= member->has_linked;
		end = member->last;
		member = next;
		cond_resched();
	} while (member && member->first <= last);

	removal->must_detach |= removal->first != ULONG_MAX;
	removal->first = min(removal->first, first);
	removal->last = max(removal->last, end);
	morsel_window_clear(window, first, end);
}

/*
 * Flush, and only then let the members' morsels forget the window: until then they
 * flush it themselves before they free a frame.
 *
 * One short run of copied entries goes without detaching anyone; see morsel_empty_begin().
 * That will not do if private entries may be hidden under an attached slot.
 */
static void finish_removal(struct morsel *window, struct removal *removal)
{
	struct morsel_member *member;

	if (!removal->members)
		return;
	if (removal->must_detach || removal->last - removal->first >= MORSEL_SLOTS ||
	    atomic_long_read(&window->private_faults)) {
		morsel_revoke_frames(window, removal->first, removal->last);
	} else {
		morsel_empty_begin(window, removal->first != removal->last);
		morsel_revoke_frames(window, removal->first, removal->last);
		morsel_empty_end(window);
	}
	for (member = removal->members; member; member = member->next) {
		morsel_member_leave(member);
		cond_resched();
	}
}

/* Have the store charged for @members, and for no more. */
static int charge_members(struct morsel *window, unsigned long members)
{
	long tables = DIV_ROUND_UP(members, MEMBERS_PER_TABLE) - window->member_tables;

	if (tables > 0 && morsel_store_charge_tables(window->owner.store, tables))
		return -ENOSPC;
	if (tables < 0)
		morsel_store_add_tables(window->owner.store, tables);
	window->member_tables += tables;
	return 0;
}

/* Make room for @new, and unless that only asks for room, put it in. */
static int place_one(struct morsel *window, struct morsel_member *new, struct removal *removal)
{
	struct morsel_member *old = morsel_window_find(window, new->first);
	bool overlaps = old && old->first <= new->last;
	int err;

	if (overlaps) {
		struct morsel_member *end = morsel_window_find(window, new->last + 1);

		if (old->first < new->first || (end && end->first <= new->last))
			return -EBUSY;
	}
	if (new->file && !overlaps && charge_members(window, window->nr_members + 1))
		return -ENOSPC;
	new->window = window;
	INIT_LIST_HEAD(&new->use);
	if (new->file && morsel_member_morsel(new)->is_window) {
		err = morsel_member_nest(new);
		if (err)
			return err;
	}
	if (overlaps)
		remove_members(window, old, new->last, removal);
	if (new->file) {
		rb_add(&new->node, &window->members, member_precedes);
		WRITE_ONCE(window->nr_members, window->nr_members + 1);
	}
	return 0;
}

/* Let the morsel of @member know of it, and spare mappers the first fault. */
static void member_enter(struct morsel_member *member)
{
	struct morsel *window = member->window, *morsel = morsel_member_morsel(member);
	pgoff_t last = morsel_node_last(1, member->first, member->last);
	struct morsel_route route = {
		.member = member,
		.morsel = morsel,
		.grant = morsel_grant_of(member->file),
		.first = member->first,
		.last = member->last,
		.shift = member->from - member->first,
		.writable = member->writable,
	};

	if (morsel->is_window)
		return;
	morsel_grant_mark_mapped(route.grant);
	if (member->writable)
		morsel_file_written(member->file);

	filemap_invalidate_lock(morsel->owner.mapping);
	if (!route.grant || route.grant->rights) {
		long tables = atomic_long_read(&window->owner.tables);

		list_add(&member->use, &morsel->uses);
		/* Only in trees that are in use. What fails here is left to a fault. */
		if (READ_ONCE(window->tree.root))
			morsel_window_show(&window->tree, &route, member->first, last);
		if (READ_ONCE(window->mirror.root))
			morsel_window_show(&window->mirror, &route, member->first, last);
		morsel_rss_add_placed(window, atomic_long_read(&window->owner.tables) - tables);
	}
	filemap_invalidate_unlock(morsel->owner.mapping);
}

/**
 * morsel_window_place() - apply a batch
 * @window: the window
 * @batch: zeroed members, filled in from @file to @next_in_batch; all are used up
 * @done: set to how many were applied
 *
 * Return: 0, or the error of the first that was not.
 */
int morsel_window_place(struct morsel *window, struct morsel_member *batch, u32 *done)
{
	struct morsel_member *member, *unused = NULL;
	struct removal removal = { .first = ULONG_MAX };
	int err = 0;

	*done = 0;
	filemap_invalidate_lock(window->owner.mapping);
	for (member = batch; member; member = member->next_in_batch) {
		RB_CLEAR_NODE(&member->node);
		err = err ?: place_one(window, member, &removal);
		*done += !err;
		if (err || !member->file) {
			member->next = unused;
			unused = member;
		}
	}
	finish_removal(window, &removal);
	charge_members(window, window->nr_members);
	for (member = batch; member; member = member->next_in_batch) {
		if (!RB_EMPTY_NODE(&member->node))
			member_enter(member);
		cond_resched();
	}
	filemap_invalidate_unlock(window->owner.mapping);

	members_free(unused);
	members_free(removal.members);
	return err;
}

/* It is not mapped, and in no other window. Its tables go with the morsel. */
void morsel_window_destroy(struct morsel *window)
{
	struct removal removal = { .first = ULONG_MAX };

	filemap_invalidate_lock(window->owner.mapping);
	if (window->nr_members)
		remove_members(window, morsel_window_find(window, 0), MORSEL_LAST_INDEX, &removal);
	finish_removal(window, &removal);
	charge_members(window, 0);
	filemap_invalidate_unlock(window->owner.mapping);
	members_free(removal.members);
}

/* Make what [@first, @last] shows durable. @depth windows are around this one. */
int morsel_window_sync(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int depth)
{
	struct morsel_member *member;
	int err = 0;

	down_read_nested(&window->owner.mapping->invalidate_lock, depth);
	for (member = morsel_window_find(window, first); member && member->first <= last;
	     member = to_member(rb_next(&member->node))) {
		pgoff_t from = max(first, member->first) - member->first + member->from;
		pgoff_t to = min(last, member->last) - member->first + member->from;
		struct morsel *morsel = morsel_member_morsel(member);

		if (morsel->is_window) {
			err = morsel_window_sync(morsel, from, to, depth + 1) ?: err;
		} else {
			morsel_sync_times(morsel);
			err = morsel_sync(morsel, from, to, true) ?: err;
			if (morsel->saved)
				err = morsel_pmem_flush(morsel->owner.store->pmem) ?: err;
		}
		cond_resched();
	}
	up_read(&window->owner.mapping->invalidate_lock);
	return err;
}
