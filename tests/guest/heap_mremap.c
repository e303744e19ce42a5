// SPDX-License-Identifier: MIT
/* The tree is indexed by address, so mremap() has to move the frames within it. */
#include "heap.h"

/* Within the reservation around a stamped heap. */
#define FAR	(64 * MIB)

static char *move(char *memory, size_t length, size_t new_length, char *to)
{
	EQUAL(mremap(memory, length, new_length, MOVE_TO, to), to);
	return to;
}

static void move_by(char *heap, const struct part *part, size_t distance)
{
	char *memory = heap + part->start;
	char *to = move(memory, part->length, part->length, memory + distance);

	EQUAL(read_signal(memory), SIGSEGV);
	check_part(heap + distance, part);
	check_around(heap, part);
	check_fresh(heap_at(memory, part->length), part->length);
	stamp(to, part->length, 16 * PAGE, BY_CHILD);
	check_stamps(to, part->length, 16 * PAGE, BY_CHILD);
	OK(munmap(to, part->length));
}

static void move_aligned(char *heap, const struct part *part)
{
	move_by(heap, part, FAR);
}

TEST_VOLATILE(a_part_moves_by_whole_slots)
{
	on_each_side_and_part(move_aligned);
}

static void move_misaligned(char *heap, const struct part *part)
{
	move_by(heap, part, -FAR - 3 * PAGE);
}

TEST_VOLATILE(a_part_moves_by_odd_pages)
{
	on_each_side_and_part(move_misaligned);
}

/* Linux can move a whole table of leaf tables then. */
TEST_VOLATILE(gigabytes_move_whole)
{
	char *area = reserve_aligned(8 * GIB, GIB), *memory = area;
	size_t stride = 100 * MIB + PAGE;

	OK(try_heap(memory, 2 * GIB, RW, MAP_FIXED | MAP_NORESERVE));
	stamp(memory, 2 * GIB, stride, OLD);
	stamp(memory, SLOT, PAGE, OLD);
	for (size_t shift = 0; shift <= PAGE; shift += PAGE) {
		memory = move(memory, 2 * GIB, 2 * GIB, memory + 2 * GIB + shift);
		check_stamps(memory, 2 * GIB, stride, OLD);
		check_stamps(memory, SLOT, PAGE, OLD);
		IN_CHILD {
			check_stamps(move(memory, 2 * GIB, 2 * GIB, area), 2 * GIB, stride, OLD);
		}
	}
}

static void grow_in_place(char *heap, const struct part *part)
{
	OK(munmap(heap + HEAP_LENGTH, part->length));
	EQUAL(mremap(heap, HEAP_LENGTH, HEAP_LENGTH + part->length, 0), heap);
	check_fresh(heap + HEAP_LENGTH, part->length);
	stamp(heap + HEAP_LENGTH, part->length, PAGE, OLD + HEAP_LENGTH);
	check_stamps(heap, HEAP_LENGTH + part->length, PAGE, OLD);
	OK(munmap(heap + HEAP_LENGTH, part->length));
}

/* The longer one makes a whole slot of the edge, which has copied PTEs already. */
TEST_VOLATILE(it_grows_in_place)
{
	on_each_side(grow_in_place, &(struct part){ 0, PAGE });
	on_each_side(grow_in_place, &(struct part){ 0, 2 * SLOT });
}

