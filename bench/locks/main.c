// SPDX-License-Identifier: MIT
/*
 * Which locks the threads of one process wait for, with a thread on every CPU. Each has leaf
 * tables or files of its own, so none should have to wait. The amount of work is fixed, and
 * acquisitions compare between runs; contentions also depend on how the CPUs interleave.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <morsel.h>

#include "../harness/cpus.h"
#include "../harness/dataset.h"
#include "lock_stat.h"

#define MAX_THREADS	64
#define SHOWN		8
#define PART		(2 * HUGE_PAGE)	/* of the common morsel, for each thread */
#define PART_PAGES	(PART / SMALL_PAGE)

struct worker {
	const struct workload *workload;
	pthread_t thread;
	unsigned int index;
	int fd;			/* an interface, or a morsel of its own */
	uint64_t *vector;
};

/* Only @step is counted. The others may be NULL. */
struct workload {
	const char *name, *description;
	unsigned int steps;	/* of each thread */
	void (*step)(struct worker *worker, unsigned int number);
	void (*prepare)(void);
	void (*prepare_thread)(struct worker *worker);
};

static struct store store;
static struct dataset common;
static char *data;
static pthread_barrier_t barrier;

static int checked(int result)
{
	if (result < 0)
		die("%s", morsel_last_error());
	return result;
}

static void map_common(void)
{
	data = dataset_map(&common, READ_WRITE, MAP_SHARED);
}

/* Twice the size, as each interface keeps free frames to itself. */
static void map_explicit(void)
{
	checked(morsel_set_pool(common.fd, 2 * common.size));
	map_common();
}

static void map_snapshotted(void)
{
	map_common();
	for (size_t at = 0; at < common.size; at += SMALL_PAGE)
		data[at] = 1;
	checked(morsel_snapshot(common.fd, NULL));
}

static void write_page(struct worker *worker, unsigned int page)
{
	*(volatile char *)(data + worker->index * PART + page * SMALL_PAGE) = 2;
}

static void open_interface(struct worker *worker)
{
	worker->fd = checked(morsel_open_interface(common.fd, NULL, &worker->vector));
}

static void run_batch(struct worker *worker, enum morsel_operation operation)
{
	for (unsigned int i = 0; i < PART_PAGES / 2; i++)
		worker->vector[i] = MORSEL_ENTRY(worker->index * PART_PAGES + 2 * i, 1);
	checked(morsel_batch(worker->fd, operation, 0, PART_PAGES / 2, MORSEL_BATCH_STRICT));
}

static void recycle(struct worker *worker, unsigned int number)
{
	run_batch(worker, MORSEL_OP_POPULATE);
	for (unsigned int page = 0; page < PART_PAGES; page += 2)
		write_page(worker, page);
	run_batch(worker, MORSEL_OP_EVICT);
}

/* With descriptors of its own too, as a process has, or their table's lock would lead. */
static void open_own(struct worker *worker)
{
	if (unshare(CLONE_FILES))
		die("cannot unshare the descriptors: %m");
	worker->fd = openat(store.root, ".", O_TMPFILE | O_RDWR, 0600);
	if (worker->fd < 0 || fallocate(worker->fd, 0, 0, SMALL_PAGE))
		die("cannot create a morsel: %m");
}

static void make_unnamed(struct worker *worker, unsigned int number)
{
	close(checked(morsel_create(SMALL_PAGE, NULL)));
}

static void make_snapshot(struct worker *worker, unsigned int number)
{
	close(checked(morsel_snapshot(worker->fd, NULL)));
}

static void make_grant(struct worker *worker, unsigned int number)
{
	close(checked(morsel_grant(worker->fd, MORSEL_READ, NULL)));
}

static void stat_own(struct worker *worker, unsigned int number)
{
	struct stat status;

	if (fstat(worker->fd, &status))
		die("cannot stat a morsel: %m");
}

static const struct workload workloads[] = {
	{ "batches", "populate, write and evict 512 scattered pages", 32, recycle, map_explicit,
	  open_interface },
	{ "copies", "write to a snapshotted page", PART_PAGES, write_page, map_snapshotted, NULL },
	{ "first-touch", "write to a hole", PART_PAGES, write_page, map_common, NULL },
	{ "unnamed", "create and close a morsel", 128, make_unnamed, NULL, open_own },
	{ "snapshots", "take and close a snapshot", 128, make_snapshot, NULL, open_own },
	{ "grants", "make and close a grant", 128, make_grant, NULL, open_own },
	{ "stat", "call fstat", 8192, stat_own, NULL, open_own },
};

/* Once all have arrived, one of them calls @change. */
static void meet(void (*change)(void))
{
	if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD)
		change();
	pthread_barrier_wait(&barrier);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	const struct workload *workload = worker->workload;

	if (workload->prepare_thread)
		workload->prepare_thread(worker);
	meet(lock_stat_start);
	for (unsigned int number = 0; number < workload->steps; number++)
		workload->step(worker, number);
	meet(lock_stat_stop);
	return NULL;
}

/* The store and all that is in it go with the process. */
static void run(const struct workload *workload, unsigned int threads)
{
	struct worker workers[MAX_THREADS];

	printf("%s: %u threads each %s, %u times\n", workload->name, threads,
	       workload->description, workload->steps);
	store = store_mount(MORSELFS, 4 * threads * PART);
	common = dataset_create(&store, threads * PART);
	if (workload->prepare)
		workload->prepare();
	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		workers[i] = (struct worker){ workload, .index = i };
		workers[i].thread = cpu_start_thread(i, work, &workers[i]);
	}
	for (unsigned int i = 0; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
	lock_stat_print(SHOWN);
	putchar('\n');
}

static void run_apart(const struct workload *workload)
{
	unsigned int cpus = cpu_count();
	pid_t pid = process_start();

	if (!pid) {
		run(workload, cpus < MAX_THREADS ? cpus : MAX_THREADS);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static const struct workload *workload_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		if (!strcmp(workloads[i].name, name))
			return &workloads[i];

	fputs("The workloads are:", stderr);
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		fprintf(stderr, " %s", workloads[i].name);
	fputc('\n', stderr);
	die("%s: no such workload", name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		workload_named(argv[i]);
	for (int i = 1; i < argc; i++)
		run_apart(workload_named(argv[i]));
	for (size_t i = 0; argc == 1 && i < ARRAY_SIZE(workloads); i++)
		run_apart(&workloads[i]);
	return EXIT_SUCCESS;
}
