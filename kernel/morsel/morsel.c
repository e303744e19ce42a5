// SPDX-License-Identifier: GPL-2.0
/* The life of a morsel, and access to its frames by index. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "frames/counters.h"
#include "huge/huge.h"
#include "window/window.h"

/* @morsel starts out zeroed. */
int morsel_init(struct morsel *morsel, struct morsel_store *store, struct address_space *mapping)
{
	int err = morsel_owner_init(&morsel->owner, store, mapping);

	if (err)
		return err;
	morsel->tree.owner = &morsel->owner;
	morsel->mirror.owner = &morsel->owner;
	morsel->mirror.is_mirror = true;
	/* They too own no frame, and are never on a device. */
	morsel->fronts[0] = morsel->mirror;
	morsel->fronts[1] = morsel->mirror;
	morsel_adopt_huge_mode(morsel, MORSEL_HUGE_DEFAULT);
	INIT_LIST_HEAD(&morsel->interfaces);
	INIT_LIST_HEAD(&morsel->exports);
	mutex_init(&morsel->calls_lock);
	INIT_LIST_HEAD(&morsel->grants);
	INIT_LIST_HEAD(&morsel->uses);
	morsel_sharing_init(morsel);
	spin_lock_init(&morsel->rss_lock);
	INIT_LIST_HEAD(&morsel->rss_views);
	mapping->a_ops = &morsel_aops;
	mapping->i_private_data = morsel;
	morsel_count(MORSEL_MORSELS, 1);
	return 0;
}

/* Every mapping holds the file, so nothing is attached by now. */
void morsel_destroy(struct morsel *morsel)
{
	WARN_ON_ONCE(atomic_long_read(&morsel->attachments));
	morsel_sharing_destroy(morsel);
	morsel_await_devices(morsel);
	if (morsel->is_window)
		morsel_window_destroy(morsel);
	morsel_fronts_clear(morsel, 0, MORSEL_LAST_INDEX);
	morsel_drop_tables(morsel, 0, MORSEL_LAST_INDEX, false);
	if (morsel->saved && !morsel->owner.store->pmem->is_live)
		morsel_tree_forget(&morsel->tree);
	/* It has no name, durably, so mounting would not look at its tree. */
	morsel->tree.must_flush = false;
	morsel_tree_evict(&morsel->tree, 0, MORSEL_LAST_INDEX, false);
	morsel->owner.mapping->i_private_data = NULL;
	morsel_owner_destroy(&morsel->owner);
	morsel_count(MORSEL_MORSELS, -1);
}

/* The order of a root that spans both the file and @index. */
unsigned int morsel_height(struct morsel *morsel, pgoff_t index)
{
	return morsel_order_for(max(morsel_end(morsel), index + 1));
}

/* Find or allocate the leaf table at @index. The caller holds the morsel's lock. */
int morsel_populate_leaf(struct morsel *morsel, pgoff_t index, struct morsel_node *leaf)
{
	*leaf = (struct morsel_node){ .order = 1 };
	return morsel_tree_populate(&morsel->tree, index, max(morsel_height(morsel, index), 1U),
				    leaf);
}

/* Whether the subtree of @order at @first shows nothing that only a fault can refuse. */
bool morsel_may_attach(struct morsel *morsel, pgoff_t first, unsigned int order)
{
	pgoff_t end = morsel_end(morsel);

	/* Through a shared table, a bad frame would be a machine check at each access. */
	if (morsel->saved && READ_ONCE(morsel->owner.store->pmem->has_poison))
		return false;
	if (order > 1 && READ_ONCE(morsel->shows_holes))
		return false;
	return READ_ONCE(morsel->reserved_end) <= end || first + morsel_order_frames(order) <= end;
}

/* Before the frames from @first up to @end are mapped read-only; see morsel_frame_claim(). */
void morsel_claim_frames(struct morsel *morsel, pgoff_t first, pgoff_t end)
{
	for (; morsel->may_share && first < end; first++) {
		struct page *page = morsel_find(morsel, first);

		if (page)
			morsel_frame_claim(&morsel->owner, first, page);
	}
}

/* Have the mirror catch up with the leaf table at @index, which exists. */
int morsel_update_mirror(struct morsel *morsel, pgoff_t index)
{
	pgoff_t first = ALIGN_DOWN(index, MORSEL_SLOTS);

	morsel_claim_frames(morsel, first, first + MORSEL_SLOTS);
	return morsel_tree_mirror(&morsel->mirror, &morsel->tree, index);
}

/* Whether morsel_unshare() must come before the frame or the hole at @index is used. */
bool morsel_must_unshare(struct morsel *morsel, pgoff_t index, bool write)
{
	lockdep_assert_held(&morsel->owner.mapping->invalidate_lock);
	return (morsel->may_share && morsel_tree_must_unshare(&morsel->tree, index, write)) ||
	       morsel_hole_is_shown(morsel, index);
}

