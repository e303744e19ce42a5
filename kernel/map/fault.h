/* SPDX-License-Identifier: GPL-2.0 */
/* Page faults, and the two ways in which one reaches a frame. */
#ifndef MORSEL_MAP_FAULT_H
#define MORSEL_MAP_FAULT_H

#include "map/view.h"

/* fault.c */
vm_fault_t morsel_fault_shared(struct vm_fault *vmf);
vm_fault_t morsel_fault_write(struct vm_fault *vmf);
vm_fault_t morsel_fault_private(struct vm_fault *vmf);
vm_fault_t morsel_fault_private_grant(struct vm_fault *vmf);
struct page *morsel_fault_frame(struct vm_fault *vmf, struct morsel *morsel,
				struct morsel_grant *grant, pgoff_t index, bool write);
unsigned long morsel_fault_gain(pgoff_t index, struct page *page);

/* route.c */
int morsel_fault_window(struct vm_fault *vmf, bool try_attach);

/* attach.c; but for the first, the caller holds the morsel's lock */
bool morsel_fault_could_attach(struct vm_fault *vmf);
int morsel_fault_catch_up(struct vm_fault *vmf, struct morsel *morsel);
int morsel_fault_attach(struct vm_fault *vmf, struct morsel *morsel);

/* private.c; the caller holds the morsel's lock */
void morsel_count_private_fault(struct morsel *morsel);
int morsel_fault_map_private(struct vm_fault *vmf, struct morsel *morsel, struct page *page,
			     bool insert, bool around);
int morsel_fault_map_hole(struct vm_fault *vmf);
int morsel_fault_map_member(struct vm_fault *vmf, struct morsel *morsel, pgoff_t index,
			    struct page *page);

#endif /* MORSEL_MAP_FAULT_H */
