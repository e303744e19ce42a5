// SPDX-License-Identifier: MIT
/* Which kernels the module supports, and which of those that are installed have it. */
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

#define IMAGE_PREFIX	"/boot/vmlinuz-"
#define MODULES		"/lib/modules/"

struct release {
	unsigned int major, minor, patch;
};

/* From kernel/compat/series. */
static const struct release series[] = { KERNEL_SERIES };

bool kernel_is_supported(const char *name)
{
	struct release it = {};
	size_t i;

	if (sscanf(name, "%u.%u.%u", &it.major, &it.minor, &it.patch) < 2)
		return false;
	for (i = 0; i < ARRAY_SIZE(series); i++)
		if (it.major == series[i].major && it.minor == series[i].minor)
			return it.patch >= series[i].patch;
	return false;
}

const char *supported_kernels(void)
{
	static char text[48 * ARRAY_SIZE(series)];
	char *end = text;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(series); i++) {
		const struct release *it = &series[i];

		end += sprintf(end, "%s%u.%u", i ? ", " : "", it->major, it->minor);
		if (it->patch)
			end += sprintf(end, " (from %u.%u.%u on)", it->major, it->minor, it->patch);
	}
	return text;
}

bool kernel_has_headers(const char *release)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), MODULES "%s/build/Makefile", release);
	return !access(path, F_OK);
}

/* By the index that modprobe's is made from. */
static bool kernel_has_module(const char *release)
{
	char path[PATH_MAX], *line = NULL;
	bool found = false;
	size_t size;
	FILE *index;

	snprintf(path, sizeof(path), MODULES "%s/modules.dep", release);
	index = fopen(path, "re");
	if (!index)
		return false;
	while (!found && getline(&line, &size, index) > 0)
		found = strstr(line, "/morselfs.ko");
	free(line);
	fclose(index);
	return found;
}

/* Visit each kernel in /boot for which modprobe would not find the module. */
void visit_kernels_without_module(void (*visit)(const char *release))
{
	glob_t images;
	size_t i;

	if (glob(IMAGE_PREFIX "[0-9]*", 0, NULL, &images))
		return;
	for (i = 0; i < images.gl_pathc; i++) {
		const char *release = images.gl_pathv[i] + strlen(IMAGE_PREFIX);
		char modules[PATH_MAX];

		/* A rescue image or a backup has no modules of its own. */
		snprintf(modules, sizeof(modules), MODULES "%s", release);
		if (!access(modules, F_OK) && !kernel_has_module(release))
			visit(release);
	}
	globfree(&images);
}
