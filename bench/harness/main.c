// SPDX-License-Identifier: MIT
/* The command line of the benchmarks, and their output: a line of JSON per sample. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define DEFAULT_ROUNDS	5
#define MAX_COUNT	4096
#define MAX_SIZE	(1UL << 46)
#define LARGE_FILE	(256 * MIB)

/* Linux clears a page with `rep stosb`, of which the clock counts every byte. */
#define CLEAR_INSTRUCTIONS	SMALL_PAGE

struct contestant *next_turn(struct trial *trial)
{
	bool is_large = trial->counted && trial->size >= LARGE_FILE;

	while (trial->turns < trial->rounds * trial->nr_contestants) {
		struct contestant *who = &trial->contestants[trial->turns % trial->nr_contestants];

		if (trial->turns++ < trial->nr_contestants || !is_large || who->store.kind != TMPFS)
			return who;
	}
	return NULL;
}

/* Populating is what takes longest under emulation, so it is done once. */
const struct dataset *filled_file(struct contestant *who)
{
	if (!who->filled)
		dataset_fill(&who->set);
	who->filled = true;
	return &who->set;
}

const struct dataset *empty_file(struct contestant *who)
{
	dataset_destroy(&who->set);
	who->set = dataset_create(&who->store, who->set.size);
	who->filled = false;
	return &who->set;
}

struct morsel_counters module_counters(void)
{
	struct morsel_counters counters = { .size = sizeof(counters) };

	if (morsel_get_counters(&counters))
		die("%s", morsel_last_error());
	return counters;
}

static void report(const struct trial *trial, const char *name, const char *who, double value,
		   int64_t noise, const char *unit)
{
	printf("{\"name\": \"%s%s\", \"contestant\": \"%s\", \"size\": %zu, \"threads\": %u, ",
	       trial->prefix ?: "", name, who, trial->size, trial->threads);
	printf("\"value\": %.15g, \"noise\": %" PRId64 ", \"unit\": \"%s\", ", value, noise, unit);
	printf("\"emulated\": %s}\n", is_emulated() ? "true" : "false");
}

void report_difference(const struct trial *trial, const char *name, const char *who, int64_t time,
		       int64_t noise)
{
	if (!trial->counts_events)
		report(trial, name, who, time, noise, trial->counted ? "instructions" : "ns");
}

void report_time(const struct trial *trial, const char *name, const char *who, int64_t time)
{
	report_difference(trial, name, who, time, 0);
}

void report_less_clearing(const struct trial *trial, const char *name, const char *who,
			  int64_t time, size_t pages)
{
	char row[64];

	snprintf(row, sizeof(row), "%s-less-clearing", name);
	if (trial->counted)
		report_time(trial, row, who, time - pages * CLEAR_INSTRUCTIONS);
}

void report_bytes(const struct trial *trial, const char *name, const char *who, size_t bytes)
{
	report(trial, name, who, bytes, 0, "bytes");
}

void report_amount(const struct trial *trial, const char *name, const char *who, double amount,
		   const char *unit)
{
	report(trial, name, who, amount, 0, unit);
}

static unsigned int parse_count(const char *text)
{
	char *end;
	unsigned long count = strtoul(text, &end, 10);

	if (*end || !count || count > MAX_COUNT)
		die("%s: expected a number from 1 to %d", text, MAX_COUNT);
	return count;
}

static size_t parse_size(const char *text)
{
	uint64_t size;

	if (morsel_parse_size(text, &size) || !size || size > MAX_SIZE || size % SMALL_PAGE)
		die("%s: expected a multiple of 4 KiB, such as 8192, 64K, 32M or 1G", text);
	return size;
}

/* NAME or NAME:ROUNDS */
static const struct benchmark *parse_benchmark(const char *text, unsigned int *rounds)
{
	size_t length = strcspn(text, ":");
	const struct benchmark *known;

	*rounds = text[length] ? parse_count(text + length + 1) : DEFAULT_ROUNDS;
	for (known = __start_benchmarks; known < __stop_benchmarks; known++)
		if (!strncmp(text, known->name, length) && !known->name[length])
			return known;

	fputs("The benchmarks are:", stderr);
	for (known = __start_benchmarks; known < __stop_benchmarks; known++)
		fprintf(stderr, " %s", known->name);
	fputc('\n', stderr);
	die("%s: no such benchmark", text);
}

const struct benchmark *benchmark_named(const char *name)
{
	unsigned int rounds;

	return parse_benchmark(name, &rounds);
}

/* @stores has a bit for each kind, or none for all of them. */
static void add_contestants(struct trial *trial, unsigned int stores)
{
	for (enum store_kind kind = 0; kind < NR_STORES; kind++) {
		struct contestant *who = &trial->contestants[trial->nr_contestants];

		if (stores && !(stores & 1U << kind))
			continue;
		who->store = store_mount(kind, trial->size);
		who->set = dataset_create(&who->store, trial->size);
		trial->nr_contestants++;
	}
}

int main(int argc, char **argv)
{
	struct trial trial = { .threads = 1 };
	unsigned int stores = 0;
	int option;

	while ((option = getopt(argc, argv, "ces:t:")) != -1 && option != '?') {
		if (option == 'c')
			trial.counted = true;
		else if (option == 'e')
			trial.counts_events = true;
		else if (option == 's')
			stores |= 1U << store_kind_named(optarg);
		else
			trial.threads = parse_count(optarg);
	}
	if (option != -1 || argc - optind < 2)
		die("usage: %s [-c|-e] [-s STORE]... [-t THREADS] SIZE BENCHMARK[:ROUNDS]...\n"
		    "-c says that the clock counts instructions\n"
		    "-e counts faults, flushes and interrupts in the place of time", argv[0]);
	trial.size = parse_size(argv[optind]);
	for (int i = optind + 1; i < argc; i++)
		parse_benchmark(argv[i], &trial.rounds);

	add_contestants(&trial, stores);
	for (int i = optind + 1; i < argc; i++) {
		const struct benchmark *benchmark = parse_benchmark(argv[i], &trial.rounds);

		progress("    %s, %s\n", benchmark->name, argv[optind]);
		trial.turns = 0;
		benchmark->run(&trial);
	}
	for (unsigned int i = 0; i < trial.nr_contestants; i++) {
		dataset_destroy(&trial.contestants[i].set);
		store_unmount(&trial.contestants[i].store);
	}
	return 0;
}
