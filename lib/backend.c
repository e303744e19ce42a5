// SPDX-License-Identifier: MIT
/* Which back end a descriptor is on, and which one a new morsel gets. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "internal.h"

#define VARIABLE	"MORSEL_BACKEND"

const char *morsel_backend_name(int backend)
{
	return backend == MORSEL_BACKEND_MORSELFS ? "morselfs" :
	       backend == MORSEL_BACKEND_TMPFS ? "tmpfs" : NULL;
}

/* The back end that the environment insists on, or zero. */
static int wanted_backend(void)
{
	const char *text = secure_getenv(VARIABLE) ?: "";
	const char *word = morsel_skip_blanks(text), *name;
	int backend;

	if (!*word)
		return 0;
	for (backend = 1; (name = morsel_backend_name(backend)); backend++)
		if (!strncasecmp(word, name, strlen(name)) &&
		    !*morsel_skip_blanks(word + strlen(name)))
			return backend;
	return morsel_fail(EINVAL, VARIABLE,
			   "'%.32s' is no back end; give morselfs or tmpfs, or unset it", text);
}

/* Whether tmpfs will do for a call with @flags: 1, 0, or -1 for a failure. */
static int may_fall_back(uint32_t flags)
{
	int wanted = wanted_backend();

	return wanted < 0 ? -1 : wanted != MORSEL_BACKEND_MORSELFS && !(flags & MORSEL_NO_FALLBACK);
}

/* EOPNOTSUPP says that this process cannot have the module, and the message why. */
int morsel_open_device(void)
{
	int wanted = wanted_backend(), device;

	if (wanted < 0)
		return -1;
	if (wanted == MORSEL_BACKEND_TMPFS)
		return morsel_fail(EOPNOTSUPP, VARIABLE,
				   "it is tmpfs, and this takes the module; unset it");
	device = open(MORSEL_DEVICE, O_RDWR | O_CLOEXEC);
	if (device >= 0)
		return device;

	switch (errno) {
	case EACCES:
	case EPERM:
		return morsel_fail(EOPNOTSUPP, MORSEL_DEVICE,
				   "this process may not open it; widen its permissions, or allow "
				   "the device in this container");
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return morsel_check_loaded() ?:
		       morsel_fail(EOPNOTSUPP, MORSEL_DEVICE,
				   "missing, though the module is loaded; mount devtmpfs on /dev, "
				   "or pass the device to this container");
	default:
		return morsel_fail_errno(MORSEL_DEVICE, "open it");
	}
}

/* After morsel_open_device() has failed: whether to go on with a memfd. */
bool morsel_falls_back(uint32_t flags)
{
	return errno == EOPNOTSUPP && may_fall_back(flags) > 0;
}

int morsel_default_backend(void)
{
	int device = morsel_open_device();

	if (device < 0)
		return morsel_falls_back(0) ? MORSEL_BACKEND_TMPFS : -1;
	morsel_close(device);
	return MORSEL_BACKEND_MORSELFS;
}

int morsel_find_backend(const char *object, int fd)
{
	struct statfs store;

	if (fstatfs(fd, &store))
		return morsel_fail_errno(object, "examine it");
	if (store.f_type == MORSELFS_MAGIC)
		return MORSEL_BACKEND_MORSELFS;
	if (store.f_type == TMPFS_MAGIC)
		return MORSEL_BACKEND_TMPFS;
	return morsel_fail(EMEDIUMTYPE, object,
			   "not on morselfs or tmpfs; 'morsel doctor' lists the stores, or says "
			   "how to mount one");
}

int morsel_get_backend(int fd)
{
	return morsel_find_backend(morsel_fd_name(fd), fd);
}

/* Leaves errno and the message alone. */
bool morsel_on_tmpfs(int fd)
{
	struct statfs store;
	struct stat status;
	int error = errno;
	/* fstatfs() sums over all CPUs. A regular file that has no seals is not on tmpfs. */
	bool is_ruled_out = fcntl(fd, F_GET_SEALS) < 0 && errno == EINVAL && !fstat(fd, &status) &&
			    S_ISREG(status.st_mode);
	bool result = !is_ruled_out && !fstatfs(fd, &store) && store.f_type == TMPFS_MAGIC;

	errno = error;
	return result;
}

/* Check that a path is on a back end that a call with @flags takes. */
int morsel_check_store(const char *object, int fd, uint32_t flags)
{
	int backend = morsel_find_backend(object, fd), allowed;

	if (backend != MORSEL_BACKEND_TMPFS)
		return backend < 0 ? -1 : 0;
	allowed = may_fall_back(flags);
	if (allowed)
		return allowed < 0 ? -1 : 0;
	return morsel_fail(EOPNOTSUPP, object,
			   "not on morselfs but on tmpfs, which %s; 'morsel doctor' lists the "
			   "stores, or says how to mount one",
			   flags & MORSEL_NO_FALLBACK ? "will not do" : VARIABLE " rules out");
}

/* For an @action that tmpfs does not take. */
int morsel_need_module(const char *object, int fd, const char *action)
{
	if (!morsel_on_tmpfs(fd))
		return 0;
	return morsel_fail(EOPNOTSUPP, object,
			   "cannot %s: it is on tmpfs, and only morselfs can; 'morsel doctor' says "
			   "how to get that", action);
}
