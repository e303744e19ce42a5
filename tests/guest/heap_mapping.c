// SPDX-License-Identifier: MIT
/* What mapping /dev/morsel gives, and what it refuses. */
#include "heap.h"

TEST_VOLATILE(only_private_mappings_from_offset_zero)
{
	int device = OK(open(MORSEL_DEVICE, O_RDWR)), reader = OK(open(MORSEL_DEVICE, O_RDONLY));

	FAILS(mmap(NULL, SLOT, RW, MAP_SHARED, device, 0), EINVAL);
	FAILS(mmap(NULL, SLOT, PROT_READ, MAP_SHARED, device, 0), EINVAL);
	FAILS(mmap(NULL, SLOT, RW, MAP_PRIVATE, device, PAGE), EINVAL);
	FAILS(mmap(NULL, SLOT, RW, MAP_PRIVATE, device, SLOT), EINVAL);
	FAILS(mmap(NULL, SLOT, PROT_READ, MAP_SHARED, reader, 0), EINVAL);
}

TEST_VOLATILE(anyone_gets_zeroes_of_any_length)
{
	static const size_t lengths[] = { 1, PAGE, 64 * KIB, SLOT - PAGE, SLOT, 5 * MIB + 1 };
	static const int flags[] = { 0, MAP_NORESERVE, MAP_POPULATE };

	become(NOBODY);
	for (size_t i = 0; i < ARRAY_SIZE(lengths) * ARRAY_SIZE(flags); i++) {
		size_t asked = lengths[i / ARRAY_SIZE(flags)], length = (asked + PAGE - 1) & -PAGE;
		char *memory = (char *)OK(try_heap(NULL, asked, RW, flags[i % ARRAY_SIZE(flags)]));

		if (length >= SLOT)
			EQUAL((uintptr_t)memory % SLOT, 0);
		check_zeroes(memory, length);
		stamp(memory, length, PAGE / 2, OLD);
		check_stamps(memory, length, PAGE / 2, OLD);
		OK(munmap(memory, asked));
		EQUAL(read_signal(memory), SIGSEGV);
	}
}

TEST_VOLATILE(an_address_that_is_given_is_kept)
{
	char *site = heap_site();

	OK(munmap(site - GIB / 2, GIB));
	EQUAL(try_heap(site, HEAP_LENGTH, RW, 0), site);
	stamp_heap(site, OLD);
	FAILS(try_heap(site + SLOT, SLOT, RW, MAP_FIXED_NOREPLACE), EEXIST);
	CHECK((char *)OK(try_heap(site, HEAP_LENGTH, RW, 0)) != site);
	check_heap(site, OLD);
}

TEST_VOLATILE(mappings_of_one_descriptor_are_apart_and_outlive_it)
{
	int device = OK(open(MORSEL_DEVICE, O_RDWR));
	char *first = map_at(device, 0, HEAP_LENGTH, RW, MAP_PRIVATE), *second;

	stamp_heap(first, OLD);
	second = map_at(device, 0, HEAP_LENGTH, RW, MAP_PRIVATE);
	OK(close_range(STDERR_FILENO + 1, ~0U, 0));
	check_fresh(second, HEAP_LENGTH);
	stamp_heap(second, BY_PARENT);
	IN_CHILD {
		check_heap(first, OLD);
		check_heap(second, BY_PARENT);
	}
	check_heap(first, OLD);
}

TEST_VOLATILE(processes_that_share_a_descriptor_are_apart)
{
	int device = OK(open(MORSEL_DEVICE, O_RDWR));
	char *site = heap_site();
	pid_t child = spawn_stopped();

	OK(mmap(site, HEAP_LENGTH, RW, MAP_PRIVATE | MAP_FIXED, device, 0));
	check_fresh(site, HEAP_LENGTH);
	stamp_heap(site, child ? BY_PARENT : BY_CHILD);
	if (!child)
		_exit(0);
	resume(child);
	check_heap(site, BY_PARENT);
}

