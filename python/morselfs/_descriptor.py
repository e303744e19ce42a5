# SPDX-License-Identifier: MIT
"""File descriptors that close with their last reference, and pickle as handles.

A call holds a reference for as long as it runs, so no other thread can close the descriptor under
it and have the number reused. That takes no lock, which a fork could leave held.

A handle is the address of a socket in the process that pickled, and a secret. A thread there
answers the secret with the descriptor itself, so the receiver has the same rights and no more.
"""

import contextlib
import errno
import functools
import os
import socket
import threading
import weakref
from collections.abc import Callable
from multiprocessing import parent_process, util
from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import _keeper
from ._keeper import ANSWER_SECONDS
from ._keeper_main import DELIVER, KEEP, answer, capacity

SECRET_SIZE = 16
LINGER_SECONDS = 0.5

# The sender's address, the secret, and the device and inode of the file.
Handle = tuple[bytes, bytes, tuple[int, int]]


class Descriptor:
    """Owns `fd`. ctypes takes it for an int."""

    def __init__(self, fd: int) -> None:
        self.fd = self._as_parameter_ = fd
        self.secret = os.urandom(SECRET_SIZE)
        self.mappings: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.sources: tuple[Source, Source] | None = None
        # At exit the kernel closes it; until then other exit handlers may need it.
        weakref.finalize(self, os.close, fd).atexit = False  # type: ignore[misc]

    def fileno(self) -> int:
        return self.fd

    def open(self) -> "Descriptor":
        """It is a source of itself."""
        return self

    def identity(self) -> tuple[int, int]:
        status = os.fstat(self.fd)
        return status.st_dev, status.st_ino

    def __reduce__(self) -> tuple[Any, ...]:
        return fetch, offer(self)


class Source:
    """Makes the descriptor for a handle only when that is loaded."""

    def __init__(self, open: Callable[[], Descriptor]) -> None:
        self.open = open
        self.secret = os.urandom(SECRET_SIZE)


def offer(source: Descriptor | Source) -> Handle:
    """Nobody knows how often a plain pickle is loaded, so its handle keeps nothing alive."""
    _sender.offered[source.secret] = source
    return _sender.address(), source.secret, source.open().identity()


def hold(source: Descriptor | Source, holder: object = None) -> Handle:
    """What multiprocessing pickles is loaded once. Keep `source` and `holder` until then."""
    handle = _sender.address(), os.urandom(SECRET_SIZE), source.open().identity()
    _sender.held[handle[1]] = source, holder
    return handle


class _Sender:
    """This process's end of its handles. The thread starts with the first."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.socket: socket.socket | None = None
        self.offered: weakref.WeakValueDictionary[bytes, Descriptor | Source]
        self.offered = weakref.WeakValueDictionary()
        self.held: dict[bytes, tuple[Descriptor | Source, object]] = {}
        self.stop = os.urandom(SECRET_SIZE)

    def address(self) -> bytes:
        with self.changed:
            if self.socket is None:
                server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
                server.settimeout(None)
                server.bind(f"\0morselfs-handles-{os.urandom(8).hex()}")
                self.thread = threading.Thread(
                    target=self._serve, args=(server,), name="morselfs-handles", daemon=True
                )
                self.thread.start()
                self.socket = server
            address: bytes = self.socket.getsockname()
            return address

    def _serve(self, server: socket.socket) -> None:
        secret = None
        while secret != self.stop:
            secret, channels, _, _ = socket.recv_fds(server, SECRET_SIZE, 1)
            for channel in channels:
                # An exiting process gets the lock only once the answer has left.
                with self.changed:
                    self.changed.notify_all()
                    answer(channel, functools.partial(self._open, secret))

    def _open(self, secret: bytes) -> Descriptor:
        source, _holder = self.held.pop(secret, None) or (self.offered.get(secret), None)
        if source is None:
            raise OSError(errno.ESTALE, "")
        return source.open()

    def leave(self) -> None:
        """In a worker that is about to exit: see to it that what it has sent can still arrive."""
        parent = parent_process()
        if not parent or not self.socket:
            return
        with self.changed:
            # With more than a keeper takes, it waits as it would for a full pipe.
            while self.held and parent.is_alive():
                if not self.changed.wait(LINGER_SECONDS) and len(self.held) < capacity() // 2:
                    break
            if not self.held:
                return
        # Requests that come after this one wait in the socket for the keeper.
        self.socket.sendto(self.stop, self.address())
        self.thread.join()
        keeper = _keeper.Keeper()
        keeper.outlast_parent()
        for secret in list(self.held):
            # A grant that has been revoked must not cost the other messages.
            with contextlib.suppress(OSError):
                descriptor = self._open(secret)
                keeper.ask(KEEP + secret, descriptor.fd)
        keeper.hand(DELIVER, self.socket.fileno())


def fetch(address: bytes, secret: bytes, identity: tuple[int, int]) -> Descriptor:
    descriptor = None
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            client.settimeout(ANSWER_SECONDS)
            client.connect(address)
            for fd in _keeper.ask(client, secret):
                descriptor = Descriptor(fd)
    except TimeoutError:
        raise OSError(
            errno.ETIMEDOUT,
            f"handle of a morsel: the process that pickled it has not answered in {ANSWER_SECONDS}"
            " seconds; it must be running",
        ) from None
    except OSError as error:
        if not isinstance(error, ConnectionError) and error.errno != errno.ESTALE:
            raise
    # Once the sender has gone, another process can take its address.
    if descriptor is None or descriptor.identity() != identity:
        raise OSError(
            errno.ESTALE,
            "handle of a morsel: the process that pickled it has closed it or exited; keep it open"
            " there until it is unpickled",
        )
    return descriptor


def _forget_parent() -> None:
    global _sender
    if _sender.socket:
        _sender.socket.close()
    _sender.held.clear()
    _sender = _Sender()


def _leave_at_exit(_: object = None) -> None:
    # A queue pickles its last items at priority -5.
    util.Finalize(None, lambda: _sender.leave(), exitpriority=-20)
    util.Finalize(None, _keeper.outlast_parent, exitpriority=-20)


_sender = _Sender()
os.register_at_fork(after_in_child=_forget_parent)
ForkingPickler.register(Descriptor, lambda descriptor: (fetch, hold(descriptor)))
# A forked worker starts by dropping its finalizers.
_leave_at_exit()
util.register_after_fork(_Sender, _leave_at_exit)
