// SPDX-License-Identifier: MIT
/* What a process gives up of its heap reads as zero, and the rest stays. */
#include "heap.h"

static void check_given_up(char *heap, const struct part *part)
{
	check_fresh(heap + part->start, part->length);
	check_around(heap, part);
}

static void dontneed(char *heap, const struct part *part)
{
	OK(madvise(heap + part->start, part->length, MADV_DONTNEED));
	check_given_up(heap, part);
}

TEST_VOLATILE(after_dontneed)
{
	on_each_side_and_part(dontneed);
}

static void unmap_and_map(char *heap, const struct part *part)
{
	char *memory = heap + part->start;

	OK(munmap(memory, part->length));
	EQUAL(read_signal(memory), SIGSEGV);
	EQUAL(read_signal(memory + part->length - 1), SIGSEGV);
	OK(try_heap(memory, part->length, RW, MAP_FIXED_NOREPLACE));
	check_given_up(heap, part);
}

TEST_VOLATILE(after_munmap_and_mmap)
{
	on_each_side_and_part(unmap_and_map);
}

static void map_over(char *heap, const struct part *part)
{
	heap_at(heap + part->start, part->length);
	check_given_up(heap, part);
}

TEST_VOLATILE(after_a_heap_is_mapped_over_it)
{
	on_each_side_and_part(map_over);
}

/* Anonymous memory over the heap, and the heap over that. */
static void map_other_over(char *heap, const struct part *part)
{
	char *memory = heap + part->start;

	OK(mmap(memory, part->length, RW, ANONYMOUS | MAP_FIXED, -1, 0));
	check_given_up(heap, part);
	stamp(memory, part->length, 16 * PAGE, BY_CHILD);
	map_over(heap, part);
}

TEST_VOLATILE(after_other_memory_was_mapped_over_it)
{
	on_each_side_and_part(map_other_over);
}

static void shrink_and_regrow(char *heap, const struct part *part)
{
	struct part rest = { part->start, HEAP_LENGTH - part->start };

	EQUAL(mremap(heap, HEAP_LENGTH, rest.start, 0), heap);
	EQUAL(read_signal(heap + rest.start), SIGSEGV);
	EQUAL(mremap(heap, rest.start, HEAP_LENGTH, 0), heap);
	check_given_up(heap, &rest);
}

TEST_VOLATILE(after_shrinking_and_regrowing)
{
	static const size_t lengths[] = { PAGE, SLOT_AT(1), SLOT_AT(1) + MIB, SLOT_AT(3) + PAGE };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		on_each_side(shrink_and_regrow, &(struct part){ .start = lengths[i] });
}

static void dontneed_unwritable(char *heap, const struct part *part)
{
	OK(mprotect(heap, SLOT_AT(1) + MIB, PROT_NONE));
	OK(mprotect(heap + SLOT_AT(1) + MIB, SLOT, PROT_READ));
	OK(madvise(heap + part->start, part->length, MADV_DONTNEED));
	OK(mprotect(heap, HEAP_LENGTH, RW));
	check_given_up(heap, part);
}

TEST_VOLATILE(after_dontneed_of_what_cannot_be_written)
{
	on_each_side(dontneed_unwritable, &(struct part){ SLOT_AT(0) + PAGE, 3 * SLOT });
}

TEST_VOLATILE(after_dontneed_again_and_again)
{
	char *heap = stamped_heap();

	for (size_t i = 0; i < ARRAY_SIZE(heap_parts); i++) {
		const struct part *part = &heap_parts[i];

		for (int round = 0; round < 2; round++) {
			dontneed(heap, part);
			stamp(heap + part->start, part->length, PAGE, OLD + part->start);
		}
	}
	resume(spawn_witness(heap));
}

#define PIECE	(SLOT + MIB)

/* Heap, anonymous memory, a morsel, heap. The first and the last slot are whole. */
static char *map_medley(int fd)
{
	char *memory = reserve_aligned(4 * PIECE, SLOT);

	heap_at(memory, PIECE);
	OK(mmap(memory + PIECE, PIECE, RW, ANONYMOUS | MAP_FIXED, -1, 0));
	OK(mmap(memory + 2 * PIECE, PIECE, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	heap_at(memory + 3 * PIECE, PIECE);
	stamp(memory, 4 * PIECE, PAGE, OLD);
	return memory;
}

TEST_VOLATILE(after_one_call_across_all_kinds_of_memory)
{
	enum { UNMAP, MAP_OVER, DONTNEED, WAYS };
	int fd = new_file(PIECE);
	char *file = map(fd, PIECE, PROT_READ);

	for (int way = 0; way < WAYS; way++) {
		char *memory = map_medley(fd), *inner = memory + PAGE;
		size_t length = 4 * PIECE - 2 * PAGE;
		long frames = counter("frames");
		pid_t child = spawn_stopped();

		if (!child) {
			check_stamps(memory, 4 * PIECE, PAGE, OLD);
			_exit(0);
		}
		if (way == UNMAP)
			OK(munmap(inner, length));
		if (way == DONTNEED)
			OK(madvise(inner, length, MADV_DONTNEED));
		else
			heap_at(inner, length);
		resume(child);
		EQUAL(frames - counter("frames"), 2 * PIECE / PAGE - 2);

		check_stamps(memory, 4 * PIECE, 4 * PIECE - PAGE, OLD);
		check_fresh(inner, 2 * PIECE - PAGE);
		check_fresh(memory + 3 * PIECE, PIECE - PAGE);
		check_stamps(file, PIECE, PAGE, OLD + 2 * PIECE);
	}
}

TEST_VOLATILE(after_dontneed_across_a_gap)
{
	char *heap = stamped_heap();

	OK(munmap(heap + SLOT_AT(1), PAGE));
	FAILS(madvise(heap, HEAP_LENGTH, MADV_DONTNEED), ENOMEM);
	check_fresh(heap, SLOT_AT(1));
	check_fresh(heap + SLOT_AT(1) + PAGE, HEAP_LENGTH - SLOT_AT(1) - PAGE);
}

/* Linux may have removed the old mapping by the time that the new one is refused. */
static void fail_to_map_over(char *heap, const struct part *part)
{
	int device = OK(open(MORSEL_DEVICE, O_RDWR));
	char *memory = heap + part->start;

	FAILS(mmap(memory, part->length, RW, MAP_SHARED | MAP_FIXED, device, 0), EINVAL);
	if (!read_signal(memory))
		check_part(heap, part);
	map_over(heap, part);
}

TEST_VOLATILE(after_a_refused_mapping_over_it)
{
	on_each_side(fail_to_map_over, &(struct part){ SLOT_AT(0) + MIB, 2 * SLOT });
}

/* To split a huge page, Linux 6.12 announces a change to all of its 2 MiB, as for MADV_DONTNEED. */
TEST_VOLATILE(not_after_the_split_of_a_huge_page_beside_it)
{
	char *other = reserve_aligned(SLOT, SLOT), *heap = other + MIB;

	if (!has_thp())
		skip("needs transparent huge pages");
	OK(mmap(other, SLOT, RW, ANONYMOUS | MAP_FIXED, -1, 0));
	OK(madvise(other, SLOT, MADV_HUGEPAGE));
	stamp(other, SLOT, PAGE, OLD);
	CHECK(is_huge(other));
	stamp(heap_at(heap, MIB), MIB, PAGE, BY_PARENT);
	OK(madvise(other, MIB / 2, MADV_COLD));
	check_stamps(other, MIB, PAGE, OLD);
	check_stamps(heap, MIB, PAGE, BY_PARENT);
}
