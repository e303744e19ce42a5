// SPDX-License-Identifier: MIT
/* On a device, reading takes no block, and leaves nothing for fsync() to do. */
#include <linux/fs.h>
#include <sys/uio.h>

#include "huge.h"
#include "interface.h"
#include "lending.h"

#define LENGTH	(8 * MIB)

TEST_PERSISTENT(reading_a_hole_takes_no_block)
{
	int fd = file_of(LENGTH, 'a'), grant = grant_of(fd, MORSEL_READ);
	char *ways[5] = {
		map(fd, LENGTH, RW), map(fd, LENGTH, PROT_READ), map(grant, LENGTH, PROT_READ),
		map_at(fd, 0, LENGTH, RW, MAP_PRIVATE), map_at(grant, 0, LENGTH, RW, MAP_PRIVATE),
	};
	long free = free_blocks();

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EQUAL(peek(ways[i]), 'a');
		for (size_t at = PAGE; at < LENGTH; at += 16 * PAGE)
			EQUAL(peek(ways[i] + at), 0);
	}
	ways[3][2 * PAGE] = 'p';
	ways[4][PAGE] = 'p';
	EQUAL(peek(ways[1] + PAGE) + peek(ways[1] + 2 * PAGE), 0);
	EQUAL(free_blocks(), free);
}

TEST_PERSISTENT(who_has_read_a_hole_sees_it_filled)
{
	int fd = new_file(LENGTH), source = file_of(PAGE, 'c');
	char *reader = map(fd, LENGTH, PROT_READ), *writer = map(fd, LENGTH, RW);
	char *window = map(window_onto(fd, LENGTH, READ_WRITE), LENGTH, RW);
	struct interface interface = open_interface(fd, file_of(LENGTH, 'r'));

	DO(interface, POPULATE, 100, 1);
	for (size_t at = 0; at < 8 * PAGE; at += PAGE)
		EQUAL(peek(reader + at) + peek(writer + at), 0);
	DO(interface, READ, 0, 1);
	writer[PAGE] = 'm';
	EQUAL(pwrite(fd, "w", 1, 2 * PAGE), 1);
	OK(ioctl(fd, FICLONERANGE, &(struct file_clone_range){ source, 0, PAGE, 3 * PAGE }));
	window[4 * PAGE] = 'n';
	OK(fallocate(fd, 0, 5 * PAGE, PAGE));
	writer[5 * PAGE] = 'f';
	for (size_t i = 0; i < 8; i++) {
		EQUAL(peek(reader + i * PAGE), "rmwcnf\0"[i]);
		EQUAL(peek(writer + i * PAGE), "rmwcnf\0"[i]);
	}
}

TEST_PERSISTENT(a_huge_leaf_replaces_the_holes_that_were_read)
{
	int fd = huge_file(LENGTH);
	char *reader = map(fd, LENGTH, PROT_READ), *writer = map(fd, LENGTH, RW);

	EQUAL(peek(reader + MIB), 0);
	*writer = 'w';
	EQUAL(stat_of(fd).frames, HUGE_PAGES);
	writer[MIB] = 'm';
	EQUAL(peek(reader + MIB), 'm');
}

TEST_PERSISTENT(full_tables_are_shared_beside_holes)
{
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW);

	peek(memory + 4 * MIB);
	stamp(memory, 2 * MIB, PAGE, 1);
	EQUAL(stat_of(fd).attachments, 1);
	OK(munmap(memory, LENGTH));
	map(fd, LENGTH, RW)[4 * MIB] = 1;
	EQUAL(stat_of(fd).attachments, 2);
}

/* A flush of every frame begins by detaching the writers, so the attachments tell of it. */
TEST_PERSISTENT(fsync_flushes_all_only_after_a_writable_mapping_was_used)
{
	int fd = new_file(0);
	char *reader, *writer;

	OK(fallocate(fd, 0, 0, 2 * MIB));
	reader = map(fd, 2 * MIB, PROT_READ);
	writer = map(fd, 2 * MIB, RW);
	for (int round = 0; round < 2; round++) {
		peek(reader);
		EQUAL(pwrite(fd, "x", 1, 0), 1);
		OK(fsync(fd));
		EQUAL(stat_of(fd).attachments, 1);
		*writer = 1;
		OK(fsync(fd));
		EQUAL(stat_of(fd).attachments, 0);
	}
}

/* The pipe stands for a direct read, which may land after the first fsync. */
TEST_PERSISTENT(fsync_goes_on_flushing_while_io_is_in_flight)
{
	int fd = file_of(2 * MIB, 'a'), ends[2];
	char *reader = map(fd, 2 * MIB, PROT_READ), *writer = map(fd, 2 * MIB, RW), byte;

	*writer = 'b';
	OK(pipe(ends));
	EQUAL(vmsplice(ends[1], &(struct iovec){ writer, 1 }, 1, 0), 1);
	OK(fsync(fd));
	EQUAL(read(ends[0], &byte, 1), 1);
	for (int attachments = 0; attachments < 2; attachments++) {
		peek(reader);
		OK(fsync(fd));
		EQUAL(stat_of(fd).attachments, attachments);
	}
}
