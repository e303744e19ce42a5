// SPDX-License-Identifier: GPL-2.0
/*
 * Page faults. Each locks the leaf table of its frame, finds or populates that frame, and reaches
 * it in the first way that is open: through a subtree that is attached already, by attaching one,
 * or with a private PTE.
 *
 * It changes the entries itself and has the access repeated. Linux would change them after we
 * have unlocked, perhaps after a revocation, and through vmf->pmd, which was read before a
 * possible detach and may point into a shared table. Only a MAP_PRIVATE copy is left to Linux.
 */
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/pagemap.h>

#include "map/fault.h"
#include "map/slot.h"
#include "trace.h"

/* One new frame in 2^RSS_SHIFT is counted, for them all: threads share the count of a view. */
#define RSS_SHIFT	6

/* A fault locks the frames of so many neighbours, which lie in its leaf table unless shifted. */
#define AROUND_ENTRIES	64

const char * const morsel_reason_names[] = {
	[MORSEL_NO_REASON] = "no",
	[MORSEL_WHY_MAP_PRIVATE] = "map_private",
	[MORSEL_WHY_PROTECTION] = "protection",
	[MORSEL_WHY_USERFAULTFD] = "userfaultfd",
	[MORSEL_WHY_DEVICE] = "device",
	[MORSEL_WHY_EDGE] = "edge",
	[MORSEL_WHY_MISALIGNED] = "misaligned",
	[MORSEL_WHY_PAST_END] = "past_end",
	[MORSEL_WHY_BAD_BLOCK] = "bad_block",
	[MORSEL_WHY_HOLE] = "hole",
	[MORSEL_WHY_NO_VIEW] = "no_view",
	[MORSEL_WHY_GUARDS] = "guards",
	[MORSEL_WHY_BUSY] = "busy",
};

static unsigned long rss_sample(pgoff_t index)
{
	return hash_long(index + 1, RSS_SHIFT) ? 0 : BIT(RSS_SHIFT);
}

/*
 * The short way for a hole under a slot that is attached for writing. It writes no cache line
 * that other threads use. Returns whether the frame is there now.
 */
static bool populate_attached(struct morsel_fault *fault)
{
	struct vm_area_struct *vma = fault->vmf->vma;
	struct morsel *morsel = fault->mapped;
	struct page *page;
	int err;

	if (!morsel_vma_writes(vma) || morsel_is_window(morsel) || morsel_has_huge(morsel) ||
	    morsel_is_explicit(morsel))
		return false;
	/* On a device a read must not fill a hole. */
	if (morsel_is_persistent(morsel) && !(fault->vmf->flags & FAULT_FLAG_WRITE))
		return false;
	/* For the last blocks racers must take turns, or one gets a needless SIGBUS. */
	if (!morsel_store_is_roomy(morsel->owner.store))
		return false;

	err = morsel_try_install(morsel, fault->route.grant, fault->vmf->pgoff, NULL);
	if (err)
		return err == -EEXIST;
	page = morsel_frame_alloc(&morsel->owner, fault->vmf->pgoff);
	if (IS_ERR(page))
		return false;
	err = morsel_try_install(morsel, fault->route.grant, fault->vmf->pgoff, page);
	if (err)
		morsel_frame_free(&morsel->owner, page);
	else
		morsel_rss_add(vma->vm_mm, fault->vmf->address, rss_sample(fault->vmf->pgoff));
	return !err || err == -EEXIST;
}

/* Whether this is a write to a MAP_PRIVATE mapping, for which Linux makes a copy. */
static bool is_copy(struct vm_fault *vmf)
{
	return vmf->flags & FAULT_FLAG_WRITE && morsel_vma_is_private(vmf->vma);
}

/* Whether the fault must not fill the hole that it has met. The lock may be dropped. */
static bool keeps_hole(struct morsel_fault *fault)
{
	struct morsel *morsel = fault->mapped;

	if (is_copy(fault->vmf))
		return fault->index < morsel_end(morsel) && !morsel_is_explicit(morsel);
	return morsel_is_persistent(morsel) && morsel_show_hole(&fault->lock, fault->index);
}

/* Set fault->page. The index had @page when it was locked, and the lock may be dropped. */
static int find_frame(struct morsel_fault *fault, struct page *page, bool write)
{
	bool is_window = morsel_is_window(fault->mapped);
	struct morsel *morsel = fault->route.morsel;
	struct vm_fault *vmf = fault->vmf;
	bool is_ready = page && !morsel_may_share(morsel) && !fault->route.grant &&
			fault->index < morsel_end(morsel);

	if (!page && !write && !is_window && keeps_hole(fault))
		return morsel_grant_check(fault->route.grant, MORSEL_READ, fault->index,
					  fault->index);

	/* A slot of a window may be read-only in any mapping. */
	if (!write && !morsel_vma_is_private(vmf->vma) &&
	    (is_window || !morsel_vma_writes(vmf->vma)))
		morsel_name_frames(&fault->lock, fault->index);
	if (!is_ready)
		page = morsel_populate(&fault->lock, fault->route.grant, fault->index,
				       write ? MORSEL_TO_WRITE : 0,
				       vmf->flags & FAULT_FLAG_MKWRITE ? vmf->page : NULL);
	if (IS_ERR(page))
		return PTR_ERR(page);
	fault->page = page;
	/* Writes through the entries that follow will not tell us. */
	if (morsel_vma_writes(vmf->vma) && fault->route.writable &&
	    morsel_grant_may_write(fault->route.grant))
		morsel_mark_written(morsel, MORSEL_TIMES_DUE | MORSEL_FLUSH_DUE);
	return PageHWPoison(page) ? -EHWPOISON : 0;
}

