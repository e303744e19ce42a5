// SPDX-License-Identifier: MIT
/*
 * The time that memcached, with its items in a file, takes over a fixed number of
 * requests: nine gets to a set, at random, once the items are all there. They go in
 * batches, so that the server's work is not hidden behind the socket's. Between its
 * turns a server is stopped, or its background threads would count against another.
 */
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/program.h"

#define VALUE		1000
#define BATCH		32
#define REQUESTS	(512 * BATCH)
#define SET_EVERY	10

/* The server gives each of its size classes 1 MiB, which leaves too little below this. */
#define MIN_SIZE	(128 * MIB)

#define FILE_NAME	"memcached"

struct cache {
	struct program server;
	int socket;
	unsigned int seed;
};

struct text {
	size_t length;
	char bytes[BATCH * (VALUE + 64)];
};

/* The requests that are not yet sent, and the answers that they must get. */
static struct text requests, answers;

static struct cache start_cache(const struct trial *trial, const struct store *store)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char directory[] = "/tmp/morselfs-bench-XXXXXX";
	struct cache cache = { .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };

	if (cache.socket < 0 || !mkdtemp(directory))
		die("cannot prepare a socket: %m");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
	cache.server = program_start(ROOT, "\"$BUILD/apps/bin/memcached\" -u root -t 1 -s %s "
				     "-m %zu -e /proc/%d/fd/%d/" FILE_NAME, address.sun_path,
				     trial->size / MIB, getpid(), store->root);
	while (connect(cache.socket, (struct sockaddr *)&address, sizeof(address)))
		program_pause(&cache.server);
	unlink(address.sun_path);
	rmdir(directory);
	return cache;
}

static void stop_cache(struct cache *cache, const struct store *store)
{
	close(cache->socket);
	kill(cache->server.pid, SIGCONT);
	program_stop(&cache->server, SIGTERM);
	unlinkat(store->root, FILE_NAME, 0);
}

__attribute__((format(printf, 2, 3)))
static void append(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text->length += vsprintf(text->bytes + text->length, format, args);
	va_end(args);
}

static void append_value(struct text *text, unsigned int key)
{
	memset(text->bytes + text->length, key, VALUE);
	text->length += VALUE;
}

static void queue_set(unsigned int key)
{
	append(&requests, "set %u 0 0 %d\r\n", key, VALUE);
	append_value(&requests, key);
	append(&requests, "\r\n");
	append(&answers, "STORED\r\n");
}

static void queue_get(unsigned int key)
{
	append(&requests, "get %u\r\n", key);
	append(&answers, "VALUE %u 0 %d\r\n", key, VALUE);
	append_value(&answers, key);
	append(&answers, "\r\nEND\r\n");
}

/* Compares as it reads, since a miss is shorter than the answer that we wait for. */
static void exchange(const struct cache *cache)
{
	char got[sizeof(answers.bytes)];
	ssize_t length;

	if (write(cache->socket, requests.bytes, requests.length) != (ssize_t)requests.length)
		die("cannot write to memcached: %m");
	for (size_t done = 0; done < answers.length; done += length) {
		length = read(cache->socket, got, answers.length - done);
		if (length <= 0 || memcmp(got, answers.bytes + done, length))
			die("memcached has lost an item");
	}
	requests.length = 0;
	answers.length = 0;
}

static void fill(const struct cache *cache, unsigned int keys)
{
	for (unsigned int key = 0; key < keys; key++) {
		queue_set(key);
		if (key % BATCH == BATCH - 1 || key == keys - 1)
			exchange(cache);
	}
	kill(cache->server.pid, SIGSTOP);
}

static int64_t serve(struct cache *cache, unsigned int keys)
{
	int64_t start = now();

	kill(cache->server.pid, SIGCONT);
	for (unsigned int i = 1; i <= REQUESTS; i++) {
		unsigned int key = rand_r(&cache->seed) % keys;

		if (i % SET_EVERY)
			queue_get(key);
		else
			queue_set(key);
		if (i % BATCH == 0)
			exchange(cache);
	}
	kill(cache->server.pid, SIGSTOP);
	return now() - start;
}

static void time_requests(struct trial *trial)
{
	unsigned int keys = trial->size / 2 / VALUE, i;
	struct cache caches[NR_STORES];

	if (trial->size < MIN_SIZE || trial->size % HUGE_PAGE)
		die("memcached needs a multiple of 2M that is at least %luM", MIN_SIZE / MIB);
	for (i = 0; i < trial->nr_contestants; i++) {
		empty_file(&trial->contestants[i]);
		caches[i] = start_cache(trial, &trial->contestants[i].store);
		fill(&caches[i], keys);
	}
	for (unsigned int round = 0; round < trial->rounds; round++)
		for (i = 0; i < trial->nr_contestants; i++)
			report_time(trial, "memcached", trial->contestants[i].store.name,
				    serve(&caches[i], keys));
	for (i = 0; i < trial->nr_contestants; i++)
		stop_cache(&caches[i], &trial->contestants[i].store);
}

BENCHMARK("memcached", time_requests);
