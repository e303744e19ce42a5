// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Next fit, after section 4.2 of Alverti's thesis. An extent that is chosen stays free, and
 * only the rover's having passed it keeps others away: they come to it last.
 *
 * A search costs the same however many holes there are. It looks at a few extents of any
 * length, then at a few that span a group of the first tier, and so on.
 */
#include "placement/extents.h"

/* The extents that a search looks at before it goes up a tier. */
#define SEARCH_STEPS	24
#define HUGE_STEPS	128
/* The last tier of which a huge leaf spans a whole group, wherever it starts. */
#define HUGE_TIER	1
/* A search in vain is repeated only after this many others for each extent that it saw. */
#define PATIENCE	4
#define ROVER_TRIES	3

/* With no free block yet. @space starts out zeroed. Returns 0 or -ENOMEM. */
int morsel_space_init(struct morsel_space *space, u64 first_pfn, u64 blocks)
{
	struct morsel_set *set = &space->free;
	int tier, err = morsel_set_init(set, blocks);

	space->first_pfn = first_pfn;
	for (tier = 0; !err && tier < MORSEL_SPACE_TIERS; tier++, set = set->full) {
		set->full = &space->tiers[tier];
		err = morsel_set_init(set->full, set->bits[0] / MORSEL_SET_GROUP + 1);
	}
	return err;
}

void morsel_space_destroy(struct morsel_space *space)
{
	int tier;

	morsel_set_destroy(&space->free);
	for (tier = 0; tier < MORSEL_SPACE_TIERS; tier++)
		morsel_set_destroy(&space->tiers[tier]);
}

/* The blocks in a group of @tier. */
static u64 tier_blocks(unsigned int tier)
{
	return tier ? MORSEL_SET_GROUP * tier_blocks(tier - 1) : MORSEL_SET_GROUP;
}

/* The start of the next extent from @block on, for a search that has @seen so many. */
static u64 extent_next(struct morsel_space *space, u64 block, u64 seen)
{
	u64 size, group, before;

	if (seen < SEARCH_STEPS)
		return morsel_set_next(&space->free, block);
	size = tier_blocks(seen / SEARCH_STEPS - 1);
	group = morsel_set_next(&space->tiers[seen / SEARCH_STEPS - 1], (block + size - 1) / size);
	if (group == MORSEL_NO_BLOCK)
		return MORSEL_NO_BLOCK;
	before = group * size - block;
	return group * size -
	       morsel_set_span_back(&space->free, group * size, before < size ? before : size);
}

/* How many of the @count blocks from @block on come before any that @query avoids. */
static u64 query_clip(struct morsel_query query, u64 block, u64 count)
{
	const struct morsel_run *run;

	for (run = query.avoid; query.nr_avoid--; run++) {
		if (block - run->block < run->count)
			return 0;
		if (run->count && run->block - block < count)
			count = run->block - block;
	}
	return count;
}

/* @block, or if @query avoids it, the one after that run. */
static u64 query_skip(struct morsel_query query, u64 block)
{
	const struct morsel_run *run;

	for (run = query.avoid; query.nr_avoid--; run++)
		if (block - run->block < run->count)
			return run->block + run->count;
	return block;
}

/* The part to use of the @count free blocks from @block on. */
static struct morsel_extent extent_within(struct morsel_space *space, u64 block, u64 count,
					  struct morsel_query query, bool share)
{
	u64 skip, skew;

	/* Two morsels that each started anew just ahead of the other would never get apart. */
	skip = share ? count / 2 : 0;
	skew = morsel_space_skew(space, block + skip, query.index);
	if (query.is_aligned && count >= skip + skew + MORSEL_SLOTS)
		skip += skew;
	count -= skip;
	return (struct morsel_extent){ block + skip, count < query.count ? count : query.count };
}

/* Alignment is worth searching on for only while a huge leaf's worth can be expected. */
static bool extent_will_do(struct morsel_space *space, struct morsel_extent extent,
			   struct morsel_query query, u64 enough)
{
	return extent.count >= enough && (!query.is_aligned || enough < MORSEL_SLOTS ||
					  !morsel_space_skew(space, extent.block, query.index));
}

