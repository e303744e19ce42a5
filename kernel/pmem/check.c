// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checking a store: its superblock, its records, and the directories that they make up. */
#include "pmem/media.h"

/* The part of an item that tells it from others of its kind and owner. */
#define KEY_SIZE	(sizeof(u32) + MORSEL_MAX_NAME + 2)

/* Returns -EUCLEAN, or -EAGAIN if the fault has been mended by zeroing @word. */
int morsel_report_fault(struct morsel_report *report, u64 *word, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(report->fault, sizeof(report->fault), format, arguments);
	va_end(arguments);
	report->word = word;
	if (!word || !report->mend || !report->mend(report))
		return -EUCLEAN;
	morsel_media_store(report->media, word, 0);
	return -EAGAIN;
}

/* A fault that goes with the item at @record. */
static int item_fault(struct morsel_report *report, u32 record, const char *what)
{
	u64 *born = &morsel_media_record(report->media, record)->born;

	return morsel_report_fault(report, record == MORSEL_ROOT_RECORD ? NULL : born,
				   "record %u: %s", record, what);
}

static int check_super(struct morsel_report *report)
{
	struct morsel_media *media = report->media;
	const struct morsel_super *super = media->super;
	const char *what = NULL;

	if (!media->size || !morsel_media_is_readable(media, 0))
		return morsel_report_fault(report, NULL, "the superblock cannot be read");
	if (super->magic != MORSEL_MAGIC) {
		morsel_report_fault(report, NULL, "it holds no morselfs");
		return -EMEDIUMTYPE;
	}
	if (super->version != MORSEL_VERSION || super->features) {
		morsel_report_fault(report, NULL, "format %u, features %#x, needs a later release",
				    super->version, super->features);
		return -EOPNOTSUPP;
	}
	if (morsel_super_is_overwritten(super)) {
		morsel_report_fault(report, NULL,
				    "it holds no morselfs since it was wiped or overwritten");
		return -EMEDIUMTYPE;
	}

	if (super->blocks > media->size || super->blocks > MORSEL_MAX_BLOCKS)
		what = "more blocks than the device has";
	else if (super->records % MORSEL_BLOCK_RECORDS || super->records > MORSEL_MAX_RECORDS ||
		 morsel_media_first_block(media) > super->blocks)
		what = "a wrong number of records";
	else if (super->records_used % MORSEL_BLOCK_RECORDS || !super->records_used ||
		 super->records_used > super->records)
		what = "a wrong number of used records";
	else if (super->generation > MORSEL_MAX_GENERATION)
		what = "a wrong generation";
	else if (super->base & ~MORSEL_ENTRY_ADDRESS)
		what = "a wrong base address";
	return what ? morsel_report_fault(report, NULL, "the superblock has %s", what) : 0;
}

/* Whether @record, which is among the used ones, is the first of an item that exists. */
bool morsel_record_exists(const struct morsel_media *media, u64 record)
{
	const struct morsel_record *at = morsel_media_record(media, record);
	u64 generation = media->super->generation;

	return record && at->born && at->born <= generation && (!at->died || at->died > generation);
}

static bool is_inode(const struct morsel_media *media, u32 record)
{
	return record < media->super->records_used && morsel_record_exists(media, record) &&
	       morsel_media_record(media, record)->kind == MORSEL_ITEM_INODE;
}

/* Mark the records of an item as taken. False if its chain is broken, or another's. */
static bool claim_chain(struct morsel_media *media, u32 record)
{
	u32 left = morsel_media_record(media, record)->length;

	for (;;) {
		if (media->taken[record / 64] & 1ULL << record % 64)
			return false;
		media->taken[record / 64] |= 1ULL << record % 64;
		media->free_records--;
		if (left <= MORSEL_RECORD_DATA)
			return true;
		left -= MORSEL_RECORD_DATA;
		record = morsel_media_record(media, record)->next;
		if (record >= media->super->records_used ||
		    morsel_media_record(media, record)->born)
			return false;
	}
}

