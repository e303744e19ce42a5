// SPDX-License-Identifier: MIT
/*
 * Processes and threads do everything at once to one file, and die doing it.
 * SEED picks the operations and STRESS_SECONDS how long they go on.
 *
 * The model: the file is watched at a few cells, one word each. A thread that
 * holds a cell's lock knows its value. Holes and truncation zero cells, and take
 * their locks, as do snapshots and rolling back. Everything else takes no lock at
 * all, and touches other words of the same pages, so the kernel sees the same
 * frames and tables fought over.
 */
#include <linux/fs.h>
#include <sys/uio.h>

#include "huge.h"
#include "interface.h"

#define PROCESSES	3
#define THREADS		2
#define CELLS		48
#define LENGTH		TIB
#define PRIVATE		(MAP_PRIVATE | MAP_NORESERVE)

static struct model {
	struct cell {
		pthread_mutex_t lock;	/* robust: its holder may be killed */
		uint64_t value;
	} cells[CELLS];
	long checks;
} *model;

static int fd;

/* All threads of a process use these two, and change them under each other's feet. */
static char *common_writer, *common_reader;

/* And this private one, where each thread has a word of its own in the pages of the cells. */
static char *common_copy;
static _Atomic long drops_begun, drops_ended;

struct worker {
	uint64_t random;
	/* A mapping that only this thread reshapes. */
	char *memory;
	size_t offset, length;
	int prot;
	bool is_private;
	/* What it has last written to each page of common_copy. */
	size_t word;
	uint64_t copied[CELLS];
	/* This thread's snapshot, if it has one, and the cells in that. */
	int snapshot;
	char *snapshot_memory;
	uint64_t saved[CELLS];
	struct interface interface;
};

static size_t pick(struct worker *worker, size_t choices)
{
	return next_random(&worker->random) % choices;
}

/* In ascending order, in clusters that straddle the edges of tables of each order. */
static size_t cell_offset(size_t cell)
{
	static const size_t edges[] = { 4 * PAGE, 2 * MIB, 6 * MIB, GIB, 2 * GIB, TIB / 2 };

	return edges[cell / 8] + (cell % 8 - 4) * PAGE;
}

static void unlock_cell(size_t cell)
{
	pthread_mutex_unlock(&model->cells[cell].lock);
}

static void lock_cell(size_t cell)
{
	struct cell *state = &model->cells[cell];
	int err = pthread_mutex_lock(&state->lock);

	if (err != EOWNERDEAD) {
		EQUAL(err, 0);
		return;
	}
	/* Its holder died in some change, perhaps with the file cut short. */
	if (cell == CELLS - 1) {
		OK(ftruncate(fd, LENGTH));
	} else {
		lock_cell(CELLS - 1);
		unlock_cell(CELLS - 1);
	}
	EQUAL(pread(fd, &state->value, 8, cell_offset(cell)), 8);
	pthread_mutex_consistent(&state->lock);
}

static char *own_address(struct worker *worker, size_t offset)
{
	offset -= worker->offset;
	return offset < worker->length ? worker->memory + offset : NULL;
}

static void check_cell(struct worker *worker, size_t cell)
{
	size_t offset = cell_offset(cell);
	char *ways[3] = { common_writer + offset, common_reader + offset,
			  own_address(worker, offset) };
	uint64_t expected = model->cells[cell].value, found;

	for (size_t way = 0; way <= ARRAY_SIZE(ways); way++) {
		if (way == ARRAY_SIZE(ways))
			EQUAL(pread(fd, &found, 8, offset), 8);
		else if (ways[way] && pick(worker, 4))
			found = *(volatile uint64_t *)ways[way];
		else
			continue;
		if (found != expected)
			FAIL("cell %zu is %#lx in way %zu, not %#lx", cell, found, way, expected);
	}
	__atomic_add_fetch(&model->checks, 1, __ATOMIC_RELAXED);
}

