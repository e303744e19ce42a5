// SPDX-License-Identifier: GPL-2.0
/*
 * The modification time of a morsel that is written through mappings.
 *
 * A write through a shared table takes no fault, and searching the table for dirty bits would
 * cost what attaching saves. So a morsel counts as written from the first fault in a writable
 * mapping on. Its times move at each msync(), fsync() and munmap() after that.
 */
#include <linux/pagemap.h>

#include "morsel/morsel.h"

/* file_update_time() for a caller that has no file, and may not sleep. */
void morsel_stamp(struct morsel *morsel)
{
	struct inode *inode = morsel->owner.mapping->host;

	inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
	if (morsel->saved)
		inode->i_sb->s_op->dirty_inode(inode, I_DIRTY_SYNC);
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
	if (!(atomic_read(&morsel->written) & MORSEL_TIMES_DUE))
		return;
	filemap_invalidate_lock(morsel->owner.mapping);
	morsel_revoke_frames(morsel, 0, MORSEL_LAST_INDEX);
	atomic_andnot(MORSEL_TIMES_DUE, &morsel->written);
	filemap_invalidate_unlock(morsel->owner.mapping);
}

/* Linux has zapped a dirty private entry, or has written to a frame that GUP gave it. */
static bool morsel_dirty_folio(struct address_space *mapping, struct folio *folio)
{
	struct morsel *morsel = morsel_of(mapping);

	morsel_mark_written(morsel, MORSEL_FLUSH_DUE);
	if (READ_ONCE(morsel->revoker) != current)
		morsel_stamp_mapped_writes(morsel);
	return noop_dirty_folio(mapping, folio);
}

const struct address_space_operations morsel_aops = {
	.dirty_folio = morsel_dirty_folio,
};
