// SPDX-License-Identifier: GPL-2.0
/* The range lock, and its shared side for each CPU. */
#include "morsel/morsel.h"

static DEFINE_PER_CPU(struct morsel_cpu, cpus);

void __init morsel_cpus_init(void)
{
	int number;

	for_each_possible_cpu(number)
		spin_lock_init(&per_cpu(cpus, number).lock);
}

void morsel_locks_init(struct morsel *morsel)
{
	static struct lock_class_key key;

	spin_lock_init(&morsel->locks.lock);
	morsel->locks.busy_first = ULONG_MAX;
	lockdep_init_map(&morsel->locks.dep_map, "morsel range", &key, 0);
}

static void cpu_leave(struct morsel_cpu *cpu, int number)
{
	atomic_long_add(cpu->frames, &cpu->morsel->owner.frames);
	/* Pairs with morsel_drain_cpus(): the morsel may be freed once the bit is clear. */
	clear_bit_unlock(number, cpu->morsel->cpus);
	cpu->frames = 0;
	cpu->morsel = NULL;
}

/* Never sleeps, nor may the caller until it unlocks. morsel_cpu_has() says what is locked. */
struct morsel_cpu *morsel_lock_cpu(struct morsel *morsel)
	__acquires(morsel_cpu)
{
	int number = raw_smp_processor_id();
	struct morsel_cpu *cpu = per_cpu_ptr(&cpus, number);

	spin_lock(&cpu->lock);
	if (cpu->morsel != morsel) {
		if (cpu->morsel)
			cpu_leave(cpu, number);
		cpu->morsel = morsel;
		set_bit(number, morsel->cpus);
		/* Pairs with morsel_drain_cpus(): that sees our bit, or we see its range. */
		smp_mb__after_atomic();
	}
	return cpu;
}

/* Wait for the CPUs that have locked @morsel, and collect their counts of frames. */
void morsel_drain_cpus(struct morsel *morsel)
{
	int number;

	/* Pairs with morsel_lock_cpu(). */
	smp_mb();
	for_each_cpu(number, to_cpumask(morsel->cpus)) {
		struct morsel_cpu *cpu = per_cpu_ptr(&cpus, number);

		spin_lock(&cpu->lock);
		if (cpu->morsel == morsel)
			cpu_leave(cpu, number);
		spin_unlock(&cpu->lock);
	}
	/* Pairs with cpu_leave(). */
	smp_rmb();
}

static void update_busy(struct morsel_locks *locks)
{
	struct rb_root_cached *tree = &locks->ranges[MORSEL_EXCLUSIVE];
	struct rb_node *root = tree->rb_root.rb_node;
	pgoff_t first = ULONG_MAX, last = 0;

	if (root) {
		first = rb_entry(rb_first_cached(tree), struct interval_tree_node, rb)->start;
		last = rb_entry(root, struct interval_tree_node, rb)->__subtree_last;
	}
	smp_store_release(&locks->busy_first, first);	/* Pairs with morsel_cpu_has(). */
	smp_store_release(&locks->busy_last, last);	/* Likewise. */
}

/* Most locks are shared, and meet no exclusive one. */
static bool may_conflict(struct morsel_lock *lock)
{
	return lock->mode & MORSEL_EXCLUSIVE ||
	       rb_first_cached(&lock->morsel->locks.ranges[MORSEL_EXCLUSIVE]);
}

/*
 * Count the ranges that conflict with @lock. If it is @leaving, the later ones have one blocker
 * less. A task does not conflict with itself, so that it can try for more than it holds.
 */
static unsigned int visit_conflicts(struct morsel_lock *lock, bool leaving)
{
	pgoff_t first = lock->range.start, last = lock->range.last;
	unsigned int mode, count = 0;

	for (mode = !(lock->mode & MORSEL_EXCLUSIVE); mode <= MORSEL_EXCLUSIVE; mode++) {
		struct rb_root_cached *tree = &lock->morsel->locks.ranges[mode];
		struct interval_tree_node *range;

		if (!rb_first_cached(tree))
			continue;
		for (range = interval_tree_iter_first(tree, first, last); range;
		     range = interval_tree_iter_next(range, first, last)) {
			struct morsel_lock *other = container_of(range, struct morsel_lock, range);

			if (other->task == lock->task)
				continue;
			count++;
			if (!leaving || other->number < lock->number)
				continue;
			/* Pairs with await_turn(). */
			smp_store_release(&other->blockers, other->blockers - 1);
			if (!other->blockers)
				wake_up_process(other->task);
		}
	}
	return count;
}

