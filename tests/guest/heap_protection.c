// SPDX-License-Identifier: MIT
/* Changes of protection take effect, and the splits and merges that they cause lose nothing. */
#include "heap.h"

static void protect(char *heap, const struct part *part)
{
	char *first = heap + part->start, *last = first + part->length - PAGE;

	OK(mprotect(first, part->length, PROT_NONE));
	check_around(heap, part);
	EQUAL(read_signal(first), SIGSEGV);
	EQUAL(read_signal(last), SIGSEGV);

	OK(mprotect(first, part->length, PROT_READ));
	check_part(heap, part);
	EQUAL(write_signal(first), SIGSEGV);
	EQUAL(write_signal(last), SIGSEGV);

	/* Linux must not make a PTE writable whose frame the other side of a fork has too. */
	OK(mprotect(first, part->length, RW));
	check_heap(heap, OLD);
	stamp(first, part->length, 16 * PAGE, BY_CHILD);
	stamp(last, PAGE, PAGE, BY_CHILD);
}

TEST_VOLATILE(a_part_loses_and_regains_its_rights)
{
	on_each_side_and_part(protect);
}

TEST_VOLATILE(zeroes_that_were_read_stay_zeroes_for_others)
{
	char *heap = heap_site();

	OK(try_heap(heap, HEAP_LENGTH, PROT_READ, MAP_FIXED));
	check_zeroes(heap, HEAP_LENGTH);
	EQUAL(write_signal(heap + SLOT), SIGSEGV);
	OK(mprotect(heap, HEAP_LENGTH, RW));
	stamp(heap, HEAP_LENGTH, 2 * PAGE, OLD);
	check_stamps(heap, HEAP_LENGTH, 2 * PAGE, OLD);
	for (size_t at = PAGE; at < HEAP_LENGTH; at += 2 * PAGE)
		check_zeroes(heap + at, PAGE);
	check_zeroes(map_at(-1, 0, PAGE, PROT_READ, ANONYMOUS), PAGE);
}

/* mov $value, %eax; ret */
static void put_function(char *code, char value)
{
	memcpy(code, (char[]){ 0xb8, value, 0, 0, 0, 0xc3 }, 6);
}

TEST_VOLATILE(it_executes_only_when_allowed)
{
	char *heap = stamped_heap();

	for (size_t at = SPARE; at < 2 * SLOT; at += SLOT) {
		put_function(heap + at, 7);
		check_not_executable(heap + at);
		OK(mprotect(heap, HEAP_LENGTH, PROT_READ | PROT_EXEC));
		EQUAL(call(heap + at), 7);
		OK(mprotect(heap, HEAP_LENGTH, RW | PROT_EXEC));
		IN_CHILD {
			EQUAL(call(heap + at), 7);
			put_function(heap + at, 8);
			EQUAL(call(heap + at), 8);
		}
		EQUAL(call(heap + at), 7);
		OK(mprotect(heap, HEAP_LENGTH, RW));
		check_not_executable(heap + at);
	}
	check_heap(heap, OLD);
}

/* A collector's write barrier does this for ever, and would run out of VMAs. */
TEST_VOLATILE(pieces_merge_again)
{
	char *heap = stamped_heap();
	int vmas = count_smaps_lines("VmFlags:", "");

	for (size_t at = 0; at < HEAP_LENGTH; at += 29 * PAGE) {
		OK(mprotect(heap + at, PAGE, PROT_READ));
		EQUAL(write_signal(heap + at + PAGE + SPARE), 0);
	}
	for (size_t at = 0; at < HEAP_LENGTH; at += 29 * PAGE)
		OK(mprotect(heap + at, PAGE, RW));
	check_heap(heap, OLD);
	EQUAL(count_smaps_lines("VmFlags:", ""), vmas);
	EQUAL(counter("frames"), HEAP_PAGES);
}

/* As the arenas of malloc() and the heaps of most runtimes are. */
TEST_VOLATILE(a_reservation_is_committed_piecewise)
{
	char *memory = (char *)OK(try_heap(NULL, 64 * GIB, PROT_NONE, MAP_NORESERVE));
	size_t length = 0;

	for (size_t step = PAGE; length < 3 * SLOT; step += 11 * PAGE) {
		EQUAL(read_signal(memory + length), SIGSEGV);
		OK(mprotect(memory + length, step, RW));
		check_fresh(memory + length, step);
		stamp(memory + length, step, PAGE, OLD + length);
		length += step;
		EQUAL(counter("frames"), length / PAGE);
		if (step % (4 * PAGE))
			continue;
		IN_CHILD {
			check_stamps(memory, length, PAGE, OLD);
			EQUAL(write_signal(memory + length), SIGSEGV);
		}
	}
	OK(try_heap(memory + MIB, length - MIB, PROT_NONE, MAP_FIXED | MAP_NORESERVE));
	OK(mprotect(memory, length, RW));
	check_stamps(memory, MIB, PAGE, OLD);
	check_fresh(memory + MIB, length - MIB);
}

