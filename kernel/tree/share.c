// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counting the holders of leaf tables and frames, and getting one's own again. */
#include "tree/share.h"

static __always_inline u64 state_of(struct morsel_node node)
{
	/* Pairs with node_put(): who finds itself alone finds the others done. */
	return smp_load_acquire(morsel_node_state(node));
}

bool morsel_node_is_shared(struct morsel_node node)
{
	return state_of(node) & MORSEL_OTHER_HOLDERS;
}

/* Whether @leaf may have writable entries from before it was shared. */
bool morsel_leaf_is_exposed(struct morsel_node leaf)
{
	return state_of(leaf) & MORSEL_LEAF_EXPOSED;
}

/*
 * Whether @leaf is exposed, and as it was in a tree that shared nothing: no frame in it is
 * read-only or in another leaf table, and all name that tree. Only joint.c marks one so.
 */
bool morsel_leaf_is_intact(struct morsel_node leaf)
{
	return state_of(leaf) & MORSEL_LEAF_INTACT;
}

/* Whether something refers to a frame that is writable in @leaf. */
bool morsel_leaf_has_pins(struct morsel_node leaf)
{
	u64 *slot = morsel_table_slots(leaf), *end = slot + MORSEL_SLOTS;
	bool found = false;

	/* Without the lock, the frame's own tree could take it out and free it. */
	morsel_table_lock(leaf);
	for (; slot < end && !found; slot++) {
		struct morsel_node frame = { .entry = READ_ONCE(*slot) };

		found = frame.entry & MORSEL_ENTRY_WRITE && morsel_frame_is_pinned(frame);
	}
	morsel_table_unlock(leaf);
	return found;
}

/* Returns true, and changes nothing, if the caller is the only holder. */
static __always_inline bool node_put(struct morsel_node node)
{
	u64 state;

	do {
		state = state_of(node);
		if (!(state & MORSEL_OTHER_HOLDERS))
			return true;
	} while (cmpxchg(morsel_node_state(node), state, state - 1) != state);
	return false;
}

/* Pairs with state_of(): whoever finds a leaf no longer exposed finds its entries as they stay. */
static void leaf_change_flags(struct morsel_node leaf, u64 set, u64 clear)
{
	u64 state;

	do {
		state = state_of(leaf);
	} while (cmpxchg(morsel_node_state(leaf), state, (state | set) & ~clear) != state);
}

/*
 * Returns false if @leaf stays exposed, as a frame is pinned: morsel_tree_unshare_leaf() mends
 * that. An exposed leaf is attached for writing nowhere, so there is nothing to flush.
 */
bool morsel_leaf_protect(struct morsel_node leaf)
{
	u64 *slot = morsel_table_slots(leaf), *end = slot + MORSEL_SLOTS;
	bool done = true;

	if (!morsel_leaf_is_exposed(leaf))
		return true;
	morsel_table_lock(leaf);
	if (morsel_leaf_is_exposed(leaf)) {
		for (; slot < end; slot++) {
			struct morsel_node frame = { .entry = READ_ONCE(*slot) };

			if (!(frame.entry & MORSEL_ENTRY_WRITE))
				continue;
			if (morsel_frame_is_pinned(frame))
				done = false;
			else
				WRITE_ONCE(*slot, morsel_entry_read_only(frame.entry));
		}
		leaf_change_flags(leaf, 0, MORSEL_LEAF_INTACT | (done ? MORSEL_LEAF_EXPOSED : 0));
	}
	morsel_table_unlock(leaf);
	return done;
}

/*
 * morsel_leaf_take_back() for a caller whom readers may race: one of those may be protecting
 * @leaf. Returns true only if that was still intact, so that all its entries are writable.
 */
