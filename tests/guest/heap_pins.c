// SPDX-License-Identifier: MIT
/* Whoever reaches a heap through get_user_pages() reaches the memory of one process. */
#include <liburing.h>
#include <linux/userfaultfd.h>
#include <sys/uio.h>

#include "heap.h"

/* From an edge into a whole slot. */
static const struct part buffer = { 0, 2 * EDGE };

/* A file outside of any store, with the stamps BY_CHILD. */
static int stamped_memfd(void)
{
	int fd = OK(memfd_create("stamps", 0));

	OK(ftruncate(fd, buffer.length));
	stamp(map(fd, buffer.length, RW), buffer.length, PAGE, BY_CHILD);
	return fd;
}

static void check_received(const char *heap)
{
	check_stamps(heap, buffer.length, PAGE, BY_CHILD);
	check_around(heap, &buffer);
}

static int disk;

static void read_directly(char *heap, const struct part *part)
{
	EQUAL(pread(disk, heap, part->length, 0), part->length);
	check_received(heap);
}

static void write_directly(char *heap, const struct part *part)
{
	char *copy = map_at(-1, 0, part->length, RW, ANONYMOUS);

	EQUAL(pwrite(disk, copy, part->length, 0), part->length);
	EQUAL(pwrite(disk, heap, part->length, 0), part->length);
	EQUAL(pread(disk, copy, part->length, 0), part->length);
	check_part(copy, part);
}

TEST_VOLATILE(direct_io)
{
	disk = direct_device(stamped_memfd());
	on_each_side(read_directly, &buffer);
	on_each_side(write_directly, &buffer);
}

static void *read_vector(void *vector)
{
	EQUAL(preadv(disk, vector, 2, 0), buffer.length + PAGE);
	return NULL;
}

/* The read has pinned the buffer, and waits for one more page until we supply that. */
static void fork_during_a_read(bool writes)
{
	char *heap = stamped_heap(), *last = map_at(-1, 0, PAGE, RW, ANONYMOUS);
	struct iovec vector[] = { { heap, buffer.length }, { last, PAGE } };
	struct uffdio_range range = { (uintptr_t)last, PAGE };
	int faults = OK(syscall(SYS_userfaultfd, 0)), fd = stamped_memfd();
	struct uffd_msg message;
	pthread_t thread;
	pid_t witness;

	OK(ftruncate(fd, buffer.length + PAGE));
	disk = direct_device(fd);
	OK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, 0, 0 }));
	OK(ioctl(faults, UFFDIO_REGISTER,
		 &(struct uffdio_register){ range, UFFDIO_REGISTER_MODE_MISSING, 0 }));
	thread = start_thread(read_vector, vector);
	OK(read(faults, &message, sizeof(message)));

	witness = spawn_witness(heap);
	if (writes)
		stamp(heap, buffer.length, PAGE, BY_PARENT);
	OK(ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ range, 0, 0 }));
	join_thread(thread);
	check_received(heap);
	resume(witness);
}

TEST_VOLATILE(a_direct_read_in_flight_stays_with_the_parent)
{
	fork_during_a_read(false);
	fork_during_a_read(true);
}

static void splice_out_and_in(char *heap, const struct part *part)
{
	char *copy = map_at(-1, 0, part->length, RW, ANONYMOUS);
	struct iovec vector = { heap, part->length };
	int ends[2];

	OK(pipe(ends));
	OK(fcntl(ends[1], F_SETPIPE_SZ, part->length));
	EQUAL(vmsplice(ends[1], &vector, 1, 0), part->length);
	/* The pipe keeps the frames that the heap gives up. */
	OK(madvise(heap, part->length, MADV_DONTNEED));
	stamp(heap, part->length, PAGE, BY_PARENT);
	EQUAL(read(ends[0], copy, part->length), part->length);
	check_part(copy, part);

	stamp(copy, part->length, PAGE, BY_CHILD);
	EQUAL(write(ends[1], copy, part->length), part->length);
	EQUAL(vmsplice(ends[0], &vector, 1, 0), part->length);
	check_received(heap);
}

TEST_VOLATILE(vmsplice_both_ways)
{
	on_each_side(splice_out_and_in, &buffer);
}

