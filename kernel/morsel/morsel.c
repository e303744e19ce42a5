// SPDX-License-Identifier: GPL-2.0
/* The life of a morsel, its size, and finding its frames. */
#include "morsel/revoke.h"

static struct kmem_cache *morsel_cache;

/* Have the frames of an empty @morsel name the inode of @mapping, which must outlive them. */
void morsel_set_name(struct morsel *morsel, struct address_space *mapping)
{
	morsel->owner.name = mapping;
	mapping->a_ops = &morsel_aops;
	morsel_vnode(mapping)->morsel = morsel;
}

/* Give the inode of @mapping an empty morsel. Returns NULL for lack of memory. */
struct morsel *morsel_create(struct morsel_store *store, struct address_space *mapping)
{
	struct morsel *morsel = kmem_cache_zalloc(morsel_cache, GFP_KERNEL);

	if (!morsel)
		return NULL;
	morsel->owner.store = store;
	morsel->owner.source = store->source;
	morsel->owner.mapping = mapping;
	morsel->owner.gfp = MORSEL_NODE_GFP;
	morsel->tree.owner = &morsel->owner;
	morsel->mirror.owner = &morsel->owner;
	morsel->mirror.is_mirror = true;
	morsel->leaf_mirrors[0] = morsel->mirror;
	morsel->leaf_mirrors[0].has_links = true;
	morsel->leaf_mirrors[1] = morsel->leaf_mirrors[0];
	morsel_locks_init(morsel);
	morsel_sharing_init(morsel);
	spin_lock_init(&morsel->rss.lock);
	INIT_LIST_HEAD(&morsel->rss.views);
	init_rwsem(&morsel->targets_lock);
	INIT_LIST_HEAD(&morsel->targets);
	morsel_set_name(morsel, mapping);
	morsel_count(MORSEL_MORSELS, 1);
	return morsel;
}

/* Let go of the whole tree, which nobody can reach any more. */
void morsel_destroy_tree(struct morsel *morsel)
{
	bool has_abandoned = !morsel_is_persistent(morsel) && morsel_tree_abandon(&morsel->tree);

	morsel_tree_evict(&morsel->tree, 0, MORSEL_LAST_INDEX, false);
	if (!has_abandoned)
		return;
	morsel_node_account(&morsel->tree, 1, -atomic_long_read(&morsel->owner.tables));
	morsel_node_account(&morsel->tree, 0, -atomic_long_read(&morsel->owner.frames));
}

/* Every mapping holds the file, so nothing is attached by now. */
void morsel_destroy(struct morsel *morsel)
{
	struct morsel_owner *owner = &morsel->owner;

	WARN_ON_ONCE(atomic_long_read(&morsel->attachments));
	morsel_sharing_destroy(morsel);
	if (morsel_is_window(morsel))
		morsel_window_destroy(morsel);
	if (morsel_has_huge(morsel))
		morsel_huge_destroy(morsel);
	morsel_drain_cpus(morsel);
	morsel_leaf_mirrors_clear(morsel, 0, MORSEL_LAST_INDEX);
	morsel_mirrors_evict(morsel, 0, MORSEL_LAST_INDEX, false);
	if (morsel_is_persistent(morsel))
		morsel_unbind(morsel);
	morsel_destroy_tree(morsel);
	if (morsel_is_explicit(morsel))
		owner->source->ops->destroy(owner->source);
	if (MORSEL_HAS_PLACEMENT && owner->placement)
		morsel_placement_destroy(owner);
	morsel_vnode(owner->name)->morsel = NULL;
	morsel_vnode(owner->mapping)->morsel = NULL;
	morsel_count(MORSEL_MORSELS, -1);
}

/* With its inode, an RCU grace period after morsel_destroy(). */
void morsel_free_memory(struct morsel *morsel)
{
	kmem_cache_free(morsel_cache, morsel);
}

