/* SPDX-License-Identifier: MIT */
/* A mounted store: the module's own structures, and what the model keeps beside them. */
#ifndef CRASH_STORE_H
#define CRASH_STORE_H

#include "huge/huge.h"
#include "pmem/pmem.h"

#include "device.h"

#define STORE_RECORDS	(2 * MORSEL_BLOCK_RECORDS)
#define ATTRIBUTE_NAME	"user.one"

/* An inode, which is always open. */
struct host {
	struct morselfs_inode info;
	struct file file;
	struct dentry self;
	struct dentry names[NR_NAMES];	/* in it; negative ones have no d_time */
	u32 attribute;			/* its record, or 0 */
};

extern struct store {
	struct super_block sb;
	struct morselfs_super super;
	struct morsel_pmem pmem;
	struct host *files[NR_FILES];
	unsigned int revoked;		/* the flags of the last revocation */
	unsigned int huge_leaves;	/* that have been allocated */
} store;

static inline struct inode *file_vfs(enum ino file)
{
	return &store.files[file]->info.vnode.vfs;
}

static inline struct morsel *file_morsel(enum ino file)
{
	return store.files[file]->info.morsel;
}

/* blocks.c. The device is too small for the 512 frames of a huge leaf, so three stand for all. */
extern const u64 blocks_huge_run[3];

void blocks_init(const struct morsel_report *report);
u64 blocks_number(u64 entry);
bool blocks_is_free(u64 block);
void blocks_pin(struct morsel_node frame);

/* inodes.c */
void inode_evict(enum ino file);

/* mount.c */
struct morsel_media store_media(void);
bool store_mount(enum place place, u64 *blocks_read);
void store_forget(void);

/* inspect.c */
void store_inspect(struct view *seen);

#endif /* CRASH_STORE_H */
