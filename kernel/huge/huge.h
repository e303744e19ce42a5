/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Huge leaves. The tree always has an entry for each frame, so sharing, evicting and the
 * format know nothing of them: a huge leaf is a table with 512 aligned frames in a row.
 *
 * A morsel that may have some is attached by way of two more trees, its fronts, one for
 * readers and one for writers. They have upper tables only. A slot of order 1 in them is a
 * 2 MiB entry if it can be, and else links the leaf table of the tree or of the mirror.
 * Faults fill those slots, and morsel_revoke_frames() empties them unless it is in place.
 *
 * No mapping with VM_WRITE meets a read-only 2 MiB entry, which Linux would clear.
 */
#ifndef MORSEL_HUGE_HUGE_H
#define MORSEL_HUGE_HUGE_H

#include "morsel/morsel.h"

static inline bool morsel_tree_is_front(struct morsel *morsel, struct morsel_tree *tree)
{
	return tree == &morsel->fronts[0] || tree == &morsel->fronts[1];
}

/* front.c; the caller holds the morsel's lock */
int morsel_front_show(struct morsel *morsel, struct morsel_tree *front, pgoff_t index);
bool morsel_fronts_are_huge(struct morsel *morsel, pgoff_t index);
void morsel_fronts_clear(struct morsel *morsel, pgoff_t first, pgoff_t last);

/* huge.c; the caller holds the morsel's lock */
bool morsel_huge_edges_fit(struct morsel *morsel, struct morsel_census missing);
void morsel_populate_huge(struct morsel *morsel, pgoff_t index, unsigned int use);
void morsel_split(struct morsel *morsel, pgoff_t first, pgoff_t last, struct page *held);

/* huge.c; the caller holds i_rwsem */
void morsel_adopt_huge_mode(struct morsel *morsel, u32 mode);
int morsel_set_huge(struct morsel *morsel, u32 mode);
void morsel_growth_begin(struct morsel *morsel, pgoff_t end);
void morsel_growth_end(struct morsel *morsel);
int morsel_collapse(struct morsel *morsel, pgoff_t first, pgoff_t end, u64 *leaves);

#endif /* MORSEL_HUGE_HUGE_H */
