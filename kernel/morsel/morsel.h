/* SPDX-License-Identifier: GPL-2.0 */
/* A morsel: the data of one regular file. docs/architecture.md is the map, with a glossary. */
#ifndef MORSEL_MORSEL_MORSEL_H
#define MORSEL_MORSEL_MORSEL_H

#include "frames/frames.h"
#include "morsel/lock.h"
#include "morsel/rights.h"

/**
 * struct morsel_sharing - how a morsel stands to snapshots; see sharing.c and promise.c
 * @is_active: a write may have to copy first. Written under i_rwsem and an exclusive range.
 * @is_snapshot: it began as a clone that nothing was promised to. Written under i_rwsem.
 * @is_alone: the search for shared nodes has found none; likewise
 * @cursor: how far that search has come; likewise
 * @lock: guards @promises and owner.covered
 * @promises: of enum morsel_promise
 * @link: in store->sharers while it is active
 * @work: runs the search
 */
struct morsel_sharing {
	bool is_active;
	bool is_snapshot;
	bool is_alone;
	pgoff_t cursor;
	spinlock_t lock;	/* see above */
	u32 promises;
	struct list_head link;
	struct work_struct work;
};

/**
 * struct morsel_rss - what a morsel adds to the RSS of processes; see map/rss.c
 * @lock: guards the other fields
 * @views: those that add any pages
 * @resident: how many they add together
 * @debtor: the morsel_mm_id() of the process that last added frames which no view counts
 * @owed: how many
 */
struct morsel_rss {
	spinlock_t lock;	/* see above */
	struct list_head views;
	unsigned long resident;
	u64 debtor;
	unsigned long owed;
};

/**
 * struct morsel - the data of one regular file
 * @tree: the only index of the frames; writable mappings attach it
 * @mirror: derived from it on demand, with read-only leaves; other shared mappings attach it
 * @leaf_mirrors: for private mappings, and for executable ones; see mirrors.c
 * @huge: the state of huge/, or NULL. Written under i_rwsem, with all locked exclusively.
 * @window: the state of window/ if this is a window, else NULL; constant
 * @reserved_end: if above the end of the file, the tree may hold frames between
 *	the two. Written under i_rwsem, with that range locked exclusively.
 * @address: where byte 0 maps, or 0 for anywhere. Written under i_mmap_rwsem.
 * @written: of enum morsel_written
 * @has_readers: a shared mapping may have read-only entries; see futex.c
 * @shows_holes: mappings may have the zero page; set with all locked exclusively
 * @locks: the range lock
 * @owner: accounts for the trees
 * @sharing: see above
 * @rss: see above
 * @targets_lock: guards the next three
 * @targets: what a revocation must reach besides the file's mappings
 * @borrowers: its grants, dead ones too, and the windows that it is in
 * @last_grant: the number of the newest grant
 * @interfaces: how many are open; rises under i_rwsem
 * @attachments: slots of processes that point to one of our tables
 * @private_faults: faults that were served with private PTEs, by enum morsel_reason
 * @cpus: those whose struct morsel_cpu points here
 */
struct morsel {
	struct morsel_tree tree;
	struct morsel_tree mirror;
	struct morsel_tree leaf_mirrors[2];
	struct morsel_huge *huge;
	struct morsel_window *window;
	pgoff_t reserved_end;
	unsigned long address;
	atomic_t written;
	bool has_readers;
	bool shows_holes;
	struct morsel_locks locks;
	struct morsel_owner owner;
	struct morsel_sharing sharing;
	struct morsel_rss rss;
	struct rw_semaphore targets_lock;
	struct list_head targets;
	unsigned long borrowers;
	u64 last_grant;
	atomic_t interfaces;
	atomic_long_t attachments;
	atomic_long_t private_faults[MORSEL_NR_REASONS];
	unsigned long cpus[];
};

/* The part of an inode that leads to a morsel: its own, or that of a grant or an alias. */
struct morsel_vnode {
	struct morsel *morsel;
	struct inode vfs;
};

static inline struct morsel_vnode *morsel_vnode(struct address_space *mapping)
{
	return container_of(mapping, struct morsel_vnode, vfs.i_data);
}

static inline struct morsel *morsel_of(struct address_space *mapping)
{
	return morsel_vnode(mapping)->morsel;
}

static inline struct inode *morsel_host(struct morsel *morsel)
{
	return morsel->owner.mapping->host;
}

