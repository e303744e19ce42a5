// SPDX-License-Identifier: MIT
/* Reaching a device or an image through the page cache, in the order that tree/ asks for. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sbin.h"

struct device device;

/* On a block device O_EXCL fails while it is mounted, and keeps it from being mounted. */
void device_open(const char *path, int flags)
{
	struct stat file;
	off_t bytes;

	/* Look first: to open a FIFO or another kind of device can block, or have effects. */
	if (!hold_closed_streams() || stat(path, &file))
		die("%s: cannot open it: %s", path, strerror(errno));
	if (!S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode)) {
		if (S_ISCHR(file.st_mode))
			require_fsdax(path);
		die("%s: neither a block device nor an image file; name one of those", path);
	}

	device.path = path;
	device.fd = open(path, O_CLOEXEC | (S_ISBLK(file.st_mode) ? flags : flags & ~O_EXCL));
	if (device.fd < 0 && errno == EBUSY)
		die("%s: it is mounted, or otherwise in use; unmount it first", path);
	if (device.fd < 0)
		die("%s: cannot open it%s: %s", path, flags & O_RDWR ? " for writing" : "",
		    strerror(errno));

	bytes = lseek(device.fd, 0, SEEK_END);
	if (bytes < 0)
		die("%s: cannot find its size: %s", path, strerror(errno));
	device.media.size = bytes >> MORSEL_BLOCK_SHIFT;
}

/* A block that was readable a moment ago is not, or an image has shrunk or has no room. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	/* Only tree/ and its callers touch the mapping, so this has not interrupted stdio. */
	die("%s: an input/output error at byte %td; see dmesg", device.path,
	    (char *)info->si_addr - (char *)device.media.super);
}

void device_map(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	bool is_writable = (fcntl(device.fd, F_GETFL) & O_ACCMODE) == O_RDWR;
	u64 bytes = device.media.size << MORSEL_BLOCK_SHIFT;

	device.media.super = mmap(NULL, bytes, PROT_READ | (is_writable ? PROT_WRITE : 0),
				  MAP_SHARED, device.fd, 0);
	if (device.media.super == MAP_FAILED)
		die("%s: cannot map it: %s", device.path, strerror(errno));
	sigaction(SIGBUS, &action, NULL);

	/* Tables lie among frames, and reading ahead would fetch all of those. */
	madvise(device.media.super, bytes, MADV_RANDOM);
	posix_fadvise(device.fd, 0, 0, POSIX_FADV_RANDOM);
}

/* Durably, and without reading it first, which on an NVDIMM also mends a bad block. */
void device_clear(u64 block)
{
	static const char zeroes[MORSEL_BLOCK_SIZE];

	errno = ENOSPC;
	if (pwrite(device.fd, zeroes, sizeof(zeroes), block * sizeof(zeroes)) != sizeof(zeroes))
		die("%s: cannot write to it: %s", device.path, strerror(errno));
	morsel_fence();
}

bool morsel_media_is_readable(struct morsel_media *media, u64 block)
{
	char data[MORSEL_BLOCK_SIZE];

	return pread(device.fd, data, sizeof(data), block * sizeof(data)) == sizeof(data);
}

/* The page cache knows which pages are dirty. */
void morsel_flush(const void *start, u64 bytes)
{
}

void morsel_fence(void)
{
	if (fdatasync(device.fd))
		die("%s: cannot write to it: %s", device.path, strerror(errno));
}
