// SPDX-License-Identifier: MIT
/* The model has no tables and no pointers, so it shares no algorithm with tree/. */
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "test.h"

static u64 span(unsigned int order)
{
	return 1ULL << 9 * order;
}

/* The position of the first node of @order that starts at or after @index. */
static unsigned int position(const struct model *model, u64 index, unsigned int order)
{
	unsigned int low = 0, high = model->count[order];

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (model->nodes[order][middle].first < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void model_destroy(struct model *model)
{
	unsigned int order;

	for (order = 0; order <= MORSEL_MAX_ORDER; order++)
		free(model->nodes[order]);
}

u64 model_size(const struct model *model)
{
	unsigned int order;
	u64 size = 0;

	for (order = 0; order <= MORSEL_MAX_ORDER; order++)
		size += model->count[order];
	return size;
}

unsigned int model_height(const struct model *model)
{
	unsigned int order = MORSEL_MAX_ORDER;

	while (order && !model->count[order])
		order--;
	return order;
}

struct model_node *model_find(const struct model *model, u64 index, unsigned int order)
{
	u64 first = index - index % span(order);
	unsigned int i = position(model, first, order);

	if (i == model->count[order] || model->nodes[order][i].first != first)
		return NULL;
	return &model->nodes[order][i];
}

/* @node must be expected at @index, and be the one that was there before. */
void model_check_node(struct model *model, u64 index, struct morsel_node node)
{
	struct model_node *known = model_find(model, index, node.order);

	check(known, "unexpected node of order %u at %#llx", node.order, index);
	check(!known->entry || known->entry == node.entry,
	      "two nodes of order %u have been at %#llx", node.order, index);
	known->entry = node.entry;
}

u64 model_seek(const struct model *model, u64 first, u64 last, bool present)
{
	unsigned int i = position(model, first, 0);

	if (present)
		first = i < model->count[0] ? model->nodes[0][i].first : last + 1;
	else
		while (model_find(model, first, 0))
			first++;
	return first <= last ? first : last + 1;
}

/* Add a node unless it exists. Returns false if that would exceed the @budget. */
static bool add(struct model *model, u64 index, unsigned int order, u64 *budget)
{
	unsigned int i = position(model, index, order), count = model->count[order];
	struct model_node *nodes;

	if (model_find(model, index, order))
		return true;
	if (!*budget)
		return false;
	--*budget;

	nodes = reallocarray(model->nodes[order], count + 1, sizeof(*nodes));
	check(nodes, "no memory for the model");
	memmove(&nodes[i + 1], &nodes[i], (count - i) * sizeof(*nodes));
	nodes[i] = (struct model_node){ .first = index - index % span(order) };
	model->nodes[order] = nodes;
	model->count[order]++;
	return true;
}

/* Returns false if it stopped short, having added @budget nodes. */
bool model_populate(struct model *model, u64 index, unsigned int height, unsigned int order,
		    u64 budget)
{
	unsigned int at;

	for (at = model_size(model) ? model_height(model) : height; at <= height; at++)
		if (!add(model, 0, at, &budget))
			return false;
	for (at = model_height(model); at > order; at--)
		if (!add(model, index, at - 1, &budget))
			return false;
	return true;
}

bool model_mirror(struct model *mirror, const struct model *source, u64 index, u64 budget)
{
	u64 first = index - index % span(1), copies = span(1);
	unsigned int i;

	if (!model_populate(mirror, index, model_height(source), 1, budget))
		return false;
	for (i = position(source, first, 0); i < position(source, first + span(1), 0); i++)
		add(mirror, source->nodes[0][i].first, 0, &copies);
	return true;
}

/* Drop the frame at @index, if there is one, and no table. */
void model_take(struct model *model, u64 index)
{
	struct model_node *frame = model_find(model, index, 0);

	if (!frame)
		return;
	model->count[0]--;
	memmove(frame, frame + 1, (model->nodes[0] + model->count[0] - frame) * sizeof(*frame));
}

static bool has_children(const struct model *model, u64 first, unsigned int order)
{
	return order &&
	       position(model, first, order - 1) != position(model, first + span(order), order - 1);
}

/* From the bottom up, drop each childless node that overlaps the range. */
void model_evict(struct model *model, u64 first, u64 last, bool keep_upper)
{
	unsigned int order, i, kept;

	for (order = 0; order <= (keep_upper ? 1 : MORSEL_MAX_ORDER); order++) {
		for (i = 0, kept = 0; i < model->count[order]; i++) {
			struct model_node node = model->nodes[order][i];

			if (node.first > last || node.first + span(order) <= first ||
			    has_children(model, node.first, order))
				model->nodes[order][kept++] = node;
		}
		model->count[order] = kept;
	}
}
