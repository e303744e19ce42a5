// SPDX-License-Identifier: MIT
/* What the commands that save or load have in common. */
#include <string.h>

#include "cli.h"

/* "-" is standard input or output to most commands, and a file of that name would surprise. */
const char *parse_file(const char *text)
{
	if (!strcmp(text, "-"))
		usage_error("'-': a stream has no holes; give a regular file, or use cat");
	return text;
}

/* The library's callback. It draws the bar, and keeps the last report in the context, if any. */
int watch_transfer(const struct morsel_progress *progress)
{
	struct morsel_progress *last = progress->context;

	if (last)
		*last = *progress;
	show_progress(progress->done, progress->total);
	return 0;
}

/* The keys that save and load both print. */
void json_transfer(const struct morsel_progress *progress, const char *path, const char *file)
{
	json_string("path", path);
	json_string("backend", morsel_backend_name(backend_of(path)));
	json_string("file", file);
	json_number("length", progress->length);
	json_number("bytes", progress->bytes);
}
