// SPDX-License-Identifier: MIT
/* The stores for a row of a real program. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "recipe.h"

#define KHUGEPAGED_SLEEP	"/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs"

char *format_store_path(const struct store *store, const char *name, char path[STORE_PATH_SIZE])
{
	snprintf(path, STORE_PATH_SIZE, "/proc/%d/fd/%d/%s", getpid(), store->root, name);
	return path;
}

/*
 * A pass of khugepaged over a program's heap adds megabytes, and the instructions to clear them, to
 * whoever has the turn. A counting machine is a guest that ends with the run, so this may stay.
 */
static void pause_khugepaged(void)
{
	FILE *file = fopen(KHUGEPAGED_SLEEP, "we");

	if (!file || fprintf(file, "%d", INT_MAX) < 0 || fclose(file))
		die("cannot write %s: %m", KHUGEPAGED_SLEEP);
}

void with_each_setting(const struct trial *trial, size_t capacity,
		       void (*measure)(const struct trial *trial, const struct store *store))
{
	if (trial->counted)
		pause_khugepaged();
	for (unsigned int i = 0; i < trial->nr_contestants; i++) {
		enum store_kind kind = trial->contestants[i].store.kind;
		struct store store;

		if (kind == MORSELFS) {
			store = store_mount_huge();
			measure(trial, &store);
			store_unmount(&store);
		}
		store = store_mount(kind, capacity);
		if (kind == MORSELFS)
			store.name = "morselfs huge=never";
		measure(trial, &store);
		store_unmount(&store);
	}
}
