/* SPDX-License-Identifier: MIT */
/* A mounted store: what the module does around tree/, less the VFS and the mappings. */
#ifndef CRASH_STORE_H
#define CRASH_STORE_H

#include "device.h"

#define STORE_RECORDS	(2 * MORSEL_BLOCK_RECORDS)
#define ATTRIBUTE_NAME	"user.one"

struct morsel_owner {
	struct morsel_counts held;
};

struct inode {
	u32 records[MORSEL_NR_KINDS];	/* by kind, but for the names */
	u32 names[NR_NAMES];
	struct morsel_inode *saved;
	struct morsel_tree tree;
	struct morsel_owner owner;
	u64 reserved_end;
	bool may_share;
};

extern struct store {
	struct morsel_media media;
	struct inode inodes[NR_FILES];
	bool is_live;
} store;

static inline u64 pages_for(u64 bytes)
{
	return (bytes + PAGE - 1) / PAGE;
}

/* blocks.c */
void blocks_init(const struct morsel_survey *survey);
u64 blocks_number(u64 entry);
bool blocks_is_free(u64 block);
void blocks_pin(struct morsel_node frame);
void blocks_destroy(void);

/* mount.c */
struct morsel_media store_media(void);
void store_bind(struct inode *inode, u32 record);
void store_read_items(struct morsel_survey *survey, struct inode *inodes, struct view *view);
bool store_mount(enum place place, u64 *blocks_read);
void store_forget(void);

/* inspect.c */
void store_inspect(struct view *seen);

/* frames.c */
unsigned int inode_height(struct inode *inode, u64 index);
u64 *inode_get_frame(struct inode *inode, u64 index);
void inode_unshare_leaf(struct inode *inode, u64 index);
void inode_write(struct inode *inode, u64 *frame, u64 offset, const void *data, u64 length);

#endif /* CRASH_STORE_H */
