// SPDX-License-Identifier: GPL-2.0
/* Where in an address space a morsel goes. */
#include <linux/mman.h>
#include <linux/sched/mm.h>

#include "map/slot.h"
#include "map/view.h"
#include "morsel/revoke.h"

int morsel_set_address(struct morsel *morsel, u64 address)
{
	struct address_space *mapping = morsel->owner.mapping;
	bool has_grants;

	if (!IS_ALIGNED(address, MORSEL_ADDRESS_ALIGN) || address >= TASK_SIZE_MAX)
		return -EINVAL;

	guard(rwsem_read)(&morsel->targets_lock);
	guard(rwsem_write)(&mapping->i_mmap_rwsem);
	has_grants = !list_empty(&morsel->targets) &&
		     list_last_entry(&morsel->targets, struct morsel_target, link)->mapping;
	if ((mapping_mapped(mapping) || has_grants) && address != morsel->address)
		return -EBUSY;
	WRITE_ONCE(morsel->address, address);
	if (morsel_is_persistent(morsel))
		morsel_save_word(morsel, MORSEL_SAVED_ADDRESS, address);
	return 0;
}

static unsigned long place_fixed(struct file *file, unsigned long want, unsigned long hint,
				 unsigned long len, unsigned long flags)
{
	unsigned long addr;

	if (flags & MAP_FIXED)
		return hint == want ? want : -EINVAL;
	if (want > TASK_SIZE - len)
		return -ENOMEM;

	/* Linux takes a hint only if the place is free, and clear of stack guards. */
	addr = mm_get_unmapped_area(file, want, len, 0, flags);
	return addr == want || IS_ERR_VALUE(addr) ? addr : -EEXIST;
}

/* Line the mapping up with the largest slot that it can fill, if there is room. */
unsigned long morsel_get_aligned_area(struct file *file, unsigned long hint, unsigned long len,
				      unsigned long pgoff, unsigned long flags)
{
	unsigned long offset = pgoff << PAGE_SHIFT;
	unsigned int order;

	/* A private mapping attaches only leaf tables. */
	for (order = flags & MAP_SHARED ? morsel_max_slot_order() : 1; order; order--) {
		unsigned long size = morsel_slot_size(order), addr;

		if (len < size + (-offset & (size - 1)))
			continue;
		addr = mm_get_unmapped_area(file, hint, len + size - PAGE_SIZE, 0, flags);
		if (!IS_ERR_VALUE(addr))
			return addr + ((offset - addr) & (size - 1));
	}
	return -ENOMEM;
}

unsigned long morsel_get_unmapped_area(struct file *file, unsigned long hint, unsigned long len,
				       unsigned long pgoff, unsigned long flags)
{
	unsigned long base = READ_ONCE(morsel_of(file->f_mapping)->address);
	unsigned long addr, aligned;

	if (base) {
		if (pgoff > MORSEL_LAST_INDEX)
			return -EOVERFLOW;
		return place_fixed(file, base + (pgoff << PAGE_SHIFT), hint, len, flags);
	}

	if (flags & MAP_FIXED)
		return mm_get_unmapped_area(file, hint, len, pgoff, flags);

	/* Linux goes above 47 bits only for a high hint, but nothing else fits this. */
	if (!hint && len > MORSEL_LOW_ADDRESSES)
		hint = TASK_SIZE_MAX;

	addr = mm_get_unmapped_area(file, hint, len, pgoff, flags);
	if (IS_ERR_VALUE(addr) || addr == (hint & PAGE_MASK) || len < PMD_SIZE)
		return addr;
	aligned = morsel_get_aligned_area(file, hint, len, pgoff, flags);
	return IS_ERR_VALUE(aligned) ? addr : aligned;
}
