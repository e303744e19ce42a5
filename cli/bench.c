// SPDX-License-Identifier: MIT
/* morsel bench: choosing benchmarks, and running the program that takes their samples. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../bench/harness/installed.h"
#include "cli.h"

#define MIB		(UINT64_C(1) << 20)
#define SIZE_STEP	(2 * MIB)
#define MAX_SIZE	(MIB << 20)
#define MAX_ROUNDS	1000

#define ONLY_IN_TREE	"; 'make bench' in the source tree runs it in a guest"

struct benchmark {
	const char *name;
	/* At most so many times its size in the store, and as much again in other memory. */
	unsigned int copies;
	uint64_t min_size, max_size;	/* zero is no bound */
	const char *excuse;		/* why it never runs here */
};

static const struct benchmark benchmarks[] = {
	{ "attach", .copies = 1 },
	{ "private", .copies = 1 },
	{ "private-rewrite", .copies = 2, .max_size = 64 * MIB },
	{ "populate", .copies = 1 },
	{ "tables", .copies = 1 },
	{ "transfer", .copies = 5, .max_size = 32 * MIB },
	{ "snapshot", .copies = 2 },
	{ "snapshot-rewrite", .copies = 2 },
	{ "after-punch", .copies = 1, .min_size = 4 * MIB },
	{ "scaling-batches", .copies = 1, .min_size = 32 * MIB },
	{ "scaling-copies", .copies = 2, .min_size = 4 * MIB, .max_size = 64 * MIB },
	{ "recycle", .copies = 1, .min_size = 32 * MIB },
	{ "recycle-remote", .copies = 1, .min_size = 32 * MIB },
	{ "recycle-sequential", .copies = 1, .min_size = 32 * MIB },
	{ "recycle-sequential-remote", .copies = 1, .min_size = 32 * MIB },
	{ "small-files", .copies = 5 * 1024, .max_size = 32 << 10 },
	{ "revoke", .copies = 1 },
	{ "revoke-holders", .copies = 1 },
	{ "lower", .copies = 1 },
	{ "protect", .copies = 1 },
	{ "grant-attach", .copies = 1 },
	{ "huge-populate", .copies = 1 },
	{ "huge-attach", .copies = 1 },
	{ "stall", .excuse = "it takes a real-time priority" ONLY_IN_TREE },
	{ "snapshot-flat", .excuse = "it counts instructions" ONLY_IN_TREE },
	{ "snapshot-first-write", .excuse = "it counts instructions" ONLY_IN_TREE },
	{ "snapshot-mappers", .excuse = "it counts instructions" ONLY_IN_TREE },
	{ "postgres", .excuse = "it starts a server and changes kernel settings" ONLY_IN_TREE },
	{ "memcached", .excuse = "it starts a server" ONLY_IN_TREE },
	{ "redis", .excuse = "it starts a server" ONLY_IN_TREE },
	{ "load", .excuse = "it needs torch" ONLY_IN_TREE },
	{ "workers", .excuse = "it needs torch" ONLY_IN_TREE },
	{ "clones", .excuse = "it starts virtual machines" ONLY_IN_TREE },
	{ "btree", .excuse = "it overwrites a disk" ONLY_IN_TREE },
	{ "dax", .excuse = "it formats an NVDIMM" ONLY_IN_TREE },
	{ "contiguity", .excuse = "it mounts stores" ONLY_IN_TREE },
	{ "translation", .excuse = "it mounts stores" ONLY_IN_TREE },
};

struct outcome {
	bool is_wanted, has_failed;
	char reason[512];	/* why rows are missing, if any are */
};

struct session {
	const char *store, *tmpfs;
	char program[PATH_MAX];
	uint64_t size;
	unsigned int rounds;
	bool is_emulated, has_rows;
	struct outcome outcomes[ARRAY_SIZE(benchmarks)];
};

#define explain(outcome, ...)	snprintf((outcome)->reason, sizeof((outcome)->reason), __VA_ARGS__)

static void choose(struct session *session, const char *name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		if (!strcasecmp(name, benchmarks[i].name)) {
			session->outcomes[i].is_wanted = true;
			return;
		}
	}
	usage_error("there is no benchmark '%s'", name);
}

