/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where the frames of one morsel should go: contiguity-aware paging, after section 4.2
 * of Alverti's thesis. Nothing is reserved, and nothing here must survive.
 *
 * Readers take no lock, and may see parts of two runs as one. A target is thus any number
 * at all, until the source of frames has found it free and taken it.
 */
#ifndef MORSEL_PLACEMENT_RUNS_H
#define MORSEL_PLACEMENT_RUNS_H

#include "placement/extents.h"

/* Powers of two. */
#define MORSEL_FEW_RUNS		4
#define MORSEL_MANY_RUNS	64

/**
 * struct morsel_runs - starts out zeroed; once loaded, written only by who has set @is_placing
 * @few: the latest runs, in a ring. Where they overlap, the newer one counts.
 * @many: a larger ring that has taken its place, or NULL; set once
 * @made: how many runs there have been
 * @length: of the morsel in frames, at the last placement
 * @after_miss: the index that follows the last whose target was taken
 * @scattered: placements that were asked for away from every run, with the ring full
 * @is_placing: some thread is making a placement
 */
struct morsel_runs {
	struct morsel_run few[MORSEL_FEW_RUNS];
	struct morsel_run *many;
	u64 made;
	u64 length;
	u64 after_miss;
	u64 scattered;
	u64 is_placing;
};

/* The block that is meant for @index, or MORSEL_NO_BLOCK. */
static inline u64 morsel_runs_target(struct morsel_runs *runs, u64 index)
{
	/* Pairs with morsel_runs_widen(). */
	struct morsel_run *many = smp_load_acquire(&runs->many), *ring = many ?: runs->few;
	u64 size = many ? MORSEL_MANY_RUNS : MORSEL_FEW_RUNS, made = READ_ONCE(runs->made);
	u64 oldest = made > size ? made - size : 0;

	while (made-- > oldest) {
		struct morsel_run *run = &ring[made & (size - 1)];
		u64 offset = index - READ_ONCE(run->index);

		if (offset < READ_ONCE(run->count))
			return READ_ONCE(run->block) + offset;
	}
	return MORSEL_NO_BLOCK;
}

/* Whether the next run would push one out, which morsel_runs_widen() could prevent. */
static inline bool morsel_runs_are_cramped(struct morsel_runs *runs)
{
	return READ_ONCE(runs->made) >= MORSEL_FEW_RUNS && !READ_ONCE(runs->many);
}

bool morsel_runs_widen(struct morsel_runs *runs, struct morsel_run *many);
u64 morsel_runs_place(struct morsel_runs *runs, struct morsel_space *space, u64 index, u64 length,
		      bool huge);
void morsel_runs_resume(struct morsel_runs *runs, u64 index, u64 block);

#endif /* MORSEL_PLACEMENT_RUNS_H */
