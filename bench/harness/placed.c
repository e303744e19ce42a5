// SPDX-License-Identifier: MIT
/* Stores that differ in where their frames come from, and the layouts that they give. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "placed.h"
#include "pmem.h"
#include "random.h"

#define PAGEMAP_PRESENT	(1ULL << 63)
#define PAGEMAP_FRAME	((1ULL << 55) - 1)

/* Of the pieces that fragmenting leaves, each any number of pages up to this. */
#define LONGEST_HELD	(4 * MIB)
#define LONGEST_FREE	(12 * MIB)

struct store placed_mount(enum frames frames, size_t size, const char *placement)
{
	struct mount_option options[4] = { { "placement", placement } };
	struct store store = { .kind = MORSELFS, .name = "morselfs" };
	char bytes[24];

	switch (frames) {
	case REGION:
		snprintf(bytes, sizeof(bytes), "%zu", size + size / 2);
		options[1] = (struct mount_option){ "region", bytes };
		break;
	case DEVICE:
		store = pmem_format(PMEM_MORSELFS, size + size / 2);
		store_unmount(&store);
		options[1] = (struct mount_option){ "source", getenv("MORSELFS_PMEM") };
		options[2] = (struct mount_option){ "clear_rate", "0" };
		break;
	case ALLOCATOR:
		options[1] = (struct mount_option){ "size", "0" };
		break;
	}
	store.root = mount_unseen("morselfs", options);
	return store;
}

/* Add the frames that are mapped at @data to @layout, as its pages from @page on. */
void layout_read(struct layout *layout, uint64_t page, const char *data, size_t size)
{
	size_t pages = size / SMALL_PAGE, bytes = pages * sizeof(uint64_t);
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	off_t start = (uintptr_t)data / SMALL_PAGE * sizeof(uint64_t);
	uint64_t *entries = malloc(bytes);

	if (pagemap < 0 || !entries || pread(pagemap, entries, bytes, start) != (ssize_t)bytes)
		die("cannot read /proc/self/pagemap: %m");
	for (size_t i = 0; i < pages; i++) {
		if (!(entries[i] & PAGEMAP_PRESENT) || !(entries[i] & PAGEMAP_FRAME))
			die("pagemap shows no frame at %p; this needs root", data + i * SMALL_PAGE);
		layout_add(layout, page + i, entries[i] & PAGEMAP_FRAME, 1);
	}
	free(entries);
	close(pagemap);
}

struct dataset placed_take_all(const struct store *store)
{
	struct statfs status;
	struct dataset hog;
	size_t taken = 0;

	if (fstatfs(store->root, &status))
		die("cannot find the size of %s: %m", store->name);
	hog = dataset_create(store, status.f_bavail * status.f_bsize);
	for (size_t step = 16 * MIB; step >= SMALL_PAGE;) {
		errno = ENOSPC;
		if (taken + step <= hog.size && !fallocate(hog.fd, 0, taken, step))
			taken += step;
		else if (errno == ENOSPC)
			step /= 2;
		else
			die("cannot fill %s: %m", store->name);
	}
	hog.size = taken;
	return hog;
}

static size_t random_length(uint64_t *seed, size_t longest)
{
	return (1 + random_below(seed, longest / SMALL_PAGE)) * SMALL_PAGE;
}

struct layout placed_fragment(const struct store *store, uint64_t seed)
{
	struct dataset hog = placed_take_all(store);
	char *data = dataset_map(&hog, READ_WRITE, MAP_SHARED);
	struct layout holes = { 0 };
	size_t start = 0;

	while ((start += random_length(&seed, LONGEST_HELD)) < hog.size) {
		size_t length = random_length(&seed, LONGEST_FREE);

		if (length > hog.size - start)
			length = hog.size - start;
		/* Only now, as each eviction may detach the mapping. */
		dataset_read(&(struct dataset){ .size = length }, data + start);
		layout_read(&holes, start / SMALL_PAGE, data + start, length);
		if (fallocate(hog.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, length))
			die("cannot punch a hole in %s: %m", store->name);
		start += length;
	}
	dataset_unmap(&hog, data);
	close(hog.fd);
	return holes;
}
