morsel_format_id(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_format_id, morsel_parse_id - convert an ID to and from text

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

char *morsel_format_id(const struct morsel_id *id,
                       char text[MORSEL_ID_TEXT_SIZE]);
int morsel_parse_id(const char *text, struct morsel_id *id);
```

# DESCRIPTION

## morsel_format_id()
Write _id_ as 40 hexadecimal digits. Returns _text_.

## morsel_parse_id()
The reverse. Case and surrounding blanks do not matter.

## Types
@quote morsel_id

# RETURN VALUE
On success *morsel_parse_id*() returns 0.

On failure *morsel_parse_id*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*libmorsel*(3), *morselfs*(5)
