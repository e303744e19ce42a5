/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A grant: a way to a morsel that can be closed again. After the capabilities in
 * chapter 3 of Gerber's thesis.
 *
 * It has an inode of its own, so that one zap reaches its mappings and no others.
 */
#ifndef MORSEL_GRANT_GRANT_H
#define MORSEL_GRANT_GRANT_H

#include "morsel/morsel.h"

/**
 * struct morsel_grant - rights to a range
 * @source: the morsel, opened for the topmost grant. Held by a dead grant too, whose
 *	mappings still point to it.
 * @mapping: of the grant's inode
 * @parent: the grant that it was made from, whose inode it holds; or NULL
 * @first: the first index of the range
 * @last: the last one
 * @depth: how many grants are above it
 * @was_writable: it began with MORSEL_WRITE
 * @was_mapped: it or one below it has been mapped, or put in a window; never cleared
 * @number: tells it from the morsel's others
 * @rights: only shrink, under the morsel's lock and its calls_lock; zero once it is dead
 * @link: in morsel->grants until it is dead, directly before those below it.
 *	Guarded by the morsel's lock, as is @nr_below.
 * @nr_below: in a topmost grant, how many live ones are below it
 */
struct morsel_grant {
	struct file *source;
	struct address_space *mapping;
	struct morsel_grant *parent;
	pgoff_t first;
	pgoff_t last;
	unsigned int depth;
	bool was_writable;
	bool was_mapped;
	u64 number;
	u32 rights;
	struct list_head link;
	unsigned int nr_below;
};

/* The grant through which @file reaches its morsel, or NULL. */
static inline struct morsel_grant *morsel_grant_of(struct file *file)
{
	return file_inode(file)->i_private;
}

/* Whether @grant, which may be NULL for none, gives @rights to [@first, @last] just now. */
static inline int morsel_grant_check(struct morsel_grant *grant, u32 rights, pgoff_t first,
				     pgoff_t last)
{
	u32 has;

	if (!grant)
		return 0;
	has = READ_ONCE(grant->rights);
	if (!has)
		return -EKEYREVOKED;
	return rights & ~has || first < grant->first || last > grant->last ? -EACCES : 0;
}

static inline bool morsel_grant_may_write(struct morsel_grant *grant)
{
	return !grant || READ_ONCE(grant->rights) & MORSEL_WRITE;
}

/* grant.c */
int morsel_grant_add(struct morsel_grant *grant);
void morsel_grant_remove(struct morsel_grant *grant);
bool morsel_grant_is_below(struct morsel_grant *grant, struct morsel_grant *above);
void morsel_grant_mark_mapped(struct morsel_grant *grant);
struct page *morsel_grant_populate(struct morsel *morsel, struct morsel_grant *grant,
				   pgoff_t index, unsigned int use, struct page *held);
void morsel_grants_unmap(struct morsel *morsel, pgoff_t first, pgoff_t last, bool even_cows);
int morsel_grant_revoke(struct morsel_grant *grant, u32 keep, bool copy, u64 *busy);
u64 morsel_grants_list(struct morsel *morsel, struct morsel_grant *above,
		       struct morsel_grant_info *infos, u64 count);

/* busy.c */
int morsel_grant_sweep(struct morsel_grant *grant, bool copy, u64 *busy);

#endif /* MORSEL_GRANT_GRANT_H */
