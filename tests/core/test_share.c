// SPDX-License-Identifier: MIT
/* A pool of trees that share, on one thread, compared with the model after every step. */
#include <errno.h>
#include <stddef.h>

#include "choose.h"
#include "pick.h"
#include "test.h"

#define ROUNDS	16
#define STEPS	70
#define MEMBERS	4
#define READERS	4

static struct member pool[MEMBERS];
static unsigned int height;

static struct member *choose_member(void)
{
	return &pool[pick_below(MEMBERS)];
}

/* Now and then, make an allocation or a copy fail. Returns the error that may result. */
static int fault_arm(void)
{
	switch (pick_below(12)) {
	case 0:
		frames_fail_after(pick_below(3));
		return -ENOMEM;
	case 1:
		frames_poison_after(pick_below(2));
		return -EHWPOISON;
	default:
		return 0;
	}
}

static void fault_disarm(int err, int allowed)
{
	check(!err || err == allowed, "unexpected error %d", err);
	frames_fail_after(UNLIMITED);
	frames_poison_after(UNLIMITED);
}

static unsigned int appearances(u64 frame)
{
	unsigned int count = 0, i;
	struct cell *cell;

	for (i = 0; i < MEMBERS; i++)
		cells_for_each(cell, &pool[i].cells)
			count += cell->frame == frame;
	return count;
}

/* A reader's reference to a frame that cannot be written as it is. Returns it, or NULL. */
static struct node_data *refer(struct member *member, u64 index)
{
	struct cell *cell = cells_find(&member->cells, index);

	if (!cell || !morsel_tree_must_unshare(&member->tree, index, true))
		return NULL;
	frames_data(cell->frame)->references++;
	return frames_data(cell->frame);
}

/* A write copies if, and only if, someone else could see it. */
static void step_write(struct member *member)
{
	u64 index = choose_index(member, height);
	struct cell *cell = cells_find(&member->cells, index);
	u64 old = cell ? cell->frame : 0;
	struct node_data *referred = pick_below(4) ? NULL : refer(member, index);
	bool must_copy = referred || appearances(old) != 1;
	int allowed = fault_arm();
	int err = member_write(member, index, pick_below(1ULL << 40));

	fault_disarm(err, allowed);
	if (referred)
		referred->references--;
	if (!err)
		check_equal(cells_find(&member->cells, index)->frame != old, must_copy);
}

static void step_fill(struct member *member)
{
	u64 index = choose_index(member, height);
	u64 last = morsel_node_last(height, 0, index + pick_below(pick_below(16) ? 8 : 1100));

	for (; index <= last; index++)
		check_equal(member_write(member, index, pick_below(1ULL << 40)), 0);
}

static void step_simple(struct member *member, int (*operation)(struct member *, u64))
{
	u64 index = choose_index(member, height);
	int allowed = fault_arm();

	fault_disarm(operation(member, index), allowed);
}

static void step_evict(struct member *member)
{
	struct span span = choose_span(member, height);
	int allowed = fault_arm();

	fault_disarm(member_evict(member, span.first, span.last, pick_below(2)), allowed);
}

/* Fail the first allocation, then the second, and so on. Each try keeps its tables. */
static void prepare_with_failures(struct cloning *cloning)
{
	u64 budget = pick_below(3) ? UNLIMITED : 0;
	int err;

	do {
		frames_fail_after(budget++);
		err = cloning_prepare(cloning);
		fault_disarm(err, -ENOMEM);
		if (err)
			audit_pool(pool, MEMBERS);
	} while (err);
}

static void commit_as_pins_go(struct cloning *cloning)
{
	struct cell *cell;

	cells_for_each(cell, &cloning->from->cells)
		if (cell->is_pinned && pick_below(2))
			frames_data(cell->frame)->references = 0;
	check_equal(cloning_commit(cloning), 0);
	cells_for_each(cell, &cloning->from->cells)
		if (cell->is_pinned && !frames_data(cell->frame)->references)
			member_unpin(cell);
}

static void step_clone(struct member *to)
{
	struct cloning cloning = choose_cloning(to, choose_member(), height);
	struct node_data *referred[READERS];
	int allowed, i;

	for (i = 0; i < READERS; i++)
		referred[i] = refer(cloning.from, choose_index(cloning.from, height));
	prepare_with_failures(&cloning);
	switch (pick_below(16)) {
	case 0:
		/* The store has no room for what it needs. */
		break;
	case 1 ... 2:
		commit_as_pins_go(&cloning);
		break;
	default:
		allowed = fault_arm();
		fault_disarm(cloning_commit(&cloning), allowed);
	}
	for (i = 0; i < READERS; i++)
		if (referred[i])
			referred[i]->references--;
	audit_diff(to, cloning.from, cloning.to_first, cloning.to_first + cloning.count - 1);
}

