// SPDX-License-Identifier: GPL-2.0
/* The life of a heap, and mapping a piece of one. */
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/sched/signal.h>

#include "heap/heap.h"

/* It has no limit: Linux limits a heap as it does any private, writable mapping. */
static struct morsel_store heap_store;
static struct vfsmount *heap_mount;
static struct kmem_cache *heap_cache;

static struct morsel_heap *inode_heap(struct inode *inode)
{
	return container_of(inode, struct morsel_heap, vnode.vfs);
}

static struct inode *heap_alloc_inode(struct super_block *sb)
{
	struct morsel_heap *heap = alloc_inode_sb(sb, heap_cache, GFP_KERNEL);

	if (!heap)
		return NULL;
	memset(heap, 0, offsetof(struct morsel_heap, vnode.vfs));
	inode_init_once(&heap->vnode.vfs);
	return &heap->vnode.vfs;
}

/* Runs after a grace period, as futexes follow folio->mapping under RCU. */
static void heap_free_inode(struct inode *inode)
{
	struct morsel_heap *heap = inode_heap(inode);

	if (heap->morsel)
		morsel_free_memory(heap->morsel);
	kmem_cache_free(heap_cache, heap);
}

/* An empty heap that nobody knows of yet, or NULL. Until it is published, it may reclaim. */
struct morsel_heap *morsel_heap_create(struct mm_struct *mm)
{
	static struct lock_class_key never_reclaims;
	struct inode *inode = new_inode(heap_mount->mnt_sb);
	struct morsel_heap *heap;

	if (!inode)
		return NULL;
	heap = inode_heap(inode);
	heap->morsel = morsel_create(&heap_store, inode->i_mapping);
	if (!heap->morsel) {
		iput(inode);
		return NULL;
	}
	lockdep_set_class(&heap->morsel->locks, &never_reclaims);
	morsel_set_size(heap->morsel, MORSEL_MAX_LENGTH);
	heap->morsel->sharing.is_active = true;
	mmgrab(mm);
	heap->mm = mm;
	INIT_WORK(&heap->repay, morsel_heap_repay);
	heap->morsel->owner.mm = mm;
	morsel_count(MORSEL_HEAPS, 1);
	return heap;
}

/* The notifier does not lead to it, and nothing of it is mapped. */
void morsel_heap_destroy(struct morsel_heap *heap)
{
	cancel_work_sync(&heap->repay);
	morsel_destroy(heap->morsel);
	mmdrop(heap->mm);
	iput(&heap->vnode.vfs);
	morsel_count(MORSEL_HEAPS, -1);
}

/*
 * Registering a notifier gives up at any signal, but neither mmap() nor ->open() may. So those
 * that are pending are hidden meanwhile. A new one sets its flag again, and costs another try.
 */
static struct morsel_process *get_process(struct mm_struct *mm)
{
	bool has_signal = false, has_work = false;
	struct morsel_process *process;

	while (!(process = morsel_process_get(mm)) && signal_pending(current) &&
	       !fatal_signal_pending(current)) {
		has_signal |= test_and_clear_thread_flag(TIF_SIGPENDING);
		has_work |= test_and_clear_thread_flag(TIF_NOTIFY_SIGNAL);
	}
	if (has_signal)
		set_thread_flag(TIF_SIGPENDING);
	if (has_work)
		set_thread_flag(TIF_NOTIFY_SIGNAL);
	return process;
}

/* Make @heap that of its process, whose mmap_lock the caller holds for writing. */
int morsel_heap_publish(struct morsel_heap *heap)
{
	struct morsel_process *process = get_process(heap->mm);

	if (!process)
		return -ENOMEM;
	heap->morsel->owner.gfp = MORSEL_HEAP_GFP;
	heap->notifier = &process->notifier;
	/* Pairs with process_invalidate(). */
	smp_store_release(&process->heap, heap);
	return 0;
}

/*
 * ->name(), which only a core dump calls for a file. It dumps a private VMA that has a name or an
 * anon_vma, and one whose pages were all read before they were written has no anon_vma.
 */
static const char *name_if_dumped(struct vm_area_struct *vma)
{
	pgoff_t first = PFN_DOWN(vma->vm_start);
	pgoff_t last = min_t(pgoff_t, PFN_DOWN(vma->vm_end) - 1, MORSEL_LAST_INDEX);
	struct morsel_heap *heap = vma->vm_private_data;

	if (!heap || vma->vm_flags & VM_DONTDUMP ||
	    !mm_flags_test(MMF_DUMP_ANON_PRIVATE, vma->vm_mm))
		return NULL;
	return morsel_seek(heap->morsel, first, last, true) <= last ? KBUILD_MODNAME : NULL;
}

