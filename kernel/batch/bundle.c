// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The list of bundles, and the bundle that each user keeps. */
#include "batch/bundle.h"

/* The tag first: if it is unchanged later, nothing has been popped since the top was read. */
static union morsel_bundle_head list_head(struct morsel_bundle_list *list)
{
	union morsel_bundle_head head;

	head.tag = smp_load_acquire(&list->head.tag);	/* Pairs with list_pop(). */
	head.top = smp_load_acquire(&list->head.top);	/* Pairs with either exchange. */
	return head;
}

static struct morsel_link *list_pop(struct morsel_bundle_list *list)
{
	union morsel_bundle_head old, new;

	do {
		old = list_head(list);
		if (!old.top)
			return NULL;
		/* Anything at all if a racer has popped it, but then the exchange fails. */
		new.top = READ_ONCE(old.top->next_bundle);
		new.tag = old.tag + 1;
	} while (cmpxchg128(&list->head.word, old.word, new.word) != old.word);
	return old.top;
}

static void list_push(struct morsel_bundle_list *list, struct morsel_link *first)
{
	union morsel_bundle_head old, new = { .top = first };

	do {
		old = list_head(list);
		WRITE_ONCE(first->next_bundle, old.top);
		new.tag = old.tag;
	} while (cmpxchg128(&list->head.word, old.word, new.word) != old.word);
}

/* A free frame, or NULL if there is none but in the bundles of others. */
struct morsel_link *morsel_bundle_take(struct morsel_bundle_list *list,
				       struct morsel_bundle *bundle)
{
	struct morsel_link *link = bundle->first;

	if (!link) {
		link = list_pop(list);
		if (!link)
			return NULL;
		bundle->room = 0;
	}
	bundle->first = link->next;
	bundle->room++;
	return link;
}

void morsel_bundle_give(struct morsel_bundle_list *list, struct morsel_bundle *bundle,
			struct morsel_link *link)
{
	if (!bundle->room)
		morsel_bundle_release(list, bundle);
	if (!bundle->first)
		bundle->room = list->bundle_size;
	link->next = bundle->first;
	bundle->first = link;
	bundle->room--;
}

/* Hand @bundle, full or not, to the others. */
void morsel_bundle_release(struct morsel_bundle_list *list, struct morsel_bundle *bundle)
{
	if (bundle->first)
		list_push(list, bundle->first);
	bundle->first = NULL;
}
