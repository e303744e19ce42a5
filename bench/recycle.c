// SPDX-License-Identifier: MIT
/*
 * The cost of populating 512 pages of a surface, writing a byte to each and evicting them,
 * in the patterns of Loeck and Dietrich's ExMap. The pages are anywhere, or in a row in the
 * thread's own part. The thread evicts them itself, or queues them for a remote one.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/events.h"
#include "harness/recycler.h"

#define BATCHES		16	/* of each lane, in one sample */
#define QUEUE		4	/* batches that a lane may have populated and not evicted */
#define MAX_LANES	128

#define SETTLE_MICROSECONDS	50000

/* For the queue, and for what the lane's two interfaces keep. */
#define POOL_PER_LANE	((QUEUE + 2) * BATCH_PAGES * SMALL_PAGE)

enum { SEQUENTIAL = 1, REMOTE = 2 };

struct thread {
	struct contest *contest;
	struct lane *lane;
	struct hand hand;
	pthread_t id;
	int64_t start, end;
};

/* A thread that populates, and with REMOTE one that evicts. */
struct lane {
	struct thread populator, evictor;
	sem_t queued, room;
	struct batch batches[BATCHES];
};

struct contest {
	unsigned int pattern, nr_lanes;
	struct lane *lanes;
	struct surfaces surfaces;
	uint32_t *pages;	/* every page once, in some order */
	unsigned int seed;
	const struct recycler *recycler;
	pthread_barrier_t ready;
};

static void *work(void *argument)
{
	struct thread *thread = argument;
	const struct recycler *recycler = thread->contest->recycler;
	struct lane *lane = thread->lane;

	pthread_barrier_wait(&thread->contest->ready);
	thread->start = now();
	for (const struct batch *batch = lane->batches; batch < lane->batches + BATCHES; batch++) {
		if (!(thread->contest->pattern & REMOTE)) {
			recycler_populate(recycler, &thread->hand, batch);
			recycler->evict(recycler, &thread->hand, batch);
		} else if (thread == &lane->populator) {
			sem_wait(&lane->room);
			recycler_populate(recycler, &thread->hand, batch);
			sem_post(&lane->queued);
		} else {
			sem_wait(&lane->queued);
			recycler->evict(recycler, &thread->hand, batch);
			sem_post(&lane->room);
		}
	}
	thread->end = now();
	return NULL;
}

static unsigned int nr_threads(const struct contest *contest)
{
	return contest->nr_lanes * (contest->pattern & REMOTE ? 2 : 1);
}

static struct thread *thread_at(const struct contest *contest, unsigned int index)
{
	struct lane *lane = &contest->lanes[index % contest->nr_lanes];

	return index < contest->nr_lanes ? &lane->populator : &lane->evictor;
}

/* From the first thread's start to the last one's end, for each batch of any of them. */
static int64_t time_batch(struct contest *contest)
{
	int64_t start = INT64_MAX, end = 0;
	unsigned int i;

	for (i = 0; i < nr_threads(contest); i++) {
		struct thread *thread = thread_at(contest, i);
		int err = pthread_create(&thread->id, NULL, work, thread);

		if (err)
			die("cannot start a thread: %s", strerror(err));
	}
	for (i = 0; i < nr_threads(contest); i++) {
		struct thread *thread = thread_at(contest, i);

		pthread_join(thread->id, NULL);
		start = thread->start < start ? thread->start : start;
		end = thread->end > end ? thread->end : end;
	}
	return (end - start) / (BATCHES * contest->nr_lanes);
}

/* Shuffle the next of the @taken pages into place, so that none is drawn twice. */
static uint32_t draw_page(struct contest *contest, size_t taken)
{
	size_t left = contest->surfaces.size / SMALL_PAGE - taken;
	uint32_t *drawn = &contest->pages[taken + rand_r(&contest->seed) % left], page = *drawn;

	*drawn = contest->pages[taken];
	contest->pages[taken] = page;
	return page;
}

static void choose_pages(struct contest *contest, unsigned int round)
{
	size_t own = contest->surfaces.size / SMALL_PAGE / BATCH_PAGES / contest->nr_lanes;
	size_t taken = 0;

	for (unsigned int lane = 0; lane < contest->nr_lanes; lane++) {
		for (unsigned int i = 0; i < BATCHES; i++) {
			struct batch *batch = &contest->lanes[lane].batches[i];
			size_t first = (lane * own + (round * BATCHES + i) % own) * BATCH_PAGES;

			if (contest->pattern & SEQUENTIAL) {
				*batch = (struct batch){ 1, { MORSEL_ENTRY(first, BATCH_PAGES) } };
				continue;
			}
			for (batch->count = 0; batch->count < BATCH_PAGES; batch->count++)
				batch->runs[batch->count] =
					MORSEL_ENTRY(draw_page(contest, taken++), 1);
		}
	}
}

