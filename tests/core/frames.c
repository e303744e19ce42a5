// SPDX-License-Identifier: MIT
/*
 * The node hooks of tree/, on an arena that stands in for physical memory.
 *
 * Only the table lock synchronises, and the counters are relaxed: more would hide
 * tree/'s missing barriers from TSan. Records are written and read plainly, so
 * TSan reports any node that reaches another thread without being published.
 * No page is used twice between resets, so a stale entry is always recognised.
 */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "frames.h"
#include "mmu.h"
#include "test.h"

/* The very top of physical memory, next to the bits that hold the root's order. */
#define ARENA_PHYS	((1ULL << 52) - ARENA_PAGES * sizeof(struct page))
#define SENTINELS	2

#define TABLE_BITS	(MMU_PRESENT | MMU_WRITE | MMU_USER | MMU_ACCESSED | MMU_DIRTY)
#define FRAME_BITS	(TABLE_BITS | MMU_NO_EXECUTE)

struct page {
	u64 slots[MORSEL_SLOTS];
};

/* What is known of a page. A sentinel belongs to no tree. */
struct record {
	struct morsel_tree *tree;
	struct morsel_node node;
	u64 index;
	bool live;
	bool lock;
	/* A frame or leaf table of a tree with an owner, which may turn up anywhere. */
	bool may_move;
	bool is_copy;
	struct node_data data;
};

struct locked_joint {
	struct morsel_joint joint;
	bool lock;
};

static struct page *arena;
static struct record records[ARENA_PAGES];
static u64 pages_used, live, capacity = UNLIMITED, until_failure = UNLIMITED;
static u64 until_poison = UNLIMITED, live_joints;
static struct morsel_counts allocated;
/* The last table that the thread has locked, and its parent if that is locked too. */
static __thread struct page *locked, *locked_parent;

static u64 count(u64 *counter, s64 delta)
{
	return __atomic_fetch_add(counter, delta, __ATOMIC_RELAXED);
}

/* A number below ARENA_PAGES that tells the node of @entry from all others. */
u64 frames_page(u64 entry)
{
	u64 page = ((entry & MORSEL_PHYS_MASK) - ARENA_PHYS) / sizeof(struct page);

	check(page < ARENA_PAGES, "entry %#llx points to no node", entry);
	return page;
}

static struct record *record_of(u64 entry)
{
	u64 page = frames_page(entry);

	check(records[page].live, "entry %#llx points to a node that is free", entry);
	return &records[page];
}

struct node_data *frames_data(u64 entry)
{
	return &record_of(entry)->data;
}

/* How many hold the node of @entry, read without ordering anything. */
u64 frames_holders(u64 entry)
{
	if (record_of(entry)->node.order > 1)
		return 1;
	return (READ_ONCE(frames_data(entry)->state) & MORSEL_OTHER_HOLDERS) + 1;
}

/* The joint that the table of @entry is in, or NULL. */
struct morsel_joint *frames_joint(u64 entry)
{
	if (record_of(entry)->node.order != 2)
		return NULL;
	return (struct morsel_joint *)(READ_ONCE(frames_data(entry)->state) & ~7ULL);
}

void *morsel_phys_to_virt(u64 phys)
{
	struct record *record = record_of(phys);

	check_equal(phys % sizeof(struct page), 0);
	/* A frame's address is only for flushing. Whoever takes it for a table crashes. */
	return record->node.order ? &arena[record - records] : NULL;
}

static struct morsel_node node_create(struct morsel_tree *tree, u64 index, unsigned int order)
{
	u64 page = count(&pages_used, 1), phys = ARENA_PHYS + page * sizeof(struct page);
	struct morsel_node node = { phys | (order ? TABLE_BITS : FRAME_BITS), order };

	check(page < ARENA_PAGES, "the arena is used up; raise ARENA_PAGES");
	records[page] = (struct record){
		.tree = tree,
		.node = node,
		.index = index,
		.live = true,
		.may_move = tree && tree->owner && !tree->is_mirror && order <= 1,
		.data = { .named_tree = tree, .named_index = index },
	};
	if (order)
		memset(&arena[page], 0, sizeof(struct page));
	return node;
}

/* Whether the root of @record's tree leads to it. */
static bool is_linked(const struct record *record)
{
	u64 entry = __atomic_load_n(&record->tree->root, __ATOMIC_ACQUIRE);

	while (entry && record_of(entry)->node.order > record->node.order) {
		u64 *slot = morsel_table_slot(record_of(entry)->node, record->index);

		entry = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
	}
	return entry && record_of(entry) == record;
}

/* A root that lost its race still points to the old root, which stays in the tree. */
static void check_childless(struct morsel_node table)
{
	u64 *slots = morsel_table_slots(table);
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++) {
		if (slots[i] == morsel_absent[table.order - 1])
			continue;
		check(!i && record_of(slots[i])->tree == record_of(table.entry)->tree &&
		      is_linked(record_of(slots[i])),
		      "a table of order %u is freed with a child in slot %u", table.order, i);
	}
}

