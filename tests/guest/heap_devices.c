// SPDX-License-Identifier: MIT
/* A driver that migrates pages to its device finds none in a heap. test_hmm is such a driver. */
#include "heap.h"
#include "hmm.h"

static void migrate(int driver, char *start, size_t length)
{
	static char buffer[SLOT];
	struct hmm_command command = { (uintptr_t)start, (uintptr_t)buffer, length / PAGE, 0, 0 };

	/* It goes on to read what it has got. */
	FAILS(ioctl(driver, HMM_MIGRATE_TO_DEVICE, &command), ENOENT);
}

static void *keep_checking(void *heap)
{
	for (;;)
		check_heap(heap, OLD);
	return NULL;
}

/* While one of its zaps is under way, faults get ordinary PTEs. */
static void *keep_zapping(void *other)
{
	for (;;)
		OK(madvise(other, 64 * SLOT, MADV_DONTNEED));
	return NULL;
}

TEST_VOLATILE(faults_race_with_a_migration)
{
	int driver = open_hmm_driver();
	char *heap = stamped_heap();
	pid_t witness = spawn_witness(heap);

	start_thread(keep_checking, heap);
	start_thread(keep_zapping, map_at(-1, 0, 64 * SLOT, RW, ANONYMOUS));
	for (int round = 0; round < 200; round++) {
		migrate(driver, heap, EDGE);
		migrate(driver, heap + SLOT_AT(round % 3), SLOT);
	}
	check_heap(heap, OLD);
	resume(witness);
}
