// SPDX-License-Identifier: GPL-2.0
/* Faults in a window: following it, and the windows in it, to a frame. */
#include <linux/pagemap.h>

#include "map/fault.h"
#include "window/window.h"

/* One fault copies up to this many neighbouring entries. */
#define AROUND_ENTRIES	64

static int fault_at_end(struct vm_fault *vmf, const struct morsel_route *route, bool try_attach)
{
	struct morsel *window = route->member->window, *morsel = route->morsel;
	struct morsel_tree *tree = morsel_vma_tree(vmf->vma);
	pgoff_t first = ALIGN_DOWN(vmf->pgoff, AROUND_ENTRIES), index = vmf->pgoff + route->shift;
	bool write = vmf->flags & FAULT_FLAG_WRITE, existed = morsel_find(morsel, index), unshares;
	long tables = atomic_long_read(&window->owner.tables);
	struct page *page;
	int err;

	if (write && !route->writable)
		return -EACCES;
	unshares = morsel_must_unshare(morsel, index, write);
	page = morsel_fault_frame(vmf, morsel, route->grant, index, write);
	if (IS_ERR(page))
		return PTR_ERR(page);
	err = morsel_window_show(tree, route, max(first, route->first),
				 min(first + AROUND_ENTRIES - 1, route->last));
	tables = max(atomic_long_read(&window->owner.tables) - tables, 0L);
	morsel_rss_add(vmf->vma->vm_mm, vmf->address,
		       tables + (existed || morsel->saved ? 0 : morsel_fault_gain(index, page)));
	if (err)
		return err;

	err = try_attach ? morsel_fault_attach(vmf, window) : -EAGAIN;
	/* As in fault_locked(). */
	if (err == -EAGAIN && try_attach && unshares)
		return 0;
	return err == -EAGAIN ? morsel_fault_map_member(vmf, morsel, index, page) : err;
}

/* Narrow @route down by the member of its window at the fault. Returns false if there is none. */
static bool route_advance(struct morsel_route *route, pgoff_t pgoff)
{
	pgoff_t index = pgoff + route->shift;
	struct morsel_member *member = morsel_window_find(route->morsel, index);

	if (!member || member->first > index)
		return false;
	route->member = route->member ?: member;
	route->morsel = morsel_member_morsel(member);
	route->grant = morsel_grant_of(member->file);
	route->first = pgoff - min(pgoff - route->first, index - member->first);
	route->last = pgoff + min(route->last - pgoff, member->last - index);
	route->shift += member->from - member->first;
	route->writable &= member->writable;
	return true;
}

/* Lock what @route has reached, inside @depth windows, and go on from there. */
static int follow(struct vm_fault *vmf, struct morsel_route *route, unsigned int depth,
		  bool try_attach)
{
	struct rw_semaphore *lock = &route->morsel->owner.mapping->invalidate_lock;
	int err = -EFAULT;

	if (route->morsel->is_window) {
		down_read_nested(lock, depth);
		if (route_advance(route, vmf->pgoff))
			err = follow(vmf, route, depth + 1, try_attach);
	} else {
		down_read(lock);
		err = fault_at_end(vmf, route, try_attach);
	}
	up_read(lock);
	return err;
}

int morsel_fault_window(struct vm_fault *vmf, bool try_attach)
{
	struct morsel_route route = {
		.morsel = morsel_of_vma(vmf->vma),
		.last = MORSEL_LAST_INDEX,
		.writable = true,
	};

	return follow(vmf, &route, 0, try_attach);
}
