// SPDX-License-Identifier: MIT
/* Each scenario sets a store up, and then makes the calls that are crashed. */
#include <linux/falloc.h>

#include "scenarios.h"

#define SHORT_WRITE	24

/* Across two lines. */
static void write_into(enum ino file, u64 index)
{
	call_write(file, index * PAGE + 56, SHORT_WRITE);
}

static void fill_page(enum ino file, u64 index)
{
	call_write(file, index * PAGE, PAGE);
}

/* F is "a" and G is "b". */
static void two_files(void)
{
	call_format();
	call_create(ROOT, NAME_A, F);
	call_create(ROOT, NAME_B, G);
}

/* Two leaf tables' worth, with frames in different lines of the first. */
static void fill_leaves(enum ino file)
{
	fill_page(file, 0);
	fill_page(file, 20);
	fill_page(file, LEAF + 1);
	call_resize(file, 2 * LEAF * PAGE);
}

static void snapshot(void)
{
	two_files();
	fill_leaves(F);
	call_clone(G, 0, F, 0, 2 * LEAF * PAGE);
}

static void format_rubbish(void)
{
	session_crash_from_here();
	call_format();
}

static void format_store(void)
{
	two_files();
	fill_page(F, 1);
	call_unmount();
	session_crash_from_here();
	call_format();
}

static void create(void)
{
	call_format();
	session_crash_from_here();
	call_create(ROOT, NAME_A, DIR);
	call_create(DIR, NAME_LONG, F);
}

static void link_and_unlink(void)
{
	two_files();
	call_tmpfile(H);
	fill_page(H, 1);
	session_crash_from_here();
	call_link(ROOT, NAME_LONG, F);
	call_unlink(ROOT, NAME_A);
	call_link(ROOT, NAME_A, H);
	call_unlink(ROOT, NAME_LONG);
}

static void rename_across(void)
{
	two_files();
	call_create(ROOT, NAME_C, DIR);
	session_crash_from_here();
	call_rename(ROOT, NAME_A, DIR, NAME_LONG, false);
	call_rename(ROOT, NAME_C, ROOT, NAME_A, false);
}

static void rename_replacing(void)
{
	two_files();
	fill_page(F, 0);
	fill_page(G, 1);
	session_crash_from_here();
	call_rename(ROOT, NAME_A, ROOT, NAME_B, false);
	call_destroy(G);
}

static void rename_exchanging(void)
{
	two_files();
	session_crash_from_here();
	call_rename(ROOT, NAME_A, ROOT, NAME_B, true);
}

static void change_mode(void)
{
	two_files();
	session_crash_from_here();
	call_chmod(F, 0600);
	call_chmod(ROOT, 0700);
}

/* The first takes the store into its second block of records. */
static void attributes(void)
{
	two_files();
	call_set_attribute(G, 20 * MORSEL_RECORD_DATA);
	session_crash_from_here();
	call_set_attribute(F, 3 * MORSEL_RECORD_DATA);
	call_set_attribute(F, MORSEL_RECORD_DATA);
	call_set_attribute(G, 0);
	/* The first records of items come back in the middle of one. */
	call_set_attribute(ROOT, 2 * MORSEL_RECORD_DATA);
}

static bool populate(unsigned int order)
{
	u64 pages = morsel_order_frames(order);

	two_files();
	call_resize(F, pages * PAGE);
	session_crash_from_here();
	call_touch(F, pages - 1);
	write_into(F, pages - 1);
	write_into(F, 0);
	return order < MORSEL_MAX_ORDER;
}

static void grow_by_steps(void)
{
	two_files();
	fill_page(F, 0);
	session_crash_from_here();
	write_into(F, 1);
	write_into(F, LEAF);
	write_into(F, MIDDLE);
	write_into(F, UPPER);
}

static void grow_at_once(void)
{
	two_files();
	fill_page(F, 0);
	session_crash_from_here();
	call_resize(F, 2 * UPPER * PAGE);
	call_touch(F, 1);
}

static void append(void)
{
	two_files();
	session_crash_from_here();
	call_write(F, 0, 56);
	call_write(F, 56, SHORT_WRITE);
	call_write(F, PAGE - SHORT_WRITE, SHORT_WRITE);
	call_write(F, PAGE, SHORT_WRITE);
}

