morsel_last_error(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_last_error - explain why a call of libmorsel failed

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

const char *morsel_last_error(void);
```

# DESCRIPTION
What this thread's last failed call was about, why it failed and what to do. It
is empty before the first failure. It quotes paths as they were given, so escape
it before it goes to a terminal.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
