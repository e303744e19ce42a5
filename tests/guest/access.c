// SPDX-License-Identifier: MIT
/* The kernel, devices and other processes reaching into a mapping. */
#include <liburing.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "harness.h"

TEST_LIKE_TMPFS(futexes_meet_across_addresses)
{
	static const struct { size_t length; int prot; } waiters[] = {
		{ GIB, RW }, { GIB, PROT_READ }, { MIB, RW },
	};
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	/* There a reader gets the zero page for a hole, and that has no key. */
	if (store_device)
		memory[5 * PAGE] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		pid_t child = spawn();

		if (!child)
			_exit(OK(futex(map(fd, waiters[i].length, waiters[i].prot) + 5 * PAGE,
				       FUTEX_WAIT, 0)));
		while (!OK(futex(memory + 5 * PAGE, FUTEX_WAKE, 1)))
			EQUAL(futex(memory + 6 * PAGE, FUTEX_WAKE, 1), 0);
		join(child);
	}
}

TEST(a_futex_sleeper_is_woken_after_a_snapshot)
{
	for (int prot = PROT_READ; prot <= RW; prot += PROT_WRITE) {
		int fd = new_file(GIB);
		int *word = (int *)map(fd, GIB, RW), *twin;
		pid_t child;

		*word = 1;
		/* A frame that has been rolled back still gives a futex the file's key. */
		OK(ioctl(fd, FICLONE, snapshot_of(fd)));
		child = spawn();
		if (!child)
			_exit(OK(futex(map(fd, GIB, prot), FUTEX_WAIT, 1)));
		/* Requeueing onto the same word counts the sleepers and wakes none. */
		twin = (int *)map(fd, GIB, prot);
		while (!OK(syscall(SYS_futex, twin, FUTEX_CMP_REQUEUE, 0, 1, twin, 1)))
			usleep(1000);

		twin = (int *)map(snapshot_of(fd), GIB, RW);
		*word = 2;
		EQUAL(futex(twin, FUTEX_WAKE, 1), 0);
		EQUAL(futex(word, FUTEX_WAKE, 1), 1);
		join(child);
	}
}

TEST_LIKE_TMPFS(direct_io_both_ways)
{
	int disk = new_file(4 * MIB), device = direct_device(disk), fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	stamp(memory, 4 * MIB, PAGE, 9);
	EQUAL(pwrite(device, map(fd, GIB, PROT_READ), 4 * MIB, 0), 4 * MIB);
	check_stamps(map(disk, 4 * MIB, PROT_READ), 4 * MIB, PAGE, 9);
	EQUAL(pread(device, memory + 9 * MIB, 4 * MIB, 0), 4 * MIB);
	check_stamps(memory + 9 * MIB, 4 * MIB, PAGE, 9);
	EQUAL(pread(OK(reopen(disk, O_RDONLY | O_DIRECT)), memory + 20 * MIB, MIB, 0), MIB);
	check_stamps(memory + 20 * MIB, MIB, PAGE, 9);
}

static void read_fixed(struct io_uring *ring, int fd, void *buffer, size_t length)
{
	struct io_uring_cqe *done;

	io_uring_prep_read_fixed(io_uring_get_sqe(ring), fd, buffer, length, 0, 0);
	EQUAL(io_uring_submit(ring), 1);
	EQUAL(io_uring_wait_cqe(ring, &done), 0);
	EQUAL(done->res, length);
	io_uring_cqe_seen(ring, done);
}

TEST_VOLATILE_LIKE_TMPFS(registered_buffers_outlive_eviction)
{
	int source = new_file(MIB), fd = new_file(GIB);
	struct iovec buffer = { map(fd, GIB, RW), MIB };
	struct io_uring ring;

	stamp(map(source, MIB, RW), MIB, PAGE, 4);
	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &buffer, 1), 0);
	read_fixed(&ring, source, buffer.iov_base, MIB);
	check_stamps(buffer.iov_base, MIB, PAGE, 4);

	/* The pinned frames leave the file, and must not come back as anything else. */
	OK(punch(fd, 0, MIB));
	stamp(buffer.iov_base, 8 * MIB, PAGE, 5);
	read_fixed(&ring, source, buffer.iov_base, MIB);
	check_stamps(buffer.iov_base, 8 * MIB, PAGE, 5);
	OK(munmap(buffer.iov_base, GIB));
	close(fd);
	read_fixed(&ring, source, buffer.iov_base, MIB);
}

