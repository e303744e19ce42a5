// SPDX-License-Identifier: MIT
/* Work on one range leaves the others alone, and nothing lingers once its cause has gone. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "huge.h"
#include "lending.h"

#define RUN	(32 * PAGE)
#define TRACING	"/sys/kernel/tracing/"

static size_t pages_in_core(char *memory, size_t length)
{
	unsigned char *vector = malloc(length / PAGE);
	size_t count = 0;

	OK(mincore(memory, length, vector));
	for (size_t i = 0; i < length / PAGE; i++)
		count += vector[i] & 1;
	free(vector);
	return count;
}

/* With leaf tables attached, and with one above them. */
TEST(a_small_punch_detaches_nobody)
{
	for (size_t length = 8 * MIB; length <= GIB; length *= 128) {
		int fd = new_file(length);
		char *writer = map(fd, length, RW), *reader = map(fd, length, PROT_READ);
		long faults;

		stamp(writer, 4 * MIB, PAGE, 1);
		check_stamps(reader, 4 * MIB, PAGE, 1);
		OK(madvise(writer, length, MADV_DONTFORK));
		OK(madvise(reader, length, MADV_DONTFORK));
		IN_CHILD {
			OK(punch(fd, 0, PAGE));
		}
		faults = counter("faults");
		check_stamps(writer + PAGE, 4 * MIB - PAGE, PAGE, 1 + PAGE);
		check_stamps(reader + PAGE, 4 * MIB - PAGE, PAGE, 1 + PAGE);
		EQUAL(counter("faults"), faults);
		EQUAL(pages_in_core(writer, 4 * MIB), 4 * MIB / PAGE - 1);
		EQUAL(peek(reader), 0);
		EQUAL(peek(writer), 0);
	}
}

TEST(punching_whole_leaf_tables_reaches_every_mapping)
{
	for (size_t length = 8 * MIB; length <= GIB; length *= 128) {
		int fd = new_file(length);
		char *writer = map(fd, length, RW), *reader = map(fd, length, PROT_READ);
		char *private = map_at(fd, 0, length, PROT_READ, MAP_PRIVATE);

		memset(writer, 1, 8 * MIB);
		EQUAL(peek(reader + 3 * MIB) + peek(private + 3 * MIB), 2);
		OK(punch(fd, MIB, 6 * MIB));
		EQUAL(stat_of(fd).frames, 2 * MIB / PAGE);
		for (size_t at = 0; at < 8 * MIB; at += MIB / 2) {
			char expected = at < MIB || at >= 7 * MIB;

			EQUAL(peek(writer + at), expected);
			EQUAL(peek(reader + at), expected);
			EQUAL(peek(private + at), expected);
		}
	}
}

/* The first page gets a private PTE, whose table an attached one then displaces. */
TEST(a_punch_finds_a_pte_under_an_attached_slot)
{
	int fd = new_file(PAGE);
	char *memory = map(fd, GIB, RW);

	memory[0] = 1;
	OK(ftruncate(fd, GIB));
	memory[GIB - 1] = 2;
	memory[PAGE] = 3;
	EQUAL(stat_of(fd).attachments, 1);
	OK(punch(fd, 0, PAGE));
	OK(madvise(memory + 4 * MIB, PAGE, MADV_DONTNEED));
	EQUAL(peek(memory), 0);
}

static long times_asleep(void)
{
	struct rusage usage;

	OK(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

TEST_VOLATILE(faults_and_reads_do_not_sleep_for_a_punch_elsewhere)
{
	int fd = new_file(GIB);
	volatile int *rounds = shared_word();
	char *memory = map(fd, GIB, RW);
	pid_t puncher = spawn();
	long slept;

	for (; !puncher; ++*rounds) {
		OK(fallocate(fd, 0, 512 * MIB, 64 * MIB));
		OK(punch(fd, 512 * MIB, 64 * MIB));
	}
	memory[0] = 1;
	slept = times_asleep();
	for (size_t at = 0; *rounds < 10; at = (at + PAGE) % (64 * MIB)) {
		memory[at] = 1;
		EQUAL(byte_at(fd, at), 1);
	}
	BETWEEN(times_asleep() - slept, 0, 3);
	kill_child(puncher);
}

static long frames_copied_by(int fd, char *memory, size_t length, size_t stride)
{
	long before = counter("frames");
	int snapshot = snapshot_of(fd);

	stamp(memory, length, stride, 2);
	before = counter("frames") - before;
	check_stamps(map(snapshot, 4 * MIB, PROT_READ), 4 * MIB, PAGE, 1);
	check_stamps(memory, length, stride, 2);
	check_stamps(memory + length, 4 * MIB - length, PAGE, 1 + length);
	return before;
}

static long copies_for(size_t length, size_t stride)
{
	int fd = new_file(4 * MIB);
	char *memory = map(fd, 4 * MIB, RW);

	stamp(memory, 4 * MIB, PAGE, 1);
	return frames_copied_by(fd, memory, length, stride);
}

TEST_VOLATILE(only_a_long_rewrite_is_copied_ahead)
{
	long flushes;

	EQUAL(copies_for(2 * RUN, PAGE), 2 * RUN / PAGE);
	EQUAL(copies_for(2 * RUN + PAGE, PAGE), 3 * RUN / PAGE);
	EQUAL(copies_for(4 * MIB, 2 * PAGE), 2 * MIB / PAGE);
	flushes = counter("flushes");
	EQUAL(copies_for(4 * MIB, PAGE), 4 * MIB / PAGE);
	BETWEEN(counter("flushes") - flushes, 4 * MIB / RUN, 4 * MIB / RUN + 2 * RUN / PAGE + 10);
}

TEST_VOLATILE(mprotect_spares_others_once_a_wide_slot_has_gone)
{
	int fd = new_file(TIB);
	char *wide = map(fd, TIB, RW), *small = map(fd, 2 * MIB, RW), *other = map(fd, 2 * MIB, RW);

	*wide = 1;
	OK(munmap(wide, TIB));
	EQUAL(peek(small) + peek(other), 2);
	OK(mprotect(small, 2 * MIB, PROT_READ));
	EQUAL(stat_of(fd).attachments, 1);
}

TEST_VOLATILE(upper_tables_attach_again_once_huge_leaves_have_gone)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);

	need_huge_leaves();
	OK(set_huge(fd, MORSEL_HUGE_ALWAYS));
	*memory = 1;
	OK(set_huge(fd, MORSEL_HUGE_NEVER));
	OK(punch(fd, 0, GIB));
	stamp(memory, 64 * MIB, 2 * MIB, 1);
	EQUAL(stat_of(fd).attachments, 1);
	EQUAL(stat_of(fd).mirror_tables, 0);
}

