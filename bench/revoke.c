// SPDX-License-Identifier: MIT
/*
 * Taking rights from processes that have all of a file mapped and touched. The lender of a
 * morsel does it in one call. Other stores have no such call, so there the holder obliges.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <morsel.h>

#include "harness/bench.h"
#include "harness/holder.h"
#include "harness/rights.h"

#define MAX_HOLDERS	16

static struct outcome unmap(const struct dataset *set, char *data)
{
	int64_t start = now();

	dataset_unmap(set, data);
	return (struct outcome){ .time = now() - start };
}

static struct outcome protect(const struct dataset *set, char *data)
{
	int64_t start = now();

	dataset_protect(set, data, PROT_READ);
	return (struct outcome){ .time = now() - start };
}

/* A read of every page, less a second pass. */
static struct outcome read_again(const struct dataset *set, char *data)
{
	int64_t first = dataset_time_read(set, data), second = dataset_time_read(set, data);

	return (struct outcome){ first - second, llabs(dataset_time_read(set, data) - second) };
}

static struct outcome check_dead(const struct dataset *set, char *data)
{
	dataset_check_rights(set, data, SIGBUS, SIGBUS);
	return (struct outcome){};
}

static struct outcome check_read_only(const struct dataset *set, char *data)
{
	dataset_check(set, data);
	dataset_check_rights(set, data, 0, set->store->kind == MORSELFS ? SIGBUS : SIGSEGV);
	return (struct outcome){};
}

/* The lender loses nothing. On a morsel this also builds the mirror. */
static void check_lender(const struct dataset *set)
{
	char *data = dataset_map(set, PROT_READ, MAP_SHARED);

	dataset_check(set, data);
	dataset_unmap(set, data);
}

/* With no flags, so the call includes the search for frames that are still referred to. */
static int64_t time_taking(const struct dataset *set, const struct dataset *granted, uint32_t keep)
{
	int64_t start;

	process_settle();
	start = now();
	if (keep ? morsel_lower(set->fd, granted->fd, keep, 0) :
		   morsel_revoke(set->fd, granted->fd, 0))
		die("%s", morsel_last_error());
	return now() - start;
}

/* All @count holders map the same grant. Their dead mappings cost @unmapping to remove. */
static int64_t time_revoke(const struct dataset *set, unsigned int count, int64_t *unmapping)
{
	struct dataset granted = dataset_grant(set);
	struct holder holders[MAX_HOLDERS];
	int64_t time;

	for (unsigned int i = 0; i < count; i++)
		holders[i] = holder_start(&granted);
	time = time_taking(set, &granted, 0);
	*unmapping = 0;
	for (unsigned int i = 0; i < count; i++) {
		holder_run(&holders[i], check_dead);
		*unmapping += holder_run(&holders[i], unmap).time;
		holder_stop(&holders[i]);
	}
	close(granted.fd);
	check_lender(set);
	return time;
}

static void revoke_one(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		const struct dataset *set = filled_file(who);
		int64_t time, unmapping = 0;

		if (who->store.kind == MORSELFS) {
			time = time_revoke(set, 1, &unmapping);
		} else {
			struct holder holder = holder_start(set);

			time = holder_run(&holder, unmap).time;
			holder_stop(&holder);
		}
		report_time(trial, "revoke", who->store.name, time);
		report_time(trial, "revoke-and-unmap", who->store.name, time + unmapping);
	}
}

/* A sample gives its holders as threads. */
static void revoke_many(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		if (who->store.kind != MORSELFS)
			continue;
		for (unsigned int count = 1; count <= MAX_HOLDERS; count *= 4) {
			struct trial all = *trial;
			int64_t unmapping, time = time_revoke(filled_file(who), count, &unmapping);

			all.threads = count;
			report_time(&all, "revoke-holders", who->store.name, time);
		}
	}
}

static void lower_once(const struct trial *trial, const struct dataset *set)
{
	bool lent = set->store->kind == MORSELFS;
	struct dataset held = lent ? dataset_grant(set) : *set;
	struct holder holder = holder_start(&held);
	int64_t time = lent ? time_taking(set, &held, MORSEL_READ) :
			      holder_run(&holder, protect).time;
	struct outcome reading = holder_run(&holder, read_again);

	holder_run(&holder, check_read_only);
	holder_stop(&holder);
	if (lent)
		close(held.fd);
	report_time(trial, "lower", set->store->name, time);
	report_difference(trial, "lower-and-read", set->store->name, time + reading.time,
			  reading.noise);
}

static void lower(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		if (who->store.kind == MORSELFS)
			check_lender(filled_file(who));
		lower_once(trial, filled_file(who));
	}
}

BENCHMARK("revoke", revoke_one);
BENCHMARK("revoke-holders", revoke_many);
BENCHMARK("lower", lower);
