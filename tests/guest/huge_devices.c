// SPDX-License-Identifier: MIT
/* A driver that wants a page for itself splits the 2 MiB entry first. test_hmm is such a driver. */
#include "hmm.h"
#include "huge.h"

/* Linux gives a device only anonymous memory, but finds that out after the split. */
static void ask_for(int driver, char *page)
{
	char buffer[PAGE];
	struct hmm_command command = { (uintptr_t)page, (uintptr_t)buffer, 1, 0, 0 };

	CHECK(ioctl(driver, HMM_EXCLUSIVE, &command));
}

TEST_VOLATILE(nothing_attaches_while_a_driver_may_be_splitting)
{
	int driver = open_hmm_driver(), fd = huge_file(HUGE);
	char *memory = map_stamped(fd, HUGE, HUGE);

	ask_for(driver, memory);
	EQUAL(stat_of(fd).attachments, 0);
	check_stamps(memory, HUGE, PAGE, 1);
	CHECK(is_huge(memory));
}

/* A zap of just 2 MiB looks like a split. A VM's memory takes no fault from user mode. */
TEST_VOLATILE(the_kernel_attaches_again_after_what_looks_like_a_split)
{
	int fd = huge_file(HUGE), zeroes = OK(open("/dev/zero", O_RDONLY)), tries = PATIENCE;
	char *memory = map_stamped(fd, HUGE, HUGE);

	OK(madvise(memory, HUGE, MADV_DONTNEED));
	while (!stat_of(fd).attachments) {
		CHECK(--tries);
		usleep(10000);
		OK(madvise(memory, PAGE, MADV_DONTNEED));
		EQUAL(read(zeroes, memory, 1), 1);
	}
}

static void *keep_reading(void *memory)
{
	for (;;)
		peek((char *)memory + MIB);
	return NULL;
}

TEST_VOLATILE(faults_race_with_a_driver)
{
	int driver = open_hmm_driver(), fd = huge_file(HUGE);
	char *memory = map_stamped(fd, HUGE, HUGE), *witness = map(fd, HUGE, PROT_READ);
	pthread_t reader;

	EQUAL(pthread_create(&reader, NULL, keep_reading, memory), 0);
	for (int round = 0; round < 1000; round++) {
		OK(madvise(memory, HUGE - PAGE, MADV_DONTNEED));
		peek(memory);
		ask_for(driver, memory);
	}
	check_stamps(witness, HUGE, PAGE, 1);
	CHECK(is_huge(witness));
	BETWEEN(stat_of(fd).attachments, 1, 2);
}
