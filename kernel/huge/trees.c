// SPDX-License-Identifier: GPL-2.0
/* The derived trees through which huge leaves are mapped. */
#include "huge/huge.h"

static void clear_links(struct morsel_huge *huge, pgoff_t first, pgoff_t last)
{
	atomic_long_sub(morsel_derived_clear(&huge->trees[0], first, last) +
			morsel_derived_clear(&huge->trees[1], first, last), &huge->leaves);
}

static void revoke_target(struct morsel_target *target, struct morsel_revocation *revocation)
{
	if (!revocation->grant && !(revocation->flags & MORSEL_IN_PLACE))
		clear_links(container_of(target, struct morsel_huge, target), revocation->first,
			    revocation->last);
}

/* The morsel is new, or the caller has locked all of it and goes on to revoke that. */
int morsel_huge_enable(struct morsel *morsel)
{
	struct morsel_huge *huge = kzalloc(sizeof(*huge), GFP_KERNEL_ACCOUNT);

	if (!huge)
		return -ENOMEM;
	huge->trees[0] = (struct morsel_tree){
		.owner = &morsel->owner, .is_mirror = true, .has_links = true,
	};
	huge->trees[1] = huge->trees[0];
	huge->mode = MORSEL_HUGE_NEVER;
	huge->target.revoke = revoke_target;
	morsel_target_add(morsel, &huge->target);
	WRITE_ONCE(morsel->huge, huge);
	return 0;
}

static void free_tables(struct morsel_huge *huge, pgoff_t first, pgoff_t last)
{
	morsel_tree_evict(&huge->trees[0], first, last, false);
	morsel_tree_evict(&huge->trees[1], first, last, false);
}

/* No process has a 2 MiB entry, and nobody else is in the morsel. */
void morsel_huge_destroy(struct morsel *morsel)
{
	struct morsel_huge *huge = morsel->huge;

	clear_links(huge, 0, MORSEL_LAST_INDEX);
	free_tables(huge, 0, MORSEL_LAST_INDEX);
	WRITE_ONCE(morsel->huge, NULL);
	morsel_target_remove(morsel, &huge->target);
	kfree(huge);
}

/* Free the tables that revoking [@first, @last] has left empty. All is locked exclusively. */
void morsel_huge_prune(struct morsel *morsel, pgoff_t first, pgoff_t last)
{
	if (morsel->huge->mode == MORSEL_HUGE_NEVER && !morsel_frames(morsel))
		morsel_huge_destroy(morsel);
	else
		free_tables(morsel->huge, first, last);
}

struct morsel_tree *morsel_huge_tree(struct morsel *morsel, bool writable)
{
	return &morsel->huge->trees[writable];
}

/* Whether anyone may map @index, which the caller has locked, by a 2 MiB entry. */
bool morsel_huge_is_mapped(struct morsel *morsel, pgoff_t index)
{
	return morsel_entry_is_huge(morsel_tree_find(&morsel->huge->trees[0], index, 1).entry) ||
	       morsel_entry_is_huge(morsel_tree_find(&morsel->huge->trees[1], index, 1).entry);
}

/* A write has met a read-only 2 MiB entry at @index. Take that from all writers. */
void morsel_huge_demote(struct morsel_lock *lock, pgoff_t index)
{
	u64 shown = morsel_tree_find(morsel_huge_tree(lock->morsel, true), index, 1).entry;

	if (morsel_entry_is_huge(shown) && !(shown & MORSEL_ENTRY_WRITE))
		morsel_revoke(lock, index, index, 0);
}

/* Have one of the two trees lead to what the leaf table at @index holds, which is not exposed. */
int morsel_huge_derive(struct morsel *morsel, pgoff_t index, bool writable)
{
	struct morsel_tree *tree = morsel_huge_tree(morsel, writable);
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);
	u64 shown = morsel_tree_find(tree, index, 1).entry;
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS);
	u64 huge = shown ? 0 : morsel_leaf_as_huge(morsel, first, writable);
	int err = 0;

	if (huge) {
		leaf.entry = huge;
		if (!writable)
			morsel_claim_frames(morsel, first, first + MORSEL_SLOTS);
	} else if (!writable && !morsel_entry_is_huge(shown)) {
		err = morsel_update_mirror(morsel, index);
		leaf = morsel_tree_find(&morsel->mirror, index, 1);
	}
	if (err || shown)
		return err;
	err = morsel_derived_fill(tree, index, morsel_tree_root(&morsel->tree).order, &leaf);
	if (err > 0 && huge)
		atomic_long_inc(&morsel->huge->leaves);
	return min(err, 0);
}

void morsel_huge_stat(struct morsel *morsel, struct morsel_stat *stat)
{
	struct morsel_huge *huge;

	/* Keeps the state from being freed. */
	guard(rwsem_read)(&morsel->targets_lock);
	huge = READ_ONCE(morsel->huge);
	if (huge) {
		stat->huge = READ_ONCE(huge->mode);
		stat->huge_leaves = atomic_long_read(&huge->leaves);
	}
}
