// SPDX-License-Identifier: GPL-2.0
/*
 * The modification time of a morsel that is written through mappings.
 *
 * A write through a shared table takes no fault, and searching the table for dirty bits would
 * cost what attaching saves. So a morsel counts as written from the first fault in a writable
 * mapping on. Its times move at each msync(), fsync() and munmap() after that.
 */
#include <linux/pagemap.h>

#include "morsel/revoke.h"

/* file_update_time() for a caller that has no file, and may not sleep. */
void morsel_stamp(struct morsel *morsel)
{
	struct inode *inode = morsel_host(morsel);
	struct timespec64 now = current_time(inode), mtime = inode_get_mtime(inode);

	/* Threads write to the inode only when the clock has ticked. */
	if (timespec64_equal(&now, &mtime))
		return;
	inode_set_mtime_to_ts(inode, inode_set_ctime_to_ts(inode, now));
	if (morsel_is_persistent(morsel))
		morselfs_save_times(inode);
}

/* Update the times of the morsel that @file leads to. */
void morsel_file_written(struct file *file)
{
	struct morsel_grant *grant = morsel_grant_of(file);

	file_update_time(grant ? grant->source : file);
}

/* A writable mapping, or a writable slot of a window, is ending. */
void morsel_stamp_mapped_writes(struct morsel *morsel)
{
	if (atomic_read(&morsel->written) & MORSEL_TIMES_DUE)
		morsel_stamp(morsel);
}

/* For fsync(). A mapping that has ended has moved the times itself. */
void morsel_sync_times(struct morsel *morsel)
{
	if (mapping_writably_mapped(morsel->owner.mapping) || morsel_is_lent(morsel))
		morsel_stamp_mapped_writes(morsel);
}

/* Before mtime is set to a given value, which must stand until a mapping is used again. */
void morsel_end_mapped_writes(struct morsel *morsel)
{
	struct morsel_lock lock;

	if (!(atomic_read(&morsel->written) & MORSEL_TIMES_DUE))
		return;
	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE | MORSEL_KEEP_JOINT);
	morsel_revoke_all(&lock);
	atomic_andnot(MORSEL_TIMES_DUE, &morsel->written);
	morsel_unlock(&lock);
}

/* Linux has zapped a dirty private PTE, or has written to a frame that GUP gave it. */
static bool morsel_dirty_folio(struct address_space *mapping, struct folio *folio)
{
	struct morsel *morsel = morsel_of(mapping);

	morsel_mark_written(morsel, MORSEL_FLUSH_DUE);
	if (!morsel_current_zap(morsel))
		morsel_stamp_mapped_writes(morsel);
	return noop_dirty_folio(mapping, folio);
}

const struct address_space_operations morsel_aops = {
	.dirty_folio = morsel_dirty_folio,
};
