// SPDX-License-Identifier: MIT
/* The model, which knows nothing of trees or records, and the rules for a crash. */
#include "view.h"

#define MAX_CONTENTS	4096

const u64 view_zeroes[MORSEL_SLOTS];

u64 hash_words(u64 hash, const void *start, u64 bytes)
{
	const u64 *word = start;

	for (; bytes; bytes -= sizeof(*word))
		hash = hash_mix(hash + 1, *word++);
	return hash;
}

/* A lasting copy of @page. Equal pages get the same one. */
const u64 *view_contents(const void *page)
{
	static u64 *known[MAX_CONTENTS], count;
	const u64 *words = page;
	u64 at = 0, i;

	for (i = 0; i < MORSEL_SLOTS; i += MORSEL_SLOTS / 8)
		at = hash_mix(at, words[i]);
	for (at %= MAX_CONTENTS; known[at]; at = (at + 1) % MAX_CONTENTS)
		if (!memcmp(known[at], page, PAGE))
			return known[at];
	check(++count < MAX_CONTENTS, "too many different pages; raise MAX_CONTENTS");
	known[at] = malloc(PAGE);
	return memcpy(known[at], page, PAGE);
}

const char *view_name(enum name name)
{
	static const char longest[MORSEL_MAX_NAME + 1] = { [0 ... MORSEL_MAX_NAME - 1] = 'l' };
	static const char * const names[NR_NAMES] = { "a", "b", "c", longest };

	return names[name];
}

enum name view_name_of(const char *text)
{
	enum name name;

	for (name = 0; name < NR_NAMES; name++)
		if (!strcmp(text, view_name(name)))
			return name;
	fail("the name \"%s\" is foreign", text);
}

/* NULL for a hole. */
const u64 *view_page(const struct file_view *file, u64 index)
{
	u64 i;

	for (i = 0; i < file->nr_pages; i++)
		if (file->pages[i].index == index)
			return file->pages[i].contents;
	return NULL;
}

void view_punch(struct file_view *file, u64 first, u64 last)
{
	u64 i = file->nr_pages;

	while (i--)
		if (file->pages[i].index >= first && file->pages[i].index <= last)
			file->pages[i] = file->pages[--file->nr_pages];
}

void view_set_page(struct file_view *file, u64 index, const u64 *contents)
{
	view_punch(file, index, index);
	check(file->nr_pages < MAX_PAGES, "too many pages in a file; raise MAX_PAGES");
	file->pages[file->nr_pages].index = index;
	file->pages[file->nr_pages++].contents = view_contents(contents);
}

unsigned int view_links(const struct view *view, enum ino file)
{
	unsigned int dir, name, links = file == ROOT;

	for (dir = 0; dir < NR_FILES; dir++)
		for (name = 0; name < NR_NAMES; name++)
			links += view->names[dir][name] == file;
	return links;
}

static bool same_namespace(const struct view *seen, const struct view *view)
{
	enum ino file;

	for (file = ROOT; file < NR_FILES; file++) {
		const struct file_view *a = &seen->files[file], *b = &view->files[file];

		if (view_links(view, file) && (a->mode != b->mode || a->attribute != b->attribute ||
					       a->attribute_length != b->attribute_length))
			return false;
	}
	return !memcmp(seen->names, view->names, sizeof(seen->names));
}

/*
 * Up to the lower of the two sizes a page is old or new. From there to the end of the
 * file it goes with the size. Past the end it is zero, as the file may grow over it.
 */
static void judge_page(const struct file_view *seen, const struct file_view *old,
		       const struct file_view *new, u64 index, u64 leeway)
{
	const u64 *is = view_page(seen, index), *was = view_page(old, index);
	const u64 *will = view_page(new, index);
	u64 lower = old->size < new->size ? old->size : new->size, at = index * PAGE, i;
	bool size_is_new = seen->size == new->size, all_old = true, all_new = true;

	if (at >= lower && at < seen->size)
		check(!is == !(size_is_new ? will : was),
		      "page %#llx is a %s, which does not go with the size", index,
		      is ? "frame" : "hole");
	check(!is == !was || !is == !will, "page %#llx is a %s that it never was", index,
	      is ? "frame" : "hole");
	if (is == was && is == will && at + PAGE <= seen->size)
		return;

	is = is ?: view_zeroes;
	was = was ?: view_zeroes;
	will = will ?: view_zeroes;
	for (i = 0; i < MORSEL_SLOTS; i++, at += sizeof(u64)) {
		bool is_old = is[i] == was[i], is_new = is[i] == will[i];

		if (at >= seen->size) {
			check(!is[i], "byte %#llx, past the end, holds %#llx", at, is[i]);
			continue;
		}
		check(at < lower ? is_old || is_new : size_is_new ? is_new : is_old,
		      "byte %#llx holds %#llx; old is %#llx and new %#llx", at, is[i], was[i],
		      will[i]);
		all_old &= is_old;
		all_new &= is_new;
	}
	check(all_old || all_new || leeway & MAY_TEAR, "page %#llx is torn", index);
}

static void judge_file(const struct file_view *seen, const struct file_view *old,
		       const struct file_view *new, u64 leeway)
{
	u64 i;

	check(seen->size == old->size || seen->size == new->size,
	      "the size is %llu; old is %llu and new %llu", seen->size, old->size, new->size);
	for (i = 0; i < seen->nr_pages; i++)
		judge_page(seen, old, new, seen->pages[i].index, leeway);
	for (i = 0; i < old->nr_pages; i++)
		if (!view_page(seen, old->pages[i].index))
			judge_page(seen, old, new, old->pages[i].index, leeway);
	for (i = 0; i < new->nr_pages; i++)
		if (!view_page(seen, new->pages[i].index))
			judge_page(seen, old, new, new->pages[i].index, leeway);
}

/* Fail unless a crash may leave what has been @seen. */
void view_judge(const struct view *seen, const struct expectation *expectation)
{
	const struct view *old = &expectation->old, *new = &expectation->new;
	enum ino file;

	check(same_namespace(seen, old) || same_namespace(seen, new),
	      "the names, modes and attributes are neither the old nor the new ones");
	for (file = ROOT; file < NR_FILES; file++)
		if (view_links(seen, file))
			judge_file(&seen->files[file],
				   &(view_links(old, file) ? old : new)->files[file],
				   &(view_links(new, file) ? new : old)->files[file],
				   expectation->leeway);
}