static void change_cell(struct worker *worker)
{
	size_t cell = pick(worker, CELLS), offset = cell_offset(cell), way = pick(worker, 4);
	uint64_t value = next_random(&worker->random);
	struct iovec here = { &value, 8 }, there = { common_writer + offset, 8 };
	char *own = own_address(worker, offset);

	lock_cell(cell);
	check_cell(worker, cell);
	if (way == 0)
		EQUAL(pwrite(fd, &value, 8, offset), 8);
	else if (way == 1)
		EQUAL(process_vm_writev(getpid(), &here, 1, &there, 1, 0), 8);
	else if (way == 2 && own && worker->prot == RW && !worker->is_private)
		*(volatile uint64_t *)own = value;
	else
		*(volatile uint64_t *)there.iov_base = value;
	model->cells[cell].value = value;
	check_cell(worker, cell);
	unlock_cell(cell);
}

/* Without the lock the file may be cut short, so SIGBUS is fair. */
static void touch(struct worker *worker)
{
	for (int i = 0; i < 8; i++) {
		size_t offset = cell_offset(pick(worker, CELLS)) + 64;
		int number = i % 2 ? write_signal(common_writer + offset) :
				     read_signal(common_reader + offset);

		CHECK(!number || number == SIGBUS);
	}
}

/*
 * A private write stays until the copy is dropped, and shows nowhere else. The file has zeroes in
 * those words.
 */
static void write_privately(struct worker *worker)
{
	for (int i = 0; i < 4; i++) {
		size_t cell = pick(worker, CELLS), offset = cell_offset(cell) + worker->word;
		volatile uint64_t *word = (uint64_t *)(common_copy + offset);
		uint64_t value = next_random(&worker->random), found;

		lock_cell(cell);
		found = *word;
		CHECK(!found || found == worker->copied[cell]);
		if (!pick(worker, 3)) {
			long drops = drops_ended;

			if (pick(worker, 4))
				*word = value;
			else
				EQUAL(remote_copy(getpid(), &value, (void *)word, 8, true), 8);
			worker->copied[cell] = value;
			CHECK(*word == value || drops_begun != drops);
		}
		EQUAL(*(volatile uint64_t *)(common_reader + offset), 0);
		unlock_cell(cell);
	}
}

static void drop_copies(struct worker *worker)
{
	size_t offset = cell_offset(pick(worker, CELLS));

	drops_begun++;
	if (pick(worker, 2))
		OK(mmap(common_copy, LENGTH, RW, PRIVATE | MAP_FIXED, fd, 0));
	else if (pick(worker, 2))
		OK(madvise(common_copy + offset, PAGE, MADV_DONTNEED));
	else
		OK(madvise(common_copy + (offset & -HUGE), HUGE, MADV_DONTNEED));
	drops_ended++;
}

/* From Linux 6.18 on, private mappings attach only full leaf tables. */
static void fill_leaf(struct worker *worker)
{
	if (has_guard_regions() && fallocate(fd, FALLOC_FL_KEEP_SIZE, pick(worker, 2) * HUGE, HUGE))
		EQUAL(errno, ENOSPC);
}

static void evict(struct worker *worker)
{
	size_t first = pick(worker, CELLS), end = first + 1 + pick(worker, 12);
	bool truncates = !pick(worker, 4);
	size_t start = cell_offset(first);

	end = truncates || end > CELLS ? CELLS : end;
	/* The last cell's lock, which every truncation takes, guards the length. */
	for (size_t cell = first; cell < end; cell++)
		lock_cell(cell);
	if (truncates) {
		OK(ftruncate(fd, start));
		if (pick(worker, 2))
			OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, start, 2 * PAGE));
		EQUAL(read_signal(common_writer + start), SIGBUS);
		EQUAL(read_signal(common_reader + cell_offset(CELLS - 1)), SIGBUS);
		OK(ftruncate(fd, LENGTH));
	} else {
		OK(punch(fd, start, cell_offset(end - 1) + PAGE - start));
	}
	for (size_t cell = first; cell < end; cell++) {
		model->cells[cell].value = 0;
		if (!pick(worker, 4))
			check_cell(worker, cell);
	}
	for (size_t cell = first; cell < end; cell++)
		unlock_cell(cell);
}

