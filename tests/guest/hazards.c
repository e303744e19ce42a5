// SPDX-License-Identifier: MIT
/*
 * The paths of Linux that meet a shared table; docs/safety.md lists them.
 *
 * Each test lets one path loose on a victim's mappings, at every order, writable
 * and read-only, and private. A witness has the same tables attached, and must not notice.
 */
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <sys/pidfd.h>
#include <sys/swap.h>
#include <sys/syscall.h>

#include "huge.h"

#define DATA	(2 * MIB)
#define STRIDE	(16 * PAGE)

#define MADV_SOFT_OFFLINE_PAGE	101
#define SYS_MSEAL		462

struct victim {
	char *memory;
	size_t length;
	int prot;
	int fd;
	bool is_private;
};

static long faults_to_touch(char *writer, char *reader)
{
	long before = minor_faults();

	for (size_t at = 0; at < DATA; at += STRIDE)
		*(volatile char *)(writer + at) = peek(reader + at);
	return minor_faults() - before;
}

static void expose_one(void (*path)(struct victim *), size_t length, int prot, int flags)
{
	struct victim victim = { NULL, length, prot, new_file(length), flags == MAP_PRIVATE };
	char *writer = map(victim.fd, length, RW), *reader = map(victim.fd, length, PROT_READ);
	uint64_t frame;

	/* Otherwise fork would detach a slot of order 3. */
	OK(madvise(writer, length, MADV_DONTFORK));
	OK(madvise(reader, length, MADV_DONTFORK));
	/* A private mapping may attach only full leaf tables. */
	if (victim.is_private)
		OK(fallocate(victim.fd, 0, 0, DATA));
	stamp(writer, DATA, STRIDE, 1);
	check_stamps(reader, DATA, STRIDE, 1);
	frame = frame_number(writer);
	IN_CHILD {
		victim.memory = map_at(prot == RW ? victim.fd : OK(reopen(victim.fd, O_RDONLY)), 0,
				       length, prot, flags);
		check_stamps(victim.memory, DATA, STRIDE, 1);
		EQUAL(stat_of(victim.fd).attachments, 3);
		EQUAL(is_huge(victim.memory), on_huge);
		path(&victim);
		if (victim.memory)
			check_stamps(victim.memory, DATA, STRIDE, 1);
	}

	EQUAL(stat_of(victim.fd).attachments, 2);
	/* A 2 MiB entry that was cleared would cost only one fault. */
	EQUAL(frame_number(writer), frame);
	EQUAL(frame_number(reader), frame);
	EQUAL(is_huge(writer) + is_huge(reader), 2 * on_huge);
	/* Fork's own copy-on-write may cost a fault or two; a damaged table costs 32. */
	BETWEEN(faults_to_touch(writer, reader), 0, 4);
	check_stamps(writer, DATA, STRIDE, 1);
	EQUAL(frame_number(writer), frame);
	EQUAL(write_signal(reader), SIGSEGV);
	OK(munmap(writer, length));
	OK(munmap(reader, length));
}

