// SPDX-License-Identifier: MIT
/* Why faults take private entries in the place of shared tables, and what would mend that. */
#include <errno.h>
#include <string.h>

#include "cli.h"

#define LEAF_SPAN	(2 << 20)

static const struct {
	const char *name, *cause, *remedy;
} reasons[MORSEL_NR_REASONS] = {
	[MORSEL_WHY_MAP_PRIVATE] = {
		"map_private", "a MAP_PRIVATE mapping has written to that 2 MiB",
		"it costs what it does on tmpfs; or map a snapshot shared, and write to that" },
	[MORSEL_WHY_PROTECTION] = {
		"protection", "the rights are rwxs, or lack r and w, or there is a protection key",
		"map it r--, rw- or r-x, with no key" },
	[MORSEL_WHY_USERFAULTFD] = {
		"userfaultfd", "the mapping is registered with userfaultfd",
		"find the pages that change with 'morsel diff'" },
	[MORSEL_WHY_DEVICE] = {
		"device", "the process's address space is bound to a device (SVA)",
		"have the device pin its buffers instead" },
	[MORSEL_WHY_EDGE] = {
		"edge", "a small mapping, or an end of one, fills no aligned 2 MiB",
		"it costs what it does on tmpfs; or map in multiples of 2 MiB" },
	[MORSEL_WHY_MISALIGNED] = {
		"misaligned", "address and offset differ modulo 2 MiB",
		"start the program with 'morsel run', or let mmap choose the address" },
	[MORSEL_WHY_PAST_END] = {
		"past_end", "frames are reserved past the end of the file",
		"truncate it to its length, or extend it over them" },
	[MORSEL_WHY_BAD_BLOCK] = {
		"bad_block", "a file in the store has a bad block",
		"punch a hole there; the kernel's log names the block" },
	[MORSEL_WHY_HOLE] = {
		"hole", "that 2 MiB has a hole", "fill the file with fallocate" },
	[MORSEL_WHY_NO_VIEW] = {
		"no_view", "after a fork, only the kernel has touched the mapping",
		"have the child read one byte of it first" },
	[MORSEL_WHY_GUARDS] = {
		"guards", "the mapping was split too often, or has a guard region or a lock",
		"map the file anew" },
	[MORSEL_WHY_BUSY] = {
		"busy", "another thread was changing the process's mappings",
		"call madvise and mprotect less often" },
};

/* Returns the exit status. */
int read_reasons(struct morsel_reasons_arg *counts, const char *name, int fd)
{
	counts->size = sizeof(*counts);
	/* A module from before an upgrade does not know the request. */
	if (ioctl(fd, MORSEL_IOC_REASONS, counts) && errno != ENOTTY)
		return fail("%s: cannot count its private faults: %s", name, strerror(errno));
	return EXIT_SUCCESS;
}

/* The reason that keeps all of @mapping from sharing, as far as /proc/PID/maps shows. */
enum morsel_reason mapping_obstacle(const struct mapping *mapping)
{
	if (mapping->length < LEAF_SPAN)
		return MORSEL_WHY_EDGE;
	if (!strcmp(mapping->permissions, "rwxs") || !strncmp(mapping->permissions, "--x", 3))
		return MORSEL_WHY_PROTECTION;
	if ((mapping->address - mapping->offset) % LEAF_SPAN)
		return MORSEL_WHY_MISALIGNED;
	if (mapping->length < LEAF_SPAN + -mapping->address % LEAF_SPAN)
		return MORSEL_WHY_EDGE;
	return MORSEL_NO_REASON;
}

void print_obstacle(enum morsel_reason reason)
{
	if (reason)
		printf("%-18sshares no table (%s)\n", "", reasons[reason].name);
}

void print_reasons(const struct morsel_reasons_arg *counts)
{
	for (size_t i = 1; i < MORSEL_NR_REASONS; i++)
		if (counts->faults[i])
			printf("%-18s%llu %s: %s;\n%-20s%s\n", "", counts->faults[i],
			       reasons[i].name, reasons[i].cause, "", reasons[i].remedy);
}

void json_obstacle(enum morsel_reason reason)
{
	json_string("unshared", reasons[reason].name);
}

void json_reasons(const struct morsel_reasons_arg *counts)
{
	json_open("private_reasons", '[');
	for (size_t i = 1; i < MORSEL_NR_REASONS; i++) {
		if (!counts->faults[i])
			continue;
		json_open(NULL, '{');
		json_string("reason", reasons[i].name);
		json_number("faults", counts->faults[i]);
		json_string("cause", reasons[i].cause);
		json_string("remedy", reasons[i].remedy);
		json_close('}');
	}
	json_close(']');
}
