// SPDX-License-Identifier: MIT
/*
 * boot first SEED | work | mount | last
 *
 * One boot of the guest under tests/crash/cuts.py:
 *
 *	first	Make the store, and work until the power goes.
 *	work	Verify what the last cut has left, and work on.
 *	mount	Mount, with the power going meanwhile.
 *	last	Verify, and remove everything.
 */
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "crash.h"

#define STORE	"/run/store"

/* In a file of the host that the guest sees as a device's memory: no cut loses a store to it. */
struct ledger {
	uint64_t seed;
	struct statfs empty;
	atomic_bool is_mounting;
	/* From when the work began, and how far it has got; see work(). */
	struct model models[WORKERS];
	atomic_uint progress[WORKERS];
};

static struct ledger *ledger;
static struct model models[WORKERS];
static const char *device;

static void open_ledger(const char *path)
{
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED,
		      must(open(path, O_RDWR)), 0);
	if (ledger == MAP_FAILED)
		err(1, "%s", path);
}

static void mount_store(void)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	atomic_store(&ledger->is_mounting, true);
	must(mount(device, STORE, "morselfs", 0, NULL));
	atomic_store(&ledger->is_mounting, false);
	clock_gettime(CLOCK_MONOTONIC, &end);
	must(chdir(STORE));
	printf("mounted in: %.3f\n",
	       end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}

static void unmount_store(void)
{
	must(chdir("/"));
	must(umount(STORE));
}

static struct statfs space(void)
{
	struct statfs figures;

	must(statfs(".", &figures));
	return figures;
}

struct tally {
	unsigned long free_blocks;
	unsigned long frames;
};

static unsigned long figure_of(const char *report, const char *key)
{
	const char *figure = strstr(report, key);

	if (!figure)
		errx(1, "fsck.morselfs reports no %s %s", key, report);
	return strtoul(figure + strlen(key), NULL, 10);
}

/* The store must be clean. */
static struct tally run_fsck(void)
{
	FILE *output = popen("fsck.morselfs --json \"$MORSELFS_PMEM\"", "r");
	char report[4096] = "";

	if (!output)
		err(1, "fsck.morselfs");
	if (!fread(report, 1, sizeof(report) - 1, output) || pclose(output))
		errx(1, "fsck.morselfs does not find the store clean: %s", report);
	return (struct tally){
		figure_of(report, "\"free_blocks\":"), figure_of(report, "\"frames\":")
	};
}

static double held_frames;

static int add_frames(const char *path, const struct stat *status, int type, struct FTW *at)
{
	if (S_ISREG(status->st_mode))
		held_frames += status->st_blocks / 8.0 / status->st_nlink;
	return 0;
}

/* statfs() lacks what is set aside: at most a block for each further holder of a frame. */
static void check_space(struct tally counted)
{
	unsigned long free = space().f_bfree, copies;

	must(nftw(".", add_frames, DIRECTORIES, FTW_PHYS));
	copies = held_frames + 0.5 - counted.frames;
	if (free > counted.free_blocks || free + copies < counted.free_blocks)
		errx(1, "statfs has %lu free blocks; fsck had %lu, and %lu frames are shared", free,
		     counted.free_blocks, copies);
}

static void make_store(uint64_t seed)
{
	if (system("mkfs.morselfs -f \"$MORSELFS_PMEM\" >/dev/null"))
		errx(1, "mkfs.morselfs has failed");
	mount_store();
	ledger->seed = seed;
	ledger->empty = space();
	fill_pool(seed);
	for (int directory = 0; directory < DIRECTORIES; directory++)
		must(mkdir(directory_path(directory), 0755));
	for (int worker = 0; worker < WORKERS; worker++)
		model_init(&models[worker], worker, seed);
}

static void verify_store(void)
{
	struct tally counted = run_fsck();
	unsigned long acknowledged = 0;

	if (atomic_load(&ledger->is_mounting))
		puts("interrupted: mount");
	mount_store();
	check_space(counted);
	fill_pool(ledger->seed);
	memcpy(models, ledger->models, sizeof(models));
	for (int worker = 0; worker < WORKERS; worker++) {
		verify_worker(&models[worker], ledger->progress[worker]);
		acknowledged += ledger->progress[worker] / 2;
	}
	verify_directories(models);
	printf("acknowledged: %lu\n", acknowledged);
}

static _Noreturn void work_until_cut(void)
{
	int status;

	for (int worker = 0; worker < WORKERS; worker++) {
		model_choose_kinds(&models[worker]);
		ledger->models[worker] = models[worker];
		atomic_store(&ledger->progress[worker], 0);
	}
	for (int worker = 0; worker < WORKERS; worker++)
		if (!must(fork()))
			work(&models[worker], &ledger->progress[worker]);
	puts("ready");
	must(wait(&status));
	errx(1, "a worker has ended, with the status %#x", status);
}

/* A cut that misses the first mount still falls into an unmount or a later mount. */
static _Noreturn void mount_until_cut(void)
{
	run_fsck();
	if (atomic_exchange(&ledger->is_mounting, false))
		puts("interrupted: mount");
	puts("ready");
	mount_store();
	for (;;) {
		unmount_store();
		must(mount(device, STORE, "morselfs", 0, NULL));
	}
}

static void empty_store(void)
{
	struct statfs left;

	for (int worker = 0; worker < WORKERS; worker++)
		for (int name = 0; name < NAMES; name++)
			if (models[worker].names[name] != NO_NODE)
				must(remove(path_of(worker, name)));
	for (int directory = DIRECTORIES; directory--;)
		must(rmdir(directory_path(directory)));
	left = space();
	if (left.f_bfree != ledger->empty.f_bfree || left.f_ffree != ledger->empty.f_ffree)
		errx(1, "the empty store has room for %lu blocks and %lu files, not %lu and %lu",
		     left.f_bfree, left.f_ffree, ledger->empty.f_bfree, ledger->empty.f_ffree);
	unmount_store();
	if (run_fsck().free_blocks != left.f_bfree)
		errx(1, "fsck.morselfs and statfs disagree about the empty store");
}

int main(int argc, char **argv)
{
	const char *shared = getenv("MORSELFS_SHARED");

	device = getenv("MORSELFS_PMEM");
	if (argc < 2 || !shared || !device)
		errx(2, "this runs in a guest; use 'make test-crash'");
	setlinebuf(stdout);
	umask(0);
	open_ledger(shared);
	must(mkdir(STORE, 0755));

	if (!strcmp(argv[1], "mount"))
		mount_until_cut();
	if (!strcmp(argv[1], "first") && argc == 3)
		make_store(strtoull(argv[2], NULL, 10));
	else
		verify_store();
	if (strcmp(argv[1], "last"))
		work_until_cut();
	empty_store();
	return 0;
}
