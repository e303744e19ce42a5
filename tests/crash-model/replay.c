// SPDX-License-Identifier: MIT
/*
 * The two cache models.
 *
 * eADR: a crash after any store leaves all stores so far.
 *
 * ADR: each line has by itself any of the values that it has had since it was last flushed
 * and fenced. That choice only widens until a fence, so a crash before each fence and before
 * each change of what is expected stands for all others.
 */
#include "pick.h"
#include "replay.h"
#include "sites.h"
#include "store.h"

#define MAX_STATES	256	/* at a point: try all, if there are no more */
#define MAX_LINES	8	/* else all subsets of the lines, if there are no more; */
#define SAMPLES		32	/* and this many at random */
#define MAX_MASKS	256
#define MAX_KNOWN	(1U << 20)

struct version {
	u64 words[LINE_WORDS];
	u64 hash;
};

/* A line that is in doubt. */
struct line {
	u32 number;
	struct version *versions;	/* the first is durable, the last is in the cache */
	u32 count;
	u32 flushed[CPU_COUNT];		/* the version that a fence there makes durable */
	u32 chosen;			/* to survive */
};

struct replay {
	const char *name;
	bool crash_again, is_again;
	u32 event;
	const struct expectation *expectation;
	u64 expectation_hash;
	u64 durable[DEVICE_WORDS];
	u64 hashes[DEVICE_BLOCKS];	/* of that: the xor of those of the lines */
	struct line lines[DEVICE_LINES];
	u32 nr_lines;
	struct line *by_number[DEVICE_LINES];
};

struct tally tallies[2][2];

/*
 * What recovery makes of a state follows from the blocks that it finds in use. A state that
 * has passed is known by a hash of those, and stands for all that agree with it there.
 */
static u64 known[MAX_KNOWN], nr_known;
static u64 masks[MAX_MASKS], nr_masks;

static u64 *known_slot(u64 key)
{
	u64 at = key % MAX_KNOWN;

	while (known[at] && known[at] != key)
		at = (at + 1) % MAX_KNOWN;
	return &known[at];
}

static u64 state_key(const struct replay *replay, const u64 *hashes, u64 mask)
{
	u64 key = hash_mix(replay->expectation_hash, mask);

	for (; mask; mask &= mask - 1)
		key ^= hashes[__builtin_ctzll(mask)];
	return key;
}

static void mask_to_front(u64 at, u64 mask)
{
	memmove(masks + 1, masks, at * sizeof(*masks));
	masks[0] = mask;
}

static bool state_is_known(const struct replay *replay, const u64 *hashes)
{
	u64 i;

	for (i = 0; i < nr_masks; i++) {
		if (*known_slot(state_key(replay, hashes, masks[i]))) {
			mask_to_front(i, masks[i]);
			return true;
		}
	}
	return false;
}

static void state_remember(const struct replay *replay, const u64 *hashes, u64 mask)
{
	u64 key = state_key(replay, hashes, mask), at = 0;

	if (nr_known < MAX_KNOWN / 2) {
		*known_slot(key) = key;
		nr_known++;
	}
	while (at < nr_masks && at < MAX_MASKS - 1 && masks[at] != mask)
		at++;
	nr_masks += at == nr_masks;
	mask_to_front(at, mask);
}

static void replay_trace(const char *name, struct trace *trace, bool crash_again, bool is_again);

/* A crash while a store is opened must not change what it turns out to hold. */
static void crash_recovery(struct trace *trace, const struct view *seen)
{
	char name[sizeof(check_context)];

	*trace->events[0].expectation = (struct expectation){ *seen, *seen };
	strcpy(name, check_context);
	replay_trace(name, trace, false, true);
}