static void punch(void)
{
	two_files();
	fill_leaves(F);
	fill_page(F, 1);
	fill_page(F, MIDDLE);
	session_crash_from_here();
	call_punch(F, PAGE - 72, 20 * PAGE + 72, IN_PLACE);
	call_punch(F, LEAF * PAGE, 2 * MIDDLE * PAGE, DETACHED);
	write_into(G, 0);
	call_punch(F, 0, LEAF * PAGE, IN_PLACE);
}

/* Part of a page; a root that is a frame; a leaf table with its frames, and frames of the next. */
static bool punch_in_place(unsigned int is_mapped)
{
	two_files();
	fill_leaves(F);
	fill_page(F, LEAF + 30);
	fill_page(G, 0);
	/* Upper tables that become empty then stay. */
	file_vfs(F)->i_data.is_mapped = is_mapped;
	session_crash_from_here();
	call_punch(F, 56, 56 + SHORT_WRITE, NOT_EVICTED);
	call_punch(G, 0, PAGE, IN_PLACE);
	call_punch(F, 0, (LEAF + 2) * PAGE, IN_PLACE);
	call_punch(F, (LEAF + 2) * PAGE, 2 * LEAF * PAGE, IN_PLACE);
	write_into(G, 0);
	return !is_mapped;
}

static void truncate_file(void)
{
	two_files();
	fill_leaves(F);
	session_crash_from_here();
	call_resize(F, 21 * PAGE - 72);
	call_resize(F, LEAF * PAGE);
	call_resize(F, 0);
	write_into(G, 0);
}

static void reserve(void)
{
	two_files();
	fill_page(F, 0);
	fill_page(F, 1);
	session_crash_from_here();
	call_reserve(G, LEAF - 1, LEAF, 0);
	call_reserve(F, 2, 3, FALLOC_FL_KEEP_SIZE);
	call_reserve(F, LEAF, LEAF, FALLOC_FL_KEEP_SIZE);
	write_into(F, 2);
	call_resize(F, PAGE);
	call_reserve(F, 1, 2, FALLOC_FL_KEEP_SIZE);
	call_resize(F, PAGE);
}

static void destroy(void)
{
	two_files();
	fill_leaves(F);
	call_set_attribute(F, MORSEL_RECORD_DATA);
	session_crash_from_here();
	call_unlink(ROOT, NAME_A);
	call_destroy(F);
	call_create(ROOT, NAME_A, H);
	write_into(H, 1);
}

static void clone_leaves(void)
{
	two_files();
	fill_leaves(F);
	call_create(ROOT, NAME_C, H);
	session_crash_from_here();
	call_clone(G, 0, F, 0, 2 * LEAF * PAGE);
	/* A shared leaf table for a root, and one twice in a file, under a new table. */
	call_clone(H, 0, F, 0, LEAF * PAGE);
	call_clone(F, MIDDLE, F, 0, LEAF * PAGE);
}

static void clone_frames(void)
{
	two_files();
	fill_leaves(F);
	call_create(ROOT, NAME_C, H);
	fill_page(H, 0);
	session_crash_from_here();
	call_clone(G, LEAF - 10, F, 0, 21 * PAGE);
	call_clone(F, 40, H, 0, PAGE);
}

static void clone_over_leaves(void)
{
	two_files();
	fill_leaves(F);
	fill_leaves(G);
	call_resize(F, 3 * LEAF * PAGE);
	fill_page(G, 2 * LEAF);
	session_crash_from_here();
	call_clone(G, 0, F, 0, 3 * LEAF * PAGE);
	call_clone(G, 0, F, LEAF, LEAF * PAGE);
}

static void clone_over_frames(void)
{
	two_files();
	fill_leaves(F);
	fill_page(G, 0);
	fill_page(G, 9);
	call_write(G, 20 * PAGE, PAGE - 72);
	session_crash_from_here();
	call_clone(G, 0, F, 0, 21 * PAGE);
}

