/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The range lock of a morsel, rounded out to multiples of 512 indices. It is held exclusively to
 * take anything out of the trees or to replace it, and shared to look up, populate or attach.
 * Nothing faults on user memory under it. docs/safety.md has the lock order.
 *
 * Any range keeps the upper tables in place, as freeing those needs the whole morsel.
 */
#ifndef MORSEL_MORSEL_LOCK_H
#define MORSEL_MORSEL_LOCK_H

#include <linux/interval_tree.h>
#include <linux/spinlock.h>

struct morsel;

#define MORSEL_SHARED		0
#define MORSEL_EXCLUSIVE	1
/*
 * Locking a range separates the joint tables that overlap it; see tree/joint.c. With this added
 * it does not. Then the holder may see which frames there are, but must use no leaf table.
 */
#define MORSEL_KEEP_JOINT	2
/* Added to either, for lockdep: the caller holds @depth locks of the same class already. */
#define MORSEL_NESTED(depth)	((depth) << 2)

/**
 * struct morsel_locks - those who hold or want a range of one morsel
 * @busy_first: with @busy_last, spans the exclusive ranges; read by morsel_cpu_has()
 * @busy_last: see above
 * @lock: guards all fields
 * @ranges: the shared and the exclusive ones
 * @last_number: of the latest to arrive
 * @dep_map: for lockdep
 */
struct morsel_locks {
	pgoff_t busy_first;
	pgoff_t busy_last;
	spinlock_t lock ____cacheline_aligned;	/* see above */
	struct rb_root_cached ranges[2];
	u64 last_number;
	struct lockdep_map dep_map;
};

/**
 * struct morsel_lock - one range, on the stack of its holder
 * @range: its first and last index
 * @morsel: what is locked
 * @task: the holder
 * @number: counts arrivals. Ranges that conflict are granted in this order.
 * @blockers: earlier ranges that conflict with it and are still there
 * @mode: see above
 */
struct morsel_lock {
	struct interval_tree_node range;
	struct morsel *morsel;
	struct task_struct *task;
	u64 number;
	unsigned int blockers;
	unsigned int mode;
};

/**
 * struct morsel_cpu - a shared lock that writes no cache line of the morsel
 * @lock: a leaf lock, which guards the other fields
 * @morsel: the last one that was locked here, or NULL. It has this CPU in its mask.
 * @frames: yet to be added to the count of @morsel
 */
struct morsel_cpu {
	spinlock_t lock;	/* see above */
	struct morsel *morsel;
	long frames;
};

#define morsel_assert_locked(morsel)	lockdep_assert_held(&(morsel)->locks)

void morsel_cpus_init(void);
void morsel_locks_init(struct morsel *morsel);
void morsel_lock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		 unsigned int mode);
bool morsel_trylock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		    unsigned int mode);
bool morsel_trylock_around(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first,
			   pgoff_t last, pgoff_t index);
void morsel_unlock(struct morsel_lock *lock);
void morsel_relock(struct morsel_lock *lock, bool all);
struct morsel_cpu *morsel_lock_cpu(struct morsel *morsel) __acquires(morsel_cpu);
void morsel_drain_cpus(struct morsel *morsel);

static inline void morsel_lock_all(struct morsel_lock *lock, struct morsel *morsel,
				   unsigned int mode)
{
	morsel_lock(lock, morsel, 0, ULONG_MAX, mode);
}

static inline void morsel_unlock_cpu(struct morsel_cpu *cpu)
	__releases(morsel_cpu)
{
	spin_unlock(&cpu->lock);
}

#endif /* MORSEL_MORSEL_LOCK_H */
