// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Placement: a run for an index that has none, or whose target is taken. */
#include "placement/runs.h"

/* The most that is placed at once, which bounds the search: 16 GiB. */
#define MAX_RUN		(1ULL << 22)
/*
 * A morsel that is touched in more places than it has runs forgets each before its next
 * use. It gets a placement only now and then, and a small one, in case it settles down.
 */
#define SCATTERED_EVERY	64
#define SCATTERED_RUN	(1ULL << 14)

/* Indices that want blocks, from @first up to @end, and the run that ends at @first. */
struct gap {
	u64 first;
	u64 end;
	struct morsel_run *before;
};

static u64 ring_size(struct morsel_runs *runs)
{
	return runs->many ? MORSEL_MANY_RUNS : MORSEL_FEW_RUNS;
}

/* How many runs are remembered. */
static u64 ring_count(struct morsel_runs *runs)
{
	return runs->made < ring_size(runs) ? runs->made : ring_size(runs);
}

/* The run that is the @number'th to be made, from 0. */
static struct morsel_run *ring_at(struct morsel_runs *runs, u64 number)
{
	return &(runs->many ?: runs->few)[number & (ring_size(runs) - 1)];
}

static bool placing_begin(struct morsel_runs *runs)
{
	return !READ_ONCE(runs->is_placing) && !cmpxchg(&runs->is_placing, 0, 1);
}

static void placing_end(struct morsel_runs *runs)
{
	/* Pairs with placing_begin(). */
	smp_store_release(&runs->is_placing, 0);
}

static void run_add(struct morsel_runs *runs, u64 index, struct morsel_extent extent)
{
	struct morsel_run *run = ring_at(runs, runs->made);

	WRITE_ONCE(run->index, index);
	WRITE_ONCE(run->count, extent.count);
	WRITE_ONCE(run->block, extent.block);
	WRITE_ONCE(runs->made, runs->made + 1);
}

/* What lies between the runs on either side of @index, below @end. */
static struct gap gap_around(struct morsel_runs *runs, u64 index, u64 end)
{
	struct gap gap = { 0, end, NULL };
	u64 number;

	/* Oldest first, so that the newest of those that end together is kept. */
	for (number = runs->made - ring_count(runs); number < runs->made; number++) {
		struct morsel_run *run = ring_at(runs, number);
		u64 run_end = run->index + run->count;

		if (run->count && run_end <= index && run_end >= gap.first) {
			gap.first = run_end;
			gap.before = run;
		} else if (run->index > index && run->index < gap.end) {
			gap.end = run->index;
		}
	}
	return gap;
}

/* Narrow @gap to at most @count indices, @index among them. */
static void gap_limit(struct gap *gap, u64 index, u64 count)
{
	if (index - gap->first >= count) {
		gap->first = index - (index - gap->first) % count;
		gap->before = NULL;
	}
	if (gap->end - gap->first > count)
		gap->end = gap->first + count;
}

static struct morsel_query gap_query(struct morsel_runs *runs, struct gap gap, u64 index,
				     bool was_crossed)
{
	/* One that is filled in order has no further use for what is free in its runs. */
	bool in_order = was_crossed ||
			(gap.first == index && gap.before == ring_at(runs, runs->made - 1));

	return (struct morsel_query){
		.index = gap.first,
		.count = gap.end - gap.first,
		.is_aligned = gap.end >= MORSEL_SLOTS,
		.was_crossed = was_crossed,
		.avoid = ring_at(runs, 0),
		.nr_avoid = in_order ? 0 : ring_count(runs),
	};
}

/* Lengthen the run before @gap, if the blocks after it are free as far as @index. */
static bool gap_extend(struct morsel_space *space, struct gap gap, u64 index,
		       struct morsel_query query, bool huge)
{
	struct morsel_run *run = gap.before;
	u64 count;

	if (!run || (huge && morsel_space_skew(space, run->block, run->index)))
		return false;
	count = morsel_space_go_on(space, query, run->block + run->count, index - gap.first + 1);
	WRITE_ONCE(run->count, run->count + count);
	return count;
}

