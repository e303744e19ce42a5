morsel_set_address(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_set_address - attach a morsel at one address in every process

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_set_address(int fd, uint64_t address);
```

# DESCRIPTION
From now on attach byte 0 at _address_ in every process, or anywhere if it is
zero.

# RETURN VALUE
On success it returns 0.

On failure *morsel_set_address*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for writing.

*EBUSY*
	The morsel is mapped, or has grants.

*EINVAL*
	_address_ is no multiple of *MORSEL_ADDRESS_ALIGN* in user space.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