/* One lost directory leaves any number of these, too many to start over after each. */
static int stray_fault(struct morsel_report *report, u32 record, const char *what)
{
	int err = item_fault(report, record, what);

	return err == -EAGAIN ? 0 : err;
}

static int check_record(struct morsel_report *report, u32 record)
{
	const struct morsel_record *at = morsel_media_record(report->media, record);

	if (!at->kind || at->kind >= MORSEL_NR_KINDS)
		return item_fault(report, record, "unknown kind");
	if (at->length > MORSEL_MAX_ITEM || !claim_chain(report->media, record))
		return item_fault(report, record, "wrong length, or broken chain");
	if (at->kind == MORSEL_ITEM_INODE)
		return at->length == sizeof(struct morsel_inode) && !at->owner ? 0 :
		       item_fault(report, record, "wrong length or owner for an inode");
	if (!is_inode(report->media, at->owner))
		return stray_fault(report, record, "its owner is no inode");
	report->items[report->nr_items++] = record;
	return 0;
}

static int check_records(struct morsel_report *report)
{
	struct morsel_media *media = report->media;
	u64 used = media->super->records_used, record;
	int err = 0;

	for (record = 0; record < used; record += MORSEL_BLOCK_RECORDS) {
		if (!morsel_media_is_readable(media, 1 + record / MORSEL_BLOCK_RECORDS))
			return morsel_report_fault(report, NULL, "record %llu cannot be read",
						   record);
		cond_resched();
	}
	for (record = 1; !err && record < used; record++) {
		if (morsel_record_exists(media, record))
			err = check_record(report, record);
		cond_resched();
	}
	return err;
}

static const char *item_key(const struct morsel_media *media, u32 record, char key[KEY_SIZE])
{
	u32 kind = morsel_media_record(media, record)->kind;

	memset(key, 0, KEY_SIZE);
	if (kind == MORSEL_ITEM_NAME || kind == MORSEL_ITEM_ATTRIBUTE)
		morsel_media_read(media, record, key, KEY_SIZE - 1);
	return kind == MORSEL_ITEM_NAME ? key + sizeof(u32) : key;
}

static int item_compare(const void *left, const void *right, const void *media)
{
	u32 a = *(const u32 *)left, b = *(const u32 *)right;
	const struct morsel_record *x = morsel_media_record(media, a);
	const struct morsel_record *y = morsel_media_record(media, b);
	char keys[2][KEY_SIZE];

	cond_resched();
	if (x->owner != y->owner)
		return x->owner < y->owner ? -1 : 1;
	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	return strcmp(item_key(media, a, keys[0]), item_key(media, b, keys[1]));
}

static int index_items(struct morsel_report *report)
{
	u32 *items = report->items, i;

	morsel_sort(items, report->nr_items, sizeof(*items), item_compare, report->media);
	for (i = 0; i < report->nr_items; i++) {
		struct morsel_found *owner;

		if (i && !item_compare(&items[i - 1], &items[i], report->media))
			return item_fault(report, items[i], "its owner has that item twice");
		owner = &report->by_inode[morsel_media_record(report->media, items[i])->owner];
		if (!owner->nr_items++)
			owner->first_item = i;
	}
	return 0;
}

/* The item of @inode at @position, if it is of @kind; else 0. */
static u32 item_at(struct morsel_report *report, u32 inode, u32 position, u32 kind)
{
	const struct morsel_found *found = &report->by_inode[inode];
	u32 record = position < found->nr_items ? report->items[found->first_item + position] : 0;

	return record && morsel_media_record(report->media, record)->kind == kind ? record : 0;
}

/* One more name, the item at @name, leads to @inode. */
static int reach_inode(struct morsel_report *report, u32 inode, u32 name)
{
	struct morsel_access access = { 0 };
	struct morsel_found *found;
	u32 record;

	if (!is_inode(report->media, inode))
		return item_fault(report, name, "names no inode");
	found = &report->by_inode[inode];
	if (found->links++)
		return (found->mode & MORSEL_TYPE_MASK) != MORSEL_TYPE_DIRECTORY ? 0 :
		       item_fault(report, name, "a second name for a directory");

	record = item_at(report, inode, 0, MORSEL_ITEM_ACCESS);
	if (!record)
		return item_fault(report, inode, "an inode without a mode");
	morsel_media_read(report->media, record, &access, sizeof(access));
	found->mode = access.mode;
	if ((access.mode & MORSEL_TYPE_MASK) == MORSEL_TYPE_LINK &&
	    !item_at(report, inode, 1, MORSEL_ITEM_TARGET))
		return item_fault(report, inode, "a symbolic link without a target");
	report->inodes[report->nr_inodes++] = inode;
	return 0;
}

