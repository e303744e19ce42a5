// SPDX-License-Identifier: MIT
/* A machine with two nodes, where NUMA balancing takes entries away and makes them anew. */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "lending.h"

/* Private entries, and a shared table. */
static const size_t lengths[] = { 16 * PAGE, 4 * MIB };

/* Balancing passes over VM_MIXEDMAP. */
static size_t nr_lengths(void)
{
	return has_guard_regions() ? 1 : 2;
}

/* Balancing passes over memory that is local already. */
static void allocate_remotely(bool remotely)
{
	unsigned long nodes;
	unsigned int node;

	if (access("/sys/devices/system/node/node1", F_OK))
		skip("needs tools/vm --append numa=fake=2");
	if (access("/proc/sys/kernel/numa_balancing", F_OK))
		skip("needs NUMA balancing");
	stay_on_this_cpu();
	OK(syscall(SYS_getcpu, NULL, &node, NULL));
	nodes = 1UL << !node;
	OK(syscall(SYS_set_mempolicy, remotely ? MPOL_BIND : MPOL_DEFAULT, remotely ? &nodes : NULL,
		   remotely ? 3 : 0));
}

static int remote_file(size_t length)
{
	int fd;

	allocate_remotely(true);
	fd = file_of(length, 'a');
	allocate_remotely(false);
	return fd;
}

/* Keep reading until the scan, which goes by CPU time, has made that fault. */
static void await_balancing(char *memory)
{
	for (bool faulted = false; !faulted;) {
		long before;

		peek(memory);
		before = minor_faults();
		for (int i = 0; i < 1000000; i++)
			peek(memory);
		faulted = minor_faults() > before;
	}
}

TEST_VOLATILE(balancing_leaves_a_snapshot_alone)
{
	for (size_t i = 0; i < nr_lengths(); i++) {
		int fd = remote_file(lengths[i]), snapshot;
		char *memory = map(fd, lengths[i], RW);

		snapshot = snapshot_of(fd);
		await_balancing(memory);
		*memory = 'b';
		EQUAL(byte_at(fd, 0), 'b');
		EQUAL(byte_at(snapshot, 0), 'a');
	}
}

TEST_VOLATILE(balancing_leaves_a_grant_lowered)
{
	for (size_t i = 0; i < nr_lengths(); i++) {
		int fd = remote_file(lengths[i]), grant = grant_of(fd, READ_WRITE);
		char *memory = map(grant, lengths[i], RW);

		lower(fd, grant, MORSEL_READ);
		await_balancing(memory);
		EQUAL(write_signal(memory), SIGBUS);
		EQUAL(byte_at(fd, 0), 'a');
	}
}
