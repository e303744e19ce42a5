// SPDX-License-Identifier: GPL-2.0
/*
 * The default source of frames and tables: the kernel's allocator, which charges the memory cgroup
 * of whoever populates. The sentinels come from there too.
 */
#include "frames/frames.h"

/* Show @folio where tmpfs's pages show: as Shmem, a part of Cached. */
static void count_shmem(struct folio *folio, int pages)
{
	lruvec_stat_mod_folio(folio, NR_FILE_PAGES, pages);
	lruvec_stat_mod_folio(folio, NR_SHMEM, pages);
	morsel_count(MORSEL_FRAMES, pages);
}

/* With these flags Linux counts the private PTEs for @folio as RssShmem. */
void morsel_folio_prepare(struct folio *folio)
{
	folio_mark_uptodate(folio);
	folio_set_swapbacked(folio);
}

/* Make a new @folio of RAM into frames. */
void morsel_folio_enter(struct folio *folio)
{
	morsel_folio_prepare(folio);
	count_shmem(folio, folio_nr_pages(folio));
}

/* The reverse. If others still have references, it has been disowned or was never in a tree. */
void morsel_folio_leave(struct folio *folio)
{
	folio->mapping = NULL;
	*morsel_frame_state(&folio->page) = 0;
	count_shmem(folio, -folio_nr_pages(folio));
}

/* mlock() marks the frames that it finds, and nothing unmarks them when they are detached. */
void morsel_folio_munlock(struct folio *folio)
{
	if (folio_test_mlocked(folio) && folio_test_clear_mlocked(folio))
		zone_stat_sub_folio(folio, NR_MLOCK);
}

/* A page that is fit to be a frame, charged to the cgroup but to no store; or NULL. */
struct page *morsel_page_alloc(gfp_t gfp)
{
	struct folio *folio = folio_alloc(gfp | __GFP_HARDWALL, 0);

	if (!folio)
		return NULL;
	morsel_folio_enter(folio);
	return &folio->page;
}

void morsel_page_free(struct page *page)
{
	morsel_folio_leave(page_folio(page));
	put_page(page);
}

static struct page *ram_alloc(struct morsel_owner *owner, u64 index)
{
	struct page *page = NULL;

	if (MORSEL_HAS_PLACEMENT && READ_ONCE(owner->placement))
		page = morsel_bulk_alloc(owner);
	return page ?: morsel_page_alloc(READ_ONCE(owner->gfp)) ?: ERR_PTR(-ENOMEM);
}

static struct page *ram_alloc_uncleared(struct morsel_owner *owner, u64 index)
{
	struct page *page = NULL;

	if (MORSEL_HAS_PLACEMENT && READ_ONCE(owner->placement))
		page = morsel_bulk_alloc(owner);
	return page ?: morsel_page_alloc(READ_ONCE(owner->gfp) & ~__GFP_ZERO) ?: ERR_PTR(-ENOMEM);
}

static void ram_free(struct morsel_owner *owner, struct page *page)
{
	if (morsel_frame_is_large(page))
		morsel_folio_put(owner->store, page);
	else
		morsel_page_free(page);
}

static const struct morsel_source_ops ram_ops = {
	.alloc = ram_alloc, .alloc_uncleared = ram_alloc_uncleared, .free = ram_free,
};

struct morsel_source morsel_ram = { .ops = &ram_ops };

/* A table of zeroes from @source if that has tables, or else a page from @gfp. */
int morsel_table_alloc(struct morsel_source *source, struct morsel_node *table, gfp_t gfp)
{
	bool in_ram = !source->ops->alloc_table;
	struct page *page;

	page = in_ram ? alloc_page(gfp) :
			source->ops->alloc_table(source, table->order);
	if (IS_ERR_OR_NULL(page))
		return page ? PTR_ERR(page) : -ENOMEM;
	if (in_ram) {
		if (!morsel_table_construct(page, table->order == 1, gfp)) {
			put_page(page);
			return -ENOMEM;
		}
		__folio_set_pgtable(page_folio(page));
		lruvec_stat_add_folio(page_folio(page), NR_PAGETABLE);
	}
	table->entry = morsel_table_entry(page_to_phys(page));
	return 0;
}

static void table_free_rcu(struct rcu_head *head)
{
	struct folio *folio = ptdesc_folio(container_of(head, struct ptdesc, pt_rcu_head));

	morsel_table_destruct(&folio->page);
	lruvec_stat_sub_folio(folio, NR_PAGETABLE);
	__folio_clear_pgtable(folio);
	folio_put(folio);
}

/* pte_offset_map() relies on RCU to keep a leaf table that has been unlinked. */
void morsel_table_free(struct morsel_source *source, struct morsel_node table)
{
	struct page *page = morsel_entry_page(table.entry);

	if (source->ops->free_table)
		source->ops->free_table(source, page);
	else
		call_rcu(&page_ptdesc(page)->pt_rcu_head, table_free_rcu);
}

int __init morsel_sentinels_init(void)
{
	unsigned int order;

	for (order = 2; order < MORSEL_MAX_ORDER; order++) {
		struct morsel_node sentinel = { .order = order };

		if (morsel_table_alloc(&morsel_ram, &sentinel, MORSEL_NODE_GFP)) {
			morsel_sentinels_exit();
			return -ENOMEM;
		}
		morsel_table_clear(sentinel);
		morsel_absent[order] = sentinel.entry;
	}
	return 0;
}

void morsel_sentinels_exit(void)
{
	unsigned int order;

	/* Nothing may ever have been put under a sentinel. */
	for (order = 2; order < MORSEL_MAX_ORDER && morsel_absent[order]; order++) {
		struct morsel_node sentinel = { morsel_absent[order], order };

		WARN_ON(!morsel_table_is_empty(sentinel));
		morsel_table_free(&morsel_ram, sentinel);
	}
	/* Waits for table_free_rcu(), which is our code. */
	rcu_barrier();
}
