// SPDX-License-Identifier: GPL-2.0
/*
 * The frames of a huge leaf: 512 in a row, at an aligned address. Once allocated, each is
 * shared, copied and freed by itself like any other frame.
 *
 * On a device they are plain blocks. In DRAM they must be one compound page, as GUP takes
 * all references under a 2 MiB entry on a single folio. So they have one reference count
 * and one name between them, and the store pays for all 512 until the last has gone or
 * the folio is split.
 */
#include <linux/pagemap.h>

#include "huge/huge.h"

/* Falling back to small frames is better than reclaiming hard, or an OOM kill. */
#define HUGE_GFP \
	(MORSEL_NODE_GFP | __GFP_HARDWALL | __GFP_COMP | __GFP_NORETRY | __GFP_NOWARN)

/**
 * struct parts - what a folio lacks to stand for its frames
 * @frames: those that have not been freed
 * @named: those that the morsel which the folio names has at the index that follows from
 *	that name. It keeps the name while there is one. Written under the folio's lock.
 */
struct parts {
	atomic_t frames;
	DECLARE_BITMAP(named, MORSEL_SLOTS);
};

static struct parts **parts_of(struct folio *folio)
{
	return (struct parts **)morsel_folio_data(folio);
}

static struct page *alloc_folio(struct morsel_owner *owner, u64 index)
{
	struct parts *parts = kmalloc(sizeof(*parts), GFP_KERNEL_ACCOUNT);
	struct page *page = parts ? alloc_pages(HUGE_GFP, MORSEL_TABLE_SHIFT) : NULL;

	if (!page) {
		kfree(parts);
		return NULL;
	}
	atomic_set(&parts->frames, MORSEL_SLOTS);
	bitmap_fill(parts->named, MORSEL_SLOTS);
	*parts_of(page_folio(page)) = parts;
	*morsel_frame_state(page + 1) = 0;
	morsel_folio_enter(page_folio(page));
	morsel_bias_folio(page_folio(page), MORSEL_FOLIO_BIAS);
	morsel_frame_name(owner, index, page);
	return page;
}

static struct page *alloc_blocks(struct morsel_owner *owner, u64 index)
{
	struct page *first = owner->source->ops->alloc_huge(owner, index);
	unsigned int i;

	for (i = 0; first && i < MORSEL_SLOTS; i++) {
		*morsel_frame_state(first + i) = 0;
		morsel_frame_name(owner, index + i, first + i);
	}
	return first;
}

/* Make @leaf a new leaf table for @index on, in no tree yet, with 512 new frames in a row. */
int morsel_huge_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *leaf)
{
	struct morsel_owner *owner = tree->owner;
	bool in_ram = owner->source == &morsel_ram;
	struct page *first;
	unsigned int i;
	int err;

	*leaf = (struct morsel_node){ .order = 1 };
	err = morsel_node_alloc(tree, index, leaf);
	if (err)
		return err;
	err = -ENOSPC;
	if (morsel_store_charge(owner->store, MORSEL_SLOTS))
		goto out_leaf;
	first = in_ram ? alloc_folio(owner, index) : alloc_blocks(owner, index);
	if (!first)
		goto out_charge;

	for (i = 0; i < MORSEL_SLOTS; i++)
		morsel_table_slots(*leaf)[i] = morsel_page_frame(first).entry + i * PAGE_SIZE;
	atomic_long_add(MORSEL_SLOTS, &owner->frames);
	return 0;

out_charge:
	morsel_store_add(owner->store, -(s64)MORSEL_SLOTS);
	err = in_ram ? -ENOMEM : -ENOSPC;
out_leaf:
	morsel_node_free(tree, *leaf);
	return err;
}

/*
 * Whether the leaf table at @first is known, without reading it, to hold one whole folio and to
 * allow writes to all of that. A folio records which of its frames the morsel that it names has.
 */
