morsel_present(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_present, morsel_attach_tables - find the pages of a morsel that have a
frame

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_present(int fd, uint64_t first, uint64_t count,
                   uint8_t *bitmap);
const volatile uint64_t *morsel_attach_tables(int fd,
                                              size_t *length);
```

# DESCRIPTION

## morsel_present()
Say which of the _count_ pages from _first_ on have a frame: page _first_ + i is
bit i % 8 of _bitmap_[i / 8]. Pages past the end of the morsel have none.

## morsel_attach_tables()
Map the morsel's leaf tables read-only: one entry for each page, which has
*MORSEL_TABLE_PRESENT* set while the page has a frame. Stores in _length_,
unless that is *NULL*, the bytes to pass to *morsel_detach*(): eight for each
page. Reading an entry allocates its table, and raises *SIGBUS* if the store has
no room for that.

@quote MORSEL_TABLE_PRESENT

# RETURN VALUE
On success *morsel_present*() returns 0, and *morsel_attach_tables*() the
address of the entry for page 0.

On failure *morsel_present*() returns -1, and *morsel_attach_tables*() returns
*NULL*. Then _errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_present*() can fail with:

*EACCES*
	_fd_ is a grant that lacks some of the pages.

*EBADF*
	_fd_ is not open for reading.

*EINVAL*
	The pages reach beyond *MORSEL_MAX_LENGTH*.

*morsel_attach_tables*() can fail with:

*EBADF*
	_fd_ is not open for reading.

*EINVAL*
	The morsel is empty.

*EPERM*
	Entries show physical addresses, and the caller lacks *CAP_SYS_ADMIN*.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*tUINT64_C*(1), *libmorsel*(3), *morsel_detach*(3), *morselfs*(5)
