// SPDX-License-Identifier: MIT
/*
 * The source of frames and tables, like kernel/pmem/blocks.c at its least forgiving: a block
 * that is freed is at once someone else's, who spoils it, and is the next to be handed out.
 * Another CPU clears it, so that no fence of the allocator's makes up for one of the module's.
 */
#include "store.h"

const u64 blocks_huge_run[] = { 0, 1, 20 };

static struct morsel_set freed, untouched;
static struct page pages[DEVICE_BLOCKS];

bool blocks_is_free(u64 block)
{
	return morsel_set_next(&freed, block) == block ||
	       morsel_set_next(&untouched, block) == block;
}

u64 blocks_number(u64 entry)
{
	return ((u64 *)morsel_phys_to_virt(entry & MORSEL_PHYS_MASK) - device.words) / MORSEL_SLOTS;
}

struct page *pfn_to_page(unsigned long pfn)
{
	struct page *page = &pages[blocks_number((u64)pfn << PAGE_SHIFT)];

	check(page->is_used, "an entry points to the free block %td", page - pages);
	return page;
}

unsigned long page_to_pfn(struct page *page)
{
	return PHYS_PFN(device.base) + (page - pages);
}

static void block_overwrite(u64 block, bool clear)
{
	void *start = morsel_media_block(&store.pmem.media, block);
	enum cpu cpu = device.cpu;

	barrier();
	device.cpu = CPU_BACKGROUND;
	if (clear)
		memset(start, 0, PAGE);
	else
		device_spoil(block);
	morsel_media_flush(&store.pmem.media, start, PAGE);
	morsel_media_fence(&store.pmem.media);
	device.cpu = cpu;
}

static struct page *block_use(u64 block)
{
	check(!pages[block].is_used && !blocks_is_free(block), "block %llu is given twice", block);
	pages[block] = (struct page){ .folio.references = 1, .is_used = true };
	return &pages[block];
}

static struct page *block_alloc(struct morsel_owner *owner, u64 index)
{
	u64 block = morsel_set_take(&freed, 0);

	if (block == MORSEL_NO_BLOCK)
		block = morsel_set_take(&untouched, 0);
	check(block != MORSEL_NO_BLOCK, "the device is full; raise DEVICE_BLOCKS");
	block_overwrite(block, true);
	device_hand_out(block);
	return block_use(block);
}

static void block_free(struct morsel_owner *owner, struct page *page)
{
	page->is_used = false;
	if (store.pmem.is_live)
		block_overwrite(page - pages, false);
	morsel_set_put(&freed, page - pages, 1);
}

/* Every tree has been forgotten. */
static void blocks_destroy(struct morsel_source *source)
{
	u64 block;

	for (block = morsel_media_first_block(&store.pmem.media); block < DEVICE_BLOCKS; block++)
		check(blocks_is_free(block), "block %llu is lost", block);
	morsel_set_destroy(&freed);
	morsel_set_destroy(&untouched);
}

/* The module only asks whether the last two exist. What would call them is below. */
static const struct morsel_source_ops block_ops = {
	.alloc		= block_alloc,
	.free		= block_free,
	.destroy	= blocks_destroy,
	.owns_pages	= true,
	.alloc_huge	= (void *)not_modelled,
	.alloc_table	= (void *)not_modelled,
};

void blocks_init(const struct morsel_report *report)
{
	u64 block;

	store.pmem.source.ops = &block_ops;
	memset(pages, 0, sizeof(pages));
	check_equal(morsel_set_init(&freed, DEVICE_BLOCKS), 0);
	check_equal(morsel_set_init(&untouched, DEVICE_BLOCKS), 0);
	for (block = morsel_media_first_block(report->media); block < DEVICE_BLOCKS; block++)
		if (!report->blocks[block])
			morsel_set_put(&untouched, block, 1);
}

void blocks_pin(struct morsel_node frame)
{
	try_get_page(morsel_entry_page(frame.entry));
}

void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	struct page *page = block_use(blocks_number(node.entry));

	morsel_store_add(tree->owner->store, 1);
	atomic_long_inc(node.order ? &tree->owner->tables : &tree->owner->frames);
	if (!node.order)
		morsel_frame_name(tree->owner, index, page);
}

int morsel_table_alloc(struct morsel_source *source, struct morsel_node *table, gfp_t gfp)
{
	table->entry = page_to_phys(block_alloc(NULL, 0)) | MORSEL_TABLE_BITS;
	return 0;
}

void morsel_table_free(struct morsel_source *source, struct morsel_node table)
{
	block_free(NULL, morsel_entry_page(table.entry));
}

int morsel_huge_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *leaf)
{
	struct morsel_node frame = { .order = 0 };
	unsigned int i;

	*leaf = (struct morsel_node){ .order = 1 };
	check_equal(morsel_node_alloc(tree, index, leaf), 0);
	for (i = 0; i < ARRAY_SIZE(blocks_huge_run); i++) {
		check_equal(morsel_node_alloc(tree, index + blocks_huge_run[i], &frame), 0);
		*morsel_table_slot(*leaf, blocks_huge_run[i]) = frame.entry;
	}
	store.huge_leaves++;
	return 0;
}

/* No leaf table is full. */
u64 morsel_leaf_as_huge(struct morsel *morsel, pgoff_t first, bool writer)
{
	return 0;
}

/* A device has no large folios. */
void morsel_folio_split(struct morsel_lock *lock, pgoff_t first, pgoff_t last, struct page *held)
{
}
