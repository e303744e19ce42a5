// SPDX-License-Identifier: MIT
/* What a store on a device does besides. The whole suite runs on one too: see harness.c. */
#include <linux/fs.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "interface.h"

static long free_files(void)
{
	struct statfs store;

	OK(statfs(".", &store));
	return store.f_ffree;
}

/* Take all free blocks but @spare. Tables make the last few hard to hit. */
static void fill_store_but(long spare)
{
	long blocks = free_blocks() - spare;

	OK(fallocate(new_file(0), 0, 0, (blocks - blocks / 500 - 4) * PAGE));
	while (free_blocks() > spare)
		OK(fallocate(new_file(0), 0, 0, PAGE));
}

TEST_PERSISTENT(names_and_attributes_come_back)
{
	const char *list = "{ find . -printf '%p %i %y %m %U %G %n %s %l %T@ %C@\\n' | sort;"
			   "stat -c '%t %T' d/null; getfattr -R -h -d -m - . | sort; }";
	static char value[65536], name[256], command[512];
	long blocks, files;

	memset(value, 'v', sizeof(value) - 1);
	OK(mkdir("d", 02750));
	EQUAL(system("setfacl -m u:7:r -m d:g:8:rw d"), 0);
	OK(mkdir("d/e", 0700));
	close(named_file(memset(name, 'n', 255), 5));
	close(named_file("d/f", 0));
	close(named_file("gone", 0));
	OK(link("d/f", "g"));
	OK(symlink(value + sizeof(value) - PAGE, "long"));
	OK(mknod("d/null", S_IFCHR | 0666, makedev(1, 3)));
	OK(mkfifo("d/e/pipe", 0600));
	OK(setxattr("g", "user.large", value, sizeof(value), 0));
	OK(setxattr("g", "user.empty", "", 0, 0));
	OK(setxattr("g", "user.replaced", "old", 3, 0));
	OK(setxattr("g", "user.replaced", "new", 3, 0));
	OK(setxattr("g", "user.removed", "x", 1, 0));
	OK(removexattr("g", "user.removed"));
	OK(chown("g", 5, 6));
	OK(chmod("g", 04711));
	OK(utimensat(AT_FDCWD, "g", (struct timespec[]){ { -5, 6 }, { 1L << 32, 8 } }, 0));
	OK(rename(name, "gone"));
	OK(rename("gone", name));
	OK(renameat2(AT_FDCWD, "d/e", AT_FDCWD, "long", RENAME_EXCHANGE));
	OK(mkdir("empty", 0700));
	FAILS(rename("empty", "d"), ENOTEMPTY);
	OK(rmdir("empty"));

	blocks = free_blocks();
	files = free_files();
	for (int round = 0; round < 2; round++) {
		sprintf(command, "%s >/tmp/before", list);
		EQUAL(system(command), 0);
		mount_again();
		sprintf(command, "%s | diff /tmp/before -", list);
		EQUAL(system(command), 0);
		EQUAL(free_blocks(), blocks);
		EQUAL(free_files(), files);
		/* What was loaded can be changed in turn. */
		OK(renameat2(AT_FDCWD, "d/e", AT_FDCWD, "long", RENAME_EXCHANGE));
		OK(setxattr("g", "user.replaced", "two", 3, 0));
	}
	EQUAL(system("rm -r ./*"), 0);
	mount_again();
	OK(chdir("/"));
	EQUAL(system("test -z \"$(ls -A " STORE_PATH ")\""), 0);
}

TEST_PERSISTENT(trees_of_every_order_come_back_and_attach)
{
	char name[] = "0";

	for (int pass = 0; pass < 2; pass++) {
		for (int order = 0; order <= 4; order++) {
			size_t length = PAGE << 9 * order, seen = order == 4 ? TIB : length;
			int fd;
			char *memory;

			*name = '0' + order;
			fd = pass ? OK(open(name, O_RDWR)) : named_file(name, length);
			memory = map_at(fd, length - seen, seen, RW,
					MAP_SHARED_VALIDATE | MAP_SYNC);
			/* Reading a hole through the mapping would keep it from attaching. */
			EQUAL(pass ? memory[seen - 1] : byte_at(fd, length - 1), pass * *name);
			memory[seen - 1] = *name;
			/* A hole under an upper table that has been loaded. */
			memory[pass * (seen / 2)] = 'h';
			EQUAL(stat_of(fd).order, order);
			EQUAL(stat_of(fd).private_faults, !order);
			OK(munmap(memory, seen));
			close(fd);
		}
		mount_again();
	}
}

