/* SPDX-License-Identifier: MIT */
/* What the files behind morsel_save() and morsel_load() share. */
#ifndef MORSEL_LIB_TRANSFER_H
#define MORSEL_LIB_TRANSFER_H

#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "internal.h"

/* The most that is read or written at once. */
#define MORSEL_CHUNK	(1 << 20)

static inline uint64_t morsel_round_up(uint64_t bytes)
{
	return morsel_pages(bytes) * MORSEL_FRAME_SIZE;
}

/* input.c. A file that is read from front to back, as if zeroes followed its end. */
struct morsel_input {
	const char *name;
	int fd;
	struct stat status;	/* from before the first read */
	uint64_t length;
};

/* Gets whole pages. */
typedef int morsel_run_visitor(void *arg, uint64_t start, uint64_t end);

int morsel_input_init(struct morsel_input *input, const char *name, int fd);
int morsel_input_open(struct morsel_input *input, const char *path);
int morsel_input_read(const struct morsel_input *input, void *buffer, size_t size, uint64_t offset);
int morsel_input_seek(const struct morsel_input *input, int whence, uint64_t *offset);
int morsel_input_visit(const struct morsel_input *input, morsel_run_visitor *visit, void *arg);
int morsel_input_check(const struct morsel_input *input);

/* output.c. The file that is being written, and who is told how that goes. */
struct morsel_output {
	const char *name;
	int fd;
	char *buffers[2];	/* of MORSEL_CHUNK each */
	struct morsel_progress progress;
	int (*report)(const struct morsel_progress *progress);
};

int morsel_output_init(struct morsel_output *output);
void morsel_output_free(struct morsel_output *output);
int morsel_output_fail(const struct morsel_output *output);
int morsel_output_resize(const struct morsel_output *output, uint64_t length);
int morsel_output_write(const struct morsel_output *output, const void *data, size_t size,
			uint64_t offset);
int morsel_output_advance(struct morsel_output *output, uint64_t done);

/* copy.c */
int morsel_copy_file(struct morsel_output *output, const struct morsel_input *input,
		     uint64_t *digest);

/* draft.c */
struct morsel_draft {
	const char *path;	/* as the caller gave it */
	char target[PATH_MAX];	/* where that leads */
	const char *name;	/* the last component of that */
	bool replaces;
	struct stat old;	/* of what it replaces */
	int directory, fd;
	char temporary[32];
	bool is_named;		/* it has that name now */
	pid_t sweeper;
	int lifeline;		/* the sweeper waits for this to close */
};

int morsel_draft_locate(struct morsel_draft *draft, const char *path);
bool morsel_draft_replaces(const struct morsel_draft *draft, const struct stat *file);
int morsel_draft_create(struct morsel_draft *draft, mode_t mode, uint32_t flags);
int morsel_draft_publish(struct morsel_draft *draft);
void morsel_draft_end(struct morsel_draft *draft);

/* digest.c */
uint64_t morsel_xxh64(const void *data, size_t size, uint64_t seed);
bool morsel_page_is_zero(const char *page);
uint64_t morsel_digest(const char *pages, size_t size, uint64_t offset);

/* memo.c. The digest of a morsel, and the state of the morsel for which it holds. */
struct morsel_memo {
	char boot[40];		/* empty if the morsel can have no memo */
	uint64_t device, inode, length;
	struct timespec modified, changed;
	uint64_t digest;
};

void morsel_memo_init(struct morsel_memo *memo, int fd);
bool morsel_memo_recall(struct morsel_memo *memo, int fd);
void morsel_memo_keep(const struct morsel_memo *memo, int fd);

/* increment.c. docs/format.md specifies these. */
#define MORSEL_HEADER_SIZE	72
#define MORSEL_RECORD_SIZE	32

struct morsel_contents {
	uint64_t length, digest;
};

static inline bool morsel_same_contents(struct morsel_contents a, struct morsel_contents b)
{
	return a.length == b.length && a.digest == b.digest;
}

struct morsel_header {
	struct morsel_contents base, result;
	uint64_t size;		/* of the increment */
};

enum morsel_change {
	MORSEL_UNCHANGED,
	MORSEL_CHANGE_DATA,
	MORSEL_CHANGE_HOLE,
};

struct morsel_record {
	uint64_t offset, length, change;
};

bool morsel_is_increment(int fd);
int morsel_fail_damaged(const struct morsel_input *input, const char *what);
int morsel_read_header(const struct morsel_input *input, struct morsel_header *header);
int morsel_write_header(const struct morsel_output *output, const struct morsel_header *header);
int morsel_read_record(const struct morsel_input *input, struct morsel_record *record,
		       uint64_t position);
int morsel_write_record(const struct morsel_output *output, const struct morsel_record *record,
			uint64_t position);

/* changes.c */
int morsel_write_changes(struct morsel_output *output, const struct morsel_input *base,
			 const struct morsel_input *source, bool knows_base,
			 struct morsel_header *header);

/* apply.c */
int morsel_apply_changes(struct morsel_output *output, const struct morsel_input *increment,
			 const struct morsel_header *header);

#endif /* MORSEL_LIB_TRANSFER_H */
