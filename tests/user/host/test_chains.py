# SPDX-License-Identifier: MIT
"""The chains that load refuses, and the files that save --since spares. All is on tmpfs."""

import os
import re
import resource
import shutil
import tempfile
from errno import EBADMSG, ECANCELED, EINVAL, ENOSPC
from pathlib import Path
from signal import SIGKILL

import product as lib
import pytest
from increments import DATA, HOLE, PAGE, encode
from product import ROOT, fails, morsel
from terminal import held_at_progress_bar

A, B, C, D, ZERO = (bytes([byte]) * PAGE for byte in b"abcd\0")
# Each step changes another page, so no link overwrites what the one before it has written.
STATES = [A + A + A, B + A + A, B + C + A, B + C + ZERO]
FILES = {
    "full": STATES[0],
    "1": encode(*STATES[0:2], [(0, PAGE, DATA)]),
    "2": encode(*STATES[1:3], [(PAGE, PAGE, DATA)]),
    "3": encode(*STATES[2:4], [(2 * PAGE, PAGE, HOLE)]),
    "other": A + A + D,
    "swapped": A + B + A,
    "short": A + A,
    "empty": b"",
    "second": STATES[1],
    "third": STATES[2],
    "target": b"old",
}


@pytest.fixture(autouse=True)
def directory(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
        monkeypatch.chdir(path)
        for name, data in FILES.items():
            Path(name).write_bytes(data)
        yield


def changed():
    files = {path.name: path.read_bytes() for path in Path().iterdir()}
    return {name for name in files | FILES if files.get(name) != FILES.get(name)}


def refusal(line):
    message = morsel(*line.split(), status=1).stderr
    assert not changed()
    return message


@pytest.mark.parametrize("links", range(4))
def test_chain_may_end_at_any_link(links):
    morsel("load", "--replace", "full", *"123"[:links], "target")
    assert Path("target").read_bytes() == STATES[links]


def test_version_1_opens():
    """The command wrote these files. They never change: a new version adds its own."""
    shutil.copytree(ROOT / "tests/user/chain-v1", "v1")
    morsel("load", "v1/full.img", "v1/grown.inc", "grown")
    assert Path("grown").read_bytes() == A + ZERO + C + ZERO * 253 + b"end"
    assert os.stat("grown").st_blocks == 3 * 8
    morsel("load", "v1/full.img", "v1/grown.inc", "v1/shrunk.inc", "shrunk")
    assert Path("shrunk").read_bytes() == D + ZERO + b"ccc"


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("other 1", "1: does not follow other: its base had other contents"),
        ("swapped 2", "2: does not follow swapped: its base had other contents"),
        ("short 1", "1: does not follow short: its base had 12288 bytes, not 8192"),
        ("full 2", "2: does not follow full"),
        ("full 1 3", "3: does not follow 1"),
        ("full 2 1", "1: does not follow 2"),
        ("full 1 1", "1: does not follow 1"),
        ("1", "1: an increment, .* full save first"),
        ("1 full", "1: an increment"),
        ("full other", "other: not an increment"),
        ("full 1 empty", "empty: it is cut short"),
        ("full 1 4", "4: cannot open it"),
        ("full .", ".: not a regular file"),
        ("full target", "target: that is the file itself"),
    ],
)
def test_wrong_chain(chain, message):
    assert re.search(message, refusal(f"load --replace {chain} target"))


def test_forgotten_morsel_costs_no_increment():
    assert "2: an increment, which would be lost" in refusal("load --replace full 1 2")


def test_verbatim():
    morsel("load", "--verbatim", "1", "copy")
    assert Path("copy").read_bytes() == FILES["1"]


def test_any_cut_or_damage_is_refused():
    whole = encode(
        STATES[0], B + ZERO + C[:9], [(0, PAGE, DATA), (PAGE, PAGE, HOLE), (2 * PAGE, PAGE, DATA)]
    )
    Path("4").write_bytes(whole)
    os.close(lib.load(["full", "4"]))
    descriptors = os.listdir("/proc/self/fd")
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for spoilt, message in (whole[:at], "cut short"), (flipped, "damaged|not an increment"):
            Path("4").write_bytes(spoilt)
            with fails(EBADMSG, f" 4: .*({message})"):
                lib.load(["full", "4"], "target", flags=lib.REPLACE)
    assert changed() == {"4"}
    assert os.listdir("/proc/self/fd") == descriptors


