// SPDX-License-Identifier: MIT
/* Linux's other walkers of page tables do their job on a heap, or at least do no harm. */
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>

#include "heap.h"

#define UFFD_WP_ASYNC	(1 << 15)

static const struct part middle = { SLOT_AT(0) + MIB, 2 * SLOT };

/* The heap is whole, and writing to it does not reach the other side of a fork. */
static void check_unharmed(char *heap)
{
	check_heap(heap, OLD);
	stamp(heap, HEAP_LENGTH, 4 * PAGE, BY_CHILD);
	check_stamps(heap, HEAP_LENGTH, 4 * PAGE, BY_CHILD);
}

static void lock(char *heap, const struct part *part)
{
	OK(mlock(heap + part->start, part->length));
	EQUAL(status_bytes(getpid(), "VmLck:"), part->length);
	FAILS(madvise(heap + part->start, part->length, MADV_DONTNEED), EINVAL);
	resume(spawn_witness(heap));
	OK(munlock(heap, HEAP_LENGTH));
	EQUAL(status_bytes(getpid(), "VmLck:"), 0);
	check_unharmed(heap);
}

TEST_VOLATILE(mlock_locks)
{
	on_each_side(lock, &middle);
}

TEST_VOLATILE(mlockall_populates_and_dontneed_locked_discards)
{
	char *heap = heap_site();

	OK(mlockall(MCL_FUTURE));
	heap_at(heap, HEAP_LENGTH);
	EQUAL(counter("frames"), HEAP_PAGES);
	stamp_heap(heap, OLD);
	OK(madvise(heap + middle.start, middle.length, MADV_DONTNEED_LOCKED));
	check_fresh(heap + middle.start, middle.length);
	check_around(heap, &middle);
}

static void migrate(char *heap, const struct part *part)
{
	void *page = heap + SLOT_AT(1);
	unsigned long nodes = 1;
	int node = 0, status;

	OK(syscall(SYS_mbind, heap + part->start, part->length, MPOL_BIND, &nodes, 2,
		   MPOL_MF_MOVE_ALL));
	peek(page);
	OK(syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE_ALL));
	EQUAL(status, 0);
	OK(syscall(SYS_migrate_pages, 0, 2, &nodes, &nodes));
	OK(syscall(SYS_mbind, heap, HEAP_LENGTH, MPOL_DEFAULT, NULL, 0, 0));
	check_unharmed(heap);
}

TEST_VOLATILE(mbind_and_migration)
{
	on_each_side(migrate, &middle);
}

static void clear_bits(char *heap, const struct part *part)
{
	for (char kind[] = "1"; *kind <= '5'; ++*kind) {
		write_text("/proc/self/clear_refs", kind);
		check_stamps(heap, HEAP_LENGTH, 8 * PAGE, OLD);
	}
	check_unharmed(heap);
}

TEST_VOLATILE(clearing_references)
{
	on_each_side(clear_bits, NULL);
}

static void advise(char *heap, const struct part *part)
{
	static const int advice[] = {
		MADV_WILLNEED, MADV_COLD, MADV_PAGEOUT, MADV_SEQUENTIAL, MADV_MERGEABLE,
		MADV_UNMERGEABLE, MADV_DONTDUMP, MADV_DODUMP, MADV_POPULATE_READ, MADV_KEEPONFORK,
	};

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		if (madvise(heap + part->start, part->length, advice[i]))
			FAIL("advice %d: %m", advice[i]);
		check_stamps(heap, HEAP_LENGTH, 8 * PAGE, OLD);
	}
	OK(msync(heap, HEAP_LENGTH, MS_SYNC | MS_INVALIDATE));
	if (has_thp()) {
		OK(madvise(heap, HEAP_LENGTH, MADV_HUGEPAGE));
		/* MADV_COLLAPSE */
		CHECK(madvise(heap + SLOT_AT(0), 3 * SLOT, 25));
	}
	check_unharmed(heap);
}

TEST_VOLATILE(other_advice)
{
	on_each_side(advise, &middle);
}

/* A size in the entry of /proc/self/smaps for the VMA that starts at @address. */
static long smaps_bytes(const char *address, const char *field)
{
	FILE *file = fopen("/proc/self/smaps", "r");
	char line[512], start[32];
	bool is_inside = false;

	snprintf(start, sizeof(start), "%lx-", (uintptr_t)address);
	while (fgets(line, sizeof(line), file)) {
		is_inside |= !strncmp(line, start, strlen(start));
		if (is_inside && !strncmp(line, field, strlen(field))) {
			fclose(file);
			return atol(line + strlen(field)) * KIB;
		}
	}
	FAIL("smaps has no %s for %p", field, address);
}

static void report(char *heap, const struct part *part)
{
	unsigned char resident[HEAP_PAGES];
	int fd = OK(open("/proc/self/numa_maps", O_RDONLY));

	while (OK(read(fd, resident, sizeof(resident))))
		;
	EQUAL(smaps_bytes(heap, "Size:"), HEAP_LENGTH);
	check_heap(heap, OLD);
	EQUAL(smaps_bytes(heap, "Rss:"), HEAP_LENGTH);
	OK(mincore(heap, HEAP_LENGTH, resident));
	for (long page = 0; page < HEAP_PAGES; page++)
		EQUAL(resident[page] & 1, 1);
	check_unharmed(heap);
}

TEST_VOLATILE(smaps_and_mincore_see_what_was_touched)
{
	on_each_side(report, NULL);
}

static void watch(char *heap, const struct part *part)
{
	struct uffdio_range range = { (uintptr_t)heap, HEAP_LENGTH };
	struct uffdio_register missing = { range, UFFDIO_REGISTER_MODE_MISSING, 0 };
	struct uffdio_register writes = { range, UFFDIO_REGISTER_MODE_WP, 0 };
	struct uffdio_writeprotect protect = { range, UFFDIO_WRITEPROTECT_MODE_WP };
	int faults = OK(syscall(SYS_userfaultfd, 0));

	OK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, UFFD_WP_ASYNC, 0 }));
	FAILS(ioctl(faults, UFFDIO_REGISTER, &missing), EINVAL);
	if (ioctl(faults, UFFDIO_REGISTER, &writes)) {
		CHECK(errno == EINVAL || errno == EPERM);
	} else {
		OK(ioctl(faults, UFFDIO_WRITEPROTECT, &protect));
		check_heap(heap, OLD);
		resume(spawn_witness(heap));
		OK(ioctl(faults, UFFDIO_WRITEPROTECT, &protect));
		stamp(heap, HEAP_LENGTH, 8 * PAGE, OLD);
		protect.mode = 0;
		OK(ioctl(faults, UFFDIO_WRITEPROTECT, &protect));
	}
	check_unharmed(heap);
	OK(madvise(heap, HEAP_LENGTH, MADV_DONTNEED));
	check_fresh(heap, HEAP_LENGTH);
	close(faults);
}

TEST_VOLATILE(userfaultfd_does_no_harm)
{
	on_each_side(watch, NULL);
}
