// SPDX-License-Identifier: GPL-2.0
/* The memory of a heap: allocating it without reclaim, reclaiming for it, and counting it. */
#include <linux/delay.h>
#include <linux/memcontrol.h>
#include <linux/sched/signal.h>

#include "heap/heap.h"

#define ROOM_GFP	(GFP_KERNEL_ACCOUNT | __GFP_HARDWALL)
/* Enough for a leaf table's worth of copies, and the tables above them. */
#define MAX_ROOM	(2 * MORSEL_SLOTS)

/* A heap's frames count as the anonymous memory of its process, and its tables as page tables. */
void morsel_heap_account(struct mm_struct *mm, unsigned int order, long nodes)
{
	if (order)
		atomic_long_add(nodes * PAGE_SIZE, &mm->pgtables_bytes);
	else
		percpu_counter_add(&mm->rss_stat[MM_ANONPAGES], nodes);
}

/*
 * morsel_frame_alloc() for @index in the VMA of @fault, by the memory policy of that. The caller
 * counts the frame, or gives it to morsel_frame_free(). Returns NULL for lack of memory.
 */
struct page *morsel_heap_alloc(struct morsel_heap_fault *fault, pgoff_t index, gfp_t gfp)
{
	struct morsel_owner *owner = &fault->heap->morsel->owner;
	struct folio *folio = morsel_vma_alloc_folio(gfp | __GFP_HARDWALL, fault->vmf->vma,
						     PFN_PHYS(index));

	if (!folio)
		return NULL;
	morsel_folio_enter(folio);
	*morsel_frame_state(&folio->page) = 0;
	morsel_frame_name(owner, index, &folio->page);
	morsel_store_add(owner->store, 1);
	return &folio->page;
}

/*
 * Have Linux reclaim, or kill, for a caller that has found no memory under the range lock and has
 * dropped that. Each of its *@tries, which start at 0, asks for twice as much. With a @fault, half
 * comes from where its frames would, and half from where tables do.
 */
int morsel_heap_make_room(unsigned int *tries, struct vm_fault *fault)
{
	unsigned int pages = 4 << *tries;
	struct folio *folio, *next;
	LIST_HEAD(room);

	if (pages < MAX_ROOM)
		++*tries;
	for (; pages && !fatal_signal_pending(current); pages--) {
		if (fault && pages % 2)
			folio = morsel_vma_alloc_folio(ROOM_GFP, fault->vma, fault->address);
		else
			folio = folio_alloc(ROOM_GFP, 0);
		if (!folio)
			break;
		list_add(&folio->lru, &room);
	}
	list_for_each_entry_safe(folio, next, &room, lru)
		folio_put(folio);
	return pages ? -ENOMEM : 0;
}

/* Bring the process's cgroup, and the machine, back within their limits. */
void morsel_heap_repay(struct work_struct *work)
{
	struct morsel_heap *heap = container_of(work, struct morsel_heap, repay);
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(heap->mm), *old;
	unsigned int tries = 0;

	old = set_active_memcg(memcg);
	morsel_heap_make_room(&tries, NULL);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
}

/*
 * morsel_heap_own_leaf() for the notifier, which can neither reclaim nor fail. If it must, it
 * takes from the reserves and passes the limit of its cgroup, and has work reclaim for that.
 */
void morsel_heap_force_leaf(struct morsel_lock *lock, pgoff_t index)
{
	unsigned int flags;

	if (!morsel_heap_own_leaf(lock, index))
		return;
	flags = memalloc_noreclaim_save();
	while (morsel_heap_own_leaf(lock, index))
		fsleep(USEC_PER_MSEC);
	memalloc_noreclaim_restore(flags);
	queue_work(system_dfl_wq, &morsel_heap_of(lock)->repay);
}
