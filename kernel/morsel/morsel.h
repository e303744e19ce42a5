/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A morsel as the filesystem sees it. mm/ is the only code that touches the page
 * tables of a process.
 *
 * Lock order:
 *
 *	inode->i_rwsem			write, truncate, fallocate and clone
 *	  mm->mmap_lock, or the lock of a VMA, or morsel->calls_lock
 *	    mapping->invalidate_lock	"the morsel's lock"; a window's before its members'
 *	      interface->lock		a leaf lock
 *	      window->uses_lock		an inner window's first; then the nesting lock
 *	      process->entry_lock
 *	      the lock of a frame
 *	        mapping->i_mmap_rwsem
 *	          process->lock		taken by the notifier: never reclaim under it
 *	            process->views_lock, and in that morsel->rss_lock
 *	            the locks of page tables
 *
 * The morsel's lock is held for writing to take anything out of the trees, and
 * for reading to use them or to attach. Faults in an attached subtree and interfaces
 * populate without it; see populate_attached() and batch/interface.c. Nothing
 * faults on user memory under it. Windows have rules of their own; see window/window.h.
 */
#ifndef MORSEL_MORSEL_MORSEL_H
#define MORSEL_MORSEL_MORSEL_H

#include <linux/morselfs.h>

#include "frames/frames.h"

/**
 * struct morsel - the data of one regular file
 * @tree: the only index of the frames; writable mappings attach it
 * @mirror: the same with read-only leaves, built on demand; readers attach it
 * @fronts: for readers and for writers, attached in their place; see huge/huge.h
 * @owner: accounts for all of them
 * @huge: the MORSEL_HUGE_* mode in effect. Written under i_rwsem and the morsel's lock.
 * @has_fronts: mappings attach those. Written like @huge, before a revocation of all.
 * @growing_to: the index up to which the call that holds i_rwsem is populating, or 0
 * @huge_leaves: 2 MiB entries in the fronts
 * @reserved_end: if above the end of the file, the tree may hold frames between
 *	the two. Written under i_rwsem and the morsel's lock.
 * @address: where byte 0 maps, or 0 for anywhere. Written under i_mmap_rwsem.
 * @saved: its inode on persistent memory, or NULL
 * @written: of enum morsel_written
 * @flushers: calls that have cleared MORSEL_FLUSH_DUE, and are flushing; under the morsel's lock
 * @was_wide: a subtree of order 3 or 4 has been attached; never cleared
 * @may_share: a write may have to copy first. Written under i_rwsem and the lock.
 * @promises: of enum morsel_promise. Guarded by the morsel's lock, as are the next four.
 * @sharer_link: in store->sharers while it may share
 * @shared_from: how far the search for shared nodes has come; see morsel/sharing.c
 * @is_alone: it has found none, and is in its second pass
 * @is_snapshot: it began as a clone that nothing was promised to
 * @sharer_work: ends the sharing when the other holders have gone
 * @has_readers: a shared mapping has had read-only entries; see morsel/futex.c
 * @shows_holes: mappings may have the zero page; see pmem/holes.c
 * @revoker: the task that is in morsel_zap()
 * @emptier: the task that is emptying slots in place; see morsel_empty_begin()
 * @empties_many: it empties more than one
 * @round: counts the times that slots have been emptied in place
 * @interfaces: guarded by the morsel's lock, as are @nr_interfaces and @exports
 * @nr_interfaces: how many there are
 * @has_admitted: some interface may be populating without the lock
 * @exports: the descriptors through which the leaf tables can be mapped
 * @calls_lock: held by calls through a grant that cannot test its rights under the
 *	morsel's lock, and to change those
 * @grants: the live ones; guarded by the morsel's lock, as are the next two
 * @nr_grants: how many there are, dead ones too
 * @last_grant: the number of the newest
 * @uses: the members of windows that hold it or a grant of it
 * @is_window: see window/window.h; constant
 * @members: of a window, by index; guarded by the morsel's lock, as are the next two
 * @nr_members: how many there are
 * @member_tables: what the store has been charged for them
 * @nested: those of them that hold windows; guarded by the nesting lock of window/uses.c
 * @uses_lock: guards @uses of a window, in the place of the morsel's lock
 * @unflushed: mappings that are gone, but that a device may still have cached
 * @rss_lock: guards the next four
 * @rss_views: those that add to the RSS of their process
 * @resident: how many pages they add together
 * @debtor: the morsel_mm_id() of the process that last added frames which no view counts
 * @owed: how many
 * @attachments: entries in processes that link to one of our tables
 * @private_faults: faults that were served with private entries
 */
