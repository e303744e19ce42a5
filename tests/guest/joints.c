// SPDX-License-Identifier: MIT
/* Snapshots of whole morsels, whose PMD tables stay joint until either side uses one. */
#include <linux/fs.h>
#include <linux/futex.h>

#include "interface.h"
#include "lending.h"

#define LENGTH	(4 * GIB)
#define USED	(4 * MIB + 2 * PAGE)
/* Past the first leaf table, which every snapshot looks at. */
#define NEAR	(2 * MIB)
#define FAR	(2 * GIB + 2 * MIB)

static int planted_file(void)
{
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW);

	stamp(memory + NEAR, USED, PAGE, 1);
	stamp(memory + FAR, USED, PAGE, 1);
	OK(munmap(memory, LENGTH));
	return fd;
}

static void check_planted(int fd, size_t offset)
{
	char *memory = map(fd, LENGTH, PROT_READ);

	EQUAL(OK(lseek(fd, offset, SEEK_HOLE)), offset + USED);
	check_stamps(memory + offset, USED, PAGE, 1);
	OK(munmap(memory, LENGTH));
}

enum way {
	STORE, FILL, WRITE, PUNCH, CUT, RESERVE, CLONE_OVER, EDGE, BASE_WAYS,
	GRANT = BASE_WAYS, WINDOW, POPULATE, EVICT, WAYS
};

static void change(int fd, enum way way)
{
	struct interface interface;

	if (way == STORE || way == FILL)
		map(fd, LENGTH, RW)[way == STORE ? FAR : FAR + USED] = 'x';
	if (way == WRITE)
		EQUAL(pwrite(fd, "xxxx", 4, FAR + USED - 2), 4);
	if (way == PUNCH)
		OK(punch(fd, FAR + PAGE, 4 * MIB));
	if (way == CUT)
		OK(ftruncate(fd, GIB));
	if (way == RESERVE)
		OK(fallocate(fd, 0, FAR, 2 * USED));
	if (way == CLONE_OVER)
		OK(snapshot_into(fd, FAR, file_of(2 * MIB + PAGE, 'x'), 0, 2 * MIB + PAGE));
	if (way == EDGE)
		*map_at(fd, FAR, PAGE, RW, MAP_SHARED) = 'x';
	if (way == GRANT)
		map(grant_of(fd, READ_WRITE), LENGTH, RW)[FAR] = 'x';
	if (way == WINDOW) {
		int window = new_window(GIB);

		OK(place(window, 0, GIB, fd, FAR, READ_WRITE));
		*map(window, GIB, RW) = 'x';
	}
	if (way < POPULATE)
		return;
	interface = open_interface(fd, -1);
	if (way == POPULATE)
		DO(interface, POPULATE, (FAR + USED) / PAGE, 1);
	else
		DO(interface, EVICT, FAR / PAGE, 1);
	close_interface(interface);
}

/* Nothing has used that gigabyte since the cut, so the change itself must separate it. */
TEST_VOLATILE(the_first_use_may_be_any_change)
{
	for (int i = 0; i < 2 * (has_features ? WAYS : BASE_WAYS); i++) {
		int fds[2] = { planted_file() };

		fds[1] = snapshot_of(fds[0]);
		change(fds[i % 2], i / 2);
		check_planted(fds[!(i % 2)], FAR);
		check_planted(fds[0], NEAR);
		check_planted(fds[1], NEAR);
	}
}

/* A read, and a write to a private mapping, find a frame without the range lock. */
TEST_VOLATILE(a_first_use_without_a_lock_finds_io_in_flight)
{
	for (int is_private = 0; is_private < 2; is_private++) {
		int fd = planted_file(), copy, end;
		char *memory = map(fd, LENGTH, RW) + FAR;
		long frames;

		end = put_in_pipe(memory);
		copy = snapshot_of(fd);
		frames = counter("frames");
		if (is_private)
			*map_at(copy, FAR, PAGE, RW, MAP_PRIVATE) = 'x';
		else
			byte_at(copy, FAR);
		EQUAL(counter("frames"), frames + 1);
		drain(end);
	}
}

