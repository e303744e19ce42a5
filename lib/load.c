// SPDX-License-Identifier: MIT
/* Loading a morsel from a chain: the file of a full save, and the increments that follow it. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "transfer.h"

#define CREATE_FLAGS	(MORSEL_INHERIT | MORSEL_NO_FALLBACK)
#define LOAD_FLAGS	(CREATE_FLAGS | MORSEL_REPLACE | MORSEL_VERBATIM | MORSEL_SWEEP)

struct load {
	struct morsel_load_options options;
	const char *const *files;
	size_t count;
	struct morsel_contents contents;	/* that the files so far give */
	struct morsel_draft draft;		/* zeroed for an unnamed morsel */
	struct morsel_output output;
};

typedef int file_visitor(struct load *load, const struct morsel_input *file, size_t index);

/* One at a time, as a chain may have more files than a process has descriptors. */
static int visit_files(struct load *load, file_visitor *visit)
{
	struct morsel_input file;
	int result = 0;
	size_t i;

	for (i = 0; i < load->count && !result; i++) {
		if (morsel_input_open(&file, load->files[i]))
			return -1;
		result = visit(load, &file, i);
		morsel_close(file.fd);
	}
	return result;
}

/* Check that the increment at @index starts from what the files before it give. */
static int check_link(const struct load *load, size_t index, const struct morsel_contents *base)
{
	const char *name = load->files[index], *previous = load->files[index - 1];

	if (base->length != load->contents.length)
		return morsel_fail(EINVAL, name,
				   "does not follow %.256s: its base had %" PRIu64 " bytes, not %"
				   PRIu64 "; give every file of the chain, whole and oldest first",
				   previous, base->length, load->contents.length);
	if (base->digest != load->contents.digest)
		return morsel_fail(EINVAL, name,
				   "does not follow %.256s: its base had other contents; give "
				   "every file of the chain, unchanged and oldest first", previous);
	return 0;
}

/* Refuse at once all that the headers show to be wrong. */
static int check_file(struct load *load, const struct morsel_input *file, size_t index)
{
	struct morsel_header header;

	if (morsel_draft_replaces(&load->draft, &file->status))
		return morsel_fail(EINVAL, load->draft.path,
				   "that is the file itself; choose another name");
	if (!index) {
		load->contents.length = file->length;
		if (!(load->options.flags & MORSEL_VERBATIM) && morsel_is_increment(file->fd))
			return morsel_fail(EINVAL, file->name,
					   "an increment, which holds only changes; give the file "
					   "of the full save first, or load its own bytes verbatim");
		return 0;
	}

	if (morsel_read_header(file, &header))
		return -1;
	/* The digest of the first file is known only once it has been read. */
	if (index == 1)
		load->contents.digest = header.base.digest;
	if (check_link(load, index, &header.base))
		return -1;
	load->contents = header.result;
	load->output.progress.total += header.size;
	return 0;
}

static int read_file(struct load *load, const struct morsel_input *file, size_t index)
{
	struct morsel_header header;

	if (!index) {
		load->contents = (struct morsel_contents){ .length = file->length };
		return morsel_copy_file(&load->output, file,
					load->count > 1 ? &load->contents.digest : NULL);
	}
	if (morsel_read_header(file, &header) || check_link(load, index, &header.base) ||
	    morsel_apply_changes(&load->output, file, &header))
		return -1;
	load->contents = header.result;
	return 0;
}

static int load_unnamed(struct load *load)
{
	struct morsel_create_options options = {
		.size = sizeof(options),
		.flags = load->options.flags & CREATE_FLAGS,
		.mode = load->options.mode,
		.huge = load->options.huge,
	};

	if (visit_files(load, check_file))
		return -1;
	load->output.fd = morsel_create(0, &options);
	if (load->output.fd < 0 || !visit_files(load, read_file))
		return load->output.fd;
	morsel_close(load->output.fd);
	return -1;
}

static int check_replaceable(const struct load *load)
{
	const char *path = load->draft.path;
	bool is_increment;
	int fd;

	if (!load->draft.replaces)
		return 0;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	is_increment = fd >= 0 && morsel_is_increment(fd);
	if (fd >= 0)
		close(fd);
	if (is_increment && !(load->options.flags & MORSEL_VERBATIM))
		return morsel_fail(EINVAL, path,
				   "an increment, which would be lost; name the morsel after the "
				   "last file");
	if (!(load->options.flags & MORSEL_REPLACE))
		return morsel_fail(EEXIST, path,
				   "already exists; ask to replace it, or choose another name");
	return 0;
}

static int set_up(const struct load *load, const char *path, int fd)
{
	const struct morsel_load_options *options = &load->options;

	if ((options->mode || !load->draft.replaces) && morsel_set_mode(path, fd, options->mode))
		return -1;
	if (options->huge && (morsel_need_module(path, fd, "set its huge mode") ||
			      morsel_apply_huge(path, fd, options->huge)))
		return -1;
	if (options->flags & MORSEL_INHERIT)
		fcntl(fd, F_SETFD, 0);
	return 0;
}

static int load_named(struct load *load, const char *path)
{
	struct morsel_draft *draft = &load->draft;

	if (morsel_draft_locate(draft, path) ||
	    morsel_check_store(path, draft->directory, load->options.flags) ||
	    visit_files(load, check_file) || check_replaceable(load) ||
	    morsel_draft_create(draft, 0600, load->options.flags))
		return -1;
	load->output.fd = draft->fd;
	if (set_up(load, path, draft->fd) || visit_files(load, read_file))
		return -1;
	if (fsync(draft->fd))
		return morsel_output_fail(&load->output);
	if (morsel_draft_publish(draft))
		return -1;
	/* It is the caller's now. */
	draft->fd = -1;
	return load->output.fd;
}

int morsel_load(const char *const *files, size_t count, const char *path,
		const struct morsel_load_options *given)
{
	const char *object = path ?: "unnamed morsel";
	struct load load = { .files = files, .count = count, .output.name = object };
	int fd;

	if (!count)
		return morsel_fail(EINVAL, object, "no file to load; give at least one");
	if (morsel_copy_arg(object, &load.options, sizeof(load.options), LOAD_FLAGS, given) ||
	    morsel_check_mode(object, load.options.mode) ||
	    morsel_check_huge(object, load.options.huge) || morsel_output_init(&load.output))
		return -1;
	load.output.report = load.options.report;
	load.output.progress.context = load.options.context;

	if (path) {
		fd = load_named(&load, path);
		morsel_draft_end(&load.draft);
	} else {
		fd = load_unnamed(&load);
	}
	morsel_output_free(&load.output);
	return fd;
}
