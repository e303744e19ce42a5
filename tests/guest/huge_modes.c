// SPDX-License-Identifier: MIT
/* When a hole gets a huge leaf, and when small frames. */
#include <sys/mount.h>

#include "huge.h"
#include "interface.h"
#include "lending.h"

TEST(the_mount_decides_for_new_files)
{
	static const struct { const char *option; uint32_t mode; } mounts[] = {
		{ "huge=always", MORSEL_HUGE_ALWAYS },
		{ "huge=within_size", MORSEL_HUGE_WITHIN_SIZE },
		{ "huge=never", MORSEL_HUGE_NEVER },
	};
	uint32_t before = MORSEL_HUGE_NEVER;

	for (size_t i = 0; i < ARRAY_SIZE(mounts); before = mounts[i++].mode) {
		bool wanted = mounts[i].mode != MORSEL_HUGE_NEVER;
		int old = new_file(HUGE), fd;

		remount(mounts[i].option);
		remount(store_device ? "clear_rate=8m" : "nr_inodes=100");
		EQUAL(is_mounted_with(wanted ? mounts[i].option : "huge="), wanted);
		fd = new_file(HUGE);
		EQUAL(stat_of(old).huge, before);
		EQUAL(stat_of(fd).huge, mounts[i].mode);
		EQUAL(is_huge(map(fd, HUGE, RW)), wanted);
		EQUAL(stat_of(fd).frames, wanted ? HUGE_PAGES : 1);
	}
}

TEST_VOLATILE(a_morsel_overrides_its_store)
{
	int fd;
	char *memory;

	remount("huge=within_size");
	fd = new_file(GIB);
	memory = map(fd, GIB, RW);
	OK(set_huge(fd, MORSEL_HUGE_NEVER));
	EQUAL(stat_of(fd).huge, MORSEL_HUGE_NEVER);
	CHECK(!is_huge(memory));
	OK(set_huge(fd, MORSEL_HUGE_DEFAULT));
	EQUAL(stat_of(fd).huge, MORSEL_HUGE_WITHIN_SIZE);
	CHECK(is_huge(memory + HUGE));
	EQUAL(stat_of(fd).frames, 1 + HUGE_PAGES);
}

TEST_VOLATILE(a_change_of_mode_leaves_frames_as_they_are)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);
	uint64_t frame;

	*memory = 's';
	EQUAL(peek(reader), 's');
	frame = frame_number(memory);
	OK(set_huge(fd, MORSEL_HUGE_ALWAYS));
	memory[PAGE] = 't';
	memory[HUGE + PAGE] = 'h';
	OK(set_huge(fd, MORSEL_HUGE_NEVER));
	memory[2 * HUGE] = 'u';

	EQUAL(stat_of(fd).frames, 3 + HUGE_PAGES);
	for (int leaf = 0; leaf < 3; leaf++) {
		EQUAL(is_huge(memory + leaf * HUGE), leaf == 1);
		EQUAL(is_huge(reader + leaf * HUGE), leaf == 1);
	}
	EQUAL(frame_number(memory), frame);
	CHECK(reader[0] == 's' && reader[PAGE] == 't' && reader[HUGE + PAGE] == 'h' &&
	      reader[2 * HUGE] == 'u');
}

enum call { LOAD, STORE, WRITE, ALLOCATE };

static void call_on(int fd, enum call call, size_t offset, size_t length)
{
	static char data[HUGE];

	if (call == LOAD)
		EQUAL(peek(map(fd, GIB, PROT_READ) + offset), 0);
	else if (call == STORE)
		map(fd, GIB, RW)[offset] = 1;
	else if (call == WRITE)
		EQUAL(pwrite(fd, data, length, offset), length);
	else
		OK(fallocate(fd, 0, offset, length));
}

