// SPDX-License-Identifier: MIT
/* Recognising what a device holds, and making it unrecognisable. */
#include <blkid/blkid.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sbin.h"

/* It also finds a filesystem whose checksum is wrong, and a GPT that has lost its MBR. */
static blkid_probe start_probe(void)
{
	blkid_probe probe = blkid_new_probe();

	if (!probe || blkid_probe_set_device(probe, device.fd, 0, 0))
		die("%s: cannot look for filesystems on it: %s", device.path, strerror(errno));
	blkid_probe_enable_superblocks(probe, true);
	blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_MAGIC |
						 BLKID_SUBLKS_BADCSUM);
	blkid_probe_enable_partitions(probe, true);
	blkid_probe_set_partitions_flags(probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT);
	return probe;
}

/* What the device holds, in words, or NULL if nothing is known to be there. */
const char *find_signature(void)
{
	static char words[128];
	struct morsel_super super;
	const char *type;
	blkid_probe probe;
	int result;

	if (pread(device.fd, &super, sizeof(super), 0) != sizeof(super))
		return "something that cannot be read";
	if (super.magic == MORSEL_MAGIC &&
	    (super.version != MORSEL_VERSION || super.features ||
	     !morsel_super_is_overwritten(&super)))
		return "morselfs";

	probe = start_probe();
	/* The signature of a store that has lost its magic number protects nothing. */
	if (super.is_signed && morsel_super_has_signature(&super))
		blkid_probe_enable_partitions(probe, false);
	result = blkid_do_probe(probe);
	if (!blkid_probe_lookup_value(probe, "TYPE", &type, NULL))
		snprintf(words, sizeof(words), "%s", type);
	else if (!blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL))
		snprintf(words, sizeof(words), "a partition table (%s)", type);
	else
		strcpy(words, "something that cannot be read");
	blkid_free_probe(probe);
	return result == 1 ? NULL : words;
}

/* Formatting writes two blocks, and would leave those signatures that lie elsewhere. */
void wipe_signatures(void)
{
	blkid_probe probe = start_probe();
	bool had_partitions = false;

	while (!blkid_do_probe(probe)) {
		had_partitions |= blkid_probe_has_value(probe, "PTTYPE");
		if (blkid_do_wipe(probe, false))
			die("%s: cannot wipe what it holds: %s", device.path, strerror(errno));
	}
	blkid_free_probe(probe);
	/* An image, or a device that is a partition itself, has none for the kernel to forget. */
	if (had_partitions && ioctl(device.fd, BLKRRPART) && errno == EBUSY)
		die("%s: one of its old partitions is open; close that, and try again",
		    device.path);
}
