// SPDX-License-Identifier: MIT
/* What a mount's source means, and what a mounted device asks of the rest of the system. */
#include <sys/mount.h>
#include <sys/statfs.h>

#include "lending.h"

/* FS_IOC_GETFSUUID, which older headers lack. */
struct fs_uuid {
	uint8_t length;
	uint8_t bytes[16];
};

#define GET_FS_UUID	_IOR(0x15, 0, struct fs_uuid)

static int mount_source(const char *source)
{
	mkdir(STORE_PATH "/m", 0755);
	return mount(source, STORE_PATH "/m", "morselfs", 0, NULL);
}

static void check_is_memory(const char *source)
{
	if (mount_source(source))
		FAIL("%s: %s", source, strerrorname_np(errno));
	OK(mount(NULL, STORE_PATH "/m", NULL, MS_REMOUNT, "size=1m"));
	OK(umount(STORE_PATH "/m"));
}

TEST_VOLATILE(a_mistyped_device_is_refused)
{
	static const char * const sources[] = {
		"pmem0", "pmem7p1", "pmem0.1s", "pmem", "PMEM0", "pmemO", "pmme0", "pem0", "pmen0",
		"devpmem0", "dev/pmem0x", "./pmem0", " /dev/pmem0", "/dev/pmem9", "mapper/store",
		"dax0.0", "namespace0.0", "nvme0n1", "dm-3", "sdb1", "LABEL=store", "UUID=1234",
		"PARTUUID=1234-01", "8a0f6c1e-52d3-4b7a-9c41-0e6d2f7a8430",
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (!mount_source(sources[i]) || errno != ENOENT)
			FAIL("%s has not given ENOENT", sources[i]);
	close(named_file("image", MIB));
	FAILS(mount_source("image"), ENOTBLK);
}

TEST_VOLATILE(other_names_and_directories_mean_memory)
{
	static const char * const sources[] = {
		NULL, "", "none", "shm", "tmpfs", "morselfs", "morsel", "scratch", "shm0", "shmem1",
		"tmp2", "cache-1", "/dev/shm", "d", "./d",
	};

	OK(mkdir("d", 0755));
	close(named_file("morselfs", 0));
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		check_is_memory(sources[i]);
	EQUAL(system("cd /dev && mount -t morselfs shm " STORE_PATH "/m"), 0);
	OK(umount("m"));
}

TEST_PERSISTENT(a_relative_path_leads_to_the_device)
{
	const char *name = strrchr(store_device, '/') + 1;

	OK(mkdir(name, 0755));
	FAILS(mount_source(name), EINVAL);
	OK(chdir("/dev"));
	OK(umount(STORE_PATH));
	OK(mount(name, STORE_PATH, "morselfs", 0, NULL));
	OK(chdir(STORE_PATH));
	OK(rmdir(name));
}

TEST_PERSISTENT(the_uuid_is_the_superblock_s)
{
	int device = OK(open(store_device, O_RDONLY));
	struct statfs before, after;
	struct fs_uuid uuid;
	uint8_t saved[16];
	int root = OK(open(".", O_RDONLY));

	OK(ioctl(root, GET_FS_UUID, &uuid));
	EQUAL(pread(device, saved, sizeof(saved), 128), sizeof(saved));
	CHECK(!memcmp(uuid.bytes, saved, sizeof(saved)));
	OK(fstatfs(root, &before));
	close(root);

	/* It takes the number that the store's superblock had in the kernel. */
	OK(chdir("/"));
	OK(umount(STORE_PATH));
	OK(mount("none", STORE_PATH, "morselfs", 0, NULL));
	mount_device();
	OK(statfs(STORE_PATH, &after));
	CHECK(!memcmp(&before.f_fsid, &after.f_fsid, sizeof(after.f_fsid)));
	OK(umount(STORE_PATH));
}

static const char *attribute(const char *name)
{
	static char path[128];

	snprintf(path, sizeof(path), "/sys/class/block%s/%s", strrchr(store_device, '/'), name);
	return path;
}

#define TRACING		"/sys/kernel/tracing"
#define TRACE_BIOS	TRACING "/events/block/block_bio_queue/enable"

/* Since the last call. The module sends no other I/O. */
static long new_flushes(void)
{
	FILE *trace = fopen(TRACING "/trace", "r");
	char line[256];
	long count = 0;

	while (fgets(line, sizeof(line), trace))
		count += strstr(line, "block_bio_queue") && strstr(line, " FW");
	fclose(trace);
	close(OK(open(TRACING "/trace", O_WRONLY | O_TRUNC)));
	return count;
}

TEST_PERSISTENT(syncing_flushes_the_device)
{
	long expected = read_field(attribute("dax/write_cache"), "");
	int fd = named_file("f", PAGE), directory = OK(open(".", O_RDONLY));
	int window = window_onto(fd, PAGE, READ_WRITE);
	char *memory = map(fd, PAGE, RW);

	if (access(TRACE_BIOS, F_OK) && mount("none", TRACING, "tracefs", 0, NULL))
		skip("needs tracepoints");
	write_text(TRACE_BIOS, "1");
	new_flushes();
	EQUAL(pwrite(fd, "x", 1, 0), 1);
	EQUAL(new_flushes(), 0);
	OK(fsync(fd));
	EQUAL(new_flushes(), expected);
	OK(fdatasync(fd));
	EQUAL(new_flushes(), expected);
	OK(msync(memory, PAGE, MS_SYNC));
	EQUAL(new_flushes(), expected);
	OK(syncfs(fd));
	EQUAL(new_flushes(), expected);
	OK(fsync(directory));
	EQUAL(new_flushes(), expected);
	OK(fsync(window));
	EQUAL(new_flushes(), expected);

	OK(munmap(memory, PAGE));
	close(window);
	close(directory);
	close(fd);
	OK(chdir("/"));
	OK(umount(STORE_PATH));
	EQUAL(new_flushes() > 0, expected);
	write_text(TRACE_BIOS, "0");
}

/* Opening /dev/snapshot is the first step of hibernation, and closing it calls that off. */
TEST_PERSISTENT(hibernation_and_a_device_exclude_each_other)
{
	int snapshot;

	if (access("/dev/snapshot", F_OK))
		skip("needs CONFIG_HIBERNATION");
	FAILS(open("/dev/snapshot", O_RDONLY), EBUSY);
	OK(chdir("/"));
	OK(umount(STORE_PATH));

	snapshot = OK(open("/dev/snapshot", O_RDONLY));
	FAILS(mount(store_device, STORE_PATH, "morselfs", 0, NULL), EBUSY);
	close(snapshot);
	mount_device();
	FAILS(open("/dev/snapshot", O_RDONLY), EBUSY);
}
