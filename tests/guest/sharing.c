// SPDX-License-Identifier: MIT
/* Tables that processes share: attaching, rights, fork, death and races. */
#include "harness.h"

/* No list of pages could do this: the other process's entries appear in ours. */
TEST(the_mmu_walks_what_another_process_populated)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);
	long before;

	OK(madvise(memory, GIB, MADV_DONTFORK));
	memory[GIB - 1] = 1;
	EQUAL(frame_number(memory + 64 * MIB), 0);
	IN_CHILD {
		stamp(map(fd, GIB, RW), GIB, MIB / 2, 7);
	}
	CHECK(frame_number(memory + 64 * MIB));

	check_stamps(memory, PAGE, PAGE, 7);
	before = minor_faults();
	check_stamps(memory, GIB, MIB / 2, 7);
	BETWEEN(minor_faults() - before, 0, 4);
	EQUAL(stat_of(fd).attachments, 1);
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST(readers_share_one_mirror)
{
	int fd = new_file(GIB);
	char *writer = map(fd, GIB, RW);

	stamp(writer, 32 * MIB, PAGE, 3);
	for (int reader = 0; reader < 2; reader++) {
		IN_CHILD {
			char *memory = map(OK(reopen(fd, O_RDONLY)), GIB, PROT_READ);
			long before = minor_faults();

			check_stamps(memory, 32 * MIB, PAGE, 3);
			BETWEEN(minor_faults() - before, 1, reader ? 5 : 20);
			peek(writer);
			EQUAL(frame_number(memory + MIB), frame_number(writer + MIB));
		}
		EQUAL(stat_of(fd).mirror_tables, 1 + 16);
	}
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST(an_odd_length_has_a_private_tail_only)
{
	size_t length = 576806912, tail = length % (2 * MIB);
	int fd = new_file(length);

	stamp(map(fd, length, RW), length, tail, 1);
	IN_CHILD {
		long before = table_bytes(), attached = stat_of(fd).attachments;

		check_stamps(map(fd, length, RW), length, tail, 1);
		EQUAL(stat_of(fd).attachments - attached, length / (2 * MIB));
		BETWEEN(table_bytes() - before, 0, 16 * KIB);
	}
	BETWEEN(stat_of(fd).private_faults, 1, 2);
}

TEST_LIKE_TMPFS(rights_are_per_mapping)
{
	int fd = new_file(GIB);
	char *writer = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);
	char *nothing = map(fd, GIB, PROT_NONE);

	writer[0] = 'w';
	EQUAL(peek(reader), 'w');
	EQUAL(write_signal(reader), SIGSEGV);
	EQUAL(write_signal(reader + MIB), SIGSEGV);
	EQUAL(read_signal(nothing), SIGSEGV);
	EQUAL(peek(reader + 8 * MIB), 0);
	writer[8 * MIB] = 'x';
	EQUAL(peek(reader + 8 * MIB), 'x');
	EQUAL(peek(writer), 'w');
}

TEST(fork_inherits_without_copying)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	stamp(memory, GIB, 2 * MIB, 1);
	IN_CHILD {
		BETWEEN(table_bytes(), 0, 256 * KIB);
		check_stamps(memory, GIB, 2 * MIB, 1);
		EQUAL(stat_of(fd).attachments, fork_detaches_the_parent() ? 1 : 2);
		IN_CHILD {
			stamp(memory, GIB, 2 * MIB, 2);
			EQUAL(stat_of(fd).attachments, fork_detaches_the_parent() ? 1 : 3);
		}
	}
	check_stamps(memory, GIB, 2 * MIB, 2);
	EQUAL(stat_of(fd).attachments, 1);
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST(a_mapping_outlives_the_others)
{
	enum { UNMAP, EXIT, EXEC, KILL, ENDINGS };
	int fd = new_file(GIB), *ready = shared_word();
	char *memory = map(fd, GIB, RW);

	*memory = 0;
	for (int ending = 0; ending < ENDINGS; ending++) {
		pid_t child = spawn();

		if (!child) {
			stamp(memory, GIB, 16 * MIB, ending);
			if (ending == UNMAP)
				OK(munmap(memory, GIB));
			if (ending == EXEC)
				OK(execl("/bin/true", "true", NULL));
			*ready = ending;
			while (ending == KILL)
				stamp(memory, GIB, 16 * MIB, ending);
			_exit(0);
		}
		if (ending == KILL) {
			await(ready, KILL);
			kill_child(child);
		} else {
			join(child);
		}
		EQUAL(stat_of(fd).attachments, !fork_detaches_the_parent());
		check_stamps(memory, GIB, 16 * MIB, ending);
	}
}

