// SPDX-License-Identifier: GPL-2.0
/* Which block a frame should get, where the blocks are ours: on a device or in a region. */
#include "placement/placement.h"

/* The state of @owner, made at first use. NULL with placement=none, or for lack of memory. */
struct morsel_placement_state *morsel_placement_get(struct morsel_owner *owner)
{
	struct morsel_placement_state *state = READ_ONCE(owner->placement);

	if (!READ_ONCE(owner->store->is_contiguous))
		return NULL;
	if (!state) {
		state = kzalloc(sizeof(*state), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (cmpxchg(&owner->placement, NULL, state))
			kfree(state);
	}
	return READ_ONCE(owner->placement);
}

void morsel_placement_destroy(struct morsel_owner *owner)
{
	kfree(owner->placement->runs.many);
	kfree(owner->placement);
}

/* Most morsels have a run or two. One that is denied room for more forgets sooner. */
static void widen(struct morsel_runs *runs)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN;
	struct morsel_run *many = kcalloc(MORSEL_MANY_RUNS, sizeof(*many), gfp);

	if (many && !morsel_runs_widen(runs, many))
		kfree(many);
}

static u64 place(struct morsel_owner *owner, struct morsel_space *space, u64 index, bool huge)
{
	struct morsel_runs *runs = &owner->placement->runs;
	u64 length = DIV_ROUND_UP(i_size_read(owner->mapping->host), PAGE_SIZE);

	/* fallocate() sets the size only afterwards. */
	length = max(length, READ_ONCE(owner->growing_to));
	if (morsel_runs_are_cramped(runs))
		widen(runs);
	return morsel_runs_place(runs, space, index, length, huge);
}

/*
 * Whether @block has gone to another thread that faults at the same index, which says
 * nothing against the run. A frame that a snapshot shares has a count, and is being copied.
 * We have no reference, and the page may be anyone's: a wrong answer costs an extent.
 */
static bool is_being_populated(struct morsel_owner *owner, struct morsel_space *space, u64 block,
			       u64 index)
{
	struct page *page;

	if (block >= space->free.bits[0] || !pfn_valid(space->first_pfn + block))
		return false;
	page = pfn_to_page(space->first_pfn + block);
	return morsel_page_seems_named(page, owner->name, index) &&
	       !READ_ONCE(*morsel_frame_state(page));
}

/* The block to try for the frame at @index, or MORSEL_NO_BLOCK. Takes no lock. */
u64 morsel_choose_block(struct morsel_owner *owner, struct morsel_space *space, u64 index)
{
	u64 block;

	if (!morsel_placement_get(owner))
		return MORSEL_NO_BLOCK;
	block = morsel_runs_target(&owner->placement->runs, index);
	if (likely(morsel_set_has(&space->free, block)))
		return block;
	if (is_being_populated(owner, space, block, index))
		return MORSEL_NO_BLOCK;
	return place(owner, space, index, false);
}

/* The same for all the frames of a huge leaf. */
u64 morsel_choose_huge(struct morsel_owner *owner, struct morsel_space *space, u64 index)
{
	u64 block;

	if (!morsel_placement_get(owner))
		return MORSEL_NO_BLOCK;
	block = morsel_runs_target(&owner->placement->runs, index);
	if (!morsel_space_is_huge(space, block))
		block = place(owner, space, index, true);
	return morsel_space_is_huge(space, block) ? block : MORSEL_NO_BLOCK;
}
