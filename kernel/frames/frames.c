// SPDX-License-Identifier: GPL-2.0
/*
 * Frames and tables, charged to the store. They come from a pool, a device, a region, or
 * the kernel's allocator, which also charges the memory cgroup of whoever populates.
 *
 * A frame is an ordinary refcounted page, off the LRU lists and in no page
 * cache. All the trees that have it hold one reference between them, and shared
 * entries hold none. Those of a huge leaf differ; see huge.c.
 */
#include <linux/pagemap.h>

#include "frames/counters.h"
#include "frames/frames.h"

#define FRAMES_BATCH	512

u64 morsel_frame_bits __ro_after_init;

/* A cleared page that is fit to be a frame, charged to the cgroup but to no store. */
struct page *morsel_page_alloc(gfp_t extra)
{
	struct folio *folio = folio_alloc(MORSEL_NODE_GFP | __GFP_HARDWALL | extra, 0);

	if (!folio)
		return NULL;
	morsel_folio_prepare(folio);
	morsel_count_shmem(folio, 1);
	return &folio->page;
}

/* If others still have references, the page has been disowned or was never in a tree. */
void morsel_page_free(struct page *page)
{
	struct folio *folio = page_folio(page);

	folio->mapping = NULL;
	folio->private = NULL;
	morsel_count_shmem(folio, -1);
	folio_put(folio);
}

static int frame_alloc(struct morsel_owner *owner, u64 index, struct morsel_node *frame)
{
	struct page *page;

	if (owner->pool) {
		page = morsel_pool_take_cleared(owner->pool);
	} else if (owner->store->pmem) {
		page = morsel_block_alloc_frame(owner, index) ?: ERR_PTR(-ENOBUFS);
		morsel_count(MORSEL_FRAMES, !IS_ERR(page));
	} else if (owner->store->region) {
		page = morsel_region_alloc(owner, index) ?: ERR_PTR(-ENOBUFS);
	} else if (morsel_bulk_is_mine(&owner->bulk) && READ_ONCE(owner->store->steers)) {
		page = morsel_bulk_alloc(&owner->bulk);
	} else {
		page = morsel_page_alloc(0);
	}
	if (IS_ERR_OR_NULL(page))
		return page == ERR_PTR(-ENOBUFS) ? -ENOSPC : -ENOMEM;
	page->private = 0;
	morsel_frame_name(owner, index, page);
	*frame = morsel_page_frame(page);
	return 0;
}

static void frame_free(struct morsel_owner *owner, struct page *page)
{
	if (owner->pool) {
		morsel_pool_give_one(owner->pool, page);
	} else if (owner->store->pmem) {
		morsel_block_free(owner->store->pmem, page);
		morsel_count(MORSEL_FRAMES, -1);
	} else if (owner->store->region) {
		morsel_region_free(owner->store->region, page);
	} else if (PageCompound(page)) {
		morsel_huge_put(owner->store, page);
	} else {
		morsel_page_free(page);
	}
}

static struct folio *node_folio(struct morsel_node node)
{
	return page_folio(morsel_entry_page(node.entry));
}

void morsel_frame_disown(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	struct address_space *mapping = tree->owner->mapping;
	struct page *page = morsel_entry_page(frame.entry);
	struct folio *folio = page_folio(page);

	/*
	 * A fault on a MAP_PRIVATE mapping hands Linux the frame locked, and Linux
	 * maps it after we have let go of the morsel. Catch those stragglers.
	 */
	if (READ_ONCE(folio->mapping) != mapping && !folio_test_locked(folio)) {
		/* Pairs with the folio_unlock() after the mapping, or after take_name() gave up. */
		smp_rmb();
		if (!morsel_frame_is_mapped(page) && READ_ONCE(folio->mapping) != mapping)
			return;
	}
	folio_lock(folio);
	if (morsel_frame_is_mapped(page))
		unmap_mapping_pages(mapping, index, 1, false);
	if (folio_test_large(folio))
		morsel_huge_disown(tree->owner, index, page);
	else if (folio->mapping == mapping && folio->index == index)
		WRITE_ONCE(folio->mapping, NULL);
	folio_unlock(folio);
}

