/* SPDX-License-Identifier: MIT */
/* Clocks, processes and failure, for the benchmarks and the demo. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define KIB		1024UL
#define MIB		(1024 * KIB)
#define GIB		(1024 * MIB)
#define SMALL_PAGE	(4 * KIB)
#define HUGE_PAGE	(2 * MIB)

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

void die(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
/* The same, when the machine lacks something and nothing is wrong. */
void unable(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

int64_t now(void);
long faults_so_far(void);
bool is_emulated(void);

size_t proc_bytes(const char *path, const char *field);
size_t own_table_bytes(void);

void process_settle(void);
void process_follow(pid_t parent);
pid_t process_start(void);
void process_wait(pid_t pid);

#endif
