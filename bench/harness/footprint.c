// SPDX-License-Identifier: MIT
/* The memory of the whole machine, for rows in which many processes share some of it. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "footprint.h"

#define REFRESH	"/proc/sys/vm/stat_refresh"

static int64_t amount_of(const char *field)
{
	return proc_bytes("/proc/meminfo", field);
}

/* These two count pages, where proc_bytes() expects KiB. */
static int64_t pool_in_use(void)
{
	return (amount_of("HugePages_Total") - amount_of("HugePages_Free")) / KIB * HUGE_PAGE;
}

struct footprint footprint_now(void)
{
	int fd = open(REFRESH, O_WRONLY | O_CLOEXEC);

	/* Each CPU keeps part of every count to itself. */
	if (fd < 0 || write(fd, "1", 1) != 1)
		die("cannot write %s: %m", REFRESH);
	close(fd);
	return (struct footprint){
		.frames = amount_of("AnonPages") + amount_of("Shmem") + pool_in_use(),
		.tables = amount_of("PageTables") + amount_of("SecPageTables"),
	};
}

void report_footprint(const struct trial *trial, const char *name, const char *who,
		      struct footprint before)
{
	struct footprint after = footprint_now();
	int64_t frames = after.frames - before.frames, tables = after.tables - before.tables;
	char row[64];

	if (frames < 0 || tables < 0)
		die("another program has freed memory during %s; stop it", name);
	snprintf(row, sizeof(row), "%s-memory", name);
	report_bytes(trial, row, who, frames + tables);
	snprintf(row, sizeof(row), "%s-tables", name);
	report_bytes(trial, row, who, tables);
}
