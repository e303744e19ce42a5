// SPDX-License-Identifier: MIT
/*
 * The back end without the module: memfds and files on tmpfs. Nothing here shares a frame or a
 * table, so a snapshot is a copy, and a diff compares bytes. The callers have checked the
 * arguments.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "internal.h"

#define PAGE		MORSEL_FRAME_SIZE
#define CHUNK_SIZE	(256 << 10)

int morsel_tmpfs_create(const char *object, uint64_t length, uint32_t flags)
{
	int fd = memfd_create("morsel", flags & MORSEL_INHERIT ? 0 : MFD_CLOEXEC);

	if (fd < 0)
		return morsel_fail_errno(object, "create it");
	if (ftruncate(fd, length)) {
		morsel_close(fd);
		return morsel_fail_errno(object, "set its length");
	}
	return fd;
}

int morsel_tmpfs_stat(const char *object, int fd, struct morsel_stat *stat)
{
	int how = fcntl(fd, F_GETFL), access = how & (O_ACCMODE | O_PATH);
	struct stat file;

	if (how < 0 || fstat(fd, &file))
		return morsel_fail_errno(object, "examine it");
	*stat = (struct morsel_stat){
		.size = sizeof(*stat),
		.length = file.st_size,
		.frames = file.st_blocks / (PAGE / S_BLKSIZE),
	};
	if (access == O_RDONLY || access == O_RDWR)
		stat->rights |= MORSEL_READ | MORSEL_SNAPSHOT;
	if (access == O_WRONLY || access == O_RDWR)
		stat->rights |= MORSEL_WRITE;
	return 0;
}

/* A memfd has no limit, and reserving more than there is would wake the OOM killer. */
int morsel_tmpfs_check_room(const char *object, uint64_t length)
{
	char wanted[MORSEL_SIZE_TEXT_SIZE], total[MORSEL_SIZE_TEXT_SIZE];
	struct sysinfo machine;
	uint64_t memory;

	if (sysinfo(&machine))
		return 0;
	memory = ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit;
	if (length <= memory)
		return 0;
	return morsel_fail(ENOSPC, object,
			   "cannot populate %s: the machine has %s, with its swap; populate less",
			   morsel_format_size(length, wanted), morsel_format_size(memory, total));
}

/*
 * tmpfs clears a reserved page at its first use, and until then calls it a hole. Where this fails,
 * the pages are reserved all the same.
 */
void morsel_tmpfs_settle(int fd, uint64_t offset, uint64_t length)
{
	size_t size = length + offset % PAGE;
	void *address = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, offset - offset % PAGE);

	if (address == MAP_FAILED)
		return;
	madvise(address, size, MADV_POPULATE_READ);
	munmap(address, size);
}

/*
 * Where the next data or hole is, up to @end. Only lseek() tells, so the file offset moves for a
 * moment. A second open file would spare it, but to close that drops the caller's POSIX locks.
 */
static uint64_t find_next(int fd, int whence, uint64_t offset, uint64_t end)
{
	off_t before = lseek(fd, 0, SEEK_CUR), found = lseek(fd, offset, whence);

	lseek(fd, before, SEEK_SET);
	return found < 0 ? end : MIN((uint64_t)found, end);
}

void morsel_tmpfs_present(int fd, uint64_t first, uint64_t count, uint8_t *bitmap)
{
	uint64_t offset = first * PAGE, end = offset + count * PAGE;

	memset(bitmap, 0, howmany(count, NBBY));
	/* Page by page, as the next hole may be far beyond the range. */
	for (; (offset = find_next(fd, SEEK_DATA, offset, end)) < end; offset += PAGE)
		setbit(bitmap, offset / PAGE - first);
}

/* What lies past the end reads as zeroes. */
static int read_chunk(const char *object, int fd, char *buffer, size_t size, uint64_t offset)
{
	while (size) {
		ssize_t got = pread(fd, buffer, size, offset);

		if (got < 0)
			return morsel_fail_errno(object, "read it");
		if (!got)
			break;
		buffer += got;
		offset += got;
		size -= got;
	}
	memset(buffer, 0, size);
	return 0;
}

static int fail_copy(const char *object, int fd)
{
	return errno == ENOSPC ? morsel_fail_full(object, fd, "hold a copy") :
				 morsel_fail_errno(object, "copy into it");
}