bool morsel_has_folio(struct morsel *morsel, pgoff_t first)
{
	u64 entry = morsel_tree_find(&morsel->tree, first, 0).entry;
	struct page *page = entry ? morsel_entry_page(entry) : NULL;

	return page && PageHead(page) && !morsel_may_share(morsel) &&
	       morsel_frame_is_named(&morsel->owner, first, page) &&
	       bitmap_full((*parts_of(page_folio(page)))->named, MORSEL_SLOTS);
}

/*
 * The 2 MiB entry that maps what the leaf table at @first does, or 0. For a @writer it is
 * writable if all 512 entries are, and read-only if none is.
 */
u64 morsel_leaf_as_huge(struct morsel *morsel, pgoff_t first, bool writer)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	u64 entry = morsel_table_child(leaf, 0).entry, start = entry & MORSEL_PHYS_MASK;
	u64 mask = MORSEL_PHYS_MASK | (writer ? MORSEL_ENTRY_WRITE : 0), huge;
	bool writable = entry & mask & MORSEL_ENTRY_WRITE;
	unsigned int i = morsel_has_folio(morsel, first) ? MORSEL_SLOTS : 0;

	if (!entry || !IS_ALIGNED(start, PMD_SIZE) ||
	    !(morsel_is_persistent(morsel) || PageHead(morsel_entry_page(entry))))
		return 0;
	if (writable ? morsel_node_is_shared(leaf) || morsel_leaf_is_exposed(leaf) :
		       writer && !morsel_may_share(morsel))
		return 0;
	for (; i < MORSEL_SLOTS; i++)
		if ((morsel_table_child(leaf, i).entry & mask) != (entry & mask) + i * PAGE_SIZE)
			return 0;

	huge = morsel_huge_entry(start, morsel_is_persistent(morsel));
	return writable ? huge : morsel_entry_read_only(huge);
}

static void parts_forget(struct folio *folio)
{
	kfree(*parts_of(folio));
	*parts_of(folio) = NULL;
	morsel_bias_folio(folio, -MORSEL_FOLIO_BIAS);
}

static bool folio_has_poison(struct folio *folio)
{
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++)
		if (PageHWPoison(folio_page(folio, i)))
			return true;
	return false;
}

/* Free one frame of a folio. The caller goes on to return the charge for one block. */
void morsel_folio_put(struct morsel_store *store, struct page *page)
{
	struct folio *folio = page_folio(page);

	*morsel_frame_state(page) = 0;
	if (!atomic_dec_and_test(&(*parts_of(folio))->frames)) {
		morsel_store_add(store, 1);
		return;
	}
	parts_forget(folio);
	morsel_folio_leave(folio);
	/* The allocator holds back a bad page only if it is freed by itself. */
	if (!folio_has_poison(folio))
		folio_put(folio);
	morsel_store_add(store, 1 - (s64)MORSEL_SLOTS);
}

/* The part of morsel_frame_disown() under the folio's lock. */
void morsel_folio_disown(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);
	struct parts *parts = *parts_of(folio);

	if (!morsel_frame_is_named(owner, index, page))
		return;
	__clear_bit(folio_page_idx(folio, page), parts->named);
	if (bitmap_empty(parts->named, MORSEL_SLOTS))
		WRITE_ONCE(folio->mapping, NULL);
}

/* morsel_frame_claim() for a frame of a folio. */
bool morsel_folio_claim(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);
	unsigned long at = folio_page_idx(folio, page);
	bool named;

	folio_lock(folio);
	if (!folio->mapping && index >= at)
		morsel_folio_rename(folio, owner->name, index - at);
	named = morsel_frame_is_named(owner, index, page);
	if (named)
		__set_bit(at, (*parts_of(folio))->named);
	folio_unlock(folio);
	return named;
}

/* Whether the store pays for frames of @folio that have been freed. */
bool morsel_folio_has_waste(struct folio *folio)
{
	return atomic_read(&(*parts_of(folio))->frames) < MORSEL_SLOTS;
}

