morsel_open_interface(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_open_interface, morsel_close_interface - open and close an interface that
takes batches

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_open_interface(int fd,
                     const struct morsel_interface_options *options,
                     uint64_t **vector);
int morsel_close_interface(int interface, uint64_t *vector);
```

# DESCRIPTION
Open an interface to a morsel, explicit or not, and return its descriptor. It
takes batches, and each thread should have its own. \*_vector_ gets its
*MORSEL_VECTOR_ENTRIES* entries, which _<linux/morselfs.h>_ describes. The
interface outlives _fd_ and the descriptor of the backing file. Closing it hands
the free frames that it keeps to the others.

## Types
@quote morsel_interface_options

# RETURN VALUE
On success *morsel_open_interface*() returns a new descriptor, and
*morsel_close_interface*() returns 0.

On failure *morsel_open_interface*() and *morsel_close_interface*() return -1.
Then _errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*EBADF*
	_fd_ is not open for reading and writing, or the backing file is not
	open.

*EINVAL*
	The backing file is of another kind or appends, its offset is 2^62 or
	more, or either is given without *MORSEL_BACKED*.

*EUSERS*
	The morsel has *MORSEL_MAX_INTERFACES*.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
