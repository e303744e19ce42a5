/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A grant: a way to a morsel that can be closed again. After the capabilities in
 * chapter 3 of Gerber's thesis.
 *
 * It has an inode of its own, so that one zap reaches its mappings and no others.
 */
#ifndef MORSEL_GRANT_GRANT_H
#define MORSEL_GRANT_GRANT_H

#include "morsel/revoke.h"

/**
 * struct morsel_grant_node - a grant in the tree of its morsel's grants
 * @grant: its rights, which change under @calls_lock and the morsel's targets_lock too
 * @target: in morsel->targets until it is dead, directly before the grants below it
 * @parent: the grant that it was made from, whose inode it holds; or NULL
 * @depth: how many grants are above it
 * @was_writable: it began with MORSEL_WRITE
 * @was_mapped: it or one below it has been mapped or put in a window, so its frames may be pinned
 * @number: tells it from the morsel's others
 * @nr_below: in a topmost grant, how many live ones are below it; guarded by targets_lock
 * @calls_lock: that of the topmost grant is held to revoke, and for each step of a punch
 */
struct morsel_grant_node {
	struct morsel_grant grant;
	struct morsel_target target;
	struct morsel_grant_node *parent;
	unsigned int depth;
	bool was_writable;
	bool was_mapped;
	u64 number;
	unsigned int nr_below;
	struct mutex calls_lock;	/* see above */
};

static inline struct morsel_grant_node *morsel_grant_node(struct morsel_grant *grant)
{
	return grant ? container_of(grant, struct morsel_grant_node, grant) : NULL;
}

/* grant.c */
int morsel_grant_add(struct inode *inode, struct morsel_grant *parent,
		     const struct morsel_grant *wanted);
void morsel_grant_lock(struct morsel_grant *grant);
void morsel_grant_unlock(struct morsel_grant *grant);
int morsel_grant_revoke(struct morsel_grant *grant, u32 keep, bool copy, u64 *busy);
u64 morsel_grants_list(struct morsel *morsel, struct morsel_grant *above,
		       struct morsel_grant_info *infos, u64 count);

/* busy.c */
int morsel_grant_sweep(struct morsel_grant *grant, bool copy, u64 *busy);

/* io.c */
struct file *morselfs_grant_create(struct file *from, u32 rights, pgoff_t first, pgoff_t last);

#endif /* MORSEL_GRANT_GRANT_H */