/* The steady state: every leaf table exists, and every path has been taken. */
static void warm_up(const struct contest *contest, const struct recycler *recycler)
{
	size_t tables = contest->surfaces.size / HUGE_PAGE, table = 0;
	struct hand *hand = &contest->lanes->populator.hand;
	struct batch batch = { .count = BATCH_PAGES };

	while (table < tables) {
		for (unsigned int i = 0; i < BATCH_PAGES; i++, table++)
			batch.runs[i] = MORSEL_ENTRY(table % tables * (HUGE_PAGE / SMALL_PAGE) +
						     table / tables, 1);
		recycler_populate(recycler, hand, &batch);
		recycler->evict(recycler, hand, &batch);
	}
}

static void contest_open(struct contest *contest, const struct trial *trial)
{
	size_t pages = trial->size / SMALL_PAGE;
	unsigned int i;

	if (trial->contestants[0].store.kind != MORSELFS)
		die("recycle needs the store morselfs");
	if (trial->threads > MAX_LANES || trial->size % HUGE_PAGE || pages > RAND_MAX ||
	    pages < trial->threads * BATCHES * BATCH_PAGES)
		die("recycle takes up to %d threads, and a multiple of 2M with %luM for each",
		    MAX_LANES, BATCHES * BATCH_PAGES * SMALL_PAGE / MIB);
	contest->nr_lanes = trial->threads;
	contest->lanes = calloc(contest->nr_lanes, sizeof(*contest->lanes));
	contest->pages = calloc(pages, sizeof(*contest->pages));
	if (!contest->lanes || !contest->pages)
		die("out of memory");
	for (i = 0; i < pages; i++)
		contest->pages[i] = i;

	surfaces_open(&contest->surfaces, &trial->contestants[0].store, trial->size,
		      contest->nr_lanes * POOL_PER_LANE);
	pthread_barrier_init(&contest->ready, NULL, nr_threads(contest));
	for (i = 0; i < contest->nr_lanes; i++) {
		sem_init(&contest->lanes[i].queued, 0, 0);
		sem_init(&contest->lanes[i].room, 0, QUEUE);
	}
	for (i = 0; i < nr_threads(contest); i++) {
		struct thread *thread = thread_at(contest, i);

		thread->contest = contest;
		thread->lane = &contest->lanes[i % contest->nr_lanes];
		hand_open(&thread->hand, &contest->surfaces);
	}
}

static void contest_close(struct contest *contest)
{
	for (unsigned int i = 0; i < nr_threads(contest); i++)
		hand_close(&thread_at(contest, i)->hand);
	surfaces_close(&contest->surfaces);
	free(contest->lanes);
	free(contest->pages);
}

static void report_turn(const struct trial *trial, const char *name, const struct contest *contest,
			int64_t time, const struct events *events)
{
	const struct recycler *recycler = contest->recycler;

	report_time(trial, name, recycler->name, time);
	report_less_clearing(trial, name, recycler->name, time,
			     recycler->surface == EXPLICIT ? 0 : BATCH_PAGES);
	report_events(trial, name, recycler->name, events, BATCHES * contest->nr_lanes);
}

/* Our single calls have a row of their own. The stock calls stand in both. */
static void take_turn(const struct trial *trial, const char *name, struct contest *contest)
{
	struct events events;
	char single[48];
	int64_t time;

	/* What the last contestant has left to RCU is not this one's cost. */
	usleep(SETTLE_MICROSECONDS);
	events_start(trial, &events);
	time = time_batch(contest);
	events_stop(trial, &events);

	snprintf(single, sizeof(single), "%s-single", name);
	if (!contest->recycler->is_single)
		report_turn(trial, name, contest, time, &events);
	if (contest->recycler->is_single || contest->recycler->surface != EXPLICIT)
		report_turn(trial, single, contest, time, &events);
}

/* For a scattered page, huge=always would clear 2 MiB and then split them. */
static bool takes_part(const struct contest *contest, const struct recycler *recycler)
{
	return recycler_is_available(recycler, &contest->surfaces) &&
	       (recycler->surface != SHARED_HUGE || contest->pattern & SEQUENTIAL);
}

static void run_pattern(const struct trial *trial, const char *name, unsigned int pattern)
{
	struct contest contest = { .pattern = pattern };
	const struct recycler *recycler;

	contest_open(&contest, trial);
	for (recycler = recyclers; recycler->name; recycler++)
		if (takes_part(&contest, recycler) && recycler->surface != SHARED_HUGE)
			warm_up(&contest, recycler);
	for (unsigned int round = 0; round < trial->rounds; round++) {
		choose_pages(&contest, round);
		for (contest.recycler = recyclers; contest.recycler->name; contest.recycler++)
			if (takes_part(&contest, contest.recycler))
				take_turn(trial, name, &contest);
	}
	contest_close(&contest);
}

static void random_local(struct trial *trial)
{
	run_pattern(trial, "recycle", 0);
}

static void random_remote(struct trial *trial)
{
	run_pattern(trial, "recycle-remote", REMOTE);
}

static void sequential_local(struct trial *trial)
{
	run_pattern(trial, "recycle-sequential", SEQUENTIAL);
}

static void sequential_remote(struct trial *trial)
{
	run_pattern(trial, "recycle-sequential-remote", SEQUENTIAL | REMOTE);
}

BENCHMARK("recycle", random_local);
BENCHMARK("recycle-remote", random_remote);
BENCHMARK("recycle-sequential", sequential_local);
BENCHMARK("recycle-sequential-remote", sequential_remote);
