// SPDX-License-Identifier: MIT
/* Counting as statfs will, without a write: what mounting would trim is left out. */
#include "sbin.h"

/* In report->blocks, beside the flags of tree/: a frame, or all that a leaf table holds. */
#define BLOCK_COUNTED	0x80

/**
 * struct walk - of one tree
 * @report: of the store
 * @tally: to add to
 * @end: the index from which morsel_media_trim() evicts
 */
struct walk {
	struct morsel_report *report;
	struct tally *tally;
	u64 end;
};

/* Count @node, at @index, and what is under it. Returns whether it stays. */
static bool count_node(struct walk *walk, struct morsel_node node, u64 index)
{
	struct morsel_media *media = walk->report->media;
	u64 entry = morsel_entry_relative(media->super, node.entry, node.order);
	u64 block = (entry & MORSEL_ENTRY_ADDRESS) >> MORSEL_BLOCK_SHIFT;
	bool is_whole = index + morsel_order_frames(node.order) <= walk->end;
	bool stays = is_whole, is_empty = true;
	const u64 *slots = morsel_media_block(media, block);
	u8 *state = &walk->report->blocks[block];
	unsigned int i;

	if (!entry || index >= walk->end)
		return false;
	if (!node.order) {
		walk->tally->frames += !(*state & BLOCK_COUNTED);
		*state |= BLOCK_COUNTED;
		return true;
	}

	for (i = 0; i < MORSEL_SLOTS && !(is_whole && *state & BLOCK_COUNTED); i++) {
		struct morsel_node child = { slots[i], node.order - 1 };

		is_empty &= !child.entry;
		if (child.entry)
			stays |= count_node(walk, child, index);
		index += morsel_order_frames(child.order);
	}
	if (is_whole)
		*state |= BLOCK_COUNTED;
	/* Evicting leaves alone a shared leaf table that has nothing to give. */
	stays |= is_empty && *state & MORSEL_BLOCK_SHARED;
	walk->tally->tables += stays;
	return stays;
}

/* Once for each @report, which has found the store sound. */
struct tally tally_store(struct morsel_report *report)
{
	struct morsel_media *media = report->media;
	struct tally tally = {
		.files = report->nr_inodes,
		.blocks = media->super->blocks - morsel_media_first_block(media),
	};
	u64 i;

	for (i = 0; i < media->super->records_used; i++)
		tally.orphans += morsel_record_exists(media, i) && !report->by_inode[i].links &&
				 morsel_media_record(media, i)->kind == MORSEL_ITEM_INODE;

	for (i = 0; i < report->nr_inodes; i++) {
		const struct morsel_inode *inode = morsel_media_inode(media, report->inodes[i]);
		struct walk walk = {
			report, &tally, (inode->size + MORSEL_BLOCK_SIZE - 1) >> MORSEL_BLOCK_SHIFT
		};

		if (walk.end < inode->reserved_end)
			walk.end = inode->reserved_end;
		count_node(&walk, morsel_root_unpack(inode->root), 0);
	}
	if (tally.frames + tally.tables < tally.blocks)
		tally.free_blocks = tally.blocks - tally.frames - tally.tables;
	return tally;
}
