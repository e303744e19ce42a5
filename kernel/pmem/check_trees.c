// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Checking the tree of a file before the MMU may walk it. Every entry must point into the
 * store, with the right flags, and every block be one thing only. No table is read twice.
 */
#include "pmem/media.h"

#define MAX_SIZE	((MORSEL_LAST_INDEX + 1) << MORSEL_BLOCK_SHIFT)
#define ADDRESS_BITS	0x00ffffffffe00000ULL	/* in user space, and a multiple of 2 MiB */

/* @entry, for a node of @order, in the form that holds anywhere: 0 if that is absent. */
u64 morsel_entry_relative(const struct morsel_super *super, u64 entry, unsigned int order)
{
	u64 offset = ((entry & MORSEL_ENTRY_ADDRESS) - super->base) & MORSEL_ENTRY_ADDRESS;

	if (order >= 2 && order < MORSEL_MAX_ORDER && entry == super->absent[order - 2])
		return 0;
	if (!(entry & MORSEL_ENTRY_PRESENT))
		return entry;
	/* Nothing but flags left would pass for absent, so that keeps a flag that is wrong. */
	return (offset | (entry & ~MORSEL_ENTRY_ADDRESS & ~MORSEL_ENTRY_PRESENT)) ?: entry;
}

/* Note that @entry, a relative one, points to a node of @order. Returns what is wrong. */
static const char *note_node(struct morsel_report *report, u64 entry, unsigned int order,
			     bool is_root)
{
	u64 block = (entry & MORSEL_ENTRY_ADDRESS) >> MORSEL_BLOCK_SHIFT;
	u64 flags = (entry & ~MORSEL_ENTRY_ADDRESS) | MORSEL_ENTRY_PRESENT;
	u8 *state;

	if (order ? flags != MORSEL_TABLE_BITS :
		    (flags & ~MORSEL_FRAME_FREE_BITS) != MORSEL_FRAME_BITS)
		return "has wrong flags";
	if (block < morsel_media_first_block(report->media) ||
	    block >= report->media->super->blocks)
		return "points outside the device's frames";

	state = &report->blocks[block];
	if (!*state) {
		if (order && !morsel_media_is_readable(report->media, block))
			return "points to a table that cannot be read";
		*state = (order + 1) | (is_root && !order ? MORSEL_BLOCK_ROOT : 0);
		return NULL;
	}
	if ((*state & MORSEL_BLOCK_ORDER) != order + 1)
		return order && (*state & MORSEL_BLOCK_ORDER) > 1 ?
		       "points to a table of another order, as in a cycle" :
		       "points to a block that is both table and data";
	if (order > 1 || *state & MORSEL_BLOCK_ROOT || (is_root && !order))
		return "points to a block that cannot be shared, and is";
	*state |= MORSEL_BLOCK_SHARED;
	return NULL;
}

static int check_entry(struct morsel_report *report, u32 inode, u64 *word, struct morsel_node node,
		       bool is_root)
{
	u64 entry = morsel_entry_relative(report->media->super, node.entry, node.order);
	u64 block = (entry & MORSEL_ENTRY_ADDRESS) >> MORSEL_BLOCK_SHIFT, *slot, *end;
	const char *what;
	int err = 0;

	if (!entry)
		return 0;
	what = note_node(report, entry, node.order, is_root);
	if (what) {
		u64 offset = (char *)word - (char *)report->media->super;

		err = morsel_report_fault(report, word, "inode %u: the entry at byte %llu %s",
					  inode, offset, what);
		/* Nothing has been noted of it, so the check can go on without. */
		return err == -EAGAIN ? 0 : err;
	}
	if (report->blocks[block] & MORSEL_BLOCK_SHARED)
		return 0;
	if (!node.order--) {
		report->counts.frames++;
		return 0;
	}

	report->counts.tables++;
	slot = morsel_media_block(report->media, block);
	for (end = slot + MORSEL_SLOTS; !err && slot < end; slot++) {
		node.entry = *slot;
		if (node.entry)
			err = check_entry(report, inode, slot, node, false);
	}
	cond_resched();
	return err;
}

/* Check the inode at @record, which has a path, and its tree. */
int morsel_verify_tree(struct morsel_report *report, u32 record)
{
	struct morsel_inode *inode = morsel_media_inode(report->media, record);
	bool is_file = (report->by_inode[record].mode & MORSEL_TYPE_MASK) == MORSEL_TYPE_FILE;
	struct morsel_node root = morsel_root_unpack(inode->root);

	report->inode = record;
	if (inode->size > (is_file ? MAX_SIZE : 0))
		return morsel_report_fault(report, &inode->size, "inode %u: a wrong size", record);
	if (inode->reserved_end > MORSEL_LAST_INDEX + 1)
		return morsel_report_fault(report, &inode->reserved_end,
					   "inode %u: a wrong reservation", record);
	if (inode->address & ~ADDRESS_BITS)
		return morsel_report_fault(report, &inode->address,
					   "inode %u: a wrong fixed address", record);
	if (!inode->root)
		return 0;
	if (!is_file || root.order > MORSEL_MAX_ORDER ||
	    !morsel_entry_relative(report->media->super, root.entry, root.order))
		return morsel_report_fault(report, &inode->root, "inode %u: a wrong root", record);
	return check_entry(report, record, &inode->root, root, true);
}
