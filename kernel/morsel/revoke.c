// SPDX-License-Identifier: GPL-2.0
/*
 * Linux's own zap does the revoking, as nothing else tells KVM. In each mapping it calls our
 * notifier, which detaches and flushes, and then it clears the private PTEs.
 */
#include <linux/hash.h>

#include "morsel/revoke.h"
#include "trace.h"

#define ZAP_BITS	10

/* The revocations that are inside unmap_mapping_pages(), by task. */
static struct hlist_bl_head zaps[1 << ZAP_BITS];

/* The target may come to reach a range once it has been added, under a lock on that range. */
void morsel_target_add(struct morsel *morsel, struct morsel_target *target)
{
	guard(rwsem_write)(&morsel->targets_lock);
	list_add(&target->link, &morsel->targets);
}

void morsel_target_remove(struct morsel *morsel, struct morsel_target *target)
{
	guard(rwsem_write)(&morsel->targets_lock);
	list_del(&target->link);
}

/* Until morsel_zap_end(), the notifier takes each zap by this task for part of @revocation. */
void morsel_zap_begin(struct morsel_revocation *revocation)
{
	struct hlist_bl_head *head = &zaps[hash_ptr(current, ZAP_BITS)];

	hlist_bl_lock(head);
	hlist_bl_add_head(&revocation->zapping, head);
	hlist_bl_unlock(head);
}

void morsel_zap_end(struct morsel_revocation *revocation)
{
	struct hlist_bl_head *head = &zaps[hash_ptr(current, ZAP_BITS)];

	hlist_bl_lock(head);
	hlist_bl_del(&revocation->zapping);
	hlist_bl_unlock(head);
}

/* Zap the range in @mapping, which is the morsel's own or a target's. */
void morsel_zap(struct morsel_revocation *revocation, struct address_space *mapping)
{
	morsel_zap_begin(revocation);
	if (!(revocation->flags & MORSEL_NO_PTES) ||
	    !morsel_zap_attached(mapping, revocation->first, revocation->last))
		unmap_mapping_pages(mapping, revocation->first,
				    revocation->last - revocation->first + 1,
				    revocation->flags & MORSEL_COWS);
	morsel_zap_end(revocation);
}

/* For Linux's callbacks: the revocation of @morsel that has led to this one, or NULL. */
struct morsel_revocation *morsel_current_zap(struct morsel *morsel)
{
	struct hlist_bl_head *head = &zaps[hash_ptr(current, ZAP_BITS)];
	struct morsel_revocation *revocation, *found = NULL;
	struct hlist_bl_node *at;

	if (hlist_bl_empty(head) || !in_task())
		return NULL;
	hlist_bl_lock(head);
	hlist_bl_for_each_entry(revocation, at, head, zapping)
		if (revocation->lock->task == current && revocation->lock->morsel == morsel)
			found = revocation;
	hlist_bl_unlock(head);
	return found;
}

/* Whoever revokes a grant zaps its mappings, and holds targets_lock for writing. */
void morsel_revoke_targets(struct morsel *morsel, struct morsel_revocation *revocation)
{
	struct morsel_target *target, *next;

	lockdep_assert_held(&morsel->targets_lock);
	list_for_each_entry_safe(target, next, &morsel->targets, link) {
		if (revocation->grant && target->mapping)
			break;
		target->revoke(target, revocation);
		cond_resched();
	}
}

/*
 * When this returns, and until @lock is dropped, no CPU, guest or device has a translation for
 * [@first, @last]. None has a table attached that overlaps the range either, unless it is in
 * place. Then the caller must also revoke again, by detaching, if a frame is still mapped.
 */
void morsel_revoke(struct morsel_lock *lock, pgoff_t first, pgoff_t last, unsigned int flags)
{
	struct morsel_revocation revocation = { lock, first, last, flags };
	struct morsel *morsel = lock->morsel;

	WARN_ON_ONCE(!(lock->mode & MORSEL_EXCLUSIVE) || first < lock->range.start ||
		     last > lock->range.last);
	trace_morsel_revoke(morsel, first, last, flags & MORSEL_IN_PLACE);
	morsel_zap(&revocation, morsel->owner.mapping);
	/* A target leaves the list only after it has let go, and has been flushed. */
	if (!list_empty_careful(&morsel->targets)) {
		guard(rwsem_read)(&morsel->targets_lock);
		morsel_revoke_targets(morsel, &revocation);
	}
	/* Last, as the mappings of grants attach their leaf tables too. */
	if (!(flags & MORSEL_IN_PLACE))
		morsel_leaf_mirrors_clear(morsel, first, last);
}

/* Detach everyone, so that the next access faults. The caller has locked all of the morsel. */
void morsel_revoke_all(struct morsel_lock *lock)
{
	morsel_revoke(lock, 0, MORSEL_LAST_INDEX, 0);
}
