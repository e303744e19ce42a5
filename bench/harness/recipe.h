/* SPDX-License-Identifier: MIT */
/* The stores for a row of a real program. */
#ifndef BENCH_RECIPE_H
#define BENCH_RECIPE_H

#include "bench.h"

#define STORE_PATH_SIZE	64

/* Valid until the end of the enclosing block. */
#define store_path(store, name)	format_store_path(store, name, (char [STORE_PATH_SIZE]) { 0 })

/* A path by which root's other processes reach the file @name. */
char *format_store_path(const struct store *store, const char *name, char path[STORE_PATH_SIZE]);

/*
 * Call @measure with an empty store for each contestant, which can hold @capacity bytes. morselfs
 * has two turns: with huge leaves, as docs/programs.md advises, and as "huge=never".
 */
void with_each_setting(const struct trial *trial, size_t capacity,
		       void (*measure)(const struct trial *trial, const struct store *store));

#endif
