#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Run benchmarks, print their figures and add them to build/bench.json.

Fails if a run does, if a bar is missed, or on a regression against bench/baseline.json.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pages
import results
from plan import BARS, GUESTS, MEASURES, MIB, Guest, Trial
from results import BASELINE, ROOT, Report, Row, Source

PROGRAM = ROOT / "build/bench/bench"
GUEST_SECONDS = 900
CLOCK_OPTIONS = {"instructions": ["-c"], "events": ["-e"], "wall": []}

# Debian's kernel would clear the pages of tmpfs twice, and ours once. Random addresses would
# change how many page tables a mapping needs, and so its count.
KERNEL_OPTIONS = "init_on_alloc=0 norandmaps"


def select(only: str) -> set[str]:
    """The benchmarks for the rows in a list with commas. `stall` brings every `stall-*` along."""
    chosen = set()
    for word in only.replace(",", " ").split() or [measure.name for measure in MEASURES]:
        found = {m.benchmark for m in MEASURES if f"{m.name}-".startswith(f"{word}-")}
        if not found and word != "none":
            names = ", ".join(measure.name for measure in MEASURES)
            sys.exit(f"bench: there is no row '{word}'; choose from {names}")
        chosen |= found
    return chosen


def narrowed(guest: Guest, benchmarks: set[str]) -> Guest:
    trials = (
        replace(trial, rounds={name: n for name, n in trial.rounds.items() if name in benchmarks})
        for trial in guest.trials
    )
    return replace(guest, trials=tuple(trial for trial in trials if trial.rounds))


def command(guest: Guest, trial: Trial, output: Path) -> str:
    """A trial that fails leaves no `output`, and lets the next one run."""
    words = [str(PROGRAM), *CLOCK_OPTIONS[guest.clock], f"-t{trial.threads}"]
    size = str(trial.size) if trial.size % MIB else f"{trial.size // MIB}M"
    words += [*(f"-s{store}" for store in trial.stores), size]
    words += [f"{name}:{rounds}" for name, rounds in trial.rounds.items()]
    path = shlex.quote(str(output))
    return f"{shlex.join(words)} >{path}.part && mv {path}.part {path}"


def boot(guest: Guest, kernel: str, keep: Path) -> list[str]:
    words = [str(ROOT / "tools/vm"), "--kernel", kernel, "--append", KERNEL_OPTIONS]
    words += ["--keep", str(keep), "--timeout", str(GUEST_SECONDS)]
    for option, size in ("--memory", guest.memory), ("--nvme", guest.nvme), ("--pmem", guest.pmem):
        words += [option, f"{size // MIB}M"] if size else []
    words += ["--kvm"] * guest.kvm
    return [*words, *["--count"] * (guest.clock == "instructions"), "--"]


def take_samples(guest: Guest, kernel: str | None) -> list[str]:
    """Those of each trial, or none if it has failed. Without a `kernel`, on this machine."""
    with tempfile.TemporaryDirectory() as name:
        kept = Path(name)
        output = Path("/run/host/out") if kernel else kept
        lines = [command(guest, trial, output / str(i)) for i, trial in enumerate(guest.trials)]
        prefix = boot(guest, kernel, kept) if kernel else []
        # This fails if the kernel has warned, and then no sample is to be trusted.
        ended = subprocess.run([*prefix, "sh", "-c", "; ".join([*lines, "true"])], check=False)
        paths = (kept / str(i) for i in range(len(guest.trials)))
        return [p.read_text() if p.exists() and not ended.returncode else "" for p in paths]


def describe_machine(kernel: str | None) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = f"{os.cpu_count()} CPUs of type {model[1] if model else 'unknown'}"
    if not kernel:
        return f"Linux {os.uname().release} on {host}"
    cache = subprocess.check_output([ROOT / "tools/kernel", kernel], text=True).strip()
    release = next(Path(cache, "lib/modules").iterdir()).name
    qemu = subprocess.check_output(["qemu-system-x86_64", "--version"], text=True).split()[3]
    return f"Linux {release} in QEMU {qemu}, on a host with {host}"


