// SPDX-License-Identifier: MIT
/*
 * libmorsel-preload.so: an mmap() that puts each large shared anonymous mapping in
 * a morsel of its own. The mapping is all that holds the morsel, so it lives
 * exactly as long as anonymous memory would. If there can be no morsel, the call
 * says why and fails with ENOMEM.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../cli/print.h"
#include "../lib/internal.h"
#include "preload.h"

/* A smaller mapping fills no page table, and so has none to share. */
#define DEFAULT_MIN_SIZE	(2 << 20)

/* As when the dynamic linker cannot start a program. */
#define EXIT_CANNOT_LOAD	127

/* Copied, as servers write over their environment. Constant once settings_once has run. */
static struct {
	uint64_t min_size;
	char store[PATH_MAX];	/* empty for unnamed morsels */
	bool populate;
	bool verbose;
} settings = { .min_size = DEFAULT_MIN_SIZE };

static pthread_once_t settings_once = PTHREAD_ONCE_INIT;

static void *kernel_mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, address, length, (long)prot, (long)flags, (long)fd,
			       offset);
}

/* An allocator may call us before start(), and dlsym() may call the allocator. */
static typeof(mmap) *_Atomic next_mmap = kernel_mmap;

/* Bypasses the program's streams, which may be locked or closed. */
__attribute__((format(printf, 1, 2)))
static void say(const char *format, ...)
{
	char message[2048], line[4096] = "";
	FILE *stream = fmemopen(line, sizeof(line) - 1, "w");
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (stream) {
		print_safely(stream, program_invocation_short_name);
		fprintf(stream, "[%d]: ", getpid());
		print_safely(stream, message);
		fclose(stream);
	}
	dprintf(STDERR_FILENO, "morsel: %s\n", stream ? line : "out of memory");
}

static const char *variable(const char *name)
{
	return secure_getenv(name) ?: "";
}

static _Noreturn void reject_variable(const char *name, const char *cause)
{
	say("%s: %s", name, cause);
	_exit(EXIT_CANNOT_LOAD);
}

static bool is_enabled(const char *name)
{
	const char *value = variable(name);

	if (*value && strcmp(value, "0") && strcmp(value, "1"))
		reject_variable(name, "not a switch; set it to 0 or 1");
	return *value == '1';
}

static void read_settings(void)
{
	const char *min_size = variable(PRELOAD_MIN_SIZE), *store = variable(PRELOAD_STORE);

	if (*min_size && morsel_parse_size(min_size, &settings.min_size))
		reject_variable(PRELOAD_MIN_SIZE, morsel_last_error());
	if ((*store && *store != '/') || strlen(store) >= sizeof(settings.store))
		reject_variable(PRELOAD_STORE, "not an absolute path; give that of a store");
	strcpy(settings.store, store);
	settings.populate = is_enabled(PRELOAD_POPULATE);
	settings.verbose = is_enabled(PRELOAD_VERBOSE);
}

__attribute__((constructor)) static void start(void)
{
	int error = errno;

	next_mmap = dlsym(RTLD_NEXT, "mmap");
	pthread_once(&settings_once, read_settings);
	errno = error;
}

static const char *store_name(void)
{
	return *settings.store ? settings.store : MORSEL_DEVICE;
}

/* Anonymous memory is exempt from this limit, so the program does not expect SIGXFSZ. */
static int check_length(uint64_t length)
{
	struct rlimit limit;

	if (length > MORSEL_MAX_LENGTH)
		return morsel_fail(EFBIG, store_name(), "a morsel holds at most 256 TiB");
	if (!getrlimit(RLIMIT_FSIZE, &limit) && length > limit.rlim_cur)
		return morsel_fail(EFBIG, store_name(),
				   "files are limited to %s; raise 'ulimit -f'",
				   size_text(limit.rlim_cur));
	return 0;
}

/* Like Linux's heuristic overcommit: refuse now what is sure to end in SIGBUS when used. */
static int check_room(int fd, uint64_t length)
{
	struct statfs store;

	if (fstatfs(fd, &store))
		return morsel_fail_errno(store_name(), "examine it");
	if (store.f_blocks && length / store.f_bsize > store.f_bavail)
		return morsel_fail(ENOSPC, store_name(), "only %s is free; raise %s",
				   size_text(store.f_bavail * store.f_bsize),
				   *settings.store ? "its size=" : "the module's unnamed_mib=");
	return 0;
}

static int create_in_store(uint64_t length)
{
	int fd = open(settings.store, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return morsel_fail_errno(settings.store, "create a morsel in it");
	if (morsel_check_store(settings.store, fd, MORSEL_NO_FALLBACK))
		goto out_close;
	if (ftruncate(fd, length)) {
		morsel_fail_errno(settings.store, "set the length of a morsel in it");
		goto out_close;
	}
	return fd;

out_close:
	morsel_close(fd);
	return -1;
}

/* A morsel for a mapping of @length bytes with @flags, or -1 and the library's last error. */
static int create_backing(uint64_t length, int flags)
{
	int fd;

	if (length <= MORSEL_MAX_LENGTH)
		length += -length % MORSEL_FRAME_SIZE;
	if (check_length(length))
		return -1;
	fd = *settings.store ? create_in_store(length) :
			       morsel_create(length, MORSEL_ONLY_MORSELFS);
	if (fd < 0 || (flags & MAP_NORESERVE))
		return fd;

	if (check_room(fd, length)) {
		morsel_close(fd);
		return -1;
	}
	return fd;
}

/* Faults come first, as they count in the RSS by which the OOM killer chooses. */
static int populate(int fd, void *memory, size_t length)
{
	madvise(memory, length, MADV_POPULATE_WRITE);
	if (!morsel_reserve(store_name(), fd, 0, length))
		return 0;
	munmap(memory, length);
	return -1;
}

static void *refuse(size_t length, int *error)
{
	say("cannot map %s: %s", size_text(length), morsel_last_error());
	*error = ENOMEM;
	return MAP_FAILED;
}

static void *map_morsel(void *address, size_t length, int prot, int flags)
{
	int error = errno, cancel_state, fd;
	void *memory;

	/* mmap() is no cancellation point, but open() and close() are. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	fd = create_backing(length, flags);
	if (fd < 0) {
		memory = refuse(length, &error);
	} else {
		memory = next_mmap(address, length, prot, flags & ~MAP_ANONYMOUS, fd, 0);
		if (memory == MAP_FAILED)
			error = errno;
		else if (settings.populate && !(flags & MAP_NORESERVE) &&
			 populate(fd, memory, length))
			memory = refuse(length, &error);
		close(fd);
	}
	if (memory != MAP_FAILED && settings.verbose)
		say("%s at %p is a morsel from %s", size_text(length), memory, store_name());
	pthread_setcancelstate(cancel_state, NULL);

	errno = error;
	return memory;
}

static bool is_redirected(size_t length, int flags, off_t offset)
{
	if ((flags & (MAP_TYPE | MAP_ANONYMOUS | MAP_HUGETLB)) != (MAP_SHARED | MAP_ANONYMOUS))
		return false;
	/* Linux has no use for the offset, but refuses a misaligned one. */
	if (!length || offset % MORSEL_FRAME_SIZE)
		return false;
	/* Another library's constructor may be the caller. */
	pthread_once(&settings_once, read_settings);
	return length >= settings.min_size;
}

void *mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	if (is_redirected(length, flags, offset))
		return map_morsel(address, length, prot, flags);
	return next_mmap(address, length, prot, flags, fd, offset);
}

void *mmap64(void *address, size_t length, int prot, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap"), nothrow, leaf));
