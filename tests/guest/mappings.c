// SPDX-License-Identifier: MIT
/* Every shape of mapping, and every way to change one. */
#include <sys/syscall.h>

#include "harness.h"

#define STRIDE	(MIB / 4)

/* A file whose first @length bytes are stamped with their offset. */
static int stamped_file(size_t size, size_t length)
{
	int fd = new_file(size);
	char *memory = map(fd, length, RW);

	stamp(memory, length, STRIDE, 0);
	OK(munmap(memory, length));
	return fd;
}

static void check_at(const char *memory, size_t offset, size_t length)
{
	size_t skip = -offset % STRIDE;

	if (length > skip)
		check_stamps(memory + skip, length - skip, STRIDE, offset + skip);
}

TEST_LIKE_TMPFS(any_length_offset_and_address)
{
	static const size_t places[] = { 0, PAGE, 2 * MIB - PAGE, 2 * MIB };
	static const size_t lengths[] = { 8, 2 * MIB - 1, 2 * MIB, 5 * MIB + 9 };
	int fd = stamped_file(GIB, 8 * MIB);
	char *area = reserve_aligned(GIB, GIB);

	for (size_t i = 0; i < 4 * 4 * 4 * 2; i++) {
		size_t offset = places[i % 4], length = lengths[i / 16 % 4];
		char *at = area + places[i / 4 % 4];

		OK(mmap(at, length, i / 64 ? RW : PROT_READ, MAP_SHARED | MAP_FIXED, fd, offset));
		check_at(at, offset, length);
	}
}

TEST_LIKE_TMPFS(a_fixed_address_is_never_moved)
{
	int fd = new_file(GIB), flags = MAP_SHARED | MAP_FIXED;
	char *area = reserve_aligned(GIB, GIB), *memory = map(fd, 4 * MIB, RW);

	FAILS(mmap(area + 1, 4 * MIB, RW, flags, fd, 0), EINVAL);
	FAILS(mmap(area, 4 * MIB, RW, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0), EEXIST);
	FAILS(mmap(area + 1, 4 * MIB, RW, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0), EINVAL);
	FAILS(mremap(memory, 4 * MIB, 4 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, area + 1), EINVAL);
	EQUAL(read_signal(area + 2 * MIB), SIGSEGV);
}

