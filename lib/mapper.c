// SPDX-License-Identifier: MIT
/*
 * Short-lived mappings, as slots of a private window. A run of pages is free, being placed,
 * live, retired and free again, and it goes back to the arena only once the module has
 * removed its slot and flushed.
 */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arena.h"
#include "internal.h"

#define OBJECT			"mapper"
#define MAX_LENGTH		(UINT64_C(1) << 40)
#define MAX_RETIRED_PAGES	(MORSEL_MAX_RETIRED_BYTES / MORSEL_FRAME_SIZE)

/* The window is a multiple of this, so that one entry attaches it and no slot takes a fault. */
#define WINDOW_UNIT		(UINT64_C(1) << 30)

#define RETIRED			(1U << 31)

#define COLD			__attribute__((cold, noinline))

static_assert(MORSEL_MAX_RETIRED <= MORSEL_MAX_PLACEMENTS, "one call removes all that is retired");

/*
 * A forked child finds this zeroed, and so has no page to map or to unmap. Its mutex is unlocked,
 * as PTHREAD_MUTEX_INITIALIZER is all zeroes in glibc and in musl.
 */
struct ledger {
	pthread_mutex_t lock;	/* guards all but @runs */
	struct arena arena;
	uint32_t retired_count;
	uint32_t retired_pages;
	uint32_t retired[MORSEL_MAX_RETIRED];	/* the first page of each */
	struct morsel_placement removals[MORSEL_MAX_RETIRED];
	/*
	 * At the first page of a live mapping its pages, with RETIRED once it is that, and
	 * elsewhere zero. Only the holder of @lock sets RETIRED, or changes what has it.
	 */
	atomic_uint runs[];
};

/* Constant while it is open. */
struct morsel_mapper {
	struct ledger *ledger;
	char *base;
	uint64_t pages;
	uint64_t lazy_pages;	/* the longest mapping that is retired, not removed at once */
	int window;
};

static uint64_t window_length(const struct morsel_mapper *mapper)
{
	return (mapper->pages * MORSEL_FRAME_SIZE + WINDOW_UNIT - 1) & -WINDOW_UNIT;
}

/* The arena's bitmap follows @runs, which has a last entry that stays zero. */
static size_t bitmap_offset(uint64_t pages)
{
	return (offsetof(struct ledger, runs) + (pages + 1) * sizeof(atomic_uint) + 7) & -8;
}

static size_t ledger_size(uint64_t pages)
{
	return bitmap_offset(pages) + arena_bitmap_size(pages);
}

static uint32_t get_run(struct ledger *ledger, uint32_t first)
{
	return atomic_load_explicit(&ledger->runs[first], memory_order_relaxed);
}

static void set_run(struct ledger *ledger, uint32_t first, uint32_t run)
{
	atomic_store_explicit(&ledger->runs[first], run, memory_order_relaxed);
}

static bool is_inherited(const struct morsel_mapper *mapper)
{
	return !mapper->ledger->arena.pages;
}

static int check_owner(const struct morsel_mapper *mapper)
{
	if (is_inherited(mapper))
		return morsel_fail(ECHILD, OBJECT,
				   "it does not pass to a forked child; close it, and open another");
	return 0;
}

static struct morsel_placement removal(uint64_t first, uint64_t pages)
{
	return (struct morsel_placement){
		.offset = first * MORSEL_FRAME_SIZE,
		.length = pages * MORSEL_FRAME_SIZE,
		.member = -1,
	};
}

static int place(const struct morsel_mapper *mapper, const struct morsel_placement *placements,
		 uint32_t count)
{
	struct morsel_place_arg arg = {
		.size = sizeof(arg),
		.count = count,
		.placements = (uintptr_t)placements,
	};

	return ioctl(mapper->window, MORSEL_IOC_PLACE, &arg);
}

/* Let each retired run swallow those that follow it, in whatever order they were retired. */
static void coalesce(struct ledger *ledger)
{
	uint32_t i, kept = 0;

	for (i = 0; i < ledger->retired_count; i++) {
		uint32_t first = ledger->retired[i], run = get_run(ledger, first), end;

		if (!run)
			continue;
		for (end = first + (run - RETIRED); (run = get_run(ledger, end)) & RETIRED;
		     end += run - RETIRED)
			set_run(ledger, end, 0);
		set_run(ledger, first, (end - first) | RETIRED);
		ledger->retired[kept++] = first;
	}
	ledger->retired_count = 0;
	for (i = 0; i < kept; i++)
		if (get_run(ledger, ledger->retired[i]))
			ledger->retired[ledger->retired_count++] = ledger->retired[i];
}

