// SPDX-License-Identifier: MIT
/* A file in a store, with a value in every page that depends on its position. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset.h"

/* Never zero, and different for every page. */
static uint64_t value_at(size_t offset)
{
	return (offset / SMALL_PAGE + 1) * 0x9e3779b97f4a7c15;
}

/* A data set that is all holes. */
struct dataset dataset_create(const struct store *store, size_t size)
{
	struct dataset set = { .store = store, .size = size, .length = store_round(store, size) };

	set.fd = store_create_file(store, set.name);
	if (set.fd < 0 || ftruncate(set.fd, set.length))
		die("cannot create %zu bytes in %s: %m", set.length, store->name);
	return set;
}

void dataset_fill(const struct dataset *set)
{
	char *data = dataset_map(set, READ_WRITE, MAP_SHARED);

	for (size_t offset = 0; offset < set->size; offset += SMALL_PAGE)
		*(uint64_t *)(data + offset) = value_at(offset);
	dataset_check_huge(set);
	dataset_unmap(set, data);
}

void dataset_destroy(struct dataset *set)
{
	if (!set->store->is_borrowed && unlinkat(set->store->root, set->name, 0))
		die("cannot remove a file from %s: %m", set->store->name);
	close(set->fd);
}

char *dataset_map(const struct dataset *set, int prot, int flags)
{
	char *data = mmap(NULL, set->length, prot, flags, set->fd, 0);

	if (data == MAP_FAILED)
		die("cannot map %zu bytes of %s: %m", set->length, set->store->name);
	return data;
}

void dataset_unmap(const struct dataset *set, char *data)
{
	if (munmap(data, set->length))
		die("cannot unmap %zu bytes of %s: %m", set->length, set->store->name);
}

void dataset_protect(const struct dataset *set, char *data, int prot)
{
	if (mprotect(data, set->length, prot))
		die("cannot protect %zu bytes of %s: %m", set->length, set->store->name);
}

/*
 * Read a byte of every page. Every pass runs this one copy of the loop, which is
 * unrolled so that most passes fit between two timer ticks.
 */
__attribute__((noinline)) void dataset_read(const struct dataset *set, const char *data)
{
	const char *end = data + set->size;

#pragma GCC unroll 16
	for (; data < end; data += SMALL_PAGE)
		(void)*(const volatile char *)data;
}

int64_t dataset_time_read(const struct dataset *set, const char *data)
{
	int64_t start = now();

	dataset_read(set, data);
	return now() - start;
}

/* dataset_map() and a read of every page, timed. */
char *dataset_attach(const struct dataset *set, int prot, int flags, struct attach_cost *cost)
{
	int64_t start = now(), end[3];
	char *data = dataset_map(set, prot, flags);

	for (size_t pass = 0; pass < ARRAY_SIZE(end); pass++) {
		dataset_read(set, data);
		end[pass] = now();
	}
	cost->total = end[0] - start;
	cost->net = cost->total - (end[1] - end[0]);
	cost->noise = llabs((end[2] - end[1]) - (end[1] - end[0]));
	return data;
}

/* Die unless @data holds what dataset_fill() wrote. */
void dataset_check(const struct dataset *set, const char *data)
{
	for (size_t offset = 0; offset < set->size; offset += SMALL_PAGE) {
		uint64_t value = *(const uint64_t *)(data + offset);

		if (value != value_at(offset))
			die("%s holds %#" PRIx64 " at byte %zu, where %#" PRIx64 " was written",
			    set->store->name, value, offset, value_at(offset));
	}
}

/*
 * huge=always falls back to small pages in silence, in tmpfs as in morselfs. The caller
 * has @set mapped, and has touched all of it.
 */
void dataset_check_huge(const struct dataset *set)
{
	size_t huge;

	if (set->store->kind != TMPFS_HUGE && !set->store->huge_leaves)
		return;
	huge = proc_bytes("/proc/self/smaps_rollup", "ShmemPmdMapped");
	if (huge < set->size / HUGE_PAGE * HUGE_PAGE)
		unable("%s shows only %zu of %zu bytes in huge pages; that takes a volatile "
		       "store, and enough free memory", set->store->name, huge, set->size);
}
