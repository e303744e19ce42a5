// SPDX-License-Identifier: MIT
/* Grants and windows, for the tests that use them. */
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../lending.h"

int try_grant(int fd, uint32_t rights, uint64_t start, uint64_t length)
{
	struct morsel_grant_arg arg = { sizeof(arg), 0, rights, 0, start, length };

	return ioctl(fd, MORSEL_IOC_GRANT, &arg);
}

int try_revoke(int fd, int grant, uint32_t keep, uint32_t flags)
{
	struct morsel_revoke_arg arg = { sizeof(arg), flags, grant, keep, 0 };

	return ioctl(fd, MORSEL_IOC_REVOKE, &arg);
}

int try_snapshot(int fd, uint64_t start, uint64_t length)
{
	struct morsel_snapshot_arg arg = { sizeof(arg), 0, start, length };

	return ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg);
}

int try_window(uint64_t length)
{
	struct morsel_create_arg arg = { sizeof(arg), MORSEL_CREATE_WINDOW, length, 0 };

	return device_ioctl(MORSEL_IOC_CREATE, &arg);
}

int place_all(int window, const struct morsel_placement *placements, uint32_t *count)
{
	struct morsel_place_arg arg = { sizeof(arg), 0, *count, 0, (uintptr_t)placements };
	int result = ioctl(window, MORSEL_IOC_PLACE, &arg);

	*count = arg.count;
	return result;
}

int place(int window, uint64_t offset, uint64_t length, int member, uint64_t member_offset,
	  uint32_t rights)
{
	struct morsel_placement placement = { offset, length, member_offset, member, rights };

	return place_all(window, &placement, &(uint32_t){ 1 });
}

int vacate(int window, uint64_t offset, uint64_t length)
{
	return place(window, offset, length, -1, 0, 0);
}

int grant_of(int fd, uint32_t rights)
{
	return OK(try_grant(fd, rights, 0, 0));
}

void take_back(int fd, int grant)
{
	OK(try_revoke(fd, grant, 0, 0));
}

void lower(int fd, int grant, uint32_t keep)
{
	OK(try_revoke(fd, grant, keep, 0));
}

size_t list_grants(int fd, struct morsel_grant_info *grants, size_t room)
{
	struct morsel_list_grants_arg arg = { sizeof(arg), 0, room, (uintptr_t)grants };

	OK(ioctl(fd, MORSEL_IOC_LIST_GRANTS, &arg));
	return arg.count;
}

int new_window(uint64_t length)
{
	return OK(try_window(length));
}

/* A window of 1 GiB that begins with @member. */
int window_onto(int member, uint64_t length, uint32_t rights)
{
	int window = new_window(GIB);

	OK(place(window, 0, length, member, 0, rights));
	return window;
}

/* A shared mapping whose address and offset differ modulo 2 MiB, so it links no table. */
char *map_askew(int fd, size_t offset, size_t length, int prot)
{
	char *address = reserve_aligned(length + 2 * MIB, 2 * MIB) + (offset + PAGE) % (2 * MIB);

	return (char *)OK(mmap(address, length, prot, MAP_SHARED | MAP_FIXED, fd, offset));
}

/* For a writable mapping that may only be read, by us and by the kernel on our behalf. */
void check_unwritable(char *address)
{
	int self = OK(open("/proc/self/mem", O_RDWR)), zero = OK(open("/dev/zero", O_RDONLY));
	char before = peek(address), byte;

	/* Fast GUP comes first, while the entry is there. It looks at the leaf alone. */
	FAILS(syscall(SYS_futex, address, FUTEX_WAKE_OP, 1, 1, address,
		      FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 0)), EFAULT);
	FAILS(remote_copy(getpid(), "x", address, 1, true), EFAULT);
	FAILS(pwrite(self, "x", 1, (uintptr_t)address), EIO);
	FAILS(madvise(address, PAGE, MADV_POPULATE_WRITE), EFAULT);
	FAILS(read(zero, address, 1), EFAULT);
	EQUAL(write_signal(address), SIGBUS);
	EQUAL(pread(self, &byte, 1, (uintptr_t)address), 1);
	EQUAL(byte, before);
	EQUAL(peek(address), before);
	close(self);
	close(zero);
}

/* Returns the end of a pipe that refers to the byte at @memory. */
int put_in_pipe(char *memory)
{
	int ends[2];

	OK(pipe(ends));
	EQUAL(vmsplice(ends[1], &(struct iovec){ memory, 1 }, 1, 0), 1);
	close(ends[1]);
	return ends[0];
}

char drain(int end)
{
	char byte;

	EQUAL(read(end, &byte, 1), 1);
	close(end);
	return byte;
}

void begin_stall(struct stall *stall, void *(*make_call)(void *stall))
{
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { .range.len = PAGE, .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg message;

	stall->buffer = map_at(-1, 0, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS);
	stall->faults = OK(syscall(SYS_userfaultfd, 0));
	range.range.start = (uintptr_t)stall->buffer;
	OK(ioctl(stall->faults, UFFDIO_API, &api));
	OK(ioctl(stall->faults, UFFDIO_REGISTER, &range));
	EQUAL(pthread_create(&stall->thread, NULL, make_call, stall), 0);
	EQUAL(read(stall->faults, &message, sizeof(message)), sizeof(message));
}

/* The buffer appears, and begins with @content. Returns what the call did. */
long end_stall(struct stall *stall, const void *content, size_t length)
{
	char page[PAGE] = { 0 };
	struct uffdio_copy copy = { (uintptr_t)stall->buffer, (uintptr_t)page, PAGE, 0, 0 };
	void *result;

	memcpy(page, content, length);
	OK(ioctl(stall->faults, UFFDIO_COPY, &copy));
	EQUAL(pthread_join(stall->thread, &result), 0);
	return (long)result;
}
