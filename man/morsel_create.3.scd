morsel_create(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_create, morsel_create_at - create a morsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_create(uint64_t length,
                  const struct morsel_create_options *options);
int morsel_create_at(int dirfd, const char *path, uint64_t length,
                     const struct morsel_create_options *options);
```

# DESCRIPTION

## morsel_create()
Create a morsel of _length_ zero bytes, and return a descriptor for reading and
writing. It has no name, and lives until its last descriptor and mapping go.
With *MORSEL_CREATE_WINDOW* it is an empty window, for *morsel_place*(). With
*MORSEL_NO_FALLBACK* it is on morselfs, or the call fails with *EOPNOTSUPP*.

## morsel_create_at()
The same with a name: _path_, which is resolved as by *openat*(2). The name
appears only once the morsel is complete, so a failure leaves nothing behind. A
window cannot have one.

## Types
@quote morsel_create_options

# RETURN VALUE
On success both return a new descriptor.

On failure *morsel_create*() and *morsel_create_at*() return -1. Then _errno_ is
set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_create*() can fail with:

*EINVAL*
	A window is given frames, a huge mode, or a _length_ of zero or no
	multiple of 4096.

*EFBIG*
	_length_ exceeds *MORSEL_MAX_LENGTH*.

*ENOSPC*
	The store is full, or the pool too small for *MORSEL_POPULATE*.

*ENOMEM*
	The machine or the cgroup has no room for the pool.

*EOPNOTSUPP*
	Huge leaves are asked for with a pool, or a huge mode in a region.

*morsel_create_at*() can fail with:

*EEXIST*
	_path_ exists.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*openat*(2), *libmorsel*(3), *morsel_place*(3), *morsel_set_address*(3),
*morsel_set_huge*(3), *morsel_set_pool*(3), *morselfs*(5)
