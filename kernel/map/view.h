/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A view: a range of a process that maps one morsel, and what is attached there.
 *
 * Views belong to the process and not to its VMAs. Those carry no state and have no ->close(),
 * so Linux can split and merge them, and a slot may lie across several. A view
 * is made with mmap_lock held for writing, and shrinks or ends when the notifier announces an
 * unmapping. So VMAs cover all of it, and those keep the morsel alive.
 */
#ifndef MORSEL_MAP_VIEW_H
#define MORSEL_MAP_VIEW_H

#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/xarray.h>

#include "morsel/morsel.h"

struct morsel_revocation;

/**
 * struct morsel_process - an address space that has had a view or a heap, until exit or exec
 * @notifier: fires before Linux changes any entry of the process
 * @heap: the state of heap/, or NULL; set once, with mmap_lock held for writing
 * @entry_lock: held for writing to attach and for reading to insert a private
 *	PTE, which would otherwise land in a table attached meanwhile
 * @lock: guards the views and their slots. The notifier takes it, so nothing reclaims under it.
 * @views_lock: held besides @lock to change @views or the range of one
 * @views: by address; no two overlap
 * @announcer: the task that holds @lock and is calling the notifiers itself, or NULL
 * @announced: under @lock, a range that Linux announces before it can get a copy; or NULL
 * @moved: the resident pages that the last unmapping has dropped, for mremap()
 * @wide_start: with @wide_end, spans the slots of orders 3 and 4 that KVM may know of
 * @wide_end: or 0
 * @writer: takes mmap_lock for the views that await a writer
 * @link: in the table of all processes
 * @ended: in the list of those that are to be freed
 * @rcu: for lookups in that table
 */
struct morsel_process {
	struct mmu_interval_notifier notifier;
	struct morsel_heap *heap;
	struct rw_semaphore entry_lock;
	struct mutex lock;	/* see above */
	spinlock_t views_lock;	/* see above */
	struct rb_root views;
	struct task_struct *announcer;
	const struct mmu_notifier_range *announced;
	unsigned long moved;
	unsigned long wide_start;
	unsigned long wide_end;
	struct work_struct writer;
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
 * @attached: the number of attached slots, which falls only after a flush; also read locklessly
 * @displaced: the process's own tables that attached slots held, by slot
 * @barred: in a private view, the slots that may get a copied page; see copy.c
 * @flushed_batch: the number of the last lock whose batch has flushed it; under views_lock
 * @is_private: of a MAP_PRIVATE mapping; constant
 * @may_write: the mapping is shared, and its file is open for writing
 * @has_writer: a slot has been attached for writing
 * @had_huge: a 2 MiB entry may have been attached
 * @is_idle: nothing has been attached since we last zapped all of it; also read locklessly
 * @is_invalid: Linux may still be changing entries in the range; see morsel_view_is_stable()
 * @awaits_writer: the same, until someone has held mmap_lock for writing; also read locklessly
 * @splits: of VMAs with VM_MIXEDMAP, up to a limit; raised under views_lock too
 * @resident: pages that it adds to the process's RSS; guarded by morsel->rss.lock
 * @rss_link: in morsel->rss.views if it has added any; guarded by the same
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
	struct xarray barred;
	u64 flushed_batch;
	bool is_private;
	bool may_write;
	bool has_writer;
	bool had_huge;
	bool is_idle;
	bool is_invalid;
	bool awaits_writer;
	unsigned int splits;
	unsigned long resident;
	struct list_head rss_link;
};

static inline struct morsel *morsel_of_vma(struct vm_area_struct *vma)
{
	return morsel_of(vma->vm_file->f_mapping);
}

/* Not VM_SHARED, which a shared mapping of a read-only descriptor lacks. */
static inline bool morsel_vma_is_private(struct vm_area_struct *vma)
{
	return !(vma->vm_flags & VM_MAYSHARE);
}

/* Whether @vma gets writable entries. */
static inline bool morsel_vma_writes(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_WRITE)) == (VM_SHARED | VM_WRITE) &&
	       morsel_grant_may_write(morsel_grant_of(vma->vm_file));
}

/* Whether @vma may meet a read-only entry that Linux must not make writable. */
static inline bool morsel_vma_needs_mkwrite(struct vm_area_struct *vma)
{
	return morsel_may_share(morsel_of_vma(vma)) ||
	       !morsel_grant_may_write(morsel_grant_of(vma->vm_file));
}

