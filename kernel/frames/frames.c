// SPDX-License-Identifier: GPL-2.0
/*
 * The hooks of tree/: nodes from a source, charged to the store and counted for their owner.
 *
 * A frame is an ordinary refcounted page, off the LRU lists and in no page cache. All the trees
 * that have it hold one reference between them, and entries in shared tables hold none.
 */
#include <linux/pagemap.h>

#include "frames/frames.h"

/* A derived tree has been paid for by its source, and the frames of a pool by the pool. */
static bool is_charged(struct morsel_tree *tree, unsigned int order)
{
	return order ? !tree->is_mirror : !tree->owner->source->prepaid;
}

static void store_add(struct morsel_tree *tree, unsigned int order, s64 nodes)
{
	if (!is_charged(tree, order))
		return;
	if (order)
		morsel_store_add_tables(tree->owner->store, nodes);
	else
		morsel_store_add(tree->owner->store, nodes);
}

/* What one morsel holds, whether or not others hold it too. */
static void owner_add(struct morsel_tree *tree, unsigned int order, long nodes)
{
	struct morsel_owner *owner = tree->owner;

	if (order)
		atomic_long_add(nodes, tree->is_mirror ? &owner->mirror_tables : &owner->tables);
	else
		atomic_long_add(nodes, &owner->frames);
	if (MORSEL_HAS_HEAP && owner->mm)
		morsel_heap_account(owner->mm, order, nodes);
}

/* The store has been charged, and is refunded if this fails. */
static __always_inline struct page *frame_alloc(struct morsel_owner *owner, u64 index, bool clear)
{
	const struct morsel_source_ops *ops = owner->source->ops;
	struct page *page = clear || !ops->alloc_uncleared ? ops->alloc(owner, index) :
							     ops->alloc_uncleared(owner, index);

	if (!IS_ERR(page)) {
		*morsel_frame_state(page) = 0;
		morsel_frame_name(owner, index, page);
	} else if (!owner->source->prepaid) {
		morsel_store_add(owner->store, -1);
	}
	return page;
}

/* A new frame for @index, which the caller counts once it is in the tree; or an error pointer. */
struct page *morsel_frame_alloc(struct morsel_owner *owner, u64 index)
{
	if (!owner->source->prepaid && morsel_store_charge(owner->store, 1))
		return ERR_PTR(-ENOSPC);
	return frame_alloc(owner, index, true);
}

/* The reverse, for a frame that is not counted. */
void morsel_frame_free(struct morsel_owner *owner, struct page *page)
{
	owner->source->ops->free(owner, page);
	if (!owner->source->prepaid)
		morsel_store_add(owner->store, -1);
}

static struct morsel_source *table_source(struct morsel_tree *tree)
{
	return tree->is_mirror ? &morsel_ram : tree->owner->store->source;
}

/* Again the store has been charged. */
static int node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	struct page *page;
	int err;

	if (node->order) {
		err = morsel_table_alloc(table_source(tree), node, tree->owner->gfp);
		if (err)
			store_add(tree, node->order, -1);
		else
			morsel_count(tree->is_mirror ? MORSEL_MIRROR_TABLES : MORSEL_TABLES, 1);
	} else {
		page = frame_alloc(tree->owner, index, true);
		err = PTR_ERR_OR_ZERO(page);
		if (!err)
			*node = morsel_page_frame(page);
	}
	if (!err)
		owner_add(tree, node->order, 1);
	return err;
}

int morsel_node_alloc(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	struct morsel_store *store = tree->owner->store;

	if (is_charged(tree, node->order) &&
	    (node->order ? morsel_store_charge_tables(store, 1) : morsel_store_charge(store, 1)))
		return -ENOSPC;
	return node_alloc(tree, index, node);
}

int morsel_node_alloc_paid(struct morsel_tree *tree, u64 index, struct morsel_node *node)
{
	store_add(tree, node->order, 1);
	return node_alloc(tree, index, node);
}

int morsel_frame_alloc_uncleared(struct morsel_tree *tree, u64 index, struct morsel_node *frame,
				 bool paid)
{
	struct page *page;

	if (paid)
		store_add(tree, 0, 1);
	else if (is_charged(tree, 0) && morsel_store_charge(tree->owner->store, 1))
		return -ENOSPC;
	page = frame_alloc(tree->owner, index, false);
	if (IS_ERR(page))
		return PTR_ERR(page);
	*frame = morsel_page_frame(page);
	owner_add(tree, 0, 1);
	return 0;
}

int morsel_table_duplicate(struct morsel_tree *tree, u64 index, struct morsel_node *table)
{
	u64 *slots = morsel_table_slots(*table);
	int err = morsel_table_alloc(table_source(tree), table, tree->owner->gfp & ~__GFP_ZERO);

	if (err)
		return err;
	copy_page(morsel_table_slots(*table), slots);
	store_add(tree, table->order, 1);
	owner_add(tree, table->order, 1);
	morsel_count(MORSEL_TABLES, 1);
	return 0;
}

