// SPDX-License-Identifier: MIT
/* Positions in a directory, while its names change. */
#include <dirent.h>

#include "harness.h"

/* Several times what one call of getdents() returns to readdir(). */
#define NAMES	3000

static const char *name_of(char prefix, int number)
{
	static char names[2][16];
	static int turn;

	turn = !turn;
	sprintf(names[turn], "%c%d", prefix, number);
	return names[turn];
}

static void add_names(char prefix, int count)
{
	for (int i = 0; i < count; i++)
		OK(link("../file", name_of(prefix, i)));
}

/* Enter a directory that has f0, f1 and so on. On a device, mounting has loaded them. */
static DIR *directory_of(int count)
{
	close(named_file("file", 0));
	OK(mkdir("d", 0755));
	OK(chdir("d"));
	add_names('f', count);
	if (store_device) {
		mount_again();
		OK(chdir("d"));
	}
	return opendir(".");
}

static const char *next_name(DIR *dir)
{
	struct dirent *entry;

	while ((entry = readdir(dir)) && entry->d_name[0] == '.')
		;
	return entry ? entry->d_name : NULL;
}

static int count_rest(DIR *dir)
{
	int count = 0;

	while (next_name(dir))
		count++;
	return count;
}

TEST_LIKE_TMPFS(removing_page_by_page)
{
	DIR *dir = directory_of(1000);
	const char *name;
	int removed = 0;

	while ((name = next_name(dir))) {
		OK(unlink(name));
		if (++removed % 100 == 0)
			seekdir(dir, telldir(dir));
	}
	EQUAL(removed, 1000);
	OK(rmdir("../d"));
}

/* A server that pages through a directory opens it anew for each request. */
TEST_LIKE_TMPFS(a_position_outlasts_changes_and_its_stream)
{
	DIR *dir = directory_of(60);
	long positions[60];
	char names[60][8];

	for (int i = 0; i < 60; i++) {
		positions[i] = telldir(dir);
		strcpy(names[i], next_name(dir));
		BETWEEN(telldir(dir), 2, INT32_MAX);
	}
	closedir(dir);
	for (int i = 0; i < 60; i += 6) {
		OK(unlink(names[i]));
		OK(rename(names[i + 2], name_of('r', i)));
		OK(rename(names[i + 4], "../away"));
		OK(unlink("../away"));
	}
	add_names('n', 60);

	/* The odd ones are left, and the position of any other leads to the next. */
	dir = opendir(".");
	for (int i = 59; i > 0; i--) {
		seekdir(dir, positions[i]);
		CHECK(!strcmp(next_name(dir), names[i | 1]));
		EQUAL(count_rest(dir), 29 - i / 2);
	}
	rewinddir(dir);
	EQUAL(count_rest(dir), 30 + 10 + 60);
}

TEST_LIKE_TMPFS(renaming_each_entry_ends)
{
	DIR *dir = directory_of(NAMES);
	const char *name;
	int seen = 0;

	while ((name = next_name(dir))) {
		EQUAL(name[0], 'f');
		OK(rename(name, name_of('r', seen++)));
		if (seen % 500 == 0)
			seekdir(dir, telldir(dir));
	}
	EQUAL(seen, NAMES);
	rewinddir(dir);
	EQUAL(count_rest(dir), NAMES);
}

/* tmpfs keeps the position too, but lists the entries in another order than it seeks by. */
TEST(a_name_keeps_its_place_when_it_gets_another_file)
{
	DIR *dir = directory_of(0);
	char names[8][8];
	long positions[8];

	for (int i = 0; i < 8; i++)
		OK(mkdir(name_of('f', i), 0755));
	for (int i = 0; i < 8; i++) {
		strcpy(names[i], next_name(dir));
		positions[i] = telldir(dir);
	}
	OK(mkdir("new", 0755));
	OK(rename("new", names[5]));
	OK(renameat2(AT_FDCWD, names[1], AT_FDCWD, names[6], RENAME_EXCHANGE));
	OK(renameat2(AT_FDCWD, names[3], AT_FDCWD, "../file", RENAME_EXCHANGE));
	OK(mkdir(name_of('g', 0), 0755));
	FAILS(rename("g0", "../d"), ENOTEMPTY);
	OK(rmdir("g0"));

	rewinddir(dir);
	for (int i = 0; i < 8; i++) {
		struct stat status;
		struct dirent *entry;

		while ((entry = readdir(dir))->d_name[0] == '.')
			;
		CHECK(!strcmp(entry->d_name, names[i]));
		EQUAL(telldir(dir), positions[i]);
		OK(stat(names[i], &status));
		EQUAL(entry->d_ino, status.st_ino);
		EQUAL(entry->d_type, i == 3 ? DT_REG : DT_DIR);
	}
	CHECK(!next_name(dir));
}

TEST_LIKE_TMPFS(any_offset_is_a_position)
{
	DIR *dir = directory_of(3);

	FAILS(lseek(dirfd(dir), -1, SEEK_SET), EINVAL);
	FAILS(lseek(dirfd(dir), 0, SEEK_END), EINVAL);
	EQUAL(lseek(dirfd(dir), (1L << 62) + 3, SEEK_SET), (1L << 62) + 3);
	/* The tmpfs of Linux 6.18 starts anew there. */
	if (on_morselfs)
		EQUAL(count_rest(dir), 0);
	seekdir(dir, 2);
	EQUAL(count_rest(dir), 3);
}