/* The frame in slot @i of @leaf, if it is part of @folio; else NULL. */
static struct page *frame_in(struct folio *folio, struct morsel_node leaf, unsigned int i)
{
	u64 entry = morsel_table_child(leaf, i).entry;
	struct page *page = entry ? morsel_entry_page(entry) : NULL;

	return page && page_to_pfn(page) - folio_pfn(folio) < MORSEL_SLOTS ? page : NULL;
}

/*
 * Whether all that is left of @folio is in @leaf alone, and nothing refers to it but private
 * PTEs and the caller's @held references. No other morsel can then come upon it.
 */
static bool may_split(struct folio *folio, struct morsel_node leaf, unsigned int held)
{
	unsigned int i, frames = 0;

	if (morsel_node_is_shared(leaf) ||
	    folio_ref_count(folio) != 1 + held + morsel_folio_ptes(folio))
		return false;
	for (i = 0; i < MORSEL_SLOTS; i++) {
		if (!frame_in(folio, leaf, i))
			continue;
		if (morsel_node_is_shared(morsel_table_child(leaf, i)))
			return false;
		frames++;
	}
	/* Pairs with morsel_folio_put(): the others are done with the frames that they freed. */
	return frames == atomic_read_acquire(&(*parts_of(folio))->frames);
}

/**
 * split() - turn a folio into pages of their own, and free those that have gone
 * @owner: of the tree
 * @folio: which may be split; if a reference has been taken since, it stays whole
 * @leaf: the only table that has entries for it by now, and which nobody has attached
 * @index: of the first slot of that
 * @held: references of the caller, which stay with the first page
 */
static void split(struct morsel_owner *owner, struct folio *folio, struct morsel_node leaf,
		  u64 index, unsigned int held)
{
	DECLARE_BITMAP(kept, MORSEL_SLOTS) = { 0 };
	struct page *first = &folio->page;
	unsigned int i;

	/* Keeps out a walker that is still in the table, and would meet the frozen count. */
	morsel_table_lock(leaf);
	if (!folio_ref_freeze(folio, 1 + held)) {
		morsel_table_unlock(leaf);
		return;
	}
	parts_forget(folio);
	morsel_folio_munlock(folio);
	morsel_split_folio(folio, 1 + held);
	for (i = 0; i < MORSEL_SLOTS; i++) {
		struct page *page = frame_in(folio, leaf, i);

		if (page) {
			morsel_folio_prepare(page_folio(page));
			morsel_frame_name(owner, index + i, page);
			__set_bit(page - first, kept);
		}
	}
	morsel_table_unlock(leaf);

	for_each_clear_bit(i, kept, MORSEL_SLOTS) {
		morsel_page_free(first + i);
		morsel_store_add(owner->store, -1);
	}
}

/**
 * morsel_folio_split() - let frames that are part of a folio be freed one by one, if they can be
 * @lock: exclusive
 * @first: the first index of those frames
 * @last: the last one, in the same leaf table
 * @held: a frame to which the caller has a reference, or NULL
 */
void morsel_folio_split(struct morsel_lock *lock, pgoff_t first, pgoff_t last, struct page *held)
{
	struct morsel *morsel = lock->morsel;
	pgoff_t start = ALIGN_DOWN(first, MORSEL_SLOTS), end = start + MORSEL_SLOTS - 1;
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, first, 1);
	struct folio *folio = NULL;

	if (!leaf.entry)
		return;
	for (; first <= last; first++) {
		struct page *page = morsel_find(morsel, first);
		unsigned int refs;

		if (!page || !PageCompound(page) || page_folio(page) == folio)
			continue;
		folio = page_folio(page);
		refs = held && page_folio(held) == folio;
		if (!may_split(folio, leaf, refs))
			continue;
		/* A MAP_PRIVATE fault looks the folio up again to unlock it. No other can begin. */
		folio_lock(folio);
		folio_unlock(folio);
		morsel_revoke(lock, start, end, 0);
		morsel_tree_evict(&morsel->mirror, start, end, true);
		split(&morsel->owner, folio, leaf, start, refs);
	}
}
