/* SPDX-License-Identifier: MIT */
/* A list of bundles and its users, kept in step with a model. For one thread. */
#ifndef TEST_STOCK_H
#define TEST_STOCK_H

#include "batch/bundle.h"

#define STOCK_FRAMES	64
#define STOCK_USERS	4
#define NO_FRAME	(-1)

/* In the model, a set of frames is a word with a bit for each. */
struct stock_user {
	struct morsel_bundle bundle;
	u64 kept;
	/* The size at which @kept counts as full: one from the list never outgrows itself. */
	unsigned int limit;
};

struct stock {
	struct morsel_bundle_list list;
	struct morsel_link links[STOCK_FRAMES];
	struct stock_user users[STOCK_USERS];
	u64 in_use;
	/* The bundles on the list, from the bottom up. */
	u64 listed[STOCK_FRAMES];
	unsigned int depth;
	/* How often a pop has left the list empty. */
	u64 times_emptied;
};

void stock_init(struct stock *stock, unsigned int bundle_size);
int stock_take(struct stock *stock, unsigned int who);
void stock_give(struct stock *stock, unsigned int who, int frame);
void stock_release(struct stock *stock, unsigned int who);
void stock_check(struct stock *stock);

#endif /* TEST_STOCK_H */
