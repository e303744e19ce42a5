// SPDX-License-Identifier: MIT
/* What the module's counters and a process's RSS say of a heap. */
#include <sys/prctl.h>

#include "heap.h"

#define LENGTH	(8 * SLOT)
#define PAGES	((long)(LENGTH / PAGE))

/* Linux's counters of RSS lag by a batch for each CPU, and the test has other memory. */
#define SLACK	((long)MIB)

static void await_heaps(long count)
{
	for (int tries = PATIENCE; counter("heaps") != count && --tries;)
		usleep(10000);
	EQUAL(counter("heaps"), count);
}

static char *full_heap(void)
{
	char *memory = new_heap(LENGTH);

	stamp(memory, LENGTH, PAGE, OLD);
	return memory;
}

TEST_VOLATILE(heaps_counts_processes)
{
	await_heaps(0);
	IN_CHILD {
		pid_t witness;

		stamped_heap();
		EQUAL(counter("heaps"), 1);
		witness = spawn_witness(stamped_heap());
		EQUAL(counter("heaps"), 2);
		resume(witness);
		await_heaps(1);
	}
	EQUAL(counter("frames"), 0);
	EQUAL(counter("attachments"), 0);
	await_heaps(0);
}

TEST_VOLATILE(whole_slots_are_attached_until_a_fork)
{
	char *heap = stamped_heap();
	pid_t witness;

	check_heap(heap, OLD);
	EQUAL(counter("attachments"), 3);
	witness = spawn_witness(heap);
	EQUAL(counter("attachments"), 0);
	stamp_heap(heap, BY_PARENT);
	check_heap(heap, BY_PARENT);
	EQUAL(counter("attachments"), 3);
	resume(witness);
	OK(munmap(heap + SLOT_AT(1) + PAGE, PAGE));
	check_stamps(heap, HEAP_LENGTH, EDGE, BY_PARENT);
	EQUAL(counter("attachments"), 2);
	OK(munmap(heap, HEAP_LENGTH));
	EQUAL(counter("attachments"), 0);
}

TEST_VOLATILE(frames_are_freed_when_the_call_returns)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(heap_parts); i++) {
		const struct part *part = &heap_parts[i / 2];
		char *heap = stamped_heap();

		EQUAL(counter("frames"), HEAP_PAGES);
		if (i % 2)
			OK(munmap(heap + part->start, part->length));
		else
			OK(madvise(heap + part->start, part->length, MADV_DONTNEED));
		EQUAL(counter("frames"), HEAP_PAGES - part->length / PAGE);
		OK(munmap(heap, HEAP_LENGTH));
		EQUAL(counter("frames"), 0);
	}
}

TEST_VOLATILE(reading_takes_no_frame)
{
	char *memory = new_heap(LENGTH), *heap = heap_at(heap_site(), HEAP_LENGTH);

	check_zeroes(heap, HEAP_LENGTH);
	OK(madvise(memory, LENGTH, MADV_POPULATE_READ));
	OK(try_heap(NULL, LENGTH, PROT_READ, MAP_POPULATE));
	IN_CHILD {
		check_zeroes(heap, HEAP_LENGTH);
		EQUAL(counter("frames"), 0);
	}
	stamp(memory + SLOT, SLOT, PAGE, OLD);
	check_zeroes(memory, SLOT);
	check_zeroes(memory + 2 * SLOT, SLOT);
	EQUAL(counter("frames"), SLOT / PAGE);
}

TEST_VOLATILE(a_write_takes_one_frame_and_populating_takes_all)
{
	stamp(new_heap(LENGTH), LENGTH, MIB, OLD);
	EQUAL(counter("frames"), LENGTH / MIB);
	OK(try_heap(NULL, LENGTH, RW, MAP_POPULATE));
	EQUAL(counter("frames"), LENGTH / MIB + PAGES);
}

TEST_VOLATILE(a_fork_copies_only_what_is_written)
{
	char *memory = full_heap();

	IN_CHILD {
		check_stamps(memory, LENGTH, PAGE, OLD);
		EQUAL(counter("frames"), PAGES);
		stamp(memory, LENGTH, MIB, BY_CHILD);
		EQUAL(counter("frames"), PAGES + LENGTH / MIB);
	}
	EQUAL(counter("frames"), PAGES);
	stamp(memory, LENGTH, PAGE, BY_PARENT);
	EQUAL(counter("frames"), PAGES);
}

