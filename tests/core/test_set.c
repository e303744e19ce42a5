// SPDX-License-Identifier: MIT
/* The set of free blocks against an array, and overtaken at every point. */
#include <string.h>

#include "placement/set.h"
#include "pick.h"
#include "test.h"

#define STEPS	600

struct pair {
	struct morsel_set set;
	u64 blocks;
	char *has;
};

static u64 model_next(const struct pair *pair, u64 from)
{
	char *found = from < pair->blocks ? memchr(pair->has + from, 1, pair->blocks - from) : NULL;

	return found ? (u64)(found - pair->has) : MORSEL_NO_BLOCK;
}

static u64 model_before(const struct pair *pair, u64 end)
{
	char *found = memrchr(pair->has, 1, end);

	return found ? (u64)(found - pair->has) : MORSEL_NO_BLOCK;
}

/* Most often next to where a word of some level ends. */
static u64 pick_block(const struct pair *pair)
{
	u64 block = pick_below(pair->blocks + 1) & -(1ULL << 6 * pick_below(4));

	return (block + pair->blocks + pick_below(3) - 1) % pair->blocks;
}

static void put_run(struct pair *pair, u64 first)
{
	u64 count = pick_below(2) ? 1 : pick_below(200), next = model_next(pair, first);

	if (next > pair->blocks)
		next = pair->blocks;
	if (count > next - first)
		count = next - first;
	morsel_set_put(&pair->set, first, count);
	memset(pair->has + first, 1, count);
}

static bool take_near(struct pair *pair, u64 near)
{
	u64 block = model_next(pair, near);

	if (block == MORSEL_NO_BLOCK)
		block = model_next(pair, 0);
	check_equal(morsel_set_take(&pair->set, near), block);
	if (block != MORSEL_NO_BLOCK)
		pair->has[block] = 0;
	return block != MORSEL_NO_BLOCK;
}

static void random_step(struct pair *pair)
{
	u64 block = pick_block(pair), count;

	switch (pick_below(4)) {
	case 0:
		put_run(pair, block);
		break;
	case 1:
		check_equal(morsel_set_take_block(&pair->set, block), pair->has[block]);
		pair->has[block] = 0;
		break;
	case 2:
		check_equal(morsel_set_next(&pair->set, block), model_next(pair, block));
		block += pick_below(2);
		check_equal(morsel_set_before(&pair->set, block), model_before(pair, block));
		break;
	default:
		/* A cursor may lie past the end. */
		block += pick_below(8) ? 0 : pair->blocks;
		for (count = pick_below(60); count && take_near(pair, block); count--)
			;
	}
}

void test_random_sets(void)
{
	static const u64 sizes[] = { 1, 63, 64, 65, 4096, 4097, 3 * 4096 + 5, 64 * 4096 + 1 };
	unsigned int i, step;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct pair pair = { .blocks = sizes[i], .has = calloc(1, sizes[i]) };

		check_equal(morsel_set_init(&pair.set, pair.blocks), 0);
		for (step = 0; step < (sizes[i] > 1 << 16 ? STEPS / 4 : STEPS); step++)
			random_step(&pair);
		while (take_near(&pair, 0))
			;
		morsel_set_destroy(&pair.set);
		free(pair.has);
	}
}

/*
 * Three levels. STALE has been taken and has left its bits above it, which a search will
 * clear; KEPT may be in the set. The others share a word with STALE on level 0 and on level 1.
 */
enum { STALE = 4096 + 64, SAME_WORD, SAME_UPPER = 4096 + 128, KEPT = 2 * 4096, BLOCKS };
enum move { PUT_STALE, PUT_SAME_WORD, PUT_SAME_UPPER, TAKE, SEARCH_WORD, NR_MOVES };

#define RACERS		3
#define NR_STARTS	8

/*
 * The second racer overtakes the first, and the third the second, each after @skip points.
 * With @in_turn the third too overtakes the first.
 */
struct contest {
	struct morsel_set set;
	enum move moves[RACERS];
	unsigned int skip[RACERS], started;
	bool in_turn;
	int balance[4];		/* of each block: times put, less times taken */
};

static const u64 contested[] = { STALE, SAME_WORD, SAME_UPPER, KEPT };

static bool contest_take(struct contest *contest)
{
	u64 block = morsel_set_take(&contest->set, 0);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(contested); i++)
		if (contested[i] == block)
			break;
	if (i == ARRAY_SIZE(contested))
		check_equal(block, MORSEL_NO_BLOCK);
	else
		check(contest->balance[i]-- > 0, "block %llu is handed out twice", block);
	return block != MORSEL_NO_BLOCK;
}

static void contest_put(struct contest *contest, unsigned int which)
{
	if (contest->balance[which])
		return;
	contest->balance[which]++;
	morsel_set_put(&contest->set, contested[which], 1);
}

static void contest_move(void *arg)
{
	struct contest *contest = arg;
	unsigned int racer = contest->started++;

	if (racer == 0 || (racer == 1 && !contest->in_turn))
		race_arm(RACE_ANY, contest->skip[racer], contest_move, contest);
	if (contest->moves[racer] == TAKE)
		contest_take(contest);
	else if (contest->moves[racer] == SEARCH_WORD)
		morsel_set_next(&contest->set, STALE);
	else
		contest_put(contest, contest->moves[racer]);
	race_disarm();
	if (racer == 1 && contest->in_turn)
		race_arm(RACE_ANY, contest->skip[racer], contest_move, contest);
}

/* Returns how many racers have had a turn. */
static unsigned int run_contest(struct contest contest, unsigned int start)
{
	unsigned int i;

	check_equal(morsel_set_init(&contest.set, BLOCKS), 0);
	morsel_set_put(&contest.set, STALE, 1);
	morsel_set_take_block(&contest.set, STALE);
	/* As a search leaves it that has cleared the lower bit, and not yet the upper. */
	if (start & 1)
		contest.set.words[1][STALE / 4096] = 0;
	if (start & 2)
		contest_put(&contest, 3);
	contest.in_turn = start & 4;

	contest_move(&contest);
	while (contest_take(&contest))
		;
	for (i = 0; i < ARRAY_SIZE(contested); i++)
		check(!contest.balance[i],
		      "block %llu is lost: start %u, moves %u, %u and %u, after %u and %u points",
		      contested[i], start, contest.moves[0], contest.moves[1], contest.moves[2],
		      contest.skip[0], contest.skip[1]);
	morsel_set_destroy(&contest.set);
	return contest.started;
}

void test_overtaken_set(void)
{
	unsigned int choice, started;

	for (choice = 0; choice < NR_MOVES * NR_MOVES * NR_MOVES * NR_STARTS; choice++) {
		struct contest contest = { .moves = {
			choice % NR_MOVES, choice / NR_MOVES % NR_MOVES,
			choice / NR_MOVES / NR_MOVES % NR_MOVES,
		} };

		do {
			started = run_contest(contest, choice / NR_MOVES / NR_MOVES / NR_MOVES);
			contest.skip[0] += started < RACERS;
			contest.skip[1] = started < RACERS ? 0 : contest.skip[1] + 1;
		} while (started > 1);
	}
}
