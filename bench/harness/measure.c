// SPDX-License-Identifier: MIT
/* Clocks, processes and failure, for the benchmarks and the demo. */
#include <cpuid.h>
#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "installed.h"
#include "measure.h"

#define CPUID_HYPERVISOR	0x40000000
#define TICK_MICROSECONDS	4000

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void unable(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	exit(BENCH_EXIT_UNABLE);
}

void progress(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	/* A serial line would go on interrupting whatever is measured next. */
	tcdrain(STDERR_FILENO);
}

/* In nanoseconds, which under `tools/vm --count` are instructions. */
int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Of all threads of this process. */
long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* Whether QEMU is translating our instructions. */
bool is_emulated(void)
{
	unsigned int leaves, name[3];

	__cpuid(CPUID_HYPERVISOR, leaves, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof(name));
}

/* The amount on the line "@field: N kB" of @path. */
size_t proc_bytes(const char *path, const char *field)
{
	FILE *file = fopen(path, "re");
	size_t length = strlen(field);
	char line[256];

	if (!file)
		die("cannot open %s: %m", path);
	do {
		if (!fgets(line, sizeof(line), file))
			die("%s has no %s", path, field);
	} while (strncmp(line, field, length) || line[length] != ':');
	fclose(file);
	return strtoul(line + length + 1, NULL, 10) * KIB;
}

/* The page tables of this process, of every level but the top one. */
size_t own_table_bytes(void)
{
	return proc_bytes("/proc/self/status", "VmPTE");
}

/* Sleep while other processes, and the kernel, finish what they have begun. */
void process_settle(void)
{
	unsigned int chance;

	now();
	/* At random, or a timer tick may land on the same spot in every sample. */
	if (getrandom(&chance, sizeof(chance), 0) < 0)
		die("cannot get a random number: %m");
	usleep(TICK_MICROSECONDS + chance % TICK_MICROSECONDS);
}

/* End with @parent, however that ends, so that no orphan holds on to memory. */
void process_follow(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
}

/*
 * fork(), for a child that is about to be measured. The child takes the faults on
 * its own code and data now, and lets the kernel clear up after its predecessor.
 */
pid_t process_start(void)
{
	pid_t pid, parent = getpid();

	fflush(stdout);
	pid = fork();
	if (pid < 0)
		die("cannot fork: %m");
	if (pid)
		return pid;

	process_follow(parent);
	if (mlockall(MCL_CURRENT))
		unable("cannot lock a process in memory: %m; raise 'ulimit -l' to 8192");
	process_settle();
	return 0;
}

/* A child that fails takes us with it. */
void process_wait(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) < 0)
		die("cannot wait for process %d: %m", pid);
	if (WIFSIGNALED(status))
		die("process %d was killed: %s", pid, strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		exit(WEXITSTATUS(status));
}
