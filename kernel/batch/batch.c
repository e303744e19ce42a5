// SPDX-License-Identifier: GPL-2.0
/* Populating and evicting by the vector, which user space may change at any time. */
#include <linux/sched/signal.h>

#include "huge/huge.h"
#include "batch/interface.h"

/*
 * Linux's zap must be told each run of pages that is evicted in place, or else the span
 * of them all, which detaches everyone. Up to this many entries the first is cheaper.
 */
#define MAX_IN_PLACE	64

#define PAGES_PER_TURN	64

/* Called for each page of a batch. Returns -EINTR if its entry must stop. */
static int take_turn(unsigned int *steps)
{
	if (++*steps % PAGES_PER_TURN)
		return 0;
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

unsigned int morsel_batch_populate(struct morsel_interface *interface, u64 *vector,
				   unsigned int count)
{
	unsigned int i, done, failed = 0, steps = 0;
	bool has_added = false;

	for (i = 0; i < count; i++) {
		u64 entry = READ_ONCE(vector[i]);
		pgoff_t first = MORSEL_ENTRY_PAGE(entry);
		int err = 0;

		for (done = 0; !err && done < MORSEL_ENTRY_PAGES(entry); done += !err)
			err = take_turn(&steps) ?:
			      morsel_interface_populate(interface, first + done);
		failed += morsel_entry_report(&vector[i], first, done, err);
		has_added |= done;
	}
	/* A frame from a pool is not cleared. */
	if (has_added && morsel_is_explicit(interface->morsel))
		morsel_stamp(interface->morsel);
	return failed;
}

/**
 * struct eviction - one batch, under the morsel's lock
 * @interface: whose entries are the batch, and then its results
 * @count: of the entries
 * @end: of the morsel, read once as write() may move it
 * @pages: how many have been evicted
 * @taken: frames of a pool, which no other morsel has, chained through their links
 */
struct eviction {
	struct morsel_interface *interface;
	unsigned int count;
	pgoff_t end;
	unsigned long pages;
	struct morsel_link *taken;
};

/* No translation reaches them any more, but for private entries. */
static void release_taken(struct eviction *eviction)
{
	struct morsel *morsel = eviction->interface->morsel;
	struct morsel_link *chain = eviction->taken;

	while (chain && (chain = morsel_interface_give_some(eviction->interface, chain))) {
		struct page *page = morsel_link_page(chain);

		if (!morsel_page_is_reusable(page)) {
			pgoff_t index = page_folio(page)->index;

			chain = chain->next;
			/* Its entry is hidden under an attached slot until a detach. */
			if (morsel_frame_is_mapped(page))
				morsel_revoke_frames(morsel, index, index);
			morsel_frame_release(&morsel->tree, index, morsel_page_frame(page));
		}
		cond_resched();
	}
}

static int evict_page(struct eviction *eviction, pgoff_t index)
{
	struct morsel *morsel = eviction->interface->morsel;
	struct morsel_node frame;
	struct page *page;
	int err;

	if (index >= eviction->end)
		return -ERANGE;
	if (morsel->may_share && morsel_find(morsel, index)) {
		err = morsel_unshare_leaf(morsel, index);
		if (err)
			return err;
	}
	if (!morsel_is_explicit(morsel))
		morsel_split(morsel, index, index, NULL);
	frame = morsel_empty_slot(morsel, index);
	if (!frame.entry)
		return -ENOENT;

	page = morsel_entry_page(frame.entry);
	if (morsel_is_explicit(morsel)) {
		morsel_page_link(page)->next = eviction->taken;
		eviction->taken = morsel_page_link(page);
	} else {
		morsel_frame_release(&morsel->tree, index, frame);
	}
	return 0;
}

static void evict_entries(struct eviction *eviction)
{
	u64 *entry = eviction->interface->entries, *end = entry + eviction->count;
	unsigned int done, steps = 0;

	for (; entry < end; entry++) {
		int err = 0;

		for (done = 0; !err && done < MORSEL_ENTRY_PAGES(*entry); done += !err)
			err = take_turn(&steps) ?:
			      evict_page(eviction, MORSEL_ENTRY_PAGE(*entry) + done);
		*entry = MORSEL_ENTRY(MORSEL_ENTRY_PAGE(*entry), done) | -err;
		eviction->pages += done;
	}
}

static void evict_in_place(struct eviction *eviction)
{
	struct morsel *morsel = eviction->interface->morsel;
	u64 *entries = eviction->interface->entries;
	unsigned int i;

	morsel_empty_begin(morsel, eviction->count > 1 || MORSEL_ENTRY_PAGES(entries[0]) > 1);
	evict_entries(eviction);
	for (i = 0; i < eviction->count; i++) {
		unsigned int done = MORSEL_ENTRY_PAGES(entries[i]);
		pgoff_t first = MORSEL_ENTRY_PAGE(entries[i]);

		if (done)
			morsel_revoke_frames(morsel, first, first + done - 1);
	}
	morsel_empty_end(morsel);
}

static void evict_detached(struct eviction *eviction)
{
	u64 *entries = eviction->interface->entries;
	pgoff_t first = ULONG_MAX, end = 0;
	unsigned int i;

	for (i = 0; i < eviction->count; i++) {
		unsigned int pages = MORSEL_ENTRY_PAGES(entries[i]);
		pgoff_t page = MORSEL_ENTRY_PAGE(entries[i]);

		if (pages && page < eviction->end) {
			first = min(first, page);
			end = max(end, page + pages);
		}
	}
	if (end)
		morsel_revoke_frames(eviction->interface->morsel, first, end - 1);
	evict_entries(eviction);
}

/* Frees no table: the pages are likely to come back, and interfaces need none then. */
unsigned int morsel_batch_evict(struct morsel_interface *interface, u64 *vector,
				unsigned int count)
{
	struct eviction eviction = { .interface = interface, .count = count };
	struct morsel *morsel = interface->morsel;
	u64 *entries = interface->entries;
	unsigned int i, failed = 0;

	if (!count)
		return 0;
	filemap_invalidate_lock(morsel->owner.mapping);
	for (i = 0; i < count; i++)
		entries[i] = READ_ONCE(vector[i]);
	eviction.end = morsel_end(morsel);
	if (morsel_is_explicit(morsel) && count <= MAX_IN_PLACE)
		evict_in_place(&eviction);
	else
		evict_detached(&eviction);
	release_taken(&eviction);
	if (eviction.pages) {
		morsel_stamp(morsel);
		morsel_evicted(morsel, 0, MORSEL_LAST_INDEX);
	}

	for (i = 0; i < count; i++)
		failed += morsel_entry_report(&vector[i], MORSEL_ENTRY_PAGE(entries[i]),
					      MORSEL_ENTRY_PAGES(entries[i]),
					      -MORSEL_ENTRY_ERROR(entries[i]));
	filemap_invalidate_unlock(morsel->owner.mapping);
	return failed;
}