void morsel_node_free(struct morsel_tree *tree, struct morsel_node node)
{
	owner_add(tree, node.order, -1);
	if (!node.order) {
		morsel_frame_free(tree->owner, morsel_entry_page(node.entry));
		return;
	}
	morsel_table_free(table_source(tree), node);
	morsel_count(tree->is_mirror ? MORSEL_MIRROR_TABLES : MORSEL_TABLES, -1);
	store_add(tree, node.order, -1);
}

/* A frame is paid for once. A table is by each holder, who can thus always copy it. */
void morsel_node_account(struct morsel_tree *tree, unsigned int order, s64 delta)
{
	struct morsel_owner *owner = tree->owner;
	s64 arrived = 0;

	owner_add(tree, order, delta);
	if (!order && READ_ONCE(owner->cloner) == current) {
		arrived = clamp(delta, 0LL, owner->arriving);
		/* Pairs with morsel_trim_promises(), which must find the frames in either count. */
		smp_store_release(&owner->arriving, owner->arriving - arrived);
	}
	if (order)
		store_add(tree, order, delta);
	else
		morsel_store_add_sharing(owner->store, delta - arrived, 0);
	if (delta < 0)
		morsel_store_wake_sharers(owner->store);
}

void morsel_table_lock(struct morsel_node table)
	__acquires(table_lock)
{
	spin_lock(ptlock_ptr(page_ptdesc(morsel_entry_page(table.entry))));
}

void morsel_table_unlock(struct morsel_node table)
	__releases(table_lock)
{
	spin_unlock(ptlock_ptr(page_ptdesc(morsel_entry_page(table.entry))));
}

/* If @page has the name of @index in @owner, take that away. */
void morsel_frame_unname(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	folio_lock(folio);
	if (morsel_frame_is_large(page))
		morsel_folio_disown(owner, index, page);
	else if (morsel_frame_is_named(owner, index, page))
		WRITE_ONCE(folio->mapping, NULL);
	folio_unlock(folio);
}

/*
 * A futex in a read-only mapping takes its key from the frame as it is. If the morsel
 * that the frame named has let go of it, have it name @owner. Returns false if it would
 * name another even if @owner held it alone, being part of a folio.
 */
bool morsel_frame_claim(struct morsel_owner *owner, u64 index, struct page *page)
{
	struct folio *folio = page_folio(page);

	if (morsel_frame_is_large(page))
		return morsel_folio_claim(owner, index, page);
	if (READ_ONCE(folio->mapping))
		return true;
	folio_lock(folio);
	if (!folio->mapping)
		morsel_folio_rename(folio, owner->name, index);
	folio_unlock(folio);
	return true;
}

/* Whether letting go of @frame, which is being copied, frees its block. */
bool morsel_frame_frees_block(struct morsel_owner *owner, struct morsel_node frame)
{
	/* If it is not shared, it is copied because something refers to it. */
	return !owner->store->source->ops->owns_pages && !morsel_node_is_shared(frame) &&
	       !morsel_frame_is_large(morsel_entry_page(frame.entry));
}

int morsel_frame_copy(struct morsel_node to, struct morsel_node from)
{
	if (PageHWPoison(morsel_entry_page(from.entry)) ||
	    copy_mc_to_kernel(morsel_table_slots(to), morsel_table_slots(from), PAGE_SIZE))
		return -EHWPOISON;
	return 0;
}

bool morsel_tree_is_covered(struct morsel_tree *tree)
{
	return READ_ONCE(tree->owner->covered);
}

bool morsel_tree_may_be_pinned(struct morsel_tree *tree)
{
	return READ_ONCE(tree->owner->may_be_pinned);
}

struct locked_joint {
	struct morsel_joint joint;
	spinlock_t lock;	/* guards @joint */
};

struct morsel_joint *morsel_joint_alloc(struct morsel_tree *tree)
{
	struct locked_joint *locked = kzalloc(sizeof(*locked), tree->owner->gfp);

	if (!locked)
		return NULL;
	spin_lock_init(&locked->lock);
	return &locked->joint;
}

void morsel_joint_free(struct morsel_joint *joint)
{
	kfree(container_of(joint, struct locked_joint, joint));
}

void morsel_joint_lock(struct morsel_joint *joint)
	__acquires(joint_lock)
{
	spin_lock(&container_of(joint, struct locked_joint, joint)->lock);
}

void morsel_joint_unlock(struct morsel_joint *joint)
	__releases(joint_lock)
{
	spin_unlock(&container_of(joint, struct locked_joint, joint)->lock);
}
