// SPDX-License-Identifier: MIT
/* fsck.morselfs. It runs the check that mounting runs, so the two agree on what is sound. */
#include <ctype.h>
#include <unistd.h>

#include "sbin.h"

/* Those of fsck(8). */
enum status {
	STATUS_SOUND = 0,
	STATUS_MENDED = 1,
	STATUS_FAULTY = 4,
	STATUS_FAILED = 8,
	STATUS_USAGE = 16,
};

const struct program program = {
	.name = "fsck.morselfs",
	.help = "Check a persistent store that is not mounted. Only -y, -L and -U write.\n"
		"It exits with 0 if the store is sound, 1 if it has been mended, 4 if it has\n"
		"a fault, 8 if it cannot be checked, and 16 for a usage error.\n\n"
		"Options:\n"
		"  -y, --mend             mend each fault by dropping what has it\n"
		"  -n, --no-change        change nothing, as by default\n"
		"  -L, --label LABEL      give a sound store this label; '' removes it\n"
		"  -U, --uuid UUID        give it this UUID, or with 'random' a new one\n"
		"  -i, --identify         check nothing, and print the type, UUID and label\n"
		"                         for udev; the store may be mounted\n"
		"  -j, --json             print JSON\n"
		"  -a, -p, -r, -f, -v, -C[FD]\n"
		"                         taken from fsck(8), and without effect\n",
	.example = "fsck.morselfs /dev/pmem0",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
};

static bool want_json, want_identity;
static struct identity new_identity;
static u64 mends;

static bool is_renaming(void)
{
	return new_identity.label || new_identity.has_uuid;
}

/* Returns whether to mend. */
static bool parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mend", no_argument, NULL, 'y' },
		{ "no-change", no_argument, NULL, 'n' },
		{ "label", required_argument, NULL, 'L' },
		{ "uuid", required_argument, NULL, 'U' },
		{ "identify", no_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		OPTION_HELP, OPTION_VERSION, {}
	};
	bool yes = false, no = false;
	int option;

	while ((option = next_option(argc, argv, "ynL:U:ijaprfvC::" COMMON_SHORT_OPTIONS,
				     options)) != -1) {
		yes |= option == 'y';
		no |= option == 'n';
		want_json |= option == 'j';
		want_identity |= option == 'i';
		if (option == 'L')
			parse_label(optarg, &new_identity);
		if (option == 'U')
			parse_uuid(optarg, &new_identity);
	}
	if (no && is_renaming())
		usage_error("-L and -U change the store, and -n changes nothing; leave that out");
	if (want_identity && (yes || want_json || is_renaming()))
		usage_error("-i only prints for udev; give it alone");
	if (yes && no)
		usage_error("-y mends and -n changes nothing; give one of them");
	return yes;
}

static char *loss_of(const struct morsel_report *report)
{
	char *loss = describe_loss(report);

	if (!loss)
		die("out of memory");
	return loss;
}

/* The document starts with its mends, and not at all if there is no store to check. */
static void start_json(void)
{
	json_open(NULL, '{');
	json_string("path", device.path);
	json_open("mends", '[');
}

static bool approve_mend(struct morsel_report *report)
{
	char *loss = loss_of(report);

	if (want_json) {
		if (!mends)
			start_json();
		json_open(NULL, '{');
		json_string("fault", report->fault);
		json_string("dropped", loss);
		json_close('}');
	} else {
		say("%s: %s; dropping %s", device.path, report->fault, loss);
	}
	/* Nothing goes that the user has not been told of. */
	if (fflush(stdout))
		die("cannot write the output: %s", strerror(errno));
	free(loss);
	mends++;
	return true;
}

/* The last pass mends nothing. Mends need no order: after a crash they are found again. */
static int check(struct morsel_report *report)
{
	u64 before;
	int err;

	do {
		before = mends;
		morsel_report_free(report);
		morsel_media_close(&device.media);
		err = morsel_media_check(&device.media, report);
	} while (err == -EAGAIN || (!err && mends != before));
	if (mends)
		morsel_fence();
	return err;
}

