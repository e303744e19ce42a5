/* SPDX-License-Identifier: MIT */
/* Stores that differ in where their frames come from, and the layouts that they give. */
#ifndef BENCH_PLACED_H
#define BENCH_PLACED_H

#include "../model/layout.h"
#include "dataset.h"

/* DEVICE overwrites $MORSELFS_PMEM. */
enum frames { REGION, DEVICE, ALLOCATOR };

/* An empty morselfs with room for half as much again as @size. @placement is for placement=. */
struct store placed_mount(enum frames frames, size_t size, const char *placement);

/* Leaves a quarter of @store in use. Returns the free extents, as those of a file now gone. */
struct layout placed_fragment(const struct store *store, uint64_t seed);

/* A file with every frame of @store. */
struct dataset placed_take_all(const struct store *store);

void layout_read(struct layout *layout, uint64_t page, const char *data, size_t size);

#endif
