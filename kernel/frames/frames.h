/* SPDX-License-Identifier: GPL-2.0 */
/* Frames and tables as pages, from whichever source: what tree/ runs on. */
#ifndef MORSEL_FRAMES_FRAMES_H
#define MORSEL_FRAMES_FRAMES_H

#include <linux/io.h>

#include "compat/page.h"
#include "frames/counters.h"
#include "frames/store.h"

#define MORSEL_NODE_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO)

/**
 * struct morsel_owner - whose nodes they are, and how many there are
 * @store: pays for them
 * @source: of the frames: the store's, or a pool. It changes only while the morsel has none.
 * @mapping: of the file
 * @name: what each frame has in folio->mapping, which gives futexes their key; usually @mapping
 * @mm: the process, if the morsel is its heap; that counts the nodes as its own
 * @gfp: for nodes in RAM
 * @placement: the state of placement/, or NULL
 * @growing_to: the index up to which the call that holds i_rwsem is populating, or 0
 * @may_be_pinned: a process that pins pages has had tables attached since a snapshot of the
 *	whole morsel last found nothing pinned
 * @covered: its part of store->covered; guarded by morsel->sharing.lock
 * @cloner: the task that holds i_rwsem to clone into the morsel, or NULL
 * @arriving: frames that @cloner is about to share with it, which store->copies counts already
 * @frames: less those that CPUs still count by themselves; see morsel_frames()
 * @tables: in the tree
 * @mirror_tables: in derived trees that cost the store nothing
 */
struct morsel_owner {
	struct morsel_store *store;
	struct morsel_source *source;
	struct address_space *mapping;
	struct address_space *name;
	struct mm_struct *mm;
	gfp_t gfp;
	struct morsel_placement_state *placement;
	pgoff_t growing_to;
	bool may_be_pinned;
	s64 covered;
	struct task_struct *cloner;
	s64 arriving;
	atomic_long_t frames ____cacheline_aligned;
	atomic_long_t tables;
	atomic_long_t mirror_tables;
};

static inline struct page *morsel_entry_page(u64 entry)
{
	return pfn_to_page(PHYS_PFN(entry & MORSEL_PHYS_MASK));
}

static inline struct morsel_node morsel_page_frame(struct page *page)
{
	return (struct morsel_node){ page_to_phys(page) | morsel_frame_bits, 0 };
}

/* In an upper table under a mapping of a morsel: tells an entry of ours from one of the process. */
static inline bool morsel_entry_is_ours(u64 entry)
{
	return morsel_entry_is_huge(entry) ||
	       (entry && morsel_page_is_table(morsel_entry_page(entry)));
}

/* Of an entry in a leaf table: whether it has a frame that may be shown to anyone as it is. */
static inline bool morsel_entry_is_readable(u64 entry)
{
	return entry && !(entry & MORSEL_ENTRY_UNFLUSHED) &&
	       !PageHWPoison(morsel_entry_page(entry));
}

/* Whether @page is part of a 2 MiB folio. */
static inline bool morsel_frame_is_large(struct page *page)
{
	return MORSEL_HAS_HUGE && PageCompound(page);
}

/*
 * Whether only the trees and the @held references of the caller hold @page. A private PTE counts
 * too: zero-copy TCP can put a spliced frame into any process. So does a reference to another
 * frame of its folio.
 */
static inline bool morsel_frame_is_idle(struct page *page, unsigned int held)
{
	return folio_ref_count(page_folio(page)) == 1 + held;
}

/* Of a small frame that no entry reaches any more: whether nothing else can, either. */
static inline bool morsel_page_is_reusable(struct page *page)
{
	return page_ref_count(page) == 1 && !PageHWPoison(page);
}

/* Where a frame that nobody sees yet is about to go. */
static inline void morsel_frame_name(struct morsel_owner *owner, u64 index, struct page *page)
{
	morsel_folio_rename(page_folio(page), owner->name, index);
}

/* Whether futexes in @page have the key of @index in @owner. */
static inline bool morsel_frame_is_named(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	return READ_ONCE(folio->mapping) == owner->name &&
	       READ_ONCE(folio->index) + folio_page_idx(folio, page) == index;
}

/* frames.c */
void morsel_frame_unname(struct morsel_owner *owner, u64 index, struct page *page);
struct page *morsel_frame_alloc(struct morsel_owner *owner, u64 index);
void morsel_frame_free(struct morsel_owner *owner, struct page *page);
bool morsel_frame_claim(struct morsel_owner *owner, u64 index, struct page *page);
bool morsel_frame_frees_block(struct morsel_owner *owner, struct morsel_node frame);

/* ram.c */
extern struct morsel_source morsel_ram;
void morsel_folio_prepare(struct folio *folio);
void morsel_folio_enter(struct folio *folio);
void morsel_folio_leave(struct folio *folio);
void morsel_folio_munlock(struct folio *folio);
struct page *morsel_page_alloc(gfp_t gfp);
void morsel_page_free(struct page *page);
int morsel_table_alloc(struct morsel_source *source, struct morsel_node *table, gfp_t gfp);
void morsel_table_free(struct morsel_source *source, struct morsel_node table);
int morsel_sentinels_init(void);
void morsel_sentinels_exit(void);

/* Hooks that tree/share.h describes. */

static __always_inline u64 *morsel_node_state(struct morsel_node node)
{
	struct page *page = morsel_entry_page(node.entry);

	return node.order ? morsel_table_state(page) : morsel_frame_state(page);
}

/* morsel_node_is_shared() for loops over the frames of a leaf table. */
static __always_inline bool morsel_frame_is_shared(u64 entry)
{
	/* Pairs with node_put(). */
	return smp_load_acquire(morsel_frame_state(morsel_entry_page(entry))) &
	       MORSEL_OTHER_HOLDERS;
}

/* Any reference counts here, be it a pin in due form or not. A tail page has a count of 0. */
static __always_inline bool morsel_frame_is_pinned(struct morsel_node frame)
{
	struct page *page = morsel_entry_page(frame.entry);

	return page_ref_count(page) != 1 && !morsel_frame_is_idle(page, 0);
}

static inline bool morsel_frame_is_home(struct morsel_tree *tree, u64 index,
					struct morsel_node frame)
{
	return morsel_frame_is_named(tree->owner, index, morsel_entry_page(frame.entry));
}

static __always_inline void morsel_frame_disown(struct morsel_tree *tree, u64 index,
						struct morsel_node frame)
{
	struct page *page = morsel_entry_page(frame.entry);
	struct address_space *name = tree->owner->name;
	struct folio *folio = page_folio(page);

	/*
	 * The frame is locked while its name changes, and while Linux copies it for a MAP_PRIVATE
	 * mapping. Truncation must wait for that copy, so as to zap it.
	 */
	if (READ_ONCE(folio->mapping) != name && !folio_test_locked(folio)) {
		/* Pairs with the folio_unlock() after take_name() has given the name back. */
		smp_rmb();
		if (READ_ONCE(folio->mapping) != name)
			return;
	}
	morsel_frame_unname(tree->owner, index, page);
}

#endif /* MORSEL_FRAMES_FRAMES_H */
