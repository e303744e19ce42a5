morsel_list_grants(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_list_grants - list the grants of a morsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int64_t morsel_list_grants(int fd, struct morsel_grant_info *grants,
                           size_t count);
```

# DESCRIPTION
Describe up to _count_ of the live grants below _fd_, each before those below
it. Returns how many there are, which may be more.

## Types
@quote morsel_grant_info

# RETURN VALUE
On success it returns the number of live grants, which may exceed _count_.

On failure *morsel_list_grants*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for reading.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
