morsel_open_at(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_open_at - open a morsel by its name

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_open_at(int dirfd, const char *path, uint32_t rights,
                   uint32_t flags);
```

# DESCRIPTION
Open the morsel at _path_, and nothing but a morsel. _flags_: *MORSEL_INHERIT*,
*MORSEL_NO_FALLBACK*.

# RETURN VALUE
On success it returns a new descriptor.

On failure *morsel_open_at*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
