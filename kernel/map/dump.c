// SPDX-License-Identifier: GPL-2.0
/* Core dumps of a file that has S_DAX, as those on a device do. */
#include "map/view.h"

/* Whether coredump_filter would select all of @vma on tmpfs. */
static bool is_selected(struct vm_area_struct *vma)
{
	struct mm_struct *mm = vma->vm_mm;

	if (vma->vm_flags & VM_SHARED)
		return mm_flags_test(file_inode(vma->vm_file)->i_nlink ? MMF_DUMP_MAPPED_SHARED :
									 MMF_DUMP_ANON_SHARED, mm);
	return (vma->anon_vma && mm_flags_test(MMF_DUMP_ANON_PRIVATE, mm)) ||
	       mm_flags_test(MMF_DUMP_MAPPED_PRIVATE, mm);
}

/*
 * ->name(). By default Linux dumps nothing of such a file, not even what exists nowhere else: an
 * unlinked file, or private pages. But it dumps any VMA that has a name. Nothing else asks for
 * the name of a VMA that has a file.
 */
const char *morsel_vma_name_if_dumped(struct vm_area_struct *vma)
{
	if (!vma_is_dax(vma) || vma->vm_flags & VM_DONTDUMP || !is_selected(vma))
		return NULL;
	return KBUILD_MODNAME;
}
