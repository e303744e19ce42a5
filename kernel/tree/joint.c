// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Joint tables: cloning a whole tree without looking at its leaf tables.
 *
 * The clone gets a copy of each upper table. A PMD table and its copies are then joint: they have
 * the same entries, and count as one holder of each leaf table between them. Nobody uses a leaf
 * table through a joint table, or changes the entries of one. The first use separates it, which
 * counts it as a holder of its own. That allocates nothing.
 *
 * One PMD table could serve all the trees, but the source would have to leave it to the others
 * at its first write. A walker that entered it before the detach may sleep there for any time.
 */
#include "tree/share.h"

/* The state of a PMD table: its struct morsel_joint or NULL, and flags. Its lock guards that. */
#define TABLE_HAD_PTES	1ULL	/* a leaf table in it may have MORSEL_LEAF_HAD_PTES */
#define TABLE_IS_COPY	2ULL	/* it began as a copy, and has not been cloned since it separated */
#define TABLE_IS_ORIGIN	4ULL	/* its intact leaf tables are from this tree */
#define TABLE_FLAGS	7ULL

static u64 state_of(struct morsel_node table)
{
	/* Pairs with set_state(): who finds a table separate finds its leaf tables counted. */
	return smp_load_acquire(morsel_node_state(table));
}

static void set_state(struct morsel_node table, u64 state)
{
	/* Pairs with state_of(). */
	smp_store_release(morsel_node_state(table), state);
}

static struct morsel_joint *joint_of(struct morsel_node table)
{
	return (struct morsel_joint *)(unsigned long)(state_of(table) & ~TABLE_FLAGS);
}

static void count_joint(struct morsel_tree *tree, s64 delta)
{
	u64 count;

	/* Pairs with morsel_tree_has_joints(). */
	do {
		count = READ_ONCE(tree->joints);
	} while (cmpxchg(&tree->joints, count, count + delta) != count);
}

bool morsel_table_is_joint(struct morsel_node table)
{
	return table.entry && joint_of(table);
}

bool morsel_table_is_origin(struct morsel_node table)
{
	return table.entry && state_of(table) & TABLE_IS_ORIGIN;
}

/* How the PMD table at @index stands to others. Only MORSEL_JOINT_SHARED can change meanwhile. */
enum morsel_joint_state morsel_tree_joint_state(struct morsel_tree *tree, u64 index)
{
	struct morsel_node table = morsel_tree_find(tree, index, 2);
	enum morsel_joint_state state = MORSEL_JOINT_NONE;
	struct morsel_joint *joint;

	if (!morsel_table_is_joint(table))
		return state;
	morsel_table_lock(table);
	joint = joint_of(table);
	if (joint) {
		morsel_joint_lock(joint);
		if (joint->others)
			state = MORSEL_JOINT_SHARED;
		else if (joint->is_intact)
			state = MORSEL_JOINT_INTACT;
		morsel_joint_unlock(joint);
	}
	morsel_table_unlock(table);
	return state;
}

/*
 * The last table inherits the hold on the leaf tables. If that is a copy, the table that it was
 * copied from has separated, and has marked them exposed. If it is not, they may stay writable.
 */
static void table_separate(struct morsel_tree *tree, struct morsel_node table)
{
	struct morsel_joint *joint;
	bool is_last = false;

	morsel_table_lock(table);
	joint = joint_of(table);
	if (joint) {
		morsel_joint_lock(joint);
		is_last = !joint->others;
		if (!is_last) {
			morsel_leaves_get(table, joint->is_intact);
			joint->is_intact = false;
			joint->others--;
		}
		morsel_joint_unlock(joint);
		set_state(table, state_of(table) & TABLE_FLAGS);
	}
	morsel_table_unlock(table);
	if (joint)
		count_joint(tree, -1);
	if (is_last)
		morsel_joint_free(joint);
}

static void node_separate(struct morsel_tree *tree, struct morsel_node node, u64 first, u64 last)
{
	u64 index, end;

	if (node.order == 2) {
		if (joint_of(node)) {
			table_separate(tree, node);
			cond_resched();
		}
		return;
	}
	for (index = first; index <= last && morsel_tree_has_joints(tree); index = end + 1) {
		struct morsel_node child = morsel_table_child(node, index);

		end = morsel_node_last(child.order, index, last);
		if (child.entry)
			node_separate(tree, child, index, end);
	}
	cond_resched();
}

