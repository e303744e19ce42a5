// SPDX-License-Identifier: MIT
/* Full stores, full cgroups, long operations, and allocations that fail. */
#include <linux/fs.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "interface.h"
#include "lending.h"

static size_t fill_store(int fd)
{
	static char block[PAGE] = "full";
	size_t length = 0;

	while (write(fd, block, PAGE) > 0)
		length += PAGE;
	EQUAL(errno, ENOSPC);
	return length;
}

TEST_VOLATILE_LIKE_TMPFS(a_full_store_keeps_its_data)
{
	int fd = new_file(0), other = new_file(GIB);
	char *hole = map(other, GIB, RW), *memory;
	struct stat status;
	size_t length;

	remount("size=8m");
	length = fill_store(fd);
	BETWEEN(length, 8 * MIB - 16 * PAGE, 8 * MIB);
	FAILS(fallocate(fd, 0, 0, 16 * MIB), ENOSPC);
	OK(fstat(fd, &status));
	EQUAL(status.st_size, length);
	EQUAL(status.st_blocks, length / 512);
	EQUAL(write_signal(hole), SIGBUS);

	memory = map(fd, 8 * MIB, PROT_READ);
	for (size_t at = 0; at < length; at += PAGE)
		CHECK(!strcmp(memory + at, "full"));
	OK(punch(fd, 0, MIB));
	EQUAL(write_signal(hole), 0);
}

TEST_VOLATILE_LIKE_TMPFS(a_refused_fallocate_changes_nothing)
{
	int fd = new_file(GIB);
	long before;

	remount("size=8m");
	before = free_blocks();
	FAILS(fallocate(fd, 0, 0, 8 * MIB + 1), ENOSPC);
	FAILS(fallocate(fd, 0, 0, 200 * TIB), ENOSPC);
	EQUAL(free_blocks(), before);
	EQUAL(lseek(fd, 0, SEEK_END), GIB);
}

TEST_VOLATILE_LIKE_TMPFS(what_is_reserved_never_gives_sigbus)
{
	int fd = new_file(0);

	remount("size=16m");
	OK(fallocate(fd, 0, 0, 2 * MIB));
	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 2 * MIB, 4 * MIB));
	fill_store(new_file(0));
	/* Not even once the file has grown to a higher order, for which there is no room. */
	for (size_t length = 6 * MIB; length <= 4 * TIB; length *= 512) {
		OK(ftruncate(fd, length));
		stamp(map(fd, length, RW), 6 * MIB, PAGE, length);
		check_stamps(map(fd, length, PROT_READ), 6 * MIB, PAGE, length);
		check_stamps(map_at(fd, 0, length, PROT_READ, MAP_PRIVATE), MIB, PAGE, length);
		EQUAL(pwrite(fd, "x", 1, 0), 1);
		OK(fallocate(fd, 0, 0, 6 * MIB));
	}
}

/* The store has room for the file and no more, so a racer's spare frame does not fit. */
TEST_VOLATILE(racers_share_the_last_block)
{
	int fd = new_file(2 * MIB), *arrived = shared_word(), signals = 0;
	char *memory = map(fd, 2 * MIB, RW);
	pid_t child;

	remount("nr_blocks=4");
	memory[0] = 1;
	child = spawn();
	for (int round = 0; round < 1000; round++) {
		peek(memory);
		__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
		await(arrived, 4 * round + 2);
		signals += !!write_signal(memory + PAGE);
		__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
		await(arrived, 4 * round + 4);
		if (child)
			OK(punch(fd, PAGE, PAGE));
	}
	EQUAL(signals, 0);
	if (child)
		join(child);
}