/* All racers fault on each page together. A lost race must not lose a write. */
static void race_to_populate(size_t length, size_t stride)
{
	enum { RACERS = 2 };
	int fd = new_file(length), *arrived = shared_word();
	pid_t racers[RACERS];
	char *memory;

	for (int racer = 0; racer < RACERS; racer++) {
		racers[racer] = spawn();
		if (racers[racer])
			continue;
		memory = map(fd, length, RW);
		for (size_t page = 0; page < length / stride; page++) {
			__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
			await(arrived, (page + 1) * RACERS);
			memory[page * stride + racer] = 1 + racer;
		}
		_exit(0);
	}
	for (int racer = 0; racer < RACERS; racer++)
		join(racers[racer]);

	memory = map(fd, length, RW);
	for (size_t at = 0; at < length; at += stride)
		for (int racer = 0; racer < RACERS; racer++)
			EQUAL(memory[at + racer], 1 + racer);
	EQUAL(stat_of(fd).frames, length / stride);
}

TEST(processes_race_for_frames)
{
	race_to_populate(16 * MIB, PAGE);
}

TEST(processes_race_for_tables)
{
	race_to_populate(TIB, GIB);
}

/* The cgroup sees pages that are really freed, whatever our own counters say. */
TEST_VOLATILE(destruction_returns_every_frame)
{
	long before, used;
	int fd;

	enter_cgroup("max");
	before = read_field(TEST_CGROUP "/memory.current", "");
	fd = new_file(TIB);
	IN_CHILD {
		OK(fallocate(fd, 0, 0, 32 * MIB));
		stamp(map(fd, TIB, RW), TIB, GIB, 1);
		check_stamps(map(fd, TIB, PROT_READ), TIB, GIB, 1);
		check_stamps(map_at(fd, 0, TIB, PROT_READ, MAP_PRIVATE), TIB, GIB, 1);
	}
	used = read_field(TEST_CGROUP "/memory.current", "") - before;
	/* The figure includes what each CPU has charged ahead. */
	CHECK(used >= (long)(32 * MIB + 1023 * 5 * PAGE - MIB));

	close(fd);
	for (int tries = 0; used > (long)MIB && tries < PATIENCE; tries++) {
		usleep(10000);
		used = read_field(TEST_CGROUP "/memory.current", "") - before;
	}
	CHECK(used <= (long)MIB);
}

TEST(counters_add_up)
{
	long private_faults = counter("private_faults"), flushes = counter("flushes");
	long faults = counter("faults");
	int fd = new_file(4 * MIB);
	char *memory = map(fd, 4 * MIB, RW);

	stamp(memory, 4 * MIB, MIB, 1);
	peek(map(fd, 4 * MIB, PROT_READ));
	peek(map(fd, PAGE, PROT_READ));
	EQUAL(counter("morsels"), 1);
	EQUAL(counter("frames"), 4);
	EQUAL(counter("tables"), 3);
	EQUAL(counter("mirror_tables"), 2);
	EQUAL(counter("attachments"), 3);
	EQUAL(counter("faults") - faults, 6);
	EQUAL(counter("private_faults") - private_faults, 1);
	OK(munmap(memory, 4 * MIB));
	EQUAL(counter("flushes") - flushes, 1);
}
