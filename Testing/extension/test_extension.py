"""The extension holds every file, needs nothing that Slicer lacks, and starts quickly."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUNDLED = {"numpy", "scipy", "vtkmodules", "SimpleITK", "slicer", "qt", "ctk"}
# Stands in for Slicer's build tree, which no package has: it only lists what it is given.
RECORDER = """
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})
  foreach(path ${GIVEN_SCRIPTS} ${GIVEN_RESOURCES})
    file(APPEND ${CMAKE_BINARY_DIR}/listed "${CMAKE_CURRENT_SOURCE_DIR}/${path}\\n")
  endforeach()
endfunction()
"""


def imported_at_load(path):
    """The modules that a file imports outside its functions."""
    statements = list(ast.parse(path.read_text(encoding="utf-8")).body)
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.FunctionDef):
            statements += ast.iter_child_nodes(node)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_lists_the_whole_tree(tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(RECORDER)
    (tmp_path / "nothing.cmake").touch()
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}"]
    subprocess.run(command, check=True, capture_output=True)
    listed = {
        Path(line) for line in (tmp_path / "build" / "listed").read_text("utf-8").splitlines()
    }
    tree = {path for name in ("SRDS", "SRDSLib") for path in (ROOT / name).rglob("*.*")}
    assert listed == {p for p in tree if p.suffix != ".pyc" and p.name != "CMakeLists.txt"}


def test_slicer_finds_one_module():
    assert [path.name for path in (ROOT / "SRDS").glob("*.py")] == ["SRDS.py"]


def test_the_module_imports_only_what_slicer_bundles():
    files = [path for name in ("ui", "scene") for path in (ROOT / "SRDSLib" / name).rglob("*.py")]
    outside = set()
    for path in files:
        for name in imported_at_load(path):
            own = ROOT.joinpath(*name.split(".")).with_suffix(".py")
            if not name.startswith("SRDSLib"):
                outside.add(name.partition(".")[0])
            elif own.is_file() and own not in files:
                files.append(own)
    assert {"numpy", "scipy"} < outside - sys.stdlib_module_names <= BUNDLED


def test_slicers_start_imports_none_of_the_library():
    names = {name.partition(".")[0] for name in imported_at_load(ROOT / "SRDS" / "SRDS.py")}
    assert names - sys.stdlib_module_names == {"slicer"}


@pytest.mark.parametrize("address", ["", "https://example.org/SlicerSRDS"])
def test_the_three_descriptions_agree(tmp_path, address):
    (tmp_path / ".ci").mkdir()
    for name in ("CMakeLists.txt", "SRDS.s4ext", "SRDS.json", ".ci/set-address"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    if address:
        subprocess.run([sys.executable, tmp_path / ".ci/set-address", address], check=True)
    text = (tmp_path / "CMakeLists.txt").read_text("utf-8")
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', text))
    lines = (tmp_path / "SRDS.s4ext").read_text("utf-8").splitlines()
    description = dict(line.split(" ", 1) for line in lines if not line.startswith("#"))
    assert {name: description[name.lower()] for name in cmake} == cmake
    entry = json.loads((tmp_path / "SRDS.json").read_text("utf-8"))
    assert (entry["category"], entry["scm_url"]) == (cmake["CATEGORY"], description["scmurl"])
    assert entry["scm_url"].startswith(address)
    for picture in (cmake["ICONURL"], cmake["SCREENSHOTURLS"]):
        assert picture.startswith(address)
        assert (ROOT / picture.rpartition("/raw/main/")[2]).is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
def test_an_application_that_runs_no_test_fails_the_self_test():
    silent = {"SLICER_EXECUTABLE": shutil.which("true"), "DISPLAY": "unused"}
    done = subprocess.run(
        [ROOT / ".ci" / "self-test"], env=os.environ | silent, capture_output=True
    )
    assert (done.returncode, b"FAILED" in done.stdout) == (1, True)
