// SPDX-License-Identifier: MIT
/* Evicting part of a huge leaf, and writing to one that a snapshot shares. */
#include <linux/fs.h>

#include "huge.h"
#include "interface.h"
#include "lending.h"

#define SPOT	(5 * PAGE)

/* The stamps of map_stamped(), in the pages of the first leaf but that at SPOT. */
static void check_the_rest(const char *memory)
{
	check_stamps(memory, SPOT, PAGE, 1);
	check_stamps(memory + SPOT + PAGE, HUGE - SPOT - PAGE, PAGE, 1 + SPOT + PAGE);
}

static void evict_page(int fd, size_t offset, bool by_batch)
{
	struct interface interface;

	if (!by_batch) {
		OK(punch(fd, offset, PAGE));
		return;
	}
	interface = open_interface(fd, -1);
	DO(interface, EVICT, offset / PAGE, 1);
	close_interface(interface);
}

TEST(evicting_a_page_frees_just_that)
{
	for (int i = 0; i < 4; i++) {
		size_t length = i & 1 ? GIB : 2 * HUGE;
		long empty = free_blocks(), full;
		int fd = huge_file(length);
		char *memory = map_stamped(fd, length, 2 * HUGE);
		char *reader = map(fd, length, PROT_READ);
		uint64_t first = frame_number(memory);

		CHECK(is_huge(reader));
		full = free_blocks();
		evict_page(fd, SPOT, i & 2);
		await_free_blocks(full + 1);
		EQUAL(stat_of(fd).frames, 2 * HUGE_PAGES - 1);
		EQUAL(lseek(fd, 0, SEEK_HOLE), SPOT);
		EQUAL(lseek(fd, SPOT, SEEK_DATA), SPOT + PAGE);
		check_run(memory, first, SPOT / PAGE);
		check_run(reader, first, SPOT / PAGE);
		CHECK(!is_huge(memory) && !is_huge(reader) && is_huge(memory + HUGE));
		CHECK(!is_present(fd, SPOT / PAGE));

		check_zeroes(reader + SPOT, PAGE);
		memory[SPOT] = 'n';
		EQUAL(peek(reader + SPOT), 'n');
		check_the_rest(reader);
		OK(munmap(memory, length));
		OK(munmap(reader, length));
		close(fd);
		await_free_blocks(empty);
	}
}

TEST(truncating_frees_the_rest_of_a_leaf)
{
	for (size_t length = HUGE; length <= GIB; length *= 512) {
		int fd = huge_file(length);
		char *memory = map_stamped(fd, length, HUGE), *reader = map(fd, length, PROT_READ);
		uint64_t first = frame_number(memory);
		long full = free_blocks();

		CHECK(is_huge(reader));
		memory[SPOT + 100] = 'x';
		OK(ftruncate(fd, SPOT + 8));
		await_free_blocks(full + HUGE_PAGES - SPOT / PAGE - 1);
		EQUAL(read_signal(reader + SPOT + PAGE), SIGBUS);
		EQUAL(write_signal(memory + HUGE - 1), SIGBUS);
		check_stamps(memory, SPOT + 8, PAGE, 1);
		EQUAL(frame_number(memory + SPOT), first + SPOT / PAGE);
		OK(ftruncate(fd, length));
		check_zeroes(reader + SPOT + 8, HUGE - SPOT - 8);
	}
}

TEST(punching_within_a_page_or_whole_leaves_splits_nothing)
{
	int fd = huge_file(GIB);
	char *memory = map_stamped(fd, GIB, 3 * HUGE);

	OK(punch(fd, SPOT, 8));
	OK(punch(fd, HUGE, HUGE));
	EQUAL(stat_of(fd).frames, 2 * HUGE_PAGES);
	CHECK(is_huge(memory) && is_huge(memory + 2 * HUGE) && is_huge(memory + HUGE));
	check_zeroes(memory + SPOT, PAGE);
	check_zeroes(memory + HUGE, HUGE);
	check_the_rest(memory);
}

/* The pipe has a page that goes, or one that stays; the first is the head of the huge frame. */
TEST(a_pinned_leaf_loses_a_page_and_all_comes_back)
{
	for (int i = 0; i < 6; i++) {
		size_t held = i % 3 * SPOT;
		long empty = free_blocks(), full;
		int fd = huge_file(GIB), other, end;
		char *memory = map_stamped(fd, GIB, HUGE);
		uint64_t first = frame_number(memory);

		memory[held + 8] = 'o';
		end = put_in_pipe(memory + held + 8);
		full = free_blocks();
		evict_page(fd, SPOT, i >= 3);
		EQUAL(stat_of(fd).frames, HUGE_PAGES - 1);
		if (!store_device)
			EQUAL(free_blocks(), full);
		check_run(memory, first, SPOT / PAGE);
		check_zeroes(memory + SPOT, PAGE);
		memory[SPOT + 8] = 'n';
		check_the_rest(memory);

		OK(munmap(memory, GIB));
		close(fd);
		other = huge_file(HUGE);
		memory = memset(map(other, HUGE, RW), 'X', HUGE);
		EQUAL(drain(end), 'o');
		OK(munmap(memory, HUGE));
		close(other);
		await_free_blocks(empty);
	}
}