@pytest.mark.parametrize(
    ("increment", "message"),
    [
        (FILES["1"] + b"\n", "other bytes follow its end"),
        (encode(A * 3, A * 3, [], version=2), "version 2, .* upgrade"),
        *(
            (encode(A * 3, A * 3, records), "a record is malformed")
            for records in (
                [(1, PAGE, DATA)],
                [(0, 1, DATA)],
                [(0, 0, HOLE)],
                [(0, PAGE, 3)],
                [(3 * PAGE, PAGE, HOLE)],
                [(PAGE, 2**64 - PAGE, HOLE)],
                [(PAGE, PAGE, DATA), (0, PAGE, DATA)],
            )
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_increment(increment, message):
    Path("4").write_bytes(increment)
    assert re.search(message, morsel("load", "-r", "full", "4", "target", status=1).stderr)
    assert changed() == {"4"}


def test_chain_with_more_files_than_descriptors():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    Path("back").write_bytes(encode(STATES[1], STATES[0], [(0, PAGE, DATA)]))
    morsel("load", "full", *["1", "back"] * 20, "1", "new", preexec_fn=limit)
    assert Path("new").read_bytes() == STATES[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("full second full", "full: that is the base itself"),
        ("second third full", "full: not an increment, so it may be the full save"),
        ("second third 1", "1: that is the increment before this one"),
        ("1 third new", "1: an increment cannot be a base"),
        ("missing third new", "missing: cannot open it"),
        (". third new", ".: not a regular file"),
    ],
)
def test_save_spares_the_chain(line, message):
    assert f"morsel: {message}" in refusal(f"save --since {line}")


@pytest.mark.parametrize("name", ["2", "3", "empty"])
def test_save_replaces_what_the_chain_does_not_need(name):
    morsel("save", "--since", "second", "third", name)
    assert Path(name).read_bytes() == FILES["2"]


def test_base_that_changes_is_refused():
    os.utime("second", (0, 0))
    with held_at_progress_bar("save", "--since", "second", "third", "new") as process:
        Path("second").write_bytes(STATES[0])
    assert process.returncode == 1
    assert changed() == {"second"}


@pytest.mark.parametrize("line", ["save -n --since second third 3", "load -r full 1 target"])
@pytest.mark.parametrize("call", ["pwrite", "fsync", "renameat"])
@pytest.mark.parametrize("mishap", [SIGKILL, -ENOSPC])
def test_mishap_changes_nothing(mishaps, line, call, mishap):
    environment = {"LD_PRELOAD": str(mishaps), "MISHAP_AT": call, "MISHAP": str(int(mishap))}
    status = -mishap if mishap > 0 else 1
    morsel(*line.split(), status=status, env=environment, start_new_session=True)
    assert not changed()


def test_library_reports_and_cancels(keep):
    reports = []

    def report(progress):
        reports.append((progress[0].done, progress[0].total, progress[0].context))
        return 0

    keep(lib.load(["full", "1"], report=lib.Report(report), context=7))
    total = len(FILES["full"] + FILES["1"])
    assert (reports[0], reports[-1]) == ((0, total, 7), (total, total, 7))

    at_the_end = lib.Report(lambda progress: progress[0].done == progress[0].total)
    with fails(ECANCELED, "target: cancelled"):
        lib.load(["full", "1"], "target", flags=lib.REPLACE, report=at_the_end)
    with fails(ECANCELED, "target: cancelled"):
        lib.save(keep(os.open("full", os.O_RDONLY)), "target", report=at_the_end)
    assert not changed()


def test_library_options(keep):
    assert not os.get_inheritable(keep(lib.load(["full"], "a")))
    for path in "b", None:
        fd = keep(lib.load(["full"], path, flags=lib.INHERIT, mode=0o640))
        assert os.get_inheritable(fd)
        assert os.fstat(fd).st_mode == 0o100640
    os.lseek(fd, 5, os.SEEK_SET)
    lib.save(fd, "c", flags=lib.NO_SNAPSHOT)
    assert os.lseek(fd, 0, os.SEEK_CUR) == 5
    with fails(EINVAL, "no file to load"):
        lib.load([])
    with fails(EINVAL, "unknown flags"):
        lib.save(fd, "d", flags=lib.REPLACE)