TEST_PERSISTENT(snapshots_come_back_sharing)
{
	int fd = named_file("origin", 5 * MIB), copy = named_file("copy", 0);
	char *memory = map(fd, 5 * MIB, RW);
	long blocks, empty = free_blocks();

	stamp(memory, 5 * MIB, PAGE, 1);
	OK(ioctl(copy, FICLONE, fd));
	*memory = 0;
	OK(munmap(memory, 5 * MIB));
	close(fd);
	close(copy);
	blocks = free_blocks();
	mount_again();
	EQUAL(free_blocks(), blocks);

	fd = OK(open("origin", O_RDWR));
	copy = OK(open("copy", O_RDWR));
	EQUAL(stat_of(copy).frames + stat_of(fd).frames, 10 * MIB / PAGE);
	EQUAL(counter("frames"), 5 * MIB / PAGE + 1);
	memory = map(fd, 5 * MIB, RW);
	stamp(memory, 5 * MIB, PAGE, 2);
	OK(munmap(memory, 5 * MIB));
	memory = map(copy, 5 * MIB, RW);
	check_stamps(memory, 5 * MIB, PAGE, 1);
	OK(munmap(memory, 5 * MIB));
	OK(unlink("origin"));
	OK(unlink("copy"));
	close(fd);
	close(copy);
	EQUAL(free_blocks(), empty);
}

TEST_PERSISTENT(addresses_and_reservations_come_back)
{
	struct morsel_address_arg arg = { sizeof(arg), 0, 5 * TIB };
	int fd = named_file("f", PAGE);
	char *memory;

	OK(ioctl(fd, MORSEL_IOC_SET_ADDRESS, &arg));
	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4 * MIB));
	close(fd);
	mount_again();
	fd = OK(open("f", O_RDWR));
	EQUAL(stat_of(fd).frames, 4 * MIB / PAGE);
	memory = map(fd, 4 * MIB, RW);
	EQUAL(memory, 5 * TIB);
	EQUAL(peek(memory), 0);
	EQUAL(read_signal(memory + PAGE), SIGBUS);
}

/* Stands for a crash: the store keeps its mark of being in use. */
static void mount_as_after_a_crash(void)
{
	enum { IN_USE = 104 };
	int device;

	OK(chdir("/"));
	OK(umount(STORE_PATH));
	device = OK(open(store_device, O_RDWR | O_SYNC));
	EQUAL(pwrite(device, "\1", 1, IN_USE), 1);
	close(device);
	mount_device();
	OK(chdir(STORE_PATH));
}

/* Through a mapping, bytes get where an append that is cut short leaves them. */
TEST_PERSISTENT(nothing_is_left_past_the_end_after_a_crash)
{
	int fd = named_file("f", 10), copy = named_file("copy", 0);
	char *memory = memset(map(fd, PAGE, RW), 't', PAGE), text[PAGE];

	OK(ioctl(copy, FICLONE, fd));
	OK(munmap(memory, PAGE));
	close(fd);
	close(copy);
	mount_as_after_a_crash();
	for (int i = 0; i < 2; i++) {
		fd = OK(open(i ? "f" : "copy", O_RDWR));
		OK(ftruncate(fd, PAGE));
		EQUAL(read(fd, text, PAGE), PAGE);
		EQUAL(strlen(text), 10);
	}
}

TEST_PERSISTENT(freed_frames_are_cleared_in_the_background_at_a_limited_rate)
{
	int fd = new_file(0);
	long blocks, late, cleared;
	char *memory;

	/* Leave a few blocks, which all have held data. */
	remount("clear_rate=0");
	OK(fallocate(fd, 0, 0, 8 * MIB));
	memory = memset(map(fd, 8 * MIB, RW), 's', 8 * MIB);
	fill_store_but(0);
	OK(punch(fd, 0, 8 * MIB));
	blocks = free_blocks();
	EQUAL(counter("cleared_frames"), 0);

	/* With none at hand, whoever allocates must clear. */
	late = counter("late_clears");
	OK(fallocate(fd, 0, 0, MIB));
	BETWEEN(counter("late_clears") - late, MIB / PAGE, MIB / PAGE + 1);
	CHECK(!memchr(memory, 's', MIB));
	OK(punch(fd, 0, MIB));

	/* One block in each tick, of which there are 50 in a second. */
	remount("clear_rate=4k");
	while (!(cleared = counter("cleared_frames")))
		usleep(1000);
	CHECK(cleared < blocks / 2);
	remount("clear_rate=1g");
	while (counter("cleared_frames") < blocks)
		usleep(1000);
	late = counter("late_clears");
	CHECK(!memchr(memory, 's', 7 * MIB));
	EQUAL(counter("late_clears"), late);
}

