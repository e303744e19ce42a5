# SPDX-License-Identifier: MIT
"""The guest's suite prints TAP, as Perl's prove(1) reads it."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# The guest has no device and no movable zone. So the test on persistent memory is skipped by
# the runner, and those of zones skip by themselves.
RUNS = {
    "good": "SKIPS='*@pmem zones.*' $suite names.renames names.renames@pmem 'zones.*'",
    "mixed": "SKIPS='zones.*' $suite names.renames names.renames@pmem 'zones.*'",
    "empty": "$suite names.misspelt",
}


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    path = tmp_path_factory.mktemp("tap")
    job = "".join(f"{run} >/run/host/out/{name}; echo $?\n" for name, run in RUNS.items())
    command = [ROOT / "tools/vm", "--timeout", "180", "--keep", path, "--"]
    command += ["env", "suite=build/tests/suite", "sh", "-c", job]
    assert subprocess.check_output(command, text=True, cwd=ROOT).split() == ["0", "1", "1"]
    return path


def prove(stream):
    command = ["prove", "--norc", "--exec", "cat", stream]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "Parse errors" not in result.stdout
    return result


def test_pinned_skips_pass(streams):
    assert prove(streams / "good").returncode == 0


def test_counts(streams):
    zones = (streams / "mixed").read_text().count(" - zones.")
    result = prove(streams / "mixed")
    assert zones and result.returncode == 1
    assert f"Failed 1/{zones + 2} subtests" in result.stdout
    assert re.search(rf"less {zones} skipped subtests?: 1 okay", result.stdout)
    assert re.search(r"Failed test: +2\n", result.stdout)


def test_lines(streams):
    text = (streams / "mixed").read_text()
    assert re.fullmatch(r"TAP version 13\n1\.\.\d+\n((# |ok |not ok ).*\n)+", text)
    assert re.search(r"\nok 1 - names.renames # \d+\.\d s\n", text)
    assert re.search(r"\n# skipped \(needs persistent .*\nnot ok 2 - names.renames@pmem #", text)
    assert re.search(r"\nok 3 - zones.\w+ # SKIP needs .*kernelcore=700M \(\d+\.\d s\)\n", text)


def test_no_test_is_a_failure(streams):
    result = prove(streams / "empty")
    assert result.returncode and "No test has run" in result.stdout
