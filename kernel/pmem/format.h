/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a persistent store keeps on its device. docs/format.md is the specification. */
#ifndef MORSEL_PMEM_FORMAT_H
#define MORSEL_PMEM_FORMAT_H

#include "tree/share.h"

#define MORSEL_MAGIC		0x73666c6573726f6dULL	/* "morselfs" */
#define MORSEL_VERSION		1

#define MORSEL_BLOCK_SHIFT	12
#define MORSEL_BLOCK_SIZE	(1U << MORSEL_BLOCK_SHIFT)

#define MORSEL_UUID_SIZE	16
#define MORSEL_LABEL_SIZE	48
#define MORSEL_SIGNATURE_WORDS	456

/* Block 0. */
struct morsel_super {
	u64 magic;
	u32 version;
	u32 features;		/* none yet; a reader refuses those it does not know */
	u64 blocks;
	u64 records;		/* from block 1 on, in whole blocks */
	u64 unused[4];
	/* These change, each by one store. */
	u64 generation;		/* of the last change to the items */
	u64 records_used;	/* those from here on are free, whatever they hold */
	u64 base;		/* the physical address of block 0 that entries go by */
	u64 absent[2];		/* what they have for an absent table of orders 2 and 3 */
	u64 in_use;		/* mounted, or not unmounted */
	/* The first release left all these zero. */
	u64 is_signed;		/* it has been given a UUID and the signature */
	u64 spare;
	u8 uuid[MORSEL_UUID_SIZE];
	char label[MORSEL_LABEL_SIZE];		/* padded with zeroes, if there is room */
	u64 more_spare[32];
	u64 signature[MORSEL_SIGNATURE_WORDS];	/* from an MBR's first entry to the end */
};

_Static_assert(sizeof(struct morsel_super) == MORSEL_BLOCK_SIZE, "the superblock is block 0");

#define MORSEL_MAX_BLOCKS	(1ULL << 40)
#define MORSEL_MAX_RECORDS	(1ULL << 28)
#define MORSEL_MAX_GENERATION	(1ULL << 62)

/*
 * An item is a string of bytes in a chain of records. It exists if it was @born, and
 * has not @died, in a generation up to that of the store.
 */
#define MORSEL_RECORD_DATA	96

struct morsel_record {
	u64 born;		/* zero unless this is the first record of an item */
	u64 died;		/* or zero */
	u32 next;		/* in the chain, if the item needs one */
	u32 length;		/* of the item */
	u32 owner;		/* the record of its inode; zero in that one */
	u32 kind;
	u8 data[MORSEL_RECORD_DATA];
};

#define MORSEL_BLOCK_RECORDS	(MORSEL_BLOCK_SIZE / sizeof(struct morsel_record))

/* Record 0 is never used. */
#define MORSEL_ROOT_RECORD	1

enum morsel_kind {
	MORSEL_ITEM_INODE = 1,	/* struct morsel_inode */
	MORSEL_ITEM_ACCESS,	/* struct morsel_access; every inode has one */
	MORSEL_ITEM_TARGET,	/* of a symbolic link */
	MORSEL_ITEM_ACL,	/* as in the attribute system.posix_acl_access */
	MORSEL_ITEM_DEFAULT_ACL,
	MORSEL_ITEM_ATTRIBUTE,	/* its name, a zero byte, and its value */
	MORSEL_ITEM_NAME,	/* in a directory: the u32 record of an inode, then the name */
	MORSEL_NR_KINDS
};

#define MORSEL_MAX_NAME		255
#define MORSEL_MAX_TARGET	4095
#define MORSEL_MAX_VALUE	65536
#define MORSEL_MAX_ITEM		(MORSEL_MAX_NAME + 1 + MORSEL_MAX_VALUE)

/* The one item that changes in place, a word at a time. */
struct morsel_inode {
	u64 root;		/* as in struct morsel_tree */
	u64 size;
	u64 reserved_end;	/* if past the size, frames up to this index stay */
	u64 address;
	u64 times[3];		/* access, modification, change: signed, in ns since 1970 */
	u64 huge;		/* a hint; one that is not known counts as zero */
	u64 promises;		/* of enum morsel_promise */
	u64 unused[3];
};

/* The numbers are Linux's. */
struct morsel_access {
	u32 mode;
	u32 uid;
	u32 gid;
	u32 device;
};

#define MORSEL_TYPE_MASK	0170000
#define MORSEL_TYPE_FILE	0100000
#define MORSEL_TYPE_DIRECTORY	0040000
#define MORSEL_TYPE_LINK	0120000

/*
 * Entries are as in arch/x86/entry.h. One that is not present, and not zero, has its block's offset
 * in the place of a physical address. It is valid wherever the device lies.
 */

#endif /* MORSEL_PMEM_FORMAT_H */