TEST_VOLATILE(size_bounds_the_tables_of_a_sparse_file)
{
	int fd = new_file(MORSEL_MAX_LENGTH);
	char *writer = map(fd, 32 * TIB, RW), *reader = map(fd, 32 * TIB, PROT_READ);
	struct morsel_stat stat;
	size_t at = 0;

	remount("size=4m");
	for (; !write_signal(writer + at); at += 2 * GIB)
		EQUAL(peek(reader + at), '!');
	stat = stat_of(fd);
	CHECK(stat.tables > 2 * stat.frames);
	BETWEEN(stat.tables + stat.mirror_tables, 1024, 1024 + 32);
	FAILS(pwrite(fd, "x", 1, MORSEL_MAX_LENGTH - 1), ENOSPC);
}

TEST_VOLATILE(a_cgroup_bounds_frames_and_tables)
{
	for (size_t stride = PAGE; stride <= GIB; stride *= 512) {
		int fd = new_file(MORSEL_MAX_LENGTH), status;
		pid_t child = spawn();
		struct morsel_stat stat;

		if (!child) {
			enter_cgroup("16m");
			stamp(map(fd, 32 * TIB, RW), 32 * TIB, stride, 1);
		}
		OK(waitpid(child, &status, 0));
		EQUAL(status, SIGKILL);
		stat = stat_of(fd);
		BETWEEN(stat.frames + stat.tables, 2048, 4096 + 64);
		close(fd);
		/* Tables go after a grace period. */
		while (read_field(TEST_CGROUP "/memory.current", "") > (long)(2 * MIB))
			usleep(10000);
	}
}

TEST_LIKE_TMPFS(killing_all_holders_returns_the_space)
{
	int fd = new_file(GIB), *ready = shared_word();
	long before = free_blocks();
	pid_t holders[3];

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		holders[i] = spawn();
		if (holders[i])
			continue;
		stamp(map(fd, GIB, RW), 8 * MIB, PAGE, 1);
		close(fd);
		__atomic_add_fetch(ready, 1, __ATOMIC_SEQ_CST);
		for (;;)
			pause();
	}
	close(fd);
	await(ready, ARRAY_SIZE(holders));
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		CHECK(free_blocks() < before);
		kill_child(holders[i]);
	}
	EQUAL(free_blocks(), before);
}

enum filler { RESERVE, WRITE, READ, POPULATE, FILLERS };

/* Kill a child in a call that would populate 1 GiB. Returns whether that stops it early. */
static bool is_cut_short(enum filler filler)
{
	int fd = new_file(GIB), status;
	pid_t child = spawn();
	bool is_short;

	if (!child && filler == RESERVE)
		_exit(fallocate(fd, 0, 0, GIB));
	if (!child && filler == WRITE)
		_exit(write(fd, map_at(-1, 0, GIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS), GIB));
	if (!child && filler == READ)
		_exit(read(new_file(GIB), map(fd, GIB, RW), GIB));
	if (!child)
		_exit(madvise(map(fd, GIB, RW), GIB, MADV_POPULATE_WRITE));
	while (!stat_of(fd).frames)
		usleep(1000);
	OK(kill(child, SIGKILL));
	OK(waitpid(child, &status, 0));
	is_short = status == SIGKILL && stat_of(fd).frames <= GIB / PAGE / 2;
	close(fd);
	return is_short;
}

/* If our CPU stalls, the signal comes late. */
TEST_VOLATILE(long_operations_die_on_sigkill)
{
	for (enum filler filler = 0; filler < FILLERS; filler++)
		if (!is_cut_short(filler) && !is_cut_short(filler))
			FAIL("operation %d goes on after SIGKILL", filler);
}

enum call { RESERVES, UNSHARES, ROLLS_BACK, PUNCHES, WRITES, TRUNCATES, CALLS };

#define CALL_LENGTH	(32 * MIB)

static long make_call(enum call call, int fd, int copy)
{
	char *zeroes = map_at(-1, 0, CALL_LENGTH, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);

	switch (call) {
	case RESERVES:
		return fallocate(fd, 0, 0, CALL_LENGTH);
	case UNSHARES:
		return fallocate(fd, FALLOC_FL_UNSHARE_RANGE, 0, CALL_LENGTH);
	case ROLLS_BACK:
		return ioctl(fd, FICLONE, copy);
	case PUNCHES:
		return punch(fd, 0, CALL_LENGTH);
	case WRITES:
		return pwrite(fd, zeroes, CALL_LENGTH, 0);
	default:
		return ftruncate(fd, 0);
	}
}

