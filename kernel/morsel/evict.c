// SPDX-License-Identifier: GPL-2.0
/* Freeing frames: punching and truncating. */
#include "morsel/revoke.h"

/* Take the frame at @index, if there is one, out of a leaf table that is not shared. */
struct morsel_node morsel_take_frame(struct morsel *morsel, pgoff_t index)
{
	if (READ_ONCE(morsel->mirror.root))
		morsel_tree_take(&morsel->mirror, index);
	return morsel_tree_take(&morsel->tree, index);
}

/* Frames in [@first, @last] have left the morsel, and need be accounted for no more. */
void morsel_evicted(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	morsel_rss_trim(morsel, first, last);
	if (morsel_may_share(morsel))
		morsel_store_wake_sharers(morsel->owner.store);
	if (READ_ONCE(morsel->sharing.promises) && !morsel_is_explicit(morsel))
		morsel_trim_promises(morsel);
}

/* Whether a private PTE maps @node, which is a frame, or any frame in it. */
static bool node_is_mapped(struct morsel_node node)
{
	unsigned int i;

	if (!node.order)
		return node.entry && morsel_frame_is_mapped(morsel_entry_page(node.entry));
	for (i = 0; i < MORSEL_SLOTS; i++)
		if (node_is_mapped(morsel_table_child(node, i)))
			return true;
	return false;
}

/* Evict without detaching the tables around the range. Returns false if it has done nothing. */
static bool evict_in_place(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	struct morsel *morsel = lock->morsel;
	u64 pages = last - first + 1, mirrored, count, i;
	unsigned int flags = MORSEL_IN_PLACE;
	struct morsel_taken *taken;

	/* An attached leaf table must have no hole while holes are shown. */
	if (pages > morsel_order_frames(2) || morsel_has_huge(morsel) ||
	    morsel_shows_holes(morsel) || morsel_leaf_mirrors_cover(morsel, first, last))
		return false;
	/* From each tree, frames of the two leaf tables at the edges, and the tables between. */
	taken = kvmalloc_array(2 * min(pages, 3ULL * MORSEL_SLOTS), sizeof(*taken),
			       GFP_KERNEL | __GFP_NOWARN);
	if (!taken)
		return false;

	mirrored = morsel_tree_take_range(&morsel->mirror, first, last, taken);
	count = mirrored + morsel_tree_take_range(&morsel->tree, first, last, taken + mirrored);
	for (i = 0; i < count; i++)
		if (taken[i].node.order)
			flags |= MORSEL_LEAVES;
	if (count)
		morsel_revoke(lock, first, last, flags);

	for (i = mirrored; i < count && !node_is_mapped(taken[i].node); i++)
		cond_resched();
	if (i < count)
		morsel_revoke(lock, first, last, 0);
	for (i = 0; i < count; i++)
		morsel_node_release(i < mirrored ? &morsel->mirror : &morsel->tree, taken[i].node,
				    taken[i].index);
	kvfree(taken);
	return true;
}

/* Evict from all trees a range that has been revoked. */
void morsel_evict_revoked(struct morsel *morsel, pgoff_t first, pgoff_t last, bool keep_upper)
{
	morsel_mirrors_evict(morsel, first, last, keep_upper);
	morsel_tree_evict(&morsel->tree, first, last, keep_upper);
}

/*
 * Free the upper tables that evicting has left empty, if that holds nobody up. A walker that has
 * entered one may sleep in it, for as long as it holds on to the mapping that it came through.
 */
static void free_upper_tables(struct morsel_lock *lock, pgoff_t first, pgoff_t last)
{
	bool has_all = !lock->range.start && lock->range.last == ULONG_MAX;
	struct morsel *morsel = lock->morsel;
	struct morsel_lock all;

	if ((morsel_is_mapped(morsel) && !morsel_has_huge(morsel)) ||
	    !(has_all || morsel_trylock(&all, morsel, 0, ULONG_MAX, MORSEL_EXCLUSIVE)))
		return;
	if (!morsel_is_mapped(morsel))
		morsel_evict_revoked(morsel, first, last, false);
	if (morsel_has_huge(morsel))
		morsel_huge_prune(morsel, first, last);
	if (!has_all)
		morsel_unlock(&all);
}

/*
 * Free the frames in [@first, @last]. Whoever touches them next finds zeroes. If some
 * may be a snapshot's too, the caller has called morsel_unshare_edges(). It holds i_rwsem.
 */
void morsel_evict(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	struct morsel_lock lock;

	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	morsel_lock(&lock, morsel, first, last, MORSEL_EXCLUSIVE);
	if (MORSEL_HAS_HUGE && first % MORSEL_SLOTS)
		morsel_folio_split(&lock, first, morsel_node_last(1, first, last), NULL);
	if (MORSEL_HAS_HUGE && (last + 1) % MORSEL_SLOTS)
		morsel_folio_split(&lock, max(first, ALIGN_DOWN(last, MORSEL_SLOTS)), last, NULL);
	if (!evict_in_place(&lock, first, last)) {
		morsel_revoke(&lock, first, last, MORSEL_LEAVES);
		morsel_evict_revoked(morsel, first, last, true);
	}
	free_upper_tables(&lock, first, last);
	morsel_evicted(morsel, first, last);
	if (last == MORSEL_LAST_INDEX)
		morsel_set_reserved_end(morsel, min(morsel->reserved_end, first));
	morsel_unlock(&lock);
}

/* Drop what lies past the end of the file, and past @reserved_end. */
void morsel_trim(struct morsel *morsel, pgoff_t reserved_end)
{
	pgoff_t first = max(morsel_end(morsel), reserved_end);

	if (first <= MORSEL_LAST_INDEX)
		morsel_evict(morsel, first, MORSEL_LAST_INDEX);
}

/* Drop all that lies past the end of the file, which the caller has just set. */
void morsel_truncate(struct morsel *morsel)
{
	pgoff_t end = morsel_end(morsel);
	struct morsel_lock lock;

	if (end > MORSEL_LAST_INDEX)
		return;
	morsel_trim(morsel, 0);
	/* Evicting has waited for the faults that were making a MAP_PRIVATE copy of a frame. */
	morsel_wait_for_blanks(morsel);
	morsel_lock(&lock, morsel, end, MORSEL_LAST_INDEX, MORSEL_EXCLUSIVE);
	morsel_revoke(&lock, end, MORSEL_LAST_INDEX, MORSEL_COWS);
	morsel_unlock(&lock);
}
