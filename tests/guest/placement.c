// SPDX-License-Identifier: MIT
/* Contiguous placement on a device and in a region, and FIEMAP, which shows it. */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/uio.h>

#include "huge.h"
#include "interface.h"
#include "lending.h"

#define FILES	4

/* The extents of [@start, @start + @length), at most @room of them. */
static struct fiemap *fiemap_of(int fd, uint64_t start, uint64_t length, unsigned int room)
{
	struct fiemap *layout = calloc(1, sizeof(*layout) + room * sizeof(*layout->fm_extents));

	*layout = (struct fiemap){
		.fm_start = start, .fm_length = length, .fm_extent_count = room,
	};
	OK(ioctl(fd, FS_IOC_FIEMAP, layout));
	return layout;
}

static long extents_of(int fd)
{
	return fiemap_of(fd, 0, FIEMAP_MAX_OFFSET, 0)->fm_mapped_extents;
}

static uint64_t address_of(int fd, uint64_t offset)
{
	struct fiemap *layout = fiemap_of(fd, offset, PAGE, 1);

	EQUAL(layout->fm_mapped_extents, 1);
	return layout->fm_extents->fe_physical;
}

static int mount_here(const char *options)
{
	mkdir("m", 0777);
	return mount("none", "m", "morselfs", 0, options);
}

static void enter_region(const char *options)
{
	OK(mount_here(options));
	OK(chdir("m"));
}

/* Go where the frames are the store's own, and no clearing in the background gets in the way. */
static void enter_own_frames(void)
{
	if (store_device)
		remount("clear_rate=0");
	else
		enter_region("region=32m");
}

/* Leave only the blocks of the file that is returned, of @length, to be freed. */
static int fill_store_around(size_t length)
{
	int fd = new_file(length);

	OK(fallocate(fd, 0, 0, length));
	OK(fallocate(new_file(0), 0, 0, (free_blocks() - free_blocks() / 250 - 8) * PAGE));
	return fd;
}

/* Fault FILES new files in, a page of each in turn. Returns how many extents they have. */
static long fault_in_turn(size_t length, int *fds)
{
	char *memory[FILES];
	long extents = 0;

	for (int i = 0; i < FILES; i++) {
		fds[i] = new_file(length);
		memory[i] = map(fds[i], length, RW);
	}
	for (size_t offset = 0; offset < length; offset += PAGE)
		for (int i = 0; i < FILES; i++)
			memory[i][offset] = 1;
	for (int i = 0; i < FILES; i++)
		extents += extents_of(fds[i]);
	return extents;
}

TEST(fiemap_agrees_with_the_page_tables)
{
	int fd = new_file(GIB);
	char *memory = map(fd, GIB, RW);
	uint64_t frames = 0, end = 0, physical_end = 0;
	struct fiemap *layout;

	EQUAL(extents_of(fd), 0);
	memset(memory + HUGE - 8 * PAGE, 1, 24 * PAGE);
	OK(punch(fd, HUGE + 4 * PAGE, PAGE));
	memory[GIB - 1] = 1;

	layout = fiemap_of(fd, 0, FIEMAP_MAX_OFFSET, 32);
	EQUAL(extents_of(fd), layout->fm_mapped_extents);
	for (unsigned int i = 0; i < layout->fm_mapped_extents; i++) {
		struct fiemap_extent *extent = &layout->fm_extents[i];

		EQUAL(extent->fe_flags, i + 1 < layout->fm_mapped_extents ? 0 : FIEMAP_EXTENT_LAST);
		CHECK(extent->fe_logical > end ||
		      (extent->fe_logical == end && extent->fe_physical != physical_end));
		for (size_t at = 0; at < extent->fe_length; at += PAGE, frames++) {
			EQUAL(peek(memory + extent->fe_logical + at + PAGE - 1), 1);
			EQUAL(frame_number(memory + extent->fe_logical + at) * PAGE,
			      extent->fe_physical + at);
		}
		end = extent->fe_logical + extent->fe_length;
		physical_end = extent->fe_physical + extent->fe_length;
	}
	EQUAL(frames, 24);

	/* A range is widened to pages, and the last extent in it need not be the file's. */
	layout = fiemap_of(fd, HUGE + 1, 1, 32);
	EQUAL(layout->fm_mapped_extents, 1);
	EQUAL(layout->fm_extents->fe_logical, HUGE);
	EQUAL(layout->fm_extents->fe_length, PAGE);
	EQUAL(layout->fm_extents->fe_flags, 0);
	EQUAL(fiemap_of(fd, 0, GIB, 1)->fm_mapped_extents, 1);
	EQUAL(fiemap_of(fd, GIB, GIB, 1)->fm_mapped_extents, 0);
	FAILS(ioctl(fd, FS_IOC_FIEMAP,
		    &(struct fiemap){ .fm_length = 1, .fm_flags = FIEMAP_FLAG_XATTR }), EBADR);
}