/* Boot with what the device holds. Returns the blocks that made a difference. */
static u64 recover(struct replay *replay, enum place place)
{
	struct trace *trace = NULL;
	struct view seen;
	u64 mask;

	snprintf(check_context, sizeof(check_context),
		 "%.180s, cut at event %u, booted at place %u", replay->name, replay->event, place);
	if (replay->crash_again) {
		device_record();
		device_expect(replay->expectation);
	}
	if (!store_mount(place, &mask)) {
		check(replay->expectation->leeway & MAY_BE_NO_STORE, "the store is gone");
		if (replay->crash_again)
			trace_free(device_stop());
		return mask;
	}
	/* Whatever is left of a change that did not commit would come to life now. */
	check_equal(morsel_media_change(&store.pmem.media, NULL, 0, NULL, 0), 0);
	if (replay->crash_again)
		trace = device_stop();
	store_inspect(&seen);
	view_judge(&seen, replay->expectation);
	store_forget();
	if (trace)
		crash_recovery(trace, &seen);
	return mask;
}

/* Cut the power, with the chosen version of each line. */
static void try_state(struct replay *replay)
{
	struct tally *tally = &tallies[device.must_flush][replay->is_again];
	struct line *line, *end = replay->lines + replay->nr_lines;
	u64 hashes[DEVICE_BLOCKS];
	enum place place;

	memcpy(hashes, replay->hashes, sizeof(hashes));
	for (line = replay->lines; line < end; line++)
		hashes[line->number / BLOCK_LINES] ^= line->versions[0].hash ^
						      line->versions[line->chosen].hash;
	tally->states++;
	if (state_is_known(replay, hashes))
		return;

	tally->recovered++;
	memcpy(device.words, replay->durable, sizeof(device.words));
	for (line = replay->lines; line < end; line++)
		memcpy(&device.words[line->number * LINE_WORDS], line->versions[line->chosen].words,
		       sizeof(line->versions->words));
	place = hash_words(0, hashes, sizeof(hashes)) % NR_PLACES;
	state_remember(replay, hashes, recover(replay, place));
}

/* Count through the versions of all lines, or with @ends_only through the first and last. */
static void try_all(struct replay *replay, bool ends_only)
{
	struct line *line, *end = replay->lines + replay->nr_lines;

	for (line = replay->lines; line < end; line++)
		line->chosen = 0;
	do {
		try_state(replay);
		for (line = replay->lines; line < end && line->chosen == line->count - 1; line++)
			line->chosen = 0;
		if (line < end)
			line->chosen = ends_only ? line->count - 1 : line->chosen + 1;
	} while (line < end);
}

/* From no line written back to all of them, and some in the middle of their stores. */
static void try_samples(struct replay *replay)
{
	struct line *line, *end = replay->lines + replay->nr_lines;
	unsigned int i;

	for (i = 0; i < SAMPLES; i++) {
		for (line = replay->lines; line < end; line++) {
			line->chosen = pick_below(SAMPLES - 1) < i ? line->count - 1 : 0;
			if (i % 3 == 2 && pick_below(2))
				line->chosen = pick_below(line->count);
		}
		try_state(replay);
	}
}

static void cut_power(struct replay *replay)
{
	struct tally *tally = &tallies[device.must_flush][replay->is_again];
	u64 states = 1, i;

	if (!replay->expectation)
		return;
	tally->points++;
	for (i = 0; i < replay->nr_lines && states <= MAX_STATES; i++)
		states *= replay->lines[i].count;
	if (states <= MAX_STATES) {
		try_all(replay, false);
		return;
	}
	tally->sampled++;
	if (replay->nr_lines <= MAX_LINES)
		try_all(replay, true);
	try_samples(replay);
}

static u64 line_hash(u32 number, const u64 *words)
{
	return hash_words(hash_mix(1, number), words, LINE_WORDS * sizeof(*words));
}

static void line_append(struct line *line, const u64 *words)
{
	struct version *version;

	if (!(line->count % 16))
		line->versions = reallocarray(line->versions, line->count + 16, sizeof(*version));
	version = &line->versions[line->count++];
	memcpy(version->words, words, sizeof(version->words));
	version->hash = line_hash(line->number, words);
}

static void replay_store(struct replay *replay, u32 word, u64 value)
{
	u32 number = word / LINE_WORDS;
	struct line *line = replay->by_number[number];
	struct version next;

	if (!line) {
		line = &replay->lines[replay->nr_lines++];
		*line = (struct line){ number };
		replay->by_number[number] = line;
		line_append(line, &replay->durable[number * LINE_WORDS]);
	}
	next = line->versions[line->count - 1];
	next.words[word % LINE_WORDS] = value;
	line_append(line, next.words);
}

