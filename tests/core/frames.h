/* SPDX-License-Identifier: MIT */
/* A source of frames that tracks every node, and fails the test on any misuse. */
#ifndef TEST_FRAMES_H
#define TEST_FRAMES_H

#include "tree/share.h"

#define UNLIMITED	(~0ULL)
#define ARENA_PAGES	(1U << 16)
#define NODE_EXPOSED	(1ULL << 63)

/* The books of a tree that may share, and of its mirror. One thread uses them at a time. */
struct morsel_owner {
	struct morsel_counts held;
	struct morsel_counts allocated;
	u64 mirror_tables;
	/* The highest that held.tables has been since a test last set this. */
	u64 most_tables;
	bool may_be_pinned;
};

/* What the kernel keeps in a page and its descriptor. */
struct node_data {
	u64 state;
	u64 contents;
	/* Where a frame says that it belongs, if anywhere. */
	struct morsel_tree *named_tree;
	u64 named_index;
	/* To a frame, besides that of the trees. */
	unsigned int references;
};

void frames_init(void);
void frames_reset(void);
void frames_fail_after(u64 allocations);
void frames_poison_after(u64 copies);
void frames_set_capacity(u64 nodes);
u64 frames_page(u64 entry);
struct node_data *frames_data(u64 entry);
u64 frames_holders(u64 entry);
struct morsel_joint *frames_joint(u64 entry);
u64 frames_live(void);
struct morsel_counts frames_allocated(void);
void frames_check_node(struct morsel_tree *tree, u64 index, struct morsel_node node);

#endif /* TEST_FRAMES_H */