TEST(fiemap_hides_addresses_from_users)
{
	int fd = new_file(PAGE);

	OK(fallocate(fd, 0, 0, PAGE));
	CHECK(address_of(fd, 0));
	become(NOBODY);
	EQUAL(address_of(fd, 0), 0);
	EQUAL(fiemap_of(fd, 0, PAGE, 1)->fm_extents->fe_flags,
	      FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_LAST);
	OK(unshare(CLONE_NEWUSER));
	EQUAL(address_of(fd, 0), 0);
}

/* overlayfs asks with the credentials of whoever has mounted it. */
TEST_VOLATILE(fiemap_hides_addresses_under_an_overlay)
{
	int fd;

	EQUAL(system("mkdir a b m && echo data >a/f"), 0);
	OK(mount("none", "m", "overlay", MS_RDONLY, "lowerdir=a:b"));
	fd = OK(open("m/f", O_RDONLY));
	OK(umount2("m", MNT_DETACH));
	CHECK(address_of(fd, 0));
	become(NOBODY);
	EQUAL(address_of(fd, 0), 0);
}

/* Writing the answer copies a frame of the morsel, which takes its lock exclusively. */
TEST(fiemap_answers_into_the_morsel_itself)
{
	int fd = new_file(2 * PAGE);
	char *memory = memset(map(fd, 2 * PAGE, RW), 0, 2 * PAGE);
	struct fiemap *layout = (struct fiemap *)(memory + PAGE) - 1;

	*layout = (struct fiemap){ .fm_length = PAGE, .fm_extent_count = 1 };
	snapshot_of(fd);
	OK(ioctl(fd, FS_IOC_FIEMAP, layout));
	EQUAL(layout->fm_extents->fe_length, PAGE);
}

TEST(files_faulted_in_turn_are_one_aligned_extent_each)
{
	int fds[FILES];

	enter_own_frames();
	/* Whatever went before. */
	OK(fallocate(new_file(0), 0, 0, 3 * PAGE));
	EQUAL(fault_in_turn(HUGE + 9 * PAGE, fds), FILES);
	for (int i = 0; i < FILES; i++)
		EQUAL(address_of(fds[i], 0) % HUGE, 0);

	remount("placement=none");
	CHECK(fault_in_turn(64 * PAGE, fds) > FILES);
	remount("placement=contiguous");
	EQUAL(fault_in_turn(64 * PAGE, fds), FILES);
}

TEST(a_frame_returns_to_its_place_and_copies_form_a_run)
{
	int fd, copy;
	char *memory;

	enter_own_frames();
	fd = new_file(MIB);
	memory = map(fd, MIB, RW);
	for (size_t i = 0; i < MIB / PAGE; i++)
		memset(memory + (i * 37 + 100) * PAGE % MIB, 'o', PAGE);
	EQUAL(extents_of(fd), 1);
	OK(punch(fd, 5 * PAGE, 9 * PAGE));
	OK(madvise(memory + 5 * PAGE, 9 * PAGE, MADV_POPULATE_WRITE));
	CHECK(!memchr(memory + 5 * PAGE, 'o', 9 * PAGE));
	EQUAL(extents_of(fd), 1);

	copy = snapshot_of(fd);
	stamp(memory, MIB, PAGE, 1);
	EQUAL(extents_of(fd), 1);
	CHECK(address_of(fd, 0) != address_of(copy, 0));
}

/* Descending, as frames that are all taken for the first of the file would ascend. */
TEST(batches_and_backing_reads_are_steered)
{
	static const unsigned long requests[] = { MORSEL_IOC_POPULATE, MORSEL_IOC_READ };
	int backing = new_file(MIB);

	enter_own_frames();
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		int fd = new_file(MIB);
		struct interface interface = open_interface(fd, backing);

		for (size_t entry = 0; entry < 64; entry++)
			interface.vector[entry] = MORSEL_ENTRY(MIB / PAGE - 4 * (entry + 1), 4);
		EQUAL(run_batch(interface, requests[i], 64), 0);
		EQUAL(extents_of(fd), 1);
	}
}