static void parse_options(int argc, char **argv, struct session *session)
{
	static const struct option options[] = {
		{ "rounds", required_argument, NULL, 'r' },
		{ "size", required_argument, NULL, 's' },
		{ "tmpfs", required_argument, NULL, 't' },
		OPTION_JSON, OPTION_HELP, {}
	};
	int option;
	size_t i;

	while ((option = next_option(argc, argv, "r:s:t:" COMMON_SHORT_OPTIONS, options)) != -1) {
		if (option == 'r')
			session->rounds = parse_count("--rounds", optarg, MAX_ROUNDS);
		else if (option == 's')
			session->size = parse_bytes("--size", optarg);
		else
			session->tmpfs = optarg;
	}
	if (!session->size || session->size % SIZE_STEP || session->size > MAX_SIZE)
		usage_error("--size: give a multiple of 2M up to 1T, such as 64M or 1G");
	if (optind == argc)
		usage_error("bench needs a STORE: a directory on morselfs to work in");
	session->store = argv[optind++];
	for (i = 0; i < ARRAY_SIZE(benchmarks); i++)
		session->outcomes[i].is_wanted = optind == argc;
	while (optind < argc)
		choose(session, argv[optind++]);
}

/* Check @path, and tell the program of it, or that there is none. Returns the exit status. */
static int use_directory(const char *variable, const char *path, int backend)
{
	if (!path)
		return unsetenv(variable);
	if (check_directory(path, backend))
		return EXIT_FAILURE;
	return setenv(variable, path, 1) ? fail("out of memory") : EXIT_SUCCESS;
}

/* Of a filesystem that has a limit. */
static uint64_t free_bytes(const char *path)
{
	struct statvfs store;

	return path && !statvfs(path, &store) && store.f_blocks ? store.f_bavail * store.f_bsize :
	       UINT64_MAX;
}

/* Others may be using the store and the machine, so we leave them half of what is free. */
static bool fits(struct outcome *outcome, uint64_t needed, uint64_t available, const char *where)
{
	if (needed > available / 2)
		explain(outcome, "it needs %s %s, over half of the %s free; make room, or lower "
			"--size", size_text(needed), where, size_text(available));
	return needed <= available / 2;
}

static bool has_room(const struct session *session, struct outcome *outcome, uint64_t bytes)
{
	static const char *const fields[] = { "MemAvailable", NULL };
	uint64_t memory = UINT64_MAX;

	read_amounts("/proc/meminfo", fields, &memory);
	return fits(outcome, bytes, free_bytes(session->store), "in the store") &&
	       fits(outcome, bytes, free_bytes(session->tmpfs), "on the tmpfs") &&
	       fits(outcome, 2 * bytes, memory, "of memory");
}

/* As fork(). The program ends when we do. */
static pid_t start_program(const struct session *session, const char *name, uint64_t size,
			   FILE *output, FILE *errors)
{
	char size_argument[24], name_argument[48];
	pid_t parent = getpid(), child = fork();

	if (child)
		return child;
	snprintf(size_argument, sizeof(size_argument), "%" PRIu64, size);
	snprintf(name_argument, sizeof(name_argument), "%s:%u", name, session->rounds);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
	    dup2(fileno(output), STDOUT_FILENO) < 0 || dup2(fileno(errors), STDERR_FILENO) < 0)
		_exit(EXIT_FAILURE);
	execl(session->program, "bench", "-smorselfs", "-stmpfs", size_argument, name_argument,
	      NULL);
	fprintf(stderr, "bench: cannot run " BENCH_PROGRAM ": %m\n");
	_exit(EXIT_FAILURE);
}

static void read_results(struct session *session, struct outcome *outcome, int status,
			 FILE *output, FILE *errors)
{
	char line[sizeof(outcome->reason)];

	rewind(errors);
	while (fgets(line, sizeof(line), errors))
		sscanf(line, "bench: %500[^\n]", outcome->reason);
	outcome->has_failed = status && WEXITSTATUS(status) != BENCH_EXIT_UNABLE;
	if (WIFSIGNALED(status))
		explain(outcome, "it was killed: %s", strsignal(WTERMSIG(status)));
	if (status && !*outcome->reason)
		explain(outcome, "it ended with status %d", WEXITSTATUS(status));
	if (status)
		return;

	rewind(output);
	while (!outcome->has_failed && fgets(line, sizeof(line), output))
		outcome->has_failed = !add_sample(line, &session->is_emulated);
	if (outcome->has_failed || !print_figures(false)) {
		outcome->has_failed = true;
		explain(outcome, BENCH_PROGRAM " printed no samples that fit; install it again");
	} else {
		session->has_rows = true;
	}
	drop_samples();
}

/* Files, as reading a pipe would wake us in the middle of a measurement. */
static FILE *open_scratch(void)
{
	return fdopen(memfd_create("bench", MFD_CLOEXEC), "r");
}

