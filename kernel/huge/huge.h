/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Huge leaves. The tree always has an entry for each frame, so sharing, evicting and the
 * format know nothing of them: a huge leaf is a table with 512 aligned frames in a row.
 *
 * A morsel that may have some is attached by way of two more derived trees, one for readers and
 * one for writers. They have links only: a 2 MiB entry if there can be one, and else the leaf
 * table of the mirror or of the tree. Processes copy those links, and attach no upper table.
 *
 * Writers get a read-only 2 MiB entry for what a snapshot shares. Their VMAs have ->huge_fault()
 * by then, or a write would make Linux clear that entry.
 */
#ifndef MORSEL_HUGE_HUGE_H
#define MORSEL_HUGE_HUGE_H

#include "morsel/revoke.h"

/**
 * struct morsel_huge - of a morsel that may have huge leaves
 * @target: by which revocations clear the links
 * @trees: for readers and for writers
 * @mode: the MORSEL_HUGE_* in effect; written like morsel->huge
 * @leaves: 2 MiB entries in @trees
 */
struct morsel_huge {
	struct morsel_target target;
	struct morsel_tree trees[2];
	u32 mode;
	atomic_long_t leaves;
};

/* Not with a pool or in a region, and on a device only if Linux can map it so. */
static inline bool morsel_may_have_huge(struct morsel *morsel)
{
	struct morsel_source *source = morsel->owner.source;

	return MORSEL_CAN_HUGE &&
	       (source == &morsel_ram || (source->ops->alloc_huge && MORSEL_PAGE_DEVMAP));
}

/* trees.c */
int morsel_huge_enable(struct morsel *morsel);

/* collapse.c */
int morsel_collapse(struct morsel *morsel, pgoff_t first, pgoff_t end, u64 *leaves);

/* folio.c */
int morsel_huge_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *leaf);
u64 morsel_leaf_as_huge(struct morsel *morsel, pgoff_t first, bool writer);

#endif /* MORSEL_HUGE_HUGE_H */
