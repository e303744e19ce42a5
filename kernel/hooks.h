/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every call that the base makes into a feature. Each is made under a test that is constant if
 * the feature is not built, such as morsel_is_window(), so none needs a stub.
 *
 * Features also plug in through three interfaces of the base: struct morsel_source for frames,
 * struct morsel_target for revocations, and struct morselfs_request for ioctls.
 */
#ifndef MORSEL_HOOKS_H
#define MORSEL_HOOKS_H

#include <linux/fs.h>
#include <linux/fs_context.h>
#include <linux/morselfs.h>

#include "tree/share.h"

#define MORSEL_HAS_BATCH	IS_ENABLED(CONFIG_MORSELFS_batch)
#define MORSEL_HAS_GRANT	IS_ENABLED(CONFIG_MORSELFS_grant)
/* Heaps tell mremap() from munmap() by a field that comes with the locks of VMAs. */
#define MORSEL_HAS_HEAP		\
	(IS_ENABLED(CONFIG_MORSELFS_heap) && IS_ENABLED(CONFIG_PER_VMA_LOCK))
#define MORSEL_HAS_HUGE		IS_ENABLED(CONFIG_MORSELFS_huge)
#define MORSEL_HAS_PLACEMENT	IS_ENABLED(CONFIG_MORSELFS_placement)
#define MORSEL_HAS_PMEM		IS_ENABLED(CONFIG_MORSELFS_pmem)
#define MORSEL_HAS_WINDOW	IS_ENABLED(CONFIG_MORSELFS_window)

struct morsel;
struct morsel_fault;
struct morsel_grant;
struct morsel_heap;
struct morsel_lock;
struct morsel_store;
struct mm_struct;
struct mmu_notifier_range;
struct vm_area_struct;

/* batch/ */
void morsel_batch_stat(struct morsel *morsel, struct morsel_stat *stat);

/* grant/ */
void morsel_grant_destroy(struct inode *inode);
void morsel_grant_mark_mapped(struct morsel_grant *grant);
bool morsel_grant_is_below(struct morsel_grant *grant, struct morsel_grant *above);

/* heap/ */
int morsel_heaps_init(void);
void morsel_heaps_exit(void);
unsigned long morsel_heap_get_unmapped_area(struct file *file, unsigned long hint,
					    unsigned long len, unsigned long pgoff,
					    unsigned long flags);
int morsel_heap_mmap(struct file *file, struct vm_area_struct *vma);
bool morsel_heap_invalidate(struct morsel_heap *heap, const struct mmu_notifier_range *range,
			    unsigned long seq);
void morsel_heap_account(struct mm_struct *mm, unsigned int order, long nodes);
void morsel_heap_destroy(struct morsel_heap *heap);

/* huge/: the morsel has huge leaves */
int morsel_huge_init(struct morsel *morsel, u32 mode);
void morsel_huge_destroy(struct morsel *morsel);
void morsel_huge_stat(struct morsel *morsel, struct morsel_stat *stat);
void morsel_huge_grow(struct morsel *morsel, pgoff_t end);
void morsel_huge_populate(struct morsel_lock *lock, pgoff_t index, bool past_end);
void morsel_huge_prune(struct morsel *morsel, pgoff_t first, pgoff_t last);
bool morsel_huge_is_mapped(struct morsel *morsel, pgoff_t index);
struct morsel_tree *morsel_huge_tree(struct morsel *morsel, bool writable);
bool morsel_has_folio(struct morsel *morsel, pgoff_t first);
void morsel_huge_demote(struct morsel_lock *lock, pgoff_t index);
int morsel_huge_derive(struct morsel *morsel, pgoff_t index, bool writable);

/* huge/: the frame is part of a 2 MiB folio, which a snapshot can bring into any morsel */
void morsel_folio_put(struct morsel_store *store, struct page *page);
void morsel_folio_disown(struct morsel_owner *owner, u64 index, struct page *page);
bool morsel_folio_claim(struct morsel_owner *owner, u64 index, struct page *page);
bool morsel_folio_has_waste(struct folio *folio);
void morsel_folio_split(struct morsel_lock *lock, pgoff_t first, pgoff_t last, struct page *held);

/* placement/ */
int morsel_region_create(struct morsel_store *store, u64 blocks);
void morsel_bulk_begin(struct morsel_owner *owner, u64 missing);
struct page *morsel_bulk_alloc(struct morsel_owner *owner);
void morsel_bulk_end(struct morsel_owner *owner);
void morsel_placement_destroy(struct morsel_owner *owner);
int morsel_fiemap(struct inode *inode, struct fiemap_extent_info *info, u64 start, u64 len);

/* pmem/: the module and the store */
int morsel_pmem_init(void);
void morsel_pmem_exit(void);
int morselfs_source_is_device(struct fs_context *fc);
int morselfs_device_mount(struct super_block *sb, struct fs_context *fc);
int morselfs_device_remount(struct super_block *sb);
void morselfs_device_unmount(struct super_block *sb);
void morselfs_device_statfs(struct super_block *sb, struct kstatfs *stat);
int morselfs_device_sync(struct super_block *sb);
int morselfs_device_fsync(struct inode *inode, loff_t start, loff_t end, bool data_only);

/* pmem/: names and attributes. Each call is one change, which is durable when it returns. */
int morselfs_save_inode(struct inode *inode);
void morselfs_drop_begin(struct inode *inode);
void morselfs_drop_end(struct inode *inode);
void morselfs_save_times(struct inode *inode);
int morselfs_save_access(struct inode *inode);
int morselfs_save_acl(struct inode *inode, int type, const struct posix_acl *acl);
int morselfs_save_target(struct inode *inode);
int morselfs_save_xattr(struct inode *inode, u32 old, const char *name, const void *value,
			size_t size, u32 *new);
int morselfs_save_name(struct dentry *dentry, struct inode *inode);
int morselfs_save_rename(struct dentry *old, struct dentry *new, struct dentry *heir,
			 struct inode *inode);

/* pmem/: data */
enum morsel_saved_word {
	MORSEL_SAVED_SIZE,
	MORSEL_SAVED_RESERVED_END,
	MORSEL_SAVED_ADDRESS,
	MORSEL_SAVED_HUGE,
	MORSEL_SAVED_PROMISES,
};

void morsel_unbind(struct morsel *morsel);
void morsel_save_word(struct morsel *morsel, enum morsel_saved_word word, u64 value);
int morsel_sync(struct morsel *morsel, pgoff_t first, pgoff_t last);
bool morsel_frame_is_bad(struct morsel *morsel, struct page *page);
bool morsel_show_hole(struct morsel_lock *lock, pgoff_t index);

/* window/ */
int morsel_window_init(struct inode *inode);
void morsel_window_destroy(struct morsel *window);
void morsel_window_stat(struct morsel *window, struct morsel_stat *stat);
int morsel_window_fault(struct morsel_fault *fault);
int morsel_window_derive(struct morsel_fault *fault);

#endif /* MORSEL_HOOKS_H */
