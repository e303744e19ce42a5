// SPDX-License-Identifier: MIT
/* What FIEMAP says about sharing. */
#include <linux/fiemap.h>
#include <linux/fs.h>

#include "harness.h"

#define PAGES	1024

static int full_file(void)
{
	int fd = new_file(PAGES * PAGE);

	memset(map(fd, PAGES * PAGE, RW), 1, PAGES * PAGE);
	return fd;
}

/* All pages are there, and those from @first to before @end are the shared ones, but for @own. */
static void check_shared(int fd, long first, long end, long own)
{
	struct fiemap *layout = calloc(1, sizeof(*layout) + PAGES * sizeof(*layout->fm_extents));
	long page = 0;

	*layout = (struct fiemap){ .fm_length = FIEMAP_MAX_OFFSET, .fm_extent_count = PAGES };
	OK(ioctl(fd, FS_IOC_FIEMAP, layout));
	for (unsigned int i = 0; i < layout->fm_mapped_extents; i++) {
		struct fiemap_extent *extent = &layout->fm_extents[i];

		EQUAL(extent->fe_logical, page * PAGE);
		for (; page * PAGE < extent->fe_logical + extent->fe_length; page++)
			if (!(extent->fe_flags & FIEMAP_EXTENT_SHARED) ==
			    (page >= first && page < end && page != own))
				FAIL("page %ld has the flags %#x", page, extent->fe_flags);
	}
	EQUAL(page, PAGES);
}

/* The write gives one half leaf tables of its own, while the other half shares one. */
TEST(a_clone_shares_until_it_is_written_or_emptied)
{
	int fd = full_file(), copy = new_file(0);

	check_shared(fd, 0, 0, -1);
	OK(ioctl(copy, FICLONE, fd));
	check_shared(fd, 0, PAGES, -1);
	check_shared(copy, 0, PAGES, -1);
	EQUAL(pwrite(copy, "x", 1, 7 * PAGE), 1);
	check_shared(fd, 0, PAGES, 7);
	check_shared(copy, 0, PAGES, 7);
	OK(ftruncate(copy, 0));
	check_shared(fd, 0, 0, -1);
}

/* Huge leaves have adjacent frames, so nothing but the sharing divides them. */
TEST(an_extent_ends_where_sharing_does)
{
	struct file_clone_range range = { .src_offset = 5 * PAGE, .src_length = 600 * PAGE };

	need_huge_leaves();
	remount("huge=always");
	range.src_fd = full_file();
	OK(ioctl(new_file(0), FICLONERANGE, &range));
	check_shared(range.src_fd, 5, 605, -1);
	become(NOBODY);
	check_shared(range.src_fd, 5, 605, -1);
}
