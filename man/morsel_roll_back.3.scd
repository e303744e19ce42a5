morsel_roll_back(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_roll_back - give a morsel the contents of a snapshot

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_roll_back(int fd, int snapshot);
```

# DESCRIPTION
Give _fd_ the contents and the length of _snapshot_, which may be any morsel of
its store, and which is left as it is. For all who map _fd_, the part that stays
changes at one instant and is never out of reach. Nobody may resize either
morsel meanwhile.

A length that is no multiple of 4096 has to be cut first. If the rest then
fails, _fd_ stays shortened; calling again completes the work.

# RETURN VALUE
On success it returns 0.

On failure *morsel_roll_back*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for writing in place, or _snapshot_ for reading.

*ENOSPC*
	The store has no room for the tables, for the last frame, or for copies
	of what has been reserved.

*EXDEV*
	The two are in different stores.

*EOPNOTSUPP*
	Either is explicit.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
