// SPDX-License-Identifier: MIT
/* One instruction needs several pages at once, so the fault for one must not unmap another. */
#include "heap.h"

#define SECONDS	60

enum page { HOLE, READ_HOLE, FRAME, KINDS };

/* Four pages: two that one movsq reads from, and two that it writes to. */
#define CASES	(KINDS * KINDS * KINDS * KINDS)

static void move_word(char *to, const char *from)
{
	asm volatile("movsq" : "+D"(to), "+S"(from) : : "memory");
}

/* Prepare the four pages at @first. Returns the bytes that the instruction must find. */
static uint64_t prepare(char *first, int kinds)
{
	uint64_t word = (kinds % KINDS == FRAME ? 0x11111111 : 0) |
			(kinds / KINDS % KINDS == FRAME ? 0x1111111100000000 : 0);

	for (char *page = first; page < first + 4 * PAGE; page += PAGE, kinds /= KINDS) {
		if (kinds % KINDS == FRAME)
			memset(page, 0x11, PAGE);
		if (kinds % KINDS == READ_HOLE)
			peek(page);
	}
	return word;
}

static void move_and_check(char *first, uint64_t word)
{
	char *from = first + PAGE - 4, *to = from + 2 * PAGE;

	move_word(to, from);
	CHECK(!memcmp(to, &word, sizeof(word)));
}

/* Each case has a slot to itself. */
static void move_each(char *memory, const uint64_t *words)
{
	/* The default action ends the test. */
	signal(SIGALRM, SIG_DFL);
	alarm(SECONDS);
	for (int i = 0; i < CASES; i++)
		move_and_check(memory + i * SLOT, words[i]);
}

static void straddle(char *memory, bool forks)
{
	uint64_t words[CASES];

	for (int i = 0; i < CASES; i++)
		words[i] = prepare(memory + i * SLOT, i);
	if (forks) {
		IN_CHILD {
			move_each(memory, words);
		}
	}
	move_each(memory, words);
	OK(munmap(memory, CASES * SLOT));
}

TEST_VOLATILE(in_a_heap)
{
	for (int forks = 0; forks < 2; forks++)
		straddle(new_heap(CASES * SLOT), forks);
}

/* Each page in turn is the first after a full slot, which every kernel attaches. */
TEST_VOLATILE(across_the_end_of_an_attached_table_of_a_heap)
{
	signal(SIGALRM, SIG_DFL);
	alarm(SECONDS);
	for (int before = 1, cases = CASES / KINDS; before < 4; before++, cases /= KINDS) {
		char *memory = new_heap(2 * SLOT), *first = memory + SLOT - before * PAGE;

		memset(memory, 0x11, SLOT);
		for (int i = 1; i <= cases; i++) {
			/* The low digits are all FRAME, for the pages in the full slot. */
			uint64_t word = prepare(first, i * (CASES / cases) - 1);

			IN_CHILD {
				move_and_check(first, word);
			}
			move_and_check(first, word);
			OK(munmap(memory + SLOT, SLOT));
			heap_at(memory + SLOT, SLOT);
		}
	}
}

/* Linux treats the first write to a VMA apart, if that finds an empty entry. This one does not. */
TEST_VOLATILE(the_first_write_may_also_read_its_page_of_a_heap)
{
	char *moved = new_heap(SLOT), *added = new_heap(SLOT);

	signal(SIGALRM, SIG_DFL);
	alarm(SECONDS);
	move_word(moved + 8, moved);
	peek(added);
	asm volatile("addb $1, %0" : "+m"(*added));
	EQUAL(peek(added), 1);
}

TEST_LIKE_TMPFS(in_a_file)
{
	for (int i = 0; i < 4; i++) {
		int fd = new_file(CASES * SLOT);

		straddle(map_at(fd, 0, CASES * SLOT, RW, i % 2 ? MAP_PRIVATE : MAP_SHARED), i / 2);
		close(fd);
	}
}
