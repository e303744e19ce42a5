// SPDX-License-Identifier: GPL-2.0
/* The members of a window: placing, replacing and removing them. */
#include <linux/file.h>

#include "window/window.h"

/* So many members cost the store what a table does. */
#define MEMBERS_PER_TABLE \
	(2 * PAGE_SIZE / (sizeof(struct morsel_member) + sizeof(struct morsel_loan)))

/**
 * struct removal - what one batch takes out of a window
 * @members: chained through their @next
 * @first: the first index that any of them had
 * @last: the last one
 * @must_detach: they are more than one run, or one has had a private PTE
 */
struct removal {
	struct morsel_member *members;
	pgoff_t first;
	pgoff_t last;
	bool must_detach;
};

/* Turn a new, empty morsel into a window. */
int morsel_window_init(struct inode *inode)
{
	static struct lock_class_key range_key, targets_key;
	struct morsel *window = morsel_of(inode->i_mapping);

	window->window = kzalloc(sizeof(*window->window), GFP_KERNEL_ACCOUNT);
	if (!window->window)
		return -ENOMEM;
	INIT_LIST_HEAD(&window->window->inner);
	INIT_LIST_HEAD(&window->window->outer);
	lockdep_set_class_and_name(&window->locks, &range_key, "window range");
	lockdep_set_class(&window->targets_lock, &targets_key);
	inode->i_fop = &morselfs_window_operations;
	window->tree.has_links = true;
	window->mirror.has_links = true;
	/* The store pays for both trees, as neither is the other's twin. */
	window->mirror.is_mirror = false;
	return 0;
}

void morsel_window_stat(struct morsel *window, struct morsel_stat *stat)
{
	stat->members = READ_ONCE(window->window->nr_members);
}

static struct morsel_member *to_member(struct rb_node *node)
{
	return rb_entry_safe(node, struct morsel_member, node);
}

/* The first member that ends at @index or after it, or NULL. */
struct morsel_member *morsel_window_find(struct morsel *window, pgoff_t index)
{
	struct rb_node *node = window->window->members.rb_node, *found = NULL;

	morsel_assert_locked(window);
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

