/* SPDX-License-Identifier: MIT */
/*
 * Tests that run as root beside the loaded module. Each runs in a process of its
 * own, in the root directory of a fresh store, and passes by returning.
 */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/morselfs.h>

#define PAGE	4096UL
#define KIB	(1UL << 10)
#define MIB	(1UL << 20)
#define GIB	(1UL << 30)
#define TIB	(1UL << 40)
#define RW	(PROT_READ | PROT_WRITE)
#define NOBODY	65534

#define READ_WRITE	(MORSEL_READ | MORSEL_WRITE)

/* For madvise(); the C library's headers may predate them. */
#define GUARD_INSTALL	102
#define GUARD_REMOVE	103

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* How often to sleep for 10 ms on work that the kernel has deferred. */
#define PATIENCE	6000

#define STORE_PATH	"/run/morselfs-test"

/* harness.c */

/* What a test runs on. A name ends in @tmpfs or @pmem for the last two. */
enum { IN_MEMORY = 1, ON_TMPFS = 2, ON_PMEM = 4 };

void test_register(const char *file, const char *name, void (*run)(void), int stores);

#define DEFINE_TEST(name, stores)						\
	static void test_##name(void);						\
	__attribute__((constructor)) static void register_##name(void)		\
	{									\
		test_register(__FILE__, #name, test_##name, stores);		\
	}									\
	static void test_##name(void)

#define TEST(name)		DEFINE_TEST(name, IN_MEMORY | ON_PMEM)
/* Runs on tmpfs too, which shows that what it expects is what tmpfs does. */
#define TEST_LIKE_TMPFS(name)	DEFINE_TEST(name, IN_MEMORY | ON_PMEM | ON_TMPFS)
/* These rely on what docs/persistence.md lists as different, or on a large store. */
#define TEST_VOLATILE(name)	DEFINE_TEST(name, IN_MEMORY)
#define TEST_VOLATILE_LIKE_TMPFS(name) DEFINE_TEST(name, IN_MEMORY | ON_TMPFS)
#define TEST_PERSISTENT(name)	DEFINE_TEST(name, ON_PMEM)

extern bool on_morselfs;
/* The store has huge=always, and the name @huge; harness.c says which tests also run so. */
extern bool on_huge;
/* The module has more than its base: FEATURES is not "none". */
extern bool has_features;
/* The device of the store, or NULL. */
extern const char *store_device;

void mount_device(void);
void mount_again(void);

__attribute__((noreturn, format(printf, 3, 4)))
void fail_at(const char *file, int line, const char *format, ...);
__attribute__((noreturn)) void skip(const char *reason);
long check_ok(long result, const char *call, const char *file, int line);
void check_fails(long result, int error, const char *call, const char *file, int line);
void check_range(long value, long low, long high, const char *what, const char *file, int line);
void check_equal(long value, long expected, const char *what, const char *file, int line);

#define FAIL(...)		fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition)	check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EQUAL(value, expected)	\
	check_equal((long)(value), (long)(expected), #value, __FILE__, __LINE__)
#define BETWEEN(value, low, high) check_range(value, low, high, #value, __FILE__, __LINE__)
/* A call that returns -1 and sets errno on failure. OK() has its result. */
#define OK(call)		check_ok((long)(call), #call, __FILE__, __LINE__)
#define FAILS(call, error)	check_fails((long)(call), error, #call, __FILE__, __LINE__)

/* A helper fails the test if a call inside it fails. */

/* helpers/processes.c */
pid_t spawn(void);
void join(pid_t child);
void kill_child(pid_t child);
bool child_enters(void);
void become(uid_t user);
void stay_on_this_cpu(void);
void *shared_word(void);
void await(const volatile int *word, int value);
void init_robust_lock(pthread_mutex_t *lock);
void enter_cgroup(const char *memory_max);
void need_fault_injection(void);

#define TEST_CGROUP	"/sys/fs/cgroup/morselfs-test"

/* Runs the block that follows in a child, and waits until it has passed there. */
#define IN_CHILD	for (; child_enters(); _exit(0))

/* helpers/files.c */
int new_file(size_t length);
int named_file(const char *path, size_t length);
int file_of(size_t length, char byte);
char byte_at(int fd, size_t offset);
int snapshot_of(int fd);
int snapshot_into(int to, size_t to_offset, int from, size_t from_offset, size_t length);
int device_ioctl(unsigned long request, void *arg);
struct morsel_id id_of(int fd, uint32_t rights);
int open_id(struct morsel_id id, uint32_t rights);
int set_address(int fd, void *address);
int snapshot_mapped(void *address, size_t length);
long futex(void *word, int operation, int value);
ssize_t remote_copy(pid_t pid, void *local, void *remote, size_t length, bool write);
int try_pin(char *memory, size_t length);
int reopen(int fd, int flags);
int direct_device(int backing);
char *map_at(int fd, size_t offset, size_t length, int prot, int flags);
char *map(int fd, size_t length, int prot);
char *reserve_aligned(size_t length, size_t alignment);
int punch(int fd, size_t offset, size_t length);
void remount(const char *options);
bool is_mounted_with(const char *option);
void stamp(char *memory, size_t length, size_t stride, uint64_t seed);
void check_stamps(const char *memory, size_t length, size_t stride, uint64_t seed);
char peek(const char *address);
int read_signal(const char *address);
int load_signal(const char *address, uint64_t *word);
int write_signal(char *address);
int call(char *code);
void check_not_executable(char *code);

/* helpers/chance.c */
uint64_t next_random(uint64_t *state);
uint64_t test_seed(void);
int stress_seconds(int divisor);
void churn(size_t count, pid_t (*start)(uint64_t *random), uint64_t *random, int seconds,
	   bool (*is_enough)(void));

/* helpers/linux.c */
bool has_guard_regions(void);
bool has_wide_slots(void);
bool mappings_grow_in_place(void);
bool fork_detaches_the_parent(void);
bool refuses_madv_dofork(void);
bool takes_direct_io_to_a_device_and_ram(void);
bool has_thp(void);
bool has_huge_leaves(void);
void need_huge_leaves(void);

/* helpers/reports.c */
int count_smaps_lines(const char *start, const char *word);
struct morsel_stat stat_of(int fd);
long counter(const char *name);
long read_field(const char *path, const char *field);
void write_text(const char *path, const char *text);
long table_bytes(void);
uint64_t frame_number(const void *address);
uint64_t frame_behind(const char *address);
long free_blocks(void);
bool has_five_levels(void);
long minor_faults(void);

#endif /* TESTS_HARNESS_H */
