# SPDX-License-Identifier: MIT
"""Workers that load one file of weights with safetensors, torch and Arrow."""

import subprocess
import threading

import pytest
from machine import BUILD, HERE, MIB, PAGE, TIMEOUT, counter

SIZE = 64 * MIB
WORKERS = 8


@pytest.fixture(scope="module")
def ask():
    """Make a request of weights.py."""
    command = [BUILD / "apps-python/bin/python3", "-B", HERE / "weights.py"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:

        def request(*words):
            watchdog = threading.Timer(TIMEOUT, server.kill)
            watchdog.start()
            print(*words, file=server.stdin, flush=True)
            answer = server.stdout.readline()
            watchdog.cancel()
            return int(answer)

        yield request
    assert server.returncode == 0


@pytest.mark.parametrize("kind", ["safetensors", "torch", "arrow"])
def test_workers_share_frames_and_tables(ask, store, kind):
    path = store / "weights"
    length = ask("save", kind, SIZE, path)
    ask("start", kind, WORKERS, path)
    ask("load")
    frames, attachments = counter("frames"), counter("attachments")
    assert ask("stop") == WORKERS

    assert length <= frames * PAGE < length + 2 * MIB
    assert attachments >= WORKERS * SIZE // (2 * MIB)