/* Populating changes no value, so it needs no lock. */
static void run_batches(struct worker *worker)
{
	size_t first = pick(worker, CELLS - 3);

	if (!has_features)
		return;
	for (size_t i = 0; i < 4; i++)
		worker->interface.vector[i] = MORSEL_ENTRY(cell_offset(first + i) / PAGE, 1);
	if (pick(worker, 2)) {
		OK(run_batch(worker->interface, MORSEL_IOC_POPULATE, 4));
		return;
	}
	for (size_t cell = first; cell < first + 4; cell++)
		lock_cell(cell);
	OK(run_batch(worker->interface, MORSEL_IOC_EVICT, 4));
	for (size_t cell = first; cell < first + 4; cell++) {
		model->cells[cell].value = 0;
		check_cell(worker, cell);
	}
	for (size_t cell = first; cell < first + 4; cell++)
		unlock_cell(cell);
}

/* This changes no value either. Most cells lie in leaves that evictions keep splitting. */
static void collapse_leaf(struct worker *worker)
{
	int target = worker->snapshot && !pick(worker, 4) ? worker->snapshot : fd;

	if (on_huge && try_collapse(target, cell_offset(pick(worker, CELLS)) & -HUGE, HUGE, NULL))
		CHECK(errno == EBUSY || errno == ENOSPC || errno == ENOMEM);
}

static void check_snapshot(struct worker *worker)
{
	for (int i = 0; worker->snapshot && i < 8; i++) {
		size_t cell = pick(worker, CELLS);
		volatile uint64_t *word = (uint64_t *)(worker->snapshot_memory + cell_offset(cell));

		EQUAL(*word, worker->saved[cell]);
		if (!pick(worker, 4)) {
			worker->saved[cell] = next_random(&worker->random);
			*word = worker->saved[cell];
		}
	}
}

/* Of the file or of the last snapshot, which then goes. */
static void take_snapshot(struct worker *worker)
{
	int old = worker->snapshot;

	if (old && !pick(worker, 4)) {
		worker->snapshot = snapshot_of(old);
	} else {
		for (size_t cell = 0; cell < CELLS; cell++)
			lock_cell(cell);
		worker->snapshot = snapshot_of(fd);
		for (size_t cell = 0; cell < CELLS; cell++) {
			worker->saved[cell] = model->cells[cell].value;
			unlock_cell(cell);
		}
	}
	if (old) {
		OK(munmap(worker->snapshot_memory, LENGTH));
		close(old);
	}
	worker->snapshot_memory = map(worker->snapshot, LENGTH, RW);
	check_snapshot(worker);
}

static void roll_back(struct worker *worker)
{
	size_t first = pick(worker, CELLS), last = first + pick(worker, CELLS - first);
	struct file_clone_range range = {
		worker->snapshot, cell_offset(first),
		cell_offset(last) + PAGE - cell_offset(first), cell_offset(first)
	};

	if (!worker->snapshot)
		return;
	for (size_t cell = first; cell <= last; cell++)
		lock_cell(cell);
	OK(ioctl(fd, FICLONERANGE, &range));
	if (!pick(worker, 4))
		OK(fallocate(fd, FALLOC_FL_UNSHARE_RANGE, range.dest_offset, PAGE));
	for (size_t cell = first; cell <= last; cell++) {
		model->cells[cell].value = worker->saved[cell];
		unlock_cell(cell);
	}
}

static void map_anew(struct worker *worker)
{
	static const size_t lengths[] = { 64 * KIB, 4 * MIB, 9 * MIB, 3 * GIB, TIB };
	static const size_t offsets[] = { 0, 0, 0, PAGE, 2 * MIB, GIB - 2 * MIB };

	if (worker->memory)
		OK(munmap(worker->memory, worker->length));
	worker->length = lengths[pick(worker, ARRAY_SIZE(lengths))];
	worker->offset = offsets[pick(worker, ARRAY_SIZE(offsets))];
	worker->is_private = !pick(worker, 3);
	worker->prot = worker->is_private || pick(worker, 2) ? PROT_READ : RW;
	if (worker->prot != RW && pick(worker, 2))
		worker->prot |= PROT_EXEC;
	worker->memory = map_at(fd, worker->offset, worker->length, worker->prot,
				worker->is_private ? MAP_PRIVATE : MAP_SHARED);
}

static void protect(struct worker *worker)
{
	if (worker->is_private)
		worker->prot ^= PROT_EXEC;
	else
		worker->prot = worker->prot == RW ? PROT_READ : RW;
	OK(mprotect(worker->memory, worker->length, worker->prot));
	if (worker->prot != RW)
		EQUAL(write_signal(worker->memory + 64), SIGSEGV);
}