def measure(guests: Sequence[Guest], kernel: str | None, path: Path) -> tuple[list[Row], list[str]]:
    """Add to the report at `path` after each boot. Returns the new rows, and what has failed."""
    report = Report.read(path)
    new: list[Row] = []
    failed: list[str] = []
    for number, guest in enumerate(guests, 1):
        print(f"==> Run {number} of {len(guests)}: {guest.name}", flush=True)
        start = time.monotonic()
        samples = take_samples(guest, kernel)
        print(f"==> {guest.name} took {time.monotonic() - start:.0f} s", flush=True)
        print(results.figures("".join(samples)), flush=True)

        sources: list[Source] = []
        for trial, taken in zip(guest.trials, samples, strict=True):
            sources += ((name, guest.clock, trial.size) for name in trial.rounds)
            failed += () if taken else trial.rounds
        rows = results.rows_of("".join(samples), guest.clock)
        report.machine = describe_machine(kernel)
        report.replace(sources, rows)
        report.write(path)
        new += rows
    return new, failed


def record(report: Report) -> None:
    """Rows that `report` lacks keep the figures that they have."""
    import plot  # only recording needs matplotlib

    baseline = Report.read(BASELINE)
    baseline.machine = report.machine or baseline.machine
    baseline.replace((row.source for row in report.rows), report.rows)
    baseline.write(BASELINE)
    baseline = Report.read(BASELINE)
    pages.write(baseline)
    plot.draw(baseline.rows, ROOT / "docs/attach.svg")
    print(f"Recorded {len(report.rows)} rows in bench/baseline.json, the README and docs/")
    if missing := results.BENCHMARKS.keys() - {row.name for row in baseline.rows}:
        print(f"{len(missing)} rows have never been measured, such as {min(missing)}")


def check_bars(rows: Sequence[Row]) -> list[str]:
    """Print those that `rows` bear on, and return the names of the missed ones."""
    missed = []
    for bar in BARS:
        if results.find(rows, bar.name, bar.unit, bar.size):
            text, holds = results.judge(bar, rows)
            print(f"{'holds ' if holds else 'MISSED'} {bar.name}, {results.demand(bar)}: {text}")
            missed += [] if holds else [bar.name]
    return missed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="A,B", help="rows or families, or none")
    parser.add_argument("--kernel", default="stock", help="the kernel that the guests boot")
    parser.add_argument(
        "--native", action="store_true", help="wall time and events on this machine, as root"
    )
    parser.add_argument(
        "--record", action="store_true", help="then write the baseline and the docs' figures"
    )
    args = parser.parse_args()
    if args.record and (args.native or args.kernel != "stock"):
        parser.error("--record takes the figures of the stock kernel in a guest")
    return args


def main() -> None:
    args = parse_arguments()
    setting = "native" if args.native else args.kernel
    path = ROOT / ("build/bench.json" if setting == "stock" else f"build/bench-{setting}.json")
    benchmarks = select(args.only)
    guests = [narrowed(guest, benchmarks) for guest in GUESTS]
    guests = [g for g in guests if g.trials and not (args.native and g.clock == "instructions")]

    rows, failed = measure(guests, None if args.native else args.kernel, path)
    missed = check_bars(rows)
    baseline = Report.read(BASELINE) if setting == "stock" else Report()
    worse = list(results.regressions(rows, baseline.rows))
    for line in worse:
        print(f"WORSE  {line}")
    if args.record:
        record(Report.read(path))

    if failed:
        again = {next(m.name for m in MEASURES if m.benchmark == name) for name in failed}
        sys.exit(f"bench: some runs have failed; repeat them with ONLY={','.join(sorted(again))}")
    if missed:
        sys.exit("bench: not every bar holds")
    if worse and not args.record:
        sys.exit("bench: counts have regressed; 'make bench-record ONLY=none' accepts them")


if __name__ == "__main__":
    main()
