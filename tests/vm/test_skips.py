# SPDX-License-Identifier: MIT
"""A skip that nobody has pinned fails the run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIRECTORIES = ["apps", "deb", "docs", "kernels", "translation", "user/host", "vm"]


def run_pytest(*arguments, **variables):
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    environment = os.environ | {"SKIPS": ""} | variables
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)


@pytest.mark.parametrize(
    "code",
    [
        "def test_a(): pytest.skip('why')",
        "@pytest.mark.skip('why')\ndef test_a(): pass",
        "@pytest.mark.parametrize('x', [])\ndef test_a(x): pass",
        "pytest.importorskip('missing')",
    ],
)
def test_pytest(code, tmp_path):
    (tmp_path / "test_a.py").write_text(f"import pytest\n{code}\n")
    (tmp_path / "test_b.py").write_text("def test_b(): pass\n")
    arguments, path = ["-p", "pinned_skips", tmp_path], str(ROOT / "tests")
    result = run_pytest(*arguments, PYTHONPATH=path)
    assert result.returncode and "neither SKIPS nor" in result.stdout
    assert run_pytest(*arguments, PYTHONPATH=path, SKIPS="test_a.py*").returncode == 0


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_each_run_of_pytest_has_the_plugin(directory):
    result = run_pytest("--collect-only", "--trace-config", f"tests/{directory}")
    assert "<module 'pinned_skips'" in result.stdout


def test_the_suite():
    """The guest has no device, so the test on persistent memory skips."""
    job = """
        run() { build/tests/suite "$@" >/dev/null; printf '%s ' $?; }
        run 'names.renames*'
        run names.renames@pmem
        export SKIPS='kvm.* names.*@pmem'
        run names.renames@pmem
        run names.misspelt
        export SKIPS=''
        run 'names.renames*'
    """
    command = [ROOT / "tools/vm", "--timeout", "180", "sh", "-c", job]
    assert subprocess.check_output(command, text=True, cwd=ROOT) == "0 1 0 1 1 "
