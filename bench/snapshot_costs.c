// SPDX-License-Identifier: MIT
/* The parts of a snapshot's cost that must not grow with its size, or with idle processes. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/idler.h"
#include "harness/subject.h"

/* What snapshot-flat compares the trial's size with. */
#define SMALL_SIZE	(64 * MIB)
#define MAX_ROUNDS	64

#define MAX_MAPPERS	1000
#define COPIES		256

typedef void measurer(const struct trial *trial, const struct method *method);

struct cost {
	int64_t time, zap;
};

static const struct store *store;

static void touch_leaves(const struct subject *subject)
{
	for (size_t at = 0; at < subject->size; at += HUGE_PAGE)
		(void)*(volatile char *)(subject->origin + at);
}

static int compare_times(const void *a, const void *b)
{
	return (*(int64_t *)a > *(int64_t *)b) - (*(int64_t *)a < *(int64_t *)b);
}

static int64_t median(int64_t *times, unsigned int count)
{
	qsort(times, count, sizeof(*times), compare_times);
	return times[count / 2];
}

/* Linux walks a PMD table for each gigabyte that it zaps, even where nothing is mapped. */
static int64_t time_empty_zap(const struct subject *subject)
{
	int64_t start = 0;

	for (int i = 0; i < 2; i++) {
		start = busy_now();
		if (madvise(subject->origin, subject->size, MADV_DONTNEED))
			die("cannot zap a mapping: %m");
	}
	return busy_now() - start;
}

/* The read and the write lie half the size apart. */
static struct cost measure_size(const struct trial *trial, const struct method *method, size_t size,
				const char *who)
{
	struct subject subject = subject_create(method, store, size);
	unsigned int rounds = trial->rounds < MAX_ROUNDS ? trial->rounds : MAX_ROUNDS;
	int64_t times[MAX_ROUNDS], zaps[MAX_ROUNDS] = { 0 }, start;
	bool is_ours = method == &methods[BY_MORSEL];

	/* A timer's tick does not show beside fork. */
	rounds = is_ours ? rounds : 1;
	background_work();
	for (unsigned int round = 0; round < rounds; round++) {
		touch_leaves(&subject);
		start = busy_now();
		method->cut(&subject);
		(void)*(volatile char *)(subject.origin + size / 8 * 3);
		*(volatile char *)(subject.origin + size / 8 * 7) = 2;
		times[round] = busy_now() - start;
		report_time(trial, "snapshot-flat", who, times[round]);

		start = busy_now();
		method->drop(&subject);
		report_time(trial, "snapshot-flat-remove", who, busy_now() - start);
		report_time(trial, "snapshot-flat-background", who, background_work());
		if (!is_ours)
			continue;
		zaps[round] = time_empty_zap(&subject);
		report_time(trial, "snapshot-flat-zap", who, zaps[round]);
	}
	munmap(subject.origin, size);
	if (is_ours)
		close(subject.fd);
	return (struct cost){ median(times, rounds), median(zaps, rounds) };
}

static void measure_flat(const struct trial *trial, const struct method *method)
{
	struct cost large = measure_size(trial, method, trial->size, method->name), small;

	if (method != &methods[BY_MORSEL])
		return;
	small = measure_size(trial, method, SMALL_SIZE, "morselfs at 64 MiB");
	report_amount(trial, "snapshot-flat", method->name,
		      (double)(large.time - (large.zap - small.zap)) / small.time, "growth");
}

static void measure_first_writes(const struct trial *trial, const struct method *method)
{
	struct subject subject = subject_create(method, store, trial->size);

	for (unsigned int round = 0; round < trial->rounds; round++) {
		int64_t start;

		background_work();
		touch_leaves(&subject);
		method->cut(&subject);
		start = busy_now();
		for (size_t at = 0; at < subject.size; at += HUGE_PAGE)
			*(volatile char *)(subject.origin + at) = 2;
		report_time(trial, "snapshot-first-write", method->name,
			    (busy_now() - start) / (subject.size / HUGE_PAGE));
		method->drop(&subject);
	}
}

static void await_stop(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, WUNTRACED) != pid || !WIFSTOPPED(status))
		die("a mapper has ended early, with status %#x", status);
}

/* A child that has read all over the origin, and then reads again for each SIGCONT. */
static pid_t mapper_start(const struct subject *subject)
{
	/* Not process_start(), whose mlockall() would give each a copy of all our memory. */
	pid_t pid = fork();

	if (pid < 0)
		die("cannot fork: %m");
	if (!pid)
		process_follow(subject->self);
	while (!pid) {
		touch_leaves(subject);
		raise(SIGSTOP);
	}
	await_stop(pid);
	return pid;
}

/* Every other page, so that each fault copies one. The first write copies the leaf table. */
static int64_t time_copy(const struct subject *subject, size_t leaf)
{
	volatile char *data = subject->origin + leaf * HUGE_PAGE;
	int64_t start;

	data[0] = 2;
	start = busy_now();
	for (size_t page = 1; page < 2 * COPIES; page += 2)
		data[page * SMALL_PAGE] = 2;
	return (busy_now() - start) / COPIES;
}

static void measure_mappers(const struct trial *trial, const struct method *method)
{
	static const unsigned int counts[] = { 1, 100, MAX_MAPPERS };
	struct subject subject = subject_create(method, store, trial->size);
	unsigned int started = 0;
	pid_t mappers[MAX_MAPPERS];
	char row[64];

	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
		while (started < counts[i])
			mappers[started++] = mapper_start(&subject);
		background_work();
		touch_leaves(&subject);
		method->cut(&subject);
		snprintf(row, sizeof(row), "snapshot-mappers-%u", counts[i]);
		report_time(trial, row, method->name, time_copy(&subject, 0));

		*(volatile char *)(subject.origin + HUGE_PAGE) = 2;
		for (unsigned int j = 0; j < started; j++) {
			kill(mappers[j], SIGCONT);
			await_stop(mappers[j]);
		}
		snprintf(row, sizeof(row), "snapshot-mappers-%u-attached", counts[i]);
		report_time(trial, row, method->name, time_copy(&subject, 1));
		method->drop(&subject);
	}
	while (started) {
		kill(mappers[--started], SIGKILL);
		waitpid(mappers[started], NULL, 0);
	}
}

/* For the methods up to @last, each in a process of its own. */
static void take_turns(struct trial *trial, measurer *measure, int last)
{
	if (!trial->counted || trial->contestants[0].store.kind != MORSELFS)
		die("this benchmark needs -c, and morselfs");
	store = &trial->contestants[0].store;
	idler_start();
	for (int i = BY_MORSEL; i <= last; i++) {
		pid_t pid = process_start();

		if (!pid) {
			measure(trial, &methods[i]);
			exit(EXIT_SUCCESS);
		}
		process_wait(pid);
	}
	idler_stop();
}

static void snapshot_flat(struct trial *trial)
{
	take_turns(trial, measure_flat, BY_FORK);
}

static void snapshot_first_write(struct trial *trial)
{
	if (trial->size < HUGE_PAGE)
		die("snapshot-first-write needs a size of at least 2M");
	take_turns(trial, measure_first_writes, BY_FORK);
}

static void snapshot_mappers(struct trial *trial)
{
	if (trial->size < 2 * HUGE_PAGE)
		die("snapshot-mappers needs a size of at least 4M");
	take_turns(trial, measure_mappers, BY_MORSEL);
}

BENCHMARK("snapshot-flat", snapshot_flat);
BENCHMARK("snapshot-first-write", snapshot_first_write);
BENCHMARK("snapshot-mappers", snapshot_mappers);