TEST(a_later_eviction_frees_what_a_pin_or_a_snapshot_held_up)
{
	for (int shares = 0; shares < 2; shares++) {
		int fd = huge_file(GIB), holder;
		char *memory = map_stamped(fd, GIB, HUGE);
		long full = free_blocks();

		holder = shares ? snapshot_of(fd) : put_in_pipe(memory);
		OK(punch(fd, SPOT, PAGE));
		close(holder);
		OK(punch(fd, HUGE - PAGE, PAGE));
		await_free_blocks(full + 2);
		check_stamps(memory, SPOT, PAGE, 1);
		EQUAL(stat_of(fd).frames, HUGE_PAGES - 2);
	}
}

TEST(a_shared_leaf_loses_a_page_on_one_side_only)
{
	for (int i = 0; i < 4; i++) {
		long empty = free_blocks();
		int fds[2] = { huge_file(GIB) }, goes = i & 1;
		char *sides[2] = { map_stamped(fds[0], GIB, HUGE) };
		uint64_t first = frame_number(sides[0]);

		fds[1] = snapshot_of(fds[0]);
		sides[1] = map(fds[1], GIB, PROT_READ);
		evict_page(fds[0], SPOT, i & 2);
		EQUAL(byte_at(fds[0], SPOT), 0);
		check_run(sides[0], first, SPOT / PAGE);
		check_run(sides[1], first, -1);
		check_stamps(sides[1], HUGE, PAGE, 1);

		OK(munmap(sides[goes], GIB));
		close(fds[goes]);
		check_the_rest(sides[!goes]);
		EQUAL(byte_at(fds[!goes], SPOT), goes ? 0 : 1);
		OK(munmap(sides[!goes], GIB));
		close(fds[!goes]);
		await_free_blocks(empty);
	}
}

TEST(a_write_after_a_snapshot_copies_one_page)
{
	for (int i = 0; i < 4; i++) {
		size_t length = i & 1 ? GIB : 2 * HUGE;
		int fd = huge_file(length), copy;
		char *memory = map_stamped(fd, length, 2 * HUGE), *cut;
		char *reader = map(fd, length, PROT_READ);
		uint64_t first = frame_number(memory);
		long frames = counter("frames");

		copy = snapshot_of(fd);
		cut = map(copy, length, PROT_READ);
		CHECK(is_huge(reader) && !peek(memory + 8) && is_huge(memory));
		check_stamps(cut, 2 * HUGE, PAGE, 1);
		EQUAL(counter("frames"), frames);

		if (i & 2)
			EQUAL(pwrite(fd, "n", 1, SPOT + 8), 1);
		else
			memory[SPOT + 8] = 'n';
		EQUAL(counter("frames"), frames + 1);
		CHECK(reader[SPOT + 8] == 'n' && memory[SPOT + 8] == 'n' && !cut[SPOT + 8]);
		CHECK(!is_huge(reader) && is_huge(reader + HUGE));
		check_stamps(memory, 2 * HUGE, PAGE, 1);
		check_run(memory, first, SPOT / PAGE);
		check_run(cut, first, -1);
	}
}

TEST(a_writer_keeps_the_huge_entries_that_it_does_not_write_to)
{
	int fd = huge_file(GIB), copy;
	char *memory = map_stamped(fd, GIB, 3 * HUGE);

	copy = snapshot_of(fd);
	check_stamps(memory, 3 * HUGE, PAGE, 1);
	memory[SPOT + 8] = 'n';
	EQUAL(remote_copy(getpid(), "n", memory + HUGE + 8, 1, true), 1);
	check_stamps(memory, 3 * HUGE, PAGE, 1);
	CHECK(!is_huge(memory) && !is_huge(memory + HUGE));
	CHECK(is_huge(memory + 2 * HUGE));
	EQUAL(byte_at(copy, SPOT + 8) + byte_at(copy, HUGE + 8), 0);
	EQUAL(byte_at(fd, SPOT + 8) + byte_at(fd, HUGE + 8), 2 * 'n');

	/* This takes the frame back and revokes nothing, so the 2 MiB entry stays read-only. */
	OK(punch(copy, 2 * HUGE, HUGE));
	EQUAL(pwrite(fd, "w", 1, 2 * HUGE + 8), 1);
	memory[2 * HUGE + 9] = 'm';
	EQUAL(byte_at(fd, 2 * HUGE + 9), 'm');

	close(copy);
	for (int tries = 0; tries < PATIENCE && !is_huge(memory + 2 * HUGE); tries++)
		usleep(10000);
	CHECK(is_huge(memory + 2 * HUGE));
}

