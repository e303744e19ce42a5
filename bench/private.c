// SPDX-License-Identifier: MIT
/* MAP_PRIVATE: attaching in each of its three protections, and then writing every page. */
#include <stdlib.h>
#include <sys/statvfs.h>

#include "harness/bench.h"

/* hugetlbfs would reserve a second set of pages, for copies never made. */
#define PRIVATE	(MAP_PRIVATE | MAP_NORESERVE)

static const struct kind {
	const char *row;
	int prot;
} kinds[] = {
	{ "attach-private", READ_WRITE },
	{ "attach-private-read-only", PROT_READ },
	{ "attach-private-executable", PROT_READ | PROT_EXEC },
};

/* The first of a kind builds the tables that all later ones attach. */
static void map_and_read(const struct trial *trial, const struct dataset *set,
			 const struct kind *kind, bool is_first)
{
	int64_t tables = own_table_bytes(), start, detach;
	const char *who = set->store->name;
	struct attach_cost cost;
	char *data = dataset_attach(set, kind->prot, PRIVATE, &cost);

	tables = own_table_bytes() - tables;
	start = now();
	dataset_unmap(set, data);
	detach = now() - start;

	if (is_first && kind == kinds)
		report_difference(trial, "attach-private-first", who, cost.net, cost.noise);
	if (is_first && set->store->kind == MORSELFS)
		return;
	report_difference(trial, kind->row, who, cost.net, cost.noise);
	report_bytes(trial, kind->row, who, tables);
	if (kind == kinds)
		report_difference(trial, "attach-private-detach", who, cost.net + detach,
				  cost.noise);
}

/* A store that `morsel bench` borrows may be mounted noexec. */
static bool allows(const struct dataset *set, const struct kind *kind)
{
	struct statvfs store;

	return !(kind->prot & PROT_EXEC) || fstatvfs(set->fd, &store) ||
	       !(store.f_flag & ST_NOEXEC);
}

static void attach_private(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		const struct dataset *set = filled_file(who);
		bool is_first = trial->turns <= trial->nr_contestants;

		for (size_t i = 0; i < ARRAY_SIZE(kinds) && allows(set, &kinds[i]); i++) {
			pid_t pid = process_start();

			if (!pid) {
				map_and_read(trial, set, &kinds[i], is_first);
				exit(EXIT_SUCCESS);
			}
			process_wait(pid);
		}
	}
}

/* Map, perhaps read every page, write every page, and unmap. */
static void write_all(const struct trial *trial, const struct dataset *set, bool reads)
{
	int64_t start = now();
	char *data = dataset_map(set, READ_WRITE, PRIVATE);

	if (reads)
		dataset_read(set, data);
	for (size_t offset = 0; offset < set->size; offset += SMALL_PAGE)
		*(volatile char *)(data + offset) = 0;
	dataset_unmap(set, data);
	report_time(trial, reads ? "private-rewrite" : "private-rewrite-unread", set->store->name,
		    now() - start);
	dataset_check(set, dataset_map(set, PROT_READ, MAP_SHARED));
}

static void private_rewrite(struct trial *trial)
{
	struct contestant *who;

	while ((who = next_turn(trial))) {
		const struct dataset *set = filled_file(who);

		for (int reads = 0; reads < 2; reads++) {
			pid_t pid = process_start();

			if (!pid) {
				write_all(trial, set, reads);
				exit(EXIT_SUCCESS);
			}
			process_wait(pid);
		}
	}
}

BENCHMARK("private", attach_private);
BENCHMARK("private-rewrite", private_rewrite);
