// SPDX-License-Identifier: MIT
/* Making, mapping and probing files. */
#include <liburing.h>
#include <linux/loop.h>
#include <setjmp.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../harness.h"

int new_file(size_t length)
{
	int fd = OK(open(".", O_TMPFILE | O_RDWR, 0666));

	OK(ftruncate(fd, length));
	return fd;
}

int named_file(const char *path, size_t length)
{
	int fd = OK(open(path, O_RDWR | O_CREAT | O_EXCL, 0600));

	OK(ftruncate(fd, length));
	return fd;
}

/* A file that begins with @byte, and is a hole after that page. */
int file_of(size_t length, char byte)
{
	int fd = new_file(length);

	EQUAL(pwrite(fd, &byte, 1, 0), 1);
	return fd;
}

char byte_at(int fd, size_t offset)
{
	char byte;

	EQUAL(pread(fd, &byte, 1, offset), 1);
	return byte;
}

int snapshot_of(int fd)
{
	struct morsel_snapshot_arg arg = { .size = sizeof(arg) };

	return OK(ioctl(fd, MORSEL_IOC_SNAPSHOT, &arg));
}

/* Those that return a number return -1 on failure, from here to reopen(). */
int snapshot_into(int to, size_t to_offset, int from, size_t from_offset, size_t length)
{
	struct morsel_clone_arg arg = {
		.size = sizeof(arg),
		.source = from,
		.source_offset = from_offset,
		.length = length,
		.offset = to_offset,
	};

	return ioctl(to, MORSEL_IOC_CLONE, &arg);
}

int device_ioctl(unsigned long request, void *arg)
{
	int device = open(MORSEL_DEVICE, O_RDONLY), result, error;

	if (device < 0)
		return -1;
	result = ioctl(device, request, arg);
	error = errno;
	close(device);
	errno = error;
	return result;
}

struct morsel_id id_of(int fd, uint32_t rights)
{
	struct morsel_get_id_arg arg = { .size = sizeof(arg), .rights = rights };

	OK(ioctl(fd, MORSEL_IOC_GET_ID, &arg));
	return arg.id;
}

int open_id(struct morsel_id id, uint32_t rights)
{
	struct morsel_open_id_arg arg = { sizeof(arg), 0, rights, id };

	return device_ioctl(MORSEL_IOC_OPEN_ID, &arg);
}

int set_address(int fd, void *address)
{
	struct morsel_address_arg arg = { sizeof(arg), 0, (uintptr_t)address };

	return ioctl(fd, MORSEL_IOC_SET_ADDRESS, &arg);
}

int snapshot_mapped(void *address, size_t length)
{
	struct morsel_snapshot_arg arg = { sizeof(arg), 0, (uintptr_t)address, length };

	return device_ioctl(MORSEL_IOC_SNAPSHOT_MAPPED, &arg);
}

long futex(void *word, int operation, int value)
{
	return syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

ssize_t remote_copy(pid_t pid, void *local, void *remote, size_t length, bool write)
{
	struct iovec here = { local, length }, there = { remote, length };

	return write ? process_vm_writev(pid, &here, 1, &there, 1, 0) :
		       process_vm_readv(pid, &here, 1, &there, 1, 0);
}

/* Take a long-term pin for writing, and drop it. Returns 0 or a negative error. */
int try_pin(char *memory, size_t length)
{
	struct io_uring ring;
	int result;

	EQUAL(io_uring_queue_init(4, &ring, 0), 0);
	result = io_uring_register_buffers(&ring, &(struct iovec){ memory, length }, 1);
	io_uring_unregister_buffers(&ring);
	io_uring_queue_exit(&ring);
	return result;
}

int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags);
}

/* A block device over @backing, opened for direct I/O. */
int direct_device(int backing)
{
	struct loop_config config = { .fd = backing, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	char path[32];
	int device;

	if (access("/sys/module/loop", F_OK))
		EQUAL(system("modprobe loop"), 0);
	snprintf(path, sizeof(path), "/dev/loop%ld",
		 OK(ioctl(OK(open("/dev/loop-control", O_RDWR)), LOOP_CTL_GET_FREE)));
	device = OK(open(path, O_RDWR | O_DIRECT));
	OK(ioctl(device, LOOP_CONFIGURE, &config));
	return device;
}

char *map_at(int fd, size_t offset, size_t length, int prot, int flags)
{
	return (char *)OK(mmap(NULL, length, prot, flags, fd, offset));
}

char *map(int fd, size_t length, int prot)
{
	return map_at(fd, 0, length, prot, MAP_SHARED);
}

/* Inaccessible addresses, to map over with MAP_FIXED. */
char *reserve_aligned(size_t length, size_t alignment)
{
	char *area = map_at(-1, 0, length + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);

	return area + (-(uintptr_t)area & (alignment - 1));
}

int punch(int fd, size_t offset, size_t length)
{
	return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
}

void remount(const char *options)
{
	OK(mount(NULL, ".", NULL, MS_REMOUNT, options));
}

/* Every @stride bytes, a word that says where it is. */
void stamp(char *memory, size_t length, size_t stride, uint64_t seed)
{
	for (size_t at = 0; at + sizeof(seed) <= length; at += stride)
		*(volatile uint64_t *)(memory + at) = seed + at;
}

void check_stamps(const char *memory, size_t length, size_t stride, uint64_t seed)
{
	for (size_t at = 0; at + sizeof(seed) <= length; at += stride) {
		uint64_t found = *(const volatile uint64_t *)(memory + at);

		if (found != seed + at)
			FAIL("at %#zx: found %#lx, expected %#lx", at, found, seed + at);
	}
}

char peek(const char *address)
{
	return *(const volatile char *)address;
}

static __thread void *volatile probe;

static void on_fault(int number)
{
	if (probe)
		siglongjmp(probe, number);
	signal(number, SIG_DFL);
}

static int access_signal(char *address, bool write, uint64_t *word)
{
	sigjmp_buf here;
	int number;

	signal(SIGBUS, on_fault);
	signal(SIGSEGV, on_fault);
	number = sigsetjmp(here, 1);
	probe = number ? NULL : here;
	if (!number && write)
		*(volatile char *)address = '!';
	else if (!number && word)
		*word = *(volatile uint64_t *)address;
	else if (!number)
		peek(address);
	probe = NULL;
	return number;
}

/* The signal that reading @address raises, or 0. */
int read_signal(const char *address)
{
	return access_signal((char *)address, false, NULL);
}

/* The same, and without a signal @word gets what is there. */
int load_signal(const char *address, uint64_t *word)
{
	return access_signal((char *)address, false, word);
}

/* The same for writing '!' there. */
int write_signal(char *address)
{
	return access_signal(address, true, NULL);
}

int call(char *code)
{
	return ((int (*)(void))code)();
}

void check_not_executable(char *code)
{
	pid_t child = spawn();
	int status;

	if (!child) {
		signal(SIGSEGV, SIG_DFL);
		peek(code);
		_exit(call(code));
	}
	OK(waitpid(child, &status, 0));
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

bool is_mounted_with(const char *option)
{
	char line[512];
	FILE *mounts = fopen("/proc/mounts", "r");
	bool found = false;

	CHECK(mounts);
	while (fgets(line, sizeof(line), mounts))
		found |= strstr(line, " " STORE_PATH " ") && strstr(line, option);
	fclose(mounts);
	return found;
}
