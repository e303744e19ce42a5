// SPDX-License-Identifier: MIT
/*
 * Linux splits, merges and locks a shared mapping as on tmpfs, whatever is attached in it. But
 * where it has guard regions, a mapping needs VM_MIXEDMAP to attach; see guards.c.
 */
#include <linux/userfaultfd.h>
#include <sys/syscall.h>

#include "harness.h"

#define LENGTH	(8 * MIB)

/* UFFD_FEATURE_WP_ASYNC, which the C library's headers may predate. */
#define UFFD_WP_ASYNC	(1 << 15)

static int count_pieces(void)
{
	return count_smaps_lines("", STORE_PATH);
}

static void need_plain_mappings(void)
{
	if (on_morselfs && has_guard_regions())
		skip("mappings have VM_MIXEDMAP on this kernel");
}

static void change_piece(char *piece, size_t length, int how, bool undo)
{
	if (how == 0)
		OK(mprotect(piece, length, undo ? RW : PROT_READ));
	else if (how == 1)
		OK(madvise(piece, length, undo ? MADV_DOFORK : MADV_DONTFORK));
	else if (how == 2)
		OK(madvise(piece, length, undo ? MADV_DODUMP : MADV_DONTDUMP));
	else
		OK((undo ? munlock : mlock)(piece, length));
}

static void check_merging(size_t length)
{
	int fd = new_file(length);
	char *memory = map(fd, length, RW);
	/* Linux locks no mapping of a device. */
	int ways = store_device ? 3 : 4;

	for (int how = 0; how < ways; how++) {
		stamp(memory, LENGTH, PAGE, how);
		/* The second moves the end of a piece, and splits none. */
		change_piece(memory + MIB, 4 * MIB, how, false);
		check_stamps(memory, LENGTH, PAGE, how);
		change_piece(memory + 5 * MIB, 2 * MIB, how, false);
		EQUAL(count_pieces(), 3);
		check_stamps(memory, LENGTH, PAGE, how);
		change_piece(memory + MIB, 6 * MIB, how, true);
		EQUAL(count_pieces(), 1);
	}
	memory = (char *)OK(mremap(memory, length, length, MREMAP_MAYMOVE | MREMAP_FIXED,
				   reserve_aligned(length, GIB)));
	check_stamps(memory, LENGTH, PAGE, ways - 1);
	if (on_morselfs)
		BETWEEN(stat_of(fd).attachments, 1, 4);
	OK(munmap(memory, length));
}

TEST_LIKE_TMPFS(pieces_merge_again)
{
	need_plain_mappings();
	check_merging(LENGTH);
	check_merging(2 * GIB);
	if (has_huge_leaves())
		remount("huge=always");
	check_merging(LENGTH);
	check_merging(2 * GIB);
}

TEST_LIKE_TMPFS(a_write_barrier_keeps_few_mappings)
{
	need_plain_mappings();
	for (size_t length = GIB; length <= TIB; length *= 1024) {
		char *memory = map(new_file(length), length, RW);

		stamp(memory, MIB, PAGE, 1);
		OK(mprotect(memory, length, PROT_READ));
		for (size_t at = 0; at < MIB; at += PAGE) {
			peek(memory + at);
			OK(mprotect(memory + at, PAGE, RW));
			memory[at]++;
			OK(mprotect(memory + at, PAGE, PROT_READ));
		}
		/* The first piece of a mapping that had a slot of order 3 stays apart. */
		BETWEEN(count_pieces(), 1, length == TIB ? 2 : 1);
		OK(munmap(memory, length));
	}
}

TEST_LIKE_TMPFS(mappings_side_by_side_become_one)
{
	int fd = new_file(LENGTH);
	char *memory = reserve_aligned(LENGTH, 2 * MIB);

	for (size_t at = LENGTH / 2; at < LENGTH / 2 + LENGTH; at += MIB) {
		OK(mmap(memory + at % LENGTH, MIB, RW, MAP_SHARED | MAP_FIXED, fd, at % LENGTH));
		memory[at % LENGTH] = 1;
	}
	/* A piece gets VM_MIXEDMAP at a fault once it holds 2 MiB. */
	EQUAL(count_pieces(), on_morselfs && has_guard_regions() ? 4 : 1);
	stamp(memory, LENGTH, PAGE, 1);
	if (on_morselfs)
		EQUAL(stat_of(fd).attachments, 4);
}

