// SPDX-License-Identifier: GPL-2.0
/*
 * Populating through an interface, writing no cache line that other threads use.
 *
 * An interface that is admitted goes into the tree under its own lock alone. Whoever
 * needs the tree to itself bars them all, by taking each one's lock in turn. They are
 * admitted again when they next hold the morsel's lock.
 */
#include <linux/highmem.h>

#include "batch/interface.h"

int morsel_interface_init(struct morsel_interface *interface, struct morsel *morsel)
{
	bool fits;

	*interface = (struct morsel_interface){ .morsel = morsel };
	spin_lock_init(&interface->lock);
	interface->entries = kmalloc_array(MORSEL_VECTOR_ENTRIES, sizeof(u64), GFP_KERNEL_ACCOUNT);
	if (!interface->entries)
		return -ENOMEM;

	filemap_invalidate_lock(morsel->owner.mapping);
	fits = morsel->nr_interfaces < MORSEL_MAX_INTERFACES;
	if (fits) {
		list_add(&interface->link, &morsel->interfaces);
		WRITE_ONCE(morsel->nr_interfaces, morsel->nr_interfaces + 1);
	}
	filemap_invalidate_unlock(morsel->owner.mapping);
	if (!fits)
		kfree(interface->entries);
	return fits ? 0 : -EUSERS;
}

void morsel_interface_destroy(struct morsel_interface *interface)
{
	struct morsel *morsel = interface->morsel;

	morsel_interface_release(interface);
	filemap_invalidate_lock(morsel->owner.mapping);
	list_del(&interface->link);
	WRITE_ONCE(morsel->nr_interfaces, morsel->nr_interfaces - 1);
	filemap_invalidate_unlock(morsel->owner.mapping);
	kfree(interface->entries);
}

/* When this returns, and until the morsel's lock is dropped, no interface populates. */
void morsel_interfaces_bar(struct morsel *morsel)
{
	struct morsel_interface *interface;

	lockdep_assert_held_write(&morsel->owner.mapping->invalidate_lock);
	if (!morsel->has_admitted)
		return;
	morsel->has_admitted = false;
	list_for_each_entry(interface, &morsel->interfaces, link) {
		spin_lock(&interface->lock);
		interface->admitted = false;
		spin_unlock(&interface->lock);
	}
}

/* A frame for @index that is in no tree, cleared unless it is a pool's; or an error pointer. */
struct page *morsel_interface_take(struct morsel_interface *interface, pgoff_t index)
{
	struct morsel_pool *pool = interface->morsel->owner.pool;
	struct page *page;

	if (!pool) {
		struct morsel_tree loose = morsel_tree_loose(&interface->morsel->tree);
		struct morsel_node frame = { .order = 0 };
		int err = morsel_node_alloc(&loose, index, &frame);

		return err ? ERR_PTR(err) : morsel_entry_page(frame.entry);
	}
	spin_lock(&interface->lock);
	page = morsel_pool_take(pool, &interface->bundle);
	spin_unlock(&interface->lock);
	return page ?: morsel_pool_replace_lost(pool);
}

/* The reverse. No entry reaches @page, and the morsel is not counted as holding it. */
void morsel_interface_give(struct morsel_interface *interface, struct page *page)
{
	struct morsel_pool *pool = interface->morsel->owner.pool;

	if (!pool || !morsel_page_is_reusable(page)) {
		struct morsel_tree loose = morsel_tree_loose(&interface->morsel->tree);

		morsel_node_free(&loose, morsel_page_frame(page));
		return;
	}
	spin_lock(&interface->lock);
	morsel_bundle_give(&pool->free, &interface->bundle, morsel_page_link(page));
	spin_unlock(&interface->lock);
}

/*
 * Give back frames that have been evicted from an explicit morsel, from the start of
 * @chain. Returns the rest, which is NULL, long, or starts with one that cannot be reused.
 */
struct morsel_link *morsel_interface_give_some(struct morsel_interface *interface,
					       struct morsel_link *chain)
{
	struct morsel *morsel = interface->morsel;
	s64 given = 0;

	spin_lock(&interface->lock);
	while (chain && given < MORSEL_SLOTS && morsel_page_is_reusable(morsel_link_page(chain))) {
		struct morsel_link *link = chain;

		chain = link->next;
		morsel_bundle_give(&morsel->owner.pool->free, &interface->bundle, link);
		given++;
	}
	spin_unlock(&interface->lock);
	morsel_owner_count(&morsel->tree, 0, -given);
	return chain;
}

