// SPDX-License-Identifier: GPL-2.0
/* FIEMAP. An extent is a run of frames that are adjacent in memory, and all shared or none. */
#include <linux/fiemap.h>
#include <linux/sched/signal.h>

#include "fs/fs.h"

struct extent {
	pgoff_t index;
	unsigned long pfn;
	unsigned long frames;
	bool is_shared;
};

/* A frame counts the leaf tables that hold it, and a leaf table the trees. */
static bool frame_is_shared(struct morsel *morsel, pgoff_t index, struct page *page)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	return (leaf.entry && morsel_node_is_shared(leaf)) ||
	       morsel_node_is_shared(morsel_page_frame(page));
}

static bool extent_continues(const struct extent *extent, const struct extent *next)
{
	return next->frames && next->index == extent->index + extent->frames &&
	       next->pfn == extent->pfn + extent->frames && next->is_shared == extent->is_shared;
}

/* The first extent in [@first, @last], cut off where its leaf table ends; or an empty one. */
static struct extent extent_find(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	struct extent extent = { 0 }, next;
	struct morsel_lock lock;
	pgoff_t index;

	if (first > last)
		return extent;
	morsel_lock(&lock, morsel, first, last, MORSEL_SHARED);
	extent.index = morsel_tree_seek(&morsel->tree, first, last, true);
	last = morsel_node_last(1, extent.index, last);
	for (index = extent.index; index <= last; index++) {
		struct page *page = morsel_find(morsel, index);

		if (!page)
			break;
		next = (struct extent){
			index, page_to_pfn(page), 1, frame_is_shared(morsel, index, page)
		};
		if (!extent.frames)
			extent = next;
		else if (extent_continues(&extent, &next))
			extent.frames++;
		else
			break;
	}
	morsel_unlock(&lock);
	return extent;
}

/* This writes to user memory, which may be a mapping of the morsel: no lock is held. */
static int extent_report(struct fiemap_extent_info *info, const struct extent *extent, u32 flags)
{
	if (extent->is_shared)
		flags |= FIEMAP_EXTENT_SHARED;
	return fiemap_fill_next_extent(info, PFN_PHYS(extent->index),
				       flags & FIEMAP_EXTENT_UNKNOWN ? 0 : PFN_PHYS(extent->pfn),
				       PFN_PHYS(extent->frames), flags);
}

int morsel_fiemap(struct inode *inode, struct fiemap_extent_info *info, u64 start, u64 len)
{
	struct morsel *morsel = morselfs_morsel(inode);
	struct extent extent, next;
	pgoff_t last;
	u32 flags;
	int err;

	if (morsel_is_window(morsel))
		return -EOPNOTSUPP;
	err = fiemap_prep(inode, info, start, &len, 0);
	if (err)
		return err;
	/*
	 * As in /proc/PID/pagemap: physical addresses help to aim Rowhammer. This asks for the
	 * task's own credentials, as overlayfs calls us with those of whoever mounted it.
	 */
	flags = morsel_really_capable(CAP_SYS_ADMIN) ? 0 : FIEMAP_EXTENT_UNKNOWN;
	last = (start + len - 1) >> PAGE_SHIFT;

	extent = extent_find(morsel, start >> PAGE_SHIFT, last);
	while (extent.frames && !err) {
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();

		next = extent_find(morsel, extent.index + extent.frames, last);
		if (extent_continues(&extent, &next)) {
			extent.frames += next.frames;
			continue;
		}
		if (!next.frames &&
		    morsel_seek(morsel, last + 1, MORSEL_LAST_INDEX, true) > MORSEL_LAST_INDEX)
			flags |= FIEMAP_EXTENT_LAST;
		err = extent_report(info, &extent, flags);
		extent = next;
	}
	return min(err, 0);
}