static void expose(void (*path)(struct victim *))
{
	for (size_t length = 2 * MIB; length <= TIB; length *= 512) {
		expose_one(path, length, RW, MAP_SHARED);
		expose_one(path, length, PROT_READ, MAP_SHARED);
	}
	expose_one(path, 2 * MIB, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	expose_one(path, GIB, RW, MAP_PRIVATE);
}

#define HAZARD(name)						\
	static void name##_path(struct victim *victim);		\
	TEST(name)						\
	{							\
		expose(name##_path);				\
	}							\
	static void name##_path(struct victim *victim)

HAZARD(unmap)
{
	OK(munmap(victim->memory, victim->length));
	EQUAL(read_signal(victim->memory), SIGSEGV);
	victim->memory = NULL;
}

HAZARD(map_over)
{
	OK(mmap(victim->memory, victim->length, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED |
		MAP_NORESERVE, -1, 0));
	memset(victim->memory, 0, DATA);
	victim->memory = NULL;
}

HAZARD(exec)
{
	OK(execl("/bin/true", "true", NULL));
}

static bool leaves_flushes_to_linux(void)
{
	int fd = OK(open("/sys/module/morselfs/parameters/linux_flushes", O_RDONLY));

	return byte_at(fd, 0) == 'Y';
}

/* The same path as the OOM reaper's. On our CPU, the child cannot exit before us. */
HAZARD(reap)
{
	/* A mapping of a read-only descriptor counts as private too. */
	bool is_reaped = victim->is_private || victim->prot != RW;
	int *ready = shared_word(), pidfd;
	pid_t child;

	stay_on_this_cpu();
	child = spawn();
	if (!child) {
		check_stamps(victim->memory, DATA, STRIDE, 1);
		*ready = 1;
		for (;;)
			pause();
	}
	await(ready, 1);
	/* Fork has detached a slot of order 3. */
	peek(victim->memory);
	pidfd = OK(pidfd_open(child, 0));
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	OK(kill(child, SIGKILL));
	if (is_reaped && leaves_flushes_to_linux()) {
		FAILS(syscall(SYS_process_mrelease, pidfd, 0), EAGAIN);
		EQUAL(stat_of(victim->fd).attachments, 4);
	} else {
		OK(syscall(SYS_process_mrelease, pidfd, 0));
		EQUAL(stat_of(victim->fd).attachments, is_reaped ? 3 : 4);
	}
	OK(waitpid(child, NULL, 0));
}

HAZARD(dontneed)
{
	OK(madvise(victim->memory + MIB, PAGE, MADV_DONTNEED));
	EQUAL(stat_of(victim->fd).attachments, 2);
}

HAZARD(move)
{
	char *to = reserve_aligned(victim->length, victim->length);

	victim->memory = (char *)OK(mremap(victim->memory, victim->length, victim->length,
					   MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

HAZARD(split)
{
	OK(madvise(victim->memory + MIB, PAGE, MADV_RANDOM));
	/* With THP, Linux calls the notifier in case it has an entry to split. */
	if (has_thp())
		EQUAL(stat_of(victim->fd).attachments, 2);
	OK(munmap(victim->memory + MIB + PAGE, PAGE));
}

/* Between two leaf tables Linux calls no notifier. A mapping that loses VM_MIXEDMAP detaches. */
HAZARD(split_between_tables)
{
	OK(madvise(victim->memory, 2 * MIB, MADV_RANDOM));
	EQUAL(stat_of(victim->fd).attachments,
	      victim->length > GIB && victim->prot == RW && !on_huge && has_wide_slots() &&
	      !has_guard_regions() ? 2 : 3);
}

HAZARD(seal)
{
	OK(syscall(SYS_MSEAL, victim->memory + MIB, PAGE, 0));
	FAILS(munmap(victim->memory, victim->length), EPERM);
}

static void protect_path(struct victim *victim)
{
	OK(mprotect(victim->memory, victim->length, PROT_NONE));
	EQUAL(read_signal(victim->memory), SIGSEGV);
	OK(mprotect(victim->memory, victim->length, PROT_READ));
}

/* A writer's slot of order 3 detaches the witness too, so that KVM hears of it. */
TEST(protect)
{
	expose_one(protect_path, 2 * MIB, RW, MAP_SHARED);
	expose_one(protect_path, GIB, RW, MAP_SHARED);
	expose_one(protect_path, TIB, PROT_READ, MAP_SHARED);
	expose_one(protect_path, GIB, RW, MAP_PRIVATE);
}

HAZARD(fork_after_keeponfork)
{
	OK(madvise(victim->memory, victim->length, MADV_KEEPONFORK));
	IN_CHILD {
		EQUAL(frame_number(victim->memory), 0);
		OK(madvise(victim->memory, victim->length, MADV_KEEPONFORK));
		check_stamps(victim->memory, DATA, STRIDE, 1);
		IN_CHILD {
			EQUAL(frame_number(victim->memory), 0);
		}
	}
}

HAZARD(soft_dirty)
{
	write_text("/proc/self/clear_refs", "4");
	EQUAL(write_signal(victim->memory + 8), victim->prot == RW ? 0 : SIGSEGV);
}

HAZARD(clear_accessed)
{
	write_text("/proc/self/clear_refs", "1");
	write_text("/proc/self/clear_refs", "3");
}

HAZARD(reclaim)
{
	OK(madvise(victim->memory, DATA, MADV_COLD));
	OK(madvise(victim->memory, DATA, MADV_PAGEOUT));
}

HAZARD(unmap_the_neighbours)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	char *sides[2] = { victim->memory - PAGE, victim->memory + victim->length };

	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		if (mmap(sides[i], PAGE, RW, flags, -1, 0) == MAP_FAILED)
			continue;
		*sides[i] = 1;
		OK(munmap(sides[i], PAGE));
	}
	EQUAL(stat_of(victim->fd).attachments, 3);
}

HAZARD(migrate)
{
	unsigned long nodes = 1;
	void *page = victim->memory;
	int node = 0, status;

	OK(syscall(SYS_mbind, victim->memory, victim->length, MPOL_BIND, &nodes, 2,
		   MPOL_MF_MOVE_ALL));
	OK(syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE_ALL));
	EQUAL(status, store_device ? -EFAULT : 0);
	OK(syscall(SYS_migrate_pages, 0, 2, &nodes, &nodes));
}

HAZARD(soft_offline)
{
	CHECK(madvise(victim->memory, PAGE, MADV_SOFT_OFFLINE_PAGE));
}

HAZARD(statistics)
{
	static const char * const files[] = { "smaps", "smaps_rollup", "numa_maps" };
	int proc = OK(open("/proc/self", O_PATH));
	unsigned char present[DATA / PAGE];
	char text[PAGE];

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		int fd = OK(openat(proc, files[i], O_RDONLY));

		while (OK(read(fd, text, sizeof(text))))
			;
	}
	OK(mincore(victim->memory, DATA, present));
	EQUAL(present[0] + 2 * present[1], on_huge || victim->is_private ? 3 : 1);
	CHECK(frame_number(victim->memory));
}

/* It would fill the holes, and allocate tables in our upper tables and in the sentinels. */
HAZARD(guard)
{
	if (victim->is_private && has_guard_regions()) {
		OK(madvise(victim->memory + PAGE, PAGE, GUARD_INSTALL));
		EQUAL(read_signal(victim->memory + PAGE), SIGSEGV);
		return;
	}
	FAILS(madvise(victim->memory + PAGE, PAGE, GUARD_INSTALL), EINVAL);
	FAILS(madvise(victim->memory + victim->length - PAGE, PAGE, GUARD_INSTALL), EINVAL);
	EQUAL(frame_number(victim->memory + PAGE) > 0, on_huge || victim->is_private);
}

HAZARD(userfaultfd)
{
	/* Asynchronous write protection, which takes nearly any mapping. */
	struct uffdio_api api = { .api = UFFD_API, .features = 1 << 15 };
	struct uffdio_register range = {
		.range = { (uintptr_t)victim->memory, victim->length },
		.mode = UFFDIO_REGISTER_MODE_WP,
	};
	struct uffdio_writeprotect protect = {
		{ range.range.start, victim->length < GIB ? victim->length : GIB },
		UFFDIO_WRITEPROTECT_MODE_WP
	};
	int fd = OK(syscall(SYS_userfaultfd, 0));

	OK(ioctl(fd, UFFDIO_API, &api));
	/* Refused are a read-only descriptor, and a mapping with VM_MIXEDMAP. */
	if (ioctl(fd, UFFDIO_REGISTER, &range)) {
		CHECK(errno == EINVAL || (errno == EPERM && victim->prot != RW));
		CHECK(victim->prot != RW || victim->length > GIB || has_guard_regions());
		return;
	}
	OK(ioctl(fd, UFFDIO_WRITEPROTECT, &protect));
	peek(victim->memory);
}

static void *keep_dropping(void *memory)
{
	for (;;)
		OK(madvise(memory, 2 * DATA, MADV_DONTNEED));
	return NULL;
}

/* With CONFIG_PT_RECLAIM it frees the process's own leaf tables, even under a fault. */
TEST(faults_race_with_dontneed)
{
	int fd = file_of(2 * DATA + PAGE, 0), snapshot = snapshot_of(fd);
	char *aligned = map(fd, 2 * DATA, RW), *shifted = reserve_aligned(2 * DATA, DATA);
	long tables;

	OK(mmap(shifted, 2 * DATA, RW, MAP_SHARED | MAP_FIXED, fd, PAGE));
	tables = table_bytes();
	for (int i = 0; i < 2; i++) {
		char *memory = i ? shifted : aligned;
		pthread_t thread;

		EQUAL(pthread_create(&thread, NULL, keep_dropping, memory), 0);
		for (int round = 1; round <= 300; round++) {
			stamp(memory, 2 * DATA, 8 * STRIDE, round);
			check_stamps(memory, 2 * DATA, 8 * STRIDE, round);
			/* Unlike the process's own access, this fails if its fault does. */
			for (size_t at = 8; at < 2 * DATA; at += 8 * STRIDE)
				EQUAL(pread(snapshot, memory + at, 8, 0), 8);
		}
	}
	BETWEEN(table_bytes() - tables, -16 * (long)PAGE, 16 * PAGE);
	check_zeroes(map(snapshot, 2 * DATA, PROT_READ), 2 * DATA);
}

/* Reclaim and compaction find frames by their number, and not through a mapping. */
TEST_VOLATILE(reclaim_and_compaction)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW), *copy = map_at(fd, 0, DATA, PROT_READ, MAP_PRIVATE);
	uint64_t frame;

	enter_cgroup("max");
	stamp(memory, DATA, PAGE, 1);
	check_stamps(copy, DATA, PAGE, 1);
	frame = frame_number(memory);
	write_text("/proc/sys/vm/compact_memory", "1");
	FAILS(write(OK(open(TEST_CGROUP "/memory.reclaim", O_WRONLY)), "64M", 3), EAGAIN);
	EQUAL(frame_number(memory), frame);
	check_stamps(memory, DATA, PAGE, 1);
}

