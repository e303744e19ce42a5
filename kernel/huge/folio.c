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

#include "frames/counters.h"
#include "frames/frames.h"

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

/* Linux uses this word in the first three tail pages only. */
static struct parts **parts_of(struct folio *folio)
{
	return (struct parts **)&folio_page(folio, 4)->index;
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
	morsel_folio_prepare(page_folio(page));
	morsel_count_shmem(page_folio(page), MORSEL_SLOTS);
	morsel_bias_folio(page_folio(page), MORSEL_FOLIO_BIAS);
	morsel_frame_name(owner, index, page);
	if (!READ_ONCE(owner->store->has_folios))
		WRITE_ONCE(owner->store->has_folios, true);
	return page;
}

static struct page *alloc_blocks(struct morsel_owner *owner, u64 index)
{
	struct page *first = morsel_block_alloc_run(owner, index);
	unsigned int i;

	for (i = 0; first && i < MORSEL_SLOTS; i++) {
		first[i].private = 0;
		morsel_frame_name(owner, index + i, first + i);
		morsel_count(MORSEL_FRAMES, 1);
	}
	return first;
}

/* Make @leaf a new leaf table for @index on, in no tree yet, with 512 new frames in a row. */
int morsel_huge_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *leaf)
{
	struct morsel_owner *owner = tree->owner;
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
	first = owner->store->pmem ? alloc_blocks(owner, index) : alloc_folio(owner, index);
	if (!first)
		goto out_charge;

	for (i = 0; i < MORSEL_SLOTS; i++)
		morsel_table_slots(*leaf)[i] = morsel_page_frame(first).entry + i * PAGE_SIZE;
	morsel_owner_count(tree, 0, MORSEL_SLOTS);
	return 0;

out_charge:
	morsel_store_add(owner->store, -(s64)MORSEL_SLOTS);
	err = owner->store->pmem ? -ENOSPC : -ENOMEM;
out_leaf:
	morsel_node_free(tree, *leaf);
	return err;
}

/* The 2 MiB entry that maps what @leaf does, if there can be one with @rights; else 0. */
u64 morsel_huge_entry(struct morsel_owner *owner, struct morsel_node leaf, bool writable)
{
	u64 first = morsel_table_child(leaf, 0).entry, need = writable ? MORSEL_ENTRY_WRITE : 0;
	u64 start = first & MORSEL_PHYS_MASK;
	unsigned int i;

	if (!first || !IS_ALIGNED(start, PMD_SIZE) ||
	    !(owner->store->pmem || PageHead(morsel_entry_page(first))) ||
	    (writable && (morsel_node_is_shared(leaf) || morsel_leaf_is_exposed(leaf))))
		return 0;
	for (i = 0; i < MORSEL_SLOTS; i++)
		if ((morsel_table_child(leaf, i).entry & (MORSEL_PHYS_MASK | need)) !=
		    ((start + i * PAGE_SIZE) | need))
			return 0;

	/* Under an entry for a device, GUP takes its references page by page. */
	first = start | morsel_frame_bits | _PAGE_PSE | (owner->store->pmem ? _PAGE_DEVMAP : 0);
	return writable ? first : morsel_entry_read_only(first);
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
void morsel_huge_put(struct morsel_store *store, struct page *page)
{
	struct folio *folio = page_folio(page);

	if (!atomic_dec_and_test(&(*parts_of(folio))->frames)) {
		morsel_store_add(store, 1);
		return;
	}
	parts_forget(folio);
	folio->mapping = NULL;
	morsel_count_shmem(folio, -MORSEL_SLOTS);
	/* The allocator holds back a bad page only if it is freed by itself. */
	if (!folio_has_poison(folio))
		folio_put(folio);
	morsel_store_add(store, 1 - (s64)MORSEL_SLOTS);
}

/* The part of morsel_frame_disown() under the folio's lock. */
void morsel_huge_disown(struct morsel_owner *owner, u64 index, struct page *page)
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
bool morsel_huge_claim(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);
	unsigned long at = folio_page_idx(folio, page);
	bool named;

	folio_lock(folio);
	if (!folio->mapping && index >= at) {
		folio->index = index - at;
		/* Pairs with get_futex_key(), which reads the mapping and then the index. */
		smp_store_release(&folio->mapping, owner->mapping);
	}
	named = morsel_frame_is_named(owner, index, page);
	if (named)
		__set_bit(at, (*parts_of(folio))->named);
	folio_unlock(folio);
	return named;
}

/* Whether the store pays for frames of @folio that have been freed. */
bool morsel_huge_has_waste(struct folio *folio)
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
 * entries and the caller's @held references. No other morsel can then come upon it.
 */
bool morsel_huge_may_split(struct folio *folio, struct morsel_node leaf, unsigned int held)
{
	unsigned int i, frames = 0;

	if (morsel_node_is_shared(leaf) ||
	    folio_ref_count(folio) != 1 + held + morsel_folio_entries(folio))
		return false;
	for (i = 0; i < MORSEL_SLOTS; i++) {
		if (!frame_in(folio, leaf, i))
			continue;
		if (morsel_node_is_shared(morsel_table_child(leaf, i)))
			return false;
		frames++;
	}
	/* Pairs with morsel_huge_put(): the others are done with the frames that they freed. */
	return frames == atomic_read_acquire(&(*parts_of(folio))->frames);
}

/**
 * morsel_huge_split() - turn a folio into pages of their own, and free those that have gone
 * @owner: of the tree
 * @folio: which may be split; if a reference has been taken since, it stays whole
 * @leaf: the only table that has entries for it by now, and which nobody has attached
 * @index: of the first slot of that
 * @held: references of the caller, which stay with the first page
 */
void morsel_huge_split(struct morsel_owner *owner, struct folio *folio, struct morsel_node leaf,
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