struct morsel {
	struct morsel_tree tree;
	struct morsel_tree mirror;
	struct morsel_tree fronts[2];
	struct morsel_owner owner;
	u32 huge;
	bool has_fronts;
	pgoff_t growing_to;
	atomic_long_t huge_leaves;
	pgoff_t reserved_end;
	unsigned long address;
	struct morsel_inode *saved;
	atomic_t written;
	unsigned int flushers;
	bool was_wide;
	bool may_share;
	u32 promises;
	struct list_head sharer_link;
	pgoff_t shared_from;
	bool is_alone;
	bool is_snapshot;
	struct work_struct sharer_work;
	bool has_readers;
	bool shows_holes;
	struct task_struct *revoker;
	struct task_struct *emptier;
	bool empties_many;
	u64 round;
	struct list_head interfaces;
	unsigned int nr_interfaces;
	bool has_admitted;
	struct list_head exports;
	struct mutex calls_lock;	/* see above */
	struct list_head grants;
	unsigned long nr_grants;
	u64 last_grant;
	struct list_head uses;
	bool is_window;
	struct rb_root members;
	unsigned long nr_members;
	long member_tables;
	struct list_head nested;
	struct rw_semaphore uses_lock;
	atomic_t unflushed;
	spinlock_t rss_lock;		/* see above */
	struct list_head rss_views;
	unsigned long resident;
	u64 debtor;
	unsigned long owed;
	atomic_long_t attachments;
	atomic_long_t private_faults;
};

/* Of a morsel's own inode, or of a grant's. */
static inline struct morsel *morsel_of(struct address_space *mapping)
{
	return mapping->i_private_data;
}

/* The index of the first frame that lies wholly past the end of the file. */
static inline pgoff_t morsel_end(struct morsel *morsel)
{
	return DIV_ROUND_UP(i_size_read(morsel->owner.mapping->host), PAGE_SIZE);
}

/* Whether only a call, and never a fault, gives it a frame. */
static inline bool morsel_is_explicit(struct morsel *morsel)
{
	return READ_ONCE(morsel->owner.pool);
}

/* Whether it has a grant, or is in a window. */
static inline bool morsel_is_lent(struct morsel *morsel)
{
	return READ_ONCE(morsel->nr_grants) || !list_empty(&morsel->uses);
}

/* What a frame is wanted for. */
enum morsel_use {
	MORSEL_TO_WRITE = 1,	/* so it must be the morsel's own */
	MORSEL_FROM_POOL = 2,	/* an explicit morsel may gain it */
	MORSEL_PAST_END = 4,	/* it may lie past the end of the file */
	MORSEL_SMALL = 8,	/* no huge leaf may come with it */
	MORSEL_BY_CALL = MORSEL_FROM_POOL | MORSEL_PAST_END,
};

/* What is owed to writes through mappings, which no fault need announce. */
enum morsel_written {
	MORSEL_TIMES_DUE = 1,	/* a new mtime, at the next msync() or munmap() */
	MORSEL_FLUSH_DUE = 2,	/* on a device, a flush of the CPU's caches */
};

static inline void morsel_mark_written(struct morsel *morsel, int due)
{
	if (due & ~atomic_read(&morsel->written))
		atomic_or(due, &morsel->written);
}

/* morsel.c */
int morsel_init(struct morsel *morsel, struct morsel_store *store, struct address_space *mapping);
void morsel_destroy(struct morsel *morsel);
unsigned int morsel_height(struct morsel *morsel, pgoff_t index);
int morsel_populate_leaf(struct morsel *morsel, pgoff_t index, struct morsel_node *leaf);
bool morsel_may_attach(struct morsel *morsel, pgoff_t first, unsigned int order);
void morsel_claim_frames(struct morsel *morsel, pgoff_t first, pgoff_t end);
int morsel_update_mirror(struct morsel *morsel, pgoff_t index);
bool morsel_must_unshare(struct morsel *morsel, pgoff_t index, bool write);
struct page *morsel_find(struct morsel *morsel, pgoff_t index);
struct page *morsel_populate(struct morsel *morsel, pgoff_t index, unsigned int use,
			     struct page *held);
struct page *morsel_get_frame(struct morsel *morsel, pgoff_t index, bool write);
int morsel_populate_range(struct morsel *morsel, pgoff_t first, pgoff_t last, bool unshare);
pgoff_t morsel_seek(struct morsel *morsel, pgoff_t first, pgoff_t last, bool present);
void morsel_present(struct morsel *morsel, pgoff_t first, unsigned int count,
		    unsigned long *bitmap);
int morsel_set_pool(struct morsel *morsel, u64 frames);
void morsel_get_stat(struct morsel *morsel, struct morsel_stat *stat);
u64 morsel_blocks(struct morsel *morsel);

/* revoke.c; the caller holds the morsel's lock for writing */
bool morsel_is_mapped(struct morsel *morsel);
void morsel_await_devices(struct morsel *morsel);
void morsel_zap(struct morsel *morsel, struct address_space *mapping, pgoff_t first, pgoff_t last,
		bool even_cows);
