// SPDX-License-Identifier: MIT
/* The header and the records of an increment, as they are in the file. See docs/format.md. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "transfer.h"

#define MAGIC		"\x89morsel-incr\r\n\x1a\n"
#define MAGIC_SIZE	16
#define VERSION		1

struct stored_header {
	char magic[MAGIC_SIZE];
	uint64_t version;
	uint64_t base_length, base_digest;
	uint64_t length, digest;
	uint64_t size;
	uint64_t checksum;
};

struct stored_record {
	uint64_t offset, length, change;
	uint64_t checksum;
};

_Static_assert(sizeof(struct stored_header) == MORSEL_HEADER_SIZE, "the format is fixed");
_Static_assert(sizeof(struct stored_record) == MORSEL_RECORD_SIZE, "the format is fixed");

/* These take a copy, as the hash covers the structure with a checksum of zero. */
static uint64_t header_checksum(struct stored_header stored)
{
	stored.checksum = 0;
	return htole64(morsel_xxh64(&stored, sizeof(stored), 0));
}

static uint64_t record_checksum(struct stored_record stored, uint64_t position)
{
	stored.checksum = 0;
	return htole64(morsel_xxh64(&stored, sizeof(stored), position));
}

bool morsel_is_increment(int fd)
{
	char start[MAGIC_SIZE];

	return pread(fd, start, MAGIC_SIZE, 0) == MAGIC_SIZE && !memcmp(start, MAGIC, MAGIC_SIZE);
}

int morsel_fail_damaged(const struct morsel_input *input, const char *what)
{
	return morsel_fail(EBADMSG, input->name,
			   "it is damaged: %s; get another copy, or end the chain before it", what);
}

static int fail_cut(const struct morsel_input *input, uint64_t size)
{
	return morsel_fail(EBADMSG, input->name,
			   "it is cut short, and lacks at least %" PRIu64 " bytes; get another "
			   "copy, or end the chain before it", size - input->length);
}

/* Also checks that the file is as long as the header says. */
int morsel_read_header(const struct morsel_input *input, struct morsel_header *header)
{
	struct stored_header stored;

	if (morsel_input_read(input, &stored, sizeof(stored), 0))
		return -1;
	if (memcmp(stored.magic, MAGIC, MIN(input->length, MAGIC_SIZE)))
		return morsel_fail(EBADMSG, input->name,
				   "not an increment; after the first file, give only what "
				   "'morsel save --since' has written");
	if (input->length < sizeof(stored))
		return fail_cut(input, sizeof(stored));
	if (stored.checksum != header_checksum(stored))
		return morsel_fail_damaged(input, "its header fails its checksum");
	if (le64toh(stored.version) != VERSION)
		return morsel_fail(EOPNOTSUPP, input->name,
				   "an increment of version %" PRIu64 ", which libmorsel %s cannot "
				   "read; upgrade it", le64toh(stored.version), morsel_version());

	*header = (struct morsel_header){
		.base = { le64toh(stored.base_length), le64toh(stored.base_digest) },
		.result = { le64toh(stored.length), le64toh(stored.digest) },
		.size = le64toh(stored.size),
	};
	if (MAX(header->base.length, header->result.length) > MORSEL_MAX_LENGTH)
		return morsel_fail_damaged(input, "it is for a morsel of over 256 TiB");
	if (input->length < header->size)
		return fail_cut(input, header->size);
	if (input->length > header->size)
		return morsel_fail_damaged(input, "other bytes follow its end");
	return 0;
}

int morsel_write_header(const struct morsel_output *output, const struct morsel_header *header)
{
	struct stored_header stored = {
		.version = htole64(VERSION),
		.base_length = htole64(header->base.length),
		.base_digest = htole64(header->base.digest),
		.length = htole64(header->result.length),
		.digest = htole64(header->result.digest),
		.size = htole64(header->size),
	};

	memcpy(stored.magic, MAGIC, MAGIC_SIZE);
	stored.checksum = header_checksum(stored);
	return morsel_output_write(output, &stored, sizeof(stored), 0);
}

int morsel_read_record(const struct morsel_input *input, struct morsel_record *record,
		       uint64_t position)
{
	struct stored_record stored;

	if (morsel_input_read(input, &stored, sizeof(stored), position))
		return -1;
	if (stored.checksum != record_checksum(stored, position))
		return morsel_fail_damaged(input, "a record fails its checksum");
	*record = (struct morsel_record){
		le64toh(stored.offset), le64toh(stored.length), le64toh(stored.change)
	};
	return 0;
}

int morsel_write_record(const struct morsel_output *output, const struct morsel_record *record,
			uint64_t position)
{
	struct stored_record stored = {
		.offset = htole64(record->offset),
		.length = htole64(record->length),
		.change = htole64(record->change),
	};

	stored.checksum = record_checksum(stored, position);
	return morsel_output_write(output, &stored, sizeof(stored), position);
}
