// SPDX-License-Identifier: MIT
/* The 2 MiB entries that the MMU walks, and who gets them. */
#include "huge.h"
#include "lending.h"

TEST(every_kind_of_attachment_has_them)
{
	static const size_t lengths[] = { HUGE, 3 * HUGE, GIB, TIB };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t length = lengths[i], last = length - HUGE;
		int fd = huge_file(length);
		char *writer = map(fd, length, RW) + last;
		char *reader = map(OK(reopen(fd, O_RDONLY)), length, PROT_READ) + last;

		stamp(writer, HUGE, PAGE, 1);
		EQUAL(stat_of(fd).huge_leaves, 1);
		check_stamps(reader, HUGE, PAGE, 1);
		EQUAL(stat_of(fd).huge_leaves, 2);
		CHECK(is_huge(writer) && is_huge(reader));
		check_run(reader, frame_number(writer), -1);
		if (!store_device)
			EQUAL(read_field("/proc/self/smaps_rollup", "ShmemPmdMapped:") * KIB,
			      2 * HUGE);
		EQUAL(write_signal(reader), SIGSEGV);
		EQUAL(stat_of(fd).frames, HUGE_PAGES);
		EQUAL(stat_of(fd).attachments, 2);
		EQUAL(stat_of(fd).private_faults, 0);
		OK(munmap(writer - last, length));
		OK(munmap(reader - last, length));
		EQUAL(stat_of(fd).attachments, 0);
	}
}

TEST(one_fault_attaches_the_leaves_around_it)
{
	int fd = huge_file(GIB);
	long before = minor_faults();
	char *memory = map(fd, GIB, RW);

	stamp(memory, 16 * HUGE, PAGE, 1);
	BETWEEN(minor_faults() - before, 16, 64);
	IN_CHILD {
		peek(memory);
		for (size_t at = 0; at < 16 * HUGE; at += HUGE)
			CHECK(frame_number(memory + at));
		CHECK(is_huge(memory + 15 * HUGE));
		memory[16 * HUGE] = 'c';
	}
	EQUAL(peek(memory + 16 * HUGE), 'c');
	EQUAL(stat_of(fd).huge_leaves, 17);
}

TEST(one_fault_attaches_them_as_far_as_both_tables_go)
{
	int fd = huge_file(2 * GIB);
	char *writer = map(fd, 2 * GIB, RW), *room = map(fd, 2 * GIB, PROT_NONE);
	static const size_t leaves[] = { 0, 1, 2, 300, 511, 512, 513 };

	for (size_t i = 0; i < ARRAY_SIZE(leaves); i++)
		writer[leaves[i] * HUGE] = 'a' + i;
	/* The file's GiB ends one slot before that of the process does. */
	CHECK(mmap(room, GIB, RW, MAP_SHARED | MAP_FIXED, fd, HUGE) == room);
	EQUAL(peek(room + 299 * HUGE), 'd');
	for (size_t i = 1; i < 5; i++) {
		CHECK(frame_number(room + (leaves[i] - 1) * HUGE));
		EQUAL(peek(room + (leaves[i] - 1) * HUGE), 'a' + i);
	}
	EQUAL(stat_of(fd).attachments, ARRAY_SIZE(leaves) + 4);
	EQUAL(peek(room + 511 * HUGE), 'f');
	EQUAL(stat_of(fd).attachments, ARRAY_SIZE(leaves) + 5);
}

TEST(other_mappings_get_small_entries_for_the_same_frames)
{
	int fd = huge_file(GIB);
	char *memory = map_stamped(fd, GIB, HUGE);
	char * const ways[] = {
		map_askew(fd, 0, HUGE, RW), map(fd, MIB, RW), map(fd, GIB, RW | PROT_EXEC),
		map_at(fd, 0, MIB, PROT_READ, MAP_PRIVATE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		check_stamps(ways[i], MIB, PAGE, 1);
		CHECK(!is_huge(ways[i] + 5 * PAGE));
		EQUAL(frame_number(ways[i] + 5 * PAGE), frame_number(memory) + 5);
	}
	ways[0][7 * PAGE] = 'a';
	EQUAL(peek(memory + 7 * PAGE), 'a');
	CHECK(is_huge(memory));
	OK(punch(fd, 5 * PAGE, PAGE));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		EQUAL(peek(ways[i] + 5 * PAGE), 0);
}

TEST(a_private_mapping_copies_one_page)
{
	int fd = huge_file(GIB);
	char *memory = map_stamped(fd, GIB, HUGE), *copy = map_at(fd, 0, GIB, RW, MAP_PRIVATE);

	copy[5 * PAGE + 8] = 'p';
	memory[6 * PAGE + 8] = 's';
	IN_CHILD {
		check_stamps(copy, HUGE, PAGE, 1);
		copy[6 * PAGE + 8] = 'c';
	}
	CHECK(copy[5 * PAGE + 8] == 'p' && copy[6 * PAGE + 8] == 's');
	EQUAL(memory[5 * PAGE + 8], 0);
	check_run(copy, frame_number(memory), 5);

	/* A hole that it touches first. */
	copy[HUGE + PAGE] = 'p';
	EQUAL(memory[HUGE + PAGE], 0);
	OK(ftruncate(fd, 4 * PAGE));
	EQUAL(read_signal(copy + 5 * PAGE), SIGBUS);
}

TEST(a_mapped_file_gains_levels)
{
	int fd = huge_file(HUGE);
	char *memory = map_stamped(fd, TIB, HUGE);

	for (size_t length = GIB; length <= TIB; length *= 1024) {
		OK(ftruncate(fd, length));
		memory[length - 1] = 'e';
		CHECK(is_huge(memory + length - 1) && is_huge(memory));
		check_stamps(memory, HUGE, PAGE, 1);
		EQUAL(byte_at(fd, length - 1), 'e');
	}
}

/* Each racer stores in a page of its own, by a fault or a call. A lost leaf loses one. */
TEST(racers_for_a_hole_get_one_leaf)
{
	enum { RACERS = 3, LEAVES = 24 };
	int fd = huge_file(GIB), *arrived = shared_word();
	long before = free_blocks();
	pid_t racers[RACERS];

	for (int racer = 0; racer < RACERS; racer++) {
		char *memory;

		racers[racer] = spawn();
		if (racers[racer])
			continue;
		memory = map(fd, racer ? GIB : LEAVES * HUGE, RW);
		for (int leaf = 0; leaf < LEAVES; leaf++) {
			size_t at = leaf * HUGE + racer * PAGE;

			__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
			await(arrived, (leaf + 1) * RACERS);
			if (racer == 2 && leaf % 2)
				EQUAL(pwrite(fd, "r", 1, at), 1);
			else
				memory[at] = 'r';
		}
		_exit(0);
	}
	for (int racer = 0; racer < RACERS; racer++)
		join(racers[racer]);

	for (int i = 0; i < LEAVES * RACERS; i++)
		EQUAL(byte_at(fd, i / RACERS * HUGE + i % RACERS * PAGE), 'r');
	/* On a device, one who keeps losing the race for a free run takes a small frame. */
	BETWEEN(stat_of(fd).frames, store_device ? HUGE_PAGES : LEAVES * HUGE_PAGES,
		LEAVES * HUGE_PAGES);
	close(fd);
	await_free_blocks(before);
}
