// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cloning a range, in two passes under the same exclusion as evicting from both
 * trees. Preparing allocates the tables and changes no contents. Committing can
 * then fail only where it copies a pinned frame.
 *
 * Both go by pieces that lie within one leaf table on either side. Where a piece
 * fills both, the table itself is shared, in constant time; otherwise its frames.
 */
#include "tree/share.h"

#define PIECES_PER_TURN	16

struct piece {
	u64 to, from, count;
	struct morsel_node to_leaf, from_leaf;
	/* The table above @to_leaf, if there is one. */
	struct morsel_node to_parent;
};

/* Where one side next has a leaf table, counted from the start of its range. */
static u64 side_next(struct morsel_tree *tree, u64 first, u64 at, u64 count)
{
	return morsel_tree_seek_leaf(tree, first + at, first + count - 1) - first;
}

/* Call @visit for each piece that has a leaf table on some side. */
static int clone_walk(struct morsel_clone *clone,
		      int (*visit)(struct morsel_clone *, struct piece *))
{
	u64 at = 0, to_next = 0, from_next = 0, pieces = 0;
	struct morsel_cursor to_cursor = { 0 }, from_cursor = { 0 };
	struct piece piece;
	int err = 0;

	while (!err && at < clone->count) {
		u64 to = clone->to_first + at, from = clone->from_first + at;

		piece.to_leaf = morsel_tree_find_leaf(clone->to, &to_cursor, to);
		piece.from_leaf = morsel_tree_find_leaf(clone->from, &from_cursor, from);
		piece.to_parent = (struct morsel_node){ to_cursor.parent, 2 };
		piece.to = to;
		piece.from = from;
		if (!piece.to_leaf.entry && !piece.from_leaf.entry) {
			/* Remembered, or a bare side would be searched once for each gap. */
			if (to_next <= at)
				to_next = side_next(clone->to, clone->to_first, at, clone->count);
			if (from_next <= at)
				from_next = side_next(clone->from, clone->from_first, at,
						      clone->count);
			at = to_next < from_next ? to_next : from_next;
			continue;
		}

		piece.count = morsel_node_last(1, piece.to, clone->to_first + clone->count - 1) -
			      piece.to + 1;
		piece.count = morsel_node_last(1, piece.from, piece.from + piece.count - 1) -
			      piece.from + 1;
		err = visit(clone, &piece);
		at += piece.count;
		if (!(++pieces % PIECES_PER_TURN))
			cond_resched();
	}
	return err;
}

/*
 * Write-protect the source's frames but for pinned ones, and count those. They stay
 * with the source. Under the lock, so that none is pinned for writing afterwards.
 */
static u64 piece_protect(struct morsel_clone *clone, struct piece *piece)
{
	u64 *slot = morsel_table_slot(piece->from_leaf, piece->from), *end = slot + piece->count;
	u64 pinned = 0;
	bool exposed;

	morsel_table_lock(piece->from_leaf);
	/* Preparing has looked at such a table, and it has taken no writer since. */
	exposed = morsel_leaf_is_exposed(piece->from_leaf);
	for (; slot < end; slot++) {
		struct morsel_node frame = { .entry = READ_ONCE(*slot) };
		bool writable = frame.entry & MORSEL_ENTRY_WRITE, own = writable && !exposed;

		if (frame.entry && (own || clone->scan) && morsel_frame_is_pinned(frame)) {
			pinned++;
			if (own)
				continue;
		}
		if (writable)
			WRITE_ONCE(*slot, morsel_entry_read_only(frame.entry));
	}
	morsel_table_unlock(piece->from_leaf);
	return pinned;
}

/*
 * Whether the source's frames are looked at now, and not when their table is next used. The first
 * leaf table may hold the frame that once was the root, with no table to note its PTEs.
 */
static bool piece_is_examined(struct morsel_clone *clone, struct piece *piece)
{
	return piece->from_leaf.entry &&
	       (piece->count < MORSEL_SLOTS || clone->scan || clone->protect ||
		READ_ONCE(*morsel_node_state(piece->from_leaf)) & MORSEL_LEAF_HAD_PTES ||
		piece->from < MORSEL_SLOTS || morsel_tree_may_be_pinned(clone->from));
}

static int piece_prepare(struct morsel_clone *clone, struct piece *piece)
{
	struct morsel_node node = { .order = 1 };
	bool examined = piece_is_examined(clone, piece);
	u64 pinned;
	int err;

	/* An earlier snapshot has left it to us to part with a frame that is pinned. */
	if (examined && !morsel_leaf_protect(piece->from_leaf)) {
		err = morsel_tree_unshare_leaf(clone->from, piece->from);
		if (err)
			return err;
		piece->from_leaf = morsel_tree_find(clone->from, piece->from, 1);
		piece->to_leaf = morsel_tree_find(clone->to, piece->to, 1);
	}
	pinned = examined ? piece_protect(clone, piece) : 0;
	clone->needs.frames += pinned;
	if (piece->count == MORSEL_SLOTS && !pinned) {
		if (piece->to_leaf.entry)
			return 0;
		clone->needs.tables++;
		node.order = 2;
		if (clone->height < 2 || piece->to_parent.entry)
			return 0;
	} else if (piece->to_leaf.entry) {
		return morsel_tree_unshare_leaf(clone->to, piece->to);
	}
	return morsel_tree_populate(clone->to, piece->to, clone->height, &node);
}