/*
 * A futex in a read-only mapping takes its key from the frame as it is. If the morsel
 * that the frame named has let go of it, have it name @owner. Returns false if it would
 * name another even if @owner held it alone, being part of a folio.
 */
bool morsel_frame_claim(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	if (folio_test_large(folio))
		return morsel_huge_claim(owner, index, page);
	if (READ_ONCE(folio->mapping))
		return true;
	folio_lock(folio);
	if (!folio->mapping) {
		folio->index = index;
		/* Pairs with get_futex_key(), which reads the mapping and then the index. */
		smp_store_release(&folio->mapping, owner->mapping);
	}
	folio_unlock(folio);
	return true;
}

int morsel_frame_copy(struct morsel_node to, struct morsel_node from)
{
	if (PageHWPoison(morsel_entry_page(from.entry)) ||
	    copy_mc_to_kernel(morsel_table_slots(to), morsel_table_slots(from), PAGE_SIZE))
		return -EHWPOISON;
	return 0;
}

/*
 * Whether only the tree and the @held references of the caller hold it. An entry that
 * maps it counts too: zero-copy TCP can put a spliced frame into any process. So does
 * a reference to another frame of its folio.
 */
bool morsel_frame_is_idle(struct page *page, unsigned int held)
{
	return folio_ref_count(page_folio(page)) == 1 + held;
}

/* Any reference counts here, be it a pin in due form or not. */
bool morsel_frame_is_pinned(struct morsel_node frame)
{
	return folio_ref_count(node_folio(frame)) > 1;
}

bool morsel_frame_is_home(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	return morsel_frame_is_named(tree->owner, index, morsel_entry_page(frame.entry));
}

bool morsel_tree_is_covered(struct morsel_tree *tree)
{
	return tree->owner->covered;
}

/* A private entry gives away a frame under @leaf, and no notifier will say to whom. */
void morsel_leaf_mark_private(struct morsel_node leaf)
{
	if (leaf.entry && !folio_test_referenced(node_folio(leaf)))
		folio_set_referenced(node_folio(leaf));
}

/* The first leaf may hold the frame that once was the root, with no table to mark. */
bool morsel_leaf_may_be_pinned(struct morsel_tree *tree, u64 index, struct morsel_node leaf)
{
	return READ_ONCE(tree->owner->may_be_pinned) || index < MORSEL_SLOTS ||
	       folio_test_referenced(node_folio(leaf));
}

/* A frame's index and a table's private word are taken; the other of each is free. */
u64 *morsel_node_state(struct morsel_node node)
{
	struct page *page = morsel_entry_page(node.entry);

	return (u64 *)(node.order ? &page_ptdesc(page)->pt_index : &page->private);
}

static struct morsel_pmem *tree_pmem(struct morsel_tree *tree)
{
	return tree->is_mirror ? NULL : tree->owner->store->pmem;
}

/* A mirror has been paid for by its tree, and the frames of a pool by the pool. */
static bool node_is_charged(struct morsel_tree *tree, unsigned int order)
{
	return !tree->is_mirror && (order || !tree->owner->pool);
}

static void store_add(struct morsel_tree *tree, unsigned int order, s64 nodes)
{
	if (!node_is_charged(tree, order))
		return;
	if (order)
		morsel_store_add_tables(tree->owner->store, nodes);
	else
		morsel_store_add(tree->owner->store, nodes);
}

/* What one morsel holds, whether or not others hold it too. */
void morsel_owner_count(struct morsel_tree *tree, unsigned int order, long delta)
{
	struct morsel_owner *owner = tree->owner;

	if (order)
		atomic_long_add(delta, tree->is_mirror ? &owner->mirror_tables : &owner->tables);
	else if (!tree->is_loose)
		percpu_counter_add_batch(&owner->frames, delta, FRAMES_BATCH);
}

