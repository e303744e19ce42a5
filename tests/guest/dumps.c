// SPDX-License-Identifier: MIT
/* What a core dump holds of a mapping. */
#include <sys/resource.h>

#include "lending.h"

#define LENGTH	(4 * MIB)

/* Returns a page of @memory that is now like no other. */
static char *marked(char *memory)
{
	stamp(memory + 3 * MIB, PAGE, sizeof(uint64_t), (uintptr_t)memory * 31);
	return memory + 3 * MIB;
}

/* Whether the core of a child holds @page. */
static bool is_dumped(const char *page)
{
	int status, fd;
	pid_t child;
	size_t size;
	char *core;
	bool found;

	write_text("/proc/sys/kernel/core_pattern", "core");
	write_text("/proc/sys/kernel/core_uses_pid", "0");
	child = spawn();
	if (!child) {
		OK(setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
		peek(page);
		abort();
	}
	OK(waitpid(child, &status, 0));
	CHECK(WCOREDUMP(status));
	fd = OK(open("core", O_RDONLY));
	size = lseek(fd, 0, SEEK_END);
	core = map(fd, size, PROT_READ);
	found = memmem(core, size, page, PAGE);
	OK(munmap(core, size));
	close(fd);
	return found;
}

TEST_LIKE_TMPFS(an_unlinked_file_is_dumped_unless_it_is_excluded)
{
	char *memory = map(new_file(LENGTH), LENGTH + 2 * MIB, RW), *page = marked(memory);

	CHECK(is_dumped(page));
	OK(madvise(memory, LENGTH, MADV_DONTDUMP));
	CHECK(!is_dumped(page));
}

TEST_LIKE_TMPFS(a_named_file_is_dumped_only_on_request)
{
	char *page = marked(map(named_file("file", LENGTH), LENGTH, RW));

	CHECK(!is_dumped(page));
	write_text("/proc/self/coredump_filter", "0x3b");
	CHECK(is_dumped(page));
}

TEST_LIKE_TMPFS(private_pages_are_dumped)
{
	char *page = marked(map_at(named_file("file", LENGTH), 0, LENGTH, RW, MAP_PRIVATE));

	CHECK(is_dumped(page));
	write_text("/proc/self/coredump_filter", "0x32");
	CHECK(!is_dumped(page));
}

TEST(a_window_is_dumped)
{
	int window = window_onto(new_file(LENGTH), LENGTH, READ_WRITE);

	CHECK(is_dumped(marked(map(window, LENGTH, RW))));
}
