// SPDX-License-Identifier: MIT
/* The five orders: their roots, growing through them, and attaching each whole. */
#include "harness.h"

static size_t span(unsigned int order)
{
	return PAGE << 9 * order;
}

TEST(a_path_is_one_page_per_level)
{
	for (unsigned int order = 0; order <= 4; order++) {
		int fd = new_file(span(order));

		EQUAL(stat_of(fd).order, order);
		EQUAL(stat_of(fd).frames + stat_of(fd).tables, 0);
		EQUAL(pwrite(fd, "x", 1, span(order) - 1), 1);
		EQUAL(stat_of(fd).frames, 1);
		EQUAL(stat_of(fd).tables, order);
	}
}

static void attach_whole(unsigned int order)
{
	size_t length = span(order), stride = length / 8;
	int fd = new_file(length), slots = order < 3 || has_wide_slots() ? 1 : 8;

	/* The writer's faults build the tree; the others find it there. */
	for (int process = 0; process < 3; process++) {
		IN_CHILD {
			long before = table_bytes();
			char *memory = map(fd, length, process == 2 ? PROT_READ : RW);

			EQUAL((uintptr_t)memory % length, 0);
			if (!process)
				stamp(memory + PAGE, length - PAGE, stride, order);
			check_stamps(memory + PAGE, length - PAGE, stride, order);
			EQUAL(stat_of(fd).attachments, slots);
			BETWEEN(table_bytes() - before, 0, slots * 3 * PAGE);

			OK(munmap(memory, length));
			EQUAL(stat_of(fd).attachments, 0);
			EQUAL(table_bytes(), before);
		}
	}
	EQUAL(stat_of(fd).frames, 8);
	EQUAL(stat_of(fd).tables, 1 + 8 * (order - 1));
	EQUAL(stat_of(fd).mirror_tables, stat_of(fd).tables);
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST(order_1_attaches_whole)
{
	attach_whole(1);
}

TEST(order_2_attaches_whole)
{
	attach_whole(2);
}

TEST(order_3_attaches_whole)
{
	attach_whole(3);
}

TEST(order_4_attaches_whole)
{
	if (!has_five_levels())
		skip("needs 5 paging levels");
	attach_whole(4);
}

TEST(order_4_attaches_in_parts)
{
	int fd = new_file(span(4));
	char *memory = map_at(fd, 254 * TIB, 2 * TIB, RW, MAP_SHARED);
	uint64_t word;

	stamp(memory, 2 * TIB, span(3), 5);
	EQUAL(stat_of(fd).attachments, 4);
	EQUAL(pread(fd, &word, sizeof(word), 255 * TIB), sizeof(word));
	EQUAL(word, 5 + TIB);
}

/* Each would add 134 million entries to a walk such as that of smaps. */
TEST(a_process_gets_four_slots_of_order_4)
{
	int fd;

	if (!has_five_levels())
		skip("needs 5 paging levels");
	fd = new_file(span(4));
	for (int mapping = 0; mapping < 5; mapping++) {
		long before = stat_of(fd).attachments;

		stamp(map(fd, span(4), RW), 2 * GIB, GIB, 1);
		EQUAL(stat_of(fd).attachments - before, mapping < 4 && has_wide_slots() ? 1 : 2);
	}
}

TEST(order_0_is_one_private_entry)
{
	int fd = new_file(100);

	map(fd, 100, RW)[99] = 'x';
	EQUAL(map(fd, GIB, PROT_READ)[99], 'x');
	EQUAL(stat_of(fd).tables, 0);
	EQUAL(stat_of(fd).private_faults, 2);
}

TEST(a_mapped_file_gains_levels)
{
	size_t length = has_five_levels() ? span(4) : 64 * TIB;
	int fd = new_file(0);
	char *writer = map(fd, length, RW), *reader = map(fd, TIB, PROT_READ);
	uint64_t first_frame = 0;

	for (unsigned int order = 0; order <= 4; order++) {
		size_t size = order < 4 ? span(order) : TIB;

		EQUAL(read_signal(reader + size - 1), SIGBUS);
		OK(ftruncate(fd, size));
		writer[size - 1] = 'a' + order;
		EQUAL(stat_of(fd).order, order);
		for (unsigned int lower = 0; lower < order; lower++) {
			EQUAL(peek(writer + span(lower) - 1), 'a' + lower);
			EQUAL(peek(reader + span(lower) - 1), 'a' + lower);
		}
		EQUAL(peek(reader + size - 1), 'a' + order);
		first_frame = first_frame ?: frame_number(writer);
		EQUAL(frame_number(writer), first_frame);
	}
	EQUAL(stat_of(fd).frames, 5);
}

TEST(a_larger_slot_replaces_smaller_ones)
{
	int fd = new_file(2 * MIB);
	char *memory = map(fd, GIB, RW);

	memory[0] = 1;
	OK(ftruncate(fd, GIB));
	memory[GIB - 1] = 2;
	EQUAL(stat_of(fd).attachments, 1);
	OK(madvise(memory, PAGE, MADV_DONTNEED));
	EQUAL(stat_of(fd).attachments, 0);
	EQUAL(peek(memory), 1);
}

TEST(emptied_tables_are_freed)
{
	int fd = new_file(TIB);
	char *memory = map(fd, TIB, RW);

	stamp(memory, TIB, TIB / 4, 1);
	EQUAL(stat_of(fd).tables, 1 + 2 + 4 + 4);
	/* While it is mapped, someone may be walking the upper tables. */
	OK(punch(fd, 0, TIB));
	EQUAL(stat_of(fd).tables, 1 + 2 + 4);
	OK(munmap(memory, TIB));
	OK(ftruncate(fd, 0));
	EQUAL(stat_of(fd).tables, 0);
	EQUAL(stat_of(fd).order, 0);
}