/* Returns -ERESTART if it needs mmap_lock, and has only the lock of the VMA. */
static int map_frame(struct morsel_fault *fault, bool was_present, bool has_unshared)
{
	int err;

	if (morsel_vma_needs_mkwrite(fault->vmf->vma) && !morsel_vma_watch_writes(fault->vmf))
		return -ERESTART;
	if (is_copy(fault->vmf) && morsel_fault_hand_over(fault))
		return 0;
	if (!fault->page) {
		fault->reason = fault->reason ?: MORSEL_WHY_HOLE;
	} else if (fault->may_attach) {
		err = morsel_fault_attach(fault);
		if (err != -EAGAIN)
			return err;
		/* Our own copy on write has detached the table that holds the slot. Retry. */
		if (has_unshared) {
			fault->reason = MORSEL_NO_REASON;
			return 0;
		}
	}
	return morsel_fault_map_private(fault, was_present);
}

/* Count what the fault has added to the morsel: @more pages, and perhaps a frame where @old was. */
static void count_resident(struct morsel_fault *fault, struct page *old, unsigned long more)
{
	struct mm_struct *mm = fault->vmf->vma->vm_mm;
	unsigned long pages = rss_sample(fault->index);

	if (!fault->page || morsel_is_persistent(fault->route.morsel))
		return;
	if (!old && morsel_frame_is_large(fault->page))
		pages = MORSEL_SLOTS;
	if (!(pages + more) || fault->reason)
		return;
	morsel_rss_add(mm, fault->vmf->address, pages + more);
	/* The frame that was copied may have been counted too. */
	if (old)
		morsel_rss_trim(fault->route.morsel, fault->index, fault->index);
}

/* Returns what the frames that it copies after the fault's own add to the RSS. */
static unsigned long copy_ahead(struct morsel_fault *fault)
{
	pgoff_t index = fault->index;
	unsigned long pages = 0;
	unsigned int count;

	if (morsel_is_window(fault->mapped) ||
	    morsel_grant_check(fault->route.grant, MORSEL_WRITE, index,
			       index | (MORSEL_COPY_RUN - 1)))
		return 0;
	for (count = morsel_copy_run(&fault->lock, index); count > 1; count--)
		pages += rss_sample(index + count - 1);
	return pages;
}

/* Serve a fault whose route is known, and ends in a morsel that is no window. */
int morsel_fault_resolve(struct morsel_fault *fault)
{
	struct morsel_route *route = &fault->route;
	struct morsel *morsel = route->morsel;
	struct vm_fault *vmf = fault->vmf;
	bool write = vmf->flags & FAULT_FLAG_WRITE && vmf->vma->vm_flags & VM_SHARED, unshares;
	bool copies = vmf->flags & FAULT_FLAG_MKWRITE && morsel_may_share(morsel);
	unsigned long more = 0;
	struct page *old;
	int err;

	if (write && !route->writable)
		return -EACCES;
	fault->index = vmf->pgoff + route->shift;
	fault->first = max(ALIGN_DOWN(vmf->pgoff, AROUND_ENTRIES), route->first);
	fault->last = min(vmf->pgoff | (AROUND_ENTRIES - 1), route->last);
	morsel_lock(&fault->lock, morsel, fault->first + route->shift, fault->last + route->shift,
		    copies ? MORSEL_EXCLUSIVE : MORSEL_SHARED);
	if (copies && morsel_has_huge(morsel))
		morsel_huge_demote(&fault->lock, fault->index);
	old = morsel_find(morsel, fault->index);
	if (!old && !fault->reason && !morsel_tree_find(&morsel->tree, fault->index, 1).entry)
		more = morsel_tree_missing(&morsel->tree, fault->index, fault->index,
					   morsel_height(morsel, fault->index)).tables;
	else if (copies)
		more = copy_ahead(fault);
	unshares = fault->may_attach && morsel_must_unshare(morsel, fault->index, write);

	err = find_frame(fault, old, write) ?: map_frame(fault, old, unshares);
	if (!err && fault->page != old)
		count_resident(fault, old, more);
	morsel_unlock(&fault->lock);
	return err;
}

