// SPDX-License-Identifier: MIT
/*
 * What only a shared 2 MiB entry can suffer: Linux splits one by clearing it. The tests in
 * hazards.c run on huge leaves too.
 */
#include <linux/futex.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "huge.h"
#include "lending.h"

#define SPOT	(5 * PAGE)

#define MADV_COLLAPSE_RANGE	25

static void advise(char *memory, int prot)
{
	static const int advice[] = {
		MADV_COLD, MADV_PAGEOUT, MADV_WILLNEED, MADV_POPULATE_READ, MADV_DONTNEED,
		MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTFORK, MADV_DONTDUMP,
	};

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		peek(memory);
		OK(madvise(memory + SPOT, PAGE, advice[i]));
	}
}

static void advise_all(char *memory, int prot)
{
	FAILS(madvise(memory, HUGE, MADV_FREE), EINVAL);
	FAILS(madvise(memory, HUGE, MADV_COLLAPSE_RANGE), EINVAL);
	OK(madvise(memory, HUGE, MADV_PAGEOUT));
	OK(mlock(memory, HUGE));
	OK(munlock(memory, HUGE));
}

static void protect_a_page(char *memory, int prot)
{
	OK(mprotect(memory + SPOT, PAGE, PROT_NONE));
	EQUAL(read_signal(memory + SPOT), SIGSEGV);
	EQUAL(peek(memory + SPOT + PAGE), 1);
	OK(mprotect(memory + SPOT, PAGE, prot));
}

static void move_a_page(char *memory, int prot)
{
	char *away = reserve_aligned(HUGE, HUGE);

	OK(mremap(memory + SPOT, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, away));
	check_stamps(away, PAGE, PAGE, 1 + SPOT);
	EQUAL(read_signal(memory + SPOT), SIGSEGV);
	OK(mremap(away, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, memory + SPOT));
}

static void bind_a_page(char *memory, int prot)
{
	unsigned long nodes = 1;

	OK(syscall(SYS_mbind, memory + SPOT, PAGE, MPOL_BIND, &nodes, 2, MPOL_MF_MOVE_ALL));
}

static void write_by_force(char *memory, int prot)
{
	int self = OK(open("/proc/self/mem", O_RDWR));

	EQUAL(pwrite(self, "\1", 1, (uintptr_t)memory + SPOT), prot == RW ? 1 : -1);
	EQUAL(remote_copy(getpid(), "\1", memory + SPOT, 1, true), prot == RW ? 1 : -1);
	EQUAL(write_signal(memory + SPOT + 8), prot == RW ? 0 : SIGSEGV);
}

/* Without these Linux never calls ->huge_fault(). */
static void forbid_huge_pages(char *memory, int prot)
{
	OK(madvise(memory, HUGE, MADV_NOHUGEPAGE));
	peek(memory);
	write_by_force(memory, prot);
}

/* Looking at the witnesses' entries takes no fault, so it shows one that was cleared. */
TEST(no_call_on_part_of_a_leaf_clears_its_entry)
{
	static void (* const paths[])(char *, int) = {
		advise, advise_all, protect_a_page, move_a_page, bind_a_page, write_by_force,
		forbid_huge_pages,
	};
	int fd = huge_file(GIB);
	char *writer = map_stamped(fd, GIB, HUGE), *reader = map(fd, GIB, PROT_READ);
	uint64_t first = frame_number(writer);

	CHECK(is_huge(reader));
	OK(madvise(writer, GIB, MADV_DONTFORK));
	OK(madvise(reader, GIB, MADV_DONTFORK));
	for (size_t i = 0; i < 4 * ARRAY_SIZE(paths); i++) {
		int prot = i & 1 ? RW : PROT_READ;

		IN_CHILD {
			char *memory = map(fd, i & 2 ? GIB : HUGE, prot);

			CHECK(is_huge(memory));
			paths[i / 4](memory, prot);
			check_stamps(memory, HUGE, SPOT, 1);
		}
		if (frame_number(writer) != first || frame_number(reader) != first)
			FAIL("case %zu has cleared a shared entry", i);
		CHECK(is_huge(writer) && is_huge(reader));
		EQUAL(stat_of(fd).huge_leaves, 2);
	}
}

