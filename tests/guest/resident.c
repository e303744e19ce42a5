// SPDX-License-Identifier: MIT
/* Memory is counted where Linux looks, and nothing escapes the limits of a store. */
#include <sys/statvfs.h>

#include "interface.h"
#include "lending.h"

/* Linux's counters and ours go in batches. */
#define SLACK_KIB	1536

static long rss_kib(void)
{
	return read_field("/proc/self/status", "RssShmem:");
}

#define CHECK_KIB(kib, bytes)	BETWEEN((kib) - (long)((bytes) / KIB), -SLACK_KIB, SLACK_KIB)

/* @hog runs out of memory in a cgroup where others are larger than it was at first. */
static void check_only_the_hog_dies(void (*hog)(void))
{
	int *ready = shared_word(), status;
	pid_t others[3], child;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		others[i] = spawn();
		if (!others[i]) {
			enter_cgroup("64M");
			memset(map_at(-1, 0, 4 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS), 1, 4 * MIB);
			++*ready;
			pause();
		}
		await(ready, i + 1);
	}
	child = spawn();
	if (!child) {
		enter_cgroup("64M");
		hog();
		_exit(0);
	}
	OK(waitpid(child, &status, 0));
	EQUAL(status, SIGKILL);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		EQUAL(waitpid(others[i], NULL, WNOHANG), 0);
		kill_child(others[i]);
	}
}

static void fill_densely(void)
{
	stamp(map(new_file(GIB), GIB, RW), GIB, PAGE, 1);
}

static void fill_sparsely(void)
{
	stamp(map(new_file(64 * GIB), 64 * GIB, RW), 64 * GIB, 2 * MIB, 1);
}

static void read_holes(void)
{
	char *memory = map(new_file(GIB), GIB, PROT_READ);

	for (size_t at = 0; at < GIB; at += PAGE)
		peek(memory + at);
}

#define HELD	(32 * MIB)

/* Touch all of @memory, and then take what is left of the cgroup as anonymous memory. */
static void use_and_overflow(char *memory)
{
	stamp(memory, HELD, PAGE, 1);
	CHECK_KIB(rss_kib(), HELD);
	memset(map_at(-1, 0, HELD, RW, MAP_PRIVATE | MAP_ANONYMOUS), 1, HELD);
}

static void reserve_first(void)
{
	int fd = new_file(0);

	OK(fallocate(fd, 0, 0, HELD));
	use_and_overflow(map(fd, HELD, RW));
}

static void reserve_while_mapped(void)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	*memory = 1;
	OK(fallocate(fd, 0, 0, HELD));
	use_and_overflow(memory);
}

static void write_first(void)
{
	static char block[2000];
	int fd = new_file(0);

	for (size_t at = 0; at < HELD; at += sizeof(block))
		EQUAL(write(fd, block, sizeof(block)), sizeof(block));
	use_and_overflow(map(fd, HELD, RW));
}

static void map_twice(void)
{
	int fd = new_file(HELD);
	char *memory = map(fd, HELD, RW);

	stamp(memory, HELD, PAGE, 1);
	OK(munmap(memory, HELD));
	use_and_overflow(map(fd, HELD, RW));
}

static void fill_through_a_window(void)
{
	stamp(map(window_onto(new_file(GIB), GIB, READ_WRITE), GIB, RW), GIB, PAGE, 1);
}

static void grow_window_tables(void)
{
	int window = new_window(64 * GIB), member = file_of(PAGE, 1);
	char *memory = map(window, 64 * GIB, PROT_READ);

	for (size_t at = 0; at < 64 * GIB; at += 2 * MIB) {
		OK(place(window, at, PAGE, member, 0, MORSEL_READ));
		peek(memory + at);
	}
}

TEST_VOLATILE_LIKE_TMPFS(the_oom_killer_takes_who_fills_a_file)
{
	check_only_the_hog_dies(fill_densely);
	check_only_the_hog_dies(fill_sparsely);
	check_only_the_hog_dies(read_holes);
	if (has_huge_leaves())
		remount("huge=always");
	check_only_the_hog_dies(fill_densely);
}

