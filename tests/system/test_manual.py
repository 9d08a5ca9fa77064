"""The manual's commands give the output that it shows, and what it points to exists."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from agent import MODULE
from programs import BUILD, ROOT, free_address, run, start, until
from recipes import JUDGES, need

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ADDRESS = "127.0.0.1:50051"
END_OF_BLOCK = "== end of block =="


def pages():
    """Every Markdown file that is not in a hidden folder or one that a build makes."""
    folders = [f for f in ROOT.glob("*/") if not re.match(r"\.|build|dist$", f.name)]
    found = [*ROOT.glob("*.md"), *(page for folder in folders for page in folder.rglob("*.md"))]
    return sorted(str(page.relative_to(ROOT)) for page in found)


def steps_of(text):
    """Each `sh` block but its ./dev lines, and its output: the `text` block after it, or none."""
    blocks = FENCED.findall(text)
    assert {kind for kind, _ in blocks} == {"sh", "text"}, "a block would go untested"
    return [
        (re.sub(r"(?m)^\./dev .*\n", "", commands), output if next_kind == "text" else "")
        for (kind, commands), (next_kind, output) in zip(
            blocks, [*blocks[1:], ("", "")], strict=True
        )
        if kind == "sh"
    ]


def as_after_the_demo(preset):
    """Puts the programs where that preset builds them. Gives an environment that has no others."""
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    folder = next(each["binaryDir"] for each in presets if each["name"] == preset)
    folder = Path(folder.replace("${sourceDir}", "."))
    folder.mkdir()
    (folder / "bin").symlink_to(BUILD / "bin")
    path = [each for each in os.get_exec_path() if not shutil.which("rnsign", path=each)]
    return os.environ | {"PATH": os.pathsep.join(path), "TMPDIR": str(Path.cwd())}


def run_in_one_shell(blocks, environment):
    """Gives what each block printed. Every command must succeed, and every server must stop."""
    script = "".join(f"{block}echo '{END_OF_BLOCK}'\n" for block in blocks) + "wait\n"
    log = Path("shell.log")
    with log.open("wb") as output:
        options = {"stdout": output, "stderr": subprocess.STDOUT, "start_new_session": True}
        shell = start("bash", "-euo", "pipefail", "-c", script, env=environment, **options)
    try:
        until(lambda: shell.poll() is not None, seconds=300, pause=0.1)
    finally:
        with contextlib.suppress(ProcessLookupError):  # A failed shell leaves its server running.
            os.killpg(shell.pid, signal.SIGKILL)
        print(log.read_text())
    assert shell.returncode == 0
    return log.read_text().split(f"{END_OF_BLOCK}\n")[:-1]


@pytest.mark.parametrize(
    ("page", "preset"),
    [
        ("README.md", "dev"),
        ("README.md", "cpu"),
        ("docs/tutorial.md", "cpu"),
        ("docs/rotation.md", "dev"),
    ],
)
def test_commands_print_what_the_page_shows(page, preset):
    check_commands(page, as_after_the_demo(preset))


def test_the_first_signature_through_pkcs11_is_as_the_page_shows(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{JUDGES}")
    need("pkcs11-tool")
    check_commands("docs/pkcs11.md", os.environ | {"MODULE": str(MODULE)})


def test_a_fleets_life_is_as_the_page_shows():
    check_commands("docs/fleet.md", os.environ)


def check_commands(page, environment):
    text = (ROOT / page).read_text().replace(ADDRESS, free_address())
    steps = steps_of(text.replace("127.0.0.1:8080", "127.0.0.1:0"))
    outputs = run_in_one_shell([commands for commands, _ in steps], environment)
    for (commands, shown), printed in zip(steps, outputs, strict=True):
        # On a page, three dots stand for any part of a line.
        pattern = ".+".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, printed), f"{commands}printed\n{printed}and not\n{shown}"


def test_dev_has_every_command_that_the_manual_names():
    listed = set(re.findall(r"^  ([a-z-]+) ", run(ROOT / "dev", "help").out, re.MULTILINE))
    text = "".join((ROOT / page).read_text() for page in pages())
    named = set(re.findall(r"\./dev ([a-z][a-z-]*)", text))
    assert {"demo", "test"} <= named <= listed | {"help"}


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages())
def test_links_resolve(page):
    page = ROOT / page
    broken = []
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", re.sub("`[^`]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_source_paths_exist(page):
    paths = re.findall(r"`([\w.]+/[\w./-]*)`", prose_of(ROOT / page))
    assert paths
    assert not [path for path in paths if not (ROOT / path).exists()]
