# SPDX-License-Identifier: MIT
"""The Python blocks of docs/python.md. test_install.py and tests/apps/tensors.py run the others."""

import contextlib
import runpy

import pytest
from blocks import ROOT, read_blocks

PAGE = "docs/python.md"
BLOCKS = [b for b in read_blocks(PAGE, (ROOT / PAGE).read_text()) if b.language == "python"]
BLOCKS = [block for block in BLOCKS if "import torch" not in block.text]


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_block(block, tmp_path, needs_module):
    script = tmp_path / "block.py"
    script.write_text(block.text)
    module_only = ".grant(" in block.text or ".interface(" in block.text
    with needs_module() if module_only else contextlib.nullcontext():
        runpy.run_path(str(script), run_name="__main__")
