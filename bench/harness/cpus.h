/* SPDX-License-Identifier: MIT */
/* Keeping threads on CPUs of their own. @cpu counts from 0 among those that the process may use. */
#ifndef BENCH_CPUS_H
#define BENCH_CPUS_H

#include <pthread.h>

unsigned int cpu_count(void);
pthread_t cpu_start_thread(unsigned int cpu, void *(*run)(void *), void *argument);

/* For the calling thread, and those that it starts. */
void cpu_pin(unsigned int cpu);
void cpu_unpin(void);

#endif
