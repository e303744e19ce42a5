// SPDX-License-Identifier: MIT
/* morsel run */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "../preload/preload.h"
#include "cli.h"

/* As in the shell. */
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

/* The functions here return exit statuses. */

/* An empty @value hides what an outer `morsel run` has set. */
static int set_variable(const char *name, const char *value)
{
	if (*value ? setenv(name, value, 1) : unsetenv(name))
		return fail("cannot set %s: %s", name, strerror(errno));
	return EXIT_SUCCESS;
}

/* At the end, since a sanitizer's library must come first. */
static int add_to_list(const char *name, const char *item)
{
	const char *old = getenv(name) ?: "";
	char *list;
	int status;

	if (asprintf(&list, "%s%s%s", old, *old ? ":" : "", item) < 0)
		return fail("out of memory");
	status = set_variable(name, list);
	free(list);
	return status;
}

static int use_device(void)
{
	int fd = morsel_create(0, MORSEL_ONLY_MORSELFS);

	if (fd < 0)
		return fail_library();
	close(fd);
	return set_variable(PRELOAD_STORE, "");
}

static int use_store(const char *store)
{
	char path[PATH_MAX];

	if (check_directory(store, MORSEL_BACKEND_MORSELFS))
		return EXIT_FAILURE;
	if (!realpath(store, path))
		return fail("%s: cannot find it: %s", store, strerror(errno));
	return set_variable(PRELOAD_STORE, path);
}

/* The dynamic linker only warns of a library that it cannot load, so make sure that it can. */
static int use_library(const char *name)
{
	char place[NAME_MAX], path[PATH_MAX];

	snprintf(place, sizeof(place), "lib/morselfs/%s", name);
	if (find_installed(place, R_OK, path))
		return EXIT_FAILURE;
	if (strpbrk(path, ":;$"))
		return fail("%s: the dynamic linker cannot take a path with ':', ';' or '$'; "
			    "install under another prefix", path);
	if (!strchr(path, ' '))
		return add_to_list("LD_PRELOAD", path);

	/* A space separates the items of LD_PRELOAD, but not those of the search path. */
	*strrchr(path, '/') = '\0';
	return add_to_list("LD_LIBRARY_PATH", path) ?: add_to_list("LD_PRELOAD", name);
}

/* dlopen() cannot load jemalloc late, but with RTLD_NOLOAD only a missing library is an error. */
static bool has_jemalloc(void)
{
	return dlopen(JEMALLOC, RTLD_LAZY | RTLD_NOLOAD) || !dlerror();
}

static int use_heap(void)
{
	void *page = morsel_map_heap(NULL, MORSEL_FRAME_SIZE, PROT_NONE, 0);

	if (!page)
		return fail_library();
	munmap(page, MORSEL_FRAME_SIZE);
	if (has_jemalloc())
		return use_library(MALLOC_LIBRARY);
	note(JEMALLOC " is missing, so what glibc's malloc gives out stays ordinary memory; "
	     "install jemalloc (libjemalloc2 on Debian)");
	return EXIT_SUCCESS;
}

static int execute(char **argv)
{
	int error;

	execvp(argv[0], argv);
	error = errno;
	stop_watcher();
	fail("%s: cannot run it: %s", argv[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int run_run(int argc, char **argv)
{
	static const char letters[] = "+fHm:pqs:v" COMMON_SHORT_OPTIONS;
	static const struct option options[] = {
		{ "fallback", no_argument, NULL, 'f' },
		{ "heap", no_argument, NULL, 'H' },
		{ "min-size", required_argument, NULL, 'm' },
		{ "populate", no_argument, NULL, 'p' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "store", required_argument, NULL, 's' },
		{ "verbose", no_argument, NULL, 'v' },
		OPTION_JSON, OPTION_HELP, {}
	};
	const char *heap = "", *min_size = "", *populate = "", *verbose = "", *store = NULL;
	bool may_fall_back = false, is_quiet = false;
	int option;

	while ((option = next_option(argc, argv, letters, options)) != -1) {
		switch (option) {
		case 'f':
			may_fall_back = true;
			break;
		case 'H':
			heap = "1";
			break;
		case 'm':
			parse_bytes("--min-size", optarg);
			min_size = optarg;
			break;
		case 'p':
			populate = "1";
			break;
		case 'q':
			is_quiet = true;
			break;
		case 's':
			store = optarg;
			break;
		case 'v':
			verbose = "1";
			break;
		}
	}
	if (optind == argc)
		usage_error("run needs a command");

	if (module_is_missing()) {
		if (!may_fall_back) {
			fail_library();
			return fail("to start %s on ordinary memory instead, add --fallback",
				    argv[optind]);
		}
		note("morselfs is not loaded, so %s runs on ordinary memory", argv[optind]);
		return execute(argv + optind);
	}
	if ((store ? use_store(store) : use_device()) || use_library(PRELOAD_LIBRARY) ||
	    (*heap && use_heap()) || set_variable(PRELOAD_HEAP, heap) ||
	    set_variable(PRELOAD_MIN_SIZE, min_size) || set_variable(PRELOAD_POPULATE, populate) ||
	    set_variable(PRELOAD_VERBOSE, verbose))
		return EXIT_FAILURE;
	if (!is_quiet)
		start_watcher(argv[optind], *heap);
	return execute(argv + optind);
}

const struct command run_command = {
	.name = "run",
	.operands = "[--] COMMAND [ARGUMENT...]",
	.summary = "Run a program with its shared memory, or its heap, in morsels",
	.details =
	"It works through LD_PRELOAD, which static and set-user-ID programs ignore.\n"
	"A shared mapping that cannot have a morsel fails, with a message. Large memfds that\n"
	"take no seals become morsels too, and large reservations of addresses are aligned.\n"
	"With --heap, jemalloc replaces glibc's malloc. A heap cannot swap.\n\n"
	"  -f, --fallback         without the module, say so and use ordinary memory\n"
	"  -H, --heap             put private memory on a morsel too, so that fork is fast\n"
	"  -m, --min-size SIZE    leave smaller mappings and memfds alone (2M)\n"
	"  -s, --store DIRECTORY  take the memory from this store, not from /dev/morsel\n"
	"  -p, --populate         give each mapping all its frames at once\n"
	"  -q, --quiet            do not say if the program ends without mapping a morsel\n"
	"  -v, --verbose          report each mapping that gets a morsel\n",
	.example = "morsel run --verbose -- postgres -D data -c shared_buffers=8GB",
	.run = run_run,
};
