// SPDX-License-Identifier: MIT
/*
 * What to expect of the running kernel, as docs/kernels.md has it. This goes by the version, and
 * so checks the module's probes.
 */
#include <sys/utsname.h>

#include "../harness.h"

#define VERSION(major, minor, patch)	((major) * 1000000L + (minor) * 1000 + (patch))

static long running(void)
{
	int major = 0, minor = 0, patch = 0;
	struct utsname system;

	OK(uname(&system));
	CHECK(sscanf(system.release, "%d.%d.%d", &major, &minor, &patch) >= 2);
	return VERSION(major, minor, patch);
}

/* Debian's last builds of 6.18 and 7.0 are older than the fix that came with this @patch. */
static bool has_fix_of_6_12(int patch)
{
	return running() >= (running() < VERSION(6, 13, 0) ? VERSION(6, 12, patch) :
							      VERSION(7, 3, 0));
}

/* Then a shared mapping that holds an aligned 2 MiB has VM_MIXEDMAP. */
bool has_guard_regions(void)
{
	return running() >= VERSION(6, 15, 0);
}

/* Slots of orders 3 and 4. */
bool has_wide_slots(void)
{
	return has_fix_of_6_12(105);
}

bool mappings_grow_in_place(void)
{
	return !has_guard_regions() || has_fix_of_6_12(119);
}

bool fork_detaches_the_parent(void)
{
	return has_guard_regions() && running() < VERSION(7, 0, 0);
}

bool refuses_madv_dofork(void)
{
	return running() >= VERSION(7, 0, 0);
}

/* Linux 6.18 warns, whatever the filesystem. */
bool takes_direct_io_to_a_device_and_ram(void)
{
	return running() < VERSION(6, 15, 0) || running() >= VERSION(7, 0, 0);
}

bool has_thp(void)
{
	return !access("/sys/kernel/mm/transparent_hugepage", F_OK);
}

/* On the store of this test. */
bool has_huge_leaves(void)
{
	return has_features && has_thp() && (!store_device || running() < VERSION(6, 17, 0));
}

void need_huge_leaves(void)
{
	if (!has_huge_leaves())
		skip("this kernel has no huge leaves on this store");
}
