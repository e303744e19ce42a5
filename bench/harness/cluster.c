// SPDX-License-Identifier: MIT
/*
 * A PostgreSQL server for each contestant. The buffers are anonymous memory, so a contestant here
 * is the way to get the kind of memory that its store has; "tmpfs" is the stock server.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster.h"
#include "recipe.h"

#define BLOCK		(8 * KIB)
#define CATALOG_BLOCKS	512
#define ROWS_PER_INDEX_BLOCK	256

#define STORE		STAGE "/store"
#define ANONYMOUS_HUGE	"/sys/kernel/mm/transparent_hugepage/shmem_enabled"

static void (*measure_server)(const struct trial *trial, const struct store *store);

/* Read the first line of @path that has @text. */
static bool find_line(const char *path, const char *text, char *line, size_t size)
{
	FILE *file = fopen(path, "re");
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(line, size, file))
		found = strstr(line, text);
	fclose(file);
	return found;
}

/* Set whether shared anonymous memory has huge pages, and return the old setting. */
static char *swap_huge_setting(const char *setting)
{
	char line[128], *old;
	FILE *file;

	if (!find_line(ANONYMOUS_HUGE, "[", line, sizeof(line)) ||
	    sscanf(strchr(line, '['), "[%m[^]]", &old) != 1)
		die("cannot read %s", ANONYMOUS_HUGE);
	file = fopen(ANONYMOUS_HUGE, "we");
	if (!file || fputs(setting, file) < 0 || fclose(file))
		die("cannot write %s: %m", ANONYMOUS_HUGE);
	return old;
}

size_t table_rows(const struct trial *trial)
{
	size_t blocks = trial->size / BLOCK - CATALOG_BLOCKS;

	return blocks - blocks / ROWS_PER_INDEX_BLOCK;
}

/* A row to a block: reading it touches both pages of the block, and takes little time. */
static void create_cluster(const struct trial *trial)
{
	struct program program;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		die("cannot enter a mount namespace: %m");
	program = program_start(ROOT, "\"$BUILD/../tests/apps/stage\" " STAGE);
	program_finish(&program);
	if (mkdir(STORE, 0755))
		die("cannot create %s: %m", STORE);

	program = program_start(NOBODY, PROGRAMS "postgres --single -D " DATA
				" -c wal_level=minimal -c max_wal_senders=0 -c exit_on_error=on"
				" -c log_min_messages=fatal postgres");
	fprintf(program.input,
		"CREATE EXTENSION pg_prewarm;"
		"CREATE TABLE wide (id int, pad char(500) DEFAULT '') WITH (fillfactor = 10);"
		"COPY wide (id) FROM PROGRAM 'seq %zu' WITH (FREEZE);"
		"CREATE UNIQUE INDEX ids ON wide (id); ANALYZE wide;\n", table_rows(trial));
	program_finish(&program);
}

static struct program start_server(const struct trial *trial, enum store_kind kind)
{
	struct program server;
	char line[256];

	server = program_start(NOBODY, "%s " PROGRAMS "postgres -D " DATA
			       " -c shared_buffers=%zukB -c huge_pages=%s -c autovacuum=off"
			       " -c max_parallel_workers_per_gather=0 -c log_min_messages=fatal",
			       kind == MORSELFS ? STAGE "/bin/morsel run -s " STORE : "",
			       trial->size / KIB, kind == HUGETLBFS ? "on" : "off");
	while (!find_line(DATA "/postmaster.pid", "ready", line, sizeof(line)))
		program_pause(&server);
	return server;
}

struct program session_start(void)
{
	return program_start(NOBODY, PROGRAMS "psql -XAt -v ON_ERROR_STOP=1 -h " DATA " postgres");
}

size_t session_ask(struct program *session, const char *query)
{
	size_t answer;

	fprintf(session->input, "%s;\n", query);
	if (fflush(session->input) || fscanf(session->output, "%zu", &answer) != 1)
		die("PostgreSQL has no answer to: %s", query);
	return answer;
}

/* A scan alone would keep to a small ring of the buffers. */
static void fill_buffers(size_t blocks)
{
	struct program session = session_start();

	if (session_ask(&session, "SELECT pg_prewarm('wide')") != blocks)
		die("the table does not have %zu blocks", blocks);
	session_ask(&session, "SELECT pg_prewarm('ids')");
	program_finish(&session);
}

static void serve(const struct trial *trial, const struct store *store)
{
	struct program server = start_server(trial, store->kind);

	fill_buffers(table_rows(trial));
	measure_server(trial, store);
	program_stop(&server, SIGTERM);
}

/* The server's user cannot follow our descriptor to the store. */
static void serve_from_store(const struct trial *trial, const struct store *store)
{
	if (move_mount(store->root, "", AT_FDCWD, STORE, MOVE_MOUNT_F_EMPTY_PATH))
		die("cannot mount %s: %m", STORE);
	serve(trial, store);
	umount2(STORE, MNT_DETACH);
}

/* The setting is the whole machine's, so no signal or failure may keep it from going back. */
static void serve_transparent(const struct trial *trial, const struct store *store)
{
	sigset_t all, before;
	siginfo_t outcome;
	char *setting;
	pid_t pid;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	setting = swap_huge_setting("always");
	pid = process_start();
	if (!pid) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		serve(trial, store);
		exit(EXIT_SUCCESS);
	}
	waitid(P_PID, pid, &outcome, WEXITED | WNOWAIT);
	free(swap_huge_setting(setting));
	free(setting);
	sigprocmask(SIG_SETMASK, &before, NULL);
	process_wait(pid);
}

/* The pool has room for the buffers, but not for what the server keeps beside them. */
static void serve_reserved(const struct trial *trial, const struct store *store)
{
	struct store more = store_mount(HUGETLBFS, trial->size / 8 + 32 * MIB);

	serve(trial, store);
	store_unmount(&more);
}

static void serve_as_fits(const struct trial *trial, const struct store *store)
{
	if (store->kind == MORSELFS)
		serve_from_store(trial, store);
	else if (store->kind == TMPFS_HUGE)
		serve_transparent(trial, store);
	else if (store->kind == HUGETLBFS)
		serve_reserved(trial, store);
	else
		serve(trial, store);
}

void with_each_server(const struct trial *trial,
		      void (*measure)(const struct trial *trial, const struct store *store))
{
	if (trial->size / BLOCK < 2 * CATALOG_BLOCKS)
		die("postgres needs a size of at least %luM", 2 * CATALOG_BLOCKS * BLOCK / MIB);
	create_cluster(trial);
	measure_server = measure;
	with_each_setting(trial, trial->size, serve_as_fits);
	umount2(STAGE, MNT_DETACH);
}