TEST_PERSISTENT(a_full_device_keeps_its_data_and_can_be_tidied)
{
	int fd = named_file("data", 4 * MIB), count = 0;
	char *memory = map(fd, 4 * MIB, RW), name[16];

	stamp(memory, MIB, PAGE, 1);
	fill_store_but(3);
	stamp(memory + MIB, 3 * PAGE, PAGE, 1 + MIB);
	EQUAL(free_blocks(), 0);
	EQUAL(write_signal(memory + MIB + 3 * PAGE), SIGBUS);
	FAILS(pwrite(fd, "x", 1, 3 * MIB), ENOSPC);

	/* A table that has just been freed is still waiting for its grace period. */
	for (int round = 0; round < 20; round++) {
		OK(punch(fd, MIB, 3 * MIB));
		EQUAL(pwrite(fd, "x", 1, 3 * MIB), 1);
		EQUAL(pwrite(fd, "x", 1, MIB), 1);
	}

	do {
		sprintf(name, "%d", count++);
	} while (!mknod(name, S_IFREG | 0600, 0));
	EQUAL(errno, ENOSPC);
	BETWEEN(free_files(), 0, 4);
	FAILS(fsetxattr(fd, "user.large", memory, PAGE, 0), ENOSPC);
	OK(chmod("data", 0644));
	OK(rename("data", "kept"));
	OK(unlink("0"));
	OK(mkdir("0", 0700));
	check_stamps(memory, MIB, PAGE, 1);
}

/* A pipe holds a frame that goes on being the file's, and one that has been freed. */
TEST_PERSISTENT(a_frame_with_a_reference_holds_the_device)
{
	int fd = named_file("f", 2 * PAGE), channel[2];
	struct iovec piece = { memset(map(fd, 2 * PAGE, RW), 'o', 2 * PAGE), 2 * PAGE };
	long blocks = free_blocks();
	char text[2 * PAGE];

	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &piece, 1, 0), 2 * PAGE);
	OK(munmap(piece.iov_base, 2 * PAGE));
	OK(punch(fd, 0, PAGE));
	usleep(100000);
	EQUAL(free_blocks(), blocks);
	close(fd);

	OK(chdir("/"));
	OK(umount(STORE_PATH));
	FAILS(mount(store_device, STORE_PATH, "morselfs", 0, NULL), EBUSY);
	EQUAL(read(channel[0], text, sizeof(text)), sizeof(text));
	EQUAL(text[0] + text[PAGE], 2 * 'o');
	mount_device();
	OK(chdir(STORE_PATH));
	EQUAL(free_blocks(), blocks + 1);
}

TEST_PERSISTENT(what_a_device_cannot_do_is_refused)
{
	EQUAL(try_pin(map(new_file(GIB), GIB, RW), PAGE), -EOPNOTSUPP);
	FAILS(set_pool(new_file(GIB), 8), EOPNOTSUPP);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "size=1m"), EINVAL);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "clear_rate=fast"), EINVAL);
	FAILS(open(store_device, O_RDWR | O_EXCL), EBUSY);

	OK(mkdir("m", 0777));
	FAILS(mount(store_device, "m", "morselfs", 0, NULL), EBUSY);
	OK(mount("none", "m", "morselfs", 0, NULL));
	FAILS(mmap(NULL, PAGE, RW, MAP_SHARED_VALIDATE | MAP_SYNC, named_file("m/f", PAGE), 0),
	      EOPNOTSUPP);
	OK(umount2("m", MNT_DETACH));
	OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
	FAILS(mount(store_device, "m", "morselfs", 0, NULL), EPERM);
}

/* Such a store must still mount, as the option may be in /etc/fstab from before an upgrade. */
TEST_PERSISTENT(without_huge_leaves_the_option_does_nothing)
{
	int fd;

	if (!has_thp())
		FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "huge=always"), EINVAL);
	else
		remount("huge=always");
	EQUAL(is_mounted_with("huge="), has_huge_leaves());
	fd = file_of(2 * MIB, 'a');
	EQUAL(peek(map(fd, 2 * MIB, RW)), 'a');
	EQUAL(stat_of(fd).huge_leaves, has_huge_leaves());
	EQUAL(stat_of(fd).huge, has_huge_leaves() ? MORSEL_HUGE_ALWAYS : MORSEL_HUGE_NEVER);
}
