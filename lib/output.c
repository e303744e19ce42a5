// SPDX-License-Identifier: MIT
/* Writing the file of a save or the morsel of a load, and reporting progress. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "transfer.h"

/* The caller has set the name and the callback, and sets the descriptor later. */
int morsel_output_init(struct morsel_output *output)
{
	output->buffers[0] = malloc(2 * MORSEL_CHUNK);
	if (!output->buffers[0])
		return morsel_fail_errno(output->name, "allocate a buffer");
	output->buffers[1] = output->buffers[0] + MORSEL_CHUNK;
	return 0;
}

void morsel_output_free(struct morsel_output *output)
{
	int error = errno;

	free(output->buffers[0]);
	errno = error;
}

/* For a system call that has failed to change the file. */
int morsel_output_fail(const struct morsel_output *output)
{
	const char *way_out = "";
	int error = errno;
	char cause[128];

	if (error == ENOSPC || error == EDQUOT)
		way_out = "; make room for all of it, beside what it replaces";
	else if (error == EFBIG)
		way_out = "; raise 'ulimit -f', or choose a filesystem that takes longer files";
	return morsel_fail(error, output->name,
			   "cannot write up to %s, so nothing has changed: %s%s",
			   morsel_format_size(error == EFBIG ? output->progress.length :
							       output->progress.total,
					      (char [MORSEL_SIZE_TEXT_SIZE]) { 0 }),
			   strerror_r(error, cause, sizeof(cause)), way_out);
}

int morsel_output_resize(const struct morsel_output *output, uint64_t length)
{
	return ftruncate(output->fd, length) ? morsel_output_fail(output) : 0;
}

int morsel_output_write(const struct morsel_output *output, const void *data, size_t size,
			uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t count = pwrite(output->fd, data + done, size - done, offset + done);

		if (count < 0)
			return morsel_output_fail(output);
		done += count;
	}
	return 0;
}

/* Report that @done more bytes have been read. */
int morsel_output_advance(struct morsel_output *output, uint64_t done)
{
	output->progress.done += done;
	if (output->report && output->report(&output->progress))
		return morsel_fail(ECANCELED, output->name, "cancelled, so nothing has changed");
	return 0;
}
