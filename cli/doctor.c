// SPDX-License-Identifier: MIT
/* morsel doctor */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "cli.h"

#define MACHINE		"x86_64"
#define PROBE_SIZE	(4UL << 20)

enum verdict { OK, NOTE, MISSING };

static bool is_usable = true;
static bool has_store;
static bool may_lose_module;

static PRINTF(3, 4) void report(const char *name, enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = { [OK] = "ok", [NOTE] = "note", [MISSING] = "missing" };
	char detail[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	if (verdict == MISSING)
		is_usable = false;

	if (want_json) {
		json_open(NULL, '{');
		json_string("name", name);
		json_string("status", words[verdict]);
		json_string("detail", detail);
		json_close('}');
	} else {
		printf("%-9s%-10s", words[verdict], name);
		print_safely(stdout, detail);
		putchar('\n');
	}
}

/* A kernel that has loaded the module will do, whatever it is called. */
static bool check_kernel(bool has_module)
{
	struct utsname system;

	uname(&system);
	if (has_module || (kernel_is_supported(system.release) &&
			   !strcmp(system.machine, MACHINE))) {
		report("kernel", OK, "Linux %s on %s", system.release, system.machine);
		return true;
	}
	report("kernel", MISSING,
	       "this is Linux %s on %s; boot one of %s on " MACHINE
	       ", or run 'make shell' in the source tree for a guest that has it",
	       system.release, system.machine, supported_kernels());
	return false;
}

static void check_module(bool has_module, bool has_kernel)
{
	if (has_module)
		report("module", OK, "morselfs is loaded");
	else
		report("module", MISSING,
		       "morselfs is not loaded; %sinstall morselfs-dkms, which 'make deb' builds, "
		       "and run 'modprobe morselfs' as root", has_kernel ? "" : "on that kernel, ");
}

static void warn_of_kernel(const char *release)
{
#define WITHOUT	"Linux %s is installed and will boot without morselfs: "
	may_lose_module = true;
	if (!kernel_is_supported(release))
		report("boot", NOTE, WITHOUT "it is not supported; boot one of %s", release,
		       supported_kernels());
	else if (!kernel_has_headers(release))
		report("boot", NOTE, WITHOUT "install its headers, so that DKMS can build it",
		       release);
	else
		report("boot", NOTE, WITHOUT "as root, run 'dkms autoinstall -k %s'", release,
		       release);
}

/* Some releases cannot grow a VMA with VM_MIXEDMAP. Distributions backport the fix, so try. */
static void check_growth(int fd)
{
	size_t half = PROBE_SIZE / 2;
	char *memory = mmap(NULL, PROBE_SIZE, PROT_READ, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return;
	munmap(memory + half, half);
	if (mremap(memory, half, PROBE_SIZE, 0) == MAP_FAILED && errno == ENOMEM)
		report("mremap", NOTE,
		       "this Linux may fail to grow a mapping of 2 MiB or more, as Python's "
		       "mmap.resize() and SQLite do; 6.12 and 7.3.8 do not");
	munmap(memory, PROBE_SIZE);
}

static void check_device(bool has_module)
{
	int fd = morsel_create(PROBE_SIZE, MORSEL_ONLY_MORSELFS);

	if (fd >= 0) {
		report("device", OK, MORSEL_DEVICE " creates morsels");
		check_growth(fd);
		close(fd);
	} else if (has_module) {
		report("device", MISSING, "%s", morsel_last_error());
	} else {
		report("device", MISSING, MORSEL_DEVICE " comes with the module");
	}
}

static int check_backend(void)
{
	int backend = morsel_default_backend();

	if (backend == MORSEL_BACKEND_MORSELFS)
		report("backend", OK, "morselfs");
	else if (backend == MORSEL_BACKEND_TMPFS)
		report("backend", NOTE,
		       "tmpfs: no tables are shared, snapshots are copies, and there are no IDs, "
		       "grants, windows or batches");
	else
		report("backend", MISSING, "%s", morsel_last_error());
	return backend;
}

static bool is_persistent(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);
	bool result = morsel_is_persistent(fd);

	if (fd >= 0)
		close(fd);
	return result;
}

static int check_store(const char *path)
{
	bool persists = is_persistent(path);
	struct statfs store;

	has_store = true;
	if (statfs(path, &store))
		report("store", NOTE, "%s: cannot examine it: %s", path, strerror(errno));
	else if (!store.f_blocks)
		report("store", OK, "%s: no limit on its size", path);
	else if (!store.f_bavail)
		report("store", NOTE, "%s: all %s are in use; remove morsels%s",
		       path, size_text(store.f_blocks * store.f_bsize),
		       persists ? "" : ", or raise its size=");
	else
		report("store", OK, "%s: %s of %s free%s", path,
		       size_text(store.f_bavail * store.f_bsize),
		       size_text(store.f_blocks * store.f_bsize), persists ? ", persistent" : "");
	return EXIT_SUCCESS;
}

static void check_stores(void)
{
	if (visit_stores(check_store))
		report("store", NOTE, "the mounts cannot be listed");
	else if (!has_store)
		report("store", NOTE,
		       "none is mounted; for named morsels, run "
		       "'mount -t morselfs none DIRECTORY' as root");
}

/* The CPU's flags do not tell what the kernel uses; whether it takes a high hint does. */
static unsigned int check_paging(void)
{
	void *high = (void *)(1UL << 48);
	void *probe = mmap(high, FRAME_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (probe != MAP_FAILED)
		munmap(probe, FRAME_SIZE);
	if (probe == high) {
		report("paging", OK, "5 levels: a morsel of any order attaches whole");
		return 5;
	}
	report("paging", OK, "4 levels: a process has 128 TiB, so larger morsels attach in parts");
	return 4;
}

/* A module that was loaded before an upgrade may have no such counter, and then has no heaps. */
static uint64_t count_heaps(void)
{
	uint64_t heaps;

	return morsel_read_counter("heaps", &heaps) ? 0 : heaps;
}

static void print_counters(const struct morsel_counters *counters)
{
	const struct {
		const char *name;
		uint64_t value;
	} all[] = {
		{ "morsels", counters->morsels },
		{ "heaps", count_heaps() },
		{ "frames", counters->frames },
		{ "tables", counters->tables },
		{ "mirror_tables", counters->mirror_tables },
		{ "attachments", counters->attachments },
		{ "faults", counters->faults },
		{ "private_faults", counters->private_faults },
		{ "flushes", counters->flushes },
		{ "cleared_frames", counters->cleared_frames },
		{ "late_clears", counters->late_clears },
	};
	size_t i;

	if (want_json)
		json_open("counters", '{');
	else
		putchar('\n');
	for (i = 0; i < ARRAY_SIZE(all); i++) {
		if (want_json)
			json_number(all[i].name, all[i].value);
		else
			printf("%-19s%" PRIu64 "\n", all[i].name, all[i].value);
	}
	if (want_json)
		json_close('}');
}

static int run_doctor(int argc, char **argv)
{
	struct morsel_counters counters = { .size = sizeof(counters) };
	unsigned int levels;
	bool has_module;
	int backend;

	parse_common_options(argc, argv);
	expect_operands(argc, argv, 0);
	has_module = !morsel_get_counters(&counters);

	if (want_json) {
		json_open(NULL, '{');
		json_open("checks", '[');
	}
	check_module(has_module, check_kernel(has_module));
	visit_kernels_without_module(warn_of_kernel);
	check_device(has_module);
	backend = check_backend();
	check_stores();
	levels = check_paging();
	if (want_json)
		json_close(']');
	if (has_module)
		print_counters(&counters);

	if (want_json) {
		json_number("paging_levels", levels);
		json_string("backend", morsel_backend_name(backend));
		json_bool("usable", is_usable);
		json_close('}');
	} else if (is_usable && may_lose_module) {
		puts("\nMorsels work here, but not on every kernel that is installed.");
	} else {
		puts(is_usable ? "\nMorsels work here." :
		     backend == MORSEL_BACKEND_TMPFS ? "\nPrograms run here, but on tmpfs." :
		     "\nMorsels do not work here.");
	}
	return is_usable ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.summary = "Check that morsels work here, and say what is missing",
	.details =
	"It also prints the module's counters. It fails unless unnamed morsels are on\n"
	"morselfs, so also where programs run on the tmpfs back end. An installed kernel\n"
	"that will boot without the module gets a note.\n\n",
	.example = "morsel doctor",
	.run = run_doctor,
};
