// SPDX-License-Identifier: MIT
/*
 * MAP_PRIVATE and executable mappings share leaf tables until they are written. hazards.c lets
 * Linux's other paths loose on them, and kvm.c a guest.
 */
#include <liburing.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "huge.h"
#include "lending.h"

#define SLOTS	4
#define LENGTH	(SLOTS * HUGE)
#define RX	(PROT_READ | PROT_EXEC)

/* An offset in each page that stamps leave alone. */
#define SPARE	64

static int stamped_file(void)
{
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW);

	stamp(memory, LENGTH, PAGE, 1);
	OK(munmap(memory, LENGTH));
	return fd;
}

/* A private mapping, every page of which has been read. */
static char *map_read(int fd, int prot)
{
	char *memory = map_at(fd, 0, LENGTH, prot, MAP_PRIVATE);

	check_stamps(memory, LENGTH, PAGE, 1);
	return memory;
}

/* Neither the file nor a new private mapping shows a write. */
static void check_pristine(int fd)
{
	char * const ways[] = {
		map(fd, LENGTH, PROT_READ), map_at(fd, 0, LENGTH, RW, MAP_PRIVATE),
		map_at(fd, 0, LENGTH, RX, MAP_PRIVATE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		check_stamps(ways[i], LENGTH, PAGE, 1);
		for (size_t at = SPARE; at < LENGTH; at += PAGE)
			EQUAL(peek(ways[i] + at), 0);
		OK(munmap(ways[i], LENGTH));
	}
}

static long faults_for(int fd, enum morsel_reason reason)
{
	struct morsel_reasons_arg arg = { .size = sizeof(arg) };

	OK(ioctl(fd, MORSEL_IOC_REASONS, &arg));
	return arg.faults[reason];
}

TEST(every_protection_shares_tables)
{
	static const int kinds[][2] = {
		{ PROT_READ, MAP_PRIVATE }, { RW, MAP_PRIVATE }, { RX, MAP_PRIVATE },
		{ RW | PROT_EXEC, MAP_PRIVATE }, { RX, MAP_SHARED },
	};
	int fd = stamped_file();

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		long faults = counter("faults");
		char *memory = map_at(fd, 0, LENGTH, kinds[i / 2][0], kinds[i / 2][1]);

		check_stamps(memory, LENGTH, PAGE, 1);
		BETWEEN(counter("faults") - faults, 1, i % 2 ? 2 : SLOTS);
		EQUAL(stat_of(fd).attachments, SLOTS);
		EQUAL(is_huge(memory), on_huge);
		OK(munmap(memory, LENGTH));
	}
	EQUAL(stat_of(fd).private_faults, 0);
}

TEST_LIKE_TMPFS(a_write_unshares_only_its_slot)
{
	int fd = stamped_file();
	char *other = map_read(fd, RW), *memory = map_read(fd, RW), *shared = map(fd, LENGTH, RW);
	long blocks = free_blocks();

	memory[HUGE + SPARE] = 'p';
	check_stamps(memory, LENGTH, PAGE, 1);
	EQUAL(peek(memory + HUGE + SPARE), 'p');
	EQUAL(peek(other + HUGE + SPARE), 0);
	EQUAL(free_blocks(), blocks);
	if (on_morselfs) {
		EQUAL(stat_of(fd).attachments, 2 * SLOTS - 1);
		EQUAL(faults_for(fd, MORSEL_WHY_MAP_PRIVATE), stat_of(fd).private_faults);
	}
	check_pristine(fd);

	/* Pages that it has not written go on showing the file. */
	for (size_t at = SPARE; at < LENGTH; at += PAGE)
		shared[at] = 's';
	for (size_t at = SPARE; at < LENGTH; at += PAGE)
		EQUAL(peek(memory + at), at == HUGE + SPARE ? 'p' : 's');
}

