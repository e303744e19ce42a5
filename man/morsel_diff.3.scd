morsel_diff(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_diff - list the ranges in which two morsels differ

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_diff(int fd, int other, uint64_t *offset,
                struct morsel_range *ranges, unsigned int count);
```

# DESCRIPTION
Store in _ranges_ up to _count_ ranges, in whole pages and in order, where two
morsels have different frames, and return how many. \*_offset_ says where to
start, and is advanced: begin at zero, and call until the result is zero.

Outside the ranges the two are equal, if the shorter one is thought of as ending
in zeroes. Inside them they may be, as no bytes are compared.

## Types
@quote morsel_range

# RETURN VALUE
On success it returns the number of ranges that it stored.

On failure *morsel_diff*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	A descriptor is not open for reading.

*EINVAL*
	\*_offset_ is no multiple of 4096, or _count_ is zero.

*EXDEV*
	The two are in different stores.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
