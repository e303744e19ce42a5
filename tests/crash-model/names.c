// SPDX-License-Identifier: MIT
/* The calls that change items, by way of kernel/pmem/save.c. */
#include "calls.h"

/* An orphan. DIR is a directory, and the others are files. */
void call_tmpfile(enum ino file)
{
	u32 mode = file == DIR ? S_IFDIR | 0755 : S_IFREG | 0644;

	model.new.files[file] = (struct file_view){ .mode = mode };
	call_begin(0);
	i_uid_write(morselfs_make_inode(&store.sb, mode, 0), file);
	check_equal(morselfs_save_inode(file_vfs(file)), 0);
	call_end();
}

static void set_name(enum ino dir, enum name name, enum ino file)
{
	struct dentry *dentry = &store.files[dir]->names[name];
	struct inode *inode = file ? file_vfs(file) : NULL;

	model.new.names[dir][name] = file;
	call_begin(0);
	check_equal(morselfs_save_name(dentry, inode), 0);
	dentry->d_inode = inode;
	call_end();
}

void call_link(enum ino dir, enum name name, enum ino file)
{
	set_name(dir, name, file);
}

void call_create(enum ino dir, enum name name, enum ino file)
{
	call_tmpfile(file);
	call_link(dir, name, file);
}

/* The inode stays, as if it were open, until call_destroy(). */
void call_unlink(enum ino dir, enum name name)
{
	set_name(dir, name, NO_FILE);
}

void call_rename(enum ino dir, enum name name, enum ino new_dir, enum name new_name,
		 bool exchange)
{
	struct dentry *old = &store.files[dir]->names[name];
	struct dentry *new = &store.files[new_dir]->names[new_name];

	swap(model.new.names[dir][name], model.new.names[new_dir][new_name]);
	if (!exchange)
		model.new.names[dir][name] = NO_FILE;
	call_begin(0);
	check_equal(morselfs_save_rename(old, new, exchange ? new : NULL, new->d_inode), 0);
	/* d_move() gives a dentry another name. Here the names stay, and the rest moves. */
	swap(old->d_time, new->d_time);
	swap(old->d_inode, new->d_inode);
	if (!exchange) {
		old->d_time = 0;
		old->d_inode = NULL;
	}
	call_end();
}

void call_chmod(enum ino file, u32 permissions)
{
	struct inode *inode = file_vfs(file);

	inode->i_mode = (inode->i_mode & S_IFMT) | permissions;
	model.new.files[file].mode = inode->i_mode;
	call_begin(0);
	check_equal(morselfs_save_access(inode), 0);
	call_end();
}

/* A @length of 0 removes it. */
void call_set_attribute(enum ino file, u32 length)
{
	u64 value[MORSEL_SLOTS] = { 0 };
	u32 record = 0;

	call_fill(value, length);
	model.new.files[file].attribute = length ? view_contents(value) : NULL;
	model.new.files[file].attribute_length = length;
	call_begin(0);
	check_equal(morselfs_save_xattr(file_vfs(file), store.files[file]->attribute,
					ATTRIBUTE_NAME, value, length, length ? &record : NULL), 0);
	store.files[file]->attribute = record;
	call_end();
}

/* Close an orphan. */
void call_destroy(enum ino file)
{
	inode_evict(file);
}
