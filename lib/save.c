// SPDX-License-Identifier: MIT
/* Saving a morsel to a file, whole or as an increment. */
#include <unistd.h>

#include "transfer.h"

#define SAVE_FLAGS	(MORSEL_NO_SNAPSHOT | MORSEL_SINCE | MORSEL_SWEEP)

struct save {
	struct morsel_save_options options;
	struct morsel_input morsel, base;
	struct morsel_memo memo, base_memo;
	struct morsel_draft draft;
	struct morsel_output output;
};

/*
 * An increment must not take the place of a file that it needs: the full save, or, once its
 * @header is known, the increment before it.
 */
static int check_replaced(const struct morsel_draft *draft, const struct morsel_header *header)
{
	struct morsel_input old;
	struct morsel_header link;
	int result = 0;

	if (!draft->replaces || !draft->old.st_size)
		return 0;
	if (morsel_input_open(&old, draft->path))
		return -1;
	if (!morsel_is_increment(old.fd))
		result = morsel_fail(EEXIST, draft->path,
				     "not an increment, so it may be the full save that this one "
				     "needs; choose another file, or remove it");
	else if (header && !morsel_read_header(&old, &link) &&
		 morsel_same_contents(link.result, header->base) &&
		 !morsel_same_contents(link.base, header->base))
		result = morsel_fail(EEXIST, draft->path,
				     "that is the increment before this one, and the chain needs "
				     "it; choose another file");
	morsel_close(old.fd);
	return result;
}

static int check_base(struct save *save, const char *name)
{
	int fd = save->options.since;

	if (morsel_input_init(&save->base, name, fd))
		return -1;
	if (morsel_draft_replaces(&save->draft, &save->base.status))
		return morsel_fail(EINVAL, save->draft.path,
				   "that is the base itself, which the increment needs; choose "
				   "another file");
	/* A morsel may hold any bytes. Elsewhere the file is the last link, given by mistake. */
	if (morsel_get_backend(fd) != MORSEL_BACKEND_MORSELFS && morsel_is_increment(fd))
		return morsel_fail(EINVAL, name,
				   "an increment cannot be a base; give the snapshot that was "
				   "saved in it, or the file of a full save");
	return check_replaced(&save->draft, NULL);
}

static int prepare_increment(struct save *save, const char *base_name)
{
	if (check_base(save, base_name))
		return -1;
	morsel_memo_init(&save->base_memo, save->base.fd);
	morsel_memo_init(&save->memo, save->morsel.fd);
	/* Those calls may have moved the modification time. */
	return morsel_input_init(&save->base, base_name, save->base.fd);
}

static int write_increment(struct save *save, const struct morsel_input *source)
{
	bool knows_base = morsel_memo_recall(&save->base_memo, save->base.fd);
	struct morsel_header header = { .base.digest = save->base_memo.digest };

	if (morsel_write_changes(&save->output, &save->base, source, knows_base, &header))
		return -1;
	save->base_memo.digest = header.base.digest;
	save->memo.digest = header.result.digest;
	if (!knows_base)
		morsel_memo_keep(&save->base_memo, save->base.fd);
	morsel_memo_keep(&save->memo, save->morsel.fd);
	return check_replaced(&save->draft, &header);
}

/* @fd is the morsel, or its snapshot. */
static int write_file(struct save *save, int fd)
{
	struct morsel_input source;

	if (morsel_input_init(&source, save->morsel.name, fd) ||
	    morsel_draft_create(&save->draft, save->morsel.status.st_mode & DEFFILEMODE,
				save->options.flags))
		return -1;
	save->output.fd = save->draft.fd;
	if (save->options.flags & MORSEL_SINCE ? write_increment(save, &source) :
						 morsel_copy_file(&save->output, &source, NULL))
		return -1;
	if (fsync(save->output.fd))
		return morsel_output_fail(&save->output);
	return morsel_draft_publish(&save->draft);
}

static int write_snapshot(struct save *save)
{
	int snapshot, result;

	if (save->options.flags & MORSEL_NO_SNAPSHOT)
		return write_file(save, save->morsel.fd);
	snapshot = morsel_snapshot(save->morsel.fd, NULL);
	if (snapshot < 0)
		return -1;
	result = write_file(save, snapshot);
	morsel_close(snapshot);
	return result;
}

int morsel_save(int fd, const char *file, const struct morsel_save_options *given)
{
	const char *object = morsel_fd_name(fd);
	struct save save = { .output.name = file };
	char base_name[MORSEL_FD_NAME_SIZE];
	struct morsel_stat stat;
	int result;

	if (morsel_copy_arg(object, &save.options, sizeof(save.options), SAVE_FLAGS, given) ||
	    morsel_check_reserved(object, save.options.reserved) ||
	    morsel_check_frames(object, fd, "save it", &stat) ||
	    morsel_input_init(&save.morsel, object, fd) || morsel_output_init(&save.output))
		return -1;
	save.output.report = save.options.report;
	save.output.progress.context = save.options.context;

	result = morsel_draft_locate(&save.draft, file);
	if (!result && morsel_draft_replaces(&save.draft, &save.morsel.status))
		result = morsel_fail(EINVAL, file,
				     "that is the morsel itself; choose another file");
	if (!result && (save.options.flags & MORSEL_SINCE))
		result = prepare_increment(&save, morsel_format_fd(save.options.since, base_name));
	result = result ?: write_snapshot(&save);
	morsel_draft_end(&save.draft);
	morsel_output_free(&save.output);
	return result;
}
