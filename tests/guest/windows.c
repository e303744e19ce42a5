// SPDX-License-Identifier: MIT
/* Windows: placing, what mappers see of it, and nesting. routes.c has changes to members. */
#include <sys/statfs.h>

#include "interface.h"
#include "lending.h"

static long count_mappings(void)
{
	int maps = OK(open("/proc/self/maps", O_RDONLY));
	long lines = 0, length;
	char text[PAGE];

	while ((length = OK(read(maps, text, sizeof(text)))))
		while (length--)
			lines += text[length] == '\n';
	close(maps);
	return lines;
}

TEST(another_process_sees_each_change_without_a_new_mapping)
{
	static const size_t lengths[] = { PAGE, 32 * KIB, 4 * MIB };
	int window = new_window(GIB), *step = shared_word();
	pid_t child = spawn();
	char *memory = child ? NULL : map(window, GIB, RW) + 4 * MIB;
	long mappings = count_mappings();

	for (int turn = 0; turn < 9; turn++) {
		size_t length = lengths[turn / 3];
		int member;

		if (!child) {
			await(step, 2 * turn + 1);
			if (turn % 3 == 2) {
				EQUAL(read_signal(memory), SIGBUS);
			} else {
				EQUAL(peek(memory), 'a' + turn);
				memory[length - 1] = 'A' + turn;
			}
			EQUAL(read_signal(memory - 1), SIGBUS);
			EQUAL(read_signal(memory + length), SIGBUS);
			EQUAL(count_mappings(), mappings);
			*step = 2 * turn + 2;
			continue;
		}
		member = file_of(8 * MIB, 'a' + turn);
		EQUAL(pwrite(member, "s", 1, length), 1);
		OK(turn % 3 == 2 ? vacate(window, 4 * MIB, length) :
				   place(window, 4 * MIB, length, member, 0, READ_WRITE));
		EQUAL(stat_of(window).members, turn % 3 != 2);
		*step = 2 * turn + 1;
		await(step, 2 * turn + 2);
		EQUAL(byte_at(member, length - 1), turn % 3 == 2 ? 0 : 'A' + turn);
	}
	if (child)
		join(child);
}

TEST(each_slot_has_its_own_rights)
{
	for (size_t length = PAGE; length <= 2 * MIB; length *= 512) {
		int member = file_of(length, 'o'), window = window_onto(member, length, READ_WRITE);
		char *writer = map(window, GIB, RW), *reader = map(window, GIB, PROT_READ);

		OK(place(window, length, length, member, 0, MORSEL_READ));
		*writer = 'w';
		EQUAL(peek(writer + length) + peek(reader) + peek(reader + length), 3 * 'w');
		check_unwritable(writer + length);
		EQUAL(write_signal(reader), SIGSEGV);
		FAILS(remote_copy(getpid(), "x", reader, 1, true), EFAULT);

		OK(mprotect(reader, GIB, RW));
		OK(mprotect(writer, GIB, PROT_READ));
		*reader = 'r';
		check_unwritable(reader + length);
		EQUAL(peek(writer), 'r');
		EQUAL(write_signal(writer), SIGSEGV);
		IN_CHILD {
			check_unwritable(reader + length);
			*reader = 'c';
		}
		EQUAL(byte_at(member, 0), 'c');
	}
}

TEST(small_and_askew_mappings_keep_the_rights)
{
	for (size_t length = PAGE; length <= 2 * MIB; length *= 512) {
		int member = file_of(length, 'o');
		int window = window_onto(member, length, MORSEL_READ);
		char * const ways[] = { map(window, PAGE, RW), map_askew(window, 0, 4 * MIB, RW) };

		for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
			EQUAL(peek(ways[i]), 'o');
			check_unwritable(ways[i]);
			OK(mprotect(ways[i], PAGE, PROT_READ));
			OK(mprotect(ways[i], PAGE, RW));
			check_unwritable(ways[i]);
		}
		EQUAL(counter("attachments"), 0);
		OK(place(window, 0, length, file_of(length, 'n'), 0, READ_WRITE));
		EQUAL(peek(ways[0]), 'n');
		*ways[0] = 'w';
		EQUAL(peek(ways[1]), 'w');
		OK(vacate(window, 0, length));
		EQUAL(read_signal(ways[0]), SIGBUS);
		EQUAL(read_signal(ways[1]), SIGBUS);
	}
}