/* The frame at @index or NULL, valid while the caller holds the morsel's lock. */
struct page *morsel_find(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node frame;

	lockdep_assert_held(&morsel->owner.mapping->invalidate_lock);
	frame = morsel_tree_find(&morsel->tree, index, 0);
	if (frame.entry & MORSEL_ENTRY_FRESH)
		frame = morsel_tree_settle(&morsel->tree, index);
	return frame.entry ? morsel_entry_page(frame.entry) : NULL;
}

static struct page *populate(struct morsel *morsel, pgoff_t index, unsigned int use)
{
	struct morsel_node frame = { .order = 0 };
	int err;

	if (!(use & MORSEL_PAST_END) && index >= morsel_end(morsel))
		return ERR_PTR(-EFAULT);
	if (!(use & MORSEL_FROM_POOL) && morsel_is_explicit(morsel))
		return morsel_find(morsel, index) ?: ERR_PTR(-EFAULT);
	if (morsel->huge != MORSEL_HUGE_NEVER && !(use & MORSEL_SMALL))
		morsel_populate_huge(morsel, index, use);
	err = morsel_tree_populate(&morsel->tree, index, morsel_height(morsel, index), &frame);
	if (!err)
		return morsel_entry_page(frame.entry);
	/* No room for a higher root must not hide a frame that is there. */
	return morsel_find(morsel, index) ?: ERR_PTR(err);
}

/**
 * morsel_populate() - find the frame at an index, filling a hole
 * @morsel: the morsel, whose lock the caller holds for reading; it may be dropped
 *	and taken again
 * @index: the index
 * @use: of enum morsel_use
 * @held: a frame to which the caller has a reference, or NULL
 *
 * Return: the frame or an error pointer.
 */
struct page *morsel_populate(struct morsel *morsel, pgoff_t index, unsigned int use,
			     struct page *held)
{
	struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;
	struct page *page;
	int err;

	lockdep_assert_held_read(lock);
	if (!morsel_must_unshare(morsel, index, use & MORSEL_TO_WRITE)) {
		page = populate(morsel, index, use);
		/* A racer may have the last block in hand for this very index: let it finish. */
		if (page != ERR_PTR(-ENOSPC))
			return page;
	}

	up_read(lock);
	down_write(lock);
	err = morsel_unshare(morsel, index, use & MORSEL_TO_WRITE, held);
	/* The short way, after a copy. */
	page = err || index >= morsel_end(morsel) ? ERR_PTR(err) : morsel_find(morsel, index);
	page = page ?: populate(morsel, index, use);
	downgrade_write(lock);
	return page;
}

/*
 * Take a reference to the frame at @index, for a copy to or from user memory.
 * Returns it, NULL for a hole unless to @write, or an error pointer. A writer holds
 * i_rwsem, so that no snapshot is cut before it is done.
 */
struct page *morsel_get_frame(struct morsel *morsel, pgoff_t index, bool write)
{
	struct address_space *mapping = morsel->owner.mapping;
	struct page *page;

	filemap_invalidate_lock_shared(mapping);
	if (write)
		page = morsel_populate(morsel, index, MORSEL_TO_WRITE | MORSEL_BY_CALL, NULL);
	else
		page = ERR_PTR(morsel_prepare_read(morsel, index)) ?: morsel_find(morsel, index);
	if (!IS_ERR_OR_NULL(page)) {
		if (PageHWPoison(page))
			page = ERR_PTR(-EIO);
		else if (!try_get_page(page))
			page = ERR_PTR(-ENOMEM);
	}
	filemap_invalidate_unlock_shared(mapping);
	return page == ERR_PTR(-EHWPOISON) ? ERR_PTR(-EIO) : page;
}

/*
 * Fill every hole in [@first, @last], and with @unshare copy every shared frame. A
 * range whose holes cannot fit is refused untouched.
 */
int morsel_populate_range(struct morsel *morsel, pgoff_t first, pgoff_t last, bool unshare)
{
	unsigned int use = MORSEL_BY_CALL | (unshare ? MORSEL_TO_WRITE : 0);
	struct address_space *mapping = morsel->owner.mapping;
	unsigned int height = morsel_height(morsel, last);
	pgoff_t inner = ALIGN(first, MORSEL_SLOTS), inner_end = ALIGN_DOWN(last + 1, MORSEL_SLOTS);
	struct morsel_census missing;
	unsigned int edge_use;
	pgoff_t index;
	int err = 0;

	filemap_invalidate_lock_shared(mapping);
	missing = morsel_tree_missing(&morsel->tree, first, last, height);
	if (missing.frames && !morsel_owner_fits(&morsel->owner, missing))
		err = -ENOSPC;
	/* A root of order 1 would be an empty leaf table in the place of a huge leaf. */
	else if (missing.frames && (height > 1 || morsel->huge == MORSEL_HUGE_NEVER))
		err = morsel_tree_grow(&morsel->tree, height);
	edge_use = morsel_huge_edges_fit(morsel, missing) ? use : use | MORSEL_SMALL;

	/* Huge leaves would bring most of the missing frames themselves. */
	morsel_bulk_begin(&morsel->owner.bulk, last + 1,
			  morsel->huge == MORSEL_HUGE_NEVER ? missing.frames : 0);
	for (index = first; (missing.frames || unshare) && !err && index <= last; index++) {
		unsigned int how = index >= inner && index < inner_end ? use : edge_use;

		if (fatal_signal_pending(current))
			err = -EINTR;
		else
			err = PTR_ERR_OR_ZERO(morsel_populate(morsel, index, how, NULL));
		cond_resched();
	}
	morsel_bulk_end(&morsel->owner.bulk);
	filemap_invalidate_unlock_shared(mapping);
	if (!err)
		morsel_rss_filled(morsel, missing.frames);
	return err == -EHWPOISON ? -EIO : err;
}

