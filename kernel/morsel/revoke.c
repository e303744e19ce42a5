// SPDX-License-Identifier: GPL-2.0
/* Taking a range of a morsel away from everyone who maps it. */
#include <linux/wait_bit.h>

#include "huge/huge.h"
#include "batch/interface.h"
#include "window/window.h"

/* A zap misses a mapping that munmap() has unlinked, but not yet flushed for a device. */
void morsel_await_devices(struct morsel *morsel)
{
	wait_var_event(&morsel->unflushed, !atomic_read(&morsel->unflushed));
}

/* Linux's zap of [@first, @last] in @mapping, which is the morsel's own or a grant's. */
void morsel_zap(struct morsel *morsel, struct address_space *mapping, pgoff_t first, pgoff_t last,
		bool even_cows)
{
	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	WRITE_ONCE(morsel->revoker, current);
	unmap_mapping_pages(mapping, first, last - first + 1, even_cows);
	WRITE_ONCE(morsel->revoker, NULL);
}

/*
 * When this returns, and until the morsel's lock is dropped, no CPU, guest or
 * device translates through a table that overlaps [@first, @last], and no fault
 * or interface is populating one.
 *
 * Linux's own zap does the work, as nothing else tells KVM. In each mapping it
 * calls our notifier, which detaches and flushes, then clears private entries.
 */
void morsel_revoke_frames(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	struct address_space *mapping = morsel->owner.mapping;

	lockdep_assert_held_write(&mapping->invalidate_lock);
	morsel_interfaces_bar(morsel);
	/* A slot that is emptied in place has its leaf table linked, which stays. */
	if (morsel->has_fronts && !morsel->emptier)
		morsel_fronts_clear(morsel, first, last);
	morsel_zap(morsel, mapping, first, last, false);
	if (morsel->nr_grants)
		morsel_grants_unmap(morsel, first, last, false);
	if (!list_empty(&morsel->uses))
		morsel_windows_hide(morsel, NULL, first, last);
	morsel_await_devices(morsel);
}

/* The same before tables go, which may be mapped as data too. */
void morsel_revoke(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	morsel_revoke_frames(morsel, first, last);
	morsel_exports_revoke(morsel, first, last);
}

/* Evict a range that has been revoked from the mirror and the fronts. */
void morsel_drop_tables(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper)
{
	morsel_tree_evict(&morsel->fronts[0], first, last, keep_upper);
	morsel_tree_evict(&morsel->fronts[1], first, last, keep_upper);
	morsel_tree_evict(&morsel->mirror, first, last, keep_upper);
}

/**
 * morsel_empty_begin() - start to take frames out without detaching anyone
 * @morsel: the morsel
 * @many: whether it is more than one
 *
 * Empty all the slots first, then revoke exactly those, and allocate nothing until
 * morsel_empty_end(). Linux's zap may walk the shared tables there, as it finds
 * nothing to clear, and our notifier only flushes, once for each mapping.
 *
 * A fault must not be about to fill such a slot, having seen it empty before. So
 * the morsel is explicit or a window, or the frame has been there since the last detach.
 * It must be volatile, or a crash would make the hole a lasting one. And no 2 MiB entry
 * may cover the slot.
 */
void morsel_empty_begin(struct morsel *morsel, bool many)
{
	morsel_interfaces_bar(morsel);
	morsel->round++;
	morsel->empties_many = many;
	/* Ordered by the store that empties a slot, for populate_attached(). */
	WRITE_ONCE(morsel->emptier, current);
}

/* Take the frame at @index, if there is one, out of a leaf table that is not shared. */
struct morsel_node morsel_empty_slot(struct morsel *morsel, pgoff_t index)
{
	if (READ_ONCE(morsel->mirror.root))
		morsel_tree_take(&morsel->mirror, index);
	return morsel_tree_take(&morsel->tree, index);
}

void morsel_empty_end(struct morsel *morsel)
{
	/* Pairs with extend_attached(): who finds this clear finds a replaced frame there. */
	smp_store_release(&morsel->emptier, NULL);
}

/* Not counting grants and windows, through which nobody gets into an upper table. */
bool morsel_is_mapped(struct morsel *morsel)
{
	struct address_space *mapping = morsel->owner.mapping;
	bool mapped;

	/* A VMA leaves the tree for a moment whenever it is resized. */
	i_mmap_lock_read(mapping);
	mapped = mapping_mapped(mapping);
	i_mmap_unlock_read(mapping);
	return mapped;
}

