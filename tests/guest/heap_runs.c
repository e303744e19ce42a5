// SPDX-License-Identifier: MIT
/*
 * After a run of writes within one slot, a fault populates or copies the pages ahead of it too.
 * Only the counters may show that. heap_pins.c has a pin among those pages.
 */
#include "heap.h"

/* Writes @length from the start of the slot at @memory. Returns the bytes of frames taken. */
static size_t write_run(char *memory, size_t length)
{
	long frames = counter("frames");

	stamp(memory, length, PAGE, BY_CHILD);
	return (counter("frames") - frames) * PAGE;
}

TEST_VOLATILE(a_long_run_populates_ahead)
{
	char *memory = new_heap(3 * SLOT);

	EQUAL(write_run(memory, RUN), RUN);
	EQUAL(write_run(memory + SLOT, RUN + PAGE), RUN + AHEAD);
	check_zeroes(memory + SLOT + RUN + PAGE, AHEAD);
	EQUAL(write_run(memory + 2 * SLOT, SLOT), SLOT);
}

TEST_VOLATILE(a_long_run_copies_ahead)
{
	for (int reads = 0; reads < 2; reads++) {
		char *heap = stamped_heap();
		pid_t witness = spawn_witness(heap);
		struct part written = { SLOT_AT(0), RUN + PAGE };

		if (reads)
			check_heap(heap, OLD);
		EQUAL(write_run(heap + written.start, written.length), RUN + AHEAD);
		check_around(heap, &written);
		written.length = RUN + AHEAD;
		EQUAL(write_run(heap + written.start, written.length), 0);
		resume(witness);

		/* No PTE may be left on a frame that has gone with the child. */
		stamped_heap();
		check_stamps(heap + written.start, written.length, PAGE, BY_CHILD);
		check_around(heap, &written);
	}
}

TEST_VOLATILE(it_stops_at_the_end_of_the_vma)
{
	char *memory = new_heap(2 * SLOT), *beyond = memory + RUN + 4 * PAGE;

	OK(munmap(beyond, PAGE));
	OK(mprotect(beyond + SLOT, PAGE, PROT_READ));
	for (size_t at = 0; at <= SLOT; at += SLOT) {
		EQUAL(write_run(memory + at, RUN + PAGE), RUN + 4 * PAGE);
		EQUAL(write_signal(beyond + at), SIGSEGV);
	}
}

TEST_VOLATILE(a_page_ahead_may_have_been_read_as_zeroes)
{
	char *memory = new_heap(SLOT), *page = memory + RUN + 4 * PAGE;

	check_zeroes(page, 2 * PAGE);
	EQUAL(write_run(memory, RUN + PAGE), RUN + AHEAD);
	check_zeroes(page, 2 * PAGE);
	*page = 'w';
	EQUAL(remote_copy(getpid(), "r", page + PAGE, 1, true), 1);
	for (int round = 0; round < 2; round++) {
		IN_CHILD {
			EQUAL(peek(page), 'w');
			EQUAL(peek(page + PAGE), 'r');
		}
		EQUAL(peek(page), 'w');
		EQUAL(peek(page + PAGE), 'r');
	}
	check_zeroes(map_at(-1, 0, PAGE, PROT_READ, ANONYMOUS), PAGE);
}

TEST_VOLATILE(a_guard_ahead_stays)
{
	char *memory = new_heap(SLOT), *page = memory + RUN + 4 * PAGE;

	if (!has_guard_regions())
		skip("needs guard regions");
	OK(madvise(page, PAGE, GUARD_INSTALL));
	write_run(memory, page - memory);
	EQUAL(write_signal(page), SIGSEGV);
	stamp(page + PAGE, memory + SLOT - page - PAGE, PAGE, OLD);
	EQUAL(peek(memory), 0);
	EQUAL(read_signal(page), SIGSEGV);
	OK(madvise(page, PAGE, GUARD_REMOVE));
	check_zeroes(page, PAGE);
	check_stamps(memory, page - memory, PAGE, BY_CHILD);
}

/* The run leaves a full leaf table, which the guard keeps from being attached. */
TEST_VOLATILE(a_guard_ahead_costs_the_other_pages_no_faults)
{
	char *memory = new_heap(SLOT), *page = memory + RUN + 4 * PAGE;

	if (!has_guard_regions())
		skip("needs guard regions");
	OK(madvise(page, PAGE, GUARD_INSTALL));
	write_run(memory, page - memory);
	stamp(page + PAGE, memory + SLOT - page - PAGE, PAGE, OLD);
	EQUAL(counter("frames"), SLOT / PAGE);
	IN_CHILD {
		long faults;

		peek(memory);
		faults = counter("faults");
		for (size_t at = PAGE; at <= 10 * PAGE; at += PAGE) {
			memory[at + SPARE] = 'c';
			peek(memory);
		}
		EQUAL(counter("faults") - faults, 10);
		EQUAL(read_signal(page), SIGSEGV);
	}
}
