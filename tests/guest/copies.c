// SPDX-License-Identifier: MIT
/* A copy takes nothing from the original: not its room, its pins, its futexes or its I/O. */
#include <linux/fs.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lending.h"

#define LENGTH	(8 * MIB)

static void shrink_store(void)
{
	if (!store_device)
		remount("size=64m");
}

/* Leave no block free, not even one that the end of a file has no table for. */
static void use_up_store(void)
{
	static char page[PAGE];
	int fd = new_file(0);

	if (free_blocks() > 1024)
		OK(fallocate(fd, 0, 0, (free_blocks() - 1024) * PAGE));
	OK(lseek(fd, 0, SEEK_END));
	while (write(fd, page, PAGE) > 0)
		;
	while (write(new_file(0), page, PAGE) > 0)
		;
	EQUAL(free_blocks(), 0);
}

static int stamped_file(const char *name, size_t length)
{
	int fd = named_file(name, length);
	char *memory = map(fd, length, RW);

	stamp(memory, length, PAGE, 1);
	OK(munmap(memory, length));
	return fd;
}

static int cp(int fd)
{
	int copy = new_file(0);

	OK(ioctl(copy, FICLONE, fd));
	return copy;
}

static void rewrite(int fd, size_t length, uint64_t seed)
{
	char *memory = map(fd, length, RW);

	stamp(memory, length, PAGE, seed);
	check_stamps(memory, length, PAGE, seed);
	OK(munmap(memory, length));
}

TEST(both_sides_of_a_cp_can_be_written_in_a_full_store)
{
	int fd = stamped_file("a", LENGTH), copy, second;
	long free;

	shrink_store();
	free = free_blocks();
	copy = cp(fd);
	second = cp(copy);
	BETWEEN(free - free_blocks(), 2 * LENGTH / PAGE, 2 * LENGTH / PAGE + 16);
	EQUAL(counter("frames"), LENGTH / PAGE);
	snapshot_of(fd);
	use_up_store();
	rewrite(copy, LENGTH, 2);
	rewrite(fd, LENGTH, 3);
	rewrite(second, LENGTH, 4);
}

TEST(snapshots_leave_a_reservation_and_cost_it_once)
{
	int fd = named_file("a", 0), snapshots[4];
	long free;

	shrink_store();
	OK(fallocate(fd, 0, 0, LENGTH));
	if (store_device) {
		close(fd);
		mount_again();
		fd = OK(open("a", O_RDWR));
	}
	free = free_blocks();
	for (size_t i = 0; i < ARRAY_SIZE(snapshots); i++)
		snapshots[i] = snapshot_of(fd);
	BETWEEN(free - free_blocks(), LENGTH / PAGE, LENGTH / PAGE + 32);
	use_up_store();
	EQUAL(write_signal(map(snapshots[0], LENGTH, RW)), SIGBUS);
	rewrite(fd, LENGTH, 2);
}

TEST(removing_a_copy_returns_its_room_at_once)
{
	int fd = stamped_file("a", LENGTH);
	long free = free_blocks();

	close(cp(fd));
	EQUAL(free_blocks(), free);
}

TEST(fallocate_on_a_snapshot_reserves)
{
	int fd = stamped_file("a", LENGTH), whole = snapshot_of(fd), part = snapshot_of(fd);
	int lent = snapshot_of(fd), late = snapshot_of(fd);

	shrink_store();
	OK(fallocate(whole, 0, 0, LENGTH));
	EQUAL(counter("frames"), LENGTH / PAGE);
	OK(fallocate(part, 0, 0, MIB));
	OK(fallocate(has_features ? grant_of(lent, READ_WRITE) : lent, 0, 0, MIB));
	use_up_store();
	FAILS(fallocate(late, 0, 0, LENGTH), ENOSPC);
	rewrite(whole, LENGTH, 2);
	rewrite(part, MIB, 3);
	rewrite(lent, MIB, 4);
}

TEST_PERSISTENT(the_reserve_outlasts_the_mount)
{
	int fd = stamped_file("a", LENGTH), copy = named_file("b", 0);
	long free;

	OK(ioctl(copy, FICLONE, fd));
	free = free_blocks();
	close(fd);
	close(copy);
	mount_again();
	EQUAL(free_blocks(), free);
	use_up_store();
	rewrite(OK(open("a", O_RDWR)), LENGTH, 2);
	rewrite(OK(open("b", O_RDWR)), LENGTH, 3);
}

