// SPDX-License-Identifier: MIT
/* Which kernels the module supports, and which of those that are installed have it. */
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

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

/* Not so one that has been removed, and has left some modules. Arch keeps the image with those. */
static bool kernel_is_installed(const char *release)
{
	char in_boot[PATH_MAX], in_modules[PATH_MAX];

	snprintf(in_boot, sizeof(in_boot), "/boot/vmlinuz-%s", release);
	snprintf(in_modules, sizeof(in_modules), MODULES "%s/vmlinuz", release);
	return !access(in_boot, F_OK) || !access(in_modules, F_OK);
}

/* Visit each installed kernel for which modprobe would not find the module. */
void visit_kernels_without_module(void (*visit)(const char *release))
{
	glob_t folders;
	size_t i;

	if (glob(MODULES "[0-9]*", 0, NULL, &folders))
		return;
	for (i = 0; i < folders.gl_pathc; i++) {
		const char *release = folders.gl_pathv[i] + strlen(MODULES);

		if (kernel_is_installed(release) && !kernel_has_module(release))
			visit(release);
	}
	globfree(&folders);
}
