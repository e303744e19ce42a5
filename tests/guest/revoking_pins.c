// SPDX-License-Identifier: MIT
/* Frames that a holder has pinned, or put in a pipe: revoke reports them, or cuts them off. */
#include <liburing.h>

#include "interface.h"
#include "lending.h"

#define LENGTH	(4 * MIB)
#define SPOT	(2 * MIB)	/* not in the first leaf table, which a snapshot always scans */
#define PAGES	3

/* Returns how many frames were busy. */
static uint64_t revoke_busy(int fd, int grant, uint32_t keep)
{
	struct morsel_revoke_arg arg = { sizeof(arg), 0, grant, keep, 0 };
	int result = ioctl(fd, MORSEL_IOC_REVOKE, &arg);

	if (arg.busy)
		FAILS(result, EBUSY);
	else
		OK(result);
	return arg.busy;
}

static void pin(struct io_uring *ring, char *memory)
{
	EQUAL(io_uring_queue_init(4, ring, 0), 0);
	EQUAL(io_uring_register_buffers(ring, &(struct iovec){ memory, PAGES * PAGE }, 1), 0);
}

static void complete(struct io_uring *ring)
{
	struct io_uring_cqe *done;

	EQUAL(io_uring_submit(ring), 1);
	EQUAL(io_uring_wait_cqe(ring, &done), 0);
	EQUAL(done->res, 1);
	io_uring_cqe_seen(ring, done);
}

/* Returns the byte that the pin at @memory shows, and stores @byte through it. */
static char exchange(struct io_uring *ring, char *memory, char byte)
{
	int file = OK(memfd_create("pinned", 0));

	EQUAL(pwrite(file, &byte, 1, 1), 1);
	io_uring_prep_write_fixed(io_uring_get_sqe(ring), file, memory, 1, 0, 0);
	complete(ring);
	io_uring_prep_read_fixed(io_uring_get_sqe(ring), file, memory, 1, 1, 0);
	complete(ring);
	return byte_at(file, 0);
}

enum { APART = 1, GONE = 2, LOWERED = 4, KINDS = 8 };

struct loan {
	int fd, grant;
	char *own, *held;	/* both at SPOT */
	uint32_t keep;
	struct io_uring ring;
};

/* The holder pins through a grant of its own, of which nothing is left if @kind says so. */
static void lend_and_pin(struct loan *loan, int kind)
{
	size_t length = kind & APART ? PAGES * PAGE : 2 * MIB;
	int derived;

	loan->fd = new_file(LENGTH);
	loan->grant = grant_of(loan->fd, ALL_RIGHTS);
	loan->keep = kind & LOWERED ? MORSEL_READ : 0;
	loan->own = memset(map(loan->fd, LENGTH, RW) + SPOT, 'o', (PAGES + 1) * PAGE);
	derived = grant_of(loan->grant, READ_WRITE);
	loan->held = map_at(derived, SPOT, length, RW, MAP_SHARED);
	pin(&loan->ring, loan->held);
	if (kind & GONE) {
		OK(munmap(loan->held, length));
		close(derived);
	}
}

TEST_VOLATILE(a_pin_is_reported_until_it_is_released)
{
	for (int kind = 0; kind < KINDS; kind++) {
		struct loan loan;

		lend_and_pin(&loan, kind);
		EQUAL(revoke_busy(loan.fd, loan.grant, READ_WRITE), 0);
		EQUAL(revoke_busy(loan.fd, loan.grant, loan.keep), PAGES);
		if (!(kind & GONE))
			EQUAL(write_signal(loan.held), SIGBUS);
		EQUAL(exchange(&loan.ring, loan.held, 'h'), 'o');
		EQUAL(peek(loan.own), 'h');
		EQUAL(revoke_busy(loan.fd, loan.grant, loan.keep), PAGES);
		EQUAL(io_uring_unregister_buffers(&loan.ring), 0);
		EQUAL(revoke_busy(loan.fd, loan.grant, loan.keep), 0);
	}
}

