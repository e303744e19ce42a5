morsel_set_pool(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_set_pool - make a morsel explicit, with a pool of frames

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_set_pool(int fd, uint64_t bytes);
```

# DESCRIPTION
Make an empty morsel that nobody maps explicit, with a pool of _bytes_, rounded
up to whole frames. From then on touching an absent page raises *SIGBUS*, and a
frame that *morsel_batch*() populates may hold what any page of this morsel once
held.

# RETURN VALUE
On success it returns 0.

On failure *morsel_set_pool*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for writing.

*EBUSY*
	The morsel has a frame, a mapping, an interface, a pool or a grant, or
	is in a window.

*EINVAL*
	_bytes_ is zero.

*ENOSPC*
	The store has no room for the pool.

*ENOMEM*
	The machine or the cgroup has none.

*EOPNOTSUPP*
	The store is persistent, or the processor lacks CMPXCHG16B.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morsel_batch*(3), *morselfs*(5)