/* Into a table that a read fault on another CPU has made, and that no frame has settled. */
static void clone_after_fault(void)
{
	struct morsel_lock lock;
	struct morsel_node leaf;

	two_files();
	fill_page(F, 1);
	fill_leaves(G);
	call_resize(G, MIDDLE * PAGE);
	session_crash_from_here();
	device.cpu = CPU_RACER;
	morsel_lock(&lock, file_morsel(G), 9 * LEAF, 9 * LEAF, MORSEL_SHARED);
	check_equal(morsel_populate_leaf(&lock, 9 * LEAF, &leaf), 0);
	morsel_unlock(&lock);
	device.cpu = CPU_MAIN;
	call_clone(G, 9 * LEAF, F, 1, PAGE);
}

static void clone_pinned(void)
{
	two_files();
	fill_leaves(F);
	fill_leaves(G);
	blocks_pin(morsel_tree_find(&file_morsel(F)->tree, 20, 0));
	session_crash_from_here();
	call_clone(G, 0, F, 0, 2 * LEAF * PAGE);
	write_into(F, 20);
}

/* Copy a table and a frame; adopt both; fill a hole under a shared table. */
static void copy_on_write(void)
{
	snapshot();
	session_crash_from_here();
	write_into(F, 20);
	write_into(G, 20);
	write_into(G, LEAF + 30);
	write_into(G, LEAF + 1);
}

static void cut_shared(void)
{
	snapshot();
	session_crash_from_here();
	call_punch(F, LEAF * PAGE, 2 * LEAF * PAGE, IN_PLACE);
	call_resize(G, PAGE - 72);
	call_unlink(ROOT, NAME_A);
	call_destroy(F);
}

/* FALLOC_FL_UNSHARE_RANGE, which ends the sharing once the last frame is the file's own. */
static void unshare_range(void)
{
	snapshot();
	session_crash_from_here();
	call_reserve(G, 20, 21, FALLOC_FL_UNSHARE_RANGE);
	call_resize(F, PAGE);
	call_reserve(G, 0, 0, FALLOC_FL_UNSHARE_RANGE);
	check(!morsel_may_share(file_morsel(G)), "the file still shares");
	write_into(G, LEAF + 1);
}

/* Of a part of the file, and of all. */
static void sync_mapped(void)
{
	two_files();
	fill_leaves(F);
	session_crash_from_here();
	call_store_and_sync(F, 20, LEAF);
	call_store_and_sync(F, LEAF + 1, 2 * LEAF);
}

static void nameless_snapshot(void)
{
	two_files();
	fill_leaves(F);
	call_tmpfile(H);
	session_crash_from_here();
	call_clone(H, 0, F, 0, 2 * LEAF * PAGE);
	write_into(F, 0);
	call_destroy(H);
	write_into(F, LEAF + 1);
}

/* Within the file, and for an append; then it is split. */
static void populate_huge(void)
{
	two_files();
	call_resize(F, LEAF * PAGE);
	session_crash_from_here();
	call_set_huge(F);
	call_populate_huge(F, 0);
	write_into(F, 20);
	call_append_huge(F, LEAF, SHORT_WRITE);
	write_into(F, LEAF + 1);
	call_punch(F, PAGE, 2 * PAGE, DETACHED);
	call_resize(F, (LEAF + 1) * PAGE);
}

/* A leaf table that a snapshot shares, and one that is the file's own. */
static void collapse(void)
{
	two_files();
	fill_leaves(F);
	call_clone(G, 0, F, 0, LEAF * PAGE);
	session_crash_from_here();
	call_collapse(F, 0);
	write_into(F, 20);
	call_collapse(F, LEAF);
	write_into(F, LEAF);
}

/* A root that is a frame, and so becomes a leaf table first. */
static void collapse_root(void)
{
	two_files();
	fill_page(F, 0);
	call_resize(F, LEAF * PAGE);
	session_crash_from_here();
	call_collapse(F, 0);
	write_into(F, 1);
}