		rb_erase(&member->node, &window->window->members);
		RB_CLEAR_NODE(&member->node);
		WRITE_ONCE(window->window->nr_members, window->window->nr_members - 1);
		member->next = removal->members;
		removal->members = member;
		removal->must_detach |= member->has_ptes;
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
 * One short run of copied entries goes without detaching anyone; it cannot have had a link.
 * That will not do if private PTEs may be hidden under an attached slot.
 */
static void finish_removal(struct morsel_lock *lock, struct removal *removal)
{
	bool in_place = !removal->must_detach && removal->last - removal->first + 1 < MORSEL_SLOTS;
	struct morsel_member *member;

	if (!removal->members)
		return;
	morsel_revoke(lock, removal->first, removal->last, in_place ? MORSEL_IN_PLACE : 0);
	for (member = removal->members; member; member = member->next) {
		morsel_loan_leave(member);
		morsel_member_unnest(member);
		cond_resched();
	}
	if (!lock->morsel->window->nr_members)
		WRITE_ONCE(lock->morsel->owner.may_be_pinned, false);
}

/* Have the store charged for @members, and for no more. */
static int charge_members(struct morsel *window, unsigned long members)
{
	long tables = DIV_ROUND_UP(members, MEMBERS_PER_TABLE) - window->window->tables;

	if (tables > 0 && morsel_store_charge_tables(window->owner.store, tables))
		return -ENOSPC;
	if (tables < 0)
		morsel_store_add_tables(window->owner.store, tables);
	window->window->tables += tables;
	return 0;
}

static int member_admit(struct morsel_member *member)
{
	int err = morsel_member_nest(member);

	if (err)
		return err;
	err = morsel_loan_join(member);
	if (err)
		morsel_member_unnest(member);
	return err;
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
	if (new->file && !overlaps && charge_members(window, window->window->nr_members + 1))
		return -ENOSPC;
	new->window = window;
	err = new->file ? member_admit(new) : 0;
	if (err)
		return err;
	if (overlaps)
		remove_members(window, old, new->last, removal);
	if (new->file) {
		rb_add(&new->node, &window->window->members, member_precedes);
		WRITE_ONCE(window->window->nr_members, window->window->nr_members + 1);
	}
	return 0;
}

/* Spare mappers the fault for the first 2 MiB of @member. */
static void member_show(struct morsel_member *member)
{
	struct morsel *window = member->window, *morsel = morsel_member_morsel(member);
	pgoff_t last = morsel_node_last(1, member->first, member->last);
	struct morsel_route route = {
		.morsel = morsel,
		.grant = morsel_grant_of(member->file),
		.first = member->first,
		.last = member->last,
		.shift = member->from - member->first,
		.writable = member->writable,
	};
	long tables = atomic_long_read(&window->owner.tables);
	struct morsel_lock lock;

	if (morsel_is_window(morsel))
		return;
	if (member->writable)
		morsel_file_written(member->file);

	morsel_lock(&lock, morsel, member->from, last + route.shift, MORSEL_SHARED);
	if (!route.grant || READ_ONCE(route.grant->rights)) {
		/* Only in trees that are in use. What fails here is left to a fault. */
		if (READ_ONCE(window->tree.root))
			morsel_window_show(window, &window->tree, &route, member->first, last);
		if (READ_ONCE(window->mirror.root))
			morsel_window_show(window, &window->mirror, &route, member->first, last);
	}
	morsel_unlock(&lock);
	morsel_rss_add_placed(window, atomic_long_read(&window->owner.tables) - tables);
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
	struct morsel_lock lock;
	int err = 0;

	*done = 0;
	morsel_lock_all(&lock, window, MORSEL_EXCLUSIVE);
	for (member = batch; member; member = member->next_in_batch) {
		RB_CLEAR_NODE(&member->node);
		err = err ?: place_one(window, member, &removal);
		*done += !err;
		if (err || !member->file) {
			member->next = unused;
			unused = member;
		}
	}
	finish_removal(&lock, &removal);
	charge_members(window, window->window->nr_members);
	for (member = batch; member; member = member->next_in_batch) {
		if (!RB_EMPTY_NODE(&member->node))
			member_show(member);
		cond_resched();
	}
	morsel_unlock(&lock);

	members_free(unused);
	members_free(removal.members);
	return err;
}

/* It is not mapped, and in no other window. Its tables go with the morsel. */
void morsel_window_destroy(struct morsel *window)
{
	struct removal removal = { .first = ULONG_MAX };
	struct morsel_lock lock;

	morsel_lock_all(&lock, window, MORSEL_EXCLUSIVE);
	if (window->window->nr_members)
		remove_members(window, morsel_window_find(window, 0), MORSEL_LAST_INDEX, &removal);
	finish_removal(&lock, &removal);
	charge_members(window, 0);
	morsel_unlock(&lock);
	members_free(removal.members);
	kfree(window->window);
}

/* Make what [@first, @last] shows durable. @depth windows are around this one. */
int morsel_window_sync(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int depth)
{
	struct morsel_member *member;
	struct morsel_lock lock;
	int err = 0;

	morsel_lock(&lock, window, first, first, MORSEL_SHARED | MORSEL_NESTED(depth));
	for (member = morsel_window_find(window, first); member && member->first <= last;
	     member = to_member(rb_next(&member->node))) {
		pgoff_t from = max(first, member->first) - member->first + member->from;
		pgoff_t to = min(last, member->last) - member->first + member->from;
		struct morsel *morsel = morsel_member_morsel(member);

		if (morsel_is_window(morsel)) {
			err = morsel_window_sync(morsel, from, to, depth + 1) ?: err;
		} else {
			morsel_sync_times(morsel);
			if (morsel_is_persistent(morsel))
				err = morsel_sync(morsel, from, to) ?: err;
		}
		cond_resched();
	}
	morsel_unlock(&lock);
	return err;
}