TEST(files_appended_in_turn_double_their_runs)
{
	static char page[PAGE];
	int fds[2];

	enter_own_frames();
	fds[0] = new_file(0);
	fds[1] = new_file(0);
	for (int i = 0; i < 2 * 256; i++)
		EQUAL(write(fds[i % 2], page, PAGE), PAGE);
	BETWEEN(extents_of(fds[0]), 1, 9);
	BETWEEN(extents_of(fds[1]), 1, 9);
}

TEST_PERSISTENT(appending_goes_on_after_mounting_again)
{
	int fd = named_file("f", 0);

	enter_own_frames();
	OK(fallocate(new_file(0), 0, 0, PAGE));
	OK(fallocate(fd, 0, 0, 8 * PAGE));
	close_range(fd, ~0U, 0);
	mount_again();
	enter_own_frames();
	fd = OK(open("f", O_RDWR));
	OK(fallocate(fd, 0, 8 * PAGE, PAGE));
	EQUAL(extents_of(fd), 1);
}

TEST_VOLATILE(the_large_hole_is_found_and_so_is_the_last_frame)
{
	int old, fd;
	char *memory;

	enter_region("region=8m");
	old = fill_store_around(4 * MIB);
	for (size_t offset = 0; offset < MIB; offset += 2 * PAGE)
		OK(punch(old, offset, PAGE));
	OK(punch(old, 2 * MIB + PAGE, MIB));
	fd = new_file(MIB);
	stamp(map(fd, MIB, RW), MIB, PAGE, 1);
	EQUAL(extents_of(fd), 1);

	memory = map(new_file(2 * MIB), 2 * MIB, RW);
	while (!write_signal(memory))
		memory += PAGE;
	EQUAL(free_blocks(), 0);
}

/* The frames of a file that has gone are the first that Linux would hand out singly. */
TEST_VOLATILE(fallocate_takes_large_pieces_of_the_kernel)
{
	int fds[FILES], fd = new_file(0);

	stay_on_this_cpu();
	fault_in_turn(MIB, fds);
	OK(punch(fds[0], 0, MIB));
	OK(fallocate(fd, 0, 0, MIB - PAGE));
	BETWEEN(extents_of(fd), 1, 40);
	CHECK(!memchr(map(fd, MIB - PAGE, PROT_READ), 1, MIB - PAGE));
}

static char *contested;

static void *fault_every_page(void *arg)
{
	for (size_t offset = 0; offset < 4 * MIB; offset += PAGE)
		__atomic_fetch_add(contested + offset, 1, __ATOMIC_RELAXED);
	return NULL;
}