/* Frames in [@first, @last] have left the morsel, and need be accounted for no more. */
void morsel_evicted(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	s64 frames;

	morsel_rss_trim(morsel, first, last);
	if (morsel->may_share)
		morsel_store_wake_sharers(morsel->owner.store);
	if (!morsel->promises || morsel_is_explicit(morsel))
		return;
	frames = percpu_counter_sum(&morsel->owner.frames);
	morsel_cover_trim(morsel, frames);
	if (!frames)
		morsel_set_promises(morsel, 0);
}

/*
 * Free the frames in [@first, @last]. Whoever touches them next finds zeroes. If some
 * may be a snapshot's too, the caller has called morsel_unshare_edges().
 */
void morsel_evict(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	struct address_space *mapping = morsel->owner.mapping;
	bool keep_upper;

	lockdep_assert_held_write(&mapping->host->i_rwsem);
	filemap_invalidate_lock(mapping);
	morsel_revoke(morsel, first, last);
	/*
	 * A walker that entered an upper table before the detach may sleep in it,
	 * for as long as it holds on to the mapping that it came through.
	 */
	keep_upper = morsel_is_mapped(morsel);
	if (first % MORSEL_SLOTS)
		morsel_split(morsel, first, morsel_node_last(1, first, last), NULL);
	if ((last + 1) % MORSEL_SLOTS)
		morsel_split(morsel, max(first, ALIGN_DOWN(last, MORSEL_SLOTS)), last, NULL);
	morsel_drop_tables(morsel, first, last, keep_upper);
	morsel_tree_evict(&morsel->tree, first, last, keep_upper);
	morsel_evicted(morsel, first, last);
	if (last == MORSEL_LAST_INDEX)
		morsel_set_reserved_end(morsel, min(morsel->reserved_end, first));
	filemap_invalidate_unlock(mapping);
}

static void morsel_evict_from(struct morsel *morsel, pgoff_t first)
{
	if (first <= MORSEL_LAST_INDEX)
		morsel_evict(morsel, first, MORSEL_LAST_INDEX);
}

/* Drop all that lies past the end of the file, which the caller has just set. */
void morsel_truncate(struct morsel *morsel)
{
	pgoff_t end = morsel_end(morsel);

	morsel_evict_from(morsel, end);
	/* Copies in MAP_PRIVATE mappings go too. No fault can make another by now. */
	filemap_invalidate_lock(morsel->owner.mapping);
	morsel_zap(morsel, morsel->owner.mapping, end, ULONG_MAX, true);
	morsel_grants_unmap(morsel, end, MORSEL_LAST_INDEX, true);
	filemap_invalidate_unlock(morsel->owner.mapping);
}

/* Drop what a failed write or clone has left past the end of the file, and past @reserved_end. */
void morsel_trim(struct morsel *morsel, pgoff_t reserved_end)
{
	morsel_evict_from(morsel, max(morsel_end(morsel), reserved_end));
}

/*
 * Prepare for frames that stay between the end of the file and @end. Touching
 * them must raise SIGBUS, so from now on no slot that reaches past the end of the
 * file is attached.
 */
void morsel_hide_past_end(struct morsel *morsel, pgoff_t end)
{
	struct address_space *mapping = morsel->owner.mapping;
	pgoff_t first = morsel_end(morsel);

	filemap_invalidate_lock(mapping);
	morsel_set_reserved_end(morsel, end);
	morsel_revoke(morsel, first, end - 1);
	filemap_invalidate_unlock(mapping);
}

/* Populate [@first, @last]. Unless @keep_size, the caller extends the file over it. */
int morsel_reserve(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_size,
		   bool unshare)
{
	pgoff_t kept = max(morsel_end(morsel), morsel->reserved_end);
	struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;
	bool was_reserved = READ_ONCE(morsel->promises) & MORSEL_RESERVED;
	int err;

	lockdep_assert_held_write(&morsel->owner.mapping->host->i_rwsem);
	if (morsel->may_share || !was_reserved) {
		guard(rwsem_write)(lock);
		unshare |= !morsel_promise_blocks(morsel, first, last);
	}
	if (keep_size && last >= kept)
		morsel_hide_past_end(morsel, last + 1);
	morsel_growth_begin(morsel, last + 1);
	err = morsel_populate_range(morsel, first, last, unshare);
	morsel_growth_end(morsel);
	if (err && last >= kept)
		morsel_evict_from(morsel, kept);
	if (err && !was_reserved) {
		guard(rwsem_write)(lock);
		morsel_set_promises(morsel, morsel->promises & ~MORSEL_RESERVED);
	}
	return err;
}
