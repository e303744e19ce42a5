morsel_save(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_save - write a morsel, or what has changed in it, to a file

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

int morsel_save(int fd, const char *file,
                const struct morsel_save_options *options);
```

# DESCRIPTION
Give the ordinary file _file_ the bytes and the holes that _fd_ has at one
instant. The call reads from a snapshot, so it takes the rights of
*morsel_snapshot*(3). On tmpfs that is a copy, for which writers must pause.

It writes a new file, syncs it, and only then gives it the name, so a failure
leaves the old one whole. A symbolic link is followed. The new file has the mode
and ACL of the one that it replaces, and its owner and group where the caller may
give them. Otherwise it has the mode of _fd_, less the umask.

*MORSEL_NO_SNAPSHOT*
	Read _fd_ itself, to which nothing may write meanwhile.

*MORSEL_SINCE*
	Write an increment for *morsel_load*(3): the pages in which _fd_ differs
	from _since_, an earlier snapshot or the file of a full save. Nothing may
	write to _since_ meanwhile.

*MORSEL_SWEEP*
	Fork a process that, if the caller is killed, removes the new file's
	temporary name, _.morsel-\*_. The file has that name for a moment, or
	throughout on a filesystem without *O_TMPFILE*.

An increment names its base by a digest, for which the call reads all the data
of both sides. On morselfs it leaves the digest on each, as the attribute
_user.morsel.digest_. A later call whose base has that reads only the pages that
the two do not share. The attribute holds until the morsel's _st_ctime_ moves,
as it also does in a rename, or the machine reboots.

Unless it is *NULL*, _report_ is called before the first read, and then at least
for each MiB. If it returns anything but zero, the call is cancelled.

## Types
@quote morsel_save_options

@quote morsel_progress

# RETURN VALUE
On success it returns 0.

On failure *morsel_save*() returns -1. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
It fails as *morsel_snapshot*(3) and *write*(2) do, and:

*EBUSY*
	What it reads was resized or got a *write*(2) meanwhile.

*ECANCELED*
	_report_ has cancelled it.

*EEXIST*
	With *MORSEL_SINCE*, the chain may need _file_: it is the increment before
	this one, or is neither an increment nor empty.

*EINVAL*
	_file_ is no regular file, or is _fd_ or _since_; or _since_ is an
	increment.

*libmorsel*(3) lists the errors that any call can have.

# SEE ALSO
*morsel-save*(1), *libmorsel*(3), *morsel_load*(3), *morsel_snapshot*(3)
