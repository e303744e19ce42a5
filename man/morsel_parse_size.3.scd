morsel_parse_size(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_parse_size, morsel_format_size - convert a size to and from text

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_parse_size(const char *text, uint64_t *bytes);
char *morsel_format_size(uint64_t bytes,
                         char text[MORSEL_SIZE_TEXT_SIZE]);
```

# DESCRIPTION

## morsel_parse_size()
Read a size as people type it: "4096", "1G", "1.5g", "1 GiB". K and KiB are 1024
and KB is 1000, and so on, in either case and in every locale. A part of a byte
is rounded up.

## morsel_format_size()
Write _bytes_ for people, to one decimal: "512 B", "1.5 GiB". Returns _text_.

# RETURN VALUE
On success *morsel_parse_size*() returns 0.

On failure *morsel_parse_size*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*morsel_parse_size*() can fail with:

*EINVAL*
	_text_ is not a size.

*ERANGE*
	It is negative, or exceeds *MORSEL_MAX_LENGTH*.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