TEST_VOLATILE(a_poisoned_frame_is_not_mapped_or_read_again)
{
	int fd = new_file(2 * PAGE);
	char *memory = map(fd, 2 * PAGE, RW), byte;

	memset(memory, 1, 2 * PAGE);
	madvise(memory, PAGE, MADV_HWPOISON);
	FAILS(pread(fd, &byte, 1, 0), EIO);
	memory = map(fd, 2 * PAGE, RW);
	EQUAL(peek(memory + PAGE), 1);
	EQUAL(read_signal(memory), SIGBUS);
	OK(punch(fd, 0, PAGE));
	EQUAL(peek(memory), 0);
}

TEST(a_morsel_is_no_swap_file)
{
	OK(fallocate(OK(creat("swap", 0600)), 0, 0, MIB));
	EQUAL(system("mkswap -q swap 2>/dev/null"), 0);
	FAILS(swapon("swap", 0), EINVAL);
}

static volatile bool stop;

static void *clear_refs_loop(void *unused)
{
	while (!stop)
		write_text("/proc/self/clear_refs", "4");
	return NULL;
}

/* clear_refs locks each VMA inside an invalidation, which attaching waits for. */
TEST(faults_race_with_clear_refs)
{
	char *memory = map(new_file(GIB), GIB, RW);
	pthread_t thread;

	EQUAL(pthread_create(&thread, NULL, clear_refs_loop, NULL), 0);
	for (int round = 0; round < 200; round++) {
		stamp(memory, 64 * MIB, 8 * MIB, round);
		check_stamps(memory, 64 * MIB, 8 * MIB, round);
		OK(madvise(memory, GIB, MADV_DONTNEED));
	}
	stop = true;
	EQUAL(pthread_join(thread, NULL), 0);
}

