/* SPDX-License-Identifier: MIT */
/* One of a pool of trees that share, used as kernel/morsel/ does, beside a model. */
#ifndef TEST_MEMBER_H
#define TEST_MEMBER_H

#include "cells.h"
#include "frames.h"

struct member {
	struct morsel_owner owner;
	struct morsel_tree tree, mirror;
	/* The least order of the root, which the length of a file would set. */
	unsigned int height;
	struct cells cells;
};

struct cloning {
	struct member *to, *from;
	u64 to_first, from_first, count;
	/* Whether to tell tree/ how many frames the range holds. */
	bool with_total;
	bool protect;
	bool scan;
	struct morsel_clone clone;
};

/* member.c */
void member_init(struct member *member, unsigned int height);
void member_destroy(struct member *member);
int member_read(struct member *member, u64 index);
int member_write(struct member *member, u64 index, u64 contents);
int member_pin(struct member *member, u64 index);
void member_unpin(struct cell *cell);
int member_take_back(struct member *member, u64 index);
int member_mirror(struct member *member, u64 index);
int member_evict(struct member *member, u64 first, u64 last, bool keep_upper);
int cloning_prepare(struct cloning *cloning);
int cloning_commit(struct cloning *cloning);
void member_clone(struct cloning cloning);

/* audit.c */
void audit_member(struct member *member);
void audit_pool(struct member *pool, unsigned int count);
void audit_diff(struct member *a, struct member *b, u64 first, u64 last);
void audit_and_destroy(struct member *pool, unsigned int count);

#endif /* TEST_MEMBER_H */
