/* SPDX-License-Identifier: MIT */
/* In the place of kernel/compat/page.h, for the struct page of linux.h. */
#ifndef CRASH_SHIM_COMPAT_PAGE_H
#define CRASH_SHIM_COMPAT_PAGE_H

#include "linux.h"

#define morsel_frame_bits \
	(MORSEL_FRAME_BITS | (MORSEL_FRAME_FREE_BITS & ~MORSEL_ENTRY_UNFLUSHED))
#define morsel_frame_state(page)	(&(page)->state)
#define morsel_table_state(page)	(&(page)->state)
#define morsel_frame_is_mapped(...)	false
#define morsel_page_seems_named(...)	not_modelled()
#define morsel_page_is_table(...)	not_modelled()
#define morsel_folio_has_foreign_limit(...) not_modelled()

static inline void morsel_folio_rename(struct folio *folio, struct address_space *mapping,
				       pgoff_t index)
{
	folio->mapping = mapping;
	folio->index = index;
}

#endif /* CRASH_SHIM_COMPAT_PAGE_H */