/* Pinned through shared or private entries, by a mapping that may be gone by the cut. */
TEST_VOLATILE(pinned_frames_stay_with_the_live_file)
{
	int source = new_file(MIB);

	stamp(map(source, MIB, RW), MIB, PAGE, 4);
	for (int i = 0; i < 4; i++) {
		size_t length = i & 1 ? GIB : MIB;
		int fd = new_file(2 * GIB), copy;
		char *memory = map_at(fd, 2 * MIB, length, RW, MAP_SHARED), *live, *cut;
		struct iovec buffer = { memory, MIB };
		struct io_uring ring;

		OK(fallocate(fd, 0, 0, 6 * MIB));
		stamp(memory, MIB, PAGE, 3);
		EQUAL(io_uring_queue_init(4, &ring, 0), 0);
		EQUAL(io_uring_register_buffers(&ring, &buffer, 1), 0);
		if (i & 2)
			OK(munmap(memory, length));
		copy = snapshot_of(fd);
		read_fixed(&ring, source, memory, MIB);

		live = map(fd, GIB, PROT_READ);
		cut = map(copy, GIB, PROT_READ);
		check_stamps(live + 2 * MIB, MIB, PAGE, 4);
		check_stamps(cut + 2 * MIB, MIB, PAGE, 3);
		EQUAL(peek(live + 3 * MIB), peek(cut + 3 * MIB));
		EQUAL(frame_number(live + 3 * MIB), frame_number(cut + 3 * MIB));
		EQUAL(stat_of(copy).frames, 6 * MIB / PAGE);
	}
}

/* Whether a pin through a private entry at @page is found by the next snapshot. */
static void check_pin_is_found(int fd, size_t offset, char *page)
{
	struct iovec buffer = { page, PAGE };
	int source = new_file(PAGE), copy;
	struct io_uring ring;
	char byte;

	EQUAL(pwrite(source, "d", 1, 0), 1);
	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &buffer, 1), 0);
	copy = snapshot_of(fd);
	read_fixed(&ring, source, page, PAGE);
	EQUAL(pread(copy, &byte, 1, offset), 1);
	EQUAL(byte, 0);
	EQUAL(peek(page), 'd');
}

TEST_VOLATILE(a_pin_next_to_a_private_fault_is_found)
{
	char *memory = reserve_aligned(MIB, MIB);
	int fd = new_file(0);

	OK(fallocate(fd, 0, 0, 8 * MIB));
	OK(mmap(memory, MIB, RW, MAP_SHARED | MAP_FIXED, fd, 4 * MIB - PAGE));
	peek(memory);
	check_pin_is_found(fd, 4 * MIB, memory + PAGE);
}

TEST_VOLATILE(a_pin_through_an_entry_from_before_unsharing_is_found)
{
	int fd = new_file(0), copy;
	char *memory = map_at(fd, 4 * MIB, PAGE, RW, MAP_SHARED);

	OK(fallocate(fd, 0, 0, 8 * MIB));
	copy = snapshot_of(fd);
	peek(memory);
	EQUAL(pwrite(fd, "y", 1, 5 * MIB), 1);
	close(copy);
	OK(fallocate(fd, FALLOC_FL_UNSHARE_RANGE, 0, 8 * MIB));
	check_pin_is_found(fd, 4 * MIB, memory);
}

/* The pipe stands for I/O that takes a plain reference, of which no flag tells. */
TEST(scanning_finds_plain_references)
{
	struct morsel_snapshot_arg arg = { sizeof(arg), MORSEL_SNAPSHOT_SCAN, 0, 0 };
	int fd = new_file(GIB), channel[2];
	char *memory = map(fd, GIB, RW), byte;
	struct iovec piece = { memory + 4 * MIB, 1 };

	memory[4 * MIB] = 'o';
	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &piece, 1, 0), 1);
	OK(ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg));
	memory[4 * MIB] = 'n';
	EQUAL(read(channel[0], &byte, 1), 1);
	EQUAL(byte, 'n');
}

/* The reference is older than a snapshot that did not look for it. */
TEST(scanning_finds_a_reference_to_a_shared_frame)
{
	struct morsel_snapshot_arg arg = { sizeof(arg), MORSEL_SNAPSHOT_SCAN, 0, 0 };
	int fd = new_file(GIB), channel[2];
	char *memory = map(fd, GIB, RW) + 4 * MIB, *cut;

	memset(memory, 'o', 2 * PAGE);
	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &(struct iovec){ memory, 1 }, 1, 0), 1);
	snapshot_of(fd);
	cut = map(OK(ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg)), GIB, RW) + 4 * MIB;
	EQUAL(peek(cut) + peek(cut + PAGE), peek(memory) + peek(memory + PAGE));
	CHECK(frame_number(cut) != frame_number(memory));
	EQUAL(frame_number(cut + PAGE), frame_number(memory + PAGE));
}

TEST(a_frame_with_a_private_entry_is_reused)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW) + 4 * MIB;
	char *apart = map_at(fd, 4 * MIB, PAGE, PROT_READ, MAP_SHARED);
	uint64_t before;

	*memory = 'o';
	close(snapshot_of(fd));
	EQUAL(peek(apart), 'o');
	before = frame_behind(memory);
	*memory = 'n';
	EQUAL(frame_behind(memory), before);
	EQUAL(peek(apart), 'n');
}