bool morsel_leaf_take_intact(struct morsel_tree *tree, struct morsel_node leaf, u64 first)
{
	bool is_intact;

	if (!morsel_table_is_origin(morsel_tree_find(tree, first, 2)))
		return false;
	morsel_table_lock(leaf);
	is_intact = morsel_leaf_is_intact(leaf) && !morsel_node_is_shared(leaf);
	if (is_intact)
		leaf_change_flags(leaf, 0, MORSEL_LEAF_INTACT | MORSEL_LEAF_EXPOSED);
	morsel_table_unlock(leaf);
	return is_intact;
}

/* If @leaf, which starts at @first, has come back to the tree that shared it, leave it writable. */
bool morsel_leaf_take_back(struct morsel_tree *tree, struct morsel_node leaf, u64 first)
{
	u64 index;

	if (morsel_node_is_shared(leaf))
		return false;
	if (!morsel_leaf_is_exposed(leaf))
		return true;
	if (morsel_leaf_take_intact(tree, leaf, first))
		return true;
	for (index = first; index < first + MORSEL_SLOTS; index++) {
		struct morsel_node frame = morsel_table_child(leaf, index);

		if (frame.entry & MORSEL_ENTRY_WRITE && !morsel_frame_is_home(tree, index, frame))
			return false;
	}
	morsel_table_lock(leaf);
	leaf_change_flags(leaf, 0, MORSEL_LEAF_INTACT | MORSEL_LEAF_EXPOSED);
	morsel_table_unlock(leaf);
	return true;
}

/* The part of morsel_tree_note_pte() for @leaf. The flag goes when that gains a holder. */
void morsel_leaf_note_pte(struct morsel_node leaf)
{
	if (!(state_of(leaf) & MORSEL_LEAF_HAD_PTES))
		leaf_change_flags(leaf, MORSEL_LEAF_HAD_PTES, 0);
}

/* A heap makes a hole in @leaf, or reads one. The flag goes when the table gains a holder. */
void morsel_leaf_note_hole(struct morsel_node leaf)
{
	leaf_change_flags(leaf, MORSEL_LEAF_USED_HOLE, 0);
}

bool morsel_leaf_has_used_hole(struct morsel_node leaf)
{
	return state_of(leaf) & MORSEL_LEAF_USED_HOLE;
}

/* One that is shared already has gained no writable entry since it was marked. */
static __always_inline void leaf_get(u64 entry, u64 set_if_first, u64 clear)
{
	u64 *word = morsel_node_state((struct morsel_node){ entry, 1 }), state, new;

	do {
		state = READ_ONCE(*word);
		new = (state & ~clear) + 1;
		if (!(state & MORSEL_OTHER_HOLDERS))
			new |= set_if_first;
	} while (cmpxchg(word, state, new) != state);
}

/* Count one more holder, who accounts for it. */
void morsel_leaf_get(struct morsel_node leaf)
{
	leaf_get(leaf.entry, MORSEL_LEAF_EXPOSED,
		 MORSEL_LEAF_HAD_PTES | MORSEL_LEAF_USED_HOLE | MORSEL_LEAF_INTACT);
}

/* The same for each leaf table in the joint @table. */
void morsel_leaves_get(struct morsel_node table, bool are_intact)
{
	u64 flags = MORSEL_LEAF_EXPOSED | (are_intact ? MORSEL_LEAF_INTACT : 0);
	u64 *slot = morsel_table_slots(table), *end = slot + MORSEL_SLOTS;

	for (; slot < end; slot++)
		if (*slot)
			leaf_get(*slot, flags, MORSEL_LEAF_HAD_PTES | MORSEL_LEAF_USED_HOLE);
}

/*
 * Let go of @leaf, which has left its tree. Returns true if nobody else holds it: then the caller
 * still does, and frees it; else the caller accounts for the loss. The lock waits for walkers that
 * came through that tree, who must not see what the remaining holder puts into it. That one may
 * free the table before we have unlocked it, which is safe as tables go by RCU.
 */
bool morsel_leaf_put(struct morsel_node leaf)
{
	bool alone;

	morsel_table_lock(leaf);
	alone = node_put(leaf);
	morsel_table_unlock(leaf);
	return alone;
}

