// SPDX-License-Identifier: MIT
/* Applying an increment to a morsel that nobody sees yet, and checking what comes of it. */
#include <fcntl.h>
#include <unistd.h>

#include "transfer.h"

struct apply {
	struct morsel_output *output;
	struct morsel_input morsel;	/* the output, for reading */
	const struct morsel_input *increment;
	uint64_t position;		/* in that */
	uint64_t digest;		/* of the morsel as it is now */
};

static int consume(struct apply *apply, uint64_t size)
{
	apply->position += size;
	return morsel_output_advance(apply->output, size);
}

/* Take the pages from @offset to @end, which are about to go, out of the digest. */
static int subtract(struct apply *apply, uint64_t offset, uint64_t end)
{
	char *buffer = apply->output->buffers[0];
	size_t size;

	for (; offset < end; offset += size) {
		if (morsel_input_seek(&apply->morsel, SEEK_DATA, &offset))
			return -1;
		if (offset >= end)
			break;
		size = MIN(end - offset, MORSEL_CHUNK);
		if (morsel_input_read(&apply->morsel, buffer, size, offset))
			return -1;
		apply->digest -= morsel_digest(buffer, size, offset);
	}
	return 0;
}

static int put_data(struct apply *apply, uint64_t offset, uint64_t end)
{
	char *buffer = apply->output->buffers[0];

	for (; offset < end; offset += MORSEL_CHUNK) {
		size_t size = MIN(end - offset, MORSEL_CHUNK);

		if (morsel_input_read(apply->increment, buffer, size, apply->position) ||
		    morsel_output_write(apply->output, buffer, size, offset))
			return -1;
		apply->digest += morsel_digest(buffer, size, offset);
		apply->output->progress.bytes += size;
		if (consume(apply, size))
			return -1;
	}
	return 0;
}

/* @start is where the record before it ended. */
static bool is_valid(const struct apply *apply, const struct morsel_record *record, uint64_t start)
{
	uint64_t limit = apply->morsel.length, size = apply->increment->length;

	if ((record->offset | record->length) % MORSEL_FRAME_SIZE || !record->length ||
	    record->offset < start || record->offset > limit ||
	    record->length > limit - record->offset || apply->position > size)
		return false;
	return record->change == MORSEL_CHANGE_HOLE ||
	       (record->change == MORSEL_CHANGE_DATA && record->length <= size - apply->position);
}

/* Apply the next record, which must not start before @end, and move @end to where it ends. */
static int apply_record(struct apply *apply, uint64_t *end)
{
	struct morsel_record record;

	if (morsel_read_record(apply->increment, &record, apply->position) ||
	    consume(apply, MORSEL_RECORD_SIZE))
		return -1;
	if (!is_valid(apply, &record, *end))
		return morsel_fail_damaged(apply->increment, "a record is malformed");
	*end = record.offset + record.length;

	if (subtract(apply, record.offset, *end))
		return -1;
	if (record.change == MORSEL_CHANGE_DATA)
		return put_data(apply, record.offset, *end);
	if (fallocate(apply->output->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, record.offset,
		      record.length))
		return morsel_output_fail(apply->output);
	return 0;
}

/* @output holds the base that @header names. On success it holds the result. */
int morsel_apply_changes(struct morsel_output *output, const struct morsel_input *increment,
			 const struct morsel_header *header)
{
	uint64_t span = morsel_round_up(MAX(header->base.length, header->result.length)), end = 0;
	struct apply apply = {
		.output = output,
		.increment = increment,
		.digest = header->base.digest,
	};

	output->progress.length = header->result.length;
	if (morsel_output_resize(output, span) ||
	    morsel_input_init(&apply.morsel, output->name, output->fd) ||
	    consume(&apply, MORSEL_HEADER_SIZE))
		return -1;
	while (apply.position < header->size)
		if (apply_record(&apply, &end))
			return -1;
	if (apply.digest != header->result.digest)
		return morsel_fail_damaged(increment, "its data does not give what was saved");
	return morsel_output_resize(output, header->result.length);
}
