// SPDX-License-Identifier: MIT
/* Huge leaves behind grants and in windows. */
#include "huge.h"
#include "lending.h"

#define SPOT	(5 * PAGE)

TEST(a_grant_maps_them_until_it_is_revoked)
{
	for (size_t length = 2 * HUGE; length <= GIB; length *= 256) {
		int fd = huge_file(GIB), grant = grant_of(fd, READ_WRITE);
		char *own = map_stamped(fd, GIB, HUGE), *held = map(grant, length, RW);
		char *reader = map(grant, length, PROT_READ);

		held[HUGE + SPOT] = 'h';
		CHECK(is_huge(held) && is_huge(held + HUGE) && is_huge(reader));
		take_back(fd, grant);
		EQUAL(write_signal(held + SPOT), SIGBUS);
		EQUAL(read_signal(held + HUGE), SIGBUS);
		EQUAL(read_signal(reader + SPOT), SIGBUS);
		CHECK(is_huge(own) && is_huge(own + HUGE));
		check_stamps(own, HUGE, PAGE, 1);
		EQUAL(own[HUGE + SPOT], 'h');
	}
}

TEST(a_grant_of_part_of_a_leaf_reaches_no_further)
{
	int fd = huge_file(GIB), grant = OK(try_grant(fd, READ_WRITE, 0, HUGE + SPOT));
	char *own = map_stamped(fd, GIB, 3 * HUGE), *held = map(grant, HUGE + SPOT, RW);

	held = (char *)OK(mremap(held, HUGE + SPOT, GIB, MREMAP_MAYMOVE | MREMAP_FIXED,
				 reserve_aligned(GIB, GIB)));
	check_stamps(held, HUGE + SPOT, PAGE, 1);
	CHECK(is_huge(held) && !is_huge(held + HUGE));
	EQUAL(read_signal(held + HUGE + SPOT), SIGBUS);
	EQUAL(read_signal(held + 2 * HUGE), SIGBUS);
	CHECK(is_huge(own + HUGE));
}

TEST_VOLATILE(a_holder_populates_nothing_outside_its_grant)
{
	int fd = huge_file(GIB), grant = OK(try_grant(fd, READ_WRITE, SPOT, PAGE));

	*map_at(grant, SPOT, PAGE, RW, MAP_SHARED) = 'h';
	EQUAL(stat_of(fd).frames, 1);
	EQUAL(pwrite(OK(try_grant(fd, READ_WRITE, HUGE, PAGE)), "h", 1, HUGE), 1);
	EQUAL(stat_of(fd).frames, 2);
}

TEST(a_lowered_mapping_cannot_write)
{
	for (size_t length = 2 * HUGE; length <= GIB; length *= 256) {
		int fd = huge_file(GIB), grant = grant_of(fd, READ_WRITE);
		/* On a device, reading a hole would detach everyone. */
		char *held = map_stamped(grant, length, store_device ? 2 * HUGE : HUGE);
		char *own = map(fd, GIB, RW), *reader = map(fd, GIB, PROT_READ);

		CHECK(is_huge(own) && is_huge(reader));
		lower(fd, grant, MORSEL_READ);
		check_unwritable(held + SPOT);
		check_unwritable(held + HUGE + SPOT);
		CHECK(!is_huge(held));
		CHECK(frame_number(own) && frame_number(reader));
		CHECK(is_huge(own) && is_huge(reader));
		own[SPOT] = 'n';
		EQUAL(peek(held + SPOT), 'n');
	}
}

TEST(a_page_in_a_pipe_is_reported_or_cut_off)
{
	for (int whole = 0; whole < 2; whole++) {
		size_t start = whole ? 0 : SPOT, length = whole ? HUGE : PAGE;
		int fd = huge_file(GIB), grant = OK(try_grant(fd, READ_WRITE, start, length)), end;
		struct morsel_revoke_arg arg = { sizeof(arg), 0, grant, 0, 0 };
		char *own = map_stamped(fd, GIB, HUGE);

		end = put_in_pipe(map_at(grant, start, length, RW, MAP_SHARED) + SPOT - start);
		FAILS(ioctl(fd, MORSEL_IOC_REVOKE, &arg), EBUSY);
		EQUAL(arg.busy, store_device ? 1 : length / PAGE);
		OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
		check_stamps(own, HUGE, PAGE, 1);
		own[SPOT] = 'n';
		EQUAL(drain(end), 1);
		take_back(fd, grant);
		EQUAL(stat_of(fd).frames, HUGE_PAGES);
	}
}

TEST(entries_of_other_mappings_make_nothing_busy)
{
	int fd = huge_file(GIB), grant = OK(try_grant(fd, MORSEL_READ, SPOT, PAGE));

	map_stamped(fd, GIB, HUGE);
	check_stamps(map_askew(fd, 0, HUGE, RW), HUGE, PAGE, 1);
	check_stamps(map_at(fd, 0, HUGE, PROT_READ, MAP_PRIVATE), HUGE, PAGE, 1);
	EQUAL(peek(map_at(grant, SPOT, PAGE, PROT_READ, MAP_SHARED)), 1);
	take_back(fd, grant);
}

TEST(a_window_follows_a_leaf_through_its_changes)
{
	for (size_t length = MIB; length <= HUGE; length *= 2) {
		int fd = huge_file(GIB), window = window_onto(fd, length, READ_WRITE), copy;
		char *seen = map(window, GIB, RW), *own = map(fd, GIB, RW);

		stamp(seen, length, PAGE, 1);
		CHECK(!is_huge(seen) && is_huge(own));
		EQUAL(read_signal(seen + length), SIGBUS);
		check_stamps(own, length, PAGE, 1);

		copy = snapshot_of(fd);
		seen[SPOT] = 'w';
		CHECK(own[SPOT] == 'w' && byte_at(copy, SPOT) == 1);
		EQUAL(collapse(fd, 0, 0), 1);
		seen[SPOT] = 'x';
		EQUAL(own[SPOT], 'x');
		OK(punch(fd, SPOT, PAGE));
		EQUAL(peek(seen + SPOT), 0);
		check_stamps(seen, SPOT, PAGE, 1);
	}
}
