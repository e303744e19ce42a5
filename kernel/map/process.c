// SPDX-License-Identifier: GPL-2.0
/*
 * One MMU notifier for each process that maps a morsel, from then until it exits.
 *
 * It is an interval notifier, as the other kind adds an SRCU grace period to every exit. Reading
 * its sequence or removing it waits until no invalidation is active anywhere in the process,
 * which busy threads can put off for ever. So neither is done while the process runs.
 */
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "map/view.h"
#include "morsel/revoke.h"

#define FREE_DELAY	(HZ / 10)

static DEFINE_HASHTABLE(processes, 10);
static DEFINE_SPINLOCK(processes_lock);		/* a leaf lock; lookups use RCU */
static LLIST_HEAD(ended);
/* Of our own, as a process can keep its item waiting for mmap_lock. */
static struct workqueue_struct *writers;

static void free_ended(struct work_struct *work)
{
	struct morsel_process *process, *next;

	llist_for_each_entry_safe(process, next, llist_del_all(&ended), ended) {
		disable_work_sync(&process->writer);
		mmu_interval_notifier_remove(&process->notifier);
		if (MORSEL_HAS_HEAP && process->heap)
			morsel_heap_destroy(process->heap);
		mutex_destroy(&process->lock);
		kfree_rcu(process, rcu);
		cond_resched();
	}
}

static DECLARE_DELAYED_WORK(free_work, free_ended);

/* It has no views. A notifier cannot remove itself. */
static void process_end(struct morsel_process *process)
{
	lockdep_assert_held(&processes_lock);
	if (hlist_unhashed(&process->link))
		return;
	hash_del_rcu(&process->link);
	llist_add(&process->ended, &ended);
	queue_delayed_work(system_dfl_wq, &free_work, FREE_DELAY);
}

/* The OOM reaper must not sleep, which a detach does if only Linux can flush the process. */
static bool lock_for_reaper(struct morsel_process *process, const struct mmu_notifier_range *range)
{
	struct morsel_view *view = NULL;

	if (!mutex_trylock(&process->lock))
		return false;
	if (morsel_flush_needs_linux(range->mm))
		view = morsel_view_find(process, range->start, range->end);
	while (view && !view->attached)
		view = morsel_view_find(process, view->end, range->end);
	if (view)
		mutex_unlock(&process->lock);
	return !view;
}

static bool process_invalidate(struct mmu_interval_notifier *notifier,
			       const struct mmu_notifier_range *range, unsigned long seq)
{
	struct morsel_process *process = container_of(notifier, struct morsel_process, notifier);
	/* Pairs with morsel_heap_publish(). */
	struct morsel_heap *heap = smp_load_acquire(&process->heap);
	struct morsel_revocation *zap;
	struct morsel_view *view;

	if (READ_ONCE(process->announcer) == current)
		return true;
	if (MORSEL_HAS_HEAP && heap && !morsel_heap_invalidate(heap, range, seq))
		return false;
	spin_lock(&process->views_lock);
	view = morsel_view_find(process, range->start, range->end);
	if (view && morsel_view_ignores(view, range))
		view = NULL;
	zap = view ? morsel_current_zap(view->morsel) : NULL;
	spin_unlock(&process->views_lock);

	if (zap && zap->flags & MORSEL_IN_PLACE) {
		morsel_view_flush_in_place(process, zap, range);
	} else if (view) {
		if (mmu_notifier_range_blockable(range))
			mutex_lock(&process->lock);
		else if (!lock_for_reaper(process, range))
			return false;
		morsel_views_invalidate(process, range);
		mutex_unlock(&process->lock);
	}
	if (range->event == MMU_NOTIFY_RELEASE) {
		spin_lock(&processes_lock);
		process_end(process);
		spin_unlock(&processes_lock);
	}
	return true;
}

static const struct mmu_interval_notifier_ops process_notifier_ops = {
	.invalidate = process_invalidate,
};

/* A fault from user mode does this too, but memory that only KVM touches has none. */
static void act_as_writer(struct work_struct *work)
{
	struct morsel_process *process = container_of(work, struct morsel_process, writer);
	struct mm_struct *mm = process->notifier.mm;
	struct morsel_view *view;
	unsigned long addr;

	if (!mmget_not_zero(mm))
		return;
	mmap_write_lock(mm);
	mutex_lock(&process->lock);
	for (addr = 0; (view = morsel_view_find(process, addr, ULONG_MAX)); addr = view->end)
		WRITE_ONCE(view->awaits_writer, false);
	mutex_unlock(&process->lock);
	mmap_write_unlock(mm);
	mmput_async(mm);
}

/* Attach nothing to @view until someone has held mmap_lock for writing. */
void morsel_view_await_writer(struct morsel_process *process, struct morsel_view *view)
{
	WRITE_ONCE(view->awaits_writer, true);
	queue_work(writers, &process->writer);
}

/* The result, which may be NULL, is valid while the caller keeps @mm from exiting. */
struct morsel_process *morsel_process_find(struct mm_struct *mm)
{
	struct morsel_process *process;

	guard(rcu)();
	hash_for_each_possible_rcu(processes, process, link, (unsigned long)mm)
		if (process->notifier.mm == mm)
			break;
	return process;
}

/* The same, but NULL only for lack of memory or with a signal pending. */
struct morsel_process *morsel_process_get(struct mm_struct *mm)
{
	struct morsel_process *process = morsel_process_find(mm);

	mmap_assert_write_locked(mm);
	if (process)
		return process;
	process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);
	if (!process)
		return NULL;
	init_rwsem(&process->entry_lock);
	mutex_init(&process->lock);
	INIT_WORK(&process->writer, act_as_writer);
	spin_lock_init(&process->views_lock);
	if (mmu_interval_notifier_insert_locked(&process->notifier, mm, 0, TASK_SIZE_MAX,
						&process_notifier_ops)) {
		kfree(process);
		return NULL;
	}
	/* Linux may have put off inserting it. Our lock keeps threads from prolonging that. */
	mmu_interval_read_begin(&process->notifier);
	scoped_guard(spinlock, &processes_lock)
		hash_add_rcu(processes, &process->link, (unsigned long)mm);
	return process;
}

int __init morsel_processes_init(void)
{
	writers = alloc_workqueue("morselfs-writer", WQ_UNBOUND, 0);
	return writers ? 0 : -ENOMEM;
}

/* Those that are left map no morsel any more, and may be exiting just now. */
void morsel_processes_exit(void)
{
	struct morsel_process *process;
	struct hlist_node *next;
	unsigned int bucket;

	scoped_guard(spinlock, &processes_lock)
		hash_for_each_safe(processes, bucket, next, process, link)
			process_end(process);
	flush_delayed_work(&free_work);
	destroy_workqueue(writers);
}
