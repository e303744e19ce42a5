// SPDX-License-Identifier: MIT
/* MADV_GUARD_INSTALL writes to page tables, and calls no notifier. hazards.c has more. */
#include "harness.h"

#define LENGTH	(8 * MIB)

static void need_guards(void)
{
	if (!has_guard_regions())
		skip("needs guard regions");
}

/* A guard must neither be hidden by an attached table nor show in one. */
static void check_guard(int fd, char *memory)
{
	char *other = map(fd, LENGTH, RW);

	stamp(memory + 2 * PAGE, LENGTH - 2 * PAGE, PAGE, 1);
	EQUAL(peek(memory), 0);
	EQUAL(read_signal(memory + PAGE), SIGSEGV);
	EQUAL(write_signal(other + PAGE), 0);
	check_stamps(other + 2 * PAGE, LENGTH - 2 * PAGE, PAGE, 1);
	EQUAL(read_signal(memory + PAGE), SIGSEGV);
	IN_CHILD {
		EQUAL(peek(memory), 0);
		EQUAL(read_signal(memory + PAGE), SIGSEGV);
	}
	OK(madvise(memory + PAGE, PAGE, GUARD_REMOVE));
	EQUAL(peek(memory + PAGE), peek(other + PAGE));
}

TEST_LIKE_TMPFS(a_guard_stays_when_its_mapping_grows)
{
	int fd = new_file(LENGTH);
	char *memory = reserve_aligned(LENGTH, 2 * MIB);

	need_guards();
	OK(munmap(memory, LENGTH));
	OK(mmap(memory, MIB, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	OK(madvise(memory + PAGE, PAGE, GUARD_INSTALL));
	EQUAL(mremap(memory, MIB, LENGTH, 0), memory);
	check_guard(fd, memory);
}

TEST(a_child_may_guard_what_it_has_not_touched)
{
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW);

	need_guards();
	peek(memory);
	IN_CHILD {
		if (fork_detaches_the_parent()) {
			FAILS(madvise(memory + PAGE, PAGE, GUARD_INSTALL), EINVAL);
		} else {
			OK(madvise(memory + PAGE, PAGE, GUARD_INSTALL));
			check_guard(fd, memory);
		}
	}
	EQUAL(read_signal(memory + PAGE), 0);
}

/* Such a mapping has nothing attached any more, so it takes guards. */
TEST(splitting_for_ever_takes_a_bounded_number_of_vmas)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW), *last = memory + GIB - 2 * PAGE;
	long pieces;

	need_guards();
	for (size_t at = 0; at < 4000 * PAGE; at += PAGE) {
		*last = 1;
		EQUAL(stat_of(fd).attachments > 0, at <= 1024 * PAGE);
		OK(mprotect(memory + at, PAGE, PROT_READ));
		OK(mprotect(memory + at, PAGE, RW));
	}
	pieces = count_smaps_lines("", STORE_PATH);
	BETWEEN(pieces, 1, 1030);
	OK(madvise(last + PAGE, PAGE, GUARD_INSTALL));
	EQUAL(read_signal(last + PAGE), SIGSEGV);
	EQUAL(read_signal(map(fd, GIB, RW) + GIB - PAGE), 0);
}
