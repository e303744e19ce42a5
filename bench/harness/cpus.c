// SPDX-License-Identifier: MIT
/* Keeping threads on CPUs of their own. */
#include <sched.h>
#include <string.h>

#include "cpus.h"
#include "measure.h"

static cpu_set_t allowed;

unsigned int cpu_count(void)
{
	if (!CPU_COUNT(&allowed) && sched_getaffinity(0, sizeof(allowed), &allowed))
		unable("cannot tell which CPUs there are: %m");
	return CPU_COUNT(&allowed);
}

static cpu_set_t only(unsigned int cpu)
{
	cpu_set_t set;

	if (cpu >= cpu_count())
		unable("it takes %u CPUs", cpu + 1);
	CPU_ZERO(&set);
	for (int number = 0; !CPU_COUNT(&set); number++)
		if (CPU_ISSET(number, &allowed) && !cpu--)
			CPU_SET(number, &set);
	return set;
}

pthread_t cpu_start_thread(unsigned int cpu, void *(*run)(void *), void *argument)
{
	cpu_set_t set = only(cpu);
	pthread_attr_t attributes;
	pthread_t thread;
	int err;

	pthread_attr_init(&attributes);
	err = pthread_attr_setaffinity_np(&attributes, sizeof(set), &set) ?:
	      pthread_create(&thread, &attributes, run, argument);
	if (err)
		die("cannot start a thread: %s", strerror(err));
	pthread_attr_destroy(&attributes);
	return thread;
}

static void move_to(cpu_set_t set)
{
	if (sched_setaffinity(0, sizeof(set), &set))
		die("cannot choose a CPU: %m");
}

void cpu_pin(unsigned int cpu)
{
	move_to(only(cpu));
}

void cpu_unpin(void)
{
	move_to(allowed);
}
