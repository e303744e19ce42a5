// SPDX-License-Identifier: MIT
/* Mapped, fully written memory, and the ways to take a snapshot of it. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/morselfs.h>

#include "subject.h"

void subject_write(const struct subject *subject, size_t start, size_t end, char value)
{
	for (size_t at = start; at < end; at += SMALL_PAGE)
		*(volatile char *)(subject->origin + at) = value;
}

static char *checked(void *memory)
{
	if (memory == MAP_FAILED)
		die("cannot map memory for a snapshot: %m");
	return memory;
}

static char *map_anonymous(size_t size, int advice)
{
	char *area = checked(mmap(NULL, size + HUGE_PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0));

	area += -(uintptr_t)area % HUGE_PAGE;
	/* A kernel without huge pages knows neither advice. */
	if (madvise(area, size, advice) && errno != EINVAL)
		die("cannot choose the size of anonymous pages: %m");
	return area;
}

static void map_small(struct subject *subject)
{
	subject->origin = map_anonymous(subject->size, MADV_NOHUGEPAGE);
}

static void map_huge(struct subject *subject)
{
	subject->origin = map_anonymous(subject->size, MADV_HUGEPAGE);
	subject_write(subject, 0, subject->size, 1);
	if (proc_bytes("/proc/self/smaps_rollup", "AnonHugePages") >= subject->size)
		return;
	/* On the user's machine the other methods are still worth having. */
	errx(subject->store->is_borrowed ? EXIT_SUCCESS : EXIT_FAILURE,
	     "no fork with huge pages: they are turned off, or too few are free");
}

static void map_file(struct subject *subject, int fd)
{
	if (fd < 0 || ftruncate(fd, subject->size))
		die("cannot create a file for a snapshot: %m");
	subject->fd = fd;
	subject->origin = checked(mmap(NULL, subject->size, READ_WRITE, MAP_SHARED, fd, 0));
}

static void map_morsel(struct subject *subject)
{
	subject->device = open(MORSEL_DEVICE, O_RDONLY);
	map_file(subject, openat(subject->store->root, ".", O_TMPFILE | O_RDWR, 0600));
}

static void map_memfd(struct subject *subject)
{
	map_file(subject, memfd_create("origin", 0));
}

/* The store goes with the process. */
static void map_huge_tmpfs(struct subject *subject)
{
	struct store store = store_mount(TMPFS_HUGE, subject->size);
	struct dataset set = dataset_create(&store, subject->size);

	map_file(subject, set.fd);
	subject_write(subject, 0, subject->size, 1);
	dataset_check_huge(&set);
}

static void cut_morsel(struct subject *subject)
{
	struct morsel_snapshot_arg arg = {
		.size = sizeof(arg), .start = (uintptr_t)subject->origin, .length = subject->size
	};
	int fd = ioctl(subject->device, MORSEL_IOC_SNAPSHOT_MAPPED, &arg);

	if (fd < 0)
		die("cannot take a snapshot: %m");
	subject->snapshot = checked(mmap(NULL, subject->size, READ_WRITE, MAP_SHARED, fd, 0));
	close(fd);
}

static void cut_fork(struct subject *subject)
{
	subject->child = fork();
	if (subject->child < 0)
		die("cannot fork: %m");
	if (subject->child)
		return;
	process_follow(subject->self);
	for (;;)
		pause();
}

static void cut_copy(struct subject *subject)
{
	subject->snapshot = map_anonymous(subject->size, MADV_NOHUGEPAGE);
	memcpy(subject->snapshot, subject->origin, subject->size);
}

static char *move(char *from, size_t size, char *to)
{
	return checked(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

/* The shared mapping moves aside and becomes the snapshot; a private one takes its place. */
static void cut_scoot(struct subject *subject)
{
	subject->snapshot = move(subject->origin, subject->size,
				 map_anonymous(subject->size, MADV_NOHUGEPAGE));
	checked(mmap(subject->origin, subject->size, READ_WRITE, MAP_PRIVATE | MAP_FIXED,
		     subject->fd, 0));
}

static void drop_mapping(struct subject *subject)
{
	munmap(subject->snapshot, subject->size);
}

static void drop_child(struct subject *subject)
{
	kill(subject->child, SIGKILL);
	waitpid(subject->child, NULL, 0);
}

static void drop_scoot(struct subject *subject)
{
	move(subject->snapshot, subject->size, subject->origin);
}

const struct method methods[NR_METHODS] = {
	[BY_MORSEL]	= { "morselfs", map_morsel, cut_morsel, drop_mapping },
	[BY_FORK]	= { "fork", map_small, cut_fork, drop_child },
	[BY_HUGE_FORK]	= { "fork, huge pages", map_huge, cut_fork, drop_child },
	[BY_COPY]	= { "memcpy", map_small, cut_copy, drop_mapping },
	[BY_SCOOT]	= { "tmpfs", map_memfd, cut_scoot, drop_scoot },
	[BY_HUGE_SCOOT]	= { "tmpfs huge=always", map_huge_tmpfs, cut_scoot, drop_scoot },
};

struct subject subject_create(const struct method *method, const struct store *store, size_t size)
{
	struct subject subject = { .store = store, .size = size, .self = getpid() };

	method->map(&subject);
	subject_write(&subject, 0, size, 1);
	return subject;
}

/* A forked child's copy is out of our reach. */
void subject_check(const struct subject *subject, char value)
{
	for (size_t at = 0; subject->snapshot && at < subject->size; at += SMALL_PAGE)
		if (subject->snapshot[at] != value)
			die("byte %zu of a snapshot is %d and not %d", at, subject->snapshot[at],
			    value);
}