/* After a fork a system call makes a private entry, which attaching then covers up. */
TEST(removal_reaches_an_entry_under_an_attached_table)
{
	int window = window_onto(file_of(PAGE, 'a'), PAGE, READ_WRITE), ends[2];
	char *memory = map(window, 2 * MIB, RW);

	OK(place(window, MIB, PAGE, file_of(PAGE, 'b'), 0, READ_WRITE));
	OK(pipe(ends));
	IN_CHILD {
		EQUAL(write(ends[1], memory, 1), 1);
		EQUAL(peek(memory + MIB), 'b');
		EQUAL(counter("attachments"), 1);
		OK(vacate(window, 0, PAGE));
		OK(madvise(memory + MIB, PAGE, MADV_DONTNEED));
		EQUAL(read_signal(memory), SIGBUS);
	}
}

TEST(windows_of_every_order)
{
	int small = file_of(PAGE, 's'), large = file_of(2 * GIB, 'l');

	EQUAL(pwrite(large, "e", 1, 2 * GIB - 1), 1);
	for (size_t length = PAGE; length <= MORSEL_MAX_LENGTH; length *= 512) {
		int window = new_window(length);
		size_t mapped = length < TIB ? length : TIB;
		char *end = map_at(window, length - mapped, mapped + PAGE, RW, MAP_SHARED) + mapped;

		EQUAL(stat_of(window).length, length);
		OK(place(window, length - PAGE, PAGE, small, 0, READ_WRITE));
		EQUAL(peek(end - PAGE), 's');
		EQUAL(read_signal(end), SIGBUS);
		if (length <= GIB)
			continue;
		OK(place(window, length - 2 * GIB, 2 * GIB, large, 0, READ_WRITE));
		EQUAL(peek(end - 2 * GIB) + peek(end - PAGE) + peek(end - 1), 'l' + 'e');
		OK(vacate(window, 0, length));
		EQUAL(read_signal(end - 1), SIGBUS);
	}
}

TEST(small_files_take_no_fault_and_leave_with_one_flush)
{
	enum { FILES = 16, SIZE = 32 * KIB };
	int window = new_window(GIB), member = new_file(FILES * SIZE);
	char *memory = map(window, GIB, RW);
	struct morsel_placement batch[FILES];
	uint32_t count = FILES;
	long before;

	stamp(map(member, FILES * SIZE, RW), FILES * SIZE, PAGE, 1);
	for (size_t i = 0, at = 0; i < FILES; i++, at += SIZE)
		batch[i] = (struct morsel_placement){ at, SIZE, at, member, READ_WRITE };
	OK(place_all(window, batch, &(uint32_t){ 1 }));
	check_stamps(memory, PAGE, PAGE, 1);

	for (int round = 0; round < 2; round++) {
		before = counter("flushes");
		OK(place_all(window, batch, &count));
		EQUAL(count, FILES);
		BETWEEN(counter("flushes") - before, 0, 1);
		EQUAL(stat_of(window).members, FILES);
		check_stamps(memory, PAGE, PAGE, 1);
		before = minor_faults();
		check_stamps(memory, FILES * SIZE, PAGE, 1);
		EQUAL(minor_faults(), before);
	}
	before = counter("flushes");
	OK(vacate(window, 0, GIB));
	EQUAL(counter("flushes") - before, 1);
	EQUAL(stat_of(window).members, 0);
	EQUAL(read_signal(memory + FILES * SIZE - 1), SIGBUS);
}