TEST(racing_threads_get_each_frame_once)
{
	pthread_t threads[4];
	int fd;

	if (!store_device)
		enter_region("region=8m");
	fd = new_file(4 * MIB);
	contested = map(fd, 4 * MIB, RW);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		EQUAL(pthread_create(&threads[i], NULL, fault_every_page, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		EQUAL(pthread_join(threads[i], NULL), 0);
	for (size_t offset = 0; offset < 4 * MIB; offset += PAGE)
		EQUAL(contested[offset], ARRAY_SIZE(threads));
	EQUAL(counter("frames"), 4 * MIB / PAGE);
}

TEST_VOLATILE(a_region_keeps_a_referenced_frame_from_use)
{
	int fd, channel[2];
	struct iovec piece = { .iov_len = 2 * PAGE };
	char text[PAGE], *memory;

	enter_region("region=64k");
	fd = new_file(2 * PAGE);
	piece.iov_base = memset(map(fd, 2 * PAGE, RW), 'o', 2 * PAGE);
	OK(pipe(channel));
	EQUAL(vmsplice(channel[1], &piece, 1, 0), 2 * PAGE);
	OK(munmap(piece.iov_base, 2 * PAGE));
	close(fd);
	EQUAL(free_blocks(), 14);

	fd = new_file(16 * PAGE);
	memory = memset(map(fd, 16 * PAGE, RW), 'n', 14 * PAGE);
	EQUAL(write_signal(memory + 14 * PAGE), SIGBUS);
	EQUAL(read(channel[0], text, PAGE), PAGE);
	EQUAL(*text, 'o');
	while (!free_blocks())
		usleep(10000);
	CHECK(!memchr(memory + 14 * PAGE, 'o', PAGE));
	EQUAL(free_blocks(), 0);

	OK(munmap(memory, 16 * PAGE));
	close(fd);
	OK(chdir(".."));
	OK(umount("m"));
	enter_region("region=64k");
	memset(map(new_file(16 * PAGE), 16 * PAGE, RW), 'n', 16 * PAGE);
	EQUAL(read(channel[0], text, PAGE), PAGE);
	EQUAL(*text, 'o');
}

/*
 * Zeroes that are write-protected, and no longer shared. The snapshot keeps one more page,
 * in front of which the sharing does not end.
 */
static int once_shared(size_t length)
{
	int fd = new_file(length + PAGE);

	for (size_t at = 0; at <= length; at += PAGE)
		EQUAL(pwrite(fd, "", 1, at), 1);
	OK(punch(snapshot_of(fd), 0, length));
	return fd;
}

static void fill_store(void)
{
	int fd = file_of(HUGE, 'x');

	fill_store_around(PAGE);
	for (size_t at = PAGE; free_blocks(); at += PAGE)
		OK(fallocate(fd, 0, at, PAGE));
}

TEST(private_entries_need_no_copy_in_a_full_store)
{
	int fd, grant;
	char *own, *others[3];

	enter_own_frames();
	fd = once_shared(4 * PAGE);
	grant = grant_of(fd, READ_WRITE);
	own = map(fd, 4 * PAGE, RW);
	others[0] = map_at(fd, 0, 4 * PAGE, PROT_READ, MAP_PRIVATE);
	others[1] = map(grant, 4 * PAGE, RW);
	others[2] = map(window_onto(grant, 4 * PAGE, READ_WRITE), 4 * PAGE, RW);
	fill_store();
	for (size_t at = 0; at < 4 * PAGE; at += PAGE) {
		EQUAL(peek(own + at), 0);
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			EQUAL(peek(others[i] + at), 0);
	}

	EQUAL(write_signal(own), 0);
	EQUAL(write_signal(others[1] + PAGE), 0);
	EQUAL(write_signal(others[2] + 2 * PAGE), 0);
	EQUAL(pwrite(fd, "!", 1, 3 * PAGE), 1);
	for (size_t at = 0; at < 4 * PAGE; at += PAGE) {
		EQUAL(peek(own + at), '!');
		for (size_t i = 0; i < ARRAY_SIZE(others); i++)
			EQUAL(peek(others[i] + at), '!');
	}
}

/* The one block that a full device has free is that for the copy of a shared leaf table. */
TEST(a_referenced_frame_is_not_copied_in_a_full_store)
{
	int fd, shared, grant, end;
	char *memory;

	enter_own_frames();
	fd = once_shared(2 * PAGE);
	grant = grant_of(fd, READ_WRITE);
	memory = map(grant, 2 * PAGE, PROT_READ);
	end = put_in_pipe(memory);
	shared = file_of(HUGE, 'o');
	snapshot_of(shared);
	fill_store();

	FAILS(pwrite(fd, "n", 1, 0), ENOSPC);
	FAILS(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY), ENOSPC);
	OK(punch(shared, 0, PAGE));
	EQUAL(drain(end), 0);
	EQUAL(pwrite(fd, "n", 1, 0), 1);
}

/* MemFree leaves out the pages that each CPU keeps at hand, which can be very many. */
static long free_memory(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long total = 0, pages;
	char line[256];

	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %ld", &pages) == 1 ||
		    sscanf(line, " count: %ld", &pages) == 1)
			total += pages;
	fclose(zones);
	return total * PAGE;
}

TEST_VOLATILE(a_region_is_set_aside_and_returned)
{
	long before = free_memory(), during;

	OK(mount_here("region=256m"));
	during = free_memory();
	OK(umount("m"));
	CHECK(before - during > (long)(128 * MIB));
	CHECK(free_memory() - during > (long)(128 * MIB));
}

TEST_VOLATILE(the_options_of_a_region_are_checked)
{
	FAILS(mount_here("region=0"), EINVAL);
	FAILS(mount_here("region=1m,size=2m"), EINVAL);
	FAILS(mount_here("region=1p"), ENOMEM);
	FAILS(mount_here("placement=best"), EINVAL);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "region=1m"), EINVAL);

	enter_region("region=1m,placement=none");
	EQUAL(free_blocks(), MIB / PAGE);
	EQUAL(system("grep -q 'placement=none,size=1024k,.*region=1024k' /proc/mounts"), 0);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "size=2m"), EINVAL);
	FAILS(mount(NULL, ".", NULL, MS_REMOUNT, "region=2m"), EINVAL);
	remount("size=1024k,region=1024k,nr_inodes=9");

	OK(mkdir("m", 0777));
	OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
	FAILS(mount_here("region=1m"), EPERM);
}
