// SPDX-License-Identifier: MIT
/* Placement, on spaces whose best layout can be worked out by hand. */
#include "placement/runs.h"
#include "pick.h"
#include "test.h"

#define FIRST_PFN	1000	/* so block 24 is the first that is aligned */
#define LEAF		((u64)MORSEL_SLOTS)

struct file {
	struct morsel_runs runs;
	u64 length;
	u64 *blocks;
	struct morsel_run many[MORSEL_MANY_RUNS];
};

static struct morsel_space space;

static void space_renew(u64 blocks, u64 free)
{
	morsel_space_destroy(&space);
	space = (struct morsel_space){ 0 };
	check_equal(morsel_space_init(&space, FIRST_PFN, blocks), 0);
	morsel_set_put(&space.free, 0, free);
}

static struct file file_new(u64 length)
{
	return (struct file){ .length = length, .blocks = calloc(length, sizeof(u64)) };
}

/* As a source of frames does it. */
static void fault(struct file *file, u64 index)
{
	u64 block = morsel_runs_target(&file->runs, index);

	if (morsel_runs_are_cramped(&file->runs))
		morsel_runs_widen(&file->runs, file->many);
	if (!morsel_set_has(&space.free, block))
		block = morsel_runs_place(&file->runs, &space, index, file->length, false);
	if (block == MORSEL_NO_BLOCK)
		block = morsel_set_last(&space.free);
	check(morsel_set_has(&space.free, block), "index %llu is given block %llu", index, block);
	morsel_set_remove(&space.free, block);
	file->blocks[index] = block;
}

/* How many extents the first @count frames have. Ends the file. */
static u64 file_end(struct file *file, u64 count)
{
	u64 extents = 1, index;

	for (index = 1; index < count; index++)
		extents += file->blocks[index] != file->blocks[index - 1] + 1;
	free(file->blocks);
	return extents;
}

void test_runs_are_next_fit(void)
{
	struct file a = file_new(600), b = file_new(10), c = file_new(LEAF);
	u64 index;

	space_renew(8 * LEAF, 8 * LEAF);
	for (index = 0; index < 600; index++) {
		fault(&a, 599 - index);
		if (index < 10)
			fault(&b, index);
		if (index < LEAF)
			fault(&c, (index * 77 + 5) % LEAF);
	}
	check_equal(a.blocks[0], 24);
	check_equal(b.blocks[0], 624);
	check_equal(c.blocks[0], 24 + 2 * LEAF);
	check_equal(file_end(&a, 600) + file_end(&b, 10) + file_end(&c, LEAF), 3);
}

/* Behind @holes of @length blocks lies one extent of @longest, in the middle of words. */
static void check_search_passes(u64 holes, u64 length, u64 longest)
{
	u64 start = holes * (length + 1) + 7, i;
	struct morsel_extent extent;

	space_renew(start + longest + 9, 0);
	for (i = 0; i < holes; i++)
		morsel_set_put(&space.free, i * (length + 1), length);
	morsel_set_put(&space.free, start, longest);
	extent = morsel_space_find(&space, (struct morsel_query){ .count = 2 * longest });
	check_equal(extent.block, start);
	check_equal(extent.count, longest);
	/* It is set in proportion to the extents that were looked at. */
	check(space.patience <= 400, "the search has earned a patience of %llu", space.patience);
}

void test_runs_take_the_longest(void)
{
	struct file file = file_new(400);
	u64 index;

	check_search_passes(100000, 1, 31);
	check_search_passes(10000, 40, 511);
	check_search_passes(10000, 600, 8191);

	space_renew(4096, 0);
	for (index = 0; index < 1000; index += 2)
		morsel_set_put(&space.free, index, 1);
	morsel_set_put(&space.free, 2000, 100);
	morsel_set_put(&space.free, 3000, 300);
	for (index = 0; index < 400; index++)
		fault(&file, index);
	check_equal(file.blocks[0], 3000);
	check_equal(file.blocks[300], 2000);
	check_equal(file_end(&file, 400), 2);
}

/* Twenty holes of 100 to 290 blocks, of which the longest 13 would do. */
void test_runs_in_any_order(void)
{
	struct file file = file_new(2939);
	u64 index, extents;

	space_renew(20 * 300, 0);
	for (index = 0; index < 20; index++)
		morsel_set_put(&space.free, index * 300, 100 + index * 7 % 20 * 10);
	/* Cubing permutes the numbers modulo this prime. */
	for (index = 0; index < file.length; index++)
		fault(&file, (index * index * index + 1000) % file.length);
	extents = file_end(&file, file.length);
	check(extents <= 3 * 13, "the file has %llu extents", extents);
}

void test_runs_outlast_a_stray(void)
{
	struct file file = file_new(100);
	u64 index;

	space_renew(LEAF, LEAF);
	fault(&file, 0);
	morsel_set_take_block(&space.free, 50);
	for (index = 1; index < 100; index++)
		fault(&file, index);
	check_equal(file.blocks[50], LEAF - 1);
	check_equal(file.blocks[99], 99);
	check_equal(file_end(&file, 100), 3);
}

/* Each wants all there is, and the second starts just ahead of the first. */
void test_crossed_runs_part(void)
{
	struct file a = file_new(1 << 20), b = file_new(1 << 20);
	u64 index, extents;

	space_renew(16 * LEAF, 16 * LEAF);
	for (index = 0; index < 4 * LEAF; index++) {
		fault(&a, index);
		fault(&b, index);
	}
	extents = file_end(&a, 4 * LEAF) + file_end(&b, 4 * LEAF);
	check(extents <= 8, "two files have %llu extents", extents);
}

