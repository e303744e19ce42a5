// SPDX-License-Identifier: GPL-2.0
/*
 * From a morsel up to the windows that show it, each of which is one target of its revocations.
 *
 * A revocation goes upwards, against the order of the windows' range locks. It takes only their
 * targets_lock, under which nothing allocates.
 */
#include "window/window.h"

/*
 * The two steps of hiding. A fault on another member may attach a window's tables at any time,
 * so the zap comes second. The notifier takes it for one of Linux's, and holds attaching off.
 */
enum { CLEAR = 1, ZAP = 2 };

/* After a flush of the window, which is when that learns of processes that pin pages. */
static void pass_on_pins(struct morsel_loan *loan)
{
	if (READ_ONCE(loan->window->owner.may_be_pinned))
		WRITE_ONCE(loan->morsel->owner.may_be_pinned, true);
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

static bool member_is_through(struct morsel_member *member, struct morsel_grant *grant)
{
	struct morsel_grant *held = morsel_grant_of(member->file);

	return !grant || (held && (held == grant || morsel_grant_is_below(held, grant)));
}

static void hide_in_loan(struct morsel_loan *loan, struct morsel_revocation *revocation,
			 unsigned int steps, unsigned int depth);

/* Do @steps for [@first, @last] of @window, and in the windows around it. */
static void hide_in_window(struct morsel *window, pgoff_t first, pgoff_t last, unsigned int steps,
			   unsigned int depth)
{
	struct morsel_revocation revocation = { NULL, first, last };
	struct morsel_loan *loan;

	if (steps & CLEAR)
		morsel_window_clear(window, first, last);
	if (steps & ZAP)
		unmap_mapping_pages(window->owner.mapping, first, last - first + 1, false);
	/*
	 * Its targets are all loans: a window has no grants, exports or huge leaves. One that is
	 * added meanwhile cannot show the range yet.
	 */
	down_read_nested(&window->targets_lock, depth);
	list_for_each_entry(loan, &window->targets, target.link)
		hide_in_loan(loan, &revocation, steps, depth + 1);
	up_read(&window->targets_lock);
}

/* The window gets one zap, or a holder could make this cost its slots times its mappings. */
static void hide_in_loan(struct morsel_loan *loan, struct morsel_revocation *revocation,
			 unsigned int steps, unsigned int depth)
{
	struct morsel_grant *grant = revocation->grant;
	struct morsel_member *member, *next;
	pgoff_t low = ULONG_MAX, high = 0;
	bool writable = false;

	list_for_each_entry_safe(member, next, &loan->members, link) {
		pgoff_t first = revocation->first, last = revocation->last;

		cond_resched();
		if (!member_is_through(member, grant) || !member_translate(member, &first, &last))
			continue;
		if (steps & CLEAR)
			hide_in_window(loan->window, first, last, CLEAR, depth);
		low = min(low, first);
		high = max(high, last);
		writable |= member->writable;
		/* It will never be shown again, and must cost the morsel nothing more. */
		if (grant && !grant->rights)
			list_del_init(&member->link);
	}
	if (low > high || !(steps & ZAP))
		return;
	hide_in_window(loan->window, low, high, ZAP, depth);
	if (writable)
		pass_on_pins(loan);
}

static void revoke_target(struct morsel_target *target, struct morsel_revocation *revocation)
{
	struct morsel_loan *loan = container_of(target, struct morsel_loan, target);

	hide_in_loan(loan, revocation, CLEAR | ZAP, 1);
	if (list_empty(&loan->members))
		list_del_init(&target->link);
}

static int loan_compare(const void *morsel, const struct rb_node *node)
{
	const void *other = rb_entry(node, struct morsel_loan, node)->morsel;

	return (morsel > other) - (morsel < other);
}

static bool loan_precedes(struct rb_node *a, const struct rb_node *b)
{
	return loan_compare(rb_entry(a, struct morsel_loan, node)->morsel, b) < 0;
}

static struct morsel_loan *loan_get(struct morsel *window, struct morsel *morsel)
{
	struct rb_node *node = rb_find(morsel, &window->window->loans, loan_compare);
	struct morsel_loan *loan;

	if (node)
		return rb_entry(node, struct morsel_loan, node);
	loan = kzalloc(sizeof(*loan), GFP_KERNEL_ACCOUNT);
	if (!loan)
		return NULL;
	INIT_LIST_HEAD(&loan->target.link);
	INIT_LIST_HEAD(&loan->members);
	loan->target.revoke = revoke_target;
	loan->morsel = morsel;
	loan->window = window;
	rb_add(&loan->node, &window->window->loans, loan_precedes);
	return loan;
}

/* Have revocations of the morsel in @member reach its window. */
int morsel_loan_join(struct morsel_member *member)
{
	struct morsel *morsel = morsel_member_morsel(member);
	struct morsel_grant *grant = morsel_grant_of(member->file);
	struct morsel_loan *loan = loan_get(member->window, morsel);

	if (!loan)
		return -ENOMEM;
	member->loan = loan;
	INIT_LIST_HEAD(&member->link);
	if (grant)
		morsel_grant_mark_mapped(grant);

	guard(rwsem_write)(&morsel->targets_lock);
	if (!loan->users++)
		WRITE_ONCE(morsel->borrowers, morsel->borrowers + 1);
	if (grant && !grant->rights)
		return 0;
	if (list_empty(&loan->members))
		list_add(&loan->target.link, &morsel->targets);
	list_add(&member->link, &loan->members);
	return 0;
}

/* @member has been removed, and its window flushed. */
void morsel_loan_leave(struct morsel_member *member)
{
	struct morsel_loan *loan = member->loan;
	struct morsel *morsel = loan->morsel;

	if (member->writable) {
		pass_on_pins(loan);
		morsel_stamp_mapped_writes(morsel);
	}
	down_write(&morsel->targets_lock);
	list_del(&member->link);
	if (list_empty(&loan->members))
		list_del_init(&loan->target.link);
	if (!--loan->users)
		WRITE_ONCE(morsel->borrowers, morsel->borrowers - 1);
	up_write(&morsel->targets_lock);

	if (!loan->users) {
		rb_erase(&loan->node, &loan->window->window->loans);
		kfree(loan);
	}
}