static uint64_t mount_of(int fd)
{
	struct statx status;

	OK(statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status));
	return status.stx_mnt_id;
}

static int new_unnamed(void)
{
	struct morsel_create_arg arg = { .size = sizeof(arg), .length = PAGE };

	return OK(device_ioctl(MORSEL_IOC_CREATE, &arg));
}

TEST(nameless_files_make_no_mount)
{
	int fd = new_file(PAGE), unnamed = new_unnamed();

	EQUAL(mount_of(new_unnamed()), mount_of(unnamed));
	EQUAL(mount_of(snapshot_of(unnamed)), mount_of(unnamed));
	EQUAL(mount_of(snapshot_of(fd)), mount_of(fd));
	if (has_features)
		EQUAL(mount_of(grant_of(fd, READ_WRITE)), mount_of(unnamed));
}

TEST(a_snapshot_cannot_be_given_a_name)
{
	char path[32];

	sprintf(path, "/proc/self/fd/%d", snapshot_of(new_file(PAGE)));
	FAILS(linkat(AT_FDCWD, path, AT_FDCWD, "name", AT_SYMLINK_FOLLOW), ENOENT);
}

TEST(a_snapshot_is_no_mount_point_and_no_set_id_program)
{
	int snapshot = snapshot_of(new_file(PAGE));
	char path[32];

	sprintf(path, "/proc/self/fd/%d", snapshot);
	named_file("other", 0);
	FAILS(mount("other", path, NULL, MS_BIND, NULL), ENOENT);
	OK(fchmod(snapshot, 0755));
	OK(access(path, X_OK));
	OK(fchmod(snapshot, 04755));
	FAILS(access(path, X_OK), EACCES);
}

TEST_VOLATILE(an_unnamed_morsel_holds_the_module)
{
	long before = read_field("/sys/module/morselfs/refcnt", "");

	for (int i = 0; i < 100; i++)
		new_unnamed();
	/* The store of the last test may still be on its way out. */
	BETWEEN(read_field("/sys/module/morselfs/refcnt", "") - before, 90, 100);
}

TEST_VOLATILE(the_command_describes_a_file_whatever_the_features)
{
	named_file("f", PAGE);
	EQUAL(system("morsel stat f >/dev/null"), 0);
	OK(mkdir("m", 0));
	OK(mount("shm", "m", "morselfs", 0, NULL));
	OK(umount("m"));
}

static void check_traced(const char *trace, const char *event, const char *detail)
{
	for (const char *line = trace; (line = strstr(line, event)); line++)
		if (memmem(line, strcspn(line, "\n"), detail, strlen(detail)))
			return;
	FAIL("no %s with %s in the trace", event, detail);
}

TEST_VOLATILE(tracepoints_say_why_a_fault_is_private)
{
	int fd = new_file(4 * MIB);
	char *memory = map(fd, 4 * MIB, RW), *odd = reserve_aligned(8 * MIB, 2 * MIB) + PAGE;
	static char trace[256 * KIB];
	FILE *file;

	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	CHECK(!mount("none", TRACING, "tracefs", 0, NULL) || errno == EBUSY);
	write_text(TRACING "events/morselfs/enable", "1");
	*memory = 1;
	snapshot_of(fd);
	peek(memory);
	*memory = 2;
	peek(map(fd, PAGE, PROT_READ));
	peek(map(fd, 4 * MIB, RW | PROT_EXEC));
	*map_at(fd, 0, 4 * MIB, RW, MAP_PRIVATE) = 3;
	CHECK(mmap(odd, 4 * MIB, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == odd);
	peek(odd + 2 * MIB);
	write_text(TRACING "events/morselfs/enable", "0");

	file = fopen(TRACING "trace", "r");
	CHECK(file && fread(trace, 1, sizeof(trace) - 1, file));
	check_traced(trace, "morsel_fault:", "index=0 ");
	check_traced(trace, "morsel_fault:", "write=1 private=no ");
	check_traced(trace, "morsel_fault:", "private=edge ");
	check_traced(trace, "morsel_fault:", "private=protection ");
	check_traced(trace, "morsel_fault:", "private=map_private ");
	check_traced(trace, "morsel_fault:", "private=misaligned ");
	check_traced(trace, "morsel_attach:", "slots=1");
	check_traced(trace, "morsel_detach:", "slots=1");
	check_traced(trace, "morsel_copy:", "first=0 last=0 in_place=1");
	check_traced(trace, "morsel_revoke:", "first=0 last=1023 in_place=0");
}
