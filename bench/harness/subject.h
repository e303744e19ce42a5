/* SPDX-License-Identifier: MIT */
/* Mapped, fully written memory, and the ways to take a snapshot of it. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include "dataset.h"

struct subject {
	const struct store *store;	/* a morselfs */
	size_t size;
	char *origin, *snapshot;
	int fd, device;
	pid_t self, child;
};

struct method {
	const char *name;
	void (*map)(struct subject *subject);
	void (*cut)(struct subject *subject);
	void (*drop)(struct subject *subject);
};

/* The last one mounts a store, which `morsel bench` cannot. */
enum { BY_MORSEL, BY_FORK, BY_HUGE_FORK, BY_COPY, BY_SCOOT, BY_HUGE_SCOOT, NR_METHODS };

extern const struct method methods[NR_METHODS];

/* Every page starts with a 1. It lasts as long as the process. */
struct subject subject_create(const struct method *method, const struct store *store, size_t size);

/* Write a byte to each page of the origin from @start to @end. */
void subject_write(const struct subject *subject, size_t start, size_t end, char value);

/* Die unless each page of the snapshot starts with @value. */
void subject_check(const struct subject *subject, char value);

#endif
