// SPDX-License-Identifier: MIT
/* The variables that `morsel run` has set. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"
#include "preload.h"

/* As when the dynamic linker cannot start a program. */
#define EXIT_CANNOT_LOAD	127

/* Copied, as servers write over their environment. Constant once read_settings() has run. */
static struct settings chosen = { .min_size = LEAF_SPAN };

static const char *variable(const char *name)
{
	return secure_getenv(name) ?: "";
}

static _Noreturn void reject_variable(const char *name, const char *cause)
{
	say("%s: %s", name, cause);
	_exit(EXIT_CANNOT_LOAD);
}

static bool is_enabled(const char *name)
{
	const char *value = variable(name);

	if (*value && strcmp(value, "0") && strcmp(value, "1"))
		reject_variable(name, "not a switch; set it to 0 or 1");
	return *value == '1';
}

static void read_settings(void)
{
	const char *min_size = variable(PRELOAD_MIN_SIZE), *store = variable(PRELOAD_STORE);

	if (*min_size && morsel_parse_size(min_size, &chosen.min_size))
		reject_variable(PRELOAD_MIN_SIZE, morsel_last_error());
	if ((*store && *store != '/') || strlen(store) >= sizeof(chosen.store))
		reject_variable(PRELOAD_STORE, "not an absolute path; give that of a store");
	strcpy(chosen.store, store);
	chosen.heap = is_enabled(PRELOAD_HEAP);
	chosen.populate = is_enabled(PRELOAD_POPULATE);
	chosen.verbose = is_enabled(PRELOAD_VERBOSE);
}

/*
 * Another library's constructor may call us before ours has run, and a program's preinit function
 * even before the C library has its environment. The program's allocator may call us too, so
 * read_settings() must not allocate.
 */
const struct settings *settings(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (environ)
		pthread_once(&once, read_settings);
	return &chosen;
}

__attribute__((constructor)) static void read_before_main(void)
{
	int error = errno;

	settings();
	errno = error;
}
