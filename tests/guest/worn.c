// SPDX-License-Identifier: MIT
/* A device with bad blocks. They last until the next boot, so this file comes last. */
#include <linux/fs.h>
#include <linux/futex.h>
#include <sys/mount.h>

#include "lending.h"

#define BLOCKS_FIELD	16
#define BASE_FIELD	80
#define ENTRY_ADDRESS	0x000ffffffffff000ULL

static uint64_t device_word(uint64_t offset)
{
	static uint64_t block[PAGE / 8] __attribute__((aligned(PAGE)));
	int device = OK(open(store_device, O_RDONLY | O_DIRECT));

	EQUAL(pread(device, block, PAGE, offset / PAGE * PAGE), PAGE);
	close(device);
	return block[offset % PAGE / 8];
}

/* The block that the entry at byte @offset of the device points to. */
static uint64_t block_under(uint64_t offset)
{
	return ((device_word(offset) & ENTRY_ADDRESS) - device_word(BASE_FIELD)) / PAGE;
}

static uint64_t root_block(int fd)
{
	struct stat file;

	OK(fstat(fd, &file));
	return block_under(PAGE + 128 * file.st_ino + 32);
}

/* As a scrub does it, which tells no filesystem. One sector spoils a block. */
static void report_bad(uint64_t block)
{
	char path[64], range[32];

	snprintf(path, sizeof(path), "/sys/block%s/badblocks", strrchr(store_device, '/'));
	snprintf(range, sizeof(range), "%lu 1", block * 8 + 3);
	write_text(path, range);
}

TEST_PERSISTENT(a_free_block_that_goes_bad_is_never_used)
{
	uint64_t last = device_word(BLOCKS_FIELD) - 1, leaf;
	int fd = named_file("f", 2 * MIB);
	long blocks = free_blocks();
	char *memory;

	/* Where the next table goes, and in the way of the file's run. */
	report_bad(last);
	memory = map(fd, 2 * MIB, RW);
	memory[0] = 1;
	leaf = root_block(fd);
	CHECK(leaf != last);
	report_bad(block_under(leaf * PAGE) + 1);
	stamp(memory, 2 * MIB, PAGE, 1);
	CHECK(block_under(leaf * PAGE + 8) != block_under(leaf * PAGE) + 1);

	/* One that nobody has come upon is not offered either, and no file is the slower. */
	report_bad(last - 1000);
	OK(fsync(fd));
	EQUAL(free_blocks(), blocks - 513 - 3);
	OK(munmap(memory, 2 * MIB));
	close(fd);
	mount_again();
	EQUAL(free_blocks(), blocks - 513 - 3);
	check_stamps(map(OK(open("f", O_RDONLY)), 2 * MIB, PROT_READ), 2 * MIB, PAGE, 1);
	CHECK(counter("attachments"));
}

static void mount_through_mapper(void)
{
	char command[256];

	if (system("modprobe -q dm-mod"))
		skip("needs the device mapper");
	snprintf(command, sizeof(command),
		 "dmsetup create --noudevsync worn --table '0 %lu linear %s 0' && dmsetup mknodes",
		 device_word(BLOCKS_FIELD) * 8, store_device);
	OK(chdir("/"));
	OK(umount(STORE_PATH));
	EQUAL(system(command), 0);
	OK(mount("/dev/mapper/worn", STORE_PATH, "morselfs", 0, NULL));
}

static void mount_without_mapper(void)
{
	OK(umount(STORE_PATH));
	EQUAL(system("dmsetup remove --noudevsync --retry worn"), 0);
	mount_device();
}

/* Linux tells the device mapper's users of none, and must not hang in looking for them. */
TEST_PERSISTENT(machine_checks_under_the_device_mapper_return)
{
	mount_through_mapper();
	IN_CHILD {
		char *memory = map(named_file(STORE_PATH "/f", PAGE), PAGE, RW);

		memory[0] = 1;
		for (int i = 0; i < 2; i++)
			FAILS(madvise(memory, PAGE, MADV_HWPOISON), EBUSY);
	}
	mount_without_mapper();
}

TEST_PERSISTENT(files_under_the_device_mapper_take_no_long_term_pin)
{
	mount_through_mapper();
	IN_CHILD {
		int fd = named_file(STORE_PATH "/f", PAGE);

		EQUAL(try_pin(map(fd, PAGE, RW), PAGE), -EOPNOTSUPP);
	}
	mount_without_mapper();
}

