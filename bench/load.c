// SPDX-License-Identifier: MIT
/*
 * Workers of a model server open one file of weights, and read all of it. They are forked from a
 * Python that has imported its libraries; see tests/apps/weights.py. "workers" is eight of them
 * on a file that nobody has mapped yet, and "load" is one that comes after another.
 */
#include <stdarg.h>
#include <unistd.h>

#include "harness/footprint.h"
#include "harness/idler.h"
#include "harness/program.h"
#include "harness/recipe.h"

#define WORKERS		8
#define FILE_NAME	"weights"

static struct program python;
static const char *format;

__attribute__((format(printf, 1, 2)))
static size_t ask(const char *request, ...)
{
	size_t answer;
	va_list args;

	va_start(args, request);
	vfprintf(python.input, request, args);
	va_end(args);
	if (fputc('\n', python.input) < 0 || fflush(python.input) ||
	    fscanf(python.output, "%zu", &answer) != 1)
		die("tests/apps/weights.py has no answer to: %s", request);
	return answer;
}

/* Have @count new workers load the file. They keep it until they are stopped. */
static int64_t time_workers(const struct store *store, int count, size_t *faults)
{
	int64_t start, time;

	ask("start %s %d %s", format, count, store_path(store, FILE_NAME));
	idler_start();
	start = busy_now();
	*faults = ask("load");
	time = busy_now() - start;
	time += background_work();
	idler_stop();
	return time;
}

static void measure_first(const struct trial *trial, const struct store *store)
{
	struct footprint before = footprint_now();
	size_t faults;

	ask("save %s %zu %s", format, trial->size, store_path(store, FILE_NAME));
	report_time(trial, "workers", store->name, time_workers(store, WORKERS, &faults));
	report_amount(trial, "workers", store->name, faults, "faults");
	report_footprint(trial, "workers", store->name, before);
	ask("stop");
	unlinkat(store->root, FILE_NAME, 0);
}

static void measure_further(const struct trial *trial, const struct store *store)
{
	size_t faults;
	char row[32];

	snprintf(row, sizeof(row), "load-%s", format);
	ask("save %s %zu %s", format, trial->size, store_path(store, FILE_NAME));
	for (unsigned int round = 0; round <= trial->rounds; round++) {
		int64_t time = time_workers(store, 1, &faults);

		ask("stop");
		if (!round)
			continue;
		report_time(trial, row, store->name, time);
		report_amount(trial, row, store->name, faults, "faults");
	}
	unlinkat(store->root, FILE_NAME, 0);
}

static void start_python(const struct trial *trial)
{
	if (!trial->counted)
		unable("the rows of model servers need -c");
	for (unsigned int i = 0; i < trial->nr_contestants; i++)
		if (trial->contestants[i].store.kind == HUGETLBFS)
			unable("hugetlbfs cannot be written to; choose the other stores with -s");
	python = program_start(ROOT, "\"$BUILD/apps-python/bin/python3\" -B "
			       "\"$BUILD/../tests/apps/weights.py\"");
	ask("stop");
}

static void load(struct trial *trial)
{
	static const char *const formats[] = { "safetensors", "torch", "arrow" };

	start_python(trial);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		format = formats[i];
		with_each_setting(trial, trial->size, measure_further);
	}
	program_finish(&python);
}

static void workers(struct trial *trial)
{
	start_python(trial);
	format = "safetensors";
	with_each_setting(trial, trial->size, measure_first);
	program_finish(&python);
}

BENCHMARK("load", load);
BENCHMARK("workers", workers);