TEST_VOLATILE(copying_cuts_a_pin_off)
{
	for (int kind = 0; kind < KINDS; kind++) {
		struct loan loan;
		char *others[4];
		uint64_t next;

		lend_and_pin(&loan, kind);
		others[0] = map(loan.fd, LENGTH, PROT_READ) + SPOT;
		others[1] = map_askew(grant_of(loan.fd, MORSEL_READ), SPOT, PAGE, PROT_READ);
		others[2] = map(window_onto(loan.fd, LENGTH, MORSEL_READ), GIB, RW) + SPOT;
		others[3] = map(window_onto(loan.fd, SPOT + PAGE, READ_WRITE), GIB, RW) + SPOT;
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			EQUAL(peek(others[i]), 'o');
		next = frame_number(loan.own + PAGES * PAGE);

		OK(try_revoke(loan.fd, loan.grant, loan.keep, MORSEL_REVOKE_COPY));
		EQUAL(peek(loan.own + PAGES * PAGE - 1) + peek(loan.own + PAGES * PAGE), 2 * 'o');
		EQUAL(frame_number(loan.own + PAGES * PAGE), next);
		*loan.own = 'n';
		EQUAL(exchange(&loan.ring, loan.held, 'h'), 'o');
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			EQUAL(peek(others[i]), 'n');
		if (kind & LOWERED && !(kind & GONE))
			EQUAL(peek(loan.held), 'n');
		EQUAL(stat_of(loan.fd).frames, PAGES + 1);
		EQUAL(revoke_busy(loan.fd, loan.grant, loan.keep), 0);
	}
}

TEST(a_frame_in_a_pipe_is_reported_or_cut_off)
{
	enum { SHARED, SMALL, PRIVATE, LINKED, COPIED, WAYS };

	for (int way = 0; way < WAYS; way++) {
		int fd = file_of(way == SMALL ? PAGE : LENGTH, 'o'), pipes[2];
		int grant = grant_of(fd, MORSEL_READ), held = grant;
		char *memory;

		if (way >= LINKED)
			held = window_onto(grant, way == LINKED ? LENGTH : PAGE, MORSEL_READ);
		memory = map_at(held, 0, LENGTH, PROT_READ,
				way == PRIVATE ? MAP_PRIVATE : MAP_SHARED);
		pipes[0] = put_in_pipe(memory);
		pipes[1] = put_in_pipe(memory);
		OK(munmap(memory, LENGTH));
		EQUAL(revoke_busy(fd, grant, 0), 1);
		EQUAL(drain(pipes[0]), 'o');
		EQUAL(revoke_busy(fd, grant, 0), 1);
		OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
		EQUAL(byte_at(fd, 0), 'o');
		EQUAL(pwrite(fd, "n", 1, 0), 1);
		EQUAL(drain(pipes[1]), 'o');
		EQUAL(byte_at(fd, 0), 'n');
	}
}

TEST(only_what_the_holder_could_have_is_busy)
{
	int fd = new_file(LENGTH), unmapped = grant_of(fd, READ_WRITE), end;
	int beside = OK(try_grant(fd, MORSEL_READ, SPOT + PAGE, PAGE));
	int over = OK(try_grant(fd, MORSEL_READ, SPOT, PAGE));
	char *own = map(fd, LENGTH, RW);

	stamp(own + SPOT - PAGE, 4 * PAGE, PAGE, 1);
	end = put_in_pipe(own + SPOT);
	put_in_pipe(own + SPOT + 2 * PAGE);
	byte_at(unmapped, SPOT);
	peek(map_at(beside, SPOT + PAGE, PAGE, PROT_READ, MAP_SHARED));
	peek(map_at(over, SPOT, PAGE, PROT_READ, MAP_SHARED));
	EQUAL(revoke_busy(fd, unmapped, 0), 0);
	EQUAL(revoke_busy(fd, beside, 0), 0);
	/* Linux does not record that this reference is ours. */
	EQUAL(revoke_busy(fd, over, 0), 1);
	drain(end);
	EQUAL(revoke_busy(fd, over, 0), 0);
}

