/* SPDX-License-Identifier: MIT */
/* What the files of the fuzzer share. */
#ifndef MORSEL_FUZZ_H
#define MORSEL_FUZZ_H

#include "sbin.h"

#define BLOCKS		128	/* of the fixture */
#define IMAGE_SIZE	(BLOCKS * MORSEL_BLOCK_SIZE)

#define expect(fact)	((fact) ? (void)0 : fail(__FILE__, __LINE__, #fact))

/* main.c */
extern u8 *image;
extern u64 bad_block;	/* the one that cannot be read, or BLOCKS */

_Noreturn void fail(const char *file, int line, const char *fact);
u64 random_word(void);

static inline u64 random_below(u64 limit)
{
	return random_word() % limit;
}

/* mutate.c */
void mutate_prepare(struct morsel_report *fixture);
void mutate(void);

/* mount.c */
void mount_and_audit(struct morsel_report *report, const struct tally *tally);

/* audit.c */

/**
 * struct audit - what an MMU finds, over all trees
 * @base: the physical address of the image
 * @sentinels: the entries for absent tables, by order
 * @blocks: what is known of each
 * @frames: how many are reached
 * @tables: how many paths lead to one
 */
struct audit {
	u64 base;
	u64 sentinels[4];
	struct {
		unsigned int level;
		unsigned int paths;
		bool is_writable;
	} blocks[BLOCKS];
	u64 frames;
	u64 tables;
};

void audit_tree(struct audit *audit, u64 root, u64 end);

#endif /* MORSEL_FUZZ_H */
