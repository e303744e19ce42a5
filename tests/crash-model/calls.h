/* SPDX-License-Identifier: MIT */
/*
 * What a user does to a store. Each call changes the model, says that it has begun, runs
 * the module's code, and is acknowledged. Offsets and lengths are multiples of 8.
 */
#ifndef CRASH_CALLS_H
#define CRASH_CALLS_H

#include "store.h"

/* session.c */
extern struct expectation model;

void session_begin(void);
void session_crash_from_here(void);
void session_end(const char *name, bool crash_again);
void call_begin(u64 leeway);
void call_end(void);
void call_end_page(enum ino file, u64 index);
void call_fill(u64 *words, u64 bytes);
void call_unmount(void);
void call_mount(enum place place);
void call_format(void);

/* names.c */
void call_tmpfile(enum ino file);
void call_create(enum ino dir, enum name name, enum ino file);
void call_link(enum ino dir, enum name name, enum ino file);
void call_unlink(enum ino dir, enum name name);
void call_rename(enum ino dir, enum name name, enum ino new_dir, enum name new_name,
		 bool exchange);
void call_chmod(enum ino file, u32 permissions);
void call_set_attribute(enum ino file, u32 length);
void call_destroy(enum ino file);

/* data.c */

/* The two paths of morsel_evict(): morsel_tree_take_range() and morsel_tree_evict(). */
enum eviction { NOT_EVICTED, IN_PLACE, DETACHED };

void model_write(enum ino file, u64 at, const void *data, u64 length);
u64 *fault_in(enum ino file, u64 index, unsigned int use);
void call_touch(enum ino file, u64 index);
void call_write(enum ino file, u64 at, u64 length);
void call_store_and_sync(enum ino file, u64 index, u64 pages);
void call_resize(enum ino file, u64 size);
void call_punch(enum ino file, u64 start, u64 end, enum eviction path);
void call_reserve(enum ino file, u64 first, u64 last, int mode);
void call_clone(enum ino to, u64 to_first, enum ino from, u64 from_first, u64 length);
void call_set_huge(enum ino file);
void call_populate_huge(enum ino file, u64 first);
void call_append_huge(enum ino file, u64 first, u64 length);
void call_collapse(enum ino file, u64 first);

#endif /* CRASH_CALLS_H */
