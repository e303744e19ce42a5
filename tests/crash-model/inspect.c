// SPDX-License-Identifier: MIT
/* Reading a store that has just been mounted, the way the MMU would, and doing its sums. */
#include "store.h"

struct walk {
	struct file_view *file;
	struct morsel_counts held;
	u64 end;			/* of what the file may have */
	u64 holders[DEVICE_BLOCKS];
};

static u64 holders_of(struct morsel_node node)
{
	/* The top bit says that a leaf table is exposed. */
	return node.order > 1 ? 1 : (*morsel_node_state(node) << 1 >> 1) + 1;
}

/* Only the @first visit to a table counts for those under it. */
static void walk_node(struct walk *walk, struct morsel_node node, u64 index, bool first,
		      bool shared)
{
	u64 *holders = &walk->holders[blocks_number(node.entry)], i;
	const u64 *slots = morsel_table_slots(node);
	u64 absent = node.order ? morsel_absent[node.order - 1] : 0;

	check(node.entry & MORSEL_ENTRY_PRESENT, "entry %#llx is still relative", node.entry);
	*holders += first;
	shared |= holders_of(node) > 1;
	if (!node.order) {
		check(!(node.entry & MORSEL_ENTRY_UNFLUSHED), "frame %#llx is still fresh", index);
		check(!shared || !(node.entry & MORSEL_ENTRY_WRITE),
		      "frame %#llx is shared and writable", index);
		check(index < walk->end, "frame %#llx lies past the end", index);
		view_set_page(walk->file, index, slots);
		walk->held.frames++;
		return;
	}
	walk->held.tables++;
	for (i = 0; i < MORSEL_SLOTS; i++)
		if (slots[i] != absent)
			walk_node(walk, (struct morsel_node){ slots[i], node.order - 1 },
				  index + i * morsel_order_frames(node.order - 1), *holders == 1,
				  shared);
}

static void walk_inode(struct walk *walk, struct inode *inode, struct file_view *file)
{
	file->size = inode->saved->size;
	walk->file = file;
	walk->held = (struct morsel_counts){ 0 };
	walk->end = pages_for(file->size);
	if (walk->end < inode->saved->reserved_end)
		walk->end = inode->saved->reserved_end;
	if (inode->saved->root)
		walk_node(walk, morsel_tree_root(&inode->tree), 0, true, false);
	check_equal(inode->owner.held.frames, walk->held.frames);
	check_equal(inode->owner.held.tables, walk->held.tables);
}

static void check_blocks(const struct walk *walk, const struct morsel_survey *survey)
{
	u64 block, used = 0;

	for (block = morsel_media_first_block(&store.media); block < DEVICE_BLOCKS; block++) {
		struct morsel_node node = {
			device.base + block * PAGE, (survey->blocks[block] & MORSEL_BLOCK_ORDER) - 1
		};

		check(blocks_is_free(block) == !walk->holders[block], "block %llu is %s", block,
		      walk->holders[block] ? "both free and in use" : "lost");
		if (walk->holders[block])
			check_equal(holders_of(node), walk->holders[block]);
		used += !!walk->holders[block];
	}
	check_equal(survey->census.frames + survey->census.tables, used);
}

static u64 records_for(u64 bytes)
{
	return (bytes + MORSEL_RECORD_DATA - 1) / MORSEL_RECORD_DATA;
}

/* What is free if no orphan is left, and no part of any item. */
static u64 free_records(const struct view *view)
{
	u64 count = STORE_RECORDS - 1;
	enum name name;
	enum ino file;

	for (file = ROOT; file < NR_FILES; file++) {
		const struct file_view *at = &view->files[file];

		if (at->mode)
			count -= 2;
		if (at->attribute)
			count -= records_for(sizeof(ATTRIBUTE_NAME) + at->attribute_length);
		for (name = 0; name < NR_NAMES; name++)
			if (view->names[file][name])
				count -= records_for(sizeof(u32) + strlen(view_name(name)));
	}
	return count;
}

void store_inspect(struct view *seen)
{
	struct morsel_media media = store_media();
	struct inode inodes[NR_FILES] = { 0 };
	struct morsel_survey survey = { 0 };
	struct walk walk = { 0 };
	enum ino file;

	check(!morsel_media_check(&media, &survey), "the check fails after recovery: %s",
	      survey.fault);
	check(!memcmp(media.super + 1, view_zeroes, PAGE - sizeof(*media.super)),
	      "the rest of block 0 is not zero");
	store_read_items(&survey, inodes, seen);
	for (file = ROOT; file < NR_FILES; file++) {
		struct inode *inode = &store.inodes[file];

		check(!memcmp(inode->records, inodes[file].records, sizeof(inode->records)) &&
		      !memcmp(inode->names, inodes[file].names, sizeof(inode->names)),
		      "file %u has other items than mounting found", file);
		if (inode->saved)
			walk_inode(&walk, inode, &seen->files[file]);
	}
	check_blocks(&walk, &survey);
	check_equal(media.free_records, free_records(seen));
	check_equal(store.media.free_records, media.free_records);
	check_equal(store.media.taken[0], media.taken[0]);
	morsel_survey_free(&survey);
	morsel_media_close(&media);
}
