# SPDX-License-Identifier: MIT
"""The help of every command, and what ls, top, bench, save and load refuse at once."""

import re
import runpy
import subprocess

import pytest
from product import ROOT, morsel, without_module

COMMANDS = re.findall(r"^  ([a-z]+)  +[A-Z]", morsel("--help").stdout, re.MULTILINE)


def test_the_overview_has_every_command():
    sources = "".join(path.read_text() for path in ROOT.glob("cli/*.c"))
    assert sorted(COMMANDS) == sorted(re.findall(r"struct command (\w+)_command = ", sources))


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    text, example = morsel(name, "--help").stdout.split("\nExamples:\n")
    assert example.startswith(f"  morsel {name}")
    assert "--json" in text
    for option in re.findall(r"--[a-z][a-z-]*", example.split(" | ")[0]):
        assert re.search(rf"^  -\w, {option}\b", text, re.MULTILINE)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_the_command_and_its_options(name):
    rows = (ROOT / "docs/command.md").read_text().splitlines()
    assert any(re.match(rf"\| `{name}\b", row) for row in rows)
    for option in re.findall(r"^  -\w, (--[a-z-]+)", morsel(name, "--help").stdout, re.MULTILINE):
        if option not in ("--json", "--help") and name != "run":
            assert any(f"`{option}" in row and f"`{name}`" in row for row in rows), option


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("top now", "unexpected operand 'now'"),
        *((f"top -n{count}", "not a whole number") for count in ["0", "-1", "1.5", "9" * 30]),
        *((f"top -i{time}", "from 0.1 to") for time in ["0", "-1", "0,5", "nan", "inf", "1m", "s"]),
        ("bench", "needs a STORE"),
        ("bench . atach", "no benchmark 'atach'"),
        *((f"bench . -s{size}", "multiple of 2M up to 1T") for size in ["0", "3M", "1GB", "2T"]),
        ("bench . --rounds 1001", "from 1 to 1000"),
        ("save a", "needs MORSEL FILE"),
        ("save a -", "a stream has no holes"),
        ("save --since - a b", "a stream has no holes"),
        ("load a - b", "a stream has no holes"),
        *((f"ls --pid={pid}", "not a whole number") for pid in ["", "0", "-1", "1,2", "qemu"]),
        ("ls -p1 -p2", "give it once"),
        ("ls -p1 .", "not both"),
        ("load a", "needs FILE MORSEL"),
        ("load - a", "a stream has no holes"),
    ],
)
def test_usage_error(line, message, tmp_path):
    assert message in morsel(*line.split(), status=2, cwd=tmp_path).stderr


@without_module
@pytest.mark.parametrize("line", ["top -n1", "top -n1 --json", "bench ."])
def test_without_module(line, tmp_path):
    result = morsel(*line.split(), status=1, cwd=tmp_path)
    assert "modprobe morselfs" in result.stderr
    assert not result.stdout


def test_bench_runs_or_excuses_every_benchmark():
    known = re.findall(r'^\t\{ "([a-z-]+)", \.', (ROOT / "cli/bench.c").read_text(), re.MULTILINE)
    for measure in runpy.run_path(ROOT / "bench/plan.py")["MEASURES"]:
        assert {measure.benchmark, measure.benchmark.split("-")[0]} & set(known)


def test_the_installed_benchmarks_cannot_mount_or_change_settings():
    program = ROOT / "build/libexec/morselfs/bench"
    imported = subprocess.check_output(["nm", "-Duj", program], text=True)
    assert "memfd_create" in imported
    assert not re.search("mount|fsopen|exec|system", imported)
    assert not re.search(b"/sys/kernel|/proc/sys|MORSELFS_(PMEM|SCRATCH)", program.read_bytes())
