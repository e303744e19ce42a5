morsel_get_backend(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_get_backend, morsel_default_backend, morsel_backend_name - tell morselfs
from the fallback on tmpfs

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_get_backend(int fd);
int morsel_default_backend(void);
const char *morsel_backend_name(int backend);
```

# DESCRIPTION

## morsel_get_backend()
Return the back end of a morsel or a directory. On *MORSEL_BACKEND_TMPFS*, which
is a memfd or any tmpfs, each process has its own page tables. A morsel there
can be created, opened, attached, populated, unshared and evicted, and has a
status and present pages. A snapshot or a roll back is a copy, for which writers
must pause, and a diff compares bytes; these and *morsel_present*() move the
file offset for a moment. All else fails with *EOPNOTSUPP*.

## morsel_default_backend()
Return the back end that *morsel_create*() uses: morselfs if this process can
open _/dev/morsel_, and else tmpfs. With *MORSEL_BACKEND*=tmpfs in the
environment the device counts as missing. With *MORSEL_BACKEND*=morselfs every
call has *MORSEL_NO_FALLBACK*.

## morsel_backend_name()
"morselfs" or "tmpfs", or *NULL* for any other number.

## Types
@quote morsel_backend

# RETURN VALUE
On success *morsel_get_backend*() and *morsel_default_backend*() return
*MORSEL_BACKEND_MORSELFS* or *MORSEL_BACKEND_TMPFS*.

On failure *morsel_get_backend*() and *morsel_default_backend*() return -1. Then
_errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_default_backend*() can fail with:

*EINVAL*
	*MORSEL_BACKEND* names neither.

*EOPNOTSUPP*
	It names morselfs, which is missing.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morsel_create*(3), *morsel_present*(3), *morselfs*(5)
