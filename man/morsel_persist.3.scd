morsel_persist(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_persist - make writes to a persistent morsel durable

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

void morsel_persist(const void *address, size_t length);
```

# DESCRIPTION
Make what this thread has written to a range durable, before anything that it
writes later. The range must be attached with *MORSEL_SYNC*; other readable
memory is flushed to no effect. It need not be aligned. This makes no system
call, and cannot fail.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
