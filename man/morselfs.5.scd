morselfs(5)
; SPDX-License-Identifier: MIT

# NAME
morselfs - a filesystem in memory whose page tables all processes share

# SYNOPSIS
*mount -t morselfs* [*-o* _options_] *none* _directory_

*mount -t morselfs* [*-o* _options_] _device directory_

# DESCRIPTION
A regular file in morselfs, a _morsel_, is a subtree of hardware page tables.
*mmap*(2) with *MAP_SHARED* links that subtree into the process, so a mapping
costs the same at any size, and all processes share the tables. Programs use it
as they would *tmpfs*(5).

A mounted morselfs is a _store_. With the source *none* it is volatile: it lies
in RAM, and ends when it is unmounted. On an NVDIMM in fsdax mode, which
*mkfs.morselfs*(8) has prepared, it is persistent. A source that looks like a
mistyped device is an error. A mount that fails says why in the kernel's log.

A morsel is sparse, and gets a 4 KiB _frame_ for each page that is touched.
*fallocate*(2) populates a range or frees it, and *cp*(1) shares its frames, if
the caller owns it or may write it. *libmorsel*(3) adds unnamed morsels, IDs,
fixed addresses, batches, grants and windows.

# MOUNT OPTIONS
A _size_ or a _count_ is a whole number, which may end in *k*, *m*, *g* or *t*.
A _size_ may also be a share of RAM, as in *50%*. RAM here leaves out
*ZONE_MOVABLE* and CMA.

## Any store
A remount can change these.

*huge=*never*|*within_size*|*always
	When an aligned 2 MiB that is all a hole gets a huge leaf: never, which
	is the default; if it lies within the file, or within the call that
	extends the file; or also if that call only reaches into it.
	*morsel_set_huge*(3) overrides this for one morsel.

*placement=*contiguous*|*none
	Whether adjacent pages are given adjacent frames, as they are by
	default.

*inode64*, *noswap*
	Accepted as by tmpfs, and always so.

## Volatile stores
*size=*_size_
	The limit on frames. The store may also have half as many page tables,
	which only very sparse files need. The default is half of RAM, and 0 is
	no limit. A remount can change it, but not to less than is in use.

*nr_blocks=*_count_
	The same limit, in blocks of 4 KiB.

*nr_inodes=*_count_
	The limit on names; extended attributes count as one for each KiB. The
	default is half the number of pages of RAM, and 0 is no limit. A remount
	can change it.

*mode=*_mode_
	The permissions of the root directory, in octal. The default is 1777.

*uid=*_user_
	The owner of the root directory. The default is whoever mounts.

*gid=*_group_
	Its group, likewise.

*region=*_size_
	Set that much RAM aside when mounting, in pieces as long as can be had,
	and take all frames from there. This is then the size of the store, and
	no remount changes it. It needs *CAP_SYS_ADMIN*, and rules out huge
	leaves.

## Persistent stores
*clear_rate=*_bytes_
	How many bytes of free blocks are cleared in the background each second,
	at most. The default is 256m and the most is 16g. With 0, whoever
	allocates a block clears it.

# MODULE PARAMETERS
*unnamed_mib=*_number_
	The MiB that all unnamed morsels and windows together may take. The
	default is half of RAM. It is fixed when the module is loaded; see
	*modprobe.d*(5).

*linux_flushes=*_bool_
	For tests: leave every TLB flush to Linux, as is done for a process with a
	global ASID. It is slower. The default is off.

# COUNTERS
Each is a file in _/sys/fs/morselfs/_ that holds a total for the machine.
*morsel stat* shows the counters of one morsel.

## What exists now
*morsels*
	Regular files and heaps.

*heaps*
	Processes that have a heap, or have just exited. See *morsel_map_heap*(3).

*frames*
	Pages of data, and pages in pools.

*tables*
	Shared page tables. _/proc/meminfo_ includes those that are in RAM in
	*PageTables*.

*mirror_tables*
	Those that read-only mappings share.

*attachments*
	Entries in processes that link to a shared table.

*cleared_frames*
	Free blocks of persistent stores that are clear.

## Since the module was loaded
*faults*
	Page faults served.

*private_faults*
	Faults that could share no table, and were served with entries of the
	process.

*flushes*
	TLB flushes of one process, after a detach, a copy or a batch.

*late_clears*
	Allocations in persistent stores that had to clear their own block.

# LIMITS
- The module needs x86-64 and Linux 6.12 (from 6.12.85 on), 6.18 (from 6.18.8 on), 7.0 or 7.3.
- A morsel is at most 256 TiB long.
- Frames are never swapped or migrated. Except in a region or on a device, they
  are charged to the memory cgroup of whoever populates them, and count in that
  process's resident set. They do not count for others who use them through
  shared tables.
- Private and executable mappings work, but share no tables. Nor do the ends of
  a mapping that do not fill an aligned 2 MiB.
- *userfaultfd*(2) offers only asynchronous write protection.
- *mincore*(2) reports only what the caller has mapped in, and *cachestat*(2)
  nothing; use *SEEK_DATA*.
- There are no seals, quotas or file handles, and a store is no upper layer for
  overlayfs.

# FILES
_/dev/morsel_
	Creates unnamed morsels, and opens morsels by ID. _<linux/morselfs.h>_
	specifies its ioctls, and those of morsels.

# EXAMPLES
A line of *fstab*(5) for a store of 8 GiB:

```
none  /mnt/morsel  morselfs  size=8g  0  0
```

# SEE ALSO
*morsel*(1), *mmap*(2), *libmorsel*(3), *tmpfs*(5), *fsck.morselfs*(8),
*mkfs.morselfs*(8), *mount*(8)