pgoff_t morsel_seek(struct morsel *morsel, pgoff_t first, pgoff_t last, bool present)
{
	pgoff_t found;

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	found = morsel_tree_seek(&morsel->tree, first, last, present);
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
	return found;
}

/* Set a bit in @bitmap, which is clear, for each of @count pages that has a frame. */
void morsel_present(struct morsel *morsel, pgoff_t first, unsigned int count,
		    unsigned long *bitmap)
{
	pgoff_t index = first, last, end;

	filemap_invalidate_lock_shared(morsel->owner.mapping);
	end = min(first + count, morsel_end(morsel));
	while (index < end) {
		index = morsel_tree_seek(&morsel->tree, index, end - 1, true);
		last = index < end ? morsel_tree_seek(&morsel->tree, index, end - 1, false) : end;
		bitmap_set(bitmap, index - first, last - index);
		index = last;
	}
	filemap_invalidate_unlock_shared(morsel->owner.mapping);
}

/* Without mappings, grants and interfaces, and under i_rwsem, nobody has a frame in hand. */
static bool morsel_is_unused(struct morsel *morsel)
{
	return !morsel->owner.pool && !READ_ONCE(morsel->nr_interfaces) &&
	       !morsel_is_lent(morsel) && !morsel_is_mapped(morsel) &&
	       !percpu_counter_sum(&morsel->owner.frames);
}

int morsel_set_pool(struct morsel *morsel, u64 frames)
{
	struct address_space *mapping = morsel->owner.mapping;
	struct morsel_pool *pool;
	bool unused;

	lockdep_assert_held_write(&mapping->host->i_rwsem);
	if (morsel->saved)
		return -EOPNOTSUPP;
	if (!morsel_is_unused(morsel))
		return -EBUSY;
	pool = morsel_pool_create(morsel->owner.store, frames);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	filemap_invalidate_lock(mapping);
	unused = morsel_is_unused(morsel);
	if (unused) {
		/* A snapshot may have left empty tables that are shared. */
		morsel_revoke(morsel, 0, MORSEL_LAST_INDEX);
		morsel_drop_tables(morsel, 0, MORSEL_LAST_INDEX, false);
		morsel_tree_evict(&morsel->tree, 0, MORSEL_LAST_INDEX, false);
		WRITE_ONCE(morsel->huge, MORSEL_HUGE_NEVER);
		WRITE_ONCE(morsel->has_fronts, false);
		/* Pairs with morsel_get_stat(). */
		smp_store_release(&morsel->owner.pool, pool);
	}
	filemap_invalidate_unlock(mapping);

	if (!unused) {
		morsel_pool_destroy(pool);
		return -EBUSY;
	}
	morsel_rss_filled(morsel, frames);
	return morsel_end_sharing(morsel);
}

void morsel_get_stat(struct morsel *morsel, struct morsel_stat *stat)
{
	/* Pairs with morsel_set_pool(). */
	struct morsel_pool *pool = smp_load_acquire(&morsel->owner.pool);

	stat->pool = pool ? pool->frames : 0;
	stat->bundle = pool ? pool->free.bundle_size : 0;
	stat->interfaces = READ_ONCE(morsel->nr_interfaces);
	stat->huge = READ_ONCE(morsel->huge);
	stat->huge_leaves = atomic_long_read(&morsel->huge_leaves);
	stat->members = READ_ONCE(morsel->nr_members);
	stat->length = i_size_read(morsel->owner.mapping->host);
	stat->address = READ_ONCE(morsel->address);
	stat->frames = percpu_counter_sum_positive(&morsel->owner.frames);
	stat->tables = atomic_long_read(&morsel->owner.tables);
	stat->mirror_tables = atomic_long_read(&morsel->owner.mirror_tables);
	stat->attachments = atomic_long_read(&morsel->attachments);
	stat->private_faults = atomic_long_read(&morsel->private_faults);
	stat->order = max(morsel_height(morsel, 0), morsel_tree_root(&morsel->tree).order);
}

/* Frames only, as on tmpfs: programs compare this with the length to detect holes. */
u64 morsel_blocks(struct morsel *morsel)
{
	return percpu_counter_sum_positive(&morsel->owner.frames) * (PAGE_SIZE / 512);
}
