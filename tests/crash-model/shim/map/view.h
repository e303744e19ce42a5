/* SPDX-License-Identifier: MIT */
/* In the place of kernel/map/view.h: no process maps anything. */
#include "morsel/morsel.h"

#define morsel_mmap			not_modelled
#define morsel_get_unmapped_area	not_modelled
