/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A set of blocks, such as the free ones, that many may take from and put into without a
 * lock. It is a bitmap under a pyramid of others, each with a bit for every word below
 * that may not be zero. It is never on the device: mounting rebuilds it from the trees.
 */
#ifndef MORSEL_PLACEMENT_SET_H
#define MORSEL_PLACEMENT_SET_H

#include "platform.h"

#define MORSEL_SET_LEVELS	7	/* for 2^42 blocks */
#define MORSEL_SET_GROUP	16	/* blocks, aligned; a part of a word */
#define MORSEL_NO_BLOCK		(1ULL << 56)

/**
 * struct morsel_set - constant but for the words
 * @levels: how many there are; the last has one word
 * @bits: in each
 * @words: of each
 * @full: NULL, or a set that is kept up with this one, of the groups that are all in it
 */
struct morsel_set {
	unsigned int levels;
	u64 bits[MORSEL_SET_LEVELS];
	u64 *words[MORSEL_SET_LEVELS];
	struct morsel_set *full;
};

/* @block may be any number. */
static inline bool morsel_set_has(struct morsel_set *set, u64 block)
{
	return block < set->bits[0] && READ_ONCE(set->words[0][block / 64]) >> block % 64 & 1;
}

int morsel_set_init(struct morsel_set *set, u64 blocks);
void morsel_set_destroy(struct morsel_set *set);
void morsel_set_put(struct morsel_set *set, u64 first, u64 count);
u64 morsel_set_next(struct morsel_set *set, u64 from);
u64 morsel_set_before(struct morsel_set *set, u64 end);
u64 morsel_set_last(struct morsel_set *set);
u64 morsel_set_span(struct morsel_set *set, u64 first, u64 limit);
u64 morsel_set_span_back(struct morsel_set *set, u64 end, u64 limit);
bool morsel_set_take_block(struct morsel_set *set, u64 block);
bool morsel_set_remove(struct morsel_set *set, u64 block);
u64 morsel_set_take(struct morsel_set *set, u64 near);

#endif /* MORSEL_PLACEMENT_SET_H */
