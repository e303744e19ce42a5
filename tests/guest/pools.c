// SPDX-License-Identifier: MIT
/* Explicit morsels: what they may touch, where their frames come from, and who pays. */
#include <liburing.h>
#include <linux/fs.h>
#include <sys/uio.h>

#include "interface.h"
#include "lending.h"

TEST_VOLATILE(touching_an_absent_page_allocates_nothing)
{
	for (size_t length = PAGE; length <= 2 * TIB; length *= 512) {
		int fd = new_explicit(length, 8);
		struct interface interface = open_interface(fd, -1);
		char *ways[3] = { map(fd, length, RW), map(fd, length, PROT_READ),
				 map_at(fd, 0, length, PROT_READ, MAP_PRIVATE) };
		long blocks = free_blocks();

		for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
			EQUAL(read_signal(ways[i] + length - 1), SIGBUS);
		EQUAL(write_signal(ways[0]), SIGBUS);
		FAILS(madvise(ways[0], PAGE, MADV_POPULATE_WRITE), EFAULT);
		EQUAL(free_blocks(), blocks);
		EQUAL(stat_of(fd).frames + stat_of(fd).tables + stat_of(fd).mirror_tables, 0);

		/* And once everyone has attached. */
		DO(interface, POPULATE, 0, 1);
		*ways[0] = 'p';
		for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
			EQUAL(peek(ways[i]), 'p');
			if (length > PAGE)
				EQUAL(read_signal(ways[i] + PAGE), SIGBUS);
		}
		DO(interface, EVICT, 0, 1);
		for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
			EQUAL(read_signal(ways[i]), SIGBUS);
		EQUAL(stat_of(fd).frames, 0);
	}
}

TEST_VOLATILE(only_an_unused_morsel_takes_one)
{
	int fd = new_file(GIB), interface = OK(try_interface(fd, -1, 0));
	char *memory;

	FAILS(set_pool(fd, 8), EBUSY);
	close(interface);
	memory = map(fd, GIB, RW);
	FAILS(set_pool(fd, 8), EBUSY);
	*memory = 1;
	OK(munmap(memory, GIB));
	FAILS(set_pool(fd, 8), EBUSY);
	OK(punch(fd, 0, 2 * MIB));

	FAILS(set_pool(fd, 0), EINVAL);
	FAILS(set_pool(fd, -1), ENOMEM);
	FAILS(set_pool(OK(reopen(fd, O_RDONLY)), 8), EBADF);
	snapshot_of(fd);
	OK(set_pool(fd, 8));
	EQUAL(stat_of(fd).tables, 0);
	FAILS(set_pool(fd, 8), EBUSY);
	EQUAL(stat_of(fd).pool, 8);
	FAILS(ioctl(new_file(0), FICLONE, fd), EOPNOTSUPP);
	FAILS(ioctl(fd, FICLONE, new_file(PAGE)), EOPNOTSUPP);
}

TEST_VOLATILE(the_store_pays_once)
{
	int fd = new_file(GIB), filler = new_file(0);
	struct interface interface;
	static char zeroes[PAGE];
	long blocks;

	remount("size=8m");
	blocks = free_blocks();
	FAILS(set_pool(fd, blocks + 1), ENOSPC);
	OK(set_pool(fd, 512));
	EQUAL(free_blocks(), blocks - 512);
	interface = open_interface(fd, -1);
	DO(interface, POPULATE, 0, 1);

	/* What is set aside is there in a full store. Tables have a limit of their own. */
	while (write(filler, zeroes, PAGE) > 0)
		;
	DO(interface, POPULATE, 1, 511);
	DO(interface, EVICT, 0, 512);
	DO(interface, POPULATE, 512, 512);
	close(filler);
	close_interface(interface);
	close(fd);
	EQUAL(free_blocks(), blocks);
}

TEST_VOLATILE(the_cgroup_pays_and_nobody_is_killed)
{
	IN_CHILD {
		int fd = new_file(GIB);
		long blocks = free_blocks();

		enter_cgroup("32M");
		FAILS(set_pool(fd, 64 * MIB / PAGE), ENOMEM);
		EQUAL(free_blocks(), blocks);
		EQUAL(counter("frames"), 0);
		OK(set_pool(fd, 16 * MIB / PAGE));
		BETWEEN(read_field(TEST_CGROUP "/memory.current", ""), 16 * MIB, 20 * MIB);
	}
}

TEST_VOLATILE(frames_go_round_uncleared_but_never_leave_so)
{
	int fd = new_explicit(GIB, 64), other;
	struct interface interface = open_interface(fd, -1);
	char *memory = map(fd, GIB, RW), text[2];

	DO(interface, POPULATE, 0, 64);
	for (size_t at = 0; at < 64 * PAGE; at++)
		EQUAL(memory[at], 0);
	memset(memory, 's', 64 * PAGE);
	DO(interface, EVICT, 0, 64);
	DO(interface, POPULATE, 1000, 64);
	/* All of each frame: the pool keeps nothing of its own in them. */
	for (size_t at = 0; at < 64 * PAGE; at++)
		EQUAL(memory[1000 * PAGE + at], 's');

	/* The ordinary calls take from the pool too, and clear. */
	OK(punch(fd, 1000 * PAGE, 2 * PAGE));
	EQUAL(pwrite(fd, "w", 1, 0), 1);
	FAILS(fallocate(fd, 0, PAGE, 2 * PAGE), ENOSPC);
	OK(fallocate(fd, 0, PAGE, PAGE));
	FAILS(pwrite(fd, "w", 1, 2 * PAGE), ENOSPC);
	EQUAL(memory[1] + memory[PAGE + 1], 0);
	EQUAL(pread(fd, text, 2, 2 * PAGE), 2);
	EQUAL(text[0], 0);
	EQUAL(counter("frames"), 64);

	close_interface(interface);
	OK(munmap(memory, GIB));
	close(fd);
	other = new_explicit(GIB, 256);
	DO(open_interface(other, -1), POPULATE, 0, 256);
	CHECK(!memchr(map(other, GIB, PROT_READ), 's', 256 * PAGE));
}

