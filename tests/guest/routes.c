// SPDX-License-Identifier: MIT
/*
 * What happens to a morsel shows at once by every route to it: a grant, a window, or
 * both. Each test runs for each route and each shape of range, and watches its first
 * and last page and one between through four mappings that were made beforehand.
 */
#include <linux/fs.h>
#include <linux/futex.h>

#include "interface.h"
#include "lending.h"

/*
 * With ATTACHED the views that would be askew attach leaf tables instead. A window that
 * never had a private entry changes in place.
 */
enum route { GRANT = 1, WINDOW = 2, NESTED = 4, ATTACHED = 8 };
enum { WRITER, ASKEW_WRITER, READER, ASKEW_READER, VIEWS };

#define SPOTS	3

static const struct shape {
	size_t file, start, length, slot;
} shapes[] = {
	{ PAGE, 0, PAGE, 3 * PAGE },			/* a morsel without a table */
	{ 32 * KIB, 0, 32 * KIB, 2 * MIB - PAGE },	/* copied entries, in two leaves */
	{ 2 * MIB, 0, 2 * MIB, 2 * MIB },		/* the root is linked */
	{ GIB, 2 * MIB - PAGE, 2 * MIB + 2 * PAGE, 4 * MIB - PAGE },	/* both */
	{ 8 * MIB, PAGE, 4 * MIB, 2 * PAGE },		/* too far askew to link */
};

struct scene {
	const struct shape *shape;
	int fd, grant, window;
	char *views[VIEWS];	/* of the first byte of the range */
	size_t spots[SPOTS];	/* from there */
};

/* Runs the statement that follows with each spot of @scene in @at. */
#define FOR_SPOTS() for (size_t spot = 0, at; spot < SPOTS && (at = scene->spots[spot], 1); spot++)

static void set_scene(struct scene *scene, enum route route)
{
	const struct shape *shape = scene->shape;
	size_t offset = shape->start;
	int last = scene->fd;

	if (route & GRANT) {
		scene->grant = OK(try_grant(last, READ_WRITE | MORSEL_GRANT, offset,
					    shape->length));
		last = OK(try_grant(scene->grant, READ_WRITE, offset, 0));
	}
	if (route & WINDOW) {
		scene->window = new_window(GIB);
		OK(place(scene->window, shape->slot, shape->length, last, offset, READ_WRITE));
		last = scene->window;
		offset = shape->slot;
	}
	if (route & NESTED) {
		last = new_window(GIB);
		OK(place(last, 8 * MIB, 8 * MIB, scene->window, 0, READ_WRITE));
		offset += 8 * MIB;
	}
	for (int view = 0; view < VIEWS; view++) {
		int prot = view < READER ? RW : PROT_READ;

		if (view % 2 && !(route & ATTACHED))
			scene->views[view] = map_askew(last, offset, shape->length, prot);
		else if (route & WINDOW)
			scene->views[view] = map(last, view % 2 ? 16 * MIB : GIB, prot) + offset;
		else
			scene->views[view] = map_at(last, offset, shape->length, prot, MAP_SHARED);
	}
	scene->spots[1] = shape->length / 2 & -PAGE;
	scene->spots[2] = shape->length - PAGE;
}

/* Each scene has a process, whose end clears it away. */
static void play(void (*act)(struct scene *), enum route needed, uint64_t pool)
{
	static const enum route routes[] = {
		GRANT, WINDOW, WINDOW | ATTACHED, GRANT | WINDOW | NESTED
	};

	for (size_t i = 0; i < ARRAY_SIZE(routes) * ARRAY_SIZE(shapes); i++) {
		enum route route = routes[i / ARRAY_SIZE(shapes)] | needed;
		struct scene scene = { .shape = &shapes[i % ARRAY_SIZE(shapes)] };
		pid_t child = spawn();
		int status;

		if (!child) {
			scene.fd = new_file(scene.shape->file);
			if (pool)
				OK(set_pool(scene.fd, pool));
			set_scene(&scene, route);
			act(&scene);
			_exit(0);
		}
		OK(waitpid(child, &status, 0));
		if (status)
			FAIL("route %d, shape %td: status %#x", route, scene.shape - shapes,
			     status);
	}
}

