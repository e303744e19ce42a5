// SPDX-License-Identifier: MIT
/* The calls that change items, after kernel/fs/dir.c and save.c. */
#include "calls.h"

static void change(struct morsel_item *add, unsigned int nr_add, const u32 *drop,
		   unsigned int nr_drop)
{
	check_equal(morsel_media_change(&store.media, add, nr_add, drop, nr_drop), 0);
}

static struct morsel_item item_of(enum ino file, u32 kind, const void *data, u32 length)
{
	return (struct morsel_item){
		kind, store.inodes[file].records[MORSEL_ITEM_INODE], data, length
	};
}

static struct morsel_item name_item(enum ino dir, enum name name, enum ino file)
{
	struct morsel_item item = item_of(dir, MORSEL_ITEM_NAME,
					  &store.inodes[file].records[MORSEL_ITEM_INODE],
					  sizeof(u32));

	item.tail = view_name(name);
	item.tail_length = strlen(item.tail);
	return item;
}

/* An orphan. DIR is a directory, and the others are files. */
void call_tmpfile(enum ino file)
{
	u32 mode = file == DIR ? MORSEL_TYPE_DIRECTORY | 0755 : MORSEL_TYPE_FILE | 0644;
	struct morsel_access access = { mode, file };
	struct morsel_inode saved = { 0 };
	struct morsel_item items[] = {
		item_of(file, MORSEL_ITEM_INODE, &saved, sizeof(saved)),
		item_of(file, MORSEL_ITEM_ACCESS, &access, sizeof(access)),
	};

	model.new.files[file] = (struct file_view){ .mode = mode };
	call_begin(0);
	change(items, 2, NULL, 0);
	store_bind(&store.inodes[file], items[0].record);
	store.inodes[file].records[MORSEL_ITEM_ACCESS] = items[1].record;
	call_end();
}

void call_link(enum ino dir, enum name name, enum ino file)
{
	struct morsel_item item = name_item(dir, name, file);

	model.new.names[dir][name] = file;
	call_begin(0);
	change(&item, 1, NULL, 0);
	store.inodes[dir].names[name] = item.record;
	call_end();
}

void call_create(enum ino dir, enum name name, enum ino file)
{
	call_tmpfile(file);
	call_link(dir, name, file);
}

/* The inode stays, as if it were open, until call_destroy(). */
void call_unlink(enum ino dir, enum name name)
{
	model.new.names[dir][name] = NO_FILE;
	call_begin(0);
	change(NULL, 0, &store.inodes[dir].names[name], 1);
	store.inodes[dir].names[name] = 0;
	call_end();
}

void call_rename(enum ino dir, enum name name, enum ino new_dir, enum name new_name,
		 bool exchange)
{
	u32 *old = &store.inodes[dir].names[name], *new = &store.inodes[new_dir].names[new_name];
	enum ino file = model.new.names[dir][name], other = model.new.names[new_dir][new_name];
	struct morsel_item items[] = {
		name_item(new_dir, new_name, file), name_item(dir, name, other)
	};
	u32 drop[] = { *old, *new };

	model.new.names[new_dir][new_name] = file;
	model.new.names[dir][name] = exchange ? other : NO_FILE;
	call_begin(0);
	change(items, 1 + exchange, drop, ARRAY_SIZE(drop));
	*new = items[0].record;
	*old = items[1].record;
	call_end();
}

static void replace_item(enum ino file, struct morsel_item *item, bool add)
{
	u32 *record = &store.inodes[file].records[item->kind];

	call_begin(0);
	change(item, add, record, 1);
	*record = item->record;
	call_end();
}

void call_chmod(enum ino file, u32 permissions)
{
	u32 *mode = &model.new.files[file].mode;
	struct morsel_access access = { (*mode & MORSEL_TYPE_MASK) | permissions, file };
	struct morsel_item item = item_of(file, MORSEL_ITEM_ACCESS, &access, sizeof(access));

	*mode = access.mode;
	replace_item(file, &item, true);
}

/* A @length of 0 removes it. */
void call_set_attribute(enum ino file, u32 length)
{
	struct morsel_item item = item_of(file, MORSEL_ITEM_ATTRIBUTE, ATTRIBUTE_NAME,
					  sizeof(ATTRIBUTE_NAME));
	u64 value[MORSEL_SLOTS] = { 0 };

	call_fill(value, length);
	item.tail = value;
	item.tail_length = length;
	model.new.files[file].attribute = length ? view_contents(value) : NULL;
	model.new.files[file].attribute_length = length;
	replace_item(file, &item, length);
}

/* As morselfs_evict_inode() with an orphan. */
void call_destroy(enum ino file)
{
	struct inode *inode = &store.inodes[file];

	inode->tree.must_flush = false;
	morsel_tree_evict(&inode->tree, 0, MORSEL_LAST_INDEX, false);
	if (inode->records[MORSEL_ITEM_ATTRIBUTE])
		call_set_attribute(file, 0);
	change(NULL, 0, inode->records, ARRAY_SIZE(inode->records));
	*inode = (struct inode){ 0 };
}