/* Linux would lock the cgroup's lists to split a folio, and this one is kernel memory. */
TEST_VOLATILE(part_of_a_charged_leaf_is_advised_cold)
{
	char *memory;

	enter_cgroup("max");
	memory = map_stamped(huge_file(GIB), GIB, HUGE);
	OK(madvise(memory + SPOT, PAGE, MADV_COLD));
	OK(madvise(memory + SPOT, PAGE, MADV_PAGEOUT));
	CHECK(is_huge(memory));
	check_stamps(memory, HUGE, PAGE, 1);
}

/* Fast GUP goes by the entry alone, and the writer had a writable one a moment ago. */
TEST(the_kernel_writes_to_no_snapshot)
{
	int fd = huge_file(GIB), zero = OK(open("/dev/zero", O_RDONLY));
	char *memory = map_stamped(fd, GIB, 3 * HUGE), *reader = map(fd, GIB, PROT_READ);
	char *cut = map(snapshot_of(fd), GIB, PROT_READ), *word = memory + SPOT;

	check_stamps(memory, 3 * HUGE, HUGE, 1);
	check_stamps(reader, 3 * HUGE, HUGE, 1);
	OK(syscall(SYS_futex, word, FUTEX_WAKE_OP, 1, 1, word,
		   FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 0)));
	EQUAL(remote_copy(getpid(), "", word + HUGE, 1, true), 1);
	EQUAL(read(zero, word + 2 * HUGE, 1), 1);
	for (size_t at = SPOT; at < 3 * HUGE; at += HUGE)
		EQUAL(reader[at], 0);
	check_stamps(cut, 3 * HUGE, PAGE, 1);
}

static volatile bool stop;

/* By the MMU, by fast GUP, and by the walkers of /proc. */
static void *look_loop(void *memory)
{
	for (int round = 0; !stop; round++) {
		for (int i = 0; i < 1000; i++)
			CHECK(peek(memory) != 'X');
		CHECK(drain(put_in_pipe(memory)) != 'X');
		if (round % 16 == 0)
			read_field("/proc/self/smaps_rollup", "Rss:");
	}
	return NULL;
}

TEST(readers_race_with_splitting_and_collapsing)
{
	int fd = huge_file(GIB), other = new_file(0);
	char *memory = map(fd, GIB, RW);
	pthread_t thread;

	EQUAL(pthread_create(&thread, NULL, look_loop, memory + SPOT), 0);
	for (int round = 0; round < 36; round++) {
		memory[SPOT] = 'm';
		usleep(200);
		OK(round % 3 ? punch(fd, SPOT, PAGE) : punch(fd, 0, HUGE));
		OK(set_huge(other, round % 3 ? MORSEL_HUGE_NEVER : MORSEL_HUGE_ALWAYS));
		for (size_t page = 0; page < 8; page++)
			EQUAL(pwrite(other, "X", 1, page * PAGE), 1);
		CHECK(!try_collapse(fd, 0, 0, NULL) || errno == EBUSY);
		OK(ftruncate(other, 0));
	}
	stop = true;
	EQUAL(pthread_join(thread, NULL), 0);
}

/* A fault that read the old size must not leave a leaf, or its entry, past the new end. */
TEST(faults_race_with_truncation)
{
	int fd = huge_file(GIB);
	char *memory = map(fd, GIB, RW);
	pid_t child = spawn();

	for (size_t leaf = 0; !child; leaf++)
		write_signal(memory + leaf % 2 * HUGE + SPOT);
	for (int round = 0; round < 100; round++) {
		size_t length = round % 2 ? PAGE : 0;

		OK(ftruncate(fd, GIB));
		usleep(round * 20);
		OK(ftruncate(fd, length));
		EQUAL(read_signal(memory + SPOT), SIGBUS);
		EQUAL(read_signal(memory + HUGE), SIGBUS);
		CHECK(stat_of(fd).frames <= length / PAGE);
	}
	kill_child(child);
}
