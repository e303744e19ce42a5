// SPDX-License-Identifier: GPL-2.0
/* The accounting behind size=. */
#include <linux/gfp.h>

#include "frames/frames.h"

/* Blocks that a CPU takes or returns between two writes to the shared count. */
#define STORE_BATCH	512

/* A range can need this many more tables than its length suggests, on the paths to its ends. */
#define EDGE_TABLES	(2 * MORSEL_MAX_ORDER)

/* Lets holders leave in bursts, and a new snapshot follow the last, before anyone looks. */
#define SHARERS_DELAY	(HZ / 25)

int morsel_store_init(struct morsel_store *store, s64 limit, work_func_t check_sharers)
{
	int err = percpu_counter_init(&store->used, 0, GFP_KERNEL_ACCOUNT) ?:
		  percpu_counter_init(&store->tables, 0, GFP_KERNEL_ACCOUNT);

	if (err)
		percpu_counter_destroy(&store->used);
	store->limit = limit;
	store->source = &morsel_ram;
	spin_lock_init(&store->reserve_lock);
	mutex_init(&store->sharers_lock);
	INIT_LIST_HEAD(&store->sharers);
	INIT_DELAYED_WORK(&store->sharers_work, check_sharers);
	return err;
}

/* With their twins, tables take about as much memory as the frames may. */
static s64 table_limit(s64 limit)
{
	return limit / 2 + 2 * EDGE_TABLES;
}

void morsel_store_destroy(struct morsel_store *store)
{
	cancel_delayed_work_sync(&store->sharers_work);
	WARN_ON_ONCE(atomic64_read(&store->copies) || store->covered ||
		     percpu_counter_sum(&store->tables));
	percpu_counter_destroy(&store->tables);
	if (store->source->ops->destroy)
		store->source->ops->destroy(store->source);
	WARN_ON_ONCE(percpu_counter_sum(&store->used));
	percpu_counter_destroy(&store->used);
}

int morsel_store_resize(struct morsel_store *store, s64 limit)
{
	if (percpu_counter_sum(&store->used) > limit ||
	    percpu_counter_sum(&store->tables) > table_limit(limit))
		return -ENOSPC;
	WRITE_ONCE(store->limit, limit);
	return 0;
}

bool morsel_store_fits(struct morsel_store *store, s64 blocks)
{
	s64 limit = READ_ONCE(store->limit);

	return limit == MORSEL_UNLIMITED ||
	       __percpu_counter_compare(&store->used, limit - blocks, STORE_BATCH) <= 0;
}

bool morsel_store_has_room(struct morsel_store *store, s64 frames, s64 tables)
{
	if (morsel_store_is_persistent(store))
		return morsel_store_fits(store, frames + tables);
	return (!frames || morsel_store_fits(store, frames)) &&
	       (!tables || __percpu_counter_compare(&store->tables,
						    table_limit(READ_ONCE(store->limit)) - tables,
						    STORE_BATCH) <= 0);
}

/* Whether the limit is so far off that charges still in flight cannot matter. */
bool morsel_store_is_roomy(struct morsel_store *store)
{
	s64 error = (s64)STORE_BATCH * num_online_cpus();

	return percpu_counter_read(&store->used) + 2 * error < READ_ONCE(store->limit);
}

s64 morsel_store_free(struct morsel_store *store)
{
	return max(READ_ONCE(store->limit) - percpu_counter_sum_positive(&store->used), 0LL);
}

/* The frames that one dense range can have, with its tables. */
s64 morsel_store_available(struct morsel_store *store)
{
	s64 frames = morsel_store_free(store), tables;

	if (morsel_store_is_persistent(store))
		return max(frames - frames / MORSEL_SLOTS - EDGE_TABLES, 0LL);
	tables = table_limit(READ_ONCE(store->limit)) - percpu_counter_sum(&store->tables);
	return min(frames, clamp(tables - EDGE_TABLES, 0LL, frames) * (MORSEL_SLOTS - 1));
}

int morsel_store_charge(struct morsel_store *store, s64 blocks)
{
	morsel_store_add(store, blocks);
	/* Pairs with itself: racers for the last block cannot both miss the other's charge. */
	smp_mb();
	if (morsel_store_fits(store, 0))
		return 0;
	morsel_store_add(store, -blocks);
	return -ENOSPC;
}

/* Return blocks, or take some that the caller has made sure of. */
void morsel_store_add(struct morsel_store *store, s64 blocks)
{
	percpu_counter_add_batch(&store->used, blocks, STORE_BATCH);
}

int morsel_store_charge_tables(struct morsel_store *store, s64 tables)
{
	if (morsel_store_is_persistent(store))
		return morsel_store_charge(store, tables);
	morsel_store_add_tables(store, tables);
	/* As in morsel_store_charge(). */
	smp_mb();
	if (__percpu_counter_compare(&store->tables, table_limit(READ_ONCE(store->limit)),
				     STORE_BATCH) <= 0)
		return 0;
	morsel_store_add_tables(store, -tables);
	return -ENOSPC;
}

void morsel_store_add_tables(struct morsel_store *store, s64 tables)
{
	percpu_counter_add_batch(morsel_store_is_persistent(store) ? &store->used : &store->tables,
				 tables, STORE_BATCH);
}

static int change_sharing(struct morsel_store *store, s64 copies, s64 covered, bool may_fail)
{
	s64 growth;
	int err = 0;

	spin_lock(&store->reserve_lock);
	WRITE_ONCE(store->covered, store->covered + covered);
	/* A full barrier, which pairs with morsel_store_add_sharing(). */
	growth = min(atomic64_add_return(copies, &store->copies), store->covered) - store->reserve;
	/* Asked first, as a charge that is far too large would fail others for a moment. */
	if (!may_fail || growth <= 0)
		morsel_store_add(store, growth);
	else if (!morsel_store_fits(store, growth) || morsel_store_charge(store, growth))
		err = -ENOSPC;
	if (err) {
		atomic64_sub(copies, &store->copies);
		WRITE_ONCE(store->covered, store->covered - covered);
	} else {
		store->reserve += growth;
	}
	spin_unlock(&store->reserve_lock);
	return err;
}

/* Add to the two counts that make the reserve, if that has room to grow. */
int morsel_store_charge_sharing(struct morsel_store *store, s64 copies, s64 covered)
{
	return change_sharing(store, copies, covered, true);
}

/* While no morsel is covered there is no reserve, and a copy on write takes no lock here. */
void morsel_store_add_sharing(struct morsel_store *store, s64 copies, s64 covered)
{
	if (covered) {
		change_sharing(store, copies, covered, false);
	} else if (copies) {
		/* A full barrier: change_sharing() sees these copies, or we see what it covers. */
		atomic64_add_return(copies, &store->copies);
		if (READ_ONCE(store->covered))
			change_sharing(store, 0, 0, false);
	}
}

/* Some morsel may have become the only holder of what it has. */
void morsel_store_wake_sharers(struct morsel_store *store)
{
	if (!delayed_work_pending(&store->sharers_work))
		queue_delayed_work(system_dfl_wq, &store->sharers_work, SHARERS_DELAY);
}