static void place_meanwhile(void *arg)
{
	struct file *file = arg;

	check_equal(morsel_runs_place(&file->runs, &space, 1, file->length, false),
		    MORSEL_NO_BLOCK);
	file->length++;
}

static void fault_meanwhile(void *file)
{
	fault(file, 0);
}

void test_overtaken_placement(void)
{
	struct file a = file_new(100), b = file_new(100), c = file_new(100);

	/* The first exchange makes it the one to place, and the second moves the rover. */
	space_renew(LEAF, LEAF);
	race_arm(RACE_EXCHANGE, 1, place_meanwhile, &a);
	fault(&a, 0);
	check_equal(a.length, 101);
	check_equal(a.runs.made, 1);

	race_arm(RACE_EXCHANGE, 1, fault_meanwhile, &c);
	fault(&b, 0);
	check_equal(c.blocks[0], 100);
	check_equal(b.blocks[0], 200);
	check_equal(file_end(&a, 1) + file_end(&b, 1) + file_end(&c, 1), 3);
}

void test_huge_extents(void)
{
	struct morsel_runs runs = { 0 };

	space_renew(4 * LEAF, 4 * LEAF);
	morsel_set_take_block(&space.free, 24 + LEAF - 1);
	morsel_set_take_block(&space.free, 24 + LEAF);
	check_equal(morsel_space_find_huge(&space), 24 + 2 * LEAF);
	check_equal(morsel_space_find_huge(&space), 24 + 2 * LEAF);
	check_equal(morsel_runs_place(&runs, &space, 0, 1, true), 24 + 2 * LEAF);
	morsel_set_take_block(&space.free, 24 + 2 * LEAF + 70);
	check_equal(morsel_space_find_huge(&space), MORSEL_NO_BLOCK);
	check(!morsel_space_is_huge(&space, MORSEL_NO_BLOCK + 24), "there is a block past the end");
}

/* The top 40 GiB are in use but for a stray block, which is more than one search has steps. */
void test_huge_extent_below_full_ones(void)
{
	u64 blocks = 20480 * LEAF, block, length;

	space_renew(blocks, 24 + 2 * LEAF);
	morsel_set_put(&space.free, blocks - 2 * LEAF, 1);
	check_equal(morsel_space_find_huge(&space), 24 + LEAF);
	morsel_set_take_block(&space.free, 24 + LEAF);
	check_equal(morsel_space_find_huge(&space), 24);

	/* Once round, past the blocks before the first aligned one. */
	morsel_set_take_block(&space.free, 24);
	morsel_set_put(&space.free, 24 + 3 * LEAF, LEAF);
	check_equal(morsel_space_find_huge(&space), 24 + 3 * LEAF);
	morsel_set_take_block(&space.free, 24 + 3 * LEAF);
	check_equal(morsel_space_find_huge(&space), MORSEL_NO_BLOCK);

	/* Below more pieces with holes, small or not, than a search has steps. */
	for (length = 1; length < LEAF; length += 300) {
		space_renew(blocks, length == 1 ? 24 + LEAF : 16 * LEAF);
		for (block = 20 * LEAF; block < blocks; block += LEAF)
			morsel_set_put(&space.free, block, length);
		check(morsel_space_is_huge(&space, morsel_space_find_huge(&space)),
		      "holes of %llu hide a huge extent", length);
	}
}

/* One seeker has to keep out of the only long extent. The next is not to settle for less. */
void test_avoiding_lowers_no_hopes(void)
{
	struct morsel_run own = { .count = 300, .block = 100 };
	struct morsel_query query = { .count = 200, .avoid = &own, .nr_avoid = 1 };

	space_renew(LEAF, 10);
	morsel_set_put(&space.free, 20, 8);
	morsel_set_put(&space.free, own.block, own.count);
	check_equal(morsel_space_find(&space, query).count, 10);
	query.nr_avoid = 0;
	check_equal(morsel_space_find(&space, query).block, own.block);
}

/* In any order and however fragmented, each target is free and each block gets used. */
void test_random_placement(void)
{
	u64 blocks = pick_between(5000, 9000), free = 0, block, count, index;
	struct file files[3];
	unsigned int i;

	space_renew(blocks, 0);
	for (block = 0; block < blocks; block += count + pick_between(1, 9)) {
		count = pick_between(1, pick_below(20) ? 9 : 1200);
		count = count < blocks - block ? count : blocks - block;
		morsel_set_put(&space.free, block, count);
		check_equal(morsel_set_span(&space.free, block, 100), count < 100 ? count : 100);
		check_equal(morsel_set_last(&space.free), block + count - 1);
		free += count;
	}
	for (i = 0; i < ARRAY_SIZE(files); i++)
		files[i] = file_new(blocks);
	for (index = 0; free; free--) {
		index = pick_below(8) ? (index + 1) % blocks : pick_below(blocks);
		fault(&files[pick_below(ARRAY_SIZE(files))], index);
	}
	check_equal(morsel_set_last(&space.free), MORSEL_NO_BLOCK);
	check_equal(morsel_set_last(&space.tiers[0]), MORSEL_NO_BLOCK);
	for (i = 0; i < ARRAY_SIZE(files); i++)
		file_end(&files[i], 1);
}
