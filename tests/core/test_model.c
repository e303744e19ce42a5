// SPDX-License-Identifier: MIT
/* Operations on one thread, compared with the model. */
#include "pick.h"
#include "scene.h"
#include "test.h"

#define ROUNDS	25
#define STEPS	80

struct range {
	u64 first, last;
};

/* Often next to a node that exists, since most of a tall tree is empty. */
static u64 pick_place(struct subject *subject, unsigned int height)
{
	struct model *model = &subject->tree_model;
	unsigned int order = pick_below(2);
	u64 index;

	if (!model->count[order] || pick_below(2))
		return pick_index(pick_below(2) ? height : pick_between(0, height));
	index = model->nodes[order][pick_below(model->count[order])].first;
	return (index + pick_below(3) - 1) % morsel_order_frames(height);
}

/* A range under a root of @height, of at most @length frames. */
static struct range pick_range_within(struct subject *subject, unsigned int height, u64 length)
{
	u64 middle = pick_place(subject, height), before = pick_below(length);
	u64 first = middle > before ? middle - before : 0;

	return (struct range){ first, morsel_node_last(height, 0, first + pick_below(length)) };
}

/* Any range, be it beyond the root. */
static struct range pick_range(struct subject *subject)
{
	u64 a, b;

	if (pick_below(2))
		return pick_range_within(subject, MORSEL_MAX_ORDER, 4);
	a = pick_place(subject, MORSEL_MAX_ORDER);
	b = pick_place(subject, MORSEL_MAX_ORDER);
	return a < b ? (struct range){ a, b } : (struct range){ b, a };
}

static u64 pick_budget(void)
{
	return pick_below(8) ? UNLIMITED : pick_below(4);
}

static void step_populate(struct subject *subject, unsigned int height)
{
	struct target target = { .index = pick_place(subject, height), .height = height };

	if (!pick_below(3))
		target.order = pick_between(0, height);
	subject_populate(subject, target, pick_budget());
}

static void step_mirror(struct subject *subject)
{
	struct model *model = &subject->tree_model;
	u64 first;

	if (!model->count[1])
		return;
	first = model->nodes[1][pick_below(model->count[1])].first;
	subject_mirror(subject, first + pick_index(1), pick_budget());
}

static void step_evict(struct subject *subject, bool mirror_only)
{
	struct range range = pick_range(subject);
	bool keep_upper = pick_below(2);

	if (!mirror_only) {
		subject_evict(subject, range.first, range.last, keep_upper);
		return;
	}
	morsel_tree_evict(&subject->mirror, range.first, range.last, keep_upper);
	model_evict(&subject->mirror_model, range.first, range.last, keep_upper);
}

/* Populate @range, which must allocate just what morsel_tree_missing() predicts. */
static void fill(struct subject *subject, struct range range, unsigned int height)
{
	struct morsel_counts before = frames_allocated(), missing;
	u64 index;

	missing = morsel_tree_missing(&subject->tree, range.first, range.last, height);
	for (index = range.first; index <= range.last; index++)
		subject_populate(subject, (struct target){ index, height, 0 }, UNLIMITED);
	check_equal(missing.frames, frames_allocated().frames - before.frames);
	check_equal(missing.tables, frames_allocated().tables - before.tables);
}

static void check_queries(struct morsel_tree *tree, struct model *model, struct range range)
{
	unsigned int order;

	for (order = 0; order <= MORSEL_MAX_ORDER; order++) {
		struct model_node *known = model_find(model, range.first, order);

		check_equal(morsel_tree_find(tree, range.first, order).entry,
			    known ? known->entry : 0);
	}
	check_equal(morsel_tree_seek(tree, range.first, range.last, true),
		    model_seek(model, range.first, range.last, true));
	check_equal(morsel_tree_seek(tree, range.first, range.last, false),
		    model_seek(model, range.first, range.last, false));
}

static void step(struct subject *subject, unsigned int height)
{
	switch (pick_below(19)) {
	case 0 ... 6:
		step_populate(subject, height);
		break;
	case 7 ... 8:
		fill(subject, pick_range_within(subject, height, pick_below(16) ? 8 : 1100),
		     height);
		break;
	case 9 ... 11:
		step_mirror(subject);
		break;
	case 12:
		step_evict(subject, true);
		break;
	case 13 ... 15:
		subject_take(subject, pick_place(subject, MORSEL_MAX_ORDER));
		break;
	default:
		step_evict(subject, false);
	}
	subject_check(subject);
	check_queries(&subject->tree, &subject->tree_model, pick_range(subject));
	check_queries(&subject->mirror, &subject->mirror_model, pick_range(subject));
}

void test_random_operations(void)
{
	unsigned int round, i;

	for (round = 0; round < ROUNDS; round++) {
		unsigned int tallest = round % (MORSEL_MAX_ORDER + 1);
		struct subject subject;

		subject_init(&subject);
		/* The ceiling rises at random, so the root grows by one order or several. */
		for (i = 0; i < STEPS; i++) {
			if (!pick_below(STEPS / 4))
				tallest = pick_between(tallest, MORSEL_MAX_ORDER);
			step(&subject, pick_below(4) ? tallest : pick_between(0, tallest));
		}
		subject_finish(&subject);
	}
}

/* Fill up to the end of each root, where a hole starts that no table describes. */
void test_full_tables(void)
{
	unsigned int height;

	for (height = 0; height <= MORSEL_MAX_ORDER; height++) {
		u64 last = morsel_order_frames(height) - 1;
		u64 first = height > 1 ? last - 2 * MORSEL_SLOTS : 0;
		struct range onwards = { first, MORSEL_LAST_INDEX };
		struct subject subject;

		subject_init(&subject);
		fill(&subject, (struct range){ first, last }, height);
		if (height)
			subject_mirror(&subject, last, UNLIMITED);
		subject_check(&subject);
		check_queries(&subject.tree, &subject.tree_model, onwards);
		check_equal(morsel_tree_seek(&subject.tree, first, onwards.last, false), last + 1);

		subject_evict(&subject, last, last, false);
		check_equal(morsel_tree_seek(&subject.tree, first, onwards.last, false), last);
		subject_finish(&subject);
	}
}

static void fill_target(const struct scene *scene)
{
	struct target target = scene->target;
	struct subject subject;

	if (target.order)
		return;
	scene_build(scene, &subject);
	fill(&subject, (struct range){ target.index, target.index }, target.height);
	subject_finish(&subject);
}

/* Growth is rare among random operations, so predict its cost for every pair of roots. */
void test_missing_with_growth(void)
{
	scene_for_each(fill_target);
}

/* Under each root, be it the frame itself: take beyond it, the only frame, and that again. */
void test_take_keeps_tables(void)
{
	unsigned int height;

	for (height = 0; height <= MORSEL_MAX_ORDER; height++) {
		struct target target = { morsel_order_frames(height) - 1, height, 0 };
		struct subject subject;

		subject_init(&subject);
		subject_take(&subject, target.index);
		subject_populate(&subject, target, UNLIMITED);
		if (height)
			subject_mirror(&subject, target.index, UNLIMITED);
		if (height < MORSEL_MAX_ORDER)
			subject_take(&subject, target.index + morsel_order_frames(height));
		subject_check(&subject);

		subject_take(&subject, target.index);
		subject_take(&subject, target.index);
		subject_check(&subject);
		/* Filling the hole takes a frame and nothing else. */
		check_equal(subject_populate(&subject, target, 1), true);
		subject_finish(&subject);
	}
}
