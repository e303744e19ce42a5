// SPDX-License-Identifier: GPL-2.0
/* The tree of a morsel's grants, and revoking a branch of it. */
#include <linux/pagemap.h>

#include "window/window.h"

static struct morsel *grant_morsel(struct morsel_grant *grant)
{
	return morsel_of(grant->source->f_mapping);
}

static struct morsel_grant *grant_top(struct morsel_grant *grant)
{
	while (grant->parent)
		grant = grant->parent;
	return grant;
}

/* The live grant after the one at @link, if that is at least @depth deep; else NULL. */
static struct morsel_grant *next_grant(struct morsel *morsel, struct list_head *link,
				       unsigned int depth)
{
	struct morsel_grant *next = list_entry(link->next, struct morsel_grant, link);

	return link->next != &morsel->grants && next->depth >= depth ? next : NULL;
}

/* The link of the last live grant that is @top or below it. */
static struct list_head *branch_end(struct morsel *morsel, struct morsel_grant *top)
{
	struct list_head *link = &top->link;

	while (next_grant(morsel, link, top->depth + 1))
		link = link->next;
	return link;
}

/* Bring @grant to life. The caller has filled in all that precedes @was_mapped, and @rights. */
int morsel_grant_add(struct morsel_grant *grant)
{
	struct morsel_grant *parent = grant->parent, *top = grant_top(grant);
	struct morsel *morsel = grant_morsel(grant);
	int err;

	filemap_invalidate_lock(morsel->owner.mapping);
	err = morsel_grant_check(parent, grant->rights | MORSEL_GRANT, grant->first, grant->last);
	if (!err && grant->depth >= MORSEL_MAX_GRANT_DEPTH)
		err = -ELOOP;
	if (!err && top->nr_below == MORSEL_MAX_SUBGRANTS)
		err = -EUSERS;
	if (!err) {
		grant->number = ++morsel->last_grant;
		list_add(&grant->link, parent ? branch_end(morsel, parent) : morsel->grants.prev);
		top->nr_below += !!parent;
		WRITE_ONCE(morsel->nr_grants, morsel->nr_grants + 1);
	}
	filemap_invalidate_unlock(morsel->owner.mapping);
	return err;
}

static void grant_unlink(struct morsel_grant *grant)
{
	list_del_init(&grant->link);
	grant_top(grant)->nr_below -= !!grant->parent;
}

/* Nothing refers to it any more, so there is none below it either. */
void morsel_grant_remove(struct morsel_grant *grant)
{
	struct morsel *morsel = grant_morsel(grant);

	filemap_invalidate_lock(morsel->owner.mapping);
	if (grant->rights)
		grant_unlink(grant);
	WRITE_ONCE(morsel->nr_grants, morsel->nr_grants - 1);
	filemap_invalidate_unlock(morsel->owner.mapping);
}

/* Of one morsel's grants. All are below NULL, which stands for the morsel itself. */
bool morsel_grant_is_below(struct morsel_grant *grant, struct morsel_grant *above)
{
	do {
		grant = grant->parent;
	} while (grant && grant != above);
	return grant == above;
}

/* The morsel's lock, which every use of the mapping takes, orders this. */
void morsel_grant_mark_mapped(struct morsel_grant *grant)
{
	for (; grant; grant = grant->parent)
		WRITE_ONCE(grant->was_mapped, true);
}

/* morsel_populate() by way of @grant, which may be NULL. A bad frame is an error too. */
struct page *morsel_grant_populate(struct morsel *morsel, struct morsel_grant *grant,
				   pgoff_t index, unsigned int use, struct page *held)
{
	u32 rights = use & MORSEL_TO_WRITE ? MORSEL_WRITE : MORSEL_READ;
	int err = morsel_grant_check(grant, rights, index, index);
	pgoff_t leaf = ALIGN_DOWN(index, MORSEL_SLOTS);
	struct page *page;

	if (err)
		return ERR_PTR(err);
	if (morsel_grant_check(grant, 0, leaf, leaf + MORSEL_SLOTS - 1))
		use |= MORSEL_SMALL;
	page = morsel_populate(morsel, index, use, held);
	if (IS_ERR(page))
		return page;
	/* Again, as the lock may have been dropped. */
	err = PageHWPoison(page) ? -EHWPOISON : morsel_grant_check(grant, rights, index, index);
	return err ? ERR_PTR(err) : page;
}

void morsel_grants_unmap(struct morsel *morsel, pgoff_t first, pgoff_t last, bool even_cows)
{
	struct morsel_grant *grant;

	list_for_each_entry(grant, &morsel->grants, link) {
		if (READ_ONCE(grant->was_mapped) && first <= grant->last && last >= grant->first)
			morsel_zap(morsel, grant->mapping, first, last, even_cows);
		cond_resched();
	}
}

static void restrict_branch(struct morsel *morsel, struct morsel_grant *top, u32 keep)
{
	struct morsel_grant *grant, *next;

	for (grant = top; grant; grant = next) {
		u32 lost = grant->rights & ~keep;

		next = next_grant(morsel, &grant->link, top->depth + 1);
		/* Before the detach, which populate_attached() relies on. */
		WRITE_ONCE(grant->rights, grant->rights & keep);
		if (lost & (MORSEL_READ | MORSEL_WRITE))
			morsel_zap(morsel, grant->mapping, 0, ULONG_MAX, !keep);
		if (lost & MORSEL_WRITE)
			morsel_watch_writes(grant->mapping);
		if (!keep)
			grant_unlink(grant);
		cond_resched();
	}
	if (!(keep & MORSEL_WRITE))
		morsel_windows_hide(morsel, top, 0, MORSEL_LAST_INDEX);
	morsel_await_devices(morsel);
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
	struct morsel *morsel = grant_morsel(grant);

	mutex_lock(&morsel->calls_lock);
	filemap_invalidate_lock(morsel->owner.mapping);
	if (grant->rights)
		restrict_branch(morsel, grant, keep);
	filemap_invalidate_unlock(morsel->owner.mapping);
	mutex_unlock(&morsel->calls_lock);

	*busy = 0;
	if (keep & MORSEL_WRITE || !READ_ONCE(grant->was_mapped))
		return 0;
	return morsel_grant_sweep(grant, copy, busy);
}

/* Describe up to @count of the live grants below @above. Returns how many there are. */
u64 morsel_grants_list(struct morsel *morsel, struct morsel_grant *above,
		       struct morsel_grant_info *infos, u64 count)
{
	unsigned int depth = above ? above->depth + 1 : 0;
	struct morsel_grant *grant = NULL;
	u64 found = 0;

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	if (!above || above->rights)
		grant = next_grant(morsel, above ? &above->link : &morsel->grants, depth);
	for (; grant; grant = next_grant(morsel, &grant->link, depth), found++) {
		u64 frames = grant->last == MORSEL_LAST_INDEX ? 0 : grant->last - grant->first + 1;

		if (found < count)
			infos[found] = (struct morsel_grant_info){
				.number = grant->number,
				.start = (u64)grant->first << PAGE_SHIFT,
				.length = frames << PAGE_SHIFT,
				.rights = grant->rights,
				.depth = grant->depth - depth,
			};
		cond_resched();
	}
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	return found;
}
