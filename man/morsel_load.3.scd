morsel_load(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_load - create a morsel from a file and its increments

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_load(const char *const *files, size_t count,
                const char *path,
                const struct morsel_load_options *options);
```

# DESCRIPTION
Create a morsel with the bytes and the holes of the first of the _count_ _files_,
which is any regular file. The others are increments from *morsel_save*(3),
oldest first. Each is checked against the contents before and after it.

The morsel gets the name _path_ once it is complete and synced, so a failure
changes nothing. If _path_ is *NULL* it has no name, as in *morsel_create*(3).

*MORSEL_REPLACE*
	Take _path_ from a morsel that has it. Whoever has that one open keeps it.

*MORSEL_VERBATIM*
	Take the bytes of the first file even if they are an increment.

*MORSEL_SWEEP* and _report_ are as in *morsel_save*(3).

## Types
@quote morsel_load_options

# RETURN VALUE
On success it returns a descriptor for reading and writing.

On failure *morsel_load*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EBADMSG*
	A file after the first is cut short, damaged, or no increment.

*EINVAL*
	An increment does not follow the file before it. Or _count_ is zero, a
	file is not regular, or _path_ is one of _files_. Or, without
	*MORSEL_VERBATIM*, the first file or _path_ is an increment.

*EEXIST*
	_path_ exists, and *MORSEL_REPLACE* is not given.

*EBUSY*
	The first file was resized or got a *write*(2) meanwhile.

*ECANCELED*
	_report_ has cancelled it.

*ENOSPC*
	The store has no room for the morsel, beside the one that it replaces.

*EOPNOTSUPP*
	An increment is of a later version, or the store takes no huge mode.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*morsel-load*(1), *libmorsel*(3), *morsel_save*(3), *morsel_set_huge*(3)
