// SPDX-License-Identifier: GPL-2.0
/*
 * Whether the source of a mount asks for a device or for memory. As on tmpfs, a store in memory
 * can be called anything, except what a device might be called: whoever mistypes a device
 * would lose all that they write.
 */
#include <linux/namei.h>
#include <linux/string_helpers.h>
#include <linux/uuid.h>

#include "fs/fs.h"

/* What comes before the first digit in the name of a device, or before a drive letter. */
static const char * const device_stems[] = {
	"dax", "namespace", "nmem", "nvdimm", "nvme", "loop", "dm-", "md", "sd", "vd", "xvd"
};

/* The mode of the file at @path, or 0 if none can be found. */
static umode_t path_mode(const char *path)
{
	struct path found;
	umode_t mode;

	if (kern_path(path, LOOKUP_FOLLOW, &found))
		return 0;
	mode = d_backing_inode(found.dentry)->i_mode;
	path_put(&found);
	return mode;
}

static bool is_block_device(const char *directory, const char *name)
{
	char path[sizeof("/dev/mapper/") + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return S_ISBLK(path_mode(path));
}

/* Whether @word is @meant but for one letter that is wrong, added, missing or out of turn. */
static bool is_typo_of(const char *word, const char *meant)
{
	for (; *word && *word == *meant; word++)
		meant++;
	if (!*word || !*meant)
		return strlen(word) + strlen(meant) <= 1;
	return !strcmp(word + 1, meant + 1) || !strcmp(word + 1, meant) ||
	       !strcmp(word, meant + 1) ||
	       (word[0] == meant[1] && word[1] == meant[0] && !strcmp(word + 2, meant + 2));
}

static bool looks_like_device(const char *source)
{
	char stem[32];
	size_t digit, i;

	/* A path, a tag such as LABEL=, or a UUID that has lost its tag. */
	if (strpbrk(source, "/\\=") || uuid_is_valid(source))
		return true;
	if (is_block_device("/dev", source) || is_block_device("/dev/mapper", source))
		return true;

	strscpy(stem, source);
	string_lower(stem, stem);
	if (strstr(stem, "pmem"))
		return true;
	digit = strcspn(stem, "0123456789");
	if (!stem[digit])
		return false;
	stem[digit] = '\0';
	for (i = 0; i < ARRAY_SIZE(device_stems); i++)
		if (strstarts(stem, device_stems[i]) && digit <= strlen(device_stems[i]) + 1)
			return true;
	return is_typo_of(stem, "pmem");
}

/* Returns 1 for a device, 0 for memory, or an error. */
int morselfs_source_is_device(struct fs_context *fc)
{
	const char *source = fc->source;
	umode_t mode = path_mode(source);

	/*
	 * mount(8) makes a path of any word that names a file: of "shm" in /dev, but also of
	 * "pmem0" beside a mount point that is called after its device.
	 */
	if (S_ISDIR(mode) && is_block_device("/dev", kbasename(source)))
		return invalfc(fc, "%s: it is a directory; give /dev/%s, or none for memory",
			       source, kbasename(source));
	if (mode)
		return !S_ISDIR(mode);
	if (!looks_like_device(source))
		return 0;
	errorfc(fc, "%s: no such device; give a path such as /dev/pmem0, or none for memory",
		source);
	return -ENOENT;
}
