// SPDX-License-Identifier: MIT
/*
 * Large private anonymous mappings, which go on the process's heap. One that cannot gets ordinary
 * memory, which means the same and only makes fork() slower.
 *
 * The caller is usually the program's allocator, so nothing here allocates or takes a lock. That
 * rules out morsel_map_heap(), whose message is thread-local. No descriptor is kept either, as
 * the program may close it, or put another file in its place.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/*
 * Heap mappings do not merge as anonymous ones do. So that the program does not run into
 * vm.max_map_count, it gets none while it has used more than this share of that.
 */
#define MAP_COUNT_DIVISOR	4
#define MAPPINGS_PER_COUNT	512

bool belongs_on_heap(void *address, size_t length, int prot, int flags, off_t offset)
{
	if ((flags & (MAP_TYPE | MAP_ANONYMOUS)) != (MAP_PRIVATE | MAP_ANONYMOUS) ||
	    (flags & ~MORSEL_HEAP_FLAGS) || (prot & ~(PROT_READ | PROT_WRITE)) ||
	    morsel_is_misplaced(address, flags))
		return false;
	return settings()->heap && is_large(length, offset);
}

/* Zero if it cannot be read. */
static long limit_on_mappings(void)
{
	int fd = raw_open("/proc/sys/vm/max_map_count", O_RDONLY);
	char text[16] = "";

	if (fd < 0)
		return 0;
	raw_read(fd, text, sizeof(text) - 1);
	raw_close(fd);
	return atol(text);
}

/* True too if it cannot tell. */
static bool has_more_mappings_than(long limit)
{
	int fd = raw_open(OWN_MAPS, O_RDONLY);
	long length = 0, lines = 0;
	char text[1024];

	if (fd < 0)
		return true;
	while (lines <= limit && (length = raw_read(fd, text, sizeof(text))) > 0)
		for (long i = 0; i < length; i++)
			lines += text[i] == '\n';
	raw_close(fd);
	return lines > limit || length < 0;
}

static bool has_room_for_a_mapping(void)
{
	static bool _Atomic has_room = true;
	static unsigned int _Atomic requests;

	if (!(++requests % MAPPINGS_PER_COUNT))
		has_room = !has_more_mappings_than(limit_on_mappings() / MAP_COUNT_DIVISOR);
	return has_room;
}

/* On failure, sets @cause and errno, which is zero if it would add nothing to that. */
static void *try_heap(void *address, size_t length, int prot, int flags, const char **cause)
{
	void *memory;
	int device;

	if (!has_room_for_a_mapping()) {
		*cause = "the process has too many mappings, or no /proc to count them in; "
			 "raise vm.max_map_count or --min-size";
		errno = 0;
		return MAP_FAILED;
	}
	device = raw_open(MORSEL_DEVICE, O_RDWR);
	if (device < 0) {
		*cause = "cannot open " MORSEL_DEVICE ": ";
		return MAP_FAILED;
	}
	memory = next_mmap(address, length, prot, flags & ~MAP_ANONYMOUS, device, 0);
	raw_close(device);
	*cause = "cannot map " MORSEL_DEVICE ": ";
	return memory;
}

void *map_heap(void *address, size_t length, int prot, int flags)
{
	static atomic_flag has_told = ATOMIC_FLAG_INIT;
	int error = errno, refusal;
	const char *cause;
	void *memory;

	memory = try_heap(address, length, prot, flags, &cause);
	if (memory != MAP_FAILED) {
		morsel_note_heap();
		report_use();
		if (settings()->verbose)
			say("%s at %p is on the heap", size_text(length), memory);
		errno = error;
		return memory;
	}

	refusal = errno;
	memory = next_mmap(address, length, prot, flags, -1, 0);
	if (memory == MAP_FAILED)
		return memory;
	/* strerror() would allocate to translate. */
	if (!atomic_flag_test_and_set(&has_told))
		say("%s is ordinary memory, as later mappings may be, so fork is slower: %s%s",
		    size_text(length), cause, refusal ? strerrordesc_np(refusal) : "");
	errno = error;
	return memory;
}
