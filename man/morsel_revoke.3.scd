morsel_revoke(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_revoke, morsel_lower - take back a grant, or some of its rights

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_revoke(int fd, int grant, uint32_t flags);
int morsel_lower(int fd, int grant, uint32_t keep, uint32_t flags);
```

# DESCRIPTION
End _grant_ and all below it, in every process: an access raises *SIGBUS*, and a
call fails with *EKEYREVOKED*. _fd_ is the morsel, or a grant above _grant_.
*morsel_lower*() takes only the rights that are not in _keep_, and leaves
mappings in place.

Frames that are pinned for I/O or lie in a pipe stay within their holder's
reach. The flag *MORSEL_REVOKE_COPY* replaces them by copies, which cuts off all
such I/O, whoever started it.

*ENOMEM*,
	*ENOSPC*, *EIO* the same, and one of them could not be copied.

# RETURN VALUE
On success both return 0.

On failure *morsel_revoke*() and *morsel_lower*() return -1. Then _errno_ is
set, and *morsel_last_error*(3) has a message.

# ERRORS
*EBUSY*
	The rights are gone, but there are such frames; call again to look
	again.

*EACCES*
	_fd_ lacks *MORSEL_WRITE*, and _grant_ has it or copies are asked for.

*EINVAL*
	_grant_ is no grant, or _keep_ has rights but not *MORSEL_READ*.

*EPERM*
	_grant_ is not below _fd_.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