TEST(large_members_lend_their_leaf_tables)
{
	int member = new_file(16 * MIB), window = window_onto(member, 16 * MIB, READ_WRITE);
	char *own = map(member, 16 * MIB, RW), *memory = map(window, GIB, RW);
	long tables, before;

	stamp(own, 16 * MIB, 2 * MIB, 1);
	tables = counter("tables");
	check_stamps(memory, 16 * MIB, 2 * MIB, 1);
	BETWEEN(counter("tables") - tables, 0, 1);

	/* So what the owner populates is there without a fault, and for a newcomer too. */
	stamp(own, 16 * MIB, MIB, 2);
	before = minor_faults();
	check_stamps(memory, 16 * MIB, MIB, 2);
	EQUAL(minor_faults(), before);
	IN_CHILD {
		peek(memory);
		for (size_t at = 0; at < 16 * MIB; at += MIB)
			CHECK(frame_number(memory + at));
	}
	EQUAL(stat_of(window).private_faults, 0);
}

TEST(a_snapshot_as_a_member_copies_on_write)
{
	for (size_t length = PAGE; length <= 2 * MIB; length *= 512) {
		int fd = file_of(2 * MIB, 'o'), copy = snapshot_of(fd);
		int window = window_onto(copy, length, READ_WRITE);
		char *memory = map(window, GIB, RW);

		OK(place(window, length, length, fd, 0, READ_WRITE));
		EQUAL(peek(memory) + peek(memory + length), 2 * 'o');
		EQUAL(remote_copy(getpid(), "c", memory, 1, true), 1);
		EQUAL(peek(memory + length), 'o');
		memory[length] = 'f';
		EQUAL(byte_at(copy, 0), 'c');
		EQUAL(byte_at(fd, 0), 'f');
	}
}

/* A fault links the neighbours of its leaf table too. */
TEST(no_linked_table_lets_a_write_reach_a_snapshot)
{
	int fd = new_file(8 * MIB), copy;
	char *memory = map(window_onto(fd, 8 * MIB, READ_WRITE), GIB, RW);

	stamp(memory, 8 * MIB, 2 * MIB, 1);
	copy = snapshot_of(fd);
	check_stamps(memory, 8 * MIB, 2 * MIB, 1);
	for (size_t at = 8 * MIB; at; at -= 2 * MIB)
		memory[at - 2 * MIB] = 'x';
	check_stamps(map(copy, 8 * MIB, PROT_READ), 8 * MIB, 2 * MIB, 1);
}

TEST(copying_on_write_makes_no_private_entry)
{
	for (size_t length = 32 * KIB; length <= 2 * MIB; length *= 64) {
		int fd = new_file(2 * MIB), window = window_onto(fd, length, READ_WRITE);
		char *memory = map(window, GIB, RW);
		long before = counter("private_faults");

		/* Stays shared. The end of sharing zaps, and a fault meanwhile may not attach. */
		EQUAL(pwrite(fd, "x", 1, MIB), 1);
		stamp(memory, 32 * KIB, PAGE, 1);
		snapshot_of(fd);
		check_stamps(memory, 32 * KIB, PAGE, 1);
		stamp(memory, 32 * KIB, PAGE, 2);
		EQUAL(counter("private_faults"), before);
	}
}

/* So whoever fills the store of unnamed morsels hides no member. */
TEST_VOLATILE(a_windows_tables_take_no_blocks)
{
	int window = window_onto(file_of(PAGE, 'o'), PAGE, MORSEL_READ);
	struct statfs store;

	EQUAL(peek(map(window, GIB, RW)) + peek(map(window, GIB, PROT_READ)), 2 * 'o');
	CHECK(stat_of(window).tables);
	OK(fstatfs(window, &store));
	EQUAL(store.f_bfree, store.f_blocks);
}

TEST(many_slots_cost_the_owner_one_flush_and_dead_ones_none)
{
	int fd = file_of(PAGE, 'o'), grant = grant_of(fd, MORSEL_READ);
	int window = new_window(8 * GIB);
	char *memory = map(window, 8 * GIB, PROT_READ);
	long before;

	for (size_t at = 0; at < 8 * GIB; at += GIB) {
		OK(place(window, at, PAGE, grant, 0, MORSEL_READ));
		EQUAL(peek(memory + at), 'o');
	}
	before = counter("flushes");
	take_back(fd, grant);
	EQUAL(counter("flushes") - before, 1);

	OK(place(window, PAGE, PAGE, file_of(PAGE, 'n'), 0, MORSEL_READ));
	EQUAL(peek(memory + PAGE), 'n');
	before = counter("flushes");
	OK(punch(fd, 0, PAGE));
	EQUAL(counter("flushes"), before);
}

