// SPDX-License-Identifier: MIT
/*
 * A family of processes, each with several threads, does everything at once to its heaps.
 * SEED picks the operations and STRESS_SECONDS how long they go on.
 *
 * Each worker thread has a region to itself, which shares a slot with either neighbour. All of
 * them also write to the common pages, each to a word of its own. A worker announces what it is
 * about to change, since another may fork meanwhile. The child accepts both outcomes of a store
 * that was in flight, and maps the ranges of any other change anew.
 */
#include <liburing.h>
#include <sys/prctl.h>
#include <time.h>

#include "heap_model.h"

#define GENERATIONS	3
#define COMMON_PAGES	(SLOT_PAGES + 8)
#define ZAPPED_PAGES	8

#define ZAPPED		(ARENA + PAGES * PAGE)
#define COMMON		((char *)(17 * TIB))

static struct worker {
	uint64_t random;
	struct range region;
	uint64_t common[COMMON_PAGES];
	int operations, forks;
	pid_t child;
	/* What is in flight: a store to @word, whose model is @modelled, or a change of ranges. */
	volatile uint64_t *volatile word, *volatile modelled;
	volatile uint64_t value;
	volatile struct range changing[2];
} workers[WORKERS];

static struct totals {
	long checks, forks;
} *totals;

static int generation;
static volatile bool is_over;

static void fork_family(struct worker *worker);
static void run_threads(uint64_t *random, int operations);

static size_t pick(struct worker *worker, size_t choices)
{
	return next_random(&worker->random) % choices;
}

static size_t pick_page(struct worker *worker)
{
	return worker->region.first + pick(worker, worker->region.count);
}

/* A few pages, a slot, the whole region, or anything. */
static struct range pick_range(struct worker *worker)
{
	struct range range = { pick_page(worker), 1 + pick(worker, 4) };
	size_t into_slot = (uintptr_t)address_of(range.first) % SLOT / PAGE;

	switch (pick(worker, 8)) {
	case 0:
		return worker->region;
	case 1:
	case 2:
		if (range.first >= worker->region.first + into_slot)
			range.first -= into_slot;
		range.count = SLOT_PAGES;
		break;
	case 3:
	case 4:
		range.count = 1 + pick(worker, REGION_PAGES);
	}
	if (end_of(range) > end_of(worker->region))
		range.count = end_of(worker->region) - range.first;
	return range;
}

/* Pages that are all mapped, and with @one_vma all in one VMA. There may be none. */
static struct range pick_mapped(struct worker *worker, bool one_vma)
{
	struct range range = pick_range(worker);
	const struct page *first = &pages[range.first];
	size_t count = 0;

	while (count < range.count && first[count].kind != UNMAPPED &&
	       (!one_vma || first[count].piece == first->piece))
		count++;
	return (struct range){ range.first, count };
}

static void announce(struct worker *worker, int index, struct range range)
{
	worker->changing[index].first = range.first;
	worker->changing[index].count = range.count;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void end_change(struct worker *worker)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	worker->changing[0].count = 0;
	worker->changing[1].count = 0;
}

static volatile uint64_t *common_word(const struct worker *worker, size_t page)
{
	return (uint64_t *)(COMMON + page * PAGE) + (worker - workers);
}

static void check_pages(struct range range)
{
	check_modelled(range);
	__atomic_add_fetch(&totals->checks, range.count, __ATOMIC_RELAXED);
}

static void check_everything(void)
{
	check_pages((struct range){ 0, PAGES });
	for (struct worker *worker = workers; worker < workers + WORKERS; worker++)
		for (size_t page = 0; page < COMMON_PAGES; page++)
			EQUAL(*common_word(worker, page), worker->common[page]);
}

static void map_heap(struct worker *worker, struct range range, int flags)
{
	OK(try_heap(address_of(range.first), bytes(range), RW, MAP_FIXED | flags));
	model_mapping(&worker->random, range, (struct page){ .kind = HEAP, .prot = RW });
}

static void store(struct worker *worker, volatile uint64_t *word, uint64_t *modelled)
{
	worker->value = next_random(&worker->random);
	worker->modelled = modelled;
	worker->word = word;
	*word = worker->value;
	*worker->modelled = worker->value;
	worker->word = NULL;
}

static void store_to_page(struct worker *worker, size_t page)
{
	if (is_writable(page))
		store(worker, (uint64_t *)address_of(page), &pages[page].value);
}

