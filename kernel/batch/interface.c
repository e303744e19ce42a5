// SPDX-License-Identifier: GPL-2.0
/* Populating through an interface, which writes no cache line that other threads use. */
#include <linux/highmem.h>

#include "batch/interface.h"

int morsel_interface_init(struct morsel_interface *interface, struct morsel *morsel)
{
	/* No pool is set while an interface is open. */
	guard(rwsem_write)(&morsel_host(morsel)->i_rwsem);
	if (atomic_read(&morsel->interfaces) >= MORSEL_MAX_INTERFACES)
		return -EUSERS;
	*interface = (struct morsel_interface){ morsel, morsel_pool_of(morsel) };
	spin_lock_init(&interface->lock);
	mutex_init(&interface->entries_lock);
	interface->entries = kmalloc_array(MORSEL_VECTOR_ENTRIES, sizeof(u64), GFP_KERNEL_ACCOUNT);
	if (!interface->entries)
		return -ENOMEM;
	atomic_inc(&morsel->interfaces);
	return 0;
}

void morsel_interface_destroy(struct morsel_interface *interface)
{
	morsel_interface_release(interface);
	atomic_dec(&interface->morsel->interfaces);
	kfree(interface->entries);
}

/* A frame for @index that is in no tree, cleared unless it is a pool's; or an error pointer. */
struct page *morsel_interface_take(struct morsel_interface *interface, pgoff_t index)
{
	struct morsel_pool *pool = interface->pool;
	struct page *page;

	if (!pool)
		return morsel_frame_alloc(&interface->morsel->owner, index);
	spin_lock(&interface->lock);
	page = morsel_pool_take(pool, &interface->bundle);
	spin_unlock(&interface->lock);
	return page ?: morsel_pool_replace_lost(pool);
}

