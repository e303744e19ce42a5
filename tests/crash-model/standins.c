// SPDX-License-Identifier: MIT
/* The parts of the module that never touch the device: locks, mappings and the driver. */
#include "store.h"

const struct address_space_operations morsel_aops;
const int nosteal_pipe_buf_ops;
struct morsel_source morsel_ram;

long not_modelled(void)
{
	fail("the module calls a function that the model lacks");
}

void *memchr_inv(const void *start, int byte, size_t bytes)
{
	return !byte && !memcmp(start, view_zeroes, bytes) ? NULL : (void *)start;
}

/* The range lock. A racer runs only while another thread populates, and both lock shared. */
void morsel_lock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		 unsigned int mode)
{
	check(device.cpu == CPU_MAIN || !(mode & MORSEL_EXCLUSIVE), "a racer would have to wait");
	*lock = (struct morsel_lock){ .range = { first, last }, .morsel = morsel, .mode = mode };
}

bool morsel_trylock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		    unsigned int mode)
{
	morsel_lock(lock, morsel, first, last, mode);
	return true;
}

bool morsel_trylock_around(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first,
			   pgoff_t last, pgoff_t index)
{
	return morsel_trylock(lock, morsel, first, last, MORSEL_SHARED);
}

void morsel_relock(struct morsel_lock *lock, bool all)
{
	morsel_lock(lock, lock->morsel, all ? 0 : lock->range.start,
		    all ? ULONG_MAX : lock->range.last, lock->mode | MORSEL_EXCLUSIVE);
}

void morsel_locks_init(struct morsel *morsel) { }
void morsel_unlock(struct morsel_lock *lock) { }
void morsel_drain_cpus(struct morsel *morsel) { }

/* Mappings. There are none to revoke, but the flags tell which way a range was evicted. */
void morsel_revoke(struct morsel_lock *lock, pgoff_t first, pgoff_t last, unsigned int flags)
{
	check(lock->mode & MORSEL_EXCLUSIVE, "a range is revoked under a shared lock");
	store.revoked = flags;
}

void morsel_revoke_all(struct morsel_lock *lock)
{
	morsel_revoke(lock, 0, MORSEL_LAST_INDEX, 0);
}

int morsel_unwatch_writes(struct morsel *morsel)
{
	return 0;
}

void morsel_wait_for_blanks(struct morsel *morsel) { }
void morsel_watch_writes(struct address_space *mapping) { }
void morsel_target_add(struct morsel *morsel, struct morsel_target *target) { }
void morsel_target_remove(struct morsel *morsel, struct morsel_target *target) { }
void morsel_rss_filled(struct morsel *morsel, unsigned long pages) { }
void morsel_rss_trim(struct morsel *morsel, pgoff_t first, pgoff_t last) { }

/* The device has no queues to drain, and no bad blocks. */
int morsel_pmem_flush(struct morsel_pmem *pmem)
{
	return 0;
}

bool morsel_media_is_readable(struct morsel_media *media, u64 block)
{
	return true;
}
