/* SPDX-License-Identifier: MIT */
/* In the place of kernel/map/fault.h. */
#define morsel_update_mirror(...)	not_modelled()