static __always_inline void frame_get(u64 entry)
{
	u64 *word = morsel_node_state((struct morsel_node){ entry, 0 }), state;

	do {
		state = READ_ONCE(*word);
	} while (cmpxchg(word, state, state + 1) != state);
}

void morsel_frame_get(struct morsel_node frame)
{
	frame_get(frame.entry);
}

/* morsel_frame_release() for the frames among @count @entries, which were at @first and on. */
void morsel_frames_release(struct morsel_tree *tree, u64 first, const u64 *entries,
			   unsigned int count)
{
	s64 shared = 0;
	unsigned int i;

	for (i = 0; i < count; i++) {
		struct morsel_node frame = { entries[i], 0 };

		if (!frame.entry)
			continue;
		morsel_frame_disown(tree, first + i, frame);
		if (node_put(frame))
			morsel_node_free(tree, frame);
		else
			shared++;
	}
	if (shared)
		morsel_node_account(tree, 0, -shared);
}

/* Let go of @frame, which has left @tree at @index and is mapped there no more. */
void morsel_frame_release(struct morsel_tree *tree, u64 index, struct morsel_node frame)
{
	morsel_frames_release(tree, index, &frame.entry, 1);
}

/* Replace *@frame by a new, writable copy, which is to go into @tree at @index. */
int morsel_frame_duplicate(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
			   bool paid)
{
	struct morsel_node copy = { .order = 0 };
	int err = morsel_frame_alloc_uncleared(tree, index, &copy, paid);

	if (err)
		return err;
	err = morsel_frame_copy(copy, *frame);
	if (err) {
		morsel_node_free(tree, copy);
		return err;
	}
	morsel_tree_persist(tree, morsel_table_slots(copy), MORSEL_NODE_SIZE);
	*frame = copy;
	return 0;
}

/* Whether sharing stands in the way of using the frame or the hole at @index, or of a @write. */
bool morsel_tree_must_unshare(struct morsel_tree *tree, u64 index, bool write)
{
	struct morsel_node leaf = morsel_tree_find(tree, index, 1);
	u64 entry;

	morsel_tree_separate(tree, index, index);
	if (!leaf.entry)
		return false;
	if (morsel_leaf_is_exposed(leaf) && !morsel_leaf_protect(leaf))
		return true;
	entry = morsel_table_child(leaf, index).entry;
	if (!entry)
		return morsel_node_is_shared(leaf);
	return write && !(entry & MORSEL_ENTRY_WRITE);
}

/* Empty and free @leaf, which is in no tree. @tree does not count its frames as its own. */
static void leaf_discard(struct morsel_tree *tree, struct morsel_node leaf)
{
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++) {
		struct morsel_node frame = morsel_table_child(leaf, i);

		if (!frame.entry)
			continue;
		morsel_table_lock(leaf);
		WRITE_ONCE(*morsel_table_slot(leaf, i), 0);
		morsel_table_unlock(leaf);
		if (node_put(frame)) {
			morsel_node_account(tree, 0, 1);
			morsel_node_free(tree, frame);
		}
	}
	morsel_node_free(tree, leaf);
}

/* Put a new frame into @copy wherever the exposed @leaf, which starts at @first, is writable. */
static int leaf_alloc_spares(struct morsel_tree *tree, struct morsel_node leaf,
			     struct morsel_node copy, u64 first)
{
	u64 index;

	for (index = first; index < first + MORSEL_SLOTS; index++) {
		struct morsel_node spare = { .order = 0 };
		int err;

		if (!(morsel_table_child(leaf, index).entry & MORSEL_ENTRY_WRITE))
			continue;
		err = morsel_tree_is_covered(tree) ? morsel_node_alloc_paid(tree, index, &spare) :
						     morsel_node_alloc(tree, index, &spare);
		if (err)
			return err;
		/* It takes the place of a frame that is counted. */
		morsel_node_account(tree, 0, -1);
		*morsel_table_slot(copy, index) = spare.entry;
	}
	return 0;
}

