// SPDX-License-Identifier: MIT
/* Getting a frame to write to, after kernel/morsel/morsel.c and unshare.c. */
#include "store.h"

void inode_unshare_leaf(struct inode *inode, u64 index)
{
	check_equal(morsel_tree_unshare_leaf(&inode->tree, index), 0);
}

static void unshare_frame(struct inode *inode, u64 index)
{
	struct morsel_tree *tree = &inode->tree;
	struct morsel_node frame, copy;

	inode_unshare_leaf(inode, index);
	frame = morsel_tree_find(tree, index, 0);
	if (frame.entry & MORSEL_ENTRY_UNFLUSHED)
		frame = morsel_tree_flush(tree, index);
	if (!frame.entry || frame.entry & MORSEL_ENTRY_WRITE)
		return;

	copy = frame;
	if (!morsel_node_is_shared(frame)) {
		frame.entry = morsel_entry_writable(frame.entry);
		morsel_tree_set(tree, index, frame);
	} else {
		check_equal(morsel_frame_duplicate(tree, index, &copy, false), 0);
		morsel_tree_set(tree, index, copy);
		morsel_frame_release(tree, index, frame);
	}
}

/* The order of a root that spans both the file and @index. */
unsigned int inode_height(struct inode *inode, u64 index)
{
	u64 end = pages_for(inode->saved->size);

	return morsel_order_for(end > index ? end : index + 1);
}

u64 *inode_get_frame(struct inode *inode, u64 index)
{
	struct morsel_node frame = { .order = 0 };

	if (inode->may_share && morsel_tree_must_unshare(&inode->tree, index, true))
		unshare_frame(inode, index);
	check_equal(morsel_tree_populate(&inode->tree, index, inode_height(inode, index), &frame),
		    0);
	check(frame.entry & MORSEL_ENTRY_WRITE, "frame %#llx stays read-only", index);
	return morsel_table_slots(frame);
}

/* As morsel_written(), or a program with MAP_SYNC. */
void inode_write(struct inode *inode, u64 *frame, u64 offset, const void *data, u64 length)
{
	memcpy((char *)frame + offset, data, length);
	morsel_tree_persist(&inode->tree, (char *)frame + offset, length);
}