/* Three generations go in each order, with and without a use in between. */
TEST_VOLATILE(the_books_balance_in_any_order)
{
	long blocks = free_blocks(), tables = counter("tables");

	for (int i = 0; i < 12; i++) {
		int first = i % 3, second = (first + 1 + i / 3 % 2) % 3;
		int fds[3] = { planted_file() };
		long with_one = free_blocks();

		for (int j = 1; j < 3; j++) {
			fds[j] = new_file(0);
			OK(ioctl(fds[j], FICLONE, fds[j - 1]));
			EQUAL(stat_of(fds[j]).frames, 2 * USED / PAGE);
			EQUAL(stat_of(fds[j]).tables, stat_of(fds[0]).tables);
		}
		EQUAL(with_one - free_blocks(), 2 * 2 * USED / PAGE);
		if (i / 6)
			byte_at(fds[second], FAR);
		close(fds[first]);
		EQUAL(with_one - free_blocks(), 2 * USED / PAGE);
		close(fds[second]);
		EQUAL(free_blocks(), with_one);
		check_planted(fds[3 - first - second], FAR);
		close(fds[3 - first - second]);
		EQUAL(free_blocks(), blocks);
		EQUAL(counter("tables"), tables);
	}
}

static void end_sharing(int gone, bool separates)
{
	int fds[2] = { planted_file() };
	long frames, faults;
	char *memory;

	fds[1] = snapshot_of(fds[0]);
	memory = map(fds[!gone], LENGTH, RW);
	if (separates) {
		memory[NEAR + 8] = 'x';
		usleep(100000);
		EQUAL(try_pin(memory + FAR, MIB), -EFAULT);
	}
	close(fds[gone]);
	usleep(100000);
	for (int tries = PATIENCE; try_pin(memory + NEAR, MIB); usleep(10000))
		CHECK(--tries);

	frames = counter("frames");
	faults = counter("faults");
	stamp(memory + NEAR, USED, PAGE, 2);
	stamp(memory + FAR, USED, PAGE, 2);
	BETWEEN(counter("faults") - faults, 0, 2);
	EQUAL(counter("frames"), frames);
	/* Linux finds no key for a frame that names no file. */
	EQUAL(futex(memory + NEAR + 2 * MIB, FUTEX_WAKE, 1), 0);
	EQUAL(futex(memory + FAR, FUTEX_WAKE, 1), 0);
	OK(munmap(memory, LENGTH));
	close(fds[!gone]);
}

/* A snapshot that is removed unused leaves the source as it was: nothing is write-protected. */
TEST_VOLATILE(sharing_ends_wherever_nothing_was_used)
{
	/* A process that has pinned gets no joint tables, so each case needs a new one. */
	for (int i = 0; i < 4; i++) {
		IN_CHILD {
			end_sharing(i % 2, i / 2);
		}
	}
}

TEST_VOLATILE(a_length_inside_a_leaf_table_grows_with_zeroes)
{
	for (int grown = 0; grown < 2; grown++) {
		int fds[2] = { new_file(0) };

		EQUAL(pwrite(fds[0], "a", 1, 3 * MIB), 1);
		fds[1] = snapshot_of(fds[0]);
		EQUAL(pwrite(fds[grown], "bb", 2, 3 * MIB + 1), 2);
		EQUAL(pwrite(fds[grown], "c", 1, 3 * MIB + PAGE), 1);
		OK(ftruncate(fds[!grown], 4 * MIB));
		EQUAL(byte_at(fds[!grown], 3 * MIB), 'a');
		EQUAL(byte_at(fds[!grown], 3 * MIB + 1), 0);
		EQUAL(byte_at(fds[!grown], 3 * MIB + PAGE), 0);
	}
}
