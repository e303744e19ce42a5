// SPDX-License-Identifier: MIT
/*
 * Advice that Linux does not bring to the heap. It refuses MADV_FREE on any mapping of a file, so
 * there that becomes MADV_DONTNEED: the same, with the pages freed at once. And a guard region
 * discards only the pages that have a PTE, so MADV_DONTNEED comes first.
 *
 * The module has no hook for either. In libmorsel.so this madvise() has a symbol version, so only
 * code that is linked against the library calls it. The library of `morsel run` exports it to all.
 *
 * Linux is asked which mappings are the heap's. A list of our own would miss what the program
 * maps and unmaps by system call. Allocators call this, so it neither allocates nor takes a lock.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "internal.h"
#include "raw.h"

/* Linux 6.11's struct procmap_query, which the C library's headers may predate. */
struct vma_query {
	uint64_t size, query_flags, query_addr;
	uint64_t vma_start, vma_end, vma_flags, vma_page_size, vma_offset, inode;
	uint32_t dev_major, dev_minor, vma_name_size, build_id_size;
	uint64_t vma_name_addr, build_id_addr;
};

#define VMA_QUERY		_IOWR('f', 17, struct vma_query)
#define COVERING_OR_NEXT_VMA	0x10

/* Linux 6.13's MADV_GUARD_INSTALL. */
#define GUARD_INSTALL		102

/* Anonymous memory has no longer name. */
#define VMA_NAME_SIZE		128

static int kernel_madvise(void *address, size_t length, int advice)
{
	return syscall(SYS_madvise, address, length, (long)advice);
}

/* An allocator may call us before start(), and a static program has no next one. */
static typeof(madvise) *_Atomic next_madvise = kernel_madvise;
static _Atomic bool has_heap;

__attribute__((constructor)) static void start(void)
{
	int error = errno;
	typeof(madvise) *next = dlsym(RTLD_NEXT, "madvise");

	if (next)
		next_madvise = next;
	else
		dlerror();
	errno = error;
}

/* Until then, all advice is passed on as it is. */
void morsel_note_heap(void)
{
	has_heap = true;
}

static int advise_heap(void *address, size_t length, int advice)
{
	if (next_madvise(address, length, MADV_DONTNEED))
		return -1;
	return advice == MADV_FREE ? 0 : next_madvise(address, length, advice);
}

/* Returns 0 or -errno. Like Linux, this stops at a refusal, but goes on after a gap. */
static int advise_each_mapping(int maps, uintptr_t from, uintptr_t end, int advice)
{
	int error = 0;

	while (from < end) {
		char name[VMA_NAME_SIZE] = "";
		struct vma_query vma = {
			.size = sizeof(vma),
			.query_flags = COVERING_OR_NEXT_VMA,
			.query_addr = from,
			.vma_name_size = sizeof(name),
			.vma_name_addr = (uintptr_t)name,
		};
		typeof(madvise) *advise;

		if (ioctl(maps, VMA_QUERY, &vma))
			return errno == ENOENT ? -ENOMEM : -EINVAL;
		if (vma.vma_start > from) {
			error = -ENOMEM;
			from = vma.vma_start;
			continue;
		}
		advise = strcmp(name, MORSEL_DEVICE) ? next_madvise : advise_heap;
		if (advise((void *)from, MIN(end, vma.vma_end) - from, advice))
			return -errno;
		from = vma.vma_end;
	}
	return error;
}

/* Returns 0 or -errno. */
static int advise_range(uintptr_t from, size_t length, int advice)
{
	uintptr_t end = from + morsel_pages(length) * MORSEL_FRAME_SIZE;
	int maps, error;

	if (from % MORSEL_FRAME_SIZE || end <= from)
		return -EINVAL;
	maps = raw_open(OWN_MAPS, O_RDONLY);
	if (maps < 0)
		return -EINVAL;
	error = advise_each_mapping(maps, from, end, advice);
	raw_close(maps);
	return error;
}

int madvise(void *address, size_t length, int advice)
{
	int before = errno, error;

	if (!has_heap || !length || (advice != MADV_FREE && advice != GUARD_INSTALL))
		return next_madvise(address, length, advice);
	if (advice == GUARD_INSTALL) {
		/* A kernel that has no guard regions refuses even an empty one. */
		if (next_madvise(address, 0, advice))
			return -1;
	} else if (!next_madvise(address, length, advice)) {
		return 0;
	} else if (errno != EINVAL) {
		return -1;
	}
	error = advise_range((uintptr_t)address, length, advice);
	errno = -error ?: before;
	return error ? -1 : 0;
}