static void measure(struct session *session, struct outcome *outcome, const char *name,
		    uint64_t size)
{
	FILE *output = open_scratch(), *errors = open_scratch();
	pid_t child = output && errors ? start_program(session, name, size, output, errors) : -1;
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0) {
		outcome->has_failed = true;
		explain(outcome, "cannot start it: %s", strerror(errno));
	} else {
		read_results(session, outcome, status, output, errors);
	}
	if (output)
		fclose(output);
	if (errors)
		fclose(errors);
}

static void run_benchmark(struct session *session, const struct benchmark *benchmark,
			  struct outcome *outcome)
{
	uint64_t size = MIN(MAX(session->size, benchmark->min_size),
			    benchmark->max_size ?: MAX_SIZE);

	fflush(stdout);
	if (benchmark->excuse)
		explain(outcome, "%s", benchmark->excuse);
	else if (has_room(session, outcome, benchmark->copies * size))
		measure(session, outcome, benchmark->name, size);
}

/* Returns the exit status. */
static int print_missing(const struct session *session)
{
	int status = EXIT_SUCCESS;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		const struct outcome *outcome = &session->outcomes[i];
		const char *word = outcome->has_failed ? "failed" : "skipped";

		if (!*outcome->reason)
			continue;
		if (outcome->has_failed)
			status = EXIT_FAILURE;
		if (want_json) {
			json_open(NULL, '{');
			json_string("benchmark", benchmarks[i].name);
			json_string("status", word);
			json_string("reason", outcome->reason);
			json_close('}');
		} else {
			printf("%s %s: ", word, benchmarks[i].name);
			print_safely(stdout, outcome->reason);
			putchar('\n');
		}
	}
	return status;
}

static int run_bench(int argc, char **argv)
{
	static struct session session = { .size = 256 * MIB, .rounds = 5 };
	int status;
	size_t i;

	parse_options(argc, argv, &session);
	if (module_is_missing())
		return fail_library();
	if (use_directory(BENCH_STORE, session.store, MORSEL_BACKEND_MORSELFS) ||
	    use_directory(BENCH_TMPFS, session.tmpfs, MORSEL_BACKEND_TMPFS) ||
	    find_installed(BENCH_PROGRAM, X_OK, session.program))
		return EXIT_FAILURE;
	/* If our parent ignores it, nobody could wait for a child. */
	signal(SIGCHLD, SIG_DFL);

	if (want_json) {
		json_open(NULL, '{');
		json_string("store", session.store);
		json_string("tmpfs", session.tmpfs);
		json_number("rounds", session.rounds);
		json_open("rows", '[');
	}
	for (i = 0; i < ARRAY_SIZE(benchmarks); i++)
		if (session.outcomes[i].is_wanted)
			run_benchmark(&session, &benchmarks[i], &session.outcomes[i]);
	if (want_json) {
		json_close(']');
		json_bool("emulated", session.is_emulated);
		json_open("missing", '[');
	} else if (session.has_rows) {
		printf("\nWall time%s, the median of %u round%s. Above a ratio of 1, morselfs is "
		       "better.\n'noise' is a difference of two times that chance could explain.\n",
		       session.is_emulated ? " under emulation" : "", session.rounds,
		       session.rounds == 1 ? "" : "s");
	}
	status = print_missing(&session);
	if (want_json) {
		json_close(']');
		json_close('}');
	}
	return session.has_rows ? status : fail("no benchmark has run");
}

const struct command bench_command = {
	.name = "bench",
	.operands = "STORE [BENCHMARK...]",
	.summary = "Measure morselfs on this machine, beside tmpfs and fork",
	.details =
	"It prints wall times, and their ratios to baselines of the same run. It works in files\n"
	"without names in the directory STORE, and in its own memory. It mounts nothing, changes\n"
	"no setting and needs no root. What cannot run says why.\n\n"
	"The benchmarks, by default all, are attach, private, private-rewrite, populate,\n"
	"tables, transfer, snapshot, snapshot-rewrite, after-punch, scaling-batches,\n"
	"scaling-copies, recycle, recycle-remote, recycle-sequential, recycle-sequential-remote,\n"
	"small-files, revoke, revoke-holders, lower, protect, grant-attach, huge-populate and\n"
	"huge-attach.\n\n"
	"  -s, --size SIZE        of the memory that is measured; a multiple of 2M (256M)\n"
	"  -r, --rounds COUNT     the samples of which a figure is the median (5)\n"
	"  -t, --tmpfs DIRECTORY  compare with this tmpfs, such as one with huge=always, and\n"
	"                         not with memfds\n",
	.example = "morsel bench --size 1G /mnt/morsel attach snapshot",
	.run = run_bench,
};
