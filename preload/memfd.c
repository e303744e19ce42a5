// SPDX-License-Identifier: MIT
/*
 * Large memfds. A memfd has no size when it is made, so each starts as Linux's own. If it can take
 * no seals, and its creator's ftruncate() makes it large while nobody else has it, a morsel takes
 * over its descriptor. Every other memfd stays what it is.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

/* The memfd that this thread made last, if a morsel could stand in for it. */
static __thread struct {
	bool is_candidate;
	int fd;
	dev_t device;
	ino_t inode;
} newest __attribute__((tls_model("initial-exec")));

static int kernel_memfd_create(const char *name, unsigned int flags)
{
	return syscall(SYS_memfd_create, name, (long)flags);
}

static int kernel_ftruncate(int fd, off_t length)
{
	return syscall(SYS_ftruncate, (long)fd, length);
}

/* Another library's constructor may call us before start(). */
static typeof(memfd_create) *_Atomic next_memfd_create = kernel_memfd_create;
static typeof(ftruncate) *_Atomic next_ftruncate = kernel_ftruncate;

static void forget_newest(void)
{
	newest.is_candidate = false;
}

__attribute__((constructor)) static void start(void)
{
	int error = errno;

	next_memfd_create = dlsym(RTLD_NEXT, "memfd_create");
	next_ftruncate = dlsym(RTLD_NEXT, "ftruncate");
	pthread_atfork(forget_newest, NULL, NULL);
	errno = error;
}

int memfd_create(const char *name, unsigned int flags)
{
	int fd = next_memfd_create(name, flags);
	struct stat file;

	/* Each other flag asks for something that a morsel lacks: seals, hugetlbfs or execve(). */
	if (fd >= 0 && !(flags & ~MFD_CLOEXEC) && !fstat(fd, &file))
		newest = (typeof(newest)){ true, fd, file.st_dev, file.st_ino };
	return fd;
}

/* Whether @fd is still the newest memfd, and as memfd_create() left it. */
static bool is_unused(int fd, struct stat *file)
{
	return !fstat(fd, file) && file->st_dev == newest.device && file->st_ino == newest.inode &&
	       !file->st_size && !file->st_blocks && !lseek(fd, 0, SEEK_CUR) &&
	       !(fcntl(fd, F_GETFL) & O_APPEND);
}

/* Make @fd refer to the file of @other. */
static int redirect(int fd, int other)
{
	return dup3(other, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0) < 0 ? -1 : 0;
}

/*
 * Whether @fd is the only way to its memfd. A duplicate, a mapping, or a descriptor in another
 * process or in a socket would stay with the memfd, and no longer share memory with @fd.
 *
 * Linux shows no file's refcount, but a lock lasts as long as its open file. So lock the file, put
 * a second open file of the same memfd in its place, and see whether the lock has gone. A write
 * lease is granted only if nobody has opened the memfd through /proc.
 */
static bool is_only_reference(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = INT64_MAX, .l_len = 1 };
	bool is_replaced;
	char path[40];
	int twin;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	twin = open(path, O_RDWR | O_CLOEXEC);
	if (twin < 0)
		return false;
	is_replaced = !fcntl(twin, F_SETLEASE, F_WRLCK) && !fcntl(twin, F_SETLEASE, F_UNLCK) &&
		      !fcntl(fd, F_OFD_SETLK, &lock) && !redirect(fd, twin);
	close(twin);
	lock.l_type = F_WRLCK;
	return is_replaced && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

/* Returns 0 if @fd is now a morsel of @length bytes, or -1 and the library's last error. */
static int swap_in_morsel(int fd, uint64_t length, mode_t mode)
{
	int morsel = create_backing(length, true), failed;

	if (morsel < 0)
		return -1;
	if (!is_only_reference(fd))
		failed = morsel_fail(EBUSY, morsel_fd_name(fd),
				     "it may be shared already; size it first, with /proc mounted");
	else if (settings()->populate && morsel_reserve(store_name(), morsel, 0, length))
		failed = -1;
	else if (fchmod(morsel, mode & ALLPERMS) || redirect(fd, morsel))
		failed = morsel_fail_errno(morsel_fd_name(fd), "replace it");
	else
		failed = 0;
	morsel_close(morsel);
	return failed;
}

static bool becomes_morsel(int fd, uint64_t length)
{
	int error = errno, cancel_state;
	bool is_morsel = false;
	struct stat file;

	forget_newest();
	/* ftruncate() is no cancellation point, but open() and close() are. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (is_unused(fd, &file)) {
		is_morsel = !swap_in_morsel(fd, length, file.st_mode);
		if (!is_morsel)
			say("a memfd of %s stays ordinary memory: %s", size_text(length),
			    morsel_last_error());
		else if (settings()->verbose)
			say("a memfd of %s is a morsel from %s", size_text(length), store_name());
	}
	if (is_morsel)
		report_use();
	pthread_setcancelstate(cancel_state, NULL);
	errno = error;
	return is_morsel;
}

int ftruncate(int fd, off_t length)
{
	if (newest.is_candidate && newest.fd == fd && length > 0 &&
	    (uint64_t)length >= settings()->min_size && becomes_morsel(fd, length))
		return 0;
	return next_ftruncate(fd, length);
}

int ftruncate64(int fd, off64_t length) __attribute__((alias("ftruncate"), nothrow, leaf));
