/* SPDX-License-Identifier: MIT */
/*
 * What the module takes from Linux, for one thread. build.mk turns each <linux/...> header
 * into this one. A structure has only the fields that the compiled sources name.
 */
#ifndef CRASH_SHIM_LINUX_H
#define CRASH_SHIM_LINUX_H

#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

#include "check.h"

/* The configuration. */
#define IS_ENABLED(CONFIG_VALUE)	(CONFIG_VALUE)
#define CONFIG_MORSELFS_batch		0
#define CONFIG_MORSELFS_grant		0
#define CONFIG_MORSELFS_heap		0
#define CONFIG_MORSELFS_huge		1
#define CONFIG_MORSELFS_placement		0
#define CONFIG_MORSELFS_pmem		1
#define CONFIG_MORSELFS_window		0
#define CONFIG_PER_VMA_LOCK		0
#define MORSEL_CAN_HUGE			1
#define MORSEL_PAGE_DEVMAP		1

#define __init
#define __user
#define __percpu
#define ____cacheline_aligned
#define __acquires(...)
#define __releases(...)

#define pgoff_t				unsigned long
#define umode_t				u16
#define fmode_t				u32
#define gfp_t				u32
#define GFP_KERNEL_ACCOUNT		0
#define __GFP_ZERO			0
#define copy_page(to, from)		memcpy(to, from, PAGE_SIZE)
#define kuid_t				u32
#define kgid_t				u32
#define spinlock_t			int
#define atomic_t			int
#define atomic_long_t			long
#define atomic64_t			s64

/* Arithmetic. */
#define U32_MAX				UINT_MAX
#define S64_MAX				LLONG_MAX
#define BIT(n)				(1UL << (n))
#define min(a, b)	({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)	({ __auto_type a_ = (a); __auto_type b_ = (b); a_ > b_ ? a_ : b_; })
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define max3(a, b, c)			max(max(a, b), c)
#define clamp(x, low, high)		min(max(x, low), high)
#define clamp_t(type, x, low, high)	min_t(type, max_t(type, x, low), high)
#define swap(a, b) \
	({ __auto_type a_ = &(a); __auto_type b_ = &(b); __auto_type was_ = *a_; \
	   *a_ = *b_; *b_ = was_; })
#define ALIGN_DOWN(x, to)		((x) & ~((typeof(x))(to) - 1))
#define ALIGN(x, to)			((((x) - 1) | ((typeof(x))(to) - 1)) + 1)
#define round_down			ALIGN_DOWN
#define round_up			ALIGN
#define DIV_ROUND_UP(x, by)		({ u64 by_ = (by); ((x) + by_ - 1) / by_; })
#define container_of(at, type, member)	((type *)((char *)(at) - offsetof(type, member)))

/* Errors. */
#define WARN_ON_ONCE(condition)		check(!(condition), "the module warns")

static inline void *ERR_PTR(long err) { return (void *)err; }
static inline long PTR_ERR(const void *at) { return (long)at; }
static inline bool IS_ERR(const void *at) { return (unsigned long)at >= -4095UL; }
static inline bool IS_ERR_OR_NULL(const void *at) { return !at || IS_ERR(at); }
static inline int PTR_ERR_OR_ZERO(const void *at) { return IS_ERR(at) ? PTR_ERR(at) : 0; }

/* Locks, lists and work. Nobody contends, no list is walked, and no work runs. */
struct mutex { };
struct rw_semaphore { };
struct lockdep_map { };
struct list_head { };
struct llist_head { };
struct hlist_head { };
struct hlist_bl_node { };
struct rb_root { };
struct rb_root_cached { };
struct interval_tree_node { unsigned long start, last; };
struct work_struct { };
struct delayed_work { struct work_struct work; };
typedef void (*work_func_t)(struct work_struct *work);

#define guard(...)			guard_nothing
#define guard_nothing(...)		((void)(const void *[]){ NULL, __VA_ARGS__ })
#define scoped_guard(...)
#define lockdep_assert_held(lock)	((void)(lock))
#define lockdep_assert_held_write(lock)	((void)(lock))
#define spin_lock_init(lock)		((void)(lock))
#define spin_lock(...)			((void)0)
#define spin_unlock(...)		((void)0)
#define mutex_init(lock)		((void)(lock))
#define init_rwsem(lock)		((void)(lock))
#define down_read(lock)			((void)(lock))
#define down_read_trylock(...)		true
#define up_read(lock)			((void)(lock))
#define smp_rmb()			((void)0)	/* Loads are not reordered. */
#define INIT_LIST_HEAD(list)		((void)(list))
#define list_move_tail(...)		((void)0)
#define list_del_init(list)		((void)(list))
#define list_empty(...)			true
#define list_empty_careful(...)		true
#define list_for_each_entry(at, ...)	for ((at) = NULL; false;)
#define INIT_WORK(work, run)		((void)(work), (void)(run))
#define INIT_DELAYED_WORK		INIT_WORK
#define queue_work(...)			((void)0)
#define queue_delayed_work(...)		((void)0)
#define delayed_work_pending(...)	true
#define cancel_work_sync(work)		((void)(work))
#define cancel_delayed_work_sync(work)	((void)(work))
#define current				((struct task_struct *)&errno)
#define fatal_signal_pending(...)	false
#define fsleep(...)			fail("the module waits for a free block")
#define morsel_drain_all_cpus()		((void)0)