static int check_inode(struct morsel_report *report, u32 inode)
{
	const struct morsel_found *found = &report->by_inode[inode];
	u32 i;
	int err = 0;

	for (i = 0; !err && i < found->nr_items; i++) {
		u32 record = report->items[found->first_item + i], child;

		err = morsel_verify_item(report, record, found->mode);
		if (!err && item_at(report, inode, i, MORSEL_ITEM_NAME)) {
			morsel_media_read(report->media, record, &child, sizeof(child));
			err = reach_inode(report, child, record);
		}
		cond_resched();
	}
	return err ?: morsel_verify_tree(report, inode);
}

static int check_paths(struct morsel_report *report)
{
	int err = reach_inode(report, MORSEL_ROOT_RECORD, MORSEL_ROOT_RECORD);
	u32 i;

	if (!err && (report->by_inode[MORSEL_ROOT_RECORD].mode & MORSEL_TYPE_MASK) !=
		    MORSEL_TYPE_DIRECTORY)
		return item_fault(report, MORSEL_ROOT_RECORD, "the root is no directory");
	for (i = 0; !err && i < report->nr_inodes; i++)
		err = check_inode(report, report->inodes[i]);

	/* An orphan is an empty directory at most. */
	for (i = 0; !err && i < report->nr_items; i++) {
		u32 record = report->items[i];
		const struct morsel_record *at = morsel_media_record(report->media, record);

		if (at->kind == MORSEL_ITEM_NAME && !report->by_inode[at->owner].links)
			err = stray_fault(report, record, "a name that no path leads to");
		cond_resched();
	}
	return err;
}

static int report_alloc(struct morsel_report *report)
{
	struct morsel_media *media = report->media;
	u64 used = media->super->records_used;

	media->taken = morsel_zalloc((media->super->records / 64 + 1) * sizeof(u64));
	report->items = morsel_zalloc(used * sizeof(*report->items));
	report->by_inode = morsel_zalloc(used * sizeof(*report->by_inode));
	report->inodes = morsel_zalloc(used * sizeof(*report->inodes));
	report->blocks = morsel_zalloc(media->super->blocks);
	report->buffer = morsel_zalloc(MORSEL_MAX_ITEM + 1);
	if (!media->taken || !report->items || !report->by_inode || !report->inodes ||
	    !report->blocks || !report->buffer)
		return -ENOMEM;
	media->taken[0] = 1;
	media->free_records = media->super->records - 1;
	return 0;
}

/**
 * morsel_media_check() - find out what a store holds, and whether that is sound
 * @media: the device; afterwards for morsel_media_close(), whatever the result
 * @report: for the findings; afterwards for morsel_report_free(), likewise
 *
 * Return: 0 or -ENOMEM; or with @report->fault set, -EMEDIUMTYPE if this is no store,
 * -EOPNOTSUPP for a later format, -EUCLEAN for a fault, or -EAGAIN for one that has been
 * mended, after which checking must start over. Other mends let it go on, and then 0 leaves
 * findings that are good for nothing until it has started over too.
 */
int morsel_media_check(struct morsel_media *media, struct morsel_report *report)
{
	report->media = media;
	return check_super(report) ?: report_alloc(report) ?: check_records(report) ?:
	       index_items(report) ?: check_paths(report);
}

void morsel_report_free(struct morsel_report *report)
{
	morsel_free(report->items);
	morsel_free(report->by_inode);
	morsel_free(report->inodes);
	morsel_free(report->blocks);
	morsel_free(report->buffer);
	*report = (struct morsel_report){ .mend = report->mend };
}