/* Under the lock. After a failure all stay retired, as emptying a range twice does no harm. */
__attribute__((noinline))
static int remove_retired(struct morsel_mapper *mapper)
{
	struct ledger *ledger = mapper->ledger;
	uint32_t i, count;

	if (!ledger->retired_pages)
		return 0;
	coalesce(ledger);
	count = ledger->retired_count;
	for (i = 0; i < count; i++)
		ledger->removals[i] = removal(ledger->retired[i],
					      get_run(ledger, ledger->retired[i]) - RETIRED);
	if (place(mapper, ledger->removals, count))
		return morsel_fail_errno(OBJECT, "remove the retired mappings");

	for (i = 0; i < count; i++) {
		uint32_t first = ledger->retired[i];

		morsel_arena_give(&ledger->arena, first, get_run(ledger, first) - RETIRED);
		set_run(ledger, first, 0);
	}
	ledger->retired_count = 0;
	ledger->retired_pages = 0;
	return 0;
}

static void give_back(struct ledger *ledger, uint32_t first, uint32_t pages)
{
	pthread_mutex_lock(&ledger->lock);
	morsel_arena_give(&ledger->arena, first, pages);
	pthread_mutex_unlock(&ledger->lock);
}

/* Under the lock, when the stock is short. Returns the first page, or -1. */
__attribute__((noinline))
static int64_t find_room(struct morsel_mapper *mapper, uint64_t pages, uint64_t like)
{
	char wanted[MORSEL_SIZE_TEXT_SIZE], all[MORSEL_SIZE_TEXT_SIZE];
	struct arena *arena = &mapper->ledger->arena;
	int64_t first = morsel_arena_take(arena, pages, like);

	if (first >= 0)
		return first;
	if (check_owner(mapper) || remove_retired(mapper))
		return -1;
	first = morsel_arena_take(arena, pages, like);
	if (first >= 0)
		return first;
	return morsel_fail(ENOMEM, OBJECT,
			   "no room for %s in its %s of addresses; unmap some, or open a longer "
			   "one", morsel_format_size(pages * MORSEL_FRAME_SIZE, wanted),
			   morsel_format_size(mapper->pages * MORSEL_FRAME_SIZE, all));
}

static COLD void *refuse_map(int fd, size_t length)
{
	if (fd < 0)
		morsel_fail(EBADF, morsel_fd_name(fd), "not open; give a morsel or a grant");
	else
		morsel_fail(EINVAL, morsel_fd_name(fd),
			    "cannot map %zu bytes; give 1 byte to 1 TiB", length);
	return NULL;
}

static COLD void *undo_map(struct morsel_mapper *mapper, const struct morsel_placement *placement)
{
	give_back(mapper->ledger, placement->offset / MORSEL_FRAME_SIZE,
		  placement->length / MORSEL_FRAME_SIZE);
	morsel_fail_member(morsel_fd_name(placement->member), placement);
	return NULL;
}

void *morsel_mapper_map(struct morsel_mapper *mapper, int fd, uint32_t rights, uint64_t offset,
			size_t length)
{
	struct morsel_placement slot = { .member_offset = offset, .member = fd, .rights = rights };
	uint64_t pages = (length - 1) / MORSEL_FRAME_SIZE + 1;
	struct ledger *ledger = mapper->ledger;
	int64_t first;

	/* To the module, a member of -1 is a removal. It checks all else. */
	if (fd < 0 || length - 1 >= MAX_LENGTH)
		return refuse_map(fd, length);

	pthread_mutex_lock(&ledger->lock);
	if (pages <= ledger->arena.stock_pages)
		first = arena_take_stock(&ledger->arena, pages);
	else
		first = find_room(mapper, pages, offset / MORSEL_FRAME_SIZE);
	pthread_mutex_unlock(&ledger->lock);
	if (first < 0)
		return NULL;

	slot.offset = first * MORSEL_FRAME_SIZE;
	slot.length = pages * MORSEL_FRAME_SIZE;
	if (place(mapper, &slot, 1))
		return undo_map(mapper, &slot);
	set_run(ledger, first, pages);
	return mapper->base + slot.offset;
}

static COLD int refuse_unmap(const struct morsel_mapper *mapper, void *address, size_t length)
{
	return check_owner(mapper) ?:
	       morsel_fail(EINVAL, OBJECT,
			   "it has no mapping of %zu bytes at %p; give the address and the length "
			   "of one morsel_mapper_map(), once", length, address);
}

/* These two return 1 if the pages are no live mapping. */
__attribute__((noinline))
static int remove_now(struct morsel_mapper *mapper, uint32_t first, uint32_t pages)
{
	struct morsel_placement placement = removal(first, pages);
	struct ledger *ledger = mapper->ledger;
	uint32_t expected = pages;

	if (!atomic_compare_exchange_strong(&ledger->runs[first], &expected, 0))
		return 1;
	if (place(mapper, &placement, 1)) {
		set_run(ledger, first, pages);
		return morsel_fail_errno(OBJECT, "remove a mapping");
	}
	give_back(ledger, first, pages);
	return 0;
}