/* How many frames it has. That is exact while nobody else changes it. */
unsigned long morsel_frames(struct morsel *morsel)
{
	morsel_drain_cpus(morsel);
	return max(atomic_long_read(&morsel->owner.frames), 0L);
}

/* The order of a root that spans both the file and @index. */
unsigned int morsel_height(struct morsel *morsel, pgoff_t index)
{
	return morsel_order_for(max(morsel_end(morsel), index + 1));
}

/* Not counting grants and windows, through which nobody gets into an upper table. */
bool morsel_is_mapped(struct morsel *morsel)
{
	/* A VMA leaves the interval tree for a moment whenever it is resized. */
	guard(rwsem_read)(&morsel->owner.mapping->i_mmap_rwsem);
	return mapping_mapped(morsel->owner.mapping);
}

/* On the device first, so that nobody can count on bytes that a crash would cut off. */
void morsel_set_size(struct morsel *morsel, loff_t size)
{
	if (morsel_is_persistent(morsel))
		morsel_save_word(morsel, MORSEL_SAVED_SIZE, size);
	i_size_write(morsel_host(morsel), size);
}

void morsel_set_reserved_end(struct morsel *morsel, pgoff_t end)
{
	if (morsel_is_persistent(morsel))
		morsel_save_word(morsel, MORSEL_SAVED_RESERVED_END, end);
	WRITE_ONCE(morsel->reserved_end, end);
}

/* The frame at @index or NULL, valid while the caller has that index locked. */
struct page *morsel_find(struct morsel *morsel, pgoff_t index)
{
	struct morsel_node frame = morsel_tree_find(&morsel->tree, index, 0);

	morsel_assert_locked(morsel);
	if (frame.entry & MORSEL_ENTRY_UNFLUSHED)
		frame = morsel_tree_flush(&morsel->tree, index);
	return frame.entry ? morsel_entry_page(frame.entry) : NULL;
}

/* morsel_tree_seek() for a caller that holds no lock. */
pgoff_t morsel_seek(struct morsel *morsel, pgoff_t first, pgoff_t last, bool present)
{
	struct morsel_lock lock;

	if (first > last)
		return last + 1;
	morsel_lock(&lock, morsel, first, last, MORSEL_SHARED | MORSEL_KEEP_JOINT);
	first = morsel_tree_seek(&morsel->tree, first, last, present);
	morsel_unlock(&lock);
	return first;
}

/* @stat starts out zeroed. */
void morsel_get_stat(struct morsel *morsel, struct morsel_stat *stat)
{
	unsigned int reason;

	stat->length = i_size_read(morsel_host(morsel));
	stat->address = READ_ONCE(morsel->address);
	stat->frames = morsel_frames(morsel);
	stat->tables = atomic_long_read(&morsel->owner.tables);
	stat->mirror_tables = atomic_long_read(&morsel->owner.mirror_tables);
	stat->attachments = atomic_long_read(&morsel->attachments);
	for (reason = 0; reason < MORSEL_NR_REASONS; reason++)
		stat->private_faults += atomic_long_read(&morsel->private_faults[reason]);
	stat->order = max(morsel_height(morsel, 0), morsel_tree_root(&morsel->tree).order);
	stat->interfaces = atomic_read(&morsel->interfaces);
	stat->huge = MORSEL_HUGE_NEVER;
	if (morsel_is_explicit(morsel))
		morsel_batch_stat(morsel, stat);
	if (morsel_has_huge(morsel))
		morsel_huge_stat(morsel, stat);
	if (morsel_is_window(morsel))
		morsel_window_stat(morsel, stat);
}

int __init morsel_cache_init(void)
{
	morsel_cache = kmem_cache_create("morsel", sizeof(struct morsel) + cpumask_size(),
					 __alignof__(struct morsel), SLAB_ACCOUNT, NULL);
	return morsel_cache ? 0 : -ENOMEM;
}

void morsel_cache_exit(void)
{
	kmem_cache_destroy(morsel_cache);
}
