// SPDX-License-Identifier: GPL-2.0
/*
 * Futexes in read-only mappings of shared frames.
 *
 * The key of a futex is the mapping and the index that its frame names, and a frame names one
 * file. In a writable mapping the futex call copies a shared frame first. In a read-only one it
 * takes no fault, so the frame must have the right name by the time that it is mapped.
 *
 * A morsel therefore takes the name from a holder that has no read-only mapping. If both have
 * one, it copies the frame. A large snapshot does not: it exists to save that memory.
 */
#include <linux/pagemap.h>

#include "morsel/morsel.h"

static bool would_copy(struct morsel *morsel)
{
	return READ_ONCE(morsel->sharing.promises) & MORSEL_COPIED ||
	       morsel_end(morsel) <= MORSEL_SLOTS;
}

/* The lock of the folio keeps the @holder that it names from going. */
static bool gives_name_up(struct morsel *holder, struct morsel *morsel)
{
	if (!READ_ONCE(holder->has_readers) ||
	    !(morsel_is_lent(holder) || morsel_is_mapped(holder)))
		return true;
	return READ_ONCE(holder->sharing.is_snapshot) && !READ_ONCE(morsel->sharing.is_snapshot) &&
	       !would_copy(holder);
}

/* A 2 MiB folio keeps its name, as its holder may have other frames of it writable. */
static bool take_name(struct morsel *morsel, pgoff_t index, struct page *page)
{
	struct folio *folio = page_folio(page);
	struct address_space *old;
	pgoff_t old_index;

	if (folio_test_large(folio))
		return morsel_frame_claim(&morsel->owner, index, page);
	if (morsel_frame_is_named(&morsel->owner, index, page))
		return true;

	folio_lock(folio);
	old = folio->mapping;
	old_index = folio->index;
	if (!old || gives_name_up(morsel_of(old), morsel)) {
		morsel_folio_rename(folio, morsel->owner.name, index);
		/* Pairs with morsel_name_frames(): the holder sees our name, or we its reader. */
		smp_mb();
		if (old && !gives_name_up(morsel_of(old), morsel))
			morsel_folio_rename(folio, old, old_index);
	}
	folio_unlock(folio);
	return morsel_frame_is_named(&morsel->owner, index, page);
}

/* Before the frames from @first up to @end are mapped read-only; see morsel_frame_claim(). */
void morsel_claim_frames(struct morsel *morsel, pgoff_t first, pgoff_t end)
{
	for (; morsel_may_share(morsel) && first < end; first++) {
		struct page *page = morsel_find(morsel, first);

		if (page)
			morsel_frame_claim(&morsel->owner, first, page);
	}
}

/*
 * Before frames in the leaf table at @index are mapped read-only and shared. @lock may be
 * dropped. Without room for a copy, the frame is mapped as it is.
 */
void morsel_name_frames(struct morsel_lock *lock, pgoff_t index)
{
	struct morsel *morsel = lock->morsel;
	pgoff_t end = min(ALIGN(index + 1, MORSEL_SLOTS), morsel_end(morsel));

	if (!READ_ONCE(morsel->has_readers))
		WRITE_ONCE(morsel->has_readers, true);
	if (!morsel_may_share(morsel) || morsel_prepare_read(lock, index))
		return;
	/* Pairs with take_name(). */
	smp_mb();

	for (index = ALIGN_DOWN(index, MORSEL_SLOTS); index < end; index++) {
		struct morsel_node frame = morsel_tree_find(&morsel->tree, index, 0);

		if (frame.entry && !(frame.entry & MORSEL_ENTRY_WRITE) &&
		    !take_name(morsel, index, morsel_entry_page(frame.entry)) &&
		    would_copy(morsel) &&
		    IS_ERR(morsel_populate(lock, NULL, index, MORSEL_TO_WRITE, NULL)))
			break;
	}
}