TEST(an_offset_is_placed_so_that_it_can_share)
{
	int fd = stamped_file(GIB, 8 * MIB);
	char *memory = map_at(fd, 3 * PAGE, 8 * MIB - 3 * PAGE, RW, MAP_SHARED);
	char *misaligned = reserve_aligned(GIB, GIB) + PAGE;
	long private_faults;

	check_at(memory, 3 * PAGE, 8 * MIB - 3 * PAGE);
	EQUAL(stat_of(fd).attachments, 3);

	private_faults = stat_of(fd).private_faults;
	OK(mmap(misaligned, 8 * MIB, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	check_at(misaligned, 0, 8 * MIB);
	EQUAL(stat_of(fd).attachments, 3);
	EQUAL(stat_of(fd).private_faults - private_faults, 8 * MIB / STRIDE);
}

TEST_LIKE_TMPFS(private_mappings_copy_on_write)
{
	int fd = stamped_file(8 * MIB, 8 * MIB);
	char *shared = map(fd, 8 * MIB, RW), *copy = map_at(fd, 0, 8 * MIB, RW, MAP_PRIVATE);

	check_at(copy, 0, 8 * MIB);
	copy[MIB + 8] = 'p';
	shared[8] = 's';
	EQUAL(peek(shared + MIB + 8), 0);
	EQUAL(peek(copy + 8), 's');
	IN_CHILD {
		EQUAL(peek(copy + MIB + 8), 'p');
		copy[MIB + 8] = 'c';
	}

	OK(punch(fd, 0, 8 * MIB));
	EQUAL(peek(copy + 8), 0);
	EQUAL(peek(copy + MIB + 8), 'p');
	OK(ftruncate(fd, MIB));
	EQUAL(read_signal(copy + MIB + 8), SIGBUS);
}

TEST_LIKE_TMPFS(only_executable_mappings_execute)
{
	static const char return_42[] = { 0xb8, 42, 0, 0, 0, 0xc3 };
	int fd = new_file(GIB), status;
	char *data = map(fd, GIB, RW);
	pid_t child;

	memcpy(data, return_42, sizeof(return_42));
	EQUAL(((int (*)(void))map(fd, GIB, PROT_READ | PROT_EXEC))(), 42);
	child = spawn();
	if (!child)
		_exit(peek(data) + ((int (*)(void))data)());
	OK(waitpid(child, &status, 0));
	EQUAL(status, SIGSEGV);
	OK(mprotect(data, GIB, RW | PROT_EXEC));
	EQUAL(((int (*)(void))data)(), 42);
	EQUAL(system("cp /bin/true . && ./true"), 0);
}

TEST_LIKE_TMPFS(past_the_end_is_sigbus_until_the_file_grows)
{
	int fd = new_file(2 * PAGE);
	char *reader = map(fd, TIB, PROT_READ), *writer = map(fd, TIB, RW);
	char *far = map_at(fd, 512 * TIB, 4 * MIB, RW, MAP_SHARED);

	EQUAL(read_signal(far), SIGBUS);
	for (size_t end = 2 * PAGE; end * 16 <= TIB; end *= 16) {
		EQUAL(read_signal(reader + end - 1) + write_signal(writer + end - 1), 0);
		EQUAL(read_signal(reader + end), SIGBUS);
		EQUAL(write_signal(writer + end), SIGBUS);
		EQUAL(pwrite(fd, "g", 1, end * 16 - 1), 1);
		EQUAL(peek(reader + end * 16 - 1), 'g');
	}
	OK(msync(reader, TIB, MS_SYNC));
	OK(msync(writer, TIB, MS_SYNC | MS_INVALIDATE));
}

TEST_LIKE_TMPFS(shrinking_while_mapped)
{
	int fd = stamped_file(GIB, 8 * MIB);
	char *writer = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);

	check_at(writer, 0, 8 * MIB);
	check_at(reader, 0, 8 * MIB);
	IN_CHILD {
		OK(ftruncate(fd, 3 * MIB));
	}
	EQUAL(write_signal(writer + 3 * MIB), SIGBUS);
	EQUAL(read_signal(reader + 3 * MIB), SIGBUS);
	check_at(writer, 0, 3 * MIB);
	check_at(reader, 0, 3 * MIB);
	EQUAL(read_signal(writer + 3 * MIB), SIGBUS);
	OK(ftruncate(fd, GIB));
	EQUAL(*(uint64_t *)(writer + 3 * MIB) + *(uint64_t *)(reader + 4 * MIB), 0);
}

TEST_LIKE_TMPFS(partial_munmap_and_map_fixed)
{
	char *memory = map(stamped_file(GIB, 8 * MIB), GIB, RW);

	check_at(memory, 0, 8 * MIB);
	OK(munmap(memory + MIB, PAGE));
	OK(mmap(memory + 5 * MIB, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	EQUAL(read_signal(memory + MIB), SIGSEGV);
	EQUAL(*(uint64_t *)(memory + 5 * MIB), 0);
	check_at(memory, 0, MIB);
	check_at(memory + MIB + PAGE, MIB + PAGE, 4 * MIB - PAGE);
	check_at(memory + 6 * MIB, 6 * MIB, 2 * MIB);
}

TEST_LIKE_TMPFS(mprotect_at_every_order)
{
	for (size_t length = 2 * MIB; length <= TIB; length *= 512) {
		int fd = stamped_file(length, 2 * MIB);
		char *memory = map(fd, length, RW), *other = map(fd, length, RW);

		EQUAL(write_signal(memory + 8) + write_signal(other + 8), 0);
		OK(mprotect(memory, length, PROT_READ));
		check_at(memory, 0, 2 * MIB);
		EQUAL(write_signal(memory + 8), SIGSEGV);
		OK(mprotect(memory, length, PROT_NONE));
		EQUAL(read_signal(memory), SIGSEGV);
		EQUAL(write_signal(other + 8), 0);

		OK(mprotect(memory, length, RW));
		EQUAL(write_signal(memory + MIB + 8), 0);
		OK(mprotect(memory + MIB, PAGE, PROT_READ));
		EQUAL(write_signal(memory + MIB - 1) + write_signal(memory + MIB + PAGE), 0);
		EQUAL(write_signal(memory + MIB + 8), SIGSEGV);
		EQUAL(write_signal(other + MIB + 8), 0);
	}
}

TEST_LIKE_TMPFS(protection_keys)
{
	int fd = stamped_file(GIB, 2 * MIB), key = pkey_alloc(0, 0);
	char *memory = map(fd, GIB, RW), *other = map(fd, GIB, RW);

	if (key < 0)
		skip("the CPU has no protection keys");
	EQUAL(write_signal(memory + 8) + write_signal(other + 8), 0);
	OK(pkey_mprotect(memory, GIB, RW, key));
	EQUAL(write_signal(memory + 8), 0);
	OK(pkey_set(key, PKEY_DISABLE_WRITE));
	EQUAL(write_signal(other + 8), 0);
	EQUAL(write_signal(memory + 8), SIGSEGV);
}

TEST_LIKE_TMPFS(mremap_moves_and_duplicates)
{
	int fd = stamped_file(GIB, 8 * MIB), moving = MREMAP_MAYMOVE | MREMAP_FIXED;
	char *memory = map(fd, GIB, RW), *area = reserve_aligned(8 * GIB, GIB), *twin;

	for (size_t shift = GIB; shift >= PAGE; shift /= 512) {
		char *old = memory;

		check_at(memory, 0, 8 * MIB);
		area += 2 * GIB;
		memory = (char *)OK(mremap(old, GIB, GIB, moving, area + shift));
		EQUAL(read_signal(old), SIGSEGV);
	}
	check_at(memory, 0, 8 * MIB);

	memory = map(fd, GIB, RW);
	check_at(memory, 0, 8 * MIB);
	check_at((char *)OK(mremap(memory, 0, GIB, MREMAP_MAYMOVE)), 0, 8 * MIB);
	twin = (char *)OK(mremap(memory, GIB, GIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
	check_at(twin, 0, 8 * MIB);
	check_at(memory, 0, 8 * MIB);
	check_at((char *)OK(mremap(twin + MIB, 4 * MIB, 4 * MIB, moving, area)), MIB, 4 * MIB);
	check_at(twin + 5 * MIB, 5 * MIB, 3 * MIB);
}

TEST_LIKE_TMPFS(mremap_resizes_in_place)
{
	int fd = stamped_file(GIB, 8 * MIB);
	char *memory = map(fd, GIB, RW);

	check_at(memory, 0, 8 * MIB);
	EQUAL(mremap(memory, GIB, PAGE, 0), memory);
	EQUAL(read_signal(memory + PAGE), SIGSEGV);
	if (on_morselfs && !mappings_grow_in_place()) {
		FAILS(mremap(memory, PAGE, 3 * MIB, 0), ENOMEM);
		check_at(memory, 0, PAGE);
		return;
	}
	EQUAL(mremap(memory, PAGE, 3 * MIB, 0), memory);
	check_at(memory, 0, 3 * MIB);
	EQUAL(mremap(memory, 3 * MIB, GIB, 0), memory);
	check_at(memory, 0, 8 * MIB);
	if (on_morselfs)
		EQUAL(stat_of(fd).attachments, 1);
	OK(punch(fd, 6 * MIB, PAGE));
	EQUAL(*(uint64_t *)(memory + 6 * MIB), 0);
}

TEST_LIKE_TMPFS(remap_file_pages_swaps_a_page)
{
	char *memory = map(stamped_file(GIB, 4 * MIB), GIB, RW);

	check_at(memory, 0, 4 * MIB);
	OK(remap_file_pages(memory, PAGE, 0, MIB / PAGE, 0));
	EQUAL(*(uint64_t *)memory, MIB);
	check_at(memory + MIB, MIB, 3 * MIB);
}

enum { COLLAPSE = 25 };

static bool is_refused_here(int advice)
{
	return advice == COLLAPSE || (advice == MADV_DODUMP && has_guard_regions()) ||
	       (advice == MADV_DOFORK && refuses_madv_dofork());
}

TEST_LIKE_TMPFS(every_madvise)
{
	int fd = stamped_file(GIB, 8 * MIB);
	char *other = map(fd, GIB, RW);

	for (int i = 0; i < 4 * (COLLAPSE + 1); i++) {
		int advice = i / 4, result;
		char *memory = map(fd, 8 * MIB, i & 1 ? RW : PROT_READ);
		bool is_about_thp = advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE;
		bool refused = (advice > MADV_DONTNEED && advice <= MADV_FREE) ||
			       (is_about_thp && !has_thp()) ||
			       advice == MADV_WIPEONFORK ||
			       (advice == MADV_POPULATE_WRITE && !(i & 1)) ||
			       (on_morselfs && is_refused_here(advice));

		if (advice == MADV_REMOVE || (advice == COLLAPSE && !on_morselfs))
			continue;
		check_at(memory, 0, 8 * MIB);
		result = i & 2 ? madvise(memory + MIB, 2 * MIB, advice) :
				 madvise(memory, 8 * MIB, advice);
		if (refused ? result != -1 || errno != EINVAL : result)
			FAIL("advice %d returned %d: %m", advice, result);
		check_at(memory, 0, 8 * MIB);
		IN_CHILD {
			if (advice == MADV_DONTFORK)
				EQUAL(read_signal(memory + MIB), SIGSEGV);
			else
				check_at(memory, 0, 8 * MIB);
		}
		OK(munmap(memory, 8 * MIB));
		check_at(other, 0, 8 * MIB);
	}
	OK(madvise(map(fd, GIB, RW) + MIB, PAGE, MADV_REMOVE));
	EQUAL(*(uint64_t *)(other + MIB), 0);
}

TEST_LIKE_TMPFS(mlock_and_map_populate_fill_the_file)
{
	int fd = new_file(12 * MIB);
	char *memory = map(fd, 4 * MIB, RW), *copy = map_at(fd, 0, MIB, PROT_READ, MAP_PRIVATE);
	struct stat status;

	OK(mlock(memory, 4 * MIB));
	OK(mlock(copy, MIB));
	map_at(fd, 4 * MIB, 4 * MIB, RW, MAP_SHARED | MAP_POPULATE);
	map_at(fd, 8 * MIB, 4 * MIB, PROT_READ, MAP_SHARED | MAP_LOCKED);
	OK(fstat(fd, &status));
	EQUAL(status.st_blocks, store_device ? 0 : 12 * MIB / 512);
	OK(munlock(memory, 4 * MIB));
	OK(ftruncate(fd, 0));
	EQUAL(read_signal(copy), SIGBUS);
}

TEST_VOLATILE_LIKE_TMPFS(map_sync_is_refused)
{
	FAILS(mmap(NULL, PAGE, RW, MAP_SHARED_VALIDATE | MAP_SYNC, new_file(PAGE), 0), EOPNOTSUPP);
}
