// SPDX-License-Identifier: MIT
/*
 * When the counting CPU halts, its clock jumps to the next timer. So it must not halt: a
 * process of the lowest priority spins in a loop of known length and counts its turns.
 * What is left of the clock is all else that ran, with every interrupt and context
 * switch, where CPU time would miss the interrupts that end a wait.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "idler.h"

#define TURN_INSTRUCTIONS	64

/* Longer than the module delays any work. */
#define NAP_MICROSECONDS	150000
#define MAX_NAPS		1000
#define IDLE_NAPS		3

/* In a nap of an idle machine, no more than one instruction in this many may be counted. */
#define MAX_STRAY		50

static volatile int64_t *turns;
static pid_t idler;
static int64_t idle_nap;	/* what the timer's ticks take of a nap */

static _Noreturn void spin(void)
{
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }))
		die("cannot lower a priority: %m");
	asm volatile("1: incq %0; .rept %c1; nop; .endr; jmp 1b"
		     : "+m" (*turns) : "i" (TURN_INSTRUCTIONS - 2));
	__builtin_unreachable();
}

int64_t busy_now(void)
{
	int64_t before, time;

	if (!turns)
		return now();
	do {
		before = *turns;
		time = now();
	} while (before != *turns);
	return time - before * TURN_INSTRUCTIONS;
}

static int64_t busy_nap(void)
{
	int64_t start = busy_now();

	usleep(NAP_MICROSECONDS);
	return busy_now() - start;
}

int64_t background_work(void)
{
	int64_t total = 0;

	for (int naps = 0; naps < MAX_NAPS; naps++) {
		int64_t work = busy_nap() - idle_nap;

		if (!turns)
			return 0;
		if (work > 0)
			total += work;
		if (work < idle_nap / 2)
			return total;
	}
	die("the machine does not become idle");
}

void idler_start(void)
{
	turns = mmap(NULL, SMALL_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (turns == MAP_FAILED)
		die("cannot map a page: %m");
	idler = process_start();
	if (!idler)
		spin();
	while (!*turns)
		busy_nap();

	idle_nap = INT64_MAX;
	for (int i = 0; i < IDLE_NAPS; i++) {
		int64_t nap = busy_nap();

		idle_nap = nap < idle_nap ? nap : idle_nap;
	}
	if (idle_nap < 0 || idle_nap > NAP_MICROSECONDS * 1000 / MAX_STRAY)
		die("the clock does not count the instructions of an idle machine; leave out -c");
}

void idler_stop(void)
{
	kill(idler, SIGKILL);
	waitpid(idler, NULL, 0);
	munmap((void *)turns, SMALL_PAGE);
	turns = NULL;
}
