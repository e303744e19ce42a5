// SPDX-License-Identifier: MIT
/*
 * The node hooks of tree/, after kernel/pmem/blocks.c at its least forgiving: a block
 * that is freed is at once someone else's, who spoils it, and is the next to be handed out.
 * Another CPU clears it, so that no fence of the allocator's makes up for one of tree/'s.
 */
#include "placement/set.h"
#include "store.h"

static struct morsel_set freed, untouched;

static struct block {
	u64 state;
	bool is_used, is_pinned;
} blocks[DEVICE_BLOCKS];

void blocks_init(const struct morsel_survey *survey)
{
	u64 block;

	memset(blocks, 0, sizeof(blocks));
	check_equal(morsel_set_init(&freed, DEVICE_BLOCKS), 0);
	check_equal(morsel_set_init(&untouched, DEVICE_BLOCKS), 0);
	for (block = morsel_media_first_block(survey->media); block < DEVICE_BLOCKS; block++)
		if (!survey->blocks[block])
			morsel_set_put(&untouched, block, 1);
}

bool blocks_is_free(u64 block)
{
	return morsel_set_next(&freed, block) == block ||
	       morsel_set_next(&untouched, block) == block;
}

/* Every tree has been forgotten. */
void blocks_destroy(void)
{
	u64 block;

	for (block = morsel_media_first_block(&store.media); block < DEVICE_BLOCKS; block++)
		check(blocks_is_free(block), "block %llu is lost", block);
	morsel_set_destroy(&freed);
	morsel_set_destroy(&untouched);
}

u64 blocks_number(u64 entry)
{
	return ((u64 *)morsel_phys_to_virt(entry & MORSEL_PHYS_MASK) - device.words) / MORSEL_SLOTS;
}

static struct block *used_block(struct morsel_node node)
{
	struct block *block = &blocks[blocks_number(node.entry)];

	check(block->is_used, "entry %#llx points to a free block", node.entry);
	return block;
}

static void block_overwrite(u64 block, bool clear)
{
	void *start = morsel_media_block(&store.media, block);
	enum cpu cpu = device.cpu;

	barrier();
	device.cpu = CPU_BACKGROUND;
	if (clear)
		memset(start, 0, PAGE);
	else
		device_spoil(block);
	morsel_media_flush(&store.media, start, PAGE);
	morsel_media_fence(&store.media);
	device.cpu = cpu;
}

void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	u64 block = blocks_number(node.entry);

	check(!blocks[block].is_used && !blocks_is_free(block), "block %llu is given twice", block);
	blocks[block] = (struct block){ .is_used = true };
	morsel_node_account(tree, node.order, 1);
}

int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	u64 block = morsel_set_take(&freed, 0);

	if (block == MORSEL_NO_BLOCK)
		block = morsel_set_take(&untouched, 0);
	check(block != MORSEL_NO_BLOCK, "the device is full; raise DEVICE_BLOCKS");
	block_overwrite(block, true);
	device_hand_out(block);
	node->entry = (device.base + block * PAGE) |
		      (node->order ? MORSEL_TABLE_BITS :
				     MORSEL_FRAME_BITS | (MORSEL_FRAME_FREE_BITS &
							  ~MORSEL_ENTRY_UNFLUSHED));
	morsel_node_found(tree, index, *node);
	return 0;
}

int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	return morsel_node_alloc(tree, index, node);
}

void morsel_node_free(struct morsel_tree *tree, struct morsel_node node)
{
	used_block(node)->is_used = false;
	if (store.is_live)
		block_overwrite(blocks_number(node.entry), false);
	morsel_set_put(&freed, blocks_number(node.entry), 1);
	morsel_node_account(tree, node.order, -1);
}

void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta)
{
	*(order ? &tree->owner->held.tables : &tree->owner->held.frames) += delta;
}

u64 *morsel_node_state(struct morsel_node node)
{
	return &used_block(node)->state;
}

int morsel_frame_copy(struct morsel_node to, struct morsel_node from)
{
	memcpy(morsel_table_slots(to), morsel_table_slots(from), PAGE);
	return 0;
}

void blocks_pin(struct morsel_node frame)
{
	used_block(frame)->is_pinned = true;
}

bool morsel_frame_is_pinned(struct morsel_node frame)
{
	return used_block(frame)->is_pinned;
}

bool morsel_frame_is_home(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	return true;
}

bool morsel_tree_is_covered(struct morsel_tree *tree)
{
	return false;
}

bool morsel_leaf_may_be_pinned(struct morsel_tree *tree, u64 index, struct morsel_node leaf)
{
	return index < MORSEL_SLOTS;
}

bool morsel_media_is_readable(struct morsel_media *media, u64 block)
{
	return true;
}

void morsel_frame_disown(struct morsel_tree *tree, u64 index, struct morsel_node frame) { }
void morsel_table_lock(struct morsel_node table) { }
void morsel_table_unlock(struct morsel_node table) { }
