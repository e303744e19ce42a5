// SPDX-License-Identifier: MIT
/* Private memory under `morsel run --heap`, which is how test_heap.py starts these. */
#include <limits.h>
#include <sys/resource.h>

#include "../guest/harness.h"

#define PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)
/* The --min-size. With less the runner would have a heap, and take its frames for a leak. */
#define LENGTH	(8 * MIB)

static bool is_on_heap(void *address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX];
	void *start, *end;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		if (sscanf(line, "%p-%p", &start, &end) == 2 && start <= address && address < end) {
			fclose(maps);
			return strstr(line, " " MORSEL_DEVICE "\n");
		}
	FAIL("%p is not mapped", address);
}

static char *map_private(size_t length)
{
	return map_at(-1, 0, length, RW, PRIVATE);
}

/* Standard error goes to the returned file. */
static int catch_messages(void)
{
	int fd = OK(memfd_create("messages", MFD_ALLOW_SEALING));

	OK(dup2(fd, STDERR_FILENO));
	return fd;
}

static void check_told_once(int messages, const char *cause)
{
	char text[1024] = "";

	OK(pread(messages, text, sizeof(text) - 1, 0));
	CHECK(strstr(text, "is ordinary memory"));
	CHECK(strstr(text, cause));
	EQUAL(strchr(text, '\n')[1], '\0');
}

TEST(is_private_over_fork)
{
	long frames = counter("frames");
	char *memory = map_private(LENGTH);

	stamp(memory, LENGTH, KIB, 1);
	CHECK(counter("frames") - frames >= (long)(LENGTH / PAGE));
	IN_CHILD {
		check_stamps(memory, LENGTH, KIB, 1);
		stamp(memory, LENGTH, KIB, 2);
		EQUAL(counter("heaps"), 2);
	}
	check_stamps(memory, LENGTH, KIB, 1);
}

TEST(takes_large_private_mappings)
{
	char *place = map_at(-1, 0, GIB + PAGE, PROT_NONE, PRIVATE | MAP_NORESERVE);

	CHECK(is_on_heap(place));
	EQUAL((uintptr_t)place % GIB, 0);
	EQUAL(read_signal(place), SIGSEGV);
	OK(mprotect(place, LENGTH, RW));
	EQUAL(write_signal(place), 0);

	/* An anonymous mapping ignores the descriptor and the offset. */
	errno = EDOM;
	EQUAL(mmap(place, LENGTH, PROT_READ, PRIVATE | MAP_FIXED, STDOUT_FILENO, GIB), place);
	EQUAL(errno, EDOM);
	CHECK(is_on_heap(place));
	EQUAL(*place, 0);
	CHECK(is_on_heap(map_at(-1, 0, LENGTH, RW, PRIVATE | MAP_POPULATE)));
}

TEST(leaves_other_mappings_alone)
{
	CHECK(!is_on_heap(map_private(LENGTH - PAGE)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW | PROT_EXEC, PRIVATE)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW, PRIVATE | MAP_STACK)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW, PRIVATE | MAP_GROWSDOWN)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW, PRIVATE | MAP_LOCKED)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW, PRIVATE | MAP_HUGETLB | MAP_NORESERVE)));
	CHECK(!is_on_heap(map_at(-1, 0, LENGTH, RW, MAP_SHARED | MAP_ANONYMOUS)));
	CHECK(!is_on_heap(map_at(new_file(LENGTH), 0, LENGTH, RW, MAP_PRIVATE)));
}

/* As a just-in-time compiler does. */
TEST(a_reservation_can_hold_code)
{
	char *code = map_at(-1, 0, LENGTH, PROT_NONE, PRIVATE);

	CHECK(is_on_heap(code));
	OK(mprotect(code, LENGTH, RW));
	/* mov $42, %eax; ret */
	memcpy(code, "\xb8\x2a\0\0\0\xc3", 6);
	OK(mprotect(code, LENGTH, PROT_READ | PROT_EXEC));
	EQUAL(((int (*)(void))code)(), 42);
}

