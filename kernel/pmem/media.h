/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A persistent store, as the module, mkfs and fsck see it.
 *
 * To open one: morsel_media_check(), which trusts nothing and writes nothing; then
 * morsel_media_recover(); then morsel_media_load() and morsel_media_trim() for each file.
 * A crash anywhere in that leaves a store that opens with the same contents.
 */
#ifndef MORSEL_PMEM_MEDIA_H
#define MORSEL_PMEM_MEDIA_H

#include "pmem/format.h"
#include "tree/share.h"

/**
 * struct morsel_media - a device; zeroed but for the first three fields, to begin with
 * @super: its start
 * @size: in blocks
 * @must_flush: CPU caches do not survive a power cut
 * @taken: a bit for each record that is in use
 * @free_records: how many are not
 * @first_free: no word of @taken before this one has a clear bit
 */
struct morsel_media {
	struct morsel_super *super;
	u64 size;
	bool must_flush;
	u64 *taken;
	u64 free_records;
	u64 first_free;
};

static inline void *morsel_media_block(const struct morsel_media *media, u64 block)
{
	return (char *)media->super + (block << MORSEL_BLOCK_SHIFT);
}

static inline struct morsel_record *morsel_media_record(const struct morsel_media *media,
							u64 record)
{
	return (struct morsel_record *)morsel_media_block(media, 1) + record;
}

static inline struct morsel_inode *morsel_media_inode(const struct morsel_media *media, u32 record)
{
	return (struct morsel_inode *)morsel_media_record(media, record)->data;
}

/* The first block that can be a frame or a table. */
static inline u64 morsel_media_first_block(const struct morsel_media *media)
{
	return 1 + media->super->records / MORSEL_BLOCK_RECORDS;
}

/* Whether @block can be read without a machine check. Provided by the user of tree/. */
bool morsel_media_is_readable(struct morsel_media *media, u64 block);

/* items.c; the caller lets one change run at a time */

/**
 * struct morsel_item - an item to add, whose bytes come in two parts
 * @kind: of enum morsel_kind
 * @owner: the record of its inode, or 0 for the item before it in the same change
 * @head: the first part
 * @head_length: of that
 * @tail: the second part
 * @tail_length: of that
 * @record: set by the change
 */
struct morsel_item {
	u32 kind;
	u32 owner;
	const void *head;
	u32 head_length;
	const void *tail;
	u32 tail_length;
	u32 record;
};

void morsel_media_flush(const struct morsel_media *media, const void *start, u64 bytes);
void morsel_media_fence(const struct morsel_media *media);
void morsel_media_store(const struct morsel_media *media, u64 *word, u64 value);
void morsel_media_set_size(const struct morsel_media *media, struct morsel_inode *inode, u64 size);
void morsel_media_read(const struct morsel_media *media, u32 record, void *buffer, u32 limit);
int morsel_media_change(struct morsel_media *media, struct morsel_item *add, unsigned int nr_add,
			const u32 *drop, unsigned int nr_drop);
void morsel_media_release(struct morsel_media *media, u32 record);
int morsel_media_format(struct morsel_media *media, u64 records, const struct morsel_access *root,
			u64 now);
void morsel_media_close(struct morsel_media *media);

/* signature.c */
bool morsel_super_has_signature(const struct morsel_super *super);
bool morsel_super_is_overwritten(const struct morsel_super *super);
void morsel_media_sign(const struct morsel_media *media, const u8 uuid[MORSEL_UUID_SIZE]);

/* check.c and check_trees.c */

/* What a block is, in report->blocks: 0 if free, else one more than its order, and flags. */
#define MORSEL_BLOCK_ORDER	0x07
#define MORSEL_BLOCK_SHARED	0x08	/* more than one entry points to it */
#define MORSEL_BLOCK_ROOT	0x10
#define MORSEL_BLOCK_LOADED	0x20

#define MORSEL_FAULT_SIZE	128

/**
 * struct morsel_report - what checking finds; zeroed but for @mend, to begin with
 * @media: the device
 * @mend: NULL, or asked at each fault that zeroing one word would remove, with the loss
 *	of what that word holds. If it says true, that is done.
 * @fault: the last fault, in words
 * @word: the one that mending it zeroes, or NULL if it cannot be mended
 * @inode: the record of the last inode whose tree has been looked at
 * @items: the first records of all items but inodes, by owner, kind and name
 * @nr_items: how many
 * @by_inode: by record, for those of inodes
 * @inodes: the records of the inodes that have a path, each after a directory that has it
 * @nr_inodes: how many; the others are orphans
 * @blocks: a byte for each
 * @counts: the frames and tables, each counted once
 * @buffer: room for one item
 */
struct morsel_report {
	struct morsel_media *media;
	bool (*mend)(struct morsel_report *report);
	char fault[MORSEL_FAULT_SIZE];
	u64 *word;
	u32 inode;
	u32 *items;
	u32 nr_items;
	struct morsel_found {
		u32 first_item;	/* in @items */
		u32 nr_items;
		u32 links;	/* names that it has; the root counts as having one */
		u32 mode;	/* zero if it is an orphan */
	} *by_inode;
	u32 *inodes;
	u32 nr_inodes;
	u8 *blocks;
	struct morsel_counts counts;
	char *buffer;
};

int morsel_media_check(struct morsel_media *media, struct morsel_report *report);
void morsel_report_free(struct morsel_report *report);

/* Between the files that check and recover. */
__printf(3, 4) int morsel_report_fault(struct morsel_report *report, u64 *word,
				       const char *format, ...);
int morsel_verify_item(struct morsel_report *report, u32 record, u32 mode);
int morsel_verify_tree(struct morsel_report *report, u32 record);
bool morsel_record_exists(const struct morsel_media *media, u64 record);
u64 morsel_entry_relative(const struct morsel_super *super, u64 entry, unsigned int order);

/* recover.c */

/* @node is in use, and first found in @tree at @index. Provided by the user of tree/. */
void morsel_node_found(struct morsel_tree *tree, u64 index, struct morsel_node node);

void morsel_media_recover(struct morsel_report *report, u64 base);
bool morsel_media_load(struct morsel_report *report, struct morsel_tree *tree);
int morsel_media_trim(struct morsel_tree *tree, const struct morsel_inode *inode);
void morsel_tree_forget(struct morsel_tree *tree);

#endif /* MORSEL_PMEM_MEDIA_H */
