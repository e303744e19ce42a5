// SPDX-License-Identifier: MIT
/* Damage that knows the format, so that it gets past the first check that it meets. */
#include "fuzz.h"

#define MAX_PLACES	1024

/* In the fixture. */
static struct places {
	u64 offsets[MAX_PLACES];
	u64 count;
} records, inodes, names, roots, tables, entries;

static void add(struct places *places, const void *at)
{
	expect(places->count < MAX_PLACES);
	places->offsets[places->count++] = (const u8 *)at - image;
}

static void *pick(const struct places *places)
{
	return image + places->offsets[random_below(places->count)];
}

static u32 pick_number(const struct places *places)
{
	return ((u8 *)pick(places) - image - MORSEL_BLOCK_SIZE) / sizeof(struct morsel_record);
}

static void find_places_in_records(struct morsel_report *fixture)
{
	u32 i;

	for (i = 1; i < fixture->media->super->records_used; i++) {
		struct morsel_record *at = morsel_media_record(fixture->media, i);

		if (!(fixture->media->taken[i / 64] >> i % 64 & 1))
			continue;
		add(&records, at);
		if (at->born && at->kind == MORSEL_ITEM_NAME)
			add(&names, at);
		if (at->kind == MORSEL_ITEM_INODE)
			add(&inodes, at);
		if (at->kind == MORSEL_ITEM_INODE && morsel_media_inode(fixture->media, i)->root)
			add(&roots, at->data);
	}
}

void mutate_prepare(struct morsel_report *fixture)
{
	unsigned int block, i;

	find_places_in_records(fixture);
	for (block = 0; block < BLOCKS; block++) {
		unsigned int order = (fixture->blocks[block] & MORSEL_BLOCK_ORDER) - 1;
		u64 *slots = morsel_media_block(fixture->media, block);

		if (!fixture->blocks[block] || !order)
			continue;
		add(&tables, slots);
		for (i = 0; i < MORSEL_SLOTS; i++)
			if (morsel_entry_relative(fixture->media->super, slots[i], order - 1))
				add(&entries, &slots[i]);
	}
}

/* Near @old, at an edge, or anything. */
static u64 twist(u64 old)
{
	switch (random_below(8)) {
	case 0:
		return 0;
	case 1:
		return old + random_below(5) - 2;
	case 2:
		return old + (random_below(9) - 4) * (random_below(2) ? 32 : MORSEL_BLOCK_SIZE);
	case 3:
		return (1ULL << random_below(64)) + random_below(3) - 1;
	case 4:
		return random_below(2) ? random_below(300) : -random_below(3);
	case 5:
		return random_word() >> random_below(64);
	default:
		return old ^ 1ULL << random_below(random_below(2) ? 12 : 64);
	}
}

static void mutate_super(void)
{
	u64 *word = (u64 *)image + random_below(offsetof(struct morsel_super, label) / sizeof(u64));

	*word = random_below(8) ? twist(*word) : *(u64 *)pick(&entries);
}

static void mutate_header(void)
{
	struct morsel_record *at = pick(&records);
	u64 now = ((struct morsel_super *)image)->generation;
	u64 *generation = random_below(2) ? &at->born : &at->died;
	u32 *fields[] = { &at->next, &at->length, &at->owner, &at->kind };
	u32 *field = fields[random_below(4)];

	if (!random_below(3))
		*generation = twist(now);
	else if (random_below(2))
		*field = twist(*field);
	else
		*field = field == &at->kind ? random_below(MORSEL_NR_KINDS) :
			 pick_number(field == &at->owner ? &inodes : &records);
}

static void mutate_data(void)
{
	struct morsel_record *at = pick(&records);
	u32 length = at->length && at->length < MORSEL_RECORD_DATA ? at->length :
								     MORSEL_RECORD_DATA;
	u8 *byte = &at->data[random_below(length)];

	*byte = random_below(4) ? (u8)twist(*byte) : "/."[random_below(2)];
}

/* As a change that has not ended would, in any slot. */
static void copy_record(void)
{
	struct morsel_record *to = pick(&records), *from = pick(&records);

	memmove(to + random_below(8), from, sizeof(*from));
}

static void redirect_name(void)
{
	struct morsel_record *at = pick(&names);

	*(u32 *)at->data = pick_number(&inodes);
}

/* Ends that fall inside leaf tables give trimming its work. */
static void move_end(void)
{
	struct morsel_inode *inode = pick(&roots);
	u64 index = (random_below(3) << 9 * random_below(5)) + random_below(4);

	if (random_below(3))
		inode->size = index * MORSEL_BLOCK_SIZE - random_below(2);
	else
		inode->reserved_end = index;
}

static u64 *pick_slot(void)
{
	switch (random_below(6)) {
	case 0:
		return pick(&roots);
	case 1:
		return (u64 *)((struct morsel_record *)pick(&inodes))->data;
	case 2:
		return (u64 *)pick(&tables) + random_below(random_below(2) ? 4 : MORSEL_SLOTS);
	default:
		return pick(&entries);
	}
}

static void mutate_entry(void)
{
	const struct morsel_super *super = (void *)image;
	u64 *slot = pick_slot(), block = random_below(BLOCKS + 2);
	u64 other = *(u64 *)pick(random_below(4) ? &entries : &roots);

	switch (random_below(8)) {
	case 0:
		*slot = other;
		break;
	case 1:
		*slot ^= (*slot ^ other) & MORSEL_ENTRY_ADDRESS;
		break;
	case 2:
		*slot = (super->base + block * MORSEL_BLOCK_SIZE) |
			((*slot ?: other) & ~MORSEL_ENTRY_ADDRESS);
		break;
	case 3:
		/* The other form, as a relocation that was cut short leaves it. */
		*slot -= super->base + MORSEL_ENTRY_PRESENT;
		break;
	case 4:
		*slot = super->absent[random_below(2)];
		break;
	case 5:
		*slot ^= random_below(2) ? random_below(8) << MORSEL_ROOT_SHIFT :
					   random_word() & MORSEL_FRAME_FREE_BITS;
		break;
	default:
		*slot = twist(*slot);
	}
}

static void overwrite_block(void)
{
	u8 *to = image + random_below(BLOCKS) * MORSEL_BLOCK_SIZE;
	unsigned int i;

	if (random_below(4))
		memmove(to, pick(&tables), MORSEL_BLOCK_SIZE);
	else
		for (i = 0; i < 64; i++)
			to[i] = random_word();
}

void mutate(void)
{
	static void (*const ways[])(void) = {
		mutate_super, mutate_header, mutate_header, mutate_data, mutate_data, copy_record,
		redirect_name, move_end, move_end, mutate_entry, mutate_entry, mutate_entry,
		mutate_entry, mutate_entry, overwrite_block,
	};

	ways[random_below(sizeof(ways) / sizeof(*ways))]();
}