static void write_some(struct worker *worker)
{
	for (int i = 0; i < 16; i++) {
		size_t page = pick_page(worker);

		if (pick(worker, 2))
			check_page(page);
		store_to_page(worker, page);
	}
}

static void write_common(struct worker *worker)
{
	for (int i = 0; i < 16; i++) {
		/* Mostly around the end of the slot, so that threads meet on a page. */
		size_t page = COMMON_PAGES - 1 - pick(worker, i % 4 ? 16 : COMMON_PAGES);

		if (pick(worker, 2))
			EQUAL(*common_word(worker, page), worker->common[page]);
		store(worker, common_word(worker, page), &worker->common[page]);
	}
}

/* From Linux 6.18 on, only full leaf tables are attached. */
static void fill(struct worker *worker)
{
	struct range range = pick_range(worker);

	for (size_t page = range.first; page < end_of(range); page++)
		store_to_page(worker, page);
}

static void check(struct worker *worker)
{
	check_pages(pick_range(worker));
}

static void discard(struct worker *worker)
{
	struct range range = pick_mapped(worker, false);

	announce(worker, 0, range);
	OK(madvise(address_of(range.first), bytes(range), MADV_DONTNEED));
	model_zeroes(range);
}

static void map_anew(struct worker *worker)
{
	struct range range = pick_range(worker);

	announce(worker, 0, range);
	map_heap(worker, range, pick(worker, 4) ? 0 : MAP_POPULATE);
}

static void unmap(struct worker *worker)
{
	struct range range = pick_range(worker);
	char *memory = address_of(range.first);
	enum kind kind = pick(worker, 3) ? UNMAPPED : OTHER;

	announce(worker, 0, range);
	if (kind == OTHER)
		OK(mmap(memory, bytes(range), RW, ANONYMOUS | MAP_FIXED, -1, 0));
	else
		OK(munmap(memory, bytes(range)));
	model_mapping(&worker->random, range, (struct page){ .kind = kind, .prot = RW });
	if (pick(worker, 2))
		map_heap(worker, range, 0);
}

static void protect(struct worker *worker)
{
	static const int prots[] = {
		PROT_NONE, PROT_READ, PROT_READ | PROT_EXEC, RW | PROT_EXEC, RW, RW, RW, RW
	};
	struct range range = pick_mapped(worker, false);
	int prot = prots[pick(worker, ARRAY_SIZE(prots))];

	announce(worker, 0, range);
	OK(mprotect(address_of(range.first), bytes(range), prot));
	for (size_t page = range.first; page < end_of(range); page++)
		pages[page].prot = prot;
	model_split(&worker->random, range);
}

/* Splits and merges that change neither data nor rights. */
static void split(struct worker *worker)
{
	struct range range = pick_mapped(worker, false);
	char *memory = address_of(range.first);

	/* The model first, so that a child's is right whenever it is forked. */
	model_split(&worker->random, range);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (pick(worker, 4)) {
		OK(madvise(memory, bytes(range), pick(worker, 2) ? MADV_RANDOM : MADV_NORMAL));
	} else if (range.count) {
		/* It locks what is inaccessible, but fails to populate that. */
		if (mlock2(memory, bytes(range), MLOCK_ONFAULT))
			EQUAL(errno, ENOMEM);
		OK(munlock(memory, bytes(range)));
	}
}

static void withhold(struct worker *worker)
{
	struct range range = pick_mapped(worker, false);

	announce(worker, 0, range);
	OK(madvise(address_of(range.first), bytes(range), MADV_DONTFORK));
	for (size_t page = range.first; page < end_of(range); page++)
		pages[page].is_withheld = true;
	model_split(&worker->random, range);
}

static void guard(struct worker *worker)
{
	struct range range = pick_mapped(worker, false);
	char *memory = address_of(range.first);

	if (!has_guard_regions() || !range.count)
		return;
	announce(worker, 0, range);
	/* A guard alone discards only what is mapped. */
	OK(madvise(memory, bytes(range), MADV_DONTNEED));
	OK(madvise(memory, bytes(range), GUARD_INSTALL));
	EQUAL(read_signal(memory + pick(worker, bytes(range))), SIGSEGV);
	OK(madvise(memory, bytes(range), GUARD_REMOVE));
	model_zeroes(range);
}