#define SCENE(kind, name, needed, pool)				\
	static void name##_act(struct scene *scene);		\
	kind(name)						\
	{							\
		play(name##_act, needed, pool);			\
	}							\
	static void name##_act(struct scene *scene)

/* Every view shows @byte in every spot, or raises SIGBUS if that is -1. */
#define SHOWS(scene, byte) check_views(scene, byte, __LINE__)

static void check_views(struct scene *scene, int byte, int line)
{
	for (int view = 0; view < VIEWS; view++) {
		FOR_SPOTS() {
			uint64_t word = 0;
			int number = load_signal(scene->views[view] + at, &word);

			if (byte < 0 ? number != SIGBUS : number || (char)word != byte)
				fail_at(__FILE__, line, "view %d at %#zx: signal %d, byte %d", view,
					at, number, (char)word);
		}
	}
}

static void owner_writes(struct scene *scene, char byte)
{
	FOR_SPOTS()
		EQUAL(pwrite(scene->fd, &byte, 1, scene->shape->start + at), 1);
	SHOWS(scene, byte);
}

static void check_file(struct scene *scene, int fd, char byte)
{
	FOR_SPOTS()
		EQUAL(byte_at(fd, scene->shape->start + at), byte);
}

static void holder_writes(struct scene *scene, int view, char byte)
{
	FOR_SPOTS()
		scene->views[view][at] = byte;
	check_file(scene, scene->fd, byte);
	SHOWS(scene, byte);
}

static void run_on_spots(struct scene *scene, struct interface interface, unsigned long request)
{
	FOR_SPOTS()
		interface.vector[spot] = MORSEL_ENTRY((scene->shape->start + at) / PAGE, 1);
	EQUAL(run_batch(interface, request, scene->spots[1] ? SPOTS : 1), 0);
}

SCENE(TEST, punching_and_evicting, 0, 0)
{
	struct interface interface = open_interface(scene->fd, -1);

	holder_writes(scene, WRITER, 'a');
	OK(punch(scene->fd, 0, scene->shape->file));
	EQUAL(stat_of(scene->fd).frames, 0);
	SHOWS(scene, 0);
	holder_writes(scene, ASKEW_WRITER, 'b');
	run_on_spots(scene, interface, MORSEL_IOC_EVICT);
	EQUAL(stat_of(scene->fd).frames, 0);
	owner_writes(scene, 'c');
}

SCENE(TEST, truncating_and_growing, 0, 0)
{
	const struct shape *shape = scene->shape;
	size_t last = scene->spots[2];

	owner_writes(scene, 'a');
	OK(ftruncate(scene->fd, 2 * TIB));
	EQUAL(pwrite(scene->fd, "x", 1, TIB), 1);
	holder_writes(scene, WRITER, 'b');

	/* A frame that is reserved past the end stays out of sight. */
	OK(ftruncate(scene->fd, shape->start + last));
	OK(fallocate(scene->fd, FALLOC_FL_KEEP_SIZE, shape->start + last, PAGE));
	for (int view = 0; view < VIEWS; view++) {
		if (last)
			EQUAL(peek(scene->views[view] + scene->spots[1]), 'b');
		EQUAL(read_signal(scene->views[view] + last), SIGBUS);
	}
	OK(ftruncate(scene->fd, 0));
	SHOWS(scene, -1);
	EQUAL(write_signal(scene->views[WRITER]), SIGBUS);
	EQUAL(stat_of(scene->fd).frames, 0);
	OK(ftruncate(scene->fd, shape->file));
	SHOWS(scene, 0);
	holder_writes(scene, WRITER, 'c');
}

/* Here the leaf table is linked already when the frame is reserved in it. */
SCENE(TEST, reserving_past_the_end, 0, 0)
{
	size_t middle = scene->spots[1], end = scene->shape->start + middle;

	OK(ftruncate(scene->fd, end));
	for (int view = 0; middle && view < VIEWS; view++)
		EQUAL(peek(scene->views[view] + middle - PAGE), 0);
	OK(fallocate(scene->fd, FALLOC_FL_KEEP_SIZE, end, PAGE));
	for (int view = 0; view < VIEWS; view++)
		EQUAL(read_signal(scene->views[view] + middle), SIGBUS);
	OK(ftruncate(scene->fd, scene->shape->file));
	holder_writes(scene, WRITER, 'a');
}

SCENE(TEST, snapshots_and_rolling_back, 0, 0)
{
	int copies[3];

	holder_writes(scene, WRITER, 'a');
	copies[0] = snapshot_of(scene->fd);
	holder_writes(scene, WRITER, 'b');
	copies[1] = snapshot_of(scene->fd);
	SHOWS(scene, 'b');
	holder_writes(scene, ASKEW_WRITER, 'c');
	copies[2] = snapshot_of(scene->fd);
	SHOWS(scene, 'c');
	owner_writes(scene, 'd');

	OK(ioctl(scene->fd, FICLONE, copies[0]));
	SHOWS(scene, 'a');
	holder_writes(scene, WRITER, 'e');
	for (int i = 0; i < 3; i++)
		check_file(scene, copies[i], 'a' + i);
}

SCENE(TEST_VOLATILE, explicit_morsels, 0, SPOTS)
{
	struct interface interface = open_interface(scene->fd, -1);

	SHOWS(scene, -1);
	EQUAL(write_signal(scene->views[WRITER]), SIGBUS);
	for (int view = WRITER; view <= ASKEW_WRITER; view++) {
		run_on_spots(scene, interface, MORSEL_IOC_POPULATE);
		holder_writes(scene, view, 'a' + view);
		run_on_spots(scene, interface, MORSEL_IOC_EVICT);
		SHOWS(scene, -1);
	}
}

SCENE(TEST, lowering_and_revoking, GRANT, 0)
{
	holder_writes(scene, WRITER, 'a');
	holder_writes(scene, ASKEW_WRITER, 'b');
	lower(scene->fd, scene->grant, MORSEL_READ);
	FOR_SPOTS() {
		EQUAL(write_signal(scene->views[WRITER] + at), SIGBUS);
		EQUAL(write_signal(scene->views[ASKEW_WRITER] + at), SIGBUS);
	}
	SHOWS(scene, 'b');
	check_unwritable(scene->views[WRITER] + scene->spots[1]);
	check_unwritable(scene->views[ASKEW_WRITER]);
	owner_writes(scene, 'c');
	take_back(scene->fd, scene->grant);
	SHOWS(scene, -1);
	check_file(scene, scene->fd, 'c');
}

SCENE(TEST, replacing_and_removing, WINDOW, 0)
{
	const struct shape *shape = scene->shape;
	int old = scene->fd;

	holder_writes(scene, WRITER, 'a');
	if (shape->start) {
		EQUAL(pwrite(old, "s", 1, shape->start - 1), 1);
		EQUAL(pwrite(old, "s", 1, shape->start + shape->length), 1);
		SHOWS(scene, 'a');
		EQUAL(read_signal(scene->views[WRITER] - 1), SIGBUS);
		EQUAL(read_signal(scene->views[WRITER] + shape->length), SIGBUS);
	}
	scene->fd = new_file(shape->file);
	OK(place(scene->window, shape->slot, shape->length, scene->fd, shape->start, MORSEL_READ));
	SHOWS(scene, 0);
	owner_writes(scene, 'b');
	check_unwritable(scene->views[WRITER] + scene->spots[1]);
	check_unwritable(scene->views[ASKEW_WRITER]);
	OK(place(scene->window, shape->slot, shape->length, scene->fd, shape->start, READ_WRITE));
	holder_writes(scene, WRITER, 'c');
	EQUAL(write_signal(scene->views[READER]), SIGSEGV);
	OK(vacate(scene->window, 0, GIB));
	SHOWS(scene, -1);
	check_file(scene, old, 'a');
	check_file(scene, scene->fd, 'c');
}

static void *sleep_on(void *word)
{
	return (void *)OK(futex(word, FUTEX_WAIT, 0));
}

static void check_wakes(char *sleeper, char *waker)
{
	pthread_t thread;

	EQUAL(pthread_create(&thread, NULL, sleep_on, sleeper), 0);
	while (!OK(futex(waker, FUTEX_WAKE, 1)))
		sched_yield();
	EQUAL(pthread_join(thread, NULL), 0);
}

SCENE(TEST, futexes_meet, 0, 0)
{
	size_t at = scene->spots[1];
	char *own = map(scene->fd, scene->shape->file, RW) + scene->shape->start + at;

	/* There a reader gets the zero page for a hole, and that has no key. */
	if (store_device)
		*own = 0;
	check_wakes(scene->views[READER] + at, own);
	check_wakes(own, scene->views[WRITER] + at);
	check_wakes(scene->views[ASKEW_WRITER] + at, scene->views[WRITER] + at);
}
