// SPDX-License-Identifier: MIT
/*
 * Fuzzing the reader of the format: fuzz IMAGE [FIRST_SEED [COUNT]].
 *
 * Each seed damages the fixture. What the check accepts is mounted and audited. What it
 * refuses is mended, and unless that gives up, is then mounted and audited too.
 */
#include <sanitizer/asan_interface.h>

#include "fuzz.h"

#define DEFAULT_COUNT	4000
/* Each mend zeroes a word that was not zero. */
#define MAX_MENDS	(IMAGE_SIZE / sizeof(u64))

u8 *image;
u64 bad_block = BLOCKS;

static u8 fixture[IMAGE_SIZE], before[IMAGE_SIZE];
static u64 seed, random_state, mends;
static const char *program_path, *image_path;
static struct {
	u64 accepted, mended, given_up;
} totals;

static void print_seed(void)
{
	fprintf(stderr, "To repeat this: %s %s %llu 1\n", program_path, image_path, seed);
}

void fail(const char *file, int line, const char *fact)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, fact);
	print_seed();
	_Exit(EXIT_FAILURE);
}

/* SplitMix64. */
u64 random_word(void)
{
	u64 word = random_state += 0x9e3779b97f4a7c15;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

bool morsel_media_is_readable(struct morsel_media *media, u64 block)
{
	expect(block < BLOCKS);
	return block != bad_block;
}

void morsel_flush(const void *start, u64 bytes)
{
	expect((u64)((const u8 *)start - image) <= IMAGE_SIZE - bytes);
}

void morsel_fence(void)
{
}

/* ASan then stands in for the machine check. */
static void set_bad_block(u64 block)
{
	if (bad_block < BLOCKS)
		ASAN_UNPOISON_MEMORY_REGION(image + bad_block * MORSEL_BLOCK_SIZE,
					    MORSEL_BLOCK_SIZE);
	bad_block = block;
	if (bad_block < BLOCKS)
		ASAN_POISON_MEMORY_REGION(image + bad_block * MORSEL_BLOCK_SIZE, MORSEL_BLOCK_SIZE);
}

static bool approve_mend(struct morsel_report *report)
{
	char *loss = describe_loss(report);

	expect(loss && *loss && *report->word && ++mends < MAX_MENDS);
	free(loss);
	return true;
}

static int check(struct morsel_media *media, struct morsel_report *report)
{
	int err;

	morsel_report_free(report);
	morsel_media_close(media);
	err = morsel_media_check(media, report);
	expect(!err || (err != -ENOMEM && report->fault[0]));
	return err;
}

/* Mounting has lost no file, left no orphan, and kept a true account of the records. */
static void mount_twice(struct morsel_media *media, struct morsel_report *report)
{
	struct tally first = tally_store(report), second;
	u64 free_records;

	mount_and_audit(report, &first);
	free_records = media->free_records;
	expect(!check(media, report));
	second = tally_store(report);
	expect(second.files == first.files && second.frames == first.frames && !second.orphans);
	expect(media->free_records == free_records);
	if (!random_below(8))
		mount_and_audit(report, &second);
}

static void try_seed(struct morsel_media *media, struct morsel_report *report)
{
	u64 count, block;
	int err;

	random_state = seed;
	memcpy(image, fixture, IMAGE_SIZE);
	for (count = 1 + random_below(1 << random_below(4)); count--;)
		mutate();
	memcpy(before, image, IMAGE_SIZE);
	block = random_below(16) ? BLOCKS : random_below(BLOCKS);
	set_bad_block(block);

	err = check(media, report);
	set_bad_block(BLOCKS);
	expect(!memcmp(before, image, IMAGE_SIZE));
	set_bad_block(block);

	mends = 0;
	if (err) {
		report->mend = approve_mend;
		while ((err = check(media, report)) == -EAGAIN)
			;
		report->mend = NULL;
		expect(err ? !report->word : mends && !check(media, report));
	}
	if (!err)
		mount_twice(media, report);
	++*(err ? &totals.given_up : mends ? &totals.mended : &totals.accepted);
	set_bad_block(BLOCKS);
}

int main(int argc, char **argv)
{
	u64 first = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
	u64 count = argc > 3 ? strtoull(argv[3], NULL, 0) : DEFAULT_COUNT;
	FILE *file = argc > 1 ? fopen(argv[1], "re") : NULL;
	struct morsel_media media = { .size = BLOCKS, .must_flush = true };
	struct morsel_report report = { 0 };

	if (!file || fread(fixture, IMAGE_SIZE, 1, file) != 1) {
		fprintf(stderr, "usage: %s IMAGE [FIRST_SEED [COUNT]]\n", argv[0]);
		return 2;
	}
	fclose(file);
	program_path = argv[0];
	image_path = argv[1];
	__sanitizer_set_death_callback(print_seed);

	image = memcpy(malloc(IMAGE_SIZE), fixture, IMAGE_SIZE);
	media.super = (void *)image;
	expect(!check(&media, &report));
	mutate_prepare(&report);
	for (seed = first; seed < first + count; seed++)
		try_seed(&media, &report);

	printf("%llu seeds: %llu accepted, %llu mended, %llu given up\n", count, totals.accepted,
	       totals.mended, totals.given_up);
	/* Or the damage has become too light or too heavy to test anything. */
	expect(count < 1000 || (totals.accepted > count / 10 && totals.mended > count / 10));
	morsel_report_free(&report);
	morsel_media_close(&media);
	return EXIT_SUCCESS;
}