static void *read_loop(void *memory)
{
	while (!stop)
		if (peek(memory) == 'X')
			FAIL("read a frame that now belongs to another file");
	return NULL;
}

/* The reader never enters the kernel, so only our flush takes its translation away. */
TEST(eviction_flushes_other_cpus)
{
	int fd = new_file(GIB), other = new_file(0);
	char *memory = map(fd, GIB, RW);
	pthread_t thread;

	EQUAL(pthread_create(&thread, NULL, read_loop, memory), 0);
	for (int round = 0; round < 500; round++) {
		*memory = 'm';
		usleep(200);
		OK(punch(fd, 0, PAGE));
		for (size_t page = 0; page < 4; page++)
			EQUAL(pwrite(other, "X", 1, page * PAGE), 1);
		usleep(200);
		OK(ftruncate(other, 0));
	}
	stop = true;
	EQUAL(pthread_join(thread, NULL), 0);
}

/* A fault that read the old size must not leave its frame past the new end. */
TEST(faults_race_with_truncation)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);
	pid_t child = spawn();

	for (size_t page = 0; !child; page++)
		write_signal(memory + (2 + page % 64) * PAGE);
	for (int round = 0; round < 1000; round++) {
		OK(ftruncate(fd, GIB));
		usleep(round % 300);
		OK(ftruncate(fd, 2 * PAGE));
		EQUAL(read_signal(memory + (2 + round % 64) * PAGE), SIGBUS);
		OK(ftruncate(fd, 3 * PAGE));
		CHECK(stat_of(fd).frames <= 3);
	}
	kill_child(child);
}

static void on_alarm(int number)
{
}

/* Registering a notifier fails with a signal pending; the fault must get through. */
TEST(first_faults_under_a_storm_of_signals)
{
	int fd = new_file(GIB), zero = OK(open("/dev/zero", O_RDONLY));
	char *memory = map(fd, GIB, RW);

	signal(SIGALRM, on_alarm);
	for (int round = 0; round < 20; round++) {
		IN_CHILD {
			ualarm(100, 2000);
			EQUAL(read(zero, memory + round * PAGE, 1), 1);
			stamp(memory + 4 * MIB, 8 * MIB, MIB, round);
		}
		check_stamps(memory + 4 * MIB, 8 * MIB, MIB, round);
	}
}