void morsel_revoke_frames(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_revoke(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_evicted(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_drop_tables(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper);
void morsel_empty_begin(struct morsel *morsel, bool many);
struct morsel_node morsel_empty_slot(struct morsel *morsel, pgoff_t index);
void morsel_empty_end(struct morsel *morsel);

/* revoke.c; the caller holds i_rwsem */
void morsel_evict(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_truncate(struct morsel *morsel);
int morsel_reserve(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_size,
		   bool unshare);
void morsel_hide_past_end(struct morsel *morsel, pgoff_t end);
void morsel_trim(struct morsel *morsel, pgoff_t reserved_end);

/* snapshot.c */
enum morsel_clone_flags {
	MORSEL_CLONE_SCAN = 1,		/* look for pinned frames at the cut */
	MORSEL_CLONE_AS_COPY = 2,	/* cover both sides, as if the data had been copied */
};

int morsel_clone(struct morsel *to, loff_t to_pos, struct morsel *from, loff_t from_pos,
		 loff_t len, unsigned int flags);
int morsel_copy(struct morsel *to, struct morsel *from, loff_t from_pos, loff_t len);
unsigned int morsel_diff(struct morsel *a, struct morsel *b, pgoff_t *index,
			 struct morsel_range *ranges, unsigned int count);

/* unshare.c */
bool morsel_protect_leaf(struct morsel *morsel, pgoff_t index);
int morsel_unshare_leaf(struct morsel *morsel, pgoff_t index);
int morsel_unshare(struct morsel *morsel, pgoff_t index, bool write, struct page *held);
int morsel_unshare_edges(struct morsel *morsel, pgoff_t first, pgoff_t end);
int morsel_prepare_read(struct morsel *morsel, pgoff_t index);

/* sharing.c */
void morsel_sharing_init(struct morsel *morsel);
void morsel_sharing_destroy(struct morsel *morsel);
void morsel_begin_sharing(struct morsel *morsel);
int morsel_end_sharing(struct morsel *morsel);

/* cover.c; but for the first, the caller holds the morsel's lock for writing */
bool morsel_has_foreign_limit(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_set_promises(struct morsel *morsel, u32 promises);
s64 morsel_uncovered(struct morsel *morsel);
void morsel_cover_trim(struct morsel *morsel, s64 frames);
bool morsel_promise_blocks(struct morsel *morsel, pgoff_t first, pgoff_t last);

/* names.c */
void morsel_name_frames(struct morsel *morsel, pgoff_t index);

/* holes.c */
bool morsel_show_hole(struct morsel *morsel, pgoff_t index);
bool morsel_hole_is_shown(struct morsel *morsel, pgoff_t index);
bool morsel_leaf_may_be_shown(struct morsel *morsel, pgoff_t index);

/* durable.c; the first three are for persistent morsels only */
void morsel_bind(struct morsel *morsel, struct morsel_inode *saved);
void morsel_load(struct morsel *morsel, struct morsel_survey *survey);
int morsel_recover(struct morsel *morsel, bool crashed);
bool morsel_frame_is_bad(struct morsel *morsel, struct page *page);
void morsel_set_size(struct morsel *morsel, loff_t size);
void morsel_set_reserved_end(struct morsel *morsel, pgoff_t end);
void morsel_save_address(struct morsel *morsel);
void morsel_save_huge_mode(struct morsel *morsel, u32 mode);
void morsel_written(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end);
void morsel_zero(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end);
int morsel_sync(struct morsel *morsel, pgoff_t index, pgoff_t last, bool killable);
void morsel_detach_all(struct morsel *morsel);

/* times.c */
extern const struct address_space_operations morsel_aops;
void morsel_stamp(struct morsel *morsel);
void morsel_stamp_mapped_writes(struct morsel *morsel);
void morsel_sync_times(struct morsel *morsel);
void morsel_end_mapped_writes(struct morsel *morsel);

/* rss.c */
void morsel_rss_add_placed(struct morsel *window, long tables);
void morsel_rss_filled(struct morsel *morsel, unsigned long pages);
void morsel_rss_trim(struct morsel *morsel, pgoff_t first, pgoff_t last);

/* process.c */
void morsel_processes_exit(void);

/* export.c */
struct file *morsel_export_open(struct file *source);
void morsel_exports_revoke(struct morsel *morsel, pgoff_t first, pgoff_t last);

/* place.c */
int morsel_set_address(struct morsel *morsel, u64 address);
unsigned long morsel_get_unmapped_area(struct file *file, unsigned long hint, unsigned long len,
				       unsigned long pgoff, unsigned long flags);

/* vma.c */
int morsel_mmap(struct file *file, struct vm_area_struct *vma);
void morsel_file_written(struct file *file);
struct file *morsel_file_at(unsigned long addr, unsigned long len, pgoff_t *first);
void morsel_watch_writes(struct address_space *mapping);
int morsel_unwatch_writes(struct morsel *morsel);

#endif /* MORSEL_MORSEL_MORSEL_H */