/* There is no ->close(), which would keep Linux from merging what mprotect() has split. */
static const struct vm_operations_struct heap_ops = {
	.open		= morsel_heap_open,
	.mremap		= morsel_heap_mremap,
	.name		= name_if_dumped,
	.fault		= morsel_heap_fault,
	.map_pages	= morsel_no_map_pages,
	.page_mkwrite	= morsel_heap_fault,
	.pfn_mkwrite	= morsel_heap_fault,
};

/* NULL also for a VMA that has lost its heap in a fork. */
struct morsel_heap *morsel_vma_heap(struct vm_area_struct *vma)
{
	return vma && vma->vm_ops == &heap_ops ? vma->vm_private_data : NULL;
}

/* The first VMA of @heap from @vmi on, or NULL. */
struct vm_area_struct *morsel_heap_next_vma(struct morsel_heap *heap, struct vma_iterator *vmi)
{
	struct vm_area_struct *vma;

	for_each_vma(*vmi, vma)
		if (morsel_vma_heap(vma) == heap)
			break;
	return vma;
}

unsigned long morsel_heap_get_unmapped_area(struct file *file, unsigned long hint,
					    unsigned long len, unsigned long pgoff,
					    unsigned long flags)
{
	unsigned long addr = mm_get_unmapped_area(file, hint, len, 0, flags), aligned;

	if (!(flags & MAP_FIXED) && !IS_ERR_VALUE(addr) && addr != (hint & PAGE_MASK)) {
		aligned = morsel_get_aligned_area(file, hint, len, 0, flags & ~MAP_SHARED);
		addr = IS_ERR_VALUE(aligned) ? addr : aligned;
	}
	return IS_ERR_VALUE(addr) || addr + len <= MORSEL_MAX_LENGTH ? addr : -ENOMEM;
}

int morsel_heap_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct morsel_process *process = morsel_process_find(vma->vm_mm);
	struct morsel_heap *heap = process ? process->heap : NULL;

	if (vma->vm_flags & VM_MAYSHARE || vma->vm_pgoff)
		return -EINVAL;
	if (!heap) {
		heap = morsel_heap_create(vma->vm_mm);
		if (!heap)
			return -ENOMEM;
		if (morsel_heap_publish(heap)) {
			morsel_heap_destroy(heap);
			return -ENOMEM;
		}
	}
	/*
	 * VM_MAYSHARE has do_wp_page() call ->page_mkwrite(), where it would copy the frame to an
	 * anonymous page. Without VM_SHARED the mapping is private in all else: it is accounted and
	 * dumped as such, takes long-term pins, and Linux makes none of its entries writable.
	 *
	 * Anonymous memory may become executable, however /dev is mounted.
	 */
	vm_flags_set(vma, VM_MAYSHARE | VM_MAYEXEC);
	vma->vm_ops = &heap_ops;
	vma->vm_private_data = heap;
	return 0;
}

static const struct super_operations heap_super_operations = {
	.alloc_inode	= heap_alloc_inode,
	.free_inode	= heap_free_inode,
};

static int heap_init_context(struct fs_context *fc)
{
	struct pseudo_fs_context *context = init_pseudo(fc, MORSELFS_MAGIC);

	if (!context)
		return -ENOMEM;
	context->ops = &heap_super_operations;
	return 0;
}

/* It has no owner. The VMAs of a heap hold the module, through /dev/morsel. */
static struct file_system_type heap_type = {
	.name		= "morselfs-heaps",
	.init_fs_context = heap_init_context,
	.kill_sb	= kill_anon_super,
};

int __init morsel_heaps_init(void)
{
	int err;

	heap_cache = KMEM_CACHE(morsel_heap, SLAB_ACCOUNT);
	if (!heap_cache)
		return -ENOMEM;
	err = morsel_store_init(&heap_store, MORSEL_UNLIMITED, morsel_check_sharers);
	if (err)
		goto out_cache;
	heap_mount = kern_mount(&heap_type);
	if (!IS_ERR(heap_mount))
		return 0;

	err = PTR_ERR(heap_mount);
	morsel_store_destroy(&heap_store);
out_cache:
	kmem_cache_destroy(heap_cache);
	return err;
}

void morsel_heaps_exit(void)
{
	kern_unmount(heap_mount);
	morsel_store_destroy(&heap_store);
	/* Waits for heap_free_inode(). */
	rcu_barrier();
	kmem_cache_destroy(heap_cache);
}