/* The index of the first frame that lies wholly past the end of the file. */
static inline pgoff_t morsel_end(struct morsel *morsel)
{
	return PFN_UP(i_size_read(morsel_host(morsel)));
}

static inline bool morsel_may_share(struct morsel *morsel)
{
	return READ_ONCE(morsel->sharing.is_active);
}

/* Whether it has a pool, so that only a call, and never a fault, gives it a frame. */
static inline bool morsel_is_explicit(struct morsel *morsel)
{
	return MORSEL_HAS_BATCH && READ_ONCE(morsel->owner.source)->prepaid;
}

static inline bool morsel_is_lent(struct morsel *morsel)
{
	return READ_ONCE(morsel->borrowers);
}

static inline bool morsel_is_window(struct morsel *morsel)
{
	return MORSEL_HAS_WINDOW && morsel->window;
}

static inline bool morsel_has_huge(struct morsel *morsel)
{
	return MORSEL_HAS_HUGE && READ_ONCE(morsel->huge);
}

static inline bool morsel_is_persistent(struct morsel *morsel)
{
	return MORSEL_HAS_PMEM && morsel->tree.media_root;
}

static inline bool morsel_shows_holes(struct morsel *morsel)
{
	return MORSEL_HAS_PMEM && READ_ONCE(morsel->shows_holes);
}

/* Whether @cpu stands for a shared lock on @index. If not, the caller needs morsel_lock(). */
static inline bool morsel_cpu_has(struct morsel_cpu *cpu, pgoff_t index)
{
	struct morsel_locks *locks = &cpu->morsel->locks;

	/* Both pair with update_busy(), for what the last exclusive holder has done. */
	return index < smp_load_acquire(&locks->busy_first) ||
	       index > smp_load_acquire(&locks->busy_last);	/* See above. */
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
	MORSEL_FLUSHER = 4,	/* added for each call that has cleared that, and is flushing */
};

static inline void morsel_mark_written(struct morsel *morsel, int due)
{
	if (due & ~atomic_read(&morsel->written))
		atomic_or(due, &morsel->written);
}

static inline bool morsel_needs_flush(struct morsel *morsel)
{
	return atomic_read(&morsel->written) & ~MORSEL_TIMES_DUE;
}

/* What the kernel writes to a frame it flushes at once. Only mappings leave work for fsync. */
static inline void morsel_persist(struct morsel *morsel, struct page *page, unsigned int start,
				  unsigned int end)
{
	morsel_tree_persist(&morsel->tree, page_address(page) + start, end - start);
}

/* A function that takes a struct morsel_lock needs the index or the range to lie in it. */

/* morsel.c */
void morsel_set_name(struct morsel *morsel, struct address_space *mapping);
struct morsel *morsel_create(struct morsel_store *store, struct address_space *mapping);
void morsel_destroy_tree(struct morsel *morsel);
void morsel_destroy(struct morsel *morsel);
void morsel_free_memory(struct morsel *morsel);
unsigned long morsel_frames(struct morsel *morsel);
unsigned int morsel_height(struct morsel *morsel, pgoff_t index);
bool morsel_is_mapped(struct morsel *morsel);
void morsel_set_size(struct morsel *morsel, loff_t size);
void morsel_set_reserved_end(struct morsel *morsel, pgoff_t end);
struct page *morsel_find(struct morsel *morsel, pgoff_t index);
pgoff_t morsel_seek(struct morsel *morsel, pgoff_t first, pgoff_t last, bool present);
void morsel_get_stat(struct morsel *morsel, struct morsel_stat *stat);
int morsel_cache_init(void);
void morsel_cache_exit(void);

/* populate.c */
int morsel_install(struct morsel *morsel, pgoff_t index, struct page *page);
int morsel_try_install(struct morsel *morsel, struct morsel_grant *grant, pgoff_t index,
		       struct page *page);
int morsel_populate_leaf(struct morsel_lock *lock, pgoff_t index, struct morsel_node *leaf);
struct page *morsel_populate(struct morsel_lock *lock, struct morsel_grant *grant, pgoff_t index,
			     unsigned int use, struct page *held);
struct page *morsel_cpu_find(struct morsel_cpu *cpu, pgoff_t index);
struct page *morsel_get_frame(struct morsel *morsel, pgoff_t index, bool write);
void morsel_zero(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end);

