/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A view: a range of a process that maps one morsel shared, and what is attached there.
 *
 * Views belong to the process and not to its VMAs. Those carry no state and have no ->close(),
 * so Linux splits, merges and locks them as on tmpfs, and a slot may lie across several. A view
 * is made with mmap_lock held for writing, and shrinks or ends when the notifier announces an
 * unmapping. So VMAs cover all of it, and those keep the morsel alive.
 */
#ifndef MORSEL_MAP_VIEW_H
#define MORSEL_MAP_VIEW_H

#include <linux/mmu_notifier.h>
#include <linux/xarray.h>

#include "grant/grant.h"

/**
 * struct morsel_process - an address space that has had a view; it lasts until exit or exec
 * @notifier: fires before Linux changes any entry of the process
 * @entry_lock: held for writing to attach and for reading to insert a private
 *	entry, which would otherwise land in a table attached meanwhile
 * @lock: guards the views and their slots. The notifier takes it, so nothing reclaims under it.
 * @views_lock: held besides @lock to change @views or the range of one
 * @views: by address; no two overlap
 * @moved: the resident pages that the last unmapping has dropped, for mremap()
 * @flushes_device: Linux has been asked to flush for a device; see process_flush()
 * @link: in the table of all processes
 * @ended: in the list of those that are to be freed
 * @rcu: for lookups in that table
 */
struct morsel_process {
	struct mmu_interval_notifier notifier;
	struct rw_semaphore entry_lock;
	struct mutex lock;	/* see above */
	spinlock_t views_lock;	/* see above */
	struct rb_root views;
	unsigned long moved;
	bool flushes_device;
	struct hlist_node link;
	struct llist_node ended;
	struct rcu_head rcu;
};

/**
 * struct morsel_view - guarded by the lock of its process
 * @node: in process->views
 * @mm: the process
 * @morsel: what is mapped
 * @start: the first address
 * @end: the address after the last
 * @base: @start as it was at first
 * @pgoff: the index that is mapped at @base
 * @attached: the number of attached slots
 * @displaced: the process's own tables that attached slots held, by slot
 * @round: the last of the morsel's rounds of emptying that has been flushed
 * @may_write: the file is open for writing
 * @has_writer: a slot has been attached for writing
 * @is_invalid: Linux may still be changing entries in the range; see view_is_stable()
 * @is_split: one of its VMAs has been split
 * @resident: pages that it adds to the process's RSS; guarded by morsel->rss_lock
 * @rss_link: in morsel->rss_views if it has added any; guarded by the same
 * @work: ends it once a device has been flushed
 */
struct morsel_view {
	struct rb_node node;
	struct mm_struct *mm;
	struct morsel *morsel;
	unsigned long start;
	unsigned long end;
	unsigned long base;
	pgoff_t pgoff;
	unsigned long attached;
	struct xarray displaced;
	u64 round;
	bool may_write;
	bool has_writer;
	bool is_invalid;
	bool is_split;
	unsigned long resident;
	struct list_head rss_link;
	struct work_struct work;
};

static inline struct morsel *morsel_of_vma(struct vm_area_struct *vma)
{
	return morsel_of(vma->vm_file->f_mapping);
}

/* Whether @vma gets writable entries. */
static inline bool morsel_vma_writes(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_WRITE)) == (VM_SHARED | VM_WRITE) &&
	       morsel_grant_may_write(morsel_grant_of(vma->vm_file));
}

/* Readers get the mirror: fast GUP and KVM ignore the write bit of upper entries. */
static inline struct morsel_tree *morsel_vma_tree(struct vm_area_struct *vma)
{
	struct morsel *morsel = morsel_of_vma(vma);
	bool writes = vma->vm_flags & VM_WRITE;

	if (writes && !morsel_vma_writes(vma))
		return &morsel->mirror;
	if (morsel->has_fronts)
		return &morsel->fronts[writes];
	return writes ? &morsel->tree : &morsel->mirror;
}

/* Whether @vma may meet a read-only entry that Linux must not make writable. */
static inline bool morsel_vma_is_guarded(struct vm_area_struct *vma)
{
	return READ_ONCE(morsel_of_vma(vma)->may_share) ||
	       !morsel_grant_may_write(morsel_grant_of(vma->vm_file));
}

/* process.c */
struct morsel_process *morsel_process_find(struct mm_struct *mm);
struct morsel_process *morsel_process_get(struct mm_struct *mm);

/* view.c */
struct morsel_view *morsel_view_find(struct morsel_process *process, unsigned long start,
				     unsigned long end);
void morsel_views_invalidate(struct morsel_process *process,
			     const struct mmu_notifier_range *range);
void morsel_views_detach(struct mm_struct *mm, unsigned long start, unsigned long end);
void morsel_view_split(struct vm_area_struct *vma);
bool morsel_view_is_current(struct vm_area_struct *vma);
void morsel_view_renew(struct vm_area_struct *vma);
int morsel_view_attach(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_node node);
void morsel_view_attach_huge(struct morsel_process *process, struct vm_area_struct *vma,
			     unsigned long addr, const u64 *from, unsigned int count);

/* rss.c */
void morsel_rss_add(struct mm_struct *mm, unsigned long addr, unsigned long pages);
void morsel_rss_attached(struct morsel_view *view, unsigned long pages);
unsigned long morsel_rss_limit(struct morsel_view *view, unsigned long pages);

/* vma.c */
bool morsel_vma_watch_writes(struct vm_fault *vmf);
void morsel_vma_renew_view(struct mm_struct *mm, unsigned long addr);

#endif /* MORSEL_MAP_VIEW_H */
