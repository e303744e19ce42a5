// SPDX-License-Identifier: MIT
/*
 * The longest load from one resident page, by a real-time reader in another process, while the
 * second eighth of the file is reserved, cloned from or punched.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/idler.h"

#define PARTS			8
#define PERIOD_MICROSECONDS	200

/* Shared with the reader. */
struct watch {
	atomic_bool is_reading, is_over;
	int64_t longest;
};

static int64_t time_load(const volatile char *page)
{
	int64_t start = now();

	(void)*page;
	return now() - start;
}

static void keep_reading(const struct dataset *set, struct watch *watch)
{
	char *data = dataset_map(set, READ_WRITE, MAP_SHARED);

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		unable("cannot take a real-time priority: %m");
	*data = 1;
	time_load(data);
	watch->is_reading = true;
	while (!watch->is_over) {
		int64_t time = time_load(data);

		if (time > watch->longest)
			watch->longest = time;
		usleep(PERIOD_MICROSECONDS);
	}
}

static void reserve_part(const struct dataset *set)
{
	if (fallocate(set->fd, 0, set->size / PARTS, set->size / PARTS))
		die("cannot reserve a part of %s: %m", set->store->name);
}

/* The clone goes again, so that ending the sharing is watched too. */
static void clone_part(const struct dataset *set)
{
	struct file_clone_range range = {
		.src_fd = set->fd, .src_offset = set->size / PARTS, .src_length = set->size / PARTS
	};
	struct dataset copy = dataset_create(set->store, range.src_length);

	if (ioctl(copy.fd, FICLONERANGE, &range))
		die("cannot clone a part of %s: %m", set->store->name);
	background_work();
	dataset_destroy(&copy);
}

static void punch_part(const struct dataset *set)
{
	if (fallocate(set->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, set->size / PARTS,
		      set->size / PARTS))
		die("cannot punch a hole in %s: %m", set->store->name);
}

static void watch_work(const struct trial *trial, const char *row, const struct dataset *set,
		       void (*work)(const struct dataset *))
{
	struct watch *watch = mmap(NULL, sizeof(*watch), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS,
				   -1, 0);
	siginfo_t ended = {};
	pid_t reader;

	if (watch == MAP_FAILED)
		die("cannot map a page: %m");
	reader = process_start();
	if (!reader) {
		keep_reading(set, watch);
		exit(EXIT_SUCCESS);
	}
	while (!watch->is_reading && !ended.si_pid) {
		process_settle();
		waitid(P_PID, reader, &ended, WEXITED | WNOHANG | WNOWAIT);
	}
	work(set);
	background_work();
	watch->is_over = true;
	process_wait(reader);
	report_time(trial, row, set->store->name, watch->longest);
	munmap(watch, sizeof(*watch));
}

static void measure_stalls(struct trial *trial)
{
	struct contestant *who;

	if (trial->size % (PARTS * HUGE_PAGE))
		die("stall needs a multiple of %luM", PARTS * HUGE_PAGE / MIB);
	while ((who = next_turn(trial))) {
		const struct dataset *set = empty_file(who);

		watch_work(trial, "stall-reserve", set, reserve_part);
		if (who->store.kind == MORSELFS)
			watch_work(trial, "stall-clone", set, clone_part);
		watch_work(trial, "stall-punch", set, punch_part);
	}
}

BENCHMARK("stall", measure_stalls);