/* The tree is indexed by address, and ends at 256 TiB. */
TEST_VOLATILE(any_address_in_the_tree_will_do)
{
	char * const sites[] = { (char *)MIB, (char *)(TIB - MIB), (char *)(256 * TIB - 2 * SLOT) };
	size_t count = ARRAY_SIZE(sites) - !has_five_levels();
	char *vast = (char *)OK(try_heap(NULL, 8 * TIB, RW, MAP_NORESERVE));

	stamp(vast, 8 * TIB, 200 * GIB + PAGE, OLD);
	for (size_t i = 0; i < count; i++)
		stamp(heap_at(sites[i], 2 * SLOT), 2 * SLOT, 16 * PAGE, OLD + i);
	for (int round = 0; round < 2; round++) {
		IN_CHILD {
			check_stamps(vast, 8 * TIB, 200 * GIB + PAGE, OLD);
			stamp(vast, 8 * TIB, 200 * GIB + PAGE, BY_CHILD);
			for (size_t i = 0; i < count; i++) {
				check_stamps(sites[i], 2 * SLOT, 16 * PAGE, OLD + i);
				stamp(sites[i], 2 * SLOT, 16 * PAGE, BY_CHILD);
			}
		}
	}
	OK(madvise(vast + PAGE, 8 * TIB - PAGE, MADV_DONTNEED));
	check_stamps(vast, PAGE, PAGE, OLD);
	for (size_t at = 200 * GIB + PAGE; at < 8 * TIB; at += 200 * GIB + PAGE)
		check_zeroes(vast + at, PAGE);
}

TEST_VOLATILE(it_cannot_reach_beyond_the_tree)
{
	char *end = (char *)(256 * TIB), *heap = stamped_heap();

	FAILS(try_heap(end - PAGE, 2 * PAGE, RW, MAP_FIXED), ENOMEM);
	FAILS(try_heap((void *)(1UL << 52), PAGE, RW, MAP_FIXED), ENOMEM);
	CHECK(mremap(heap, HEAP_LENGTH, HEAP_LENGTH, MOVE_TO, end - SLOT) == MAP_FAILED);
	check_heap(heap, OLD);
	if (!has_five_levels())
		return;

	/* Linux does not ask before it grows a mapping in place. */
	heap = heap_at(end - PAGE, PAGE);
	*heap = 'h';
	EQUAL(mremap(heap, PAGE, 2 * SLOT, 0), heap);
	IN_CHILD {
		EQUAL(read_signal(end), SIGBUS);
		EQUAL(peek(heap), 'h');
	}
	EQUAL(write_signal(end), SIGBUS);
	OK(munmap(heap, 2 * SLOT));
	EQUAL(counter("frames"), HEAP_PAGES);
}

/* An allocator falls back to MADV_DONTNEED, and a generator of random numbers to getpid(). */
TEST_VOLATILE(lazy_freeing_and_wiping_are_refused)
{
	char *heap = stamped_heap();

	FAILS(madvise(heap, HEAP_LENGTH, MADV_FREE), EINVAL);
	FAILS(madvise(heap, HEAP_LENGTH, MADV_WIPEONFORK), EINVAL);
	CHECK(madvise(heap, HEAP_LENGTH, MADV_REMOVE));
	resume(spawn_witness(heap));
	check_heap(heap, OLD);
}

/* The heap's faults then come while the file is locked. */
TEST_VOLATILE(it_is_a_buffer_for_the_files_of_a_store)
{
	int fd = new_file(HEAP_LENGTH);
	char *heap = stamped_heap(), *file = map(fd, HEAP_LENGTH, RW);
	pid_t witness = spawn_witness(heap);

	EQUAL(pwrite(fd, heap, HEAP_LENGTH, 0), HEAP_LENGTH);
	check_heap(file, OLD);
	stamp_heap(file, BY_PARENT);
	EQUAL(pread(fd, heap, HEAP_LENGTH, 0), HEAP_LENGTH);
	check_heap(heap, BY_PARENT);
	resume(witness);
}

static void *fork_on_this_stack(void *stack)
{
	volatile char local[64 * KIB];

	BETWEEN((char *)local - (char *)stack, 0, HEAP_LENGTH);
	stamp((char *)local, sizeof(local), 512, OLD);
	IN_CHILD {
		check_stamps((char *)local, sizeof(local), 512, OLD);
		stamp((char *)local, sizeof(local), 512, BY_CHILD);
	}
	check_stamps((char *)local, sizeof(local), 512, OLD);
	return NULL;
}

/* The C library keeps the thread's state there too, and has Linux write the child's ID to it. */
TEST_VOLATILE(a_heap_serves_as_a_stack)
{
	char *heap = stamped_heap();
	pthread_attr_t attributes;
	pthread_t thread;

	for (size_t length = SLOT_AT(2); length <= HEAP_LENGTH; length += SLOT + EDGE) {
		pthread_attr_init(&attributes);
		EQUAL(pthread_attr_setstack(&attributes, heap, length), 0);
		EQUAL(pthread_create(&thread, &attributes, fork_on_this_stack, heap), 0);
		join_thread(thread);
	}
}

TEST_VOLATILE(a_misaligned_fixed_address_is_refused)
{
	char *heap = stamped_heap();

	FAILS(try_heap(heap + 1, SLOT, RW, MAP_FIXED), EINVAL);
	FAILS(mremap(heap, PAGE, SLOT, MOVE_TO, heap + SLOT + 1), EINVAL);
	check_heap(heap, OLD);
}