TEST(a_frame_that_a_snapshot_shares_is_not_busy)
{
	for (int outlasts = 0; outlasts < 2; outlasts++) {
		int fd = file_of(LENGTH, 'o'), grant = grant_of(fd, MORSEL_READ);
		int copy = snapshot_of(fd), end = put_in_pipe(map(grant, LENGTH, PROT_READ));

		EQUAL(revoke_busy(fd, grant, 0), 0);
		if (!outlasts)
			close(copy);
		*map(fd, LENGTH, RW) = 'n';
		EQUAL(drain(end), 'o');
	}
}

/* The frame leaves the morsel before the revoke can find it, and must not come back. */
TEST_VOLATILE(a_pinned_frame_of_a_pool_is_not_recycled)
{
	for (int copies = 0; copies < 2; copies++) {
		int fd = new_explicit(LENGTH, 2 * PAGES), grant = grant_of(fd, READ_WRITE);
		struct interface interface = open_interface(fd, -1);
		char *own = map(fd, LENGTH, RW), *held = map(grant, LENGTH, RW);
		struct io_uring ring;

		DO(interface, POPULATE, 0, PAGES);
		close_interface(interface);
		*own = 'o';
		pin(&ring, held);
		if (!copies)
			OK(punch(fd, 0, LENGTH));
		OK(try_revoke(fd, grant, 0, copies ? MORSEL_REVOKE_COPY : 0));
		if (!copies)
			OK(fallocate(fd, 0, 0, PAGES * PAGE));
		memset(own, 'n', PAGES * PAGE);
		EQUAL(exchange(&ring, held, 'h'), 'o');
		CHECK(!memchr(own, 'h', PAGES * PAGE));
	}
}

TEST_VOLATILE(a_holder_that_fills_the_store_is_cut_off_all_the_same)
{
	int fd = file_of(LENGTH, 'o'), grant = grant_of(fd, READ_WRITE);
	int end = put_in_pipe(map(grant, LENGTH, RW));

	remount("size=128k");
	for (size_t at = PAGE; pwrite(grant, "x", 1, at) == 1; at += PAGE)
		;
	EQUAL(free_blocks(), 0);
	OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
	EQUAL(pwrite(fd, "n", 1, 0), 1);
	EQUAL(drain(end), 'o');
}

TEST_VOLATILE(a_copy_needs_a_frame_of_the_pool)
{
	int fd = new_explicit(LENGTH, 2), grant = grant_of(fd, MORSEL_READ), end;
	struct morsel_revoke_arg arg = { sizeof(arg), MORSEL_REVOKE_COPY, grant, 0, 0 };
	char *held = map(grant, LENGTH, PROT_READ);

	EQUAL(pwrite(fd, "o", 1, 0) + pwrite(fd, "o", 1, PAGE), 2);
	end = put_in_pipe(held);
	FAILS(ioctl(fd, MORSEL_IOC_REVOKE, &arg), ENOSPC);
	EQUAL(arg.busy, 1);
	EQUAL(read_signal(held), SIGBUS);
	EQUAL(byte_at(fd, 0), 'o');
	OK(punch(fd, PAGE, PAGE));
	OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
	EQUAL(pwrite(fd, "n", 1, 0), 1);
	EQUAL(drain(end), 'o');
}

TEST_VOLATILE(no_new_pin_writes_after_lowering_or_through_a_window)
{
	int fd = new_file(LENGTH), grant = grant_of(fd, READ_WRITE);
	char * const ways[] = {
		map(grant, LENGTH, RW), map(grant, PAGE, RW),
		map(window_onto(fd, LENGTH, READ_WRITE), GIB, RW),
		map(window_onto(fd, PAGE, READ_WRITE), GIB, RW),
	};
	int device = direct_device(file_of(MIB, 'd'));
	struct io_uring ring;

	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		*ways[i] = 'o';
		EQUAL(pread(device, ways[i], PAGE, 0), PAGE);
		EQUAL(byte_at(fd, 0), 'd');
	}
	lower(fd, grant, MORSEL_READ);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct iovec buffer = { ways[i], PAGE };

		EQUAL(peek(ways[i]), 'd');
		EQUAL(io_uring_register_buffers(&ring, &buffer, 1), -EFAULT);
	}
	FAILS(pread(device, ways[0], PAGE, 0), EFAULT);
	FAILS(pread(device, ways[1], PAGE, 0), EFAULT);
}

