// SPDX-License-Identifier: MIT
/* The heap: private memory of which fork() gives the child a snapshot. */
#include "internal.h"

#define OBJECT	"heap"

static int check_request(void *address, size_t length, int prot, int flags)
{
	if (!length)
		return morsel_fail(EINVAL, OBJECT, "nothing to map; give a length above zero");
	if (prot & ~(PROT_READ | PROT_WRITE))
		return morsel_fail(EINVAL, OBJECT,
				   "invalid protection %#x; give only PROT_READ and PROT_WRITE",
				   prot);
	if (morsel_is_misplaced(address, flags))
		return morsel_fail(EINVAL, OBJECT,
				   "%p cannot be a fixed address; give a multiple of %d above zero",
				   address, MORSEL_FRAME_SIZE);
	if (flags & ~MORSEL_HEAP_FLAGS)
		return morsel_fail(EINVAL, OBJECT,
				   "flags %#x are not for a heap; see morsel_map_heap(3)",
				   flags & ~MORSEL_HEAP_FLAGS);
	return 0;
}

static void explain_mmap(void *address, size_t length)
{
	char size[MORSEL_SIZE_TEXT_SIZE];
	int error = errno;

	morsel_format_size(length, size);
	errno = error;

	if (error == ENODEV)
		morsel_fail(EOPNOTSUPP, OBJECT,
			    "the module has no heaps; see 'modinfo -F features morselfs'");
	else if (error == EEXIST)
		morsel_fail(error, OBJECT, "%s at %p clashes with a mapping; give another address",
			    size, address);
	else if (error == ENOMEM)
		morsel_fail(error, OBJECT,
			    "no room for %s; see 'ulimit -d', 'ulimit -v', vm.overcommit_memory "
			    "and vm.max_map_count, and stay below address 256 TiB", size);
	else
		morsel_fail_errno(OBJECT, "map it");
}

void *morsel_map_heap(void *address, size_t length, int prot, int flags)
{
	void *memory;
	int device;

	if (check_request(address, length, prot, flags))
		return NULL;
	device = morsel_open_device();
	if (device < 0)
		return NULL;
	memory = mmap(address, length, prot, (flags & ~MAP_ANONYMOUS) | MAP_PRIVATE, device, 0);
	morsel_close(device);
	if (memory == MAP_FAILED) {
		explain_mmap(address, length);
		return NULL;
	}
	morsel_note_heap();
	return memory;
}
