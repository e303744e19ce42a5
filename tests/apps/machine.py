# SPDX-License-Identifier: MIT
"""Running programs in the guest, and reading what the module counts."""

import contextlib
import re
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
MORSEL = BUILD / "bin/morsel"
SUITE = BUILD / "tests/apps-suite"

PAGE = 4096
MIB = 1 << 20
TIMEOUT = 300


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def wait_until(condition, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


@contextlib.contextmanager
def serving(*command, is_ready, stop, **options):
    """A server, which must exit cleanly on the signal `stop`."""
    with subprocess.Popen(command, **options) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_ready())
            assert server.poll() is None, "the server did not start"
            yield server
            server.send_signal(stop)
            assert server.wait(TIMEOUT) == 0
        finally:
            server.kill()


def counter(name):
    return int(Path("/sys/fs/morselfs", name).read_text())


def c_tests(source):
    """The names under which the suite knows the tests of a C file."""
    stores = {"": [""], "_VOLATILE": [""], "_LIKE_TMPFS": ["", "@tmpfs"], "_PERSISTENT": ["@pmem"]}
    found = re.findall(r"^TEST(\w*)\((\w+)\)", (HERE / source).read_text(), re.MULTILINE)
    return [f"{Path(source).stem}.{name}{store}" for kind, name in found for store in stores[kind]]