/* The slow part of morsel_tree_separate(). */
void morsel_joints_separate(struct morsel_tree *tree, u64 first, u64 last)
{
	struct morsel_node root = morsel_tree_root(tree);

	last = morsel_node_last(root.order, 0, last);
	if (root.order >= 2 && first <= last)
		node_separate(tree, root, first, last);
}

/*
 * A private PTE is about to map the frame at @index, which is under @leaf, and may be pinned
 * through unannounced. The next snapshot therefore looks at every frame there.
 */
void morsel_tree_note_pte(struct morsel_tree *tree, u64 index, struct morsel_node leaf)
{
	struct morsel_node table = morsel_tree_find(tree, index, 2);

	morsel_leaf_note_pte(leaf);
	if (!table.entry || state_of(table) & TABLE_HAD_PTES)
		return;
	morsel_table_lock(table);
	set_state(table, state_of(table) | TABLE_HAD_PTES);
	morsel_table_unlock(table);
}

/* Whether a frame under @node may have been pinned through a private PTE, and is pinned. */
static bool node_has_pins(struct morsel_node node)
{
	u64 *slots = morsel_table_slots(node), absent = morsel_absent[node.order - 1];
	unsigned int i;

	if (node.order == 1)
		return READ_ONCE(*morsel_node_state(node)) & MORSEL_LEAF_HAD_PTES &&
		       morsel_leaf_has_pins(node);
	if (node.order == 2 && !(state_of(node) & TABLE_HAD_PTES))
		return false;
	cond_resched();
	for (i = 0; i < MORSEL_SLOTS; i++)
		if (slots[i] != absent &&
		    node_has_pins((struct morsel_node){ slots[i], node.order - 1 }))
			return true;
	return false;
}

/* Whether morsel_clone_join() can do @clone. The source is at rest, and has been revoked. */
bool morsel_clone_may_join(struct morsel_clone *clone)
{
	struct morsel_node root = morsel_tree_root(clone->from), leaf;

	if (!clone->tables || clone->protect || clone->scan || root.order < 2 ||
	    root.order > clone->height || morsel_tree_root(clone->to).entry ||
	    morsel_tree_may_be_pinned(clone->from))
		return false;
	/* The first leaf table may have had PTEs before there was a table to note that in. */
	leaf = morsel_tree_find(clone->from, 0, 1);
	if (leaf.entry && !morsel_tree_is_joint(clone->from, 0) && morsel_leaf_has_pins(leaf))
		return false;
	return !node_has_pins(root);
}

/* Make the new @copy joint with @table, the source's. */
static int table_join(struct morsel_clone *clone, struct morsel_node table, struct morsel_node copy)
{
	struct morsel_joint *joint = joint_of(table);

	if (!joint) {
		joint = morsel_joint_alloc(clone->to);
		if (!joint)
			return -ENOMEM;
		joint->is_intact = clone->is_unshared;
		morsel_table_lock(table);
		set_state(table, (unsigned long)joint | (state_of(table) & TABLE_IS_ORIGIN) |
				 (clone->is_unshared ? TABLE_IS_ORIGIN : 0));
		morsel_table_unlock(table);
		count_joint(clone->from, 1);
	}
	morsel_joint_lock(joint);
	joint->others++;
	morsel_joint_unlock(joint);
	*morsel_node_state(copy) = (unsigned long)joint | TABLE_IS_COPY;
	count_joint(clone->to, 1);
	return 0;
}

/* Put a copy of the source's @table at @index under @parent, and copy the upper tables below it. */
static int table_clone(struct morsel_clone *clone, struct morsel_node parent, u64 index,
		       struct morsel_node table)
{
	u64 *slots = morsel_table_slots(table), absent = morsel_absent[table.order - 1];
	struct morsel_node copy = table;
	unsigned int i;
	int err;

