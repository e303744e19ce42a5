// SPDX-License-Identifier: MIT
/*
 * The whole life of a process that maps a populated file, reads every page, unmaps it and exits,
 * until the kernel has cleared up after it. Nothing is subtracted.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness/bench.h"
#include "harness/idler.h"

static int64_t time_process(const struct dataset *set)
{
	int64_t start, time;
	pid_t pid;

	fflush(stdout);
	background_work();
	start = busy_now();
	pid = fork();
	if (pid < 0)
		die("cannot fork: %m");
	if (!pid) {
		char *data = dataset_map(set, READ_WRITE, MAP_SHARED);

		dataset_read(set, data);
		dataset_unmap(set, data);
		_exit(EXIT_SUCCESS);
	}
	process_wait(pid);
	time = busy_now() - start;
	return time + background_work();
}

static void attach_process(struct trial *trial)
{
	struct contestant *who;

	if (!trial->counted)
		unable("attach-process needs -c, as wall time leaves out the background");
	idler_start();
	while ((who = next_turn(trial)))
		report_time(trial, "attach-process", who->store.name,
			    time_process(filled_file(who)));
	idler_stop();
}

BENCHMARK("attach-process", attach_process);
