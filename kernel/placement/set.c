// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Putting sets bits from the bottom up. A bit above a word of zeroes is cleared by whoever
 * next comes upon it. For a moment either can hide a block from others, but never for good.
 */
#include "placement/set.h"

/* An empty set, for blocks below @blocks. Returns 0 or -ENOMEM. */
int morsel_set_init(struct morsel_set *set, u64 blocks)
{
	u64 words = 0, *memory;
	unsigned int level;

	set->levels = 0;
	set->full = NULL;
	do {
		set->bits[set->levels++] = blocks;
		blocks = (blocks + 63) / 64;
		words += blocks;
	} while (blocks > 1);

	memory = morsel_zalloc(words * sizeof(*memory));
	for (level = 0; memory && level < set->levels; level++) {
		set->words[level] = memory;
		memory += (set->bits[level] + 63) / 64;
	}
	return memory ? 0 : -ENOMEM;
}

/* Also for a set that is all zeroes. */
void morsel_set_destroy(struct morsel_set *set)
{
	morsel_free(set->words[0]);
}

/* Give the bits of @mask in @word the values in @bits. False if they had them already. */
static bool word_change(u64 *word, u64 mask, u64 bits)
{
	u64 old;

	do {
		/* Follows an exchange on another level, which is a full barrier. */
		old = smp_load_acquire(word);
		if ((old & mask) == bits)
			return false;
	} while (cmpxchg(word, old, (old & ~mask) | bits) != old);
	return true;
}

/* A bit that is set already has the ones above it set, or is about to. */
static void set_mark(struct morsel_set *set, unsigned int level, u64 bit)
{
	for (; level < set->levels; level++, bit /= 64)
		if (!word_change(&set->words[level][bit / 64], 1ULL << bit % 64, 1ULL << bit % 64))
			break;
}

/* The word under @bit was zero. Whoever has filled it since either sees us, or we see that. */
static void set_unmark(struct morsel_set *set, unsigned int level, u64 bit)
{
	if (word_change(&set->words[level][bit / 64], 1ULL << bit % 64, 0) &&
	    smp_load_acquire(&set->words[level - 1][bit]))	/* Pairs with set_mark(). */
		set_mark(set, level, bit);
}

/* After a change to @group. Whoever changes set->full looks again, so the last racer is right. */
static void set_update_full(struct morsel_set *set, u64 group)
{
	u64 first = group * MORSEL_SET_GROUP, mask = ((1ULL << MORSEL_SET_GROUP) - 1) << first % 64;

	while (set->full) {
		/* Pairs with word_change(). */
		bool is_full = !(~smp_load_acquire(&set->words[0][first / 64]) & mask);

		if (is_full == morsel_set_has(set->full, group))
			break;
		if (is_full)
			morsel_set_put(set->full, group, 1);
		else
			morsel_set_remove(set->full, group);
	}
}

/* Put in @count blocks from @first on, none of which is in the set. */
void morsel_set_put(struct morsel_set *set, u64 first, u64 count)
{
	u64 group = first / MORSEL_SET_GROUP;

	while (count) {
		u64 bits = count < 64 - first % 64 ? count : 64 - first % 64;
		u64 mask = ~0ULL >> (64 - bits) << first % 64;

		word_change(&set->words[0][first / 64], mask, mask);
		set_mark(set, 1, first / 64);
		first += bits;
		count -= bits;
		for (; set->full && group * MORSEL_SET_GROUP < first; group++)
			set_update_full(set, group);
	}
}

static u64 level_next(struct morsel_set *set, unsigned int level, u64 bit)
{
	while (bit < set->bits[level]) {
		/* Pairs with word_change(). */
		u64 word = smp_load_acquire(&set->words[level][bit / 64]);

		if (word >> bit % 64)
			return bit + __builtin_ctzll(word >> bit % 64);
		if (level + 1 == set->levels)
			break;
		if (!word)
			set_unmark(set, level + 1, bit / 64);
		bit = level_next(set, level + 1, bit / 64 + 1) * 64;
	}
	return MORSEL_NO_BLOCK;
}

