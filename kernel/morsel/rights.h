/* SPDX-License-Identifier: GPL-2.0 */
/* What a descriptor may reach. A grant limits that; any other file has NULL in its place. */
#ifndef MORSEL_MORSEL_RIGHTS_H
#define MORSEL_MORSEL_RIGHTS_H

#include "hooks.h"

/**
 * struct morsel_grant - the part of a grant that faults and calls test
 * @source: the morsel's own file. A dead grant holds it too, as its mappings point to the morsel.
 * @first: the first index of the range
 * @last: the last one
 * @rights: only shrink, with the range locked exclusively; zero once it is dead
 */
struct morsel_grant {
	struct file *source;
	pgoff_t first;
	pgoff_t last;
	u32 rights;
};

static inline struct morsel_grant *morsel_inode_grant(struct inode *inode)
{
	return MORSEL_HAS_GRANT ? inode->i_private : NULL;
}

static inline struct morsel_grant *morsel_grant_of(struct file *file)
{
	return morsel_inode_grant(file_inode(file));
}

/* Whether @grant gives @rights to [@first, @last] just now. */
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

/* The end of a grant looks like the end of the file. */
static inline loff_t morsel_grant_length(struct morsel_grant *grant)
{
	return min(i_size_read(file_inode(grant->source)), (loff_t)(grant->last + 1) << PAGE_SHIFT);
}

#endif /* MORSEL_MORSEL_RIGHTS_H */
