morsel_batch(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_batch, morsel_prepare_batch - populate, evict, read or write back many
pages at once

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_batch(int interface, enum morsel_operation operation,
                 uint32_t first, uint32_t count, uint32_t flags);
int morsel_prepare_batch(struct io_uring_sqe *sqe, int interface,
                         enum morsel_operation operation,
                         uint32_t first, uint32_t count,
                         uint32_t flags);
```

# DESCRIPTION

## morsel_batch()
Apply _operation_ to _count_ entries of the vector from _first_ on. Each gets
its own result; returns how many of those are errors. _flags_:
*MORSEL_BATCH_RELEASE*, *MORSEL_BATCH_STRICT*.

## morsel_prepare_batch()
Fill in _sqe_ so that io_uring does the same, with that result in the
completion. Leave its entries alone until then. This keeps user_data and
overwrites the rest, so set *IOSQE_* flags afterwards. It makes no system call,
and fails only with *EINVAL*.

## Types
@quote morsel_operation

# RETURN VALUE
On success *morsel_batch*() returns the number of entries that have an error,
and *morsel_prepare_batch*() returns 0.

On failure *morsel_batch*() and *morsel_prepare_batch*() return -1. Then _errno_
is set, and *morsel_last_error*(3) has a message.

# ERRORS
*morsel_batch*() can fail with:

*EIO*
	With *MORSEL_BATCH_STRICT*: the batch has run, and an entry has an
	error.

*EBADF*
	There is no backing file that is open for the operation.

*EINVAL*
	The operation is unknown, or the entries are not within the vector.

*EMEDIUMTYPE*
	_interface_ is no interface.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