/* Add a run for @gap, or for as much of it around @index as a free extent holds. */
static bool gap_place(struct morsel_runs *runs, struct morsel_space *space, struct gap gap,
		      u64 index, struct morsel_query query)
{
	struct morsel_extent extent = morsel_space_find(space, query);

	/* A sparse morsel may have runs over all that is free. */
	if (!extent.count && query.nr_avoid) {
		query.nr_avoid = 0;
		extent = morsel_space_find(space, query);
	}
	if (!extent.count)
		return false;
	/* Moving the run by whole leaf tables keeps it congruent. */
	if (index - gap.first >= extent.count && extent.count > MORSEL_SLOTS)
		extent.count -= extent.count % MORSEL_SLOTS;
	gap_limit(&gap, index, extent.count);
	extent.count = gap.end - gap.first;
	run_add(runs, gap.first, extent);
	return true;
}

/* How far the morsel is likely to reach. One that grows is taken to double. */
static u64 expected_end(struct morsel_runs *runs, u64 index, u64 length, bool huge)
{
	bool grows = index >= length || (runs->made && length > runs->length);
	u64 end = index + (huge ? MORSEL_SLOTS : 1);

	runs->length = length;
	if (grows && end < 2 * index)
		end = 2 * index;
	return end < length ? length : end;
}

/* Note that the target of @index is taken. Returns whether that of the one before was, too. */
static bool missed_twice(struct morsel_runs *runs, u64 index, bool huge)
{
	bool twice = runs->after_miss == index;

	runs->after_miss = index + (huge ? MORSEL_SLOTS : 1);
	return twice || !index;
}

static bool place(struct morsel_runs *runs, struct morsel_space *space, u64 index, u64 length,
		  bool huge)
{
	u64 target = morsel_runs_target(runs, index), limit = MAX_RUN;
	bool was_crossed = target != MORSEL_NO_BLOCK;
	struct morsel_query query;
	struct gap gap;

	/* Another thread may have made the placement since our caller looked. */
	if (huge ? morsel_space_is_huge(space, target) : morsel_set_has(&space->free, target))
		return true;
	/* A run is not given up for one block, which a racer or a stray frame may have. */
	if (was_crossed && !missed_twice(runs, index, huge))
		return false;

	gap = gap_around(runs, index, expected_end(runs, index, length, huge));
	if (was_crossed) {
		gap.first = index;
		gap.before = NULL;
	} else if (gap.first != index && runs->made >= ring_size(runs)) {
		if (runs->scattered++ % SCATTERED_EVERY)
			return false;
		limit = SCATTERED_RUN;
	}
	gap_limit(&gap, index, limit);
	query = gap_query(runs, gap, index, was_crossed);
	return gap_extend(space, gap, index, query, huge) ||
	       gap_place(runs, space, gap, index, query);
}

/**
 * morsel_runs_place() - find a new target for an index
 * @runs: those of the morsel
 * @space: where its frames come from
 * @index: it has no target, or one that is taken
 * @length: of the morsel, in frames
 * @huge: all the frames of the leaf table that starts at @index are wanted, aligned
 *
 * Threads that fault side by side miss together. One of them places; were it all, each
 * would move the rover and undo the others' run. The rest do not wait for it.
 *
 * Return: the target, or MORSEL_NO_BLOCK if any block will have to do.
 */
u64 morsel_runs_place(struct morsel_runs *runs, struct morsel_space *space, u64 index, u64 length,
		      bool huge)
{
	u64 target = MORSEL_NO_BLOCK;

	if (!placing_begin(runs))
		return MORSEL_NO_BLOCK;
	if (place(runs, space, index, length, huge))
		target = morsel_runs_target(runs, index);
	placing_end(runs);
	return target;
}

/* Offer room for MORSEL_MANY_RUNS, zeroed. If it is taken, it must last as long as @runs. */
bool morsel_runs_widen(struct morsel_runs *runs, struct morsel_run *many)
{
	bool taken;
	u64 number;

	if (!placing_begin(runs))
		return false;
	taken = !runs->many;
	if (taken) {
		for (number = runs->made - ring_count(runs); number < runs->made; number++)
			many[number % MORSEL_MANY_RUNS] = *ring_at(runs, number);
		/* Pairs with morsel_runs_target(). */
		smp_store_release(&runs->many, many);
	}
	placing_end(runs);
	return taken;
}

/* While a morsel is loaded, for each frame in order: appending will go on after the last. */
void morsel_runs_resume(struct morsel_runs *runs, u64 index, u64 block)
{
	runs->few[0] = (struct morsel_run){ index, 1, block };
	runs->made = 1;
}
