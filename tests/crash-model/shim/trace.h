/* SPDX-License-Identifier: MIT */
/* In the place of kernel/trace.h. */
#define trace_morsel_copy(...)		((void)0)
