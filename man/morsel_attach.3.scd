morsel_attach(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_attach, morsel_detach - map and unmap a morsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

void *morsel_attach(int fd, uint32_t rights,
                    const struct morsel_attach_options *options,
                    size_t *length);
int morsel_detach(void *address, size_t length);
```

# DESCRIPTION
Map the morsel, shared, and store in _length_, unless that is *NULL*, how many
bytes were mapped. The mapping outlives _fd_. Without a range in _options_, a
grant is mapped from its first byte, the _start_ of *morsel_get_stat*().

With *MORSEL_SYNC*, which is *mmap*(2)'s *MAP_SYNC*, *morsel_persist*() alone
makes what is written to a persistent morsel durable.

## Types
@quote morsel_attach_options

# RETURN VALUE
On success *morsel_attach*() returns the address of the mapping.
*morsel_detach*() ends the mapping that has this _address_ and _length_, and
returns 0.

On failure *morsel_attach*() returns *NULL*, and *morsel_detach*() returns -1.
Then _errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_attach*() can fail with:

*EACCES*
	_fd_ lacks one of _rights_, or is a grant that lacks part of the range.

*EEXIST*
	The morsel has a fixed address, which is taken in this process.

*EINVAL*
	The range is empty, misaligned, or not within the morsel.

*EOPNOTSUPP*
	*MORSEL_SYNC* is given, and the store is volatile.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*mmap*(2), *libmorsel*(3), *morsel_get_stat*(3), *morsel_persist*(3),
*morselfs*(5)
