// SPDX-License-Identifier: MIT
/*
 * Two threads against one, in wall time. The work has two halves, each under leaf tables of its
 * own. One thread does both, or two threads on two CPUs do one each. Pure computation shows what
 * the machine allows at best.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/cpus.h"
#include "harness/idler.h"
#include "harness/recycler.h"
#include "harness/subject.h"

#define HALVES		2
#define COMPUTE_STEPS	15000000

#define BATCHES		8	/* of each half, which it repeats */
#define MORSEL_LAPS	16	/* for a sample about as long as one lap on anonymous memory */
#define POOL		(24 * MIB)

struct job {
	void (*work)(struct job *job, unsigned int half);
	/* Around each sample, off the clock. May be NULL. */
	void (*before)(struct job *job);
	void (*after)(struct job *job);
	void *context;
	unsigned int units;	/* of work in both halves; 0 reports no time */
};

struct worker {
	struct job *job;
	unsigned int index, count;
	atomic_uint *ready;
	int64_t start, end;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	/* Waking from a barrier would take one of them longer. */
	++*worker->ready;
	while (*worker->ready < worker->count)
		;
	worker->start = now();
	for (unsigned int half = worker->index; half < HALVES; half += worker->count)
		worker->job->work(worker->job, half);
	worker->end = now();
	return NULL;
}

/* From the first thread's start to the last one's end. */
static int64_t time_job(struct job *job, unsigned int count)
{
	int64_t start = INT64_MAX, end = 0;
	struct worker workers[HALVES];
	pthread_t threads[HALVES];
	atomic_uint ready = 0;

	if (job->before)
		job->before(job);
	for (unsigned int i = 0; i < count; i++) {
		workers[i] = (struct worker){ job, i, count, .ready = &ready };
		threads[i] = cpu_start_thread(i, work, &workers[i]);
	}
	for (unsigned int i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		start = workers[i].start < start ? workers[i].start : start;
		end = workers[i].end > end ? workers[i].end : end;
	}
	if (job->after)
		job->after(job);
	return end - start;
}

/* Which goes first changes with the @round. */
static void compare(const struct trial *trial, const char *row, const char *who, struct job *job,
		    unsigned int round)
{
	struct trial sample = *trial;
	int64_t times[HALVES + 1];

	for (unsigned int i = 0; i < HALVES; i++) {
		sample.threads = 1 + (round + i) % HALVES;
		times[sample.threads] = time_job(job, sample.threads);
		if (job->units)
			report_time(&sample, row, who, times[sample.threads] / job->units);
	}
	sample.threads = 1;
	report_amount(&sample, row, who, (double)times[1] / times[2], "speed-up");
}

static void compute(struct job *job, unsigned int half)
{
	uint64_t state = half;

	for (int i = 0; i < COMPUTE_STEPS; i++) {
		state = state * 3 + 1;
		/* Keeps the compiler from folding the loop. */
		asm volatile("" : "+r" (state));
	}
}

static void compare_computation(const struct trial *trial, const char *row, unsigned int round)
{
	compare(trial, row, "computation", &(struct job){ .work = compute }, round);
}

static const struct store *morsel_store(const struct trial *trial, size_t min_size)
{
	if (trial->contestants[0].store.kind != MORSELFS)
		die("scaling needs the store morselfs");
	if (trial->size < min_size || trial->size % HUGE_PAGE)
		die("scaling needs a multiple of 2M that is at least %zuM", min_size / MIB);
	return &trial->contestants[0].store;
}

/* In whole leaf tables. */
static size_t half_size(size_t size)
{
	return size / HALVES / HUGE_PAGE * HUGE_PAGE;
}

struct recycling {
	const struct recycler *recycler;
	unsigned int laps;
	struct hand hands[HALVES];
	struct batch batches[HALVES][BATCHES];
};

static void recycle_half(struct job *job, unsigned int half)
{
	struct recycling *state = job->context;

	for (unsigned int i = 0; i < state->laps * BATCHES; i++) {
		const struct batch *batch = &state->batches[half][i % BATCHES];

		recycler_populate(state->recycler, &state->hands[half], batch);
		state->recycler->evict(state->recycler, &state->hands[half], batch);
	}
}

/* A page at random from each 512th of the @pages from @first on, in a random order. */
static void scatter(struct batch *batch, size_t first, size_t pages, unsigned int *seed)
{
	size_t stride = pages / BATCH_PAGES;

	batch->count = BATCH_PAGES;
	for (unsigned int i = 0; i < BATCH_PAGES; i++) {
		unsigned int place = rand_r(seed) % (i + 1);

		batch->runs[i] = batch->runs[place];
		batch->runs[place] = MORSEL_ENTRY(first + i * stride + rand_r(seed) % stride, 1);
	}
}

