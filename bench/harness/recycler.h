/* SPDX-License-Identifier: MIT */
/* The ways to populate scattered pages of a surface and to evict them again. */
#ifndef BENCH_RECYCLER_H
#define BENCH_RECYCLER_H

#include <morsel.h>

#include "dataset.h"
#include "ring.h"

#define BATCH_PAGES	MORSEL_VECTOR_ENTRIES

/* BATCH_PAGES pages, as runs in the form of a vector's entries. */
struct batch {
	unsigned int count;
	uint64_t runs[BATCH_PAGES];
};

enum surface_kind { EXPLICIT, ANONYMOUS, SHARED, SHARED_HUGE, NR_SURFACES };

/* Each array has only the kinds that it applies to, and is otherwise zero. */
struct surfaces {
	size_t size;
	char *data[NR_SURFACES];
	struct store stores[NR_SURFACES];
	struct dataset files[NR_SURFACES];
	int pidfd;
};

/* What one thread needs for any of the ways. */
struct hand {
	const struct surfaces *surfaces;
	int interface;
	uint64_t *vector;
	struct io_uring *ring;
};

struct recycler {
	const char *name;
	enum surface_kind surface;
	/* NULL leaves it to faults. */
	void (*populate)(const struct recycler *way, struct hand *hand, const struct batch *batch);
	void (*evict)(const struct recycler *way, struct hand *hand, const struct batch *batch);
	bool is_single;		/* a call for each page */
	bool uses_ring;
};

/* A NULL name ends them. Of two with one name, the second is single. */
extern const struct recycler recyclers[];

const struct recycler *recycler_named(const char *name);
bool recycler_is_available(const struct recycler *recycler, const struct surfaces *surfaces);

/* Populate the pages of @batch, and write a byte to each. */
void recycler_populate(const struct recycler *recycler, struct hand *hand,
		       const struct batch *batch);

void surfaces_open(struct surfaces *surfaces, const struct store *store, size_t size, size_t pool);
void surfaces_close(struct surfaces *surfaces);

void hand_open(struct hand *hand, const struct surfaces *surfaces);
void hand_close(struct hand *hand);

#endif
