// SPDX-License-Identifier: MIT
/* Walking tables as an MMU would. This goes by Intel's manual, and uses nothing of tree/. */
#include "fuzz.h"

#define PRESENT		0x001ULL
#define WRITABLE	0x002ULL
#define USER		0x004ULL
#define ACCESSED	0x020ULL
#define DIRTY		0x040ULL
#define SOFT_DIRTY	0x800ULL
#define NO_EXECUTE	(1ULL << 63)
#define ADDRESS		0x000ffffffffff000ULL

static u64 word_at(u64 offset)
{
	return *(u64 *)(image + offset);
}

static void walk(struct audit *audit, u64 entry, unsigned int level, u64 index, u64 end)
{
	u64 block = ((entry & ADDRESS) - audit->base) / 4096, flags = entry & ~ADDRESS, i;

	expect(entry & PRESENT);
	expect(block > word_at(24) / 32 && block < word_at(16) && block < BLOCKS);
	expect(!audit->blocks[block].paths++ || audit->blocks[block].level == level);
	audit->blocks[block].level = level;
	expect(index < end);

	if (!level) {
		flags &= ~(ACCESSED | SOFT_DIRTY);
		expect(flags == (NO_EXECUTE | USER | PRESENT) ||
		       flags == (NO_EXECUTE | USER | PRESENT | WRITABLE | DIRTY));
		audit->blocks[block].is_writable |= flags & WRITABLE;
		expect(audit->blocks[block].paths == 1 || !audit->blocks[block].is_writable);
		audit->frames += audit->blocks[block].paths == 1;
		return;
	}

	expect(flags == (PRESENT | WRITABLE | USER | ACCESSED | DIRTY));
	expect(level == 1 || audit->blocks[block].paths == 1);
	expect(block != bad_block);
	audit->tables++;
	for (i = 0; i < 512; i++) {
		u64 child = word_at(block * 4096 + i * 8);

		if (child != audit->sentinels[level - 1])
			walk(audit, child, level - 1, index + (i << 9 * (level - 1)), end);
	}
}

/* @root is as in an inode. Nothing may lie at the index @end or past it. */
void audit_tree(struct audit *audit, u64 root, u64 end)
{
	unsigned int level = root >> 52 & 7;

	expect(level <= 4);
	if (root)
		walk(audit, root & ~(7ULL << 52), level, 0, end);
}
