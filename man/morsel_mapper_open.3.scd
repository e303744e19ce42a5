morsel_mapper_open(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_mapper_open, morsel_mapper_map, morsel_mapper_unmap, morsel_mapper_flush,
morsel_mapper_close - make short-lived mappings cheaply

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

struct morsel_mapper *morsel_mapper_open(
                        const struct morsel_mapper_options *options);
void *morsel_mapper_map(struct morsel_mapper *mapper, int fd,
                        uint32_t rights, uint64_t offset,
                        size_t length);
int morsel_mapper_unmap(struct morsel_mapper *mapper, void *address,
                        size_t length);
int morsel_mapper_flush(struct morsel_mapper *mapper);
void morsel_mapper_close(struct morsel_mapper *mapper);
```

# DESCRIPTION
A mapper makes short-lived mappings without *mmap*(2) or *munmap*(2), as slots
of a private window that it maps once. Threads may share one.

A forked child inherits none of its mappings. There *morsel_mapper_close*()
frees the child's copy, and the other calls fail with *ECHILD*.

## morsel_mapper_map()
Map the pages that hold the _length_ bytes at _offset_ of a morsel, a grant or a
window. The mapping outlives _fd_. An access beyond _rights_, or past the end of
the morsel, raises *SIGBUS*.

## morsel_mapper_unmap() and morsel_mapper_flush()
End one whole mapping. With *MORSEL_LAZY* it is only retired: it stays
accessible and holds its file open until *morsel_mapper_flush*(), or until the
mapper needs its addresses or would exceed one of these bounds. No address is
given out again before that.

@quote MORSEL_MAX_RETIRED MORSEL_MAX_RETIRED_BYTES

## morsel_mapper_close()
End all its mappings too. No other call on it may be under way. _mapper_ may be
*NULL*.

## Types
@quote morsel_mapper_options

# RETURN VALUE
On success *morsel_mapper_open*() returns a new mapper, and
*morsel_mapper_map*() the address of the mapping. *morsel_mapper_unmap*() and
*morsel_mapper_flush*() return 0.

On failure *morsel_mapper_open*() and *morsel_mapper_map*() return *NULL*, and
*morsel_mapper_unmap*() and *morsel_mapper_flush*() return -1. Then _errno_ is
set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_mapper_map*() fails as *morsel_place*() does, and:

*EINVAL*
	_offset_ is no multiple of 4096, or _length_ is zero.

*ENOMEM*
	The live mappings leave no run of addresses that long.

*morsel_mapper_unmap*() and *morsel_mapper_flush*() can fail with:

*EINVAL*
	_address_ and _length_ are not those of a live mapping of _mapper_.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*mmap*(2), *munmap*(2), *libmorsel*(3), *morsel_place*(3), *morselfs*(5)
