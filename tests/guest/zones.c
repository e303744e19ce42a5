// SPDX-License-Identifier: MIT
/* A machine on which most memory is for movable pages only, which frames are not. */
#include <sys/vfs.h>

#include "harness.h"

/* The pages outside the movable zone. */
static long kernel_pages(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long pages[2] = { 0 }, managed;
	char line[256], zone[16] = "";

	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, "Node %*d, zone %15s", zone) != 1 &&
		    sscanf(line, " managed %ld", &managed) == 1)
			pages[!strcmp(zone, "Movable")] += managed;
	if (pages[1] < pages[0])
		skip("needs tools/vm --memory 2G --append kernelcore=700M");
	return pages[0];
}

static struct statfs statfs_of(int fd)
{
	struct statfs status;

	OK(fstatfs(fd, &status));
	return status;
}

TEST_VOLATILE(defaults_count_what_frames_can_use)
{
	struct morsel_create_arg arg = { .size = sizeof(arg), .length = PAGE };
	long pages = kernel_pages();
	int unnamed = OK(device_ioctl(MORSEL_IOC_CREATE, &arg)), named = new_file(0);

	BETWEEN(statfs_of(named).f_blocks, pages / 2 - 1, pages / 2 + 1);
	BETWEEN(statfs_of(named).f_files, pages / 2 - 1, pages / 2 + 1);
	BETWEEN(statfs_of(unnamed).f_blocks, pages / 2 - 1, pages / 2 + 1);
	FAILS(fallocate(named, 0, 0, pages * PAGE), ENOSPC);
	OK(fallocate(named, 0, 0, pages / 100 * 49 * PAGE));
	OK(ftruncate(named, 0));
	remount("size=25%");
	BETWEEN(statfs_of(named).f_blocks, pages / 4 - 1, pages / 4 + 1);
}