/* A clone of a whole tree into an empty one, which has joint tables unless a frame is pinned. */
static void step_snapshot(struct member *to)
{
	struct cloning cloning = { to, choose_member(), 0, 0, morsel_order_frames(height), true };

	if (cloning.from == to)
		return;
	member_destroy(to);
	check_equal(cloning_prepare(&cloning), 0);
	if (cloning.clone.joins && !pick_below(4))
		frames_fail_after(pick_below(6));
	fault_disarm(cloning_commit(&cloning), -ENOMEM);
}

/* A device writes to each pinned frame, and now and then is done with one. */
static void use_pins(struct member *member)
{
	struct cell *cell;

	cells_for_each(cell, &member->cells) {
		if (!cell->is_pinned)
			continue;
		frames_data(cell->frame)->contents = ++cell->contents;
		if (!pick_below(8))
			member_unpin(cell);
	}
}

static void step(struct member *member)
{
	struct span span;

	switch (pick_below(42)) {
	case 0 ... 6:
		step_write(member);
		break;
	case 7 ... 9:
		step_fill(member);
		break;
	case 10 ... 11:
		step_simple(member, member_read);
		break;
	case 12 ... 14:
		step_simple(member, member_pin);
		break;
	case 15 ... 17:
		step_simple(member, member_mirror);
		break;
	case 18 ... 19:
		step_evict(member);
		break;
	case 20:
		member_destroy(member);
		break;
	case 21 ... 23:
		step_simple(member, member_take_back);
		break;
	case 24 ... 30:
		step_snapshot(member);
		break;
	default:
		step_clone(member);
	}
	use_pins(choose_member());
	audit_pool(pool, MEMBERS);
	span = choose_span(member, pick_between(height, MORSEL_MAX_ORDER));
	audit_diff(member, choose_member(), span.first, span.last);
}

void test_random_sharing(void)
{
	unsigned int round, i;

	for (round = 0; round < ROUNDS; round++) {
		height = round % MORSEL_MAX_ORDER + 1;
		for (i = 0; i < MEMBERS; i++)
			member_init(&pool[i], pick_below(2) ? 0 : pick_between(0, height));
		for (i = 0; i < STEPS; i++)
			step(choose_member());
		audit_and_destroy(pool, MEMBERS);
	}
}

/* Give @member a frame at 0 under a root of order @root, or no root if that is negative. */
static void plant(struct member *member, int root)
{
	member_init(member, root < 0 ? 0 : root);
	if (root >= 0)
		check_equal(member_write(member, 0, pick_below(1ULL << 40)), 0);
}

/* The third member shares the destination's leaf table, if it has one. */
static void fail_each_allocation(struct cloning cloning, int to_root, int from_root, bool pin)
{
	u64 budget = 0;
	int err;

	do {
		plant(&pool[0], to_root);
		plant(&pool[1], from_root);
		plant(&pool[2], -1);
		if (to_root > 0)
			member_clone((struct cloning){ &pool[2], &pool[0], 0, 0, MORSEL_SLOTS });
		if (pin)
			check_equal(member_pin(&pool[1], 0), 0);

		frames_fail_after(budget++);
		err = cloning_prepare(&cloning) ?: cloning_commit(&cloning);
		fault_disarm(err, -ENOMEM);
		audit_pool(pool, 3);
		member_destroy(&pool[1]);
		member_destroy(&pool[0]);
		member_destroy(&pool[2]);
		frames_reset();
	} while (err);
}

/* Low roots are rare among random steps, so try every pair, failing each allocation in turn. */
void test_clone_failure(void)
{
	static const struct span targets[] = {
		{ 0, 0 }, { 0, 511 }, { 0, 512 }, { 511, 1022 }, { 1 << 18, (1 << 19) - 1 },
	};
	unsigned int i;
	int to, from;

	for (i = 0; i < ARRAY_SIZE(targets); i++) {
		struct cloning cloning = {
			&pool[0], &pool[1], targets[i].first, 0,
			targets[i].last - targets[i].first + 1, true
		};

		for (to = -1; to <= 2; to++) {
			for (from = -1; from <= 2; from++) {
				fail_each_allocation(cloning, to, from, false);
				if (from >= 0)
					fail_each_allocation(cloning, to, from, true);
			}
		}
	}
}

enum history {
	NEVER_CLONED,
	LEAF_EXPOSED,
	LEAF_PROTECTED,
	FRAME_SHARED,
	LEFT_EXPOSED,
	LEFT_READ_ONLY,
	HISTORIES,
};

/* Give the frame at @index of the second member a past, with the help of the third. */
static void make_history(enum history history, u64 index)
{
	struct cloning earlier = { &pool[2], &pool[1], index, index, MORSEL_SLOTS };

	if (history == NEVER_CLONED)
		return;
	earlier.protect = history == LEAF_PROTECTED;
	if (history == FRAME_SHARED || history == LEFT_READ_ONLY)
		earlier.count = 2;
	member_clone(earlier);
	if (history == LEFT_EXPOSED || history == LEFT_READ_ONLY)
		member_destroy(&pool[2]);
}

