/* SPDX-License-Identifier: MIT */
/*
 * How `morsel run` learns that a command has never used a morsel. Its watcher (cli/watcher.c) and
 * the command's processes (use.c) share a System V segment. That needs no descriptor, which a
 * program could close, and Linux counts the processes that have it.
 */
#ifndef MORSEL_PRELOAD_WATCH_H
#define MORSEL_PRELOAD_WATCH_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The segment's ID. */
#define PRELOAD_WATCH	"MORSEL_PRELOAD_WATCH"

#define WATCH_MAGIC	0x6d6f7273656c7731

enum watch_state {
	WATCH_RUNNING,
	WATCH_EXITING,	/* the command is in exit(), and waits for WATCH_OVER */
	WATCH_ENDED,	/* it has ended in another way */
	WATCH_OVER,	/* a morsel was used, or the watcher has nothing more to say */
};

struct watch {
	uint64_t magic;
	pid_t command;
	atomic_uint state;		/* a futex */
	atomic_bool has_library;	/* some process has loaded the preload library */
};

/* May return early. @timeout may be NULL. */
static inline void watch_wait(struct watch *watch, long state, const struct timespec *timeout)
{
	syscall(SYS_futex, &watch->state, (long)FUTEX_WAIT, state, timeout);
}

static inline void watch_wake(struct watch *watch)
{
	syscall(SYS_futex, &watch->state, (long)FUTEX_WAKE, (long)INT_MAX);
}

/* Returns whether the state was still WATCH_RUNNING. */
static inline bool watch_report_end(struct watch *watch, enum watch_state how)
{
	unsigned int running = WATCH_RUNNING;

	if (!atomic_compare_exchange_strong(&watch->state, &running, how))
		return false;
	watch_wake(watch);
	return true;
}

static inline void watch_finish(struct watch *watch)
{
	watch->state = WATCH_OVER;
	watch_wake(watch);
}

#endif /* MORSEL_PRELOAD_WATCH_H */
