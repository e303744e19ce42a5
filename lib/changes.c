// SPDX-License-Identifier: MIT
/*
 * Finding the pages in which a morsel differs from its base, and writing them as an increment.
 *
 * Bytes decide, so the increment is the same whether or not the two share frames. Sharing only
 * spares us reading the rest, and only if the digest of the base is known without that.
 */
#include <string.h>
#include <unistd.h>

#include "transfer.h"

#define PAGE		MORSEL_FRAME_SIZE
#define DIFF_RANGES	256

/* With no diff to go by, this much is compared wherever either side has data. */
#define STRIDE		(64 << 10)

struct side {
	const struct morsel_input *input;
	uint64_t data;		/* the last result of find_data() */
};

struct changes {
	struct morsel_output *output;
	struct side base, source;
	bool knows_base;		/* its digest */
	struct morsel_header *header;	/* its size is that of the file so far */
	uint64_t difference;		/* of the two digests */
	struct morsel_record record;	/* the last, which may still grow */
	uint64_t position;		/* that is kept free for it */
};

/* Set @side->data to its first page with data from @offset on. Offsets must not go back. */
static int find_data(struct side *side, uint64_t offset)
{
	if (side->data > offset)
		return 0;
	side->data = offset;
	return morsel_input_seek(side->input, SEEK_DATA, &side->data);
}

static int end_record(const struct changes *changes)
{
	if (!changes->record.length)
		return 0;
	return morsel_write_record(changes->output, &changes->record, changes->position);
}

static int add_run(struct changes *changes, enum morsel_change change, const char *data,
		   size_t size, uint64_t offset)
{
	struct morsel_record *record = &changes->record;
	uint64_t *end = &changes->header->size;

	if (change == MORSEL_UNCHANGED)
		return 0;
	if (record->change != change || record->offset + record->length != offset) {
		if (end_record(changes))
			return -1;
		*record = (struct morsel_record){ .offset = offset, .change = change };
		changes->position = *end;
		*end += MORSEL_RECORD_SIZE;
	}
	record->length += size;
	if (change == MORSEL_CHANGE_HOLE)
		return 0;
	if (morsel_output_write(changes->output, data, size, *end))
		return -1;
	*end += size;
	changes->output->progress.bytes += size;
	return 0;
}

/* Returns the change to the page at @offset, or -1. */
static int compare_page(struct changes *changes, const char *old, const char *new, uint64_t offset)
{
	bool differs = memcmp(old, new, PAGE);

	if (differs)
		changes->difference += morsel_digest(new, PAGE, offset) -
				       morsel_digest(old, PAGE, offset);
	if (morsel_page_is_zero(new)) {
		if (find_data(&changes->source, offset))
			return -1;
		if (changes->source.data > offset) {
			if (find_data(&changes->base, offset))
				return -1;
			if (changes->base.data == offset)
				return MORSEL_CHANGE_HOLE;
		}
	}
	return differs ? MORSEL_CHANGE_DATA : MORSEL_UNCHANGED;
}

static int compare_chunk(struct changes *changes, size_t size, uint64_t offset)
{
	char *old = changes->output->buffers[0], *new = changes->output->buffers[1];
	int change, run = MORSEL_UNCHANGED;
	size_t i, start = 0;

	if (morsel_input_read(changes->base.input, old, size, offset) ||
	    morsel_input_read(changes->source.input, new, size, offset))
		return -1;
	if (!changes->knows_base)
		changes->header->base.digest += morsel_digest(old, size, offset);

	for (i = 0; i < size; i += PAGE) {
		change = compare_page(changes, old + i, new + i, offset + i);
		if (change == run)
			continue;
		if (change < 0 || add_run(changes, run, new + start, i - start, offset + start))
			return -1;
		run = change;
		start = i;
	}
	return add_run(changes, run, new + start, size - start, offset + start) ?:
	       morsel_output_advance(changes->output, size);
}

static int compare_run(void *arg, uint64_t start, uint64_t end)
{
	for (; start < end; start += MORSEL_CHUNK)
		if (compare_chunk(arg, MIN(end - start, MORSEL_CHUNK), start))
			return -1;
	return 0;
}

static int count_run(void *arg, uint64_t start, uint64_t end)
{
	struct changes *changes = arg;

	changes->output->progress.total += end - start;
	return 0;
}

static int visit_diff(struct changes *changes, morsel_run_visitor *visit)
{
	struct morsel_range ranges[DIFF_RANGES];
	uint64_t offset = 0;
	int i, count;

	while ((count = morsel_diff(changes->base.input->fd, changes->source.input->fd, &offset,
				    ranges, DIFF_RANGES)) > 0)
		for (i = 0; i < count; i++)
			if (visit(changes, ranges[i].offset, ranges[i].offset + ranges[i].length))
				return -1;
	return count;
}

static int visit_data(struct changes *changes, morsel_run_visitor *visit)
{
	struct side base = { changes->base.input, 0 }, source = { changes->source.input, 0 };
	uint64_t last = morsel_round_up(MAX(base.input->length, source.input->length));
	uint64_t start, end = 0;

	for (;;) {
		if (find_data(&base, end) || find_data(&source, end))
			return -1;
		start = MIN(base.data, source.data);
		if (start == UINT64_MAX)
			return 0;
		end = MIN(start + STRIDE, last);
		if (visit(changes, start, end))
			return -1;
	}
}

/* Visit, in order, ranges outside which the two are known to be equal. */
static int visit_suspects(struct changes *changes, morsel_run_visitor *visit)
{
	const struct morsel_input *base = changes->base.input, *source = changes->source.input;

	/* Only a plain morsel of morselfs has a known digest, but the source may be a grant. */
	if (changes->knows_base && base->status.st_dev == source->status.st_dev &&
	    morsel_peek_stat(source->fd).kind == MORSEL_KIND_PLAIN)
		return visit_diff(changes, visit);
	return visit_data(changes, visit);
}

/* Fills in @header, which is zeroed but for the digest of the base if the caller @knows_base. */
int morsel_write_changes(struct morsel_output *output, const struct morsel_input *base,
			 const struct morsel_input *source, bool knows_base,
			 struct morsel_header *header)
{
	struct changes changes = {
		.output = output,
		.base.input = base,
		.source.input = source,
		.knows_base = knows_base,
		.header = header,
	};

	if (MAX(base->length, source->length) > MORSEL_MAX_LENGTH)
		return morsel_fail(EFBIG, (base->length > source->length ? base : source)->name,
				   "too long for an increment; a morsel holds at most 256 TiB");
	header->base.length = base->length;
	header->result.length = source->length;
	header->size = MORSEL_HEADER_SIZE;
	output->progress.length = source->length;

	if (visit_suspects(&changes, count_run) || morsel_output_advance(output, 0) ||
	    visit_suspects(&changes, compare_run) || end_record(&changes))
		return -1;
	header->result.digest = header->base.digest + changes.difference;
	return morsel_input_check(base) ?: morsel_input_check(source) ?:
	       morsel_write_header(output, header);
}
