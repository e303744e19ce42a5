# SPDX-License-Identifier: MIT
"""Morsels and grants: making them, and all that they do."""

from __future__ import annotations

import ctypes
import dataclasses
import errno
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from . import _interrupt, _mapping
from . import _library as lib
from ._batch import Interface
from ._descriptor import Descriptor
from ._errors import BusyError, ClosedError, unsigned
from ._types import Backend, GrantInfo, Huge, Range, Rights, Stat

if TYPE_CHECKING:
    from _typeshed import FileDescriptorLike, StrOrBytesPath
    from numpy.typing import DTypeLike, NDArray

DIFF_RANGES = 256


def _access(writable: bool) -> Rights:
    return Rights.READ | Rights.WRITE if writable else Rights.READ


def _rights(rights: Rights) -> int:
    return unsigned("the mask of rights", rights, least=1, most=sum(Rights))


def _mode(mode: int) -> int:
    return unsigned("the mode", mode, least=1, most=0o7777)


def _huge(huge: Huge | str | None) -> int:
    """It takes the spellings that the command takes."""
    if huge is None:
        return 0
    name = str(huge).strip().lower().replace("-", "_")
    if name not in list(Huge):
        raise OSError(errno.EINVAL, f"huge is {huge!r}; give 'never', 'within_size' or 'always'")
    return list(Huge).index(Huge(name)) + 1


def _length(length: int | None, least: int = 0) -> int:
    """In options the library takes zero for "to the end", so those give a `least` of 1."""
    return lib.TO_END if length is None else unsigned("the length", length, least=least)


def _fileno(file: FileDescriptorLike) -> int:
    fd = file if isinstance(file, int) else file.fileno()
    return unsigned("the descriptor", fd, most=2**31 - 1)


