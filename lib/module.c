// SPDX-License-Identifier: MIT
/* Whether the module is loaded, and its counters. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "internal.h"

#define COUNTERS_DIR	"/sys/fs/morselfs"

const char *morsel_version(void)
{
	return MORSEL_VERSION;
}

int morsel_check_loaded(void)
{
	if (!access(COUNTERS_DIR, F_OK))
		return 0;
	return morsel_fail(EOPNOTSUPP, "morselfs",
			   "the module is not loaded; run 'modprobe morselfs' as root, or see "
			   "'morsel doctor'");
}

int morsel_read_counter(const char *name, uint64_t *value)
{
	char path[64];
	FILE *file;
	int found;

	snprintf(path, sizeof(path), COUNTERS_DIR "/%s", name);
	file = fopen(path, "re");
	if (!file)
		return morsel_fail_errno(path, "open it");
	found = fscanf(file, "%" SCNu64, value);
	fclose(file);
	return found == 1 ? 0 : morsel_fail(EIO, path, "cannot read a number from it");
}

int morsel_get_counters(struct morsel_counters *counters)
{
	struct morsel_counters now;

	if (morsel_copy_arg("counters", &now, sizeof(now), 0, counters))
		return -1;
	if (morsel_check_loaded() ||
	    morsel_read_counter("morsels", &now.morsels) ||
	    morsel_read_counter("frames", &now.frames) ||
	    morsel_read_counter("tables", &now.tables) ||
	    morsel_read_counter("mirror_tables", &now.mirror_tables) ||
	    morsel_read_counter("attachments", &now.attachments) ||
	    morsel_read_counter("private_faults", &now.private_faults) ||
	    morsel_read_counter("flushes", &now.flushes) ||
	    morsel_read_counter("cleared_frames", &now.cleared_frames) ||
	    morsel_read_counter("late_clears", &now.late_clears) ||
	    morsel_read_counter("faults", &now.faults))
		return -1;
	*counters = now;
	return 0;
}
