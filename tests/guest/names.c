// SPDX-License-Identifier: MIT
/* Directories, links, permissions and attributes. */
#include <dirent.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/xattr.h>

#include "harness.h"

static void put(const char *path, const char *text)
{
	close(OK(creat(path, 0644)));
	write_text(path, text);
}

static struct stat stat_path(const char *path)
{
	struct stat status;

	OK(lstat(path, &status));
	return status;
}

TEST_LIKE_TMPFS(directories)
{
	struct dirent **entries;

	OK(mkdir("d", 0755));
	OK(mkdir("d/e", 0755));
	put("d/f", "1");
	EQUAL(stat_path("d").st_nlink, 3);
	EQUAL(scandir("d", &entries, NULL, alphasort), 4);
	CHECK(!strcmp(entries[2]->d_name, "e") && entries[2]->d_type == DT_DIR);
	CHECK(!strcmp(entries[3]->d_name, "f") && entries[3]->d_type == DT_REG);

	FAILS(rmdir("d"), ENOTEMPTY);
	OK(rmdir("d/e"));
	OK(unlink("d/f"));
	OK(rmdir("d"));
	EQUAL(stat_path(".").st_nlink, 2);
}

TEST_LIKE_TMPFS(links_and_special_files)
{
	char target[8] = "";

	put("a", "7");
	OK(link("a", "b"));
	OK(symlink("b", "c"));
	EQUAL(stat_path("b").st_nlink, 2);
	OK(unlink("a"));
	EQUAL(read_field("c", ""), 7);
	EQUAL(readlink("c", target, sizeof(target)), 1);
	EQUAL(target[0], 'b');
	OK(mkfifo("fifo", 0600));
	CHECK(S_ISFIFO(stat_path("fifo").st_mode));
}

TEST_LIKE_TMPFS(renames)
{
	put("a", "1");
	put("b", "2");
	FAILS(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_NOREPLACE), EEXIST);
	OK(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE));
	EQUAL(read_field("a", ""), 2);
	OK(mkdir("d", 0755));
	OK(rename("a", "d/a"));
	OK(rename("b", "d/a"));
	EQUAL(read_field("d/a", ""), 1);
	FAILS(access("b", F_OK), ENOENT);
}

TEST_LIKE_TMPFS(a_rename_leaves_a_whiteout)
{
	struct dirent **entries;

	put("a", "1");
	put("c", "2");
	OK(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_WHITEOUT));
	OK(renameat2(AT_FDCWD, "b", AT_FDCWD, "c", RENAME_WHITEOUT));
	for (int mounts = 0; mounts <= !!store_device; mounts++) {
		if (mounts)
			mount_again();
		EQUAL(scandir(".", &entries, NULL, alphasort), 5);
		EQUAL(stat_path("a").st_mode, S_IFCHR);
		EQUAL(stat_path("b").st_mode, S_IFCHR);
		EQUAL(stat_path("b").st_rdev, 0);
		EQUAL(read_field("c", ""), 1);
		OK(renameat2(AT_FDCWD, "c", AT_FDCWD, "d", RENAME_WHITEOUT));
		OK(rename("d", "c"));
	}
}

