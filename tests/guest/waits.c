// SPDX-License-Identifier: MIT
/* What others in the process, and other CPUs, are made to wait for. No test here reads a clock. */
#include <sched.h>
#include <sys/resource.h>

#include "harness.h"

#define ROUNDS	100

/* As an allocator gives memory back. */
static void *trim(void *unused)
{
	char *memory = map_at(-1, 0, 32 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS);

	CHECK(!madvise(memory, 32 * MIB, MADV_NOHUGEPAGE) || errno == EINVAL);
	for (;;) {
		stamp(memory, 32 * MIB, MIB, 1);
		OK(madvise(memory, 32 * MIB, MADV_DONTNEED));
	}
	return NULL;
}

static long times_asleep(void)
{
	struct rusage usage;

	OK(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

TEST_VOLATILE(a_fault_does_not_wait_for_threads_that_trim)
{
	int fd = new_file(8 * MIB);
	char *memory = map(fd, 8 * MIB, RW);
	long slept = 0, private;
	pthread_t thread;

	stamp(memory, 8 * MIB, PAGE, 1);
	for (int i = 0; i < 8; i++)
		EQUAL(pthread_create(&thread, NULL, trim, NULL), 0);
	usleep(300000);
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	private = stat_of(fd).private_faults;

	for (int round = 0; round < 2 * ROUNDS; round++) {
		/* After a zap of our own, the fault even attaches. */
		if (round == ROUNDS)
			EQUAL(stat_of(fd).private_faults, private);
		OK(round < ROUNDS ? punch(fd, 0, PAGE) : madvise(memory, PAGE, MADV_DONTNEED));
		slept -= times_asleep();
		*memory = 1;
		slept += times_asleep();
		usleep(1000);
	}
	BETWEEN(slept, 0, ROUNDS / 10);
}

/* The punches bound the test, as a single fault may be repeated for as long as they last. */
static void *punch_often(void *fd)
{
	for (int round = 0; round < 5 * ROUNDS; round++)
		OK(punch(*(int *)fd, 0, 4 * MIB));
	return NULL;
}

/* A fault finds its slot attached, and then waits for a punch, which detaches that. */
TEST_VOLATILE(a_fault_that_waits_for_a_detach_takes_no_private_pte)
{
	static int fd;
	pthread_t thread;
	char *memory;

	fd = new_file(4 * MIB);
	memory = map(fd, 4 * MIB, PROT_READ);
	peek(memory);
	EQUAL(pthread_create(&thread, NULL, punch_often, &fd), 0);
	while (pthread_tryjoin_np(thread, NULL) == EBUSY)
		for (size_t at = 0; at < 4 * MIB; at += PAGE)
			peek(memory + at);
	EQUAL(stat_of(fd).private_faults, 0);
}

static void move_to(int cpu)
{
	cpu_set_t one = { 0 };

	CPU_SET(cpu, &one);
	OK(sched_setaffinity(0, sizeof(one), &one));
}

/* That CPU keeps our tables loaded while it idles. */
static void *rest_on_second_cpu(void *unused)
{
	move_to(1);
	usleep(90000);
	pause();
	return NULL;
}

static long calls_to_second_cpu(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char line[256];
	long first, second = -1;

	while (fgets(line, sizeof(line), file) &&
	       sscanf(line, " CAL: %ld %ld", &first, &second) != 2)
		;
	fclose(file);
	CHECK(second >= 0);
	return second;
}

TEST_VOLATILE(an_idle_cpu_is_not_interrupted_for_each_copy)
{
	int fd = new_file(2 * MIB);
	char *memory = map(fd, 2 * MIB, RW);
	pthread_t thread;
	long calls;

	stamp(memory, 2 * MIB, PAGE, 1);
	snapshot_of(fd);
	move_to(0);
	EQUAL(pthread_create(&thread, NULL, rest_on_second_cpu, NULL), 0);
	usleep(100000);
	calls = calls_to_second_cpu();
	stamp(memory, 2 * MIB, PAGE, 2);
	BETWEEN(calls_to_second_cpu() - calls, 0, 100);
}
