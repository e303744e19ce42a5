// SPDX-License-Identifier: MIT
/*
 * A child is separate from its first instruction: it may do anything to its heap before it has
 * taken a fault there, and without any handler of the C library having run.
 */
#include "heap.h"

/* Ends of slots and a whole one. */
static const struct part middle = { SLOT_AT(0) + MIB, 2 * SLOT };

/* @act gets the middle of a stamped heap, straight after a raw fork, on each side in turn. */
static void act_first(void (*act)(char *memory, size_t length))
{
	for (int in_child = 0; in_child < 2; in_child++) {
		char *heap = stamped_heap();
		int *done = shared_word();
		pid_t child = OK(syscall(SYS_fork));

		if (in_child ? !child : child) {
			act(heap + middle.start, middle.length);
			check_around(heap, &middle);
			*done = 1;
		} else {
			if (child)
				join(child);
			await(done, 1);
			check_heap(heap, OLD);
		}
		if (!child)
			_exit(0);
		if (!in_child)
			join(child);
	}
}

#define FIRST_ACT(name)						\
	static void act_##name(char *memory, size_t length);	\
	TEST_VOLATILE(name)					\
	{							\
		act_first(act_##name);				\
	}							\
	static void act_##name(char *memory, size_t length)

static void check_middle(const char *memory)
{
	check_stamps(memory, middle.length, PAGE, OLD + middle.start);
}

FIRST_ACT(dontneed)
{
	OK(syscall(SYS_madvise, memory, length, MADV_DONTNEED));
	check_fresh(memory, length);
}

FIRST_ACT(unmap)
{
	OK(syscall(SYS_munmap, memory, length));
	EQUAL(read_signal(memory), SIGSEGV);
	check_fresh(heap_at(memory, length), length);
}

FIRST_ACT(map_over)
{
	check_fresh(heap_at(memory, length), length);
}

FIRST_ACT(map_elsewhere)
{
	stamp(new_heap(length), length, 16 * PAGE, BY_CHILD);
	check_middle(memory);
}

FIRST_ACT(move)
{
	char *to = memory + 64 * MIB + PAGE;

	EQUAL(syscall(SYS_mremap, memory, length, length, MOVE_TO, to), to);
	check_middle(to);
	stamp(to, length, PAGE, BY_CHILD);
}

FIRST_ACT(protect)
{
	OK(syscall(SYS_mprotect, memory, length, PROT_READ));
	check_middle(memory);
	EQUAL(write_signal(memory), SIGSEGV);
	OK(syscall(SYS_mprotect, memory, length, RW));
	stamp(memory, length, PAGE, BY_CHILD);
}

FIRST_ACT(fork_again)
{
	pid_t child = OK(syscall(SYS_fork));

	if (child)
		join(child);
	check_middle(memory);
	stamp(memory, length, PAGE, BY_CHILD);
	if (!child)
		_exit(0);
}

FIRST_ACT(a_system_call_reads)
{
	int fd = OK(memfd_create("copy", 0));

	EQUAL(write(fd, memory, length), length);
	check_middle(map(fd, length, PROT_READ));
}

FIRST_ACT(a_system_call_writes)
{
	int fd = OK(memfd_create("source", 0));

	OK(ftruncate(fd, length));
	stamp(map(fd, length, RW), length, PAGE, BY_CHILD);
	EQUAL(read(fd, memory, length), length);
	check_stamps(memory, length, PAGE, BY_CHILD);
}

FIRST_ACT(populate)
{
	OK(syscall(SYS_madvise, memory, length, MADV_POPULATE_WRITE));
	check_middle(memory);
	stamp(memory, length, PAGE, BY_CHILD);
}
