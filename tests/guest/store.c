// SPDX-License-Identifier: MIT
/* Mounting, the options, statfs, and unloading the module. */
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "harness.h"

static struct statfs statfs_of(const char *path)
{
	struct statfs store;

	OK(statfs(path, &store));
	return store;
}

TEST_VOLATILE(options)
{
	struct stat root;

	OK(mkdir("m", 0));
	OK(mount("none", "m", "morselfs", 0, "size=8M,nr_inodes=1k,mode=750,uid=7,gid=8,inode64"));
	OK(stat("m", &root));
	EQUAL(root.st_mode, S_IFDIR | 0750);
	EQUAL(root.st_uid, 7);
	EQUAL(root.st_gid, 8);
	EQUAL(statfs_of("m").f_type, MORSELFS_MAGIC);
	EQUAL(statfs_of("m").f_blocks * statfs_of("m").f_bsize, 8 * MIB);
	EQUAL(statfs_of("m").f_files, 1024);
	EQUAL(system("grep -q 'size=8192k,nr_inodes=1024,mode=750,uid=7,gid=8' /proc/mounts"), 0);
}

TEST_VOLATILE_LIKE_TMPFS(sizes)
{
	long ram = read_field("/proc/meminfo", "MemTotal:") * KIB / PAGE;

	BETWEEN(statfs_of(".").f_blocks, ram / 2 - 1, ram / 2 + 1);
	remount("size=25%");
	BETWEEN(statfs_of(".").f_blocks, ram / 4 - 1, ram / 4 + 1);
	remount("size=4097");
	EQUAL(statfs_of(".").f_blocks, 2);
	remount("size=1g");
	remount("nr_inodes=9");
	EQUAL(statfs_of(".").f_blocks, GIB / PAGE);
	remount("size=0");
	EQUAL(statfs_of(".").f_blocks, 0);
}

TEST_VOLATILE(bad_options_are_refused)
{
	static const char * const bad[] = {
		"size=", "size=x", "size=-1", "size=1.5g", "size=1gb", "size=16e", "size=%",
		"size=99999999999999999999", "nr_inodes=5%", "nr_inodes=8e", "mode=9",
		"mode=17777", "uid=-1", "gid=x", "colour=red",
	};

	OK(mkdir("m", 0));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (mount("none", "m", "morselfs", 0, bad[i]) != -1 || errno != EINVAL)
			FAIL("%s was not refused with EINVAL", bad[i]);
	FAILS(mount("/dev/null", "m", "morselfs", 0, NULL), has_features ? ENOTBLK : EINVAL);
	FAILS(mount("/dev/null", "m", "morselfs", 0, "size=1m"), EINVAL);
}

TEST_VOLATILE(statfs_counts_frames)
{
	long before = free_blocks();
	int fd = new_file(4 * MIB);

	EQUAL(free_blocks(), before);
	OK(fallocate(fd, 0, 0, 4 * MIB));
	EQUAL(before - free_blocks(), 1024);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "size=1m"), EINVAL);
	close(fd);
	EQUAL(free_blocks(), before);
}

TEST_VOLATILE_LIKE_TMPFS(names_count_against_nr_inodes)
{
	remount("nr_inodes=4");
	close(OK(creat("a", 0600)));
	OK(link("a", "b"));
	OK(mkdir("d", 0700));
	EQUAL(statfs_of(".").f_ffree, 0);
	FAILS(creat("c", 0600), ENOSPC);
	FAILS(link("a", "c"), ENOSPC);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "nr_inodes=3"), EINVAL);

	OK(rmdir("d"));
	OK(symlink("a", "c"));
	OK(rename("c", "b"));
	EQUAL(statfs_of(".").f_ffree, 1);
	OK(unlink("a"));
	OK(unlink("b"));
	EQUAL(statfs_of(".").f_ffree, 3);
}

static int unload(void)
{
	return syscall(SYS_delete_module, "morselfs", O_NONBLOCK);
}

TEST_VOLATILE(module_unloads_only_when_idle)
{
	struct morsel_create_arg arg = { .size = sizeof(arg), .length = 4 * MIB };
	int device = OK(open(MORSEL_DEVICE, O_RDONLY));
	int fd = OK(ioctl(device, MORSEL_IOC_CREATE, &arg));
	char *memory = map(fd, 4 * MIB, RW);

	if (!getenv("MORSELFS_MODULE"))
		skip("MORSELFS_MODULE does not name the module's file");
	OK(chdir("/"));
	EQUAL(system("umount -a -t morselfs"), 0);
	close(device);
	close(fd);
	stamp(memory, 4 * MIB, PAGE, 1);
	FAILS(unload(), EWOULDBLOCK);

	OK(munmap(memory, 4 * MIB));
	OK(unload());
	FAILS(access(MORSEL_DEVICE, F_OK), ENOENT);
	OK(syscall(SYS_finit_module, OK(open(getenv("MORSELFS_MODULE"), O_RDONLY)), "", 0));
}