TEST(a_window_holds_its_members_until_they_leave)
{
	long morsels = counter("morsels");
	int member = file_of(4 * MIB, 'm'), inner = window_onto(member, 4 * MIB, READ_WRITE);
	int window = window_onto(inner, 4 * MIB, READ_WRITE);
	char *memory = map(window, GIB, RW), *reader = map(window, GIB, PROT_READ);

	close(member);
	close(inner);
	EQUAL(peek(memory) + peek(reader), 2 * 'm');
	OK(vacate(window, 0, GIB));
	EQUAL(counter("frames"), 0);

	member = file_of(PAGE, 'n');
	OK(place(window, 0, PAGE, member, 0, MORSEL_READ));
	close(member);
	close(window);
	EQUAL(peek(memory) + peek(reader), 2 * 'n');
	OK(munmap(memory, GIB));
	OK(munmap(reader, GIB));
	EQUAL(counter("morsels"), morsels);
	EQUAL(counter("frames") + counter("attachments"), 0);
}

TEST_VOLATILE(a_batch_goes_in_order_and_stops_at_an_error)
{
	static struct morsel_placement many[MORSEL_MAX_PLACEMENTS + 1];
	int window = new_window(GIB), a = file_of(MIB, 'a'), b = file_of(MIB, 'b');
	struct morsel_placement batch[] = {
		{ 0, PAGE, 0, a, MORSEL_READ }, { PAGE, PAGE, 0, a, MORSEL_READ },
		{ 0, 2 * PAGE, 0, b, MORSEL_READ }, { MIB, PAGE, 0, a, MORSEL_READ },
		{ MIB, MIB, 0, -1, 0 }, { PAGE, PAGE, 0, -1, 0 }, { MIB, PAGE, 0, b, MORSEL_READ },
	};
	char *memory = map(window, GIB, PROT_READ);
	uint32_t count = ARRAY_SIZE(batch);

	FAILS(place_all(window, batch, &count), EBUSY);
	EQUAL(count, 5);
	EQUAL(stat_of(window).members, 1);
	EQUAL(peek(memory) + peek(memory + PAGE), 'b');
	EQUAL(read_signal(memory + MIB), SIGBUS);
	OK(place_all(window, NULL, &(uint32_t){ 0 }));

	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = (struct morsel_placement){ MIB + i * PAGE, PAGE, 0, a, MORSEL_READ };
	FAILS(place_all(window, many, &(uint32_t){ ARRAY_SIZE(many) }), EINVAL);
	EQUAL(stat_of(window).members, 1);
	OK(place_all(window, many, &(uint32_t){ MORSEL_MAX_PLACEMENTS }));
	EQUAL(stat_of(window).members, 1 + MORSEL_MAX_PLACEMENTS);
	EQUAL(peek(memory + 3 * MIB - PAGE), 'a');
	OK(punch(a, 0, PAGE));
	EQUAL(peek(memory + MIB) + peek(memory + 3 * MIB - PAGE), 0);
}

