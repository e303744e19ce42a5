// SPDX-License-Identifier: MIT
/*
 * The digest that identifies the contents of a morsel: the sum of a hash of each page. So the
 * pages that change are enough to update it. It finds accidents, and does not resist forgery.
 *
 * The hash is Yann Collet's XXH64. It is written out because the library, and the Python package
 * that compiles it, need nothing but a C compiler. The tests compare it with libxxhash.
 */
#include <endian.h>
#include <string.h>

#include "transfer.h"

#define PRIME_1	UINT64_C(0x9e3779b185ebca87)
#define PRIME_2	UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3	UINT64_C(0x165667b19e3779f9)
#define PRIME_4	UINT64_C(0x85ebca77c2b2ae63)

static uint64_t rotate(uint64_t word, unsigned int bits)
{
	return word << bits | word >> (64 - bits);
}

static uint64_t mix(uint64_t lane, uint64_t word)
{
	return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

static uint64_t merge(uint64_t hash, uint64_t lane)
{
	return (hash ^ mix(0, lane)) * PRIME_1 + PRIME_4;
}

static uint64_t word_at(const void *data)
{
	uint64_t word;

	memcpy(&word, data, sizeof(word));
	return le64toh(word);
}

/* Only for a @size that is a multiple of 8, and at least 32. */
uint64_t morsel_xxh64(const void *data, size_t size, uint64_t seed)
{
	uint64_t a = seed + PRIME_1 + PRIME_2, b = seed + PRIME_2, c = seed, d = seed - PRIME_1;
	const void *end = data + size;
	uint64_t hash;

	for (; end - data >= 32; data += 32) {
		a = mix(a, word_at(data));
		b = mix(b, word_at(data + 8));
		c = mix(c, word_at(data + 16));
		d = mix(d, word_at(data + 24));
	}
	hash = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
	hash = merge(merge(merge(merge(hash, a), b), c), d) + size;
	for (; data < end; data += 8)
		hash = rotate(hash ^ mix(0, word_at(data)), 27) * PRIME_1 + PRIME_4;

	hash = (hash ^ hash >> 33) * PRIME_2;
	hash = (hash ^ hash >> 29) * PRIME_3;
	return hash ^ hash >> 32;
}

bool morsel_page_is_zero(const char *page)
{
	return !*page && !memcmp(page, page + 1, MORSEL_FRAME_SIZE - 1);
}

/* What whole pages at @offset add to the digest. Zeroes add nothing, just as a hole does. */
uint64_t morsel_digest(const char *pages, size_t size, uint64_t offset)
{
	uint64_t sum = 0;
	size_t i;

	for (i = 0; i < size; i += MORSEL_FRAME_SIZE)
		if (!morsel_page_is_zero(pages + i))
			sum += morsel_xxh64(pages + i, MORSEL_FRAME_SIZE, offset + i);
	return sum;
}
