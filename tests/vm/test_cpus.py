# SPDX-License-Identifier: MIT
"""A guest has the CPUs that were asked for."""

import subprocess
from pathlib import Path

import pytest

VM = [Path(__file__).resolve().parents[2] / "tools/vm", "--timeout", "180"]


def test_all_are_online():
    command = [*VM, "--cpus", "3", "cat", "/sys/devices/system/cpu/online"]
    assert subprocess.check_output(command, text=True) == "0-2\n"


@pytest.mark.parametrize("options", ["--cpus 0", "--cpus many", "--count --cpus 2"])
def test_a_wrong_number_is_refused(options):
    command = [*VM, *options.split(), "true"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 1
    assert "--cpus" in result.stderr
