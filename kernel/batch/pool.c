// SPDX-License-Identifier: GPL-2.0
/* Filling and draining a pool, and its use by those who keep no bundle. */
#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "batch/pool.h"
#include "morsel/revoke.h"

#define MAX_BUNDLE	512
/* A small pool gets smaller bundles, so that a few interfaces cannot keep all of it. */
#define MIN_BUNDLES	64

static_assert(sizeof(struct morsel_link) == sizeof(struct list_head));

static int pool_fill(struct morsel_pool *pool)
{
	struct morsel_bundle bundle = { 0 };
	struct page *page;
	u64 i;

	for (i = 0; i < pool->source.prepaid && !fatal_signal_pending(current); i++) {
		/* Asking for too much is an error, and no reason to kill anyone. */
		page = morsel_page_alloc(MORSEL_NODE_GFP | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
		if (!page)
			break;
		morsel_bundle_give(&pool->free, &bundle, morsel_page_link(page));
		cond_resched();
	}
	morsel_bundle_release(&pool->free, &bundle);
	return i == pool->source.prepaid ? 0 : -ENOMEM;
}

/* Every frame is on the list, or lost. Linux clears a page before user space gets it. */
static void pool_destroy(struct morsel_source *source)
{
	struct morsel_pool *pool = container_of(source, struct morsel_pool, source);
	struct morsel_bundle bundle = { 0 };
	struct morsel_link *link;

	while ((link = morsel_bundle_take(&pool->free, &bundle))) {
		morsel_page_free(morsel_link_page(link));
		cond_resched();
	}
	morsel_store_add(pool->store, -pool->source.prepaid);
	kfree(pool);
}

static void pool_lose(struct morsel_pool *pool, struct page *page)
{
	morsel_page_free(page);
	atomic_long_inc(&pool->lost);
}

/* A free frame or NULL. Never sleeps. */
struct page *morsel_pool_take(struct morsel_pool *pool, struct morsel_bundle *bundle)
{
	for (;;) {
		struct page *page = morsel_link_page(morsel_bundle_take(&pool->free, bundle));

		if (!page || !PageHWPoison(page))
			return page;
		pool_lose(pool, page);
	}
}

/* For who has found no free frame. Returns a new one, -ENOBUFS or -ENOMEM. */
struct page *morsel_pool_replace_lost(struct morsel_pool *pool)
{
	struct page *page;

	if (atomic_long_dec_if_positive(&pool->lost) < 0)
		return ERR_PTR(-ENOBUFS);
	page = morsel_page_alloc(MORSEL_NODE_GFP);
	if (!page)
		atomic_long_inc(&pool->lost);
	return page ?: ERR_PTR(-ENOMEM);
}

static struct page *pool_alloc(struct morsel_owner *owner, u64 index)
{
	struct morsel_pool *pool = container_of(owner->source, struct morsel_pool, source);
	struct morsel_bundle bundle = { 0 };
	struct page *page = morsel_pool_take(pool, &bundle);

	morsel_bundle_release(&pool->free, &bundle);
	if (page)
		clear_highpage(page);
	page = page ?: morsel_pool_replace_lost(pool);
	return page == ERR_PTR(-ENOBUFS) ? ERR_PTR(-ENOSPC) : page;
}

/* A frame that is pinned, or has any other reference, is left to whoever has that. */
static void pool_free(struct morsel_owner *owner, struct page *page)
{
	struct morsel_pool *pool = container_of(owner->source, struct morsel_pool, source);
	struct morsel_bundle bundle = { 0 };

	if (morsel_page_is_reusable(page)) {
		morsel_bundle_give(&pool->free, &bundle, morsel_page_link(page));
		morsel_bundle_release(&pool->free, &bundle);
	} else {
		pool_lose(pool, page);
	}
}

static const struct morsel_source_ops pool_ops = {
	.alloc = pool_alloc, .free = pool_free, .destroy = pool_destroy,
};

static struct morsel_pool *pool_create(struct morsel_store *store, u64 frames)
{
	struct morsel_pool *pool;
	int err;

	if (!system_has_cmpxchg128())
		return ERR_PTR(-EOPNOTSUPP);
	if (frames > totalram_pages())
		return ERR_PTR(-ENOMEM);
	/* Asked first, as a charge that is far too large would fail others for a moment. */
	if (!morsel_store_fits(store, frames) || morsel_store_charge(store, frames))
		return ERR_PTR(-ENOSPC);
	pool = kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT);
	if (!pool) {
		morsel_store_add(store, -frames);
		return ERR_PTR(-ENOMEM);
	}
	pool->store = store;
	pool->source = (struct morsel_source){ &pool_ops, frames };
	pool->free.bundle_size = clamp_t(u64, frames / MIN_BUNDLES, 1, MAX_BUNDLE);

	err = pool_fill(pool);
	if (err) {
		pool_destroy(&pool->source);
		return ERR_PTR(err);
	}
	return pool;
}

/* Without mappings, grants and interfaces, and under i_rwsem, nobody has a frame in hand. */
static bool is_unused(struct morsel *morsel)
{
	return !morsel_is_explicit(morsel) && !atomic_read(&morsel->interfaces) &&
	       !morsel_is_lent(morsel) && !morsel_is_mapped(morsel) && !morsel_frames(morsel);
}

int morsel_set_pool(struct morsel *morsel, u64 frames)
{
	struct morsel_pool *pool;
	struct morsel_lock lock;
	bool unused;

	lockdep_assert_held_write(&morsel_host(morsel)->i_rwsem);
	if (morsel_is_persistent(morsel))
		return -EOPNOTSUPP;
	if (!is_unused(morsel))
		return -EBUSY;
	pool = pool_create(morsel->owner.store, frames);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	morsel_lock_all(&lock, morsel, MORSEL_EXCLUSIVE);
	unused = is_unused(morsel);
	if (unused) {
		/* A snapshot may have left empty tables that are shared. */
		morsel_revoke(&lock, 0, MORSEL_LAST_INDEX, MORSEL_LEAVES);
		morsel_evict_revoked(morsel, 0, MORSEL_LAST_INDEX, false);
		if (morsel_has_huge(morsel))
			morsel_huge_destroy(morsel);
		/* Pairs with morsel_pool_of(). */
		smp_store_release(&morsel->owner.source, &pool->source);
	}
	morsel_unlock(&lock);

	if (!unused) {
		pool_destroy(&pool->source);
		return -EBUSY;
	}
	morsel_rss_filled(morsel, frames);
	return morsel_end_sharing(morsel);
}

void morsel_batch_stat(struct morsel *morsel, struct morsel_stat *stat)
{
	stat->pool = morsel_pool_of(morsel)->source.prepaid;
	stat->bundle = morsel_pool_of(morsel)->free.bundle_size;
}