/* Whether MADV_GUARD_INSTALL keeps out of what @vma attaches; see mixedmap.c. */
static inline bool morsel_vma_may_attach(struct vm_area_struct *vma)
{
	return !MORSEL_LINUX_HAS_GUARDS || vma->vm_flags & VM_MIXEDMAP ||
	       morsel_vma_is_private(vma);
}

/* address.c */
int morsel_set_address(struct morsel *morsel, u64 address);
unsigned long morsel_get_aligned_area(struct file *file, unsigned long hint, unsigned long len,
				      unsigned long pgoff, unsigned long flags);
unsigned long morsel_get_unmapped_area(struct file *file, unsigned long hint, unsigned long len,
				       unsigned long pgoff, unsigned long flags);

/* attach.c */
struct morsel_tree *morsel_vma_tree(struct vm_area_struct *vma);

/* copy.c */
bool morsel_view_is_barred(struct morsel_view *view, unsigned long addr);
void morsel_view_bar(struct morsel_process *process, struct morsel_view *view, unsigned long addr,
		     bool may_sleep);
int morsel_blanks_init(void);
void morsel_blanks_exit(void);

/* dump.c */
const char *morsel_vma_name_if_dumped(struct vm_area_struct *vma);

/* link.c */
void morsel_flush_mapping(struct mm_struct *mm, struct morsel *morsel, bool may_write,
			  unsigned long start, unsigned long end);
void morsel_view_unlink(struct morsel_process *process, struct morsel_view *view,
			unsigned long start, unsigned long end, unsigned int max_order,
			bool may_sleep);
bool morsel_view_is_stable(struct morsel_view *view);
int morsel_view_attach(struct morsel_process *process, struct vm_area_struct *vma,
		       unsigned long addr, struct morsel_node node);
void morsel_view_attach_leaves(struct morsel_process *process, struct vm_area_struct *vma,
			       unsigned long addr, const u64 *from, unsigned int count);
bool morsel_views_detach(struct mm_struct *mm, unsigned long start, unsigned long end);

/* mixedmap.c */
bool morsel_vma_may_be_wide(struct vm_area_struct *vma);
bool morsel_vma_wants_mixedmap(struct vm_area_struct *vma, struct morsel_view *view, bool is_new);
int morsel_vma_may_split(struct vm_area_struct *vma, unsigned long addr);

/* process.c */
void morsel_view_await_writer(struct morsel_process *process, struct morsel_view *view);
struct morsel_process *morsel_process_find(struct mm_struct *mm);
struct morsel_process *morsel_process_get(struct mm_struct *mm);
int morsel_processes_init(void);
void morsel_processes_exit(void);

/* rss.c */
void morsel_rss_add(struct mm_struct *mm, unsigned long addr, unsigned long pages);
void morsel_rss_add_placed(struct morsel *window, long tables);
void morsel_rss_attached(struct morsel_view *view, unsigned long pages);
unsigned long morsel_rss_limit(struct morsel_view *view, unsigned long pages);

/* view.c */
struct morsel_view *morsel_view_find(struct morsel_process *process, unsigned long start,
				     unsigned long end);
unsigned long morsel_view_end(struct morsel_process *process, struct morsel_view *view,
			      bool may_sleep);
bool morsel_view_ignores(struct morsel_view *view, const struct mmu_notifier_range *range);
void morsel_views_invalidate(struct morsel_process *process,
			     const struct mmu_notifier_range *range);
void morsel_view_flush_in_place(struct morsel_process *process, struct morsel_revocation *zap,
				const struct mmu_notifier_range *range);
bool morsel_view_is_current(struct vm_area_struct *vma);
void morsel_view_renew(struct vm_area_struct *vma, bool is_new);

/* vma.c */
extern const struct vm_operations_struct morsel_shared_ops;
extern const struct vm_operations_struct morsel_watching_ops, morsel_all_watching_ops;
vm_fault_t morsel_no_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last);
bool morsel_vma_is_shared(struct vm_area_struct *vma);
struct file *morsel_file_at(unsigned long addr, unsigned long len, pgoff_t *first);
void morsel_vma_renew_view(struct mm_struct *mm, unsigned long addr);
int morsel_mmap(struct file *file, struct vm_area_struct *vma);

/* watch.c */
bool morsel_vma_watch_writes(struct vm_fault *vmf);

#endif /* MORSEL_MAP_VIEW_H */