TEST_VOLATILE_LIKE_TMPFS(the_oom_killer_takes_who_has_filled_a_file_and_maps_it)
{
	check_only_the_hog_dies(reserve_first);
	check_only_the_hog_dies(reserve_while_mapped);
	check_only_the_hog_dies(write_first);
	check_only_the_hog_dies(map_twice);
	if (has_huge_leaves())
		remount("huge=always");
	check_only_the_hog_dies(reserve_first);
}

TEST_VOLATILE(a_pool_counts_for_its_maker_and_a_file_not_for_its_users)
{
	int pooled = new_file(GIB), reserved = new_file(0);

	OK(fallocate(reserved, 0, 0, HELD));
	IN_CHILD {
		peek(map(reserved, HELD, RW));
		CHECK_KIB(rss_kib(), 0);
	}
	OK(set_pool(pooled, HELD / PAGE));
	OK(fallocate(pooled, 0, 0, PAGE));
	peek(map(pooled, GIB, RW));
	CHECK_KIB(rss_kib(), HELD);
}

TEST_VOLATILE(the_oom_killer_takes_who_fills_a_window)
{
	check_only_the_hog_dies(fill_through_a_window);
	check_only_the_hog_dies(grow_window_tables);
}

TEST_VOLATILE_LIKE_TMPFS(rss_follows_the_frames)
{
	int fd = new_file(64 * MIB);
	char *memory = map(fd, 64 * MIB, RW);

	stamp(memory, 64 * MIB, PAGE, 1);
	CHECK_KIB(rss_kib(), 64 * MIB);
	for (size_t at = MIB; at < 64 * MIB; at += 2 * MIB)
		OK(mprotect(memory + at, PAGE, PROT_READ));
	OK(mprotect(memory, 64 * MIB, RW));
	CHECK_KIB(rss_kib(), 64 * MIB);
	/* Its pieces have not merged, so mremap() needs a new one. */
	if (has_guard_regions()) {
		OK(munmap(memory, 64 * MIB));
		memory = map(fd, 64 * MIB, RW);
		check_stamps(memory, 64 * MIB, PAGE, 1);
	}
	memory = (char *)OK(mremap(memory, 64 * MIB, 64 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
				   reserve_aligned(64 * MIB, GIB)));
	CHECK_KIB(rss_kib(), 64 * MIB);
	IN_CHILD {
		peek(memory);
		CHECK_KIB(rss_kib(), 0);
	}
	IN_CHILD
		OK(punch(fd, 0, 16 * MIB));
	CHECK_KIB(rss_kib(), 48 * MIB);
	OK(madvise(memory + 16 * MIB, 16 * MIB, MADV_DONTNEED));
	CHECK_KIB(rss_kib(), 32 * MIB);
	OK(munmap(memory, 48 * MIB));
	CHECK_KIB(rss_kib(), 16 * MIB);
	OK(munmap(memory + 48 * MIB, 16 * MIB));
	CHECK_KIB(rss_kib(), 0);
}

TEST_VOLATILE_LIKE_TMPFS(guard_pages_take_nothing_else_from_the_rss)
{
	char *memory = map(new_file(64 * MIB), 64 * MIB, RW);

	stamp(memory, 64 * MIB, PAGE, 1);
	for (size_t at = 8 * MIB; at < 64 * MIB; at += 8 * MIB)
		OK(munmap(memory + at, PAGE));
	CHECK_KIB(rss_kib(), 64 * MIB);
	check_stamps(memory, 8 * MIB, PAGE, 1);
	OK(munmap(memory, 16 * MIB));
	CHECK_KIB(rss_kib(), 48 * MIB);
}

TEST_VOLATILE(copies_count_in_the_rss_once)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	stamp(memory, 16 * MIB, PAGE, 1);
	stamp(map(snapshot_of(fd), GIB, RW), 8 * MIB, PAGE, 2);
	CHECK_KIB(rss_kib(), 24 * MIB);
	stamp(memory, 16 * MIB, PAGE, 3);
	CHECK_KIB(rss_kib(), 24 * MIB);
}