TEST(a_write_to_a_hole_takes_no_block)
{
	int fd = file_of(LENGTH, 'f');
	int sources[] = { fd, has_features ? grant_of(fd, MORSEL_READ) : fd };
	long blocks = free_blocks(), frames = stat_of(fd).frames;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		char *memory = map_at(sources[i], 0, LENGTH, RW, MAP_PRIVATE);

		EQUAL(peek(memory), 'f');
		for (size_t at = SPARE; at < LENGTH; at += PAGE)
			memory[at] = 'p';
		for (size_t at = PAGE; at < LENGTH; at += PAGE)
			EQUAL(peek(memory + at) + peek(memory + at + SPARE), 'p');
	}
	EQUAL(stat_of(fd).frames, frames);
	EQUAL(free_blocks(), blocks);
	EQUAL(byte_at(fd, SPARE), 0);
}

TEST_VOLATILE_LIKE_TMPFS(a_hole_shows_what_fills_it)
{
	int fd = file_of(LENGTH, 'f');
	char * const ways[] = {
		map_at(fd, 0, LENGTH, RW, MAP_PRIVATE), map_at(fd, 0, LENGTH, RX, MAP_PRIVATE)
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EQUAL(peek(ways[i]), 'f');
		EQUAL(pwrite(fd, "w", 1, (i + 1) * 64 * PAGE), 1);
		EQUAL(peek(ways[i] + (i + 1) * 64 * PAGE), 'w');
	}
	if (on_morselfs && !on_huge)
		EQUAL(stat_of(fd).attachments, has_guard_regions() ? 0 : 2);
}

/* mov $value, %eax; ret */
static void put_function(int fd, size_t offset, char value)
{
	EQUAL(pwrite(fd, (char[]){ 0xb8, value, 0, 0, 0, 0xc3 }, 6, offset), 6);
}

TEST_LIKE_TMPFS(only_executable_mappings_execute)
{
	int fd = stamped_file();

	for (int flags = MAP_SHARED; flags <= MAP_PRIVATE; flags++) {
		char *code = map_at(fd, 0, LENGTH, RX, flags) + HUGE + SPARE;
		char *data = map_at(fd, 0, LENGTH, PROT_READ, flags) + HUGE + SPARE;

		put_function(fd, HUGE + SPARE, 7);
		EQUAL(call(code), 7);
		check_not_executable(data);
		EQUAL(write_signal(code), SIGSEGV);
		if (on_morselfs && flags == MAP_SHARED)
			EQUAL(stat_of(fd).private_faults, 0);

		OK(punch(fd, HUGE, PAGE));
		put_function(fd, HUGE + SPARE, 8);
		EQUAL(call(code), 8);
		OK(mprotect(code - SPARE, HUGE, PROT_READ));
		check_not_executable(code);
	}
}

TEST_LIKE_TMPFS(fork_keeps_both_sides_apart)
{
	int fd = stamped_file();
	char *memory = map_read(fd, RW);

	/* Linux copies entries only once the mapping has a copied page. */
	for (size_t slot = 0; slot < 2; slot++) {
		IN_CHILD {
			check_stamps(memory, LENGTH, PAGE, 1);
			if (on_morselfs)
				CHECK(stat_of(fd).attachments >= SLOTS - slot);
			EQUAL(peek(memory + SPARE), slot ? 'p' : 0);
			for (size_t at = SPARE; at < LENGTH; at += MIB)
				memory[at] = 'c';
		}
		for (size_t at = SPARE; at < LENGTH; at += MIB)
			EQUAL(peek(memory + at), slot && at == SPARE ? 'p' : 0);
		memory[slot * HUGE + SPARE] = 'p';
	}
	if (on_morselfs)
		EQUAL(stat_of(fd).attachments, SLOTS - 2);
	check_pristine(fd);
}

TEST_LIKE_TMPFS(the_kernel_writes_to_a_copy)
{
	int fd = stamped_file(), source = file_of(PAGE, 'k');
	char *memory = map_read(fd, RW), *code = map_read(fd, RX);

	EQUAL(pread(source, memory + SPARE, 1, 0), 1);
	EQUAL(remote_copy(getpid(), "k", memory + HUGE + SPARE, 1, true), 1);
	EQUAL(pread(direct_device(source), memory + 2 * HUGE, PAGE, 0), PAGE);
	OK(madvise(memory + 3 * HUGE, PAGE, MADV_POPULATE_WRITE));
	EQUAL(pwrite(OK(open("/proc/self/mem", O_RDWR)), "k", 1, (off_t)code + SPARE), 1);
	EQUAL(peek(memory + SPARE), 'k');
	EQUAL(peek(memory + HUGE + SPARE), 'k');
	EQUAL(peek(memory + 2 * HUGE), 'k');
	EQUAL(peek(code + SPARE), 'k');
	check_pristine(fd);
}

