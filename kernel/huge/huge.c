// SPDX-License-Identifier: GPL-2.0
/* When a morsel gets a huge leaf, and the ioctls that say so. */
#include "fs/fs.h"
#include "huge/huge.h"

/* For a morsel that is new or all locked. An unknown @mode is taken for the default. */
int morsel_huge_init(struct morsel *morsel, u32 mode)
{
	if (mode == MORSEL_HUGE_DEFAULT || mode > MORSEL_HUGE_ALWAYS)
		mode = READ_ONCE(morsel->owner.store->huge);
	if (!morsel->huge && mode != MORSEL_HUGE_NEVER && morsel_may_have_huge(morsel) &&
	    morsel_huge_enable(morsel))
		return -ENOMEM;
	if (morsel->huge)
		WRITE_ONCE(morsel->huge->mode, mode);
	return 0;
}

static int set_mode(struct morsel_lock *lock, u32 mode)
{
	struct morsel *morsel = lock->morsel;
	bool had_trees = morsel->huge;
	int err = morsel_may_have_huge(morsel) ? morsel_huge_init(morsel, mode) : -EOPNOTSUPP;

	if (err)
		return err;
	if (morsel_is_persistent(morsel))
		morsel_save_word(morsel, MORSEL_SAVED_HUGE, mode);
	if (morsel->huge && !had_trees)
		morsel_revoke_all(lock);
	else if (had_trees && morsel->huge->mode == MORSEL_HUGE_NEVER && !morsel_frames(morsel))
		morsel_huge_destroy(morsel);
	return 0;
}

/* Whether the 2 MiB around @index has neither a leaf table nor a frame. */
static bool is_bare(struct morsel *morsel, pgoff_t index)
{
	index = ALIGN_DOWN(index, MORSEL_SLOTS);
	return !morsel_tree_find(&morsel->tree, index, 1).entry &&
	       !morsel_tree_find(&morsel->tree, index, 0).entry;
}

/* The call that holds i_rwsem is about to populate up to @end, perhaps past the end of the file. */
void morsel_huge_grow(struct morsel *morsel, pgoff_t end)
{
	pgoff_t whole = ALIGN(end, MORSEL_SLOTS);
	struct morsel_lock lock;
	bool bare;

	if (morsel->huge->mode != MORSEL_HUGE_ALWAYS || end <= morsel_end(morsel) || whole == end ||
	    whole <= morsel->reserved_end)
		return;
	morsel_lock(&lock, morsel, end, end, MORSEL_SHARED);
	bare = is_bare(morsel, end);
	morsel_unlock(&lock);
	if (bare)
		morsel_hide_past_end(morsel, whole);
}

/* Try to fill the 2 MiB around @index at once. All racers allocate, and one succeeds. */
void morsel_huge_populate(struct morsel_lock *lock, pgoff_t index, bool past_end)
{
	struct morsel *morsel = lock->morsel;
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS), end = morsel_end(morsel);
	unsigned int height = max(morsel_height(morsel, index), 2U);
	struct morsel_node parent = { .order = 2 }, leaf;

	if (past_end)
		end = max3(end, morsel->reserved_end, morsel->owner.growing_to);
	if (morsel->huge->mode == MORSEL_HUGE_NEVER || first + MORSEL_SLOTS > end ||
	    !is_bare(morsel, first) || morsel_huge_alloc(&morsel->tree, first, &leaf))
		return;
	if (morsel_tree_populate(&morsel->tree, first, height, &parent) ||
	    !morsel_node_fill_leaf(&morsel->tree, parent, first, leaf))
		morsel_leaf_release(&morsel->tree, leaf, first);
}

static int ioctl_set_huge(struct file *file, void *data)
{
	struct morsel_huge_arg *arg = data;
	struct morsel_lock lock;
	int err;

	if (arg->reserved || arg->mode > MORSEL_HUGE_ALWAYS)
		return -EINVAL;
	guard(rwsem_write)(&file_inode(file)->i_rwsem);
	morsel_lock_all(&lock, morsel_of(file->f_mapping), MORSEL_EXCLUSIVE);
	err = set_mode(&lock, arg->mode);
	morsel_unlock(&lock);
	return err;
}

static int ioctl_collapse(struct file *file, void *data)
{
	struct morsel_collapse_arg *arg = data;
	pgoff_t first = arg->start >> PAGE_SHIFT;
	pgoff_t end = arg->length ? first + (arg->length >> PAGE_SHIFT) : MORSEL_LAST_INDEX + 1;

	if (!PAGE_ALIGNED(arg->start | arg->length))
		return -EINVAL;
	guard(rwsem_write)(&file_inode(file)->i_rwsem);
	return morsel_collapse(morsel_of(file->f_mapping), first, end, &arg->leaves);
}

const struct morselfs_request morselfs_huge_requests[] = {
	{ ioctl_set_huge, MORSEL_IOC_SET_HUGE, sizeof(struct morsel_huge_arg), MORSELFS_ON_PLAIN,
	  FMODE_WRITE },
	{ ioctl_collapse, MORSEL_IOC_COLLAPSE, sizeof(struct morsel_collapse_arg),
	  MORSELFS_ON_PLAIN, FMODE_WRITE, .replies = true },
	{}
};
