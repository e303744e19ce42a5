morsel_map_heap(3)
; SPDX-License-Identifier: MIT

# NAME
morsel_map_heap - map private memory that is cheap to fork

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

void *morsel_map_heap(void *address, size_t length, int prot, int flags);
```

# DESCRIPTION
Map zeroed private memory, as *mmap*(2) does with *MAP_PRIVATE* and
*MAP_ANONYMOUS*. All such mappings of a process lie on one morsel, its _heap_.
*fork*(2) gives the child a snapshot of the heap, and so need not copy a page
table entry for each page.

_prot_ is *PROT_NONE*, or any of *PROT_READ* and *PROT_WRITE*. _flags_ may have
*MAP_FIXED*, *MAP_FIXED_NOREPLACE*, *MAP_NORESERVE* and *MAP_POPULATE*.
*MAP_PRIVATE* and *MAP_ANONYMOUS* are implied, and may be given.

*munmap*(2), *mremap*(2), *mprotect*(2), *MADV_DONTNEED*, *MADV_DONTFORK* and,
from Linux 6.18 on, guard regions work as on anonymous memory. *MADV_FREE* frees
at once. The heap counts in _RssAnon_, and overcommit, *RLIMIT_DATA* and the
memory cgroup limit it. The size of a store does not.

Linux tells the module nothing of *MADV_FREE* and *MADV_GUARD_INSTALL*. So the
library defines *madvise*(), which discards a heap's pages for those two, and
passes all else to the C library. Both need _/proc_ and a free descriptor, or fail
with *EINVAL*. Code calls it if it is linked with _-lmorsel_ before any _-lc_. A
shared object that embeds _libmorsel.a_ needs _-Wl,--exclude-libs,libmorsel.a_.

A mapping of 2 MiB or more starts at a multiple of 2 MiB, unless its address is
given. Each mapping adds to the time of *fork*(2), and so does each page outside
an aligned 2 MiB. So make few, and give them lengths that are multiples of that.

# RETURN VALUE
On success *morsel_map_heap*() returns the address of the mapping. On failure it
returns *NULL*, not *MAP_FAILED*. Then _errno_ is set, and
*morsel_last_error*(3) has a message.

# ERRORS
*EEXIST*
	*MAP_FIXED_NOREPLACE* is given, and the addresses are taken.

*EINVAL*
	_length_ is zero, _prot_ or _flags_ has another bit, or a fixed _address_
	is *NULL* or misaligned.

*ENOMEM*
	Anonymous memory would be refused too, or the mapping would pass address
	256 TiB.

*EOPNOTSUPP*
	The module is missing, or is built without heaps. The call never gives
	ordinary memory instead.

*libmorsel*(3) lists the errors that any call can have.

# CAVEATS
A heap cannot swap, and has no huge pages. *MADV_WIPEONFORK* and
*userfaultfd*(2) fail on it. Adjacent mappings from separate calls do not merge.
_/proc/PID/maps_ shows each as a shared mapping of _/dev/morsel_.

Where advice bypasses the library's *madvise*(), as with *syscall*(2) or
*process_madvise*(2), *MADV_FREE* fails with *EINVAL*. And *MADV_GUARD_INSTALL*
must then be followed by *MADV_DONTNEED*, or the old data may show again once
the guard is removed.

If there is no memory for the snapshot, *fork*(2) succeeds, and the child gets
*SIGBUS* when it uses the heap.

# SEE ALSO
*morsel-run*(1), *fork*(2), *mmap*(2), *libmorsel*(3)
