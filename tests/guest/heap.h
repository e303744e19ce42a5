/* SPDX-License-Identifier: MIT */
/* Heaps, for the tests that use them. A heap must behave as private anonymous memory does. */
#ifndef TESTS_HEAP_H
#define TESTS_HEAP_H

#include <sys/syscall.h>

#include "huge.h"

#define SLOT		(2 * MIB)
#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)
#define MOVE_TO		(MREMAP_MAYMOVE | MREMAP_FIXED)

/*
 * The layout of stamped_heap(): three whole slots, which are attached, between two edges, which
 * have copied PTEs. A boundary of 1 GiB lies at SLOT_AT(1).
 */
#define EDGE		(16 * PAGE)
#define SLOT_AT(n)	(EDGE + (n) * SLOT)
#define HEAP_LENGTH	(SLOT_AT(3) + EDGE)
#define HEAP_PAGES	((long)(HEAP_LENGTH / PAGE))

/* After writes to RUN in a row, a write fault takes in the rest of its aligned AHEAD. */
#define RUN		(256 * KIB)
#define AHEAD		(128 * KIB)

/* Seeds of stamps, so far apart that no page's stamp is that of another page. */
#define OLD		(1UL << 56)
#define BY_PARENT	(2UL << 56)
#define BY_CHILD	(3UL << 56)

/* An offset in each page that stamps leave alone. */
#define SPARE		64

/* Offsets in a stamped heap. */
struct part {
	size_t start, length;
};

/* Parts that begin and end at every kind of place. */
extern const struct part heap_parts[8];

char *try_heap(void *address, size_t length, int prot, int flags);
char *new_heap(size_t length);
char *heap_at(void *address, size_t length);
char *heap_site(void);
char *stamped_heap(void);
void stamp_heap(char *heap, uint64_t seed);
void check_heap(const char *heap, uint64_t seed);
void check_part(const char *heap, const struct part *part);
void check_around(const char *heap, const struct part *part);
void check_fresh(char *memory, size_t length);
pid_t spawn_stopped(void);
void resume(pid_t child);
pid_t spawn_witness(const char *heap);
void on_each_side(void (*change)(char *heap, const struct part *part), const struct part *part);
void on_each_side_and_part(void (*change)(char *heap, const struct part *part));
pthread_t start_thread(void *(*run)(void *), void *argument);
void join_thread(pthread_t thread);
long status_bytes(pid_t pid, const char *field);

#endif /* TESTS_HEAP_H */
