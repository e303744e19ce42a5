morsel_place(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_place - compose morsels in a window

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_place(int window,
                 const struct morsel_placement *placements,
                 size_t count, size_t *done);
```

# DESCRIPTION
Fill, replace or empty slots of a window, in order; _<linux/morselfs.h>_
describes a placement. All who map the window see each *MORSEL_MAX_PLACEMENTS*
of them at once. If one fails, those before it stay. \*_done_, unless that is
*NULL*, gets their number.

A window can be attached and placed, and has IDs and a status.

## Types
@quote morsel_placement

# RETURN VALUE
On success it returns 0.

On failure *morsel_place*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EACCES*
	A member lacks one of the rights of its slot.

*EBADF*
	_window_ is not open for writing, or a member is not open.

*EBUSY*
	A range has part of a slot in it.

*EINVAL*
	A placement is misaligned or empty, or has invalid rights.

*ELOOP*
	A window would hold itself, or more than *MORSEL_MAX_WINDOW_DEPTH* would
	nest.

*EMLINK*
	A window would be in more than *MORSEL_MAX_WINDOW_USES* slots, or hold
	more windows.

*ERANGE*
	A range leaves the window, or reaches beyond *MORSEL_MAX_LENGTH* in its
	member.

*EOPNOTSUPP*
	_window_ is no window.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
