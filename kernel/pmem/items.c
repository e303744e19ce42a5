// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Changing what a store keeps beside its trees. A change writes new items that are born
 * in the next generation and marks old ones to die in it, none of which shows yet. One
 * store to the superblock then starts that generation.
 */
#include "pmem/media.h"

/* Kept from changes that only add, so that a full store can still rename and chmod. */
#define SPARE_RECORDS	8

void morsel_media_flush(const struct morsel_media *media, const void *start, u64 bytes)
{
	if (media->must_flush)
		morsel_flush(start, bytes);
}

/* What has been flushed is durable before any later store is. */
void morsel_media_fence(const struct morsel_media *media)
{
	if (media->must_flush)
		morsel_fence();
	barrier();
}

void morsel_media_store(const struct morsel_media *media, u64 *word, u64 value)
{
	if (READ_ONCE(*word) == value)
		return;
	barrier();
	WRITE_ONCE(*word, value);
	morsel_media_flush(media, word, sizeof(*word));
	morsel_media_fence(media);
}

/* Before evicting what a lower @size cuts off; after filling what a higher one takes in. */
void morsel_media_set_size(const struct morsel_media *media, struct morsel_inode *inode, u64 size)
{
	/* Or a crash would leave what is cut off reserved. */
	if (size < inode->size)
		morsel_media_store(media, &inode->reserved_end, 0);
	morsel_media_store(media, &inode->size, size);
}

/* Copy the item at @record, or its first @limit bytes. */
void morsel_media_read(const struct morsel_media *media, u32 record, void *buffer, u32 limit)
{
	const struct morsel_record *at = morsel_media_record(media, record);
	u32 left = at->length < limit ? at->length : limit;
	char *to = buffer;

	for (; left > MORSEL_RECORD_DATA; left -= MORSEL_RECORD_DATA) {
		memcpy(to, at->data, MORSEL_RECORD_DATA);
		to += MORSEL_RECORD_DATA;
		at = morsel_media_record(media, at->next);
	}
	memcpy(to, at->data, left);
}

static u32 records_for(u32 length)
{
	return length ? (length - 1) / MORSEL_RECORD_DATA + 1 : 1;
}

/* Have @needed free records among the used ones, whose word "born" is zero on the device. */
static int records_prepare(struct morsel_media *media, u64 needed)
{
	struct morsel_super *super = media->super;

	while (media->free_records + super->records_used < super->records + needed) {
		u64 block = 1 + super->records_used / MORSEL_BLOCK_RECORDS;

		if (!morsel_media_is_readable(media, block))
			return -EIO;
		memset(morsel_media_block(media, block), 0, MORSEL_BLOCK_SIZE);
		morsel_media_flush(media, morsel_media_block(media, block), MORSEL_BLOCK_SIZE);
		morsel_media_fence(media);
		morsel_media_store(media, &super->records_used,
				   super->records_used + MORSEL_BLOCK_RECORDS);
	}
	return 0;
}

/* The first that is free. */
static u32 record_take(struct morsel_media *media)
{
	u32 record;

	while (!~media->taken[media->first_free])
		media->first_free++;
	record = media->first_free * 64 + __builtin_ctzll(~media->taken[media->first_free]);
	media->taken[record / 64] |= 1ULL << record % 64;
	media->free_records--;
	return record;
}

/* Free the records of an item that does not exist, or is an orphan's. Fence before reuse. */
void morsel_media_release(struct morsel_media *media, u32 record)
{
	struct morsel_record *first = morsel_media_record(media, record);
	u32 count = records_for(first->length);

	WRITE_ONCE(first->born, 0);
	morsel_media_flush(media, first, sizeof(first->born));
	for (media->free_records += count; count--;) {
		media->taken[record / 64] &= ~(1ULL << record % 64);
		if (media->first_free > record / 64)
			media->first_free = record / 64;
		record = morsel_media_record(media, record)->next;
	}
}

static u8 item_byte(const struct morsel_item *item, u32 at)
{
	if (at < item->head_length)
		return ((const u8 *)item->head)[at];
	at -= item->head_length;
	return at < item->tail_length ? ((const u8 *)item->tail)[at] : 0;
}