/* The parent is then the only one to map the frames, but must still copy them. */
TEST_VOLATILE(a_childs_pipe_never_shows_the_parents_later_writes)
{
	char *heap = stamped_heap(), *copy = map_at(-1, 0, buffer.length, RW, ANONYMOUS);
	int ends[2];

	OK(pipe(ends));
	OK(fcntl(ends[1], F_SETPIPE_SZ, buffer.length));
	IN_CHILD {
		EQUAL(vmsplice(ends[1], &(struct iovec){ heap, buffer.length }, 1, 0),
		      buffer.length);
	}
	stamp_heap(heap, BY_PARENT);
	EQUAL(read(ends[0], copy, buffer.length), buffer.length);
	check_part(copy, &buffer);
}

static int open_memory(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	return OK(open(path, O_RDWR));
}

static void copy_buffer(bool by_file, pid_t pid, char *local, char *heap, bool write)
{
	if (!by_file)
		EQUAL(remote_copy(pid, local, heap, buffer.length, write), buffer.length);
	else if (write)
		EQUAL(pwrite(open_memory(pid), local, buffer.length, (off_t)heap), buffer.length);
	else
		EQUAL(pread(open_memory(pid), local, buffer.length, (off_t)heap), buffer.length);
}

/* The caller has a heap at the same address, and the child has never touched its own. */
TEST_VOLATILE(another_process_reaches_the_right_heap)
{
	for (int way = 0; way < 4; way++) {
		char *heap = stamped_heap(), *local = new_heap(buffer.length);
		bool by_file = way & 1, reads_first = way & 2;
		pid_t child = spawn_stopped();

		if (!child) {
			check_received(heap);
			_exit(0);
		}
		if (reads_first) {
			stamp_heap(heap, BY_PARENT);
			copy_buffer(by_file, child, local, heap, false);
			check_part(local, &buffer);
		}
		stamp(local, buffer.length, PAGE, BY_CHILD);
		copy_buffer(by_file, child, local, heap, true);
		check_heap(heap, reads_first ? BY_PARENT : OLD);
		resume(child);
	}
}

static void force(char *heap, const struct part *part)
{
	char *copy = map_at(-1, 0, part->length, RW, ANONYMOUS);
	int memory = open_memory(getpid());

	OK(mprotect(heap, HEAP_LENGTH, PROT_READ));
	FAILS(pwrite(memory, "x", 1, (off_t)heap), EIO);
	FAILS(pwrite(memory, "x", 1, (off_t)heap + SLOT), EIO);
	FAILS(remote_copy(getpid(), "x", heap + SLOT, 1, true), EFAULT);
	check_heap(heap, OLD);
	OK(mprotect(heap, HEAP_LENGTH, PROT_NONE));
	EQUAL(pread(memory, copy, part->length, (off_t)heap), part->length);
	check_part(copy, part);
	EQUAL(read_signal(heap + EDGE), SIGSEGV);
}

TEST_VOLATILE(a_debugger_reads_anything_but_writes_only_what_is_writable)
{
	on_each_side(force, &buffer);
}

/* A long-term pin on the buffer of a heap. */
struct pin {
	struct io_uring ring;
	char *address;
};

static void pin_buffer(struct pin *pin, char *heap)
{
	pin->address = heap;
	EQUAL(io_uring_queue_init(4, &pin->ring, 0), 0);
	EQUAL(io_uring_register_buffers(&pin->ring, &(struct iovec){ heap, buffer.length }, 1), 0);
}

static void unpin(struct pin *pin)
{
	EQUAL(io_uring_unregister_buffers(&pin->ring), 0);
	io_uring_queue_exit(&pin->ring);
}

static void transfer(struct pin *pin, int opcode, int fd)
{
	struct io_uring_cqe *done;

	io_uring_prep_rw(opcode, io_uring_get_sqe(&pin->ring), fd, pin->address, buffer.length, 0);
	EQUAL(io_uring_submit(&pin->ring), 1);
	EQUAL(io_uring_wait_cqe(&pin->ring, &done), 0);
	EQUAL(done->res, buffer.length);
	io_uring_cqe_seen(&pin->ring, done);
}

