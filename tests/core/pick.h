/* SPDX-License-Identifier: MIT */
/* Seeded random choices. Each thread has a sequence of its own. */
#ifndef TEST_PICK_H
#define TEST_PICK_H

#include "tree/entry.h"

void pick_seed(u64 seed);
u64 pick_below(u64 limit);
u64 pick_between(u64 least, u64 most);
u64 pick_index(unsigned int height);

#endif /* TEST_PICK_H */