TEST_VOLATILE(a_bad_placement_changes_nothing)
{
	int fd = file_of(MIB, 'o'), window = window_onto(fd, 4 * PAGE, READ_WRITE);
	struct morsel_placement good = { 0, 4 * PAGE, 0, -1, 0 };
	struct morsel_place_arg arg = { sizeof(arg), 1, 1, 0, (uintptr_t)&good };
	int reader = OK(open_id(id_of(window, MORSEL_READ), 0));
	char *memory = map(window, GIB, RW);

	FAILS(place(window, 1, MIB, fd, 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB + 1, fd, 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB, fd, 1, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, 0, fd, 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB, fd, 0, 0), EINVAL);
	FAILS(place(window, 0, MIB, fd, 0, MORSEL_WRITE), EINVAL);
	FAILS(place(window, 0, MIB, fd, 0, MORSEL_READ | MORSEL_GRANT), EINVAL);
	FAILS(place(window, 0, MIB, -1, PAGE, 0), EINVAL);
	FAILS(place(window, 0, MIB, -1, 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB, OK(memfd_create("other", 0)), 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB, OK(open(".", O_RDONLY)), 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, MIB, OK(try_interface(fd, -1, 0)), 0, MORSEL_READ), EINVAL);
	FAILS(place(window, 0, GIB + PAGE, fd, 0, MORSEL_READ), ERANGE);
	FAILS(vacate(window, 2 * PAGE, -PAGE), ERANGE);
	FAILS(place(window, 0, MIB, fd, MORSEL_MAX_LENGTH - PAGE, MORSEL_READ), ERANGE);
	FAILS(place(window, 0, MIB, fd, -PAGE, MORSEL_READ), ERANGE);
	FAILS(vacate(window, 0, PAGE), EBUSY);
	FAILS(vacate(window, PAGE, PAGE), EBUSY);
	FAILS(place(window, PAGE, MIB, fd, 0, MORSEL_READ), EBUSY);
	FAILS(place(window, 0, MIB, 999, 0, MORSEL_READ), EBADF);
	FAILS(place(window, 0, MIB, OK(reopen(fd, O_PATH)), 0, MORSEL_READ), EBADF);
	FAILS(vacate(reader, 0, MIB), EBADF);
	FAILS(place(window, 0, MIB, OK(reopen(fd, O_RDONLY)), 0, READ_WRITE), EACCES);
	FAILS(place(window, 0, MIB, OK(reopen(fd, O_WRONLY)), 0, MORSEL_READ), EACCES);
	FAILS(place(new_window(MIB), 0, MIB, reader, 0, READ_WRITE), EACCES);
	FAILS(vacate(fd, 0, MIB), EOPNOTSUPP);
	FAILS(place_all(window, NULL, &(uint32_t){ 1 }), EFAULT);
	FAILS(ioctl(window, MORSEL_IOC_PLACE, &arg), EINVAL);
	arg = (struct morsel_place_arg){ sizeof(arg), 0, 1, 1, (uintptr_t)&good };
	FAILS(ioctl(window, MORSEL_IOC_PLACE, &arg), EINVAL);
	EQUAL(stat_of(window).members, 1);
	EQUAL(peek(memory), 'o');

	FAILS(try_window(0), EINVAL);
	FAILS(try_window(PAGE + 1), EINVAL);
	FAILS(try_window(MORSEL_MAX_LENGTH + PAGE), EFBIG);
	fd = new_file(PAGE);
	OK(place(window, MIB, PAGE, fd, 0, MORSEL_READ));
	FAILS(set_pool(fd, 1), EBUSY);
	OK(vacate(window, MIB, PAGE));
	OK(set_pool(fd, 1));
}

TEST_VOLATILE(a_window_can_only_be_mapped)
{
	int fd = file_of(PAGE, 'o'), window = window_onto(fd, PAGE, READ_WRITE);
	struct morsel_list_grants_arg list = { .size = sizeof(list) };
	struct morsel_present_arg present = { .size = sizeof(present) };
	struct morsel_arg plain = { .size = sizeof(plain) };
	char *memory = map(window, GIB, RW), byte;

	EQUAL(stat_of(window).kind, MORSEL_KIND_WINDOW);
	EQUAL(stat_of(window).rights, READ_WRITE);
	EQUAL(fcntl(window, F_GETFD), FD_CLOEXEC);
	OK(fsync(window));
	CHECK(pread(window, &byte, 1, 0) < 0 && pwrite(window, "x", 1, 0) < 0);
	FAILS(ftruncate(window, 0), EPERM);
	FAILS(punch(window, 0, PAGE), EOPNOTSUPP);
	CHECK(madvise(memory, PAGE, MADV_REMOVE));
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, window, 0), EINVAL);
	CHECK(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, window, 0) == MAP_FAILED);
	FAILS(mprotect(memory, GIB, PROT_READ | PROT_EXEC), EACCES);

	FAILS(try_grant(window, MORSEL_READ, 0, 0), EOPNOTSUPP);
	FAILS(try_revoke(window, grant_of(fd, MORSEL_READ), 0, 0), EOPNOTSUPP);
	FAILS(try_snapshot(window, 0, 0), EOPNOTSUPP);
	FAILS(snapshot_mapped(memory, PAGE), EOPNOTSUPP);
	FAILS(set_pool(window, 1), EOPNOTSUPP);
	FAILS(set_address(window, (void *)TIB), EOPNOTSUPP);
	FAILS(try_interface(window, -1, 0), EOPNOTSUPP);
	FAILS(ioctl(window, MORSEL_IOC_LIST_GRANTS, &list), EOPNOTSUPP);
	FAILS(ioctl(window, MORSEL_IOC_PRESENT, &present), EOPNOTSUPP);
	FAILS(ioctl(window, MORSEL_IOC_OPEN_TABLES, &plain), EOPNOTSUPP);
	EQUAL(stat_of(window).length, GIB);
	EQUAL(peek(memory), 'o');
}

