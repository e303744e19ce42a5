// SPDX-License-Identifier: MIT
/*
 * The runner: suite [PATTERN...] runs the tests whose names match, or all; a
 * leading ! excludes. A test also fails if it runs out of time, taints the kernel,
 * or leaves a frame, a table or an attachment behind. Those on persistent memory
 * erase the device that MORSELFS_PMEM names, and must leave it sound.
 *
 * SKIPS has the patterns of the tests that may skip, and any other that does fails.
 * Without it those may that need more than a plain guest, provided that one test passes.
 *
 * The output is TAP version 13. A test's diagnostics come before its result.
 */
#include <fnmatch.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "harness.h"

#define TIMEOUT_MS	(300 * 1000)
#define EXIT_SKIP	77
#define REASON_SIZE	256

#define PLAIN_GUEST_SKIPS \
	"*@pmem kvm.* zones.* guards.* *.a_guard_* *_devices.* *.every_allocation_failure_* " \
	"heap_nodes.* heap_limits.no_store_*"

enum outcome { PASSED, FAILED, SKIPPED };

static struct test {
	char name[128];
	void (*run)(void);
	int store;
	bool is_huge;
} tests[2048];
static size_t nr_tests;
/* Shared with the test's process, which writes it before it exits with EXIT_SKIP. */
static char *skip_reason;

bool on_morselfs, on_huge, has_features;
const char *store_device;

static bool is_selected(const char *name, const char * const *patterns)
{
	bool any = false, wanted = false;

	for (; *patterns; patterns++) {
		bool excludes = **patterns == '!';
		bool matches = !fnmatch(*patterns + excludes, name, 0);

		if (excludes && matches)
			return false;
		any |= !excludes;
		wanted |= matches;
	}
	return wanted || !any;
}

/* These run once more under huge=always, or those that the pattern in HUGE matches. */
static bool also_runs_on_huge(const char *name, int store)
{
	static const char * const in_memory[] = {
		"hazards.*", "private.*", "stress.*", "stress_grants.*", "kvm.*rights*",
		"kvm.*read_only*", "kvm.*private*",
		/* These would clear gigabytes; huge_hazards.c has their like. */
		"!hazards.eviction_*", "!hazards.*_truncation",
		/* Their files are small. */
		"!hazards.a_*", NULL
	};
	/* Where Linux treats the entry of a device differently. */
	static const char * const on_pmem[] = {
		"hazards.reclaim", "hazards.migrate", "hazards.statistics", "hazards.soft_dirty",
		"private.every_*", "private.a_write_unshares_*", "stress.*", NULL
	};

	if (getenv("HUGE"))
		return !fnmatch(getenv("HUGE"), name, 0);
	return is_selected(name, store == ON_PMEM ? on_pmem : in_memory);
}

static void add_test(const char *name, void (*run)(void), int store, bool is_huge)
{
	struct test *test = &tests[nr_tests];

	CHECK(++nr_tests <= ARRAY_SIZE(tests));
	snprintf(test->name, sizeof(test->name), "%s%s%s", name, is_huge ? "@huge" : "",
		 store == ON_TMPFS ? "@tmpfs" : store == ON_PMEM ? "@pmem" : "");
	test->run = run;
	test->store = store;
	test->is_huge = is_huge;
}

void test_register(const char *file, const char *name, void (*run)(void), int stores)
{
	const char *group = strrchr(file, '/') + 1;
	char full[112];

	snprintf(full, sizeof(full), "%.*s.%s", (int)strcspn(group, "."), group, name);
	for (int store = IN_MEMORY; store <= ON_PMEM; store *= 2) {
		if (!(stores & store))
			continue;
		add_test(full, run, store, false);
		if (store != ON_TMPFS && also_runs_on_huge(full, store))
			add_test(full, run, store, true);
	}
}

