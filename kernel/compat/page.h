/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every field of struct page that the module borrows. Frames and tables are on no LRU list and
 * in no page cache, so Linux leaves these alone.
 */
#ifndef MORSEL_COMPAT_PAGE_H
#define MORSEL_COMPAT_PAGE_H

#include <linux/llist.h>
#include <linux/mm.h>
#include <linux/rmap.h>
#include <linux/slab.h>

#define MORSEL_FIELDS_APART(type_a, a, type_b, b)			\
	static_assert(offsetofend(type_a, a) <= offsetof(type_b, b) ||	\
		      offsetofend(type_b, b) <= offsetof(type_a, a))

/* page->index, which has changed its name. */
static inline unsigned long *morsel_page_index(struct page *page)
{
	return &((struct folio *)page)->index;
}

/* Linux uses that word in no tail page past those that struct folio overlays. */
enum { MORSEL_TAIL_DATA = 4, MORSEL_TAIL_SECOND_STATE };

static_assert(sizeof(struct folio) <= MORSEL_TAIL_DATA * sizeof(struct page));

/* The count of a frame's holders; see tree/share.c. Zero in a new frame, and in a free one. */
static __always_inline u64 *morsel_frame_state(struct page *page)
{
	/* In the second page of a 2 MiB folio, that word is folio->_mm_ids. */
	if (unlikely(page_to_pfn(page) % PTRS_PER_PTE == 1) && PageTail(page))
		return (u64 *)morsel_page_index(page - 1 + MORSEL_TAIL_SECOND_STATE);
	return (u64 *)&page->private;
}

/* The same for a table, whose private word is its lock. */
static inline u64 *morsel_table_state(struct page *page)
{
	return (u64 *)&page_ptdesc(page)->pt_index;
}

MORSEL_FIELDS_APART(struct ptdesc, pt_index, struct ptdesc, ptl);
MORSEL_FIELDS_APART(struct ptdesc, pt_index, struct ptdesc, pt_rcu_head);
/* The first word after the flags leads to the head of a folio, or on a device to its pagemap. */
MORSEL_FIELDS_APART(struct page, lru.next, struct page, private);
MORSEL_FIELDS_APART(struct page, lru.next, struct ptdesc, pt_index);
MORSEL_FIELDS_APART(struct page, lru.next, struct ptdesc, ptl);
MORSEL_FIELDS_APART(struct page, lru.next, struct ptdesc, pmd_huge_pte);
MORSEL_FIELDS_APART(struct page, lru.next, struct page, zone_device_data);

/* PG_checked tells our tables from those of a process, and from frames. */
static inline bool morsel_page_is_table(struct page *page)
{
	return folio_test_checked(page_folio(page));
}

/* pagetable_pte_ctor() and its PMD twin, without the accounting. Walkers take this lock. */
static inline bool morsel_table_construct(struct page *page, bool is_leaf, gfp_t gfp)
{
	struct ptdesc *ptdesc = page_ptdesc(page);

#if ALLOC_SPLIT_PTLOCKS
	ptdesc->ptl = kmalloc(sizeof(*ptdesc->ptl), gfp);
	if (!ptdesc->ptl)
		return false;
#endif
	/* Two lock classes, as Linux nests a leaf table's lock in its parent's. */
	if (is_leaf)
		spin_lock_init(ptlock_ptr(ptdesc));
	else
		spin_lock_init(ptlock_ptr(ptdesc));
	ptdesc->pmd_huge_pte = NULL;
	*morsel_table_state(page) = 0;
	folio_set_checked(page_folio(page));
	return true;
}

static inline void morsel_table_destruct(struct page *page)
{
#if ALLOC_SPLIT_PTLOCKS
	kfree(page_ptdesc(page)->ptl);
#endif
	folio_clear_checked(page_folio(page));
}

/* Links a freed table on a device. An RCU head would overlay page->pgmap. */
static inline struct llist_node *morsel_retired_link(struct page *table)
{
	return (struct llist_node *)&table->zone_device_data;
}

static inline struct page *morsel_retired_table(struct llist_node *link)
{
	return container_of((void **)link, struct page, zone_device_data);
}

