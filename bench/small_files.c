// SPDX-License-Identifier: MIT
/*
 * Mapping a small file, reading a word of each page and unmapping it, over many that are
 * open already. A sample is one pass over all of them in a fresh process, divided by their
 * number. It includes opening the mapper, every deferred flush, and closing it.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <morsel.h>

#include "harness/bench.h"
#include "harness/events.h"

#define FILES		4096
#define SPARE_FILES	64
#define MAX_FILE_SIZE	HUGE_PAGE

struct part;

struct method {
	const char *name;
	enum store_kind store;
	void (*visit)(const struct part *part, unsigned int file);
	unsigned int flags;	/* of the mapper, or of mmap() */
};

/* What the threads of one sample share. */
struct pass {
	const struct method *method;
	const struct dataset *files;
	struct morsel_mapper *mapper;
	pthread_barrier_t ready;
};

/* The files of one thread. */
struct part {
	struct pass *pass;
	unsigned int first, end;
	char *buffer;
	pthread_t thread;
};

/* Different for every page of every file, so a stale translation cannot pass. */
static uint64_t value_at(unsigned int file, size_t offset)
{
	return (uint64_t)(file + 1) << 32 | offset;
}

static void check_pages(const struct dataset *files, unsigned int file, const char *data)
{
	for (size_t offset = 0; offset < files[file].size; offset += SMALL_PAGE) {
		uint64_t value = *(const uint64_t *)(data + offset);

		if (value != value_at(file, offset))
			die("file %u of %s holds %#" PRIx64 " at byte %zu, and not %#" PRIx64,
			    file, files->store->name, value, offset, value_at(file, offset));
	}
}

static void by_mapper(const struct part *part, unsigned int file)
{
	const struct pass *pass = part->pass;
	const struct dataset *set = &pass->files[file];
	char *data = morsel_mapper_map(pass->mapper, set->fd, MORSEL_READ, 0, set->size);

	if (!data)
		die("%s", morsel_last_error());
	check_pages(pass->files, file, data);
	if (morsel_mapper_unmap(pass->mapper, data, set->size))
		die("%s", morsel_last_error());
}

static void by_mmap(const struct part *part, unsigned int file)
{
	const struct pass *pass = part->pass;
	char *data = dataset_map(&pass->files[file], PROT_READ, pass->method->flags);

	check_pages(pass->files, file, data);
	dataset_unmap(&pass->files[file], data);
}

static void by_read(const struct part *part, unsigned int file)
{
	const struct dataset *set = &part->pass->files[file];

	if (pread(set->fd, part->buffer, set->size, 0) != (ssize_t)set->size)
		die("cannot read file %u of %s: %m", file, set->store->name);
	check_pages(part->pass->files, file, part->buffer);
}

static const struct method methods[] = {
	{ "morselfs", MORSELFS, by_mapper, MORSEL_LAZY },
	{ "not lazy", MORSELFS, by_mapper, 0 },
	{ "morselfs mmap", MORSELFS, by_mmap, MAP_SHARED },
	{ "morselfs read", MORSELFS, by_read, 0 },
	{ "tmpfs", TMPFS, by_mmap, MAP_SHARED },
	{ "tmpfs MAP_POPULATE", TMPFS, by_mmap, MAP_SHARED | MAP_POPULATE },
	{ "tmpfs read", TMPFS, by_read, 0 },
};

static void *visit_files(void *argument)
{
	struct part *part = argument;

	pthread_barrier_wait(&part->pass->ready);
	for (unsigned int file = part->first; file < part->end; file++)
		part->pass->method->visit(part, file);
	return NULL;
}

static void open_mapper(struct pass *pass)
{
	struct morsel_mapper_options options = {
		.size = sizeof(options), .flags = pass->method->flags
	};

	pass->mapper = morsel_mapper_open(&options);
	if (!pass->mapper)
		die("%s", morsel_last_error());
}

static void close_mapper(struct pass *pass)
{
	if (morsel_mapper_flush(pass->mapper))
		die("%s", morsel_last_error());
	morsel_mapper_close(pass->mapper);
}

/* The calling thread takes the first part. All share one mapper. */
static int64_t time_file(struct pass *pass, unsigned int threads)
{
	struct part parts[threads];
	int64_t start;
	int err;

	pthread_barrier_init(&pass->ready, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		parts[i].pass = pass;
		parts[i].first = FILES * i / threads;
		parts[i].end = FILES * (i + 1) / threads;
		parts[i].buffer = aligned_alloc(SMALL_PAGE, pass->files->size);
		if (!parts[i].buffer)
			die("out of memory");
		err = i ? pthread_create(&parts[i].thread, NULL, visit_files, &parts[i]) : 0;
		if (err)
			die("cannot start a thread: %s", strerror(err));
	}

	process_settle();
	start = now();
	if (pass->method->visit == by_mapper)
		open_mapper(pass);
	visit_files(&parts[0]);
	for (unsigned int i = 1; i < threads; i++)
		pthread_join(parts[i].thread, NULL);
	if (pass->mapper)
		close_mapper(pass);
	return (now() - start) / FILES;
}

static void take_turn(const struct trial *trial, const struct method *method,
		      const struct dataset *files)
{
	struct pass pass = { .method = method, .files = files };
	pid_t pid = process_start();

	if (!pid) {
		struct events events;

		events_start(trial, &events);
		report_time(trial, "small-files", method->name, time_file(&pass, trial->threads));
		events_stop(trial, &events);
		report_events(trial, "small-files", method->name, &events, FILES);
		exit(EXIT_SUCCESS);
	}
	process_wait(pid);
}

static struct dataset *create_files(const struct store *store, size_t size)
{
	struct dataset *files = calloc(FILES, sizeof(*files));
	char *contents = calloc(1, size);

	if (!files || !contents)
		die("out of memory");
	for (unsigned int file = 0; file < FILES; file++) {
		for (size_t offset = 0; offset < size; offset += SMALL_PAGE)
			*(uint64_t *)(contents + offset) = value_at(file, offset);
		files[file] = dataset_create(store, size);
		if (pwrite(files[file].fd, contents, size, 0) != (ssize_t)size)
			die("cannot write file %u of %s: %m", file, store->name);
	}
	free(contents);
	return files;
}

static void destroy_files(struct dataset *files)
{
	for (unsigned int file = 0; files && file < FILES; file++)
		dataset_destroy(&files[file]);
	free(files);
}

static void allow_open_files(rlim_t count)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_cur < count)
		limit.rlim_cur = count;
	if (limit.rlim_max < count)
		limit.rlim_max = count;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		unable("cannot open %lu files: %m; raise 'ulimit -Hn'", count);
}

static void small_files(struct trial *trial)
{
	struct dataset *files[NR_STORES] = {};
	struct contestant *who;

	if (trial->size > MAX_FILE_SIZE)
		die("small-files makes %d files of the size, which is at most 2M", FILES);
	allow_open_files(trial->nr_contestants * FILES + SPARE_FILES);
	while ((who = next_turn(trial))) {
		enum store_kind kind = who->store.kind;

		for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
			if (methods[i].store != kind)
				continue;
			if (!files[kind])
				files[kind] = create_files(&who->store, trial->size);
			take_turn(trial, &methods[i], files[kind]);
		}
	}
	for (enum store_kind kind = 0; kind < NR_STORES; kind++)
		destroy_files(files[kind]);
}

BENCHMARK("small-files", small_files);
