// SPDX-License-Identifier: MIT
/*
 * Recording. Plain stores are found by comparing the device with a copy, before each
 * marked store, barrier, flush and fence. They count as made a word at a time, upwards.
 */
#include "device.h"
#include "sites.h"

#define BLOCKS(count)	((u64)(count) * MORSEL_BLOCK_SIZE)
#define HOME		(1ULL << 32)

static const struct {
	u64 base, sentinels[2];
} places[NR_PLACES] = {
	[PLACE_HOME]		= { HOME, { HOME - BLOCKS(1), HOME - BLOCKS(2) } },
	[PLACE_OTHER_SENTINELS]	= { HOME, { BLOCKS(4), BLOCKS(5) } },
	[PLACE_HIGHER]		= { HOME + BLOCKS(7), { HOME + BLOCKS(4), HOME + BLOCKS(5) } },
	[PLACE_LOWER]		= { HOME - BLOCKS(6), { BLOCKS(6), BLOCKS(4) } },
	[PLACE_TOP]		= { (1ULL << 52) - BLOCKS(DEVICE_BLOCKS),
				    { HOME - BLOCKS(2), HOME - BLOCKS(1) } },
};

struct device device;

/* NULL unless recording. */
static struct trace *trace;
static u64 recorded[DEVICE_WORDS];

static struct {
	unsigned int skip;
	void (*racer)(void);
} hold;

void device_place(enum place place)
{
	device.base = places[place].base;
	morsel_absent[2] = places[place].sentinels[0] | MORSEL_TABLE_BITS;
	morsel_absent[3] = places[place].sentinels[1] | MORSEL_TABLE_BITS;
}

void *morsel_phys_to_virt(u64 phys)
{
	check(phys - device.base < sizeof(device.words), "%#llx is outside the device", phys);
	return (char *)device.words + (phys - device.base);
}

/* Fill @block with what is wrong as data, as entries, and as records, which seem to exist. */
void device_spoil(u64 block)
{
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++)
		device.words[block * MORSEL_SLOTS + i] = i % 2 ? 0xbadbadbadbadbad0 : 1;
}

static void add_event(struct event event)
{
	if (trace->count == trace->room) {
		trace->room = 2 * trace->room ?: 4096;
		trace->events = reallocarray(trace->events, trace->room, sizeof(event));
	}
	event.cpu = device.cpu;
	trace->events[trace->count++] = event;
}

static void record_word(u32 word)
{
	if (recorded[word] == device.words[word])
		return;
	recorded[word] = device.words[word];
	add_event((struct event){ EVENT_STORE, .at = word, .value = recorded[word] });
}

void barrier(void)
{
	u32 first, i;

	for (first = 0; trace && first < DEVICE_WORDS; first += MORSEL_SLOTS)
		if (memcmp(&recorded[first], &device.words[first], MORSEL_BLOCK_SIZE))
			for (i = 0; i < MORSEL_SLOTS; i++)
				record_word(first + i);
}

static bool is_recorded(const void *address)
{
	return trace && (u64)address - (u64)device.words < sizeof(device.words);
}

/* Around a marked store, which may be to any memory. */
void device_before_store(const void *at)
{
	if (is_recorded(at))
		barrier();
}

void device_after_store(const void *at)
{
	if (is_recorded(at))
		record_word((const u64 *)at - device.words);
}

/*
 * Hold the main CPU while @racer runs on another, once. @skip points pass first: there
 * is one on either side of each exchange on the device, and one after each flush and fence.
 */
void device_hold(unsigned int skip, void (*racer)(void))
{
	hold.skip = skip;
	hold.racer = racer;
}

static void hold_point(void)
{
	void (*racer)(void) = hold.racer;

	if (!racer || device.cpu != CPU_MAIN || hold.skip--)
		return;
	hold.racer = NULL;
	device.cpu = CPU_RACER;
	racer();
	device.cpu = CPU_MAIN;
}

u64 cmpxchg(u64 *word, u64 old, u64 new)
{
	u64 found;

	if (is_recorded(word))
		hold_point();
	found = *word;
	if (found == old)
		WRITE_ONCE(*word, new);
	if (is_recorded(word))
		hold_point();
	return found;
}

void morsel_flush(const void *start, u64 bytes)
{
	u64 offset = (u64)start - (u64)device.words, line, size = LINE_WORDS * sizeof(u64);

	check(device.must_flush, "a flush, though the caches survive");
	check(offset < sizeof(device.words) && bytes <= sizeof(device.words) - offset,
	      "a flush outside the device");
	if (!trace || site_is_dropped("flush", __builtin_return_address(0)))
		return;
	barrier();
	for (line = offset / size; line * size < offset + bytes; line++)
		add_event((struct event){ EVENT_FLUSH, .at = line });
	hold_point();
}

void morsel_fence(void)
{
	check(device.must_flush, "a fence, though the caches survive");
	if (!trace || site_is_dropped("fence", __builtin_return_address(0)))
		return;
	barrier();
	add_event((struct event){ EVENT_FENCE });
	hold_point();
}

/* @block has to be all zeroes by now, durably. */
void device_hand_out(u64 block)
{
	barrier();
	if (trace)
		add_event((struct event){ EVENT_HAND_OUT, .at = block });
}

/* What a crash may leave from now on. No crash comes before the first of these. */
void device_expect(const struct expectation *expectation)
{
	struct expectation *copy = malloc(sizeof(*copy));

	barrier();
	memcpy(copy, expectation, sizeof(*copy));
	add_event((struct event){ EVENT_EXPECT, .expectation = copy });
}

void device_record(void)
{
	trace = calloc(1, sizeof(*trace));
	memcpy(trace->start, device.words, sizeof(device.words));
	memcpy(recorded, device.words, sizeof(device.words));
}

struct trace *device_stop(void)
{
	struct trace *done = trace;

	barrier();
	trace = NULL;
	return done;
}

void trace_free(struct trace *done)
{
	u32 i;

	for (i = 0; i < done->count; i++)
		if (done->events[i].kind == EVENT_EXPECT)
			free(done->events[i].expectation);
	free(done->events);
	free(done);
}
