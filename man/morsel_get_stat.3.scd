morsel_get_stat(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_get_stat, morsel_get_counters - get the status of a morsel, or the totals
of the module

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_get_stat(int fd, struct morsel_stat *stat);
int morsel_get_counters(struct morsel_counters *counters);
```

# DESCRIPTION
Both set _size_ to the number of bytes that they filled in.

## Types
@quote morsel_counters

@quote morsel_stat

# RETURN VALUE
On success both return 0.

On failure *morsel_get_stat*() and *morsel_get_counters*() return -1. Then
_errno_ is set, and *morsel_last_error*(3) has a message.

# ERRORS
*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