/* Two ends of a TCP connection, in a network of our own. */
static void connect_ends(int *sender, int *receiver)
{
	struct sockaddr_in address = { AF_INET, htons(1), { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener;

	OK(unshare(CLONE_NEWNET));
	listener = OK(socket(AF_INET, SOCK_STREAM, 0));
	OK(ioctl(listener, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
	OK(bind(listener, &address, sizeof(address)));
	OK(listen(listener, 1));
	*sender = OK(socket(AF_INET, SOCK_STREAM, 0));
	OK(connect(*sender, &address, sizeof(address)));
	*receiver = OK(accept(listener, NULL, NULL));
}

/* A socket maps a frame that names no file. That entry looks like ours, but no zap finds it. */
TEST_VOLATILE(a_frame_that_a_socket_has_mapped_is_copied)
{
	struct tcp_zerocopy_receive request = { .length = PAGE };
	int source = new_file(4 * MIB), fd, sender, receiver;
	char *received, byte;

	EQUAL(pwrite(source, "o", 1, 0), 1);
	fd = snapshot_of(source);
	connect_ends(&sender, &receiver);
	EQUAL(sendfile(sender, source, NULL, PAGE), PAGE);
	close(source);
	EQUAL(recv(receiver, &byte, 1, MSG_PEEK), 1);
	received = map(receiver, PAGE, PROT_READ);
	request.address = (uintptr_t)received;
	OK(getsockopt(receiver, IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE, &request,
		      &(socklen_t){ sizeof(request) }));
	EQUAL(request.length, PAGE);
	close(sender);

	EQUAL(pwrite(fd, "n", 1, 0), 1);
	EQUAL(peek(received), 'o');
}

TEST_VOLATILE(unsharing_makes_long_term_pins_possible_again)
{
	int fd = new_file(4 * MIB), *step = shared_word(), copy;
	struct iovec buffer = { map(fd, 4 * MIB, RW), MIB };
	struct io_uring ring;
	pid_t child;

	stamp(buffer.iov_base, 4 * MIB, PAGE, 1);
	copy = snapshot_of(fd);
	child = spawn();
	if (!child) {
		await(step, 1);
		OK(fallocate(fd, FALLOC_FL_UNSHARE_RANGE, 0, 4 * MIB));
		_exit(0);
	}
	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &buffer, 1), -EFAULT);
	*step = 1;
	join(child);
	EQUAL(counter("frames"), 2048);
	EQUAL(io_uring_register_buffers(&ring, &buffer, 1), 0);
	read_fixed(&ring, new_file(MIB), buffer.iov_base, MIB);
	EQUAL(peek(buffer.iov_base), 0);
	check_stamps(map(copy, 4 * MIB, PROT_READ), 4 * MIB, PAGE, 1);
}

/* A pipe keeps a frame of the snapshot after the snapshot has gone. */
TEST(a_reference_through_a_snapshot_sees_no_later_write)
{
	int fd = new_file(GIB), channel[2], copy;
	char *memory = map(fd, GIB, RW), byte;
	struct iovec piece = { .iov_len = 1 };

	memory[4 * MIB] = 'o';
	copy = snapshot_of(fd);
	piece.iov_base = map_at(copy, 4 * MIB, PAGE, PROT_READ, MAP_SHARED);
	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &piece, 1, 0), 1);
	OK(munmap(piece.iov_base, PAGE));
	close(copy);

	memory[4 * MIB] = 'n';
	EQUAL(read(channel[0], &byte, 1), 1);
	EQUAL(byte, 'o');
}

TEST_LIKE_TMPFS(splice_and_its_relatives)
{
	int from = new_file(GIB), to = new_file(0), channel[2];
	struct iovec piece = { map(from, GIB, RW), 4 * PAGE };
	off_t in = 0, out = MIB;

	stamp(piece.iov_base, MIB, 512, 2);
	EQUAL(sendfile(to, from, NULL, MIB), MIB);
	check_stamps(map(to, MIB, PROT_READ), MIB, 512, 2);
	EQUAL(copy_file_range(from, &in, to, &out, MIB, 0), MIB);
	check_stamps(map_at(to, MIB, MIB, PROT_READ, MAP_SHARED), MIB, 512, 2);

	/* From data into a hole, up to the end of the file. */
	OK(ftruncate(from, MIB + 100));
	in = MIB - 512;
	EQUAL(sendfile(to, from, &in, MIB), 612);
	check_stamps(map(to, 2 * MIB, PROT_READ) + MIB, 512, 512, 2 + MIB - 512);
	EQUAL(peek(map(to, 2 * MIB, PROT_READ) + MIB + 512), 0);

	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &piece, 1, 0), 4 * PAGE);
	OK(ftruncate(from, 0));
	EQUAL(splice(channel[0], NULL, to, &out, 4 * PAGE, 0), 4 * PAGE);
	check_stamps(map_at(to, 2 * MIB, 4 * PAGE, PROT_READ, MAP_SHARED), 4 * PAGE, 512, 2);
}