/* The frames name another inode there, which gives the key. */
TEST_PERSISTENT(futexes_under_the_device_mapper_meet)
{
	mount_through_mapper();
	IN_CHILD {
		int fd = named_file(STORE_PATH "/f", PAGE), tries = PATIENCE;
		char *writer = map(fd, PAGE, RW), *reader = map(fd, PAGE, PROT_READ);
		pid_t waiter;

		*writer = 1;
		waiter = spawn();
		if (!waiter)
			_exit(futex(reader, FUTEX_WAIT, 1));
		while (!OK(futex(writer, FUTEX_WAKE, 1)) && --tries)
			usleep(10000);
		join(waiter);
	}
	mount_without_mapper();
}

TEST_PERSISTENT(a_media_error_gives_sigbus_or_eio)
{
	int fd = named_file("f", 4 * MIB), copy = named_file("copy", 0);
	char *memory = map(fd, 4 * MIB, RW), *other, byte;
	long blocks;

	stamp(memory, 4 * MIB, PAGE, 1);
	OK(ioctl(copy, FICLONE, fd));
	other = map(copy, 4 * MIB, PROT_READ);
	check_stamps(other, 4 * MIB, PAGE, 1);
	OK(madvise(other + MIB, PAGE, MADV_HWPOISON));

	for (int round = 0; round < 2; round++) {
		EQUAL(read_signal(memory + MIB), SIGBUS);
		EQUAL(read_signal(other + MIB), SIGBUS);
		EQUAL(write_signal(memory + MIB), SIGBUS);
		FAILS(pread(copy, &byte, 1, MIB), EIO);
		check_stamps(memory, MIB, PAGE, 1);
		check_stamps(other + MIB + PAGE, 2 * MIB, PAGE, 1 + MIB + PAGE);
		OK(munmap(memory, 4 * MIB));
		OK(munmap(other, 4 * MIB));
		close(fd);
		close(copy);
		mount_again();
		fd = OK(open("f", O_RDWR));
		copy = OK(open("copy", O_RDWR));
		memory = map(fd, 4 * MIB, RW);
		other = map(copy, 4 * MIB, PROT_READ);
	}

	/* Punching it out mends the file, and the block is never used again. */
	OK(punch(fd, MIB, PAGE));
	blocks = free_blocks();
	OK(punch(copy, MIB, PAGE));
	EQUAL(free_blocks(), blocks);
	EQUAL(peek(memory + MIB), 0);
}

TEST_PERSISTENT(a_frame_that_goes_bad_is_taken_out_of_mappings)
{
	int fd = named_file("f", 2 * MIB), tries = PATIENCE;
	char *memory = map(fd, 2 * MIB, RW), byte;

	stamp(memory, 2 * MIB, PAGE, 1);
	report_bad(block_under(root_block(fd) * PAGE + 8 * 256));
	while (!read_signal(memory + MIB) && --tries)
		usleep(10000);
	EQUAL(read_signal(memory + MIB), SIGBUS);
	FAILS(pread(fd, &byte, 1, MIB), EIO);
	check_stamps(memory, MIB, PAGE, 1);
}

TEST_PERSISTENT(a_table_that_goes_bad_fails_fsync)
{
	int fd = named_file("f", 0), other = named_file("other", 0);

	OK(fallocate(fd, 0, 0, MIB));
	report_bad(root_block(fd));
	FAILS(fsync(other), EIO);
	FAILS(syncfs(other), EIO);
	/* Without that file the store is sound again. */
	OK(unlink("f"));
}

TEST_PERSISTENT(records_are_not_put_in_a_bad_block)
{
	char name[16];
	int made = 0;

	report_bad(4);
	do
		sprintf(name, "%d", made);
	while (!mknod(name, S_IFREG, 0) && ++made < 100);
	BETWEEN(made, 28, 32);
	EQUAL(errno, EIO);
	mount_again();
	OK(unlink("0"));
}

TEST_PERSISTENT(tables_attach_again_once_the_bad_frame_has_gone)
{
	int fd = named_file("f", 2 * MIB), other = named_file("other", 2 * MIB);

	stamp(map(fd, 2 * MIB, RW), 2 * MIB, PAGE, 1);
	report_bad(block_under(root_block(fd) * PAGE + 8 * 256));
	fsync(other);
	*map(other, 2 * MIB, RW) = 1;
	EQUAL(stat_of(other).attachments, 0);
	FAILS(fallocate(grant_of(fd, READ_WRITE), 0, MIB, PAGE), EIO);
	OK(punch(fd, MIB, PAGE));
	*map(other, 2 * MIB, RW) = 1;
	EQUAL(stat_of(other).attachments, 1);
}