TEST_VOLATILE(protection_keys)
{
	char *heap = stamped_heap();
	int key = pkey_alloc(0, 0);

	if (key < 0)
		skip("the CPU has no protection keys");
	OK(pkey_mprotect(heap, SLOT_AT(2), RW, key));
	for (size_t at = SPARE; at < HEAP_LENGTH; at += SLOT) {
		int expected = at < SLOT_AT(2) ? SIGSEGV : 0;

		/* A signal handler starts with the default rights, and jumping out keeps those. */
		OK(pkey_set(key, 0));
		EQUAL(write_signal(heap + at), 0);
		OK(pkey_set(key, PKEY_DISABLE_WRITE));
		EQUAL(read_signal(heap + at), 0);
		EQUAL(write_signal(heap + at), expected);
		OK(pkey_set(key, PKEY_DISABLE_ACCESS));
		EQUAL(read_signal(heap + at), expected);
		IN_CHILD {
			EQUAL(read_signal(heap + at), expected);
		}
	}
	OK(pkey_mprotect(heap, SLOT_AT(2), RW, 0));
	check_heap(heap, OLD);
}

static void guard(char *heap, const struct part *part)
{
	char *first = heap + part->start, *last = first + part->length - PAGE;

	OK(madvise(first, part->length, MADV_DONTNEED));
	OK(madvise(first, part->length, GUARD_INSTALL));
	check_around(heap, part);
	EQUAL(read_signal(last), SIGSEGV);
	OK(madvise(first, part->length, MADV_DONTNEED));
	EQUAL(read_signal(first), SIGSEGV);
	EQUAL(write_signal(last), SIGSEGV);
	IN_CHILD {
		check_around(heap, part);
		EQUAL(read_signal(last), SIGSEGV);
	}
	OK(madvise(first, part->length, GUARD_REMOVE));
	check_fresh(first, part->length);
}

/* Linux calls no notifier where it finds no PTE, so a frame that is not mapped stays. */
static void guard_and_unguard(char *heap, const struct part *part)
{
	char *memory = heap + part->start;

	OK(madvise(memory, part->length, GUARD_INSTALL));
	check_around(heap, part);
	EQUAL(read_signal(memory), SIGSEGV);
	EQUAL(write_signal(memory + part->length - PAGE), SIGSEGV);
	OK(madvise(memory, part->length, GUARD_REMOVE));
	for (size_t at = 0; at < part->length; at += PAGE) {
		uint64_t found = *(uint64_t *)(memory + at);

		CHECK(!found || found == OLD + part->start + at);
	}
	stamp(memory, part->length, 16 * PAGE, BY_CHILD);
}

static void need_guards(void)
{
	if (!has_guard_regions())
		skip("needs guard regions");
}

TEST_VOLATILE(a_guard_stays_until_it_is_removed)
{
	need_guards();
	on_each_side_and_part(guard);
}

TEST_VOLATILE(a_guard_over_data_faults_and_harms_nothing)
{
	need_guards();
	on_each_side_and_part(guard_and_unguard);
}

static volatile bool is_over;

static void *keep_zapping(void *memory)
{
	for (uint64_t seed = 1; !is_over; seed++) {
		stamp(memory, EDGE, 4 * PAGE, seed);
		check_stamps(memory, EDGE, 4 * PAGE, seed);
		OK(madvise(memory, EDGE, MADV_DONTNEED));
		check_fresh(memory, EDGE);
	}
	return NULL;
}

/* The notifier sees both threads' ranges at once, and only one of them is to be discarded. */
TEST_VOLATILE(splits_lose_nothing_beside_another_threads_dontneed)
{
	struct part zapped = { SLOT_AT(2) + MIB, EDGE };
	char *heap = stamped_heap();
	pthread_t thread = start_thread(keep_zapping, heap + zapped.start);

	for (size_t round = 0; round < 100; round++) {
		const struct part *part = &heap_parts[round % ARRAY_SIZE(heap_parts)];

		OK(mprotect(heap + part->start, part->length, RW | PROT_EXEC));
		OK(madvise(heap + part->start, part->length, MADV_RANDOM));
		check_part(heap, &(struct part){ zapped.start - EDGE, EDGE });
		OK(mprotect(heap, HEAP_LENGTH, RW));
		OK(madvise(heap, HEAP_LENGTH, MADV_NORMAL));
	}
	is_over = true;
	join_thread(thread);
	check_around(heap, &zapped);
}
