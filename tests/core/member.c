// SPDX-License-Identifier: MIT
/* The steps of kernel/morsel/, each followed by its effect on the model. */
#include <errno.h>

#include "member.h"
#include "mmu.h"
#include "test.h"

void member_init(struct member *member, unsigned int height)
{
	*member = (struct member){
		.tree = { .owner = &member->owner },
		.mirror = { .owner = &member->owner, .is_mirror = true },
		.height = height,
	};
}

/* Leaves @member empty and fit for use. */
void member_destroy(struct member *member)
{
	bool has_abandoned;

	morsel_tree_evict(&member->mirror, 0, MORSEL_LAST_INDEX, false);
	has_abandoned = morsel_tree_abandon(&member->tree);
	morsel_tree_evict(&member->tree, 0, MORSEL_LAST_INDEX, false);
	if (has_abandoned)
		member->owner.held = (struct morsel_counts){ 0 };
	member->owner.may_be_pinned = false;
	check_equal(member->tree.joints, 0);
	cells_destroy(&member->cells);
	check_equal(member->tree.root, 0);
	check_equal(member->mirror.root, 0);
	audit_member(member);
}

static unsigned int height_for(struct member *member, u64 index)
{
	unsigned int height = morsel_order_for(index + 1);

	return height > member->height ? height : member->height;
}

static u64 frame_at(struct member *member, u64 index)
{
	return morsel_tree_find(&member->tree, index, 0).entry & MORSEL_PHYS_MASK;
}

static void replace_frame(struct member *member, u64 index, struct morsel_node old,
			  struct morsel_node new)
{
	morsel_tree_take(&member->mirror, index);
	check_equal(morsel_tree_take(&member->tree, index).entry, old.entry);
	morsel_tree_set(&member->tree, index, new);
	morsel_frame_release(&member->tree, index, old);
}

static void adopt_frame(struct member *member, u64 index, struct morsel_node frame)
{
	struct node_data *data = frames_data(frame.entry);

	check(!data->named_tree ||
	      (data->named_tree == &member->tree && data->named_index == index),
	      "another holder has not disowned frame %#llx", index);
	data->named_tree = &member->tree;
	data->named_index = index;
	frame.entry = morsel_entry_writable(frame.entry);
	morsel_tree_set(&member->tree, index, frame);
}

static int unshare(struct member *member, u64 index, bool write)
{
	struct morsel_node frame, copy;
	int err;

	if (!morsel_tree_must_unshare(&member->tree, index, write))
		return 0;
	err = morsel_tree_unshare_leaf(&member->tree, index);
	frame = morsel_tree_find(&member->tree, index, 0);
	if (err || !write || !frame.entry)
		return err;

	if (!morsel_node_is_shared(frame) && !morsel_frame_is_pinned(frame)) {
		adopt_frame(member, index, frame);
		return 0;
	}
	copy = frame;
	err = morsel_frame_duplicate(&member->tree, index, &copy, !morsel_node_is_shared(frame));
	if (!err)
		replace_frame(member, index, frame, copy);
	return err;
}

static int populate(struct member *member, u64 index, bool write)
{
	struct cell *cell = cells_find(&member->cells, index);
	struct morsel_node frame = { .order = 0 };
	int err = unshare(member, index, write);

	if (err)
		return err;
	err = morsel_tree_populate(&member->tree, index, height_for(member, index), &frame);
	if (err && !cell)
		return err;

	if (!cell)
		cell = cells_add(&member->cells, (struct cell){ .index = index });
	if (!cell->frame || (write && !cell->is_pinned))
		cell->frame = frame_at(member, index);
	check_equal(frame_at(member, index), cell->frame);
	check_equal(frames_data(cell->frame)->contents, cell->contents);
	check(!morsel_tree_must_unshare(&member->tree, index, write),
	      "frame %#llx must be unshared again", index);
	return 0;
}

int member_read(struct member *member, u64 index)
{
	return populate(member, index, false);
}

int member_write(struct member *member, u64 index, u64 contents)
{
	int err = populate(member, index, true);
	struct morsel_node frame;

	if (err)
		return err;
	frame = morsel_tree_find(&member->tree, index, 0);
	check(frame.entry & MORSEL_ENTRY_WRITE, "frame %#llx stays read-only", index);
	frames_data(frame.entry)->contents = contents;
	cells_find(&member->cells, index)->contents = contents;
	return 0;
}

/* Take a reference through which the frame at @index can be written at any time. */
int member_pin(struct member *member, u64 index)
{
	int err = populate(member, index, true);
	struct morsel_node leaf;
	struct cell *cell;

	if (err)
		return err;
	cell = cells_find(&member->cells, index);
	cell->is_pinned = true;
	frames_data(cell->frame)->references = 1;
	leaf = morsel_tree_find(&member->tree, index, 1);
	/* Through an attached table, or through a private PTE. */
	if (leaf.entry && index % 4 == 3)
		member->owner.may_be_pinned = true;
	else if (leaf.entry)
		morsel_tree_note_pte(&member->tree, index, leaf);
	return 0;
}

void member_unpin(struct cell *cell)
{
	cell->is_pinned = false;
	frames_data(cell->frame)->references = 0;
}

/* What the end of sharing does first to the leaf table at @index. */
int member_take_back(struct member *member, u64 index)
{
	struct morsel_node leaf = morsel_tree_find(&member->tree, index, 1);

	morsel_tree_separate(&member->tree, index, index);
	if (leaf.entry)
		morsel_leaf_take_back(&member->tree, leaf, index - index % MORSEL_SLOTS);
	return 0;
}

int member_mirror(struct member *member, u64 index)
{
	if (!morsel_tree_find(&member->tree, index, 1).entry)
		return 0;
	morsel_tree_separate(&member->tree, index, index);
	return morsel_tree_mirror(&member->mirror, &member->tree, index);
}

