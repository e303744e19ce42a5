// SPDX-License-Identifier: MIT
/* Who maps a file, from /proc. Device and inode identify it, as it may have no name. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "../lib/internal.h"
#include "cli.h"

static FILE *open_proc(int pid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static void read_command(struct mapping *mapping)
{
	FILE *comm = open_proc(mapping->pid, "comm");
	size_t length = 0;

	if (comm) {
		length = fread(mapping->command, 1, sizeof(mapping->command), comm);
		fclose(comm);
	}
	/* The name may hold newlines, but the last one is the kernel's. */
	mapping->command[length ? length - 1 : 0] = '\0';
}

/* Read a @line of /proc/PID/maps. Returns whether it is a mapping of @file, or any without one. */
bool parse_mapping(const char *line, const struct stat *file, struct mapping *mapping)
{
	unsigned int major, minor;
	uint64_t end;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64,
		   &mapping->address, &end, mapping->permissions, &mapping->offset,
		   &major, &minor, &mapping->inode) != 7)
		return false;
	mapping->length = end - mapping->address;
	mapping->device = makedev(major, minor);
	return !file || (mapping->device == file->st_dev && mapping->inode == file->st_ino);
}

/* Returns false if the process could not be inspected. One that has ended maps nothing. */
static bool scan_process(int pid, const struct stat *file, mapping_visitor *visit)
{
	struct mapping mapping = { .pid = pid };
	FILE *maps = open_proc(pid, "maps");
	size_t capacity = 0;
	char *line = NULL;
	bool is_complete;

	if (!maps)
		return errno == ENOENT || errno == ESRCH;
	while (getline(&line, &capacity, maps) > 0) {
		if (!parse_mapping(line, file, &mapping))
			continue;
		if (!*mapping.command)
			read_command(&mapping);
		visit(&mapping);
	}
	is_complete = feof(maps) || errno == ESRCH;
	free(line);
	fclose(maps);
	return is_complete;
}

/*
 * With no @file, visit all mappings. Returns how many processes could not be inspected, or -1 if
 * none can be listed.
 */
int visit_mappings(const struct stat *file, mapping_visitor *visit)
{
	int processes = 0, uninspected = 0;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		return -1;
	while ((entry = readdir(proc))) {
		int pid = atoi(entry->d_name);

		if (pid <= 0)
			continue;
		processes++;
		uninspected += !scan_process(pid, file, visit);
	}
	closedir(proc);
	return processes ? uninspected : -1;
}

/* The device can be mapped only as a heap. */
bool is_heap_mapping(const struct mapping *mapping)
{
	static struct stat device;

	if (!device.st_ino && stat(MORSEL_DEVICE, &device))
		return false;
	return mapping->device == device.st_dev && mapping->inode == device.st_ino;
}