static void check_pinned_stamps(struct pin *pin, uint64_t seed)
{
	int fd = stamped_memfd();

	transfer(pin, IORING_OP_WRITE_FIXED, fd);
	check_stamps(map(fd, buffer.length, PROT_READ), buffer.length, PAGE, seed);
}

/* @pin and @heap see each other's writes. Leaves the stamps BY_CHILD. */
static void check_coherent(struct pin *pin, char *heap)
{
	stamp(heap, buffer.length, PAGE, BY_PARENT);
	check_pinned_stamps(pin, BY_PARENT);
	transfer(pin, IORING_OP_READ_FIXED, stamped_memfd());
	check_stamps(heap, buffer.length, PAGE, BY_CHILD);
}

static void pin_and_use(char *heap, const struct part *part)
{
	struct pin pin;

	pin_buffer(&pin, heap);
	check_pinned_stamps(&pin, OLD);
	check_coherent(&pin, heap);
	check_received(heap);
	unpin(&pin);
}

TEST_VOLATILE(a_pin_after_a_fork_gets_a_copy)
{
	on_each_side(pin_and_use, &buffer);
}

static void pin_and_fork(char *heap, const struct part *part)
{
	pid_t witnesses[2];
	struct pin pin;

	pin_buffer(&pin, heap);
	for (size_t i = 0; i < ARRAY_SIZE(witnesses); i++)
		witnesses[i] = spawn_witness(heap);
	transfer(&pin, IORING_OP_READ_FIXED, stamped_memfd());
	check_received(heap);
	check_coherent(&pin, heap);
	for (size_t i = 0; i < ARRAY_SIZE(witnesses); i++)
		resume(witnesses[i]);
	IN_CHILD {
		check_received(heap);
		stamp_heap(heap, OLD);
	}
	check_pinned_stamps(&pin, BY_CHILD);
	check_coherent(&pin, heap);
	unpin(&pin);
}

TEST_VOLATILE(a_pin_before_a_fork_stays_with_the_parent)
{
	on_each_side(pin_and_fork, &buffer);
}

TEST_VOLATILE(a_pin_follows_mremap_and_outlasts_mprotect)
{
	char *heap = stamped_heap();
	struct pin pin;

	pin_buffer(&pin, heap);
	for (size_t shift = 0; shift <= PAGE; shift += PAGE) {
		pid_t witness;

		heap = (char *)OK(mremap(heap, HEAP_LENGTH, HEAP_LENGTH, MOVE_TO,
					 heap + 64 * MIB + shift));
		check_coherent(&pin, heap);
		stamp(heap, buffer.length, PAGE, OLD);
		OK(mprotect(heap, HEAP_LENGTH, PROT_READ));
		witness = spawn_witness(heap);
		OK(mprotect(heap, HEAP_LENGTH, RW));
		check_coherent(&pin, heap);
		resume(witness);
	}
	check_received(heap);
	unpin(&pin);
}

TEST_VOLATILE(a_pin_ahead_of_a_run_of_writes_stays)
{
	char *heap = stamped_heap(), *pinned = heap + SLOT_AT(0) + RUN + 4 * PAGE;
	pid_t witness;
	struct pin pin;

	pin_buffer(&pin, pinned);
	witness = spawn_witness(heap);
	stamp(heap, pinned - heap, PAGE, BY_PARENT);
	check_pinned_stamps(&pin, OLD + (pinned - heap));
	check_coherent(&pin, pinned);
	resume(witness);
	unpin(&pin);
}

TEST_VOLATILE(a_pin_keeps_the_frames_that_the_heap_gives_up)
{
	char *heap = stamped_heap();
	struct pin pin;

	pin_buffer(&pin, heap);
	OK(madvise(heap, HEAP_LENGTH, MADV_DONTNEED));
	check_fresh(heap, buffer.length);
	stamp_heap(heap, BY_PARENT);
	check_pinned_stamps(&pin, OLD);
	transfer(&pin, IORING_OP_READ_FIXED, stamped_memfd());
	check_heap(heap, BY_PARENT);
	OK(munmap(heap, HEAP_LENGTH));
	check_pinned_stamps(&pin, BY_CHILD);
	unpin(&pin);
}
