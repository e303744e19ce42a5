// SPDX-License-Identifier: MIT
/* What a core dump holds of a mapping. */
#include <elf.h>
#include <sched.h>
#include <sys/resource.h>

#include "heap.h"
#include "lending.h"

#define LENGTH	(4 * MIB)

/* Returns a page of @memory that is now like no other. */
static char *marked(char *memory)
{
	stamp(memory + 3 * MIB, PAGE, sizeof(uint64_t), (uintptr_t)memory * 31);
	return memory + 3 * MIB;
}

static void allow_cores(void)
{
	write_text("/proc/sys/kernel/core_pattern", "core");
	write_text("/proc/sys/kernel/core_uses_pid", "0");
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
}

/* Waits for @child to dump core, and maps that. */
static char *map_core(pid_t child, struct stat *file)
{
	int status, fd;
	char *core;

	OK(waitpid(child, &status, 0));
	CHECK(WCOREDUMP(status));
	fd = OK(open("core", O_RDONLY));
	OK(fstat(fd, file));
	core = map(fd, file->st_size, PROT_READ);
	close(fd);
	return core;
}

/* Whether the core of a child holds @page. */
static bool is_dumped(const char *page)
{
	struct stat file;
	pid_t child;
	char *core;
	bool found;

	allow_cores();
	child = spawn();
	if (!child) {
		peek(page);
		abort();
	}
	core = map_core(child, &file);
	found = memmem(core, file.st_size, page, PAGE);
	OK(munmap(core, file.st_size));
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

/* What @core holds of the memory at @address, or NULL. */
static const char *find_in_core(const char *core, const char *address)
{
	const Elf64_Ehdr *header = (const void *)core;
	const Elf64_Phdr *segments = (const void *)(core + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++) {
		size_t offset = (uintptr_t)address - segments[i].p_vaddr;

		if (segments[i].p_type == PT_LOAD && offset < segments[i].p_filesz)
			return core + segments[i].p_offset + offset;
	}
	return NULL;
}

TEST_VOLATILE(a_child_that_never_touched_it_dumps_its_heap)
{
	char *heap = stamped_heap(), *secret = stamped_heap(), *empty = new_heap(32 * MIB), *core;
	char *read_first = new_heap(PAGE);
	struct stat file;
	pid_t child;

	allow_cores();
	OK(madvise(secret, HEAP_LENGTH, MADV_DONTDUMP));
	*read_first = peek(read_first) + 1;
	child = spawn_stopped();
	if (!child)
		abort();
	stamp_heap(heap, BY_PARENT);
	OK(kill(child, SIGCONT));

	core = map_core(child, &file);
	BETWEEN(file.st_blocks * 512, HEAP_LENGTH, HEAP_LENGTH + 8 * MIB);
	CHECK(find_in_core(core, heap));
	check_heap(find_in_core(core, heap), OLD);
	CHECK(find_in_core(core, read_first));
	EQUAL(*find_in_core(core, read_first), 1);
	CHECK(!find_in_core(core, secret));
	if (find_in_core(core, empty))
		check_zeroes(find_in_core(core, empty), SLOT);
}

static int crash(void *unused)
{
	return kill(getpid(), SIGQUIT);
}

/* The child shares our address space, which so outlives its dump. */
TEST_VOLATILE(no_page_table_is_made_for_the_holes_of_a_heap)
{
	static char stack[64 * KIB];
	size_t slots = 64;
	char *last = new_heap(slots * SLOT) + slots * SLOT - 1, *core;
	struct stat file;
	long tables;

	allow_cores();
	*last = 'l';
	tables = status_bytes(getpid(), "VmPTE:");
	core = map_core(OK(clone(crash, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL)), &file);
	BETWEEN(status_bytes(getpid(), "VmPTE:") - tables, 0, slots / 4 * PAGE);
	CHECK(find_in_core(core, last));
	EQUAL(*find_in_core(core, last), 'l');
}
