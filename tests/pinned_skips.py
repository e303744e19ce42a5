# SPDX-License-Identifier: MIT
"""A plugin for pytest: a test that skips fails, unless it is pinned here with its reason.

SKIPS in the environment adds patterns of tests that may skip for any reason.
"""

import os
from fnmatch import fnmatchcase

import pytest

# Patterns of FILE::TEST, without the directory, and of the reason.
PINNED = [
    ("test_blocks.py::test_other_block_is_declared*", "*"),
    # These depend on the host.
    ("test_install.py::test_install?git?", "this is no git checkout"),
    ("test_refusals.py::*", "this host has morselfs loaded"),
    ("test_refusals.py::*", "/var/tmp is a tmpfs"),
    ("test_save_safety.py::*", "/var/tmp is a tmpfs"),
    ("test_usage.py::test_without_module*", "this host has morselfs loaded"),
    ("test_save_safety.py::test_save_keeps_an_acl", "/dev/shm takes no ACL: *"),
    ("test_shared_memory.py::*", "only root can become another user"),
]


def check(report):
    if not report.skipped or hasattr(report, "wasxfail"):
        return
    file, separator, test = report.nodeid.partition("::")
    name = os.path.basename(file) + separator + test
    reason = report.longrepr[2].removeprefix("Skipped: ")
    pins = PINNED + [(pattern, "*") for pattern in os.environ.get("SKIPS", "").split()]
    if not any(fnmatchcase(name, names) and fnmatchcase(reason, why) for names, why in pins):
        report.outcome = "failed"
        report.longrepr = f"skipped ({reason}), but neither SKIPS nor {__file__} names {name}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    check((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    check((yield).get_result())
