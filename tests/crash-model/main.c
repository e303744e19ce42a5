// SPDX-License-Identifier: MIT
/*
 * The proof that a store survives a crash, and that this proof can fail.
 *
 * First every scenario is crashed under both cache models. Then each flush and fence in
 * the source is left out in turn, and some crash must show it.
 *
 * SEED chooses the samples. V=1 prints each scenario and each site. THOROUGH=1 also makes
 * sure that nothing notices the sites that are listed as needless.
 */
#include <sanitizer/asan_interface.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pick.h"
#include "replay.h"
#include "scenarios.h"
#include "sites.h"

#define TIMEOUT_SECONDS	300

/* No crash shows that one of these is missing, if it is the only one. */
static const char * const needless[] = {
	/* An absent table that is still zero on the device reads the same as a sentinel. */
	"flush 1 of morsel_spare_renew",
	"fence 1 of morsel_spare_renew",
	/* A dead record stays dead until "died" is cleared, after "born" and in the same line. */
	"fence 2 of morsel_media_change",
	/* relocate() fences before any record is used again. */
	"fence 2 of recover_items",
	/* An entry that is lost from a new huge leaf is the hole that it was before. */
	"fence 1 of morsel_node_fill_leaf",
	/* The fence for the new leaf table covers the copies too. */
	"fence 1 of leaf_copy",
};

static u64 seed = 1;
static bool verbose;

/* Its reports must not pass for a check that fails; and each recovery allocates. */
const char *__asan_default_options(void)
{
	return "exitcode=2:quarantine_size_mb=4:malloc_context_size=0";
}

static bool is_set(const char *variable)
{
	return getenv(variable) && *getenv(variable);
}

static void run_scenario(const struct scenario *scenario)
{
	unsigned int variant = 0;
	char name[128];
	bool more = false;

	sites.scenario = scenario - scenarios;
	check(sites.scenario < 64, "too many scenarios for a site's mask");
	pick_seed(seed);
	do {
		snprintf(name, sizeof(name), "SEED=%llu: %s %u under %s", seed, scenario->name,
			 variant, device.must_flush ? "ADR" : "eADR");
		strcpy(check_context, name);
		session_begin();
		if (scenario->run)
			scenario->run();
		else
			more = scenario->run_variant(variant++);
		session_end(name, scenario->crash_again);
	} while (more);
	*check_context = 0;
}

static void print_tally(const char *what, const struct tally *tally)
{
	printf("%-20s %7llu crash points (%llu sampled), %llu states, %llu of them distinct\n",
	       what, tally->points, tally->sampled, tally->states, tally->recovered);
}

static void prove(bool must_flush)
{
	const struct tally *tally = tallies[must_flush];
	const struct scenario *scenario;

	device.must_flush = must_flush;
	for (scenario = scenarios; scenario->name; scenario++) {
		u64 before = tally[0].recovered + tally[1].recovered;

		run_scenario(scenario);
		if (verbose)
			printf("  %-24s %llu\n", scenario->name,
			       tally[0].recovered + tally[1].recovered - before);
	}
	print_tally(must_flush ? "ADR" : "eADR", &tally[0]);
	print_tally("  during recovery", &tally[1]);
}

/* In a process of its own, as a check that fails ends it. */
static bool is_noticed(struct site *site)
{
	const struct scenario *scenario;
	pid_t child = fork();
	int status;

	check(child >= 0, "cannot fork: %s", strerror(errno));
	if (!child) {
		alarm(TIMEOUT_SECONDS);
		if (!verbose)
			close(STDERR_FILENO);
		sites.dropped = site;
		for (scenario = scenarios; scenario->name; scenario++)
			if (site->scenarios >> (scenario - scenarios) & 1)
				run_scenario(scenario);
		_exit(EXIT_SUCCESS);
	}
	check(waitpid(child, &status, 0) == child, "cannot wait: %s", strerror(errno));
	check(WIFEXITED(status) && WEXITSTATUS(status) <= EXIT_FAILURE,
	      "without %s the test itself breaks; V=1 shows how", site_name(site));
	return status;
}

static bool is_needless(const struct site *site)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(needless); i++)
		if (!strcmp(needless[i], site_name(site)))
			return true;
	return false;
}

static bool drop_each_site(void)
{
	unsigned int listed = 0, failed = 0;
	struct site *site;

	for (site = sites.at; site < sites.at + sites.count; site++) {
		bool is_listed = is_needless(site);

		listed += is_listed;
		if (is_listed && !is_set("THOROUGH"))
			continue;
		if (verbose)
			printf("Without %s:\n", site_name(site));
		if (is_noticed(site) != is_listed)
			continue;
		printf("FAIL %s %s\n", site_name(site),
		       is_listed ? "is needed; take it off the list in " __FILE__ :
				   "is not missed; add a scenario, or list it in " __FILE__);
		failed++;
	}
	check(listed == ARRAY_SIZE(needless), "a site that is listed as needless is gone");
	printf("%u flushes and fences: %u missed when left out, %u needless, %u failed\n",
	       sites.count, sites.count - listed - failed, listed, failed);
	return !failed;
}

int main(void)
{
	setlinebuf(stdout);
	alarm(TIMEOUT_SECONDS);
	if (is_set("SEED"))
		seed = check_seed(getenv("SEED"));
	verbose = is_set("V");
	prove(false);
	prove(true);
	return drop_each_site() ? EXIT_SUCCESS : EXIT_FAILURE;
}
