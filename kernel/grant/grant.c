// SPDX-License-Identifier: GPL-2.0
/* The tree of a morsel's grants, and revoking a branch of it. */
#include <linux/file.h>

#include "grant/grant.h"
#include "trace.h"

static struct morsel_grant_node *node_at(struct list_head *link)
{
	return list_entry(link, struct morsel_grant_node, target.link);
}

static struct morsel_grant_node *node_top(struct morsel_grant_node *node)
{
	while (node->parent)
		node = node->parent;
	return node;
}

/* The live grant after the target at @link, if that is at least @depth deep; else NULL. */
static struct morsel_grant_node *node_after(struct morsel *morsel, struct list_head *link,
					    unsigned int depth)
{
	do {
		link = link->next;
		if (link == &morsel->targets)
			return NULL;
	} while (!list_entry(link, struct morsel_target, link)->mapping);
	return node_at(link)->depth >= depth ? node_at(link) : NULL;
}

/* The link of the last live grant that is @top or below it. */
static struct list_head *branch_end(struct morsel *morsel, struct morsel_grant_node *top)
{
	struct list_head *link = &top->target.link;

	while (node_after(morsel, link, top->depth + 1))
		link = link->next;
	return link;
}

static void revoke_target(struct morsel_target *target, struct morsel_revocation *revocation)
{
	struct morsel_grant_node *node = node_at(&target->link);

	if (READ_ONCE(node->was_mapped) && revocation->first <= node->grant.last &&
	    revocation->last >= node->grant.first)
		morsel_zap(revocation, target->mapping);
}

static int node_link(struct morsel *morsel, struct morsel_grant_node *node)
{
	struct morsel_grant_node *parent = node->parent, *top = node_top(node);
	struct morsel_grant *grant = &node->grant;
	int err;

	guard(rwsem_write)(&morsel->targets_lock);
	err = morsel_grant_check(parent ? &parent->grant : NULL, grant->rights | MORSEL_GRANT,
				 grant->first, grant->last);
	if (err)
		return err;
	if (node->depth >= MORSEL_MAX_GRANT_DEPTH)
		return -ELOOP;
	if (top->nr_below == MORSEL_MAX_SUBGRANTS)
		return -EUSERS;
	node->number = ++morsel->last_grant;
	list_add(&node->target.link, parent ? branch_end(morsel, parent) : morsel->targets.prev);
	top->nr_below += !!parent;
	WRITE_ONCE(morsel->borrowers, morsel->borrowers + 1);
	return 0;
}

static void node_unlink(struct morsel_grant_node *node)
{
	list_del(&node->target.link);
	node_top(node)->nr_below -= !!node->parent;
}

/* Make @inode that of a new grant as @wanted, below @parent unless that is NULL. */
int morsel_grant_add(struct inode *inode, struct morsel_grant *parent,
		     const struct morsel_grant *wanted)
{
	struct morsel_grant_node *node = kzalloc(sizeof(*node), GFP_KERNEL_ACCOUNT);
	struct morsel *morsel = morsel_of(wanted->source->f_mapping);
	int err;

	if (!node)
		return -ENOMEM;
	node->grant = *wanted;
	node->target.mapping = inode->i_mapping;
	node->target.revoke = revoke_target;
	node->parent = morsel_grant_node(parent);
	node->depth = parent ? node->parent->depth + 1 : 0;
	node->was_writable = wanted->rights & MORSEL_WRITE;
	mutex_init(&node->calls_lock);
	morsel_vnode(inode->i_mapping)->morsel = morsel;
	err = node_link(morsel, node);
	if (err) {
		kfree(node);
		return err;
	}
	if (parent)
		ihold(node->parent->target.mapping->host);
	get_file(wanted->source);
	inode->i_private = &node->grant;
	return 0;
}

/* Nothing refers to the grant of @inode any more, so there is none below it either. */
void morsel_grant_destroy(struct inode *inode)
{
	struct morsel_grant_node *node = morsel_grant_node(inode->i_private);
	struct morsel *morsel = morsel_of(inode->i_mapping);

	down_write(&morsel->targets_lock);
	if (node->grant.rights)
		node_unlink(node);
	WRITE_ONCE(morsel->borrowers, morsel->borrowers - 1);
	up_write(&morsel->targets_lock);

	if (node->parent)
		iput(node->parent->target.mapping->host);
	fput(node->grant.source);
	kfree(node);
}

