// SPDX-License-Identifier: MIT
/*
 * A file that takes its name, perhaps from another, only once it is complete.
 *
 * Only rename(2) replaces a file at one instant, and it takes a name. A draft has a temporary
 * one: for a moment, or all along where the filesystem lacks O_TMPFILE. No handler can remove
 * that after SIGKILL, so with MORSEL_SWEEP a second process, the sweeper, waits for us to end and
 * removes it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "transfer.h"

#define ACL	"system.posix_acl_access"

static int fail_draft(const struct morsel_draft *draft, const char *action)
{
	return morsel_fail_errno(draft->path, action);
}

/*
 * Look at what @path names, by way of any symbolic link, and open its directory. Call
 * morsel_draft_end() afterwards, even if this fails.
 */
int morsel_draft_locate(struct morsel_draft *draft, const char *path)
{
	char parent[PATH_MAX], *slash;
	struct stat link;

	*draft = (struct morsel_draft){ .path = path, .directory = -1, .fd = -1 };
	draft->replaces = !stat(path, &draft->old);
	if (draft->replaces && !S_ISREG(draft->old.st_mode))
		return morsel_fail(EINVAL, path, "not a regular file; give the name of one");
	if (draft->replaces ? !realpath(path, draft->target) : errno != ENOENT)
		return fail_draft(draft, "examine it");
	if (!draft->replaces) {
		if (!lstat(path, &link))
			return morsel_fail(ENOENT, path,
					   "a symbolic link to nothing; remove it, or give its "
					   "target");
		if (!*path || path[strlen(path) - 1] == '/')
			return morsel_fail(EINVAL, path,
					   "no name for the file; end the path with one");
		snprintf(draft->target, sizeof(draft->target), "%s", path);
	}

	slash = strrchr(draft->target, '/');
	draft->name = slash ? slash + 1 : draft->target;
	strcpy(parent, draft->target);
	draft->directory = open(dirname(parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
	return draft->directory < 0 ? fail_draft(draft, "open its directory") : 0;
}

bool morsel_draft_replaces(const struct morsel_draft *draft, const struct stat *file)
{
	return draft->replaces && draft->old.st_dev == file->st_dev &&
	       draft->old.st_ino == file->st_ino;
}

static int start_sweeper(struct morsel_draft *draft)
{
	sigset_t all, before;
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return fail_draft(draft, "make a pipe");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	draft->sweeper = fork();
	if (!draft->sweeper) {
		close(ends[1]);
		if (!read(ends[0], &byte, 1))
			unlinkat(draft->directory, draft->temporary, 0);
		_exit(EXIT_SUCCESS);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	morsel_close(ends[0]);
	if (draft->sweeper < 0) {
		morsel_close(ends[1]);
		return fail_draft(draft, "start a process");
	}
	/* Out of reach of a signal to our whole job. */
	setpgid(draft->sweeper, draft->sweeper);
	draft->lifeline = ends[1];
	return 0;
}

static int keep_acl(const struct morsel_draft *draft)
{
	char *acl = malloc(XATTR_SIZE_MAX);
	int result = acl ? 0 : -1;
	ssize_t size;

	if (acl) {
		size = getxattr(draft->target, ACL, acl, XATTR_SIZE_MAX);
		if (size <= 0)
			fremovexattr(draft->fd, ACL);
		else
			result = fsetxattr(draft->fd, ACL, acl, size, 0);
	}
	if (result)
		fail_draft(draft, "keep its ACL");
	free(acl);
	return result;
}

/* If the group cannot be kept, what it and the ACL were allowed must not pass to ours. */
static int keep_access(const struct morsel_draft *draft)
{
	mode_t mode = draft->old.st_mode & ACCESSPERMS;

	if (fchown(draft->fd, draft->old.st_uid, draft->old.st_gid) &&
	    fchown(draft->fd, -1, draft->old.st_gid))
		mode &= ~0070;
	if (keep_acl(draft))
		return -1;
	/* FAT has one mode for all files, and refuses any other. */
	if (fchmod(draft->fd, mode) && errno != EPERM)
		return fail_draft(draft, "keep its permissions");
	return 0;
}

/* @mode is as for open(2), and for a new file: one that replaces another gets its permissions. */
int morsel_draft_create(struct morsel_draft *draft, mode_t mode, uint32_t flags)
{
	uint64_t chance;

	if (draft->replaces && access(draft->target, W_OK))
		return fail_draft(draft, "replace it");
	if (getrandom(&chance, sizeof(chance), 0) < 0)
		return fail_draft(draft, "get a random number");
	snprintf(draft->temporary, sizeof(draft->temporary), ".morsel-%016" PRIx64, chance);
	if ((flags & MORSEL_SWEEP) && start_sweeper(draft))
		return -1;

	if (draft->replaces)
		mode = 0600;
	draft->fd = openat(draft->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		draft->fd = openat(draft->directory, draft->temporary,
				   O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
		draft->is_named = draft->fd >= 0;
	}
	if (draft->fd < 0)
		return fail_draft(draft, "create a file in its directory");
	return draft->replaces ? keep_access(draft) : 0;
}

/* A name that was free is not taken from whoever has come meanwhile, where we can tell. */
static int take_name(struct morsel_draft *draft)
{
	if (!draft->is_named && !draft->replaces)
		return morsel_link(draft->fd, draft->directory, draft->name) ?
		       fail_draft(draft, "create it") : 0;

	if (!draft->is_named)
		draft->is_named = !morsel_link(draft->fd, draft->directory, draft->temporary);
	if (!draft->is_named ||
	    renameat(draft->directory, draft->temporary, draft->directory, draft->name))
		return fail_draft(draft, "put the new file in its place");
	draft->is_named = false;
	return 0;
}

/* The caller has synced the contents. */
int morsel_draft_publish(struct morsel_draft *draft)
{
	int directory, result = 0;

	if (take_name(draft))
		return -1;
	/* A directory may be writable and not readable, and not every one can be synced. */
	directory = openat(draft->directory, ".", O_RDONLY | O_CLOEXEC);
	if (directory < 0)
		return 0;
	if (fsync(directory) && errno != EINVAL)
		result = fail_draft(draft, "make its name durable, though it is written");
	morsel_close(directory);
	return result;
}

/* Remove the draft unless it has been published, and close all. Leaves errno alone. */
void morsel_draft_end(struct morsel_draft *draft)
{
	int error = errno;

	if (draft->fd >= 0)
		close(draft->fd);
	if (draft->is_named)
		unlinkat(draft->directory, draft->temporary, 0);
	if (draft->sweeper > 0) {
		/* Closing the lifeline would not do: another thread may have forked with it. */
		kill(draft->sweeper, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(draft->sweeper, NULL, 0));
		close(draft->lifeline);
	}
	if (draft->directory >= 0)
		close(draft->directory);
	errno = error;
}
