// SPDX-License-Identifier: MIT
/* Mounting and unmounting as the module does, over a source of frames that checks each call. */
#include "fuzz.h"

static struct store {
	u64 base;
	u64 first_block;
	u64 end_block;
	struct block {
		bool is_used;
		unsigned int order;
		u64 state;
	} blocks[BLOCKS];
	s64 charged;	/* what statfs would call used */
	s64 held_frames;
} store;

static struct block *block_of(struct morsel_node node)
{
	u64 block = ((node.entry & MORSEL_PHYS_MASK) - store.base) / MORSEL_BLOCK_SIZE;

	expect(block >= store.first_block && block < store.end_block);
	return &store.blocks[block];
}

void *morsel_phys_to_virt(u64 phys)
{
	struct block *block = block_of((struct morsel_node){ phys });

	expect(block->is_used && block->order);
	return image + (phys - store.base);
}

u64 *morsel_node_state(struct morsel_node node)
{
	struct block *block = block_of(node);

	expect(block->is_used && block->order == node.order);
	return &block->state;
}

void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta)
{
	*(order ? &store.charged : &store.held_frames) += delta;
}

void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	expect(!block_of(node)->is_used);
	*block_of(node) = (struct block){ true, node.order };
	store.charged++;
	store.held_frames += !node.order;
}

void morsel_node_free(struct morsel_tree *tree, struct morsel_node node)
{
	expect(!(*morsel_node_state(node) << 1));
	block_of(node)->is_used = false;
	store.charged--;
	store.held_frames -= !node.order;
}

/* Trimming copies a leaf table, and allocates nothing else. */
int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	u64 block = store.first_block;

	expect(node->order == 1);
	while (block < store.end_block && (store.blocks[block].is_used || block == bad_block))
		block++;
	if (block == store.end_block)
		return -ENOSPC;
	node->entry = (store.base + block * MORSEL_BLOCK_SIZE) | MORSEL_TABLE_BITS;
	morsel_node_found(tree, index, *node);
	memset(morsel_table_slots(*node), 0, MORSEL_BLOCK_SIZE);
	return 0;
}

int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	expect(!"mounting populates");
}

int morsel_frame_alloc_uncleared(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
				 bool paid)
{
	expect(!"mounting allocates a frame");
}

void morsel_joints_separate(struct morsel_tree *tree, u64 first, u64 last)
{
	expect(!"a table on a device is joint");
}

bool morsel_table_is_origin(struct morsel_node table)
{
	expect(!"a leaf table on a device is intact");
}

int morsel_frame_copy(struct morsel_node to, struct morsel_node from)
{
	expect(!"mounting copies a frame");
}

bool morsel_frame_is_pinned(struct morsel_node frame)
{
	return false;
}

bool morsel_frame_is_home(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	return true;
}

bool morsel_tree_is_covered(struct morsel_tree *tree)
{
	return false;
}

void morsel_frame_disown(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
}

void morsel_table_lock(struct morsel_node table)
{
}

void morsel_table_unlock(struct morsel_node table)
{
}

/* The device has moved or not, and likewise the sentinels, which are never on it. */
static void place_device(const struct morsel_super *super)
{
	u64 stay = super->base && super->base < 1ULL << 51 ? super->base : 1ULL << 32;
	u64 base = random_below(2) ? stay : random_below(2) ? stay + 3 * MORSEL_BLOCK_SIZE :
		   random_below(1ULL << 34) * MORSEL_BLOCK_SIZE;
	unsigned int order;

	store = (struct store){ base, 1 + super->records / MORSEL_BLOCK_RECORDS, super->blocks };
	for (order = 2; order < MORSEL_MAX_ORDER; order++) {
		u64 old = super->absent[order - 2] & MORSEL_PHYS_MASK;

		if (old - base < IMAGE_SIZE || random_below(2))
			old = base + IMAGE_SIZE + order * MORSEL_BLOCK_SIZE;
		morsel_absent[order] = old | MORSEL_TABLE_BITS;
	}
}

static u64 end_of(const struct morsel_inode *inode)
{
	u64 end = (inode->size + MORSEL_BLOCK_SIZE - 1) / MORSEL_BLOCK_SIZE;

	return end > inode->reserved_end ? end : inode->reserved_end;
}

static void audit_store(struct morsel_report *report, const struct tally *tally, bool is_trimmed)
{
	struct audit audit = { store.base };
	u32 i;

	memcpy(audit.sentinels, morsel_absent, sizeof(audit.sentinels));
	for (i = 0; i < report->nr_inodes; i++) {
		struct morsel_inode *inode = morsel_media_inode(report->media, report->inodes[i]);

		audit_tree(&audit, inode->root, is_trimmed ? end_of(inode) : ~0ULL);
	}
	for (i = 0; i < BLOCKS; i++)
		expect(store.blocks[i].is_used == !!audit.blocks[i].paths);
	expect(store.charged == (s64)(audit.frames + audit.tables));
	if (is_trimmed)
		expect(audit.frames == tally->frames && audit.tables == tally->tables);
}

/* @report has found the image sound, and fsck would report @tally. */
void mount_and_audit(struct morsel_report *report, const struct tally *tally)
{
	struct morsel_tree *trees = calloc(report->nr_inodes, sizeof(*trees));
	struct morsel_media *media = report->media;
	int err = 0;
	u32 i;

	place_device(media->super);
	morsel_media_recover(report, store.base);
	for (i = 0; i < report->nr_inodes; i++) {
		trees[i].media_root = &morsel_media_inode(media, report->inodes[i])->root;
		if ((report->by_inode[report->inodes[i]].mode & MORSEL_TYPE_MASK) ==
		    MORSEL_TYPE_FILE)
			morsel_media_load(report, &trees[i]);
	}
	audit_store(report, tally, false);

	for (i = 0; !err && i < report->nr_inodes; i++)
		err = morsel_media_trim(&trees[i], morsel_media_inode(media, report->inodes[i]));
	/* Only a store that has promised more tables than it has blocks for can run out. */
	expect(!err || store.charged >= (s64)tally->blocks - 1);
	audit_store(report, tally, !err);

	for (i = 0; i < report->nr_inodes; i++)
		morsel_tree_forget(&trees[i]);
	expect(!store.charged && !store.held_frames);
	for (i = 0; i < BLOCKS; i++)
		expect(!store.blocks[i].is_used);
	free(trees);
}