TEST(each_mode_with_each_call)
{
	/* @from is the least mode that makes the 2 MiB around @offset huge. */
	static const struct {
		enum call call;
		size_t size, offset, length;
		uint32_t from;
	} all[] = {
		{ LOAD, 2 * HUGE, 3 * MIB, PAGE, MORSEL_HUGE_WITHIN_SIZE },
		{ STORE, 2 * HUGE, 3 * MIB, PAGE, MORSEL_HUGE_WITHIN_SIZE },
		{ WRITE, 2 * HUGE, 3 * MIB, PAGE, MORSEL_HUGE_WITHIN_SIZE },
		{ ALLOCATE, 2 * HUGE, 3 * MIB, PAGE, MORSEL_HUGE_WITHIN_SIZE },
		{ WRITE, 0, HUGE, HUGE, MORSEL_HUGE_WITHIN_SIZE },
		{ ALLOCATE, 0, HUGE, HUGE, MORSEL_HUGE_WITHIN_SIZE },
		{ ALLOCATE, HUGE, 0, HUGE, MORSEL_HUGE_WITHIN_SIZE },
		{ WRITE, HUGE, HUGE, PAGE, MORSEL_HUGE_ALWAYS },
		{ ALLOCATE, 0, 3 * MIB, PAGE, MORSEL_HUGE_ALWAYS },
		{ STORE, 2 * HUGE - PAGE, HUGE, PAGE, MORSEL_HUGE_ALWAYS + 1 },
	};

	for (uint32_t mode = MORSEL_HUGE_NEVER; mode <= MORSEL_HUGE_ALWAYS; mode++) {
		for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
			size_t end = all[i].offset + all[i].length;
			size_t frames = mode >= all[i].from ? HUGE_PAGES : all[i].length / PAGE;
			int fd = new_file(all[i].size);

			if (store_device && all[i].call == LOAD)
				frames = 0;
			OK(set_huge(fd, mode));
			call_on(fd, all[i].call, all[i].offset, all[i].length);
			if (stat_of(fd).frames != frames)
				FAIL("mode %u, case %zu: %llu frames, expected %zu", mode, i,
				     stat_of(fd).frames, frames);
			EQUAL(stat_of(fd).length, end > all[i].size ? end : all[i].size);
			OK(ftruncate(fd, 2 * HUGE));
			EQUAL(is_huge(map(fd, GIB, RW) + all[i].offset), mode >= all[i].from);
			OK(ftruncate(fd, 0));
		}
	}
}

TEST(a_leaf_that_reaches_past_the_end_shows_nothing_there)
{
	for (size_t length = 2 * HUGE; length <= GIB; length *= 256) {
		int fd = huge_file(HUGE);
		char * const ways[] = {
			map(fd, length, RW) + HUGE, map(fd, length, PROT_READ) + HUGE
		};

		EQUAL(pwrite(fd, "t", 1, HUGE + PAGE), 1);
		EQUAL(stat_of(fd).frames, HUGE_PAGES);
		EQUAL(lseek(fd, HUGE, SEEK_HOLE), HUGE + PAGE + 1);
		for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
			CHECK(is_huge(ways[i] - HUGE));
			CHECK(!is_huge(ways[i]));
			EQUAL(peek(ways[i] + PAGE), 't');
			EQUAL(read_signal(ways[i] + 2 * PAGE), SIGBUS);
			EQUAL(read_signal(ways[i] + HUGE - 1), SIGBUS);
		}
		EQUAL(write_signal(ways[0] + 2 * PAGE), SIGBUS);

		OK(ftruncate(fd, 2 * HUGE));
		CHECK(is_huge(map(fd, length, RW) + HUGE));
		check_zeroes(ways[1] + PAGE + 1, HUGE - PAGE - 1);
		EQUAL(stat_of(fd).frames, 2 * HUGE_PAGES);
	}
}

TEST(a_short_write_leaves_nothing_past_the_end)
{
	char *buffer = map_at(-1, 0, HUGE, RW, MAP_PRIVATE | MAP_ANONYMOUS);

	OK(mprotect(buffer + PAGE, PAGE, PROT_NONE));
	for (uint32_t mode = MORSEL_HUGE_WITHIN_SIZE; mode <= MORSEL_HUGE_ALWAYS; mode++) {
		int fd = new_file(MIB);
		char *memory = map(fd, GIB, RW);

		OK(set_huge(fd, mode));
		EQUAL(pwrite(fd, buffer, HUGE, 0), PAGE);
		EQUAL(write_signal(memory), 0);
		EQUAL(write_signal(memory + MIB), SIGBUS);
		EQUAL(write_signal(memory + HUGE - 1), SIGBUS);
		OK(ftruncate(fd, HUGE));
		check_zeroes(memory + MIB, MIB);
	}
}

