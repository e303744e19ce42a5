// SPDX-License-Identifier: MIT
/*
 * The race that morsel_tree_flush() is for. One thread fills a hole and is held at each
 * point in turn. Another writes to that page or the next through a mapping with MAP_SYNC,
 * flushes what it wrote, and counts on it.
 */
#include "scenarios.h"

static u64 racer_index;
static bool has_raced;

static void racer(void)
{
	struct morsel_tree *tree = &file_morsel(F)->tree;
	struct morsel_node frame = morsel_tree_find(tree, racer_index, 0);
	u64 word, *page;

	call_fill(&word, sizeof(word));
	model_write(F, racer_index * PAGE, &word, sizeof(word));
	call_begin(MAY_TEAR);
	/* If the MMU lets it write, the module never hears of it. */
	page = frame.entry & MORSEL_ENTRY_WRITE ? morsel_table_slots(frame) :
						  fault_in(F, racer_index, MORSEL_SMALL);
	*page = word;
	morsel_tree_persist(tree, page, sizeof(word));
	call_end_page(F, racer_index);
	has_raced = true;
}

/* The file has a frame at 0 from when it had @old_pages, unless that is 0. Now it has @pages. */
static bool race(unsigned int variant, u64 old_pages, u64 pages, u64 index,
		 void (*fill)(enum ino, u64))
{
	call_format();
	call_create(ROOT, NAME_A, F);
	if (old_pages) {
		call_resize(F, old_pages * PAGE);
		call_touch(F, 0);
	}
	call_resize(F, pages * PAGE);
	if (fill == call_populate_huge)
		call_set_huge(F);
	session_crash_from_here();

	racer_index = (index + variant % 2) % pages;
	has_raced = false;
	device_hold(variant / 2, racer);
	fill(F, index);
	device_hold(0, NULL);
	check(has_raced || variant, "there is no point at which to hold a thread");
	return has_raced;
}

bool race_for_frame(unsigned int variant)
{
	return race(variant, LEAF, LEAF, 15, call_touch);
}

bool race_for_table(unsigned int variant)
{
	return race(variant, MIDDLE, MIDDLE, 9 * LEAF, call_touch);
}

bool race_for_upper_tables(unsigned int variant)
{
	return race(variant, UPPER, UPPER, 9 * MIDDLE, call_touch);
}

bool race_for_root_frame(unsigned int variant)
{
	return race(variant, 0, 1, 0, call_touch);
}

bool race_for_root_table(unsigned int variant)
{
	return race(variant, 0, LEAF, 15, call_touch);
}

bool race_for_higher_root(unsigned int variant)
{
	return race(variant, 1, 2 * LEAF, LEAF - 1, call_touch);
}

bool race_for_huge_leaf(unsigned int variant)
{
	return race(variant, 0, MIDDLE, 9 * LEAF, call_populate_huge);
}
