morsel_grant(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_grant - lend a morsel so that it can be taken back

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_grant(int fd, uint32_t rights,
                 const struct morsel_grant_options *options);
```

# DESCRIPTION
Return the descriptor of a new grant: access to a morsel or a grant, or to a
range of it, that can be taken back. _rights_ are *MORSEL_READ* with any of
*MORSEL_WRITE*, *MORSEL_GRANT* and *MORSEL_SNAPSHOT*. Pass it on by *SCM_RIGHTS*
or as an ID, and keep both it and _fd_ open: revoking takes the two, and closing
revokes nothing.

A grant keeps the morsel's offsets. Within its rights and its range it can be
attached, populated, evicted, snapshotted, placed and granted on, and has IDs, a
status and present pages.

## Types
@quote morsel_grant_options

# RETURN VALUE
On success it returns a new descriptor.

On failure *morsel_grant*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EACCES*
	_fd_ lacks *MORSEL_GRANT*, one of _rights_, or part of the range.

*EINVAL*
	The range is misaligned, or reaches beyond *MORSEL_MAX_LENGTH*.

*ELOOP*
	The grant would be below *MORSEL_MAX_GRANT_DEPTH* others.

*EUSERS*
	The topmost grant above it has *MORSEL_MAX_SUBGRANTS* below it.

*ENOSPC*
	There are too many unnamed morsels, as which grants count.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
