// SPDX-License-Identifier: MIT
/* Snapshots: what they share, what they copy, and what each side sees. */
#include <linux/fs.h>
#include <sys/uio.h>

#include "harness.h"

static int clone_range(int to, size_t to_offset, int from, size_t from_offset, size_t length)
{
	struct file_clone_range range = { from, from_offset, length, to_offset };

	return ioctl(to, FICLONERANGE, &range);
}

/* Algorithm 3 of Mintel's thesis, on the first @used bytes of a mapping. */
static void check_copy_on_write(size_t length, size_t used)
{
	int fd = new_file(length);
	char *origin = memset(map(fd, length, RW), 0xaa, used);
	char *snapshot = map(OK(snapshot_mapped(origin, length)), length, RW);
	long frames = counter("frames");

	for (size_t at = 0; at < used; at += PAGE) {
		EQUAL(peek(origin + at), (char)0xaa);
		EQUAL(peek(snapshot + at), (char)0xaa);
		CHECK(frame_number(origin + at));
		EQUAL(frame_number(origin + at), frame_number(snapshot + at));
	}
	EQUAL(counter("frames"), frames);
	for (size_t at = 0; at < used; at += PAGE) {
		origin[at] = 0x55;
		EQUAL(peek(snapshot + at), (char)0xaa);
		EQUAL(peek(origin + at + 1), (char)0xaa);
		CHECK(frame_behind(origin + at) != frame_behind(snapshot + at));
	}
	/* The snapshot has the old frames to itself now, and need not copy. */
	memset(snapshot, 0x11, used);
	EQUAL(counter("frames"), frames + used / PAGE);
	EQUAL(peek(origin + used - PAGE), 0x55);
}

TEST(only_a_write_copies)
{
	check_copy_on_write(PAGE, PAGE);
	check_copy_on_write(2 * MIB, 2 * MIB);
	check_copy_on_write(5 * MIB, 5 * MIB);
	check_copy_on_write(GIB, 3 * MIB);
	check_copy_on_write(TIB, MIB);
}

TEST(tables_are_shared_and_frames_count_once)
{
	int fd = new_file(GIB), copy;
	long blocks, tables;

	stamp(map(fd, GIB, RW), 16 * MIB, PAGE, 1);
	blocks = free_blocks();
	tables = counter("tables");
	copy = snapshot_of(fd);
	EQUAL(counter("tables") - tables, 1);
	EQUAL(blocks - free_blocks(), store_device ? 1 + 8 : 0);
	EQUAL(stat_of(copy).frames, 16 * MIB / PAGE);
	EQUAL(stat_of(copy).tables, 1 + 8);
	close(copy);
	EQUAL(free_blocks(), blocks);
}

/* Each way to change a file, once on the origin and once on the snapshot. */
TEST(neither_side_changes_the_other)
{
	enum { STORE, FILL, WRITE, SYSCALL, PUNCH, CUT, RESERVE, PROTECT, CHILD, EXEC, WAYS };

	for (int i = 0; i < 2 * WAYS; i++) {
		int way = i / 2, fds[2] = { new_file(GIB) }, changed;
		char *maps[2] = { map(fds[0], GIB, RW) }, *memory, *other;

		stamp(maps[0], 3 * MIB, PAGE, 1);
		fds[1] = snapshot_of(fds[0]);
		maps[1] = map(fds[1], GIB, RW);
		changed = fds[i % 2];
		memory = maps[i % 2];
		other = maps[!(i % 2)];
		check_stamps(memory, 3 * MIB, PAGE, 1);
		check_stamps(other, 3 * MIB, PAGE, 1);

		if (way == STORE)
			memory[MIB] = 'x';
		if (way == FILL)
			memory[3 * MIB] = 'x';
		if (way == WRITE)
			EQUAL(pwrite(changed, "xxxx", 4, 3 * MIB - 2), 4);
		if (way == SYSCALL)
			EQUAL(pread(changed, memory + MIB, 8, 0), 8);
		if (way == PUNCH)
			OK(punch(changed, MIB + 1, MIB + PAGE));
		if (way == CUT)
			OK(ftruncate(changed, MIB + 1));
		if (way == RESERVE)
			OK(fallocate(changed, 0, 0, 4 * MIB));
		if (way == PROTECT || way == EXEC) {
			OK(mprotect(memory, GIB, PROT_READ | (way == EXEC ? PROT_EXEC : 0)));
			peek(memory + MIB);
			OK(mprotect(memory, GIB, RW | (way == EXEC ? PROT_EXEC : 0)));
			memory[MIB] = 'x';
		}
		if (way == CHILD) {
			IN_CHILD {
				memory[MIB] = 'x';
			}
			EQUAL(peek(memory + MIB), 'x');
		}

		EQUAL(stat_of(fds[!(i % 2)]).frames, 3 * MIB / PAGE);
		check_stamps(other, 3 * MIB, PAGE, 1);
		EQUAL(peek(other + 3 * MIB - 1) + peek(other + 3 * MIB), 0);
		check_stamps(memory, MIB, PAGE, 1);
	}
}