static void report_fault(const struct morsel_report *report)
{
	char *loss = report->word ? loss_of(report) : NULL;

	if (loss)
		complain("%s: %s; copy the device, then give -y to drop %s", device.path,
			 report->fault, loss);
	else
		complain("%s: %s; that cannot be mended, so restore a copy", device.path,
			 report->fault);
	free(loss);
}

static void report_sound(struct morsel_report *report)
{
	bool unmounted = !device.media.super->in_use;
	struct tally tally = tally_store(report);

	if (want_json) {
		json_string("uuid", uuid_text(device.media.super));
		json_string("label", label_text(device.media.super));
		json_bool("unmounted", unmounted);
		json_number("files", tally.files);
		json_number("orphans", tally.orphans);
		json_number("frames", tally.frames);
		json_number("tables", tally.tables);
		json_number("blocks", tally.blocks);
		json_number("free_blocks", tally.free_blocks);
		return;
	}
	say("%s: %s%s", device.path, mends ? "mended, and now sound" : "sound",
	    unmounted ? "" : "; it was not unmounted, and mounting will recover it");
	say("files %llu, orphans %llu, frames %llu, tables %llu, free blocks %llu of %llu (%s)",
	    tally.files, tally.orphans, tally.frames, tally.tables, tally.free_blocks, tally.blocks,
	    size_text(tally.free_blocks * MORSEL_BLOCK_SIZE));
	say_identity(device.media.super);
}

/* With @escape, as libblkid encodes it for the name of a link; else fit to be shown. */
static void print_label(const char *key, const char *label, bool escape)
{
	printf("%s=", key);
	for (const u8 *at = (const u8 *)label; *at; at++) {
		if (*at >= 0x80 || isalnum(*at) || strchr("#+-.:=@_", *at))
			putchar(*at);
		else
			printf(escape ? "\\x%02x" : "_", *at);
	}
	putchar('\n');
}

/* What udev would have from libblkid, if that knew morselfs. */
static _Noreturn void identify(const char *path)
{
	struct morsel_super super;

	device_open(path, O_RDONLY);
	if (pread(device.fd, &super, sizeof(super), 0) != sizeof(super) ||
	    super.magic != MORSEL_MAGIC || morsel_super_is_overwritten(&super))
		die("%s: it holds no morselfs", path);
	puts("ID_FS_TYPE=morselfs\nID_FS_USAGE=filesystem");
	if (uuid_text(&super))
		printf("ID_FS_UUID=%1$s\nID_FS_UUID_ENC=%1$s\n", uuid_text(&super));
	if (label_text(&super)) {
		print_label("ID_FS_LABEL", label_text(&super), false);
		print_label("ID_FS_LABEL_ENC", label_text(&super), true);
	}
	finish(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct morsel_report report = { .mend = parse_options(argc, argv) ? approve_mend : NULL };
	const char *path = device_operand(argc, argv);
	int err;

	if (want_identity)
		identify(path);
	device_open(path, (report.mend || is_renaming() ? O_RDWR : O_RDONLY) | O_EXCL);
	if (!device.media.size)
		die("%s: it is too small to hold morselfs", device.path);
	device_map();
	err = check(&report);
	if (err == -ENOMEM)
		die("%s: out of memory; checking takes 1 byte for each block, and 24 for each "
		    "record in use", device.path);
	if (err && err != -EUCLEAN)
		die("%s: %s%s", device.path, report.fault,
		    err == -EMEDIUMTYPE ? "; mkfs.morselfs makes one" : "");
	if (!err && is_renaming())
		set_identity(&new_identity);

	if (want_json) {
		if (!mends)
			start_json();
		json_close(']');
		json_bool("sound", !err);
		json_string("fault", err ? report.fault : NULL);
	}
	if (!err)
		report_sound(&report);
	if (want_json)
		json_close('}');
	if (err)
		report_fault(&report);
	morsel_report_free(&report);
	morsel_media_close(&device.media);
	finish(err ? STATUS_FAULTY : mends ? STATUS_MENDED : STATUS_SOUND);
}
