/* SPDX-License-Identifier: MIT */
/* What the files of the morsel command share. */
#ifndef MORSEL_CLI_H
#define MORSEL_CLI_H

#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "print.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define EXIT_USAGE	2
#define FRAME_SIZE	4096

static inline uint64_t less(uint64_t from, uint64_t amount)
{
	return from > amount ? from - amount : 0;
}

struct command {
	const char *name;
	const char *operands;
	const char *summary;
	const char *details;	/* the rest of --help, up to the common options */
	const char *example;
	/* Gets its name in argv[0], and returns the exit status. */
	int (*run)(int argc, char **argv);
};

extern const struct command create_command, doctor_command, id_command, ls_command, rm_command,
	run_command, stat_command;
extern const struct command collapse_command, diff_command, grant_command, rollback_command,
	snapshot_command;
extern const struct command bench_command, load_command, save_command, top_command;

/* main.c. Every command's options include these, which next_option() handles. */
#define COMMON_SHORT_OPTIONS	"jh"
#define OPTION_JSON		{ "json", no_argument, NULL, 'j' }
#define OPTION_HELP		{ "help", no_argument, NULL, 'h' }

extern bool want_json;

int next_option(int argc, char **argv, const char *letters, const struct option *options);
void parse_common_options(int argc, char **argv);
void expect_operands(int argc, char **argv, int count);
unsigned int parse_count(const char *option, const char *text, unsigned int most);
void *grow_array(void *array, size_t count, size_t size);
PRINTF(1, 2) void note(const char *format, ...);
PRINTF(1, 2) int fail(const char *format, ...);
int fail_library(void);
int fail_library_on(const char *path);
bool error_is_about(int fd);

/* stores.c */
typedef int store_visitor(const char *path);

bool module_is_missing(void);
int fail_path(void);
int backend_of(const char *path);
int check_directory(const char *path, int backend);
void note_tmpfs(const char *path, const char *consequence);
int visit_stores(store_visitor *visit);

/* kernels.c */
bool kernel_is_supported(const char *name);
const char *supported_kernels(void);
bool kernel_has_headers(const char *release);
void visit_kernels_without_module(void (*visit)(const char *release));

/* mappings.c */
struct mapping {
	int pid;
	char command[64];
	uint64_t address;
	uint64_t length;
	uint64_t offset;
	dev_t device;
	uint64_t inode;
	char permissions[5];	/* as in /proc/PID/maps */
};

typedef void mapping_visitor(const struct mapping *mapping);

bool is_heap_mapping(const struct mapping *mapping);
bool parse_mapping(const char *line, const struct stat *file, struct mapping *mapping);
int visit_mappings(const struct stat *file, mapping_visitor *visit);

/* reasons.c */
int read_reasons(struct morsel_reasons_arg *counts, const char *name, int fd);
enum morsel_reason mapping_obstacle(const struct mapping *mapping);
void print_obstacle(enum morsel_reason reason);
void print_reasons(const struct morsel_reasons_arg *counts);
void json_obstacle(enum morsel_reason reason);
void json_reasons(const struct morsel_reasons_arg *counts);

/* mappers.c. All amounts are in bytes. */
struct mapper {
	int pid;
	char command[64];
	uint64_t mapped;	/* of morsels, grants and windows */
	uint64_t tables;	/* its own, for all its memory */
	uint64_t spared;
};

struct mappers {
	struct mapper *all;	/* the most spared first */
	size_t count;
	uint64_t spared;
	int uninspected;	/* processes, which may be mappers too */
};

int read_mappers(struct mappers *mappers);

/* held.c */
struct held {
	char path[64];		/* in /proc */
	char *name;		/* NULL unless it has one that leads to it */
	int backend;
	struct stat file;	/* only the device and the inode, if out of reach */
	bool is_out_of_reach;
	uint64_t address;	/* of its first mapping, or zero */
	uint64_t mapped;	/* bytes, in all its mappings */
};

struct holdings {
	int pid;
	struct held *all;
	size_t count;
	uint64_t heap;	/* bytes that it has mapped of that */
};

int read_holdings(struct holdings *holdings);

/* proc.c */
bool read_amounts(const char *path, const char *const *fields, uint64_t *bytes);
int find_installed(const char *name, int how, char path[PATH_MAX]);

/* watcher.c */
void start_watcher(const char *name, bool has_heap);
void stop_watcher(void);

/* terminal.c */
#define ERASE_LINE_END	"\033[K"

bool get_screen(int fd, struct winsize *size);
void show_progress(uint64_t done, uint64_t total);
void end_progress(void);

/* transfer.c */
const char *parse_file(const char *text);
int watch_transfer(const struct morsel_progress *progress);
void json_transfer(const struct morsel_progress *progress, const char *path, const char *file);

/* figures.c */
bool add_sample(const char *line, bool *is_emulated);
bool print_figures(bool in_full);
void drop_samples(void);

/* snapshot.c */
int open_source(const char *path, bool try_write);

/* create.c */
uint32_t parse_mode(const char *text);
uint64_t parse_bytes(const char *option, const char *text);

/* huge.c */
uint32_t parse_huge(const char *text);
const char *huge_name(uint32_t mode);

/* rights.c */
uint32_t parse_rights(const char *text);
void print_rights(uint32_t rights);
void json_rights(uint32_t rights);

/* tree.c */
struct tree {
	struct morsel_grant_info *grants;
	size_t count;
};

int read_tree(struct tree *tree, const char *name, int fd);
void print_tree(const struct tree *tree);
void json_tree(const struct tree *tree);
void json_range(uint64_t offset, uint64_t length);

/* layout.c */
struct layout {
	struct morsel_extent *extents;	/* by offset */
	size_t count;
	uint64_t end;			/* of the morsel, or of its last frame if that is later */
	uint64_t bytes;			/* in all extents */
	uint64_t largest_32;		/* bytes in the 32 largest */
	uint64_t largest_128;
	size_t for_99;			/* the fewest extents that hold 99% of @bytes */
};

int read_layout(struct layout *layout, const char *name, int fd, uint64_t length);
void json_layout(const struct layout *layout);

/* draw.c */
void print_layout(const struct layout *layout);

/* stat.c */
int report_morsel(const char *path, int fd);

#endif /* MORSEL_CLI_H */
