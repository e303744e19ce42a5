// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What tells other programs that a device is taken: the protective MBR of a GPT, without the
 * GPT. libblkid knows it as "PMBR", it names no filesystem, and Linux makes no partition of it.
 */
#include "pmem/media.h"

/* One partition of type 0xee from sector 1, as long as can be; then the boot signature. */
static const u64 signature[MORSEL_SIGNATURE_WORDS] = {
	0x0001ffffffee0002ULL, 0x0000ffffffff0000ULL, [7] = 0xaa55ULL << 48
};

/* Whether the signature is whole, and nobody has put a header of theirs behind it. */
bool morsel_super_has_signature(const struct morsel_super *super)
{
	return !memcmp(super->signature, signature, sizeof(signature));
}

/* wipefs, mkswap and fdisk all spare our magic number, which they take for boot code. */
bool morsel_super_is_overwritten(const struct morsel_super *super)
{
	unsigned int i;

	if (super->is_signed)
		return !morsel_super_has_signature(super);
	for (i = 0; i < MORSEL_SIGNATURE_WORDS; i++)
		if (super->signature[i] && super->signature[i] != signature[i])
			return true;
	return false;
}

/* Give a sound store @uuid, and the signature if it lacks that. A crash leaves it sound. */
void morsel_media_sign(const struct morsel_media *media, const u8 uuid[MORSEL_UUID_SIZE])
{
	struct morsel_super *super = media->super;
	unsigned int i;

	memcpy(super->uuid, uuid, sizeof(super->uuid));
	morsel_media_flush(media, super->uuid, sizeof(super->uuid));
	for (i = 0; i < MORSEL_SIGNATURE_WORDS; i++)
		morsel_media_store(media, &super->signature[i], signature[i]);
	morsel_media_store(media, &super->is_signed, true);
}
