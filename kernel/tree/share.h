/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Trees that hold the same leaf tables and frames, after a snapshot.
 *
 * A leaf table counts the slots that point to it, and a frame counts the leaf
 * tables that do. No tree refers to another, so it does not matter how long the
 * chain of snapshots is, or in which order they go. Three things always hold:
 *
 *  - A shared leaf table gains and loses no frame. Its holder copies it first.
 *  - A frame that is in more than one leaf table is read-only in each.
 *  - Sharing a leaf table leaves its entries as they are, and marks it exposed. It
 *    is write-protected before anyone reads or writes through it.
 *
 * A frame that something refers to at that moment may be the target of I/O that began before
 * the snapshot. It goes to the tree that it came from, and the others get a copy in its place.
 * That is the one change to a shared leaf table, and nobody has seen the frame through it yet.
 *
 * A node becomes shared only while everyone is kept out of the tree that has it.
 * It may cease to be shared at any moment.
 *
 * A clone of a whole tree puts off even the counting and marking of leaf tables; see joint.c.
 */
#ifndef MORSEL_TREE_SHARE_H
#define MORSEL_TREE_SHARE_H

#include "tree/tree.h"

/* The state of a node: how many hold it besides the first, and flags for a leaf table. */
#define MORSEL_LEAF_EXPOSED	(1ULL << 63)	/* see above */
#define MORSEL_LEAF_DERIVED	(1ULL << 62)	/* it belongs to a tree that has links */
#define MORSEL_LEAF_HAD_PTES	(1ULL << 61)	/* see morsel_tree_note_pte() */
#define MORSEL_LEAF_INTACT	(1ULL << 60)	/* see morsel_leaf_is_intact() */
#define MORSEL_LEAF_USED_HOLE	(1ULL << 59)	/* see morsel_leaf_note_hole() */
#define MORSEL_OTHER_HOLDERS	(MORSEL_LEAF_USED_HOLE - 1)

/**
 * struct morsel_joint - PMD tables that count as one holder; guarded by morsel_joint_lock()
 * @others: how many there are besides the first
 * @is_intact: their leaf tables were unshared and writable, and no table has separated since
 */
struct morsel_joint {
	u64 others;
	bool is_intact;
};

enum morsel_joint_state {
	MORSEL_JOINT_NONE,	/* not joint, or the last in a joint that is not intact */
	MORSEL_JOINT_SHARED,	/* joint with a table of another tree */
	MORSEL_JOINT_INTACT,	/* the others have gone, and all below it is as before the clone */
};

/* Why a write to a shared frame of a morsel must find a block. Devices store these values. */
enum morsel_promise {
	MORSEL_RESERVED = 1,	/* fallocate() has succeeded on it */
	MORSEL_COPIED = 2,	/* it is one side of a FICLONE, which is how cp copies */
	MORSEL_COVERED = 4,	/* the store reserves blocks for all its shared frames */
	MORSEL_PROMISES = 7
};

/* What tree/ needs from a source of frames, to share them. */

/* @tree has gained or lost nodes without their being allocated or freed. */
void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta);
/* morsel_node_alloc() in the place of a node that @tree pays for: a full store permits it. */
int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node);
/* Either of the two for a frame that the caller overwrites, and so need not be cleared. */
int morsel_frame_alloc_uncleared(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
				 bool paid);
int morsel_frame_copy(struct morsel_node to, struct morsel_node from);
/* Whether the copies of its shared frames have been paid for. */
bool morsel_tree_is_covered(struct morsel_tree *tree);
/* Whether a process that pins pages may have had a table of @tree attached. */
bool morsel_tree_may_be_pinned(struct morsel_tree *tree);
/* Replace the upper *@table by a copy for @tree, as morsel_node_alloc_paid() would allocate it. */
int morsel_table_duplicate(struct morsel_tree *tree, u64 index, struct morsel_node *table);
/* Zeroed and aligned to 8 bytes, or NULL. Its lock nests in that of a PMD table. */
struct morsel_joint *morsel_joint_alloc(struct morsel_tree *tree);
void morsel_joint_free(struct morsel_joint *joint);
void morsel_joint_lock(struct morsel_joint *joint);
void morsel_joint_unlock(struct morsel_joint *joint);

/* share.c */
bool morsel_node_is_shared(struct morsel_node node);
bool morsel_leaf_is_exposed(struct morsel_node leaf);
bool morsel_leaf_is_intact(struct morsel_node leaf);
bool morsel_leaf_has_pins(struct morsel_node leaf);
bool morsel_leaf_protect(struct morsel_node leaf);
bool morsel_leaf_take_intact(struct morsel_tree *tree, struct morsel_node leaf, u64 first);
bool morsel_leaf_take_back(struct morsel_tree *tree, struct morsel_node leaf, u64 first);
void morsel_leaf_note_pte(struct morsel_node leaf);
void morsel_leaf_note_hole(struct morsel_node leaf);
bool morsel_leaf_has_used_hole(struct morsel_node leaf);
void morsel_leaf_get(struct morsel_node leaf);
void morsel_leaves_get(struct morsel_node table, bool are_intact);
bool morsel_leaf_put(struct morsel_node leaf);
void morsel_frame_get(struct morsel_node frame);
void morsel_frames_release(struct morsel_tree *tree, u64 first, const u64 *entries,
			   unsigned int count);
