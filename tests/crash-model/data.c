// SPDX-License-Identifier: MIT
/* The calls that change trees: what each means to a user, and where it enters the module. */
#include <linux/falloc.h>

#include "calls.h"

/* Within one page, which is no hole afterwards. */
void model_write(enum ino file, u64 at, const void *data, u64 length)
{
	struct file_view *view = &model.new.files[file];
	u64 page[MORSEL_SLOTS];

	memcpy(page, view_page(view, at / PAGE) ?: view_zeroes, PAGE);
	memcpy((char *)page + at % PAGE, data, length);
	view_set_page(view, at / PAGE, page);
}

static u64 *writable_frame(enum ino file, u64 index)
{
	struct morsel_node frame = morsel_tree_find(&file_morsel(file)->tree, index, 0);

	check(frame.entry & MORSEL_ENTRY_WRITE, "frame %#llx stays read-only", index);
	return morsel_table_slots(frame);
}

/* What a write fault asks of the morsel. @use adds to that. */
u64 *fault_in(enum ino file, u64 index, unsigned int use)
{
	struct morsel_lock lock;

	morsel_lock(&lock, file_morsel(file), index, index, MORSEL_SHARED);
	check_equal(PTR_ERR_OR_ZERO(morsel_populate(&lock, NULL, index, MORSEL_TO_WRITE | use,
						    NULL)), 0);
	morsel_unlock(&lock);
	return writable_frame(file, index);
}

static void allocate(enum ino file, int mode, u64 start, u64 end)
{
	struct file *open = &store.files[file]->file;

	check_equal(open->f_op->fallocate(open, mode, start, end - start), 0);
}

static void request_huge(enum ino file, unsigned int command, void *arg)
{
	const struct morselfs_request *request = morselfs_huge_requests;

	while (request->command != command)
		request++;
	check_equal(request->run(&store.files[file]->file, arg), 0);
}

/* A write fault, with no write to follow. */
void call_touch(enum ino file, u64 index)
{
	model_write(file, index * PAGE, view_zeroes, 0);
	call_begin(0);
	fault_in(file, index, 0);
	call_end();
}

/* Within one page. */
void call_write(enum ino file, u64 at, u64 length)
{
	struct kiocb iocb = { &store.files[file]->file, at };
	u64 data[MORSEL_SLOTS];
	struct iov_iter from = { (char *)data, length };

	call_fill(data, length);
	model_write(file, at, data, length);
	model.new.files[file].size = max(model.new.files[file].size, at + length);
	call_begin(MAY_TEAR);
	check_equal(iocb.ki_filp->f_op->write_iter(&iocb, &from), length);
	writable_frame(file, at / PAGE);
	call_end();
}

/* Store a word through a mapping, and msync() the first @pages. */
void call_store_and_sync(enum ino file, u64 index, u64 pages)
{
	u64 word;

	call_fill(&word, sizeof(word));
	model_write(file, index * PAGE, &word, sizeof(word));
	call_begin(MAY_TEAR);
	morsel_mark_written(file_morsel(file), MORSEL_FLUSH_DUE);
	*fault_in(file, index, 0) = word;
	check_equal(morsel_sync(file_morsel(file), 0, pages - 1), 0);
	call_end();
}

static void model_zero(enum ino file, u64 from, u64 to)
{
	if (from < to && view_page(&model.new.files[file], from / PAGE))
		model_write(file, from, view_zeroes, to - from);
}

static void model_clear(enum ino file, u64 start, u64 end)
{
	u64 head_end = min(ALIGN(start, PAGE), end);
	u64 tail_start = max(ALIGN_DOWN(end, PAGE), head_end);

	model_zero(file, start, head_end);
	model_zero(file, tail_start, end);
	if (head_end < tail_start)
		view_punch(&model.new.files[file], head_end / PAGE, tail_start / PAGE - 1);
}

/* The module must take the given @path, so that a scenario covers what it means to. */
void call_punch(enum ino file, u64 start, u64 end, enum eviction path)
{
	model_clear(file, start, end);
	call_begin(MAY_TEAR);
	store.revoked = 0;
	allocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, end);
	check_equal(store.revoked & MORSEL_IN_PLACE ? IN_PLACE :
		    store.revoked & MORSEL_LEAVES ? DETACHED : NOT_EVICTED, path);
	call_end();
}

void call_resize(enum ino file, u64 size)
{
	if (size <= model.new.files[file].size)
		model_clear(file, size, MORSEL_MAX_LENGTH);
	model.new.files[file].size = size;
	call_begin(0);
	check_equal(morselfs_resize(file_vfs(file), size), 0);
	call_end();
}

/* @mode is that of fallocate(). */
void call_reserve(enum ino file, u64 first, u64 last, int mode)
{
	u64 index;

	for (index = first; index <= last; index++)
		model_write(file, index * PAGE, view_zeroes, 0);
	if (!(mode & FALLOC_FL_KEEP_SIZE))
		model.new.files[file].size = max(model.new.files[file].size, (last + 1) * PAGE);
	call_begin(0);
	allocate(file, mode, first * PAGE, (last + 1) * PAGE);
	call_end();
}

void call_clone(enum ino to, u64 to_first, enum ino from, u64 from_first, u64 length)
{
	struct file_view source = model.new.files[from], *view = &model.new.files[to];
	u64 count = PFN_UP(length), i;

	view_punch(view, to_first, to_first + count - 1);
	for (i = 0; i < source.nr_pages; i++)
		if (source.pages[i].index - from_first < count)
			view_set_page(view, source.pages[i].index - from_first + to_first,
				      source.pages[i].contents);
	view->size = max(view->size, to_first * PAGE + length);
	call_begin(0);
	check_equal(morsel_clone(file_morsel(to), to_first * PAGE, file_morsel(from),
				 from_first * PAGE, length, NULL, 0), 0);
	call_end();
}

/* From now on the file gets huge leaves. */
void call_set_huge(enum ino file)
{
	struct morsel_huge_arg arg = { .size = sizeof(arg), .mode = MORSEL_HUGE_ALWAYS };

	request_huge(file, MORSEL_IOC_SET_HUGE, &arg);
}

static void model_fill_huge(enum ino file, u64 first)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(blocks_huge_run); i++)
		model_write(file, (first + blocks_huge_run[i]) * PAGE, view_zeroes, 0);
	store.huge_leaves = 0;
}

/* The 2 MiB at @first are a hole. If a racer fills part of it, small frames do for the rest. */
void call_populate_huge(enum ino file, u64 first)
{
	unsigned int i;

	model_fill_huge(file, first);
	call_begin(0);
	for (i = 0; i < ARRAY_SIZE(blocks_huge_run); i++)
		fault_in(file, first + blocks_huge_run[i], 0);
	check(store.huge_leaves, "a fault brings no huge leaf");
	call_end();
}

/* The file ends at @first, where a huge leaf would start. */
void call_append_huge(enum ino file, u64 first, u64 length)
{
	model_fill_huge(file, first);
	call_write(file, first * PAGE, length);
	check_equal(store.huge_leaves, 1);
}

/* The leaf table at @first has no frames but those of blocks_huge_run. */
void call_collapse(enum ino file, u64 first)
{
	struct morsel_collapse_arg arg = {
		.size = sizeof(arg), .start = first * PAGE, .length = MORSEL_SLOTS * PAGE,
	};

	model_fill_huge(file, first);
	call_begin(0);
	request_huge(file, MORSEL_IOC_COLLAPSE, &arg);
	check_equal(arg.leaves, 1);
	call_end();
}
