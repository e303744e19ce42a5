# SPDX-License-Identifier: GPL-2.0
# Refuses a kernel that has not been audited, and finds out what the headers of any other offer.
# Distributions backport, so the version is the last resort.

morselfs-refusal := $(shell sh $(src)/compat/check-release $(KERNELVERSION))
ifneq ($(morselfs-refusal),)
$(error morselfs: $(morselfs-refusal). On another it could corrupt memory, even if it compiles. \
	"Adding a series" in docs/kernels.md says how to audit one)
endif

# probe(NAME,HEADER,PATTERN) defines MORSEL_HAVE_NAME if a line of linux/HEADER matches.
# A dot stands for a bracket, which make would want closed.
morselfs-probe = $(shell grep -sqE '$(3)' $(srctree)/include/linux/$(2) && echo -DMORSEL_HAVE_$(1))

morselfs-probes := \
	$(call morselfs-probe,CREATE_EXCL,fs.h,^\s+umode_t$(comma) bool.;) \
	$(call morselfs-probe,MKDIR_DENTRY,fs.h,struct dentry \*.\*mkdir) \
	$(call morselfs-probe,INODE_JUST_DROP,fs.h,\binode_just_drop\b) \
	$(call morselfs-probe,PERSISTENT_DENTRIES,dcache.h,\bd_make_persistent\b) \
	$(call morselfs-probe,ACL_ALLOCATES,posix_acl_xattr.h,void \*posix_acl_to_xattr) \
	$(call morselfs-probe,URING_RES2,io_uring/cmd.h,void io_uring_cmd_done.*u64 res2) \
	$(call morselfs-probe,PFN_T,pfn_t.h,\bpfn_t_to_pfn\b) \
	$(call morselfs-probe,PAGEMAP_HINT,memremap.h,get_dev_pagemap.unsigned long pfn$(comma)) \
	$(call morselfs-probe,IDLE_DAX_REFERENCE,mm.h,\bput_devmap_managed_folio_refs\b) \
	$(call morselfs-probe,MM_FLAGS_TEST,mm.h,\bmm_flags_test\b) \
	$(call morselfs-probe,AREA_OF_MM,sched/mm.h,mm_get_unmapped_area.struct mm_struct) \
	$(call morselfs-probe,VMA_REFCNT,mm_types.h,refcount_t vm_refcnt) \
	$(call morselfs-probe,ALLOC_HUGEPAGE,gfp.h,unsigned long addr$(comma) bool hugepage) \
	$(call morselfs-probe,ZAP_SPECIAL,mm.h,\bzap_special_vma_range\b) \
	$(call morselfs-probe,CAN_USERFAULT,userfaultfd_k.h,inline bool vma_can_userfault) \
	$(call morselfs-probe,PTE_IS_MARKER,leafops.h,\bpte_is_uffd_wp_marker\b) \
	$(call morselfs-probe,FOLIO_BATCH_H,folio_batch.h,struct folio_batch) \
	$(call morselfs-probe,SYSTEM_DFL_WQ,workqueue.h,\bsystem_dfl_wq\b)
