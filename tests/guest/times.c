// SPDX-License-Identifier: MIT
/* The modification time, after writes that take no fault. */
#include "interface.h"
#include "lending.h"

static void make_old(int fd)
{
	OK(futimens(fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }));
}

/* In nanoseconds, and far enough in the past for a coarse clock to have moved on. */
static long mtime_of(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	usleep(30000);
	return status.st_mtim.tv_sec * 1000000000L + status.st_mtim.tv_nsec;
}

enum ending { MSYNC, FSYNC, MUNMAP, EXIT, NR_ENDINGS };

TEST_LIKE_TMPFS(mapped_writes_move_mtime)
{
	for (size_t length = 8 * PAGE; length <= 8 * MIB; length *= 256) {
		for (enum ending how = 0; how < NR_ENDINGS; how++) {
			long *before = shared_word();
			int fd = new_file(0);

			OK(fallocate(fd, 0, 0, length));
			IN_CHILD {
				char *memory = map(fd, length, RW);

				memory[0] = 1;
				*before = mtime_of(fd);
				memory[PAGE] = 1;
				if (how == EXIT)
					_exit(0);
				OK(how == MSYNC ? msync(memory, length, MS_SYNC) :
				   how == FSYNC ? fsync(fd) : munmap(memory, length));
				CHECK(mtime_of(fd) > *before);
			}
			CHECK(mtime_of(fd) > *before);
		}
	}
}

TEST_LIKE_TMPFS(a_time_that_was_set_stands_until_the_next_write)
{
	for (size_t length = 8 * PAGE; length <= 8 * MIB; length *= 256) {
		int fd = new_file(length);
		char *memory = map(fd, length, RW), *reader;

		memory[0] = 1;
		make_old(fd);
		memory[PAGE] = 1;
		OK(msync(memory, length, MS_SYNC));
		CHECK(mtime_of(fd) > 1000000000);

		make_old(fd);
		OK(fsync(fd));
		OK(munmap(memory, length));
		reader = map(fd, length, PROT_READ);
		peek(reader);
		OK(msync(reader, length, MS_SYNC));
		OK(munmap(reader, length));
		EQUAL(mtime_of(fd), 1000000000);
	}
}

TEST(writes_through_grants_and_windows_move_mtime)
{
	int fd = new_file(0), ways[2];

	OK(fallocate(fd, 0, 0, 8 * MIB));
	ways[0] = grant_of(fd, READ_WRITE);
	ways[1] = window_onto(fd, 8 * MIB, READ_WRITE);
	for (int i = 0; i < 2; i++) {
		char *memory = map(ways[i], 8 * MIB, RW);
		long before;

		memory[0] = 1;
		before = mtime_of(fd);
		memory[PAGE] = 1;
		OK(msync(memory, 8 * MIB, MS_SYNC));
		CHECK(mtime_of(fd) > before);
	}
}

TEST(batches_that_change_data_move_mtime)
{
	int fd = file_of(MIB, 'a');
	struct interface interface = open_interface(fd, file_of(MIB, 'b'));

	make_old(fd);
	DO(interface, WRITE_BACK, 0, 1);
	EQUAL(mtime_of(fd), 1000000000);
	DO(interface, EVICT, 0, 1);
	CHECK(mtime_of(fd) > 1000000000);
	make_old(fd);
	DO(interface, READ, 0, 1);
	CHECK(mtime_of(fd) > 1000000000);
}
