morsel_version(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_version - get the version of libmorsel

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

const char *morsel_version(void);
```

# DESCRIPTION
The version of the library in use, such as "1.2.3".

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