static void remap(struct worker *worker)
{
	size_t length = pick(worker, 2) ? 2 * GIB : (1 + pick(worker, 2048)) * PAGE;
	char *moved = mremap(worker->memory, worker->length, length, MREMAP_MAYMOVE);

	if (moved == MAP_FAILED && errno == ENOMEM && !mappings_grow_in_place())
		return;
	worker->memory = (char *)OK(moved);
	worker->length = length;
}

/* Changes to the common mappings that keep their rights, so others may go on using them. */
static void disturb(struct worker *worker)
{
	char *common = pick(worker, 2) ? common_writer : common_reader;
	int prot = common == common_writer ? RW : PROT_READ;
	char *page = common + cell_offset(pick(worker, CELLS));

	switch (pick(worker, 8)) {
	case 0:
		OK(madvise(page, PAGE, MADV_RANDOM));
		break;
	case 1:
		OK(mprotect(page, PAGE, prot | PROT_EXEC));
		break;
	case 2:
	case 3:
		OK(mmap(common, LENGTH, prot, MAP_SHARED | MAP_FIXED, fd, 0));
		break;
	case 4:
		write_text("/proc/self/clear_refs", "4");
		break;
	default:
		OK(madvise(page, PAGE, MADV_DONTNEED));
	}
}

static void read_proc(struct worker *worker)
{
	char text[PAGE];
	int smaps;

	frame_number(common_writer + cell_offset(pick(worker, CELLS)));
	if (pick(worker, 8))
		return;
	smaps = OK(open("/proc/self/smaps_rollup", O_RDONLY));
	OK(read(smaps, text, sizeof(text)));
	close(smaps);
}

static void fork_and_check(struct worker *worker)
{
	IN_CHILD {
		for (int i = 0; i < 4; i++)
			change_cell(worker);
		write_privately(worker);
	}
	next_random(&worker->random);
}

static void *work(void *seed)
{
	static void (* const operations[])(struct worker *) = {
		change_cell, change_cell, change_cell, change_cell, change_cell, change_cell,
		touch, touch, touch, touch, evict, evict, map_anew, protect, remap,
		disturb, disturb, read_proc, fork_and_check,
		take_snapshot, check_snapshot, check_snapshot, roll_back, run_batches, run_batches,
		collapse_leaf, collapse_leaf, write_privately, write_privately, write_privately,
		drop_copies, fill_leaf,
	};
	static size_t threads;
	struct worker worker = {
		.random = (uintptr_t)seed,
		.word = 128 + 8 * __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED),
	};

	if (has_features)
		worker.interface = open_interface(fd, -1);
	map_anew(&worker);
	for (;;)
		operations[pick(&worker, ARRAY_SIZE(operations))](&worker);
	return NULL;
}

static pid_t start_process(uint64_t *random)
{
	uint64_t seed = next_random(random);
	pid_t child = spawn();
	pthread_t thread;

	if (child)
		return child;
	for (int i = 1; i < THREADS; i++)
		EQUAL(pthread_create(&thread, NULL, work, (void *)next_random(&seed)), 0);
	work((void *)seed);
	return 0;
}

static void make_model(void)
{
	model = (void *)map_at(-1, 0, sizeof(*model), RW, MAP_SHARED | MAP_ANONYMOUS);
	for (size_t cell = 0; cell < CELLS; cell++)
		init_robust_lock(&model->cells[cell].lock);
}

static bool is_enough(void)
{
	return model->checks >= 2 * CELLS;
}

TEST(everything_at_once)
{
	struct worker last = { .random = test_seed() };

	become(NOBODY);
	make_model();
	fd = new_file(LENGTH);
	common_writer = map(fd, LENGTH, RW);
	common_reader = map(fd, LENGTH, PROT_READ);
	common_copy = map_at(fd, 0, LENGTH, RW, PRIVATE);

	churn(PROCESSES, start_process, &last.random, stress_seconds(1), is_enough);

	for (size_t cell = 0; cell < CELLS; cell++) {
		lock_cell(cell);
		check_cell(&last, cell);
		unlock_cell(cell);
	}
	dprintf(STDOUT_FILENO, "# %ld checks\n", model->checks);
}
