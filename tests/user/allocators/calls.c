// SPDX-License-Identifier: MIT
/* What glibc promises of its allocator, which any other must keep. Prints whose malloc() it has. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_aligned(void *memory, size_t alignment)
{
	return memory && !((uintptr_t)memory % alignment);
}

static bool fails(void *memory, int error)
{
	bool has_failed = !memory && errno == error;

	errno = 0;
	return has_failed;
}

static void check_contents(void)
{
	char *memory = memset(malloc(100), 1, 100);

	assert(malloc_usable_size(memory) >= 100 && !malloc_usable_size(NULL));
	free(memory);
	free(NULL);
	memory = calloc(10, 10);
	assert(!memchr(memory, 1, 100));
	memory = realloc(strcpy(memory, "kept"), 1 << 24);
	assert(fails(realloc(memory, SIZE_MAX), ENOMEM));
	assert(!strcmp(memory, "kept"));
	assert(!realloc(memory, 0));
	assert(malloc(0) && calloc(0, 0) && realloc(NULL, 0));
}

static void check_alignments(void)
{
	void *memory;

	for (int i = 0; i < 8; i++) {
		assert(is_aligned(aligned_alloc(1 << 21, 1), 1 << 21));
		assert(is_aligned(memalign(96, 1), 128) && memalign(0, 0));
		assert(!posix_memalign(&memory, 256, 1) && is_aligned(memory, 256));
		assert(is_aligned(valloc(1), 4096));
		assert(malloc_usable_size(pvalloc(4097)) >= 8192);
	}
}

static void check_refusals(void)
{
	void *memory;

	assert(fails(malloc(SIZE_MAX), ENOMEM));
	assert(fails(calloc(1UL << 32, 1UL << 32), ENOMEM));
	assert(fails(pvalloc(SIZE_MAX), ENOMEM));
	assert(fails(memalign(SIZE_MAX, 1), EINVAL));
	assert(posix_memalign(&memory, 24, 1) == EINVAL);
	assert(posix_memalign(&memory, 4, 1) == EINVAL);
	assert(posix_memalign(&memory, 8, SIZE_MAX) == ENOMEM);
}

int main(void)
{
	const int *own_calls = dlsym(RTLD_DEFAULT, "own_calls");

	check_contents();
	check_alignments();
	check_refusals();
	puts(own_calls && *own_calls ? "own" : mallinfo2().arena ? "glibc" : "jemalloc");
}
