// SPDX-License-Identifier: MIT
/* Compares the raw tables of trees that share with their models, their books and each other. */
#include "member.h"
#include "mmu.h"
#include "test.h"

struct walk {
	struct member *member;
	struct morsel_counts seen;
	u64 mirror_tables;
	/* The leaf table that the walk is in, if any, and whether none came here before. */
	u64 leaf;
	bool is_first_visit;
	/* The joint of the PMD table that it is in, if any, and whether it is new to the audit. */
	struct morsel_joint *joint;
	bool is_first_in_joint;
	u64 joints;
};

/* The pointers to each node, and the nodes that have any. */
static unsigned int pointers[ARENA_PAGES], found_count;
static u64 found[ARENA_PAGES];

/* Likewise for joints. */
static struct {
	struct morsel_joint *joint;
	u64 tables;
} joints[ARENA_PAGES];
static unsigned int joint_count;

static void visit_contents(void *arg, u64 index, struct morsel_node node)
{
	struct walk *walk = arg;
	struct cells *cells = &walk->member->cells;
	struct cell *cell;

	if (node.order) {
		walk->seen.tables++;
		return;
	}
	check(walk->seen.frames < cells->count, "unexpected frame at %#llx", index);
	cell = &cells->at[walk->seen.frames++];
	check_equal(index, cell->index);
	check_equal(node.entry & MORSEL_PHYS_MASK, cell->frame);
	check_equal(frames_data(node.entry)->contents, cell->contents);
	check_equal(!(node.entry & MMU_DIRTY), !(node.entry & MMU_WRITE));
	check(!cell->is_pinned || !morsel_tree_must_unshare(&walk->member->tree, index, true),
	      "pinned frame %#llx is no longer writable", index);
}

static void visit_mirror(void *arg, u64 index, struct morsel_node node)
{
	struct walk *walk = arg;
	u64 source = morsel_tree_find(&walk->member->tree, index, node.order).entry;

	check(source, "only the mirror has a node of order %u at %#llx", node.order, index);
	if (node.order)
		walk->mirror_tables++;
	else
		check_equal(node.entry, source & ~(MMU_WRITE | MMU_DIRTY));
}

/* What holds of one tree, whatever the others are doing. */
void audit_member(struct member *member)
{
	struct walk walk = { .member = member };

	mmu_walk(&member->tree, visit_contents, &walk);
	mmu_walk(&member->mirror, visit_mirror, &walk);
	check_equal(walk.seen.frames, member->cells.count);
	check_equal(member->owner.held.frames, walk.seen.frames);
	check_equal(member->owner.held.tables, walk.seen.tables);
	check_equal(member->owner.mirror_tables, walk.mirror_tables);
}

/* Returns true for the first pointer to a node. */
static bool count_pointer(u64 entry)
{
	if (pointers[frames_page(entry)]++)
		return false;
	found[found_count++] = entry;
	return true;
}

static bool count_joint(struct morsel_joint *joint)
{
	unsigned int i = 0;

	while (i < joint_count && joints[i].joint != joint)
		i++;
	joint_count += i == joint_count;
	joints[i].joint = joint;
	return !joints[i].tables++;
}

/* A frame names no tree, or one that has it at the index it names. */
static void check_name(u64 entry)
{
	struct node_data *data = frames_data(entry);

	if (data->named_tree)
		check_equal(morsel_tree_find(data->named_tree, data->named_index, 0).entry &
			    MORSEL_PHYS_MASK, entry & MORSEL_PHYS_MASK);
}

static void check_writable(struct walk *walk, u64 index, u64 entry)
{
	struct node_data *data = frames_data(entry);

	check(frames_holders(entry) == 1, "shared frame %#llx is writable", index);
	if (walk->leaf && frames_data(walk->leaf)->state & NODE_EXPOSED)
		return;
	if (walk->joint && walk->joint->others)
		return;
	check(!walk->leaf || frames_holders(walk->leaf) == 1,
	      "frame %#llx is writable in a shared leaf table that is not exposed", index);
	check(data->named_tree == &walk->member->tree && data->named_index == index,
	      "frame %#llx is writable but not adopted", index);
}

static void visit_sharing(void *arg, u64 index, struct morsel_node node)
{
	struct walk *walk = arg;

	if (node.order == 2) {
		walk->joint = frames_joint(node.entry);
		walk->is_first_in_joint = walk->joint && count_joint(walk->joint);
		walk->joints += !!walk->joint;
	}
	if (node.order) {
		/* The tables in a joint are one holder. */
		bool is_holder = node.order > 1 || !walk->joint || walk->is_first_in_joint;

		walk->is_first_visit = is_holder && count_pointer(node.entry);
		walk->leaf = node.entry;
		return;
	}
	if (walk->leaf && (frames_data(walk->leaf)->state & MORSEL_LEAF_INTACT ||
			   (walk->joint && walk->joint->is_intact)))
		check(node.entry & MMU_WRITE, "intact frame %#llx is read-only", index);
	if ((!walk->leaf || walk->is_first_visit) && count_pointer(node.entry))
		check_name(node.entry);
	if (node.entry & MMU_WRITE)
		check_writable(walk, index, node.entry);
}

/* @pool is at rest, and has every tree there is. */
void audit_pool(struct member *pool, unsigned int count)
{
	u64 mirror_tables = 0;
	unsigned int i;

	for (i = 0; i < count; i++) {
		struct walk walk = { .member = &pool[i] };

		audit_member(&pool[i]);
		mmu_walk(&pool[i].tree, visit_sharing, &walk);
		check_equal(pool[i].tree.joints, walk.joints);
		mirror_tables += pool[i].owner.mirror_tables;
	}
	for (; joint_count; joints[joint_count].tables = 0) {
		joint_count--;
		check_equal(joints[joint_count].joint->others + 1, joints[joint_count].tables);
	}
	check_equal(frames_live(), found_count + mirror_tables);
	while (found_count) {
		u64 entry = found[--found_count];

		check_equal(frames_holders(entry), pointers[frames_page(entry)]);
		pointers[frames_page(entry)] = 0;
	}
}

void audit_and_destroy(struct member *pool, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++) {
		audit_pool(pool, count);
		member_destroy(&pool[i]);
	}
	frames_reset();
}

static bool differs(struct member *a, struct member *b, u64 index)
{
	struct cell *in_a = cells_find(&a->cells, index), *in_b = cells_find(&b->cells, index);

	return (in_a ? in_a->frame : 0) != (in_b ? in_b->frame : 0);
}

/* The first index in [@first, @end) at which @a has a frame that @b has not; else @end. */
static u64 first_unmatched(struct member *a, struct member *b, u64 first, u64 end)
{
	struct cell *cell;

	cells_for_each(cell, &a->cells)
		if (cell->index >= first && cell->index < end && differs(a, b, cell->index))
			return cell->index;
	return end;
}

void audit_diff(struct member *a, struct member *b, u64 first, u64 last)
{
	u64 differing = first_unmatched(b, a, first, first_unmatched(a, b, first, last + 1));
	u64 same = first;

	while (same <= last && differs(a, b, same))
		same++;
	check_equal(morsel_tree_diff(&a->tree, &b->tree, first, last, true), differing);
	check_equal(morsel_tree_diff(&a->tree, &b->tree, first, last, false), same);
}