/* Roots of orders 0, 1 and 2, with shared tables and frames. */
static bool move_low(unsigned int variant)
{
	two_files();
	fill_leaves(F);
	call_clone(G, 0, F, 0, LEAF * PAGE);
	call_clone(F, LEAF, F, 0, PAGE);
	call_create(ROOT, NAME_C, H);
	fill_page(H, 0);
	session_crash_from_here();
	call_unmount();
	call_mount(variant);
	write_into(G, 20);
	/* With entries that loading has left in the caches. */
	call_unmount();
	call_mount((variant + 2) % NR_PLACES);
	return variant + 1 < NR_PLACES;
}

static void move_tall(u64 index, enum place place)
{
	two_files();
	fill_page(F, index);
	session_crash_from_here();
	call_unmount();
	call_mount(place);
	write_into(F, index + MIDDLE);
}

static void move_with_sentinels(void)
{
	move_tall(UPPER, PLACE_HIGHER);
}

static void change_sentinels(void)
{
	move_tall(MIDDLE, PLACE_OTHER_SENTINELS);
}

/* Recovery has a change to undo or to finish, and an orphan to drop. */
static void recover_rename(void)
{
	two_files();
	fill_page(F, 0);
	session_crash_from_here();
	call_rename(ROOT, NAME_A, ROOT, NAME_B, false);
}

/* It has the rest of a page to clear, and frames and a table to trim. */
static void recover_truncate(void)
{
	two_files();
	fill_leaves(F);
	session_crash_from_here();
	call_resize(F, PAGE - 16);
}

/* It has to copy a shared table in order to trim it. */
static void recover_clone(void)
{
	two_files();
	fill_leaves(F);
	fill_page(G, 0);
	session_crash_from_here();
	call_clone(G, 0, F, 0, LEAF * PAGE);
}

/* It has to clear the rest of a last page that has become shared, and a reserved frame. */
static void recover_past_end(void)
{
	two_files();
	call_write(F, PAGE - 32, 32);
	write_into(F, 1);
	call_write(G, PAGE - 32, 16);
	call_reserve(G, 1, 1, FALLOC_FL_KEEP_SIZE);
	session_crash_from_here();
	call_clone(G, 0, F, 0, PAGE);
	write_into(G, 1);
}

/* It has a move to give up for another. */
static void recover_move(void)
{
	two_files();
	fill_page(F, LEAF);
	fill_page(G, 0);
	session_crash_from_here();
	call_unmount();
	call_mount(PLACE_LOWER);
}

#define ONCE(function)		{ #function, function }
#define TWICE(function)		{ #function, function, true }
#define VARIANTS(function)	{ #function, .run_variant = function }

const struct scenario scenarios[] = {
	ONCE(format_rubbish),
	ONCE(format_store),
	ONCE(create),
	ONCE(link_and_unlink),
	ONCE(rename_across),
	ONCE(rename_replacing),
	ONCE(rename_exchanging),
	ONCE(change_mode),
	ONCE(attributes),
	VARIANTS(populate),
	ONCE(grow_by_steps),
	ONCE(grow_at_once),
	ONCE(append),
	ONCE(punch),
	VARIANTS(punch_in_place),
	ONCE(truncate_file),
	ONCE(reserve),
	ONCE(destroy),
	ONCE(clone_leaves),
	ONCE(clone_frames),
	ONCE(clone_over_leaves),
	ONCE(clone_over_frames),
	ONCE(clone_after_fault),
	ONCE(clone_pinned),
	ONCE(copy_on_write),
	ONCE(cut_shared),
	ONCE(unshare_range),
	ONCE(sync_mapped),
	ONCE(nameless_snapshot),
	ONCE(populate_huge),
	ONCE(collapse),
	ONCE(collapse_root),
	VARIANTS(move_low),
	ONCE(move_with_sentinels),
	ONCE(change_sentinels),
	VARIANTS(race_for_frame),
	VARIANTS(race_for_table),
	VARIANTS(race_for_upper_tables),
	VARIANTS(race_for_root_frame),
	VARIANTS(race_for_root_table),
	VARIANTS(race_for_higher_root),
	VARIANTS(race_for_huge_leaf),
	TWICE(recover_rename),
	TWICE(recover_truncate),
	TWICE(recover_clone),
	TWICE(recover_past_end),
	TWICE(recover_move),
	{ NULL }
};
