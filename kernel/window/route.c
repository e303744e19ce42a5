// SPDX-License-Identifier: GPL-2.0
/* Faults in a window: following it, and the windows in it, to a frame. */
#include "window/window.h"

/* Narrow @route down by the member of its window at @pgoff. Returns that, or NULL. */
static struct morsel_member *route_advance(struct morsel_route *route, pgoff_t pgoff)
{
	pgoff_t index = pgoff + route->shift;
	struct morsel_member *member = morsel_window_find(route->morsel, index);

	if (!member || member->first > index)
		return NULL;
	route->morsel = morsel_member_morsel(member);
	route->grant = morsel_grant_of(member->file);
	route->first = pgoff - min(pgoff - route->first, index - member->first);
	route->last = pgoff + min(route->last - pgoff, member->last - index);
	route->shift += member->from - member->first;
	route->writable &= member->writable;
	return member;
}

/* Lock the window that the route has reached, inside @depth others, and go on from there. */
static int follow(struct morsel_fault *fault, unsigned int depth)
{
	pgoff_t index = fault->vmf->pgoff + fault->route.shift;
	struct morsel_member *member;
	struct morsel_lock lock;
	int err = -EFAULT;

	morsel_lock(&lock, fault->route.morsel, index, index, MORSEL_SHARED | MORSEL_NESTED(depth));
	member = route_advance(&fault->route, fault->vmf->pgoff);
	if (member) {
		err = morsel_is_window(fault->route.morsel) ? follow(fault, depth + 1) :
							      morsel_fault_resolve(fault);
		if (fault->reason)
			WRITE_ONCE(member->has_ptes, true);
	}
	morsel_unlock(&lock);
	return err;
}

int morsel_window_fault(struct morsel_fault *fault)
{
	return follow(fault, 0);
}

/* Have the tree that the fault's VMA attaches lead to the frame, and to its neighbours. */
int morsel_window_derive(struct morsel_fault *fault)
{
	struct morsel *window = fault->mapped;
	long tables = atomic_long_read(&window->owner.tables);
	struct vm_fault *vmf = fault->vmf;
	int err;

	err = morsel_window_show(window, morsel_vma_tree(vmf->vma), &fault->route, fault->first,
				 fault->last);
	morsel_rss_add(vmf->vma->vm_mm, vmf->address,
		       max(atomic_long_read(&window->owner.tables) - tables, 0L));
	return err;
}