/* Of two frames in a leaf table that is not known to have had pins, one is referred to. */
static void clone_referred(enum history history, u64 count, bool scan)
{
	u64 index = 3 * MORSEL_SLOTS;
	struct cloning cloning = { &pool[0], &pool[1], 0, index, count, true, .scan = scan };
	struct node_data *referred;

	plant(&pool[0], -1);
	plant(&pool[1], 2);
	plant(&pool[2], -1);
	check_equal(member_write(&pool[1], index, 1), 0);
	check_equal(member_write(&pool[1], index + 1, 2), 0);
	make_history(history, index);
	/* A reader's reference: whoever reads through a leaf table protects it first. */
	check_equal(member_read(&pool[1], index), 0);

	referred = frames_data(cells_find(&pool[1].cells, index)->frame);
	referred->references++;
	member_clone(cloning);
	referred->references--;
	check_equal(pool[0].owner.allocated.frames, scan);
	check_equal(frames_data(cells_find(&pool[0].cells, 0)->frame) != referred, scan);
	audit_and_destroy(pool, 3);
}

/* A scan copies a frame with a reference whatever its past, and still shares its neighbour. */
void test_scan_copies(void)
{
	enum history history;

	for (history = 0; history < HISTORIES; history++) {
		clone_referred(history, MORSEL_SLOTS, true);
		clone_referred(history, 2, true);
		if (history == NEVER_CLONED)
			continue;
		clone_referred(history, MORSEL_SLOTS, false);
		clone_referred(history, 2, false);
	}
}

/* What makes a snapshot cheap: whole leaf tables are shared, with their entries untouched. */
void test_leaves_are_shared(void)
{
	struct morsel_tree *source = &pool[0].tree, *snapshot = &pool[1].tree;
	u64 index = 3 * MORSEL_SLOTS, entry;
	struct morsel_node leaf;

	plant(&pool[0], 2);
	plant(&pool[1], -1);
	check_equal(member_write(&pool[0], index, 1), 0);
	leaf = morsel_tree_find(source, index, 1);
	entry = morsel_tree_find(source, index, 0).entry;

	member_clone((struct cloning){ &pool[1], &pool[0], 0, 0, morsel_order_frames(2) });
	check_equal(morsel_tree_find(snapshot, index, 1).entry, leaf.entry);
	check_equal(morsel_tree_find(snapshot, index, 0).entry, entry);
	check_equal(morsel_leaf_is_exposed(leaf), true);
	check_equal(pool[1].owner.allocated.tables, 1);

	morsel_leaf_protect(leaf);
	check_equal(morsel_leaf_is_exposed(leaf), false);
	check_equal(morsel_tree_find(source, index, 0).entry, morsel_entry_read_only(entry));

	/* Evicting part of a shared leaf table leaves it as it is. */
	morsel_tree_evict(snapshot, index, index + MORSEL_SLOTS - 2, false);
	audit_pool(pool, 2);

	member_destroy(&pool[1]);
	check_equal(member_write(&pool[0], 0, 2), 0);
	check_equal(member_write(&pool[0], index, 2), 0);
	check_equal(morsel_tree_find(source, index, 0).entry, entry);
	audit_and_destroy(pool, 2);
}

/* Use the leaf table at @index, and return the frame there. */
static struct node_data *look(struct member *member, u64 index)
{
	if (morsel_tree_must_unshare(&member->tree, index, false))
		check_equal(morsel_tree_unshare_leaf(&member->tree, index), 0);
	cells_find(&member->cells, index)->frame =
		morsel_tree_find(&member->tree, index, 0).entry & MORSEL_PHYS_MASK;
	return frames_data(cells_find(&member->cells, index)->frame);
}

/* Two snapshots and their source use a leaf table in turn, from @start on. @gone never does. */
static void part_frame(unsigned int start, unsigned int gone)
{
	u64 index = 3 * MORSEL_SLOTS;
	struct node_data *target;
	unsigned int i;

	for (i = 0; i < 3; i++)
		plant(&pool[i], i ? -1 : 2);
	check_equal(member_write(&pool[0], index, 1), 0);
	check_equal(member_write(&pool[0], index + 1, 2), 0);
	target = frames_data(cells_find(&pool[0].cells, index)->frame);
	for (i = 1; i < 3; i++)
		member_clone((struct cloning){ &pool[i], &pool[0], 0, 0, morsel_order_frames(2) });
	target->references = 1;
	if (gone < 3)
		member_destroy(&pool[gone]);

	frames_fail_after(1);
	if (start != gone)
		check_equal(morsel_tree_unshare_leaf(&pool[start].tree, index), -ENOMEM);
	frames_fail_after(UNLIMITED);
	audit_pool(pool, 3);
	for (i = start; i < start + 3; i++)
		if (i % 3 != gone)
			check_equal(look(&pool[i % 3], index) == target, i % 3 == 0);
	audit_and_destroy(pool, 3);
}

/* The target of I/O that nothing announced stays with the source, whoever looks first. */
void test_unannounced_io(void)
{
	unsigned int start, gone;

	for (start = 0; start < 3; start++)
		for (gone = 0; gone <= 3; gone++)
			part_frame(start, gone);
}