static long shmem_kib(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	return read_field("/proc/meminfo", "Shmem:");
}

TEST_VOLATILE_LIKE_TMPFS(frames_show_as_shmem)
{
	long before = shmem_kib();
	int fd = new_file(48 * MIB);

	enter_cgroup("max");
	stamp(map(fd, 16 * MIB, RW), 16 * MIB, PAGE, 1);
	OK(fallocate(fd, 0, 16 * MIB, 16 * MIB));
	if (has_huge_leaves())
		remount("huge=always");
	OK(fallocate(new_file(0), 0, 0, 16 * MIB));
	CHECK_KIB(shmem_kib() - before, 48 * MIB);
	CHECK_KIB(read_field(TEST_CGROUP "/memory.stat", "shmem ") / (long)KIB, 48 * MIB);
	OK(ftruncate(fd, 0));
	CHECK_KIB(shmem_kib() - before, 16 * MIB);
}

static size_t available(void)
{
	struct statvfs store;

	OK(statvfs(".", &store));
	return store.f_bavail * store.f_bsize;
}

TEST_VOLATILE_LIKE_TMPFS(a_store_holds_as_much_data_as_its_size)
{
	int fd = new_file(64 * MIB + PAGE);
	char *memory = map(fd, 64 * MIB + PAGE, RW), name[16];

	remount("size=64m");
	stamp(memory, 64 * MIB, PAGE, 1);
	check_stamps(map(fd, 64 * MIB, PROT_READ), 64 * MIB, PAGE, 1);
	EQUAL(write_signal(memory + 64 * MIB), SIGBUS);
	OK(ftruncate(fd, 0));

	remount("size=4m");
	for (int i = 0; i < 512; i++) {
		sprintf(name, "%d", i);
		fd = named_file(name, 0);
		OK(fallocate(fd, 0, 0, 2 * PAGE));
		close(fd);
	}
	EQUAL(available(), 0);
}

TEST_LIKE_TMPFS(what_is_available_can_be_reserved)
{
	int sparse = new_file(TIB);

	if (!store_device)
		remount("size=64m");
	for (size_t at = 0; at < 100 * GIB; at += GIB)
		EQUAL(pwrite(sparse, "x", 1, at), 1);
	OK(fallocate(new_file(0), 0, TIB - MIB, available()));
	BETWEEN(available(), 0, 16 * PAGE);
}

TEST_VOLATILE(sparse_files_stay_bounded)
{
	int fd = new_file(MORSEL_MAX_LENGTH);
	size_t at = 0;

	remount("size=4m");
	while (pwrite(fd, "x", 1, at) == 1)
		at += GIB;
	EQUAL(errno, ENOSPC);
	BETWEEN(counter("frames") + counter("tables"), 512, 1024);
	EQUAL(available(), 0);
}

TEST_VOLATILE(windows_count_against_the_unnamed_store)
{
	int window = new_window(TIB), member = file_of(PAGE, 1);
	char *memory = map(window, TIB, PROT_READ);
	struct statvfs store;
	size_t at = 0;

	OK(fstatvfs(window, &store));
	while (!place(window, at, PAGE, member, 0, MORSEL_READ) && !read_signal(memory + at))
		at += 2 * MIB;
	BETWEEN(counter("tables"), store.f_blocks / 4, store.f_blocks / 2 + 16);
	OK(fstatvfs(window, &store));
	EQUAL(store.f_bavail, 0);
}

TEST_VOLATILE(interfaces_count_against_the_files_of_a_store)
{
	struct morsel_interface_arg arg = { .size = sizeof(arg), .backing = -1 };
	int fd = new_file(MIB), last;

	remount("nr_inodes=20");
	OK(ioctl(fd, MORSEL_IOC_OPEN_INTERFACE, &arg));
	last = OK(ioctl(fd, MORSEL_IOC_OPEN_INTERFACE, &arg));
	FAILS(ioctl(fd, MORSEL_IOC_OPEN_INTERFACE, &arg), ENOSPC);
	close(last);
	OK(ioctl(fd, MORSEL_IOC_OPEN_INTERFACE, &arg));
}
