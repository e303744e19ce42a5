// SPDX-License-Identifier: MIT
/* One run of a scenario, from a device full of rubbish to the replay of its trace. */
#include "calls.h"
#include "replay.h"

struct expectation model;

static bool may_crash;
static u64 next_word;

static void publish(void)
{
	if (may_crash)
		device_expect(&model);
}

/* The calls so far are only recorded, for the lines that they leave in doubt. */
void session_crash_from_here(void)
{
	may_crash = true;
	publish();
}

void call_begin(u64 leeway)
{
	model.leeway = leeway;
	publish();
}

void call_end(void)
{
	model.old = model.new;
	call_begin(0);
}

/* One page is acknowledged, while another call is under way. */
void call_end_page(enum ino file, u64 index)
{
	view_set_page(&model.old.files[file], index, view_page(&model.new.files[file], index));
	call_begin(0);
}

/* With words that this run has not written before. */
void call_fill(u64 *words, u64 bytes)
{
	for (; bytes; bytes -= sizeof(*words))
		*words++ = next_word++;
}

void call_unmount(void)
{
	morsel_media_store(&store.pmem.media, &store.pmem.media.super->in_use, false);
	store_forget();
}

void call_mount(enum place place)
{
	u64 unused;

	check(store_mount(place, &unused), "there is no store");
}

/* Then mounts it. */
void call_format(void)
{
	struct morsel_access root = { MORSEL_TYPE_DIRECTORY | 0755, ROOT };
	struct morsel_media media = store_media();

	model.new = (struct view){ .files[ROOT].mode = root.mode };
	call_begin(MAY_BE_NO_STORE);
	check_equal(morsel_media_format(&media, STORE_RECORDS, &root, 1), 0);
	call_end();
	call_mount(PLACE_HOME);
}

void session_begin(void)
{
	u64 block;

	for (block = 0; block < DEVICE_BLOCKS; block++)
		device_spoil(block);
	model = (struct expectation){ .leeway = MAY_BE_NO_STORE };
	may_crash = false;
	next_word = 0xda7a000000000000;
	device_record();
}

/* The store is mounted. */
void session_end(const char *name, bool crash_again)
{
	struct trace *trace = device_stop();

	store_forget();
	replay(name, trace, crash_again);
}