/* The reverse. No entry reaches @page, and the morsel is not counted as holding it. */
void morsel_interface_give(struct morsel_interface *interface, struct page *page)
{
	struct morsel_pool *pool = interface->pool;

	if (!pool || !morsel_page_is_reusable(page)) {
		morsel_frame_free(&interface->morsel->owner, page);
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
	s64 given = 0;

	spin_lock(&interface->lock);
	while (chain && given < MORSEL_SLOTS && morsel_page_is_reusable(morsel_link_page(chain))) {
		struct morsel_link *link = chain;

		chain = link->next;
		morsel_bundle_give(&interface->pool->free, &interface->bundle, link);
		given++;
	}
	spin_unlock(&interface->lock);
	atomic_long_sub(given, &interface->morsel->owner.frames);
	return chain;
}

/* Hand the free frames that @interface keeps to the others. */
void morsel_interface_release(struct morsel_interface *interface)
{
	struct morsel_pool *pool = interface->pool;

	if (!pool)
		return;
	spin_lock(&interface->lock);
	morsel_bundle_release(&pool->free, &interface->bundle);
	spin_unlock(&interface->lock);
}

static int install_locked(struct morsel *morsel, pgoff_t index, struct page *page)
{
	struct morsel_node leaf;
	struct morsel_lock lock;
	int err;

	morsel_lock(&lock, morsel, index, index, MORSEL_SHARED);
	err = morsel_install(morsel, index, NULL);
	if (err == -EAGAIN || (!err && page)) {
		err = 0;
		if (morsel_must_unshare(morsel, index, false)) {
			morsel_relock(&lock, false);
			err = morsel_unshare(&lock, index, false, NULL);
		}
		err = err ?: morsel_populate_leaf(&lock, index, &leaf) ?:
		      morsel_install(morsel, index, page);
		if (!err && page)
			atomic_long_inc(&morsel->owner.frames);
	}
	morsel_unlock(&lock);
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
	int err = morsel_try_install(interface->morsel, NULL, index, page);

	return err == -EAGAIN ? install_locked(interface->morsel, index, page) : err;
}

/* Take a frame and install it. Returns what either can; that it is present comes first. */
static int populate_page(struct morsel_interface *interface, pgoff_t index)
{
	int err = morsel_interface_install(interface, index, NULL);
	struct page *page = err ? ERR_PTR(err) : morsel_interface_take(interface, index);

	if (IS_ERR(page))
		return PTR_ERR(page);
	/* A pool's frame holds old data of the morsel, to which a borrower may have no right. */
	if (interface->pool && morsel_is_lent(interface->morsel))
		clear_highpage(page);
	err = morsel_interface_install(interface, index, page);
	if (err)
		morsel_interface_give(interface, page);
	return err;
}

/* The usual case of that, under both locks. Returns false if it has done nothing. */
static bool fill_from_pool(struct morsel_interface *interface, struct morsel_cpu *cpu,
			   struct morsel_cursor *cursor, pgoff_t index)
{
	struct morsel *morsel = interface->morsel;
	struct morsel_node leaf;
	struct page *page;

	if (!morsel_cpu_has(cpu, index) || index >= morsel_end(morsel) || morsel_is_lent(morsel))
		return false;
	leaf = morsel_tree_find_leaf(&morsel->tree, cursor, index);
	page = leaf.entry ? morsel_pool_take(interface->pool, &interface->bundle) : NULL;
	if (!page)
		return false;
	morsel_frame_name(&morsel->owner, index, page);
	if (!morsel_node_fill(&morsel->tree, leaf, index, morsel_page_frame(page))) {
		morsel_bundle_give(&interface->pool->free, &interface->bundle,
				   morsel_page_link(page));
		return false;
	}
	cpu->frames++;
	return true;
}

/**
 * struct progress - how far a batch has come
 * @entry: in the vector; it is being worked on
 * @end: of the vector
 * @asked: what @entry held, which is read once
 * @done: pages of it
 * @failed: entries that have stopped with an error
 * @has_added: some page has been done
 */
struct progress {
	u64 *entry;
	u64 *end;
	u64 asked;
	unsigned int done;
	unsigned int failed;
	bool has_added;
};

/* Report the entries that are complete, or stopped by @err. Returns false after the last. */
static inline bool advance(struct progress *at, int err)
{
	for (; err || at->done == MORSEL_ENTRY_PAGES(at->asked); err = 0) {
		at->failed += morsel_entry_report(at->entry, MORSEL_ENTRY_PAGE(at->asked), at->done,
						  err);
		at->has_added |= at->done;
		if (++at->entry == at->end)
			return false;
		at->asked = READ_ONCE(*at->entry);
		at->done = 0;
	}
	return true;
}

/* Go on from the pool for as long as that works, and for one turn at most. */
static void fill_some(struct morsel_interface *interface, struct progress *at)
{
	struct morsel_cursor cursor = { 0 };
	unsigned int steps = MORSEL_PAGES_PER_TURN;
	struct morsel_cpu *cpu;

	spin_lock(&interface->lock);
	cpu = morsel_lock_cpu(interface->morsel);
	while (fill_from_pool(interface, cpu, &cursor, MORSEL_ENTRY_PAGE(at->asked) + at->done)) {
		at->done++;
		if (!advance(at, 0) || !--steps)
			break;
	}
	morsel_unlock_cpu(cpu);
	spin_unlock(&interface->lock);
}

/* Returns how many of the entries have stopped with an error. */
unsigned int morsel_batch_populate(struct morsel_interface *interface, u64 *vector,
				   unsigned int count)
{
	struct progress at = { vector, vector + count, count ? READ_ONCE(*vector) : 0 };
	int err = 0;

	while (at.entry < at.end && advance(&at, err)) {
		if (interface->pool)
			fill_some(interface, &at);
		if (at.entry == at.end)
			break;
		err = morsel_batch_yield() ?:
		      populate_page(interface, MORSEL_ENTRY_PAGE(at.asked) + at.done);
		at.done += !err;
	}
	/* A frame from a pool is not cleared. */
	if (at.has_added && interface->pool)
		morsel_stamp(interface->morsel);
	return at.failed;
}
