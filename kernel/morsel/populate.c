// SPDX-License-Identifier: GPL-2.0
/* Getting the frame at an index, and filling holes. */
#include <linux/highmem.h>

#include "morsel/morsel.h"

/**
 * morsel_install() - fill a hole, without sleeping
 * @morsel: the caller has @index locked, if only by morsel_lock_cpu()
 * @index: where
 * @page: from morsel_frame_alloc(), or NULL only to ask. The caller counts it before it unlocks,
 *	as a snapshot goes by the count.
 *
 * Return: 0, -EEXIST, -ERANGE past the end, or -EAGAIN if the leaf table is missing or needs
 * morsel_unshare().
 */
int morsel_install(struct morsel *morsel, pgoff_t index, struct page *page)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	if (index >= morsel_end(morsel))
		return -ERANGE;
	if (!leaf.entry)
		return morsel_tree_find(&morsel->tree, index, 0).entry ? -EEXIST : -EAGAIN;
	if (morsel_table_child(leaf, index).entry)
		return -EEXIST;
	if (morsel_may_share(morsel) &&
	    (morsel_tree_is_joint(&morsel->tree, index) || morsel_node_is_shared(leaf) ||
	     morsel_leaf_is_exposed(leaf)))
		return -EAGAIN;
	if (!page)
		return 0;
	morsel_frame_name(&morsel->owner, index, page);
	return morsel_node_fill(&morsel->tree, leaf, index, morsel_page_frame(page)) ? 0 : -EEXIST;
}

/*
 * The same for a caller that holds no lock and has the right to write through @grant, which may be
 * NULL. It counts the frame, and writes no cache line that other threads use. After -EAGAIN the
 * caller needs morsel_lock().
 */
int morsel_try_install(struct morsel *morsel, struct morsel_grant *grant, pgoff_t index,
		       struct page *page)
{
	struct morsel_cpu *cpu = morsel_lock_cpu(morsel);
	int err = -EAGAIN;

	if (morsel_cpu_has(cpu, index) && !morsel_shows_holes(morsel) &&
	    !morsel_grant_check(grant, MORSEL_WRITE, index, index))
		err = morsel_install(morsel, index, page);
	cpu->frames += page && !err;
	morsel_unlock_cpu(cpu);
	return err;
}

/* Find or allocate the leaf table at @index. */
int morsel_populate_leaf(struct morsel_lock *lock, pgoff_t index, struct morsel_node *leaf)
{
	unsigned int height = max(morsel_height(lock->morsel, index), 1U);

	*leaf = (struct morsel_node){ .order = 1 };
	return morsel_tree_populate(&lock->morsel->tree, index, height, leaf);
}

static struct page *populate(struct morsel_lock *lock, pgoff_t index, unsigned int use)
{
	struct morsel_node frame = { .order = 0 };
	struct morsel *morsel = lock->morsel;
	int err;

	if (!(use & MORSEL_PAST_END) && index >= morsel_end(morsel))
		return ERR_PTR(-EFAULT);
	if (!(use & MORSEL_FROM_POOL) && morsel_is_explicit(morsel))
		return morsel_find(morsel, index) ?: ERR_PTR(-EFAULT);
	if (morsel_has_huge(morsel) && !(use & MORSEL_SMALL))
		morsel_huge_populate(lock, index, use & MORSEL_PAST_END);
	err = morsel_tree_populate(&morsel->tree, index, morsel_height(morsel, index), &frame);
	if (!err)
		return morsel_entry_page(frame.entry);
	/* No room for a higher root must not hide a frame that is there. */
	return morsel_find(morsel, index) ?: ERR_PTR(err);
}

static struct page *unshare_and_populate(struct morsel_lock *lock, pgoff_t index, unsigned int use,
					 struct page *held)
{
	int err = 0;

	if (morsel_must_unshare(lock->morsel, index, use & MORSEL_TO_WRITE)) {
		morsel_relock(lock, false);
		err = morsel_unshare(lock, index, use & MORSEL_TO_WRITE, held);
	}
	return err ? ERR_PTR(err) : populate(lock, index, use);
}

