morsel_populate(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_populate, morsel_evict, morsel_unshare - give a range of a morsel its
frames, or free them

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_populate(int fd, uint64_t offset, uint64_t length);
int morsel_evict(int fd, uint64_t offset, uint64_t length);
int morsel_unshare(int fd, uint64_t offset, uint64_t length);
```

# DESCRIPTION

## morsel_populate() and morsel_evict()
Give every hole in a range a frame, so that no access to it can fail for want of
one; or free its frames, after which it reads as zero in every process. Neither
call changes the length of the morsel.

## morsel_unshare()
As *morsel_populate*(), and also copy now the frames that the range shares with
snapshots, so that no write to it has to.

# RETURN VALUE
On success they return 0.

On failure *morsel_populate*(), *morsel_evict*() and *morsel_unshare*()
return -1. Then _errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_populate*() and *morsel_evict*() can fail with:

*EACCES*
	_fd_ is a grant that lacks part of the range, or has been lowered.

*EBADF*
	_fd_ is not open for writing.

*EINVAL*
	The range is not within the morsel.

*ENOSPC*
	The store, or the pool of an explicit morsel, has no room for the range.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
