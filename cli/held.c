// SPDX-License-Identifier: MIT
/*
 * The morsels that a process holds, and a path to each.
 *
 * Whoever may inspect a process can follow the links in /proc/PID/fd, but those in map_files take
 * CAP_CHECKPOINT_RESTORE. So descriptors come first, and mappings are told by their devices.
 */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

struct store {
	dev_t device;
	int backend;
};

static struct store *stores;
static size_t store_count;

static void add_store(dev_t device, int backend)
{
	stores = grow_array(stores, store_count, sizeof(*stores));
	stores[store_count++] = (struct store){ device, backend };
}

/* The stores of unnamed morsels and of memfds are in no list of mounts. This closes @fd. */
static void add_store_of(int fd)
{
	struct stat file;

	if (fd < 0)
		return;
	if (!fstat(fd, &file))
		add_store(file.st_dev, morsel_get_backend(fd));
	close(fd);
}

/* Zero for a device that is no store. */
static int backend_on(dev_t device)
{
	size_t i;

	for (i = 0; i < store_count; i++)
		if (stores[i].device == device)
			return stores[i].backend;
	return 0;
}

static int fail_process(int pid)
{
	if (errno == EACCES || errno == EPERM)
		return fail("process %d: this user may not inspect it; run as root, or as its user "
			    "unless it has changed its user or made itself undumpable", pid);
	if (errno == ENOENT || errno == ESRCH)
		return fail("process %d: there is none, or /proc hides it from this user; 'ps -e' "
			    "lists the others", pid);
	return fail("process %d: cannot inspect it: %s", pid, strerror(errno));
}

/* Pass each line of /proc/PID/@name to @visit. Returns the exit status. */
static int visit_lines(struct holdings *holdings, const char *name,
		       void (*visit)(struct holdings *holdings, const char *line))
{
	char path[64], *line = NULL;
	size_t capacity = 0;
	FILE *file;
	int status;

	snprintf(path, sizeof(path), "/proc/%d/%s", holdings->pid, name);
	file = fopen(path, "re");
	/* A zombie has no mounts, which Linux reports so. */
	if (!file)
		return errno == EINVAL ? EXIT_SUCCESS : fail_process(holdings->pid);
	while (getline(&line, &capacity, file) > 0)
		visit(holdings, line);
	status = ferror(file) ? fail_process(holdings->pid) : EXIT_SUCCESS;
	free(line);
	fclose(file);
	return status;
}

static void add_mount(struct holdings *holdings, const char *line)
{
	int backend = strstr(line, " - morselfs ") ? MORSEL_BACKEND_MORSELFS :
		      strstr(line, " - tmpfs ") ? MORSEL_BACKEND_TMPFS : 0;
	unsigned int major, minor;

	if (backend && sscanf(line, "%*u %*u %u:%u", &major, &minor) == 2)
		add_store(makedev(major, minor), backend);
}

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static struct held *find_held(const struct holdings *holdings, const struct stat *file)
{
	size_t i;

	for (i = 0; i < holdings->count; i++)
		if (is_same(&holdings->all[i].file, file))
			return &holdings->all[i];
	return NULL;
}

/* The text of the link is a name only if it leads to the same file, here and now. */
static void find_name(struct held *held)
{
	char name[PATH_MAX] = "";
	struct stat file;

	if (readlink(held->path, name, sizeof(name) - 1) < 0 || stat(name, &file) ||
	    !is_same(&file, &held->file))
		return;
	held->name = strdup(name);
	held->file = file;
	held->is_out_of_reach = false;
}

/*
 * Add what the link in @held leads to, if that is a morsel. For a mapping, @held already has the
 * device and the inode. Returns its entry, which may be an earlier one, or NULL.
 */
static struct held *add_held(struct holdings *holdings, struct held *held)
{
	struct held *earlier;

	if (stat(held->path, &held->file)) {
		held->is_out_of_reach = errno == EPERM;
		held->backend = held->is_out_of_reach ? backend_on(held->file.st_dev) : 0;
	} else if (S_ISREG(held->file.st_mode)) {
		held->backend = backend_of(held->path);
	}
	if (held->backend <= 0)
		return NULL;
	earlier = find_held(holdings, &held->file);
	if (earlier)
		return earlier;

	find_name(held);
	holdings->all = grow_array(holdings->all, holdings->count, sizeof(*held));
	holdings->all[holdings->count] = *held;
	return &holdings->all[holdings->count++];
}

static int add_descriptors(struct holdings *holdings)
{
	struct dirent *entry;
	char path[32];
	DIR *all;

	snprintf(path, sizeof(path), "/proc/%d/fd", holdings->pid);
	all = opendir(path);
	if (!all)
		return fail_process(holdings->pid);
	while ((entry = readdir(all))) {
		struct held held = {};

		snprintf(held.path, sizeof(held.path), "%s/%.16s", path, entry->d_name);
		add_held(holdings, &held);
	}
	closedir(all);
	return EXIT_SUCCESS;
}

static void add_mapping(struct holdings *holdings, const char *line)
{
	struct held held = {}, *entry;
	struct mapping mapping;

	if (!parse_mapping(line, NULL, &mapping))
		return;
	if (is_heap_mapping(&mapping))
		holdings->heap += mapping.length;
	held.file.st_dev = mapping.device;
	held.file.st_ino = mapping.inode;
	snprintf(held.path, sizeof(held.path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		 holdings->pid, mapping.address, mapping.address + mapping.length);
	entry = add_held(holdings, &held);
	if (!entry)
		return;
	entry->address = entry->address ?: mapping.address;
	entry->mapped += mapping.length;
}

/* @holdings is zeroed but for the PID. Returns the exit status. */
int read_holdings(struct holdings *holdings)
{
	add_store_of(morsel_create(0, MORSEL_ONLY_MORSELFS));
	add_store_of(memfd_create("morsel", MFD_CLOEXEC));
	return add_descriptors(holdings) ?: visit_lines(holdings, "mountinfo", add_mount) ?:
	       visit_lines(holdings, "maps", add_mapping);
}