/* The bytes of @source from @start to @end, on their way to the beginning of @fd. */
struct copy {
	const char *object;
	int fd, source;
	uint64_t start, end;
	char *buffer;
};

/* Gets a hole of the source, from @hole to @data, and the data after it, up to @end. */
typedef int run_visitor(const struct copy *copy, uint64_t hole, uint64_t data, uint64_t end);

static int visit_runs(const struct copy *copy, run_visitor *visit)
{
	uint64_t hole, data, end;

	for (hole = copy->start; hole < copy->end; hole = end) {
		data = find_next(copy->source, SEEK_DATA, hole, copy->end);
		end = find_next(copy->source, SEEK_HOLE, data, copy->end);
		if (visit(copy, hole, data, end))
			return -1;
	}
	return 0;
}

static int reserve_run(const struct copy *copy, uint64_t hole, uint64_t data, uint64_t end)
{
	if (data < end && fallocate(copy->fd, FALLOC_FL_KEEP_SIZE, data - copy->start, end - data))
		return fail_copy(copy->object, copy->fd);
	return 0;
}

static int copy_run(const struct copy *copy, uint64_t hole, uint64_t data, uint64_t end)
{
	if (hole < data && fallocate(copy->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				     hole - copy->start, data - hole))
		return fail_copy(copy->object, copy->fd);
	while (data < end) {
		ssize_t size = MIN(end - data, CHUNK_SIZE);

		if (read_chunk(copy->object, copy->source, copy->buffer, size, data))
			return -1;
		size = pwrite(copy->fd, copy->buffer, size, data - copy->start);
		if (size < 0)
			return fail_copy(copy->object, copy->fd);
		data += size;
	}
	return 0;
}

/*
 * Give @fd the bytes, the holes and the length of a range of @source; a @length of zero reaches its
 * end. All room is taken first, so a full store leaves the contents as they were.
 */
int morsel_tmpfs_copy(const char *object, int fd, int source, uint64_t offset, uint64_t length)
{
	struct copy copy = { object, fd, source, offset, offset + length, NULL };
	int result;

	if (!length && morsel_check_file(object, source, &copy.end))
		return -1;
	copy.end = MAX(copy.end, offset);
	copy.buffer = malloc(CHUNK_SIZE);
	if (!copy.buffer)
		return fail_copy(object, fd);
	result = visit_runs(&copy, reserve_run) ?: visit_runs(&copy, copy_run);
	free(copy.buffer);
	if (!result && ftruncate(fd, copy.end - offset))
		return fail_copy(object, fd);
	return result;
}

/* Returns whether there was room for the page at @offset. */
static bool add_page(struct morsel_diff_arg *found, unsigned int room, uint64_t offset)
{
	struct morsel_range *next = (struct morsel_range *)(uintptr_t)found->ranges + found->count;

	if (found->count && next[-1].offset + next[-1].length == offset) {
		next[-1].length += PAGE;
		return true;
	}
	if (found->count == room)
		return false;
	*next = (struct morsel_range){ .offset = offset, .length = PAGE };
	found->count++;
	return true;
}

static int compare(const char *object, int fd, struct morsel_diff_arg *arg, char *ours,
		   char *theirs)
{
	unsigned int room = arg->count;
	size_t i;

	for (arg->count = 0;; arg->offset += CHUNK_SIZE) {
		uint64_t data = find_next(fd, SEEK_DATA, arg->offset, UINT64_MAX);

		data = find_next(arg->other, SEEK_DATA, arg->offset, data);
		if (data == UINT64_MAX)
			return 0;
		arg->offset = data;
		if (read_chunk(object, fd, ours, CHUNK_SIZE, data) ||
		    read_chunk(object, arg->other, theirs, CHUNK_SIZE, data))
			return -1;
		for (i = 0; i < CHUNK_SIZE; i += PAGE) {
			if (memcmp(ours + i, theirs + i, PAGE) && !add_page(arg, room, data + i)) {
				arg->offset += i;
				return 0;
			}
		}
	}
}

/* Takes and fills in @arg as MORSEL_IOC_DIFF does. */
int morsel_tmpfs_diff(const char *object, int fd, struct morsel_diff_arg *arg)
{
	char *buffers = malloc(2 * CHUNK_SIZE);
	int result;

	if (!buffers)
		return morsel_fail_errno(object, "compare it");
	result = compare(object, fd, arg, buffers, buffers + CHUNK_SIZE);
	free(buffers);
	return result;
}