static int retire(struct morsel_mapper *mapper, uint32_t first, uint32_t pages)
{
	struct ledger *ledger = mapper->ledger;
	int result = 0;

	pthread_mutex_lock(&ledger->lock);
	if (get_run(ledger, first) != pages)
		result = 1;
	else if (ledger->retired_count == MORSEL_MAX_RETIRED ||
		 ledger->retired_pages + pages > MAX_RETIRED_PAGES)
		result = remove_retired(mapper);
	if (!result) {
		ledger->retired[ledger->retired_count++] = first;
		ledger->retired_pages += pages;
		set_run(ledger, first, pages | RETIRED);
	}
	pthread_mutex_unlock(&ledger->lock);
	return result;
}

int morsel_mapper_unmap(struct morsel_mapper *mapper, void *address, size_t length)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)mapper->base;
	uint64_t first = offset / MORSEL_FRAME_SIZE, pages = (length - 1) / MORSEL_FRAME_SIZE + 1;
	int result = 1;

	if (offset % MORSEL_FRAME_SIZE == 0 && first < mapper->pages) {
		if (pages <= mapper->lazy_pages)
			result = retire(mapper, first, pages);
		else if (pages <= mapper->pages)
			result = remove_now(mapper, first, pages);
	}
	return result > 0 ? refuse_unmap(mapper, address, length) : result;
}

int morsel_mapper_flush(struct morsel_mapper *mapper)
{
	int result;

	pthread_mutex_lock(&mapper->ledger->lock);
	result = check_owner(mapper) ?: remove_retired(mapper);
	pthread_mutex_unlock(&mapper->ledger->lock);
	return result;
}

/* Map @length bytes of @fd, or of zeroes, and say with @advice what a fork does to them. */
static void *map_unforked(size_t length, int flags, int fd, int advice)
{
	void *address = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (address != MAP_FAILED && !madvise(address, length, advice))
		return address;
	morsel_fail_errno(OBJECT, "reserve its addresses");
	if (address != MAP_FAILED)
		munmap(address, length);
	return NULL;
}

struct morsel_mapper *morsel_mapper_open(const struct morsel_mapper_options *given)
{
	struct morsel_create_options create = {
		.size = sizeof(create),
		.flags = MORSEL_CREATE_WINDOW,
	};
	struct morsel_mapper_options options;
	struct morsel_mapper *mapper;
	struct ledger *ledger;

	if (morsel_copy_arg(OBJECT, &options, sizeof(options), MORSEL_LAZY, given))
		return NULL;
	if (options.length > MAX_LENGTH) {
		morsel_fail(EINVAL, OBJECT, "%" PRIu64 " bytes is too long; give at most 1 TiB",
			    options.length);
		return NULL;
	}
	mapper = malloc(sizeof(*mapper));
	if (!mapper) {
		morsel_fail_errno(OBJECT, "allocate it");
		return NULL;
	}
	mapper->pages = morsel_pages(options.length ?: WINDOW_UNIT);
	mapper->lazy_pages = options.flags & MORSEL_LAZY ? MAX_RETIRED_PAGES : 0;

	mapper->window = morsel_create(window_length(mapper), &create);
	if (mapper->window < 0)
		goto out_free;
	mapper->base = map_unforked(window_length(mapper), MAP_SHARED, mapper->window,
				    MADV_DONTFORK);
	if (!mapper->base)
		goto out_close;
	ledger = map_unforked(ledger_size(mapper->pages),
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, MADV_WIPEONFORK);
	if (!ledger)
		goto out_unmap;
	pthread_mutex_init(&ledger->lock, NULL);
	ledger->arena.pages = mapper->pages;
	ledger->arena.taken = (void *)ledger + bitmap_offset(mapper->pages);
	mapper->ledger = ledger;
	return mapper;

out_unmap:
	munmap(mapper->base, window_length(mapper));
out_close:
	morsel_close(mapper->window);
out_free:
	free(mapper);
	return NULL;
}

void morsel_mapper_close(struct morsel_mapper *mapper)
{
	int error = errno;

	if (!mapper)
		return;
	if (!is_inherited(mapper)) {
		struct morsel_placement all = removal(0, mapper->pages);

		munmap(mapper->base, window_length(mapper));
		/* A child's copy of the descriptor would keep the members open. */
		place(mapper, &all, 1);
	}
	munmap(mapper->ledger, ledger_size(mapper->pages));
	close(mapper->window);
	free(mapper);
	errno = error;
}
