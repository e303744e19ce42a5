/* SPDX-License-Identifier: GPL-2.0 */
/* Page faults, and the two ways in which one reaches a frame. */
#ifndef MORSEL_MAP_FAULT_H
#define MORSEL_MAP_FAULT_H

#include "map/view.h"

extern const char * const morsel_reason_names[];

/**
 * struct morsel_route - where a range of a mapped file leads
 * @morsel: the one that has the frames: the file's own, unless that is a window
 * @grant: by way of this, or NULL
 * @first: the first index in the file for which the route holds
 * @last: the last one
 * @shift: added to an index in the file, gives that in @morsel
 * @writable: no window on the way forbids writing
 */
struct morsel_route {
	struct morsel *morsel;
	struct morsel_grant *grant;
	pgoff_t first;
	pgoff_t last;
	pgoff_t shift;
	bool writable;
};

/**
 * struct morsel_fault - one fault
 * @vmf: from Linux
 * @process: or NULL. Then there is no view either, and making one waits for the fault.
 * @mapped: the morsel of the VMA
 * @route: from there to the frame
 * @first: the first index in the file whose frame is locked
 * @last: the last one. A window copies the entries between the two.
 * @lock: on those frames
 * @index: of the frame in @route.morsel
 * @page: the frame, or NULL for a hole
 * @may_attach: nothing that is known so far is against attaching
 * @reason: why it takes a private PTE, if it does
 * @result: for Linux, unless there is an error
 */
struct morsel_fault {
	struct vm_fault *vmf;
	struct morsel_process *process;
	struct morsel *mapped;
	struct morsel_route route;
	pgoff_t first;
	pgoff_t last;
	struct morsel_lock lock;
	pgoff_t index;
	struct page *page;
	bool may_attach;
	enum morsel_reason reason;
	vm_fault_t result;
};

/* fault.c */
vm_fault_t morsel_fault(struct vm_fault *vmf);
vm_fault_t morsel_huge_fault(struct vm_fault *vmf, unsigned int order);
int morsel_fault_resolve(struct morsel_fault *fault);

/* attach.c */
enum morsel_reason morsel_subtree_obstacle(struct morsel *morsel, pgoff_t first,
					   unsigned int order);
bool morsel_leaf_may_be_shown(struct morsel *morsel, pgoff_t index);
enum morsel_reason morsel_fault_obstacle(struct vm_fault *vmf);
int morsel_fault_derive(struct morsel_fault *fault);
int morsel_fault_attach(struct morsel_fault *fault);

/* copy.c */
bool morsel_fault_begin_copy(struct morsel_fault *fault);
bool morsel_fault_hand_over(struct morsel_fault *fault);

/* private.c */
void morsel_count_private_fault(struct morsel_fault *fault);
int morsel_fault_map_private(struct morsel_fault *fault, bool around);

#endif /* MORSEL_MAP_FAULT_H */