/*
 * If the frame at @index of @leaf is still writable, fill @spare with its data. Returns which
 * of the two goes into the copy of @leaf; or 0, and then the frame is read-only.
 */
static u64 leaf_part_frame(struct morsel_tree *tree, struct morsel_node leaf, u64 index,
			   struct morsel_node spare)
{
	u64 *slot = morsel_table_slot(leaf, index), own = 0;
	struct morsel_node frame = { .order = 0 };

	/* Without the lock, the frame's own tree could take it out and free it. */
	morsel_table_lock(leaf);
	frame.entry = READ_ONCE(*slot);
	if (frame.entry & MORSEL_ENTRY_WRITE && !morsel_frame_copy(spare, frame)) {
		morsel_tree_persist(tree, morsel_table_slots(spare), MORSEL_NODE_SIZE);
		own = morsel_frame_is_home(tree, index, frame) ? frame.entry : spare.entry;
	}
	if (own != spare.entry) {
		WRITE_ONCE(*slot, morsel_entry_read_only(own ? spare.entry : frame.entry));
		morsel_tree_persist(tree, slot, sizeof(*slot));
	}
	morsel_table_unlock(leaf);
	return own;
}

/* The entry for @index in a copy of @leaf. A @spare that is not needed is freed. */
static u64 leaf_copy_entry(struct morsel_tree *tree, struct morsel_node leaf, u64 index,
			   struct morsel_node spare)
{
	u64 own = spare.entry ? leaf_part_frame(tree, leaf, index, spare) : 0;
	struct morsel_node frame;

	if (own) {
		if (own != spare.entry)
			morsel_frame_disown(tree, index, spare);
		return own;
	}
	if (spare.entry) {
		morsel_node_account(tree, 0, 1);
		morsel_node_free(tree, spare);
	}
	frame = morsel_table_child(leaf, index);
	if (frame.entry)
		morsel_frame_get(frame);
	return frame.entry;
}

/* Fill the empty @copy from @leaf, all of whose frames are read-only. */
static void leaf_copy_protected(struct morsel_node copy, struct morsel_node leaf)
{
	u64 *to = morsel_table_slots(copy), *from = morsel_table_slots(leaf);
	unsigned int i;

	for (i = 0; i < MORSEL_SLOTS; i++) {
		/* Pairs with morsel_node_fill(). */
		u64 entry = smp_load_acquire(&from[i]);

		if (entry) {
			frame_get(entry);
			to[i] = entry;
		}
	}
}

/*
 * Make the leaf table at @index the tree's own, and not exposed. Unless it was the tree's own
 * and can be protected, this replaces it, and needs the same exclusion as evicting from it.
 */
int morsel_tree_unshare_leaf(struct morsel_tree *tree, u64 index)
{
	struct morsel_node leaf = morsel_tree_find(tree, index, 1), copy = { .order = 1 };
	u64 first = index - index % MORSEL_SLOTS;
	bool is_protected;
	int err;

	morsel_tree_separate(tree, index, index);
	if (!leaf.entry)
		return 0;
	is_protected = morsel_leaf_protect(leaf);
	if (morsel_leaf_take_back(tree, leaf, first))
		return 0;
	err = morsel_node_alloc_paid(tree, first, &copy);
	if (err)
		return err;
	err = is_protected ? 0 : leaf_alloc_spares(tree, leaf, copy, first);
	if (err) {
		leaf_discard(tree, copy);
		return err;
	}

	if (is_protected)
		leaf_copy_protected(copy, leaf);
	for (index = first; !is_protected && index < first + MORSEL_SLOTS; index++)
		*morsel_table_slot(copy, index) = leaf_copy_entry(tree, leaf, index,
								  morsel_table_child(copy, index));
	morsel_tree_persist(tree, morsel_table_slots(copy), MORSEL_NODE_SIZE);
	morsel_tree_set(tree, first, copy);
	if (morsel_leaf_put(leaf))
		leaf_discard(tree, leaf);
	else
		morsel_node_account(tree, 1, -1);
	return 0;
}
