// SPDX-License-Identifier: MIT
/* Reading a store that has just been mounted, the way the MMU would, and doing its sums. */
#include "store.h"

/* The first records of an inode's items. */
struct items {
	u32 records[MORSEL_NR_KINDS];	/* by kind, but for the names */
	u32 names[NR_NAMES];
};

struct walk {
	struct file_view *file;
	struct morsel_counts held;
	u64 end;			/* of what the file may have */
	u64 holders[DEVICE_BLOCKS];
};

static struct morsel_access access_of(struct morsel_report *report, u32 inode)
{
	struct morsel_access access;

	morsel_media_read(report->media, report->items[report->by_inode[inode].first_item], &access,
			  sizeof(access));
	check(access.uid >= ROOT && access.uid < NR_FILES, "inode %u is foreign", inode);
	return access;
}

static void read_item(struct morsel_report *report, u32 item, enum ino file, struct items *inode,
		      struct view *view)
{
	const struct morsel_record *at = morsel_media_record(report->media, item);
	char *data = report->buffer;
	enum name name;

	memset(data, 0, PAGE + sizeof(ATTRIBUTE_NAME));
	morsel_media_read(report->media, item, data, at->length);
	if (at->kind == MORSEL_ITEM_NAME) {
		name = view_name_of(data + sizeof(u32));
		inode->names[name] = item;
		view->names[file][name] = access_of(report, *(u32 *)data).uid;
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
static void read_items(struct morsel_report *report, struct items *inodes, struct view *view)
{
	u32 i, j;

	memset(view, 0, sizeof(*view));
	for (i = 0; i < report->nr_inodes; i++) {
		const struct morsel_found *found = &report->by_inode[report->inodes[i]];
		struct morsel_access access = access_of(report, report->inodes[i]);
		struct items *inode = &inodes[access.uid];

		check(!view->files[access.uid].mode, "file %u is there twice", access.uid);
		view->files[access.uid].mode = access.mode;
		inode->records[MORSEL_ITEM_INODE] = report->inodes[i];
		for (j = 0; j < found->nr_items; j++)
			read_item(report, report->items[found->first_item + j], access.uid, inode,
				  view);
	}
}

/* The same records, as mounting has left them in memory. */
static struct items loaded_items(const struct host *host)
{
	struct items items = { 0 };
	enum name name;

	if (!host)
		return items;
	memcpy(items.records, host->info.saved->records, sizeof(host->info.saved->records));
	items.records[MORSEL_ITEM_ATTRIBUTE] = host->attribute;
	for (name = 0; name < NR_NAMES; name++)
		items.names[name] = host->names[name].d_time;
	return items;
}

static u64 holders_of(struct morsel_node node)
{
	/* The top bit says that a leaf table is exposed. */
	return node.order > 1 ? 1 : (*morsel_node_state(node) << 1 >> 1) + 1;
}

/* Only the @first visit to a table counts for those under it. */
static void walk_node(struct walk *walk, struct morsel_node node, u64 index, bool first,
		      bool shared)
{
	u64 *holders = &walk->holders[blocks_number(node.entry)], i;
	const u64 *slots = morsel_table_slots(node);
	u64 absent = node.order ? morsel_absent[node.order - 1] : 0;

	check(node.entry & MORSEL_ENTRY_PRESENT, "entry %#llx is still relative", node.entry);
	*holders += first;
	shared |= holders_of(node) > 1;
	if (!node.order) {
		check(!(node.entry & MORSEL_ENTRY_UNFLUSHED), "frame %#llx is still fresh", index);
		check(!shared || !(node.entry & MORSEL_ENTRY_WRITE),
		      "frame %#llx is shared and writable", index);
		check(index < walk->end, "frame %#llx lies past the end", index);
		view_set_page(walk->file, index, slots);
		walk->held.frames++;
		return;
	}
	walk->held.tables++;
	for (i = 0; i < MORSEL_SLOTS; i++)
		if (slots[i] != absent)
			walk_node(walk, (struct morsel_node){ slots[i], node.order - 1 },
				  index + i * morsel_order_frames(node.order - 1), *holders == 1,
				  shared);
}

static void walk_inode(struct walk *walk, struct inode *inode, struct file_view *file)
{
	struct morsel_inode *saved = morsel_media_inode(&store.pmem.media, inode->i_ino);
	struct morsel *morsel = morselfs_morsel(inode);

	file->size = saved->size;
	if (!morsel)
		return;
	check_equal(inode->i_size, saved->size);
	walk->file = file;
	walk->held = (struct morsel_counts){ 0 };
	walk->end = PFN_UP(file->size);
	if (walk->end < saved->reserved_end)
		walk->end = saved->reserved_end;
	if (saved->root)
		walk_node(walk, morsel_tree_root(&morsel->tree), 0, true, false);
	check_equal(morsel->owner.frames, walk->held.frames);
	check_equal(morsel->owner.tables, walk->held.tables);
}

static void check_blocks(const struct walk *walk, const struct morsel_report *report)
{
	u64 block, used = 0;

	for (block = morsel_media_first_block(&store.pmem.media); block < DEVICE_BLOCKS; block++) {
		struct morsel_node node = {
			device.base + block * PAGE, (report->blocks[block] & MORSEL_BLOCK_ORDER) - 1
		};

		check(blocks_is_free(block) == !walk->holders[block], "block %llu is %s", block,
		      walk->holders[block] ? "both free and in use" : "lost");
		if (walk->holders[block])
			check_equal(holders_of(node), walk->holders[block]);
		used += !!walk->holders[block];
	}
	check_equal(report->counts.frames + report->counts.tables, used);
}

static u64 records_for(u64 bytes)
{
	return (bytes + MORSEL_RECORD_DATA - 1) / MORSEL_RECORD_DATA;
}

/* What is free if no orphan is left, and no part of any item. */
static u64 free_records(const struct view *view)
{
	u64 count = STORE_RECORDS - 1;
	enum name name;
	enum ino file;

	for (file = ROOT; file < NR_FILES; file++) {
		const struct file_view *at = &view->files[file];

		if (at->mode)
			count -= 2;
		if (at->attribute)
			count -= records_for(sizeof(ATTRIBUTE_NAME) + at->attribute_length);
		for (name = 0; name < NR_NAMES; name++)
			if (view->names[file][name])
				count -= records_for(sizeof(u32) + strlen(view_name(name)));
	}
	return count;
}

void store_inspect(struct view *seen)
{
	struct morsel_media media = store_media();
	struct items inodes[NR_FILES] = { 0 };
	struct morsel_report report = { 0 };
	struct walk walk = { 0 };
	enum ino file;

	check(!morsel_media_check(&media, &report), "the check fails after recovery: %s",
	      report.fault);
	check(!memcmp(media.super + 1, view_zeroes, PAGE - sizeof(*media.super)),
	      "the rest of block 0 is not zero");
	read_items(&report, inodes, seen);
	for (file = ROOT; file < NR_FILES; file++) {
		struct items loaded = loaded_items(store.files[file]);

		check(!memcmp(&loaded, &inodes[file], sizeof(loaded)),
		      "file %u has other items than mounting found", file);
		if (store.files[file])
			walk_inode(&walk, file_vfs(file), &seen->files[file]);
	}
	check_blocks(&walk, &report);
	check_equal(media.free_records, free_records(seen));
	check_equal(store.pmem.media.free_records, media.free_records);
	check_equal(store.pmem.media.taken[0], media.taken[0]);
	morsel_report_free(&report);
	morsel_media_close(&media);
}
