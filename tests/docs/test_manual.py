# SPDX-License-Identifier: MIT
"""The manual pages, as installed: they are well formed, and leave nothing out."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}


def run(*command):
    """Its output. It may not complain."""
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "a prefix"
    run("make", "-C", ROOT, "install", f"PREFIX={path}")
    return path


@pytest.fixture(scope="module")
def pages(prefix):
    return sorted(path for path in prefix.glob("share/man/man?/*") if not path.is_symlink())


def read(prefix, page):
    """The page as plain text, each paragraph on one line."""
    text = run("mandoc", "-Tascii", "-Owidth=1000", prefix / f"share/man/man{page[-1]}/{page}")
    return re.sub(".\b", "", text)


def part(text, heading):
    """What stands under a heading, down to the next that is not indented further."""
    found = re.search(rf"^( {{0,3}}){re.escape(heading)}\n((?:\1 .*\n|\n)*)", text, re.MULTILINE)
    assert found, f"there is no section {heading}"
    return found[2]


def words(text):
    return re.findall(r"[a-z0-9_]+", text.lower())


def exported(prefix):
    symbols = run("nm", "-D", "--defined-only", prefix / "lib/libmorsel.so")
    names = re.findall(r" T (morsel_\w+)@", symbols)
    assert "morsel_attach" in names
    return names


def prototypes(code):
    """Each call's prototype, whatever its line breaks."""
    found = re.finditer(r"^ *\w[\w *]*\b(morsel_\w+)\([^;]*;", code, re.MULTILINE)
    return {match[1]: " ".join(match[0].split()).replace("( ", "(") for match in found}


def test_mandoc_has_no_complaint(pages):
    """But for two habits of the tools: scdoc's empty paragraphs, and help2man's date."""
    command = ["mandoc", "-Tlint", "-Wwarning", *pages]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    habits = re.compile(r"skipping paragraph macro: PP empty|cannot parse date")
    assert not result.stderr
    assert [line for line in result.stdout.splitlines() if not habits.search(line)] == []


def test_groff_has_no_complaint(pages):
    """This is lintian's check."""
    for page in pages:
        assert run("man", "--warnings", "-EUTF-8", "-Tutf8", "-Z", "-l", page)


def test_man_finds_every_call(prefix):
    index = read(prefix, "libmorsel.3")
    for name in exported(prefix):
        page = run("man", "-M", prefix / "share/man", "-w", name).strip()
        assert f'"{name} - ' in run("lexgrog", page)
        assert f"{name}(" in part(read(prefix, f"{name}.3"), "SYNOPSIS")
        assert f"{name}(3)" in part(index, "Calls")


def test_every_call_that_can_fail_has_its_result(prefix):
    for name, prototype in prototypes((prefix / "include/morsel.h").read_text()).items():
        if not re.match(r"void \w|(const )?char ", prototype):
            assert f"{name}()" in part(read(prefix, f"{name}.3"), "RETURN VALUE")


def test_synopses_agree_with_the_header(prefix, pages):
    calls = [page.name for page in pages if page.name.startswith("morsel_")]
    shown = prototypes("".join(part(read(prefix, page), "SYNOPSIS") for page in calls))
    assert shown == prototypes((prefix / "include/morsel.h").read_text())
    assert sorted(shown) == sorted(exported(prefix))


def test_every_definition_is_quoted(prefix, pages):
    """With each field and each comment on one."""
    texts = [read(prefix, page.name) for page in pages if page.suffix == ".3"]
    manual = " ".join(words("".join(texts)))
    header = (prefix / "include/morsel.h").read_text()
    found = re.findall(r"(?m)^#define \w+\t.*|^(?:struct|enum) \w+ \{(?s:.*?)^\};", header)
    assert found
    for piece in re.split(r"\n|/\*", "\n".join(found)):
        assert " ".join(words(piece)) in manual


def test_quoting_an_unknown_name_fails(tmp_path):
    (tmp_path / "page").write_text("@quote morsel_misspelt\n")
    command = ["awk", "-f", ROOT / "man/quote.awk", ROOT / "include/morsel.h", tmp_path / "page"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode and "no header defines morsel_misspelt" in result.stderr


def test_references_lead_somewhere(prefix, pages):
    for page in pages:
        for name, number in re.findall(r"([\w.]*morsel[\w.-]*)\((\d)\)", read(prefix, page.name)):
            assert (prefix / f"share/man/man{number}/{name}.{number}").exists(), page.name


def check_help(text, *command):
    for line in run(*command, "--help").splitlines():
        assert " ".join(words(line.removeprefix("Usage:"))) in " ".join(words(text))


def test_every_program_has_all_its_help(prefix):
    programs = [*prefix.glob("bin/*"), *prefix.glob("sbin/*")]
    assert len(programs) >= 3
    for program in programs:
        page = f"{program.name}.{8 if program.parent.name == 'sbin' else 1}"
        check_help(read(prefix, page), program)


def test_every_command_has_all_its_help(prefix):
    source = "".join(path.read_text() for path in ROOT.glob("cli/*.c"))
    names = re.findall(r'struct command \w+ = \{\s*\.name\s*= "([\w-]+)"', source)
    assert "create" in names
    for name in names:
        page = run("man", "-M", prefix / "share/man", "-w", "morsel", name).strip()
        assert f'"morsel-{name} - ' in run("lexgrog", page)
        check_help(read(prefix, f"morsel-{name}.1"), prefix / "bin/morsel", name)


@pytest.mark.parametrize(
    ("heading", "files", "pattern"),
    [
        ("MOUNT OPTIONS", "fs/options.c", r'fsparam_\w+\("(\w+)"'),
        ("MODULE PARAMETERS", "**/*.c", r"module_param\w*\((\w+)"),
        ("COUNTERS", "frames/counters.c", r'\[MORSEL_\w+\]\s*= "(\w+)"'),
    ],
)
def test_the_filesystem_has_every_entry(heading, files, pattern):
    source = "".join(path.read_text() for path in ROOT.glob(f"kernel/{files}"))
    page = (ROOT / "man/morselfs.5.scd").read_text()
    section = page.split(f"\n# {heading}\n")[1].split("\n# ")[0]
    terms = re.findall(r"^(\*[^=\n]*).*\n\t", section, re.MULTILINE)
    assert terms
    assert sorted(words(" ".join(terms))) == sorted(re.findall(pattern, source))


@pytest.mark.parametrize("tool", ["scdoc", "help2man"])
def test_install_without(tool, tmp_path):
    (tmp_path / "path").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith((tool, "python")):
            (tmp_path / "path" / program.name).symlink_to(program)
    command = ["make", "-C", ROOT, "install", f"PREFIX={tmp_path}"]
    environment = {"PATH": str(tmp_path / "path")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0
    assert re.search(f"Leaving out the manual pages.* install {tool},", result.stderr)
    assert (tmp_path / "bin/morsel").exists()
    assert not (tmp_path / "share/man").exists()