/* The child has not faulted yet, so all of this happens on its behalf. */
TEST_LIKE_TMPFS(another_process_reads_and_writes)
{
	int fd = new_file(GIB), *step = shared_word();
	char *memory = map(fd, GIB, RW), text[4];
	pid_t child = spawn();

	if (!child) {
		await(step, 1);
		EQUAL(peek(memory + 9 * MIB), 0);
		EQUAL(peek(memory + MIB), 'a');
		*step = 2;
		await(step, 3);
		EQUAL(peek(memory + MIB), 0);
		EQUAL(peek(memory + 64 * MIB), 'a');
		_exit(0);
	}
	EQUAL(remote_copy(child, "abc", memory + MIB, 4, true), 4);
	*step = 1;
	await(step, 2);
	EQUAL(remote_copy(child, "abc", memory + 64 * MIB, 4, true), 4);
	EQUAL(remote_copy(child, text, memory + MIB, 4, false), 4);
	CHECK(!strcmp(text, "abc"));
	OK(punch(fd, MIB, PAGE));
	*step = 3;
	join(child);
}

static void try_every_way_to_write(char *memory, int device)
{
	int self = OK(open("/proc/self/mem", O_RDWR));
	struct iovec buffer = { memory, PAGE };
	struct io_uring ring;
	pid_t child;

	EQUAL(peek(memory), 'k');
	EQUAL(write_signal(memory), SIGSEGV);
	FAILS(read(OK(open("/dev/zero", O_RDONLY)), memory, 1), EFAULT);
	FAILS(pread(device, memory, PAGE, 0), EFAULT);
	FAILS(pwrite(self, "x", 1, (uintptr_t)memory), EIO);
	FAILS(remote_copy(getpid(), "x", memory, 1, true), EFAULT);
	FAILS(madvise(memory, PAGE, MADV_POPULATE_WRITE), EINVAL);
	FAILS(syscall(SYS_futex, memory, FUTEX_WAKE_OP, 1, 1, memory,
		      FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 0)), EFAULT);
	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &buffer, 1), store_device ? -EOPNOTSUPP : -EFAULT);

	child = spawn();
	if (!child) {
		peek(memory);
		OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
		_exit(raise(SIGSTOP));
	}
	OK(waitpid(child, NULL, 0));
	FAILS(ptrace(PTRACE_POKEDATA, child, memory, 0), EIO);
	kill_child(child);
	EQUAL(peek(memory), 'k');
}

TEST_LIKE_TMPFS(nothing_writes_a_read_only_mapping)
{
	int fd = new_file(TIB), device = direct_device(new_file(MIB));

	for (size_t length = PAGE; length <= TIB; length *= 512) {
		char *lowered = map(fd, length, RW);

		*lowered = 'k';
		OK(mprotect(lowered, length, PROT_READ));
		try_every_way_to_write(lowered, device);
		try_every_way_to_write(map(OK(reopen(fd, O_RDONLY)), length, PROT_READ), device);
	}
}

TEST_LIKE_TMPFS(a_debugger_reads_what_is_inaccessible)
{
	int fd = new_file(GIB), self = OK(open("/proc/self/mem", O_RDWR));
	char *hidden = map(fd, GIB, PROT_NONE), *copy = map_at(fd, 0, GIB, PROT_READ, MAP_PRIVATE);
	char byte;

	EQUAL(pwrite(fd, "h", 1, 0), 1);
	EQUAL(pread(self, &byte, 1, (uintptr_t)hidden), 1);
	EQUAL(byte, 'h');
	EQUAL(read_signal(hidden), SIGSEGV);

	/* A breakpoint goes into a copy. */
	EQUAL(pwrite(self, "b", 1, (uintptr_t)copy), 1);
	EQUAL(peek(copy), 'b');
	EQUAL(peek(map(fd, GIB, PROT_READ)), 'h');
}

TEST(gdb_reads_and_writes)
{
	int *memory = (int *)map(new_file(GIB), GIB, RW);
	char command[256];
	pid_t child;

	memory[0] = 41;
	child = spawn();
	while (!child && peek((char *)memory))
		pause();
	snprintf(command, sizeof(command),
		 "gdb -nx -batch -readnever -iex 'set auto-solib-add 0' -p %d "
		 "-ex 'set *(int *)%p = *(int *)%p + 1' >/dev/null 2>&1",
		 child, memory + MIB, memory);
	EQUAL(system(command), 0);
	kill_child(child);
	EQUAL(memory[MIB], 42);
}
