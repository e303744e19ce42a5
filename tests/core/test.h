/* SPDX-License-Identifier: MIT */
/* The tests that main.c runs. */
#ifndef TEST_TEST_H
#define TEST_TEST_H

#include "check.h"
#include "tree/tree.h"

/* test_model.c */
void test_random_operations(void);
void test_full_tables(void);
void test_missing_with_growth(void);
void test_take_keeps_tables(void);

/* test_take.c */
void test_take_range(void);
void test_take_range_of_root(void);
void test_take_range_of_shared(void);

/* test_derive.c */
void test_derived_links(void);

/* test_failure.c */
void test_populate_failure(void);
void test_mirror_failure(void);

/* test_interleave.c */
void test_overtaken_populate(void);
void test_overtaken_mirror(void);
void test_last_frame_same_index(void);
void test_last_frame_other_index(void);

/* test_threads.c */
void test_threads(void);

/* test_share.c */
void test_leaves_are_shared(void);
void test_unannounced_io(void);
void test_random_sharing(void);
void test_clone_failure(void);
void test_scan_copies(void);

/* test_share_races.c */
void test_left_alone_releasing(void);
void test_left_alone_unsharing(void);
void test_overtaken_sharing(void);
void test_overtaken_joints(void);
void test_sharing_threads(void);

/* test_joint.c */
void test_joint_tables(void);
void test_joint_failure(void);
void test_pins_keep_tables_apart(void);
void test_overtaken_separation(void);

/* test_bundle.c */
void test_random_bundles(void);
void test_nobody_steals(void);
void test_bundle_traffic(void);
void test_tag_width(void);

/* test_bundle_races.c */
void test_overtaken_pop(void);
void test_overtaken_push(void);
void test_top_comes_back(void);

/* test_bundle_threads.c */
void test_bundle_threads(void);

/* test_set.c */
void test_random_sets(void);
void test_overtaken_set(void);

/* test_set_threads.c */
void test_set_threads(void);

/* test_runs.c */
void test_runs_are_next_fit(void);
void test_runs_take_the_longest(void);
void test_runs_in_any_order(void);
void test_runs_outlast_a_stray(void);
void test_crossed_runs_part(void);
void test_overtaken_placement(void);
void test_huge_extents(void);
void test_huge_extent_below_full_ones(void);
void test_avoiding_lowers_no_hopes(void);
void test_random_placement(void);

#endif /* TEST_TEST_H */