/* Of one morsel's grants. All are below NULL, which stands for the morsel itself. */
bool morsel_grant_is_below(struct morsel_grant *grant, struct morsel_grant *above)
{
	struct morsel_grant_node *node = morsel_grant_node(grant);

	do {
		node = node->parent;
	} while (node && &node->grant != above);
	return node || !above;
}

/* The range lock, which every use of the mapping takes, orders this. */
void morsel_grant_mark_mapped(struct morsel_grant *grant)
{
	struct morsel_grant_node *node;

	for (node = morsel_grant_node(grant); node; node = node->parent)
		WRITE_ONCE(node->was_mapped, true);
}

/* Keep the rights of @grant as they are. */
void morsel_grant_lock(struct morsel_grant *grant)
{
	mutex_lock(&node_top(morsel_grant_node(grant))->calls_lock);
}

void morsel_grant_unlock(struct morsel_grant *grant)
{
	mutex_unlock(&node_top(morsel_grant_node(grant))->calls_lock);
}

static void restrict_branch(struct morsel_lock *lock, struct morsel_grant_node *top, u32 keep)
{
	struct morsel_revocation revocation = {
		lock, top->grant.first, top->grant.last, keep ? 0 : MORSEL_COWS, &top->grant
	};
	struct morsel_grant_node *node, *next;

	guard(rwsem_write)(&lock->morsel->targets_lock);
	for (node = top; node; node = next) {
		u32 lost = node->grant.rights & ~keep;

		next = node_after(lock->morsel, &node->target.link, top->depth + 1);
		WRITE_ONCE(node->grant.rights, node->grant.rights & keep);
		if (lost & (MORSEL_READ | MORSEL_WRITE))
			revoke_target(&node->target, &revocation);
		if (lost & MORSEL_WRITE)
			morsel_watch_writes(node->target.mapping);
		if (!keep)
			node_unlink(node);
		cond_resched();
	}
	if (!(keep & MORSEL_WRITE))
		morsel_revoke_targets(lock->morsel, &revocation);
}

/**
 * morsel_grant_revoke() - take rights from a grant and from all below it
 * @grant: the grant, which may be dead already
 * @keep: the rights that stay, which are none or include MORSEL_READ
 * @copy: replace frames that something still refers to, instead of reporting them
 * @busy: set to the number of such frames that are left
 *
 * It takes no lock under which a holder can wait for user space. In particular it takes no
 * mmap_lock, and i_rwsem only to copy.
 *
 * Return: 0 or an error. The rights are gone either way.
 */
int morsel_grant_revoke(struct morsel_grant *grant, u32 keep, bool copy, u64 *busy)
{
	struct morsel *morsel = morsel_of(grant->source->f_mapping);
	struct morsel_lock lock;

	morsel_grant_lock(grant);
	morsel_lock(&lock, morsel, grant->first, grant->last, MORSEL_EXCLUSIVE);
	trace_morsel_revoke(morsel, grant->first, grant->last, false);
	if (grant->rights)
		restrict_branch(&lock, morsel_grant_node(grant), keep);
	morsel_unlock(&lock);
	morsel_grant_unlock(grant);

	*busy = 0;
	if (keep & MORSEL_WRITE || !READ_ONCE(morsel_grant_node(grant)->was_mapped))
		return 0;
	return morsel_grant_sweep(grant, copy, busy);
}

/* Describe up to @count of the live grants below @above. Returns how many there are. */
u64 morsel_grants_list(struct morsel *morsel, struct morsel_grant *above,
		       struct morsel_grant_info *infos, u64 count)
{
	struct morsel_grant_node *top = morsel_grant_node(above), *node = NULL;
	unsigned int depth = top ? top->depth + 1 : 0;
	u64 found = 0;

	guard(rwsem_read)(&morsel->targets_lock);
	if (!above || above->rights)
		node = node_after(morsel, top ? &top->target.link : &morsel->targets, depth);
	for (; node; node = node_after(morsel, &node->target.link, depth), found++) {
		struct morsel_grant *grant = &node->grant;
		u64 frames = grant->last == MORSEL_LAST_INDEX ? 0 : grant->last - grant->first + 1;

		if (found < count)
			infos[found] = (struct morsel_grant_info){
				.number = node->number,
				.start = (u64)grant->first << PAGE_SHIFT,
				.length = frames << PAGE_SHIFT,
				.rights = grant->rights,
				.depth = node->depth - depth,
			};
		cond_resched();
	}
	return found;
}
