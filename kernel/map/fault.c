// SPDX-License-Identifier: GPL-2.0
/*
 * Page faults. In a shared mapping a fault populates the morsel, and then reaches
 * the frame in the first way that is open: through a subtree that is attached
 * already, by attaching one, or with a private entry.
 *
 * It never returns a page for Linux to map, and never uses vmf->pud or vmf->pmd:
 * those were read before a possible detach, and may point into a shared table.
 */
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/pagemap.h>

#include "frames/counters.h"
#include "map/fault.h"
#include "map/slot.h"

/* One new frame in 2^RSS_SHIFT is counted, for them all: threads share the count of a view. */
#define RSS_SHIFT	6

/* What to add to the RSS for the new frame at @index, which is @page if that is known. */
unsigned long morsel_fault_gain(pgoff_t index, struct page *page)
{
	if (page && PageCompound(page))
		return MORSEL_SLOTS;
	return hash_long(index + 1, RSS_SHIFT) ? 0 : BIT(RSS_SHIFT);
}

/*
 * One step of populate_attached(), with interrupts off. Returns 0 once the frame is
 * there, -ENOENT if this way is closed, or -EAGAIN for a spare of the order *@need.
 */
static int extend_attached(struct vm_fault *vmf, struct morsel *morsel, struct morsel_node *spare,
			   unsigned int *need)
{
	struct morsel_node at = morsel_slot_attached(vmf->vma->vm_mm, vmf->address), none = { 0 };
	bool has_frame = spare->entry && !spare->order, done;

	if (!at.entry || vmf->pgoff >= morsel_end(morsel) || morsel_is_explicit(morsel))
		return -ENOENT;
	/* It may be a front, or a lowered grant's mirror. Pairs with the lock taken to attach. */
	smp_rmb();
	if (READ_ONCE(morsel->has_fronts) ||
	    !morsel_grant_may_write(morsel_grant_of(vmf->vma->vm_file)))
		return -ENOENT;
	if (morsel_node_extend(&morsel->tree, &at, vmf->pgoff, 0, &none))
		return 0;

	/*
	 * The absent slot may be a snapshot's too, or be empty only for a moment; the
	 * load pairs with morsel_empty_end(). Neither can come about now, as no
	 * snapshot is cut while our interrupts are off.
	 */
	if (smp_load_acquire(&morsel->emptier) || morsel_node_is_shared(at))
		return -ENOENT;
	done = morsel_node_extend(&morsel->tree, &at, vmf->pgoff, 0, spare);
	/* Counted here and not when it was allocated, as a snapshot goes by the count. */
	if (has_frame && !spare->entry)
		morsel_owner_count(&morsel->tree, 0, 1);
	*need = at.order - 1;
	return done ? 0 : -EAGAIN;
}

/*
 * Populate through the subtree that is attached at the faulting address, taking
 * no lock. Interrupts are off while we are inside it, and every detach waits for
 * an interrupt on each CPU that runs this process, so whoever goes on to evict or
 * clone sees our work finished. Returns -ENOENT if this way is closed.
 */
static int populate_attached(struct vm_fault *vmf, struct morsel *morsel)
{
	struct morsel_tree loose = morsel_tree_loose(&morsel->tree);
	struct morsel_node spare = { 0 };
	unsigned int need;
	int err;

	/* For the last blocks racers must take turns, or one gets a needless SIGBUS. */
	if (!morsel_store_is_roomy(morsel->owner.store))
		return -ENOENT;

	for (;;) {
		bool had_spare = spare.entry;

		local_irq_disable();
		err = extend_attached(vmf, morsel, &spare, &need);
		local_irq_enable();
		if (had_spare && !spare.entry)
			morsel_rss_add(vmf->vma->vm_mm, vmf->address,
				       spare.order ? 1 : morsel_fault_gain(vmf->pgoff, NULL));
		if (err != -EAGAIN)
			break;
		err = morsel_spare_renew(&loose, vmf->pgoff, need, &spare);
		if (err)
			break;
	}
	morsel_spare_drop(&loose, &spare);
	return err == -ENOSPC ? -ENOENT : err;
}

/* The frame that @vmf asks for, or an error pointer. Needs the morsel's lock. */
struct page *morsel_fault_frame(struct vm_fault *vmf, struct morsel *morsel,
				struct morsel_grant *grant, pgoff_t index, bool write)
{
	struct vm_area_struct *vma = vmf->vma;
	bool is_window = morsel_of_vma(vma)->is_window;
	struct page *page;

