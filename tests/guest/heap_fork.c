// SPDX-License-Identifier: MIT
/* Every fork gives the child the heap of one instant, and keeps the two apart from then on. */
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>

#include "heap.h"

static pid_t raw_fork(void)
{
	return syscall(SYS_fork);
}

static pid_t raw_clone(void)
{
	return syscall(SYS_clone, CLONE_FILES | CLONE_FS | SIGCHLD, 0, NULL, NULL, 0);
}

static pid_t raw_clone3(void)
{
	struct clone_args args = { .exit_signal = SIGCHLD };

	return syscall(SYS_clone3, &args, sizeof(args));
}

/* Each side has its turn at writing first. */
static void *check_way_to_fork(void *function)
{
	pid_t (*way)(void) = function;

	for (int child_first = 0; child_first < 2; child_first++) {
		char *heap = stamped_heap();
		int *turn = shared_word();
		pid_t child = OK(way());
		uint64_t seed = child ? BY_PARENT : BY_CHILD;

		await(turn, child ? child_first : !child_first);
		check_heap(heap, OLD);
		stamp_heap(heap, seed);
		__atomic_add_fetch(turn, 1, __ATOMIC_SEQ_CST);
		await(turn, 2);
		check_heap(heap, seed);
		if (!child)
			_exit(0);
		join(child);
		check_heap(heap, seed);
		OK(munmap(heap, HEAP_LENGTH));
	}
	return NULL;
}

TEST_VOLATILE(every_way_to_fork_separates)
{
	check_way_to_fork(fork);
	check_way_to_fork(raw_fork);
	check_way_to_fork(raw_clone);
	check_way_to_fork(raw_clone3);
	join_thread(start_thread(check_way_to_fork, fork));
}

TEST_VOLATILE(vfork_shares_the_heap_until_exec)
{
	char * const arguments[] = { "true", NULL };
	char *heap = stamped_heap();
	pid_t child = vfork();

	if (!child) {
		stamp_heap(heap, BY_CHILD);
		execvp(arguments[0], arguments);
		_exit(EXIT_FAILURE);
	}
	join(OK(child));
	check_heap(heap, BY_CHILD);
	EQUAL(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ), 0);
	join(child);
	check_heap(heap, BY_CHILD);
	EQUAL(counter("frames"), HEAP_PAGES);
}

TEST_VOLATILE(linux_writes_the_childs_id_to_one_side)
{
	int flags = CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | SIGCHLD;
	char *heap = stamped_heap();

	for (size_t at = SPARE; at < HEAP_LENGTH; at += SLOT) {
		volatile pid_t *told = (pid_t *)(heap + at), *own = told + 1;
		pid_t child = OK(syscall(SYS_clone, flags, 0, told, own, 0));

		EQUAL(*told, child);
		if (!child) {
			EQUAL(*own, getpid());
			_exit(0);
		}
		join(child);
		EQUAL(*own, 0);
	}
}

/* Linux finds that the ID is taken only after it has copied the address space. */
TEST_VOLATILE(a_fork_that_fails_late_leaves_nothing)
{
	pid_t taken = getpid();
	struct clone_args args = { .set_tid = (uintptr_t)&taken, .set_tid_size = 1 };
	char *heap = stamped_heap();

	FAILS(syscall(SYS_clone3, &args, sizeof(args)), EEXIST);
	check_heap(heap, OLD);
	stamp_heap(heap, BY_PARENT);
	check_heap(heap, BY_PARENT);
	EQUAL(counter("frames"), HEAP_PAGES);
}

#define CELLS	8

/* Words in all kinds of memory, to which a thread writes 1 in turn, then 2, and so on. */
struct lap {
	volatile long *cells[CELLS];
};

static volatile bool is_over;

/* The order goes up and down the address space, and so with and against that of fork. */
static struct lap new_lap(char *heap, char *other, volatile long *data, size_t offset)
{
	return (struct lap){ {
		(long *)(heap + SLOT_AT(0) + offset), data, (long *)(other + offset),
		(long *)(heap + offset), (long *)map_at(-1, 0, PAGE, RW, ANONYMOUS),
		(long *)(heap + SLOT_AT(2) + offset), (long *)new_heap(PAGE),
		(long *)(heap + SLOT_AT(1) + offset),
	} };
}

static void run_lap(struct lap *lap)
{
	long number = *lap->cells[0] + 1;

	for (int i = 0; i < CELLS; i++) {
		EQUAL(*lap->cells[i], number - 1);
		*lap->cells[i] = number;
	}
}

static void check_instant(const struct lap *lap)
{
	for (int i = 1; i < CELLS; i++)
		BETWEEN(*lap->cells[i], *lap->cells[0] - 1, *lap->cells[i - 1]);
}

static void *keep_lapping(void *lap)
{
	while (!is_over)
		run_lap(lap);
	return NULL;
}

static void await_laps(const struct lap *lap)
{
	for (long number = *lap->cells[0]; *lap->cells[0] < number + 2;)
		usleep(100);
}

TEST_VOLATILE(all_memory_is_cut_at_one_instant)
{
	static volatile long data[2] = { 1, 1 };
	char *other = heap_at((void *)TIB, SLOT), *heap = stamped_heap();
	struct lap laps[ARRAY_SIZE(data)];
	pthread_t threads[ARRAY_SIZE(data)];

	stamp(other, SLOT, PAGE, OLD);
	for (size_t i = 0; i < ARRAY_SIZE(laps); i++) {
		data[i] = 0;
		laps[i] = new_lap(heap, other, &data[i], i * PAGE + SPARE);
		threads[i] = start_thread(keep_lapping, &laps[i]);
	}
	for (size_t round = 0; round < 60; round++) {
		pid_t child;

		await_laps(&laps[round % ARRAY_SIZE(laps)]);
		child = OK(round % 4 < 2 ? fork() : raw_fork());
		if (!child) {
			for (size_t i = 0; i < ARRAY_SIZE(laps); i++)
				check_instant(&laps[i]);
			_exit(0);
		}
		join(child);
	}
	is_over = true;
	for (size_t i = 0; i < ARRAY_SIZE(laps); i++)
		join_thread(threads[i]);
}

