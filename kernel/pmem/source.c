// SPDX-License-Identifier: GPL-2.0
/* A device as the source of a store's frames and tables. */
#include "pmem/pmem.h"

static struct page *pmem_alloc(struct morsel_owner *owner, u64 index)
{
	struct page *page = morsel_block_alloc_frame(owner, index);

	morsel_count(MORSEL_FRAMES, !!page);
	return page ?: ERR_PTR(-ENOSPC);
}

static void pmem_free(struct morsel_owner *owner, struct page *page)
{
	morsel_block_free(morsel_source_pmem(owner->source), page);
	morsel_count(MORSEL_FRAMES, -1);
}

static struct page *pmem_alloc_huge(struct morsel_owner *owner, u64 index)
{
	struct page *first = morsel_block_alloc_run(owner, index);

	morsel_count(MORSEL_FRAMES, first ? MORSEL_SLOTS : 0);
	return first;
}

static struct page *pmem_alloc_table(struct morsel_source *source, unsigned int order)
{
	struct page *page = morsel_block_alloc(morsel_source_pmem(source));

	if (!page)
		return ERR_PTR(-ENOSPC);
	if (morsel_table_construct(page, order == 1, GFP_KERNEL_ACCOUNT))
		return page;
	morsel_block_free(morsel_source_pmem(source), page);
	return ERR_PTR(-ENOMEM);
}

static void pmem_free_table(struct morsel_source *source, struct page *page)
{
	morsel_block_retire(morsel_source_pmem(source), page);
}

static void pmem_destroy(struct morsel_source *source)
{
	morsel_blocks_close(morsel_source_pmem(source));
}

const struct morsel_source_ops morsel_pmem_ops = {
	.alloc		= pmem_alloc,
	.free		= pmem_free,
	.alloc_huge	= pmem_alloc_huge,
	.alloc_table	= pmem_alloc_table,
	.free_table	= pmem_free_table,
	.destroy	= pmem_destroy,
	.owns_pages	= true,
};

void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	struct page *page = morsel_entry_page(node.entry);
	struct morsel_owner *owner = tree->owner;
	struct morsel_pmem *pmem = morsel_source_pmem(owner->source);
	u64 block = page_to_pfn(page) - pmem->first_pfn;

	morsel_store_add(owner->store, 1);
	morsel_count(node.order ? MORSEL_TABLES : MORSEL_FRAMES, 1);
	atomic_long_inc(node.order ? &owner->tables : &owner->frames);
	if (node.order) {
		morsel_table_construct(page, node.order == 1, GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
		return;
	}
	morsel_frame_name(owner, index, page);
	*morsel_frame_state(page) = 0;
	if (morsel_placement_get(owner))
		morsel_runs_resume(&owner->placement->runs, index, block);
	if (PageHWPoison(page))
		morsel_poison_count(pmem, block);
}
