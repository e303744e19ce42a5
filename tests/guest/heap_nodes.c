// SPDX-License-Identifier: MIT
/* On a machine with two nodes, a heap's frames come from where its memory policy says. */
#include <linux/mempolicy.h>

#include "heap.h"

static void need_two_nodes(void)
{
	if (access("/sys/devices/system/node/node1", F_OK))
		skip("needs tools/vm --append numa=fake=2");
}

static void check_node(char *heap, int expected)
{
	for (size_t at = 0; at < HEAP_LENGTH; at += EDGE) {
		int node, flags = MPOL_F_NODE | MPOL_F_ADDR;

		OK(syscall(SYS_get_mempolicy, &node, NULL, 0, heap + at, flags));
		EQUAL(node, expected);
	}
}

TEST_VOLATILE(frames_follow_the_policy_of_the_thread)
{
	need_two_nodes();
	for (int node = 0; node < 2; node++) {
		OK(syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){ 1UL << node }, 3));
		check_node(stamped_heap(), node);
	}
}

TEST_VOLATILE(frames_and_their_copies_follow_mbind)
{
	need_two_nodes();
	for (int node = 0; node < 2; node++) {
		char *heap = heap_at(heap_site(), HEAP_LENGTH);

		OK(syscall(SYS_mbind, heap, HEAP_LENGTH, MPOL_BIND, &(unsigned long){ 1UL << node },
			   3, 0));
		stamp_heap(heap, OLD);
		check_node(heap, node);
		IN_CHILD {
			stamp_heap(heap, BY_CHILD);
			check_node(heap, node);
		}
	}
}
