// SPDX-License-Identifier: MIT
/* A futex in a heap is its process's alone, and stays the same futex when its frame is copied. */
#include <linux/futex.h>

#include "heap.h"

struct waiter {
	int *word;
	int flags;
	pthread_t thread;
};

/* Requeueing a futex to itself counts its waiters. */
static long count_waiters(const struct waiter *waiter)
{
	return OK(syscall(SYS_futex, waiter->word, FUTEX_REQUEUE | waiter->flags, 0, 8,
			  waiter->word, 0));
}

static void *wait_once(void *argument)
{
	struct waiter *waiter = argument;

	OK(futex(waiter->word, FUTEX_WAIT | waiter->flags, 0));
	return NULL;
}

static void start_waiting(struct waiter *waiter)
{
	waiter->thread = start_thread(wait_once, waiter);
	for (int tries = PATIENCE; !count_waiters(waiter); usleep(10000))
		CHECK(--tries);
}

static void wake(struct waiter *waiter)
{
	EQUAL(futex(waiter->word, FUTEX_WAKE | waiter->flags, 8), 1);
	join_thread(waiter->thread);
}

/* Shared and private, in an edge and in a whole slot, on a written page and on an untouched one. */
static void with_each_waiter(void (*meanwhile)(struct waiter *waiter))
{
	for (int kind = 0; kind < 8; kind++) {
		char *heap = kind & 4 ? stamped_heap() : heap_at(heap_site(), HEAP_LENGTH);
		struct waiter waiter = {
			.word = (int *)(heap + (kind & 2 ? SLOT_AT(1) : 0) + SPARE),
			.flags = kind & 1 ? FUTEX_PRIVATE_FLAG : 0,
		};

		start_waiting(&waiter);
		meanwhile(&waiter);
		wake(&waiter);
		OK(munmap(heap, HEAP_LENGTH));
	}
}

static void fork_and_write(struct waiter *waiter)
{
	pid_t child = spawn_stopped();

	if (!child) {
		EQUAL(futex(waiter->word, FUTEX_WAKE | waiter->flags, 8), 0);
		EQUAL(*waiter->word, 0);
		start_waiting(waiter);
		wake(waiter);
		_exit(0);
	}
	EQUAL(count_waiters(waiter), 1);
	*waiter->word = 1;
	EQUAL(count_waiters(waiter), 1);
	resume(child);
}

TEST_VOLATILE(a_waiter_is_woken_only_from_its_side_of_a_fork)
{
	with_each_waiter(fork_and_write);
}

static void discard(struct waiter *waiter)
{
	OK(madvise((char *)waiter->word - SPARE, PAGE, MADV_DONTNEED));
}

TEST_VOLATILE(a_waiter_outlasts_its_frame)
{
	with_each_waiter(discard);
}

/* Both heaps map offset 0 of one device. */
static void wake_elsewhere(struct waiter *waiter)
{
	char *other = stamped_heap();

	EQUAL(futex(other + SPARE, FUTEX_WAKE | waiter->flags, 8), 0);
	EQUAL(futex(other + SLOT_AT(1) + SPARE, FUTEX_WAKE | waiter->flags, 8), 0);
	OK(munmap(other, HEAP_LENGTH));
}

TEST_VOLATILE(another_mapping_has_other_futexes)
{
	with_each_waiter(wake_elsewhere);
}

/* Linux writes the owner's ID with page faults disabled, and then resolves the fault by hand. */
TEST_VOLATILE(linux_takes_a_lock_on_one_side_of_a_fork)
{
	char *heap = stamped_heap();

	for (size_t at = SPARE; at < HEAP_LENGTH; at += SLOT) {
		int *word = (int *)(heap + at);

		IN_CHILD {
			OK(futex(word, at & SLOT ? FUTEX_LOCK_PI : FUTEX_LOCK_PI_PRIVATE, 0));
			EQUAL(*word, getpid());
		}
		EQUAL(*word, 0);
	}
}