int member_evict(struct member *member, u64 first, u64 last, bool keep_upper)
{
	int err = 0;

	if (first % MORSEL_SLOTS)
		err = morsel_tree_unshare_leaf(&member->tree, first);
	if (!err && (last + 1) % MORSEL_SLOTS)
		err = morsel_tree_unshare_leaf(&member->tree, last + 1);
	if (err)
		return err;
	morsel_tree_evict(&member->mirror, first, last, keep_upper);
	morsel_tree_evict(&member->tree, first, last, keep_upper);
	cells_remove(&member->cells, first, last);
	return 0;
}

/* A scan takes any reference for a pin, even to a frame that its tree cannot write. */
static bool must_copy(struct cloning *cloning, struct cell *cell)
{
	return cell->is_pinned || (cloning->scan && frames_data(cell->frame)->references);
}

static void visit_unshared(void *arg, u64 index, struct morsel_node node)
{
	bool *is_unshared = arg;

	if (!*is_unshared || node.order > 1)
		return;
	*is_unshared = !morsel_node_is_shared(node) &&
		       (node.order ? !morsel_leaf_is_exposed(node) : node.entry & MMU_WRITE);
}

static bool is_unshared(struct member *member)
{
	bool result = !member->tree.joints;

	mmu_walk(&member->tree, visit_unshared, &result);
	return result;
}

/* Whether the range holds all the tables of the source, and the frames are counted. */
static bool is_whole(struct cloning *cloning)
{
	struct morsel_node root = morsel_tree_root(&cloning->from->tree);

	return cloning->with_total && cloning->to != cloning->from && !cloning->to_first &&
	       !cloning->from_first && cloning->count >= morsel_order_frames(root.order);
}

int cloning_prepare(struct cloning *cloning)
{
	struct cells *source = &cloning->from->cells;
	unsigned int start = cells_below(source, cloning->from_first), i;
	unsigned int end = cells_below(source, cloning->from_first + cloning->count);
	u64 pinned = 0;
	int err;

	cloning->clone = (struct morsel_clone){
		.to = &cloning->to->tree,
		.from = &cloning->from->tree,
		.to_first = cloning->to_first,
		.from_first = cloning->from_first,
		.count = cloning->count,
		.height = height_for(cloning->to, cloning->to_first + cloning->count - 1),
		.frames = cloning->with_total ? end - start : 0,
		.tables = is_whole(cloning) ? cloning->from->owner.held.tables : 0,
		.is_unshared = is_unshared(cloning->from),
		.protect = cloning->protect,
		.scan = cloning->scan,
	};
	err = morsel_clone_prepare(&cloning->clone);
	if (err)
		return err;
	for (i = start; i < end; i++)
		pinned += must_copy(cloning, &source->at[i]);
	check_equal(cloning->clone.needs.frames, pinned);
	return 0;
}

/* A commit that failed has stopped at the pinned frame after its last copy. */
static u64 length_cloned(struct cloning *cloning, struct cells *source, u64 copies)
{
	struct cell *cell;

	cells_for_each(cell, source)
		if (must_copy(cloning, cell) && !copies--)
			return cell->index - cloning->from_first;
	fail("committing fails with no pinned frame left to copy");
}

static void model_clone(struct cloning *cloning, struct cells *source, u64 count)
{
	struct member *to = cloning->to;
	struct cell *cell;

	cells_remove(&to->cells, cloning->to_first, cloning->to_first + count - 1);
	cells_for_each(cell, source) {
		u64 offset = cell->index - cloning->from_first;
		struct cell copy = { cloning->to_first + offset, cell->contents, cell->frame };

		if (offset >= count)
			break;
		/* If the pin has gone since preparing, a copy is allowed but not required. */
		if (must_copy(cloning, cell)) {
			copy.frame = frame_at(to, copy.index);
			check(copy.frame != cell->frame || !frames_data(cell->frame)->references,
			      "pinned frame %#llx is shared", cell->index);
		}
		if (cloning->protect)
			check(!morsel_leaf_is_exposed(morsel_tree_find(&to->tree, copy.index, 1)),
			      "frame %#llx arrives in an exposed leaf table", copy.index);
		cells_add(&to->cells, copy);
	}
}

int cloning_commit(struct cloning *cloning)
{
	struct cells source = cells_copy(&cloning->from->cells, cloning->from_first,
					 cloning->from_first + cloning->count - 1);
	struct morsel_owner *owner = &cloning->to->owner, before;
	struct morsel_counts needs = cloning->clone.needs;
	u64 copies, count = cloning->count;
	int err;

	morsel_tree_evict(&cloning->to->mirror, cloning->to_first, cloning->to_first + count - 1,
			  true);
	owner->most_tables = owner->held.tables;
	before = *owner;
	err = morsel_clone_commit(&cloning->clone);

	copies = owner->allocated.frames - before.allocated.frames;
	check(copies <= needs.frames, "%llu frames are copied, not %llu", copies, needs.frames);
	check(owner->most_tables <= before.held.tables + needs.tables,
	      "committing takes more than %llu tables", needs.tables);
	if (!cloning->clone.joins)
		check_equal(owner->allocated.tables, before.allocated.tables);

	if (err && cloning->clone.joins)
		count = 0;
	else if (err)
		count = length_cloned(cloning, &source, copies - (err == -EHWPOISON));
	if (count)
		model_clone(cloning, &source, count);
	cells_destroy(&source);
	return err;
}

void member_clone(struct cloning cloning)
{
	check_equal(cloning_prepare(&cloning), 0);
	check_equal(cloning_commit(&cloning), 0);
}