static void move(struct worker *worker)
{
	struct range from = pick_mapped(worker, true), to = { pick_page(worker), from.count };
	bool keeps = !pick(worker, 4);

	if (!pick(worker, 3))
		to.first = from.first + (pick(worker, 2) ? SLOT_PAGES : -SLOT_PAGES);
	if (!keeps && !pick(worker, 3))
		to.count = 1 + pick(worker, 2 * from.count + 1);
	if (!from.count || to.first - worker->region.first >= REGION_PAGES ||
	    end_of(to) > end_of(worker->region) ||
	    (to.first < end_of(from) && from.first < end_of(to)))
		return;

	announce(worker, 0, from);
	announce(worker, 1, to);
	OK(mremap(address_of(from.first), bytes(from), bytes(to),
		  MOVE_TO | (keeps ? MREMAP_DONTUNMAP : 0), address_of(to.first)));
	model_mapping(&worker->random, to, pages[from.first]);
	for (size_t i = 0; i < from.count && i < to.count; i++)
		pages[to.first + i].value = pages[from.first + i].value;
	model_mapping(&worker->random, from,
		      keeps ? pages[from.first] : (struct page){ .kind = UNMAPPED });
}

/* Shrinks a piece, and grows it in place as far as before. */
static void regrow(struct worker *worker)
{
	struct range range = pick_mapped(worker, true), tail;
	char *memory = address_of(range.first);

	if (range.count < 2)
		return;
	tail.count = 1 + pick(worker, range.count - 1);
	tail.first = end_of(range) - tail.count;
	announce(worker, 0, range);
	EQUAL(mremap(memory, bytes(range), bytes(range) - bytes(tail), 0), memory);
	EQUAL(mremap(memory, bytes(range) - bytes(tail), bytes(range), 0), memory);
	model_zeroes(tail);
	model_split(&worker->random, range);
}

/*
 * A write through a pin does not wait for a fork, as a store does. This takes mmap_lock, and so
 * keeps the change announced until any fork that may have missed the write is over.
 */
static void wait_for_forks(void)
{
	syscall(SYS_brk, 0);
}

static void write_remotely(struct worker *worker)
{
	size_t page = pick_page(worker);

	if (!is_writable(page))
		return;
	announce(worker, 0, (struct range){ page, 1 });
	pages[page].value = next_random(&worker->random);
	EQUAL(remote_copy(getpid(), &pages[page].value, address_of(page), 8, true), 8);
	wait_for_forks();
}

/* The pin must stay on the page while this thread or another forks. */
static void write_through_a_pin(struct worker *worker)
{
	size_t page = pick_page(worker);
	struct iovec pinned = { address_of(page), PAGE };
	struct io_uring_cqe *done;
	struct io_uring ring;
	int source;

	if (!is_writable(page))
		return;
	EQUAL(io_uring_queue_init(1, &ring, 0), 0);
	EQUAL(io_uring_register_buffers(&ring, &pinned, 1), 0);
	if (pick(worker, 2))
		fork_family(worker);
	else
		write_common(worker);
	announce(worker, 0, (struct range){ page, 1 });
	if (pick(worker, 2))
		store_to_page(worker, page);

	pages[page].value = next_random(&worker->random);
	source = OK(memfd_create("value", 0));
	EQUAL(write(source, &pages[page].value, 8), 8);
	io_uring_prep_read_fixed(io_uring_get_sqe(&ring), source, pinned.iov_base, 8, 0, 0);
	EQUAL(io_uring_submit(&ring), 1);
	EQUAL(io_uring_wait_cqe(&ring, &done), 0);
	EQUAL(done->res, 8);
	check_page(page);
	EQUAL(io_uring_unregister_buffers(&ring), 0);
	io_uring_queue_exit(&ring);
	close(source);
	wait_for_forks();
}

static void walk(struct worker *worker)
{
	char text[PAGE];
	int smaps;

	if (pick(worker, 2)) {
		write_text("/proc/self/clear_refs", "4");
		return;
	}
	smaps = OK(open("/proc/self/smaps_rollup", O_RDONLY));
	OK(read(smaps, text, sizeof(text)));
	close(smaps);
}

/* In a new child, which has none of the threads that were at work. */
static void inherit(struct worker *self)
{
	for (size_t page = 0; page < PAGES; page++)
		if (pages[page].is_withheld)
			pages[page] = (struct page){ .kind = UNMAPPED };

	for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
		uint64_t found;

		if (worker->word && !load_signal((char *)worker->word, &found) &&
		    found == worker->value)
			*worker->modelled = found;
		worker->word = NULL;
		for (size_t i = 0; i < ARRAY_SIZE(worker->changing); i++)
			if (worker->changing[i].count)
				map_heap(self, worker->changing[i], 0);
		end_change(worker);
	}
}