TEST_VOLATILE(a_window_has_ids_and_may_have_an_address)
{
	struct morsel_create_arg arg = { sizeof(arg), MORSEL_CREATE_WINDOW, GIB, 32 * TIB };
	int window = OK(device_ioctl(MORSEL_IOC_CREATE, &arg)), member = file_of(PAGE, 'o');
	struct morsel_id writer = id_of(window, READ_WRITE), reader = id_of(window, MORSEL_READ);

	IN_CHILD {
		int fd;

		become(NOBODY);
		OK(place(OK(open_id(writer, 0)), 0, PAGE, member, 0, READ_WRITE));
		fd = OK(open_id(reader, 0));
		FAILS(mmap(NULL, GIB, RW, MAP_SHARED, fd, 0), EACCES);
		EQUAL(map(fd, GIB, PROT_READ), arg.address);
		EQUAL(peek((char *)arg.address), 'o');
		FAILS(mprotect((void *)arg.address, GIB, RW), EACCES);
	}
	FAILS(reopen(OK(open_id(reader, 0)), O_RDWR), EROFS);
	EQUAL(peek(map(window, GIB, RW)), 'o');
}

TEST(rights_narrow_along_a_nest)
{
	for (size_t length = PAGE; length <= 2 * MIB; length *= 512) {
		for (int narrow = 0; narrow < MORSEL_MAX_WINDOW_DEPTH; narrow++) {
			int fd = file_of(length, 'o'), top = fd;
			char *memory;

			for (int depth = 0; depth < MORSEL_MAX_WINDOW_DEPTH; depth++)
				top = window_onto(top, length,
						  depth == narrow ? MORSEL_READ : READ_WRITE);
			memory = map(top, GIB, RW);
			EQUAL(peek(memory), 'o');
			check_unwritable(memory);
			OK(punch(fd, 0, PAGE));
			EQUAL(peek(memory), 0);
		}
	}
}

TEST_VOLATILE(cycles_and_deep_nests_are_refused)
{
	int nest[MORSEL_MAX_WINDOW_DEPTH], top = MORSEL_MAX_WINDOW_DEPTH - 1;
	int spare = new_window(GIB), pair = window_onto(spare, PAGE, MORSEL_READ);

	FAILS(place(pair, MIB, PAGE, pair, 0, MORSEL_READ), ELOOP);
	FAILS(place(spare, MIB, PAGE, pair, 0, MORSEL_READ), ELOOP);
	close(pair);

	nest[0] = new_window(GIB);
	for (int depth = 1; depth <= top; depth++)
		nest[depth] = window_onto(nest[depth - 1], PAGE, MORSEL_READ);
	FAILS(place(nest[0], 0, PAGE, nest[top], 0, MORSEL_READ), ELOOP);
	FAILS(place(spare, 0, PAGE, nest[top], 0, MORSEL_READ), ELOOP);
	FAILS(place(nest[0], 0, PAGE, spare, 0, MORSEL_READ), ELOOP);
	OK(place(nest[top], MIB, PAGE, nest[0], 0, MORSEL_READ));

	/* The depth is that of now, at either end. */
	OK(vacate(nest[1], 0, PAGE));
	OK(place(spare, 0, PAGE, nest[top], 0, MORSEL_READ));
	OK(vacate(nest[top], 0, GIB));
	OK(place(nest[0], 0, PAGE, spare, 0, MORSEL_READ));
}

