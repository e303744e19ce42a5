// SPDX-License-Identifier: MIT
/* What becomes of a memfd under `morsel run`, which is how test_run.py starts these. */
#include <sys/socket.h>

#include "../guest/harness.h"

#define LENGTH	(4 * MIB)

static int new_memfd(unsigned int flags, size_t length)
{
	int fd = OK(memfd_create("test", flags));

	OK(ftruncate(fd, length));
	return fd;
}

static void check_is_memfd(int fd)
{
	EQUAL(counter("morsels"), 0);
	OK(fcntl(fd, F_GET_SEALS));
}

/* Make @fd large, and see that @other still has the same memory. */
static void check_stays_shared(int fd, int other)
{
	OK(ftruncate(fd, LENGTH));
	check_is_memfd(fd);
	EQUAL(pwrite(fd, "x", 1, MIB), 1);
	EQUAL(byte_at(other, MIB), 'x');
}

TEST(a_large_one_is_a_morsel)
{
	/* As QEMU does from version 10 on, for memory-backend-ram. */
	int fd = new_memfd(0, 0);
	long before = counter("private_faults");
	struct stat file;
	char *memory;

	errno = EDOM;
	EQUAL(ftruncate64(fd, LENGTH + 1), 0);
	EQUAL(errno, EDOM);
	EQUAL(counter("morsels"), 1);
	OK(fstat(fd, &file));
	EQUAL(file.st_size, LENGTH + 1);
	EQUAL(file.st_mode, S_IFREG | 0777);
	FAILS(fcntl(fd + 1, F_GETFD), EBADF);

	memory = map(fd, LENGTH, RW);
	IN_CHILD {
		stamp(map(reopen(fd, O_RDWR), LENGTH, RW), LENGTH, PAGE, 1);
	}
	check_stamps(memory, LENGTH, PAGE, 1);
	EQUAL(counter("private_faults"), before);

	OK(ftruncate(fd, 2 * LENGTH));
	check_stamps(memory, LENGTH, PAGE, 1);
	OK(munmap(memory, LENGTH));
	OK(close(fd));
	EQUAL(counter("morsels"), 0);
}

TEST(keeps_close_on_exec)
{
	EQUAL(fcntl(new_memfd(0, LENGTH), F_GETFD), 0);
	EQUAL(fcntl(new_memfd(MFD_CLOEXEC, LENGTH), F_GETFD), FD_CLOEXEC);
	EQUAL(counter("morsels"), 2);
}

TEST(a_small_one_stays)
{
	int fd = new_memfd(0, 2 * MIB - 1);

	check_is_memfd(fd);
	EQUAL(pwrite(fd, "x", 1, MIB), 1);
	OK(ftruncate(fd, LENGTH));
	check_is_memfd(fd);
	EQUAL(byte_at(fd, MIB), 'x');
	FAILS(ftruncate(new_memfd(0, 0), -1), EINVAL);
}

TEST(takes_seals)
{
	int fd = new_memfd(MFD_ALLOW_SEALING, LENGTH);

	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	FAILS(ftruncate(fd, 0), EPERM);
	check_is_memfd(new_memfd(MFD_HUGETLB, LENGTH));
}

TEST(another_file_in_its_descriptor_stays)
{
	int fd = new_memfd(0, 0);

	OK(close(fd));
	EQUAL(open("/run", O_TMPFILE | O_RDWR, 0600), fd);
	OK(ftruncate(fd, LENGTH));
	EQUAL(counter("morsels"), 0);
}

TEST(stays_shared_with_a_duplicate)
{
	int fd = new_memfd(0, 0);

	check_stays_shared(fd, OK(dup(fd)));
}

TEST(stays_shared_with_a_reader_through_proc)
{
	int fd = new_memfd(0, 0);

	check_stays_shared(fd, reopen(fd, O_RDONLY));
}

TEST(stays_shared_with_a_mapping)
{
	int fd = new_memfd(0, 0);
	char *memory = map(fd, LENGTH, RW);

	check_stays_shared(fd, fd);
	EQUAL(peek(memory + MIB), 'x');
}

TEST(stays_shared_with_a_parent)
{
	int fd = new_memfd(0, 0);

	IN_CHILD {
		check_stays_shared(fd, fd);
	}
	EQUAL(byte_at(fd, MIB), 'x');
	/* After a fork the library has not even asked, and so has left no lock. */
	OK(lockf(fd, F_TLOCK, 0));
}

TEST(stays_shared_with_a_socket)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {};
	struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int fd = new_memfd(0, 0), ends[2], received;

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	OK(sendmsg(ends[0], &message, 0));
	check_stays_shared(fd, fd);
	OK(recvmsg(ends[1], &message, 0));
	memcpy(&received, CMSG_DATA(header), sizeof(received));
	EQUAL(byte_at(received, MIB), 'x');
}
