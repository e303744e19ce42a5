# SPDX-License-Identifier: MIT
"""This process's connections to keepers. It starts one when it first needs one, or that is full.

A request is one message, and brings its own channel for the answer. So there is no lock, and a
finalizer may send one at any time.
"""

import contextlib
import errno
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from multiprocessing import parent_process, spawn

from . import _keeper_main
from ._keeper_main import FORK, KEEP, OUTLAST

ANSWER_SECONDS = 60


def ask(server: socket.socket, request: bytes, *fds: int) -> list[int]:
    """Return the descriptors that _keeper_main.answer() sends, or raise its error."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(server, [request], [theirs.fileno(), *fds])
        ours.settimeout(ANSWER_SECONDS)
        answer, received, flags, _ = socket.recv_fds(ours, 1, 1)
        for fd in received:
            os.set_inheritable(fd, False)
        # By the end of the channel the server has let go.
        ours.recv(1)
    code = errno.EMFILE if flags & socket.MSG_CTRUNC else answer[0] if answer else errno.ESTALE
    if code:
        raise OSError(code, f"handle of a morsel: {os.strerror(code)}")
    return received


def _pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(type=socket.SOCK_SEQPACKET)
    for end in ends:
        end.settimeout(None)
    return ends


class Keeper:
    def __init__(self) -> None:
        ours, theirs = _pair()
        with ours, theirs:
            command = [spawn.get_executable() or "", "-SP", "-Wignore", _keeper_main.__file__]
            # In a session of its own, it does not die with the program's process group.
            if subprocess.call(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
            ):
                raise OSError(errno.ENOEXEC, "Python cannot run it", _keeper_main.__file__)
            # A socket object would warn at exit, where the kernel is to close it.
            self.fd = ours.detach()

    def _socket(self) -> socket.socket:
        connection = socket.socket(fileno=os.dup(self.fd))
        connection.settimeout(None)
        return connection

    def tell(self, request: bytes) -> None:
        os.write(self.fd, request)

    def hand(self, request: bytes, fd: int) -> None:
        with self._socket() as connection:
            socket.send_fds(connection, [request], [fd])

    def ask(self, request: bytes, *fds: int) -> list[int]:
        with self._socket() as connection:
            return ask(connection, request, *fds)

    def outlast_parent(self) -> None:
        """In a worker: count the process that started it as part of the program."""
        if parent := parent_process():
            self.tell(OUTLAST + b"%d" % (parent.pid or 0))


_keepers: list[Keeper] = []
_forking = threading.local()


def send(request: Callable[[Keeper], object]) -> Keeper:
    """Return the keeper that has taken the request."""
    for keeper in _keepers[::-1]:
        # It may be full, or have been killed.
        with contextlib.suppress(OSError):
            request(keeper)
            return keeper
    keeper = Keeper()
    _keepers.append(keeper)
    request(keeper)
    return keeper


def keep(key: bytes, fd: int) -> Keeper:
    return send(lambda keeper: keeper.ask(KEEP + key, fd))


def outlast_parent() -> None:
    for keeper in _keepers:
        with contextlib.suppress(OSError):
            keeper.outlast_parent()


def _before_fork() -> None:
    """The child gets connections of its own, so what one of the two drops, the other keeps."""
    _forking.ends = {}
    for keeper in _keepers:
        _forking.ends[keeper], theirs = _pair()
        with theirs, contextlib.suppress(OSError):
            keeper.hand(FORK, theirs.fileno())


def _after_fork(child: bool) -> None:
    for keeper, end in vars(_forking).pop("ends", {}).items():
        with end:
            if child:
                os.dup2(end.fileno(), keeper.fd, inheritable=False)


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _after_fork(False),
    after_in_child=lambda: _after_fork(True),
)
