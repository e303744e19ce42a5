/* SPDX-License-Identifier: MIT */
/* What the files of mkfs.morselfs and fsck.morselfs share. */
#ifndef MORSEL_SBIN_H
#define MORSEL_SBIN_H

#include <fcntl.h>

#include "../cli/print.h"
#include "pmem/media.h"

/* Its inode, its mode and owner, and a name of up to 92 bytes. */
#define RECORDS_PER_FILE	3

/* Each program defines its own. */
extern const struct program {
	const char *name;
	const char *help;	/* up to the common options */
	const char *example;
	int failure_status;
	int usage_status;
} program;

/* program.c. Both programs' options include these, which next_option() handles. */
#define COMMON_SHORT_OPTIONS	"hV"
#define OPTION_HELP		{ "help", no_argument, NULL, 'h' }
#define OPTION_VERSION		{ "version", no_argument, NULL, 'V' }

int next_option(int argc, char **argv, const char *letters, const struct option *options);
const char *device_operand(int argc, char **argv);
PRINTF(1, 2) void say(const char *format, ...);
PRINTF(1, 2) void complain(const char *format, ...);
_Noreturn PRINTF(1, 2) void die(const char *format, ...);
_Noreturn void finish(int status);

/* device.c: the one device or image that a run is about. What fails here, dies. */
extern struct device {
	const char *path;
	int fd;
	struct morsel_media media;
} device;

void device_open(const char *path, int flags);
void device_map(void);
void device_clear(u64 block);

/* identity.c */
struct identity {
	const char *label;	/* or NULL, to leave it */
	bool has_uuid;
	u8 uuid[MORSEL_UUID_SIZE];
};

void parse_uuid(const char *text, struct identity *identity);
void parse_label(const char *text, struct identity *identity);
void set_identity(struct identity *identity);
const char *uuid_text(const struct morsel_super *super);
const char *label_text(const struct morsel_super *super);
void say_identity(const struct morsel_super *super);

/* loss.c */
char *describe_loss(const struct morsel_report *report);

/* tally.c */

/**
 * struct tally - what a sound store will hold once it is mounted
 * @files: inodes of any type that have a path, with the root
 * @orphans: those that have none, which mounting drops
 * @frames: each counted once
 * @tables: each counted for every tree that holds it
 * @blocks: the room for both
 * @free_blocks: what is left of it
 */
struct tally {
	u64 files;
	u64 orphans;
	u64 frames;
	u64 tables;
	u64 blocks;
	u64 free_blocks;
};

struct tally tally_store(struct morsel_report *report);

/* namespace.c */
void require_fsdax(const char *path);

/* signatures.c */
const char *find_signature(void);
void wipe_signatures(void);

#endif /* MORSEL_SBIN_H */
