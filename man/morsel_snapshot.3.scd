morsel_snapshot(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_snapshot, morsel_snapshot_at, morsel_snapshot_mapped - take a
copy-on-write snapshot of a morsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_snapshot(int fd,
                    const struct morsel_snapshot_options *options);
int morsel_snapshot_at(int fd, int dirfd, const char *path,
                      const struct morsel_snapshot_options *options);
void *morsel_snapshot_mapped(const void *address, size_t length,
                             uint32_t rights, uint32_t flags,
                             int *fd);
```

# DESCRIPTION

## morsel_snapshot()
Create a morsel that holds what _fd_, or a range of it, held at one instant, and
return a descriptor for reading and writing. The two share each frame until
either writes to it. The snapshot is in the same store, and has no name and no
fixed address. _<linux/morselfs.h>_ says when to give *MORSEL_SNAPSHOT_SCAN*,
and who gets a copy in place of a snapshot.

## morsel_snapshot_at()
The same with a name, as in *morsel_create_at*(). The right that this takes is
the one to create _path_. With *MORSEL_SNAPSHOT_SCAN*, or of a grant, it also
takes that of *morsel_snapshot*(), and for a moment room for a second snapshot.

## morsel_snapshot_mapped()
Snapshot the pages that hold the _length_ bytes at _address_, and attach the
snapshot with _rights_. *morsel_detach*() with the same _length_ frees it,
unless _fd_ is not *NULL*: that gets a descriptor for reading and writing, to
share and to close. _flags_: *MORSEL_INHERIT*, *MORSEL_SNAPSHOT_SCAN*.

## Types
@quote morsel_snapshot_options

# RETURN VALUE
On success *morsel_snapshot_mapped*() returns the address of the snapshot, and
the others a new descriptor.

On failure *morsel_snapshot*() and *morsel_snapshot_at*() return -1, and
*morsel_snapshot_mapped*() returns *NULL*. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*morsel_snapshot*() can fail with:

*EACCES*
	The caller can write neither _fd_ nor the root of its store, or _fd_ is
	a grant that lacks *MORSEL_SNAPSHOT* or part of the range.

*EROFS*
	_fd_ is read-only, and came from an ID or a read-only mount.

*EBADF*
	_fd_ is not open for reading.

*EINVAL*
	The range is misaligned, or not within the morsel.

*ENOSPC*
	The store has no room for another morsel, for its tables, or for copies
	of what has been reserved.

*EOPNOTSUPP*
	The morsel is explicit.

*morsel_snapshot_at*() can fail with:

*EEXIST*
	_path_ exists.

*EXDEV*
	_path_ is not in the store of _fd_.

*morsel_snapshot_mapped*() fails as *morsel_snapshot*() does, and:

*EFAULT*
	The range is not one run of one morsel, mapped shared.

*EINVAL*
	_address_ is no multiple of 4096, or _length_ is zero.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morsel_create_at*(3), *morsel_detach*(3), *morselfs*(5)
