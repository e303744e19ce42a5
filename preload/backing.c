// SPDX-License-Identifier: MIT
/* The morsels that take the place of a program's memory. None has a name. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "internal.h"

const char *store_name(void)
{
	return *settings()->store ? settings()->store : MORSEL_DEVICE;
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
				   *settings()->store ? "its size=" : "the module's unnamed_mib=");
	return 0;
}

static int create_in_store(uint64_t length)
{
	int fd = open(settings()->store, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return morsel_fail_errno(settings()->store, "create a morsel in it");
	if (morsel_check_store(settings()->store, fd, MORSEL_NO_FALLBACK))
		goto out_close;
	if (ftruncate(fd, length)) {
		morsel_fail_errno(settings()->store, "set the length of a morsel in it");
		goto out_close;
	}
	return fd;

out_close:
	morsel_close(fd);
	return -1;
}

/* A morsel of @length bytes, or -1 and the library's last error. */
int create_backing(uint64_t length, bool must_fit)
{
	int fd;

	if (check_length(length))
		return -1;
	fd = *settings()->store ? create_in_store(length) :
				  morsel_create(length, MORSEL_ONLY_MORSELFS);
	if (fd >= 0 && must_fit && check_room(fd, length)) {
		morsel_close(fd);
		return -1;
	}
	return fd;
}
