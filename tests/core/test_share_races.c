// SPDX-License-Identifier: MIT
/* Holders of the same leaf tables and frames that act at once, each on trees of its own. */
#include <pthread.h>
#include <unistd.h>

#include "choose.h"
#include "pick.h"
#include "test.h"

#define ROUNDS	40
#define THREADS	3
#define STEPS	8
/* Each holder has two members, the second to clone into. */
#define MEMBERS	(2 * THREADS)

typedef void action(struct member *pair);

struct rival {
	action *act;
	bool ran;
};

struct worker {
	pthread_t thread;
	pthread_barrier_t *start;
	struct member *pair;
	unsigned int height;
	u64 seed;
};

static struct member pool[MEMBERS];

static void destroy(struct member *pair)
{
	member_destroy(pair);
}

static void overwrite(struct member *pair)
{
	check_equal(member_write(pair, 0, 100 + (pair - pool)), 0);
}

static void fill_hole(struct member *pair)
{
	check_equal(member_read(pair, 2), 0);
}

static void punch(struct member *pair)
{
	check_equal(member_evict(pair, 0, 0, false), 0);
}

static void share_leaf(struct member *pair)
{
	member_clone((struct cloning){ &pair[1], pair, 0, 0, MORSEL_SLOTS });
}

static void share_frames(struct member *pair)
{
	member_clone((struct cloning){ &pair[1], pair, 1, 0, 2 });
}

static void clone_over(struct member *pair)
{
	member_clone((struct cloning){ pair, pair, 0, 1, 1 });
}

static void share_all(struct member *pair)
{
	member_clone((struct cloning){ &pair[1], pair, 0, 0, morsel_order_frames(2), true });
}

static void take_back(struct member *pair)
{
	member_take_back(pair, 0);
}

static action *const actions[] = {
	destroy, overwrite, fill_hole, punch, share_leaf, share_frames, clone_over, share_all,
	take_back,
};

/* How the two come to hold it. */
enum start { BY_LEAF, AS_SOURCE_OF_JOINT, AS_COPY_IN_JOINT };

/* The first members of two pairs hold one leaf table with two frames. */
static void share_one_leaf(unsigned int height, enum start start)
{
	struct member *from = &pool[start == AS_COPY_IN_JOINT ? 2 : 0];
	struct member *to = &pool[start == AS_COPY_IN_JOINT ? 0 : 2];
	unsigned int i;

	for (i = 0; i < 4; i++)
		member_init(&pool[i], height);
	for (i = 0; i < 2; i++)
		check_equal(member_write(from, i, i + 1), 0);
	member_clone((struct cloning){
		to, from, 0, 0, morsel_order_frames(start == BY_LEAF ? 1 : 2), start != BY_LEAF
	});
	check_equal(to->tree.joints, start != BY_LEAF);
}

static void rival_acts(void *arg)
{
	struct rival *rival = arg;

	rival->act(&pool[2]);
	rival->ran = true;
}

/* Returns false if @act was over before the rival's turn came. */
static bool overtake(action *act, action *rival_act, unsigned int kinds, unsigned int point)
{
	struct rival rival = { .act = rival_act };

	race_arm(kinds, point, rival_acts, &rival);
	act(&pool[0]);
	race_disarm();
	audit_pool(pool, 4);
	return rival.ran;
}

/* The leaf table is the root, so the first lock is the one under which it is let go. */
void test_left_alone_releasing(void)
{
	share_one_leaf(1, BY_LEAF);
	check(overtake(destroy, destroy, RACE_LOCK, 0), "a leaf table is let go without its lock");
	check_equal(frames_live(), 0);
}

void test_left_alone_unsharing(void)
{
	u64 leaf, frame;

	share_one_leaf(1, BY_LEAF);
	leaf = morsel_tree_root(&pool[0].tree).entry;
	frame = pool[0].cells.at[0].frame;
	check(overtake(overwrite, destroy, RACE_ALLOC, 0), "the leaf table is not copied");
	check(morsel_tree_root(&pool[0].tree).entry != leaf, "the copy is not used");
	check_equal(pool[0].cells.at[0].frame, frame);
	audit_and_destroy(pool, 4);
}