TEST(every_mapper_sees_the_copy)
{
	int fd = new_file(GIB);
	char *writer = map(fd, GIB, RW), *others[4] = {
		map(fd, GIB, RW), map(fd, GIB, PROT_READ), map(fd, MIB, RW),
		map_at(fd, 0, GIB, PROT_READ, MAP_PRIVATE),
	};

	*writer = 'a';
	snapshot_of(fd);
	for (char byte = 'a'; byte < 'd'; byte++) {
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			EQUAL(peek(others[i]), byte);
		*writer = byte + 1;
		snapshot_of(fd);
	}
}

TEST_VOLATILE(copying_detaches_nobody)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);

	stamp(memory, 2 * MIB, PAGE, 1);
	snapshot_of(fd);
	*memory = 0;
	peek(reader);
	EQUAL(stat_of(fd).attachments, 2);
	/* Not all of it: the end of sharing does detach. */
	stamp(memory, MIB, PAGE, 2);
	EQUAL(stat_of(fd).attachments, 2);
	check_stamps(reader, MIB, PAGE, 2);
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST(a_chain_goes_in_any_order)
{
	enum { DEPTH = 200 };
	uint64_t random = test_seed();
	int chain[DEPTH] = { new_file(4 * MIB) };
	long blocks = free_blocks();

	OK(fallocate(chain[0], 0, 0, 4 * MIB));
	for (int i = 1; i < DEPTH; i++) {
		chain[i] = snapshot_of(chain[i - 1]);
		EQUAL(pwrite(chain[i], "x", 1, i * 5 * PAGE), 1);
	}
	EQUAL(counter("frames"), 1024 + DEPTH - 1);

	for (int left = DEPTH; left;) {
		int i = next_random(&random) % DEPTH;
		char *memory;

		if (chain[i] < 0)
			continue;
		memory = map(chain[i], 4 * MIB, PROT_READ);
		for (int page = 1; page < DEPTH; page++)
			EQUAL(memory[page * 5 * PAGE], page <= i ? 'x' : 0);
		OK(munmap(memory, 4 * MIB));
		close(chain[i]);
		chain[i] = -1;
		left--;
	}
	EQUAL(free_blocks(), blocks);
}

TEST(rolling_back_changes_what_all_see)
{
	int fd = new_file(GIB), *step = shared_word(), saved;
	char *memory = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);
	pid_t child;

	stamp(memory, 4 * MIB, PAGE, 1);
	saved = snapshot_of(fd);
	stamp(memory, 8 * MIB, PAGE, 2);
	child = spawn();
	check_stamps(reader, 8 * MIB, PAGE, 2);
	if (child) {
		await(step, 1);
		OK(ioctl(fd, FICLONE, saved));
		EQUAL(counter("frames"), 1024);
	}
	__atomic_add_fetch(step, 1, __ATOMIC_SEQ_CST);
	await(step, 2);
	check_stamps(reader, 4 * MIB, PAGE, 1);
	check_stamps(memory, 4 * MIB, PAGE, 1);
	EQUAL(peek(reader + 6 * MIB), 0);
	if (child)
		join(child);
}

/* A walker that is inside the destination's tables finds the source's leaf there. */
TEST(a_racing_write_to_the_destination_never_reaches_the_source)
{
	int from = new_file(GIB), to = new_file(GIB);
	char *source = map(from, GIB, RW), *memory = map(to, GIB, RW);
	struct iovec here = { "x", 1 }, there = { memory + 4 * MIB, 1 };
	pid_t child = spawn();

	while (!child)
		EQUAL(process_vm_writev(getppid(), &here, 1, &there, 1, 0), 1);
	for (int round = 0; round < 500; round++) {
		source[4 * MIB] = 's';
		OK(ioctl(to, FICLONE, from));
		usleep(100);
		EQUAL(peek(source + 4 * MIB), 's');
	}
	kill_child(child);
}

