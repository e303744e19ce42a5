// SPDX-License-Identifier: MIT
/* Leaf tables that are mapped as data. */
#include <sched.h>

#include "interface.h"

static int open_tables(int fd)
{
	struct morsel_arg arg = { .size = sizeof(arg) };

	return ioctl(fd, MORSEL_IOC_OPEN_TABLES, &arg);
}

static uint64_t entry_frame(uint64_t entry)
{
	return entry & 1 ? entry >> 12 & ((1UL << 40) - 1) : 0;
}

TEST_VOLATILE(presence_is_one_load)
{
	int fd = new_explicit(GIB, 512);
	struct interface interface = open_interface(fd, -1);
	volatile uint64_t *table = (uint64_t *)map(OK(open_tables(fd)), 4 * MIB, PROT_READ);
	char *memory = map(fd, GIB, RW);

	EQUAL(table[777], 0);
	DO(interface, POPULATE, 777, 1);
	peek(memory + 777 * PAGE);
	CHECK(table[777] & 1);
	EQUAL(entry_frame(table[777]), frame_number(memory + 777 * PAGE));

	/* Not even a large batch makes the next load fault. */
	scatter(interface, 512, 7);
	EQUAL(run_batch(interface, MORSEL_IOC_EVICT, 512), 511);
	CHECK(madvise((void *)table, PAGE, MADV_DONTNEED));
	EQUAL(table[777], 0);
	EQUAL(stat_of(fd).tables, 2);
	EQUAL(read_signal((char *)&table[GIB / PAGE]), SIGBUS);
}

/* Each change replaces or frees the leaf table, whose page then gets another use. */
TEST(a_table_that_goes_is_unmapped)
{
	int fd = new_file(GIB), *step = shared_word();
	volatile uint64_t *table = (uint64_t *)map(OK(open_tables(fd)), 2 * MIB, PROT_READ);
	char *memory = map(fd, GIB, RW) + 600 * PAGE;
	pid_t child;

	*memory = 1;
	CHECK(table[600] & 1);
	snapshot_of(fd);
	CHECK(table[600] & 1);
	*memory = 2;
	EQUAL(entry_frame(table[600]), frame_behind(memory));

	child = spawn();
	if (child) {
		OK(punch(fd, 0, GIB));
		*memory = 3;
		*step = 1;
	}
	await(step, 1);
	EQUAL(entry_frame(table[600]), frame_behind(memory));
	if (!child)
		_exit(0);
	join(child);
	OK(ftruncate(fd, 0));
	EQUAL(read_signal((char *)&table[600]), SIGBUS);
}

TEST(nothing_writes_a_table)
{
	int fd = new_file(GIB), tables = OK(open_tables(fd));
	char *table = map(tables, PAGE, PROT_READ);

	EQUAL(peek(table), 0);
	EQUAL(write_signal(table), SIGSEGV);
	FAILS(mprotect(table, PAGE, RW), EACCES);
	FAILS(pwrite(OK(open("/proc/self/mem", O_RDWR)), "x", 1, (uintptr_t)table), EIO);
	FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, tables, 0), EACCES);
	FAILS(mmap(NULL, PAGE, RW, MAP_PRIVATE, tables, 0), EINVAL);
	EQUAL(reopen(tables, O_RDWR), -1);
}

TEST(it_takes_the_capability_in_the_first_namespace)
{
	int fd = new_file(GIB);

	become(NOBODY);
	FAILS(open_tables(fd), EPERM);
	OK(unshare(CLONE_NEWUSER));
	FAILS(open_tables(fd), EPERM);
}