/* Whether we get the CPU while a child is within a call that takes or frees CALL_LENGTH. */
static bool runs_during(enum call call, int fd, int copy)
{
	long before = counter("frames"), all = CALL_LENGTH / PAGE, done = 0;
	int *ended = shared_word();
	pid_t child = spawn();

	if (!child) {
		long result = make_call(call, fd, copy);

		*ended = 1;
		OK(result);
		_exit(0);
	}
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	while (done < all / 8 && !*ended) {
		usleep(200);
		done = labs(counter("frames") - before);
	}
	OK(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
	join(child);
	EQUAL(labs(counter("frames") - before), all);
	return done < all - all / 8;
}

/* Debian's kernel takes the CPU from a call only where that offers it. A late timer can miss. */
TEST_VOLATILE(long_operations_reschedule)
{
	int fd = new_file(0), copy = -1, missed = (1 << CALLS) - 1;

	stay_on_this_cpu();
	for (int round = 0; missed && round < 30; round++) {
		for (enum call call = 0; call < CALLS; call++) {
			if (call == UNSHARES)
				copy = snapshot_of(fd);
			if (call == PUNCHES)
				close(copy);
			missed &= ~(runs_during(call, fd, copy) << call);
		}
	}
	EQUAL(missed, 0);
}

static void allocate_for_batches(int device, int backing)
{
	struct morsel_create_arg create = { .size = sizeof(create), .length = TIB };
	struct morsel_arg plain = { .size = sizeof(plain) };

	for (int kind = 0; kind < 2; kind++) {
		int fd = ioctl(device, MORSEL_IOC_CREATE, &create);
		struct interface interface;
		char *tables;

		if (kind)
			set_pool(fd, 4);
		interface.fd = try_interface(fd, backing, 0);
		interface.vector = mmap(NULL, PAGE, RW, MAP_SHARED, interface.fd, 0);
		if (interface.vector == MAP_FAILED)
			continue;
		scatter(interface, 2, 1000);
		run_batch(interface, MORSEL_IOC_READ, 1);
		run_batch(interface, MORSEL_IOC_POPULATE, 2);
		scatter(interface, 2, 1000);
		run_batch(interface, MORSEL_IOC_WRITE_BACK, 1);
		run_batch(interface, MORSEL_IOC_EVICT, 2);
		tables = mmap(NULL, MIB, PROT_READ, MAP_SHARED,
			      ioctl(fd, MORSEL_IOC_OPEN_TABLES, &plain), 0);
		if (tables != MAP_FAILED)
			read_signal(tables + MIB - 1);
	}
}

/* Allocates in every way that the module can. A call may fail; data may not go wrong. */
static void allocate_everything(void)
{
	struct morsel_create_arg create = { .size = sizeof(create), .length = 2 * PAGE };
	struct morsel_get_id_arg get = { .size = sizeof(get), .rights = MORSEL_READ };
	struct morsel_open_id_arg by_id = { .size = sizeof(by_id) };
	int device = open(MORSEL_DEVICE, O_RDONLY), fd = ioctl(device, MORSEL_IOC_CREATE, &create);
	struct morsel_snapshot_arg snapshot = { .size = sizeof(snapshot) };
	bool written = pwrite(fd, "d", 1, 0) == 1;
	int copy = -1;
	char text[1];

	fallocate(fd, 0, TIB - PAGE, PAGE);
	for (int kind = 0; kind < 3; kind++) {
		char *memory = mmap(NULL, GIB, kind == 1 ? PROT_READ : RW,
				    kind == 2 ? MAP_PRIVATE : MAP_SHARED, fd, 0);

		if (memory == MAP_FAILED)
			continue;
		if (written)
			EQUAL(peek(memory), 'd');
		read_signal(memory + 4 * MIB * kind);
		munmap(memory + MIB, PAGE);
		read_signal(memory + 32 * MIB);
		close(copy);
		copy = ioctl(fd, MORSEL_IOC_SNAPSHOT, &snapshot);
		if (kind != 1)
			write_signal(memory + 1);
		punch(copy, 4 * MIB + 1, PAGE);
		if (written && pread(copy, text, 1, 0) == 1)
			EQUAL(text[0], 'd');
	}
	ioctl(fd, FICLONE, copy);
	fallocate(fd, FALLOC_FL_UNSHARE_RANGE, 0, PAGE);
	allocate_for_batches(device, copy);
	if (!ioctl(fd, MORSEL_IOC_GET_ID, &get)) {
		by_id.id = get.id;
		ioctl(device, MORSEL_IOC_OPEN_ID, &by_id);
	}

	if (mount("none", "m", "morselfs", 0, "size=1m"))
		return;
	mkdir("m/d", 0700);
	symlink("target", "m/s");
	fsetxattr(creat("m/f", 0600), "user.a", "b", 1, 0);
	link("m/f", "m/g");
}

/* Whatever else fails, a revoke revokes, and a window shows its member or nothing. */
static void lend_everything(void)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600), grant, below, inner, outer, ends[2];
	struct morsel_grant_info info[2];
	struct morsel_list_grants_arg list = { sizeof(list), 0, 2, (uintptr_t)info };
	char *ways[3];
	uint64_t word;

	if (ftruncate(fd, 4 * MIB) || pwrite(fd, "d", 1, 0) != 1 || pipe(ends))
		return;
	grant = try_grant(fd, ALL_RIGHTS, 0, 0);
	below = try_grant(grant, READ_WRITE, 0, 0);
	inner = try_window(GIB);
	outer = try_window(GIB);
	ioctl(fd, MORSEL_IOC_LIST_GRANTS, &list);
	pwrite(below, "g", 1, PAGE);
	place(inner, 0, 2 * MIB + PAGE, below, 0, READ_WRITE);
	place(outer, 0, 4 * MIB, inner, 0, READ_WRITE);
	ways[0] = mmap(NULL, 4 * MIB, RW, MAP_SHARED, below, 0);
	ways[1] = mmap(NULL, GIB, PROT_READ, MAP_SHARED, inner, 0);
	ways[2] = mmap(NULL, GIB, RW, MAP_SHARED, outer, 0);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (ways[i] == MAP_FAILED)
			continue;
		if (!load_signal(ways[i], &word))
			EQUAL(word, 'd');
		write_signal(ways[i] + 2 * MIB);
		vmsplice(ends[1], &(struct iovec){ ways[i], 1 }, 1, 0);
	}
	try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		if (ways[i] != MAP_FAILED)
			EQUAL(read_signal(ways[i]), SIGBUS);
	if (pread(fd, &word, 8, 0) == 8)
		EQUAL(word, 'd');
}

/* Fails the first allocation, then the second, and so on. The runner looks for leaks. */
static void fail_each_allocation(void (*work)(void))
{
	int *finished = shared_word(), nth;

	need_fault_injection();
	OK(mkdir("m", 0700));

	for (nth = 1; !*finished; nth++) {
		IN_CHILD {
			int control = OK(open("/proc/self/fail-nth", O_RDWR));
			char text[16];

			OK(write(control, text, sprintf(text, "%d", nth)));
			work();
			OK(pread(control, text, sizeof(text), 0));
			OK(write(control, "0", 1));
			*finished = text[0] != '0';
		}
		umount("m");
	}
	CHECK(nth > 50);
}

TEST_VOLATILE(every_allocation_failure_unwinds)
{
	fail_each_allocation(allocate_everything);
}

TEST_VOLATILE(every_allocation_failure_in_lending_unwinds)
{
	fail_each_allocation(lend_everything);
}