TEST(ranges_at_any_page)
{
	static const size_t cases[][3] = {
		{ 0, 0, PAGE }, { 2 * MIB, 4 * MIB, 2 * MIB }, { PAGE, 3 * PAGE, 5 * MIB },
		{ 2 * MIB - PAGE, 2 * MIB - PAGE, 2 * MIB + 2 * PAGE },
	};
	int from = new_file(8 * MIB);
	char *source = map(from, 8 * MIB, RW);

	stamp(source, 8 * MIB, PAGE, 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t to_offset = cases[i][0], from_offset = cases[i][1], length = cases[i][2];
		size_t end = to_offset + length;
		int to = new_file(8 * MIB);
		char *memory = map(to, 8 * MIB, RW);

		stamp(memory, 8 * MIB, PAGE, GIB);
		OK(clone_range(to, to_offset, from, from_offset, length));
		check_stamps(memory, to_offset, PAGE, GIB);
		check_stamps(memory + to_offset, length, PAGE, from_offset);
		check_stamps(memory + end, 8 * MIB - end, PAGE, GIB + end);
		EQUAL(stat_of(to).frames, 8 * MIB / PAGE);
		memset(memory, 0, 8 * MIB);
	}
	check_stamps(source, 8 * MIB, PAGE, 0);

	OK(clone_range(from, 4 * MIB, from, 0, 4 * MIB));
	stamp(source, 4 * MIB, PAGE, 9);
	check_stamps(source + 4 * MIB, 4 * MIB, PAGE, 0);
	OK(clone_range(from, 200 * TIB, from, 0, PAGE));
	EQUAL(stat_of(from).length, 200 * TIB + PAGE);
}

