/* SPDX-License-Identifier: GPL-2.0 */
/* Revoking: taking a range of a morsel away from everyone who can reach it. */
#ifndef MORSEL_MORSEL_REVOKE_H
#define MORSEL_MORSEL_REVOKE_H

#include "morsel/morsel.h"

/**
 * enum morsel_revoke_flags - how to revoke
 * @MORSEL_IN_PLACE: The caller has emptied the entries of the range already. Linux's zap finds
 *	nothing to clear there, so tables stay attached and the notifier only flushes. No 2 MiB
 *	entry may map the range, and no leaf mirror cover it. A private PTE can survive this, in
 *	a table that an attached one has displaced.
 * @MORSEL_BATCHED: The same goes for every other range that it revokes under this hold of the
 *	lock, so one flush of a mapping serves them all.
 * @MORSEL_LEAVES: Leaf tables are to be freed or replaced. Even in place, a slot that points
 *	straight to one is detached.
 * @MORSEL_NO_PTES: Besides being in place, no private PTE maps any of the frames. So a mapping
 *	that has had nothing attached since its last zap is passed over.
 * @MORSEL_COWS: The copies that MAP_PRIVATE mappings have made go too.
 */
enum morsel_revoke_flags {
	MORSEL_IN_PLACE = 1,
	MORSEL_BATCHED = 2,
	MORSEL_LEAVES = 4,
	MORSEL_COWS = 8,
	MORSEL_NO_PTES = 16,
};

/**
 * struct morsel_revocation - one revocation
 * @lock: held exclusively over the range; NULL in a window that a member's revocation has reached
 * @first: the first index
 * @last: the last one
 * @flags: see above
 * @grant: revoke only what is reached through this grant, unless it is NULL
 * @zapping: in the table of running zaps, where the notifier finds it
 */
struct morsel_revocation {
	struct morsel_lock *lock;
	pgoff_t first;
	pgoff_t last;
	unsigned int flags;
	struct morsel_grant *grant;
	struct hlist_bl_node zapping;
};

/**
 * struct morsel_target - something that reaches a morsel's frames or tables, besides its mappings
 * @link: in morsel->targets, where those with a @mapping come last
 * @mapping: of another inode whose VMAs map the morsel as its own do, or NULL
 * @revoke: lets go of a range. It allocates nothing.
 */
struct morsel_target {
	struct list_head link;
	struct address_space *mapping;
	void (*revoke)(struct morsel_target *target, struct morsel_revocation *revocation);
};

void morsel_target_add(struct morsel *morsel, struct morsel_target *target);
void morsel_target_remove(struct morsel *morsel, struct morsel_target *target);
void morsel_zap_begin(struct morsel_revocation *revocation);
void morsel_zap_end(struct morsel_revocation *revocation);
void morsel_zap(struct morsel_revocation *revocation, struct address_space *mapping);
struct morsel_revocation *morsel_current_zap(struct morsel *morsel);
void morsel_revoke_targets(struct morsel *morsel, struct morsel_revocation *revocation);
void morsel_revoke(struct morsel_lock *lock, pgoff_t first, pgoff_t last, unsigned int flags);
void morsel_revoke_all(struct morsel_lock *lock);

#endif /* MORSEL_MORSEL_REVOKE_H */
