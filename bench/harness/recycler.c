// SPDX-License-Identifier: MIT
/* The ways to populate and evict. Each gets a run of pages in one piece, unless it is single. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "recycler.h"

typedef void submitter(struct hand *hand, enum morsel_operation operation, unsigned int count);

static void check_batch(int failed)
{
	if (failed)
		die("a batch has failed: %s", failed < 0 ? morsel_last_error() : "in some entries");
}

static void by_ioctl(struct hand *hand, enum morsel_operation operation, unsigned int count)
{
	check_batch(morsel_batch(hand->interface, operation, 0, count, 0));
}

static void by_ring(struct hand *hand, enum morsel_operation operation, unsigned int count)
{
	check_batch(ring_batch(hand->ring, hand->interface, operation, count));
}

static void batched(struct hand *hand, const struct batch *batch, submitter *submit,
		    enum morsel_operation operation)
{
	for (unsigned int i = 0; i < batch->count; i++)
		hand->vector[i] = batch->runs[i];
	submit(hand, operation, batch->count);
}

static void single(struct hand *hand, const struct batch *batch, submitter *submit,
		   enum morsel_operation operation)
{
	for (const uint64_t *run = batch->runs; run < batch->runs + batch->count; run++) {
		for (unsigned int i = 0; i < MORSEL_ENTRY_PAGES(*run); i++) {
			hand->vector[0] = MORSEL_ENTRY(MORSEL_ENTRY_PAGE(*run) + i, 1);
			submit(hand, operation, 1);
		}
	}
}

static void by_morsel(const struct recycler *way, struct hand *hand, const struct batch *batch,
		      enum morsel_operation operation)
{
	(way->is_single ? single : batched)(hand, batch, way->uses_ring ? by_ring : by_ioctl,
					    operation);
}

static void populate(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	by_morsel(way, hand, batch, MORSEL_OP_POPULATE);
}

static void evict(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	by_morsel(way, hand, batch, MORSEL_OP_EVICT);
}

static struct iovec anonymous_range(const struct surfaces *surfaces, uint64_t run)
{
	return (struct iovec){
		.iov_base = surfaces->data[ANONYMOUS] + MORSEL_ENTRY_PAGE(run) * SMALL_PAGE,
		.iov_len = MORSEL_ENTRY_PAGES(run) * SMALL_PAGE,
	};
}

static void advise(struct hand *hand, const struct batch *batch, int advice)
{
	for (unsigned int i = 0; i < batch->count; i++) {
		struct iovec range = anonymous_range(hand->surfaces, batch->runs[i]);

		if (madvise(range.iov_base, range.iov_len, advice))
			die("madvise() has failed: %m");
	}
}

static void prefault(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	advise(hand, batch, MADV_POPULATE_WRITE);
}

static void discard(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	advise(hand, batch, MADV_DONTNEED);
}

/* By number, as glibc before 2.36 lacks the call. */
static long discard_ranges(const struct surfaces *surfaces, struct iovec *ranges, size_t count)
{
	return syscall(SYS_process_madvise, surfaces->pidfd, ranges, count, MADV_DONTNEED, 0);
}

static void discard_all(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	struct iovec ranges[BATCH_PAGES];

	for (unsigned int i = 0; i < batch->count; i++)
		ranges[i] = anonymous_range(hand->surfaces, batch->runs[i]);
	if (discard_ranges(hand->surfaces, ranges, batch->count) != BATCH_PAGES * SMALL_PAGE)
		die("process_madvise() has failed: %m");
}

static void punch(const struct recycler *way, struct hand *hand, const struct batch *batch)
{
	int fd = hand->surfaces->files[way->surface].fd;

	for (const uint64_t *run = batch->runs; run < batch->runs + batch->count; run++)
		if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			      MORSEL_ENTRY_PAGE(*run) * SMALL_PAGE,
			      MORSEL_ENTRY_PAGES(*run) * SMALL_PAGE))
			die("cannot make a hole: %m");
}