/* reserve.c; the caller holds i_rwsem */
void morsel_set_growth(struct morsel *morsel, pgoff_t end);
void morsel_hide_past_end(struct morsel *morsel, pgoff_t end);
int morsel_reserve(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_size,
		   bool unshare);

/* evict.c */
struct morsel_node morsel_take_frame(struct morsel *morsel, pgoff_t index);
void morsel_evicted(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_evict_revoked(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper);
void morsel_evict(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_trim(struct morsel *morsel, pgoff_t reserved_end);
void morsel_truncate(struct morsel *morsel);

/* mirrors.c */
int morsel_update_mirror(struct morsel *morsel, pgoff_t index);
int morsel_update_leaf_mirror(struct morsel *morsel, pgoff_t index, bool executable);
bool morsel_leaf_mirrors_cover(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_leaf_mirrors_clear(struct morsel *morsel, pgoff_t first, pgoff_t last);
void morsel_mirrors_evict(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper);

/* snapshot.c */
enum morsel_clone_flags {
	MORSEL_CLONE_SCAN = 1,		/* look for pinned frames at the cut */
	MORSEL_CLONE_AS_COPY = 2,	/* cover both sides, as if the data had been copied */
};

int morsel_clone(struct morsel *to, loff_t to_pos, struct morsel *from, loff_t from_pos,
		 loff_t len, struct morsel_grant *grant, unsigned int flags);
int morsel_copy(struct morsel *to, struct morsel *from, loff_t from_pos, loff_t len);
unsigned int morsel_diff(struct morsel *a, struct morsel *b, pgoff_t *index,
			 struct morsel_range *ranges, unsigned int count);

/* unshare.c */
#define MORSEL_COPY_RUN	32

bool morsel_protect_leaf(struct morsel *morsel, pgoff_t index);
bool morsel_must_unshare(struct morsel *morsel, pgoff_t index, bool write);
int morsel_unshare_leaf(struct morsel_lock *lock, pgoff_t index);
int morsel_unshare(struct morsel_lock *lock, pgoff_t index, bool write, struct page *held);
unsigned int morsel_copy_run(struct morsel_lock *lock, pgoff_t index);
bool morsel_adopt_named_frames(struct morsel *morsel, struct morsel_node leaf, pgoff_t first);
int morsel_own_frames(struct morsel_lock *lock, pgoff_t first);
int morsel_unshare_edges(struct morsel *morsel, pgoff_t first, pgoff_t end);
int morsel_prepare_read(struct morsel_lock *lock, pgoff_t index);

/* sharing.c */
void morsel_sharing_init(struct morsel *morsel);
void morsel_sharing_destroy(struct morsel *morsel);
void morsel_begin_sharing(struct morsel *morsel);
int morsel_end_sharing(struct morsel *morsel);
void morsel_check_sharers(struct work_struct *work);

/* promise.c */
void morsel_change_promises(struct morsel *morsel, u32 add, u32 drop, s64 covered);
s64 morsel_uncovered(struct morsel *morsel);
void morsel_uncover(struct morsel *morsel, s64 frames);
void morsel_trim_promises(struct morsel *morsel);
bool morsel_promise_blocks(struct morsel *morsel, pgoff_t first, pgoff_t last);
bool morsel_has_foreign_limit(struct morsel *morsel, pgoff_t first, pgoff_t last);

/* futex.c */
void morsel_claim_frames(struct morsel *morsel, pgoff_t first, pgoff_t end);
void morsel_name_frames(struct morsel_lock *lock, pgoff_t index);

/* times.c */
extern const struct address_space_operations morsel_aops;
void morsel_stamp(struct morsel *morsel);
void morsel_stamp_mapped_writes(struct morsel *morsel);
void morsel_sync_times(struct morsel *morsel);
void morsel_end_mapped_writes(struct morsel *morsel);
void morsel_file_written(struct file *file);

/* What a morsel asks of map/: see copy.c, idle.c, watch.c and rss.c there */
void morsel_wait_for_blanks(struct morsel *morsel);
bool morsel_zap_attached(struct address_space *mapping, pgoff_t first, pgoff_t last);
void morsel_watch_writes(struct address_space *mapping);
int morsel_unwatch_writes(struct morsel *morsel);
void morsel_rss_filled(struct morsel *morsel, unsigned long pages);
void morsel_rss_trim(struct morsel *morsel, pgoff_t first, pgoff_t last);

#endif /* MORSEL_MORSEL_MORSEL_H */
