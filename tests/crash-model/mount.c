// SPDX-License-Identifier: MIT
/* Mounting, after kernel/pmem/mount.c and load.c, and morsel_recover(). */
#include "store.h"

struct store store;

struct morsel_media store_media(void)
{
	return (struct morsel_media){ (void *)device.words, DEVICE_BLOCKS, device.must_flush };
}

void store_bind(struct inode *inode, u32 record)
{
	inode->records[MORSEL_ITEM_INODE] = record;
	inode->saved = morsel_media_inode(&store.media, record);
	inode->reserved_end = inode->saved->reserved_end;
	inode->tree = (struct morsel_tree){
		.media_root = &inode->saved->root, .owner = &inode->owner,
		.must_flush = device.must_flush,
	};
}

static struct morsel_access access_of(struct morsel_survey *survey, u32 inode)
{
	struct morsel_access access;

	morsel_media_read(survey->media, survey->items[survey->by_inode[inode].first_item], &access,
			  sizeof(access));
	check(access.uid >= ROOT && access.uid < NR_FILES, "inode %u is foreign", inode);
	return access;
}

static enum name name_of(const char *text)
{
	enum name name;

	for (name = 0; name < NR_NAMES; name++)
		if (!strcmp(text, view_name(name)))
			return name;
	fail("the name \"%s\" is foreign", text);
}

static void read_item(struct morsel_survey *survey, u32 item, enum ino file, struct inode *inode,
		      struct view *view)
{
	const struct morsel_record *at = morsel_media_record(survey->media, item);
	char *data = survey->buffer;
	enum name name;

	memset(data, 0, PAGE + sizeof(ATTRIBUTE_NAME));
	morsel_media_read(survey->media, item, data, at->length);
	if (at->kind == MORSEL_ITEM_NAME) {
		name = name_of(data + sizeof(u32));
		inode->names[name] = item;
		view->names[file][name] = access_of(survey, *(u32 *)data).uid;
		return;
	}
	inode->records[at->kind] = item;
	if (at->kind == MORSEL_ITEM_ACCESS)
		return;
	check(at->kind == MORSEL_ITEM_ATTRIBUTE && !strcmp(data, ATTRIBUTE_NAME),
	      "the item at record %u is foreign", item);
	memmove(data, data + sizeof(ATTRIBUTE_NAME), PAGE);
	view->files[file].attribute = view_contents(data);
	view->files[file].attribute_length = at->length - sizeof(ATTRIBUTE_NAME);
}

/* Note the records of all that has a path in @inodes, which are zeroed, and the rest in @view. */
void store_read_items(struct morsel_survey *survey, struct inode *inodes, struct view *view)
{
	u32 i, j;

	memset(view, 0, sizeof(*view));
	for (i = 0; i < survey->nr_inodes; i++) {
		const struct morsel_found *found = &survey->by_inode[survey->inodes[i]];
		struct morsel_access access = access_of(survey, survey->inodes[i]);
		struct inode *inode = &inodes[access.uid];

		check(!view->files[access.uid].mode, "file %u is there twice", access.uid);
		view->files[access.uid].mode = access.mode;
		inode->records[MORSEL_ITEM_INODE] = survey->inodes[i];
		for (j = 0; j < found->nr_items; j++)
			read_item(survey, survey->items[found->first_item + j], access.uid, inode,
				  view);
	}
}

static void inode_recover(struct inode *inode, bool crashed)
{
	u64 size = inode->saved->size, index = size / PAGE, last = MORSEL_LAST_INDEX;

	check_equal(morsel_media_trim(&inode->tree, inode->saved), 0);
	while (crashed && index <= last &&
	       (index = morsel_tree_seek(&inode->tree, index, last, true)) <= last) {
		char *page = (char *)morsel_table_slots(morsel_tree_find(&inode->tree, index, 0));
		u64 start = index == size / PAGE ? size % PAGE : 0;

		if (memcmp(page + start, view_zeroes, PAGE - start))
			inode_write(inode, inode_get_frame(inode, index), start, view_zeroes,
				    PAGE - start);
		index++;
	}
}

static void load(struct morsel_survey *survey, bool crashed)
{
	struct inode *inode, *end = store.inodes + NR_FILES;
	struct view unused;

	store_read_items(survey, store.inodes, &unused);
	for (inode = store.inodes; inode < end; inode++) {
		if (!inode->records[MORSEL_ITEM_INODE])
			continue;
		store_bind(inode, inode->records[MORSEL_ITEM_INODE]);
		inode->may_share = morsel_media_load(survey, &inode->tree);
	}
	for (inode = store.inodes; inode < end; inode++)
		if (inode->saved)
			inode_recover(inode, crashed);
}

/* Returns false if the device holds no store. Sets a bit in @blocks_read for each in use. */
bool store_mount(enum place place, u64 *blocks_read)
{
	struct morsel_survey survey = { 0 };
	struct morsel_super *super;
	u64 block;
	int err;

	device_place(place);
	store = (struct store){ .media = store_media(), .is_live = true };
	super = store.media.super;
	*blocks_read = 1;
	err = morsel_media_check(&store.media, &survey);
	if (err == -EMEDIUMTYPE)
		return false;
	check(!err, "the check fails: %s", survey.fault);
	for (block = 1; block < DEVICE_BLOCKS; block++)
		if (survey.blocks[block] || block <= super->records_used / MORSEL_BLOCK_RECORDS)
			*blocks_read |= 1ULL << block;

	blocks_init(&survey);
	morsel_media_recover(&survey, device.base);
	load(&survey, super->in_use);
	morsel_media_store(&store.media, &super->in_use, true);
	morsel_survey_free(&survey);
	return true;
}

/* The part of unmounting that leaves the device alone. */
void store_forget(void)
{
	struct inode *inode;

	store.is_live = false;
	for (inode = store.inodes; inode < store.inodes + NR_FILES; inode++) {
		if (inode->saved)
			morsel_tree_forget(&inode->tree);
		check_equal(inode->owner.held.frames, 0);
		check_equal(inode->owner.held.tables, 0);
	}
	blocks_destroy();
	morsel_media_close(&store.media);
}
