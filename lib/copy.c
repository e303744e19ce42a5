// SPDX-License-Identifier: MIT
/* Copying the data of a file into an empty one, and leaving its holes. */
#include "transfer.h"

struct copy {
	struct morsel_output *output;
	const struct morsel_input *input;
	uint64_t *digest;
};

static int count_run(void *arg, uint64_t start, uint64_t end)
{
	struct copy *copy = arg;

	copy->output->progress.total += MIN(end, copy->input->length) - start;
	return 0;
}

static int copy_run(void *arg, uint64_t start, uint64_t end)
{
	struct copy *copy = arg;
	struct morsel_output *output = copy->output;
	char *buffer = output->buffers[0];

	for (; start < end; start += MORSEL_CHUNK) {
		size_t padded = MIN(end - start, MORSEL_CHUNK);
		size_t size = MIN(padded, copy->input->length - start);

		if (morsel_input_read(copy->input, buffer, padded, start) ||
		    morsel_output_write(output, buffer, size, start))
			return -1;
		if (copy->digest)
			*copy->digest += morsel_digest(buffer, padded, start);
		output->progress.bytes += size;
		if (morsel_output_advance(output, size))
			return -1;
	}
	return 0;
}

/* Adds the digest of the contents to @digest, unless that is NULL. */
int morsel_copy_file(struct morsel_output *output, const struct morsel_input *input,
		     uint64_t *digest)
{
	struct copy copy = { output, input, digest };

	output->progress.length = input->length;
	return morsel_input_visit(input, count_run, &copy) ?:
	       morsel_output_resize(output, input->length) ?:
	       morsel_output_advance(output, 0) ?:
	       morsel_input_visit(input, copy_run, &copy) ?:
	       morsel_input_check(input);
}
