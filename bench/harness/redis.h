/* SPDX-License-Identifier: MIT */
/* A Redis server with REDIS_KEYS strings of one length, and a connection to it. */
#ifndef BENCH_REDIS_H
#define BENCH_REDIS_H

#include "program.h"
#include "store.h"

#define REDIS_KEYS	(256 * 1024)

enum redis_memory { REDIS_HEAP, REDIS_STOCK, REDIS_HUGE, NR_REDIS_MEMORIES };

struct redis {
	struct program server;
	struct store files;	/* a tmpfs for its socket and what it saves */
	int socket;
	size_t value_length;
	char *request;
};

/* The values take @size bytes. */
struct redis redis_start(enum redis_memory memory, size_t size);
void redis_stop(struct redis *redis);

/* Send a line of words, and die unless the answer starts with @expected. */
void redis_tell(const struct redis *redis, const char *command, const char *expected);
void redis_set(const struct redis *redis, unsigned int key);

/* A number from INFO. */
long redis_info(const struct redis *redis, const char *field);

/* The child that is saving. */
pid_t redis_child(const struct redis *redis);

#endif
