// SPDX-License-Identifier: MIT
/*
 * Threads that take a few scattered blocks from one set and put them back, so that its words
 * keep running empty. A block's count is plain, so TSan reports a handover without ordering.
 */
#include <pthread.h>
#include <unistd.h>

#include "placement/set.h"
#include "pick.h"
#include "test.h"

#define THREADS		4
#define ROUNDS		10
#define STEPS		300
#define MOST_HELD	3
#define BLOCKS		(64 * 4096 + 1)

static const u64 stock[] = { 0, 1, 64, 4095, 4096, 2 * 4096 + 7, BLOCKS - 2, BLOCKS - 1 };

struct yard {
	struct morsel_set set;
	pthread_barrier_t start;
	bool in_use[ARRAY_SIZE(stock)];
	u64 uses[ARRAY_SIZE(stock)];
};

struct worker {
	pthread_t thread;
	struct yard *yard;
	u64 seed, takes;
	unsigned int held[MOST_HELD], count;
};

/* Sleeping lets the others overtake even on one processor, and orders nothing for TSan. */
static void stall(void *unused)
{
	usleep(1);
	race_arm(RACE_ANY, pick_below(64), stall, NULL);
}

static void take(struct worker *worker)
{
	struct yard *yard = worker->yard;
	u64 block = stock[pick_below(ARRAY_SIZE(stock))];
	unsigned int i;

	if (pick_below(4))
		block = morsel_set_take(&yard->set, block);
	else if (!morsel_set_take_block(&yard->set, block))
		return;
	if (block == MORSEL_NO_BLOCK)
		return;
	for (i = 0; stock[i] != block; i++)
		check(i + 1 < ARRAY_SIZE(stock), "block %llu was never put in", block);
	check(!__atomic_exchange_n(&yard->in_use[i], true, __ATOMIC_RELAXED),
	      "block %llu is handed out twice", block);
	yard->uses[i]++;
	worker->takes++;
	worker->held[worker->count++] = i;
}

static void put(struct worker *worker)
{
	unsigned int i = worker->held[--worker->count];

	__atomic_store_n(&worker->yard->in_use[i], false, __ATOMIC_RELAXED);
	morsel_set_put(&worker->yard->set, stock[i], 1);
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	unsigned int i;

	pick_seed(worker->seed);
	pthread_barrier_wait(&worker->yard->start);
	stall(NULL);
	for (i = 0; i < STEPS; i++) {
		if (worker->count > pick_below(MOST_HELD))
			put(worker);
		else
			take(worker);
	}
	while (worker->count)
		put(worker);
	return NULL;
}

static void run_round(void)
{
	struct worker workers[THREADS] = { 0 };
	struct yard yard = { 0 };
	u64 takes = 0, uses = 0;
	unsigned int i;

	check_equal(morsel_set_init(&yard.set, BLOCKS), 0);
	for (i = 0; i < ARRAY_SIZE(stock); i++)
		morsel_set_put(&yard.set, stock[i], 1);
	check_equal(pthread_barrier_init(&yard.start, NULL, THREADS), 0);
	for (i = 0; i < THREADS; i++) {
		workers[i].yard = &yard;
		workers[i].seed = pick_below(1ULL << 32);
		check_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	for (i = 0; i < THREADS; i++) {
		check_equal(pthread_join(workers[i].thread, NULL), 0);
		takes += workers[i].takes;
	}

	/* Each from the start, so that it is found through the levels above it. */
	for (i = 0; i < ARRAY_SIZE(stock); i++) {
		check_equal(morsel_set_take(&yard.set, 0), stock[i]);
		uses += yard.uses[i];
	}
	check_equal(morsel_set_take(&yard.set, 0), MORSEL_NO_BLOCK);
	check_equal(uses, takes);
	pthread_barrier_destroy(&yard.start);
	morsel_set_destroy(&yard.set);
}

void test_set_threads(void)
{
	unsigned int round;

	for (round = 0; round < ROUNDS; round++)
		run_round();
}
