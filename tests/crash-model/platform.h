/* SPDX-License-Identifier: MIT */
/* What tree/ takes from its surroundings: one thread, whose stores device.c records. */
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

#define MORSEL_PHYS_MASK	0x000ffffffffff000ULL
#define MORSEL_PLATFORM_HAS_PAGES

/* In device.c. */
void *morsel_phys_to_virt(u64 phys);
void morsel_flush(const void *start, u64 bytes);
void morsel_fence(void);
void barrier(void);
void device_before_store(const void *at);
void device_after_store(const void *at);
u64 cmpxchg(u64 *word, u64 old, u64 new);

#define WRITE_ONCE(word, value) do {		\
	__auto_type word_ = &(word);		\
	__typeof__(*word_) value_ = (value);	\
						\
	device_before_store(word_);		\
	*word_ = value_;			\
	device_after_store(word_);		\
} while (0)

#define READ_ONCE(word)			(word)
#define smp_load_acquire(word)		(*(word))			/* With nothing. */
#define smp_store_release(word, value)	WRITE_ONCE(*(word), value)	/* Likewise. */
#define smp_mb()			barrier()			/* Likewise. */
#define cond_resched()			((void)0)

#define morsel_zalloc(bytes)		calloc(1, bytes)
#define morsel_free(memory)		free(memory)

static inline void morsel_sort(void *base, u64 count, u64 size,
			       int (*compare)(const void *, const void *, const void *),
			       const void *context)
{
	qsort_r(base, count, size, (__compar_d_fn_t)compare, (void *)context);
}

#endif /* MORSEL_PLATFORM_H */
