// SPDX-License-Identifier: MIT
/*
 * A guest of QEMU fills its RAM under KVM and is saved, and eight clones resume from it, one after
 * another. tests/apps/firmware.S says what each then does. A shared clone has a file of its own: a
 * snapshot on morselfs, and elsewhere a copy. A private one maps the saved guest's file.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/footprint.h"
#include "harness/idler.h"
#include "harness/program.h"
#include "harness/recipe.h"

#define CLONES		8
#define TEMPLATE	"0"
#define LEAVE_RAM_OUT	"migrate_set_capability x-ignore-shared on\n"

static bool is_shared;

/* What QEMU saves beside the RAM. */
static char state[32];

/* Huge pages need the alignment as much as shared tables do. */
static struct program start_guest(const struct trial *trial, const struct store *store, int number,
				  const char *file)
{
	return program_start(ROOT, "\"$BUILD/../tests/apps/qemu\" %d "
			     "memory-backend-file,align=2M,size=%zu,mem-path=%s,share=%s %s",
			     number, trial->size, store_path(store, file),
			     !number || is_shared ? "on" : "off", number ? "-incoming defer" : "");
}

static void expect(struct program *guest, const char *expected)
{
	char line[32] = "nothing\n";

	if (!fgets(line, sizeof(line), guest->output) || strcmp(line, expected))
		die("a guest has said %.*s, and not %s", (int)strlen(line) - 1, line, expected);
}

static void end_guest(struct program *guest)
{
	fputs("quit\n", guest->input);
	program_finish(guest);
}

static void save_template(const struct trial *trial, const struct store *store)
{
	struct program origin = start_guest(trial, store, 0, TEMPLATE);

	expect(&origin, "filled\n");
	fprintf(origin.input, LEAVE_RAM_OUT "migrate \"exec:cat >%s\"\n", state);
	end_guest(&origin);
}

static char *map_file(const struct store *store, const char *name, size_t size)
{
	int fd = openat(store->root, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	char *data = fd < 0 || ftruncate(fd, size) ? MAP_FAILED :
		     mmap(NULL, size, READ_WRITE, MAP_SHARED, fd, 0);

	if (data == MAP_FAILED)
		die("cannot map a file of %s: %m", store->name);
	close(fd);
	return data;
}

static void copy_template(const struct trial *trial, const struct store *store, const char *name)
{
	struct program copier;

	/* This filesystem has no write(), and so no cp. */
	if (store->kind == HUGETLBFS) {
		char *from = map_file(store, TEMPLATE, trial->size);
		char *to = map_file(store, name, trial->size);

		memcpy(to, from, trial->size);
		munmap(from, trial->size);
		munmap(to, trial->size);
		return;
	}
	copier = program_start(ROOT, "%s %s %s",
			       store->kind == MORSELFS ? "\"$BUILD/bin/morsel\" snapshot" : "cp",
			       store_path(store, TEMPLATE), store_path(store, name));
	program_finish(&copier);
}

/* Returns once the clone has run its first instructions. */
static struct program resume(const struct trial *trial, const struct store *store, int number)
{
	char name[16] = TEMPLATE;
	struct program clone;

	if (is_shared) {
		snprintf(name, sizeof(name), "%d", number);
		copy_template(trial, store, name);
	}
	clone = start_guest(trial, store, number, name);
	fprintf(clone.input, LEAVE_RAM_OUT "migrate_incoming \"exec:cat %s\"\n", state);
	fflush(clone.input);
	expect(&clone, "running\n");
	return clone;
}

static void signal_all(const struct program *clones, int signal)
{
	for (int i = 0; i < CLONES; i++)
		kill(clones[i].pid, signal);
}

static void measure(const struct trial *trial, const struct store *store)
{
	const char *row = is_shared ? "clones-shared" : "clones-private";
	struct footprint before = footprint_now();
	int64_t start, until_running = 0, whole;
	struct program clones[CLONES];
	char name[32];

	save_template(trial, store);
	idler_start();
	start = busy_now();
	for (int i = 0; i < CLONES; i++) {
		int64_t begun = busy_now();

		clones[i] = resume(trial, store, i + 1);
		until_running += busy_now() - begun;
		expect(&clones[i], "done\n");
	}
	whole = busy_now() - start;
	/* QEMU has timers, even when its guest has halted. */
	signal_all(clones, SIGSTOP);
	whole += background_work();
	signal_all(clones, SIGCONT);
	idler_stop();

	report_time(trial, row, store->name, until_running);
	snprintf(name, sizeof(name), "%s-read", row);
	report_time(trial, name, store->name, whole);
	report_footprint(trial, row, store->name, before);
	for (int i = 0; i < CLONES; i++)
		end_guest(&clones[i]);
	for (int i = 0; i <= CLONES; i++) {
		snprintf(name, sizeof(name), "%d", i);
		unlinkat(store->root, name, 0);
	}
}

static void set_policy(int policy, int priority)
{
	if (sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &(struct sched_param){ priority }))
		die("cannot change a priority: %m");
}

static void compare(struct trial *trial)
{
	if (!trial->counted)
		unable("the rows of clones need -c");
	if (trial->size < 32 * MIB || trial->size > 2 * GIB || trial->size % HUGE_PAGE)
		die("clones need a multiple of 2M from 32M to 2G");
	strcpy(state, "/tmp/morselfs-bench-XXXXXX");
	if (close(mkstemp(state)))
		die("cannot create %s: %m", state);
	/* To read the clock as soon as a guest has spoken. */
	set_policy(SCHED_FIFO, 1);
	for (unsigned int round = 0; round < trial->rounds; round++)
		with_each_setting(trial, (CLONES + 1) * trial->size, measure);
	set_policy(SCHED_OTHER, 0);
	unlink(state);
}

static void shared_clones(struct trial *trial)
{
	is_shared = true;
	compare(trial);
}

static void private_clones(struct trial *trial)
{
	is_shared = false;
	compare(trial);
}

BENCHMARK("clones-shared", shared_clones);
BENCHMARK("clones-private", private_clones);
