// SPDX-License-Identifier: MIT
/*
 * Allocations fail, the first one in a call, then the second, and so on. The call may fail, but
 * no process sees wrong data. The runner looks for leaks.
 */
#include "heap.h"

/* Few pages are stamped, as each round starts afresh. */
#define STRIDE	MIB
#define FAR	(64 * MIB)

static const struct part middle = { MIB, 2 * SLOT };

static int control, nth;
static int *finished;

static void arm(void)
{
	char text[16];

	OK(write(control, text, sprintf(text, "%d", nth)));
}

static void disarm(void)
{
	char text[16];

	OK(pread(control, text, sizeof(text), 0));
	OK(write(control, "0", 1));
	*finished = text[0] != '0';
}

/* @work calls arm() and disarm() around what is to fail. */
static void fail_each_allocation(void (*work)(char *heap))
{
	need_fault_injection();
	finished = shared_word();
	for (nth = 1; !*finished; nth++) {
		IN_CHILD {
			char *heap = heap_at(heap_site(), HEAP_LENGTH);

			control = OK(open("/proc/self/fail-nth", O_RDWR));
			stamp(heap, HEAP_LENGTH, STRIDE, OLD);
			work(heap);
		}
	}
	CHECK(nth > 2);
}

/* Returns the signal that reading it raises, which must be the same for each page. */
static int check_all_or_nothing(char *heap)
{
	int first = read_signal(heap);

	for (size_t at = 0; at < HEAP_LENGTH; at += STRIDE) {
		uint64_t word;

		EQUAL(load_signal(heap + at, &word), first);
		if (!first)
			EQUAL(word, OLD + at);
		EQUAL(write_signal(heap + at), first);
	}
	return first;
}

static void fork_failing(char *heap)
{
	int *written = shared_word();
	pid_t child;

	OK(mprotect(heap + SLOT_AT(1) + MIB, PAGE, RW | PROT_EXEC));
	arm();
	child = syscall(SYS_fork);
	if (!child) {
		int signal;

		await(written, 1);
		signal = check_all_or_nothing(heap);
		CHECK(!signal || signal == SIGBUS);
		/* Nor does a child of a child without a heap get one. */
		if (signal && child_enters()) {
			EQUAL(read_signal(heap + SLOT), SIGBUS);
			_exit(0);
		}
		OK(munmap(heap, HEAP_LENGTH));
		_exit(0);
	}
	disarm();
	check_stamps(heap, HEAP_LENGTH, STRIDE, OLD);
	stamp(heap, HEAP_LENGTH, STRIDE, BY_PARENT);
	*written = 1;
	if (child > 0)
		join(child);
	check_stamps(heap, HEAP_LENGTH, STRIDE, BY_PARENT);
}

TEST_VOLATILE(every_allocation_failure_in_fork_keeps_the_child_apart)
{
	fail_each_allocation(fork_failing);
}

static pid_t spawn_sparse_witness(const char *heap)
{
	pid_t child = spawn_stopped();

	if (child)
		return child;
	check_stamps(heap, HEAP_LENGTH, STRIDE, OLD);
	_exit(0);
}

static void check_sparse(const char *heap, size_t start, size_t end)
{
	check_stamps(heap + start, end - start, STRIDE, OLD + start);
}

static void check_outside_middle(const char *heap)
{
	check_sparse(heap, 0, middle.start);
	check_sparse(heap, middle.start + middle.length, HEAP_LENGTH);
}

/* Linux repeats a fault that has found no memory. */
static void write_failing(char *heap)
{
	pid_t witness = spawn_sparse_witness(heap);

	arm();
	stamp(heap, HEAP_LENGTH, SLOT, BY_PARENT);
	stamp(heap + PAGE, HEAP_LENGTH - PAGE, SLOT, BY_PARENT);
	disarm();
	check_stamps(heap, HEAP_LENGTH, SLOT, BY_PARENT);
	check_stamps(heap + PAGE, HEAP_LENGTH - PAGE, SLOT, BY_PARENT);
	check_stamps(heap + STRIDE, HEAP_LENGTH - STRIDE, SLOT, OLD + STRIDE);
	resume(witness);
}

TEST_VOLATILE(every_allocation_failure_in_a_fault_is_retried)
{
	static const char spares_frames[] = "/sys/kernel/debug/fail_page_alloc/ignore-gfp-highmem";

	need_fault_injection();
	write_text(spares_frames, "0");
	fail_each_allocation(write_failing);
	write_text(spares_frames, "1");
}

/* Giving up a part of a shared leaf table takes a copy of the table. */
static void discard_failing(char *heap, bool unmaps)
{
	pid_t witness = spawn_sparse_witness(heap);
	char *memory = heap + middle.start;
	int result;

	arm();
	result = unmaps ? munmap(memory, middle.length) :
			  madvise(memory, middle.length, MADV_DONTNEED);
	disarm();
	if (result) {
		check_sparse(heap, 0, HEAP_LENGTH);
	} else {
		if (unmaps)
			heap_at(memory, middle.length);
		for (size_t at = 0; at < middle.length; at += STRIDE)
			check_zeroes(memory + at, PAGE);
		check_outside_middle(heap);
	}
	resume(witness);
}

static void dontneed_failing(char *heap)
{
	discard_failing(heap, false);
}

static void munmap_failing(char *heap)
{
	discard_failing(heap, true);
}

TEST_VOLATILE(every_allocation_failure_in_discarding_leaves_zeroes)
{
	fail_each_allocation(munmap_failing);
	fail_each_allocation(dontneed_failing);
}

static void mremap_failing(char *heap)
{
	pid_t witness = spawn_sparse_witness(heap);
	char *memory = heap + middle.start, *moved;

	arm();
	moved = mremap(memory, middle.length, middle.length, MOVE_TO, memory + FAR + PAGE);
	disarm();
	if (moved != MAP_FAILED)
		memory = moved;
	check_stamps(memory, middle.length, STRIDE, OLD + middle.start);
	check_outside_middle(heap);
	resume(witness);
}

TEST_VOLATILE(every_allocation_failure_in_mremap_moves_all_or_nothing)
{
	fail_each_allocation(mremap_failing);
}

/* The first heap of a process, which allocates the most. */
TEST_VOLATILE(every_allocation_failure_in_mmap_unwinds)
{
	int device = OK(open(MORSEL_DEVICE, O_RDONLY));

	need_fault_injection();
	finished = shared_word();
	for (nth = 1; !*finished; nth++) {
		IN_CHILD {
			char *memory;

			control = OK(open("/proc/self/fail-nth", O_RDWR));
			arm();
			memory = mmap(NULL, SLOT, RW, MAP_PRIVATE, device, 0);
			disarm();
			if (memory == MAP_FAILED)
				memory = new_heap(SLOT);
			stamp(memory, SLOT, STRIDE, OLD);
			check_stamps(memory, SLOT, STRIDE, OLD);
		}
	}
	CHECK(nth > 2);
}
