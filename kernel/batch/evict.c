// SPDX-License-Identifier: GPL-2.0
/* Evicting by the vector, which user space may change at any time. */
#include "batch/interface.h"
#include "morsel/revoke.h"

/*
 * Linux's zap must be told each run of pages that is evicted in place, or else the span
 * of them all, which detaches everyone. Up to this many entries the first is cheaper.
 */
#define MAX_IN_PLACE	64

/**
 * struct eviction - one batch
 * @lock: exclusive, on the span of its pages
 * @interface: whose entries are the batch, and then its results
 * @count: of the entries
 * @end: of the morsel, read once as write() may move it
 * @cursor: in the tree
 * @pages: how many have been evicted
 * @taken: frames of a pool, which no other morsel has, chained through their links
 */
struct eviction {
	struct morsel_lock *lock;
	struct morsel_interface *interface;
	unsigned int count;
	pgoff_t end;
	struct morsel_cursor cursor;
	unsigned long pages;
	struct morsel_link *taken;
};

/* No translation reaches them any more, but for private PTEs. */
static void release_taken(struct eviction *eviction)
{
	struct morsel *morsel = eviction->interface->morsel;
	struct morsel_link *chain = eviction->taken;

	while (chain && (chain = morsel_interface_give_some(eviction->interface, chain))) {
		struct page *page = morsel_link_page(chain);

		if (!morsel_page_is_reusable(page)) {
			pgoff_t index = *morsel_page_index(page);

			chain = chain->next;
			/* Its PTE is hidden under an attached slot until a detach. */
			if (morsel_frame_is_mapped(page))
				morsel_revoke(eviction->lock, index, index, 0);
			morsel_frame_release(&morsel->tree, index, morsel_page_frame(page));
		}
		cond_resched();
	}
}

static int evict_to_store(struct eviction *eviction, pgoff_t index)
{
	struct morsel *morsel = eviction->interface->morsel;
	struct morsel_node frame;
	int err;

	if (!morsel_find(morsel, index))
		return -ENOENT;
	err = morsel_may_share(morsel) ? morsel_unshare_leaf(eviction->lock, index) : 0;
	if (err)
		return err;
	if (MORSEL_HAS_HUGE)
		morsel_folio_split(eviction->lock, index, index, NULL);
	frame = morsel_take_frame(morsel, index);
	morsel_frame_release(&morsel->tree, index, frame);
	return 0;
}

/* An explicit morsel is in RAM, and shares nothing. */
static int evict_to_pool(struct eviction *eviction, pgoff_t index)
{
	struct morsel *morsel = eviction->interface->morsel;
	struct morsel_node leaf = morsel_tree_find_leaf(&morsel->tree, &eviction->cursor, index);
	struct morsel_link *link;
	u64 entry;

	if (leaf.entry && !READ_ONCE(morsel->mirror.root)) {
		morsel_table_lock(leaf);
		entry = xchg(morsel_table_slot(leaf, index), 0);
		morsel_table_unlock(leaf);
	} else {
		entry = morsel_take_frame(morsel, index).entry;
	}
	if (!entry)
		return -ENOENT;
	link = morsel_page_link(morsel_entry_page(entry));
	link->next = eviction->taken;
	eviction->taken = link;
	return 0;
}

static int evict_page(struct eviction *eviction, pgoff_t index)
{
	if (index >= eviction->end)
		return -ERANGE;
	return eviction->interface->pool ? evict_to_pool(eviction, index) :
					   evict_to_store(eviction, index);
}

static void evict_entries(struct eviction *eviction)
{
	u64 *entry = eviction->interface->entries, *end = entry + eviction->count;
	unsigned int done, steps = 0;

	for (; entry < end; entry++) {
		int err = 0;

		for (done = 0; !err && done < MORSEL_ENTRY_PAGES(*entry); done += !err)
			err = (++steps % MORSEL_PAGES_PER_TURN ? 0 : morsel_batch_yield()) ?:
			      evict_page(eviction, MORSEL_ENTRY_PAGE(*entry) + done);
		*entry = MORSEL_ENTRY(MORSEL_ENTRY_PAGE(*entry), done) | -err;
		eviction->pages += done;
	}
}

static void evict_in_place(struct eviction *eviction)
{
	unsigned int i, flags = MORSEL_IN_PLACE | (eviction->count > 1 ? MORSEL_BATCHED : 0);
	u64 *entries = eviction->interface->entries;

	evict_entries(eviction);
	for (i = 0; i < eviction->count; i++) {
		unsigned int done = MORSEL_ENTRY_PAGES(entries[i]);
		pgoff_t first = MORSEL_ENTRY_PAGE(entries[i]);

		if (done)
			morsel_revoke(eviction->lock, first, first + done - 1, flags);
	}
}

/* Copy the entries from @vector, and find the span of their pages. Returns false if it is empty. */
static bool read_entries(struct eviction *eviction, u64 *vector, pgoff_t *first, pgoff_t *last)
{
	pgoff_t low = ULONG_MAX, end = 0;
	unsigned int i;

	for (i = 0; i < eviction->count; i++) {
		u64 entry = READ_ONCE(vector[i]);
		pgoff_t page = MORSEL_ENTRY_PAGE(entry);

		eviction->interface->entries[i] = entry;
		if (MORSEL_ENTRY_PAGES(entry) && page < eviction->end) {
			low = min(low, page);
			end = max(end, page + MORSEL_ENTRY_PAGES(entry));
		}
	}
	*first = low;
	*last = end - 1;
	return end;
}

static void evict_span(struct eviction *eviction, pgoff_t first, pgoff_t last)
{
	struct morsel_interface *interface = eviction->interface;
	struct morsel *morsel = interface->morsel;

	morsel_lock(eviction->lock, morsel, first, last, MORSEL_EXCLUSIVE);
	if (interface->pool && eviction->count <= MAX_IN_PLACE &&
	    !morsel_leaf_mirrors_cover(morsel, first, last)) {
		evict_in_place(eviction);
	} else {
		morsel_revoke(eviction->lock, first, last, 0);
		evict_entries(eviction);
	}
	release_taken(eviction);
	if (eviction->pages)
		morsel_stamp(morsel);
	if (eviction->pages && !interface->pool)
		morsel_evicted(morsel, first, last);
	morsel_unlock(eviction->lock);
}

/*
 * Returns how many of the entries have stopped with an error. It frees no table, as the pages are
 * likely to come back.
 */
unsigned int morsel_batch_evict(struct morsel_interface *interface, u64 *vector,
				unsigned int count)
{
	struct morsel_lock lock;
	struct eviction eviction = { &lock, interface, count, morsel_end(interface->morsel) };
	u64 *entries = interface->entries;
	unsigned int i, failed = 0;
	pgoff_t first, last;

	guard(mutex)(&interface->entries_lock);
	if (read_entries(&eviction, vector, &first, &last))
		evict_span(&eviction, first, last);
	else
		evict_entries(&eviction);
	for (i = 0; i < count; i++)
		failed += morsel_entry_report(&vector[i], MORSEL_ENTRY_PAGE(entries[i]),
					      MORSEL_ENTRY_PAGES(entries[i]),
					      -MORSEL_ENTRY_ERROR(entries[i]));
	return failed;
}
