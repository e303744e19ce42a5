// SPDX-License-Identifier: MIT
/*
 * libmorsel-malloc.so: jemalloc for a program that has no allocator of its own. glibc's malloc
 * gets its memory by calls that no library can interpose, so that never lies on the heap.
 *
 * Preloading jemalloc itself would displace an allocator that the program links to, and the
 * program's operator delete. As a dependency of this library it comes after all of the program's,
 * and after glibc. So it displaces nothing, and we reach it by the names that only it has.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

#include "jemalloc.h"

#define PAGE_SIZE	4096UL

/* What the program would call without us. Starting a thread allocates, so one thread sets this. */
static struct {
	typeof(malloc) *malloc;
	typeof(calloc) *calloc;
	typeof(realloc) *realloc;
	typeof(free) *free;
	typeof(memalign) *memalign;
	typeof(aligned_alloc) *aligned_alloc;
	typeof(posix_memalign) *posix_memalign;
	typeof(valloc) *valloc;
	typeof(pvalloc) *pvalloc;
	typeof(malloc_usable_size) *malloc_usable_size;
} next;

static enum { UNKNOWN, OWN, JEMALLOC } allocator;

static void *library_of(const void *symbol)
{
	Dl_info info;

	return dladdr(symbol, &info) ? info.dli_fbase : NULL;
}

/* dlsym() allocates only when it fails, and glibc has all these names. */
static __attribute__((noinline)) void choose_allocator(void)
{
	void *glibc = library_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));

	next.malloc = dlsym(RTLD_NEXT, "malloc");
	next.calloc = dlsym(RTLD_NEXT, "calloc");
	next.realloc = dlsym(RTLD_NEXT, "realloc");
	next.free = dlsym(RTLD_NEXT, "free");
	next.memalign = dlsym(RTLD_NEXT, "memalign");
	next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
	next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
	next.valloc = dlsym(RTLD_NEXT, "valloc");
	next.pvalloc = dlsym(RTLD_NEXT, "pvalloc");
	next.malloc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
	allocator = library_of(next.malloc) == glibc ? JEMALLOC : OWN;
}

static inline bool has_own(void)
{
	if (allocator == OWN)
		return true;
	if (allocator == UNKNOWN)
		choose_allocator();
	return allocator == OWN;
}

static void *or_enomem(void *memory)
{
	if (!memory)
		errno = ENOMEM;
	return memory;
}

static void *allocate(size_t size, int flags)
{
	return or_enomem(mallocx(size ?: 1, flags));
}

/* Like glibc, this rounds @alignment up to a power of two. */
static void *allocate_aligned(size_t alignment, size_t size)
{
	int shift = alignment > 1 ? 64 - __builtin_clzl(alignment - 1) : 0;

	if (shift < 64)
		return allocate(size, MALLOCX_LG_ALIGN(shift));
	errno = EINVAL;
	return NULL;
}

void *malloc(size_t size)
{
	return has_own() ? next.malloc(size) : allocate(size, 0);
}

void *calloc(size_t count, size_t size)
{
	size_t total;

	if (has_own())
		return next.calloc(count, size);
	if (__builtin_mul_overflow(count, size, &total))
		return or_enomem(NULL);
	return allocate(total, MALLOCX_ZERO);
}

void *realloc(void *memory, size_t size)
{
	if (has_own())
		return next.realloc(memory, size);
	if (!memory)
		return allocate(size, 0);
	if (size)
		return or_enomem(rallocx(memory, size, 0));
	dallocx(memory, 0);
	return NULL;
}

void free(void *memory)
{
	if (has_own())
		next.free(memory);
	else if (memory)
		dallocx(memory, 0);
}

void *memalign(size_t alignment, size_t size)
{
	return has_own() ? next.memalign(alignment, size) : allocate_aligned(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return has_own() ? next.aligned_alloc(alignment, size) : allocate_aligned(alignment, size);
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
	bool is_valid = alignment >= sizeof(void *) && powerof2(alignment);
	void *memory;

	if (has_own())
		return next.posix_memalign(result, alignment, size);
	memory = is_valid ? allocate_aligned(alignment, size) : NULL;
	if (memory)
		*result = memory;
	return memory ? 0 : is_valid ? ENOMEM : EINVAL;
}

void *valloc(size_t size)
{
	return has_own() ? next.valloc(size) : allocate_aligned(PAGE_SIZE, size);
}

/* jemalloc rounds the size up to the alignment. */
void *pvalloc(size_t size)
{
	return has_own() ? next.pvalloc(size) : allocate_aligned(PAGE_SIZE, size);
}

size_t malloc_usable_size(void *memory)
{
	if (has_own())
		return next.malloc_usable_size(memory);
	return memory ? sallocx(memory, 0) : 0;
}
