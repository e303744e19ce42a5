# SPDX-License-Identifier: MIT
"""The keeper: a process that does for a program what the program cannot do for itself.

It holds descriptors for which the program has no room, delivers the messages of a worker that has
exited, and removes tracked segments once the program has ended. It runs as a script, with its
first client on standard input, so it imports nothing of the package.
"""

import contextlib
import errno
import fcntl
import io
import os
import resource
import select
import signal
import socket
from collections.abc import Callable
from typing import Protocol

SEGMENTS = "/dev/shm/"
REQUEST_SIZE = 1024
POLL_MILLISECONDS = 250

# A request is one of these, and then a key, a number or a name.
PROBE, KEEP, FETCH, DROP, FORK, DELIVER, TRACK, OUTLAST = (bytes([n]) for n in range(8))


class File(Protocol):
    def fileno(self) -> int: ...


def capacity() -> int:
    """How many descriptors one keeper takes. The rest of its limit is for clients."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[1] * 3 // 4


def answer(fd: int, find: Callable[[], File | None]) -> None:
    """Send the file, or the errno, down the channel `fd` and close that.

    Anyone can send a channel, so nothing here may block or raise.
    """
    try:
        channel = socket.socket(fileno=fd)
    except OSError:
        os.close(fd)
        return
    with channel, contextlib.suppress(OSError):
        channel.setblocking(False)
        try:
            file = find()
            socket.send_fds(channel, [b"\0"], [file.fileno()] if file else [])
            del file
        except OSError as error:
            channel.send(bytes([error.errno or errno.ETIMEDOUT]))
        # Closing is not enough if a fork has copied it.
        channel.shutdown(socket.SHUT_RDWR)


def _running(pid: int) -> bool:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, 0)
        return True
    return False


def _named(name: bytes, inode: int) -> bool:
    """Whether the name is still that segment's, and not gone or another's."""
    with contextlib.suppress(OSError):
        return os.lstat(SEGMENTS + os.fsdecode(name)).st_ino == inode
    return False


def _remove_if_unused(name: bytes, inode: int) -> bool:
    """Return whether the segment needs no more watching."""
    path = SEGMENTS + os.fsdecode(name)
    with contextlib.suppress(OSError), io.FileIO(os.open(path, os.O_NONBLOCK)) as file:
        try:
            # Linux refuses this while anyone else, in any container, has the file open or mapped.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            if error.errno == errno.EAGAIN:
                return not _named(name, inode)
        if _named(name, inode):
            os.unlink(path)
    return True


class Keeper:
    def __init__(self) -> None:
        self.poll = select.poll()
        # The files of each socket. A file closes when no socket has it any more.
        self.files: dict[int, dict[bytes, io.FileIO]] = {}
        self.sockets: dict[int, socket.socket] = {}
        # The socket of the handles of a worker that has exited. All others are clients.
        self.handles: int | None = None
        self.segments: dict[bytes, int] = {}
        self.prune_at = 0
        self.parents: set[int] = set()

    def add(self, fd: int, files: dict[bytes, io.FileIO]) -> None:
        self.sockets[fd], self.files[fd] = socket.socket(fileno=fd), files
        self.poll.register(fd, select.POLLIN)

    def remove(self, fd: int) -> None:
        self.poll.unregister(fd)
        self.sockets.pop(fd).close()
        del self.files[fd]

    def serve(self, fd: int) -> None:
        request, fds, _, _ = socket.recv_fds(self.sockets[fd], REQUEST_SIZE, 2)
        kind, key, files = request[:1], request[1:], self.files[fd]

        def fetch(key: bytes, get: Callable[[bytes], io.FileIO]) -> io.FileIO:
            if key not in files:
                raise OSError(errno.ESTALE, "")
            return get(key)

        def keep(file: io.FileIO) -> None:
            if file.fileno() >= capacity():
                raise OSError(errno.EMFILE, "")
            files[key] = file

        if fd == self.handles:
            for channel in fds:
                answer(channel, lambda: fetch(request, files.pop))
        elif not request:
            self.remove(fd)
        elif kind == KEEP and len(fds) == 2:
            answer(fds[0], lambda: keep(io.FileIO(fds[1])))
        elif kind == FETCH and fds:
            answer(fds[0], lambda: fetch(key, files.__getitem__))
        elif kind == DROP:
            files.pop(key, None)
        elif kind == FORK and fds:
            self.add(fds[0], dict(files))
        elif kind == DELIVER and fds:
            self.handles = fds[0]
            self.add(fds[0], files)
        elif kind == TRACK:
            self.track(*key.split(b"/"))
        elif kind == OUTLAST:
            self.parents = {*filter(_running, self.parents), int(key)}
        else:
            for unused in fds:
                os.close(unused)

    def track(self, name: bytes, inode: bytes) -> None:
        self.segments[name] = int(inode)
        if len(self.segments) > self.prune_at:
            self.prune()
            self.prune_at = 2 * len(self.segments)

    def prune(self) -> None:
        self.segments = dict(item for item in self.segments.items() if _named(*item))

    def has_clients(self) -> bool:
        return len(self.sockets) > (self.handles is not None)

    def has_work(self) -> bool:
        """With no client left: do what is due, and say whether more will be."""
        self.prune()
        self.parents = set(filter(_running, self.parents))
        if self.parents:
            return bool(self.segments) or any(self.files.values())
        self.segments = dict(item for item in self.segments.items() if not _remove_if_unused(*item))
        return bool(self.segments)

    def run(self) -> None:
        while self.has_clients():
            for fd, _ in self.poll.poll():
                self.serve(fd)
        while self.has_work():
            # Whoever reads the program's standard error to its end has waited for the first pass.
            os.dup2(1, 2)
            for fd, _ in self.poll.poll(POLL_MILLISECONDS):
                self.serve(fd)


# As an orphan it is no child that the program's wait() could hang on.
if __name__ == "__main__" and not os.fork():
    # It must outlast what ends the program. SIGIO would tell of a broken lease.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGIO):
        signal.signal(number, signal.SIG_IGN)
    os.chdir("/")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    keeper = Keeper()
    keeper.add(0, {})
    keeper.run()