/* Pages that are allocated or freed. */
static void node_count(struct morsel_tree *tree, unsigned int order, long delta)
{
	morsel_owner_count(tree, order, delta);
	if (order)
		morsel_count(tree->is_mirror ? MORSEL_MIRROR_TABLES : MORSEL_TABLES, delta);
}

/* A frame is paid for once. A table is by each holder, who can thus always copy it. */
void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta)
{
	struct morsel_owner *owner = tree->owner;
	s64 arrived = clamp(delta, 0LL, owner->arriving);

	morsel_owner_count(tree, order, delta);
	if (order) {
		store_add(tree, order, delta);
	} else {
		owner->arriving -= arrived;
		morsel_store_add_sharing(owner->store, delta - arrived, 0);
	}
	if (delta < 0)
		morsel_store_wake_sharers(owner->store);
}

/* The store has been charged. */
static int node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	int err;

	if (node->order)
		err = morsel_table_alloc(tree_pmem(tree), node);
	else
		err = frame_alloc(tree->owner, index, node);
	if (err)
		store_add(tree, node->order, -1);
	else
		node_count(tree, node->order, 1);
	return err;
}

int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	struct morsel_store *store = tree->owner->store;

	if (node_is_charged(tree, node->order) &&
	    (node->order ? morsel_store_charge_tables(store, 1) : morsel_store_charge(store, 1)))
		return -ENOSPC;
	return node_alloc(tree, index, node);
}

int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	store_add(tree, node->order, 1);
	return node_alloc(tree, index, node);
}

void morsel_node_free(struct morsel_tree *tree, struct morsel_node node)
{
	if (node.order)
		morsel_table_free(tree_pmem(tree), node);
	else
		frame_free(tree->owner, morsel_entry_page(node.entry));
	node_count(tree, node.order, -1);
	store_add(tree, node.order, -1);
}

void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	struct page *page = morsel_entry_page(node.entry);

	if (node.order) {
		morsel_table_init(page, node.order, __GFP_NOFAIL);
	} else {
		morsel_frame_name(tree->owner, index, page);
		morsel_runs_resume(&tree->owner->runs, index,
				   page_to_pfn(page) - tree_pmem(tree)->first_pfn);
		page->private = 0;
		morsel_count(MORSEL_FRAMES, 1);
		if (PageHWPoison(page))
			WRITE_ONCE(tree_pmem(tree)->has_poison, true);
	}
	node_count(tree, node.order, 1);
	morsel_store_add(tree->owner->store, 1);
}

int morsel_owner_init(struct morsel_owner *owner, struct morsel_store *store,
		      struct address_space *mapping)
{
	owner->store = store;
	owner->mapping = mapping;
	return percpu_counter_init(&owner->frames, 0, GFP_KERNEL_ACCOUNT);
}

bool morsel_owner_fits(struct morsel_owner *owner, struct morsel_census census)
{
	if (!owner->pool)
		return morsel_store_has_room(owner->store, census.frames, census.tables);
	return census.frames + percpu_counter_sum_positive(&owner->frames) <= owner->pool->frames &&
	       morsel_store_has_room(owner->store, 0, census.tables);
}

void morsel_owner_destroy(struct morsel_owner *owner)
{
	if (owner->pool)
		morsel_pool_destroy(owner->pool);
	kfree(owner->runs.many);
	percpu_counter_destroy(&owner->frames);
}

void __init morsel_frames_init(void)
{
	/* Unlike PAGE_SHARED, this has the bit that encrypts memory on AMD. */
	pgprot_t prot = vm_get_page_prot(VM_READ | VM_WRITE | VM_SHARED);

	/*
	 * Accessed and dirty are preset, so that the MMU has nothing to write back.
	 * Soft-dirty is too: nobody can track writes through a shared entry.
	 */
	morsel_frame_bits = (pgprot_val(prot) | _PAGE_DIRTY | _PAGE_SOFT_DIRTY) &
			    __supported_pte_mask;
}