/* Two processes on each side, all on the same page at the same time. */
TEST(writers_race_for_the_last_block)
{
	int fds[2] = { stamped_file("a", LENGTH) }, *arrived = shared_word();
	pid_t writers[4];

	fds[1] = cp(fds[0]);
	shrink_store();
	use_up_store();
	for (int i = 0; i < 4; i++) {
		char *memory = map(fds[i % 2], LENGTH, RW);

		writers[i] = spawn();
		if (writers[i])
			continue;
		for (int page = 0; page < 512; page++) {
			peek(memory + page * PAGE);
			__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
			await(arrived, 4 * (page + 1));
			if (write_signal(memory + page * PAGE + i))
				*arrived = 1 << 30;
		}
		_exit(0);
	}
	for (int i = 0; i < 4; i++)
		join(writers[i]);
	EQUAL(*arrived, 4 * 512);
}

TEST_VOLATILE(a_clone_that_fails_changes_nothing)
{
	int fd = stamped_file("a", 40 * MIB), target = file_of(MIB, 't');
	char *memory = map(fd, 40 * MIB, RW);
	struct stat status;
	long free;

	shrink_store();
	free = free_blocks();
	OK(futimens(target, (struct timespec[]){ { 1, 0 }, { 1, 0 } }));
	FAILS(ioctl(target, FICLONE, fd), ENOSPC);
	OK(fstat(target, &status));
	EQUAL(status.st_size, MIB);
	EQUAL(status.st_mtime, 1);
	EQUAL(byte_at(target, 0), 't');
	EQUAL(free_blocks(), free);
	EQUAL(try_pin(memory, MIB), 0);
}

TEST(only_who_may_write_can_make_a_file_share)
{
	int fd = stamped_file("a", LENGTH);

	OK(fchmod(fd, 0644));
	IN_CHILD {
		int reader, copy;

		become(NOBODY);
		reader = OK(open("a", O_RDONLY));
		FAILS(ioctl(new_file(0), FICLONE, reader), EPERM);
		if (has_features)
			FAILS(try_grant(reader, MORSEL_READ | MORSEL_SNAPSHOT, 0, 0), EACCES);
		copy = snapshot_of(reader);
		EQUAL(counter("frames"), 2 * LENGTH / PAGE);
		check_stamps(map(copy, LENGTH, PROT_READ), LENGTH, PAGE, 1);
	}

	/* No template, while it is open for writing. */
	for (int mode = 0444; mode <= 0666; mode += 0222) {
		OK(fchmod(fd, mode));
		IN_CHILD {
			become(NOBODY);
			EQUAL(!ioctl(new_file(0), FICLONE, OK(open("a", O_RDONLY))), mode == 0666);
		}
	}
	OK(fchmod(fd, 0444));
	close(fd);
	IN_CHILD {
		become(NOBODY);
		cp(OK(open("a", O_RDONLY)));
		EQUAL(counter("frames"), LENGTH / PAGE);
	}
}

static void await_pin(char *memory)
{
	for (int tries = PATIENCE; try_pin(memory, MIB); usleep(10000))
		CHECK(--tries);
}

TEST_VOLATILE(sharing_ends_with_the_last_other_holder)
{
	int fd = stamped_file("a", LENGTH), first = cp(fd), second = snapshot_of(fd);
	char *memory = map(fd, LENGTH, RW);
	char *lent = map(has_features ? grant_of(fd, READ_WRITE) : fd, LENGTH, RW);
	long faults;

	stamp(memory, MIB, PAGE, 2);
	check_stamps(memory + MIB, LENGTH - MIB, PAGE, 1 + MIB);
	close(first);
	usleep(200000);
	EQUAL(try_pin(memory, MIB), -EFAULT);
	OK(ftruncate(second, 0));
	await_pin(memory);
	await_pin(lent);
	faults = counter("faults");
	stamp(memory, LENGTH, PAGE, 3);
	BETWEEN(counter("faults") - faults, 0, 1);
	EQUAL(counter("frames"), LENGTH / PAGE);
}

TEST_VOLATILE(cp_leaves_the_room_of_another_cgroup_alone)
{
	int fd = new_file(0);

	IN_CHILD {
		enter_cgroup("max");
		OK(fallocate(fd, 0, 0, LENGTH));
	}
	close(cp(fd));
	IN_CHILD {
		enter_cgroup("64M");
		close(cp(fd));
	}
	FAILS(ioctl(new_file(0), FICLONE, fd), EPERM);
	snapshot_of(fd);
}

TEST_VOLATILE(sharing_ends_for_a_copy_that_is_left_alone)
{
	int fd = stamped_file("a", LENGTH), copy = cp(fd), other = cp(fd);
	char *memory = map(copy, LENGTH, RW);

	close(fd);
	OK(unlink("a"));
	rewrite(other, LENGTH, 2);
	await_pin(memory);
	check_stamps(memory, LENGTH, PAGE, 1);
	EQUAL(counter("frames"), 2 * LENGTH / PAGE);
}

