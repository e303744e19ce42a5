// SPDX-License-Identifier: MIT
/* Making heaps, checking them, and watching them from the other side of a fork. */
#include "../heap.h"

const struct part heap_parts[] = {
	{ 0, HEAP_LENGTH },
	{ PAGE, 2 * PAGE },
	{ SLOT_AT(0) + 7 * PAGE, PAGE },
	{ SLOT_AT(1), SLOT },
	{ SLOT_AT(1) - 3 * PAGE, 5 * PAGE },
	{ SLOT_AT(0) + MIB, 2 * SLOT },
	{ 0, SLOT_AT(1) },
	{ SLOT_AT(3) - PAGE, EDGE + PAGE },
};

/* Returns what mmap() does. */
char *try_heap(void *address, size_t length, int prot, int flags)
{
	int device = OK(open(MORSEL_DEVICE, O_RDONLY)), error;
	char *memory = mmap(address, length, prot, MAP_PRIVATE | flags, device, 0);

	error = errno;
	close(device);
	errno = error;
	return memory;
}

char *new_heap(size_t length)
{
	return (char *)OK(try_heap(NULL, length, RW, 0));
}

char *heap_at(void *address, size_t length)
{
	return (char *)OK(try_heap(address, length, RW, MAP_FIXED));
}

/* Reserved addresses for a heap of the usual layout, with nearly 1 GiB more on either side. */
char *heap_site(void)
{
	return reserve_aligned(2 * GIB, GIB) + GIB - SLOT_AT(1);
}

/* Its seed is OLD. */
char *stamped_heap(void)
{
	char *heap = heap_at(heap_site(), HEAP_LENGTH);

	stamp_heap(heap, OLD);
	return heap;
}

void stamp_heap(char *heap, uint64_t seed)
{
	stamp(heap, HEAP_LENGTH, PAGE, seed);
}

void check_heap(const char *heap, uint64_t seed)
{
	check_stamps(heap, HEAP_LENGTH, PAGE, seed);
}

/* @part still has its OLD stamps. */
void check_part(const char *heap, const struct part *part)
{
	check_stamps(heap + part->start, part->length, PAGE, OLD + part->start);
}

/* So has everything but @part. */
void check_around(const char *heap, const struct part *part)
{
	size_t end = part->start + part->length;

	check_part(heap, &(struct part){ 0, part->start });
	check_part(heap, &(struct part){ end, HEAP_LENGTH - end });
}

/* No page has a stamp, whether it is first read or first written. Writes to every 16th. */
void check_fresh(char *memory, size_t length)
{
	for (size_t at = 0; at < length; at += PAGE) {
		uint64_t found;

		if (at / PAGE % 16 == 1)
			*(volatile char *)(memory + at + SPARE) = 0;
		found = *(volatile uint64_t *)(memory + at);
		if (found)
			FAIL("at %#zx of %#zx: found %#lx, expected zero", at, length, found);
	}
}

/* The child returns only at resume(), and has touched no heap until then. */
pid_t spawn_stopped(void)
{
	pid_t child = spawn();
	int status;

	if (!child) {
		OK(raise(SIGSTOP));
		return 0;
	}
	OK(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
	return child;
}

/* And wait until it has passed. */
void resume(pid_t child)
{
	OK(kill(child, SIGCONT));
	join(child);
}

/* A child that checks, once resumed, that it still has the OLD stamps. */
pid_t spawn_witness(const char *heap)
{
	pid_t child = spawn_stopped();

	if (child)
		return child;
	check_heap(heap, OLD);
	_exit(0);
}

/*
 * Have @change work on a stamped heap: in a parent and in a child, where the other must notice
 * nothing, and on one that was never shared. It must leave nothing mapped outside of the heap.
 */
void on_each_side(void (*change)(char *heap, const struct part *part), const struct part *part)
{
	char *heap = stamped_heap();
	pid_t witness;

	for (int reads = 0; reads < 2; reads++) {
		IN_CHILD {
			if (reads)
				check_heap(heap, OLD);
			change(heap, part);
		}
		check_heap(heap, OLD);
	}

	witness = spawn_witness(heap);
	change(heap, part);
	resume(witness);

	stamp_heap(heap_at(heap, HEAP_LENGTH), OLD);
	change(heap, part);
	OK(munmap(heap, HEAP_LENGTH));
	EQUAL(counter("frames"), 0);
}

void on_each_side_and_part(void (*change)(char *heap, const struct part *part))
{
	for (size_t i = 0; i < ARRAY_SIZE(heap_parts); i++)
		on_each_side(change, &heap_parts[i]);
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	EQUAL(pthread_create(&thread, NULL, run, argument), 0);
	return thread;
}

void join_thread(pthread_t thread)
{
	EQUAL(pthread_join(thread, NULL), 0);
}

/* A size in /proc/PID/status. */
long status_bytes(pid_t pid, const char *field)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return read_field(path, field) * KIB;
}
