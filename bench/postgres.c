// SPDX-License-Identifier: MIT
/* PostgreSQL: the page tables of many backends, and the cost of backends that live briefly. */
#include "harness/cluster.h"
#include "harness/idler.h"

#define BACKENDS	20

#define CONNECTIONS	20
#define LOOKUPS		100

/* Those of the morsels that were there before the server. */
static size_t other_tables;

/* Returns the page tables of the session's backend, once it has read every block. */
static size_t scan(struct program *session, size_t blocks)
{
	static const char query[] = "SELECT pg_stat_get_xact_blocks_hit('wide'::regclass) "
				    "FROM wide HAVING count(pad) > 0";
	char path[32];

	if (session_ask(session, query) != blocks)
		die("a backend did not find the whole table in the buffers");
	snprintf(path, sizeof(path), "/proc/%zu/status",
		 session_ask(session, "SELECT pg_backend_pid()"));
	return proc_bytes(path, "VmPTE");
}

/* The tables of the morsel itself count against it. */
static void weigh_backends(const struct trial *trial, const struct store *store)
{
	struct program sessions[BACKENDS];
	struct morsel_counters module;
	size_t bytes = 0;

	for (int i = 0; i < BACKENDS; i++) {
		sessions[i] = session_start();
		bytes += scan(&sessions[i], table_rows(trial));
	}
	module = module_counters();
	if (store->kind == MORSELFS)
		bytes += (module.tables + module.mirror_tables - other_tables) * SMALL_PAGE;
	report_bytes(trial, "postgres-tables", store->name, bytes);

	for (int i = 0; i < BACKENDS; i++)
		program_finish(&sessions[i]);
}

/* From the start of the client until the last backend has gone. Every contestant has the seed. */
static int64_t time_connections(const struct trial *trial, unsigned int seed)
{
	int64_t start = busy_now(), time;
	struct program client;

	client = program_start(NOBODY, PROGRAMS "pgbench --no-vacuum --connect --transactions=%d "
			       "--random-seed=%u --file=- -h " DATA " postgres 2>&1", CONNECTIONS,
			       seed);
	for (int i = 0; i < LOOKUPS; i++)
		fprintf(client.input, "\\set id random(1, %zu)\n"
			"SELECT length(pad) FROM wide WHERE id = :id \\gset\n", table_rows(trial));
	program_finish(&client);
	time = busy_now() - start;
	return time + background_work();
}

static void connect_often(const struct trial *trial, const struct store *store)
{
	idler_start();
	/* The first round reads the programs and the catalogues. */
	time_connections(trial, 0);
	for (unsigned int round = 1; round <= trial->rounds; round++)
		report_time(trial, "postgres-connections", store->name,
			    time_connections(trial, round) / CONNECTIONS);
	idler_stop();
}

static void postgres_tables(struct trial *trial)
{
	struct morsel_counters module = module_counters();

	other_tables = module.tables + module.mirror_tables;
	with_each_server(trial, weigh_backends);
}

static void postgres_connections(struct trial *trial)
{
	if (!trial->counted)
		unable("postgres-connections needs -c");
	with_each_server(trial, connect_often);
}

BENCHMARK("postgres", postgres_tables);
BENCHMARK("postgres-connections", postgres_connections);