/* From @rover once round: the first extent of @enough blocks, or else the longest seen. */
static struct morsel_extent search(struct morsel_space *space, struct morsel_query query, u64 rover,
				   u64 enough)
{
	struct morsel_extent best = { MORSEL_NO_BLOCK, 0 }, extent;
	u64 block = rover, seen = 0, count, usable;
	bool wrapped = false, clipped = false, share;

	while (seen < SEARCH_STEPS * (1 + MORSEL_SPACE_TIERS)) {
		block = extent_next(space, block, seen);
		if (wrapped && block >= rover)
			break;
		if (block == MORSEL_NO_BLOCK) {
			wrapped = true;
			block = 0;
			continue;
		}
		share = wrapped && query.was_crossed;
		count = morsel_set_span(&space->free, block,
					query.count * (1 + share) +
					query.is_aligned * MORSEL_SLOTS);
		seen++;
		if (count <= best.count && count < enough) {
			block += count + 1;
			continue;
		}

		usable = query_clip(query, block, count);
		clipped |= usable < count;
		extent = extent_within(space, block, usable, query, share);
		if (extent_will_do(space, extent, query, enough))
			return extent;
		if (extent.count > best.count)
			best = extent;
		block = query_skip(query, block + usable);
	}
	/* What one seeker had to avoid is there for the next. */
	if (!clipped) {
		WRITE_ONCE(space->enough, best.count / 2 + 1);
		WRITE_ONCE(space->patience, PATIENCE * seen);
	}
	return best;
}

/* Choose free blocks for @query, or for as much of it as can be had; perhaps none. */
struct morsel_extent morsel_space_find(struct morsel_space *space, struct morsel_query query)
{
	u64 patience = READ_ONCE(space->patience), enough = READ_ONCE(space->enough), rover;
	struct morsel_extent extent;
	unsigned int tries = 0;

	/* Racers may lose an update of these two, which only makes a search early or late. */
	if (patience)
		WRITE_ONCE(space->patience, patience - 1);
	if (!patience || !enough || enough > query.count)
		enough = query.count;

	/* Who loses the race for the rover has most likely chosen the winner's extent. */
	do {
		rover = READ_ONCE(space->rover);
		extent = search(space, query, rover, enough);
	} while (extent.count &&
		 cmpxchg(&space->rover, rover, extent.block + extent.count) != rover &&
		 ++tries < ROVER_TRIES);
	return extent;
}

/* Choose free blocks from @block on, and return how many: at least @least, or none. */
u64 morsel_space_go_on(struct morsel_space *space, struct morsel_query query, u64 block, u64 least)
{
	u64 count = morsel_set_span(&space->free, block, query_clip(query, block, query.count));
	u64 rover = READ_ONCE(space->rover);

	if (count < least)
		return 0;
	/* Keep the next search from starting among them. */
	if (rover - block < count)
		cmpxchg(&space->rover, rover, block + count);
	return count;
}

/* Whether a leaf table's worth of blocks is free from @block on, and aligned in memory. */
bool morsel_space_is_huge(struct morsel_space *space, u64 block)
{
	return !morsel_space_skew(space, block, 0) &&
	       morsel_set_span(&space->free, block, MORSEL_SLOTS) == MORSEL_SLOTS;
}

/* Such a block within any group of the last tier, or MORSEL_NO_BLOCK. */
static u64 huge_in_last_tier(struct morsel_space *space)
{
	u64 block = morsel_set_last(&space->tiers[MORSEL_SPACE_TIERS - 1]);

	if (block == MORSEL_NO_BLOCK)
		return MORSEL_NO_BLOCK;
	block = (block + 1) * tier_blocks(MORSEL_SPACE_TIERS - 1) - 2 * MORSEL_SLOTS + 1;
	return block + morsel_space_skew(space, block, 0);
}

/*
 * Any such block, or MORSEL_NO_BLOCK. It goes down from the end, where runs come last. A
 * search that gives up is continued by the next.
 */
u64 morsel_space_find_huge(struct morsel_space *space)
{
	u64 first = morsel_space_skew(space, 0, 0), blocks = space->free.bits[0];
	u64 leaves = blocks > first ? (blocks - first) / MORSEL_SLOTS : 0;
	u64 leaf = READ_ONCE(space->huge_rover), found = MORSEL_NO_BLOCK, passed = 0, steps = 0;

	while (found == MORSEL_NO_BLOCK && passed < leaves && steps++ < HUGE_STEPS) {
		u64 end = leaf ?: leaves;
		u64 size = tier_blocks(HUGE_TIER), groups = (first + end * MORSEL_SLOTS) / size;
		u64 group = morsel_set_before(&space->tiers[HUGE_TIER], groups);
		u64 block = group == MORSEL_NO_BLOCK ? blocks : group * size;

		/* One step passes all that is in use, and all small holes. */
		leaf = block >= first && block < blocks ? (block - first) / MORSEL_SLOTS : 0;
		passed += end - leaf;
		if (morsel_space_is_huge(space, first + leaf * MORSEL_SLOTS))
			found = first + leaf * MORSEL_SLOTS;
	}
	WRITE_ONCE(space->huge_rover, leaf);
	return found == MORSEL_NO_BLOCK ? huge_in_last_tier(space) : found;
}
