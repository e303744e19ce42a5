/* SPDX-License-Identifier: MIT */
/*
 * The stress test's model has the first word, the protection and the kind of every page. It lies in
 * ordinary memory, so a child inherits that of the instant of its fork, and its heap must agree.
 */
#ifndef TESTS_HEAP_MODEL_H
#define TESTS_HEAP_MODEL_H

#include "heap.h"

#define WORKERS		3
#define SLOT_PAGES	(SLOT / PAGE)
#define REGION_PAGES	(2 * SLOT_PAGES + 171)
#define PAGES		(WORKERS * REGION_PAGES)

/* Across a boundary of every order of table, and far from where Linux puts mappings. */
#define ARENA		((char *)(16 * TIB - 3 * SLOT - 40 * PAGE))

enum kind { UNMAPPED, HEAP, OTHER };

struct page {
	uint64_t value;
	/* Adjacent pages with the same number lie in one VMA. */
	uint64_t piece;
	enum kind kind;
	int prot;
	bool is_withheld;
};

struct range {
	size_t first, count;
};

extern struct page pages[PAGES];

static inline char *address_of(size_t page)
{
	return ARENA + page * PAGE;
}

static inline size_t bytes(struct range range)
{
	return range.count * PAGE;
}

static inline size_t end_of(struct range range)
{
	return range.first + range.count;
}

static inline bool is_writable(size_t page)
{
	return pages[page].kind != UNMAPPED && pages[page].prot & PROT_WRITE;
}

void check_page(size_t page);
void check_modelled(struct range range);
void model_zeroes(struct range range);
void model_split(uint64_t *random, struct range range);
void model_mapping(uint64_t *random, struct range range, struct page like);

#endif /* TESTS_HEAP_MODEL_H */
