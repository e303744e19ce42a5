// SPDX-License-Identifier: MIT
/* Changing the model of a heap, and comparing the heap with it. */
#include "../heap_model.h"

struct page pages[PAGES];

void check_page(size_t page)
{
	const struct page *model = &pages[page];
	uint64_t found;

	if (model->kind == UNMAPPED || model->prot == PROT_NONE) {
		EQUAL(read_signal(address_of(page)), SIGSEGV);
		return;
	}
	found = *(volatile uint64_t *)address_of(page);
	if (found != model->value)
		FAIL("%p is %#lx, not %#lx", address_of(page), found, model->value);
}

/* Signals are slow, so only both ends of a piece are tried for them. */
void check_modelled(struct range range)
{
	for (size_t page = range.first; page < end_of(range); page++) {
		bool is_end = page == range.first || page + 1 == end_of(range) ||
			      pages[page - 1].piece != pages[page + 1].piece;

		if (is_end || (pages[page].kind != UNMAPPED && pages[page].prot != PROT_NONE))
			check_page(page);
		if (is_end && !is_writable(page))
			EQUAL(write_signal(address_of(page)), SIGSEGV);
	}
}

void model_zeroes(struct range range)
{
	for (size_t page = range.first; page < end_of(range); page++)
		pages[page].value = 0;
}

/* Linux may have split VMAs at both ends of @range. */
void model_split(uint64_t *random, struct range range)
{
	uint64_t difference = next_random(random);

	for (size_t page = range.first; page < end_of(range); page++)
		pages[page].piece += difference;
}

void model_mapping(uint64_t *random, struct range range, struct page like)
{
	like.value = 0;
	like.piece = next_random(random);
	for (size_t page = range.first; page < end_of(range); page++)
		pages[page] = like;
}