static void await_futex(pid_t child)
{
	char path[32], state[8] = "";

	sprintf(path, "/proc/%d/syscall", child);
	while (atoi(state) != SYS_futex) {
		int file = OK(open(path, O_RDONLY));

		OK(read(file, state, sizeof(state) - 1));
		close(file);
		usleep(10000);
	}
}

/* A child that sleeps on the first word at @offset, through a read-only mapping. */
static pid_t start_sleeper(int fd, size_t length, size_t offset)
{
	pid_t child = spawn();

	if (!child) {
		int *word = (int *)(map(fd, length, PROT_READ) + offset);

		OK(futex(word, FUTEX_WAIT, *word));
		_exit(0);
	}
	await_futex(child);
	return child;
}

static void wake_sleeper(int fd, size_t length, size_t offset, pid_t child)
{
	char *memory = map(fd, length, RW);

	memory[offset]++;
	EQUAL(futex(memory + offset, FUTEX_WAKE, 9), 1);
	join(child);
}

TEST(readers_of_copies_have_their_own_futexes)
{
	for (size_t length = 2 * PAGE; length <= LENGTH; length *= 32) {
		int fds[3] = { new_file(length) };
		pid_t sleepers[3];

		rewrite(fds[0], length, 1);
		fds[1] = cp(fds[0]);
		fds[2] = cp(fds[0]);
		for (int i = 2; i >= 0; i--)
			sleepers[i] = start_sleeper(fds[i], length, length / 2);
		for (int i = 0; i < 3; i++)
			wake_sleeper(fds[i], length, length / 2, sleepers[i]);
	}
}

TEST(a_mapping_of_a_copy_that_turns_read_only_has_its_own_futexes)
{
	int copy = cp(stamped_file("a", 2 * PAGE));
	pid_t child = spawn();

	if (!child) {
		char *memory = map(copy, 2 * PAGE, RW);
		int *word = (int *)(memory + PAGE), value = *word;

		OK(mprotect(memory, PAGE, PROT_READ));
		OK(mprotect(word, PAGE, PROT_READ));
		OK(futex(word, FUTEX_WAIT, value));
		_exit(0);
	}
	await_futex(child);
	wake_sleeper(copy, 2 * PAGE, PAGE, child);
}

TEST(a_reader_of_a_snapshot_is_woken_and_copies_nothing)
{
	int fd = stamped_file("a", LENGTH), snapshot = snapshot_of(fd);
	pid_t in_snapshot = start_sleeper(snapshot, LENGTH, 4 * MIB);
	pid_t in_source = start_sleeper(fd, LENGTH, 4 * MIB);

	EQUAL(counter("frames"), LENGTH / PAGE);
	wake_sleeper(snapshot, LENGTH, 4 * MIB, in_snapshot);
	wake_sleeper(fd, LENGTH, 4 * MIB, in_source);
}

enum look { BY_READ, BY_MAPPING, BY_GRANT, BY_WINDOW, BY_CLONE, SOURCE_FIRST, NR_LOOKS };

static char look_at(int fd, size_t offset, enum look how)
{
	if (!has_features && (how == BY_GRANT || how == BY_WINDOW))
		how = BY_MAPPING;
	switch (how) {
	case BY_MAPPING:
		return peek(map(fd, LENGTH, PROT_READ) + offset);
	case BY_GRANT:
		return byte_at(grant_of(fd, MORSEL_READ), offset);
	case BY_WINDOW:
		return peek(map(window_onto(fd, LENGTH, MORSEL_READ), LENGTH, PROT_READ) + offset);
	case BY_CLONE:
		return byte_at(OK(try_snapshot(fd, offset, PAGE)), 0);
	default:
		return byte_at(fd, offset);
	}
}

/* The pipe stands for I/O with a plain reference: what it has is where that I/O would land. */
TEST(io_in_flight_stays_with_the_source)
{
	for (enum look how = 0; how < NR_LOOKS; how++) {
		int fd = new_file(LENGTH), snapshot, end;
		char *memory = map(fd, LENGTH, RW) + 4 * MIB, *seen;
		uint64_t target;

		memset(memory, 'o', 2 * PAGE);
		target = frame_number(memory);
		end = put_in_pipe(memory);
		snapshot = snapshot_of(fd);
		if (how == SOURCE_FIRST)
			peek(memory);
		EQUAL(look_at(snapshot, 4 * MIB, how), 'o');
		*memory = 'n';
		EQUAL(frame_number(memory), target);
		EQUAL(drain(end), 'n');

		seen = map(snapshot, LENGTH, RW) + 4 * MIB;
		EQUAL(peek(seen), 'o');
		EQUAL(peek(seen + PAGE), peek(memory + PAGE));
		EQUAL(frame_number(seen + PAGE), frame_number(memory + PAGE));
	}
}