TEST(bad_requests_change_nothing)
{
	struct morsel_snapshot_arg arg = { .size = sizeof(arg), .start = 1 };
	int fd = new_file(4 * MIB), odd = new_file(5), reader = OK(reopen(fd, O_RDONLY));
	char *memory = map(fd, 4 * MIB, RW);

	stamp(memory, 4 * MIB, PAGE, 1);
	FAILS(clone_range(fd, PAGE, fd, 0, 2 * PAGE), EINVAL);
	FAILS(clone_range(fd, 1, odd, 0, 0), EINVAL);
	FAILS(ioctl(fd, FICLONE, odd), EINVAL);
	FAILS(ioctl(reader, FICLONE, new_file(PAGE)), EBADF);
	FAILS(ioctl(fd, FICLONE, OK(memfd_create("other", 0))), EXDEV);
	FAILS(ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg), EINVAL);
	FAILS(snapshot_mapped(memory, 0), EINVAL);
	FAILS(snapshot_mapped(shared_word(), PAGE), EFAULT);
	FAILS(snapshot_mapped(map_at(fd, 0, PAGE, RW, MAP_PRIVATE), PAGE), EFAULT);
	FAILS(snapshot_mapped(memory, -PAGE), EFAULT);
	check_stamps(memory, 4 * MIB, PAGE, 1);

	/* Pieces of one run will do, but not a run with a jump in it. */
	OK(mprotect(memory + MIB, PAGE, PROT_READ));
	check_stamps(map(OK(snapshot_mapped(memory + PAGE, 2 * MIB)), 2 * MIB, RW), 2 * MIB, PAGE,
		     1 + PAGE);
	OK(mmap(memory + MIB, PAGE, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	FAILS(snapshot_mapped(memory, 2 * MIB), EFAULT);

	arg.start = 0;
	OK(chmod(".", 0755));
	become(NOBODY);
	FAILS(ioctl(reader, MORSEL_IOC_SNAPSHOT, &arg), EACCES);
}

TEST(diff_lists_what_changed)
{
	struct morsel_range ranges[4];
	struct morsel_diff_arg arg = { sizeof(arg), .count = 2, .ranges = (uintptr_t)ranges };
	int fd = new_file(TIB);
	char *memory = map(fd, TIB, RW);

	stamp(memory, 8 * MIB, PAGE, 1);
	arg.other = snapshot_of(fd);
	check_stamps(memory, 8 * MIB, PAGE, 1);
	OK(ioctl(fd, MORSEL_IOC_DIFF, &arg));
	EQUAL(arg.count, 0);

	memset(memory + 2 * MIB - 1, 1, 2);
	OK(punch(arg.other, 5 * MIB, 3 * PAGE));
	EQUAL(pwrite(fd, "x", 1, 8 * TIB), 1);
	arg.offset = 0;
	arg.count = 2;
	OK(ioctl(fd, MORSEL_IOC_DIFF, &arg));
	EQUAL(arg.count, 2);
	arg.ranges += 2 * sizeof(*ranges);
	OK(ioctl(fd, MORSEL_IOC_DIFF, &arg));
	EQUAL(arg.count, 1);
	CHECK(ranges[0].offset == 2 * MIB - PAGE && ranges[0].length == 2 * PAGE);
	CHECK(ranges[1].offset == 5 * MIB && ranges[1].length == 3 * PAGE);
	CHECK(ranges[2].offset == 8 * TIB && ranges[2].length == PAGE);

	arg.other = OK(memfd_create("other", 0));
	FAILS(ioctl(fd, MORSEL_IOC_DIFF, &arg), EXDEV);
	arg.other = OK(reopen(fd, O_WRONLY));
	FAILS(ioctl(fd, MORSEL_IOC_DIFF, &arg), EBADF);
}

#define COUNTERS	16
#define SPACING		(3 * MIB / 4)

/* Counts up, through cells in many tables: at any instant they differ by one step. */
static void *count_up(void *memory)
{
	for (uint64_t count = 1;; count++)
		for (int i = 0; i < COUNTERS; i++)
			*(volatile uint64_t *)(memory + i * SPACING) = count;
	return NULL;
}

static uint64_t check_instant(const char *memory)
{
	uint64_t first = *(uint64_t *)memory, last = first;

	for (int i = 1; i < COUNTERS; i++) {
		uint64_t count = *(uint64_t *)(memory + i * SPACING);

		if (count > last || count + 1 < first)
			FAIL("cell %d is %lu after %lu; the first is %lu", i, count, last, first);
		last = count;
	}
	return first;
}

TEST(the_cut_is_atomic_under_writers)
{
	size_t length = COUNTERS * SPACING - MIB / 2;
	int fd = new_file(length);
	char *memory = map(fd, length, RW);
	uint64_t reached[2] = { 0 };
	pthread_t thread;

	if (!spawn())
		count_up(memory + 8);
	EQUAL(pthread_create(&thread, NULL, count_up, memory), 0);

	for (int round = 0; round < 60 || reached[0] < 100 || reached[1] < 100; round++) {
		int copy = snapshot_of(fd);
		char *cut = map(copy, length, PROT_READ);

		for (int writer = 0; writer < 2; writer++)
			reached[writer] = check_instant(cut + 8 * writer);
		usleep(round % 8 * 3000);
		for (int writer = 0; writer < 2; writer++)
			EQUAL(check_instant(cut + 8 * writer), reached[writer]);
		OK(munmap(cut, length));
		close(copy);
	}
}

TEST_VOLATILE(a_clone_that_does_not_fit_leaves_no_leaf_tables)
{
	int from = new_file(0), to = new_file(GIB);
	long blocks;

	remount("size=4m");
	for (int i = 0; i < 400; i++)
		EQUAL(pwrite(from, "x", 1, i * 2 * MIB + PAGE), 1);
	OK(ftruncate(from, 800 * MIB));
	EQUAL(pwrite(to, "x", 1, GIB - 1), 1);
	blocks = free_blocks();
	FAILS(snapshot_into(to, PAGE, from, 0, 800 * MIB), ENOSPC);
	EQUAL(free_blocks(), blocks);
	EQUAL(stat_of(to).tables, 2);
}

TEST_VOLATILE(a_full_store_damages_no_snapshot)
{
	int fd = new_file(4 * MIB), spare = new_file(0), far = new_file(TIB), copy;
	char *memory = map(fd, 4 * MIB, RW);

	remount("size=12m");
	stamp(memory, 4 * MIB, PAGE, 1);
	copy = snapshot_of(fd);
	stamp(memory, MIB, PAGE, 3);
	EQUAL(pwrite(far, "k", 1, TIB - 1), 1);
	for (int filler = 0; filler < 8; filler++)
		for (int small = new_file(0); write(small, memory, PAGE) > 0;)
			;
	EQUAL(free_blocks(), 0);

	stamp(memory, MIB, PAGE, 2);
	EQUAL(write_signal(memory + MIB), SIGBUS);
	FAILS(pwrite(fd, "x", 1, 3 * MIB), ENOSPC);
	FAILS(ftruncate(fd, 3 * MIB + 1), ENOSPC);
	FAILS(punch(fd, MIB, MIB + 1), ENOSPC);
	FAILS(fallocate(fd, FALLOC_FL_UNSHARE_RANGE, 0, 4 * MIB), ENOSPC);
	FAILS(ioctl(spare, FICLONE, fd), ENOSPC);
	FAILS(ioctl(far, FICLONE, fd), ENOSPC);
	EQUAL(stat_of(spare).length + stat_of(spare).frames, 0);
	EQUAL(stat_of(far).frames, 1);
	check_stamps(memory + MIB, 3 * MIB, PAGE, 1 + MIB);

	/* Giving space back, and rolling back, need none. */
	OK(punch(fd, 3 * MIB, PAGE));
	OK(snapshot_into(fd, 0, copy, 0, 0));
	check_stamps(memory, 4 * MIB, PAGE, 1);
	check_stamps(map(copy, 4 * MIB, PROT_READ), 4 * MIB, PAGE, 1);
}