void fail_at(const char *file, int line, const char *format, ...)
{
	char message[512];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	dprintf(STDOUT_FILENO, "# %s:%d: %s\n", file, line, message);
	_exit(EXIT_FAILURE);
}

void skip(const char *reason)
{
	snprintf(skip_reason, REASON_SIZE, "%s", reason);
	_exit(EXIT_SKIP);
}

long check_ok(long result, const char *call, const char *file, int line)
{
	if (result == -1)
		fail_at(file, line, "%s: %s", call, strerrorname_np(errno));
	return result;
}

void check_fails(long result, int error, const char *call, const char *file, int line)
{
	if (result != -1 || errno != error)
		fail_at(file, line, "%s: expected %s, got %s", call, strerrorname_np(error),
			result == -1 ? strerrorname_np(errno) : "success");
}

void check_equal(long value, long expected, const char *what, const char *file, int line)
{
	if (value != expected)
		fail_at(file, line, "%s is %ld, expected %ld", what, value, expected);
}

void check_range(long value, long low, long high, const char *what, const char *file, int line)
{
	if (value < low || value > high)
		fail_at(file, line, "%s is %ld, expected %ld to %ld", what, value, low, high);
}

/* The last reference to a file may be dropped by a kernel thread, a little later. */
static bool nothing_leaked(void)
{
	static const char * const gauges[] = {
		"morsels", "frames", "tables", "mirror_tables", "attachments"
	};
	int tries = PATIENCE;

	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++) {
		while (counter(gauges[i]) && --tries > 0)
			usleep(10000);
		if (counter(gauges[i])) {
			printf("# leaked %ld %s\n", counter(gauges[i]), gauges[i]);
			return false;
		}
	}
	return true;
}

static void shorten_stress(void)
{
	char seconds[16];

	sprintf(seconds, "%d", stress_seconds(4));
	OK(setenv("STRESS_SECONDS", seconds, 1));
}

/* Run the test as the leader of a process group, and end the whole group after it. */
static enum outcome run_process(const struct test *test)
{
	struct pollfd done = { .events = POLLIN };
	pid_t pid = OK(fork());
	int status;

	if (!pid) {
		OK(setpgid(0, 0));
		OK(chdir(STORE_PATH));
		if (on_huge)
			shorten_stress();
		test->run();
		_exit(EXIT_SUCCESS);
	}
	done.fd = OK(pidfd_open(pid, 0));
	if (!OK(poll(&done, 1, TIMEOUT_MS)))
		puts("# timed out");
	close(done.fd);
	kill(-pid, SIGKILL);
	OK(waitpid(pid, &status, 0));
	while (waitpid(-pid, NULL, 0) > 0)
		;

	if (WIFSIGNALED(status))
		printf("# died of SIG%s\n", sigabbrev_np(WTERMSIG(status)));
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP)
		return SKIPPED;
	return status ? FAILED : PASSED;
}

/* A frame of its last mount may still be held by something that is on its way out. */
static int open_device(void)
{
	int fd, tries = PATIENCE;

	while ((fd = open(store_device, O_RDONLY | O_EXCL)) < 0 && errno == EBUSY && --tries)
		usleep(10000);
	return fd;
}

/* Clearing is slow to begin with, or it would take more time than the tests. */
void mount_device(void)
{
	close(OK(open_device()));
	OK(mount(store_device, STORE_PATH, "morselfs", 0,
		 on_huge ? "clear_rate=4m,huge=always" : "clear_rate=4m"));
}

/* No file may be open. */
void mount_again(void)
{
	OK(chdir("/"));
	OK(umount(STORE_PATH));
	mount_device();
	OK(chdir(STORE_PATH));
}

static bool run_on_device(const char *program, const char *option)
{
	int status;
	pid_t pid;

	close(open_device());
	pid = OK(fork());
	if (!pid) {
		dup2(OK(open("/dev/null", O_WRONLY)), STDOUT_FILENO);
		OK(execlp(program, program, option, store_device, NULL));
	}
	OK(waitpid(pid, &status, 0));
	if (status)
		printf("# %s has failed\n", program);
	return !status;
}

