// SPDX-License-Identifier: MIT
/*
 * The table of `morsel bench`, for the samples on standard input. With --json, a line of JSON
 * for each of its lines.
 */
#include <err.h>
#include <string.h>

#include "../../cli/cli.h"

bool want_json;

void *grow_array(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count + 1, size);
	if (!array)
		errx(EXIT_FAILURE, "out of memory");
	return array;
}

int main(int argc, char **argv)
{
	bool is_emulated;
	char line[512];

	want_json = argc == 2 && !strcmp(argv[1], "--json");
	if (argc > 1 && !want_json)
		errx(EXIT_USAGE, "usage: %s [--json] <SAMPLES", argv[0]);
	while (fgets(line, sizeof(line), stdin))
		if (!add_sample(line, &is_emulated))
			errx(EXIT_FAILURE, "not a sample: %s", line);
	print_figures(true);
	return EXIT_SUCCESS;
}
