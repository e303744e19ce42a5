// SPDX-License-Identifier: MIT
/* Huge leaves, for the tests that use them. */
#include "huge.h"

int set_huge(int fd, uint32_t mode)
{
	struct morsel_huge_arg arg = { sizeof(arg), 0, mode, 0 };

	return ioctl(fd, MORSEL_IOC_SET_HUGE, &arg);
}

int try_collapse(int fd, uint64_t start, uint64_t length, uint64_t *leaves)
{
	struct morsel_collapse_arg arg = { sizeof(arg), 0, start, length, 0 };
	int result = ioctl(fd, MORSEL_IOC_COLLAPSE, &arg);

	if (leaves)
		*leaves = arg.leaves;
	return result;
}

/* Returns how many leaves are huge. */
uint64_t collapse(int fd, uint64_t start, uint64_t length)
{
	uint64_t leaves;

	OK(try_collapse(fd, start, length, &leaves));
	return leaves;
}

int huge_file(size_t length)
{
	int fd = new_file(length);

	need_huge_leaves();
	OK(set_huge(fd, MORSEL_HUGE_ALWAYS));
	return fd;
}

/* A writable mapping that begins with huge leaves, in which each page has the stamp of seed 1. */
char *map_stamped(int fd, size_t length, size_t stamped)
{
	char *memory = map(fd, length, RW);

	stamp(memory, stamped, PAGE, 1);
	for (size_t at = 0; at < stamped; at += HUGE)
		CHECK(is_huge(memory + at));
	return memory;
}

static bool frame_is_zero_page(const char *address)
{
	static const char *zero;

	zero = zero ?: map_at(-1, 0, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
	return frame_behind(address) == frame_behind(zero);
}

/*
 * Read @address, and ask Linux whether a 2 MiB entry maps it. This is PAGEMAP_SCAN, which
 * the headers of Debian 12 lack. Unlike smaps it sees the pages of a device.
 */
bool is_huge(const char *address)
{
	enum { PRESENT = 1 << 3, IN_HUGE_ENTRY = 1 << 6 };
	struct { uint64_t start, end, categories; } found = {};
	uint64_t page = (uintptr_t)address & -PAGE;
	struct {
		uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
		uint64_t inverted, all_of, any_of, returned;
	} scan = {
		.size = sizeof(scan), .start = page, .end = page + PAGE,
		.vec = (uintptr_t)&found, .vec_len = 1, .returned = PRESENT | IN_HUGE_ENTRY,
	};
	int fd = OK(open("/proc/self/pagemap", O_RDONLY));

	/* On a device only a write fills a hole. */
	if (store_device && frame_is_zero_page(address))
		madvise((void *)page, PAGE, MADV_POPULATE_WRITE);
	/* When sharing ends in the background, it may detach the page before the scan. */
	for (int tries = 0; !(found.categories & PRESENT) && tries < PATIENCE; tries++) {
		peek(address);
		EQUAL(ioctl(fd, _IOWR('f', 16, scan), &scan), 1);
	}
	close(fd);
	CHECK(found.categories & PRESENT);
	return found.categories & IN_HUGE_ENTRY;
}

/* Each page at @leaf, but for the number @except, is the frame @first plus its number. */
void check_run(const char *leaf, uint64_t first, long except)
{
	CHECK(first && first % HUGE_PAGES == 0);
	for (long page = 0; page < HUGE_PAGES; page++)
		if (page != except)
			EQUAL(frame_behind(leaf + page * PAGE), first + page);
}

void check_zeroes(const char *memory, size_t length)
{
	static const char zeroes[PAGE];

	for (size_t at = 0; at < length; at += PAGE)
		if (memcmp(memory + at, zeroes, length - at < PAGE ? length - at : PAGE))
			FAIL("the page at %#zx is not zero", at);
}

/* A device finds out in the background that the last reference to a frame has gone. */
void await_free_blocks(long blocks)
{
	for (int tries = 0; free_blocks() != blocks && tries < PATIENCE; tries++)
		usleep(10000);
	EQUAL(free_blocks(), blocks);
}