static enum outcome run_test(const struct test *test)
{
	long taint = read_field("/proc/sys/kernel/tainted", "");
	enum outcome outcome;

	on_morselfs = test->store != ON_TMPFS;
	on_huge = test->is_huge;
	store_device = test->store == ON_PMEM ? getenv("MORSELFS_PMEM") : NULL;
	if ((on_huge || !strncmp(test->name, "huge", 4)) && !has_huge_leaves()) {
		strcpy(skip_reason, "this kernel has no huge leaves on this store");
		return SKIPPED;
	}
	if (test->store != ON_PMEM) {
		OK(mount("none", STORE_PATH, on_morselfs ? "morselfs" : "tmpfs", 0,
			 on_huge ? "huge=always" : NULL));
	} else if (store_device) {
		CHECK(run_on_device("mkfs.morselfs", "-f"));
		mount_device();
		OK(chmod(STORE_PATH, 01777));
	} else {
		strcpy(skip_reason, "needs persistent memory: tools/vm --pmem");
		return SKIPPED;
	}
	outcome = run_process(test);
	umount2(STORE_PATH, MNT_DETACH);
	rmdir(TEST_CGROUP);

	if (!nothing_leaked() || (store_device && !run_on_device("fsck.morselfs", "-n")))
		outcome = FAILED;
	if (read_field("/proc/sys/kernel/tainted", "") != taint) {
		puts("# the kernel warned");
		outcome = FAILED;
	}
	return outcome;
}

static bool may_skip(const char *name)
{
	char *patterns = strdupa(getenv("SKIPS") ?: PLAIN_GUEST_SKIPS);

	while (patterns)
		if (!fnmatch(strsep(&patterns, " "), name, 0))
			return true;
	printf("# skipped (%s), but SKIPS does not name it\n", skip_reason);
	return false;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void drop_unselected(const char * const *patterns)
{
	size_t kept = 0;

	for (size_t i = 0; i < nr_tests; i++)
		if (is_selected(tests[i].name, patterns))
			tests[kept++] = tests[i];
	nr_tests = kept;
}

static void report(size_t number, const char *name, enum outcome outcome, double seconds)
{
	if (outcome == SKIPPED)
		printf("ok %zu - %s # SKIP %s (%.1f s)\n", number, name, skip_reason, seconds);
	else
		printf("%s %zu - %s # %.1f s\n", outcome == PASSED ? "ok" : "not ok", number, name,
		       seconds);
}

int main(int argc, char **argv)
{
	int totals[3] = { 0 };

	setvbuf(stdout, NULL, _IONBF, 0);
	has_features = strcmp(getenv("FEATURES") ?: "", "none");
	drop_unselected((const char **)argv + 1);
	printf("TAP version 13\n1..%zu\n", nr_tests);

	skip_reason = (char *)OK(mmap(NULL, REASON_SIZE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, RLIM_INFINITY }));
	mkdir(STORE_PATH, 0755);
	umask(0);

	for (size_t i = 0; i < nr_tests; i++) {
		double start = now();
		enum outcome outcome = run_test(&tests[i]);

		if (outcome == SKIPPED && !may_skip(tests[i].name))
			outcome = FAILED;
		totals[outcome]++;
		report(i + 1, tests[i].name, outcome, now() - start);
	}
	printf("# %d passed, %d failed, %d skipped\n", totals[PASSED], totals[FAILED],
	       totals[SKIPPED]);
	if (totals[FAILED])
		return EXIT_FAILURE;
	if (totals[PASSED] || (totals[SKIPPED] && getenv("SKIPS")))
		return EXIT_SUCCESS;
	puts("Bail out! No test has run: check the patterns, and what the guest provides");
	return EXIT_FAILURE;
}
