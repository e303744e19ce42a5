/* SPDX-License-Identifier: GPL-2.0 */
/* The descriptor of an interface, and its batches of I/O. */
#ifndef MORSEL_BATCH_VECTOR_H
#define MORSEL_BATCH_VECTOR_H

#include "batch/interface.h"
#include "fs/fs.h"

struct io_uring_cmd;

/**
 * struct morselfs_interface - constant but for @mm, and on cache lines of its own
 * @mm: what populates and evicts
 * @file: the morsel, held
 * @vector: one page that user space maps
 * @backing: held, or NULL
 * @backing_offset: where page 0 lies in it
 */
struct morselfs_interface {
	struct morsel_interface mm;
	struct file *file;
	u64 *vector;
	struct file *backing;
	loff_t backing_offset;
} ____cacheline_aligned;

#define MORSELFS_BATCH_FLAGS	(MORSEL_BATCH_RELEASE | MORSEL_BATCH_STRICT)

/* export.c */
struct file *morsel_export_open(struct file *source);

/* vector.c */
int morselfs_batch_end(struct morselfs_interface *interface, u32 flags, unsigned int failed);
struct file *morselfs_interface_open(struct file *file, int backing, u64 backing_offset);

/* backing.c */
int morselfs_backing_io(struct morselfs_interface *interface, const struct morsel_batch_arg *arg,
			bool write, struct io_uring_cmd *cmd);

#endif /* MORSEL_BATCH_VECTOR_H */