/* Nobody waits for a child but the test's own process, so either may exit first. */
static void fork_family(struct worker *worker)
{
	bool has_threads = pick(worker, 2);

	if (!worker->forks) {
		if (worker->child && !pick(worker, 4))
			OK(kill(worker->child, SIGKILL));
		return;
	}
	worker->forks--;
	worker->child = OK(has_threads ? fork() : syscall(SYS_fork));
	if (worker->child) {
		__atomic_add_fetch(&totals->forks, 1, __ATOMIC_RELAXED);
		return;
	}
	generation++;
	worker->random = next_random(&worker->random);
	inherit(worker);
	/* Otherwise the operations meet a heap that the child has not touched. */
	if (!has_threads || pick(worker, 2))
		check_everything();
	if (has_threads) {
		run_threads(&(uint64_t){ worker->random }, 20);
		check_everything();
	}
	_exit(0);
}

static void *work(void *argument)
{
	static void (* const operations[])(struct worker *) = {
		write_some, write_some, write_some, write_some, write_common, write_common,
		fill, fill, fill, check, check, check, discard, discard, discard,
		map_anew, map_anew, unmap, protect, protect, split, split, withhold, guard,
		move, move, move, move, regrow, write_remotely, walk,
		write_through_a_pin, write_through_a_pin, fork_family,
	};
	struct worker *worker = argument;

	while (worker->operations--) {
		operations[pick(worker, ARRAY_SIZE(operations))](worker);
		end_change(worker);
	}
	return NULL;
}

/* As an allocator's background thread does, in the heap and outside of it. */
static void *keep_zapping(void *unused)
{
	char * const ranges[] = { ZAPPED, map_at(-1, 0, ZAPPED_PAGES * PAGE, RW, ANONYMOUS) };

	for (size_t round = 0; !is_over; round++) {
		char *memory = ranges[round % ARRAY_SIZE(ranges)];

		OK(madvise(memory, ZAPPED_PAGES * PAGE, MADV_DONTNEED));
		check_fresh(memory, 2 * PAGE);
		stamp(memory, 2 * PAGE, PAGE, OLD);
	}
	OK(munmap(ranges[1], ZAPPED_PAGES * PAGE));
	return NULL;
}

static void run_threads(uint64_t *random, int operations)
{
	bool zaps = next_random(random) % 2;
	pthread_t threads[WORKERS], zapper;

	is_over = false;
	for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
		worker->random = next_random(random);
		worker->operations = operations;
		worker->forks = GENERATIONS - 1 - generation;
		worker->child = 0;
	}
	if (zaps)
		zapper = start_thread(keep_zapping, NULL);
	for (int i = 0; i < WORKERS; i++)
		threads[i] = start_thread(work, &workers[i]);
	for (int i = 0; i < WORKERS; i++)
		join_thread(threads[i]);
	is_over = true;
	if (zaps)
		join_thread(zapper);
}

static void join_family(void)
{
	int status;

	while (wait(&status) > 0)
		if (status != SIGKILL)
			EQUAL(status, 0);
	EQUAL(errno, ECHILD);
}

/* With the family gone, there is a frame for each page of the heap that was written, at least. */
static void check_frames(void)
{
	long written = 0, mapped = COMMON_PAGES + ZAPPED_PAGES;

	for (size_t page = 0; page < PAGES; page++) {
		mapped += pages[page].kind == HEAP;
		written += pages[page].kind == HEAP && pages[page].value;
	}
	/* A ring of a process that was killed drops its pin in the background. */
	for (int tries = PATIENCE; counter("frames") > mapped && --tries;)
		usleep(10000);
	BETWEEN(counter("frames"), written, mapped);
}

TEST_VOLATILE(a_family_does_everything_at_once)
{
	time_t end = time(NULL) + stress_seconds(1);
	uint64_t random = test_seed();

	OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	totals = shared_word();
	map_heap(workers, (struct range){ 0, PAGES }, MAP_POPULATE);
	heap_at(ZAPPED, ZAPPED_PAGES * PAGE);
	OK(try_heap(COMMON, COMMON_PAGES * PAGE, RW, MAP_FIXED | MAP_POPULATE));
	for (size_t i = 0; i < WORKERS; i++)
		workers[i].region = (struct range){ i * REGION_PAGES, REGION_PAGES };

	do {
		run_threads(&random, 50);
		join_family();
		check_everything();
		check_frames();
	} while (time(NULL) < end || !totals->forks);
	dprintf(STDOUT_FILENO, "# %ld pages checked, %ld forks\n", totals->checks, totals->forks);
}
