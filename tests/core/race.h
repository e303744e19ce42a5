/* SPDX-License-Identifier: MIT */
/* The points at which a test can overtake a thread that is inside tree/. */
#ifndef TEST_RACE_H
#define TEST_RACE_H

#include <stdbool.h>

enum race_kind {
	RACE_LOAD = 1,		/* after loading a slot, a state, the root or half a head */
	RACE_ALLOC = 2,		/* before a node is allocated */
	RACE_EXCHANGE = 4,	/* before a compare-and-swap */
	RACE_LOCK = 8,		/* before a table is locked */
	RACE_ANY = RACE_LOAD | RACE_ALLOC | RACE_EXCHANGE | RACE_LOCK,
};

void race_point(enum race_kind kind);
void race_arm(unsigned int kinds, unsigned int skip, void (*racer)(void *), void *arg);
void race_disarm(void);
void race_suspend(bool suspend);

#endif /* TEST_RACE_H */