/* Hand the free frames that @interface keeps to the others. */
void morsel_interface_release(struct morsel_interface *interface)
{
	struct morsel_pool *pool = interface->morsel->owner.pool;

	if (!pool)
		return;
	spin_lock(&interface->lock);
	morsel_bundle_release(&pool->free, &interface->bundle);
	spin_unlock(&interface->lock);
}

/* Returns -EAGAIN if the leaf table is missing, or a snapshot's too. Never sleeps. */
static __always_inline int install(struct morsel *morsel, pgoff_t index, struct page *page)
{
	struct morsel_node leaf = morsel_tree_find(&morsel->tree, index, 1);

	if (index >= morsel_end(morsel))
		return -ERANGE;
	if (!leaf.entry)
		return morsel_tree_find(&morsel->tree, index, 0).entry ? -EEXIST : -EAGAIN;
	if (morsel_table_child(leaf, index).entry)
		return -EEXIST;
	if (READ_ONCE(morsel->may_share) && morsel_node_is_shared(leaf))
		return -EAGAIN;
	if (!page)
		return 0;

	morsel_frame_name(&morsel->owner, index, page);
	if (!morsel_node_fill(&morsel->tree, leaf, index, morsel_page_frame(page)))
		return -EEXIST;
	/* Before anyone can have barred us, as a snapshot goes by the count. */
	morsel_owner_count(&morsel->tree, 0, 1);
	return 0;
}

static int install_locked(struct morsel_interface *interface, pgoff_t index, struct page *page)
{
	struct morsel *morsel = interface->morsel;
	struct rw_semaphore *lock = &morsel->owner.mapping->invalidate_lock;
	struct morsel_node leaf;
	int err;

	down_read(lock);
	/* Asked first without the frame, which must not appear beside the zero page. */
	err = install(morsel, index, NULL);
	if (!err && page)
		err = morsel_hole_is_shown(morsel, index) ? -EAGAIN : install(morsel, index, page);
	if (err == -EAGAIN && morsel_must_unshare(morsel, index, false)) {
		up_read(lock);
		down_write(lock);
		err = morsel_unshare(morsel, index, false, NULL) ?:
		      morsel_populate_leaf(morsel, index, &leaf) ?: install(morsel, index, page);
		downgrade_write(lock);
	}
	/* The leaf is missing, or has ceased to be shared. */
	if (err == -EAGAIN)
		err = morsel_populate_leaf(morsel, index, &leaf) ?: install(morsel, index, page);

	WRITE_ONCE(morsel->has_admitted, true);
	spin_lock(&interface->lock);
	interface->admitted = !morsel->shows_holes;
	spin_unlock(&interface->lock);
	up_read(lock);
	return err;
}

/**
 * morsel_interface_install() - fill a hole
 * @interface: the interface
 * @index: where
 * @page: from morsel_interface_take(), or NULL only to ask, and to allocate the tables
 *
 * Return: 0, or with @page still the caller's: -EEXIST, -ERANGE, -ENOSPC or -ENOMEM.
 */
int morsel_interface_install(struct morsel_interface *interface, pgoff_t index, struct page *page)
{
	int err;

	spin_lock(&interface->lock);
	err = interface->admitted ? install(interface->morsel, index, page) : -EAGAIN;
	spin_unlock(&interface->lock);
	return err == -EAGAIN ? install_locked(interface, index, page) : err;
}

/* A pool's frame holds old data of the morsel, to which a grant or a slot may give no right. */
static void clear_if_lent(struct morsel *morsel, struct page *page)
{
	if (morsel_is_explicit(morsel) && morsel_is_lent(morsel))
		clear_highpage(page);
}

/* Take a frame and install it. Returns what either can; that it is present comes first. */
int morsel_interface_populate(struct morsel_interface *interface, pgoff_t index)
{
	struct morsel_pool *pool = interface->morsel->owner.pool;
	struct page *page;
	int err = -EAGAIN;

	/* The usual case, under one hold of the lock. */
	spin_lock(&interface->lock);
	page = pool && interface->admitted ? morsel_pool_take(pool, &interface->bundle) : NULL;
	if (page) {
		clear_if_lent(interface->morsel, page);
		err = install(interface->morsel, index, page);
	}
	spin_unlock(&interface->lock);

	if (!page) {
		err = morsel_interface_install(interface, index, NULL);
		page = err ? ERR_PTR(err) : morsel_interface_take(interface, index);
		if (IS_ERR(page))
			return PTR_ERR(page);
		clear_if_lent(interface->morsel, page);
		err = -EAGAIN;
	}
	if (err == -EAGAIN)
		err = morsel_interface_install(interface, index, page);
	if (err)
		morsel_interface_give(interface, page);
	return err;
}