class Morsel:
    """An open morsel or grant, from create(), open(), open_id() or from_fd().

    Offsets and lengths are in bytes, and a length of None reaches to the end. It pickles as a
    handle. Any thread may make any call.
    """

    def __init__(self, descriptor: Descriptor) -> None:
        self._descriptor: Descriptor | None = descriptor

    def _open(self) -> Descriptor:
        descriptor = self._descriptor
        if descriptor is None:
            raise ClosedError(errno.EBADF, "morsel: it is closed; use it before close()")
        return descriptor

    def _check_unmapped(self, action: str) -> None:
        descriptor = self._descriptor
        if descriptor and _mapping.in_use(descriptor):
            raise BusyError(
                errno.EBUSY,
                f"descriptor {descriptor.fd}: cannot {action} it while a view, an array, a tensor"
                " or an Arrow buffer of it is alive; release or delete them, and their slices",
            )

    def close(self) -> None:
        """Raises BusyError, and stays open, while a view, array, tensor or buffer is alive."""
        self._check_unmapped("close")
        self._descriptor = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            self.close()
        # A BusyError would hide that exception. The memory goes with the last view.
        self._descriptor = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Morsel, (self._open(),)

    def __repr__(self) -> str:
        descriptor = self._descriptor
        return f"<morselfs.Morsel {f'fd={descriptor.fd}' if descriptor else 'closed'}>"

    @property
    def closed(self) -> bool:
        return self._descriptor is None

    def fileno(self) -> int:
        return self._open().fd

    @property
    def backend(self) -> Backend:
        return Backend(lib.backend_name(lib.get_backend(self._open())))

    @property
    def length(self) -> int:
        """That of a grant is the offset at which it ends."""
        return self.stat().length

    @property
    def rights(self) -> Rights:
        return self.stat().rights

    @property
    def huge(self) -> Huge | None:
        """The mode that is in effect. None on tmpfs."""
        stat = lib.Stat()
        lib.get_stat(self._open(), stat)
        return dict(enumerate(Huge, 1)).get(stat.huge)

    def stat(self) -> Stat:
        stat = lib.Stat()
        lib.get_stat(self._open(), stat)
        fields = {field.name: getattr(stat, field.name) for field in dataclasses.fields(Stat)}
        fields["rights"] = Rights(stat.rights)
        return Stat(**fields)

    def resize(self, length: int) -> None:
        """Shrinking raises BusyError as close() does. Other processes' views are not checked."""
        descriptor = self._open()
        if unsigned("the length", length, most=lib.MAX_LENGTH) < self.length:
            self._check_unmapped("shrink")
        if Rights.WRITE not in self.rights:
            raise OSError(
                errno.EBADF, f"descriptor {descriptor.fd}: not open for writing; open it writable"
            )
        os.ftruncate(descriptor.fd, length)

    def read_only(self) -> Morsel:
        """Open it again, for reading. To restrain a process that you do not trust, use grant()."""
        descriptor = self._open()
        return open(f"/proc/self/fd/{descriptor.fd}", writable=False)

    def id(self, *, writable: bool = False) -> str:
        """The text for open_id(). Keep it as secret as the data."""
        binary = ctypes.create_string_buffer(lib.ID_SIZE)
        text = ctypes.create_string_buffer(lib.ID_TEXT_SIZE)
        lib.get_id(self._open(), _access(writable), binary)
        lib.format_id(binary, text)
        return text.value.decode()

    def map(
        self, offset: int | None = None, length: int | None = None, *, writable: bool | None = None
    ) -> memoryview:
        """A view of a range, which need not be aligned. By default all of it, with all its rights.

        The memory stays mapped until the view and all that was made from it are gone.
        """
        return _mapping.view(self._open(), offset, length, writable)

    def array(
        self,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = "uint8",
        *,
        offset: int | None = None,
        writable: bool | None = None,
    ) -> NDArray[Any]:
        """A numpy array on the memory; without a shape, of as many items as fit.

        It pickles as a handle, and so do its slices and other views.
        """
        from . import _array

        return _array.make(self._open(), shape, dtype, offset, writable)

    def tensor(
        self,
        shape: int | Sequence[int] | None = None,
        dtype: Any = "uint8",
        *,
        offset: int | None = None,
        writable: bool | None = None,
    ) -> Any:
        """As array(), but a torch.Tensor. `dtype` is a torch.dtype, or the name of one.

        torch has no read-only tensors. If this one is not to write the morsel, what it writes goes
        to this process's own copies of the pages. multiprocessing passes it as a handle.
        """
        from . import _tensor

        return _tensor.make(self._open(), shape, dtype, offset, writable)

    def arrow_buffer(
        self, offset: int | None = None, length: int | None = None, *, writable: bool | None = None
    ) -> Any:
        """As map(), but a pyarrow.Buffer."""
        import pyarrow

        return pyarrow.py_buffer(self.map(offset, length, writable=writable))

    def populate(self, offset: int = 0, length: int | None = None) -> None:
        """Give every hole in a range a frame, so that no access can fail for want of one."""
        lib.populate(self._open(), unsigned("the offset", offset), _length(length))

    def evict(self, offset: int = 0, length: int | None = None) -> None:
        """Free the frames of a range, which then reads as zero in every process."""
        lib.evict(self._open(), unsigned("the offset", offset), _length(length))

    def unshare(self, offset: int = 0, length: int | None = None) -> None:
        """As populate(), and copy now the frames that the range shares with snapshots."""
        lib.unshare(self._open(), unsigned("the offset", offset), _length(length))

    def present(self, page: int, pages: int) -> list[bool]:
        """Which of `pages` pages, from number `page` on, have a frame."""
        pages = unsigned("the number of pages", pages, most=1 << 28)
        bitmap = (ctypes.c_uint8 * ((pages + 7) // 8))()
        lib.present(self._open(), unsigned("the page", page), pages, bitmap)
        return [bool(bitmap[index // 8] >> index % 8 & 1) for index in range(pages)]

    def snapshot(
        self,
        offset: int = 0,
        length: int | None = None,
        *,
        path: StrOrBytesPath | None = None,
        mode: int = 0o600,
    ) -> Morsel:
        """A new morsel with what a range of whole pages holds now.

        On tmpfs, and for someone who may only read the morsel, it is a copy, during which writers
        must pause.
        """
        options = lib.SnapshotOptions(
            offset=unsigned("the offset", offset), length=_length(length, 1), mode=_mode(mode)
        )
        if path is None:
            return _adopt(lib.snapshot(self._open(), options))
        return _adopt(lib.snapshot_at(self._open(), lib.AT_FDCWD, lib.string(path), options))

    def roll_back(self, snapshot: Morsel) -> None:
        """Take the contents and the length of `snapshot`. Views stay, unless this would shrink."""
        if snapshot.length < self.length:
            self._check_unmapped("shrink")
        lib.roll_back(self._open(), snapshot._open())

    def diff(self, other: Morsel) -> list[Range]:
        """Ranges of whole pages, in order, outside which the two are equal."""
        ours, theirs = self._open(), other._open()
        offset, part = ctypes.c_uint64(), (lib.Range * DIFF_RANGES)()
        ranges: list[Range] = []
        while count := lib.diff(ours, theirs, offset, part, len(part)):
            ranges += (Range(found.offset, found.length) for found in part[:count])
        return ranges

    def save(
        self,
        file: StrOrBytesPath,
        *,
        since: Morsel | StrOrBytesPath | None = None,
        snapshot: bool = True,
    ) -> None:
        """Write what it holds at one instant to an ordinary file, which keeps its holes.

        The file is replaced only once all is on the disk. With `since`, an earlier snapshot or the
        file of a full save, it is an increment that has only the changes. Without `snapshot` the
        morsel itself is read, and nothing may write to it meanwhile.
        """
        if since is None or isinstance(since, Morsel):
            base = None if since is None else since._open()
        else:
            path = os.fsdecode(lib.string(since))
            base = Descriptor(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        options = lib.SaveOptions(flags=0 if snapshot else lib.NO_SNAPSHOT)
        if base:
            options.flags, options.since = options.flags | lib.SINCE, base.fd
        with _interrupt.interruptible(options):
            lib.save(self._open(), lib.string(file), options)

    def grant(
        self, rights: Rights = Rights.READ, offset: int = 0, length: int | None = None
    ) -> Morsel:
        """Access to a range of whole pages that can be taken back. It keeps the morsel's offsets.

        Keep it open, because revoke() takes it. Closing it revokes nothing.
        """
        options = lib.GrantOptions(offset=unsigned("the offset", offset), length=_length(length, 1))
        return _adopt(lib.grant(self._open(), _rights(rights), options))

    def revoke(self, grant: Morsel, *, copy: bool = False) -> None:
        """End a grant in every process: its calls fail, and touching its views raises SIGBUS.

        After EBUSY it has ended, but I/O still holds frames. `copy` cuts all such I/O off.
        """
        lib.revoke(self._open(), grant._open(), lib.REVOKE_COPY if copy else 0)

    def lower(self, grant: Morsel, keep: Rights, *, copy: bool = False) -> None:
        """As revoke(), but leave the grant the rights in `keep`."""
        lib.lower(self._open(), grant._open(), _rights(keep), lib.REVOKE_COPY if copy else 0)

    def grants(self) -> list[GrantInfo]:
        """The live grants below it, each before those below that one."""
        found = (lib.GrantInfo * 0)()
        while (count := lib.list_grants(self._open(), found, len(found))) > len(found):
            found = (lib.GrantInfo * count)()
        return [
            GrantInfo(info.number, info.start, info.length or None, Rights(info.rights), info.depth)
            for info in found[:count]
        ]

    def interface(
        self, backing: FileDescriptorLike | None = None, backing_offset: int = 0
    ) -> Interface:
        """Open an interface for batches. Page 0 lies at `backing_offset` of the backing file."""
        options = lib.InterfaceOptions(backing_offset=unsigned("the offset", backing_offset))
        if backing is not None:
            options.flags, options.backing = lib.BACKED, _fileno(backing)
        return Interface(self._open(), options)


def _adopt(fd: int) -> Morsel:
    return Morsel(Descriptor(fd))


def default_backend() -> Backend:
    """The back end of a morsel that is created without a path. $MORSEL_BACKEND overrides it."""
    return Backend(lib.backend_name(lib.default_backend()))


def create(
    length: int,
    *,
    path: StrOrBytesPath | None = None,
    mode: int = 0o600,
    populate: bool = False,
    huge: Huge | str | None = None,
    pool: int = 0,
    fallback: bool = True,
) -> Morsel:
    """Create a morsel of `length` zero bytes. Without a path it lasts as long as anyone holds it.

    `huge` says when it gets huge leaves: "never", "within_size", "always", or as its store does.
    A `pool` of bytes makes it explicit. Without `fallback` it is on morselfs, or the call fails.
    """
    length = unsigned("the length", length)
    options = lib.CreateOptions(
        flags=(lib.POPULATE if populate else 0) | (0 if fallback else lib.NO_FALLBACK),
        mode=_mode(mode),
        huge=_huge(huge),
        pool=unsigned("the pool", pool),
    )
    if path is None:
        return _adopt(lib.create(length, options))
    return _adopt(lib.create_at(lib.AT_FDCWD, lib.string(path), length, options))


def load(
    file: StrOrBytesPath,
    *increments: StrOrBytesPath,
    path: StrOrBytesPath | None = None,
    replace: bool = False,
    mode: int | None = None,
    huge: Huge | str | None = None,
    verbatim: bool = False,
    fallback: bool = True,
) -> Morsel:
    """Create a morsel from an ordinary file and the increments that follow it, oldest first.

    It appears complete or not at all: a wrong or damaged chain is refused. With `replace` it takes
    `path`, and by default the permissions, from a morsel that has it. With `verbatim` it takes the
    bytes of `file` even if they are an increment. The rest is as in create().
    """
    files = (ctypes.c_char_p * (1 + len(increments)))(*map(lib.string, (file, *increments)))
    options = lib.LoadOptions(
        flags=(lib.REPLACE if replace else 0)
        | (lib.VERBATIM if verbatim else 0)
        | (0 if fallback else lib.NO_FALLBACK),
        mode=0 if mode is None else _mode(mode),
        huge=_huge(huge),
    )
    name = None if path is None else lib.string(path)
    with _interrupt.interruptible(options):
        return _adopt(lib.load(files, len(files), name, options))


def open(path: StrOrBytesPath, *, writable: bool = False, fallback: bool = True) -> Morsel:
    """Open a file of a store or, with `fallback`, of a tmpfs."""
    flags = 0 if fallback else lib.NO_FALLBACK
    return _adopt(lib.open_at(lib.AT_FDCWD, lib.string(path), _access(writable), flags))


def open_id(id: str) -> Morsel:
    """Open what Morsel.id() or `morsel id` named, with the rights of the ID."""
    binary = ctypes.create_string_buffer(lib.ID_SIZE)
    lib.parse_id(lib.string(id), binary)
    return _adopt(lib.open_id(binary, 0, 0))


def from_fd(file: FileDescriptorLike) -> Morsel:
    """Open the morsel that a descriptor refers to. The descriptor stays the caller's to close."""
    fd = _fileno(file)
    lib.get_stat(fd, lib.Stat())
    return _adopt(os.dup(fd))
