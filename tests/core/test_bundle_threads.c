// SPDX-License-Identifier: MIT
/*
 * Threads that take frames from one list and give them back, their own or each other's.
 * A frame's contents are plain, so TSan reports one that changes hands without ordering.
 */
#include <pthread.h>
#include <unistd.h>

#include "batch/bundle.h"
#include "pick.h"
#include "test.h"

#define THREADS		4
#define FRAMES		48
#define STEPS		5000
#define MOST_HELD	16
#define MAILBOXES	4

struct frame {
	struct morsel_link link;
	bool in_use;
	u64 uses;
};

struct market {
	struct morsel_bundle_list list;
	struct frame frames[FRAMES];
	/* Frames in use on their way to another thread. This orders, so some rounds go without. */
	struct frame *mailboxes[MAILBOXES];
	bool remote;
	pthread_barrier_t start;
};

struct worker {
	pthread_t thread;
	struct market *market;
	u64 seed, takes;
	struct morsel_bundle bundle;
	struct frame *held[MOST_HELD];
	unsigned int count;
};

/* Sleeping lets the others overtake even on one processor, and orders nothing for TSan. */
static void stall(void *unused)
{
	usleep(1);
	race_arm(RACE_ANY, pick_below(128), stall, NULL);
}

static struct frame *take(struct worker *worker)
{
	struct morsel_link *link = morsel_bundle_take(&worker->market->list, &worker->bundle);
	struct frame *frame = (struct frame *)link;

	if (!frame)
		return NULL;
	check(!__atomic_exchange_n(&frame->in_use, true, __ATOMIC_RELAXED),
	      "frame %td is taken twice", frame - worker->market->frames);
	frame->uses++;
	worker->takes++;
	link->next = link;
	/* A popper that has lost its race may still read this one. */
	WRITE_ONCE(link->next_bundle, link);
	return frame;
}

static void give(struct worker *worker, struct frame *frame)
{
	if (!frame)
		return;
	__atomic_store_n(&frame->in_use, false, __ATOMIC_RELAXED);
	morsel_bundle_give(&worker->market->list, &worker->bundle, &frame->link);
}

static void step(struct worker *worker, bool takes)
{
	struct market *market = worker->market;
	struct frame *frame;

	if (takes && worker->count < MOST_HELD) {
		frame = take(worker);
		if (frame)
			worker->held[worker->count++] = frame;
	} else if (worker->count) {
		frame = worker->held[--worker->count];
		if (market->remote && pick_below(2))
			frame = __atomic_exchange_n(&market->mailboxes[pick_below(MAILBOXES)],
						    frame, __ATOMIC_ACQ_REL);
		give(worker, frame);
	}
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	bool takes = true;
	unsigned int i;

	pick_seed(worker->seed);
	pthread_barrier_wait(&worker->market->start);
	stall(NULL);
	for (i = 0; i < STEPS; i++) {
		takes ^= !pick_below(6);
		step(worker, takes);
		if (!pick_below(64))
			morsel_bundle_release(&worker->market->list, &worker->bundle);
	}
	while (worker->count)
		step(worker, false);
	morsel_bundle_release(&worker->market->list, &worker->bundle);
	return NULL;
}

/* Returns how many frames the threads have taken. */
static u64 run_workers(struct market *market)
{
	struct worker workers[THREADS];
	unsigned int i;
	u64 takes = 0;

	check_equal(pthread_barrier_init(&market->start, NULL, THREADS), 0);
	for (i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .market = market, .seed = pick_below(1ULL << 32) };
		check_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	for (i = 0; i < THREADS; i++) {
		check_equal(pthread_join(workers[i].thread, NULL), 0);
		takes += workers[i].takes;
	}
	pthread_barrier_destroy(&market->start);
	return takes;
}

static void run_round(unsigned int bundle_size, bool remote)
{
	struct market market = { .list.bundle_size = bundle_size, .remote = remote };
	struct worker self = { .market = &market };
	unsigned int i, in_bundle = 0;
	u64 takes, uses = 0;

	for (i = 0; i < FRAMES; i++)
		give(&self, &market.frames[i]);
	morsel_bundle_release(&market.list, &self.bundle);
	takes = run_workers(&market);
	for (i = 0; i < MAILBOXES; i++)
		give(&self, market.mailboxes[i]);

	for (i = 0; i < FRAMES; i++) {
		uses += market.frames[i].uses;
		check(!market.frames[i].in_use, "frame %u has not been given back", i);
	}
	check_equal(uses, takes);
	for (i = 0; i < FRAMES; i++) {
		in_bundle = self.bundle.first ? in_bundle + 1 : 1;
		check(in_bundle <= bundle_size, "a bundle has more than %u frames", bundle_size);
		check(take(&self), "%u frames are lost", FRAMES - i);
	}
	check(!take(&self), "there is a frame too many");
}

void test_bundle_threads(void)
{
	static const unsigned int sizes[] = { 1, 3, 8 };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		run_round(sizes[i], false);
		run_round(sizes[i], true);
	}
}