void cond_resched(void)
{
	check(!locked, "tree/ may sleep while it holds a table's lock");
}

int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	cond_resched();
	check(node->order <= MORSEL_MAX_ORDER, "there is no order %u", node->order);
	check(node->order || !tree->is_mirror, "a mirror allocates frame %#llx", index);
	race_point(RACE_ALLOC);

	if (!count(&until_failure, -1))
		return -ENOMEM;
	if (count(&live, 1) >= capacity) {
		count(&live, -1);
		return -ENOSPC;
	}
	count(node->order ? &allocated.tables : &allocated.frames, 1);
	*node = node_create(tree, index, node->order);
	morsel_node_account(tree, node->order, 1);
	if (tree->owner)
		++*(node->order ? &tree->owner->allocated.tables : &tree->owner->allocated.frames);
	return 0;
}

int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	check(node->order <= 1, "only frames and leaf tables are copied");
	return morsel_node_alloc(tree, index, node);
}

int morsel_frame_alloc_uncleared(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
				 bool paid)
{
	int err = morsel_node_alloc(tree, index, frame);

	if (!err)
		frames_data(frame->entry)->contents = UNLIMITED;
	return err;
}

int morsel_table_duplicate(struct morsel_tree *tree, u64 index, struct morsel_node *table)
{
	struct page *from = (struct page *)morsel_table_slots(*table);
	int err = morsel_node_alloc(tree, index, table);

	if (err)
		return err;
	*(struct page *)morsel_table_slots(*table) = *from;
	record_of(table->entry)->is_copy = table->order == 2;
	return 0;
}

struct morsel_joint *morsel_joint_alloc(struct morsel_tree *tree)
{
	cond_resched();
	race_point(RACE_ALLOC);
	if (!count(&until_failure, -1))
		return NULL;
	count(&live_joints, 1);
	return calloc(1, sizeof(struct locked_joint));
}

void morsel_joint_free(struct morsel_joint *joint)
{
	check_equal(joint->others, 0);
	count(&live_joints, -1);
	free(joint);
}

void morsel_joint_lock(struct morsel_joint *joint)
{
	race_point(RACE_LOCK);
	while (__atomic_exchange_n(&((struct locked_joint *)joint)->lock, true, __ATOMIC_ACQUIRE))
		sched_yield();
	race_suspend(true);
}

void morsel_joint_unlock(struct morsel_joint *joint)
{
	race_suspend(locked);
	__atomic_store_n(&((struct locked_joint *)joint)->lock, false, __ATOMIC_RELEASE);
}

void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta)
{
	struct morsel_owner *owner = tree->owner;

	if (!owner)
		return;
	if (!order)
		owner->held.frames += delta;
	else if (tree->is_mirror)
		owner->mirror_tables += delta;
	else
		owner->held.tables += delta;
	if (owner->most_tables < owner->held.tables)
		owner->most_tables = owner->held.tables;
}

void morsel_node_free(struct morsel_tree *tree, struct morsel_node node)
{
	struct record *record = record_of(node.entry);

	cond_resched();
	check(node.order || !tree->is_mirror, "a mirror frees frame %#llx", record->index);
	check_equal(node.order, record->node.order);
	check_equal(frames_holders(node.entry), 1);
	if (!record->may_move) {
		frames_check_node(tree, record->index, node);
		check(!is_linked(record),
		      "the node of order %u at %#llx is freed before it is unlinked",
		      node.order, record->index);
	}
	/* A copy goes with its entries if it holds nothing: it never joined, or has left. */
	if (node.order && !frames_joint(node.entry) && !(record->is_copy && !record->data.state))
		check_childless(node);
	record->live = false;
	count(&live, -1);
	morsel_node_account(tree, node.order, -1);
}

u64 *morsel_node_state(struct morsel_node node)
{
	check(node.order <= 2, "a table of order %u has no state", node.order);
	return &frames_data(node.entry)->state;
}

void morsel_frame_disown(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	struct node_data *data = frames_data(frame.entry);

	cond_resched();
	if (READ_ONCE(data->named_tree) == tree && data->named_index == index)
		__atomic_store_n(&data->named_tree, NULL, __ATOMIC_RELAXED);
}

int morsel_frame_copy(struct morsel_node to, struct morsel_node from)
{
	if (!count(&until_poison, -1))
		return -EHWPOISON;
	frames_data(to.entry)->contents = frames_data(from.entry)->contents;
	return 0;
}

bool morsel_frame_is_pinned(struct morsel_node frame)
{
	return frames_data(frame.entry)->references;
}

bool morsel_frame_is_home(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	struct node_data *data = frames_data(frame.entry);

	return READ_ONCE(data->named_tree) == tree && data->named_index == index;
}

bool morsel_tree_is_covered(struct morsel_tree *tree)
{
	return false;
}

