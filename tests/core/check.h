/* SPDX-License-Identifier: MIT */
/* Checks that end the process. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include "tree/entry.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

#define fail(...)		fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define check(condition, ...)	((condition) ? (void)0 : fail(__VA_ARGS__))
#define check_equal(got, want)	check_equal_at(__FILE__, __LINE__, #got, got, want)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void check_equal_at(const char *file, int line, const char *what, u64 got, u64 want);

/* What a test is in the middle of, if that helps to read a failure. */
extern char check_context[256];

u64 check_seed(const char *text);

#endif /* TEST_CHECK_H */