TEST_VOLATILE(a_snapshot_finds_a_pin_through_a_grant)
{
	for (int kind = 0; kind < LOWERED; kind++) {
		struct loan loan;
		int copy;

		lend_and_pin(&loan, kind);
		copy = snapshot_of(loan.fd);
		EQUAL(exchange(&loan.ring, loan.held, 'h'), 'o');
		EQUAL(peek(loan.own), 'h');
		EQUAL(byte_at(copy, SPOT), 'o');
		EQUAL(revoke_busy(loan.fd, loan.grant, 0), PAGES);
	}
}

/* Such as a direct read from NFS, which would write to both files. */
TEST(a_writers_plain_reference_is_busy_after_a_snapshot_too)
{
	int fd = new_file(LENGTH), grant = grant_of(fd, READ_WRITE), end, copy;
	char *own = map(fd, LENGTH, RW) + SPOT, *held = map(grant, LENGTH, RW) + SPOT;
	uint64_t frame;

	*held = 'o';
	end = put_in_pipe(held);
	copy = snapshot_of(fd);
	EQUAL(peek(own), 'o');
	frame = frame_number(own);
	EQUAL(revoke_busy(fd, grant, 0), 1);
	OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
	EQUAL(peek(own), 'o');
	CHECK(frame_number(own) != frame);
	EQUAL(revoke_busy(fd, grant, 0), 0);
	*own = 'n';
	EQUAL(byte_at(copy, SPOT), 'o');
	EQUAL(drain(end), 'o');
}

/* The device pins the first page, and waits for the second before it starts. */
static void *read_directly(void *data)
{
	struct stall *stall = data;
	struct iovec pages[] = { { stall->memory, PAGE }, { stall->buffer, PAGE } };

	return (void *)preadv(stall->fd, pages, 2, 0);
}

TEST(a_direct_read_in_flight_is_found)
{
	enum { WAITS, COPIES, SNAPSHOTS, OUTCOMES };
	enum { ATTACHED, LINKED, COPIED, NESTED, ROUTES };
	int device = direct_device(file_of(MIB, 'd'));

	if (store_device && !takes_direct_io_to_a_device_and_ram())
		skip("this kernel warns of such a read");
	for (int i = 0; i < ROUTES * OUTCOMES; i++) {
		int route = i / OUTCOMES, outcome = i % OUTCOMES, copy = -1;
		int fd = new_file(LENGTH), grant = grant_of(fd, READ_WRITE), held = grant;
		struct stall stall = { .fd = device };

		if (route != ATTACHED)
			held = window_onto(grant, route == COPIED ? SPOT + PAGE : LENGTH,
					   READ_WRITE);
		if (route == NESTED)
			held = window_onto(held, LENGTH, READ_WRITE);
		stall.memory = map(held, LENGTH, RW) + SPOT;
		*stall.memory = 'o';
		begin_stall(&stall, read_directly);
		if (outcome == SNAPSHOTS)
			copy = snapshot_of(fd);
		EQUAL(revoke_busy(fd, grant, 0), 1);
		if (outcome == COPIES)
			OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
		EQUAL(end_stall(&stall, "", 0), 2 * PAGE);
		EQUAL(byte_at(fd, SPOT), outcome == COPIES ? 'o' : 'd');
		if (outcome == SNAPSHOTS)
			EQUAL(byte_at(copy, SPOT), 'o');
		EQUAL(revoke_busy(fd, grant, 0), 0);
	}
}
