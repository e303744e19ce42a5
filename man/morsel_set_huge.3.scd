morsel_set_huge(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_set_huge, morsel_collapse - give a morsel huge leaves

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_set_huge(int fd, uint32_t mode);
int morsel_collapse(int fd, uint64_t offset, uint64_t length,
                    uint64_t *leaves);
```

# DESCRIPTION

## morsel_set_huge()
Say when an aligned 2 MiB that is all a hole gets a huge leaf. _mode_ is one of
*MORSEL_HUGE_*\*, which _<linux/morselfs.h>_ describes. Frames that are there
stay as they are, and with no huge frame free a small one is used.

## morsel_collapse()
Whatever the morsel's mode, make a huge leaf of each aligned 2 MiB that lies
within a range and has a frame. The contents stay, but its holes get frames, and
snapshots no longer share it. \*_leaves_, unless that is *NULL*, gets how many
of them are huge afterwards, also on failure.

# RETURN VALUE
On success both return 0.

On failure *morsel_set_huge*() and *morsel_collapse*() return -1. Then _errno_
is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_set_huge*() can fail with:

*EBADF*
	_fd_ is not open for writing.

*EINVAL*
	_mode_ is unknown.

*EOPNOTSUPP*
	The morsel is explicit, its store is in a region, or the kernel cannot
	map huge leaves.

*morsel_collapse*() fails as *morsel_set_huge*() does, and:

*EBUSY*
	Some have a frame that is pinned for I/O or lies in a pipe; the rest is
	done.

*EINVAL*
	The range is not within the morsel.

*ENOMEM*
	The machine has no huge frame free, or the cgroup no room.

*ENOSPC*
	The store has no room, or its device no aligned 2 MiB free.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
