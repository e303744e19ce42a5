// SPDX-License-Identifier: MIT
/* Editing the unmounted morselfs on $MORSELFS_PMEM, to reach states that take long or a reboot. */
#include <unistd.h>

#include "pmem/media.h"
#include "image.h"
#include "pmem.h"

#define DISTANCE	(4 * GIB)

struct image {
	int device;
	struct morsel_super super;
	u64 next_block;
};

static void image_read(struct image *image, void *data, size_t bytes, off_t offset)
{
	if (pread(image->device, data, bytes, offset) != (ssize_t)bytes)
		die("cannot read the device: %m");
}

static void image_write(struct image *image, const void *data, size_t bytes, off_t offset)
{
	if (pwrite(image->device, data, bytes, offset) != (ssize_t)bytes)
		die("cannot write the device: %m");
}

static struct image image_open(void)
{
	struct image image = { .device = pmem_open() };

	image_read(&image, &image.super, sizeof(image.super), 0);
	if (image.super.magic != MORSEL_MAGIC || image.super.in_use)
		die("the device holds no morselfs that was unmounted");
	return image;
}

static void image_close(struct image *image)
{
	image_write(image, &image->super, sizeof(image->super), 0);
	if (fsync(image->device) || close(image->device))
		die("cannot write the device: %m");
}

/* Write a node of @order with @frames under it, and return its entry. */
static u64 write_node(struct image *image, unsigned int order, u64 frames)
{
	u64 offset, slots[MORSEL_SLOTS];

	if (!frames)
		return order >= 2 ? image->super.absent[order - 2] : 0;
	offset = image->next_block++ << MORSEL_BLOCK_SHIFT;
	if (!order)
		return morsel_entry_writable((image->super.base + offset) | MORSEL_FRAME_BITS);

	for (unsigned int i = 0; i < MORSEL_SLOTS; i++) {
		u64 span = morsel_order_frames(order - 1), part = frames < span ? frames : span;

		slots[i] = write_node(image, order - 1, part);
		frames -= part;
	}
	image_write(image, slots, sizeof(slots), offset);
	return (image->super.base + offset) | MORSEL_TABLE_BITS;
}

/*
 * Populate the only file, which is all holes, as a boot would have done that had the device
 * at another address. Mounting reads no frame, so only the tables are written. Returns how many.
 */
size_t image_populate_elsewhere(ino_t inode)
{
	off_t offset = MORSEL_BLOCK_SIZE + inode * sizeof(struct morsel_record) +
		       offsetof(struct morsel_record, data);
	struct image image = image_open();
	u64 first = morsel_media_first_block(&(struct morsel_media){ .super = &image.super });
	struct morsel_inode saved;
	struct morsel_node root;
	u64 frames;

	image_read(&image, &saved, sizeof(saved), offset);
	frames = saved.size >> MORSEL_BLOCK_SHIFT;
	image.super.base += DISTANCE;
	image.next_block = first;
	root.order = morsel_order_for(frames);
	root.entry = write_node(&image, root.order, frames);
	saved.root = morsel_root_pack(root);
	image_write(&image, &saved, sizeof(saved), offset);
	image_close(&image);
	return image.next_block - first - frames;
}

/* This word is all that tells an idle store whose power was cut from one that was unmounted. */
void image_mark_crashed(void)
{
	struct image image = image_open();

	image.super.in_use = true;
	image_close(&image);
}