const struct recycler recyclers[] = {
	{ "morselfs", EXPLICIT, .populate = populate, .evict = evict },
	{ "io_uring", EXPLICIT, .populate = populate, .evict = evict, .uses_ring = true },
	{ "morselfs", EXPLICIT, .populate = populate, .evict = evict, .is_single = true },
	{ "io_uring", EXPLICIT, .populate = populate, .evict = evict, .is_single = true,
	  .uses_ring = true },
	{ "anonymous", ANONYMOUS, .evict = discard },
	{ "prefaulted", ANONYMOUS, .populate = prefault, .evict = discard },
	{ "process_madvise", ANONYMOUS, .evict = discard_all },
	{ "tmpfs", SHARED, .evict = punch },
	{ "tmpfs huge=always", SHARED_HUGE, .evict = punch },
	{ 0 }
};

void recycler_populate(const struct recycler *recycler, struct hand *hand,
		       const struct batch *batch)
{
	volatile char *data = hand->surfaces->data[recycler->surface];

	if (recycler->populate)
		recycler->populate(recycler, hand, batch);
	for (const uint64_t *run = batch->runs; run < batch->runs + batch->count; run++)
		for (unsigned int i = 0; i < MORSEL_ENTRY_PAGES(*run); i++)
			data[(MORSEL_ENTRY_PAGE(*run) + i) * SMALL_PAGE] = 1;
}

const struct recycler *recycler_named(const char *name)
{
	for (const struct recycler *recycler = recyclers; recycler->name; recycler++)
		if (!strcmp(recycler->name, name))
			return recycler;
	die("%s: no such way to recycle", name);
}

/* Linux 6.12 refuses MADV_DONTNEED in process_madvise(), even for the caller itself. */
bool recycler_is_available(const struct recycler *recycler, const struct surfaces *surfaces)
{
	struct iovec range = anonymous_range(surfaces, MORSEL_ENTRY(0, 1));

	if (!surfaces->data[recycler->surface])
		return false;
	if (recycler->uses_ring)
		return ring_open;
	return recycler->evict != discard_all || discard_ranges(surfaces, &range, 1) > 0;
}

static void open_shared(struct surfaces *surfaces, enum surface_kind kind, enum store_kind store)
{
	surfaces->stores[kind] = store_mount(store, surfaces->size);
	surfaces->files[kind] = dataset_create(&surfaces->stores[kind], surfaces->size);
	surfaces->data[kind] = dataset_map(&surfaces->files[kind], READ_WRITE, MAP_SHARED);
}

void surfaces_open(struct surfaces *surfaces, const struct store *store, size_t size, size_t pool)
{
	struct dataset *morsel = &surfaces->files[EXPLICIT];
	char **data = surfaces->data;

	*surfaces = (struct surfaces){ .size = size };
	*morsel = dataset_create(store, size);
	if (morsel_set_pool(morsel->fd, pool))
		(errno == EOPNOTSUPP ? unable : die)("%s", morsel_last_error());
	data[EXPLICIT] = dataset_map(morsel, READ_WRITE, MAP_SHARED);

	open_shared(surfaces, SHARED, TMPFS);
	if (!store->is_borrowed)
		open_shared(surfaces, SHARED_HUGE, TMPFS_HUGE);

	/* Or each fault would clear 2 MiB, and each eviction split it. */
	data[ANONYMOUS] = mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			       -1, 0);
	if (data[ANONYMOUS] == MAP_FAILED || madvise(data[ANONYMOUS], size, MADV_NOHUGEPAGE))
		die("cannot map %zu bytes: %m", size);
	surfaces->pidfd = syscall(SYS_pidfd_open, getpid(), 0);
}

void surfaces_close(struct surfaces *surfaces)
{
	close(surfaces->pidfd);
	for (enum surface_kind kind = 0; kind < NR_SURFACES; kind++) {
		if (surfaces->data[kind])
			munmap(surfaces->data[kind], surfaces->size);
		if (surfaces->files[kind].store)
			dataset_destroy(&surfaces->files[kind]);
		if (surfaces->stores[kind].name)
			store_unmount(&surfaces->stores[kind]);
	}
}

void hand_open(struct hand *hand, const struct surfaces *surfaces)
{
	hand->ring = ring_open ? ring_open() : NULL;
	hand->surfaces = surfaces;
	hand->interface = morsel_open_interface(surfaces->files[EXPLICIT].fd, NULL, &hand->vector);
	if (hand->interface < 0)
		die("%s", morsel_last_error());
}

void hand_close(struct hand *hand)
{
	morsel_close_interface(hand->interface, hand->vector);
	if (hand->ring)
		ring_close(hand->ring);
}
