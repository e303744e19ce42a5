// SPDX-License-Identifier: MIT
/*
 * Redis, with one client that overwrites random keys: what a save costs the requests.
 *
 * On a real machine the child that saves has a CPU of its own. The counting clock has one CPU, so
 * the client and the server run at a real-time priority, and the child in the client's pauses.
 */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/idler.h"
#include "harness/random.h"
#include "harness/redis.h"

#define REQUESTS		16384
#define PAUSE_MICROSECONDS	100
#define MAX_REQUESTS		(64 * REQUESTS)

#define MIN_SIZE	GIB
/* Under emulation, a whole save of more takes too long. */
#define MAX_SAVED	GIB

static const char *const names[NR_REDIS_MEMORIES] = {
	[REDIS_HEAP] = "morselfs", [REDIS_STOCK] = "stock", [REDIS_HUGE] = "stock, huge pages",
};

struct run {
	const struct trial *trial;
	const char *who;
	struct redis redis;
	uint64_t chance;	/* starts the same for every contestant */
};

static void set_priority(pid_t pid, int priority)
{
	int policy = priority ? SCHED_FIFO | SCHED_RESET_ON_FORK : SCHED_OTHER;

	if (sched_setscheduler(pid, policy, &(struct sched_param){ priority }))
		die("cannot set a priority: %m");
}

static int64_t time_request(struct run *run)
{
	int64_t start;

	usleep(PAUSE_MICROSECONDS);
	start = now();
	redis_set(&run->redis, random_below(&run->chance, REDIS_KEYS));
	return now() - start;
}

/* The mean of so many. */
static int64_t time_requests(struct run *run, int count)
{
	int64_t total = 0;

	for (int i = 0; i < count; i++)
		total += time_request(run);
	return total / count;
}

static int64_t time_bgsave(const struct run *run)
{
	int64_t start = now();

	redis_tell(&run->redis, "BGSAVE", "+Background saving started");
	return now() - start;
}

static int64_t sum(const int64_t *times, size_t count)
{
	int64_t total = 0;

	while (count--)
		total += times[count];
	return total;
}

static int compare_times(const void *first, const void *second)
{
	const int64_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

/* The first time is that of BGSAVE. Returns how many there were until the child had gone. */
static size_t time_through_save(struct run *run, int64_t *times)
{
	size_t count = 1;
	pid_t child;

	*times = time_bgsave(run);
	child = redis_child(&run->redis);
	while (!kill(child, 0) && count < MAX_REQUESTS)
		times[count++] = time_request(run);
	if (count <= REQUESTS || count == MAX_REQUESTS)
		die("the save has lasted for %zu requests, which is too few or too many", count);
	return count;
}

static void measure_save(struct run *run)
{
	static int64_t times[MAX_REQUESTS];
	int64_t all_work;
	size_t count;

	idler_start();
	all_work = -busy_now();
	count = time_through_save(run, times);
	all_work += busy_now();
	all_work += background_work();
	idler_stop();
	if (faccessat(run->redis.files.root, "dump.rdb", F_OK, 0))
		die("Redis has saved nothing");

	report_time(run->trial, "redis-save", run->who, all_work - sum(times + 1, count - 1));
	/* A slower save lasts for more requests, so take the same ones of each. */
	report_time(run->trial, "redis-throughput-saving", run->who,
		    sum(times + 1, REQUESTS) / REQUESTS);
	qsort(times, count, sizeof(*times), compare_times);
	report_time(run->trial, "redis-latency", run->who, times[count - 1]);
	report_time(run->trial, "redis-latency-99.9", run->who, times[count - 1 - count / 1000]);
}

/* Redis takes SIGUSR1 of its child for a save that was called off. */
static void measure_fork(struct run *run)
{
	time_requests(run, REQUESTS / 8);
	time_bgsave(run);
	kill(redis_child(&run->redis), SIGUSR1);
	while (redis_info(&run->redis, "rdb_bgsave_in_progress"))
		program_pause(&run->redis.server);
	report_time(run->trial, "redis-fork", run->who,
		    redis_info(&run->redis, "latest_fork_usec") * 1000);
}

static void measure(const struct trial *trial, enum redis_memory memory)
{
	struct run run = { trial, names[memory], redis_start(memory, trial->size), 0 };

	/* With the higher one, the client sends on time even while the server is busy. */
	set_priority(0, 2);
	set_priority(run.redis.server.pid, 1);
	if (trial->size <= MAX_SAVED) {
		report_time(trial, "redis-throughput", run.who, time_requests(&run, REQUESTS));
		measure_save(&run);
		report_time(trial, "redis-throughput-after", run.who,
			    time_requests(&run, REQUESTS));
	}
	for (unsigned int round = 0; round < trial->rounds; round++)
		measure_fork(&run);
	set_priority(0, 0);
	redis_stop(&run.redis);
	background_work();
}

static void measure_each(struct trial *trial)
{
	if (!trial->counted)
		unable("redis needs -c");
	if (trial->size < MIN_SIZE)
		die("redis needs a size of at least %luM", MIN_SIZE / MIB);
	for (enum redis_memory memory = 0; memory < NR_REDIS_MEMORIES; memory++)
		measure(trial, memory);
}

BENCHMARK("redis", measure_each);
