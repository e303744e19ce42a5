/* SPDX-License-Identifier: MIT */
/* What the files of libmorsel-preload.so share. preload.map keeps it from being exported. */
#ifndef MORSEL_PRELOAD_INTERNAL_H
#define MORSEL_PRELOAD_INTERNAL_H

#include <limits.h>

#include "../cli/print.h"
#include "../lib/internal.h"

/* What one page table maps. A smaller mapping has no table to share. */
#define LEAF_SPAN	(2UL << 20)

struct settings {
	uint64_t min_size;
	char store[PATH_MAX];	/* empty for unnamed morsels */
	bool populate;
	bool verbose;
};

/* settings.c */
const struct settings *settings(void);

/* say.c */
PRINTF(1, 2) void say(const char *format, ...);

/* backing.c */
const char *store_name(void);
int create_backing(uint64_t length, bool must_fit);

#endif /* MORSEL_PRELOAD_INTERNAL_H */
