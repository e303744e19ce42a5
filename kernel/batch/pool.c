// SPDX-License-Identifier: GPL-2.0
/* Filling and draining a pool, and its use by those who keep no bundle. */
#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "frames/frames.h"

#define MAX_BUNDLE	512
/* A small pool gets smaller bundles, so that a few interfaces cannot keep all of it. */
#define MIN_BUNDLES	64

static_assert(sizeof(struct morsel_link) == sizeof(struct list_head));

static int pool_fill(struct morsel_pool *pool)
{
	struct morsel_bundle bundle = { 0 };
	struct page *page;
	u64 i;

	for (i = 0; i < pool->frames && !fatal_signal_pending(current); i++) {
		/* Asking for too much is an error, and no reason to kill anyone. */
		page = morsel_page_alloc(__GFP_RETRY_MAYFAIL | __GFP_NOWARN);
		if (!page)
			break;
		morsel_bundle_give(&pool->free, &bundle, morsel_page_link(page));
		cond_resched();
	}
	morsel_bundle_release(&pool->free, &bundle);
	return i == pool->frames ? 0 : -ENOMEM;
}

struct morsel_pool *morsel_pool_create(struct morsel_store *store, u64 frames)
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
	pool->frames = frames;
	pool->free.bundle_size = clamp_t(u64, frames / MIN_BUNDLES, 1, MAX_BUNDLE);

	err = pool_fill(pool);
	if (err) {
		morsel_pool_destroy(pool);
		return ERR_PTR(err);
	}
	return pool;
}

/* Every frame is on the list, or lost. Linux clears a page before user space gets it. */
void morsel_pool_destroy(struct morsel_pool *pool)
{
	struct morsel_bundle bundle = { 0 };
	struct morsel_link *link;

	while ((link = morsel_bundle_take(&pool->free, &bundle))) {
		morsel_page_free(morsel_link_page(link));
		cond_resched();
	}
	morsel_store_add(pool->store, -pool->frames);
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
	page = morsel_page_alloc(0);
	if (!page)
		atomic_long_inc(&pool->lost);
	return page ?: ERR_PTR(-ENOMEM);
}

struct page *morsel_pool_take_cleared(struct morsel_pool *pool)
{
	struct morsel_bundle bundle = { 0 };
	struct page *page = morsel_pool_take(pool, &bundle);

	morsel_bundle_release(&pool->free, &bundle);
	if (!page)
		return morsel_pool_replace_lost(pool);
	clear_highpage(page);
	return page;
}

/* A frame that is pinned, or has any other reference, is left to whoever has that. */
void morsel_pool_give_one(struct morsel_pool *pool, struct page *page)
{
	struct morsel_bundle bundle = { 0 };

	if (morsel_page_is_reusable(page)) {
		morsel_bundle_give(&pool->free, &bundle, morsel_page_link(page));
		morsel_bundle_release(&pool->free, &bundle);
	} else {
		pool_lose(pool, page);
	}
}
