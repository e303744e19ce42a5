/* SPDX-License-Identifier: MIT */
/* What we use of jemalloc(3), so that the build needs none of its files. */
#ifndef MORSEL_PRELOAD_JEMALLOC_H
#define MORSEL_PRELOAD_JEMALLOC_H

#include <stddef.h>

#define MALLOCX_LG_ALIGN(shift)	((int)(shift))
#define MALLOCX_ZERO		0x40

void *mallocx(size_t size, int flags);
void *rallocx(void *memory, size_t size, int flags);
size_t sallocx(const void *memory, int flags);
void dallocx(void *memory, int flags);

#endif /* MORSEL_PRELOAD_JEMALLOC_H */
