// SPDX-License-Identifier: MIT
/* Reading a file that has holes, and noticing if it changes meanwhile. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "transfer.h"

static int fail_read(const struct morsel_input *input)
{
	return morsel_fail_errno(input->name, "read it");
}

static int fail_changed(const struct morsel_input *input)
{
	return morsel_fail(EBUSY, input->name,
			   "it changed while it was read; try again when nothing writes to it");
}

static int check_regular(const char *name, const struct stat *file)
{
	if (!S_ISREG(file->st_mode))
		return morsel_fail(EINVAL, name,
				   "not a regular file; give one, such as 'morsel save' writes");
	return 0;
}

int morsel_input_init(struct morsel_input *input, const char *name, int fd)
{
	*input = (struct morsel_input){ .name = name, .fd = fd };
	if (fstat(fd, &input->status))
		return morsel_fail_errno(name, "examine it");
	input->length = input->status.st_size;
	return check_regular(name, &input->status) ?: morsel_check_readable(name, fd);
}

/* On success the caller closes the descriptor. */
int morsel_input_open(struct morsel_input *input, const char *path)
{
	struct stat file;
	int fd;

	/* Look first: to open a FIFO or a device can block, or have effects. */
	if (!stat(path, &file) && check_regular(path, &file))
		return -1;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return morsel_fail_open(path, "open it");
	if (!morsel_input_init(input, path, fd))
		return 0;
	morsel_close(fd);
	return -1;
}

int morsel_input_read(const struct morsel_input *input, void *buffer, size_t size, uint64_t offset)
{
	size_t wanted = offset < input->length ? MIN(size, input->length - offset) : 0, done = 0;

	while (done < wanted) {
		ssize_t count = pread(input->fd, buffer + done, wanted - done, offset + done);

		if (count <= 0)
			return count ? fail_read(input) : fail_changed(input);
		done += count;
	}
	memset(buffer + done, 0, size - done);
	return 0;
}

/*
 * Move @offset on to the next page that has data, for SEEK_DATA, or has none, for SEEK_HOLE. If
 * there is no more data it becomes UINT64_MAX. The descriptor's own offset is put back.
 */
int morsel_input_seek(const struct morsel_input *input, int whence, uint64_t *offset)
{
	off_t before = lseek(input->fd, 0, SEEK_CUR), found = lseek(input->fd, *offset, whence);

	if (found < 0 && errno != ENXIO)
		return fail_read(input);
	lseek(input->fd, before, SEEK_SET);
	if (found < 0 || (uint64_t)found >= input->length)
		*offset = whence == SEEK_DATA ? UINT64_MAX : morsel_round_up(input->length);
	else
		*offset = whence == SEEK_DATA ? (uint64_t)found - found % MORSEL_FRAME_SIZE :
						morsel_round_up(found);
	return 0;
}

/* Visit each run of pages that have data. */
int morsel_input_visit(const struct morsel_input *input, morsel_run_visitor *visit, void *arg)
{
	uint64_t start = 0, end;

	for (; start < input->length; start = end) {
		if (morsel_input_seek(input, SEEK_DATA, &start))
			return -1;
		if (start == UINT64_MAX)
			break;
		/* Where blocks are smaller than pages, the page may start with a hole. */
		end = start + MORSEL_FRAME_SIZE;
		if (morsel_input_seek(input, SEEK_HOLE, &end) || visit(arg, start, end))
			return -1;
	}
	return 0;
}

/* This sees a write(2), and a file that is longer than it says, but no write to a mapping. */
int morsel_input_check(const struct morsel_input *input)
{
	const struct stat *before = &input->status;
	struct stat after;
	char byte;

	if (fstat(input->fd, &after))
		return fail_read(input);
	if (after.st_size != before->st_size || after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
	    after.st_mtim.tv_nsec != before->st_mtim.tv_nsec ||
	    pread(input->fd, &byte, 1, input->length) > 0)
		return fail_changed(input);
	return 0;
}