/* The first block from @from on that is in the set, or MORSEL_NO_BLOCK. */
u64 morsel_set_next(struct morsel_set *set, u64 from)
{
	return level_next(set, 0, from);
}

static u64 level_before(struct morsel_set *set, unsigned int level, u64 end)
{
	while (end) {
		/* Pairs with word_change(). */
		u64 bit = end - 1, word = smp_load_acquire(&set->words[level][bit / 64]);

		if (word << (63 - bit % 64))
			return bit - __builtin_clzll(word << (63 - bit % 64));
		if (level + 1 == set->levels)
			break;
		if (!word)
			set_unmark(set, level + 1, bit / 64);
		bit = level_before(set, level + 1, bit / 64);
		end = bit == MORSEL_NO_BLOCK ? 0 : (bit + 1) * 64;
	}
	return MORSEL_NO_BLOCK;
}

/* The last block in the set that is below @end, which is at most its size; or MORSEL_NO_BLOCK. */
u64 morsel_set_before(struct morsel_set *set, u64 end)
{
	return level_before(set, 0, end);
}

/* The last block in the set, or MORSEL_NO_BLOCK. */
u64 morsel_set_last(struct morsel_set *set)
{
	unsigned int level = set->levels;
	u64 bit = 0;

	while (level) {
		/* Pairs with word_change(). */
		u64 word = smp_load_acquire(&set->words[level - 1][bit]);

		if (!word && level == set->levels)
			return MORSEL_NO_BLOCK;
		if (word) {
			bit = bit * 64 + 63 - __builtin_clzll(word);
			level--;
		} else {
			set_unmark(set, level, bit);
			bit /= 64;
			level++;
		}
	}
	return bit;
}

/* How many blocks in a row are in the set from @first on, which may be any, up to @limit. */
u64 morsel_set_span(struct morsel_set *set, u64 first, u64 limit)
{
	u64 block = first;

	while (block < set->bits[0] && block - first < limit) {
		u64 absent = ~READ_ONCE(set->words[0][block / 64]) >> block % 64;

		if (absent) {
			block += __builtin_ctzll(absent);
			break;
		}
		block += 64 - block % 64;
	}
	return block - first < limit ? block - first : limit;
}

/* The same for the blocks just before @end, which is at most the size and at least @limit. */
u64 morsel_set_span_back(struct morsel_set *set, u64 end, u64 limit)
{
	u64 count = 0;

	while (count < limit) {
		u64 bit = end - count - 1;
		u64 absent = ~READ_ONCE(set->words[0][bit / 64]) << (63 - bit % 64);

		if (absent) {
			count += __builtin_clzll(absent);
			break;
		}
		count += bit % 64 + 1;
	}
	return count < limit ? count : limit;
}

/* Of those who race for @block, one gets true. */
bool morsel_set_take_block(struct morsel_set *set, u64 block)
{
	if (!word_change(&set->words[0][block / 64], 1ULL << block % 64, 0))
		return false;
	set_update_full(set, block / MORSEL_SET_GROUP);
	return true;
}

/* The same for who never searches, and would leave one search all the stale bits to clear. */
bool morsel_set_remove(struct morsel_set *set, u64 block)
{
	if (!morsel_set_take_block(set, block))
		return false;
	if (!READ_ONCE(set->words[0][block / 64]) && set->levels > 1)
		set_unmark(set, 1, block / 64);
	return true;
}

/* Take the first block from @near on, or else from the start; or return MORSEL_NO_BLOCK. */
u64 morsel_set_take(struct morsel_set *set, u64 near)
{
	for (;;) {
		u64 block = morsel_set_next(set, near);

		if (block == MORSEL_NO_BLOCK && near)
			near = 0;
		else if (block == MORSEL_NO_BLOCK || morsel_set_take_block(set, block))
			return block;
	}
}
