morsel_list_extents(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_list_extents - list the runs of adjacent frames in a morsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_list_extents(int fd, uint64_t *offset,
                        struct morsel_extent *extents,
                        unsigned int count);
```

# DESCRIPTION
Store in _extents_ up to _count_ of the morsel's extents, in order, and return
how many. \*_offset_ says where to start, and is advanced: begin at zero, and
call until the result is zero. An extent that begins before it is cut there.
Every caller gets the same offsets and lengths. They include frames that are
reserved past the end.

## Types
@quote MORSEL_EXTENT_UNKNOWN

@quote morsel_extent

# RETURN VALUE
On success it returns the number of extents that it stored.

On failure *morsel_list_extents*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for reading.

*EINVAL*
	\*_offset_ is no multiple of 4096, or _count_ is zero.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