TEST(a_new_leaf_is_zero)
{
	int fd = huge_file(HUGE);
	char *memory = map(fd, HUGE, RW);

	for (int round = 0; round < 3; round++) {
		CHECK(is_huge(memory + MIB));
		check_zeroes(memory, HUGE);
		memset(memory, 'x', HUGE);
		OK(punch(fd, 0, HUGE));
		EQUAL(stat_of(fd).frames, 0);
	}
}

TEST_VOLATILE(batches_and_pools_use_small_frames)
{
	int fd, explicit;

	remount("huge=always");
	fd = new_file(GIB);
	DO(open_interface(fd, -1), POPULATE, 0, 2);
	EQUAL(stat_of(fd).frames, 2);

	explicit = new_explicit(GIB, 2 * HUGE_PAGES);
	EQUAL(pwrite(explicit, "x", 1, 0), 1);
	EQUAL(stat_of(explicit).frames, 1);
	EQUAL(read_signal(map(explicit, GIB, RW) + HUGE), SIGBUS);
	FAILS(set_huge(explicit, MORSEL_HUGE_ALWAYS), EOPNOTSUPP);
	FAILS(try_collapse(explicit, 0, 0, NULL), EOPNOTSUPP);
}

TEST_VOLATILE(bad_requests_change_nothing)
{
	static const char * const options[] = { "huge", "huge=", "huge=1", "huge=advise" };
	struct morsel_huge_arg flagged = { sizeof(flagged), 1, MORSEL_HUGE_ALWAYS, 0 };
	struct morsel_huge_arg reserved = { sizeof(reserved), 0, MORSEL_HUGE_ALWAYS, 1 };
	int fd = new_file(HUGE);

	FAILS(set_huge(fd, MORSEL_HUGE_ALWAYS + 1), EINVAL);
	FAILS(ioctl(fd, MORSEL_IOC_SET_HUGE, &flagged), EINVAL);
	FAILS(ioctl(fd, MORSEL_IOC_SET_HUGE, &reserved), EINVAL);
	FAILS(set_huge(OK(reopen(fd, O_RDONLY)), MORSEL_HUGE_ALWAYS), EBADF);
	FAILS(set_huge(grant_of(fd, ALL_RIGHTS), MORSEL_HUGE_ALWAYS), EOPNOTSUPP);
	FAILS(set_huge(new_window(GIB), MORSEL_HUGE_ALWAYS), EOPNOTSUPP);
	EQUAL(stat_of(fd).huge, MORSEL_HUGE_NEVER);

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		FAILS(mount(NULL, ".", NULL, MS_REMOUNT, options[i]), EINVAL);
	EQUAL(stat_of(new_file(0)).huge, MORSEL_HUGE_NEVER);
}

TEST_PERSISTENT(modes_and_leaves_come_back)
{
	char name[] = "0";

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t mode = MORSEL_HUGE_DEFAULT; mode <= MORSEL_HUGE_ALWAYS; mode++) {
			bool wanted = mode > MORSEL_HUGE_NEVER;
			char *memory;
			int fd;

			*name = '0' + mode;
			fd = pass ? OK(open(name, O_RDWR)) : named_file(name, GIB);
			if (!pass)
				OK(set_huge(fd, mode));
			EQUAL(stat_of(fd).huge, mode ?: MORSEL_HUGE_NEVER);
			memory = map(fd, GIB, RW);
			stamp(memory + pass * HUGE, HUGE, MIB, 1);
			check_stamps(memory, HUGE, MIB, 1);
			EQUAL(is_huge(memory), wanted);
			EQUAL(is_huge(memory + pass * HUGE), wanted);
			OK(munmap(memory, GIB));
			close(fd);
		}
		mount_again();
	}

	OK(chdir("/"));
	OK(umount(STORE_PATH));
	OK(mount(store_device, STORE_PATH, "morselfs", 0, "huge=within_size"));
	EQUAL(stat_of(OK(open(STORE_PATH "/0", O_RDONLY))).huge, MORSEL_HUGE_WITHIN_SIZE);
	EQUAL(stat_of(OK(open(STORE_PATH "/1", O_RDONLY))).huge, MORSEL_HUGE_NEVER);
}