bool morsel_tree_may_be_pinned(struct morsel_tree *tree)
{
	return tree->owner && tree->owner->may_be_pinned;
}

void morsel_table_lock(struct morsel_node table)
{
	struct record *record;

	/* Only morsel_derived_clear() takes two. */
	check(!locked || (table.order == 1 && records[locked - arena].node.order == 2 &&
			  records[locked - arena].tree->has_links), "table locks nest");
	race_point(RACE_LOCK);
	record = record_of(table.entry);
	check(record->may_move || is_linked(record), "a table is unlinked before its children");
	while (__atomic_exchange_n(&record->lock, true, __ATOMIC_ACQUIRE))
		sched_yield();
	locked_parent = locked;
	locked = (struct page *)morsel_table_slots(table);
	race_suspend(true);
}

/* The last holder may have freed @table by now. In the kernel, RCU keeps its lock. */
void morsel_table_unlock(struct morsel_node table)
{
	u64 page = frames_page(table.entry);

	check(locked == &arena[page], "the table is not locked");
	locked = locked_parent;
	locked_parent = NULL;
	race_suspend(locked);
	__atomic_store_n(&records[page].lock, false, __ATOMIC_RELEASE);
}

/* @word is about to become @value, by whatever means. */
void frames_check_change(const u64 *word, u64 value)
{
	u64 page = ((u64)word - (u64)arena) / sizeof(struct page);
	u64 state_of = ((u64)word - (u64)records) / sizeof(struct record);

	if (state_of < ARENA_PAGES && records[state_of].node.order == 2)
		check(locked == &arena[state_of], "a PMD table's state changes without its lock");
	check(page >= ARENA_PAGES || !frames_joint(records[page].node.entry),
	      "an entry of a joint table changes");
	if (page >= ARENA_PAGES || frames_holders(records[page].node.entry) == 1)
		return;
	/* A pinned frame may make way for its copy. */
	if (READ_ONCE(*word) & MORSEL_ENTRY_WRITE && frames_data(READ_ONCE(*word))->references)
		check_equal(value, morsel_entry_read_only(value));
	else
		check(value == morsel_entry_read_only(READ_ONCE(*word)),
		      "an entry of a shared leaf table becomes %#llx", value);
}

/* @word is about to be overwritten: a slot, a node's state or a tree's root. */
void frames_check_store(const u64 *word)
{
	u64 page = ((u64)word - (u64)arena) / sizeof(struct page);

	check(page >= ARENA_PAGES || locked == &arena[page] || locked_parent == &arena[page],
	      "a slot is overwritten without its table's lock");
}

/* @node must be live, and have been allocated by @tree for the path to @index. */
void frames_check_node(struct morsel_tree *tree, u64 index, struct morsel_node node)
{
	struct record *record = record_of(node.entry);
	u64 span = morsel_order_frames(node.order);

	check(record->tree, "a sentinel is taken for a node at %#llx", index);
	check(record->tree == tree, "the node at %#llx belongs to another tree", index);
	check_equal(node.order, record->node.order);
	check_equal(node.entry, record->node.entry);
	check_equal(index / span, record->index / span);
}

/* Let @allocations succeed, and fail only the next, with -ENOMEM. */
void frames_fail_after(u64 allocations)
{
	until_failure = allocations;
}

/* Let @copies of frames succeed, and fail only the next, with -EHWPOISON. */
void frames_poison_after(u64 copies)
{
	until_poison = copies;
}

/* Fail with -ENOSPC while @nodes are live. */
void frames_set_capacity(u64 nodes)
{
	capacity = nodes;
}

u64 frames_live(void)
{
	return live;
}

/* All allocations so far, whether freed since or not. */
struct morsel_counts frames_allocated(void)
{
	return allocated;
}

/* Check that every node has come back, and start afresh. */
void frames_reset(void)
{
	check(!live, "%llu nodes leaked", live);
	check(!live_joints, "%llu joints leaked", live_joints);
	pages_used = SENTINELS;
	capacity = UNLIMITED;
	until_failure = UNLIMITED;
	until_poison = UNLIMITED;
}

void frames_init(void)
{
	unsigned int order;

	arena = mmap(NULL, ARENA_PAGES * sizeof(*arena), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	check(arena != MAP_FAILED, "cannot map the arena: %s", strerror(errno));

	for (order = MORSEL_MAX_ORDER - SENTINELS; order < MORSEL_MAX_ORDER; order++) {
		struct morsel_node sentinel = node_create(NULL, 0, order);

		morsel_table_clear(sentinel);
		mmu_check_sentinel(sentinel);
		morsel_absent[order] = sentinel.entry;
	}
	/* Whoever writes to a sentinel crashes on the spot. */
	check(!mprotect(arena, SENTINELS * sizeof(*arena), PROT_READ),
	      "cannot protect the sentinels: %s", strerror(errno));
}