static void choose_batches(struct recycling *state, size_t size, bool is_scattered)
{
	size_t pages = half_size(size) / SMALL_PAGE;
	unsigned int seed = 0;

	for (unsigned int half = 0; half < HALVES; half++) {
		for (unsigned int i = 0; i < BATCHES; i++) {
			struct batch *batch = &state->batches[half][i];
			size_t table = half * pages + i * BATCH_PAGES % pages;

			if (is_scattered)
				scatter(batch, half * pages, pages, &seed);
			else
				*batch = (struct batch){ 1, { MORSEL_ENTRY(table, BATCH_PAGES) } };
		}
	}
}

static struct job recycling_job(struct recycling *state, const char *who)
{
	state->recycler = recycler_named(who);
	state->laps = state->recycler->surface == EXPLICIT ? MORSEL_LAPS : 1;
	return (struct job){ recycle_half, .context = state,
			     .units = HALVES * state->laps * BATCHES };
}

/* For a scattered page, huge=always would clear 2 MiB and then split them. */
static void compare_recyclers(const struct trial *trial, struct recycling *state, bool is_scattered)
{
	static const char *const names[] = { "morselfs", "anonymous", "tmpfs huge=always" };
	bool has_huge = !is_scattered && state->hands->surfaces->data[SHARED_HUGE];
	const char *row = is_scattered ? "scaling-batches" : "scaling-runs";

	choose_batches(state, trial->size, is_scattered);
	for (unsigned int round = 0; round < trial->rounds; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(names) - !has_huge; i++) {
			struct job job = recycling_job(state, names[i]);

			/* This makes the leaf tables. */
			if (!round)
				time_job(&job, 1);
			compare(trial, row, names[i], &job, round);
		}
		compare_computation(trial, row, round);
	}
}

static void scaling_batches(struct trial *trial)
{
	static struct recycling state;
	struct surfaces surfaces;

	surfaces_open(&surfaces, morsel_store(trial, POOL), trial->size, POOL);
	for (unsigned int half = 0; half < HALVES; half++)
		hand_open(&state.hands[half], &surfaces);
	compare_recyclers(trial, &state, true);
	compare_recyclers(trial, &state, false);
	for (unsigned int half = 0; half < HALVES; half++)
		hand_close(&state.hands[half]);
	surfaces_close(&surfaces);
}

struct copying {
	const struct method *method;
	struct subject subject;
	bool downwards;
	char value;		/* of every page when the snapshot is taken */
};

static void take_snapshot(struct job *job)
{
	struct copying *state = job->context;

	background_work();
	/* Dropping a snapshot of tmpfs has undone the last writes. */
	state->value = *state->subject.origin;
	state->method->cut(&state->subject);
}

static void write_half(struct job *job, unsigned int half)
{
	const struct copying *state = job->context;
	size_t size = state->subject.size / HALVES;

	if (!state->downwards) {
		subject_write(&state->subject, half * size, (half + 1) * size, state->value + 1);
		return;
	}
	/* The module copies ahead only upwards, so here each page takes a fault and a flush. */
	for (size_t end = (half + 1) * size; end > half * size; end -= SMALL_PAGE)
		subject_write(&state->subject, end - SMALL_PAGE, end, state->value + 1);
}

static void drop_snapshot(struct job *job)
{
	struct copying *state = job->context;

	subject_check(&state->subject, state->value);
	state->method->drop(&state->subject);
}

static void compare_copies(const struct trial *trial, const struct method *method,
			   bool downwards, unsigned int round)
{
	const struct store *store = morsel_store(trial, HALVES * HUGE_PAGE);
	size_t size = HALVES * half_size(trial->size);
	pid_t pid = process_start();

	if (!pid) {
		struct copying state = {
			method, subject_create(method, store, size), downwards, 0
		};
		struct job job = {
			write_half, take_snapshot, drop_snapshot, &state, size / SMALL_PAGE
		};

		compare(trial, downwards ? "scaling-copies-single" : "scaling-copies",
			method->name, &job, round);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static void scaling_copies(struct trial *trial)
{
	for (unsigned int round = 0; round < trial->rounds; round++) {
		for (int downwards = 0; downwards < 2; downwards++) {
			compare_copies(trial, &methods[BY_MORSEL], downwards, round);
			compare_copies(trial, &methods[BY_FORK], downwards, round);
			if (!trial->contestants[0].store.is_borrowed)
				compare_copies(trial, &methods[BY_HUGE_SCOOT], downwards, round);
		}
		compare_computation(trial, "scaling-copies", round);
	}
}

BENCHMARK("scaling-batches", scaling_batches);
BENCHMARK("scaling-copies", scaling_copies);