MORSEL_FIELDS_APART(struct page, zone_device_data, struct ptdesc, ptl);
MORSEL_FIELDS_APART(struct page, zone_device_data, struct ptdesc, pt_index);

/* Two words that chain free frames in RAM: in a pool, or on their way into a region. */
static inline struct list_head *morsel_page_chain(struct page *page)
{
	return &page->lru;
}

static inline struct page *morsel_chain_page(void *chain)
{
	return container_of(chain, struct page, lru);
}

MORSEL_FIELDS_APART(struct page, lru, struct page, private);

/* The file and the index that give futexes in @folio their key: its name. */
static inline void morsel_folio_rename(struct folio *folio, struct address_space *mapping,
				       pgoff_t index)
{
	WRITE_ONCE(folio->index, index);
	/* Pairs with get_futex_key(), which reads the mapping and then the index. */
	smp_store_release(&folio->mapping, mapping);
}

/* For a caller that has no reference, and may get a wrong answer. */
static inline bool morsel_page_seems_named(struct page *page, struct address_space *mapping,
					   pgoff_t index)
{
	return READ_ONCE(page->mapping) == mapping && READ_ONCE(*morsel_page_index(page)) == index;
}

/* Whether a private PTE maps @page. */
static inline bool morsel_frame_is_mapped(struct page *page)
{
	return atomic_read(&page->_mapcount) >= 0;
}

/* A pointer in a 2 MiB folio. */
static inline void **morsel_folio_data(struct folio *folio)
{
	return (void **)morsel_page_index(folio_page(folio, MORSEL_TAIL_DATA));
}

/*
 * Added to the map count of a large folio, so that Linux takes it for one that several processes
 * map whole. Then MADV_COLD and MADV_PAGEOUT do not try to split it. That would fail, but only
 * after using its memory cgroup without the reference that one of kernel memory needs.
 */
#define MORSEL_FOLIO_BIAS	2

static inline void morsel_bias_folio(struct folio *folio, int bias)
{
	atomic_add(bias, &folio->_entire_mapcount);
#ifdef CONFIG_MM_ID
	/* Here Linux tests a bit instead. It clears that when one process has all the count. */
	folio_lock_large_mapcount(folio);
	if (atomic_add_return(bias, &folio->_large_mapcount) < 0)
		folio->_mm_ids &= ~FOLIO_MM_IDS_SHARED_BIT;
	else
		folio->_mm_ids |= FOLIO_MM_IDS_SHARED_BIT;
	folio_unlock_large_mapcount(folio);
#else
	atomic_add(bias, &folio->_large_mapcount);
#endif
}

/* The private PTEs for the frames of @folio. Each holds a reference. */
static inline int morsel_folio_ptes(struct folio *folio)
{
	return folio_mapcount(folio) - (folio_test_large(folio) ? MORSEL_FOLIO_BIAS : 0);
}

/*
 * Undo prep_compound_page() on a @folio whose count is frozen, and split it: Linux's own call
 * is for the page cache. The first page gets @refs references, the others one each. All keep
 * their state.
 */
static inline void morsel_split_folio(struct folio *folio, int refs)
{
	unsigned int order = folio_order(folio), i;
	struct page *first = &folio->page;
	u64 second_state = *morsel_frame_state(first + 1);

	*folio_flags(folio, 1) &= ~PAGE_FLAGS_SECOND;
#ifdef NR_PAGES_IN_LARGE_FOLIO
	folio->_nr_pages = 0;
#endif
	for (i = 1; i < 1U << order; i++) {
		first[i].mapping = NULL;
		clear_compound_head(first + i);
	}
	ClearPageHead(first);
	*morsel_frame_state(first + 1) = second_state;
	page_ref_unfreeze(first, refs);
	split_page(first, order);
}

/* The references that a page of a device has while nothing uses it. */
#ifdef MORSEL_HAVE_IDLE_DAX_REFERENCE
#define MORSEL_IDLE_DAX_REFERENCES	1
#else
#define MORSEL_IDLE_DAX_REFERENCES	0
#endif

#endif /* MORSEL_COMPAT_PAGE_H */