static int follow_route(struct morsel_fault *fault)
{
	struct vm_fault *vmf = fault->vmf;
	int err;

	err = morsel_is_window(fault->mapped) ? morsel_window_fault(fault) :
						morsel_fault_resolve(fault);
	if (!err && vmf->flags & FAULT_FLAG_WRITE && vmf->vma->vm_flags & VM_SHARED)
		morsel_file_written(vmf->vma->vm_file);
	return err;
}

/* A write has met a read-only entry in a shared mapping. */
static int fault_on_entry(struct morsel_fault *fault)
{
	struct page *page = fault->vmf->page;
	int err;

	if (!page || !fault->mapped->owner.source->ops->owns_pages)
		return follow_route(fault);
	/*
	 * Linux's reference would make a racing thread copy a frame that it could keep, and such a
	 * store may have no block for that. Its pages stay valid without a reference.
	 */
	fault->vmf->page = NULL;
	put_page(page);
	err = follow_route(fault);
	get_page(page);
	fault->vmf->page = page;
	return err;
}

/* Making a view takes mmap_lock for writing, so the fault drops its own lock and is retried. */
static int renew_view(struct morsel_fault *fault)
{
	/* Holds the module, should the mapping go while we have no lock. */
	struct file *file = get_file(fault->vmf->vma->vm_file);
	struct mm_struct *mm = fault->vmf->vma->vm_mm;

	release_fault_lock(fault->vmf);
	morsel_vma_renew_view(mm, fault->vmf->address);
	fput(file);
	fault->result = VM_FAULT_RETRY;
	return 0;
}

static int fault_on_none(struct morsel_fault *fault)
{
	struct vm_fault *vmf = fault->vmf;
	struct vm_area_struct *vma = vmf->vma;
	struct morsel_slot slot;

	if (is_copy(vmf))
		return morsel_fault_begin_copy(fault) ? 0 : follow_route(fault);
	if (fault->process && morsel_slot_is_attached(vma->vm_mm, vmf->address, &slot))
		return populate_attached(fault) ? 0 : follow_route(fault);

	fault->reason = morsel_fault_obstacle(vmf);
	/* Nothing above a leaf table is attached in a private mapping, so vmf->pmd is its own. */
	if (!fault->reason && morsel_vma_is_private(vma) && !pmd_none(pmdp_get(vmf->pmd)))
		fault->reason = MORSEL_WHY_MAP_PRIVATE;
	if (!fault->reason && !morsel_view_is_current(vma)) {
		/* Retried with a signal pending, a fault from kernel mode would never end. */
		if (vmf->flags & FAULT_FLAG_USER && fault_flag_allow_retry_first(vmf->flags))
			return renew_view(fault);
		if (!fault->process)
			fault->reason = MORSEL_WHY_NO_VIEW;
	}
	if (!fault->reason && !morsel_vma_may_attach(vma))
		fault->reason = MORSEL_WHY_GUARDS;
	fault->may_attach = !fault->reason;
	/* Attaching needs mmap_lock, to keep out those who hold that for writing. */
	if (fault->may_attach && vmf->flags & FAULT_FLAG_VMA_LOCK)
		return -ERESTART;
	return follow_route(fault);
}

/* ->fault(), ->page_mkwrite() and ->pfn_mkwrite(), for every kind of mapping. */
vm_fault_t morsel_fault(struct vm_fault *vmf)
{
	struct morsel_fault fault __uninitialized;
	int err;

	fault.vmf = vmf;
	fault.process = morsel_process_find(vmf->vma->vm_mm);
	fault.mapped = morsel_of_vma(vmf->vma);
	fault.route = (struct morsel_route){
		fault.mapped, morsel_grant_of(vmf->vma->vm_file), 0, ULONG_MAX, 0, true
	};
	fault.page = NULL;
	fault.may_attach = false;
	fault.reason = MORSEL_NO_REASON;
	fault.result = VM_FAULT_NOPAGE;

	err = vmf->flags & FAULT_FLAG_MKWRITE ? fault_on_entry(&fault) : fault_on_none(&fault);
	if (err == -ERESTART)
		release_fault_lock(vmf);
	if (err == -ERESTART || fault.result == VM_FAULT_RETRY)
		return VM_FAULT_RETRY;
	trace_morsel_fault(&fault, err);
	if (err)
		return vmf_error(err);
	morsel_count(MORSEL_FAULTS, 1);
	return fault.result;
}

/* ->huge_fault(). A write to a read-only 2 MiB entry is served as one to a small entry is. */
vm_fault_t morsel_huge_fault(struct vm_fault *vmf, unsigned int order)
{
	vm_fault_t result;

	/* Linux also calls this for an empty entry, and then leaves orig_pmd zero. */
	if (pmd_none(vmf->orig_pmd))
		return VM_FAULT_FALLBACK;
	vmf->flags |= FAULT_FLAG_MKWRITE;
	result = morsel_fault(vmf);
	vmf->flags &= ~FAULT_FLAG_MKWRITE;
	return result;
}