/* Make @version of @line durable. If that leaves no doubt, the last line takes its place. */
static void line_persist(struct replay *replay, struct line *line, u32 version)
{
	enum cpu cpu;

	replay->hashes[line->number / BLOCK_LINES] ^= line->versions[0].hash ^
						      line->versions[version].hash;
	line->count -= version;
	memmove(line->versions, line->versions + version, line->count * sizeof(*line->versions));
	memcpy(&replay->durable[line->number * LINE_WORDS], line->versions->words,
	       sizeof(line->versions->words));
	for (cpu = 0; cpu < CPU_COUNT; cpu++)
		line->flushed[cpu] -= line->flushed[cpu] < version ? line->flushed[cpu] : version;
	if (line->count > 1)
		return;

	free(line->versions);
	replay->by_number[replay->lines[--replay->nr_lines].number] = line;
	replay->by_number[line->number] = NULL;
	*line = replay->lines[replay->nr_lines];
}

static void replay_fence(struct replay *replay, enum cpu cpu)
{
	u32 i = replay->nr_lines;

	while (i--)
		if (replay->lines[i].flushed[cpu])
			line_persist(replay, &replay->lines[i], replay->lines[i].flushed[cpu]);
}

static void check_cleared(struct replay *replay, u32 block)
{
	u32 i;

	snprintf(check_context, sizeof(check_context), "%.180s", replay->name);
	for (i = 0; i < BLOCK_LINES; i++)
		check(!replay->by_number[block * BLOCK_LINES + i],
		      "block %u is handed out before it is durable", block);
	check(!memcmp(&replay->durable[block * MORSEL_SLOTS], view_zeroes, PAGE),
	      "block %u is handed out with something in it", block);
}

static void replay_expect(struct replay *replay, const struct expectation *expectation)
{
	/* A recovery that is crashed in turn differs by the model, and by what is dropped. */
	u64 salt = replay->crash_again ? 1 + (u64)sites.dropped : 0;

	cut_power(replay);
	replay->expectation = expectation;
	replay->expectation_hash = hash_words(hash_mix(salt, device.must_flush ? 4 : 8),
					      expectation, sizeof(*expectation));
}

static void replay_event(struct replay *replay, const struct event *event)
{
	struct line *line;

	switch (event->kind) {
	case EVENT_STORE:
		if (!device.must_flush)
			cut_power(replay);
		replay_store(replay, event->at, event->value);
		if (!device.must_flush)
			line_persist(replay, replay->lines, 1);
		break;
	case EVENT_FLUSH:
		line = replay->by_number[event->at];
		if (line)
			line->flushed[event->cpu] = line->count - 1;
		break;
	case EVENT_FENCE:
		cut_power(replay);
		replay_fence(replay, event->cpu);
		break;
	case EVENT_HAND_OUT:
		check_cleared(replay, event->at);
		break;
	case EVENT_EXPECT:
		replay_expect(replay, event->expectation);
	}
}

static void replay_trace(const char *name, struct trace *trace, bool crash_again, bool is_again)
{
	struct replay *replay = calloc(1, sizeof(*replay));
	u32 i;

	replay->name = name;
	replay->crash_again = crash_again;
	replay->is_again = is_again;
	memcpy(replay->durable, trace->start, sizeof(trace->start));
	for (i = 0; i < DEVICE_LINES; i++)
		replay->hashes[i / BLOCK_LINES] ^= line_hash(i, &trace->start[i * LINE_WORDS]);

	for (; replay->event < trace->count; replay->event++)
		replay_event(replay, &trace->events[replay->event]);
	cut_power(replay);

	for (i = 0; i < replay->nr_lines; i++)
		free(replay->lines[i].versions);
	free(replay);
	trace_free(trace);
}

/* Recover from each crash in @trace, and free it. With @crash_again, crash each recovery too. */
void replay(const char *name, struct trace *trace, bool crash_again)
{
	replay_trace(name, trace, crash_again, false);
}
