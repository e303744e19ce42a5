// SPDX-License-Identifier: MIT
/*
 * The process that says so if the command of `morsel run` ends without having used a morsel. It
 * is no child of the command, and ends with the command or at the first use. If it cannot be sure,
 * or cannot be started, it says nothing.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "../preload/watch.h"
#include "cli.h"

static struct watch *watch;
static int segment;

/* Whether the file @name in /proc/@pid has this among its strings, or any if @wanted is NULL. */
static bool has_string(const char *pid, const char *name, const char *wanted)
{
	char path[PATH_MAX], *string = NULL;
	bool found = false;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%s/%s", pid, name);
	file = fopen(path, "re");
	if (!file)
		return false;
	while (!found && getdelim(&string, &size, '\0', file) > 0)
		found = !wanted || !strcmp(string, wanted);
	free(string);
	fclose(file);
	return found;
}

/* In the middle of execve() a process has a program, but no arguments or environment yet. */
static bool may_have_variable(const char *pid, const char *variable)
{
	char path[PATH_MAX], byte;

	snprintf(path, sizeof(path), "/proc/%s/exe", pid);
	if (readlink(path, &byte, 1) < 0)
		return false;
	return !has_string(pid, "cmdline", NULL) || has_string(pid, "environ", variable);
}

/* Finds the descendants that have not loaded the preload library, or not yet. */
static bool others_have_variable(void)
{
	DIR *processes = opendir("/proc");
	struct dirent *entry;
	bool found = false;
	char variable[64];

	if (!processes)
		return true;
	snprintf(variable, sizeof(variable), PRELOAD_WATCH "=%d", segment);
	while (!found && (entry = readdir(processes))) {
		pid_t pid = atoi(entry->d_name);

		found = pid && pid != watch->command && may_have_variable(entry->d_name, variable);
	}
	closedir(processes);
	return found;
}

/* Finds those that have loaded it, even if they have written over their environment. */
static bool others_have_segment(enum watch_state state)
{
	struct shmid_ds status;

	return shmctl(segment, IPC_STAT, &status) ||
	       status.shm_nattch > 1U + (state == WATCH_EXITING);
}

/* One may still use a morsel. It may also pass from one kind to the other while we look. */
static bool has_descendants(enum watch_state state)
{
	return others_have_segment(state) || others_have_variable() || others_have_segment(state);
}

static void explain(const char *name, bool has_heap)
{
	if (!watch->has_library)
		note("%s did not load the preload library, so 'morsel run' gave it no morsel; "
		     "static and set-user-ID programs ignore LD_PRELOAD", name);
	else if (has_heap)
		note("%s has ended without mapping a morsel; for smaller mappings to go on the "
		     "heap, lower --min-size", name);
	else
		note("%s has ended without mapping a morsel; to put its private memory on one, "
		     "add --heap", name);
}

/* Standard input is a pidfd of the command. */
static void *await_command(void *unused)
{
	struct pollfd command = { .fd = STDIN_FILENO, .events = POLLIN };

	if (poll(&command, 1, -1) > 0)
		watch_report_end(watch, WATCH_ENDED);
	return NULL;
}

static void watch_command(const char *name, bool has_heap, int pidfd)
{
	enum watch_state state;
	pthread_t thread;

	/* Hold nothing of the command's but its standard error, and get none of its signals. */
	if (setsid() < 0 || chdir("/") || dup2(pidfd, STDIN_FILENO) < 0 || close(STDOUT_FILENO))
		return;
	closefrom(STDERR_FILENO + 1);
	if (pthread_create(&thread, NULL, await_command, NULL))
		return;

	while ((state = watch->state) == WATCH_RUNNING)
		watch_wait(watch, WATCH_RUNNING, NULL);
	if (state != WATCH_OVER && !has_descendants(state) && watch->state != WATCH_OVER)
		explain(name, has_heap);
}

/* Anybody may write to it, as a descendant may change its user. That can only affect the note. */
static bool create_segment(void)
{
	void *memory;

	segment = shmget(IPC_PRIVATE, sizeof(*watch), 0666);
	if (segment < 0)
		return false;
	memory = shmat(segment, NULL, 0);
	/* It goes with its last process. Until then, Linux lets others attach it. */
	shmctl(segment, IPC_RMID, NULL);
	if (memory == (void *)-1)
		return false;
	watch = memory;
	watch->magic = WATCH_MAGIC;
	watch->command = getpid();
	return true;
}

/* Then the watcher would become the command's child, which that does not expect. */
static bool adopts_orphans(void)
{
	int is_subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

/* For the command @name, which this process is about to become. */
void start_watcher(const char *name, bool has_heap)
{
	char id[16];
	pid_t child;
	int pidfd;

	/* An outer `morsel run` speaks for this command too. */
	if (getenv(PRELOAD_WATCH) || adopts_orphans() || !create_segment())
		return;
	pidfd = syscall(SYS_pidfd_open, (long)getpid(), 0L);
	if (pidfd < 0)
		return;
	child = fork();
	if (!child) {
		if (!fork()) {
			watch_command(name, has_heap, pidfd);
			watch_finish(watch);
		}
		_exit(EXIT_SUCCESS);
	}
	close(pidfd);
	if (child < 0)
		return;
	waitpid(child, NULL, 0);
	snprintf(id, sizeof(id), "%d", segment);
	setenv(PRELOAD_WATCH, id, 1);
}

void stop_watcher(void)
{
	if (watch)
		watch_finish(watch);
}
