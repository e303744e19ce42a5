// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Bringing a store that has been checked into use, after a crash or not.
 *
 * Entries hold physical addresses. If those have changed, each is first made relative,
 * then the superblock gets the new ones, and loading makes each absolute again. An entry
 * shows which form it has, so this can stop anywhere and start over, at yet another address.
 */
#include "pmem/media.h"

/* Undo a change that did not commit, finish one that did, and drop the orphans. */
static void recover_items(struct morsel_report *report)
{
	struct morsel_media *media = report->media;
	u64 record;
	u32 i;

	for (record = 1; record < media->super->records_used; record++) {
		struct morsel_record *at = morsel_media_record(media, record);
		bool exists = morsel_record_exists(media, record);

		morsel_media_store(media, exists ? &at->died : &at->born, 0);
		cond_resched();
	}

	/* An inode goes after its items, which must always have an owner. */
	for (i = 0; i < report->nr_items; i++) {
		if (!report->by_inode[morsel_media_record(media, report->items[i])->owner].links)
			morsel_media_release(media, report->items[i]);
		cond_resched();
	}
	morsel_media_fence(media);
	for (record = 1; record < media->super->records_used; record++) {
		if (morsel_record_exists(media, record) && !report->by_inode[record].links &&
		    morsel_media_record(media, record)->kind == MORSEL_ITEM_INODE)
			morsel_media_release(media, record);
		cond_resched();
	}
	morsel_media_fence(media);
}

/* Make relative the entry at @word and those under it; unless @moved, only absent tables. */
static void make_relative(struct morsel_report *report, u64 *word, struct morsel_node node,
			  u64 other_bits, bool moved)
{
	u64 entry = morsel_entry_relative(report->media->super, node.entry, node.order);
	u64 block = (entry & MORSEL_ENTRY_ADDRESS) >> MORSEL_BLOCK_SHIFT, *slots;
	unsigned int i;

	if (entry != node.entry && (moved || !entry))
		WRITE_ONCE(*word, entry | other_bits);
	if (!entry || node.order < (moved ? 1 : 3))
		return;

	slots = morsel_media_block(report->media, block);
	for (i = 0; i < MORSEL_SLOTS; i++)
		if (slots[i])
			make_relative(report, &slots[i],
				      (struct morsel_node){ slots[i], node.order - 1 }, 0, moved);
	morsel_media_flush(report->media, slots, MORSEL_BLOCK_SIZE);
	cond_resched();
}

static void relocate(struct morsel_report *report, u64 base)
{
	struct morsel_media *media = report->media;
	struct morsel_super *super = media->super;
	u32 i;

	for (i = 0; i < report->nr_inodes; i++) {
		u64 *word = &morsel_media_inode(media, report->inodes[i])->root;
		struct morsel_node root = morsel_root_unpack(*word);

		make_relative(report, word, root, *word ^ root.entry, base != super->base);
		morsel_media_flush(media, word, sizeof(*word));
		cond_resched();
	}
	morsel_media_fence(media);
	morsel_media_store(media, &super->base, base);
	morsel_media_store(media, &super->absent[0], morsel_absent[2]);
	morsel_media_store(media, &super->absent[1], morsel_absent[3]);
}

/* The device is at the physical address @base now. */
void morsel_media_recover(struct morsel_report *report, u64 base)
{
	recover_items(report);
	relocate(report, base);
}

/**
 * struct load - the walk of one tree
 * @report: of the store
 * @tree: the tree
 * @base: the physical address of the store
 * @shares: it has a frame or a leaf table that is also elsewhere
 */
struct load {
	struct morsel_report *report;
	struct morsel_tree *tree;
	u64 base;
	bool shares;
};

static u8 *block_state(struct load *load, u64 entry)
{
	u64 offset = (entry & MORSEL_ENTRY_ADDRESS) - load->base;

	return &load->report->blocks[offset >> MORSEL_BLOCK_SHIFT];
}

