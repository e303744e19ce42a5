// SPDX-License-Identifier: MIT
/* Reading /proc/lock_stat, which Linux's Documentation/locking/lockstat.rst describes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../harness/measure.h"
#include "lock_stat.h"

#define COUNTS		"/proc/lock_stat"
#define SWITCH		"/proc/sys/kernel/lock_stat"
#define MAX_CLASSES	256

/* The readers and the writers of a class have one each, whose names end in -R and -W. */
struct class {
	char name[48];
	unsigned long contentions, acquisitions;
	char waiter[64];	/* of the few callers that Linux notes, the one that waited most */
	unsigned long waits;
};

static void put(const char *path, const char *digit)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, digit, 1) != 1)
		unable("cannot write %s: %m; 'make bench-locks' boots a kernel that has it", path);
	close(fd);
}

void lock_stat_start(void)
{
	put(COUNTS, "0");
	put(SWITCH, "1");
}

void lock_stat_stop(void)
{
	put(SWITCH, "0");
}

static bool parse_class(const char *line, struct class *class)
{
	*class = (struct class){};
	return sscanf(line, " %47[^:]: %*u %lu %*f %*f %*f %*f %*u %lu", class->name,
		      &class->contentions, &class->acquisitions) == 3;
}

/* "CLASS WAITS [<ADDRESS>] FUNCTION+OFFSET", where the class may have spaces in its name. */
static void note_waiter(const char *line, struct class *class)
{
	const char *address = strstr(line, " [<"), *count = address;
	unsigned long waits;

	if (!address)
		return;
	while (count > line && *count == ' ')
		count--;
	while (count > line && *count != ' ')
		count--;
	waits = strtoul(count, NULL, 10);
	if (waits > class->waits && sscanf(address, " %*s %63[^+\n]", class->waiter) == 1)
		class->waits = waits;
}

/* Under a class's lines, a first rule opens the list of waiters and a second that of holders. */
static size_t read_contended(struct class classes[MAX_CLASSES])
{
	FILE *file = fopen(COUNTS, "re");
	size_t count = 0, first = 0;
	unsigned int rules = 0;
	struct class class;
	char line[512];

	if (!file)
		die("cannot open " COUNTS ": %m");
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, "*WARNING*"))
			die("lockdep has turned itself off; the kernel's log says why");
		if (parse_class(line, &class)) {
			first = rules ? count : first;
			rules = 0;
			if (class.contentions && count < MAX_CLASSES)
				classes[count++] = class;
		} else if (line[strspn(line, " ")] == '-') {
			rules++;
		} else if (rules == 1) {
			for (size_t i = first; i < count; i++)
				note_waiter(line, &classes[i]);
		}
	}
	fclose(file);
	return count;
}

static int compare_classes(const void *first, const void *second)
{
	const struct class *a = first, *b = second;

	return (a->contentions < b->contentions) - (a->contentions > b->contentions);
}

void lock_stat_print(unsigned int limit)
{
	static struct class classes[MAX_CLASSES];
	size_t count = read_contended(classes);

	qsort(classes, count, sizeof(*classes), compare_classes);
	printf("  %-40s %11s %12s  %s\n", "CLASS", "CONTENTIONS", "ACQUISITIONS", "WAITER");
	for (size_t i = 0; i < count && i < limit; i++)
		printf("  %-40s %11lu %12lu  %s\n", classes[i].name, classes[i].contentions,
		       classes[i].acquisitions, classes[i].waiter);
}