/* Queue @lock. Unless it @may_wait, do so only if it has no blocker. Returns whether it did. */
static __always_inline bool enqueue(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first,
				    pgoff_t last, bool may_wait)
{
	struct morsel_locks *locks = &morsel->locks;
	bool exclusive = lock->mode & MORSEL_EXCLUSIVE, queued;

	lock->range.start = ALIGN_DOWN(first, MORSEL_SLOTS);
	lock->range.last = last < MORSEL_LAST_INDEX ? last | (MORSEL_SLOTS - 1) : ULONG_MAX;
	lock->morsel = morsel;
	lock->task = current;

	spin_lock(&locks->lock);
	lock->blockers = may_conflict(lock) ? visit_conflicts(lock, false) : 0;
	queued = may_wait || !lock->blockers;
	if (queued) {
		lock->number = ++locks->last_number;
		interval_tree_insert(&lock->range, &locks->ranges[exclusive]);
		if (exclusive)
			update_busy(locks);
	}
	spin_unlock(&locks->lock);

	if (queued)
		lock_acquire(&locks->dep_map, lock->mode >> 2, !may_wait, !exclusive, 1, NULL,
			     _RET_IP_);
	return queued;
}

static __always_inline void await_turn(struct morsel_lock *lock)
{
	/* Pairs with visit_conflicts(). */
	while (smp_load_acquire(&lock->blockers)) {
		lock_contended(&lock->morsel->locks.dep_map, _RET_IP_);
		set_current_state(TASK_UNINTERRUPTIBLE);
		if (READ_ONCE(lock->blockers))
			schedule();
		__set_current_state(TASK_RUNNING);
	}
	lock_acquired(&lock->morsel->locks.dep_map, _RET_IP_);
	if (lock->mode & MORSEL_EXCLUSIVE)
		morsel_drain_cpus(lock->morsel);
	if (morsel_tree_has_joints(&lock->morsel->tree) && !(lock->mode & MORSEL_KEEP_JOINT))
		morsel_joints_separate(&lock->morsel->tree, lock->range.start, lock->range.last);
}

/* Whether the first leaf table, or the first frame, may be the root of a tree. */
static bool has_low_root(struct morsel *morsel)
{
	struct morsel_node mirror = morsel_tree_root(&morsel->mirror);

	return morsel_tree_root(&morsel->tree).order < 2 || (mirror.entry && mirror.order < 2);
}

/* Lock at least [@first, @last]. The caller holds no other range of @morsel. */
void morsel_lock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		 unsigned int mode)
{
	/* Replacing a root races with whoever grows the tree, at any index. */
	bool may_replace_root = mode & MORSEL_EXCLUSIVE && first < MORSEL_SLOTS;

	might_sleep();
	lock->mode = mode;
	for (;;) {
		if (may_replace_root && has_low_root(morsel))
			last = ULONG_MAX;
		enqueue(lock, morsel, first, last, true);
		await_turn(lock);
		if (!may_replace_root || last == ULONG_MAX || !has_low_root(morsel))
			return;
		morsel_unlock(lock);
	}
}

/*
 * The same without waiting, and the caller may hold another range. This does not widen the range
 * for a low root, so an exclusive one must be all of the morsel.
 */
bool morsel_trylock(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first, pgoff_t last,
		    unsigned int mode)
{
	lock->mode = mode;
	if (!enqueue(lock, morsel, first, last, false))
		return false;
	await_turn(lock);
	return true;
}

/* Try for a shared lock on as much of [@first, @last] around @index as has no conflict. */
bool morsel_trylock_around(struct morsel_lock *lock, struct morsel *morsel, pgoff_t first,
			   pgoff_t last, pgoff_t index)
{
	struct rb_root_cached *tree = &morsel->locks.ranges[MORSEL_EXCLUSIVE];
	struct interval_tree_node *range;

	spin_lock(&morsel->locks.lock);
	for (range = interval_tree_iter_first(tree, first, last); range;
	     range = interval_tree_iter_next(range, first, last)) {
		if (range->last < index)
			first = max(first, range->last + 1);
		else if (range->start > index)
			last = min(last, range->start - 1);
	}
	spin_unlock(&morsel->locks.lock);
	return morsel_trylock(lock, morsel, first, last, MORSEL_SHARED);
}

void morsel_unlock(struct morsel_lock *lock)
{
	struct morsel_locks *locks = &lock->morsel->locks;
	bool exclusive = lock->mode & MORSEL_EXCLUSIVE;

	lock_release(&locks->dep_map, _RET_IP_);
	spin_lock(&locks->lock);
	interval_tree_remove(&lock->range, &locks->ranges[exclusive]);
	if (exclusive)
		update_busy(locks);
	if (may_conflict(lock))
		visit_conflicts(lock, true);
	spin_unlock(&locks->lock);
}

/* Hold the range of @lock, or @all of the morsel, exclusively. It may be dropped in between. */
void morsel_relock(struct morsel_lock *lock, bool all)
{
	pgoff_t first = all ? 0 : lock->range.start, last = all ? ULONG_MAX : lock->range.last;

	if (lock->mode & MORSEL_EXCLUSIVE && first == lock->range.start && last == lock->range.last)
		return;
	morsel_unlock(lock);
	morsel_lock(lock, lock->morsel, first, last, lock->mode | MORSEL_EXCLUSIVE);
}