/* What the MMU is to find for @node. Who may write a frame follows from who holds it. */
static u64 loaded_entry(struct load *load, struct morsel_node node, bool in_shared)
{
	u64 entry = node.entry;

	if (!entry)
		return morsel_absent[node.order];
	if (!(entry & MORSEL_ENTRY_PRESENT))
		entry += load->base | MORSEL_ENTRY_PRESENT;
	if (node.order)
		return entry;
	entry = morsel_entry_read_only(entry);
	return in_shared || *block_state(load, entry) & MORSEL_BLOCK_SHARED ?
	       entry : morsel_entry_writable(entry);
}

/* One more holder for a node that has been loaded. */
static void hold_again(struct load *load, struct morsel_node node)
{
	if (node.order) {
		morsel_leaf_get(node);
		morsel_node_account(load->tree, 1, 1);
	} else {
		morsel_frame_get(node);
	}
	morsel_node_account(load->tree, 0, node.order ? morsel_leaf_count(node) : 1);
}

/* Nothing is flushed: an entry means the same before and after. */
static void load_node(struct load *load, struct morsel_node node, u64 index)
{
	u8 *state = block_state(load, node.entry);
	bool shared = *state & MORSEL_BLOCK_SHARED;
	u64 *slot, *end;

	load->shares |= shared;
	if (*state & MORSEL_BLOCK_LOADED) {
		hold_again(load, node);
		return;
	}
	*state |= MORSEL_BLOCK_LOADED;
	morsel_node_found(load->tree, index, node);
	if (!node.order)
		return;

	slot = morsel_table_slots(node);
	for (end = slot + MORSEL_SLOTS, node.order--; slot < end; slot++) {
		u64 stored = *slot;

		node.entry = loaded_entry(load, (struct morsel_node){ stored, node.order }, shared);
		if (node.entry != stored)
			WRITE_ONCE(*slot, node.entry);
		if (stored)
			load_node(load, node, index);
		index += morsel_order_frames(node.order);
	}
	cond_resched();
}

/* Load @tree, whose root is on the device. Returns whether a write may have to copy. */
bool morsel_media_load(struct morsel_report *report, struct morsel_tree *tree)
{
	struct load load = { report, tree, report->media->super->base, false };
	struct morsel_node root = morsel_tree_root(tree);

	if (!root.entry)
		return false;
	root.entry = loaded_entry(&load, root, false);
	WRITE_ONCE(*tree->media_root, morsel_root_pack(root));
	load_node(&load, root, 0);
	return load.shares;
}

/* Once all trees are loaded: evict what a crash has left past the end of a file. */
int morsel_media_trim(struct morsel_tree *tree, const struct morsel_inode *inode)
{
	u64 first = (inode->size + MORSEL_BLOCK_SIZE - 1) >> MORSEL_BLOCK_SHIFT, last;
	int err = 0;

	if (first < inode->reserved_end)
		first = inode->reserved_end;
	if (first > MORSEL_LAST_INDEX)
		return 0;
	last = morsel_node_last(1, first, MORSEL_LAST_INDEX);
	if (first % MORSEL_SLOTS && morsel_tree_seek(tree, first, last, true) <= last)
		err = morsel_tree_unshare_leaf(tree, first);
	if (!err)
		morsel_tree_evict(tree, first, MORSEL_LAST_INDEX, false);
	return err;
}

static void forget_node(struct morsel_tree *tree, struct morsel_node node, u64 index)
{
	u64 end = index + morsel_order_frames(node.order);

	if (!node.order) {
		morsel_frame_release(tree, index, node);
		return;
	}
	if (node.order == 1 && morsel_node_is_shared(node) && !morsel_leaf_leave(tree, node, index))
		return;
	for (; index < end; index += morsel_order_frames(node.order - 1)) {
		struct morsel_node child = morsel_table_child(node, index);

		if (child.entry)
			forget_node(tree, child, index);
	}
	morsel_node_free(tree, node);
	cond_resched();
}

/*
 * The reverse of loading: let go of every node, and leave the tree on the device as it is.
 * Nothing in the store may be mapped, cleared or changed from here on.
 */
void morsel_tree_forget(struct morsel_tree *tree)
{
	struct morsel_node root = morsel_tree_root(tree);

	if (root.entry)
		forget_node(tree, root, 0);
	tree->media_root = NULL;
}