/* As realloc() does. */
TEST_VOLATILE(it_grows_from_one_page_wherever_there_is_room)
{
	char *memory = new_heap(PAGE);
	size_t length = PAGE;

	stamp(memory, length, PAGE, OLD);
	while (length < 4 * SLOT) {
		size_t longer = 2 * length + PAGE;

		/* Something is in the way, now if not before. */
		mmap(memory + length, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
		FAILS(mremap(memory, length, longer, 0), ENOMEM);
		memory = (char *)OK(mremap(memory, length, longer, MREMAP_MAYMOVE));
		check_stamps(memory, length, PAGE, OLD);
		check_fresh(memory + length, longer - length);
		length = longer;
		stamp(memory, length, PAGE, OLD);
		EQUAL(counter("frames"), length / PAGE);
	}
}

/* The old contents of the destination go, also where the source has holes or is too short. */
static void move_over_heap(char *heap, const struct part *part)
{
	char *to = heap_at(heap + FAR + part->start, HEAP_LENGTH);

	stamp_heap(to, BY_CHILD);
	OK(madvise(heap + SLOT_AT(0), SLOT + MIB, MADV_DONTNEED));
	move(heap, SLOT_AT(2), HEAP_LENGTH - PAGE, to);
	check_part(to, &(struct part){ 0, EDGE });
	check_fresh(to + SLOT_AT(0), SLOT + MIB);
	check_part(to, &(struct part){ SLOT_AT(1) + MIB, MIB });
	check_fresh(to + SLOT_AT(2), SLOT + EDGE - PAGE);
	check_stamps(to + HEAP_LENGTH - PAGE, PAGE, PAGE, BY_CHILD + HEAP_LENGTH - PAGE);
	OK(munmap(to, HEAP_LENGTH));
}

TEST_VOLATILE(it_replaces_a_heap_at_the_destination)
{
	on_each_side(move_over_heap, &(struct part){ 0 });
	on_each_side(move_over_heap, &(struct part){ .start = 5 * PAGE });
}

TEST_VOLATILE(it_shrinks_as_it_moves)
{
	char *heap = stamped_heap(), *to = move(heap, HEAP_LENGTH, SLOT + MIB, heap + FAR);

	EQUAL(counter("frames"), (SLOT + MIB) / PAGE);
	OK(munmap(to + SLOT + MIB, HEAP_LENGTH));
	EQUAL(mremap(to, SLOT + MIB, HEAP_LENGTH, 0), to);
	check_stamps(to, SLOT + MIB, PAGE, OLD);
	check_fresh(to + SLOT + MIB, HEAP_LENGTH - SLOT - MIB);
}

TEST_VOLATILE(anonymous_memory_moves_over_it)
{
	char *heap = stamped_heap(), *other = map_at(-1, 0, 2 * SLOT, RW, ANONYMOUS);
	struct part part = { SLOT_AT(0) + MIB, 2 * SLOT };

	stamp(other, part.length, PAGE, BY_CHILD);
	check_stamps(move(other, part.length, part.length, heap + part.start), part.length, PAGE,
		     BY_CHILD);
	check_around(heap, &part);
	EQUAL(counter("frames"), HEAP_PAGES - part.length / PAGE);
}

static void move_and_keep(char *heap, const struct part *part)
{
	char *memory = heap + part->start, *to = memory + FAR + part->start % (2 * PAGE);

	EQUAL(mremap(memory, part->length, part->length, MOVE_TO | MREMAP_DONTUNMAP, to), to);
	check_fresh(memory, part->length);
	stamp(memory, part->length, 16 * PAGE, BY_CHILD);
	check_part(to - part->start, part);
	check_around(heap, part);
	OK(munmap(to, part->length));
	check_stamps(memory, part->length, 16 * PAGE, BY_CHILD);
}

TEST_VOLATILE(dontunmap_leaves_zeroes)
{
	on_each_side_and_part(move_and_keep);
}

/* Linux may merge it with its neighbours again, and then calls no operation of a VMA. */
static void move_there_and_back(char *heap, const struct part *part)
{
	char *memory = heap + part->start;

	move(move(memory, part->length, part->length, memory + FAR + PAGE), part->length,
	     part->length, memory);
	check_heap(heap, OLD);
	check_fresh(heap_at(memory + FAR + PAGE, part->length), part->length);
	OK(munmap(memory + FAR + PAGE, part->length));
}

TEST_VOLATILE(a_part_returns_to_its_siblings)
{
	on_each_side_and_part(move_there_and_back);
}

TEST_VOLATILE(parts_join_again_elsewhere)
{
	static const size_t cuts[] = { 0, PAGE, SLOT_AT(0) + MIB, SLOT_AT(2), HEAP_LENGTH };
	static const int order[] = { 0, 3, 1, 2 };
	char *heap = stamped_heap();

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		size_t start = cuts[order[i]], length = cuts[order[i] + 1] - start;

		move(heap + start, length, length, heap + FAR + start);
	}
	check_heap(heap + FAR, OLD);
	resume(spawn_witness(heap + FAR));
	EQUAL(counter("frames"), HEAP_PAGES);
}

/* Newer kernels move several VMAs in one call, and leave what lies in the gaps between them. */
static void move_pieces(char *heap, const struct part *gap)
{
	char *to = heap_at(heap + FAR + PAGE, HEAP_LENGTH);

	stamp(to + gap->start, gap->length, PAGE, BY_CHILD);
	OK(munmap(heap + gap->start, gap->length));
	OK(mprotect(heap, SLOT_AT(0) + MIB, PROT_READ));
	if (mremap(heap, HEAP_LENGTH, HEAP_LENGTH, MOVE_TO, to) == to) {
		check_around(to, gap);
		check_stamps(to + gap->start, gap->length, PAGE, BY_CHILD);
	} else {
		EQUAL(errno, EFAULT);
		check_around(heap, gap);
	}
	OK(munmap(to, HEAP_LENGTH));
}

TEST_VOLATILE(several_vmas_move_together_or_stay)
{
	on_each_side(move_pieces, &(struct part){ SLOT_AT(1) + MIB, EDGE });
}

/* The source and the destination lie in one slot, and the new VMA may merge with the old. */
TEST_VOLATILE(pages_change_places_within_a_slot)
{
	char *heap = stamped_heap(), *first = heap + SLOT_AT(1) + PAGE, *second = first + PAGE;

	move(first, PAGE, PAGE, heap + FAR);
	move(second, PAGE, PAGE, first);
	move(heap + FAR, PAGE, PAGE, second);
	check_stamps(first, PAGE, PAGE, OLD + (second - heap));
	check_stamps(second, PAGE, PAGE, OLD + (first - heap));
	check_around(heap, &(struct part){ first - heap, 2 * PAGE });
}

static void move_unwritable(char *heap, const struct part *part)
{
	OK(mprotect(heap, HEAP_LENGTH, PROT_NONE));
	move(heap, HEAP_LENGTH, HEAP_LENGTH, heap + FAR + PAGE);
	EQUAL(read_signal(heap + FAR + SLOT), SIGSEGV);
	OK(mprotect(heap + FAR + PAGE, HEAP_LENGTH, PROT_READ));
	check_heap(heap + FAR + PAGE, OLD);
	move(heap + FAR + PAGE, HEAP_LENGTH, HEAP_LENGTH, heap);
	EQUAL(write_signal(heap + SLOT), SIGSEGV);
	check_heap(heap, OLD);
}

TEST_VOLATILE(its_protection_moves_with_it)
{
	on_each_side(move_unwritable, NULL);
}

/* For a shared mapping that would make a second one of the same memory. */
TEST_VOLATILE(an_old_length_of_zero_is_refused)
{
	char *heap = stamped_heap();

	FAILS(mremap(heap, 0, HEAP_LENGTH, MREMAP_MAYMOVE), EINVAL);
	FAILS(mremap(heap + SLOT_AT(1), 0, SLOT, MOVE_TO, heap + FAR), EINVAL);
	check_heap(heap, OLD);
	EQUAL(counter("frames"), HEAP_PAGES);
}
