/* SPDX-License-Identifier: MIT */
/* What tree/ takes from its surroundings, in user space. */
#ifndef MORSEL_PLATFORM_H
#define MORSEL_PLATFORM_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include "race.h"

typedef unsigned long long u64;
typedef long long s64;
#define u128 __uint128_t

#define MORSEL_PHYS_MASK	0x000ffffffffff000ULL

/* In frames.c, which checks each call. */
void *morsel_phys_to_virt(u64 phys);
void cond_resched(void);
void frames_check_store(const u64 *word);
void frames_check_change(const u64 *word, u64 value);

/* The trees here are volatile. tests/crash-model/ has the persistent ones. */
static inline void morsel_flush(const void *start, u64 bytes)
{
	abort();
}

#define morsel_fence()			abort()
#define smp_mb()			abort()	/* Only before a flush. */

#define morsel_zalloc(bytes)		calloc(1, bytes)
#define morsel_free(memory)		free(memory)

/* These three take a u64 or a pointer. */
#define READ_ONCE(word)		__atomic_load_n(&(word), __ATOMIC_RELAXED)

#define WRITE_ONCE(word, value) do {					\
	__auto_type word_ = &(word);					\
	__typeof__(*word_) value_ = (value);				\
									\
	frames_check_store((const u64 *)word_);				\
	frames_check_change((const u64 *)word_, (u64)value_);		\
	__atomic_store_n(word_, value_, __ATOMIC_RELAXED);		\
} while (0)

/* A racer may make the value stale before the caller sees it. */
#define smp_load_acquire(word) ({					\
	__auto_type loaded_ = __atomic_load_n(word, __ATOMIC_ACQUIRE);	\
									\
	race_point(RACE_LOAD);						\
	loaded_;							\
})

/* Pairs with the load above. */
#define smp_store_release(word, value) do {				\
	__auto_type word_ = (word);					\
	__typeof__(*word_) value_ = (value);				\
									\
	frames_check_change((const u64 *)word_, (u64)value_);		\
	__atomic_store_n(word_, value_, __ATOMIC_RELEASE);		\
} while (0)

/* As in Linux, an exchange that fails orders nothing. */
static inline u64 cmpxchg(u64 *word, u64 old, u64 new)
{
	race_point(RACE_EXCHANGE);
	frames_check_change(word, new);
	__atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	return old;
}

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#else
static inline void __tsan_release(void *word) { }
static inline void __tsan_acquire(void *word) { }
#endif

/*
 * The instruction itself, with its ordering spelt out for TSan. TSan would replace the
 * builtin with plain stores under a lock, which a load of either half does not take.
 */
static inline u128 cmpxchg128(u128 *word, u128 old, u128 new)
{
	u64 low = old, high = old >> 64;
	u128 found;

	race_point(RACE_EXCHANGE);
	__tsan_release(word);
	__asm__ volatile("lock cmpxchg16b %0"
			 : "+m" (*word), "+a" (low), "+d" (high)
			 : "b" ((u64)new), "c" ((u64)(new >> 64))
			 : "memory", "cc");
	found = (u128)high << 64 | low;
	if (found == old)
		__tsan_acquire(word);
	return found;
}

#endif /* MORSEL_PLATFORM_H */
