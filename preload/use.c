// SPDX-License-Identifier: MIT
/* Telling the watcher of `morsel run` that this process has used a morsel, or is about to exit. */
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "internal.h"
#include "watch.h"

/* The watcher may have been killed. */
#define PATIENCE_SECONDS	1

/* Whoever takes it from here detaches it. */
static struct watch *_Atomic attached;

/* Until start() has run, we cannot tell that nobody is watching. */
static atomic_bool has_nothing_to_tell;

/* An allocator may call this, also before start(). */
void report_use(void)
{
	struct watch *watch;

	has_nothing_to_tell = true;
	watch = atomic_exchange(&attached, NULL);
	if (watch) {
		watch_finish(watch);
		shmdt(watch);
	}
}

static bool is_morsel(int fd)
{
	struct stat file, device;
	struct statfs store;

	if (fstat(fd, &file))
		return false;
	if (S_ISCHR(file.st_mode))
		return !stat(MORSEL_DEVICE, &device) && device.st_rdev == file.st_rdev;
	return !fstatfs(fd, &store) && store.f_type == MORSELFS_MAGIC;
}

/* The program is mapping the file @fd. */
void report_file(int fd)
{
	int error = errno;

	if (!has_nothing_to_tell && is_morsel(fd))
		report_use();
	errno = error;
}

/* Once the watcher has gone, or in another IPC namespace, the ID may be anybody's. */
static struct watch *attach(int id)
{
	struct shmid_ds segment;
	struct watch *watch;

	if (shmctl(id, IPC_STAT, &segment) || segment.shm_segsz != sizeof(*watch))
		return NULL;
	watch = shmat(id, NULL, 0);
	if (watch == (void *)-1)
		return NULL;
	if (watch->magic == WATCH_MAGIC && watch->state != WATCH_OVER)
		return watch;
	shmdt(watch);
	return NULL;
}

__attribute__((constructor)) static void start(void)
{
	const char *id = secure_getenv(PRELOAD_WATCH);
	int error = errno;
	struct watch *watch = id ? attach(atoi(id)) : NULL;

	if (watch)
		watch->has_library = true;
	attached = watch;
	if (!watch || has_nothing_to_tell)
		report_use();
	errno = error;
}

/* The watcher would see us end anyway, but then its note would come after the shell's prompt. */
__attribute__((destructor)) static void let_watcher_speak(void)
{
	struct watch *watch = atomic_exchange(&attached, NULL);

	if (watch && watch->command == getpid() && watch_report_end(watch, WATCH_EXITING))
		watch_wait(watch, WATCH_EXITING, &(struct timespec){ PATIENCE_SECONDS, 0 });
	/* Another library's destructor may yet use a morsel. */
	attached = watch;
}