/* overlayfs takes an upper layer that has no whiteouts, and then fails to rename. */
TEST_LIKE_TMPFS(upper_layer_of_an_overlay)
{
	int fd;

	EQUAL(system("mkdir lower upper work m && echo 1 >lower/a"), 0);
	OK(mount("none", "m", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work"));
	fd = OK(open("m", O_PATH));
	OK(umount2("m", MNT_DETACH));
	OK(renameat(fd, "a", fd, "b"));
	FAILS(faccessat(fd, "a", F_OK, 0), ENOENT);
	fd = OK(openat(fd, "b", O_RDWR));
	OK(ftruncate(fd, 4 * MIB));
	*map(fd, 4 * MIB, RW) = '2';
	EQUAL(read_field("upper/b", ""), 2);
	EQUAL(read_field("lower/a", ""), 1);
}

TEST_LIKE_TMPFS(sizes_of_directories)
{
	EQUAL(stat_path(".").st_size, 40);
	put("a", "1");
	OK(mkdir("d", 0755));
	OK(link("a", "b"));
	OK(rename("b", "d/b"));
	if (store_device)
		mount_again();
	EQUAL(stat_path(".").st_size, 80);
	EQUAL(stat_path("d").st_size, 60);
	OK(unlink("d/b"));
	EQUAL(stat_path("d").st_size, 40);
}

TEST_VOLATILE_LIKE_TMPFS(a_long_target_takes_a_block)
{
	char target[PAGE] = "";

	remount("size=4k");
	memset(target, 'x', 128);
	OK(symlink(target, "a"));
	FAILS(symlink(target, "b"), ENOSPC);
	OK(symlink(target + 1, "short"));
	OK(unlink("a"));
	OK(symlink(target, "b"));
}

TEST_LIKE_TMPFS(permissions)
{
	put("public", "1");
	put("secret", "2");
	OK(chmod("secret", 0600));
	put("setuid", "3");
	OK(chmod("setuid", 04777));

	become(NOBODY);
	FAILS(open("secret", O_RDONLY), EACCES);
	FAILS(open("public", O_RDWR), EACCES);
	FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, OK(open("public", O_RDONLY)), 0), EACCES);
	FAILS(unlink("public"), EPERM);
	FAILS(chmod("public", 0666), EPERM);
	write_text("setuid", "4");
	EQUAL(stat_path("setuid").st_mode & 07777, 0777);
	put("mine", "5");
	EQUAL(stat_path("mine").st_uid, NOBODY);
}

TEST_LIKE_TMPFS(tmpfile_gets_a_name)
{
	int fd = new_file(0);

	EQUAL(write(fd, "42", 2), 2);
	OK(linkat(fd, "", AT_FDCWD, "named", AT_EMPTY_PATH));
	close(fd);
	EQUAL(read_field("named", ""), 42);
}

TEST_LIKE_TMPFS(extended_attributes)
{
	char text[32];

	put("f", "1");
	OK(setxattr("f", "user.a", "one", 3, XATTR_CREATE));
	FAILS(setxattr("f", "user.a", "two", 3, XATTR_CREATE), EEXIST);
	FAILS(setxattr("f", "user.b", "two", 3, XATTR_REPLACE), ENODATA);
	OK(setxattr("f", "user.a", "three", 5, 0));
	OK(setxattr("f", "trusted.t", "", 0, 0));
	FAILS(getxattr("f", "user.a", text, 2), ERANGE);
	EQUAL(getxattr("f", "user.a", text, sizeof(text)), 5);
	CHECK(!memcmp(text, "three", 5));
	EQUAL(listxattr("f", NULL, 0), sizeof("user.a") + sizeof("trusted.t"));
	FAILS(listxattr("f", text, 8), ERANGE);
	IN_CHILD {
		become(NOBODY);
		EQUAL(listxattr("f", text, sizeof(text)), sizeof("user.a"));
	}
	OK(removexattr("f", "user.a"));
	FAILS(removexattr("f", "user.a"), ENODATA);
}

TEST_LIKE_TMPFS(access_control_lists)
{
	OK(mkdir("d", 0755));
	EQUAL(system("setfacl -d -m u:65534:r,o::- d"), 0);
	put("d/f", "9");
	EQUAL(listxattr("d/f", NULL, 0), sizeof("system.posix_acl_access"));
	IN_CHILD {
		become(NOBODY);
		EQUAL(read_field("d/f", ""), 9);
	}
	become(1000);
	FAILS(open("d/f", O_RDONLY), EACCES);
}

TEST_LIKE_TMPFS(file_locks)
{
	struct flock range = { .l_type = F_WRLCK, .l_len = 1 };
	int fd = new_file(PAGE);

	OK(fcntl(fd, F_SETLK, &range));
	OK(flock(fd, LOCK_EX));
	IN_CHILD {
		FAILS(fcntl(fd, F_SETLK, &range), EAGAIN);
		FAILS(flock(OK(reopen(fd, O_RDWR)), LOCK_SH | LOCK_NB), EWOULDBLOCK);
	}
}

TEST_LIKE_TMPFS(an_open_breaks_a_lease)
{
	int fd = named_file("f", PAGE);

	signal(SIGIO, SIG_IGN);
	OK(fcntl(fd, F_SETLEASE, F_WRLCK));
	FAILS(open("f", O_RDONLY | O_NONBLOCK), EWOULDBLOCK);
	OK(fcntl(fd, F_SETLEASE, F_UNLCK));
	OK(open("f", O_RDONLY | O_NONBLOCK));
}
