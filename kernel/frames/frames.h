/* SPDX-License-Identifier: GPL-2.0 */
/* Frames and tables as pages, from whichever source: what tree/ runs on. */
#ifndef MORSEL_FRAMES_FRAMES_H
#define MORSEL_FRAMES_FRAMES_H

#include <linux/fs.h>
#include <linux/io.h>

#include "placement/runs.h"
#include "tree/share.h"
#include "placement/bulk.h"
#include "frames/counters.h"
#include "pmem/pmem.h"
#include "batch/pool.h"
#include "placement/region.h"

#define MORSEL_NODE_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO)

/**
 * struct morsel_owner - whose nodes they are, and how many there are
 * @store: pays for them
 * @pool: where the frames come from, or NULL for the store's source. Set once,
 *	under the morsel's lock, while no frame is in anyone's hand.
 * @mapping: named by each frame, which gives futexes their key
 * @frames: per CPU, as every fault adds one
 * @tables: in the tree
 * @mirror_tables: in the mirror
 * @runs: where its frames should go, on a device or in a region
 * @bulk: the range that is being populated in one call
 * @covered: its part of store->covered; guarded by the morsel's lock, as is @arriving
 * @arriving: frames that a clone is about to share with it, which store->copies counts already
 * @may_be_pinned: a process that pins pages has had tables attached; never cleared
 */
struct morsel_owner {
	struct morsel_store *store;
	struct morsel_pool *pool;
	struct address_space *mapping;
	struct percpu_counter frames;
	atomic_long_t tables;
	atomic_long_t mirror_tables;
	struct morsel_runs runs;
	struct morsel_bulk bulk;
	s64 covered;
	s64 arriving;
	bool may_be_pinned;
};

static inline struct page *morsel_entry_page(u64 entry)
{
	return pfn_to_page(PHYS_PFN(entry & MORSEL_PHYS_MASK));
}

extern u64 morsel_frame_bits;

static inline struct morsel_node morsel_page_frame(struct page *page)
{
	return (struct morsel_node){ page_to_phys(page) | morsel_frame_bits, 0 };
}

/* Show @pages more of @folio where tmpfs's pages show: as Shmem, a part of Cached. */
static inline void morsel_count_shmem(struct folio *folio, int pages)
{
	unsigned long flags;

	local_irq_save(flags);
	__lruvec_stat_mod_folio(folio, NR_FILE_PAGES, pages);
	__lruvec_stat_mod_folio(folio, NR_SHMEM, pages);
	local_irq_restore(flags);
	morsel_count(MORSEL_FRAMES, pages);
}

/* Make a new @folio of RAM fit to be frames. Linux counts its private entries as RssShmem. */
static inline void morsel_folio_prepare(struct folio *folio)
{
	folio_mark_uptodate(folio);
	folio_set_swapbacked(folio);
}

/* mlock() marks the frames that it finds, and nothing unmarks them when their slot is detached. */
static inline void morsel_folio_munlock(struct folio *folio)
{
	if (folio_test_mlocked(folio) && folio_test_clear_mlocked(folio))
		zone_stat_sub_folio(folio, NR_MLOCK);
}

/* Whether a private entry maps @page. */
static inline bool morsel_frame_is_mapped(struct page *page)
{
	return atomic_read(&page->_mapcount) >= 0;
}

/* The private entries for the frames of @folio. Each holds a reference. */
static inline int morsel_folio_entries(struct folio *folio)
{
	return folio_mapcount(folio) - (folio_test_large(folio) ? MORSEL_FOLIO_BIAS : 0);
}

/* Where a frame that nobody sees yet is about to go. */
static inline void morsel_frame_name(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	folio->mapping = owner->mapping;
	folio->index = index;
}

/* Whether futexes in @page have the key of @index in @owner. */
static inline bool morsel_frame_is_named(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	return READ_ONCE(folio->mapping) == owner->mapping &&
	       READ_ONCE(folio->index) + folio_page_idx(folio, page) == index;
}

/* Of an entry in an upper table: whether it maps 2 MiB itself. */
static inline bool morsel_entry_is_huge(u64 entry)
{
	return entry & _PAGE_PSE;
}

/* In an upper table under a shared mapping: tells an entry of ours from one of the process. */
static inline bool morsel_entry_is_shared(u64 entry)
{
	return morsel_entry_is_huge(entry) ||
	       (entry && folio_test_checked(page_folio(morsel_entry_page(entry))));
}

/* Whether letting go of @frame frees its block, so that a full store permits a copy. */
static inline bool morsel_frame_frees_block(struct morsel_owner *owner, struct morsel_node frame)
{
	/* It is copied because something refers to it, and these keep such a one charged. */
	if (owner->store->pmem || owner->store->region)
		return false;
	return !morsel_node_is_shared(frame) && !PageCompound(morsel_entry_page(frame.entry));
}

/* frames.c */
struct page *morsel_page_alloc(gfp_t extra);
void morsel_page_free(struct page *page);
void morsel_leaf_mark_private(struct morsel_node leaf);
bool morsel_frame_claim(struct morsel_owner *owner, u64 index, struct page *page);
void morsel_owner_count(struct morsel_tree *tree, unsigned int order, long delta);
bool morsel_frame_is_idle(struct page *page, unsigned int held);

int morsel_owner_init(struct morsel_owner *owner, struct morsel_store *store,
		      struct address_space *mapping);
bool morsel_owner_fits(struct morsel_owner *owner, struct morsel_census census);
void morsel_owner_destroy(struct morsel_owner *owner);

void morsel_frames_init(void);

/* steer.c */
u64 morsel_steer(struct morsel_owner *owner, struct morsel_space *space, u64 index);
u64 morsel_steer_huge(struct morsel_owner *owner, struct morsel_space *space, u64 index);

/* huge.c */
int morsel_huge_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *leaf);
u64 morsel_huge_entry(struct morsel_owner *owner, struct morsel_node leaf, bool writable);
void morsel_huge_put(struct morsel_store *store, struct page *page);
void morsel_huge_disown(struct morsel_owner *owner, u64 index, struct page *page);
bool morsel_huge_claim(struct morsel_owner *owner, u64 index, struct page *page);
bool morsel_huge_has_waste(struct folio *folio);
bool morsel_huge_may_split(struct folio *folio, struct morsel_node leaf, unsigned int held);
void morsel_huge_split(struct morsel_owner *owner, struct folio *folio, struct morsel_node leaf,
		       u64 index, unsigned int held);

/* tables.c */
bool morsel_table_init(struct page *page, unsigned int order, gfp_t extra);
int morsel_table_alloc(struct morsel_pmem *pmem, struct morsel_node *table);
void morsel_table_free(struct morsel_pmem *pmem, struct morsel_node table);
int morsel_tables_init(void);
void morsel_tables_exit(void);

#endif /* MORSEL_FRAMES_FRAMES_H */