/* Returns 0 or an error. Either way both trees still hold what they held. */
int morsel_clone_prepare(struct morsel_clone *clone)
{
	int err = 0;

	clone->needs = (struct morsel_counts){ 0 };
	clone->joins = morsel_clone_may_join(clone);
	if (clone->joins) {
		clone->needs.tables = clone->tables;
		return 0;
	}
	morsel_tree_separate(clone->from, clone->from_first, clone->from_first + clone->count - 1);
	morsel_tree_separate(clone->to, clone->to_first, clone->to_first + clone->count - 1);
	/* Only leaf tables hold shared frames, so neither root may be a frame. */
	if (!clone->height)
		clone->height = 1;
	if (morsel_tree_root(clone->from).entry)
		err = morsel_tree_grow(clone->from, 1);
	if (!err && morsel_tree_root(clone->to).entry)
		err = morsel_tree_grow(clone->to, clone->height);
	if (err)
		return err;
	if (clone->height < morsel_tree_root(clone->to).order)
		clone->height = morsel_tree_root(clone->to).order;
	return clone_walk(clone, piece_prepare);
}

/* One store replaces the old leaf table, so that a crash finds either and never a hole. */
static void piece_share_leaf(struct morsel_clone *clone, struct piece *piece)
{
	struct morsel_node leaf = piece->from_leaf;
	u64 *slot;

	if (leaf.entry) {
		morsel_leaf_get(leaf);
		clone->gained++;
		if (clone->protect)
			morsel_leaf_protect(leaf);
		if (!clone->frames)
			morsel_node_account(clone->to, 0, morsel_leaf_count(leaf));
	}
	if (piece->to_leaf.entry || !piece->to_parent.entry) {
		morsel_node_replace(clone->to, piece->to_parent, piece->to, leaf);
	} else {
		slot = morsel_table_slot(piece->to_parent, piece->to);
		/* An absent slot needs no lock. Pairs with morsel_table_child(). */
		smp_store_release(slot, leaf.entry);
		morsel_tree_persist(clone->to, slot, sizeof(*slot));
	}
	if (piece->to_leaf.entry)
		morsel_leaf_release(clone->to, piece->to_leaf, piece->to);
}

/* What piece_protect() left writable is pinned. A scan also distrusts earlier cuts. */
static bool frame_must_copy(struct morsel_clone *clone, struct morsel_node frame)
{
	return frame.entry & MORSEL_ENTRY_WRITE ||
	       (frame.entry && clone->scan && clone->needs.frames && morsel_frame_is_pinned(frame));
}

static int piece_share_frames(struct morsel_clone *clone, struct piece *piece)
{
	u64 i;
	int err;

	for (i = 0; i < piece->count; i++) {
		struct morsel_node old = morsel_table_child(piece->to_leaf, piece->to + i);
		struct morsel_node new = { .order = 0 };

		if (piece->from_leaf.entry)
			new = morsel_table_child(piece->from_leaf, piece->from + i);
		if (frame_must_copy(clone, new)) {
			err = morsel_frame_duplicate(clone->to, piece->to + i, &new, true);
			if (err)
				return err;
		} else if (new.entry) {
			morsel_frame_get(new);
			if (!clone->frames)
				morsel_node_account(clone->to, 0, 1);
		}
		if (new.entry || old.entry)
			morsel_tree_set(clone->to, piece->to + i, new);
		if (old.entry)
			morsel_frame_release(clone->to, piece->to + i, old);
	}
	return 0;
}

static int piece_commit(struct morsel_clone *clone, struct piece *piece)
{
	/* Wherever single frames must go, preparing has left a table of the tree's own. */
	bool prepared = piece->to_leaf.entry && !morsel_node_is_shared(piece->to_leaf);

	if (piece->count < MORSEL_SLOTS)
		return prepared ? piece_share_frames(clone, piece) : 0;
	if (prepared && clone->needs.frames && piece_is_examined(clone, piece) &&
	    piece_protect(clone, piece))
		return piece_share_frames(clone, piece);
	piece_share_leaf(clone, piece);
	return 0;
}

/*
 * Returns 0, or an error with the start of the range cloned and the rest untouched. If it joins,
 * it allocates the upper tables only now, and clones nothing after an error.
 */
int morsel_clone_commit(struct morsel_clone *clone)
{
	int err;

	if (clone->joins)
		return morsel_clone_join(clone);
	/* The total will not do if some frames are copied instead. */
	if (clone->needs.frames)
		clone->frames = 0;
	morsel_node_account(clone->to, 0, clone->frames);
	clone->gained = 0;
	err = clone_walk(clone, piece_commit);
	morsel_node_account(clone->to, 1, clone->gained);
	return err;
}
