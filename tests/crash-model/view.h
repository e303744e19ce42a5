/* SPDX-License-Identifier: MIT */
/* What a store holds as its users see it, and what a crash may make of that. */
#ifndef CRASH_VIEW_H
#define CRASH_VIEW_H

#include "check.h"
#include "pmem/media.h"

#define PAGE		((u64)MORSEL_BLOCK_SIZE)
#define MAX_PAGES	12

/* An inode has its number for a uid, by which it is known after a crash. */
enum ino { NO_FILE, ROOT, DIR, F, G, H, NR_FILES };
enum name { NAME_A, NAME_B, NAME_C, NAME_LONG, NR_NAMES };

struct file_view {
	u32 mode;
	u32 attribute_length;
	const u64 *attribute;		/* from view_contents(), or NULL */
	u64 size;
	u64 nr_pages;
	struct {
		u64 index;
		const u64 *contents;	/* from view_contents() */
	} pages[MAX_PAGES];
};

/* No padding, as it is hashed. */
struct view {
	enum ino names[NR_FILES][NR_NAMES];
	struct file_view files[NR_FILES];
};

enum leeway {
	/* A page is written in place, so that each word is old or new by itself. */
	MAY_TEAR = 1,
	MAY_BE_NO_STORE = 2,
};

/* @old is acknowledged, and @new is under way. */
struct expectation {
	struct view old, new;
	u64 leeway;
};

extern const u64 view_zeroes[MORSEL_SLOTS];

static inline u64 hash_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

u64 hash_words(u64 hash, const void *start, u64 bytes);
const u64 *view_contents(const void *page);
const char *view_name(enum name name);
enum name view_name_of(const char *text);
const u64 *view_page(const struct file_view *file, u64 index);
void view_set_page(struct file_view *file, u64 index, const u64 *contents);
void view_punch(struct file_view *file, u64 first, u64 last);
unsigned int view_links(const struct view *view, enum ino file);
void view_judge(const struct view *seen, const struct expectation *expectation);

#endif /* CRASH_VIEW_H */
