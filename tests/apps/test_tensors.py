# SPDX-License-Identifier: MIT
"""Morsel.tensor(). The package's own tests have no torch, as it is a large download."""

import os
import re

from machine import BUILD, HERE, run


def test_tensors():
    program = HERE / "tensors.py"
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python/package")}
    python = BUILD / "apps-python/bin/python3"
    passed = run(python, "-B", "-Werror::UserWarning", program, "morselfs", env=environment).stdout
    assert passed.split() == re.findall(r"^def (check_\w+)", program.read_text(), re.MULTILINE)
