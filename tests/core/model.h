/* SPDX-License-Identifier: MIT */
/* What a tree should hold, as one sorted list of nodes for each order. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "tree/entry.h"

/* @entry is 0 until the real node has been seen, and must not change after. */
struct model_node {
	u64 first;
	u64 entry;
};

struct model {
	struct model_node *nodes[MORSEL_MAX_ORDER + 1];
	unsigned int count[MORSEL_MAX_ORDER + 1];
};

void model_destroy(struct model *model);
u64 model_size(const struct model *model);
unsigned int model_height(const struct model *model);
struct model_node *model_find(const struct model *model, u64 index, unsigned int order);
void model_check_node(struct model *model, u64 index, struct morsel_node node);
u64 model_seek(const struct model *model, u64 first, u64 last, bool present);
bool model_populate(struct model *model, u64 index, unsigned int height, unsigned int order,
		    u64 budget);
bool model_mirror(struct model *mirror, const struct model *source, u64 index, u64 budget);
void model_take(struct model *model, u64 index);
void model_evict(struct model *model, u64 first, u64 last, bool keep_upper);

#endif /* TEST_MODEL_H */
