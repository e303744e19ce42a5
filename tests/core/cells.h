/* SPDX-License-Identifier: MIT */
/* What a tree should hold, as a sorted array that shares nothing with any other. */
#ifndef TEST_CELLS_H
#define TEST_CELLS_H

#include "tree/entry.h"

struct cell {
	u64 index;
	u64 contents;
	/* The frame's physical address. */
	u64 frame;
	bool is_pinned;
};

struct cells {
	struct cell *at;
	unsigned int count;
};

#define cells_for_each(cell, set) \
	for (struct cells rest_ = *(set); rest_.count-- && ((cell) = rest_.at++);)

unsigned int cells_below(const struct cells *cells, u64 index);
struct cell *cells_find(const struct cells *cells, u64 index);
struct cell *cells_add(struct cells *cells, struct cell cell);
void cells_remove(struct cells *cells, u64 first, u64 last);
struct cells cells_copy(const struct cells *cells, u64 first, u64 last);
void cells_destroy(struct cells *cells);

#endif /* TEST_CELLS_H */
