"""Every command and Python example in the manual runs, in a folder that has the demo."""

import re
import shlex
import shutil
import subprocess
import sys
from inspect import getdoc
from pathlib import Path

import pytest

from SRDSLib.cli.main import COMMANDS, main

REPOSITORY = Path(__file__).parents[2]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands_in(text):
    lines = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("srds ")]


def has_examples(page):
    return any(
        kind == "python" or (kind == "sh" and commands_in(text)) for kind, _, text in blocks(page)
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "demo"
    assert main(["demo", "-o", str(folder), "--jobs", "1"]) == 0
    return folder


@pytest.fixture
def beside_the_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_the_demo")
@pytest.mark.parametrize("page", [p for p in PAGES if has_examples(p)], ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    script = []
    for kind, name, text in blocks(page):
        if name:
            script.append(f"open({name!r}, 'w').write({text!r})")
        elif kind == "python":
            script.append(f"exec({text!r})")
        elif kind == "sh":
            script += [f"assert _main({words!r}) == 0, {words!r}" for words in commands_in(text)]
    # One interpreter for the page, so that its blocks build on each other.
    program = "\n".join(["from SRDSLib.cli.main import main as _main", *script])
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_help_are_among_those_that_run(command):
    documented = [
        w
        for page in PAGES
        for kind, _, text in blocks(page)
        if kind == "sh"
        for w in commands_in(text)
    ]
    examples = commands_in(getdoc(COMMANDS[command][1]))
    assert examples
    assert all(example in documented for example in examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_architecture_names_files_that_exist():
    page = next(page for page in PAGES if page.name == "architecture.md")
    root, text = page.parents[1], page.read_text(encoding="utf-8")
    for name in re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", text):
        assert (root / name).exists() or (root / "SRDSLib" / name).exists(), name
