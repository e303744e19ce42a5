// SPDX-License-Identifier: MIT
/* Reservations of addresses under `morsel run`, which is how test_run.py starts these. */
#include <sys/resource.h>

#include "../guest/harness.h"

#define PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)

static long address_space(void)
{
	return read_field("/proc/self/status", "VmSize:") * KIB;
}

/* Linux aligns only multiples of 2 MiB, and QEMU adds a guard page. */
static void check_aligned(size_t length, int flags, size_t alignment)
{
	for (int i = 0; i < 3; i++) {
		long before = address_space();
		char *memory;

		errno = EDOM;
		memory = mmap(NULL, length + 1, PROT_NONE, flags, -1, 0);
		EQUAL(errno, EDOM);
		EQUAL((uintptr_t)memory % alignment, 0);
		EQUAL(address_space() - before, length + PAGE);
		OK(mprotect(memory + length, PAGE, RW));
		EQUAL(write_signal(memory + length), 0);
		EQUAL(read_signal(memory), SIGSEGV);
	}
}

TEST(are_aligned_and_no_longer)
{
	check_aligned(2 * MIB, PRIVATE, 2 * MIB);
	check_aligned(6 * MIB, PRIVATE | MAP_NORESERVE, 2 * MIB);
	check_aligned(GIB, PRIVATE, GIB);
}

TEST(let_a_morsel_share_tables)
{
	char *place = map_at(-1, 0, 4 * MIB + PAGE, PROT_NONE, PRIVATE);
	long before = counter("private_faults");

	EQUAL(mmap(place, 4 * MIB, RW, MAP_SHARED | MAP_FIXED, new_file(4 * MIB), 0), place);
	stamp(place, 4 * MIB, PAGE, 1);
	EQUAL(counter("private_faults"), before);
}

TEST(go_where_they_are_told)
{
	char *place = reserve_aligned(8 * MIB, 2 * MIB) + PAGE;

	OK(munmap(place, 4 * MIB));
	EQUAL(mmap(place, 2 * MIB + PAGE, PROT_NONE, PRIVATE, -1, 0), place);
}

TEST(fit_under_a_limit)
{
	IN_CHILD {
		rlim_t limit = address_space() + GIB + MIB;

		OK(setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit }));
		errno = EDOM;
		CHECK(mmap(NULL, GIB, PROT_NONE, PRIVATE, -1, 0) != MAP_FAILED);
		EQUAL(errno, EDOM);
		FAILS(mmap(NULL, GIB, PROT_NONE, PRIVATE, -1, 0), ENOMEM);
	}
}

TEST(fail_as_linux_does)
{
	FAILS(mmap(NULL, SIZE_MAX, PROT_NONE, PRIVATE, -1, 0), ENOMEM);
	FAILS(mmap(NULL, SIZE_MAX - MIB, PROT_NONE, PRIVATE, -1, 0), ENOMEM);
	FAILS(mmap(NULL, 4 * MIB, PROT_NONE, PRIVATE, -1, 1), EINVAL);
}