	/* A slot of a window may be read-only in any mapping. */
	if (!write && vma->vm_flags & VM_MAYSHARE && (is_window || !morsel_vma_writes(vma)))
		morsel_name_frames(morsel, index);
	page = morsel_grant_populate(morsel, grant, index, write ? MORSEL_TO_WRITE : 0,
				     vmf->flags & FAULT_FLAG_MKWRITE ? vmf->page : NULL);
	/* Writes through the entries that follow will not tell us. A window marks its members. */
	if (!IS_ERR(page) && morsel_vma_writes(vma) && !is_window)
		morsel_mark_written(morsel, MORSEL_TIMES_DUE | MORSEL_FLUSH_DUE);
	return page;
}

/* The same outside windows, where NULL stands for the zero page. */
static struct page *fault_frame(struct vm_fault *vmf, struct morsel *morsel, bool write)
{
	struct morsel_grant *grant = morsel_grant_of(vmf->vma->vm_file);

	if (!write && morsel_show_hole(morsel, vmf->pgoff))
		return ERR_PTR(morsel_grant_check(grant, MORSEL_READ, vmf->pgoff, vmf->pgoff));
	return morsel_fault_frame(vmf, morsel, grant, vmf->pgoff, write);
}

/* A fault has put @page into the morsel, in a hole or, with @is_copy, in the place of another. */
static void count_resident(struct vm_fault *vmf, struct morsel *morsel, struct page *page,
			   bool is_copy)
{
	unsigned long pages = morsel_fault_gain(vmf->pgoff, is_copy ? NULL : page);

	if (!pages || !morsel_slot_attached(vmf->vma->vm_mm, vmf->address).entry)
		return;
	morsel_rss_add(vmf->vma->vm_mm, vmf->address, pages);
	/* The old frame may have been counted too. */
	if (is_copy)
		morsel_rss_trim(morsel, vmf->pgoff, vmf->pgoff);
}

/* Returns -ERESTART if it needs mmap_lock, and has only the lock of the VMA. */
static int fault_locked(struct vm_fault *vmf, struct morsel *morsel, bool try_attach)
{
	bool write = vmf->flags & FAULT_FLAG_WRITE, mends = vmf->flags & FAULT_FLAG_MKWRITE;
	struct page *page, *old;
	bool unshares;
	int err;

	if (morsel->is_window)
		return morsel_fault_window(vmf, try_attach);

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	old = morsel_find(morsel, vmf->pgoff);
	unshares = try_attach && morsel_must_unshare(morsel, vmf->pgoff, write);
	page = fault_frame(vmf, morsel, write);
	if (IS_ERR(page)) {
		err = PTR_ERR(page);
	} else if (!mends && !morsel_vma_watch_writes(vmf)) {
		err = -ERESTART;
	} else if (!page) {
		err = morsel_fault_map_hole(vmf);
	} else if (!try_attach) {
		err = morsel_fault_map_private(vmf, morsel, page, !mends, old);
	} else {
		err = morsel_fault_attach(vmf, morsel);
		/*
		 * Our own copy on write may have detached the table that holds the slot, and the
		 * next fault will attach. Otherwise a private entry ensures progress.
		 */
		if (err == -EAGAIN && unshares)
			err = 0;
		else if (err == -EAGAIN)
			err = morsel_fault_map_private(vmf, morsel, page, true, old);
	}
	if (!err && page && page != old)
		count_resident(vmf, morsel, page, old);
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	return err;
}

/*
 * A view takes mmap_lock for writing. Only a fault from user mode may drop its
 * lock for that: retried with a signal pending, one from the kernel never ends.
 */
static bool fault_may_renew_view(struct vm_fault *vmf)
{
	return (vmf->flags & FAULT_FLAG_USER) && fault_flag_allow_retry_first(vmf->flags);
}

static vm_fault_t renew_view(struct vm_fault *vmf)
{
	/* Holds the module, should the mapping go while we have no lock. */
	struct file *file = get_file(vmf->vma->vm_file);
	struct mm_struct *mm = vmf->vma->vm_mm;

	release_fault_lock(vmf);
	morsel_vma_renew_view(mm, vmf->address);
	fput(file);
	return VM_FAULT_RETRY;
}

