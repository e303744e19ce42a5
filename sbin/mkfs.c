// SPDX-License-Identifier: MIT
/* mkfs.morselfs. It writes the superblock and one block of records, whatever the size. */
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <time.h>

#include "sbin.h"

#define MIN_BLOCKS		16
#define BLOCKS_PER_RECORD	2
/* Record 0, the root's two, and the eight that a store keeps spare. */
#define OWN_RECORDS		11
#define MAX_ID			0xfffffffeU

const struct program program = {
	.name = "mkfs.morselfs",
	.help = "Make an empty store on an NVDIMM in fsdax mode, or in an image file.\n\n"
		"Options:\n"
		"  -f, --force            overwrite a filesystem or a partition table\n"
		"  -L, --label LABEL      give it a label of up to 48 bytes\n"
		"  -U, --uuid UUID        give it this UUID, and not a random one\n"
		"  -N, --files COUNT      make room for so many files (one per 24 KiB); names\n"
		"                         over 92 bytes and attributes take from that room\n"
		"  -m, --mode MODE        of the root directory, in octal (755)\n"
		"  -o, --owner USER[:GROUP]\n"
		"                         of the root directory, by name or number (root:root)\n"
		"  -q, --quiet            print only errors\n",
	.example = "mkfs.morselfs /dev/pmem0 && mount -t morselfs /dev/pmem0 /mnt/morsel",
	.failure_status = 1,
	.usage_status = 2,
};

struct request {
	bool force;
	bool quiet;
	u64 files;	/* or zero */
	struct morsel_access root;
	struct identity identity;
};

/* One that is too large comes out as the largest. */
static bool parse_number(const char *text, int base, u64 *number)
{
	char *end;

	*number = strtoull(text, &end, base);
	return *text >= '0' && *text <= '9' && !*end;
}

static u32 parse_id(const char *text, const char *kind)
{
	u64 id;

	if (!parse_number(text, 10, &id) || id > MAX_ID)
		usage_error("'%s': no such %s; give a name or a number", text, kind);
	return id;
}

static void parse_owner(char *text, struct morsel_access *root)
{
	const char *name = strsep(&text, ":");
	struct passwd *user = getpwnam(name);
	struct group *group = text ? getgrnam(text) : NULL;

	root->uid = user ? user->pw_uid : parse_id(name, "user");
	if (text)
		root->gid = group ? group->gr_gid : parse_id(text, "group");
}

static void parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "force", no_argument, NULL, 'f' },
		{ "label", required_argument, NULL, 'L' },
		{ "uuid", required_argument, NULL, 'U' },
		{ "files", required_argument, NULL, 'N' },
		{ "mode", required_argument, NULL, 'm' },
		{ "owner", required_argument, NULL, 'o' },
		{ "quiet", no_argument, NULL, 'q' },
		OPTION_HELP, OPTION_VERSION, {}
	};
	u64 mode;

	for (;;) {
		switch (next_option(argc, argv, "fL:U:N:m:o:q" COMMON_SHORT_OPTIONS, options)) {
		case 'f':
			request->force = true;
			break;
		case 'L':
			parse_label(optarg, &request->identity);
			break;
		case 'U':
			parse_uuid(optarg, &request->identity);
			break;
		case 'N':
			if (!parse_number(optarg, 10, &request->files) || !request->files)
				usage_error("'%s': not a number of files; give one such as 100000",
					    optarg);
			break;
		case 'm':
			if (!parse_number(optarg, 8, &mode) || mode > ALLPERMS)
				usage_error("'%s': not a mode; give one in octal, such as 1777",
					    optarg);
			request->root.mode = MORSEL_TYPE_DIRECTORY | mode;
			break;
		case 'o':
			parse_owner(optarg, &request->root);
			break;
		case 'q':
			request->quiet = true;
			break;
		default:
			return;
		}
	}
}

static u64 files_in(u64 records)
{
	return (records - OWN_RECORDS) / RECORDS_PER_FILE;
}

/* Records get half of the device at most. */
static u64 choose_records(u64 blocks, u64 files)
{
	u64 most = blocks / 2 * MORSEL_BLOCK_RECORDS, records;

	if (most > MORSEL_MAX_RECORDS)
		most = MORSEL_MAX_RECORDS;
	if (files > files_in(most))
		die("%s: it has room for %llu files at most; ask for fewer", device.path,
		    files_in(most));
	records = files ? files * RECORDS_PER_FILE + OWN_RECORDS : blocks / BLOCKS_PER_RECORD;
	records += -records % MORSEL_BLOCK_RECORDS;
	return records < most ? records : most;
}

int main(int argc, char **argv)
{
	struct request request = { .root.mode = MORSEL_TYPE_DIRECTORY | 0755 };
	struct morsel_media *media = &device.media;
	const char *path, *found;
	struct timespec now;
	u64 records;

	parse_options(argc, argv, &request);
	path = device_operand(argc, argv);
	require_fsdax(path);
	device_open(path, O_RDWR | O_EXCL);
	if (media->size < MIN_BLOCKS)
		die("%s: too small, as a store takes %s at least; 'truncate -s SIZE' gives an "
		    "image its size", path, size_text(MIN_BLOCKS * MORSEL_BLOCK_SIZE));
	if (media->size > MORSEL_MAX_BLOCKS)
		media->size = MORSEL_MAX_BLOCKS;
	records = choose_records(media->size, request.files);

	found = find_signature();
	if (found && !request.force)
		die("%s: it holds %s; give -f to overwrite that", path, found);
	device_map();
	if (found)
		wipe_signatures();
	device_clear(0);
	device_clear(1);

	media->must_flush = true;
	clock_gettime(CLOCK_REALTIME, &now);
	if (morsel_media_format(media, records, &request.root,
				now.tv_sec * 1000000000ULL + now.tv_nsec))
		die("out of memory");
	set_identity(&request.identity);
	if (!request.quiet)
		say("%s: an empty store of %s, with room for %llu files", path,
		    size_text((media->size - morsel_media_first_block(media)) * MORSEL_BLOCK_SIZE),
		    files_in(records));
	finish(EXIT_SUCCESS);
}