TEST(a_leaf_that_is_rewritten_after_its_snapshot_has_gone_takes_no_more_room)
{
	int fd = huge_file(GIB), copy;
	char *memory = map_stamped(fd, GIB, HUGE);
	long full = free_blocks();

	copy = snapshot_of(fd);
	stamp(memory, MIB, PAGE, 2);
	close(copy);
	stamp(memory, HUGE, PAGE, 3);
	await_free_blocks(full);
	check_stamps(memory, HUGE, PAGE, 3);
}

/* The entries for its neighbours are references to the same folio. */
TEST_VOLATILE(a_full_store_permits_a_write_after_the_snapshot_has_gone)
{
	int fd = huge_file(GIB), filler = new_file(GIB);
	char *memory = map_stamped(fd, GIB, HUGE);
	uint64_t first = frame_number(memory);

	close(snapshot_of(fd));
	check_stamps(map_askew(fd, 0, HUGE, PROT_READ), 2 * SPOT, PAGE, 1);
	remount("size=3m");
	for (size_t at = 0; pwrite(filler, "x", 1, at) == 1; at += PAGE)
		;
	EQUAL(free_blocks(), 0);
	EQUAL(write_signal(memory + SPOT), 0);
	EQUAL(pwrite(fd, "\1", 1, 0), 1);
	check_run(memory, first, -1);
	check_the_rest(memory);
}

TEST(clones_at_any_page)
{
	static const struct { size_t from, length, to; } clones[] = {
		{ 0, 2 * HUGE, HUGE }, { 0, HUGE, PAGE }, { PAGE, HUGE, 0 },
		{ SPOT, PAGE, HUGE + SPOT }, { MIB, HUGE, MIB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
		size_t start = clones[i].to, length = clones[i].length, end = start + length;
		long empty = free_blocks();
		int from = huge_file(GIB), to = huge_file(GIB);
		char *source = map_stamped(from, GIB, 2 * HUGE), *memory = map(to, GIB, RW);
		char *reader = map(to, GIB, PROT_READ);

		stamp(memory, 3 * HUGE, PAGE, TIB);
		CHECK(is_huge(reader) && is_huge(reader + HUGE));
		OK(snapshot_into(to, start, from, clones[i].from, length));
		check_stamps(reader, start, PAGE, TIB);
		check_stamps(reader + start, length, PAGE, 1 + clones[i].from);
		check_stamps(reader + end, 3 * HUGE - end, PAGE, TIB + end);
		EQUAL(is_huge(reader + start), !i);

		stamp(memory + start + 8, length, 64 * PAGE, 7);
		stamp(source + 16, 2 * HUGE, 64 * PAGE, 9);
		EQUAL(source[clones[i].from + 8] | reader[start + 16], 0);
		OK(munmap(source, GIB));
		close(from);
		check_stamps(memory + start, length, PAGE, 1 + clones[i].from);
		OK(munmap(memory, GIB));
		OK(munmap(reader, GIB));
		close(to);
		await_free_blocks(empty);
	}
}

TEST_PERSISTENT(split_and_shared_leaves_come_back)
{
	int fd = named_file("origin", GIB), copy = named_file("copy", 0);
	long blocks;
	char *memory;

	OK(set_huge(fd, MORSEL_HUGE_ALWAYS));
	memory = map_stamped(fd, GIB, 2 * HUGE);
	OK(ioctl(copy, FICLONE, fd));
	OK(punch(fd, SPOT, PAGE));
	OK(munmap(memory, GIB));
	close(fd);
	close(copy);
	blocks = free_blocks();
	mount_again();
	EQUAL(free_blocks(), blocks);

	fd = OK(open("origin", O_RDWR));
	memory = map(fd, GIB, RW);
	CHECK(is_huge(map(fd, GIB, PROT_READ) + HUGE));
	check_the_rest(memory);
	check_zeroes(memory + SPOT, PAGE);
	stamp(memory, 2 * HUGE, 64 * PAGE, 2);
	check_stamps(map(OK(open("copy", O_RDONLY)), GIB, PROT_READ), 2 * HUGE, PAGE, 1);
}
