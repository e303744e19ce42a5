libmorsel(3)
; SPDX-License-Identifier: MIT

# NAME
libmorsel - create, share, attach, snapshot, lend and compose morsels

# LIBRARY
The morsel library (_libmorsel_, _-lmorsel_)

# SYNOPSIS
```
#include <morsel.h>

cc file.c $(pkg-config --cflags --libs morsel)
```

# DESCRIPTION
A morsel is a file descriptor, so *close*(2), *ftruncate*(2), *mmap*(2) and
*SCM_RIGHTS* work on it. The library keeps no state but mappers and the last
error of each thread, and any thread may make any call.

Without the module a morsel is a memfd or a file on tmpfs; see
*morsel_get_backend*() for what works there.

A call that fails returns -1 or *NULL*, sets errno, and leaves a message for
*morsel_last_error*(). Beside the errors of the system calls, there are:

*EMEDIUMTYPE*
	A descriptor or path is not a morsel, or not in a store.

*EINVAL*
	An unknown flag or right, a reserved field that is not zero, or a
	structure whose _size_ is too small.

*E2BIG*
	A structure sets a field that this library lacks.

*EKEYREVOKED*
	A descriptor is a grant that has been revoked.

*EOPNOTSUPP*
	The call takes the module, which is missing; or a grant or a window does
	not take it: see *morsel_grant*() and *morsel_place*().

Pass every structure zeroed, with _size_ set to its sizeof. Structures only ever
grow at the end. Options may be *NULL*, which is the same as all zero.

Rights are *MORSEL_READ*, with or without *MORSEL_WRITE*; grants have two more.
Descriptors close on exec unless *MORSEL_INHERIT* is given.

## Calls
*morsel_version*(3)
	Get the version of libmorsel.

*morsel_last_error*(3)
	Explain why a call of libmorsel failed.

*morsel_get_backend*(3), *morsel_default_backend*(3), *morsel_backend_name*(3)
	Tell morselfs from the fallback on tmpfs.

*morsel_create*(3), *morsel_create_at*(3)
	Create a morsel.

*morsel_open_at*(3)
	Open a morsel by its name.

*morsel_get_id*(3), *morsel_open_id*(3)
	Pass a morsel to another process by an ID.

*morsel_format_id*(3), *morsel_parse_id*(3)
	Convert an ID to and from text.

*morsel_attach*(3), *morsel_detach*(3)
	Map and unmap a morsel.

*morsel_map_heap*(3)
	Map private memory that is cheap to fork.

*morsel_persist*(3)
	Make writes to a persistent morsel durable.

*morsel_populate*(3), *morsel_evict*(3), *morsel_unshare*(3)
	Give a range of a morsel its frames, or free them.

*morsel_set_address*(3)
	Attach a morsel at one address in every process.

*morsel_set_huge*(3), *morsel_collapse*(3)
	Give a morsel huge leaves.

*morsel_list_extents*(3)
	List the runs of adjacent frames in a morsel.

*morsel_snapshot*(3), *morsel_snapshot_at*(3), *morsel_snapshot_mapped*(3)
	Take a copy-on-write snapshot of a morsel.

*morsel_roll_back*(3)
	Give a morsel the contents of a snapshot.

*morsel_diff*(3)
	List the ranges in which two morsels differ.

*morsel_save*(3)
	Write a morsel, or what has changed in it, to a file.

*morsel_load*(3)
	Create a morsel from a file and its increments.

*morsel_set_pool*(3)
	Make a morsel explicit, with a pool of frames.

*morsel_open_interface*(3), *morsel_close_interface*(3)
	Open and close an interface that takes batches.

*morsel_batch*(3), *morsel_prepare_batch*(3)
	Populate, evict, read or write back many pages at once.

*morsel_present*(3), *morsel_attach_tables*(3)
	Find the pages of a morsel that have a frame.

*morsel_grant*(3)
	Lend a morsel so that it can be taken back.

*morsel_revoke*(3), *morsel_lower*(3)
	Take back a grant, or some of its rights.

*morsel_list_grants*(3)
	List the grants of a morsel.

*morsel_place*(3)
	Compose morsels in a window.

*morsel_mapper_open*(3), *morsel_mapper_map*(3), *morsel_mapper_unmap*(3), *morsel_mapper_flush*(3), *morsel_mapper_close*(3)
	Make short-lived mappings cheaply.

*morsel_get_stat*(3), *morsel_get_counters*(3)
	Get the status of a morsel, or the totals of the module.

*morsel_parse_size*(3), *morsel_format_size*(3)
	Convert a size to and from text.

# CONSTANTS
_<morsel.h>_ includes _<linux/morselfs.h>_, which has the rights and the limits.

@quote MORSEL_POPULATE MORSEL_BACKED MORSEL_SYNC MORSEL_LAZY MORSEL_NO_FALLBACK

@quote MORSEL_NO_SNAPSHOT MORSEL_SINCE MORSEL_REPLACE MORSEL_VERBATIM MORSEL_SWEEP

@quote MORSEL_TO_END

@quote MORSEL_ID_TEXT_SIZE MORSEL_SIZE_TEXT_SIZE

# ENVIRONMENT
*MORSEL_BACKEND*
	*morselfs* or *tmpfs*; see *morsel_default_backend*(3). Set-user-ID
	programs ignore it.

# SEE ALSO
*morsel*(1), *mmap*(2), *morselfs*(5), *unix*(7)