	/* Above the PMD tables, a copy of the sentinel is an empty table. */
	if (table.order > 2 && table.order < MORSEL_MAX_ORDER)
		copy.entry = morsel_absent[table.order];
	err = morsel_table_duplicate(clone->to, index, &copy);
	if (err)
		return err;
	if (table.order == MORSEL_MAX_ORDER)
		morsel_table_clear(copy);
	err = table.order == 2 ? table_join(clone, table, copy) : 0;
	if (err) {
		morsel_node_free(clone->to, copy);
		return err;
	}
	morsel_node_replace(clone->to, parent, index, copy);
	clone->gained--;
	cond_resched();

	for (i = 0; table.order > 2 && i < MORSEL_SLOTS; i++) {
		struct morsel_node child = { slots[i], table.order - 1 };

		if (child.entry == absent)
			continue;
		err = table_clone(clone, copy, index + i * morsel_order_frames(child.order), child);
		if (err)
			return err;
	}
	return 0;
}

/* Commit a clone for which morsel_clone_may_join(). After an error the destination is empty. */
int morsel_clone_join(struct morsel_clone *clone)
{
	int err;

	clone->gained = clone->tables;
	err = table_clone(clone, (struct morsel_node){ 0 }, 0, morsel_tree_root(clone->from));
	if (err) {
		/* The source is in each joint, so this leaves no leaf table to evict. */
		morsel_tree_abandon(clone->to);
		morsel_tree_evict(clone->to, 0, MORSEL_LAST_INDEX, false);
		return err;
	}
	morsel_node_account(clone->to, 0, clone->frames);
	morsel_node_account(clone->to, 1, clone->gained);
	return 0;
}

/* Take @table out of its joint, unless it is the last there. */
static bool table_leave(struct morsel_tree *tree, struct morsel_node table)
{
	struct morsel_joint *joint = joint_of(table);
	bool has_left;

	morsel_joint_lock(joint);
	has_left = joint->others;
	joint->others -= has_left;
	morsel_joint_unlock(joint);
	if (has_left)
		count_joint(tree, -1);
	return has_left;
}

/* Let go of the intact leaf tables in @table that others hold too. Returns whether it had any. */
static bool table_abandon_leaves(struct morsel_node table)
{
	u64 *slot = morsel_table_slots(table), *end = slot + MORSEL_SLOTS;
	bool found = false;

	for (; slot < end; slot++) {
		struct morsel_node leaf = { *slot, 1 };

		if (leaf.entry && morsel_leaf_is_intact(leaf) && !morsel_leaf_put(leaf)) {
			*slot = 0;
			found = true;
		}
	}
	return found;
}

static bool node_abandon(struct morsel_tree *tree, struct morsel_node parent, u64 first,
			 struct morsel_node node)
{
	u64 *slots = morsel_table_slots(node), absent = morsel_absent[node.order - 1];
	bool found = false;
	unsigned int i;

	cond_resched();
	if (node.order > 2) {
		for (i = 0; i < MORSEL_SLOTS; i++) {
			struct morsel_node child = { slots[i], node.order - 1 };

			if (child.entry != absent)
				found |= node_abandon(tree, node,
						      first + i * morsel_order_frames(child.order),
						      child);
		}
		return found;
	}
	/* Frames name a tree only once it has used their leaf table, or if they came from it. */
	if (!(state_of(node) & TABLE_IS_COPY))
		return false;
	if (!joint_of(node) || !table_leave(tree, node)) {
		table_separate(tree, node);
		return table_abandon_leaves(node);
	}
	morsel_node_replace(tree, parent, first, (struct morsel_node){ 0 });
	morsel_node_free(tree, node);
	return true;
}

/**
 * morsel_tree_abandon() - let go of what a clone has never used, without looking into it
 * @tree: which nobody can reach, and all of which the caller evicts next
 *
 * Return: whether it has let go of anything. That is not accounted for, as counting it would
 * take as long as evicting it. The caller writes off what is left in the books after evicting.
 */
bool morsel_tree_abandon(struct morsel_tree *tree)
{
	struct morsel_node root = morsel_tree_root(tree);

	return root.order >= 2 && node_abandon(tree, (struct morsel_node){ 0 }, 0, root);
}
