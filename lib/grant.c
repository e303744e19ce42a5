// SPDX-License-Identifier: MIT
/* Making, lowering, revoking and listing grants. */
#include <inttypes.h>
#include <sys/ioctl.h>

#include "internal.h"

#define OPTIONAL_RIGHTS	(MORSEL_WRITE | MORSEL_GRANT | MORSEL_SNAPSHOT)

static int check_rights(const char *object, uint32_t rights)
{
	if ((rights & ~OPTIONAL_RIGHTS) != MORSEL_READ)
		return morsel_fail(EINVAL, object,
				   "invalid rights %#x; give MORSEL_READ, with any of "
				   "MORSEL_WRITE, MORSEL_GRANT and MORSEL_SNAPSHOT", rights);
	return 0;
}

/* Leaves a length of zero for "to the end". */
static int get_options(const char *object, struct morsel_grant_options *options,
		       const struct morsel_grant_options *given)
{
	if (morsel_copy_arg(object, options, sizeof(*options), MORSEL_INHERIT, given) ||
	    morsel_check_offset(object, options->offset))
		return -1;
	if (options->length == MORSEL_TO_END)
		options->length = 0;
	if (options->length % MORSEL_FRAME_SIZE)
		return morsel_fail(EINVAL, object,
				   "length %" PRIu64 " is misaligned; give a multiple of %d",
				   options->length, MORSEL_FRAME_SIZE);
	if (options->offset >= MORSEL_MAX_LENGTH ||
	    options->length > MORSEL_MAX_LENGTH - options->offset)
		return morsel_fail(EINVAL, object,
				   "the range at %" PRIu64 " goes past 256 TiB, where every morsel "
				   "ends; give a lower one", options->offset);
	return 0;
}

static int fail_grant(const char *object, int fd, const struct morsel_grant_arg *arg)
{
	struct morsel_stat stat = morsel_peek_stat(fd);

	switch (errno) {
	case EACCES:
		if ((arg->rights | MORSEL_GRANT) & ~stat.rights)
			return morsel_fail_lacking(object, &stat, arg->rights | MORSEL_GRANT);
		return morsel_fail_outside(object, &stat, arg->start);
	case ELOOP:
		return morsel_fail(ELOOP, object,
				   "grants nest at most %d deep; grant from one further up",
				   MORSEL_MAX_GRANT_DEPTH);
	case EUSERS:
		return morsel_fail(EUSERS, object,
				   "a grant has at most %d below it; revoke some, or grant from "
				   "the morsel itself", MORSEL_MAX_SUBGRANTS);
	case ENOSPC:
		return morsel_fail(ENOSPC, object,
				   "there are too many grants and unnamed morsels; close some");
	default:
		return morsel_fail_errno(object, "grant it");
	}
}

int morsel_grant(int fd, uint32_t rights, const struct morsel_grant_options *given)
{
	struct morsel_grant_arg arg = { .size = sizeof(arg), .rights = rights };
	const char *object = morsel_fd_name(fd);
	struct morsel_grant_options options;
	struct morsel_stat stat;
	int grant;

	if (check_rights(object, rights) || get_options(object, &options, given) ||
	    morsel_check_frames(object, fd, "grant it", &stat) ||
	    morsel_need_module(object, fd, "grant it"))
		return -1;
	arg.flags = options.flags;
	arg.start = options.offset || options.length ? options.offset : stat.start;
	arg.length = options.length;
	grant = ioctl(fd, MORSEL_IOC_GRANT, &arg);
	return grant < 0 ? fail_grant(object, fd, &arg) : grant;
}

static int fail_revoke(int fd, const struct morsel_revoke_arg *arg)
{
	const char *done = arg->keep ? "lowered" : "revoked";
	int error = errno;
	const char *object = morsel_fd_name(fd), *grant = morsel_fd_name(arg->grant);

	if (morsel_check_file(object, fd, NULL) || morsel_need_module(object, fd, "have grants") ||
	    (error == EBADF && morsel_check_file(grant, arg->grant, NULL)))
		return -1;

	switch (error) {
	case EBUSY:
		return morsel_fail(EBUSY, grant,
				   "%s, but I/O or a pipe still holds %llu frame%s; call again "
				   "later, or cut that off with MORSEL_REVOKE_COPY",
				   done, arg->busy, arg->busy == 1 ? "" : "s");
	case ENOMEM:
	case ENOSPC:
	case EIO:
		return morsel_fail(error, grant,
				   "%s, but a frame that I/O or a pipe holds %s", done,
				   error == EIO ? "cannot be read; evict it" :
						  "has no room for its copy; make some, and retry");
	case EINVAL:
		return morsel_fail(EINVAL, grant, "not a grant; give what morsel_grant() returned");
	case EPERM:
		return morsel_fail(EPERM, grant,
				   "not below %s; give the morsel or the grant that it came from",
				   object);
	case EACCES:
		return morsel_fail(EACCES, object,
				   "only a writer may revoke a writable grant or copy frames; open "
				   "the morsel with MORSEL_WRITE");
	case EOPNOTSUPP:
		return morsel_fail(EOPNOTSUPP, object,
				   "a window has no grants; give the morsel that was granted");
	default:
		errno = error;
		return morsel_fail_errno(object, "revoke a grant");
	}
}

/* *@busy gets the frames that something refers to. Names are made only on failure. */
int morsel_take_back(int fd, int grant, uint32_t keep, uint32_t flags, uint64_t *busy)
{
	struct morsel_revoke_arg arg = {
		.size = sizeof(arg),
		.flags = flags,
		.grant = grant,
		.keep = keep,
	};
	int result;

	if (flags & ~MORSEL_REVOKE_COPY)
		return morsel_check_flags(morsel_fd_name(grant), flags, MORSEL_REVOKE_COPY);
	if (keep && (keep & ~OPTIONAL_RIGHTS) != MORSEL_READ)
		return check_rights(morsel_fd_name(grant), keep);
	result = ioctl(fd, MORSEL_IOC_REVOKE, &arg);
	if (busy)
		*busy = arg.busy;
	return result ? fail_revoke(fd, &arg) : 0;
}

int morsel_revoke(int fd, int grant, uint32_t flags)
{
	return morsel_take_back(fd, grant, 0, flags, NULL);
}

int morsel_lower(int fd, int grant, uint32_t keep, uint32_t flags)
{
	return morsel_take_back(fd, grant, keep, flags, NULL);
}

int64_t morsel_list_grants(int fd, struct morsel_grant_info *grants, size_t count)
{
	const char *object = morsel_fd_name(fd);
	struct morsel_list_grants_arg arg = {
		.size = sizeof(arg),
		.count = count,
		.grants = (uintptr_t)grants,
	};
	struct morsel_stat stat;

	if (morsel_examine(object, fd, &stat) || morsel_need_module(object, fd, "have grants") ||
	    morsel_check_readable(object, fd))
		return -1;
	if (stat.kind == MORSEL_KIND_WINDOW)
		return 0;
	if (ioctl(fd, MORSEL_IOC_LIST_GRANTS, &arg))
		/* A module without the feature has none. */
		return errno == ENOTTY ? 0 : morsel_fail_errno(object, "list its grants");
	return arg.count;
}
