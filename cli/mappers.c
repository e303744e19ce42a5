// SPDX-License-Identifier: MIT
/*
 * The processes that map morsels, and the page tables that they are spared.
 *
 * The module's counters cannot say that, as an attachment may stand for one table or for
 * thousands. But smaps_rollup walks shared tables too, so it tells how many small pages a process
 * reaches. With tables of its own it would need an entry for each, and VmPTE is what it has.
 */
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

#define ENTRY_SIZE	8

/* The visitors take no argument. */
static struct mappers *found;
static dev_t *devices;
static size_t device_count;

static int add_device(dev_t device)
{
	devices = grow_array(devices, device_count, sizeof(*devices));
	devices[device_count++] = device;
	return EXIT_SUCCESS;
}

static int add_store(const char *path)
{
	struct stat root;

	return stat(path, &root) ? EXIT_SUCCESS : add_device(root.st_dev);
}

/* The store of unnamed morsels, grants and windows is in no list of mounts. */
static void add_unnamed_store(void)
{
	static struct stat file;

	if (!file.st_dev) {
		int fd = morsel_create(0, MORSEL_ONLY_MORSELFS);

		if (fd < 0)
			return;
		fstat(fd, &file);
		close(fd);
	}
	add_device(file.st_dev);
}

/* The mappings of a process come one after another. */
static void add_mapping(const struct mapping *mapping)
{
	struct mapper *mapper = found->count ? &found->all[found->count - 1] : NULL;
	size_t i = 0;

	while (i < device_count && devices[i] != mapping->device)
		i++;
	if (i == device_count && !is_heap_mapping(mapping))
		return;
	if (!mapper || mapper->pid != mapping->pid) {
		found->all = grow_array(found->all, found->count, sizeof(*mapper));
		mapper = &found->all[found->count++];
		*mapper = (struct mapper){ .pid = mapping->pid };
		strcpy(mapper->command, mapping->command);
	}
	mapper->mapped += mapping->length;
}

/* A process that has ended meanwhile is spared nothing. */
static void measure(struct mapper *mapper)
{
	static const char *const pages[] = {
		"Rss", "AnonHugePages", "ShmemPmdMapped", "FilePmdMapped", NULL
	};
	static const char *const tables[] = { "VmPTE", NULL };
	uint64_t bytes[ARRAY_SIZE(pages)] = {}, needed;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", mapper->pid);
	read_amounts(path, pages, bytes);
	needed = less(bytes[0], bytes[1] + bytes[2] + bytes[3]) / FRAME_SIZE * ENTRY_SIZE;
	snprintf(path, sizeof(path), "/proc/%d/status", mapper->pid);
	if (read_amounts(path, tables, &mapper->tables))
		mapper->spared = less(needed, mapper->tables);
}

static int compare_mappers(const void *first, const void *second)
{
	const struct mapper *a = first, *b = second;

	return a->spared != b->spared ? (a->spared < b->spared ? 1 : -1) : a->pid - b->pid;
}

/* Returns the exit status. @mappers is zeroed, or from an earlier call. */
int read_mappers(struct mappers *mappers)
{
	size_t i;

	found = mappers;
	mappers->count = 0;
	mappers->spared = 0;
	device_count = 0;
	add_unnamed_store();
	if (visit_stores(add_store))
		return EXIT_FAILURE;
	mappers->uninspected = visit_mappings(NULL, add_mapping);
	if (mappers->uninspected < 0)
		return fail("/proc: it lists no processes; mount it to see who maps morsels");

	for (i = 0; i < mappers->count; i++) {
		measure(&mappers->all[i]);
		mappers->spared += mappers->all[i].spared;
	}
	if (mappers->count)
		qsort(mappers->all, mappers->count, sizeof(*mappers->all), compare_mappers);
	return EXIT_SUCCESS;
}