TEST_LIKE_TMPFS(a_breakpoint_is_the_tracees_alone)
{
	int fd = stamped_file(), status;
	char *code = map_read(fd, RX) + SPARE;
	pid_t child;

	put_function(fd, SPARE, 7);
	child = spawn();
	if (!child) {
		EQUAL(call(code), 7);
		OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		raise(SIGSTOP);
		_exit(call(code));
	}
	OK(waitpid(child, &status, 0));
	OK(ptrace(PTRACE_POKETEXT, child, code, 0xccL));
	OK(ptrace(PTRACE_CONT, child, NULL, NULL));
	OK(waitpid(child, &status, 0));
	CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	EQUAL(call(code), 7);
	kill_child(child);
}

/* Linux would read the probed instruction from the page cache. */
TEST(a_uprobe_is_refused)
{
	struct perf_event_attr probe = {
		.size = sizeof(probe), .uprobe_path = (uintptr_t)"program", .probe_offset = SPARE
	};
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	int fd = named_file("program", LENGTH);
	char *code;

	if (!type)
		skip("needs uprobes");
	EQUAL(fscanf(type, "%u", &probe.type), 1);
	stamp(map(fd, LENGTH, RW), LENGTH, PAGE, 1);
	put_function(fd, SPARE, 7);
	code = map_read(fd, RX) + SPARE;
	FAILS(syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0), EIO);
	EQUAL(call(code), 7);
}

/* Even a pin for reading must get the copy, or it would miss the process's later writes. */
TEST_VOLATILE_LIKE_TMPFS(a_pin_follows_the_copy)
{
	int fd = stamped_file(), out = new_file(0);
	char *memory = map_read(fd, RW);
	struct iovec pinned = { memory + HUGE - PAGE, 2 * PAGE };
	struct io_uring_cqe *done;
	struct io_uring ring;

	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &pinned, 1), 0);
	memory[HUGE + SPARE] = 'p';
	io_uring_prep_write_fixed(io_uring_get_sqe(&ring), out, memory + HUGE + SPARE, 1, 0, 0);
	EQUAL(io_uring_submit(&ring), 1);
	EQUAL(io_uring_wait_cqe(&ring, &done), 0);
	EQUAL(byte_at(out, 0), 'p');
	io_uring_unregister_buffers(&ring);
	check_pristine(fd);
}