void morsel_frame_release(struct morsel_tree *tree, u64 index, struct morsel_node frame);
int morsel_frame_duplicate(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
			   bool paid);
bool morsel_tree_must_unshare(struct morsel_tree *tree, u64 index, bool write);
int morsel_tree_unshare_leaf(struct morsel_tree *tree, u64 index);

/* clone.c */

/**
 * struct morsel_clone - makes a range of one tree hold what a range of another does
 * @to: the destination, which may be @from if the ranges do not overlap
 * @from: the source
 * @to_first: the first index in @to
 * @from_first: the first index in @from
 * @count: the number of indices, at least one
 * @height: the least order that the root of @to shall have, which spans the range
 * @frames: how many frames the source's range holds, or 0 to have them counted
 * @tables: 0, or how many tables the source has. Then both ranges start at 0, the source's holds
 *	all its frames, @frames is exact, and both trees are in RAM and wholly locked. If @to is
 *	empty and nothing is pinned, it gets joint tables.
 * @is_unshared: the source shares nothing, and all its frames are writable; false is always safe
 * @protect: someone may still be walking the tables of @to, and must not come upon
 *	an exposed leaf table of @from
 * @scan: look at every frame, and copy each that something else refers to
 * @needs: set by preparing: the leaf tables that @to will gain, and the pinned
 *	frames that must be copied. The caller pays for both before committing.
 * @joins: set by preparing: @to will get joint tables, and @needs counts all its tables
 * @gained: leaf tables that committing has shared, and accounts for at its end
 */
struct morsel_clone {
	struct morsel_tree *to;
	struct morsel_tree *from;
	u64 to_first;
	u64 from_first;
	u64 count;
	unsigned int height;
	u64 frames;
	u64 tables;
	bool is_unshared;
	bool protect;
	bool scan;
	struct morsel_counts needs;
	bool joins;
	u64 gained;
};

int morsel_clone_prepare(struct morsel_clone *clone);
int morsel_clone_commit(struct morsel_clone *clone);

/* joint.c */
bool morsel_table_is_joint(struct morsel_node table);
bool morsel_table_is_origin(struct morsel_node table);
enum morsel_joint_state morsel_tree_joint_state(struct morsel_tree *tree, u64 index);
void morsel_joints_separate(struct morsel_tree *tree, u64 first, u64 last);
void morsel_tree_note_pte(struct morsel_tree *tree, u64 index, struct morsel_node leaf);
bool morsel_clone_may_join(struct morsel_clone *clone);
int morsel_clone_join(struct morsel_clone *clone);
bool morsel_tree_abandon(struct morsel_tree *tree);

static inline bool morsel_tree_has_joints(struct morsel_tree *tree)
{
	/* Pairs with count_joint(): who finds none finds all leaf tables counted. */
	return smp_load_acquire(&tree->joints);
}

/* Whether the leaf table at @index, whatever its own state says, must not be used yet. */
static inline bool morsel_tree_is_joint(struct morsel_tree *tree, u64 index)
{
	return morsel_tree_has_joints(tree) &&
	       morsel_table_is_joint(morsel_tree_find(tree, index, 2));
}

/*
 * Separate the joint tables that overlap [@first, @last]. It may sleep, but cannot fail. Like
 * populating it may race with anything but evicting and cloning.
 */
static inline void morsel_tree_separate(struct morsel_tree *tree, u64 first, u64 last)
{
	if (morsel_tree_has_joints(tree))
		morsel_joints_separate(tree, first, last);
}

/* These hooks run for each entry of a leaf table, so frames/ has them inline. */
#ifdef MORSEL_PLATFORM_HAS_PAGES
#include "frames/frames.h"
#else
/* A word of tree/'s own beside each frame, leaf table and PMD table; zero in a new one. */
u64 *morsel_node_state(struct morsel_node node);
/* Whether something may still write to @frame that no entry can stop. */
bool morsel_frame_is_pinned(struct morsel_node frame);
/* Whether @tree had @frame at @index when it was last writable, and has kept it since. */
bool morsel_frame_is_home(struct morsel_tree *tree, u64 index, struct morsel_node frame);
/* @tree is about to let go of @frame, which may live on in another. */
void morsel_frame_disown(struct morsel_tree *tree, u64 index, struct morsel_node frame);
#endif

#endif /* MORSEL_TREE_SHARE_H */