/* As an allocator does. Linux's own limit on mappings would end that soon. */
TEST(a_reservation_can_be_used_page_by_page)
{
	char *memory = map_at(-1, 0, LENGTH, PROT_NONE, PRIVATE);
	int before = count_smaps_lines("VmFlags:", "");

	for (size_t offset = 0; offset < LENGTH; offset += PAGE) {
		OK(mprotect(memory + offset, PAGE, RW));
		memory[offset] = 1;
	}
	CHECK(is_on_heap(memory));
	BETWEEN(count_smaps_lines("VmFlags:", "") - before, 0, 8);
}

TEST(fails_as_linux_does)
{
	char *taken = map_private(LENGTH);

	IN_CHILD {
		int messages = catch_messages();

		FAILS(mmap(taken, LENGTH, RW, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
		FAILS(mmap(taken + 1, LENGTH, RW, PRIVATE | MAP_FIXED, -1, 0), EINVAL);
		FAILS(mmap(NULL, LENGTH, RW, PRIVATE, -1, 1), EINVAL);
		FAILS(mmap(NULL, SIZE_MAX, RW, PRIVATE, -1, 0), ENOMEM);
		FAILS(mmap(NULL, TIB, RW, PRIVATE, -1, 0), ENOMEM);
		EQUAL(lseek(messages, 0, SEEK_END), 0);
	}
}

TEST(keeps_no_descriptor)
{
	IN_CHILD {
		OK(close_range(STDERR_FILENO + 1, ~0U, 0));
		CHECK(is_on_heap(map_private(LENGTH)));
		for (int fd = STDERR_FILENO + 1; fd < 20; fd++)
			EQUAL(file_of(PAGE, 'x'), fd);
		EQUAL(*map_private(LENGTH), 0);
		CHECK(is_on_heap(map_private(LENGTH)));
	}
}

static void *map_while_cancelled(void *unused)
{
	void *memory = NULL;

	pthread_cancel(pthread_self());
	for (int i = 0; i < 300; i++) {
		if (memory)
			OK(munmap(memory, LENGTH));
		memory = map_private(LENGTH);
		OK(madvise(memory, LENGTH, MADV_FREE));
	}
	return memory;
}

TEST(serves_threads_and_is_no_cancellation_point)
{
	pthread_t threads[4];
	void *memory;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		EQUAL(pthread_create(&threads[i], NULL, map_while_cancelled, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		EQUAL(pthread_join(threads[i], &memory), 0);
		CHECK(memory != PTHREAD_CANCELED);
		CHECK(is_on_heap(memory));
	}
}

/* The message comes from inside malloc() here. */
TEST(falls_back_without_descriptors)
{
	IN_CHILD {
		int messages = catch_messages();
		struct rlimit limit;
		char *first, *second;

		OK(getrlimit(RLIMIT_NOFILE, &limit));
		OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
		first = malloc(64 * MIB);
		second = map_private(LENGTH);
		OK(setrlimit(RLIMIT_NOFILE, &limit));
		CHECK(!is_on_heap(first));
		CHECK(!is_on_heap(second));
		CHECK(is_on_heap(map_private(LENGTH)));
		check_told_once(messages, "Too many open files");
	}
}

TEST(falls_back_in_a_chroot)
{
	IN_CHILD {
		int messages = catch_messages();

		OK(chroot("."));
		EQUAL(write_signal(map_private(LENGTH)), 0);
		EQUAL(write_signal(map_private(LENGTH)), 0);
		check_told_once(messages, "cannot open /dev/morsel: No such file");
	}
}

/* test_heap.py has lowered the limit. */
TEST(stays_below_the_limit_on_mappings)
{
	enum { COUNT = 5000 };
	static char *mappings[COUNT];

	IN_CHILD {
		int messages = catch_messages();

		for (int i = 0; i < COUNT; i++)
			mappings[i] = map_private(LENGTH);
		CHECK(is_on_heap(mappings[0]));
		CHECK(!is_on_heap(mappings[COUNT - 1]));
		check_told_once(messages, "too many mappings");

		for (int i = 0; i < COUNT; i++)
			OK(munmap(mappings[i], LENGTH));
		for (int i = 0; i < 512; i++)
			OK(munmap(map_private(LENGTH), LENGTH));
		CHECK(is_on_heap(map_private(LENGTH)));
	}
}

TEST(madv_free_frees_frames)
{
	char *memory = map_private(LENGTH);
	long frames;

	memset(memory, 1, LENGTH);
	frames = counter("frames");
	errno = EDOM;
	OK(madvise(memory + PAGE, LENGTH - 2 * PAGE - 1, MADV_FREE));
	EQUAL(errno, EDOM);
	/* Reading the counter may take some from malloc(). */
	BETWEEN(frames - counter("frames"), LENGTH / PAGE - 10, LENGTH / PAGE - 2);
	EQUAL(memory[PAGE - 1], 1);
	EQUAL(memory[PAGE], 0);
	EQUAL(memory[LENGTH - PAGE], 1);
	FAILS(madvise(memory + 1, PAGE, MADV_FREE), EINVAL);
	FAILS(madvise(memory, SIZE_MAX, MADV_FREE), EINVAL);
	EQUAL(memory[1], 1);
}

/* After a fork no page has a PTE, so Linux alone would leave the data under the guard. */
TEST(a_guard_discards_what_was_there)
{
	char *memory = map_private(LENGTH);

	memset(memory, 1, LENGTH);
	IN_CHILD {
		if (!has_guard_regions()) {
			FAILS(madvise(memory, PAGE, GUARD_INSTALL), EINVAL);
			EQUAL(memory[0], 1);
			continue;
		}
		OK(madvise(memory, PAGE, GUARD_INSTALL));
		EQUAL(read_signal(memory), SIGSEGV);
		OK(madvise(memory, PAGE, GUARD_REMOVE));
		EQUAL(memory[0], 0);
		EQUAL(memory[PAGE], 1);
	}
}

/* Linux goes on after a gap. The locked page is refused, and so must keep its data. */
TEST(a_guard_that_fails_in_part_discards_that_far)
{
	char *memory = map_private(LENGTH);
	bool has_guards = has_guard_regions();

	memset(memory, 1, LENGTH);
	OK(munmap(memory + PAGE, PAGE));
	IN_CHILD {
		OK(mlock2(memory + 4 * PAGE, PAGE, MLOCK_ONFAULT));
		FAILS(madvise(memory, 3 * PAGE, GUARD_INSTALL), has_guards ? ENOMEM : EINVAL);
		FAILS(madvise(memory + 3 * PAGE, 3 * PAGE, GUARD_INSTALL), EINVAL);
		FAILS(madvise(memory, 4 * PAGE, GUARD_REMOVE), has_guards ? ENOMEM : EINVAL);
		for (int page = 0; page < 6; page += page ? 1 : 2)
			EQUAL(memory[page * PAGE], !has_guards || page >= 4);
	}
}

/* The pages of the range are heap, anonymous, a gap, heap, a private file, and heap. */
TEST(madv_free_is_unchanged_elsewhere)
{
	char *memory = map_private(LENGTH);

	OK(mmap(memory + PAGE, PAGE, RW, PRIVATE | MAP_FIXED, -1, 0));
	OK(mmap(memory + 4 * PAGE, PAGE, RW, MAP_PRIVATE | MAP_FIXED, new_file(PAGE), 0));
	memset(memory, 1, 6 * PAGE);
	OK(munmap(memory + 2 * PAGE, PAGE));

	FAILS(madvise(memory, 4 * PAGE, MADV_FREE), ENOMEM);
	EQUAL(memory[0], 0);
	/* Linux takes this page only when it is short of memory. */
	EQUAL(memory[PAGE], 1);
	EQUAL(memory[3 * PAGE], 0);
	FAILS(madvise(memory + 3 * PAGE, 3 * PAGE, MADV_FREE), EINVAL);
	EQUAL(memory[4 * PAGE], 1);
	EQUAL(memory[5 * PAGE], 1);
}

TEST(malloc_uses_it)
{
	CHECK(is_on_heap(malloc(2 * LENGTH)));
}
