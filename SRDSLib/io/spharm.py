"""SPHARM-PDM's `.coef` files, which are RAS."""

import math
import re
from pathlib import Path

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_DEGREE
from SRDSLib.core.settings import default_points
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.repair import check_points
from SRDSLib.harmonics.basis import degree_of, harmonic_count, harmonic_degrees, real_harmonics
from SRDSLib.io.files import damaged, read_text, reading
from SRDSLib.io.mesh_formats import numbers
from SRDSLib.io.meshes import points_in_lps

_MOST_BYTES = 200 * harmonic_count(MAX_DEGREE)
_BATCH = 1024  # directions at a time, which bounds the memory at a high degree


def read_coef(path: str | Path) -> Array:
    """(harmonics, 3) coefficients in the basis of `real_harmonics`, in LPS."""
    with reading(Path(path)):
        text = "".join(read_text(Path(path), _MOST_BYTES).split())
        whole = re.fullmatch(r"\{(\d{1,9}),\{(.*)\},?\}", text)
        if not whole:
            raise damaged("it is not of the form { N,{x, y, z},...}")
        rows = [row.split(",") for row in whole[2].split("},{")]
        degree = degree_of(len(rows))
        if any(len(row) != 3 for row in rows) or len(rows) != int(whole[1]):
            raise damaged(f"it does not hold {whole[1]} rows of three numbers")
        if len(rows) != harmonic_count(degree) or not 1 <= degree <= MAX_DEGREE:
            raise SRDSError(
                f"its {len(rows)} rows are not the harmonics of a degree from 1 to {MAX_DEGREE}. "
                "Export it again."
            )
        theirs = numbers(rows, float)
        check_points(theirs)
    places, scales = _their_rows(degree)
    return points_in_lps(theirs[places] * scales, "RAS")


def write_coef(path: str | Path, coefficients: Array) -> None:
    """Write (harmonics, 3) LPS coefficients as SPHARM-PDM would."""
    places, scales = _their_rows(degree_of(len(coefficients)))
    theirs = np.empty(coefficients.shape)
    theirs[places] = coefficients / scales * swap_ras_lps(np.ones(3))
    rows = ",\n".join(f"{{{x:.9f}, {y:.9f}, {z:.9f}}}" for x, y, z in theirs)
    Path(path).write_text(f"{{ {len(theirs)},{rows}}}", encoding="utf-8")


def read_coef_surface(path: str | Path) -> Surface:
    """The surface that a `.coef` file describes, on an icosphere."""
    coefficients = read_coef(path)
    degree = degree_of(len(coefficients))
    sphere = icosphere(default_points(degree))
    batches = np.array_split(sphere.points, len(sphere.points) // _BATCH)
    points = [real_harmonics(directions, degree) @ coefficients for directions in batches]
    return Surface(np.concatenate(points), sphere.faces)


def _their_rows(degree: int) -> tuple[Array, Array]:
    """For each of our harmonics: its row in the file, and the (n, 1) factor that makes it ours.

    Theirs have the Condon-Shortley phase, unit integral on the sphere and no factor of sqrt 2.
    """
    degrees = harmonic_degrees(degree)
    orders = np.arange(len(degrees)) - degrees * (degrees + 1)
    places = degrees**2 + 2 * np.abs(orders) - (orders > 0)
    scales = (-1.0) ** orders / np.sqrt(4 * math.pi * np.where(orders == 0, 1, 2))
    return places, scales[:, None]