static void overtake_everywhere(action *act, action *rival_act, unsigned int kinds,
				enum start start)
{
	unsigned int point = 0, i;
	bool ran;

	do {
		share_one_leaf(2, start);
		ran = overtake(act, rival_act, kinds, point);
		for (i = 0; i < 4; i++)
			member_destroy(&pool[i]);
		frames_reset();
		/* The later loads are mostly alike, one for each slot of a table. */
		point += point < 16 ? 1 : 300;
	} while (ran);
}

static void overtake_all(enum start start)
{
	unsigned int i, j;

	for (i = 0; i < ARRAY_SIZE(actions); i++) {
		for (j = 0; j < ARRAY_SIZE(actions); j++)
			overtake_everywhere(actions[i], actions[j], RACE_ANY & ~RACE_LOAD, start);
		overtake_everywhere(actions[i], destroy, RACE_LOAD, start);
		overtake_everywhere(actions[i], overwrite, RACE_LOAD, start);
	}
}

void test_overtaken_sharing(void)
{
	overtake_all(BY_LEAF);
}

void test_overtaken_joints(void)
{
	overtake_all(AS_SOURCE_OF_JOINT);
	overtake_all(AS_COPY_IN_JOINT);
}

/* Sleeping lets the others overtake even on one processor, and orders nothing for TSan. */
static void stall(void *unused)
{
	usleep(1);
	race_arm(RACE_ANY & ~RACE_LOAD, pick_below(6), stall, NULL);
}

static void step(struct member *pair, unsigned int height)
{
	struct member *member = &pair[!pick_below(4)];
	u64 index = choose_index(member, height);
	struct span span = choose_span(member, height);

	switch (pick_below(16)) {
	case 0 ... 5:
		check_equal(member_write(member, index, pick_below(1ULL << 40)), 0);
		break;
	case 6:
		check_equal(member_read(member, index), 0);
		break;
	case 7:
		check_equal(member_mirror(member, index), 0);
		break;
	case 13:
		member_take_back(member, index);
		break;
	case 8:
		check_equal(morsel_tree_unshare_leaf(&member->tree, index), 0);
		break;
	case 9 ... 10:
		check_equal(member_evict(member, span.first, span.last, pick_below(2)), 0);
		break;
	case 11 ... 12:
		member_destroy(member);
		break;
	default:
		member_clone(choose_cloning(&pair[pick_below(2)], member, height));
	}
	audit_member(member);
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	unsigned int i;

	pick_seed(worker->seed);
	pthread_barrier_wait(worker->start);
	stall(NULL);
	for (i = 0; i < STEPS; i++)
		step(worker->pair, worker->height);
	if (pick_below(2)) {
		member_destroy(&worker->pair[0]);
		member_destroy(&worker->pair[1]);
	}
	return NULL;
}

/* A chain of snapshots. A write between two of them leaves frames shared, not their table. */
static void share_among_threads(unsigned int height)
{
	unsigned int i;

	for (i = 0; i < MEMBERS; i++)
		member_init(&pool[i], height);
	for (i = 0; i < 8; i++)
		check_equal(member_write(pool, choose_index(pool, height), i + 1), 0);
	for (i = 2; i < MEMBERS; i += 2) {
		member_clone((struct cloning){
			&pool[i], &pool[i - 2], 0, 0, morsel_order_frames(height), pick_below(4)
		});
		if (!pick_below(3))
			check_equal(member_write(&pool[i], choose_index(pool, height), 0), 0);
	}
}

static void run_round(unsigned int height)
{
	struct worker workers[THREADS];
	pthread_barrier_t start;
	unsigned int i;

	share_among_threads(height);
	check_equal(pthread_barrier_init(&start, NULL, THREADS), 0);
	for (i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){
			.start = &start,
			.pair = &pool[2 * i],
			.height = height,
			.seed = pick_below(1ULL << 32),
		};
		check_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	for (i = 0; i < THREADS; i++)
		check_equal(pthread_join(workers[i].thread, NULL), 0);
	pthread_barrier_destroy(&start);
	audit_and_destroy(pool, MEMBERS);
}

/* The seed fixes what each thread does, though not how they interleave. */
void test_sharing_threads(void)
{
	unsigned int round;

	for (round = 0; round < ROUNDS; round++)
		run_round(round % 3 + 1);
}
