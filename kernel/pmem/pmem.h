/* SPDX-License-Identifier: GPL-2.0 */
/* Persistent memory as a source of frames and tables. */
#ifndef MORSEL_PMEM_PMEM_H
#define MORSEL_PMEM_PMEM_H

#include <linux/badblocks.h>
#include <linux/llist.h>
#include <linux/workqueue.h>

#include "fs/fs.h"
#include "placement/placement.h"
#include "pmem/media.h"

struct dax_device;

/* The most to ask the driver about, which counts sectors in an int. */
#define MORSEL_QUERY_BLOCKS	(SZ_1G / PAGE_SIZE)

/* A block that is in no tree is in one of the first four sets, or on its way between two. */
enum morsel_free_set {
	MORSEL_CLEARED,		/* zero, durably */
	MORSEL_FREED,		/* since mounting; to be cleared */
	MORSEL_UNTOUCHED,	/* free at mounting; cleared as they come to be needed */
	MORSEL_PINNED,		/* freed, but something still refers to it; charged */
	MORSEL_BAD,		/* not free, but counted in store->bad_blocks */
	MORSEL_NR_SETS
};

/**
 * struct morsel_pmem - one device, from mounting until no frame of it is referred to
 * @source: of its store
 * @media: what is on it
 * @change_lock: guards its items
 * @store: is charged for the blocks, until the device is closed
 * @file: the block device, held exclusively
 * @dax: the same, to reach its memory
 * @pgmap: keeps that memory and its struct pages in place
 * @start: the offset of block 0 in @dax, in pages
 * @first_pfn: of block 0
 * @held: blocks to whose pages we have added a reference
 * @scratch: a page, for reading blocks that may be bad
 * @is_live: the store is loaded, and not being unmounted. Otherwise a node that is
 *	freed may still be in a tree on the device.
 * @live_lock: held for reading while an inode goes, and for writing to clear @is_live
 * @is_damaged: a bad block is a table or has records, so the next mount will fail
 * @on_poison: called with @context when a block in use goes bad; guarded by morsel_holder_lock
 * @context: for that
 * @list: the driver's list of bad blocks, or NULL under the device mapper. Only its lock
 *	lasts as long as @pgmap, so it is read through @dax.
 * @list_seen: the sequence count of that lock when the list was last acted on
 * @poll: looks at the list
 * @sets: see above. Whoever takes a free block out of one has it.
 * @space: the same but for the pinned, in one map. A block is there first and leaves it
 *	last, so that one which is being cleared does not cut an extent in two.
 * @cursor: per CPU, where to look for any block; the last resort with contiguous placement
 * @cleared: how many are in that set
 * @withheld: those that are charged though free, being pinned or bad
 * @retired: tables that were freed, and wait for an RCU grace period
 * @clear_rate: blocks that @work may clear in a second
 * @work: clears blocks, and frees those that have waited
 * @work_lock: held while that has blocks in hand
 */
struct morsel_pmem {
	struct morsel_source source;
	struct morsel_media media;
	struct mutex change_lock;	/* nests in i_rwsem and xattr_lock; takes no other */
	struct morsel_store *store;
	struct file *file;
	struct dax_device *dax;
	struct dev_pagemap *pgmap;
	pgoff_t start;
	unsigned long first_pfn;
	u64 held;
	void *scratch;
	bool is_live;
	struct rw_semaphore live_lock;
	bool is_damaged;
	void (*on_poison)(void *context);
	void *context;
	struct badblocks *list;
	unsigned int list_seen;
	struct delayed_work poll;

	struct morsel_set sets[MORSEL_NR_SETS];
	struct morsel_space space;
	u64 __percpu *cursor;
	struct percpu_counter cleared;
	atomic_long_t withheld;
	struct llist_head retired;
	u64 clear_rate;
	struct delayed_work work;
	struct mutex work_lock;		/* nests in a range lock; takes no other */
};

/**
 * struct morselfs_saved - of an inode in a persistent store. The d_time of a name is its record.
 * @records: of the items that it has one of, by kind
 * @is_complete: it has been made or loaded
 */
struct morselfs_saved {
	u32 records[MORSEL_ITEM_ATTRIBUTE];
	bool is_complete;
};

static inline struct morsel_pmem *morsel_source_pmem(struct morsel_source *source)
{
	return container_of(source, struct morsel_pmem, source);
}

static inline struct morsel_pmem *morsel_store_pmem(struct morsel_store *store)
{
	return morsel_source_pmem(store->source);
}

static inline struct morsel_pmem *morselfs_pmem(struct super_block *sb)
{
	return morsel_store_pmem(&morselfs_super(sb)->store);
}

static inline struct page *morsel_pmem_page(struct morsel_pmem *pmem, u64 block)
{
	return pfn_to_page(pmem->first_pfn + block);
}

/* durable.c */
void morsel_bind(struct morsel *morsel, struct morsel_inode *saved);
int morsel_load(struct morsel *morsel, struct morsel_report *report);
int morsel_recover(struct morsel *morsel, bool crashed);
int morsel_flush_frames(struct morsel *morsel, pgoff_t first, pgoff_t last, bool killable);

/* load.c */
int morselfs_load(struct super_block *sb, struct morsel_report *report, bool crashed);

/* save.c */
int morselfs_saved_init(struct inode *inode);

/* source.c */
extern const struct morsel_source_ops morsel_pmem_ops;

/* dax.c */
struct morsel_pmem *morsel_pmem_open(const char *path, const char **why);
int morsel_pmem_flush(struct morsel_pmem *pmem);
void morsel_pmem_release(struct morsel_pmem *pmem);

/* poison.c */
extern struct mutex morsel_holder_lock;
void morsel_poison_count(struct morsel_pmem *pmem, u64 block);
bool morsel_poison_test(struct morsel_pmem *pmem, struct page *page);
void morsel_poison_poll(struct morsel_pmem *pmem);
int morsel_poison_notify(struct dax_device *dax, u64 offset, u64 len, int flags);
void morsel_poison_watch(struct morsel_pmem *pmem, void (*on_poison)(void *), void *context);
void morsel_poison_unwatch(struct morsel_pmem *pmem);

/* hibernate.c */
bool morsel_hibernation_block(void);
void morsel_hibernation_unblock(void);
int morsel_hibernation_init(void);
void morsel_hibernation_exit(void);

/* blocks.c */
int morsel_blocks_init(struct morsel_pmem *pmem, struct morsel_report *report);
void morsel_blocks_start(struct morsel_pmem *pmem, u64 clear_rate);
void morsel_blocks_stop(struct morsel_pmem *pmem);
void morsel_blocks_close(struct morsel_pmem *pmem);
struct page *morsel_block_alloc(struct morsel_pmem *pmem);
struct page *morsel_block_alloc_frame(struct morsel_owner *owner, u64 index);
struct page *morsel_block_alloc_run(struct morsel_owner *owner, u64 index);
void morsel_block_free(struct morsel_pmem *pmem, struct page *page);
bool morsel_block_condemn(struct morsel_pmem *pmem, u64 block);
void morsel_block_retire(struct morsel_pmem *pmem, struct page *table);

#endif /* MORSEL_PMEM_PMEM_H */