TEST_VOLATILE(a_store_without_room_for_a_leaf_gives_small_frames)
{
	int fd = huge_file(GIB);
	char *memory = map(fd, GIB, RW);
	size_t at = HUGE;

	remount("size=3m");
	CHECK(is_huge(memory));
	CHECK(!is_huge(memory + HUGE));
	EQUAL(pwrite(fd, "x", 1, 2 * HUGE), 1);
	OK(fallocate(fd, 0, 3 * HUGE, PAGE));
	EQUAL(stat_of(fd).frames, HUGE_PAGES + 3);
	FAILS(try_collapse(fd, HUGE, HUGE, NULL), ENOSPC);
	while (!write_signal(memory + at))
		at += PAGE;
	EQUAL(free_blocks(), 0);
}

/* Leaves that were rounded up must not take the room that the rest of the call needs. */
TEST_VOLATILE(what_fits_in_small_frames_can_be_allocated)
{
	int fd = huge_file(GIB);

	remount("size=3m");
	OK(fallocate(fd, 0, HUGE - PAGE, MIB / 2));
	OK(ftruncate(fd, 0));
	OK(fallocate(fd, 0, 0, HUGE + MIB / 2));
	stamp(map(fd, GIB, RW), HUGE + MIB / 2, PAGE, 1);
}

TEST_VOLATILE(a_cgroup_without_room_for_a_leaf_gives_small_frames)
{
	int fd = huge_file(GIB);
	char *memory = map(fd, GIB, RW);

	enter_cgroup("3584k");
	CHECK(is_huge(memory));
	CHECK(read_field(TEST_CGROUP "/memory.current", "") >= (long)HUGE);
	CHECK(!is_huge(memory + HUGE));
	FAILS(try_collapse(fd, HUGE, HUGE, NULL), ENOMEM);
	EQUAL(stat_of(fd).frames, HUGE_PAGES + 1);
	EQUAL(read_field(TEST_CGROUP "/memory.events", "oom_kill "), 0);
}

TEST_PERSISTENT(a_device_without_a_free_run_gives_small_frames)
{
	int filler = huge_file(GIB), fd = huge_file(GIB);
	char *memory = map(fd, GIB, RW);
	size_t end = 0;

	/* Take every run, and then give half of one back. */
	for (; stat_of(filler).frames == end / PAGE; end += HUGE)
		OK(fallocate(filler, 0, end, PAGE));
	CHECK(end > 16 * HUGE);
	OK(punch(filler, 0, MIB));
	OK(punch(filler, HUGE, MIB));
	OK(punch(filler, 2 * HUGE, MIB));
	CHECK(free_blocks() > HUGE_PAGES);
	CHECK(!is_huge(memory));
	FAILS(try_collapse(fd, 0, 0, NULL), ENOSPC);

	OK(punch(filler, 4 * HUGE, 2 * HUGE));
	CHECK(is_huge(memory + HUGE));
}

/* A call may fail; data may not go wrong. */
static void fill_split_and_collapse(int fd, char *writer, char *reader)
{
	uint64_t word;
	int copy;

	if (pwrite(fd, "d", 1, PAGE) != 1)
		return;
	write_signal(writer);
	read_signal(reader);
	copy = try_snapshot(fd, 0, 0);
	write_signal(writer + 2 * PAGE);
	punch(fd, 3 * PAGE, PAGE);
	try_collapse(fd, 0, 0, NULL);
	if (!load_signal(reader + PAGE, &word))
		EQUAL(word, 'd');
	if (pread(copy, &word, 8, 2 * PAGE) == 8)
		EQUAL(word, 0);
}

/* Fails the first allocation, then the second, and so on. One of them is the huge frame. */
TEST_VOLATILE(every_allocation_failure_unwinds)
{
	struct { bool finished, fell_back; } *seen = shared_word();
	long empty = free_blocks();

	need_fault_injection();

	for (int nth = 1; !seen->finished; nth++) {
		IN_CHILD {
			int control = OK(open("/proc/self/fail-nth", O_RDWR)), fd = huge_file(GIB);
			char *writer = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);
			char text[16];

			OK(write(control, text, sprintf(text, "%d", nth)));
			if (pwrite(fd, "s", 1, 0) == 1 && stat_of(fd).frames == 1)
				seen->fell_back = true;
			fill_split_and_collapse(fd, writer, reader);
			OK(pread(control, text, sizeof(text), 0));
			OK(write(control, "0", 1));
			seen->finished = text[0] != '0';
		}
	}
	CHECK(seen->fell_back);
	await_free_blocks(empty);
}