static vm_fault_t fault_result(int err)
{
	if (err)
		return vmf_error(err);
	morsel_count(MORSEL_FAULTS, 1);
	return VM_FAULT_NOPAGE;
}

vm_fault_t morsel_fault_shared(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct morsel *morsel = morsel_of_vma(vma);
	bool try_attach;
	int err;

	/*
	 * A fault on behalf of another process would not get that one's interrupts. On a device
	 * a read must not fill a hole.
	 */
	if ((vma->vm_flags & VM_WRITE) && vma->vm_mm == current->mm && !morsel->is_window &&
	    (!morsel->saved || vmf->flags & FAULT_FLAG_WRITE)) {
		err = populate_attached(vmf, morsel);
		if (err != -ENOENT)
			return fault_result(err);
	}

	try_attach = morsel_fault_could_attach(vmf);
	if (try_attach && !morsel_view_is_current(vma)) {
		if (fault_may_renew_view(vmf))
			return renew_view(vmf);
		try_attach = morsel_process_find(vma->vm_mm);
	}

	/* mmap_lock keeps out those who change the range with it held for writing. */
	if (try_attach && (vmf->flags & FAULT_FLAG_VMA_LOCK))
		err = -ERESTART;
	else
		err = fault_locked(vmf, morsel, try_attach);
	if (err == -ERESTART) {
		release_fault_lock(vmf);
		return VM_FAULT_RETRY;
	}
	if (!err && (vmf->flags & FAULT_FLAG_WRITE))
		morsel_file_written(vma->vm_file);
	return fault_result(err);
}

/*
 * ->page_mkwrite(). It changes the entry itself and has the access repeated: Linux
 * would do so after we have dropped the morsel's lock, perhaps after another snapshot.
 */
vm_fault_t morsel_fault_write(struct vm_fault *vmf)
{
	struct morsel *morsel = morsel_of_vma(vmf->vma);
	struct page *page = vmf->page;
	/*
	 * Linux's reference would have the thread that gets the lock first copy a frame that it
	 * could keep. These stores may have no block for that, and never free their pages.
	 */
	bool lets_go = page && (morsel->saved || morsel->owner.store->region);
	int err;

	if (lets_go) {
		vmf->page = NULL;
		put_page(page);
	}
	err = fault_locked(vmf, morsel, false);
	if (lets_go) {
		get_page(page);
		vmf->page = page;
	}
	if (!err)
		morsel_file_written(vmf->vma->vm_file);
	return fault_result(err);
}

static int leave_entry(pte_t *pte, unsigned long addr, void *unused)
{
	return 0;
}

/* MAP_PRIVATE has no shared tables, so Linux maps or copies the frame as usual. */
vm_fault_t morsel_fault_private(struct vm_fault *vmf)
{
	struct morsel *morsel = morsel_of_vma(vmf->vma);
	struct page *page;

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	page = fault_frame(vmf, morsel, false);
	if (!page) {
		int err = morsel_fault_map_hole(vmf);

		filemap_invalidate_unlock_shared(morsel->owner.mapping);
		return fault_result(err);
	}
	/* Without a leaf table there, Linux would map frames of the folio that have left us. */
	if (!IS_ERR(page) && PageCompound(page) &&
	    apply_to_page_range(vmf->vma->vm_mm, vmf->address, PAGE_SIZE, leave_entry, NULL))
		page = ERR_PTR(-ENOMEM);
	if (!IS_ERR(page)) {
		get_page(page);
		/* Pairs with morsel_frame_disown(), which waits until Linux has mapped it. */
		lock_page(page);
		vmf->page = page;
		morsel_count(MORSEL_FAULTS, 1);
		morsel_count_private_fault(morsel);
	}
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	return IS_ERR(page) ? vmf_error(PTR_ERR(page)) : VM_FAULT_LOCKED;
}

/*
 * Linux would map the frame after we have dropped the lock, perhaps after a revocation.
 * So we do, read-only, and a write faults once more for its copy.
 */
vm_fault_t morsel_fault_private_grant(struct vm_fault *vmf)
{
	struct morsel *morsel = morsel_of_vma(vmf->vma);
	struct page *page;
	int err;

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	page = fault_frame(vmf, morsel, false);
	if (IS_ERR_OR_NULL(page))
		err = page ? PTR_ERR(page) : morsel_fault_map_hole(vmf);
	else
		err = morsel_fault_map_member(vmf, morsel, vmf->pgoff, page);
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	return fault_result(err);
}
