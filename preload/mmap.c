// SPDX-License-Identifier: MIT
/*
 * An mmap() that puts each large shared anonymous mapping in a morsel of its own. The mapping is
 * all that holds the morsel, so it lives exactly as long as anonymous memory would. If there can
 * be no morsel, the call says why and fails with ENOMEM.
 *
 * It also aligns large reservations of addresses. QEMU, for one, maps its guest's memory over the
 * start of a reservation, and only an aligned mapping can share tables.
 *
 * heap.c takes the large private mappings, if the settings say so.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

/* What a table of leaf tables maps. One entry attaches that much, if it is aligned. */
#define UPPER_SPAN	(1UL << 30)

static void *kernel_mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, address, length, (long)prot, (long)flags, (long)fd,
			       offset);
}

/* An allocator may call us before start(), and dlsym() may call the allocator. */
typeof(mmap) *_Atomic next_mmap = kernel_mmap;

__attribute__((constructor)) static void start(void)
{
	int error = errno;

	next_mmap = dlsym(RTLD_NEXT, "mmap");
	errno = error;
}

/* A length that no morsel can have stays as it is, and so cannot wrap. */
static size_t whole_pages(size_t length)
{
	return length > MORSEL_MAX_LENGTH ? length : length + -length % MORSEL_FRAME_SIZE;
}

/* Faults come first, as they count in the RSS by which the OOM killer chooses. */
static int populate(int fd, void *memory, size_t length)
{
	madvise(memory, length, MADV_POPULATE_WRITE);
	if (!morsel_reserve(store_name(), fd, 0, length))
		return 0;
	munmap(memory, length);
	return -1;
}

static void *refuse(size_t length, int *error)
{
	say("cannot map %s: %s", size_text(length), morsel_last_error());
	*error = ENOMEM;
	return MAP_FAILED;
}

static void *map_morsel(void *address, size_t length, int prot, int flags)
{
	int error = errno, cancel_state, fd;
	void *memory;

	/* mmap() is no cancellation point, but open() and close() are. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	fd = create_backing(whole_pages(length), !(flags & MAP_NORESERVE));
	if (fd < 0) {
		memory = refuse(length, &error);
	} else {
		memory = next_mmap(address, length, prot, flags & ~MAP_ANONYMOUS, fd, 0);
		if (memory == MAP_FAILED)
			error = errno;
		else if (settings()->populate && !(flags & MAP_NORESERVE) &&
			 populate(fd, memory, length))
			memory = refuse(length, &error);
		close(fd);
	}
	/* After a refusal too, where the watcher's advice would mislead. */
	report_use();
	if (memory != MAP_FAILED && settings()->verbose)
		say("%s at %p is a morsel from %s", size_text(length), memory, store_name());
	pthread_setcancelstate(cancel_state, NULL);

	errno = error;
	return memory;
}

/* For anonymous memory. Linux has no use for the offset, but refuses a misaligned one. */
bool is_large(size_t length, off_t offset)
{
	return length && !(offset % MORSEL_FRAME_SIZE) && length >= settings()->min_size;
}

static bool is_redirected(size_t length, int flags, off_t offset)
{
	return (flags & (MAP_TYPE | MAP_ANONYMOUS | MAP_HUGETLB)) == (MAP_SHARED | MAP_ANONYMOUS) &&
	       is_large(length, offset);
}

static void *map_rest(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	if (belongs_on_heap(address, length, prot, flags, offset))
		return map_heap(address, length, prot, flags);
	return next_mmap(address, length, prot, flags, fd, offset);
}

static bool is_large_reservation(void *address, size_t length, int prot, int flags)
{
	return !address && prot == PROT_NONE &&
	       (flags & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS) &&
	       length >= LEAF_SPAN && length <= MORSEL_MAX_LENGTH && length >= settings()->min_size;
}

/* Reserve more than @length, and give back both ends. Under a limit, take what there is. */
static void *reserve_aligned(size_t length, int flags, int fd, off_t offset)
{
	size_t span = length >= UPPER_SPAN ? UPPER_SPAN : LEAF_SPAN;
	size_t slack = span - MORSEL_FRAME_SIZE, head;
	int error = errno;
	char *memory;

	length = whole_pages(length);
	memory = map_rest(NULL, length + slack, PROT_NONE, flags, fd, offset);
	if (memory == MAP_FAILED) {
		errno = error;
		return map_rest(NULL, length, PROT_NONE, flags, fd, offset);
	}
	head = -(uintptr_t)memory % span;
	if (head)
		munmap(memory, head);
	if (head < slack)
		munmap(memory + head + length, slack - head);
	errno = error;
	return memory + head;
}

void *mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	if (!(flags & MAP_ANONYMOUS))
		report_file(fd);
	if (is_redirected(length, flags, offset))
		return map_morsel(address, length, prot, flags);
	if (is_large_reservation(address, length, prot, flags))
		return reserve_aligned(length, flags, fd, offset);
	return map_rest(address, length, prot, flags, fd, offset);
}

void *mmap64(void *address, size_t length, int prot, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap"), nothrow, leaf));
