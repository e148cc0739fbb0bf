"""Whatever is done to a file, reading it gives a result or an SRDSError.

Set SRDS_FUZZ_ROUNDS for a longer search.
"""

import json
import os
import re
from contextlib import suppress

import numpy as np
import pytest
from input_files import blob, egg, save_image, save_list_nrrd

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.meshes import write_mesh
from SRDSLib.io.points import read_points
from SRDSLib.io.spharm import write_coef
from SRDSLib.io.tables import read_groups

ROUNDS = int(os.environ.get("SRDS_FUZZ_ROUNDS", "100"))
WORDS = (
    b'-1|0|1|7|nan|1e999|1e200|99999999999999999999|2000000000|"|,|;|\n|\0|\xff\xff|[]|{}|'.split(
        b"|"
    )
)
VOXELS = blob((4, 4, 4), (3, 3, 3), (9, 9, 9))
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 3\nproperty list uchar int vertex_indices\nend_header\n"
    "0 0 0\n9 0 0\n0 9 0\n0 0 9\n3 0 2 1\n4 0 1 2 3\n3 0 3 2\n"
)
VTK = (
    "# vtk DataFile Version 5.1\nx\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n"
    "0 0 0 9 0 0 0 9 0 0 0 9\nTRIANGLE_STRIPS 2 6\nOFFSETS vtktypeint64\n0 6\n"
    "CONNECTIVITY vtktypeint64\n0 1 2 3 0 1\n"
)
SEGMENTS = "Segment0_Name:=a\nSegment0_Layer:=1\nSegment0_LabelValue:=1"
MARKUP = {
    "coordinateSystem": "RAS",
    "coordinateUnits": "mm",
    "controlPoints": [{"position": [1, 2, 3]}],
}


def read_cases(path):
    for case in find_cases([path], Settings())[:2]:
        case.digest()
        (surface,) = extract_organ(case.read(Settings()), Settings()).closed
        assert 0 < surface.volume() < np.inf


def check_points(path):
    points = read_points(path)
    assert points.shape[1] == 3
    assert np.isfinite(points).all()


def text(content):
    return lambda path: path.write_text(content)


SAMPLES = {
    **{
        f"a.{kind}": (lambda p: write_mesh(p, egg(12)), read_cases)
        for kind in ("stl", "ply", "obj", "vtk")
    },
    **{
        f"a.{kind}": (lambda p: save_image(p, VOXELS), read_cases)
        for kind in ("nii", "nii.gz", "nrrd", "mha")
    },
    "text.vtk": (text(VTK), read_cases),
    "text.ply": (text(PLY), read_cases),
    "a.seg.nrrd": (lambda p: save_list_nrrd(p, np.stack([VOXELS] * 2), SEGMENTS), read_cases),
    "a.coef": (lambda p: write_coef(p, np.eye(4)[:, 1:] * 9), read_cases),
    "cohort.csv": (text('case,a,b,side\np,"x.nii",y.vtk,left\nq,z.mhd,w.img,R\n'), read_cases),
    "groups.csv": (text('Title\ncase;group\np;"a b"\nq.nii;c\n'), read_groups),
    "points.csv": (text('x (mm),y,z,defined\n1.5,"2",3,1\n4,5,6e1,1\n'), check_points),
    "a.particles": (text("1.5 2 3\n4 5 6\n"), check_points),
    "a.fcsv": (text("# CoordinateSystem = LPS\n1,1,2,3,0,0,0,1,1,1,0,a,,,2,0\n"), check_points),
    "a.mrk.json": (text(json.dumps({"markups": [MARKUP]})), check_points),
}


def mutated(content, rng):
    for _ in range(rng.integers(1, 4)):
        # Headers are short, and are where the decisions are.
        start = int(rng.integers(min(len(content), rng.choice([400, 10**6])) + 1))
        end, word = start + int(rng.integers(9)), WORDS[rng.integers(len(WORDS))]
        found = re.compile(rb"[\w.]+").search(content, start)
        content = [
            content[:start] + word + content[end:],
            content[:start] + word + content[start + len(word) :],
            content[:start] + rng.bytes(1) + content[start + 1 :],
            content[: found.start()] + word + content[found.end() :] if found else content,
            content[:end] + content[start:],
            content[:start] if rng.random() < 0.3 else content,
        ][rng.integers(6)]
    return content


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_is_read_or_refused(tmp_path, rng, capfd, name):
    path, (write, read) = tmp_path / name, SAMPLES[name]
    write(path)
    content = path.read_bytes()
    if name != "cohort.csv":
        read(path)
    for _ in range(ROUNDS):
        path.write_bytes(mutated(content, rng))
        with suppress(SRDSError):
            read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.vtk", b"80\n\0\0\0\3", b"80\n9999"),
        ("a.mha", b"NDims = 3", b"NDims = 1e200"),
        ("a.mha", b"NDims = 3", b"NDims = 1"),
        ("a.seg.nrrd", b"Segment0_Layer:=1", b"\xff:=1\nSegment0_Layer:=2"),
    ],
)
def test_what_once_crashed_is_refused(tmp_path, name, old, new):
    path, (write, read) = tmp_path / name, SAMPLES[name]
    write(path)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(SRDSError, match=name):
        read(path)
