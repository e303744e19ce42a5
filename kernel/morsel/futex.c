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
	return READ_ONCE(morsel->promises) & MORSEL_COPIED || morsel_end(morsel) <= MORSEL_SLOTS;
}

/* The lock of the folio keeps the @holder that it names from going. */
static bool gives_name_up(struct morsel *holder, struct morsel *morsel)
{
	return !READ_ONCE(holder->has_readers) ||
	       (READ_ONCE(holder->is_snapshot) && !morsel->is_snapshot && !would_copy(holder));
}

static void folio_rename(struct folio *folio, struct address_space *mapping, pgoff_t index)
{
	WRITE_ONCE(folio->index, index);
	/* Pairs with get_futex_key(), which reads the mapping and then the index. */
	smp_store_release(&folio->mapping, mapping);
}

/* A folio keeps its name, as its holder may have other frames of it writable. */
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
		folio_rename(folio, morsel->owner.mapping, index);
		/* Pairs with morsel_name_frames(): the holder sees our name, or we its reader. */
		smp_mb();
		if (old && !gives_name_up(morsel_of(old), morsel))
			folio_rename(folio, old, old_index);
	}
	folio_unlock(folio);
	return morsel_frame_is_named(&morsel->owner, index, page);
}

/*
 * Before frames in the leaf table at @index are mapped read-only and shared. The morsel's lock,
 * held for reading, may be dropped. Without room for a copy, the frame is mapped as it is.
 */
void morsel_name_frames(struct morsel *morsel, pgoff_t index)
{
	pgoff_t end = min(ALIGN(index + 1, MORSEL_SLOTS), morsel_end(morsel));

	if (!READ_ONCE(morsel->has_readers))
		WRITE_ONCE(morsel->has_readers, true);
	if (!morsel->may_share || morsel_prepare_read(morsel, index))
		return;
	/* Pairs with take_name(). */
	smp_mb();

	for (index = ALIGN_DOWN(index, MORSEL_SLOTS); index < end; index++) {
		struct morsel_node frame = morsel_tree_find(&morsel->tree, index, 0);

		if (frame.entry && !(frame.entry & MORSEL_ENTRY_WRITE) &&
		    !take_name(morsel, index, morsel_entry_page(frame.entry)) &&
		    would_copy(morsel) &&
		    IS_ERR(morsel_populate(morsel, index, MORSEL_TO_WRITE, NULL)))
			break;
	}
}
