// SPDX-License-Identifier: MIT
/*
 * morselfs and ext4 on the persistent memory that $MORSELFS_PMEM names, which is OVERWRITTEN.
 * The device holds one at a time, and neither is mounted with work to do in the background.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench.h"
#include "pmem.h"
#include "program.h"

#define MKFS_MORSELFS	"\"$BUILD\"/sbin/mkfs.morselfs -f"
/* The stripe aligns extents for huge mappings, but all of them only with mb_optimize_scan=0. */
#define MKFS_EXT4	\
	"mkfs.ext4 -q -F -b 4096 -E nodiscard,lazy_journal_init=1,stride=512,stripe_width=512"

/* On the stack and the like. Far fewer than the 511 that one huge mapping saves. */
#define STRAY_FAULTS	16

static const char *pmem_path(void)
{
	const char *path = getenv("MORSELFS_PMEM");

	if (!path)
		die("set MORSELFS_PMEM to an fsdax device to overwrite, or use tools/vm --pmem");
	return path;
}

/* Fails while anything has the device mounted. */
int pmem_open(void)
{
	int device = open(pmem_path(), O_RDWR | O_EXCL | O_CLOEXEC);
	struct stat status;

	if (device < 0 || fstat(device, &status))
		die("cannot open %s for ourselves: %m", pmem_path());
	if (!S_ISBLK(status.st_mode))
		die("%s is no block device; MORSELFS_PMEM must name one in fsdax mode",
		    pmem_path());
	return device;
}

/* An empty store that can hold @capacity bytes, mounted. */
struct store pmem_format(enum store_kind kind, size_t capacity)
{
	struct store store = { .kind = kind, .name = kind == PMEM_EXT4 ? "ext4" : "morselfs" };
	size_t needed = capacity + capacity / 16 + 128 * MIB;
	int device = pmem_open();
	struct program mkfs;

	if ((size_t)lseek(device, 0, SEEK_END) < needed)
		die("%s is too small; this needs %zu MiB", pmem_path(), needed / MIB);
	close(device);
	mkfs = program_start(ROOT, "%s -- \"$MORSELFS_PMEM\"",
			     kind == PMEM_EXT4 ? MKFS_EXT4 : MKFS_MORSELFS);
	program_finish(&mkfs);
	pmem_mount(&store);
	return store;
}

void pmem_mount(struct store *store)
{
	const struct mount_option morselfs[] = {
		{ "source", pmem_path() }, { "clear_rate", "0" }, { 0 }
	};
	const struct mount_option ext4[] = {
		{ "source", pmem_path() }, { "dax", "always" }, { "noinit_itable", NULL },
		{ "no_prefetch_block_bitmaps", NULL }, { "mb_optimize_scan", "0" }, { 0 }
	};

	store->root = mount_unseen(store->name, store->kind == PMEM_EXT4 ? ext4 : morselfs);
}

/* Unmount, mount, and open @set again. */
void pmem_remount(struct store *store, struct dataset *set)
{
	close(set->fd);
	store_unmount(store);
	/* Had anything kept the old mount alive, ext4 would just join it. */
	close(pmem_open());
	pmem_mount(store);
	set->fd = openat(store->root, set->name, O_RDWR | O_CLOEXEC);
	if (set->fd < 0)
		die("cannot open a file of %s again: %m", store->name);
}

/*
 * For the rest of this process. An aged image has small mappings because its extents are
 * short. Here they stay long, and no fault tries a huge mapping first: both favour ext4.
 */
void pages_choose(enum page_size pages)
{
	if (prctl(PR_SET_THP_DISABLE, pages == SMALL_PAGES, 0, 0, 0))
		die("cannot choose the size of pages: %m");
}

/*
 * Die unless it took as many @faults to touch @size bytes as there are @pages in them.
 * smaps does not show huge DAX mappings, but each DAX fault makes exactly one entry.
 */
void pages_check(enum page_size pages, size_t size, long faults)
{
	long expected = pages == HUGE_PAGES ? size / HUGE_PAGE + size % HUGE_PAGE / SMALL_PAGE :
					      size / SMALL_PAGE;

	if (pages != ANY_PAGES && (faults < expected || faults > expected + STRAY_FAULTS))
		die("ext4 took %ld faults for %zu bytes, where %s mappings take %ld", faults, size,
		    pages == HUGE_PAGES ? "huge" : "small", expected);
}
