// SPDX-License-Identifier: MIT
/* An allocator that a program links to. It has only malloc(), and leaves the rest to glibc. */
#include <stdlib.h>

int own_calls;

void *malloc(size_t size)
{
	own_calls++;
	return calloc(1, size);
}
