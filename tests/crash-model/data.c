// SPDX-License-Identifier: MIT
/* The calls that change trees. */
#include "calls.h"

#define MAX_LENGTH	((MORSEL_LAST_INDEX + 1) * PAGE)

static u64 min(u64 a, u64 b)
{
	return a < b ? a : b;
}

static u64 max(u64 a, u64 b)
{
	return a > b ? a : b;
}

static void set_size(struct inode *inode, u64 size)
{
	morsel_media_set_size(&store.media, inode->saved, size);
}

void inode_set_reserved_end(struct inode *inode, u64 end)
{
	morsel_media_store(&store.media, &inode->saved->reserved_end, end);
	inode->reserved_end = end;
}

/* Within one page, which is no hole afterwards. */
void model_write(enum ino file, u64 at, const void *data, u64 length)
{
	struct file_view *view = &model.new.files[file];
	u64 page[MORSEL_SLOTS];

	memcpy(page, view_page(view, at / PAGE) ?: view_zeroes, PAGE);
	memcpy((char *)page + at % PAGE, data, length);
	view_set_page(view, at / PAGE, page);
}

/* A write fault, with no write to follow. */
void call_touch(enum ino file, u64 index)
{
	model_write(file, index * PAGE, view_zeroes, 0);
	call_begin(0);
	inode_get_frame(&store.inodes[file], index);
	call_end();
}

/* Within one page. */
void call_write(enum ino file, u64 at, u64 length)
{
	struct inode *inode = &store.inodes[file];
	u64 size = inode->saved->size, data[MORSEL_SLOTS];

	call_fill(data, length);
	model_write(file, at, data, length);
	model.new.files[file].size = max(size, at + length);
	call_begin(MAY_TEAR);
	inode_write(inode, inode_get_frame(inode, at / PAGE), at % PAGE, data, length);
	if (at + length > size)
		set_size(inode, at + length);
	call_end();
}

static void model_zero(enum ino file, u64 from, u64 to)
{
	if (from < to && view_page(&model.new.files[file], from / PAGE))
		model_write(file, from, view_zeroes, to - from);
}

static u64 *get_partial(struct inode *inode, u64 from, u64 to)
{
	if (from >= to || !morsel_tree_find(&inode->tree, from / PAGE, 0).entry)
		return NULL;
	return inode_get_frame(inode, from / PAGE);
}

static void clear_range(enum ino file, u64 start, u64 end, bool truncate)
{
	u64 head_end = min(pages_for(start) * PAGE, end);
	u64 tail_start = max(end / PAGE * PAGE, head_end);
	u64 first = head_end / PAGE, after = tail_start / PAGE, *head, *tail;
	struct inode *inode = &store.inodes[file];

	model_zero(file, start, head_end);
	model_zero(file, tail_start, end);
	if (first < after)
		view_punch(&model.new.files[file], first, after - 1);
	call_begin(truncate ? 0 : MAY_TEAR);

	head = get_partial(inode, start, head_end);
	tail = get_partial(inode, tail_start, end);
	if (first < after && inode->may_share && first % MORSEL_SLOTS)
		inode_unshare_leaf(inode, first);
	if (first < after && inode->may_share && after % MORSEL_SLOTS)
		inode_unshare_leaf(inode, after);
	if (truncate)
		set_size(inode, start);
	if (head)
		inode_write(inode, head, start % PAGE, view_zeroes, head_end - start);
	if (tail)
		inode_write(inode, tail, 0, view_zeroes, end - tail_start);
	if (first < after)
		morsel_tree_evict(&inode->tree, first, after - 1, false);
	if (truncate)
		inode_set_reserved_end(inode, min(inode->reserved_end, first));
	call_end();
}

void call_punch(enum ino file, u64 start, u64 end)
{
	clear_range(file, start, end, false);
}

void call_resize(enum ino file, u64 size)
{
	model.new.files[file].size = size;
	if (size <= store.inodes[file].saved->size) {
		clear_range(file, size, MAX_LENGTH, true);
		return;
	}
	call_begin(0);
	set_size(&store.inodes[file], size);
	call_end();
}

void call_reserve(enum ino file, u64 first, u64 last, bool keep_size)
{
	struct inode *inode = &store.inodes[file];
	u64 size = inode->saved->size, index;

	for (index = first; index <= last; index++)
		model_write(file, index * PAGE, view_zeroes, 0);
	if (!keep_size)
		model.new.files[file].size = max(size, (last + 1) * PAGE);
	call_begin(0);

	if (keep_size && last >= max(pages_for(size), inode->reserved_end))
		inode_set_reserved_end(inode, last + 1);
	check_equal(morsel_tree_grow(&inode->tree, inode_height(inode, last)), 0);
	for (index = first; index <= last; index++)
		if (!morsel_tree_find(&inode->tree, index, 0).entry)
			inode_get_frame(inode, index);
	set_size(inode, model.new.files[file].size);
	call_end();
}

void call_clone(enum ino to, u64 to_first, enum ino from, u64 from_first, u64 length)
{
	struct file_view source = model.new.files[from], *view = &model.new.files[to];
	struct inode *inode = &store.inodes[to];
	struct morsel_clone clone = {
		.to = &inode->tree, .from = &store.inodes[from].tree,
		.to_first = to_first, .from_first = from_first, .count = pages_for(length),
		.height = inode_height(inode, to_first + pages_for(length) - 1),
	};
	u64 end = to_first * PAGE + length, i;

	view_punch(view, to_first, to_first + clone.count - 1);
	for (i = 0; i < source.nr_pages; i++)
		if (source.pages[i].index - from_first < clone.count)
			view_set_page(view, source.pages[i].index - from_first + to_first,
				      source.pages[i].contents);
	view->size = max(view->size, end);
	call_begin(0);

	inode->may_share = true;
	store.inodes[from].may_share = true;
	check_equal(morsel_clone_prepare(&clone) ?: morsel_clone_commit(&clone), 0);
	set_size(inode, view->size);
	call_end();
}
