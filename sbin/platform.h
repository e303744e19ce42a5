/* SPDX-License-Identifier: MIT */
/* What tree/ takes from its surroundings, in mkfs and fsck. They have one thread. */
#ifndef MORSEL_PLATFORM_H
#define MORSEL_PLATFORM_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;

#define __printf(text, first)	__attribute__((format(printf, text, first)))

#define READ_ONCE(word)		__atomic_load_n(&(word), __ATOMIC_RELAXED)
#define WRITE_ONCE(word, value)	__atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define smp_load_acquire(word)	__atomic_load_n(word, __ATOMIC_ACQUIRE) /* With nothing. */
#define barrier()		__atomic_signal_fence(__ATOMIC_SEQ_CST)
#define cond_resched()		((void)0)

/* Only for inline functions that are never called: neither program follows an address. */
#define MORSEL_PHYS_MASK	0x000ffffffffff000ULL
void *morsel_phys_to_virt(u64 phys);

/* In device.c. They go through the page cache. */
void morsel_flush(const void *start, u64 bytes);
void morsel_fence(void);

static inline void *morsel_zalloc(u64 bytes)
{
	return calloc(1, bytes);
}

static inline void morsel_free(void *memory)
{
	free(memory);
}

static inline void morsel_sort(void *base, u64 count, u64 size,
			       int (*compare)(const void *, const void *, const void *),
			       const void *context)
{
	qsort_r(base, count, size, (__compar_d_fn_t)compare, (void *)context);
}

#endif /* MORSEL_PLATFORM_H */
