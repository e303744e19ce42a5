/* SPDX-License-Identifier: MIT */
/* A PostgreSQL server whose shared buffers hold one table, "wide", with an index on its "id". */
#ifndef BENCH_CLUSTER_H
#define BENCH_CLUSTER_H

#include "bench.h"
#include "program.h"

/* In a mount namespace of our own, so that nothing is left to clear up. */
#define STAGE		"/dev/shm"
#define PROGRAMS	STAGE "/apps/bin/"
#define DATA		STAGE "/data"

/* A row fills a block, and its "id" counts from 1. */
size_t table_rows(const struct trial *trial);

/* Call @measure for each way to give a server its memory, while such a server runs. */
void with_each_server(const struct trial *trial,
		      void (*measure)(const struct trial *trial, const struct store *store));

struct program session_start(void);
size_t session_ask(struct program *session, const char *query);

#endif