TEST_VOLATILE(two_placements_never_close_a_cycle_together)
{
	int windows[2] = { new_window(PAGE), new_window(PAGE) }, *arrived = shared_word();
	pid_t child = spawn();
	int mine = windows[!child], other = windows[!!child];

	for (int round = 0; round < 100; round++) {
		__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
		await(arrived, 6 * round + 2);
		CHECK(!place(mine, 0, PAGE, other, 0, MORSEL_READ) || errno == ELOOP);
		__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
		await(arrived, 6 * round + 4);
		EQUAL(stat_of(mine).members + stat_of(other).members, 1);
		__atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
		await(arrived, 6 * round + 6);
		OK(vacate(mine, 0, PAGE));
	}
	if (child)
		join(child);
}

TEST_VOLATILE(a_window_is_in_few_slots)
{
	int inner = window_onto(file_of(PAGE, 'o'), PAGE, MORSEL_READ), outer = new_window(GIB);
	int other = window_onto(inner, PAGE, MORSEL_READ);
	char *memory = map(outer, GIB, PROT_READ);

	for (int use = 1; use < MORSEL_MAX_WINDOW_USES; use++)
		OK(place(outer, use * MIB, PAGE, inner, 0, MORSEL_READ));
	FAILS(place(outer, 0, PAGE, inner, 0, MORSEL_READ), EMLINK);
	close(other);
	OK(place(outer, 0, PAGE, inner, 0, MORSEL_READ));
	for (char byte = 'o'; byte < 'q'; byte++) {
		for (int use = 0; use < MORSEL_MAX_WINDOW_USES; use++)
			EQUAL(peek(memory + use * MIB), byte);
		OK(place(inner, 0, PAGE, file_of(PAGE, byte + 1), 0, MORSEL_READ));
	}
}

TEST_VOLATILE(a_window_holds_few_windows)
{
	int outer = new_window(GIB), spare = new_window(PAGE);

	for (int slot = 1; slot <= MORSEL_MAX_WINDOW_USES; slot++)
		OK(place(outer, slot * MIB, PAGE, new_window(PAGE), 0, MORSEL_READ));
	FAILS(place(outer, 0, PAGE, spare, 0, MORSEL_READ), EMLINK);
	FAILS(place(outer, MIB, PAGE, spare, 0, MORSEL_READ), EMLINK);
	OK(place(outer, MIB, PAGE, new_file(PAGE), 0, MORSEL_READ));
	OK(place(outer, 0, PAGE, spare, 0, MORSEL_READ));
}

/*
 * Each batch puts a new member in two slots, and so frees the one before. Its frames
 * go to another file next. The reader meets no gap, no stranger and no older member.
 */
TEST(replacing_under_a_reader_is_seamless)
{
	enum { ROUNDS = 40 };

	for (int kind = 0; kind < 4; kind++) {
		size_t length = kind & 1 ? 2 * MIB : PAGE;
		int window = new_window(GIB), other = new_file(0), *seen = shared_word();
		int mapped = kind & 2 ? window_onto(window, GIB, MORSEL_READ) : window;
		pid_t child = 0;

		for (int round = 1; round <= ROUNDS; round++) {
			int member = file_of(length, round);
			struct morsel_placement batch[] = {
				{ 0, length, 0, member, READ_WRITE },
				{ 4 * MIB, length, 0, member, MORSEL_READ },
			};

			OK(place_all(window, batch, &(uint32_t){ 2 }));
			close(member);
			EQUAL(pwrite(other, "\xff", 1, round * PAGE), 1);
			child = child ?: spawn();
			if (!child) {
				char * const ways[] = {
					map(mapped, GIB, RW),
					map_askew(mapped, 0, 8 * MIB, PROT_READ)
				};

				for (unsigned int i = 0; *seen < ROUNDS; i++) {
					int now = peek(ways[i / 4 % 2] + i % 2 * 4 * MIB);

					BETWEEN(now, *seen, ROUNDS);
					*seen = now;
				}
				_exit(0);
			}
			/* After the last round the child may end at any moment. */
			while (round < ROUNDS && *(volatile int *)seen < round - 1)
				EQUAL(waitpid(child, NULL, WNOHANG), 0);
		}
		join(child);
	}
}
