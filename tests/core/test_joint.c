// SPDX-License-Identifier: MIT
/* Clones of whole trees, which get joint tables. */
#include <errno.h>

#include "member.h"
#include "test.h"

#define GIB	(1ULL << 18)

/* In three PMD tables, under two PUD tables. */
static const u64 indices[] = { 0, 3 * MORSEL_SLOTS, 2 * GIB, 2 * GIB + MORSEL_SLOTS, 600 * GIB };

static struct member pool[3];
static struct member *const source = &pool[0], *const copy = &pool[1];

static struct cloning plant(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(pool); i++)
		member_init(&pool[i], MORSEL_MAX_ORDER);
	for (i = 0; i < ARRAY_SIZE(indices); i++)
		check_equal(member_write(source, indices[i], i + 1), 0);
	return (struct cloning){ copy, source, 0, 0, MORSEL_LAST_INDEX + 1, true };
}

static struct morsel_node leaf_at(u64 index)
{
	return morsel_tree_find(&source->tree, index, 1);
}

static u64 state_at(u64 index)
{
	return frames_data(leaf_at(index).entry)->state;
}

/* What makes a snapshot flat: no leaf table is touched, but in a PMD table that is used. */
void test_joint_tables(void)
{
	unsigned int i;

	member_clone(plant());
	check_equal(copy->owner.allocated.tables, 6);
	for (i = 0; i < ARRAY_SIZE(indices); i++) {
		check_equal(state_at(indices[i]), 0);
		check_equal(morsel_tree_is_joint(&copy->tree, indices[i]), true);
		check_equal(morsel_tree_joint_state(&source->tree, indices[i]),
			    MORSEL_JOINT_SHARED);
	}

	check_equal(member_write(source, 2 * GIB, 9), 0);
	check_equal(state_at(2 * GIB + MORSEL_SLOTS), MORSEL_LEAF_EXPOSED | MORSEL_LEAF_INTACT | 1);
	check_equal(source->tree.joints, 2);
	check_equal(state_at(0), 0);
	audit_pool(pool, 3);

	member_destroy(copy);
	check_equal(morsel_tree_joint_state(&source->tree, 0), MORSEL_JOINT_INTACT);
	check_equal(morsel_tree_must_unshare(&source->tree, 0, true), false);
	member_take_back(source, 2 * GIB + MORSEL_SLOTS);
	check_equal(morsel_tree_must_unshare(&source->tree, 2 * GIB + MORSEL_SLOTS, true), false);
	audit_and_destroy(pool, 3);

	/* The end of sharing must not pass over a leaf table that a reader has just protected. */
	member_clone(plant());
	morsel_tree_separate(&source->tree, 0, 0);
	member_destroy(copy);
	check_equal(morsel_leaf_protect(leaf_at(0)), true);
	check_equal(morsel_leaf_take_intact(&source->tree, leaf_at(0), 0), false);
	check_equal(morsel_leaf_take_intact(&source->tree, leaf_at(indices[1]), indices[1]), true);
	audit_and_destroy(pool, 3);

	/* The frames of a source that has gone name nobody, so they cannot stay writable. */
	member_clone(plant());
	member_destroy(source);
	member_take_back(copy, 0);
	check_equal(morsel_tree_must_unshare(&copy->tree, 0, true), true);
	audit_and_destroy(pool, 3);

	/* Nor can those of an intact leaf table that has moved within its tree. */
	member_clone(plant());
	member_clone((struct cloning){ source, source, MORSEL_SLOTS, indices[1], MORSEL_SLOTS });
	check_equal(member_evict(source, indices[1], indices[1] + MORSEL_SLOTS - 1, true), 0);
	member_destroy(copy);
	member_take_back(source, MORSEL_SLOTS);
	audit_and_destroy(pool, 3);
}

void test_joint_failure(void)
{
	u64 budget = 0;
	int err;

	do {
		struct cloning cloning = plant();

		check_equal(cloning_prepare(&cloning), 0);
		frames_fail_after(budget++);
		err = cloning_commit(&cloning);
		frames_fail_after(UNLIMITED);
		check(!err || (err == -ENOMEM && !copy->tree.root), "a failure leaves tables");
		check_equal(member_write(source, 0, 9), 0);
		audit_and_destroy(pool, 3);
	} while (err);
	check_equal(budget, 6 + 3 + 1);
}

/* A pin shows in the first leaf table, by a private PTE elsewhere, or by the tree's flag. */
void test_pins_keep_tables_apart(void)
{
	static const u64 pinned[] = { 1, 600 * GIB, 2 * GIB + 3 };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(pinned); i++) {
		struct cloning cloning = plant();

		check_equal(member_pin(source, pinned[i]), 0);
		/* As if the PTE had come while the leaf table was the root. */
		if (pinned[i] < MORSEL_SLOTS)
			frames_data(morsel_tree_find(&source->tree, 0, 2).entry)->state = 0;
		member_clone(cloning);
		check_equal(copy->tree.joints, 0);
		check_equal(copy->owner.allocated.frames, 1);

		member_unpin(cells_find(&source->cells, pinned[i]));
		source->owner.may_be_pinned = false;
		cloning.to = &pool[2];
		member_clone(cloning);
		check_equal(pool[2].tree.joints, 3);
		audit_and_destroy(pool, 3);
	}
}

static void separate_all(void *has_run)
{
	morsel_tree_separate(&source->tree, 0, MORSEL_LAST_INDEX);
	*(bool *)has_run = true;
}

/* Two faults in one tree. */
void test_overtaken_separation(void)
{
	unsigned int point = 0;
	bool has_run;

	do {
		member_clone(plant());
		has_run = false;
		race_arm(RACE_ANY, point++, separate_all, &has_run);
		morsel_tree_separate(&source->tree, 2 * GIB, 2 * GIB);
		race_disarm();
		check_equal(frames_holders(leaf_at(2 * GIB).entry), 2);
		audit_and_destroy(pool, 3);
	} while (has_run);
}
