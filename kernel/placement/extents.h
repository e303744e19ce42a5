/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The free extents of a source of frames, and the search for one. Nothing here hands out
 * a block or takes a lock: an answer is advice, and may be stale when it arrives.
 */
#ifndef MORSEL_PLACEMENT_EXTENTS_H
#define MORSEL_PLACEMENT_EXTENTS_H

#include "tree/entry.h"
#include "placement/set.h"

#define MORSEL_SPACE_TIERS	3

/**
 * struct morsel_space - blocks that are adjacent in memory where their numbers are
 * @free: those that are free
 * @tiers: the aligned groups of 16, of 256 and of 4096 blocks that are all free
 * @first_pfn: the page frame number of block 0
 * @rover: where the next search starts; past the extent that was chosen last
 * @huge_rover: the same for morsel_space_find_huge(), which goes downwards
 * @enough: the last search found nothing twice this long, so settle for it
 * @patience: for this many more searches
 */
struct morsel_space {
	struct morsel_set free;
	struct morsel_set tiers[MORSEL_SPACE_TIERS];
	u64 first_pfn;
	u64 rover;
	u64 huge_rover;
	u64 enough;
	u64 patience;
};

struct morsel_extent {
	u64 block;
	u64 count;
};

/* The @count frames from @index on are meant for the blocks from @block on. */
struct morsel_run {
	u64 index;
	u64 count;
	u64 block;
};

/**
 * struct morsel_query - what an extent is sought for
 * @index: of the frame that would come first
 * @count: how many would follow it, itself included
 * @is_aligned: addresses should be congruent to indices, modulo a leaf table's span
 * @was_crossed: another has grown into the extent that the seeker had before
 * @avoid: runs whose blocks, though free, the seeker is going to need
 * @nr_avoid: how many there are
 */
struct morsel_query {
	u64 index;
	u64 count;
	bool is_aligned;
	bool was_crossed;
	const struct morsel_run *avoid;
	u64 nr_avoid;
};

/* The blocks to skip from @block to one that is congruent to @index. */
static inline u64 morsel_space_skew(const struct morsel_space *space, u64 block, u64 index)
{
	return (index - space->first_pfn - block) % MORSEL_SLOTS;
}

int morsel_space_init(struct morsel_space *space, u64 first_pfn, u64 blocks);
void morsel_space_destroy(struct morsel_space *space);
struct morsel_extent morsel_space_find(struct morsel_space *space, struct morsel_query query);
u64 morsel_space_go_on(struct morsel_space *space, struct morsel_query query, u64 block, u64 least);
bool morsel_space_is_huge(struct morsel_space *space, u64 block);
u64 morsel_space_find_huge(struct morsel_space *space);

#endif /* MORSEL_PLACEMENT_EXTENTS_H */