TEST_VOLATILE(an_interface_keeps_one_bundle_and_nobody_steals)
{
	int fd = new_explicit(GIB, 1024), bundle = stat_of(fd).bundle;
	struct interface one = open_interface(fd, -1), other = open_interface(fd, -1);
	struct morsel_batch_arg release = { sizeof(release), MORSEL_BATCH_RELEASE, 0, 0 };

	EQUAL(bundle, 16);
	DO(one, POPULATE, 0, 1);
	STOPS(other, POPULATE, 1, 1023, 1024 - bundle, ENOBUFS);
	OK(ioctl(one.fd, MORSEL_IOC_EVICT, &release));
	STOPS(other, POPULATE, 2000, 99, bundle - 1, ENOBUFS);
	STOPS(other, POPULATE, 0, 1, 0, EEXIST);

	/* What one evicts reaches the other a bundle at a time, and the rest on closing. */
	DO(one, EVICT, 0, 2 * bundle + 3);
	STOPS(other, POPULATE, 3000, 99, 2 * bundle, ENOBUFS);
	close_interface(one);
	STOPS(other, POPULATE, 4000, 99, 3, ENOBUFS);
	EQUAL(stat_of(fd).frames, 1024);
}

/* Through both ways to evict, and through a punch. */
TEST_VOLATILE(a_pinned_frame_is_not_reused)
{
	int source = new_file(PAGE);

	memset(map(source, PAGE, RW), 'D', PAGE);
	for (int way = 0; way < 3; way++) {
		int fd = new_explicit(GIB, 4);
		struct interface interface = open_interface(fd, -1);
		struct iovec buffer = { map(fd, GIB, RW), PAGE };
		struct io_uring_cqe *done;
		struct io_uring ring;

		DO(interface, POPULATE, 0, 4);
		EQUAL(io_uring_queue_init(4, &ring, 0), 0);
		EQUAL(io_uring_register_buffers(&ring, &buffer, 1), 0);
		scatter(interface, 512, 7);
		if (way < 2)
			OK(run_batch(interface, MORSEL_IOC_EVICT, way ? 512 : 1));
		else
			OK(punch(fd, 0, PAGE));

		/* The pool gets another in its place. */
		STOPS(interface, POPULATE, 4, 2, 1, ENOBUFS);
		io_uring_prep_read_fixed(io_uring_get_sqe(&ring), source, buffer.iov_base, PAGE, 0,
					 0);
		EQUAL(io_uring_submit(&ring), 1);
		EQUAL(io_uring_wait_cqe(&ring, &done), 0);
		EQUAL(done->res, PAGE);
		CHECK(!memchr(buffer.iov_base + PAGE, 'D', 4 * PAGE));
	}
}

TEST_VOLATILE(a_frame_that_is_poisoned_while_free_is_replaced)
{
	int fd = new_explicit(GIB, 1), poison;
	struct interface interface = open_interface(fd, -1);
	char *memory = map(fd, GIB, RW), address[32];
	uint64_t frame;

	DO(interface, POPULATE, 0, 1);
	peek(memory);
	frame = frame_number(memory);
	DO(interface, EVICT, 0, 1);
	poison = OK(open("/sys/devices/system/memory/hard_offline_page", O_WRONLY));
	CHECK(write(poison, address, sprintf(address, "%#lx", frame * PAGE)) > 0 || errno == EBUSY);
	DO(interface, POPULATE, 0, 1);
	EQUAL(peek(memory), 0);
	CHECK(frame_number(memory) != frame);
}

TEST_VOLATILE(a_frame_in_a_pipe_is_not_reused)
{
	int fd = new_explicit(GIB, 1), channel[2];
	struct interface interface = open_interface(fd, -1);
	char *memory = map(fd, GIB, RW), byte;
	off_t start = 0;

	DO(interface, POPULATE, 0, 1);
	*memory = 'o';
	OK(pipe(channel));
	EQUAL(splice(fd, &start, channel[1], NULL, 1, 0), 1);
	DO(interface, EVICT, 0, 1);
	DO(interface, POPULATE, 1, 1);
	memory[PAGE] = 'n';
	EQUAL(read(channel[0], &byte, 1), 1);
	EQUAL(byte, 'o');
}

/* After a fork a system call makes a private entry, which attaching then covers up. */
TEST_VOLATILE(a_batch_evicts_a_holders_entry_under_an_attached_table)
{
	int fd = new_explicit(GIB, 2), ends[2];
	struct interface interface = open_interface(fd, -1);
	char *memory = map(grant_of(fd, READ_WRITE), 2 * MIB, RW);

	DO(interface, POPULATE, 0, 1);
	DO(interface, POPULATE, 100, 1);
	OK(pipe(ends));
	IN_CHILD {
		EQUAL(write(ends[1], memory, 1), 1);
		peek(memory + 100 * PAGE);
		EQUAL(stat_of(fd).private_faults, 1);
		EQUAL(stat_of(fd).attachments, 1);
		DO(interface, EVICT, 0, 1);
		OK(madvise(memory + 100 * PAGE, PAGE, MADV_DONTNEED));
		EQUAL(read_signal(memory), SIGBUS);
	}
}