/* The piece that is left when two merge must go on copying what a snapshot shares. */
TEST(pieces_that_merge_still_copy_on_write)
{
	int fd = new_file(LENGTH), snapshot;
	char *memory = map(fd, LENGTH, RW);

	stamp(memory, LENGTH, PAGE, 1);
	OK(madvise(memory, PAGE, MADV_RANDOM));
	snapshot = snapshot_of(fd);
	check_stamps(memory + PAGE, LENGTH - PAGE, PAGE, 1 + PAGE);
	OK(madvise(memory, PAGE, MADV_NORMAL));
	EQUAL(count_pieces(), has_guard_regions() ? 2 : 1);
	stamp(memory, LENGTH, PAGE, 2);
	check_stamps(map(snapshot, LENGTH, PROT_READ), LENGTH, PAGE, 1);
}

TEST_VOLATILE_LIKE_TMPFS(a_locked_mapping_cannot_be_erased)
{
	char *memory = map(new_file(GIB), GIB, RW);

	need_plain_mappings();
	stamp(memory, LENGTH, PAGE, 1);
	OK(mlock(memory, LENGTH));
	EQUAL(read_field("/proc/self/status", "VmLck:"), LENGTH / KIB);
	FAILS(madvise(memory, LENGTH, MADV_REMOVE), EINVAL);
	FAILS(madvise(memory, LENGTH, MADV_DONTNEED), EINVAL);
	check_stamps(memory, LENGTH, PAGE, 1);
	OK(munlock(memory, LENGTH));
	OK(madvise(memory, LENGTH, MADV_REMOVE));
}

/* CRIU replays the flags that smaps shows, and Linux refuses MADV_WIPEONFORK on a file. */
TEST_LIKE_TMPFS(a_child_shows_no_flag_of_ours)
{
	char *memory = map(new_file(GIB), GIB, RW);

	stamp(memory, LENGTH, PAGE, 1);
	IN_CHILD {
		EQUAL(count_smaps_lines("VmFlags:", " wf "), 0);
		check_stamps(memory, LENGTH, PAGE, 1);
		if (!has_guard_regions())
			EQUAL(count_smaps_lines("VmFlags:", " mm "), 0);
	}
}

/* Asynchronous write protection shows in bit 57 of pagemap, until the page is written. */
static bool is_unwritten(char *address)
{
	int fd = OK(open("/proc/self/pagemap", O_RDONLY));
	uint64_t entry;

	EQUAL(pread(fd, &entry, sizeof(entry), (uintptr_t)address / PAGE * sizeof(entry)), 8);
	close(fd);
	return entry >> 57 & 1;
}

/* A mapping that userfaultfd takes: with VM_MIXEDMAP it might not, so it is misaligned there. */
static char *map_for_userfaultfd(int fd, size_t length)
{
	if (!has_guard_regions() || !has_wide_slots())
		return map(fd, length, RW);
	return (char *)OK(mmap(reserve_aligned(length + PAGE, 2 * MIB) + PAGE, length, RW,
			       MAP_SHARED | MAP_FIXED, fd, 0));
}

TEST_LIKE_TMPFS(userfaultfd_tracks_writes)
{
	int fd = new_file(GIB), faults = OK(syscall(SYS_userfaultfd, 0));
	char *memory = map_for_userfaultfd(fd, GIB), *other = map(fd, GIB, RW);
	struct uffdio_range range = { (uintptr_t)memory, LENGTH };

	stamp(memory, 4 * PAGE, PAGE, 1);
	peek(other);
	OK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, UFFD_WP_ASYNC, 0 }));
	OK(ioctl(faults, UFFDIO_REGISTER,
		 &(struct uffdio_register){ range, UFFDIO_REGISTER_MODE_WP, 0 }));
	OK(ioctl(faults, UFFDIO_WRITEPROTECT,
		 &(struct uffdio_writeprotect){ range, UFFDIO_WRITEPROTECT_MODE_WP }));
	check_stamps(memory, 4 * PAGE, PAGE, 1);
	memory[PAGE] = 1;
	memory[4 * MIB] = 1;
	other[2 * PAGE] = 1;
	CHECK(is_unwritten(memory) && is_unwritten(memory + 2 * PAGE));
	CHECK(!is_unwritten(memory + PAGE) && !is_unwritten(memory + 4 * MIB));
	CHECK(!is_unwritten(other));
}

TEST_LIKE_TMPFS(another_process_splits_it_through_userfaultfd)
{
	int faults = OK(syscall(SYS_userfaultfd, 0));
	char *memory = map_for_userfaultfd(file_of(LENGTH, 'a'), LENGTH);
	struct uffdio_range range = { (uintptr_t)memory, LENGTH };

	OK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, UFFD_WP_ASYNC, 0 }));
	OK(ioctl(faults, UFFDIO_REGISTER,
		 &(struct uffdio_register){ range, UFFDIO_REGISTER_MODE_WP, 0 }));
	range.len = PAGE;
	IN_CHILD {
		OK(ioctl(faults, UFFDIO_UNREGISTER, &range));
		EQUAL(peek(memory), 'a');
	}
	EQUAL(peek(memory), 'a');
}