static struct lap handlers_lap;

static void on_signal(int number)
{
	run_lap(&handlers_lap);
}

/* A pending signal makes Linux give up on a fork and repeat it, and interrupts whatever waits. */
TEST_VOLATILE(a_storm_of_signals_changes_nothing)
{
	static volatile long data;
	pid_t parent = getpid(), storm = spawn_stopped();
	char *heap;

	while (!storm) {
		OK(kill(parent, SIGUSR1));
		usleep(300);
	}
	heap = stamped_heap();
	handlers_lap = new_lap(heap, new_heap(SLOT), &data, SPARE);
	signal(SIGUSR1, on_signal);
	OK(kill(storm, SIGCONT));
	for (int round = 0; round < 40; round++) {
		await_laps(&handlers_lap);
		IN_CHILD {
			run_lap(&handlers_lap);
			check_stamps(heap, HEAP_LENGTH, 64 * PAGE, OLD);
		}
	}
	kill_child(storm);
	check_heap(heap, OLD);
}

/* Generation @n writes every (@n + 2)th page, and so shares the others with its elders. */
static void check_generation(const char *heap, int generation)
{
	for (long page = 0; page < HEAP_PAGES; page++) {
		int writer = generation;

		while (writer >= 0 && page % (writer + 2))
			writer--;
		EQUAL(*(uint64_t *)(heap + page * PAGE), OLD * (writer + 2) + page * PAGE);
	}
}

/* Each generation waits for SIGUSR1, then checks its heap and exits. */
static void live_three_generations(volatile pid_t *pids)
{
	char *heap = stamped_heap();
	int generation = 0;
	sigset_t go;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &go, NULL));
	for (;; generation++) {
		stamp(heap, HEAP_LENGTH, (generation + 2) * PAGE, OLD * (generation + 2));
		pids[generation] = getpid();
		if (generation == 2 || spawn())
			break;
	}
	OK(sigwaitinfo(&go, NULL));
	check_generation(heap, generation);
	stamp(heap, HEAP_LENGTH, 5 * PAGE, 0);
	_exit(0);
}

TEST_VOLATILE(generations_are_apart_whoever_exits_first)
{
	static const char * const orders[] = { "012", "021", "102", "120", "201", "210" };

	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
		pid_t *pids = shared_word();

		if (!spawn())
			live_three_generations(pids);
		await(&pids[2], 1);
		for (const char *next = orders[i]; *next; next++) {
			pid_t pid = pids[*next - '0'];
			struct pollfd exited = { .fd = OK(pidfd_open(pid, 0)), .events = POLLIN };

			OK(kill(pid, SIGUSR1));
			OK(poll(&exited, 1, -1));
		}
		for (int generation = 0; generation < 3; generation++)
			join(pids[generation]);
		EQUAL(counter("frames"), 0);
	}
}

TEST_VOLATILE(each_of_many_children_keeps_its_instant)
{
	char *heap = stamped_heap();
	pid_t children[8];

	for (int i = 0; i < (int)ARRAY_SIZE(children); i++) {
		stamp(heap, HEAP_LENGTH, (i + 2) * PAGE, OLD * (i + 2));
		children[i] = spawn_stopped();
		if (!children[i]) {
			check_generation(heap, i);
			_exit(0);
		}
	}
	OK(munmap(heap, HEAP_LENGTH));
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		resume(children[i * 3 % ARRAY_SIZE(children)]);
	EQUAL(counter("frames"), 0);
}

static void withhold(char *heap, const struct part *part)
{
	char *memory = heap + part->start;

	OK(madvise(memory, part->length, MADV_DONTFORK));
	IN_CHILD {
		EQUAL(read_signal(memory), SIGSEGV);
		EQUAL(read_signal(memory + part->length - 1), SIGSEGV);
		check_around(heap, part);
		if (part->start)
			EQUAL(mremap(heap, part->start, part->start + part->length, 0), heap);
		else
			heap_at(memory, part->length);
		check_fresh(memory, part->length);
	}
	check_heap(heap, OLD);
}

TEST_VOLATILE(dontfork_withholds_a_part)
{
	for (size_t i = 0; i < ARRAY_SIZE(heap_parts); i++)
		withhold(stamped_heap(), &heap_parts[i]);
}

TEST_VOLATILE(a_child_holds_no_frame_that_was_withheld)
{
	char *heap = stamped_heap();
	pid_t child;

	OK(madvise(heap + SLOT_AT(0) + MIB, 2 * SLOT, MADV_DONTFORK));
	child = spawn_stopped();
	if (!child)
		_exit(0);
	OK(munmap(heap, HEAP_LENGTH));
	EQUAL(counter("frames"), HEAP_PAGES - 2 * SLOT / PAGE);
	resume(child);
}

TEST_VOLATILE(dofork_undoes_dontfork)
{
	char *heap = stamped_heap();

	OK(madvise(heap + SLOT_AT(0) + MIB, SLOT, MADV_DONTFORK));
	OK(madvise(heap, HEAP_LENGTH, MADV_DOFORK));
	resume(spawn_witness(heap));
}