TEST_LIKE_TMPFS(mremap_takes_the_copies_along)
{
	int fd = stamped_file();
	char *memory = map_at(fd, 0, LENGTH / 2, RW, MAP_PRIVATE);
	/* Within one gigabyte, as a fault attaches its neighbours only there. */
	char *to = reserve_aligned(2 * LENGTH, 2 * LENGTH);

	check_stamps(memory, LENGTH / 2, PAGE, 1);
	memory[SPARE] = 'p';
	OK(munmap(to, 2 * LENGTH));
	EQUAL(mremap(memory, LENGTH / 2, LENGTH / 2, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
	check_stamps(to, LENGTH / 2, PAGE, 1);
	EQUAL(mremap(to, LENGTH / 2, LENGTH, 0), to);
	check_stamps(to, LENGTH, PAGE, 1);
	EQUAL(peek(to + SPARE), 'p');
	if (on_morselfs)
		EQUAL(stat_of(fd).attachments, SLOTS - 1);

	memory = (char *)OK(mremap(to, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED |
				   MREMAP_DONTUNMAP, to + LENGTH));
	EQUAL(peek(memory + SPARE), 'p');
	EQUAL(peek(to + SPARE), 0);
	to[HUGE + SPARE] = 'q';
	EQUAL(peek(memory + HUGE + SPARE), 0);
	check_pristine(fd);
}

TEST_LIKE_TMPFS(dontneed_and_truncation_drop_copies_but_a_punch_does_not)
{
	int fd = stamped_file();
	char *memory = map_read(fd, RW);

	for (size_t slot = 0; slot < 3; slot++)
		memory[slot * HUGE + SPARE] = 'p';
	OK(madvise(memory, HUGE, MADV_DONTNEED));
	check_stamps(memory, LENGTH, PAGE, 1);
	EQUAL(peek(memory + SPARE), 0);

	OK(punch(fd, HUGE, 2 * PAGE));
	OK(punch(fd, 3 * HUGE, PAGE));
	EQUAL(peek(memory + HUGE + SPARE), 'p');
	check_zeroes(memory + HUGE + PAGE, PAGE);
	check_zeroes(memory + 3 * HUGE, PAGE);

	OK(ftruncate(fd, 2 * HUGE));
	EQUAL(read_signal(memory + 2 * HUGE + SPARE), SIGBUS);
	EQUAL(write_signal(memory + 3 * HUGE + PAGE), SIGBUS);
	OK(ftruncate(fd, LENGTH));
	EQUAL(peek(memory + 2 * HUGE + SPARE), 0);
}

/* It looks like a write to the notifier. */
TEST(dontneed_of_one_page_bars_its_slot)
{
	int fd = stamped_file();
	char *memory = map_read(fd, PROT_READ);

	OK(madvise(memory, PAGE, MADV_DONTNEED));
	OK(madvise(memory + HUGE, 2 * PAGE, MADV_DONTNEED));
	check_stamps(memory, LENGTH, PAGE, 1);
	EQUAL(stat_of(fd).attachments, SLOTS - 1);
	EQUAL(faults_for(fd, MORSEL_WHY_MAP_PRIVATE), stat_of(fd).private_faults);
}

/* With linux_flushes, only a mapping that has something attached is refused. */
TEST(the_reaper_takes_copies)
{
	int fd = stamped_file(), *ready = shared_word(), pidfd;
	pid_t child;

	stay_on_this_cpu();
	child = spawn();
	if (!child) {
		*map_at(fd, 0, LENGTH, RW, MAP_PRIVATE) = 'p';
		*ready = 1;
		for (;;)
			pause();
	}
	await(ready, 1);
	pidfd = OK(pidfd_open(child, 0));
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	OK(kill(child, SIGKILL));
	OK(syscall(SYS_process_mrelease, pidfd, 0));
}

TEST(a_snapshot_and_its_source_are_mapped_apart)
{
	int fd = stamped_file();
	char *memory = map_read(fd, RW), *shared = map(fd, LENGTH, RW);
	int snapshot = snapshot_of(fd);
	char *clone = map_read(snapshot, RW);

	EQUAL(stat_of(snapshot).attachments, SLOTS);
	check_stamps(memory, LENGTH, PAGE, 1);
	shared[SPARE] = 's';
	clone[HUGE + SPARE] = 'c';
	memory[2 * HUGE + SPARE] = 'p';
	EQUAL(peek(memory + SPARE), 's');
	EQUAL(peek(clone + SPARE), 0);
	EQUAL(peek(memory + HUGE + SPARE) + peek(clone + 2 * HUGE + SPARE), 0);
	check_pristine(snapshot);

	OK(ioctl(fd, FICLONE, snapshot));
	EQUAL(peek(memory + SPARE), 0);
	EQUAL(peek(memory + 2 * HUGE + SPARE), 'p');
}

TEST(tables_are_shared_through_a_grant_until_it_ends)
{
	int fd = stamped_file(), grant = grant_of(fd, MORSEL_READ);
	char *memory = map_read(grant, RW), *code = map_read(grant, RX);

	EQUAL(stat_of(fd).attachments, 2 * SLOTS);
	memory[SPARE] = 'p';
	check_pristine(fd);
	take_back(fd, grant);
	EQUAL(stat_of(fd).attachments, 0);
	EQUAL(read_signal(memory + HUGE), SIGBUS);
	EQUAL(write_signal(memory + HUGE), SIGBUS);
	EQUAL(read_signal(code), SIGBUS);
}

/* With VM_MIXEDMAP, mlock() would succeed and lock nothing. */
TEST_VOLATILE_LIKE_TMPFS(mlock_locks_the_copies)
{
	char *memory = map_read(stamped_file(), RW);

	OK(mlock(memory, HUGE));
	EQUAL(read_field("/proc/self/status", "VmLck:"), HUGE / KIB);
}

TEST_LIKE_TMPFS(a_guard_is_the_mappings_alone)
{
	int fd = stamped_file();
	char *other = map_read(fd, RW), *memory = map_read(fd, RW);

	if (!has_guard_regions())
		skip("needs guard regions");
	OK(punch(fd, HUGE + PAGE, PAGE));
	peek(other + HUGE);
	for (size_t at = PAGE; at < 2 * HUGE; at += HUGE) {
		peek(memory + at - PAGE);
		OK(madvise(memory + at, PAGE, GUARD_INSTALL));
		EQUAL(read_signal(memory + at), SIGSEGV);
		EQUAL(read_signal(memory + at + PAGE), 0);
		EQUAL(read_signal(other + at), 0);
	}
}

TEST(an_empty_file_keeps_no_mirror)
{
	int fd = stamped_file();

	OK(munmap(map_read(fd, RW), LENGTH));
	OK(munmap(map_read(fd, RX), LENGTH));
	CHECK(stat_of(fd).mirror_tables);
	OK(ftruncate(fd, 0));
	EQUAL(stat_of(fd).mirror_tables, 0);
}

static struct {
	char *volatile memory;
	volatile bool is_over;
} race;

static void *keep_reading(void *unused)
{
	while (!race.is_over)
		for (size_t at = 0; at < LENGTH; at += HUGE)
			peek(race.memory + at);
	return NULL;
}

/*
 * The reader faults as soon as a write has detached a slot. If it attached that again, the copy
 * would go into the shared table.
 */
TEST(a_reader_races_with_the_first_write)
{
	int fd = stamped_file();
	time_t end = time(NULL) + stress_seconds(4);
	pthread_t reader;

	race.memory = map_read(fd, RW);
	EQUAL(pthread_create(&reader, NULL, keep_reading, NULL), 0);
	do {
		OK(mmap(race.memory, LENGTH, RW, MAP_PRIVATE | MAP_FIXED, fd, 0));
		for (size_t at = SPARE; at < LENGTH; at += HUGE) {
			EQUAL(peek(race.memory + at), 0);
			race.memory[at] = 'p';
			EQUAL(peek(race.memory + at), 'p');
		}
	} while (time(NULL) <= end);
	race.is_over = true;
	EQUAL(pthread_join(reader, NULL), 0);
	check_pristine(fd);
}

/* One process builds an executable leaf table, while another attaches it with its neighbour. */
TEST(a_guard_races_with_the_first_executor)
{
	time_t end = time(NULL) + stress_seconds(4);
	int fd = stamped_file();
	char *code = map_read(fd, RX), *last = code + 2 * HUGE - PAGE;
	pid_t child;

	if (!has_guard_regions())
		skip("needs guard regions");
	child = spawn();
	while (!child) {
		OK(mmap(code, LENGTH, RX, MAP_PRIVATE | MAP_FIXED, fd, 0));
		peek(code);
		OK(madvise(last, PAGE, GUARD_INSTALL));
	}
	while (time(NULL) <= end) {
		EQUAL(snapshot_into(fd, HUGE, fd, 2 * HUGE, HUGE), 0);
		EQUAL(read_signal(last), 0);
	}
	kill_child(child);
}

static void *keep_writing(void *unused)
{
	while (!race.is_over)
		write_signal(race.memory + HUGE);
	return NULL;
}

/* A copy that is under way, of a frame or of a hole, must not be mapped after the others go. */
TEST_LIKE_TMPFS(a_write_races_with_truncation)
{
	time_t end = time(NULL) + stress_seconds(4);
	int fd = new_file(HUGE);
	pthread_t writer;

	race.memory = map_at(fd, 0, LENGTH, RW, MAP_PRIVATE);
	EQUAL(pthread_create(&writer, NULL, keep_writing, NULL), 0);
	for (long round = 0; time(NULL) <= end; round++) {
		if (round % 4)
			OK(ftruncate(fd, LENGTH));
		else
			EQUAL(pwrite(fd, "f", 1, HUGE), 1);
		for (volatile long spins = round % 997 * 16; spins; spins--)
			;
		OK(ftruncate(fd, HUGE));
		EQUAL(read_signal(race.memory + HUGE), SIGBUS);
	}
	race.is_over = true;
	EQUAL(pthread_join(writer, NULL), 0);
}
