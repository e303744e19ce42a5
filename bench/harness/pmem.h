/* SPDX-License-Identifier: MIT */
/* morselfs and ext4 on the persistent memory that $MORSELFS_PMEM names, which is OVERWRITTEN. */
#ifndef BENCH_PMEM_H
#define BENCH_PMEM_H

#include "dataset.h"

int pmem_open(void);

struct store pmem_format(enum store_kind kind, size_t capacity);
void pmem_mount(struct store *store);
void pmem_remount(struct store *store, struct dataset *set);

/* The size of the pages that ext4 maps. Those of morselfs are not checked. */
enum page_size { ANY_PAGES, SMALL_PAGES, HUGE_PAGES };

void pages_choose(enum page_size pages);
void pages_check(enum page_size pages, size_t size, long faults);

#endif
