// SPDX-License-Identifier: MIT
/* A heap is limited as anonymous memory is, and keeps its meaning when memory runs out. */
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

#include "heap.h"

TEST_VOLATILE(no_store_limits_it)
{
	size_t limit = read_field("/sys/module/morselfs/parameters/unnamed_mib", "") * MIB;
	char *memory;

	if (!limit)
		skip("needs tools/vm --module unnamed_mib=8");
	memory = new_heap(2 * limit);
	stamp(memory, 2 * limit, PAGE, OLD);
	IN_CHILD {
		stamp(memory, 2 * limit, PAGE, BY_CHILD);
	}
	check_stamps(memory, 2 * limit, PAGE, OLD);
}

/* By default Linux refuses only what could never fit. */
TEST_VOLATILE(overcommit_refuses_what_is_absurd)
{
	char *reserved = (char *)OK(try_heap(NULL, TIB, PROT_NONE, 0));

	FAILS(try_heap(NULL, TIB, RW, 0), ENOMEM);
	FAILS(mprotect(reserved, TIB, RW), ENOMEM);
	FAILS(mremap(new_heap(SLOT), SLOT, TIB, MREMAP_MAYMOVE), ENOMEM);
	OK(try_heap(NULL, TIB, RW, MAP_NORESERVE));
}

/* To the nearest 256 MiB. */
static long commitment_since(long before)
{
	return (read_field("/proc/meminfo", "Committed_AS:") - before + 128 * 1024) >> 18;
}

TEST_VOLATILE(it_is_committed_like_anonymous_memory)
{
	long before = read_field("/proc/meminfo", "Committed_AS:");
	char *memory = new_heap(GIB), *reserved = (char *)OK(try_heap(NULL, GIB, PROT_NONE, 0));

	OK(try_heap(NULL, GIB, RW, MAP_NORESERVE));
	EQUAL(commitment_since(before), 4);
	IN_CHILD {
		EQUAL(commitment_since(before), 8);
	}
	OK(mprotect(reserved, GIB / 4, RW));
	EQUAL(commitment_since(before), 5);
	OK(munmap(memory, GIB));
	OK(munmap(reserved, GIB));
	EQUAL(commitment_since(before), 0);
}

TEST_VOLATILE(rlimit_data_bounds_what_is_writable)
{
	long before = status_bytes(getpid(), "VmData:");
	char *memory, *reserved;

	OK(setrlimit(RLIMIT_DATA, &(struct rlimit){ before + 64 * MIB, RLIM_INFINITY }));
	FAILS(try_heap(NULL, 80 * MIB, RW, 0), ENOMEM);
	memory = new_heap(48 * MIB);
	EQUAL(status_bytes(getpid(), "VmData:") - before, 48 * MIB);
	FAILS(try_heap(NULL, 32 * MIB, RW, MAP_NORESERVE), ENOMEM);
	FAILS(mremap(memory, 48 * MIB, 80 * MIB, MREMAP_MAYMOVE), ENOMEM);
	reserved = (char *)OK(try_heap(NULL, GIB, PROT_NONE, 0));
	FAILS(mprotect(reserved, 32 * MIB, RW), ENOMEM);
	IN_CHILD {
		FAILS(try_heap(NULL, 32 * MIB, RW, 0), ENOMEM);
	}
	OK(munmap(memory, 48 * MIB));
	OK(mprotect(reserved, 32 * MIB, RW));
	EQUAL(status_bytes(getpid(), "VmData:") - before, 32 * MIB);
}

static void check_killed(pid_t child)
{
	int status;

	OK(waitpid(child, &status, 0));
	EQUAL(status, SIGKILL);
}

/* With SIGKILL from the OOM killer, and not with SIGBUS as in a full store. */
TEST_VOLATILE(a_cgroup_bounds_frames_tables_and_copies)
{
	char *vast = (char *)OK(try_heap(NULL, 2 * TIB, RW, MAP_NORESERVE));
	char *inherited = new_heap(24 * MIB);

	stamp(inherited, 24 * MIB, PAGE, OLD);
	for (int way = 0; way < 3; way++) {
		pid_t child = spawn();

		if (!child) {
			enter_cgroup("16m");
			if (way == 0)
				stamp(new_heap(24 * MIB), 24 * MIB, PAGE, BY_CHILD);
			else if (way == 1)
				stamp(inherited, 24 * MIB, PAGE, BY_CHILD);
			else
				stamp(vast, 2 * TIB, GIB, BY_CHILD);
			_exit(0);
		}
		check_killed(child);
		EQUAL(counter("frames"), 24 * MIB / PAGE);
	}
	check_stamps(inherited, 24 * MIB, PAGE, OLD);
}

/* Each call copies a shared leaf table in the notifier, which cannot wait for memory. */
TEST_VOLATILE(dontneed_does_not_escape_the_cgroup)
{
	char *heap = new_heap(2 * GIB);
	pid_t child;

	stamp(heap, 2 * GIB, MIB, OLD);
	child = spawn();
	if (!child) {
		enter_cgroup("1m");
		for (size_t at = 0; at < 2 * GIB; at += SLOT)
			OK(madvise(heap + at, PAGE, MADV_DONTNEED));
		sleep(PATIENCE / 100);
		_exit(0);
	}
	check_killed(child);
	check_stamps(heap, 2 * GIB, MIB, OLD);
}

static void fill(bool is_heap, size_t length)
{
	stamp(is_heap ? new_heap(length) : map_at(-1, 0, length, RW, ANONYMOUS), length, PAGE, OLD);
}

/* The larger of two processes sleeps, and the smaller one runs into the limit. */
TEST_VOLATILE(the_oom_killer_takes_the_larger_process)
{
	enum { HEAP, FORKED_HEAP, ANONYMOUS_MEMORY, KINDS };

	for (int kind = 0; kind < KINDS; kind++) {
		int *ready = shared_word();
		pid_t large = spawn();

		if (!large) {
			enter_cgroup("40m");
			fill(kind != ANONYMOUS_MEMORY, 28 * MIB);
			/* After this it has nothing attached. */
			if (kind == FORKED_HEAP && child_enters())
				_exit(0);
			*ready = 1;
			pause();
		}
		await(ready, 1);
		IN_CHILD {
			enter_cgroup("40m");
			fill(kind == ANONYMOUS_MEMORY, 16 * MIB);
		}
		check_killed(large);
	}
}

/*
 * The same path as the OOM reaper's, which may not sleep, so a heap is freed only by the exit. On
 * our CPU, the child cannot exit before us.
 */
TEST_VOLATILE(the_reaper_is_refused_and_does_no_harm)
{
	char *heap = stamped_heap();

	stay_on_this_cpu();
	for (int writes = 0; writes < 2; writes++) {
		int *ready = shared_word(), pidfd;
		pid_t child = spawn();

		if (!child) {
			if (writes)
				stamp(heap, SLOT_AT(2), PAGE, BY_CHILD);
			*ready = 1;
			pause();
		}
		await(ready, 1);
		pidfd = OK(pidfd_open(child, 0));
		OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
		OK(kill(child, SIGKILL));
		FAILS(syscall(SYS_process_mrelease, pidfd, 0), EAGAIN);
		OK(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
		check_killed(child);
		EQUAL(counter("frames"), HEAP_PAGES);
		check_heap(heap, OLD);
	}
}