static void item_write(struct morsel_media *media, struct morsel_item *item, u64 generation)
{
	u32 length = item->head_length + item->tail_length, at = 0, record, i;

	item->record = record_take(media);
	for (record = item->record; record; at += MORSEL_RECORD_DATA) {
		struct morsel_record *to = morsel_media_record(media, record);

		record = at + MORSEL_RECORD_DATA < length ? record_take(media) : 0;
		to->died = 0;
		to->next = record;
		to->length = length;
		to->owner = item->owner;
		to->kind = item->kind;
		for (i = 0; i < MORSEL_RECORD_DATA; i++)
			to->data[i] = item_byte(item, at + i);
		if (!at)
			WRITE_ONCE(to->born, generation);
		morsel_media_flush(media, to, sizeof(*to));
	}
}

/**
 * morsel_media_change() - add some items and drop others, all or none across a crash
 * @media: the store
 * @add: items of at most MORSEL_MAX_ITEM bytes
 * @nr_add: how many
 * @drop: first records of items; zeroes are skipped
 * @nr_drop: how many
 *
 * Return: 0 once the change is durable, or -ENOSPC or -EIO with nothing changed.
 */
int morsel_media_change(struct morsel_media *media, struct morsel_item *add, unsigned int nr_add,
			const u32 *drop, unsigned int nr_drop)
{
	u64 generation = media->super->generation + 1, needed = 0, freed = 0;
	unsigned int i;

	for (i = 0; i < nr_add; i++)
		needed += records_for(add[i].head_length + add[i].tail_length);
	for (i = 0; i < nr_drop; i++)
		freed += drop[i] ? records_for(morsel_media_record(media, drop[i])->length) : 0;
	if (needed + (needed > freed ? SPARE_RECORDS : 0) > media->free_records)
		return -ENOSPC;
	if (records_prepare(media, needed))
		return -EIO;

	for (i = 0; i < nr_add; i++) {
		if (!add[i].owner && add[i].kind != MORSEL_ITEM_INODE)
			add[i].owner = add[i - 1].record;
		item_write(media, &add[i], generation);
	}
	for (i = 0; i < nr_drop; i++) {
		u64 *died = &morsel_media_record(media, drop[i])->died;

		if (drop[i]) {
			WRITE_ONCE(*died, generation);
			morsel_media_flush(media, died, sizeof(*died));
		}
	}
	morsel_media_fence(media);
	morsel_media_store(media, &media->super->generation, generation);

	for (i = 0; i < nr_drop; i++)
		if (drop[i])
			morsel_media_release(media, drop[i]);
	morsel_media_fence(media);
	return 0;
}

/**
 * morsel_media_format() - make an empty store; the magic number goes first and comes last
 * @media: the device, whose size is at most MORSEL_MAX_BLOCKS
 * @records: how many, in whole blocks that leave some of the device
 * @root: the root directory's
 * @now: its times
 *
 * Return: 0, -ENOMEM or -EIO.
 */
int morsel_media_format(struct morsel_media *media, u64 records, const struct morsel_access *root,
			u64 now)
{
	struct morsel_inode inode = { .times = { now, now, now } };
	struct morsel_item items[] = {
		{ .kind = MORSEL_ITEM_INODE, .head = &inode, .head_length = sizeof(inode) },
		{ .kind = MORSEL_ITEM_ACCESS, .head = root, .head_length = sizeof(*root) },
	};
	struct morsel_super *super = media->super;
	int err;

	/* One word will do for the two records. */
	media->taken = morsel_zalloc(sizeof(u64));
	if (!media->taken)
		return -ENOMEM;
	media->taken[0] = 1;
	media->free_records = records - 1;

	morsel_media_store(media, &super->magic, 0);
	memset(super, 0, MORSEL_BLOCK_SIZE);
	super->version = MORSEL_VERSION;
	super->blocks = media->size;
	super->records = records;
	morsel_media_flush(media, super, MORSEL_BLOCK_SIZE);
	err = morsel_media_change(media, items, 2, NULL, 0);
	if (!err)
		morsel_media_store(media, &super->magic, MORSEL_MAGIC);
	morsel_media_close(media);
	return err;
}

/* Free what morsel_media_check() has left in @media. */
void morsel_media_close(struct morsel_media *media)
{
	morsel_free(media->taken);
	media->taken = NULL;
	media->first_free = 0;
}