/* Counters. */
struct percpu_counter { s64 count; };

#define atomic_read(at)			(*(at))
#define atomic_add(n, at)		(*(at) += (n))
#define atomic_sub_return(n, at)	(*(at) -= (n))
#define atomic_or(bits, at)		(*(at) |= (bits))
#define atomic_andnot(bits, at)		(*(at) &= ~(bits))
#define atomic_long_read		atomic_read
#define atomic_long_add			atomic_add
#define atomic_long_sub			atomic_sub_return
#define atomic_long_inc(at)		atomic_add(1, at)
#define atomic64_read			atomic_read
#define atomic64_add_return		atomic_add
#define atomic64_sub			atomic_sub_return
#define percpu_counter_init(at, n, ...)	((at)->count = (n), 0)
#define percpu_counter_destroy(at)	((void)(at))
#define percpu_counter_add_batch(at, n, ...) ((at)->count += (n))
#define percpu_counter_sum(at)		((at)->count)
#define percpu_counter_read		percpu_counter_sum
#define percpu_counter_sum_positive	percpu_counter_sum
#define __percpu_counter_compare(at, n, ...) ((at)->count > (n))
#define num_online_cpus()		1
#define DECLARE_PER_CPU(...)
#define this_cpu_add(...)		((void)0)

/* Memory. A cache is the size of its objects. */
#define kzalloc(bytes, ...)		calloc(1, bytes)
#define kvmalloc(bytes, ...)		malloc(bytes)
#define kvmalloc_array(n, bytes, ...)	reallocarray(NULL, n, bytes)
#define vcalloc				calloc
#define kfree				free
#define kvfree				free
#define vfree				free
#define cpumask_size()			0
#define SLAB_ACCOUNT			0
#define kmem_cache_create(name, bytes, ...) ((void)(name), (struct kmem_cache *)(bytes))
#define kmem_cache_destroy(cache)	((void)(cache))
#define kmem_cache_zalloc(cache, ...)	calloc(1, (size_t)(cache))
#define kmem_cache_free(cache, object)	((void)(cache), free(object))

void *memchr_inv(const void *start, int byte, size_t bytes);

/* Pages: one for each block, in blocks.c. None is compound, mapped or poisoned. */
struct folio {
	struct address_space *mapping;
	pgoff_t index;
	int references;
};

struct page {
	struct folio folio;
	u64 state;
	bool is_used;
};

#define PAGE_SHIFT			12
#define PAGE_SIZE			4096UL
#define PAGE_ALIGNED(x)			(!offset_in_page(x))
#define offset_in_page(x)		((unsigned long)(x) % PAGE_SIZE)
#define PHYS_PFN(phys)			((phys) >> PAGE_SHIFT)
#define PFN_UP(x)			(((x) + PAGE_SIZE - 1) >> PAGE_SHIFT)
#define page_to_phys(page)		((u64)page_to_pfn(page) << PAGE_SHIFT)
#define page_address(page)		morsel_phys_to_virt(page_to_phys(page))
#define page_folio(page)		(&(page)->folio)
#define compound_head(page)		(page)
#define folio_page_idx(...)		0
#define folio_ref_count(folio)		((folio)->references)
#define page_ref_count(page)		folio_ref_count(page_folio(page))
#define try_get_page(page)		(++page_ref_count(page))
#define put_page(page)			(page_ref_count(page)--)
#define folio_lock(folio)		((void)(folio))
#define folio_unlock(folio)		((void)(folio))
#define folio_test_locked(...)		false
#define PageCompound(...)		false
#define PageHWPoison(...)		false
#define copy_mc_to_kernel(...)		(memcpy(__VA_ARGS__), 0)

struct page *pfn_to_page(unsigned long pfn);
unsigned long page_to_pfn(struct page *page);

static inline void zero_user_segment(struct page *page, unsigned int start, unsigned int end)
{
	memset(page_address(page) + start, 0, end - start);
}

#include "vfs.h"

#endif /* CRASH_SHIM_LINUX_H */
