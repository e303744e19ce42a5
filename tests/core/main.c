// SPDX-License-Identifier: MIT
/* Runs each test in a process of its own, so that a crash or a hang is one failure. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "frames.h"
#include "pick.h"
#include "test.h"

#define TIMEOUT_SECONDS	60

static const u64 default_seeds[] = { 1, 2, 3 };

static const struct test {
	const char *name;
	void (*run)(void);
	bool seeded;
} tests[] = {
	{ "random_operations", test_random_operations, true },
	{ "full_tables", test_full_tables, false },
	{ "missing_with_growth", test_missing_with_growth, false },
	{ "take_keeps_tables", test_take_keeps_tables, false },
	{ "take_range", test_take_range, false },
	{ "take_range_of_root", test_take_range_of_root, false },
	{ "take_range_of_shared", test_take_range_of_shared, false },
	{ "derived_links", test_derived_links, false },
	{ "populate_failure", test_populate_failure, false },
	{ "mirror_failure", test_mirror_failure, false },
	{ "overtaken_populate", test_overtaken_populate, false },
	{ "overtaken_mirror", test_overtaken_mirror, false },
	{ "last_frame_same_index", test_last_frame_same_index, false },
	{ "last_frame_other_index", test_last_frame_other_index, false },
	{ "threads", test_threads, true },
	{ "leaves_are_shared", test_leaves_are_shared, false },
	{ "unannounced_io", test_unannounced_io, false },
	{ "random_sharing", test_random_sharing, true },
	{ "clone_failure", test_clone_failure, false },
	{ "scan_copies", test_scan_copies, false },
	{ "left_alone_releasing", test_left_alone_releasing, false },
	{ "left_alone_unsharing", test_left_alone_unsharing, false },
	{ "overtaken_sharing", test_overtaken_sharing, false },
	{ "joint_tables", test_joint_tables, false },
	{ "joint_failure", test_joint_failure, false },
	{ "pins_keep_tables_apart", test_pins_keep_tables_apart, false },
	{ "overtaken_separation", test_overtaken_separation, false },
	{ "overtaken_joints", test_overtaken_joints, false },
	{ "sharing_threads", test_sharing_threads, true },
	{ "random_bundles", test_random_bundles, true },
	{ "nobody_steals", test_nobody_steals, false },
	{ "bundle_traffic", test_bundle_traffic, false },
	{ "tag_width", test_tag_width, false },
	{ "overtaken_pop", test_overtaken_pop, false },
	{ "overtaken_push", test_overtaken_push, false },
	{ "top_comes_back", test_top_comes_back, false },
	{ "bundle_threads", test_bundle_threads, true },
	{ "random_sets", test_random_sets, true },
	{ "overtaken_set", test_overtaken_set, false },
	{ "set_threads", test_set_threads, true },
	{ "runs_are_next_fit", test_runs_are_next_fit, false },
	{ "runs_take_the_longest", test_runs_take_the_longest, false },
	{ "runs_in_any_order", test_runs_in_any_order, false },
	{ "runs_outlast_a_stray", test_runs_outlast_a_stray, false },
	{ "crossed_runs_part", test_crossed_runs_part, false },
	{ "overtaken_placement", test_overtaken_placement, false },
	{ "huge_extents", test_huge_extents, false },
	{ "huge_extent_below_full_ones", test_huge_extent_below_full_ones, false },
	{ "avoiding_lowers_no_hopes", test_avoiding_lowers_no_hopes, false },
	{ "random_placement", test_random_placement, true },
};

static bool passes(const struct test *test, u64 seed)
{
	int status;
	pid_t child;

	fflush(stdout);
	child = fork();
	check(child >= 0, "cannot fork: %s", strerror(errno));
	if (!child) {
		alarm(TIMEOUT_SECONDS);
		pick_seed(seed);
		frames_init();
		test->run();
		frames_reset();
		/* Not _exit(): the sanitizers set the status on the way out. */
		exit(EXIT_SUCCESS);
	}
	check(waitpid(child, &status, 0) == child, "cannot wait: %s", strerror(errno));
	if (status)
		printf("FAIL %s (%s); repeat with SEED=%llu make test-core\n", test->name,
		       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above", seed);
	return !status;
}

int main(void)
{
	unsigned int count = ARRAY_SIZE(default_seeds), runs = 0, passed = 0, i, j;
	const char *text = getenv("SEED");
	const u64 *seeds = default_seeds;
	u64 chosen;

	if (text && *text) {
		chosen = check_seed(text);
		seeds = &chosen;
		count = 1;
	}
	for (i = 0; i < ARRAY_SIZE(tests); i++)
		for (j = 0; j < (tests[i].seeded ? count : 1); j++, runs++)
			passed += passes(&tests[i], seeds[j]);
	printf("%u passed, %u failed\n", passed, runs - passed);
	return passed == runs ? EXIT_SUCCESS : EXIT_FAILURE;
}
