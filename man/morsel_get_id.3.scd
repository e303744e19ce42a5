morsel_get_id(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_get_id, morsel_open_id - pass a morsel to another process by an ID

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_get_id(int fd, uint32_t rights, struct morsel_id *id);
int morsel_open_id(const struct morsel_id *id, uint32_t rights,
                   uint32_t flags);
```

# DESCRIPTION

## morsel_get_id()
Get the ID that opens the morsel with _rights_. Keep it as secret as the data.

## morsel_open_id()
Open with _rights_, or with all those of the ID if that is zero. _flags_:
*MORSEL_INHERIT*.

## Types
@quote morsel_id

# RETURN VALUE
On success *morsel_get_id*() returns 0, and *morsel_open_id*() a new descriptor.

On failure *morsel_get_id*() and *morsel_open_id*() return -1. Then _errno_ is
set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_get_id*() can fail with:

*EACCES*
	_fd_ lacks one of _rights_.

*morsel_open_id*() can fail with:

*ENOENT*
	No morsel has this ID.

*EACCES*
	The ID lacks one of _rights_.

*EKEYREVOKED*
	It is that of a revoked grant, which someone still has open.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
