/* SPDX-License-Identifier: MIT */
/* What the files of libmorsel-preload.so share. preload.map keeps it from being exported. */
#ifndef MORSEL_PRELOAD_INTERNAL_H
#define MORSEL_PRELOAD_INTERNAL_H

#include <limits.h>

#include "../cli/print.h"
#include "../lib/internal.h"
#include "../lib/raw.h"

/* What one page table maps. A smaller mapping has no table to share. */
#define LEAF_SPAN	(2UL << 20)

struct settings {
	uint64_t min_size;
	char store[PATH_MAX];	/* empty for unnamed morsels */
	bool heap;
	bool populate;
	bool verbose;
};

/* settings.c */
const struct settings *settings(void);

/* say.c */
PRINTF(1, 2) void say(const char *format, ...);

/* mmap.c */
extern typeof(mmap) *_Atomic next_mmap;
bool is_large(size_t length, off_t offset);

/* heap.c */
bool belongs_on_heap(void *address, size_t length, int prot, int flags, off_t offset);
void *map_heap(void *address, size_t length, int prot, int flags);

/* use.c */
void report_use(void);
void report_file(int fd);

/* backing.c */
const char *store_name(void);
int create_backing(uint64_t length, bool must_fit);

#endif /* MORSEL_PRELOAD_INTERNAL_H */