/* As Redis's child does with each value that it has saved. */
TEST_VOLATILE(discarding_page_by_page_takes_no_fault_for_each)
{
	char *memory = full_heap();

	IN_CHILD {
		long faults = counter("faults");

		for (size_t at = 0; at < LENGTH; at += 2 * PAGE) {
			check_stamps(memory + at, PAGE, PAGE, OLD + at);
			OK(madvise(memory + at, PAGE, MADV_DONTNEED));
		}
		BETWEEN(counter("faults") - faults, 1, 4 * LENGTH / SLOT);
		for (size_t at = 0; at < LENGTH; at += 2 * PAGE) {
			check_stamps(memory + at + PAGE, PAGE, PAGE, OLD + at + PAGE);
			check_fresh(memory + at, PAGE);
		}
	}
	check_stamps(memory, LENGTH, PAGE, OLD);
}

TEST_VOLATILE(exec_frees_the_heap)
{
	int in[2], out[2];
	pid_t child;
	char byte;

	OK(pipe2(in, O_CLOEXEC));
	OK(pipe2(out, O_CLOEXEC));
	child = spawn();
	if (!child) {
		full_heap();
		OK(dup2(in[0], STDIN_FILENO));
		OK(dup2(out[1], STDOUT_FILENO));
		OK(execlp("cat", "cat", NULL));
	}
	close(out[1]);
	EQUAL(write(in[1], "x", 1), 1);
	EQUAL(read(out[0], &byte, 1), 1);
	EQUAL(counter("frames"), 0);
	BETWEEN(status_bytes(child, "RssAnon:"), 0, SLACK);
	close(in[1]);
	join(child);
}

static long other_anonymous;

/* Depending on where the program is loaded, a write to its own data could bring a huge page. */
static void measure_other_anonymous(void)
{
	OK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	other_anonymous = status_bytes(getpid(), "RssAnon:");
}

#define CHECK_RSS(pid, bytes)							\
	BETWEEN(status_bytes(pid, "RssAnon:") - other_anonymous - (long)(bytes), -SLACK, SLACK)

TEST_VOLATILE(rss_follows_the_heap)
{
	pid_t self = getpid();
	char *memory;

	measure_other_anonymous();
	memory = new_heap(LENGTH);
	OK(madvise(memory, LENGTH, MADV_POPULATE_READ));
	CHECK_RSS(self, 0);
	stamp(memory, LENGTH, PAGE, OLD);
	CHECK_RSS(self, LENGTH);
	BETWEEN(status_bytes(self, "RssFile:") + status_bytes(self, "RssShmem:"), 0, LENGTH / 4);

	OK(mprotect(memory, LENGTH, PROT_READ));
	CHECK_RSS(self, LENGTH);
	check_stamps(memory, LENGTH, PAGE, OLD);
	CHECK_RSS(self, LENGTH);
	OK(mprotect(memory, LENGTH, RW));
	memory = (char *)OK(mremap(memory, LENGTH, LENGTH, MOVE_TO, heap_site()));
	CHECK_RSS(self, LENGTH);

	OK(madvise(memory, LENGTH / 4, MADV_DONTNEED));
	CHECK_RSS(self, LENGTH / 4 * 3);
	OK(munmap(memory, LENGTH / 2));
	CHECK_RSS(self, LENGTH / 2);
	OK(munmap(memory, LENGTH));
	CHECK_RSS(self, 0);
	CHECK(status_bytes(self, "VmHWM:") >= (long)LENGTH - SLACK);
}

TEST_VOLATILE(rss_is_whole_on_both_sides_of_a_fork)
{
	char *memory;
	pid_t child;

	measure_other_anonymous();
	memory = full_heap();
	OK(madvise(full_heap(), LENGTH, MADV_DONTFORK));
	child = spawn_stopped();
	if (!child) {
		check_stamps(memory, LENGTH, PAGE, OLD);
		CHECK_RSS(getpid(), LENGTH);
		stamp(memory, LENGTH / 2, PAGE, BY_CHILD);
		CHECK_RSS(getpid(), LENGTH);
		OK(madvise(memory + LENGTH / 4, LENGTH / 2, MADV_DONTNEED));
		CHECK_RSS(getpid(), LENGTH / 2);
		_exit(0);
	}
	CHECK_RSS(child, LENGTH);
	CHECK_RSS(getpid(), 2 * LENGTH);
	OK(munmap(memory, LENGTH / 2));
	CHECK_RSS(child, LENGTH);
	CHECK_RSS(getpid(), LENGTH / 2 * 3);
	resume(child);
	CHECK_RSS(getpid(), LENGTH / 2 * 3);
}