/**
 * morsel_populate() - find the frame at an index, filling a hole
 * @lock: may be dropped, and taken again exclusively
 * @grant: by way of which, or NULL
 * @index: the index
 * @use: of enum morsel_use
 * @held: a frame to which the caller has a reference, or NULL
 *
 * Return: the frame, which may be poisoned, or an error pointer.
 */
struct page *morsel_populate(struct morsel_lock *lock, struct morsel_grant *grant, pgoff_t index,
			     unsigned int use, struct page *held)
{
	u32 rights = use & MORSEL_TO_WRITE ? MORSEL_WRITE : MORSEL_READ;
	int err = morsel_grant_check(grant, rights, index, index);
	struct page *page;

	if (err)
		return ERR_PTR(err);
	if (morsel_grant_check(grant, 0, ALIGN_DOWN(index, MORSEL_SLOTS),
			       index | (MORSEL_SLOTS - 1)))
		use |= MORSEL_SMALL;
	page = unshare_and_populate(lock, index, use, held);
	/* A racer may have the last block in hand for this very path: let it finish. */
	if (page == ERR_PTR(-ENOSPC)) {
		morsel_relock(lock, true);
		page = unshare_and_populate(lock, index, use, held);
	}
	/* Again, as the lock may have been dropped. */
	err = morsel_grant_check(grant, rights, index, index);
	return err ? ERR_PTR(err) : page;
}

/* The frame at @index if @cpu stands for a lock on it, and it can be read as it is; else NULL. */
struct page *morsel_cpu_find(struct morsel_cpu *cpu, pgoff_t index)
{
	struct morsel_node leaf;
	u64 entry;

	if (!morsel_cpu_has(cpu, index) || morsel_tree_is_joint(&cpu->morsel->tree, index))
		return NULL;
	leaf = morsel_tree_find(&cpu->morsel->tree, index, 1);
	entry = leaf.entry && !morsel_leaf_is_exposed(leaf) ?
		morsel_table_child(leaf, index).entry : 0;
	return morsel_entry_is_readable(entry) ? morsel_entry_page(entry) : NULL;
}

/* Take a reference to such a frame, or return NULL. */
static struct page *try_get_frame(struct morsel *morsel, pgoff_t index)
{
	struct morsel_cpu *cpu = morsel_lock_cpu(morsel);
	struct page *page = morsel_cpu_find(cpu, index);

	if (page && !try_get_page(page))
		page = NULL;
	morsel_unlock_cpu(cpu);
	return page;
}

/*
 * Take a reference to the frame at @index, for a copy to or from user memory.
 * Returns it, NULL for a hole unless to @write, or an error pointer. A writer holds
 * i_rwsem, so that no snapshot is cut before it is done.
 */
struct page *morsel_get_frame(struct morsel *morsel, pgoff_t index, bool write)
{
	struct page *page = write ? NULL : try_get_frame(morsel, index);
	struct morsel_lock lock;

	if (page)
		return page;
	morsel_lock(&lock, morsel, index, index, MORSEL_SHARED);
	if (write)
		page = morsel_populate(&lock, NULL, index, MORSEL_TO_WRITE | MORSEL_BY_CALL, NULL);
	else
		page = ERR_PTR(morsel_prepare_read(&lock, index)) ?: morsel_find(morsel, index);
	if (!IS_ERR_OR_NULL(page)) {
		if (PageHWPoison(page))
			page = ERR_PTR(-EIO);
		else if (!try_get_page(page))
			page = ERR_PTR(-ENOMEM);
	}
	morsel_unlock(&lock);
	return page == ERR_PTR(-EHWPOISON) ? ERR_PTR(-EIO) : page;
}

void morsel_zero(struct morsel *morsel, struct page *page, unsigned int start, unsigned int end)
{
	zero_user_segment(page, start, end);
	morsel_persist(morsel, page, start, end);
}
